"""Distances between rows, measured on each column's ranks so that no unit or outlier dominates."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.tables.groups import value_hashes
from minrisk.tables.table import Column, Columns, Strings, Table

_MOST_DISTANCES = 2_000_000  # that are held at once


@dataclass(frozen=True, eq=False)
class RankSpace:
    """Places rows in the unit cube, by the rank of each cell among the `sorted_values`.

    Categories are ranked in an arbitrary order, and a gap comes last.
    """

    columns: Columns
    sorted_values: tuple[Array, ...]

    @classmethod
    def of(cls, table: Table, columns: Columns) -> "RankSpace":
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
    return value_hashes(column) if isinstance(column, Strings) else np.asarray(column, np.float64)


def nearest_others(points: Floats, probes: Integers, count: int) -> tuple[Integers, Floats]:
    """Return the `count` nearest other rows to each probe, and their distances, the nearest first.

    Both have the shape [probes, count].
    """
    count = min(count, len(points) - 1)
    centred = (points - 0.5).astype(np.float32)
    squares = (centred**2).sum(axis=1)
    found = []
    for batch in np.array_split(probes, len(probes) * len(points) // _MOST_DISTANCES + 1):
        # The squared distance, less the probe's own square, which does not change the order.
        order_by = squares - 2 * centred[batch] @ centred.T
        order_by[np.arange(len(batch)), batch] = np.inf
        found.append(np.argpartition(order_by, count - 1, axis=1)[:, :count].copy())
    nearest = np.concatenate(found)
    distances = np.linalg.norm(points[nearest] - points[probes, None], axis=2)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(nearest, order, 1), np.take_along_axis(distances, order, 1)
