"""Read a batch's columns in the form that a model needs: numbers, counts, codes or words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from hashlib import blake2b
from itertools import chain
from typing import Literal

import numpy as np

from minrisk.base import formatting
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
_LONG_STRIDED_COLUMN = 1000  # the same, where the columns are coded as small integers
_LEVELS_MULTIPLE = 16  # a count of integer levels is rounded up to this, so that batches agree
_SPELT_NUMBERS = {"": np.nan, "true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

Tokens = Literal["words", "pairs", "letters"]

_LETTERS_PER_RUN = 4
_HASH_MARK = "#"  # no token has this character
# A hash is so short that many phone numbers share it, while few words of one text column do.
_HASH_BYTES = 4

# The words of this many texts of up to this many characters are remembered.
_REMEMBERED_TEXTS = 8192
_LONGEST_REMEMBERED = 300
_split_once = lru_cache(maxsize=_REMEMBERED_TEXTS)(split_words)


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
    """Return the columns as a contiguous block [n, d], with NaN for a gap. Do not write to it."""
    return checked_numbers(unchecked_numbers(batch, columns), batch, columns, low, high)


def checked_numbers(x: Floats, batch: Table, columns: Columns, low: float, high: float) -> Floats:
    """Return the columns' block x[n, d], or refuse a value in it that is outside [low, high]."""
    if count_outside(x.ravel("K"), low, high):
        row, column = np.argwhere((x < low) | (x > high))[0]
        raise _out_of_range(batch, columns[column], x[row, column], low)
    return x


def unchecked_numbers(batch: Table, columns: Columns) -> Floats:
    """Return what `numbers_of` does, for a caller that finds infinities in a pass of its own."""
    if isinstance(batch.cells, list):
        block = np.empty((batch.n_rows, len(columns)), order="F")
        for position, column in enumerate(columns):
            block[:, position] = _as_numbers(batch, column)
        return block
    return _contiguous(_matrix_of(batch, columns), np.float64)


def has_long_columns(batch: Table) -> bool:
    """Return whether reading each column where it lies saves more than the further calls cost."""
    return batch.is_by_column and batch.n_rows > _LONG_COLUMN and is_large_job()


def each_as_numbers(batch: Table, columns: Columns) -> Iterator[Floats]:
    """Yield each column [n] as numbers, without checking their range."""
    return (np.ascontiguousarray(_as_numbers(batch, column), np.float64) for column in columns)


def counts_of(batch: Table, columns: Columns, low: float = 0.0) -> Floats | Sparse:
    """Return the columns [n, d] as numbers of at least `low`. Sparse ones stay sparse."""
    if not isinstance(batch.cells, Sparse):
        return numbers_of(batch, columns, low)
    rows = batch.cells if len(columns) == batch.n_columns else batch.cells.select(columns)
    values = np.asarray(rows.values, np.float64)
    if count_outside(values, low, LARGEST_NUMBER):
        first = np.flatnonzero((values < low) | (values > LARGEST_NUMBER))[0]
        raise _out_of_range(batch, columns[rows.columns[first]], values[first], low)
    return rows.with_values(values)


def codes_of(batch: Table, columns: Columns) -> Codes:
    """Return the columns as categories, in the batch's own codes."""
    codes = np.empty((len(columns), batch.n_rows), np.int32)
    if isinstance(batch.cells, list):
        values = [batch.cells[column] for column in columns]
    else:
        block = _matrix_of(batch, columns)
        shared_levels = _code_small_integers(block, codes)
        if shared_levels is not None:
            return Codes(codes, (shared_levels,) * len(columns))
        values = list(block.T)
    levels = tuple(
        _code_column(values[j], codes[j : j + 1], batch, column) for j, column in enumerate(columns)
    )
    return Codes(codes, levels)


def recode(coded: Codes, index: LevelIndex, mark_unseen: bool = False) -> Integers:
    """Return the same cells [d, n] in the index's codes.

    An unseen level becomes a gap, or with `mark_unseen` the code after the column's last.
    """
    offsets = slot_offsets(coded.levels)
    sizes = np.diff(offsets)
    new_codes = index.slots_of(coded.levels) - np.repeat(index.offsets[:-1], sizes)
    unseen_codes = np.repeat(np.diff(index.offsets), sizes) if mark_unseen else 0
    new_codes = np.where(new_codes < 0, unseen_codes, new_codes)
    return translate_codes(coded.codes, offsets, new_codes.astype(np.int32))


