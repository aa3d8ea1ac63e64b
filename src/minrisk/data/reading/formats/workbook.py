"""Excel and OpenDocument workbooks."""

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
from minrisk.data.reading.formats.header import column_names, find_header, note_guesses, notes_below
from minrisk.data.reading.formats.records import Record
from minrisk.data.reading.formats.sheet_xml import readable_bytes
from minrisk.data.reading.formats.source import Source
from minrisk.data.reading.formats.stored import with_exact_numbers
from minrisk.data.reading.values.units import as_clock

_PROBED_ROWS = 200
_EARLY_MOMENT = r"^(?:1899|190[0-4])-\d\d-\d\d \d\d:"
# Days since a sheet's first, up to which dates are durations: beside a time of day, and alone.
_LONGEST_DURATION, _SHORT_DURATION = 3650, 60
_Load = Callable[..., pl.DataFrame]


def read_workbook(
    source: Source, given: Dialect, expected: Expected, notify: Notify
) -> tuple[pl.DataFrame, Dialect]:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of each empty column
    try:
        if zipfile.is_zipfile(source.path):
            sheet_xml.check_size(source)
        book = fastexcel.read_excel(readable_bytes(source))
        sheet, text = _chosen_sheet(book, given.sheet, source.name, notify)
        return _table_in(book, text, replace(given, sheet=sheet), expected, source, notify)
    except (MinriskError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # a panic in the Rust reader is no `Exception`
        known = fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        if not isinstance(error, known) and type(error).__name__ != "PanicException":
            raise
        raise MinriskError(
            f"{source.name} is no workbook, or is damaged or locked. "
            "Save it again without a password; if it is a ZIP archive, unpack it."
        ) from None


def _cells(book: Any, sheet: str, skip: int = 0, **options: Any) -> pl.DataFrame:
    found = book.load_sheet(sheet, header_row=None, skip_rows=skip, **options)
    return pl.DataFrame(found) if found.width else pl.DataFrame()


def _chosen_sheet(
    book: Any, wanted: str | int | None, source: str, notify: Notify
) -> tuple[str, pl.DataFrame]:
    """A sheet's name and text: by default the first with a table, or else with anything."""
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        sheet = wanted if wanted in names else by_number.get(str(wanted))
        if not isinstance(sheet, str):
            raise MinriskError(f"{source} has no sheet {quote(wanted)}. {suggest(wanted, names)}")
        return sheet, _cells(book, sheet, dtypes="string")
    found = (names[0] if names else ""), pl.DataFrame()
    for name in names:
        sheet_of = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet_of.visible == "visible" and sheet_of.width > found[1].width:
            found = name, pl.DataFrame(sheet_of)
            if sheet_of.width > 1:
                break
    if len(names) > 1:
        others = tuple(name for name in names if name != found[0])
        notify(Notice("sheet", source=source, sheet=found[0], others=others))
    return found


def _table_in(
    book: Any, text: pl.DataFrame, given: Dialect, expected: Expected, file: Source, notify: Notify
) -> tuple[pl.DataFrame, Dialect]:
    """The table in a sheet, and the dialect with its guesses filled in.

    As text, numbers are rounded to nine places. So the rows are read again, with their types.
    """
    source = file.name
    sheet, below = str(given.sheet), text.with_row_index("line", 1)[given.skip or 0 :]
    used = [cells.name for cells in below.drop("line") if cells.count()]
    if not used:
        raise _no_rows(sheet, source, "is empty")
    filled = below.filter(pl.any_horizontal(pl.col(used).is_not_null())).select("line", *used)
    rows = _records(filled.head(_PROBED_ROWS))
    table, header = find_header(rows, given.skip, given.header, expected)
    first = table[0]
    guessed = given.header is None and not (header and expected.header)
    note_guesses(source, first, rows, header if guessed else None, notify)
    names = column_names(first.cells if header else [""] * len(used), source, notify)
    above = first.last_line if header else first.line - 1
    if above >= text.height:
        raise _no_rows(sheet, source, "has no rows")
    end, last = text.height, _records(filled.filter(pl.col("line") > above).tail(_PROBED_ROWS))
    if not given.keep_totals and (count := notes_below(last, len(used))):
        end = last[-count].line - 1
        notify(Notice("notes-below", source=source, text=last[-count].cells[0]))
    load = partial(_cells, book, sheet, above, n_rows=end - above)
    typed = _with_types(load, text[above:end]).select(used)
    typed = pl.DataFrame([_with_durations(cells, load) for cells in _exact(typed, load)])
    if not sheet_xml.is_open_document(file):
        typed = pl.DataFrame([_before_1900(cells, load) for cells in typed])
        if areas := sheet_xml.merged_cells(file, sheet):
            places = book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=1, dtypes="string"
            ).available_columns()
            typed = _unmerged(typed, {c.absolute_index: c.name for c in places}, areas, above)
    elif sheet_xml.spans_rows(file):
        notify(Notice("merged-cells", source=source))
    columns = [_plain(cells).alias(name) for name, cells in zip(names, typed)]
    return pl.DataFrame(columns), replace(given, skip=first.line - 1, header=header)


