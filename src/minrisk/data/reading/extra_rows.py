"""Find the rows that are not examples: further headers, the headers of joined files, and totals."""

import re

import numpy as np
import polars as pl

from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.formats.header import is_default_name
from minrisk.data.reading.formats.splitting import is_numeric
from minrisk.data.reading.values.gaps import is_gap
from minrisk.data.reading.values.numerals import parse
from minrisk.data.reading.values.units import is_unit

_TOTALS = (
    "(?:grand |sub-? ?|overall )?(?:totals?|totale|(?:eind)?totaal|totalt)|sum|suma|summa|summe|"
    "razem|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|итого|всего|合计|合計|总计"
)
TOTAL = re.compile(rf"(?i)(?:{_TOTALS}) ?:?")
"""A cell that says nothing but "total"."""

_MENTIONS_TOTAL = re.compile(
    rf"(?i).{{0,30}}\b(?:{_TOTALS}|average|mean|median|min|max|count|mittelwert)\b.{{0,30}}"
)
_LIKE_AN_ANSWER = re.compile(
    r"(?i)\W{0,3}\d\S*(?: \S+){0,2}(?<!\?)|missing|unknown|not \w+|n\.? ?d\.?|tbd"
)
_LIKE_A_QUESTION = re.compile(r"(?i)\?|response|(?:\S+ ){4}")
_DIGIT = re.compile(r"\d")
# The last header row of a Qualtrics export starts its cells with this.
_QUALTRICS_MARK = '{"ImportId"'

# At most this many rows under the header, and as many at the end, are left out.
_MOST_EXTRA_ROWS = 3
# How much of the table the search for further headers looks at.
_PROBED_ROWS = 200
_PROBED_COLUMNS = 100
_PROBED_CHARACTERS = 300
# A column is one of numbers if at least this many cells, and this share of its cells, are.
_FEWEST_NUMBERS = 3
_NUMERIC_SHARE = 0.9
# A column is one of categories if it has at least this many rows for each different value.
_ROWS_A_LEVEL = 5
# This many columns are added up, and a total may differ from their sum by this share.
_SUMMED_COLUMNS = 4
_SUM_TOLERANCE = 1e-3


def without_headers(cells: pl.DataFrame, notify: Notify) -> pl.DataFrame:
    """Return the rows without those that repeat the header, as joined files have them."""
    if any(dtype != pl.String for dtype in cells.dtypes) or cells.width < 2:
        return cells
    is_header = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        spellings = column.name, re.sub(r"_\d+$", "", column.name)  # A repeated name has a count.
        is_name = column.str.strip_chars(" \t\ufeff").is_in(spellings)
        is_header &= is_name.fill_null(is_default_name(column.name))
        if not is_header.any():
            return cells
    notify(Notice("repeated-header", count=is_header.sum()))
    return cells.filter(~is_header)


def count_further_headers(probe: pl.DataFrame) -> int:
    """Return how many of the first rows are a survey's questions, or units, and no answers."""
    rows = [
        [_as_text(cell)[:_PROBED_CHARACTERS] for cell in row]
        for row in probe[:_PROBED_ROWS, :_PROBED_COLUMNS].rows()
    ]
    candidates = rows[:_MOST_EXTRA_ROWS]
    for count, row in enumerate(candidates, 1):
        if any(cell.startswith(_QUALTRICS_MARK) for cell in row):
            return count
    examples = rows[_MOST_EXTRA_ROWS:] or rows[-1:]
    columns = [[cell for cell in column if not is_gap(cell)] for column in zip(*examples)]
    for count, row in enumerate(candidates):
        if not _is_header(row, columns):
            return count
    return len(candidates)


def _as_text(cell: object) -> str:
    """Return a cell of any type as text without padding."""
    return "" if cell is None else str(cell).strip()


