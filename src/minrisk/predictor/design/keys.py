"""Ways to give each row its group. A row's group depends on no other row, so all parts agree."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.groups import value_hashes
from minrisk.data.tables.sample import hash_cells
from minrisk.data.tables.table import Columns, Table
from minrisk.predictor.design.neighbours import RankSpace, nearest_among


class RowKey(Protocol):
    """Gives a hash for each row, which is equal for the rows of one group."""

    def __call__(self, table: Table, first_row: int) -> Array: ...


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
    return scramble(np.arange(first_row + 1, first_row + 1 + table.n_rows, dtype=np.uint64))
