"""Write results so that a spreadsheet shows users' text as text."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from minrisk.errors import MinriskError
from minrisk.files import replacing

_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".gz", ".zip", ".arff"}
# What a spreadsheet would run: a leading = + - @ with more behind it, unless it is a plain number.
_FORMULA = r"^[\s]*[=+\-@][\s\S]"
_NUMBER = r"^\s*[+-][\d.,\s]*\d(?:[eE][+-]?\d+)?\s*%?\s*$"


def check_format(path: Path | None) -> None:
    """Refuse a name that promises another format than the file would have."""
    if path and path.suffix.lower() in _OTHER_FORMATS:
        raise MinriskError(f"Cannot write {path.suffix} files. End the name in .csv or .parquet.")


def write_file(frame: pl.DataFrame, path: Path) -> None:
    with replacing(path) as stream:
        if path.suffix.lower() == ".parquet":
            frame.write_parquet(stream)
        else:
            write_csv(frame, stream)


def write_csv(frame: pl.DataFrame, stream: BinaryIO) -> None:
    """CSV in UTF-8, with an apostrophe before any cell that would be taken for a formula."""
    names = _defused(pl.Series(frame.columns)).to_list()
    columns = [_defused(cells).alias(str(number)) for number, cells in enumerate(frame)]
    stream.write(pl.DataFrame([names], orient="row").write_csv(include_header=False).encode())
    for part in pl.DataFrame(columns).iter_slices(100_000):
        stream.write(part.write_csv(include_header=False).encode())


def _defused(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary):
        cells = pl.Series([None if cell is None else str(cell) for cell in cells.to_list()])
    text = cells.cast(pl.String)
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text)
