"""Write results, chunk by chunk, so that a spreadsheet shows users' text as text."""

from __future__ import annotations

import datetime as dt
import gzip
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import Kind
from minrisk.base.files.scratch import ScratchFolder
from minrisk.base.files.writing import FORMAT_ENDINGS, replacing
from minrisk.base.user_text import printable
from minrisk.data.reading.cells import stacked

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

Chunks = Iterable[pl.DataFrame]
Writer = Callable[[Chunks, BinaryIO], None]
"""Writes the chunks of one table to a stream, in one format."""

# What a spreadsheet would run: a leading = + - @ with more behind it, unless it is a plain number.
_FORMULA = r"^[\s]*[=+\-@][\s\S]"
_NUMBER = r"^\s*[+-][\d.,\s]*\d(?:[eE][+-]?\d+)?\s*%?\s*$"
_WRITTEN_ENDINGS = {".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson"}
# CSV is made in slices of this many rows, so that a long chunk's text is never held whole.
_CSV_SLICE_ROWS = 50_000
# This is the level of the program gzip. Python's default, 9, is slower and gains little.
_GZIP_LEVEL = 6

# Excel's limits: a sheet's rows and columns, and a cell's characters.
_MOST_SHEET_ROWS = 1_048_576
MOST_SHEET_COLUMNS = 16_384
_MOST_CELL_CHARACTERS = 32_767
# Excel keeps 15 digits of a number, and counts the days before March 1900 wrongly.
_EXACT_INTEGER_LIMIT = 1e15
_FIRST_SHEET_DAY = dt.date(1900, 3, 1)
# The widths, in characters, of what a column must have room for, and the most that it gets.
_NUMBER_WIDTH = 11
_DATE_WIDTH = 19
_FILTER_BUTTON_WIDTH = 2
_MARGIN_WIDTH = 2
_MOST_WIDTH = 70
# A column of text is made as wide as the longest of this many first cells.
_MEASURED_CELLS = 1000


def writer_for(path: Path, formats: Mapping[str, str] | None = None) -> Writer:
    """Return the writer for a name's ending. One that promises a format we lack is refused.

    `formats` has a workbook's number format for some columns.
    """
    ending = path.suffix.lower()
    if ending == ".gz":
        return partial(_write_gzip, writer_for(path.with_suffix(""), formats))
    if ending in FORMAT_ENDINGS - _WRITTEN_ENDINGS:
        raise MinriskError(
            f"Cannot write {path.suffix} files. End the name in .csv, .tsv, .xlsx, "
            ".parquet or .jsonl."
        )
    if ending in (".jsonl", ".ndjson"):
        return _write_json_lines
    if ending == ".xlsx":
        return partial(_write_workbook, formats or {})
    if ending == ".parquet":
        return _write_parquet
    return partial(write_csv, separator="\t" if ending == ".tsv" else ",")


def write_file(
    chunks: Chunks, path: Path, kind: Kind, formats: Mapping[str, str] | None = None, *, force: bool
) -> None:
    """Write a table of this kind, in the format that the path's ending names."""
    write = writer_for(path, formats)
    with replacing(path, kind, force=force) as stream:
        write(chunks, stream)


def write_csv(chunks: Chunks, stream: BinaryIO, separator: str = ",") -> None:
    """Write UTF-8, with an apostrophe before any cell that would be taken for a formula."""
    escaped = _escaped_for_terminal if stream.isatty() else _escaped_formulas

    def write(rows: pl.DataFrame) -> None:
        unwritten = memoryview(rows.write_csv(include_header=False, separator=separator).encode())
        while unwritten:  # An unbuffered stream may take only a part.
            unwritten = unwritten[stream.write(unwritten) or 0 :]

    for number, chunk in enumerate(chunks):
        if number == 0:
            # The header is written as a row, since two names may be equal once they are escaped.
            write(pl.DataFrame([escaped(pl.Series(chunk.columns)).to_list()], orient="row"))
        rows = pl.DataFrame([escaped(cells).alias(str(j)) for j, cells in enumerate(chunk)])
        for part in rows.iter_slices(_CSV_SLICE_ROWS):
            write(part)


