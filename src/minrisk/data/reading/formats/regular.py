"""Let Polars read a stretch of text, where that is provably right.

Polars is many times faster than `records`, but pads a short row without a word, and has its own
idea of stray quotes. The checks scan in blocks and count quotes by the bit: `read_table` is 1.3 to
1.9 times faster for that than with plain NumPy (benchmarks/reading.py).
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from minrisk.base.arrays import Array
from minrisk.data.reading.dialect import Gaps

_CACHED_BYTES = 1 << 17  # stays in the processor's cache
_LF, _CR, _ZERO = b"\n\r0"


def read_regular(
    data: bytes, separator: str, quote: str, names: Sequence[str], gaps: Gaps, whole: set[str]
) -> pl.DataFrame | None:
    """The rows in `data` as Polars reads them, or None where that might be wrong.

    `data` ends in a line break. The columns in `gaps` come as numbers if all their cells are.
    `whole` are those of them that are probably integers.
    """
    if not (separator + quote).isascii() or len(names) == 1 or _is_padded(data, separator):
        return None
    text, between = np.frombuffer(data, np.uint8), ord(separator)
    quotes = _positions(text, ord(quote)) if quote and quote.encode() in data else np.empty(0, int)
    quoted = len(quotes) > 0
    if not _enclose_cells(text, quotes, between):
        return None
    if whole and _has_leading_zeros(text, between, quotes):
        gaps = {name: gap for name, gap in gaps.items() if name not in whole}
    fractions = dict.fromkeys(gaps, pl.Float64)
    integers = dict.fromkeys(whole & set(gaps), pl.Int64)
    # Between semicolons, a late 1.234 among integers may be one too, so it must stay as written.
    second = {n: t for n, t in fractions.items() if n not in integers or separator != ";"}
    for types in [fractions | integers] + [second] * bool(integers) + [{}] * bool(gaps):
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char=quote if quoted else None,
                schema={name: types.get(name, pl.String) for name in names},
                null_values={name: gaps[name] for name in types if gaps[name]} or None,
            )
        except pl.exceptions.PolarsError:
            continue
        if types is second and any(_is_rounded(frame[name]) for name in integers):
            continue
        # A short row would have left the last column empty.
        if not frame.to_series(-1).has_nulls():
            return frame
        count = _count_outside(text, between, ord(quote)) if quoted else (text == between).sum()
        if count == frame.height * (frame.width - 1):
            return frame
        return frame if _is_even(text, quotes, between, frame.width) else None
    return None


def _count_outside(text: Array, separator: int, quote: int) -> int:
    """How many separators stand outside quotes.

    A byte is inside quotes after an odd number of them. A bit stands for each, 64 to a word.
    """
    inside, separators = (_bits(text, byte) for byte in (quote, separator))
    for shift in 1, 2, 4, 8, 16, 32:
        inside ^= inside << np.uint64(shift)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside >> np.uint64(63))[:-1]
    return int(np.bitwise_count(separators & ~inside).sum())


def _bits(text: Array, byte: int) -> Array:
    blocks = (text[at : at + _CACHED_BYTES] == byte for at in range(0, len(text), _CACHED_BYTES))
    packed = [np.packbits(block, bitorder="little") for block in blocks]
    return np.concatenate([*packed, np.zeros(-((len(text) + 7) // 8) % 8, np.uint8)]).view("<u8")


def _is_padded(data: bytes, separator: str) -> bool:
    return separator == " " and any(each in data for each in (b"  ", b"\n ", b" \n", b" \r", b"\t"))


def _positions(text: Array, byte: int) -> Array:
    starts = range(0, len(text), _CACHED_BYTES)
    found = [np.flatnonzero(text[at : at + _CACHED_BYTES] == byte) + at for at in starts]
    return np.concatenate(found)


def _enclose_cells(text: Array, quotes: Array, separator: int) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled."""
    if len(quotes) % 2 or not len(quotes):
        return not len(quotes)
    allowed = np.zeros(256, bool)
    allowed[[separator, _LF, _CR, text[quotes[0]]]] = True
    return bool(allowed[text[quotes[::2] - 1]].all() and allowed[text[quotes[1::2] + 1]].all())


def _is_rounded(cells: pl.Series) -> bool:
    """Whether whole numbers have become floats by their length, or by a code such as 1E1."""
    return cells.dtype.is_float() and bool(
        (cells.abs() >= 2.0**53).any() or (cells == cells.floor()).all()
    )


def _has_leading_zeros(text: Array, separator: int, quotes: Array) -> bool:
    zeros = quotes[::2][text[quotes[::2] + 1] == _ZERO]
    if (text[zeros + 2] - np.uint8(_ZERO) < 10).any():
        return True
    if text[0] == _ZERO and chr(text[1]).isdigit():
        return True
    for at in range(0, len(text), _CACHED_BYTES):
        part = text[at : at + _CACHED_BYTES + 2]
        found = (part[:-2] == separator) | (part[:-2] == _LF)
        found &= part[1:-1] == _ZERO
        found &= part[2:] - np.uint8(_ZERO) < 10
        if found.any():
            return True
    return False


def _is_even(text: Array, quotes: Array, separator: int, width: int) -> bool:
    """Whether every row that is not blank has all its separators. None has more."""
    between, ends = (_positions(text, byte) for byte in (separator, _LF))
    if len(quotes):
        between, ends = (at[np.searchsorted(quotes, at) % 2 == 0] for at in (between, ends))
    counts = np.diff(np.searchsorted(between, ends), prepend=0)
    lengths = np.diff(ends, prepend=-1) - (text[ends - 1] == _CR)
    return bool(((counts == width - 1) | (lengths == 1)).all())