def words_of(batch: Table, column: int) -> tuple[Sparse, tuple[str, ...]]:
    """Return a matrix [n, words] with a 1 for each occurrence of a word, and the vocabulary."""
    texts = as_strings(batch.column(column)).compact()
    split = _remembered_words if len(texts.levels) <= _REMEMBERED_TEXTS else split_words
    # The last text stands for a missing one, whose code is -1.
    words_by_level = [*map(split, texts.levels), []]
    every_word = list(chain.from_iterable(words_by_level))
    vocabulary = {word: code for code, word in enumerate(dict.fromkeys(every_word))}
    by_level = Sparse(
        values=np.ones(len(every_word)),
        columns=np.fromiter(map(vocabulary.__getitem__, every_word), np.int32, len(every_word)),
        starts=offsets_of(list(map(len, words_by_level))),
        n_columns=len(vocabulary),
    )
    return by_level[texts.codes % len(words_by_level)], tuple(vocabulary)


def _remembered_words(text: str) -> list[str]:
    """Return the text's words. Those of a short one are kept, as each fold asks for them again."""
    return _split_once(text) if len(text) <= _LONGEST_REMEMBERED else split_words(text)


def as_strings(column: Column) -> Strings:
    """Return any column as categories, with each number as its label."""
    if isinstance(column, Strings):
        return column
    values, codes = np.unique(column, return_inverse=True)
    if len(values) and values[-1] != values[-1]:  # NaN sorts last
        values = values[:-1]
        codes[codes == len(values)] = -1
    return Strings(codes, tuple(map(label_of, values)))


def _matrix_of(batch: Table, columns: Columns) -> Array:
    """Return the columns [n, d] of a table whose cells are one dense or sparse matrix."""
    cells = batch.cells
    is_every_column = columns == tuple(range(batch.n_columns))
    assert not isinstance(cells, list)
    if isinstance(cells, Sparse):
        return (cells if is_every_column else cells.select(columns)).dense()
    return cells if is_every_column else cells[:, columns]


def _contiguous(block: Array, dtype: type) -> Array:
    """Return the block in one piece, in its own order: transposing costs more than the kernels."""
    return np.asarray(block, dtype, order="F" if block.strides[0] < block.strides[1] else "C")


def _as_numbers(batch: Table, column: int) -> Array:
    """Return one column [n] as numbers, or refuse text in it that spells none."""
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
    """Return the number that a text spells, NaN for a blank, or None if it spells no number."""
    try:
        return float(_SPELT_NUMBERS.get(text.strip().lower(), text))
    except ValueError:
        return None


@cache
def integer_levels(count: int) -> tuple[str, ...]:
    """Return the labels of the whole numbers from 0 to `count` - 1."""
    return tuple(map(str, range(count)))


def native_type(values: Array) -> type:
    """Return the type to give the kernels. They are compiled for three, which need no copy."""
    if values.dtype.kind != "f":
        return np.int64
    return np.float32 if values.dtype == np.float32 else np.float64


def _code_small_integers(block: Array, codes: Integers) -> tuple[str, ...] | None:
    """Write the codes[d, n] of a block[n, d] without sorting, and return the levels of all columns.

    Return None unless the block holds only small whole numbers. Some levels may not occur.
    """
    dtype = native_type(block)
    # Some rows of a column-major table are contiguous only a column at a time.
    is_by_column = block.strides[0] < block.strides[1] and len(block) > _LONG_STRIDED_COLUMN
    step = 1 if is_by_column else len(codes)
    n_levels = 0
    for j in range(0, len(codes), step):
        part: Array = np.ascontiguousarray(block[:, j : j + step], dtype)
        largest_code = integer_codes(part, _SMALL_INTEGERS, codes[j : j + step])
        if largest_code < 0:
            return None
        n_levels = max(n_levels, largest_code)
    return integer_levels(math.ceil(n_levels / _LEVELS_MULTIPLE) * _LEVELS_MULTIPLE)


def _code_column(values: Column, codes: Integers, batch: Table, column: int) -> tuple[str, ...]:
    """Write the codes[1, n] of one column's values, and return its levels."""
    if not isinstance(values, Strings):
        if (levels := _code_small_integers(values[:, None], codes)) is not None:
            return levels
        if np.isinf(values).any():
            raise _out_of_range(batch, column, np.inf, -np.inf)
        values = as_strings(values)
    elif len(values.levels) > batch.n_rows:
        values = values.compact()
    np.add(values.codes, 1, out=codes[0], dtype=np.int32, casting="unsafe")
    return values.levels


