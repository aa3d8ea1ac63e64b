"""Rows that are no examples: the headers of files that were joined, and a closing total."""

import re

import polars as pl

from minrisk.notices import Notice, Notify

_TOTAL = re.compile(r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt):?")


def without_headers(cells: pl.DataFrame, notify: Notify) -> pl.DataFrame:
    if any(dtype != pl.String for dtype in cells.dtypes) or cells.width < 2:
        return cells
    repeats = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        written = column.name, re.sub(r"_\d+$", "", column.name)  # a repeated name has a count
        same = column.str.strip_chars(" \t\ufeff").is_in(written)
        repeats &= same.fill_null(column.name.startswith("column_"))
        if not repeats.any():
            return cells
    notify(Notice("repeated-header", count=repeats.sum()))
    return cells.filter(~repeats)


def without_total(cells: pl.DataFrame, notify: Notify) -> pl.DataFrame:
    for column in cells if cells.height > 1 else ():
        if word := str("" if column[-1] is None else column[-1]).strip():
            says_total = column.dtype == pl.String and _TOTAL.fullmatch(word)
            if says_total and (column == column[-1]).sum() == 1:
                notify(Notice("total-row", word=word))
                return cells[:-1]
            break
    return cells