def _records(lines: pl.DataFrame) -> list[Record]:
    return [Record(line, line, [cell or "" for cell in cells]) for line, *cells in lines.rows()]


def _with_types(load: _Load, text: pl.DataFrame) -> pl.DataFrame:
    """Return the cells, each column with the type that they share.

    The reader finds none for an xls column with an error, which is a gap in the sheet's `text`,
    nor for durations beside other cells. Columns that may be such stay text.
    """
    import fastexcel

    try:
        return load(schema_sample_rows=None)
    except (fastexcel.CalamineCellError, fastexcel.UnsupportedColumnTypeCombinationError):
        doubtful = (c.name for c in text if c.has_nulls() or c.str.contains(_EARLY_MOMENT).any())
        return load(schema_sample_rows=None, dtypes=dict.fromkeys(doubtful, "string"))


def _exact(typed: pl.DataFrame, load: _Load) -> pl.DataFrame:
    """Columns of both numbers and text come as text, from which the numbers must read back."""
    mixed = [c.name for c in typed if c.dtype == pl.String and c.cast(float, strict=False).count()]
    if not mixed:
        return typed
    exact, stored = load(dtypes="float"), load(dtypes="boolean")  # null where a cell is text
    typed = typed.with_columns(_unrounded(typed[name], exact[name]) for name in mixed)
    return with_exact_numbers(typed, {name: stored[name].is_not_null() for name in mixed})


def _with_durations(cells: pl.Series, load: _Load) -> pl.Series:
    """The reader makes dates of times beside text, and of durations in a clock's format."""
    is_text = cells.dtype == pl.String
    if is_text and not cells.str.contains(_EARLY_MOMENT).any():
        return cells
    if not is_text and (cells.dtype != pl.Datetime or not (cells.dt.year() <= 1904).any()):
        return cells
    spans = load(dtypes="duration")[cells.name]  # since the sheet's first day
    days = spans.dt.total_milliseconds() / 86_400_000
    is_time = ((days >= 0) & (days < 1)).any() and (days.abs() < _LONGEST_DURATION).all()
    is_short = (days.abs() < _SHORT_DURATION).all() and (days % 1 != 0).any()
    if not (is_time or is_short):
        return cells
    return as_clock(spans).fill_null(cells) if is_text else spans


def _before_1900(cells: pl.Series, load: _Load) -> pl.Series:
    """The reader counts Excel's 29 February 1900 for the days before 1900 too."""
    dates = cells
    if cells.dtype == pl.String and cells.str.contains(r"^1[0-8]\d\d-\d\d-\d\d \d").any():
        dates = load(dtypes="datetime")[cells.name]
    if dates.dtype != pl.Datetime:
        return cells
    is_early = (dates < dt.datetime(1899, 12, 31)).fill_null(False)
    return (dates - dt.timedelta(1)).cast(cells.dtype).zip_with(is_early, cells)


def _unmerged(
    cells: pl.DataFrame, names: dict[int, str], areas: list[tuple[int, int, int]], above: int
) -> pl.DataFrame:
    """A cell that is merged downwards holds for each of its rows."""
    rows: dict[str, Integers] = defaultdict(lambda: np.arange(cells.height))
    for column, first, last in areas:
        if first >= above and names.get(column) in cells.columns:
            rows[names[column]][first - above : last - above + 1] = first - above
    return cells.with_columns(cells[name].gather(own) for name, own in rows.items())


def _no_rows(sheet: str, source: str, fault: str) -> MinriskError:
    place = f"Sheet {quote(sheet)} of {source}"
    return refusal("{place} {fault}. Choose another {--sheet}.", place=place, fault=fault)


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = text.cast(float, strict=False) != exact
    return exact.cast(pl.String).zip_with(rounded.fill_null(False), text)


def _plain(cells: pl.Series) -> pl.Series:
    """Whole floats as integers and midnights as dates, since a sheet stores neither."""
    if cells.dtype.is_float() and ((cells == cells.floor()) & (cells.abs() < 1e15)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells
