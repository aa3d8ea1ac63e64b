"""Read a sheet of an Excel or OpenDocument workbook with fastexcel, and mend what that misreads."""

import datetime as dt
import logging
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.arrays import Integers
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import Dialect, Expected
from minrisk.data.reading.formats import sheet_xml
from minrisk.data.reading.formats.header import (
    column_names,
    count_notes_below,
    find_header,
    note_guesses,
)
from minrisk.data.reading.formats.source import Source
from minrisk.data.reading.formats.splitting import Record
from minrisk.data.reading.formats.stored import with_exact_numbers
from minrisk.data.reading.values.dates import MILLISECONDS_A_DAY
from minrisk.data.reading.values.numerals import are_whole
from minrisk.data.reading.values.units import as_clock

# The header and the notes are looked for in so many of the first and the last rows.
_PROBED_ROWS = 200
# A sheet counts its days from 1900 or 1904, so a duration comes out as a moment in these years.
_EARLY_MOMENT = r"^(?:1899|190[0-4])-\d\d-\d\d \d\d:"
_LAST_EARLY_YEAR = 1904
# Such moments are durations up to this many days: beside a time of day, and without one.
_LONGEST_DURATION = 3650
_LONGEST_DURATION_ALONE = 60

_Load = Callable[..., pl.DataFrame]
"""A function that loads the table's rows again, with fastexcel's options."""


def read_workbook(
    source: Source, given: Dialect, expected: Expected, notify: Notify
) -> tuple[pl.DataFrame, Dialect]:
    """Return the table in one sheet, and the dialect with its guesses filled in."""
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of each empty column.
    try:
        if zipfile.is_zipfile(source.path):
            sheet_xml.check_size(source)
        book = fastexcel.read_excel(sheet_xml.readable_bytes(source))
        sheet, text = _choose_sheet(book, given.sheet, source.name, notify)
        return _table_in(book, text, replace(given, sheet=sheet), expected, source, notify)
    except (MinriskError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # A panic in the Rust reader is no `Exception`.
        known = fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        if not isinstance(error, known) and type(error).__name__ != "PanicException":
            raise
        raise MinriskError(
            f"{source.name} is no workbook, or is damaged or locked. "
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
    if not sheet_xml.is_open_document(source):
        typed = pl.DataFrame([_with_true_early_dates(cells, load) for cells in typed])
        typed = _unmerged(typed, book, sheet, sheet_xml.merged_areas(source, sheet), start)
    elif sheet_xml.spans_rows(source):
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
    cells: pl.DataFrame, book: Any, sheet: str, areas: list[sheet_xml.MergedArea], start: int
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
