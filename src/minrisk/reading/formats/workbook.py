"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from minrisk.errors import MinriskError, quote, suggest
from minrisk.notices import Notice, Notify
from minrisk.reading.dialect import Dialect, Expected
from minrisk.reading.formats import limits
from minrisk.reading.formats.header import column_names, find_header, note_guesses
from minrisk.reading.formats.records import Record
from minrisk.reading.formats.source import BLOCK_BYTES, Source
from minrisk.reading.values.numerals import THOUSANDS_OR_NOT
from minrisk.wording import refusal

_PROBED_ROWS = 200
_FILLED_CELL = rb'c r="([A-Z]{%b})(\d{1,9})"[^>/]*>'
_REPEATS = re.compile(
    rb'<table:table |table-row\b|number-(rows|columns)-repeated="(\d{1,12})"|office:value-type'
)


def read_workbook(
    source: Source, given: Dialect, expected: Expected, notify: Notify
) -> tuple[pl.DataFrame, Dialect]:
    import fastexcel

    try:
        if zipfile.is_zipfile(source.path):
            _check_size(source)
        book = fastexcel.read_excel(source.path.read_bytes())
        sheet, text = _chosen_sheet(book, given.sheet, source.name, notify)
        return _table_in(book, text, replace(given, sheet=sheet), expected, source.name, notify)
    except (MinriskError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # a panic in the Rust reader is no `Exception`
        known = fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        if not isinstance(error, known) and type(error).__name__ != "PanicException":
            raise
        raise MinriskError(
            f"{source.name} is no workbook, or is damaged or locked ({str(error).splitlines()[0]})."
            " Save it again without a password; if it is a ZIP archive, unpack it."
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
    book: Any, text: pl.DataFrame, given: Dialect, expected: Expected, source: str, notify: Notify
) -> tuple[pl.DataFrame, Dialect]:
    """The table in a sheet, and the dialect with its guesses filled in.

    As text, numbers are rounded to nine places. So the rows are read again, with their types.
    """
    sheet, below = str(given.sheet), text.with_row_index("line", 1)[given.skip or 0 :]
    used = [cells.name for cells in below.drop("line") if cells.count()]
    if not used:
        raise _no_rows(sheet, source, "is empty")
    filled = below.filter(pl.any_horizontal(pl.col(used).is_not_null())).head(_PROBED_ROWS)
    lines = filled.select("line", *used).rows()
    rows = [Record(line, line, [cell or "" for cell in cells]) for line, *cells in lines]
    table, header = find_header(rows, given.skip, given.header, expected)
    first = table[0]
    guessed = given.header is None and not (header and expected.header)
    note_guesses(source, first, first is not rows[0], header if guessed else None, notify)
    names = column_names(first.cells if header else [""] * len(used), source, notify)
    above = first.line - (not header)
    if above >= text.height:
        raise _no_rows(sheet, source, "has no rows")
    typed = _cells(book, sheet, above, schema_sample_rows=None).select(used)
    mixed = [c.name for c in typed if c.dtype == pl.String and c.cast(float, strict=False).count()]
    if mixed:
        exact = _cells(book, sheet, above, dtypes="float")
        typed = typed.with_columns(_unrounded(typed[name], exact[name]) for name in mixed)
        if given.decimal == "," or _has_commas(typed):
            stored = _cells(book, sheet, above, dtypes="boolean")  # null where a cell is text
            typed = typed.with_columns(_unmistakable(typed[n], stored[n]) for n in mixed)
    columns = [_plain(cells).alias(name) for name, cells in zip(names, typed)]
    return pl.DataFrame(columns), replace(given, skip=first.line - 1, header=header)


def _no_rows(sheet: str, source: str, fault: str) -> MinriskError:
    place = f"Sheet {quote(sheet)} of {source}"
    return refusal("{place} {fault}. Choose another {--sheet}.", place=place, fault=fault)


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = text.cast(float, strict=False) != exact
    return exact.cast(pl.String).zip_with(rounded.fill_null(False), text)


def _has_commas(cells: pl.DataFrame) -> bool:
    return any(c.str.contains(r"\d,\d").any() for c in cells if c.dtype == pl.String)


def _unmistakable(text: pl.Series, stored: pl.Series) -> pl.Series:
    """The text, with a 0 after each stored number that could be read as thousands.

    A cell that stores the number 1.234 must not become 1234 beside text with decimal commas.
    """
    unclear = text.str.contains(THOUSANDS_OR_NOT) & stored.is_not_null()
    return (text + "0").zip_with(unclear.fill_null(False), text)


def _plain(cells: pl.Series) -> pl.Series:
    """Whole floats as integers and midnights as dates, since a sheet stores neither."""
    if cells.dtype.is_float() and ((cells == cells.floor()) & (cells.abs() < 1e15)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells


def _check_size(source: Source) -> None:
    """Refuse a workbook that would take too much memory.

    The reader takes memory for every cell between the first and the last, filled or not.
    """
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limits.LARGEST_WORKBOOK:
            raise MinriskError(
                f"{source.name} unpacks to more than the limit of "
                f"{limits.LARGEST_WORKBOOK // 10**6:,} MB. Save the sheet as CSV."
            )
        for member in members:
            is_open_document = member.filename == "content.xml"
            if is_open_document or "worksheets/" in member.filename:
                extent = _open_document_extent if is_open_document else _excel_extent
                rows, columns = extent(_stretches(archive, member))
                if rows * columns > limits.MOST_SHEET_CELLS:
                    raise MinriskError(
                        f"A sheet of {source.name} spans {rows:,} rows and {columns:,} columns, "
                        f"and the limit is {limits.MOST_SHEET_CELLS:,} cells. Delete any stray "
                        "cell far from the table, or save the sheet as CSV."
                    )


def _stretches(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    rest = b""
    with archive.open(member) as stream:
        while block := stream.read(BLOCK_BYTES):
            whole, end, rest = (rest[-1000:] + block).rpartition(b">")
            yield whole + end


def _excel_extent(stretches: Iterator[bytes]) -> tuple[int, int]:
    rows, letters = 0, b"Z"
    for stretch in stretches:
        filled = _FILLED_CELL % b"1,3"  # the last row is near the end, unless only blanks are there
        cells = re.findall(filled, stretch[-100_000:]) or re.findall(filled, stretch)
        rows = max([rows, *(int(row) for _, row in cells)])
        wide = {column for column, _ in re.findall(_FILLED_CELL % b"2,3", stretch)}
        letters = max([letters, *wide], key=lambda column: (len(column), column))
    return rows, sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _open_document_extent(stretches: Iterator[bytes]) -> tuple[int, int]:
    """The rows and columns that an OpenDocument file's repeats span.

    Only what repeats can outgrow the file. Sheets end in empty repeats, which cost nothing.
    """
    rows = columns = row = column = 0
    for stretch in stretches:
        for found in _REPEATS.finditer(stretch):
            if found[1] == b"rows":
                row += int(found[2])
            elif found[1]:
                column += int(found[2])
            elif found[0] != b"office:value-type":
                row, column = (row if found[0] == b"table-row" else 0), 0
            else:
                rows, columns = max(rows, row + 1), max(columns, column + 1)
    return rows, columns
