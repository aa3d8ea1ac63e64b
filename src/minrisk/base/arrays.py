"""The array types that pass between the packages, and small functions on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# What a probability of zero counts as in a logarithm. It is near the smallest normal float.
_SMALLEST_PROBABILITY = 1e-300
# A result under this size shows that no input was near the limit of 1e100 on users' numbers.
_SAFE_MAGNITUDE = 1e50
# Up to this many codes, a pass for each is faster than `np.bincount`.
_FEW_CODES = 4


class Shaped(Protocol):
    """A frame, a series or a sparse matrix of any library."""

    @property
    def shape(self) -> tuple[object, ...]:
        """The length of each axis."""


# What users may give as a table [rows, columns], as a column [rows], and as the classes' shares.
TableLike: TypeAlias = Shaped | ArrayLike | Sequence[Sequence[object]]
ColumnLike: TypeAlias = Shaped | ArrayLike | Sequence[object]
PriorsLike: TypeAlias = Mapping[Any, float] | ColumnLike


def ratio(
    numerator: Array | float, denominator: Array | float, otherwise: Array | float = 0.0
) -> Floats:
    """Return `numerator / denominator`, and `otherwise` where the denominator is zero.

    >>> ratio(np.array([1.0, 1.0]), np.array([4.0, 0.0]), otherwise=9)
    array([0.25, 9.  ])
    """
    is_zero = np.equal(denominator, 0)
    return np.where(is_zero, otherwise, numerator / np.where(is_zero, 1.0, denominator))


def logistic(log_odds: Floats) -> Floats:
    """Return the probabilities that have these log-odds, without overflow.

    >>> logistic(np.array([0.0, -1000.0, 1000.0]))
    array([0.5, 0. , 1. ])
    """
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def safe_log(probabilities: Array) -> Floats:
    """Return a logarithm that stays finite at zero, so that two impossible things still compare."""
    return np.asarray(np.log(np.maximum(probabilities, _SMALLEST_PROBABILITY)))


def is_in_safe_range(results: Floats) -> bool:
    """Return whether the results show that no input was missing, infinite or too large.

    Looking at a few results spares a pass over all the inputs.
    """
    if not results.size:
        return True
    return bool(results.min() > -_SAFE_MAGNITUDE and results.max() < _SAFE_MAGNITUDE)


def tally(codes: Integers, weights: Floats | None, size: int) -> Floats:
    """Return the total weight [size] of the rows that have each code.

    >>> tally(np.array([0, 2, 2]), None, 3)
    array([1., 0., 2.])
    """
    if weights is None and size <= _FEW_CODES:
        return np.array([np.count_nonzero(codes == code) for code in range(size)], np.float64)
    return np.bincount(codes, weights, size).astype(np.float64, copy=False)


def count_distinct(hashes: Array) -> int:
    """Return the number of different hashes. A sort is eight times as fast as `np.unique`."""
    ordered = np.sort(hashes)
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def offsets_of(sizes: Array | list[int]) -> Integers:
    """Return where each of several runs starts when laid end to end, and where the last ends.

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


def write_softmax(scores: Floats, out: Floats) -> None:
    """Write the probabilities for scores[classes, n] to out[n, classes]. It overwrites `scores`."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    np.divide(scores, scores.sum(axis=0), out=out.T)
