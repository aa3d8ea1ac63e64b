"""Guess a text file's separator, quote and header from its first rows."""

import re
from dataclasses import replace
from typing import NamedTuple

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import NO_SEPARATOR, Dialect, Expected
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import (
    count_expected_names,
    find_header,
    fitted_to_header,
    note_guesses,
)
from minrisk.data.reading.formats.splitting import Record, is_numeric, split_records, usual_width

_PUNCTUATION = "\t;|,"
_SEPARATORS = _PUNCTUATION + " "
# How much of the file the guesses look at, and how much of that a separator's cells are judged on.
_PROBED_LINES = 100
_JUDGED_ROWS = 20
_JUDGED_COLUMNS = 100
# The share of rows that a separator must split evenly. Any text has spaces, so they need more.
_EVEN_SHARE = 0.4
_HIGH_EVEN_SHARE = 0.8
# A first line such as sep=; names the separator for Excel.
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
# One cell above rows of up to this many cells, with no header, heads a single column of text.
_MOST_PIECES_OF_A_TEXT = 3


class _Merit(NamedTuple):
    """How well a separator fits. An earlier field outweighs all later ones.

    Attributes:
        n_expected_names: How many of the expected names it finds in one row.
        even_share: The share of the rows that it splits into the usual number of cells.
        clean_share: The share of the cells that are numbers or hold no other separator.
        needs_no_mending: Whether the header is as long as the rows.
        width: The usual number of cells.
    """

    n_expected_names: int
    even_share: float
    clean_share: float
    needs_no_mending: bool
    width: int


def guess_layout(
    text: str, is_whole: bool, given: Dialect, expected: Expected, source: str, notify: Notify
) -> tuple[Dialect, list[Record]]:
    """Return the dialect, and the table's rows in `text`, which starts the file or is all of it."""
    declared = _DECLARED_SEPARATOR.match(text)
    skip = given.skip
    if skip is None:
        skip = 1 if declared else 0
    text = "".join(text.split("\n", skip)[skip:])
    start = "\n".join(text.split("\n", _PROBED_LINES)[:_PROBED_LINES])
    separator = given.separator or (declared and declared[1])
    if not separator:
        separator = _guess_separator(start, given, expected)
    quote_char = _guess_quote(start, separator) if given.quote is None else given.quote

    rows = split_records(text, separator, quote_char, skip + 1)
    if not rows:
        raise MinriskError(f"{source} is empty. Give a table with at least one row.")
    if not is_whole:
        rows = _without_cut_rows(rows, quote_char)
    limits.check_columns(max(len(row.cells) for row in rows), source)
    if given.header is not False:
        rows = fitted_to_header(rows, [""] * (skip + 1) + text.split("\n"), separator)

    table, has_header = find_header(rows[:_PROBED_LINES], given.skip, given.header, expected)
    first = table[0]
    if not given.separator:
        above = [row for row in rows if row.line < first.line]
        is_under_one_cell = len(above) == 1 and len(above[0].cells) == 1
        if is_under_one_cell and not has_header and len(first.cells) <= _MOST_PIECES_OF_A_TEXT:
            one_column = replace(given, separator=NO_SEPARATOR)
            return guess_layout(text, is_whole, one_column, expected, source, notify)
        if len(first.cells) == 1:
            _refuse_wrapped_rows(table, source)

    is_guess = given.header is None and not (has_header and expected.header)
    note_guesses(source, first, rows[:_PROBED_LINES], has_header if is_guess else None, notify)
    found = replace(
        given, separator=separator, quote=quote_char, skip=first.line - 1, header=has_header
    )
    return found, table + rows[_PROBED_LINES:]


def _without_cut_rows(rows: list[Record], quote_char: str) -> list[Record]:
    """Return the rows of a file's start without its last, or those from an unclosed quote on."""
    for position in range(len(rows) - 1, 0, -1):
        if _has_open_quote(rows[position], quote_char):
            return rows[:position]
    return rows[:-1] or rows


def _has_open_quote(row: Record, quote_char: str) -> bool:
    """Return whether a cell starts with a quote that nothing closes."""
    return row.has_stray_quote and any(
        cell.startswith(quote_char) and quote_char not in cell[1:].replace(quote_char * 2, "")
        for cell in row.cells
    )


def _guess_quote(start: str, separator: str) -> str:
    """Return the double quote, unless the text has none and many cells are in single quotes."""
    if '"' in start or "'" not in start:
        return '"'
    edge = re.escape(separator)
    quoted_cells = re.findall(rf"(?m)(?:^|(?<={edge})) ?'[^'\n]*+'(?={edge}|$)", start)
    return "'" if len(quoted_cells) > start.count("\n") / 2 else '"'


def _guess_separator(start: str, given: Dialect, expected: Expected) -> str:
    """Return the separator that finds the expected names, or else splits the most rows evenly."""
    if expected.header is False and len(expected.names) == 1 and expected.separator:
        return expected.separator  # One column of text can look like anything.
    merits: dict[str, _Merit] = {}
    for separator in _SEPARATORS:
        if separator not in start:
            continue
        quote_char = _guess_quote(start, separator) if given.quote is None else given.quote
        written = split_records(start, separator, quote_char)
        rows = written
        if given.header is not False:
            rows = fitted_to_header(written, ["", *start.split("\n")], separator)
        first = rows[0].cells if rows else []
        if len(first) == len(expected.names) == 1 and count_expected_names(first, expected):
            return NO_SEPARATOR
        if merit := _merit_of(separator, rows, expected, needs_no_mending=rows is written):
            merits[separator] = merit
    return max(merits, key=merits.__getitem__, default=NO_SEPARATOR)


def _merit_of(
    separator: str, rows: list[Record], expected: Expected, *, needs_no_mending: bool
) -> _Merit | None:
    """Return how well a separator has split the rows, or None if it is not plausible."""
    width, n_even = usual_width([row for row in rows if len(row.cells) > 1])
    if not n_even:
        return None
    even = [row for row in rows if len(row.cells) == width][:_JUDGED_ROWS]
    n_names = max(count_expected_names(row.cells, expected) for row in even)
    body = even[1:] or even
    cells = [cell for row in body for cell in row.cells[:_JUDGED_COLUMNS]]
    if not n_names:
        least_share = _HIGH_EVEN_SHARE if separator == " " else _EVEN_SHARE
        are_two_word_names = separator == " " and width == 2 and not any(map(is_numeric, cells))
        if n_even < least_share * len(rows) or are_two_word_names:
            return None
    n_clean = sum(is_numeric(cell) or not re.search(f"[{_PUNCTUATION}]", cell) for cell in cells)
    return _Merit(
        n_expected_names=n_names,
        even_share=n_even / len(rows),
        clean_share=n_clean / len(cells),
        needs_no_mending=needs_no_mending,
        width=width,
    )


def _refuse_wrapped_rows(rows: list[Record], source: str) -> None:
    """Refuse a file of one column whose quoted cells are plainly whole rows."""
    for separator in _PUNCTUATION:
        unwrapped = [row._replace(cells=row.cells[0].split(separator)) for row in rows]
        width, n_even = usual_width(unwrapped)
        if width > 2 and n_even >= max(2, _HIGH_EVEN_SHARE * len(rows)):
            raise MinriskError(
                f"{source} has only one column: each row is one quoted cell, with {width} values "
                f"and {quote(separator)} between them inside it. A spreadsheet does that when it "
                "opens a file with the wrong separator. Use the original file, or split the "
                "column (Text to Columns), name the parts, and save it again."
            )