def _as_text(cells: pl.Series) -> pl.Series:
    """Return a column of any type as text."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary):
        text = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, text, pl.String)
    return cells.cast(pl.String)


def _escaped_formulas(cells: pl.Series) -> pl.Series:
    """Return the column with an apostrophe before each cell that a spreadsheet would run."""
    if cells.dtype.is_numeric():
        return cells
    text = _as_text(cells)
    is_formula = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(is_formula, text) if is_formula.any() else text


def _escaped_for_terminal(cells: pl.Series) -> pl.Series:
    """Return the same, and without the control characters that a terminal would obey."""
    cells = _escaped_formulas(cells)
    if cells.dtype != pl.String:
        return cells
    return pl.Series([cell and printable(cell) for cell in cells], dtype=pl.String)


def _write_gzip(write: Writer, chunks: Chunks, stream: BinaryIO) -> None:
    """Compress what `write` writes. With no name or time in it, equal tables give equal files."""
    with gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0) as compressed:
        write(chunks, cast(BinaryIO, compressed))


def _write_json_lines(chunks: Chunks, stream: BinaryIO) -> None:
    """Write a JSON object for each row, on a line of its own."""
    for chunk in chunks:
        columns = [_as_text(cells) if cells.dtype == pl.Binary else cells for cells in chunk]
        stream.write(pl.DataFrame(columns).write_ndjson().encode())


@contextmanager
def _staged(stream: BinaryIO) -> Iterator[Path]:
    """Yield a path in a temporary folder, and copy to the stream what the block writes there."""
    with closing(ScratchFolder()) as folder:
        path = folder.path / "whole"
        yield path
        with path.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


@contextmanager
def _as_os_error(kind: type[Exception]) -> Iterator[None]:
    """Raise an `OSError` in place of the kind of error by which a library reports a full disk."""
    try:
        yield
    except kind as error:
        raise OSError(str(error).partition("\n")[0]) from None


def _write_parquet(chunks: Chunks, stream: BinaryIO) -> None:
    """Write a file for each chunk, and then stream those into one, as Polars cannot append."""
    with _staged(stream) as path:
        parts = []
        for number, chunk in enumerate(chunks):
            part_path = path.with_name(str(number))
            with _as_os_error(pl.exceptions.PolarsError):
                chunk.write_parquet(part_path, compression="lz4")
            parts.append(pl.scan_parquet(part_path, glob=False))
        with _as_os_error(pl.exceptions.PolarsError):
            stacked(parts).sink_parquet(path)


def text_only_sheet(book: Workbook, name: str | None = None) -> Worksheet:
    """Add a sheet that stores text as text. By default, `write` makes formulas and links of it."""
    sheet = book.add_worksheet(name)
    sheet.add_write_handler(str, lambda own_sheet, *cell: own_sheet.write_string(*cell))
    return sheet


def _write_workbook(formats: Mapping[str, str], chunks: Chunks, stream: BinaryIO) -> None:
    """Write one sheet, under a frozen header with a filter."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with _staged(stream) as path:
        options = {
            "constant_memory": True,
            "tmpdir": str(path.parent),
            "nan_inf_to_errors": True,
            "remove_timezone": True,
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
        }
        archive = io.BytesIO()  # On a full disk, an archive in a file would fail again at exit.
        with _as_os_error(FileCreateError), Workbook(archive, options) as book:
            sheet = text_only_sheet(book)
            sheet.freeze_panes(1, 0)
            next_row = 1
            for number, chunk in enumerate(chunks):
                rows = _in_sheet_types(chunk)
                _check_fits_sheet(rows, next_row)
                if number == 0:
                    _write_header(book, sheet, rows, formats)
                for cells in rows.rows():
                    sheet.write_row(next_row, 0, cells)
                    next_row += 1
                sheet.autofilter(0, 0, next_row - 1, rows.width - 1)
        path.write_bytes(archive.getbuffer())


def _write_header(
    book: Workbook, sheet: Worksheet, rows: pl.DataFrame, formats: Mapping[str, str]
) -> None:
    """Write the columns' names, and give each column the width and format that its rows need."""
    for column, cells in enumerate(rows):
        style = None
        if cells.dtype.is_numeric() and cells.name in formats:
            style = book.add_format({"num_format": formats[cells.name]})
        sheet.set_column(column, column, _width_of(cells), style)
    sheet.write_row(0, 0, rows.columns, book.add_format({"bold": True}))


def _width_of(cells: pl.Series) -> int:
    """Return a column's width in characters. Excel cuts off wider text, and shows a date as ###."""
    widths = [
        len(cells.name) + _FILTER_BUTTON_WIDTH,
        _DATE_WIDTH if cells.dtype.is_temporal() else _NUMBER_WIDTH,
    ]
    if cells.dtype == pl.String:
        widths += cells.head(_MEASURED_CELLS).str.len_chars().drop_nulls().to_list()
    return min(max(widths) + _MARGIN_WIDTH, _MOST_WIDTH)


def _in_sheet_types(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with each column as text whose values Excel could not hold exactly."""

    def is_held_exactly(cells: pl.Series) -> bool:
        if cells.dtype.is_integer():
            return bool((cells.cast(pl.Float64).abs() < _EXACT_INTEGER_LIMIT).all())
        if cells.dtype in (pl.Date, pl.Datetime):
            return bool((cells.dt.date() >= _FIRST_SHEET_DAY).all())
        return cells.dtype.is_float() or cells.dtype == pl.Boolean

    return pl.DataFrame([cells if is_held_exactly(cells) else _as_text(cells) for cells in rows])


def _check_fits_sheet(rows: pl.DataFrame, rows_before: int) -> None:
    """Refuse rows that a sheet has no room for, under the `rows_before` that it holds already."""
    texts = [cells for cells in rows if cells.dtype == pl.String]
    has_long_cell = any((cells.str.len_chars() > _MOST_CELL_CHARACTERS).any() for cells in texts)
    is_too_long = rows_before + rows.height > _MOST_SHEET_ROWS
    if has_long_cell or is_too_long or rows.width > MOST_SHEET_COLUMNS:
        raise MinriskError(
            f"An Excel sheet holds {_MOST_SHEET_ROWS:,} rows of {MOST_SHEET_COLUMNS:,} cells of "
            f"{_MOST_CELL_CHARACTERS:,} characters, and this does not fit. Write .csv or .parquet."
        )
