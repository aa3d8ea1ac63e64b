"""Names for the array types that pass between the layers."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


class Shaped(Protocol):
    """A frame, a series or a sparse matrix of any library."""

    @property
    def shape(self) -> tuple[object, ...]: ...


# What users may give as a table [rows, columns], as a column [rows], and as the classes' shares.
TableLike: TypeAlias = Shaped | ArrayLike | Sequence[Sequence[object]]
ColumnLike: TypeAlias = Shaped | ArrayLike | Sequence[object]
PriorsLike: TypeAlias = Mapping[Any, float] | ColumnLike


def ratio(top: Array | float, bottom: Array | float, otherwise: Array | float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where the bottom is zero.

    >>> ratio(np.array([1.0, 1.0]), np.array([4.0, 0.0]), otherwise=9)
    array([0.25, 9.  ])
    """
    empty = np.equal(bottom, 0)
    return np.where(empty, otherwise, top / np.where(empty, 1.0, bottom))


def safe_log(probabilities: Array) -> Floats:
    """A logarithm that stays finite at zero, so that two impossible things still compare."""
    return np.asarray(np.log(np.maximum(probabilities, 1e-300)))


def is_in_safe_range(results: Floats) -> bool:
    """Whether nothing missing, infinite or too large went into them. It spares a pass to check."""
    return not results.size or bool(results.min() > -1e50 and results.max() < 1e50)


def tally(codes: Integers, weights: Floats | None, size: int) -> Floats:
    """As `np.bincount`, which is several times slower where there are few codes.

    >>> tally(np.array([0, 2, 2]), None, 3)
    array([1., 0., 2.])
    """
    if weights is None and size <= 4:
        return np.array([np.count_nonzero(codes == code) for code in range(size)], np.float64)
    return np.bincount(codes, weights, size).astype(np.float64, copy=False)


def offsets_of(sizes: Array | list[int]) -> Integers:
    """Where each of several runs starts when laid end to end, and where the last one ends.

    >>> offsets_of([2, 3])
    array([0, 2, 5])
    """
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def relative_ranks(values: Array) -> Floats:
    """Return the share of the values that lie under each one. Ties count half.

    >>> relative_ranks(np.array([5, 1, 5, 9]))
    array([0.5  , 0.125, 0.5  , 0.875])
    """
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[codes] / len(values))


def count_outside(values: Floats, low: float, high: float) -> int:
    """Return how many of the values lie outside [low, high]. NaN does not."""
    return int(np.count_nonzero((values < low) | (values > high)))


def log_softmax(scores: Floats) -> Floats:
    """Return the log probabilities [classes, n] from scores[classes, n]."""
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def softmax(scores: Floats, out: Floats) -> None:
    """Write the probabilities for scores[classes, n] to out[n, classes]. It overwrites `scores`."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    np.divide(scores, scores.sum(axis=0), out=out.T)
