"""Guess how a text file is laid out, from its first rows."""

import re
from dataclasses import replace

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import NO_SEPARATOR, Dialect, Expected
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import (
    find_header,
    fitted_to_header,
    names_found,
    note_guesses,
)
from minrisk.data.reading.formats.records import Record, is_numeric, sound_records, usual_width

_SEPARATORS = "\t;|, "
_PROBED_LINES = 100
# The share of rows that a separator must split evenly. Any text has spaces, so they need more.
_MANY_ROWS, _MOST_ROWS = 0.4, 0.8
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


def guess_layout(
    text: str, whole: bool, given: Dialect, expected: Expected, source: str, notify: Notify
) -> tuple[Dialect, list[Record]]:
    """The dialect, and the table's rows in `text`, which starts the file or is all of it."""
    declared = _DECLARED.match(text)
    skip = int(bool(declared)) if given.skip is None else given.skip
    text = "".join(text.split("\n", skip)[skip:])
    start = "\n".join(text.split("\n", _PROBED_LINES)[:_PROBED_LINES])
    separator = given.separator or (declared and declared[1]) or _separator(start, given, expected)
    sign = _quote(start, separator) if given.quote is None else given.quote
    rows = sound_records(text, separator, sign, skip + 1)
    if not whole:  # the text may end inside a quoted cell
        cut = next((at for at in range(len(rows) - 1, 0, -1) if _is_open(rows[at], sign)), -1)
        rows = rows[: max(cut % max(len(rows), 1), 1)]
    if not rows:
        raise MinriskError(f"{source} is empty. Give a table with at least one row.")
    limits.check_columns(max(len(row.cells) for row in rows), source)
    if given.header is not False:
        rows = fitted_to_header(rows, [""] * (skip + 1) + text.split("\n"), separator)
    table, header = find_header(rows[:_PROBED_LINES], given.skip, given.header, expected)
    above = sum(row.line < table[0].line for row in rows)
    lone_title = above == 1 == len(rows[0].cells)
    if lone_title and not given.separator and not header and len(table[0].cells) < 4:
        # Not a title over a table without a header, but the header of one column.
        return guess_layout(text, whole, replace(given, separator="none"), expected, source, notify)
    if len(table[0].cells) == 1 and not given.separator:
        _refuse_wrapped(table, source)
    guessed = given.header is None and not (header and expected.header)
    note_guesses(source, table[0], rows[:_PROBED_LINES], header if guessed else None, notify)
    found = replace(given, separator=separator, quote=sign, skip=table[0].line - 1, header=header)
    return found, table + rows[_PROBED_LINES:]


def _is_open(row: Record, sign: str) -> bool:
    return row.stray and any(
        cell.startswith(sign) and sign not in cell[1:].replace(sign * 2, "") for cell in row.cells
    )


def _quote(start: str, separator: str) -> str:
    if '"' in start or "'" not in start:
        return '"'
    edge = re.escape(separator)
    single = re.findall(rf"(?m)(?:^|(?<={edge})) ?'[^'\n]*+'(?={edge}|$)", start)
    return "'" if len(single) * 2 > start.count("\n") else '"'


def _separator(start: str, given: Dialect, expected: Expected) -> str:
    """The separator that finds the expected names, or else splits the most rows evenly."""
    if expected.header is False and len(expected.names) == 1 and expected.separator:
        return expected.separator  # one column of text can look like anything
    best, found = (0, 0.0, 0.0, False, 0), NO_SEPARATOR
    for separator in filter(start.__contains__, _SEPARATORS):
        sign = _quote(start, separator) if given.quote is None else given.quote
        rows = written = sound_records(start, separator, sign)
        if given.header is not False:
            rows = fitted_to_header(rows, ["", *start.split("\n")], separator)
        first = rows[0].cells if rows else []
        if len(first) == len(expected.names) == 1 and names_found(first, expected) == 1:
            return NO_SEPARATOR
        width, count = usual_width([row for row in rows if len(row.cells) > 1])
        even = [row for row in rows if len(row.cells) == width]
        named = max((names_found(row.cells, expected) for row in even[:20]), default=0)
        cells = [cell for row in even[len(even) > 1 : 20] for cell in row.cells[:100]]
        plain = sum(is_numeric(cell) or not re.search("[\t;|,]", cell) for cell in cells)
        clean = plain / max(len(cells), 1)
        plausible = count >= (_MOST_ROWS if separator == " " else _MANY_ROWS) * len(rows) or named
        if separator == " " and even and not named:  # or else every two-word name would be split
            plausible = plausible and (width > 2 or any(map(is_numeric, cells)))
        if (
            count
            and plausible
            and (merit := (named, count / len(rows), clean, rows is written, width)) > best
        ):
            best, found = merit, separator
    return found


def _refuse_wrapped(rows: list[Record], source: str) -> None:
    for separator in _SEPARATORS[:-1]:
        inner = [row._replace(cells=row.cells[0].split(separator)) for row in rows]
        width, count = usual_width(inner)
        if width > 2 and count >= max(2, _MOST_ROWS * len(rows)):
            raise MinriskError(
                f"{source} has only one column: each row is one quoted cell, with {width} values "
                f"and {quote(separator)} between them inside it. A spreadsheet does that when it "
                "opens a file with the wrong separator. Use the original file, or split the "
                "column (Text to Columns), name the parts, and save it again."
            )