def _is_header(row: list[str], columns: list[list[str]]) -> bool:
    """Return whether no cell is like those below it, and at least two plainly differ from them.

    A cell above categories could be a rare category, so such cells must read like questions. A row
    of nothing but units needs only one cell above numbers, however few the numbers are.
    """
    is_above_a_number = False
    n_above_numbers = 0
    n_above_levels = 0
    n_questions = 0
    for cell, values in zip(row, columns):
        if is_gap(cell):
            continue
        if _LIKE_AN_ANSWER.fullmatch(cell) or cell.casefold() in map(str.casefold, values):
            return False
        # A cell without digits also differs from values such as "12 kg".
        is_like_a_number = is_numeric if _DIGIT.search(cell) else _DIGIT.search
        n_numbers = sum(bool(is_like_a_number(value)) for value in values)
        are_numbers = n_numbers > 0 and n_numbers >= _NUMERIC_SHARE * len(values)
        is_above_a_number |= are_numbers
        if are_numbers and n_numbers >= _FEWEST_NUMBERS:
            n_above_numbers += 1
        elif 0 < len(set(values)) * _ROWS_A_LEVEL <= len(values):
            n_above_levels += 1
            if _LIKE_A_QUESTION.search(cell):
                n_questions += 1
    filled = [cell for cell in row if not is_gap(cell)]
    if is_above_a_number and all(map(is_unit, filled)):
        return True
    return n_above_numbers + n_above_levels >= 2 and (n_above_numbers > 0 or n_questions >= 2)


def without_totals(cells: pl.DataFrame, notify: Notify, *, keep: bool) -> pl.DataFrame:
    """Return the rows without the closing totals. With `keep`, those are only pointed out."""
    rest = cells
    fewest_rows = max(1, cells.height - _MOST_EXTRA_ROWS)
    while rest.height > fewest_rows and (word := _mark_of_total(rest)):
        notify(Notice("total-decided" if keep else "total-row", word=word))
        rest = rest[:-1]
    return cells if keep else rest


def _mark_of_total(cells: pl.DataFrame) -> str | None:
    """Return the cell that marks the last row as a total, or None if that row is an example.

    It is a word such as "Total" that its column has nowhere else, or the sum of its column.
    """
    last = ["" if is_gap(cell) else cell for cell in map(_as_text, cells.row(-1))]
    word_columns = [column for column, cell in enumerate(last) if cell and not is_numeric(cell)]
    marked_columns = [
        column
        for column in word_columns
        if _MENTIONS_TOTAL.fullmatch(last[column]) and _ends_in_new_word(cells.to_series(column))
    ]
    mark = last[marked_columns[0]] if marked_columns else None
    if mark and TOTAL.fullmatch(mark) and not any(last[: marked_columns[0]]):
        return mark

    number_columns = [column for column, cell in enumerate(last) if is_numeric(cell)]
    number_columns = number_columns[:_SUMMED_COLUMNS]
    sum_columns = [column for column in number_columns if _ends_in_sum(cells.to_series(column))]
    has_gaps = not all(last)
    if mark and (sum_columns or (word_columns == marked_columns and has_gaps)):
        return mark
    is_only_sums = not word_columns and has_gaps and len(sum_columns) > len(number_columns) / 2
    if len(sum_columns) > 1 or is_only_sums:
        return last[(word_columns or sum_columns)[0]]
    return None


def _ends_in_new_word(column: pl.Series) -> bool:
    """Return whether the last cell is text that no other cell has."""
    return column.dtype == pl.String and (column == column[-1]).sum() == 1


def _ends_in_sum(column: pl.Series) -> bool:
    """Return whether the last cell is the sum of the others, by either decimal mark."""
    if len(column) <= _FEWEST_NUMBERS + 1:
        return False
    if column.dtype == pl.String:
        return _ends_in_sum(parse(column, ".")) or _ends_in_sum(parse(column, ","))
    if not column.dtype.is_numeric():
        return False
    values = column.cast(pl.Float64).fill_null(0).to_numpy()
    terms = values[:-1]
    total = values[-1]
    if not total or not np.isfinite(values).all() or np.count_nonzero(terms) <= _FEWEST_NUMBERS:
        return False
    return bool(np.isclose(terms.sum(), total, rtol=_SUM_TOLERANCE))
