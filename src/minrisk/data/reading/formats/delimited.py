"""CSV and its kin."""

import codecs
from collections.abc import Iterator
from functools import cache, partial
from typing import BinaryIO, NamedTuple

import polars as pl

from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import Dialect, Expected, Gaps, Piece, TableFile
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names, notes_below, numbered
from minrisk.data.reading.formats.layout import guess_layout
from minrisk.data.reading.formats.records import Record, records_by_line, sound_records
from minrisk.data.reading.formats.regular import read_regular
from minrisk.data.reading.formats.source import Source

CHUNK_BYTES = 8_000_000  # of a run of rows that is read at once
# The layout is guessed from this much of the file's start, or more if it has too few lines.
_PROBED_BYTES, _FEWEST_LINES = 100_000, 20
_PROBED_ROWS, _TAIL_BYTES = 1000, 8000
_TOO_FEW = "Complete it, or give {--ragged fill} or {--ragged skip}."
_TOO_MANY = (
    "Put quotes around a cell that holds {separator!r}, or give {--ragged skip}. Lines above the "
    "table need {--skip}."
)


def open_delimited(source: Source, given: Dialect, expected: Expected, notify: Notify) -> TableFile:
    start, whole = _start_of(source, given.skip or 0)
    dialect, rows = guess_layout(_text_of(start), whole, given, expected, source.name, notify)
    first, body = rows[0], rows[bool(dialect.header) : _PROBED_ROWS]
    cells = first.cells if dialect.header else [""] * len(first.cells)
    names = column_names(cells, source.name, notify)
    # A separator that ends the header, but not the rows, opens no column.
    while len(names) > 1 and names[-1] == numbered(len(names) - 1) and body and dialect.header:
        if any(len(row.cells) >= len(names) for row in body):
            break
        names.pop()
    probe = _frame_of([row.cells for row in body if len(row.cells) >= len(names)], names)
    above = first.last_line if dialect.header else first.line - 1
    marked = pl.concat(probe).str.contains(r"\.|\d[eE]|(?i)inf").fill_null(False)
    fractions = marked.to_numpy().reshape(probe.width, probe.height).sum(axis=1)
    whole_numbers = {name for name, fraction in zip(names, fractions) if not fraction}
    layout = _Layout(source, dialect, names, whole_numbers)
    end = source.size if given.keep_totals else _end_of_table(layout, notify)
    stretches = list(_stretches(source, above, end, (dialect.quote or "").encode()))
    pieces: list[Piece] = [partial(_read, layout, stretch) for stretch in stretches]
    estimated_rows = len(rows) * source.size // max(len(start), 1)
    return TableFile(source.name, dialect, probe, pieces, estimated_rows)


def _start_of(source: Source, skip: int) -> tuple[bytes, bool]:
    """Enough whole lines to guess from, and whether they are all."""
    size = _PROBED_BYTES
    while len(start := source.head(size)) == size:
        if start.count(b"\n") > skip + _FEWEST_LINES or size > limits.LONGEST_ROW:
            if b"\n" not in start:
                raise limits.too_long(source.name, "row")
            return start[: start.rindex(b"\n") + 1], False
        line = start[start.rfind(b"\n") + 1 :]
        separators = max(line.count(sign) for sign in (b",", b";", b"\t"))
        limits.check_columns(separators // 10, source.name)  # a rough count, so it gets a margin
        size *= 4
    return start, True


def _text_of(data: bytes) -> str:
    text = data.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"").decode().rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _frame_of(rows: list[list[str]], names: list[str]) -> pl.DataFrame:
    columns = zip(*rows) if rows else [()] * len(names)
    filled = ([cell or None for cell in cells] for cells in columns)
    return pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in zip(names, filled)])


class _Layout(NamedTuple):
    """What it takes to read any run of a file's rows."""

    source: Source
    dialect: Dialect
    names: list[str]
    whole_numbers: set[str]


def _end_of_table(layout: _Layout, notify: Notify) -> int:
    """Where any notes below it start."""
    source, sign = layout.source, layout.dialect.quote or ""
    start = max(source.size - _TAIL_BYTES, 0)
    lines = source.read(start, _TAIL_BYTES).split(b"\n")
    text = "\n".join(line.decode(errors="replace").strip("\r\x1a\0") for line in lines)
    rows = [r for r in records_by_line(text, layout.dialect.separator or "", sign, 0) if r.filled]
    if not start:
        rows = [row for row in rows if row.line >= (layout.dialect.skip or 0) + 1]
    if not (count := notes_below(rows, len(layout.names))):
        return source.size
    notes = b"\n".join(lines[rows[-count].line :])
    if sign and notes.count(sign.encode()) % 2:  # the end of a cell with several lines
        return source.size
    notify(Notice("notes-below", source=source.name, text=rows[-count].cells[0]))
    return source.size - len(notes)


