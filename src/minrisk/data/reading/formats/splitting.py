"""Split text into rows of cells. A quote that does not enclose a whole cell is just a character.

Polars reads each chunk for which that is provably right.
It is many times faster than our own splitter, but pads a short row without a word, and has its own
idea of stray quotes. The checks scan in blocks and count quotes by the bit: `read_table` is 1.3 to
1.9 times faster for that than with plain NumPy (benchmarks/reading.py).
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from minrisk.base.arrays import Array
from minrisk.data.reading.dialect import NumberColumns
from minrisk.data.tables.frames import EXACT_INTEGERS

_NUMERIC = re.compile(r"[\s$€£¥(+\u2212-]*[.,]?\d[\d.,:/'\sTZ+-]*(?:[eE][+-]?\d+)?[\s$€£¥%)]*")
# A cell with this many characters is not a number, date or time.
_TOO_LONG_FOR_A_NUMBER = 50

# A block of this many bytes stays in the processor's cache.
_BLOCK_BYTES = 1 << 17
_LF = ord("\n")
_CR = ord("\r")
_ZERO = ord("0")

_NumberTypes = dict[str, type[pl.DataType]]


class Record(NamedTuple):
    """One row of a text or a sheet.

    Attributes:
        line: Its first line, counted from 1.
        last_line: Its last line, which is a later one if a quoted cell has line breaks.
        has_stray_quote: Whether a cell has a quote that does not enclose it.
    """

    line: int
    last_line: int
    cells: list[str]
    has_stray_quote: bool = False

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(map(bool, map(str.strip, self.cells)))


def split_records(text: str, separator: str, quote: str, first_line: int = 1) -> list[Record]:
    """Return the rows that are not empty.

    Where stray quotes join lines, each line is a row, unless that leaves more rows ragged.
    """
    rows = [row for row in records_of(text, separator, quote, first_line) if row.filled]
    if any(row.has_stray_quote for row in rows) and any(row.last_line > row.line for row in rows):
        lines = [row for row in records_by_line(text, separator, quote, first_line) if row.filled]
        if _count_ragged(lines) <= _count_ragged(rows):
            return lines
    return rows


def records_of(text: str, separator: str, quote: str, first_line: int = 1) -> Iterator[Record]:
    """Yield every row of the text, even an empty one. Lines end in LF.

    >>> [record.cells for record in records_of('a,"b\\n""c"" d"\\n5" nail,"e', ",", '"')]
    [['a', 'b\\n"c" d'], ['5" nail', '"e']]
    """
    start = 0
    line = first_line
    while start < len(text):
        end = text.find("\n", start)
        if end < 0:
            end = len(text)
        if cells := _plain_row(text[start:end], separator, quote):
            record = Record(line, line, cells)
            start = end + 1
        else:
            cells, has_stray_quote, end = _quoted_row(text, start, separator, quote)
            record = Record(line, line + text.count("\n", start, end - 1), cells, has_stray_quote)
            start = end
        yield record
        line = record.last_line + 1


def records_by_line(text: str, separator: str, quote: str, first_line: int = 1) -> Iterator[Record]:
    """Yield a row for each line, so that two stray quotes cannot swallow the rows between them."""
    for number, line in enumerate(text.split("\n"), first_line):
        yield from records_of(line, separator, quote, number)


def _plain_row(row: str, separator: str, quote: str) -> list[str] | None:
    """Return a line's cells by plain splitting, or None unless all quotes enclose whole cells."""
    if not quote or quote not in row:
        return row.split(None if separator == " " else separator) or [""]
    parts = row.split(quote)
    quoted = parts[1::2]
    cells = quote.join(parts[::2]).split(separator)  # A lone quote stands for each quoted cell.
    if separator == " " or len(parts) % 2 == 0 or cells.count(quote) != len(quoted):
        return None
    contents = iter(quoted)
    return [next(contents) if cell == quote else cell for cell in cells]


def _quoted_row(text: str, start: int, separator: str, quote: str) -> tuple[list[str], bool, int]:
    """Return the cells of the row at `start`, whether a quote was stray, and where the row ends."""
    cell_pattern, escape_pattern = _patterns(separator, quote)
    cells = []
    has_stray_quote = False
    while found := cell_pattern.match(text, start):
        with_doubled_quotes, with_backslashes, unquoted, next_separator = found.groups()
        if with_doubled_quotes is not None:
            cells.append(with_doubled_quotes.replace(quote * 2, quote))
        elif with_backslashes is not None:
            cells.append(escape_pattern.sub(r"\1", with_backslashes))
        else:
            cells.append(unquoted)
            has_stray_quote |= quote in unquoted
        start = found.end()
        if not next_separator:
            break
    return cells, has_stray_quote, start


