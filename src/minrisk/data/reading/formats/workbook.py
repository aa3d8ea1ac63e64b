"""Read a sheet of an Excel or OpenDocument workbook with fastexcel, and mend what that misreads."""

import datetime as dt
import io
import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from html import unescape
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from minrisk.base.arrays import Integers
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import Dialect, Expected
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import (
    column_names,
    count_notes_below,
    find_header,
    note_guesses,
)
from minrisk.data.reading.formats.source import BLOCK_BYTES, Source
from minrisk.data.reading.formats.splitting import Record
from minrisk.data.reading.formats.stored import with_exact_numbers
from minrisk.data.reading.values.dates import MILLISECONDS_A_DAY
from minrisk.data.reading.values.numerals import are_whole
from minrisk.data.reading.values.units import as_clock

_OPEN_DOCUMENT_CELLS = "content.xml"
# No tag that is looked for is longer than this many bytes.
_LONGEST_TAG = 1000
# A block's last row is looked for in this much of its end first.
_TAIL_BYTES = 100_000

_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_FILLED_CELL_AFTER_Z = re.compile(rb'c r="([A-Z]{2,3})\d{1,9}"[^>/]*>')
_REPEATS = re.compile(
    rb'<table:table |table-row\b|number-(rows|columns)-repeated="(\d{1,12})"|office:value-type'
)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')

_EXCEL_ERROR = re.compile(
    rb"""<((?:\w+:)?c)(\s[^<>]*?)?\st=["']e["']([^<>]*?)(?<!/)>(?:(?!</\1>).)*+</\1>""", re.DOTALL
)
_OPEN_DOCUMENT_ERROR = re.compile(
    rb"""<table:table-cell\s([^<>]*?calcext:value-type=["']error["'][^<>]*)(?<!/)>"""
    rb"(?:(?!</table:table-cell>).)*+</table:table-cell>",
    re.DOTALL,
)
_OPEN_DOCUMENT_TIME = re.compile(rb"""<table:table-cell\s[^<>]*?office:time-value=["'][^<>]*>""")
_TIME_VALUE = re.compile(
    rb"""office:time-value=["'](-?)P(?:(\d{1,9})D)?T?(?:(\d{1,9})H)?(?:(\d{1,9})M)?"""
    rb"""(?:(\d{1,9})(\.\d+)?S)?["']"""
)
_TIME_TYPE = re.compile(rb"""office:value-type=["']time["']""")
_EXTENT = re.compile(rb"""table:number-\w+-(?:repeated|spanned)=["']\d+["']""")
# A sheet without any of these needs no mending.
_SIGNS_OF_TROUBLE = (b't="e"', b"t='e'", b"office:time-value=", b'value-type="error"')

# The header and the notes are looked for in this many of the first and the last rows.
_PROBED_ROWS = 200
# A sheet counts its days from 1900 or 1904, so a duration comes out as a moment in these years.
_EARLY_MOMENT = r"^(?:1899|190[0-4])-\d\d-\d\d \d\d:"
_LAST_EARLY_YEAR = 1904
# Such moments are durations up to this many days: beside a time of day, and without one.
_LONGEST_DURATION = 3650
_LONGEST_DURATION_ALONE = 60

_Load = Callable[..., pl.DataFrame]
"""A function that loads the table's rows again, with fastexcel's options."""


class MergedArea(NamedTuple):
    """The first column and the rows of a merged cell, all counted from 0."""

    column: int
    first_row: int
    last_row: int


def is_open_document(source: Source) -> bool:
    """Return whether the workbook is an OpenDocument file, which names its type at its start."""
    return b"opendocument" in source.head(100)


