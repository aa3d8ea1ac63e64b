"""Rows that are no examples: further headers, those of files that were joined, and totals."""

import re

import numpy as np
import polars as pl

from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.formats.records import is_gap, is_numeric
from minrisk.data.reading.values.numerals import parse

_TOTALS = (
    "(?:grand |sub-? ?|overall )?(?:totals?|totale|(?:eind)?totaal|totalt)|sum|suma|summa|summe|"
    "razem|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|итого|всего|合计|合計|总计"
)
TOTAL = re.compile(rf"(?i)(?:{_TOTALS}) ?:?")
_NEAR_TOTAL = re.compile(
    rf"(?i).{{0,30}}\b(?:{_TOTALS}|average|mean|median|min|max|count|mittelwert)\b.{{0,30}}"
)
_AN_ANSWER = re.compile(
    r"(?i)\W{0,3}\d\S*(?: \S+){0,2}(?<!\?)|missing|unknown|not \w+|n\.? ?d\.?|tbd"
)
_A_QUESTION = re.compile(r"(?i)\?|response|(?:\S+ ){4}")
_DIGIT = re.compile(r"\d")
_MOST_EXTRA_ROWS, _PROBED_ROWS, _PROBED_COLUMNS = 3, 200, 100
_FEWEST_NUMBERS, _NUMERIC_SHARE, _ROWS_A_LEVEL = 3, 0.9, 5
_SUMMED_COLUMNS, _PROBED_LETTERS = 4, 300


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


def further_headers(probe: pl.DataFrame) -> int:
    """How many of the first rows are a survey's questions, or units, and no answers."""
    rows = probe[:_PROBED_ROWS, :_PROBED_COLUMNS].rows()
    texts = [
        ["" if cell is None else str(cell).strip()[:_PROBED_LETTERS] for cell in row]
        for row in rows
    ]
    for count, row in enumerate(texts[:_MOST_EXTRA_ROWS], 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return count
    columns = [[cell for cell in own if not is_gap(cell)] for own in zip(*texts[_MOST_EXTRA_ROWS:])]
    starts = texts[:_MOST_EXTRA_ROWS]
    return next((k for k, row in enumerate(starts) if not _is_header(row, columns)), len(starts))


def _is_header(row: list[str], columns: list[list[str]]) -> bool:
    """No cell is like those below it. At least two plainly differ, and not just as rare levels."""
    over_numbers = over_levels = worded = 0
    for cell, values in zip(row, columns):
        if is_gap(cell):
            continue
        if _AN_ANSWER.fullmatch(cell) or cell.casefold() in map(str.casefold, values):
            return False
        like_numbers = is_numeric if _DIGIT.search(cell) else _DIGIT.search
        numbers = sum(bool(like_numbers(value)) for value in values)
        if numbers >= max(_FEWEST_NUMBERS, _NUMERIC_SHARE * len(values)):
            over_numbers += 1
        elif 0 < len(set(values)) * _ROWS_A_LEVEL <= len(values):
            over_levels += 1
            worded += bool(_A_QUESTION.search(cell))
    return over_numbers + over_levels >= 2 and (over_numbers > 0 or worded >= 2)


def without_totals(cells: pl.DataFrame, notify: Notify, *, keep: bool) -> pl.DataFrame:
    """Closing rows of sums. With `keep`, they stay, and are only pointed out."""
    rest = cells
    while rest.height > max(1, cells.height - _MOST_EXTRA_ROWS) and (word := _total_of(rest)):
        notify(Notice("total-decided" if keep else "total-row", word=word))
        rest = rest[:-1]
    return cells if keep else rest


def _total_of(cells: pl.DataFrame) -> str | None:
    """What marks the last row as a total: a word that is no value of its column, or its sums."""
    last = ["" if cell is None else str(cell).strip() for cell in cells.row(-1)]
    last = ["" if is_gap(cell) else cell for cell in last]
    words = [j for j, cell in enumerate(last) if cell and not is_numeric(cell)]
    marks = [j for j in words if _NEAR_TOTAL.fullmatch(last[j]) and _is_new(cells.to_series(j))]
    if marks and TOTAL.fullmatch(last[marks[0]]) and not any(last[: marks[0]]):
        return last[marks[0]]
    numbers = [j for j, cell in enumerate(last) if is_numeric(cell)][:_SUMMED_COLUMNS]
    sums = [j for j in numbers if _adds_up(cells.to_series(j))]
    if marks and (sums or (len(words) == len(marks) and not all(last))):
        return last[marks[0]]
    is_bare = not words and not all(last) and len(sums) * 2 > len(numbers)
    return last[[*words, *sums][0]] if len(sums) > 1 or is_bare else None


def _is_new(column: pl.Series) -> bool:
    return column.dtype == pl.String and (column == column[-1]).sum() == 1


def _adds_up(column: pl.Series) -> bool:
    if len(column) <= _FEWEST_NUMBERS + 1:
        return False
    if column.dtype == pl.String:
        readings = [parse(column, "."), parse(column, ",")]
    else:
        readings = [column] * column.dtype.is_numeric()
    for values in (each.cast(pl.Float64).fill_null(0).to_numpy() for each in readings):
        is_sum = np.isfinite(values).all() and np.isclose(values[:-1].sum(), values[-1], rtol=1e-3)
        if is_sum and values[-1] and np.count_nonzero(values[:-1]) > _FEWEST_NUMBERS:
            return True
    return False
