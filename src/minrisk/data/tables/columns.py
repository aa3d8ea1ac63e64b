"""A batch's columns as a density wants them: numbers, counts, codes or words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, count_outside, offsets_of
from minrisk.base.errors import MinriskError, quote
from minrisk.base.runtime.engine import is_large_job
from minrisk.base.tokenizer import split_words
from minrisk.data.kernels.codes import integer_codes, translate_codes
from minrisk.data.tables.levels import LevelIndex, Levels, label_of, slot_offsets
from minrisk.data.tables.table import Column, Columns, Sparse, Strings, Table

# Beyond this, sums of squares would overflow.
LARGEST_NUMBER = 1e100
_SMALL_INTEGERS = 256  # whole numbers under this are their own codes
_LONG_COLUMN = 2000  # with more rows, a call for each column costs less than copying them all
_SPELT_NUMBERS = {"": np.nan, "true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True, eq=False)
class Codes:
    """Columns of categories as whole numbers.

    codes[d, n] is 0 for a missing value, else 1 + the position in that column's levels.
    """

    codes: Integers
    levels: Levels


def numbers_of(
    batch: Table, columns: Columns, low: float = -LARGEST_NUMBER, high: float = LARGEST_NUMBER
) -> Floats:
    """The columns as a contiguous [n, d] block, NaN where missing. Do not write to it."""
    return checked_numbers(unchecked_numbers(batch, columns), batch, columns, low, high)


def checked_numbers(x: Floats, batch: Table, columns: Columns, low: float, high: float) -> Floats:
    """The columns' block x[n, d], unless a value in it lies outside [low, high]."""
    if count_outside(x.ravel("K"), low, high):
        row, column = np.argwhere((x < low) | (x > high))[0]
        raise _out_of_range(batch, columns[column], x[row, column], low)
    return x


def unchecked_numbers(batch: Table, columns: Columns) -> Floats:
    """As `numbers_of`, for a caller that finds infinities in a pass of its own."""
    if isinstance(batch.cells, list):
        block = np.empty((batch.n_rows, len(columns)), order="F")
        for position, column in enumerate(columns):
            block[:, position] = _as_numbers(batch, column)
        return block
    return _contiguous(_matrix_of(batch, columns), np.float64)


def has_long_columns(batch: Table) -> bool:
    """Whether reading each column where it lies saves more than the further calls cost."""
    return batch.is_by_column and batch.n_rows > _LONG_COLUMN and is_large_job()


def each_as_numbers(batch: Table, columns: Columns) -> Iterator[Floats]:
    """One unchecked column at a time."""
    return (np.ascontiguousarray(_as_numbers(batch, column), np.float64) for column in columns)


def counts_of(batch: Table, columns: Columns, low: float = 0.0) -> Floats | Sparse:
    """Numbers of at least `low`, which stay sparse if they came sparse."""
    if not isinstance(batch.cells, Sparse):
        return numbers_of(batch, columns, low)
    rows = batch.cells if len(columns) == batch.n_columns else batch.cells.select(columns)
    values = np.asarray(rows.values, np.float64)
    if count_outside(values, low, LARGEST_NUMBER):
        first = np.flatnonzero((values < low) | (values > LARGEST_NUMBER))[0]
        raise _out_of_range(batch, columns[rows.columns[first]], values[first], low)
    return rows.with_values(values)


def codes_of(batch: Table, columns: Columns) -> Codes:
    """The columns as categories, in the batch's own codes."""
    codes = np.empty((len(columns), batch.n_rows), np.int32)
    if isinstance(batch.cells, list):
        raw = [batch.cells[column] for column in columns]
    else:
        block = _matrix_of(batch, columns)
        if (shared := _small_integer_levels(block, codes)) is not None:
            return Codes(codes, (shared,) * len(columns))
        raw = list(block.T)
    levels = (_code_column(raw[j], codes[j : j + 1], batch, at) for j, at in enumerate(columns))
    return Codes(codes, tuple(levels))


def recode(coded: Codes, index: LevelIndex, mark_unseen: bool = False) -> Integers:
    """The same cells in the index's codes. An unseen level is missing, or one past the last."""
    theirs = slot_offsets(coded.levels)
    moved = index.slots_of(coded.levels) - np.repeat(index.offsets[:-1], np.diff(theirs))
    unseen = np.repeat(np.diff(index.offsets), np.diff(theirs)) if mark_unseen else 0
    return translate_codes(coded.codes, theirs, np.where(moved < 0, unseen, moved).astype(np.int32))


