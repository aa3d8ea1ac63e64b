"""Compressed sparse rows that slice without a copy, and without the cost of importing SciPy."""

from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, offsets_of


@dataclass(frozen=True, eq=False)
class Sparse:
    """A matrix in compressed sparse rows.

    Row i holds `values[starts[i]:starts[i + 1]]` in the same stretch of `columns`.
    """

    values: Array
    columns: Integers
    starts: Integers
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_columns

    @property
    def rows(self) -> Integers:
        """The row of each stored value."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.starts))

    def __getitem__(self, rows: slice | Integers) -> "Sparse":
        cells: slice | Integers
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.shape[0])
            cells = slice(self.starts[start], self.starts[stop])
            starts = self.starts[start : stop + 1] - self.starts[start]
        else:
            lengths = self.starts[rows + 1] - self.starts[rows]
            starts = offsets_of(lengths)
            cells = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Sparse(self.values[cells], self.columns[cells], starts, self.n_columns)

    def select(self, columns: tuple[int, ...]) -> "Sparse":
        """Only these columns, numbered from zero."""
        position = np.full(self.n_columns, -1)
        position[list(columns)] = np.arange(len(columns))
        moved = position[self.columns]
        kept = moved >= 0
        return Sparse(self.values[kept], moved[kept], offsets_of(kept)[self.starts], len(columns))

    def with_values(self, values: Array) -> "Sparse":
        return replace(self, values=values)

    def dense(self) -> Floats:
        cells = self.rows * self.n_columns + self.columns
        flat = np.bincount(cells, self.values, self.shape[0] * self.n_columns)
        return flat.astype(np.float64, copy=False).reshape(self.shape)