@cache
def _patterns(separator: str, quote: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the pattern of one cell with what ends it, and that of a backslash escape in it."""
    quote = re.escape(quote)
    content = rf"(?:((?:[^{quote}]++|{quote}{quote})*+)|((?:[^{quote}\\]++|\\.)*+))"
    if separator == " ":  # Any run of spaces and tabs is one separator.
        quoted = rf"[ \t]*+{quote}{content}{quote}"
        unquoted = r"[ \t]*+([^ \t\n]*+)"
        end = r"(?:([ \t]++)(?!\n|\Z)|[ \t]*+(?:\n|\Z))"
    else:
        separator = re.escape(separator)
        quoted = rf" *+{quote}{content}{quote} *+"
        unquoted = rf"([^{separator}\n]*+)"
        end = rf"(?:([{separator}])|\n|\Z)"
    return re.compile(rf"(?:{quoted}|{unquoted}){end}"), re.compile(rf"\\([{quote}\\])")


def usual_width(records: list[Record]) -> tuple[int, int]:
    """Return the commonest number of cells, and how many rows have it. A tie goes to the wider."""
    counts = Counter(len(record.cells) for record in records)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width]


def _count_ragged(records: list[Record]) -> int:
    """Return how many rows do not have the usual number of cells."""
    _, n_even = usual_width(records)
    return len(records) - n_even


def is_numeric(cell: str) -> bool:
    """Return whether a cell looks like a number, a date or a time."""
    return len(cell) < _TOO_LONG_FOR_A_NUMBER and _NUMERIC.fullmatch(cell) is not None


def read_regular(
    data: bytes,
    separator: str,
    quote: str,
    names: Sequence[str],
    number_columns: NumberColumns,
    integer_columns: set[str],
) -> pl.DataFrame | None:
    """Return the rows in `data` as Polars reads them, or None where that might be wrong.

    `data` ends in a line break. The `number_columns` come as numbers if all their cells are.
    `integer_columns` are those of them that probably hold integers.
    """
    if not (separator + quote).isascii() or len(names) == 1 or _is_padded(data, separator):
        return None
    text = np.frombuffer(data, np.uint8)
    has_quotes = bool(quote) and quote.encode() in data
    quotes = _positions(text, ord(quote)) if has_quotes else np.empty(0, int)
    if not _enclose_cells(text, quotes, ord(separator)):
        return None
    floats = set(number_columns) - integer_columns
    if integer_columns and _has_leading_zeros(text, ord(separator), quotes):
        integer_columns = set()  # They stay text, since they may be codes.

    for types in _types_to_try(floats, integer_columns, separator):
        gaps = {name: number_columns[name] for name in types if number_columns[name]}
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char=quote if has_quotes else None,
                schema={name: types.get(name, pl.String) for name in names},
                null_values=gaps or None,
            )
        except pl.exceptions.PolarsError:
            continue
        widened = [name for name in integer_columns if types.get(name) == pl.Float64]
        if not any(_may_be_rounded(frame[name]) for name in widened):
            return None if _has_short_row(frame, text, quotes, ord(separator)) else frame
    return None


def _types_to_try(floats: set[str], integers: set[str], separator: str) -> Iterator[_NumberTypes]:
    """Yield the types of the columns of numbers, from the narrowest to all text."""
    as_floats: _NumberTypes = dict.fromkeys(floats, pl.Float64)
    if integers:
        yield as_floats | dict.fromkeys(integers, pl.Int64)
    # Between semicolons, a late 1.234 among integers may be one too, so it must stay as written.
    if separator != ";":
        as_floats = as_floats | dict.fromkeys(integers, pl.Float64)
    if as_floats:
        yield as_floats
    yield {}


def _is_padded(data: bytes, separator: str) -> bool:
    """Return whether cells are separated by runs of spaces, which Polars cannot read."""
    return separator == " " and any(each in data for each in (b"  ", b"\n ", b" \n", b" \r", b"\t"))


def _positions(text: Array, byte: int) -> Array:
    """Return the offsets at which the byte occurs."""
    found = [
        np.flatnonzero(text[start : start + _BLOCK_BYTES] == byte) + start
        for start in range(0, len(text), _BLOCK_BYTES)
    ]
    return np.concatenate(found)


def _enclose_cells(text: Array, quotes: Array, separator: int) -> bool:
    """Return whether each of the quotes opens a cell, closes one, or is doubled."""
    if not len(quotes):
        return True
    if len(quotes) % 2:
        return False
    may_adjoin = np.zeros(256, bool)
    may_adjoin[[separator, _LF, _CR, text[quotes[0]]]] = True
    before_opening = text[quotes[::2] - 1]
    after_closing = text[quotes[1::2] + 1]
    return bool(may_adjoin[before_opening].all() and may_adjoin[after_closing].all())


def _is_digit(text: Array) -> Array:
    """Return which bytes are digits. A smaller byte wraps round to a large number."""
    return np.asarray(text - np.uint8(_ZERO) < 10)


def _has_leading_zeros(text: Array, separator: int, quotes: Array) -> bool:
    """Return whether any cell starts with a zero and another digit."""
    opening = quotes[::2]
    before_zero = opening[text[opening + 1] == _ZERO]
    if _is_digit(text[before_zero + 2]).any():
        return True
    if text[0] == _ZERO and _is_digit(text[1:2]).any():
        return True
    for start in range(0, len(text), _BLOCK_BYTES):
        block = text[start : start + _BLOCK_BYTES + 2]
        found = (block[:-2] == separator) | (block[:-2] == _LF)
        found &= block[1:-1] == _ZERO
        found &= _is_digit(block[2:])
        if found.any():
            return True
    return False


def _may_be_rounded(floats: pl.Series) -> bool:
    """Return whether whole numbers have become floats by their length, or by a code such as 1E1."""
    return bool((floats.abs() >= EXACT_INTEGERS).any() or (floats == floats.floor()).all())


def _has_short_row(frame: pl.DataFrame, text: Array, quotes: Array, separator: int) -> bool:
    """Return whether Polars has padded a row. The quicker tests come first."""
    if not frame.to_series(-1).has_nulls():  # A short row leaves the last column empty.
        return False
    if len(quotes):
        n_separators = _count_outside_quotes(text, separator, text[quotes[0]])
    else:
        n_separators = int((text == separator).sum())
    if n_separators == frame.height * (frame.width - 1):
        return False
    return not _is_even(text, quotes, separator, frame.width)


def _count_outside_quotes(text: Array, separator: int, quote: int) -> int:
    """Return how many separators stand outside quotes.

    A byte is inside quotes after an odd number of them. That is a running XOR over one bit for each
    byte, which is taken first within each word of 64 bits, and then across the words.
    """
    is_inside = _bit_mask(text, quote)
    for shift in 1, 2, 4, 8, 16, 32:
        is_inside ^= is_inside << np.uint64(shift)
    ends_inside = np.bitwise_xor.accumulate(is_inside >> np.uint64(63))
    is_inside[1:] ^= -ends_inside[:-1]  # Negating 1 sets all 64 bits.
    return int(np.bitwise_count(_bit_mask(text, separator) & ~is_inside).sum())


def _bit_mask(text: Array, byte: int) -> Array:
    """Return a bit for each byte of the text, set where it is this byte, in words of 64 bits."""
    packed = [
        np.packbits(text[start : start + _BLOCK_BYTES] == byte, bitorder="little")
        for start in range(0, len(text), _BLOCK_BYTES)
    ]
    padding = np.zeros(-sum(map(len, packed)) % 8, np.uint8)
    return np.concatenate([*packed, padding]).view("<u8")


def _is_even(text: Array, quotes: Array, separator: int, width: int) -> bool:
    """Return whether every row that is not blank has all its separators. None has more."""

    def positions_outside_quotes(byte: int) -> Array:
        found = _positions(text, byte)
        return found[np.searchsorted(quotes, found) % 2 == 0] if len(quotes) else found

    row_ends = positions_outside_quotes(_LF)
    separators = positions_outside_quotes(separator)
    n_separators = np.diff(np.searchsorted(separators, row_ends), prepend=0)
    lengths = np.diff(row_ends, prepend=-1)
    is_blank = lengths == np.where(text[row_ends - 1] == _CR, 2, 1)
    return bool(((n_separators == width - 1) | is_blank).all())