def words_of(batch: Table, column: int) -> tuple[Sparse, tuple[str, ...]]:
    """A 1 for each occurrence of a word in each row, and the batch's vocabulary."""
    texts = as_strings(batch.column(column)).compact()
    vocabulary: dict[str, int] = {}
    found: list[int] = []
    lengths = []
    for text in (*texts.levels, ""):  # the last stands for a missing text, whose code is -1
        words = split_words(text)
        found += [vocabulary.setdefault(word, len(vocabulary)) for word in words]
        lengths.append(len(words))
    ones, starts = np.ones(len(found)), offsets_of(lengths)
    distinct = Sparse(ones, np.array(found, np.int32), starts, len(vocabulary))
    return distinct[texts.codes % len(lengths)], tuple(vocabulary)


def as_strings(column: Column) -> Strings:
    """Any column by its labels."""
    if isinstance(column, Strings):
        return column
    values, codes = np.unique(column, return_inverse=True)
    if len(values) and values[-1] != values[-1]:  # NaN sorts last
        values = values[:-1]
        codes[codes == len(values)] = -1
    return Strings(codes, tuple(map(label_of, values)))


def _matrix_of(batch: Table, columns: Columns) -> Array:
    cells, whole = batch.cells, columns == tuple(range(batch.n_columns))
    assert not isinstance(cells, list)
    if isinstance(cells, Sparse):
        return (cells if whole else cells.select(columns)).dense()
    return cells if whole else cells[:, columns]


def _contiguous(block: Array, dtype: type) -> Array:
    """The block in one piece, in its own order: turning it would cost more than the kernels."""
    return np.asarray(block, dtype, order="F" if block.strides[0] < block.strides[1] else "C")


def _as_numbers(batch: Table, column: int) -> Array:
    values = batch.column(column)
    if not isinstance(values, Strings):
        return values
    values = values.compact()
    parsed = list(map(spelt_number, values.levels))
    if None in parsed:
        raise MinriskError(
            f"{batch.title(column)} is modelled as numbers, but holds "
            f"{quote(values.levels[parsed.index(None)])}. Correct the value, or fit the model with "
            "that column's kind set to 'categorical'."
        )
    return np.array([*parsed, np.nan])[values.codes]


def spelt_number(text: str) -> float | None:
    try:
        return float(_SPELT_NUMBERS.get(text.strip().lower(), text))
    except ValueError:
        return None


@cache
def integer_levels(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def native_type(values: Array) -> type:
    """The type to give the kernels. They are compiled for three, which then need no copy."""
    if values.dtype.kind != "f":
        return np.int64
    return np.float32 if values.dtype == np.float32 else np.float64


def _small_integer_levels(block: Array, codes: Integers) -> tuple[str, ...] | None:
    """Write the codes of small whole numbers without sorting, and give their levels; or None."""
    dtype = native_type(block)
    # Some rows of a column-major table are contiguous only a column at a time.
    step = 1 if block.strides[0] < block.strides[1] and len(block) > 1000 else len(codes)
    largest = 0
    for j in range(0, len(codes), step):
        part: Array = np.ascontiguousarray(block[:, j : j + step], dtype)
        if (found := integer_codes(part, _SMALL_INTEGERS, codes[j : j + step])) < 0:
            return None
        largest = max(largest, found)
    # Rounded up, so that batches agree on their levels. Levels that never occur are dropped later.
    return integer_levels(-(-largest // 16) * 16)


def _code_column(values: Column, codes: Integers, batch: Table, column: int) -> tuple[str, ...]:
    if not isinstance(values, Strings):
        if (levels := _small_integer_levels(values[:, None], codes)) is not None:
            return levels
        if np.isinf(values).any():
            raise _out_of_range(batch, column, np.inf, -np.inf)
        values = as_strings(values)
    elif len(values.levels) > batch.n_rows:
        values = values.compact()
    np.add(values.codes, 1, out=codes[0], dtype=np.int32, casting="unsafe")
    return values.levels


def _out_of_range(batch: Table, column: int, value: float, low: float) -> MinriskError:
    title = batch.title(column)
    if np.isinf(value):
        return MinriskError(
            f"{title} holds an infinite value. Replace it with a number, or leave the cell empty."
        )
    if value < low == 0:
        return MinriskError(
            f"Negative values in data: {title} is modelled as counts, but holds {value:g}. "
            "Correct the value, or set that column's kind to 'gaussian'."
        )
    return MinriskError(
        f"{title} holds {value:g}, too large to compute with. Rescale it to under "
        f"{LARGEST_NUMBER:g}, or leave the cell empty if it stands for a missing value."
    )
