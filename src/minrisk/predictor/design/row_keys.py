"""The keys that give each row its group, so that related rows stay on one side of a split.

Some keys rest on the distances between rows. These are measured on each column's ranks, so that no
unit or outlier dominates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.groups import value_hashes
from minrisk.data.tables.sample import hash_cells
from minrisk.data.tables.table import Column, Columns, Strings, Table

# At most about this many distances are in memory at once, which is 8 MB.
_MOST_DISTANCES = 2_000_000


@dataclass(frozen=True, eq=False)
class RankSpace:
    """Places rows in the unit cube, by the rank of each cell among the `sorted_values`.

    Categories are ranked in an arbitrary order, and a gap comes last.
    """

    columns: Columns
    sorted_values: tuple[Array, ...]

    @classmethod
    def of(cls, table: Table, columns: Columns) -> "RankSpace":
        """Return the space of the table's values in these columns."""
        return cls(columns, tuple(np.sort(_sortable(table.column(j))) for j in columns))

    def points(self, table: Table) -> Floats:
        """Return the rows as points [rows, columns]. Tied cells get their mean rank."""
        points = np.empty((table.n_rows, len(self.columns)))
        for position, (column, known) in enumerate(zip(self.columns, self.sorted_values)):
            distinct, codes = np.unique(_sortable(table.column(column)), return_inverse=True)
            ranks = known.searchsorted(distinct) + known.searchsorted(distinct, "right")
            points[:, position] = ranks[codes] / (2 * len(known))
        return points


def _sortable(column: Column) -> Array:
    """Return the column's numbers, or a hash for each of its categories."""
    return value_hashes(column) if isinstance(column, Strings) else np.asarray(column, np.float64)


def nearest_others(points: Floats, probes: Integers, count: int) -> tuple[Integers, Floats]:
    """Return the `count` nearest other rows to each probe, and their distances, the nearest first.

    Both have the shape [probes, count].
    """
    count = min(count, len(points) - 1)
    found = []
    for rows, order_by in _distance_orders(points, points[probes]):
        order_by[np.arange(len(order_by)), probes[rows]] = np.inf
        found.append(np.argpartition(order_by, count - 1, axis=1)[:, :count].copy())
    nearest = np.concatenate(found)
    distances = np.linalg.norm(points[nearest] - points[probes, None], axis=2)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(nearest, order, 1), np.take_along_axis(distances, order, 1)


def nearest_among(known: Floats, points: Floats) -> Integers:
    """Return the position of the nearest known point, for each of the points."""
    batches = (order_by.argmin(axis=1) for _, order_by in _distance_orders(known, points))
    return np.concatenate([np.zeros(0, np.int64), *batches])


def _distance_orders(known: Floats, points: Floats) -> Iterator[tuple[slice, Array]]:
    """Yield runs of the points, each with a matrix [points, known] that sorts as the distances do.

    It is the squared distance, less the point's own square.
    """
    centred = (known - 0.5).astype(np.float32)
    squares = (centred**2).sum(axis=1)
    step = _MOST_DISTANCES // len(known) + 1
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        yield rows, squares - 2 * (points[rows] - 0.5).astype(np.float32) @ centred.T


class RowKey(Protocol):
    """Gives a hash for each row, which is equal for the rows of one group."""

    def __call__(self, table: Table, first_row: int) -> Array:
        """Return each row's key. `first_row` is where the table starts in a larger one."""


@dataclass(frozen=True)
class SameValue:
    """Groups the rows with the same value in `column`.

    Rows with a gap there are grouped only with their copies in the `features`.
    """

    column: int
    features: Columns

    def __call__(self, table: Table, first_row: int) -> Array:
        keys = value_hashes(table.column(self.column))
        if len(gaps := np.flatnonzero(keys == 0)):
            keys[gaps] = hash_cells(table[gaps], self.features)
        return keys


@dataclass(frozen=True, eq=False)
class SameCells:
    """Groups the rows that are equal in `columns`.

    `common` has the hashes of the rows that recur by chance. Each of those is a group of its own.
    """

    columns: Columns
    common: Array

    def __call__(self, table: Table, first_row: int) -> Array:
        keys = hash_cells(table, self.columns)
        return np.where(np.isin(keys, self.common), _own_keys(table, first_row), keys)


@dataclass(frozen=True, eq=False)
class NearRow:
    """Gives a row the group of the nearest known row, if that is within `radius`.

    The known rows have the sorted `hashes`, the `points` in the space, and the `groups`.
    """

    space: RankSpace
    hashes: Array
    points: Floats
    groups: Array
    radius: float

    def __call__(self, table: Table, first_row: int) -> Array:
        keys = hash_cells(table, self.space.columns)
        nearest = np.minimum(self.hashes.searchsorted(keys), len(self.hashes) - 1)
        is_near = self.hashes[nearest] == keys
        if len(new := np.flatnonzero(~is_near)):
            points = self.space.points(table[new])
            nearest[new] = nearest_among(self.points, points)
            distances = np.linalg.norm(points - self.points[nearest[new]], axis=1)
            is_near[new] = distances <= self.radius
        return np.where(is_near, self.groups[nearest], keys)


@dataclass(frozen=True, eq=False)
class SameRegion:
    """Groups the rows that have the same nearest one among some `centres`.

    This keeps most near copies together where there are too many rows to link them one by one.
    """

    space: RankSpace
    centres: Floats

    def __call__(self, table: Table, first_row: int) -> Array:
        nearest = nearest_among(self.centres, self.space.points(table))
        return scramble(nearest.astype(np.uint64) + np.uint64(1))


def _own_keys(table: Table, first_row: int) -> Array:
    """Return for each row a key that no other row of the whole table has."""
    return scramble(np.arange(first_row + 1, first_row + 1 + table.n_rows, dtype=np.uint64))
