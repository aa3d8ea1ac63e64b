"""Read a file's cells as they were saved. `values` gives them their types."""

import re
from pathlib import Path

import polars as pl

from minrisk.errors import MinriskError, quote, suggest
from minrisk.tables.delimited import Notify, read_delimited
from minrisk.tables.rows import require_header

_OTHER_FORMATS = {
    "an Excel workbook or a ZIP archive": rb"PK\x03\x04",
    "an Excel workbook": rb"\xd0\xcf\x11\xe0",
    "compressed with gzip": rb"\x1f\x8b",
    "ARFF": rb"(?i)(?:\s|%[^\n]*\n)*@relation\s",
    "JSON": rb'\s*(?:\[\s*)?\{\s*"',
}


def read_cells(path: Path, notify: Notify) -> pl.DataFrame:
    """The rows of a CSV or Parquet file that are not wholly empty. CSV cells are text."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:4096]):
        try:
            frame = pl.read_parquet(data)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).splitlines()[0]
            raise MinriskError(f"{path} is damaged Parquet ({cause}). Export it again.") from None
    else:
        for name, start in _OTHER_FORMATS.items():
            if re.match(start, data):
                raise MinriskError(f"{path} is {name}. Save the table as CSV or Parquet.")
        frame = read_delimited(data, str(path), notify)
        require_header(frame, str(path))
    if frame.width:
        filled = pl.DataFrame([_is_filled(cells) for cells in frame])
        frame = frame.filter(filled.select(pl.any_horizontal(pl.all())).to_series())
    if frame.is_empty():
        raise MinriskError(f"{path} is empty: it has no rows. Give a table with at least one.")
    return frame


def _is_filled(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.strip_chars().str.len_bytes().fill_null(0) > 0
    return cells.is_not_null()


def find_column(frame: pl.DataFrame, name: str, purpose: str) -> pl.Series:
    """The column of exactly this name. `purpose` says in the error what it was wanted for."""
    if name not in frame.columns:
        raise MinriskError(
            f"The file has no column {quote(name)} {purpose}. {suggest(name, frame.columns)}"
        )
    return frame.get_column(name)
