"""One shape for every input: rows that can be sliced without copying the whole."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Integers
from minrisk.base.errors import quote
from minrisk.data.tables.sparse import Sparse

# A batch of this many cells stays in the processor's cache, yet dwarfs Python's cost per batch.
BATCH_CELLS = 1_000_000
MOST_BATCH_ROWS = 50_000

Columns = tuple[int, ...]
"""Positions of columns. A factor's are ascending, and so are those of a sparse table."""


@dataclass(frozen=True, eq=False)
class Strings:
    """A column that is not numbers: row i holds `levels[codes[i]]`, or nothing if that is -1."""

    codes: Integers
    levels: tuple[str, ...]

    def __getitem__(self, rows: slice | Integers) -> "Strings":
        return Strings(self.codes[rows], self.levels)

    def compact(self) -> "Strings":
        """The same column with only the levels that occur."""
        used, codes = np.unique(np.append(self.codes, -1), return_inverse=True)
        return Strings(codes[:-1] - 1, tuple(self.levels[code] for code in used[1:].tolist()))


Column = Array | Strings


@dataclass(frozen=True, eq=False)
class Table:
    """A numeric matrix, a sparse matrix, or a list of columns. A batch is a short table."""

    cells: Array | Sparse | list[Column]
    n_rows: int
    names: tuple[str, ...] | None = None

    @property
    def n_columns(self) -> int:
        return len(self.cells) if isinstance(self.cells, list) else self.cells.shape[1]

    @property
    def size(self) -> int:
        """The number of stored cells."""
        if isinstance(self.cells, Sparse):
            return len(self.cells.values)
        return self.n_rows * self.n_columns

    @property
    def is_by_column(self) -> bool:
        if isinstance(self.cells, np.ndarray):
            return self.cells.strides[0] < self.cells.strides[1]
        return isinstance(self.cells, list)

    def title(self, column: int) -> str:
        """How a message names a column."""
        return f"Column {quote(self.names[column] if self.names else column)}"

    def column(self, column: int) -> Column:
        if isinstance(self.cells, list):
            return self.cells[column]
        if isinstance(self.cells, Sparse):
            return self.cells.select((column,)).dense()[:, 0]
        return self.cells[:, column]

    def named(self, name: str) -> Column:
        """Return the column of that name."""
        assert self.names is not None
        return self.column(self.names.index(name))

    def __getitem__(self, rows: slice | Integers) -> "Table":
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        if isinstance(self.cells, list):
            return Table([column[rows] for column in self.cells], n_rows, self.names)
        return Table(self.cells[rows], n_rows, self.names)

    def with_column(self, column: int, values: Column) -> "Table":
        columns = [values if j == column else self.column(j) for j in range(self.n_columns)]
        return Table(columns, self.n_rows, self.names)

    def batches(self, width: float) -> list[slice]:
        """Even runs of rows, for work that touches `width` cells a row."""
        most = max(1, min(MOST_BATCH_ROWS, int(BATCH_CELLS / max(width, 1))))
        count = max(1, -(-self.n_rows // most))
        if count > 2:  # so that a few threads finish together
            count = min(count + -count % 4, self.n_rows)
        return [
            slice(self.n_rows * part // count, self.n_rows * (part + 1) // count)
            for part in range(count)
        ]
