"""The one table that every input becomes. Its rows can be sliced without copying the whole."""

import math
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, offsets_of
from minrisk.base.errors import quote

# A batch of this many cells stays in the processor's cache, yet dwarfs Python's cost per batch.
BATCH_CELLS = 1_000_000
MOST_BATCH_ROWS = 50_000
# The number of batches is a multiple of this, so that a few threads finish together.
_BATCH_MULTIPLE = 4

SECONDS_PER_DAY = 86_400

Columns = tuple[int, ...]
"""Positions of columns. A factor's are ascending, and so are those of a sparse table."""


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
        """The number of rows and of columns."""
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
        """Return only these columns, numbered from zero."""
        position = np.full(self.n_columns, -1)
        position[list(columns)] = np.arange(len(columns))
        new_columns = position[self.columns]
        is_kept = new_columns >= 0
        return Sparse(
            self.values[is_kept],
            new_columns[is_kept],
            offsets_of(is_kept)[self.starts],
            len(columns),
        )

    def with_values(self, values: Array) -> "Sparse":
        """Return the matrix with other values in the same stored cells."""
        return replace(self, values=values)

    def dense(self) -> Floats:
        """Return the matrix as an array [rows, columns]."""
        cells = self.rows * self.n_columns + self.columns
        flat = np.bincount(cells, self.values, self.shape[0] * self.n_columns)
        return flat.astype(np.float64, copy=False).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Strings:
    """A column that is not numbers: row i holds `levels[codes[i]]`, or nothing if that is -1."""

    codes: Integers
    levels: tuple[str, ...]

    def __getitem__(self, rows: slice | Integers) -> "Strings":
        return Strings(self.codes[rows], self.levels)

    def compact(self) -> "Strings":
        """Return the same column with only the levels that occur."""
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
        """The number of columns."""
        return len(self.cells) if isinstance(self.cells, list) else self.cells.shape[1]

    @property
    def size(self) -> int:
        """The number of stored cells."""
        if isinstance(self.cells, Sparse):
            return len(self.cells.values)
        return self.n_rows * self.n_columns

    @property
    def is_by_column(self) -> bool:
        """Whether the cells of a column, and not those of a row, lie together in memory."""
        if isinstance(self.cells, np.ndarray):
            return self.cells.strides[0] < self.cells.strides[1]
        return isinstance(self.cells, list)

    def title(self, column: int) -> str:
        """Return how a message names a column, such as "Column 'age'"."""
        return f"Column {quote(self.names[column] if self.names else column)}"

    def column(self, column: int) -> Column:
        """Return the column at this position."""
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
        """Return the table with other values in one column."""
        columns = [values if j == column else self.column(j) for j in range(self.n_columns)]
        return Table(columns, self.n_rows, self.names)

    def batches(self, width: float) -> list[slice]:
        """Return slices that cut the rows evenly, for work that touches `width` cells a row."""
        rows_in_cache = int(BATCH_CELLS / max(width, 1))
        most_rows = max(1, min(MOST_BATCH_ROWS, rows_in_cache))
        count = max(1, math.ceil(self.n_rows / most_rows))
        if count > 2:
            count = min(math.ceil(count / _BATCH_MULTIPLE) * _BATCH_MULTIPLE, self.n_rows)
        return [
            slice(self.n_rows * part // count, self.n_rows * (part + 1) // count)
            for part in range(count)
        ]


# Dates and durations are floats of days. Their dtype has a mark, which slices of them keep.
DAYS = np.dtype(np.float64, metadata={"dates": True})
_DAYS_IN_UTC = np.dtype(np.float64, metadata={"dates": True, "zoned": True})
_DURATIONS = np.dtype(np.float64, metadata={"durations": True})


def as_dated(days: Array, *, zoned: bool = False) -> Array:
    """Return the days since 1970 marked as dates, which are in UTC if they are `zoned`."""
    return np.asarray(days, np.float64).view(_DAYS_IN_UTC if zoned else DAYS)


def as_durations(days: Array) -> Array:
    """Return the numbers of days marked as durations."""
    return np.asarray(days, np.float64).view(_DURATIONS)


def holds_dates(column: object) -> bool:
    """Return whether the column is marked as dates."""
    return _is_marked(column, "dates")


def holds_zoned(column: object) -> bool:
    """Return whether the column holds moments that had a time zone, and so count in UTC."""
    return _is_marked(column, "zoned")


def holds_durations(column: object) -> bool:
    """Return whether the column is marked as durations."""
    return _is_marked(column, "durations")


def has_times_of_day(column: object) -> bool:
    """Return whether the column holds dates, and some are not at midnight."""
    return holds_dates(column) and bool(np.nan_to_num(np.asarray(column) % 1).any())


def _is_marked(column: object, mark: str) -> bool:
    """Return whether the column is an array whose dtype has this mark."""
    return isinstance(column, np.ndarray) and mark in (column.dtype.metadata or ())


def day_text(days: float) -> str:
    """Return days since 1970 as a date, with the time of day unless that is midnight.

    >>> day_text(1), day_text(1.5)
    ('1970-01-02', '1970-01-02 12:00:00')
    """
    moment = np.datetime64(round(days * SECONDS_PER_DAY), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")
