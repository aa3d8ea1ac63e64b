"""Split text into rows of cells. A quote that does not enclose a whole cell is just a character."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from minrisk.data.reading.values.gaps import USUAL_GAPS


class Record(NamedTuple):
    """A row's cells, its first and last line counted from 1, and whether a quote was stray."""

    line: int
    last_line: int
    cells: list[str]
    stray: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


@cache
def _patterns(separator: str, quote: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The patterns of one cell with what ends it, and of a backslash escape in it."""
    s, q = " \\t" if separator == " " else re.escape(separator), re.escape(quote)
    padding, after = ("[ \\t]*+", "") if separator == " " else (" *+", " *+")
    end = r"(?:([ \t]++)(?!\n|\Z)|[ \t]*+(?:\n|\Z))" if separator == " " else rf"(?:([{s}])|\n|\Z)"
    quoted = rf"{padding}{q}(?:((?:[^{q}]++|{q}{q})*+)|((?:[^{q}\\]++|\\.)*+)){q}{after}"
    plain = (padding if separator == " " else "") + rf"([^{s}\n]*+)"
    return re.compile(rf"(?:{quoted}|{plain}){end}"), re.compile(rf"\\([{q}\\])")


def records_of(text: str, separator: str, quote: str, first_line: int = 1) -> Iterator[Record]:
    """Every row of the text, empty ones too. Lines end in LF.

    >>> [record.cells for record in records_of('a,"b\\n""c"" d"\\n5" nail,"e', ",", '"')]
    [['a', 'b\\n"c" d'], ['5" nail', '"e']]
    """
    start, line = 0, first_line
    while start < len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        if plain := _plain_row(text[start:end], separator, quote):
            yield Record(line, line, plain)
            start, line = end + 1, line + 1
            continue
        cells, stray, end = _quoted_row(text, start, separator, quote)
        last_line = line + text.count("\n", start, end - 1)
        yield Record(line, last_line, cells, stray)
        start, line = end, last_line + 1


def _plain_row(row: str, separator: str, quote: str) -> list[str] | None:
    """A row's cells by plain splitting; None unless all its quotes enclose whole cells."""
    if not quote or quote not in row:
        return row.split(None if separator == " " else separator) or [""]
    parts = row.split(quote)
    cells, quoted = quote.join(parts[::2]).split(separator), parts[1::2]
    if separator == " " or len(parts) % 2 == 0 or cells.count(quote) != len(quoted):
        return None
    inner = iter(quoted)
    return [next(inner) if cell == quote else cell for cell in cells]


def _quoted_row(text: str, start: int, separator: str, quote: str) -> tuple[list[str], bool, int]:
    cell, escape = _patterns(separator, quote)
    cells, stray = [], False
    while found := cell.match(text, start):
        doubled, backslashed, plain, goes_on = found.groups()
        if doubled is not None:
            cells.append(doubled.replace(quote * 2, quote))
        elif backslashed is not None:
            cells.append(escape.sub(r"\1", backslashed))
        else:
            cells.append(plain)
            stray |= quote in plain
        start = found.end()
        if not goes_on:
            break
    return cells, stray, start


def records_by_line(text: str, separator: str, quote: str, first_line: int = 1) -> Iterator[Record]:
    """A row for each line, so that two stray quotes cannot swallow the rows between."""
    for number, line in enumerate(text.split("\n"), first_line):
        yield from records_of(line, separator, quote, number)


def sound_records(text: str, separator: str, quote: str, first_line: int = 1) -> list[Record]:
    """The rows that are not empty, by whichever reading the quotes call for."""
    found = [each for each in records_of(text, separator, quote, first_line) if each.filled]
    if any(each.stray for each in found) and any(each.last_line > each.line for each in found):
        lines = records_by_line(text, separator, quote, first_line)
        by_line = [each for each in lines if each.filled]
        if _ragged(by_line) <= _ragged(found):
            return by_line
    return found


def _ragged(records: list[Record]) -> int:
    return len(records) - usual_width(records)[1]


def usual_width(records: list[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. A tie goes to the wider."""
    counts = Counter(len(record.cells) for record in records)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


_NUMERIC = re.compile(r"[\s$€£¥(+\u2212-]*[.,]?\d[\d.,:/'\sTZ+-]*(?:[eE][+-]?\d+)?[\s$€£¥%)]*")
_GAPS = {"na", "none", "-", ".", *USUAL_GAPS} - {"nat"}


def is_numeric(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    return len(cell) < 50 and _NUMERIC.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in _GAPS
