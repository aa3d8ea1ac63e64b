"""Split text into rows of cells. A quote that does not enclose a whole cell is just a character."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_NUMERIC = re.compile(r"[\s$€£¥(+\u2212-]*[.,]?\d[\d.,:/'\sTZ+-]*(?:[eE][+-]?\d+)?[\s$€£¥%)]*")
# A cell with this many characters is no number, date or time.
_TOO_LONG_FOR_A_NUMBER = 50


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