def _out_of_range(batch: Table, column: int, value: float, low: float) -> MinriskError:
    """Return the error for a number that is infinite, too large, or a negative count."""
    title = batch.title(column)
    if np.isinf(value):
        return MinriskError(
            f"{title} holds an infinite value. Replace it with a number, or leave the cell empty."
        )
    if value < low == 0:
        return MinriskError(
            f"Negative values in data: {title} is modelled as counts, but holds "
            f"{formatting.number(value)}. Correct the value, or set that column's kind to "
            "'gaussian'."
        )
    return MinriskError(
        f"{title} holds {formatting.number(value)}, too large to compute with. Rescale it to under "
        f"{formatting.number(LARGEST_NUMBER)}, or leave the cell empty if it stands for a missing "
        "value."
    )


def hash_token(token: str, salt: str) -> str:
    """Return what stands for a rare token in a vocabulary. This is part of the file's format."""
    text = token.encode(errors="replace")
    return _HASH_MARK + blake2b(text, digest_size=_HASH_BYTES, key=salt.encode()).hexdigest()


def is_hashed(token: str) -> bool:
    """Return whether a vocabulary's entry is the hash of a rare token."""
    return token.startswith(_HASH_MARK)


def check_salt(salt: str | None) -> None:
    """Raise ValueError for a salt that the hash cannot take, as a damaged model file may have."""
    if salt is not None and len(salt.encode()) > blake2b.MAX_KEY_SIZE:
        raise ValueError("a text's salt is too long")


class TokenIndex:
    """An index of a vocabulary, which with a `salt` has the rare tokens as hashes."""

    def __init__(self, vocabulary: tuple[str, ...], salt: str | None) -> None:
        self._slots = {token: slot for slot, token in enumerate(vocabulary, 1)}
        self._salt = salt

    def slots_of(self, tokens: tuple[str, ...]) -> Integers:
        """Return each token's position from 1, or 0 for one that is not known."""
        slots = [self._slots.get(token, 0) for token in tokens]
        if (salt := self._salt) is not None:
            pairs = zip(slots, tokens)
            slots = [slot or self._slots.get(hash_token(token, salt), 0) for slot, token in pairs]
        return np.array(slots, np.int64)


def tokens_of(batch: Table, column: int, tokens: Tokens) -> tuple[Sparse, tuple[str, ...]]:
    """Return a matrix [n, tokens] with a 1 for each occurrence of a token, and the vocabulary.

    A pair is two words with a space between. Letters are those of a word with a space on each side.
    """
    words, vocabulary = words_of(batch, column)
    if tokens == "words":
        return words, vocabulary
    if tokens == "pairs":
        return _word_pairs(words, vocabulary)
    return _letter_runs(words, vocabulary)


def _word_pairs(words: Sparse, vocabulary: tuple[str, ...]) -> tuple[Sparse, tuple[str, ...]]:
    """Return the occurrences of each pair of neighbouring words, and those pairs."""
    word_codes = words.columns.astype(np.int64)
    size = max(len(vocabulary), 1)
    is_in_one_row = np.diff(words.rows) == 0
    keys = (word_codes[:-1] * size + word_codes[1:])[is_in_one_row]
    distinct, pair_codes = np.unique(keys, return_inverse=True)
    spellings = np.array(vocabulary, object)
    pairs = tuple(spellings[distinct // size] + " " + spellings[distinct % size])
    occurrences = Sparse(
        values=np.ones(len(pair_codes)),
        columns=pair_codes.astype(np.int32),
        starts=offsets_of(np.maximum(np.diff(words.starts) - 1, 0)),
        n_columns=len(pairs),
    )
    return occurrences, pairs


def _letter_runs(words: Sparse, vocabulary: tuple[str, ...]) -> tuple[Sparse, tuple[str, ...]]:
    """Return the occurrences of each run of letters in the words, and those runs."""
    runs: dict[str, int] = {}
    padded = [f" {word} " for word in vocabulary]
    counts = [max(len(word) - _LETTERS_PER_RUN + 1, 1) for word in padded]
    run_codes = [
        runs.setdefault(word[start : start + _LETTERS_PER_RUN], len(runs))
        for word, count in zip(padded, counts)
        for start in range(count)
    ]
    by_word = Sparse(
        values=np.ones(len(run_codes)),
        columns=np.array(run_codes, np.int32),
        starts=offsets_of(counts),
        n_columns=len(runs),
    )
    by_occurrence = by_word[words.columns]
    return replace(by_occurrence, starts=by_occurrence.starts[words.starts]), tuple(runs)
