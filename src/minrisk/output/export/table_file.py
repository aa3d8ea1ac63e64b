"""Write results, chunk by chunk, so that a spreadsheet shows users' text as text."""

import datetime as dt
import gzip
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import Kind
from minrisk.base.files.scratch import ScratchFolder
from minrisk.base.files.writing import FORMAT_ENDINGS, replacing
from minrisk.base.user_text import printable
from minrisk.data.reading.cells import stacked

Chunks = Iterable[pl.DataFrame]
Writer = Callable[[Chunks, BinaryIO], None]

# What a spreadsheet would run: a leading = + - @ with more behind it, unless it is a plain number.
_FORMULA = r"^[\s]*[=+\-@][\s\S]"
_NUMBER = r"^\s*[+-][\d.,\s]*\d(?:[eE][+-]?\d+)?\s*%?\s*$"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_WIDEST_COLUMN, _FILTER_BUTTON = 70, 2


def writer_for(path: Path, formats: Mapping[str, str] | None = None) -> Writer:
    """The writer for a name's ending. An ending that promises a format we lack is refused.

    `formats` has a workbook's number format for some columns.
    """
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return partial(_write_packed, writer_for(path.with_suffix(""), formats))
    if suffix in FORMAT_ENDINGS - {".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson"}:
        raise MinriskError(
            f"Cannot write {path.suffix} files. End the name in .csv, .tsv, .xlsx, "
            ".parquet or .jsonl."
        )
    if suffix in (".jsonl", ".ndjson"):
        return _write_json_lines
    delimited: Writer = partial(write_csv, separator="\t" if suffix == ".tsv" else ",")
    if suffix == ".xlsx":
        return partial(_write_workbook, formats or {})
    return _write_parquet if suffix == ".parquet" else delimited


def write_file(
    chunks: Chunks, path: Path, kind: Kind, formats: Mapping[str, str] | None = None, *, force: bool
) -> None:
    """Write a table of this kind, in the format that the path's ending names."""
    write = writer_for(path, formats)
    with replacing(path, kind, force=force) as stream:
        write(chunks, stream)


def write_csv(chunks: Chunks, stream: BinaryIO, separator: str = ",") -> None:
    """In UTF-8, with an apostrophe before any cell that would be taken for a formula."""
    defused = _for_terminal if stream.isatty() else _defused
    for number, frame in enumerate(chunks):
        names = pl.DataFrame([defused(pl.Series(frame.columns)).to_list()], orient="row")
        rows = pl.DataFrame([defused(cells).alias(str(j)) for j, cells in enumerate(frame)])
        for part in [names] * (number == 0) + list(rows.iter_slices(50_000)):
            rest = memoryview(part.write_csv(include_header=False, separator=separator).encode())
            while rest:  # an unbuffered stream may take only a part
                rest = rest[stream.write(rest) or 0 :]


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary):
        text = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, text, pl.String)
    return cells.cast(pl.String)


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells
    text = _as_text(cells)
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text) if risky.any() else text


def _for_terminal(cells: pl.Series) -> pl.Series:
    if (cells := _defused(cells)).dtype != pl.String:
        return cells
    return pl.Series([cell and printable(cell) for cell in cells], dtype=pl.String)


def _write_packed(write: Writer, chunks: Chunks, stream: BinaryIO) -> None:
    with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
        write(chunks, cast(BinaryIO, packed))


def _write_json_lines(chunks: Chunks, stream: BinaryIO) -> None:
    for frame in chunks:
        plain = [_as_text(cells) if cells.dtype == pl.Binary else cells for cells in frame]
        stream.write(pl.DataFrame(plain).write_ndjson().encode())


@contextmanager
def _staged(stream: BinaryIO) -> Iterator[Path]:
    """A path in a temporary folder. The file that the block writes there goes to the stream."""
    with closing(ScratchFolder()) as folder:
        yield (whole := folder.path / "whole")
        with whole.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


@contextmanager
def _as_os_error(kind: type[Exception]) -> Iterator[None]:
    """The libraries report a full disk by errors of their own."""
    try:
        yield
    except kind as error:
        raise OSError(str(error).partition("\n")[0]) from None


def _write_parquet(chunks: Chunks, stream: BinaryIO) -> None:
    """Polars cannot append, but it can stream several files into one."""
    with _staged(stream) as whole:
        parts = []
        for number, frame in enumerate(chunks):
            with _as_os_error(pl.exceptions.PolarsError):
                frame.write_parquet(path := whole.with_name(str(number)), compression="lz4")
            parts.append(pl.scan_parquet(path, glob=False))
        with _as_os_error(pl.exceptions.PolarsError):
            stacked(parts).sink_parquet(whole)


def _write_workbook(formats: Mapping[str, str], chunks: Chunks, stream: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with _staged(stream) as whole:
        options = {"constant_memory": True, "tmpdir": str(whole.parent), "nan_inf_to_errors": True}
        options |= {"remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
        packed = io.BytesIO()  # on a full disk, an archive in a file would fail again at exit
        with _as_os_error(FileCreateError), Workbook(packed, options) as book:
            sheet, row = book.add_worksheet(), 0
            # `write` would make formulas and links of text.
            sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
            sheet.freeze_panes(1, 0)
            for frame in chunks:
                frame = _fit_for_sheet(frame, row)
                if row == 0:
                    for column, series in enumerate(frame):
                        own = formats.get(series.name) if series.dtype.is_numeric() else None
                        style = own and book.add_format({"num_format": own})
                        sheet.set_column(column, column, _width_of(series), style)
                    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
                    row = 1
                for cells in frame.rows():
                    sheet.write_row(row, 0, cells)
                    row += 1
                sheet.autofilter(0, 0, row - 1, frame.width - 1)
        whole.write_bytes(packed.getbuffer())


def _width_of(cells: pl.Series) -> int:
    """In characters. Excel cuts off text that is too wide, and shows such a date as ###."""
    widths = [len(cells.name) + _FILTER_BUTTON, 19 if cells.dtype.is_temporal() else 11]
    if cells.dtype == pl.String:
        widths += cells.head(1000).str.len_chars().drop_nulls().to_list()
    return min(max(widths) + 2, _WIDEST_COLUMN)


def _fit_for_sheet(frame: pl.DataFrame, rows_before: int) -> pl.DataFrame:
    """Excel keeps 15 digits, and no day before March 1900, so such columns become text."""

    def is_native(cells: pl.Series) -> bool:
        if cells.dtype.is_integer():
            return bool((cells.cast(pl.Float64).abs() < 1e15).all())
        if cells.dtype in (pl.Date, pl.Datetime):
            return bool((cells.dt.date() >= dt.date(1900, 3, 1)).all())
        return cells.dtype.is_float() or cells.dtype == pl.Boolean

    frame = pl.DataFrame([cells if is_native(cells) else _as_text(cells) for cells in frame])
    texts = [cells for cells in frame if cells.dtype == pl.String]
    too_long = any((cells.str.len_chars() > _SHEET_CELL).any() for cells in texts)
    if too_long or max(rows_before, 1) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise MinriskError(
            f"An Excel sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells of "
            f"{_SHEET_CELL:,} characters, and this does not fit. Write .csv or .parquet."
        )
    return frame
