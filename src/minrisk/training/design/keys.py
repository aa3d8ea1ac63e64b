"""Ways to give each row its group. A row's group depends on no other row, so all parts agree."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from minrisk.arrays import Array, Floats
from minrisk.kernels.scan import scramble
from minrisk.tables.groups import value_hashes
from minrisk.tables.sample import hash_cells
from minrisk.tables.table import Columns, Table
from minrisk.training.design.neighbours import RankSpace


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
class NearPoint:
    """Gives a row the group of the nearest of some known `points`, if one is within `radius`."""

    space: RankSpace
    points: Floats
    groups: Array
    radius: float

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # slow to import, and seldom needed

        return KDTree(self.points)

    def __call__(self, table: Table, first_row: int) -> Array:
        points = self.space.points(table)
        distances, nearest = self._tree.query(points, distance_upper_bound=self.radius)
        is_near = np.isfinite(distances)
        keys = hash_cells(table, self.space.columns)
        keys[is_near] = self.groups[nearest[is_near]]
        return keys


def _own_keys(table: Table, first_row: int) -> Array:
    return scramble(np.arange(first_row + 1, first_row + 1 + table.n_rows, dtype=np.uint64))
