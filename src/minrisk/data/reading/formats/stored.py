"""Keep the numbers exact that a format stores as such, in a column that also holds text.

Such a column travels as text, so each number is spelt in a way that no decimal mark misreads.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from minrisk.data.reading.formats.splitting import is_numeric
from minrisk.data.reading.values.numerals import THOUSANDS_OR_NOT

# A number such as 1,125, whose sign may mark decimals or thousands.
_EITHER_MARK = r"(?:^|[^0-9.,])[1-9][0-9]{0,2}[.,][0-9]{3}(?:$|[^0-9.,])"
_PROBED_ROWS = 200
_FRACTION_TYPES = (float, np.floating, Decimal)


def with_exact_numbers(cells: pl.DataFrame, stored: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Respell the cells that `stored` flags, by column, as having been numbers.

    A stored 1.234 must not become 1234 beside decimal commas, so it gains a 0. Nor may a stored
    2.5 settle what the text 1,125 means: where the table has such text, it is written as 25e-1.

    >>> cells = pl.DataFrame({"x": ["1.205", "12,5"]})
    >>> with_exact_numbers(cells, {"x": pl.Series([True, False])})["x"].to_list()
    ['1.2050', '12,5']
    """
    if not stored:
        return cells
    typed_as_text = (
        column.filter(~stored[column.name]) if column.name in stored else column
        for column in cells
        if column.dtype == pl.String
    )
    is_ambiguous = any(column.str.contains(_EITHER_MARK).any() for column in typed_as_text)
    respelt = []
    for name, was_number in stored.items():
        column = cells[name]
        spell = _with_exponent if is_ambiguous and _are_numbers(column) else with_closing_zero
        respelt.append(spell(column).zip_with(was_number, column).alias(name))
    return cells.with_columns(respelt)


def fractions_among_text(
    cells: pl.DataFrame, values: Mapping[str, Sequence[object]]
) -> dict[str, pl.Series]:
    """Return which of the `values` were fractions, for each column that has become text."""
    found = {}
    for name, column in values.items():
        if cells[name].dtype != pl.String:
            continue
        if any(issubclass(each, _FRACTION_TYPES) for each in set(map(type, column))):
            found[name] = pl.Series([isinstance(value, _FRACTION_TYPES) for value in column])
    return found


def with_closing_zero(text: pl.Series) -> pl.Series:
    """Return numbers as text whose point cannot be taken to mark thousands."""
    return text.str.replace(f"({THOUSANDS_OR_NOT})", "${1}0")


def _with_exponent(text: pl.Series) -> pl.Series:
    """Return decimals without any mark, such as 25e-1 for 2.5."""
    whole, fraction = text.str.extract_groups(r"^(-?\d+)\.(\d+)$").struct.unnest()
    return (whole + fraction + "e-" + fraction.str.len_chars().cast(pl.String)).fill_null(text)


def _are_numbers(text: pl.Series) -> bool:
    """Return whether most of the first values look like numbers."""
    probe = text.drop_nulls().head(_PROBED_ROWS)
    return sum(map(is_numeric, probe)) > len(probe) / 2