def _stretches(source: Source, lines_above: int, end: int, sign: bytes) -> Iterator[range]:
    """Where in the file each run of whole rows lies."""
    with source.path.open("rb") as stream:
        stream.seek(len(codecs.BOM_UTF8) * source.head(3).startswith(codecs.BOM_UTF8))
        for _ in range(lines_above):
            stream.readline()
        while (start := stream.tell()) < end:
            parts = stream.read(CHUNK_BYTES), stream.readline(limits.LONGEST_ROW)
            if len(parts[1]) == limits.LONGEST_ROW:
                raise limits.too_long(source.name, "row")
            if sign and sum(part.count(sign) for part in parts if sign in part) % 2:
                _skip_rest_of_cell(stream, sign)
            yield range(start, min(stream.tell(), end))


def _read(layout: _Layout, stretch: range, gaps: Gaps, notify: Notify) -> pl.DataFrame:
    data = layout.source.read(stretch.start, len(stretch))
    if b"\0" in data:
        notify(Notice("nul-bytes", source=layout.source.name))
        data = data.replace(b"\0", b"")
    data = data if data.endswith(b"\n") else data.rstrip(b"\x1a") + b"\n"
    separator, sign = layout.dialect.separator or "", layout.dialect.quote or ""
    whole_numbers = layout.whole_numbers & set(gaps)
    frame = read_regular(data, separator, sign, layout.names, gaps, whole_numbers)
    if frame is not None and any(gaps.values()) and _has_null_row(frame):
        return _read(layout, stretch, {}, notify)  # only as text is "?,?" no blank row
    if frame is not None:
        if sign and sign.encode() in data and _may_join_rows(data, separator, frame):
            notify(Notice("joined-lines", source=layout.source.name))
        return frame
    rows = sound_records(_text_of(data), separator, sign, first_line=0)
    return _frame_of(list(_even(rows, stretch.start, layout, notify)), layout.names)


def _has_null_row(frame: pl.DataFrame) -> bool:
    if not all(cells.has_nulls() for cells in frame):
        return False
    return bool(frame.select(pl.all_horizontal(pl.all().is_null()).any()).item())


def _may_join_rows(data: bytes, separator: str, frame: pl.DataFrame) -> bool:
    lines = data.count(b"\n")
    return lines > frame.height and data.count(separator.encode()) == lines * (frame.width - 1)


def _even(rows: list[Record], offset: int, layout: _Layout, notify: Notify) -> Iterator[list[str]]:
    """The rows' cells, with a ragged row filled, left out or refused as the dialect says."""
    width, dialect, source, ragged = len(layout.names), layout.dialect, layout.source.name, []
    first_line = cache(lambda: layout.source.line_at(offset))  # counted only for a message
    for line, _, cells, _ in rows:
        if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
            yield cells
            continue
        ragged.append(first_line() + line)
        if dialect.ragged == "fill" and len(cells) < width:
            yield cells + [""] * (width - len(cells))
        elif dialect.ragged != "skip":
            first = "the header" if dialect.header else "the first row"
            remedy = _TOO_FEW if len(cells) < width else _TOO_MANY
            raise refusal(
                "{place} has {count:,} cell(s), but {first} has {width:,}. " + remedy,
                place=f"Line {ragged[-1]:,} of {source}",
                count=len(cells),
                first=first,
                width=width,
                separator=dialect.separator,
            )
    if ragged:
        done = "filled with gaps" if dialect.ragged == "fill" else "left out"
        notify(Notice("ragged-rows", source=source, done=done, lines=tuple(ragged)))


def _skip_rest_of_cell(stream: BinaryIO, sign: bytes) -> None:
    """Move past the line where an open quote closes. If it never does, it was stray: stay."""
    start = stream.tell()
    while line := stream.readline(limits.LONGEST_ROW):
        if line.count(sign) % 2:
            return
        if stream.tell() - start > limits.LONGEST_CELL:
            break
    stream.seek(start)
