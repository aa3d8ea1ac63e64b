"""Open CSV and other delimited text, and read it chunk by chunk."""

import codecs
from collections.abc import Iterator
from functools import cache, partial
from typing import BinaryIO, NamedTuple

import polars as pl

from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import Dialect, Expected, NumberColumns, TableFile
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names, count_notes_below, default_name
from minrisk.data.reading.formats.layout import guess_layout
from minrisk.data.reading.formats.regular import read_regular
from minrisk.data.reading.formats.source import Source
from minrisk.data.reading.formats.splitting import Record, records_by_line, split_records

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
