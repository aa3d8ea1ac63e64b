"""Rows that are not what their place says: data as the header, and headers or totals as data."""

import re

import polars as pl

from minrisk.errors import MinriskError, listed, quote
from minrisk.tables.delimited import Notify

_PROBED_ROWS = 1000
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_TOTAL = re.compile(r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt):?")


def require_header(cells: pl.DataFrame, source: str) -> None:
    """Refuse names that are all numbers, or values that their own columns hold again."""
    probe = cells.head(_PROBED_ROWS)
    fractions = words = False
    for name in cells.columns:
        if number := _NUMBER.fullmatch(name):
            fractions |= bool(number[1])
        elif (probe.get_column(name).str.strip_chars() == name).any():
            words = True
        else:
            return
    if words:  # they may recur only because the header does
        words = not _repeats_header(probe).any()
    if words or fractions:  # whole numbers alone can be names, such as positions or years
        raise MinriskError(
            f"{source} seems to have no header: it starts with {listed(cells.columns, 3)}. "
            "Add a first line that names the columns."
        )


def without_summaries(cells: pl.DataFrame, notify: Notify) -> pl.DataFrame:
    """Leave out the headers of files that were joined, and a closing row of totals."""
    if any(dtype != pl.String for dtype in cells.dtypes):
        return cells
    if (repeats := _repeats_header(cells)).any():
        notify(f"{repeats.sum():,} row(s) repeat the header and are left out.")
        cells = cells.filter(~repeats)
    for column in cells if cells.height > 1 else ():
        if word := (column[-1] or "").strip():
            if _TOTAL.fullmatch(word) and (column == column[-1]).sum() == 1:
                notify(f"The last row starts with {quote(word)} and is left out as a total.")
                return cells[:-1]
            break
    return cells


def _repeats_header(cells: pl.DataFrame) -> pl.Series:
    repeats = pl.repeat(cells.width > 1, cells.height, eager=True)
    for column in cells:
        if not repeats.any():
            break
        same = column.str.strip_chars(" \t\ufeff") == column.name
        repeats &= same.fill_null(column.name.startswith("column_"))
    return repeats
