"""`read_table`, which reads a file as the commands do and returns a Polars frame."""

import os
from collections.abc import Iterable

import polars as pl

from minrisk.base.messages import refusal
from minrisk.base.notices import collect_warnings
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.reading.cells import is_filler, open_cells
from minrisk.data.reading.dialect import DateOrder, DecimalMark, Dialect, Format, Ragged
from minrisk.data.reading.formats.opening import paths_in


def read_table(
    path: str | os.PathLike[str],
    *,
    format: Format | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    skip: int | None = None,
    header: bool | None = None,
    ragged: Ragged | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    missing: str | Iterable[str] | None = None,
    exact_text: bool = False,
    keep_totals: bool = False,
) -> pl.DataFrame:
    """Read a table as people save them, into numbers, dates, booleans, text and nulls.

    What is left as None is guessed. A guess that could surprise gives a `MinriskWarning`. A file
    that is ambiguous raises `MinriskError`, which names the argument that settles it.

    Args:
        path: A file, a folder or pattern of files with the same columns, or "-" for standard input.
        format: "csv" for any delimited text, "workbook" for xlsx, xls and ods, "parquet", "jsonl"
            or "arff". Each may be packed with gzip.
        sheet: A workbook's sheet, by name or by number from 1.
        encoding: Such as "cp1252".
        separator: One character, or "tab", "space" or "none".
        quote: One character, or "none".
        skip: The number of lines above the table.
        header: Whether the first row names the columns. If not, they are column_1, column_2, ...
        ragged: For a row with too few or too many cells: "stop", "fill" (short ones) or "skip".
        decimal: "." or ",".
        date_order: "dmy", "mdy" or "ymd", for dates like 01/02/2024 or 24/02/01.
        missing: What means missing, beside a blank cell and in place of the usual spellings.
        exact_text: Keep values apart that differ only in case, spaces or Unicode form.
        keep_totals: Keep rows that look like totals, notes or further headers.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("code;price\\n007;1.234,50\\n012;?\\n")
    ...     read_table(path).rows()
    [('007', 1234.5), ('012', None)]
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    if not paths_in(path):
        raise refusal("{path!r} is not a path. Give a file's name.", path=path)
    with collect_warnings() as notices:
        cells = open_cells(path, Dialect.of(options), notices.append)
        with job_of(cells.rows * len(cells.columns)):
            columns = [column for column in cells.whole() if not is_filler(column)]
            return pl.DataFrame(list(map_in_order(cells.reader.guess, columns)))
