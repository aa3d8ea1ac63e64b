"""Numbers that a format stores as such, in a column that also holds text.

Such a column travels as text, so each number is spelt in a way that no decimal mark misreads.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from minrisk.data.reading.formats.records import is_numeric
from minrisk.data.reading.values.numerals import THOUSANDS_OR_NOT

_EITHER_MARK = r"(?:^|[^0-9.,])[1-9][0-9]{0,2}[.,][0-9]{3}(?:$|[^0-9.,])"
_PROBED_ROWS = 200
_FRACTION = float, np.floating, Decimal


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
    texts = (own for own in cells if own.dtype == pl.String)
    written = (own.filter(~stored[own.name]) if own.name in stored else own for own in texts)
    is_open = any(own.str.contains(_EITHER_MARK).any() for own in written)
    respelt = []
    for name, flags in stored.items():
        spell = _with_exponent if is_open and _are_numbers(cells[name]) else with_closing_zero
        respelt.append(spell(cells[name]).zip_with(flags, cells[name]).alias(name))
    return cells.with_columns(respelt)


def fractions_among_text(
    cells: pl.DataFrame, values: Mapping[str, Sequence[object]]
) -> dict[str, pl.Series]:
    """Flag which of the `values` were fractions, for each column that has become text."""
    found = {}
    for name, own in values.items():
        types = set(map(type, own)) if cells[name].dtype == pl.String else ()
        if any(issubclass(each, _FRACTION) for each in types):
            found[name] = pl.Series([isinstance(value, _FRACTION) for value in own])
    return found


def with_closing_zero(text: pl.Series) -> pl.Series:
    """Return numbers as text whose point cannot be taken to mark thousands."""
    return text.str.replace(f"({THOUSANDS_OR_NOT})", "${1}0")


def _with_exponent(text: pl.Series) -> pl.Series:
    whole, fraction = text.str.extract_groups(r"^(-?\d+)\.(\d+)$").struct.unnest()
    return (whole + fraction + "e-" + fraction.str.len_chars().cast(pl.String)).fill_null(text)


def _are_numbers(text: pl.Series) -> bool:
    some = text.drop_nulls().head(_PROBED_ROWS)
    return sum(map(is_numeric, some)) * 2 > len(some)