def check_size(source: Source) -> None:
    """Refuse a workbook that would take too much memory.

    fastexcel takes memory for every cell between the first and the last, filled or not.
    """
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limits.LARGEST_WORKBOOK:
            raise MinriskError(
                f"{source.name} unpacks to more than the limit of "
                f"{limits.LARGEST_WORKBOOK // 10**6:,} MB. Save the sheet as CSV."
            )
        for member in members:
            if member.filename == _OPEN_DOCUMENT_CELLS:
                n_rows, n_columns = _open_document_extent(_blocks_of(archive, member))
            elif "worksheets/" in member.filename:
                n_rows, n_columns = _excel_extent(_blocks_of(archive, member))
            else:
                continue
            if n_rows * n_columns > limits.MOST_SHEET_CELLS:
                raise MinriskError(
                    f"A sheet of {source.name} spans {n_rows:,} rows and {n_columns:,} columns, "
                    f"and the limit is {limits.MOST_SHEET_CELLS:,} cells. Delete any stray "
                    "cell far from the table, or save the sheet as CSV."
                )


def _blocks_of(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member's XML in blocks that end with a whole tag."""
    rest = b""
    with archive.open(member) as stream:
        while block := stream.read(BLOCK_BYTES):
            whole, end, rest = (rest[-_LONGEST_TAG:] + block).rpartition(b">")
            yield whole + end


def _excel_extent(blocks: Iterator[bytes]) -> tuple[int, int]:
    """Return the rows and columns that an xlsx sheet spans. The columns count as at least 26."""
    n_rows = 0
    n_columns = _column_number(b"Z")
    for block in blocks:
        cells = _FILLED_CELL.findall(block[-_TAIL_BYTES:]) or _FILLED_CELL.findall(block)
        n_rows = max([n_rows, *(int(row) for _, row in cells)])
        far_columns = set(_FILLED_CELL_AFTER_Z.findall(block))
        n_columns = max([n_columns, *map(_column_number, far_columns)])
    return n_rows, n_columns


def _open_document_extent(blocks: Iterator[bytes]) -> tuple[int, int]:
    """Return the rows and columns that an OpenDocument file's repeats span.

    Only what repeats can outgrow the file. Sheets end in empty repeats, which cost nothing.
    """
    n_rows = n_columns = 0
    row = column = 0
    for block in blocks:
        for found in _REPEATS.finditer(block):
            if found[1] == b"rows":
                row += int(found[2])
            elif found[1] == b"columns":
                column += int(found[2])
            elif found[0] == b"office:value-type":  # a filled cell
                n_rows = max(n_rows, row + 1)
                n_columns = max(n_columns, column + 1)
            elif found[0] == b"table-row":
                column = 0
            else:  # a new sheet
                row = column = 0
    return n_rows, n_columns


def _column_number(letters: bytes) -> int:
    """Return the number of a column, such as 1 for A and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def spans_rows(source: Source) -> bool:
    """Return whether any cell of an OpenDocument file is merged downwards."""
    with zipfile.ZipFile(source.path) as archive:
        blocks = _blocks_of(archive, archive.getinfo(_OPEN_DOCUMENT_CELLS))
        return any(re.search(rb'number-rows-spanned="(?!1")', block) for block in blocks)


def merged_areas(source: Source, sheet: str) -> list[MergedArea]:
    """Return the merged cells of an xlsx sheet. Those of an xls file are not found."""
    if not zipfile.is_zipfile(source.path):
        return []
    with zipfile.ZipFile(source.path) as archive:
        return [
            MergedArea(
                column=_column_number(letters) - 1, first_row=int(first) - 1, last_row=int(last) - 1
            )
            for member in _members_of_sheet(archive, sheet)
            for block in _blocks_of(archive, member)
            for letters, first, last in _MERGED.findall(block)
        ]


def _members_of_sheet(archive: zipfile.ZipFile, sheet: str) -> list[zipfile.ZipInfo]:
    """Return the members of an xlsx archive to which the sheet with this name is linked."""
    link_ids = [
        tag.get("id")
        for tag in _attributes_of_tags(archive, "xl/workbook.xml", "sheet")
        if unescape(tag.get("name", "")) == sheet
    ]
    targets = tuple(
        link.get("Target", "?").lstrip("/")
        for link in _attributes_of_tags(archive, "xl/_rels/workbook.xml.rels", "Relationship")
        if link.get("Id") in link_ids
    )
    return [member for member in archive.infolist() if member.filename.endswith(targets)]


def _attributes_of_tags(archive: zipfile.ZipFile, member: str, tag: str) -> list[dict[str, str]]:
    """Return the attributes of each such tag in a member, without their namespaces."""
    if member not in archive.namelist():
        return []
    xml = archive.read(member).decode(errors="replace")
    tags = re.findall(rf'<(?:\w+:)?{tag} ((?:[^>"]|"[^"]*")*+)>', xml)
    return [dict(re.findall(r'(\w+)="([^"]*)"', attributes)) for attributes in tags]


def readable_bytes(source: Source) -> bytes:
    """Return the workbook with its errors as empty cells, and OpenDocument's times as text.

    fastexcel refuses a sheet with an error that it does not know, such as #SPILL!.
    """
    if not zipfile.is_zipfile(source.path):
        return source.path.read_bytes()
    with zipfile.ZipFile(source.path) as archive:
        sheets = filter(_holds_cells, archive.namelist())
        mended = {name: xml for name in sheets if (xml := _mended(archive.read(name)))}
        if not mended:
            return source.path.read_bytes()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                copy.writestr(name, mended.get(name) or archive.read(name))
    return packed.getvalue()


def _holds_cells(name: str) -> bool:
    """Return whether a member of the archive has cells."""
    return name == _OPEN_DOCUMENT_CELLS or ("worksheets/" in name and name.endswith(".xml"))


def _mended(xml: bytes) -> bytes | None:
    """Return a sheet's XML with its errors and times rewritten, or None if it has neither."""
    if not any(sign in xml for sign in _SIGNS_OF_TROUBLE):
        return None
    xml = _EXCEL_ERROR.sub(rb"<\1\2\3/>", xml)
    xml = _OPEN_DOCUMENT_ERROR.sub(_as_empty_cell, xml)
    return _OPEN_DOCUMENT_TIME.sub(_as_text_cell, xml)


def _as_empty_cell(cell: re.Match[bytes]) -> bytes:
    """Return an empty OpenDocument cell that repeats and spans as the matched one does."""
    return b"<table:table-cell %b/>" % b" ".join(_EXTENT.findall(cell[1]))


def _as_text_cell(tag: re.Match[bytes]) -> bytes:
    """Return the opening tag of an OpenDocument time as that of text, such as 100:30:00."""
    found = _TIME_VALUE.search(tag[0])
    if not found:
        return tag[0]
    sign, *amounts, fraction = found.groups(b"")
    days, hours, minutes, seconds = (int(amount or 0) for amount in amounts)
    minutes, seconds = divmod(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 60)
    hours, minutes = divmod(minutes, 60)
    clock = b"%b%02d:%02d:%02d%b" % (sign, hours, minutes, seconds, fraction)
    text = tag[0].replace(found[0], b'office:string-value="%b"' % clock)
    return _TIME_TYPE.sub(b'office:value-type="string"', text)


def read_workbook(
    source: Source, given: Dialect, expected: Expected, notify: Notify
) -> tuple[pl.DataFrame, Dialect]:
    """Return the table in one sheet, and the dialect with its guesses filled in."""
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of each empty column.
    try:
        if zipfile.is_zipfile(source.path):
            check_size(source)
        book = fastexcel.read_excel(readable_bytes(source))
        sheet, text = _choose_sheet(book, given.sheet, source.name, notify)
        return _table_in(book, text, replace(given, sheet=sheet), expected, source, notify)
    except (MinriskError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # A panic in the Rust reader is not an `Exception`.
        known = fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        if not isinstance(error, known) and type(error).__name__ != "PanicException":
            raise
        raise MinriskError(
            f"{source.name} is not a workbook, or is damaged or locked. "
            "Save it again without a password; if it is a ZIP archive, unpack it."
        ) from None


def _load_cells(book: Any, sheet: str, skip: int = 0, **options: Any) -> pl.DataFrame:
    """Return a sheet's cells below the first `skip` rows."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=skip, **options)
    return pl.DataFrame(loaded) if loaded.width else pl.DataFrame()


def _choose_sheet(
    book: Any, wanted: str | int | None, source: str, notify: Notify
) -> tuple[str, pl.DataFrame]:
    """Return a sheet's name and its cells as text.

    Unless one is wanted, it is the first visible sheet with several columns, or else with one.
    """
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        sheet = wanted if wanted in names else by_number.get(str(wanted))
        if not isinstance(sheet, str):
            raise MinriskError(f"{source} has no sheet {quote(wanted)}. {suggest(wanted, names)}")
        return sheet, _load_cells(book, sheet, dtypes="string")

    chosen = names[0] if names else ""
    text = pl.DataFrame()
    for name in names:
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if loaded.visible == "visible" and loaded.width > text.width:
            chosen = name
            text = pl.DataFrame(loaded)
        if text.width > 1:
            break
    if len(names) > 1:
        others = tuple(name for name in names if name != chosen)
        notify(Notice("sheet", source=source, sheet=chosen, others=others))
    return chosen, text


def _table_in(
    book: Any,
    text: pl.DataFrame,
    given: Dialect,
    expected: Expected,
    source: Source,
    notify: Notify,
) -> tuple[pl.DataFrame, Dialect]:
    """Return the table in a sheet, and the dialect with its guesses filled in.

    The table is found in the sheet's `text`. There, numbers are rounded to nine places, so its rows
    are then read again with their types.
    """
    sheet = str(given.sheet)
    numbered = text.with_row_index("line", 1)[given.skip or 0 :]
    used = [cells.name for cells in numbered.drop("line") if cells.count()]
    if not used:
        raise _no_rows(sheet, source.name, "is empty")
    filled = numbered.filter(pl.any_horizontal(pl.col(used).is_not_null())).select("line", *used)

    rows = _as_records(filled.head(_PROBED_ROWS))
    table, has_header = find_header(rows, given.skip, given.header, expected)
    first = table[0]
    is_guess = given.header is None and not (has_header and expected.header)
    note_guesses(source.name, first, rows, has_header if is_guess else None, notify)
    names = column_names(first.cells if has_header else [""] * len(used), source.name, notify)
    start = first.last_line if has_header else first.line - 1
    if start >= text.height:
        raise _no_rows(sheet, source.name, "has no rows")

    end = text.height
    last_rows = _as_records(filled.filter(pl.col("line") > start).tail(_PROBED_ROWS))
    if not given.keep_totals and (n_notes := count_notes_below(last_rows, len(used))):
        first_note = last_rows[-n_notes]
        end = first_note.line - 1
        notify(Notice("notes-below", source=source.name, text=first_note.cells[0]))

    load = partial(_load_cells, book, sheet, start, n_rows=end - start)
    typed = _load_with_types(load, text[start:end]).select(used)
    typed = _with_stored_numbers(typed, load)
    typed = pl.DataFrame([_with_durations(cells, load) for cells in typed])
    if not is_open_document(source):
        typed = pl.DataFrame([_with_true_early_dates(cells, load) for cells in typed])
        typed = _unmerged(typed, book, sheet, merged_areas(source, sheet), start)
    elif spans_rows(source):
        notify(Notice("merged-cells", source=source.name))
    columns = [_narrowed(cells).alias(name) for name, cells in zip(names, typed)]
    return pl.DataFrame(columns), replace(given, skip=first.line - 1, header=has_header)


def _as_records(rows: pl.DataFrame) -> list[Record]:
    """Return rows of text, whose first column has their line numbers, as records."""
    return [Record(line, line, [cell or "" for cell in cells]) for line, *cells in rows.rows()]


def _no_rows(sheet: str, source: str, fault: str) -> MinriskError:
    """Return the error for a sheet without a table."""
    place = f"Sheet {quote(sheet)} of {source}"
    return refusal("{place} {fault}. Choose another {--sheet}.", place=place, fault=fault)


def _load_with_types(load: _Load, text: pl.DataFrame) -> pl.DataFrame:
    """Return the cells, each column with the type that they share.

    fastexcel finds none for an xls column with an error, which is a gap in the sheet's `text`,
    nor for durations beside other cells. Columns that may be such stay text.
    """
    import fastexcel

    try:
        return load(schema_sample_rows=None)
    except (fastexcel.CalamineCellError, fastexcel.UnsupportedColumnTypeCombinationError):
        doubtful = [
            cells.name
            for cells in text
            if cells.has_nulls() or cells.str.contains(_EARLY_MOMENT).any()
        ]
        return load(schema_sample_rows=None, dtypes=dict.fromkeys(doubtful, "string"))


def _with_stored_numbers(typed: pl.DataFrame, load: _Load) -> pl.DataFrame:
    """Return the cells such that each number in a column of text reads back exactly."""
    mixed = [
        cells.name
        for cells in typed
        if cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).count()
    ]
    if not mixed:
        return typed
    exact = load(dtypes="float")
    as_booleans = load(dtypes="boolean")  # This is null just where a cell is stored as text.
    typed = typed.with_columns(_unrounded(typed[name], exact[name]) for name in mixed)
    return with_exact_numbers(typed, {name: as_booleans[name].is_not_null() for name in mixed})


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    """Return the text with all the digits of each number that it had rounded."""
    is_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(is_rounded, text)


def _with_durations(cells: pl.Series, load: _Load) -> pl.Series:
    """Return a column with the times and durations that fastexcel has made dates of."""
    is_text = cells.dtype == pl.String
    if is_text:
        has_early_moments = cells.str.contains(_EARLY_MOMENT).any()
    else:
        is_moment = cells.dtype == pl.Datetime
        has_early_moments = is_moment and (cells.dt.year() <= _LAST_EARLY_YEAR).any()
    if not has_early_moments:
        return cells

    durations = load(dtypes="duration")[cells.name]  # They count from the sheet's first day.
    days = durations.dt.total_milliseconds() / MILLISECONDS_A_DAY
    has_times = ((days >= 0) & (days < 1)).any() and (days.abs() < _LONGEST_DURATION).all()
    are_short = (days.abs() < _LONGEST_DURATION_ALONE).all() and (days % 1 != 0).any()
    if not (has_times or are_short):
        return cells
    return as_clock(durations).fill_null(cells) if is_text else durations


def _with_true_early_dates(cells: pl.Series, load: _Load) -> pl.Series:
    """Return dates before 1900 a day earlier, since fastexcel counts Excel's 29 February 1900."""
    dates = cells
    if cells.dtype == pl.String and cells.str.contains(r"^1[0-8]\d\d-\d\d-\d\d \d").any():
        dates = load(dtypes="datetime")[cells.name]
    if dates.dtype != pl.Datetime:
        return cells
    is_early = (dates < dt.datetime(1899, 12, 31)).fill_null(False)
    return (dates - dt.timedelta(days=1)).cast(cells.dtype).zip_with(is_early, cells)


def _unmerged(
    cells: pl.DataFrame, book: Any, sheet: str, areas: list[MergedArea], start: int
) -> pl.DataFrame:
    """Return the table, whose first row is `start`, with each merged cell in all of its rows."""
    if not areas:
        return cells
    first_row = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=1, dtypes="string")
    names = {column.absolute_index: column.name for column in first_row.available_columns()}
    source_rows: dict[str, Integers] = defaultdict(lambda: np.arange(cells.height))
    for area in areas:
        if area.first_row >= start and names.get(area.column) in cells.columns:
            top = area.first_row - start
            source_rows[names[area.column]][top : area.last_row - start + 1] = top
    return cells.with_columns(cells[name].gather(rows) for name, rows in source_rows.items())


def _narrowed(cells: pl.Series) -> pl.Series:
    """Return whole floats as integers and midnights as dates, since a sheet stores neither."""
    if cells.dtype.is_float() and are_whole(cells):
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells
