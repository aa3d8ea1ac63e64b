"""Open CSV and other delimited text: guess its layout, and read it chunk by chunk."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO, NamedTuple

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import NO_SEPARATOR, Dialect, Expected, NumberColumns, TableFile
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import (
    column_names,
    count_expected_names,
    count_notes_below,
    default_name,
    find_header,
    fitted_to_header,
    note_guesses,
)
from minrisk.data.reading.formats.source import Source
from minrisk.data.reading.formats.splitting import (
    Record,
    is_numeric,
    read_regular,
    records_by_line,
    split_records,
    usual_width,
)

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

CHUNK_BYTES = 8_000_000
"""About how much of a file is read at once."""

# The layout is guessed from this much of the file's start, or from more if it has too few lines.
_PROBED_BYTES = 100_000
_FEWEST_LINES = 20
# Notes below the table are looked for in this much of the file's end.
_TAIL_BYTES = 8000
# Old DOS programs end a file with this character.
_END_OF_FILE = "\x1a"
_LIKE_A_FRACTION = r"\.|\d[eE]|(?i)inf"

_TOO_FEW_CELLS = "Complete it, or give {--ragged fill} or {--ragged skip}."
_TOO_MANY_CELLS = (
    "Put quotes around a cell that holds {separator!r}, or give {--ragged skip}. Lines above the "
    "table need {--skip}."
)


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


class _Layout(NamedTuple):
    """What it takes to read any chunk of a file.

    Attributes:
        without_fractions: The columns whose first rows have no fraction, so may hold integers.
    """

    source: Source
    dialect: Dialect
    names: list[str]
    without_fractions: set[str]

    @property
    def separator(self) -> str:
        """The character between cells."""
        return self.dialect.separator or ""

    @property
    def quote(self) -> str:
        """The character around cells, which is empty if there is none."""
        return self.dialect.quote or ""


def open_delimited(source: Source, given: Dialect, expected: Expected, notify: Notify) -> TableFile:
    """Guess the layout of a file in UTF-8, and cut it into chunks of whole rows."""
    start, is_whole = _start_of(source, given.skip or 0)
    dialect, rows = guess_layout(_text_of(start), is_whole, given, expected, source.name, notify)
    first = rows[0]
    if dialect.header:
        body = rows[1 : limits.PROBED_ROWS]
        names = _without_closing_separators(column_names(first.cells, source.name, notify), body)
        lines_above = first.last_line
    else:
        body = rows[: limits.PROBED_ROWS]
        names = list(map(default_name, range(len(first.cells))))
        lines_above = first.line - 1
    probe = _frame_of([row.cells for row in body if len(row.cells) >= len(names)], names)

    layout = _Layout(source, dialect, names, _columns_without_fractions(probe))
    end = source.size if given.keep_totals else _end_of_table(layout, notify)
    chunks = _byte_ranges(source, lines_above, end, layout.quote.encode())
    return TableFile(
        name=source.name,
        dialect=dialect,
        probe=probe,
        chunk_readers=[partial(_read_chunk, layout, chunk) for chunk in chunks],
        rows=len(rows) * source.size // max(len(start), 1),
    )


def _start_of(source: Source, skip: int) -> tuple[bytes, bool]:
    """Return enough whole lines to guess from, and whether they are the whole file."""
    size = _PROBED_BYTES
    while len(start := source.head(size)) == size:
        if start.count(b"\n") > skip + _FEWEST_LINES or size > limits.LONGEST_ROW:
            if b"\n" not in start:
                raise limits.too_long(source.name, "row")
            return start[: start.rindex(b"\n") + 1], False
        line = start[start.rfind(b"\n") + 1 :]
        n_separators = max(line.count(separator) for separator in (b",", b";", b"\t"))
        limits.check_columns(n_separators // 10, source.name)  # A rough count gets a wide margin.
        size *= 4
    return start, True


def _text_of(data: bytes) -> str:
    """Return UTF-8 as text whose lines end in LF, without a byte order mark or NUL bytes."""
    text = data.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"").decode().rstrip(_END_OF_FILE)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _without_closing_separators(names: list[str], body: list[Record]) -> list[str]:
    """Return the names without the blank ones at the end for which no row has a cell."""
    if not body:
        return names
    widest = max(len(row.cells) for row in body)
    width = len(names)
    while width > widest and names[width - 1] == default_name(width - 1):
        width -= 1
    return names[:width]


def _frame_of(rows: list[list[str]], names: list[str]) -> pl.DataFrame:
    """Return the rows as columns of text, with null for an empty cell."""
    columns = zip(*rows) if rows else [()] * len(names)
    return pl.DataFrame(
        [
            pl.Series(name, [cell or None for cell in cells], pl.String)
            for name, cells in zip(names, columns)
        ]
    )


def _columns_without_fractions(probe: pl.DataFrame) -> set[str]:
    """Return the columns in which no cell looks like a fraction."""
    is_fraction = pl.concat(probe).str.contains(_LIKE_A_FRACTION).fill_null(False)
    by_column = is_fraction.to_numpy().reshape(probe.width, probe.height)
    return {name for name, found in zip(probe.columns, by_column) if not found.any()}


def _end_of_table(layout: _Layout, notify: Notify) -> int:
    """Return the offset at which any notes below the table start."""
    source = layout.source
    start = max(source.size - _TAIL_BYTES, 0)
    lines = source.read(start, _TAIL_BYTES).split(b"\n")
    text = "\n".join(line.decode(errors="replace").strip("\r\0" + _END_OF_FILE) for line in lines)
    rows = [row for row in records_by_line(text, layout.separator, layout.quote, 0) if row.filled]
    if start == 0:
        rows = [row for row in rows if row.line > (layout.dialect.skip or 0)]
    n_notes = count_notes_below(rows, len(layout.names))
    if not n_notes:
        return source.size

    first_note = rows[-n_notes]
    notes = b"\n".join(lines[first_note.line :])
    ends_a_quoted_cell = layout.quote and notes.count(layout.quote.encode()) % 2
    if ends_a_quoted_cell:
        return source.size
    notify(Notice("notes-below", source=source.name, text=first_note.cells[0]))
    return source.size - len(notes)


def _byte_ranges(source: Source, lines_above: int, end: int, quote: bytes) -> Iterator[range]:
    """Yield where in the file each chunk of whole rows lies."""
    with source.path.open("rb") as stream:
        if source.head(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
            stream.seek(len(codecs.BOM_UTF8))
        for _ in range(lines_above):
            stream.readline()
        while (start := stream.tell()) < end:
            block = stream.read(CHUNK_BYTES)
            rest_of_line = stream.readline(limits.LONGEST_ROW)
            if len(rest_of_line) == limits.LONGEST_ROW:
                raise limits.too_long(source.name, "row")
            # Searching is much faster than counting, and most files have no quote.
            has_quotes = quote and (quote in block or quote in rest_of_line)
            if has_quotes and (block.count(quote) + rest_of_line.count(quote)) % 2:
                _skip_rest_of_cell(stream, quote)
            yield range(start, min(stream.tell(), end))


def _skip_rest_of_cell(stream: BinaryIO, quote: bytes) -> None:
    """Move past the line where an open quote closes. If it never does, it was stray, so stay."""
    start = stream.tell()
    while line := stream.readline(limits.LONGEST_ROW):
        if line.count(quote) % 2:
            return
        if stream.tell() - start > limits.LONGEST_CELL:
            break
    stream.seek(start)


def _read_chunk(
    layout: _Layout, chunk: range, number_columns: NumberColumns, notify: Notify
) -> pl.DataFrame:
    """Return a chunk's rows: as Polars reads them if that is provably right, or else as text."""
    data = layout.source.read(chunk.start, len(chunk))
    if b"\0" in data:
        notify(Notice("nul-bytes", source=layout.source.name))
        data = data.replace(b"\0", b"")
    if not data.endswith(b"\n"):
        data = data.rstrip(_END_OF_FILE.encode()) + b"\n"

    integer_columns = layout.without_fractions & set(number_columns)
    frame = read_regular(
        data, layout.separator, layout.quote, layout.names, number_columns, integer_columns
    )
    if frame is None:
        rows = split_records(_text_of(data), layout.separator, layout.quote, first_line=0)
        return _frame_of(list(_even_rows(rows, chunk.start, layout, notify)), layout.names)
    if any(number_columns.values()) and _has_null_row(frame):
        return _read_chunk(layout, chunk, {}, notify)  # Only as text is "?,?" no blank row.
    if _may_join_rows(data, layout, frame):
        notify(Notice("joined-lines", source=layout.source.name))
    return frame


def _has_null_row(frame: pl.DataFrame) -> bool:
    """Return whether some row is null in every column."""
    if not all(cells.has_nulls() for cells in frame):
        return False
    return bool(frame.select(pl.all_horizontal(pl.all().is_null()).any()).item())


def _may_join_rows(data: bytes, layout: _Layout, frame: pl.DataFrame) -> bool:
    """Return whether quotes have joined lines that each have the separators of a whole row."""
    if not layout.quote or layout.quote.encode() not in data:
        return False
    n_lines = data.count(b"\n")
    if n_lines <= frame.height:
        return False
    return data.count(layout.separator.encode()) == n_lines * (frame.width - 1)


def _even_rows(
    rows: list[Record], offset: int, layout: _Layout, notify: Notify
) -> Iterator[list[str]]:
    """Yield the rows' cells, with a ragged row filled, left out or refused as the dialect says."""
    width = len(layout.names)
    policy = layout.dialect.ragged
    first_line = cache(lambda: layout.source.line_at(offset))  # It is counted only for a message.
    ragged_lines = []
    for row in rows:
        cells = row.cells
        if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
            yield cells
            continue
        line = first_line() + row.line
        ragged_lines.append(line)
        if policy == "fill" and len(cells) < width:
            yield cells + [""] * (width - len(cells))
        elif policy != "skip":
            remedy = _TOO_FEW_CELLS if len(cells) < width else _TOO_MANY_CELLS
            raise refusal(
                "{place} has {count:,} cell(s), but {first} has {width:,}. " + remedy,
                place=f"Line {line:,} of {layout.source.name}",
                count=len(cells),
                first="the header" if layout.dialect.header else "the first row",
                width=width,
                separator=layout.separator,
            )
    if ragged_lines:
        done = "filled with gaps" if policy == "fill" else "left out"
        lines = tuple(ragged_lines)
        notify(Notice("ragged-rows", source=layout.source.name, done=done, lines=lines))
