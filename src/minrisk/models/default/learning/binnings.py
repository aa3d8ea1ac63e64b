"""The coarse ways to bin a column that groups are built from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.models.default.learning.cuts import nested_cuts
from minrisk.models.default.terms.singles import Single

_COMMON_LEVELS = 15
# Rarer levels are not sorted by their classes: they would carry their own labels into the groups.
_TRUSTED_ROWS = 20


@dataclass(frozen=True, eq=False)
class Binning:
    """`bins` has the bin of each of the column's codes. The labels placed `fitted` of them."""

    column: int
    bins: Integers
    fitted: int = 0

    @property
    def size(self) -> int:
        return int(self.bins.max()) + 1


def binnings_of(column: int, counts: Floats, single: Single | None) -> list[Binning]:
    """The distinct binnings of a column with counts[classes, codes], coarsest first."""
    occurs = counts.sum(axis=0) > 0
    found: dict[tuple[bytes, int], Binning] = {}
    binnings = _of_number(column, counts, single) if single else _of_category(column, counts)
    for binning in binnings:
        used = binning.bins[occurs]
        if (changes := used[1:] != used[:-1]).any():
            name = changes.tobytes(), int(np.count_nonzero(np.bincount(used)))
            found.setdefault(name, binning)
    return sorted(found.values(), key=lambda binning: binning.size)


def _of_number(column: int, counts: Floats, single: Single) -> Iterator[Binning]:
    yield from (Binning(column, bins) for resolution, bins in single.binnings() if resolution < 4)
    if counts.shape[1] > 10:  # thirds and sixths fall between those, which smooths the sum
        mass = counts[:, 1:].sum(axis=0)
        mass = np.minimum(mass, mass.sum() / 8)
        rank = (np.cumsum(mass) - mass / 2) / mass.sum()
        for parts in (3, 6):
            yield Binning(column, np.append(0, 1 + (rank * parts).astype(np.int64)))


def _of_category(column: int, counts: Floats) -> Iterator[Binning]:
    """The common levels apart; then 2 and 4 sets of levels that have alike classes."""
    levels = counts[:, 1:-1]

    def framed(bins: Integers, fitted: int = 0) -> Binning:
        """Missing and unlisted values keep bins of their own."""
        return Binning(column, np.concatenate([[0], bins + 1, [bins.max(initial=0) + 2]]), fitted)

    yield framed(np.minimum(np.arange(levels.shape[1]), _COMMON_LEVELS))
    if levels.shape[1] > 3:
        shares, rows = counts.sum(axis=1, keepdims=True) / counts.sum(), levels.sum(axis=0)
        trusted = rows >= _TRUSTED_ROWS
        lean = ((levels + 5 * shares) / (rows + 5) - shares) * trusted
        axis = np.linalg.svd(lean * np.sqrt(rows), full_matrices=False)[0][:, 0]
        order = np.argsort(axis @ lean, kind="stable")
        depths = nested_cuts((levels * trusted)[:, order], np.array([0]), 2)
        for depth in (0, 1):
            yield framed(np.cumsum(depths <= depth)[np.argsort(order)] - 1, int(trusted.sum()))
