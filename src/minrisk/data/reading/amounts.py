"""Find and read the columns that costs name. Every row needs a number in them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.columns import spelt_number
from minrisk.data.tables.frames import as_column, as_table, is_from, is_missing
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Strings, holds_dates


def find_amounts(columns: Sequence[str], texts: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return the table's name for each column that the costs name.

    `texts` has, for each cost as it is written, the names in it.
    """
    for text, names in texts.items():
        if text in columns and text not in names:
            raise MinriskError(
                f"The cost {quote(text)} is arithmetic, and also a column's name. Put it in double "
                "quotes for that column, or spaces around its signs."
            )
    return {name: _column_named(columns, name) for names in texts.values() for name in names}


def _column_named(columns: Sequence[str], name: str) -> str:
    """Return the column that has the name in any spelling."""
    if found := spelling_matcher(dict(zip(columns, columns)))(name):
        return found
    raise MinriskError(
        f"A cost is not a number, so it names the column {quote(name)}, which the table lacks. "
        f'{suggest(name, columns)} Put a name with signs in it in quotes, as in 2*"Net-Value".'
    )


def checked_amounts(name: str, values: Floats, cells: Any, rows: Integers | None = None) -> Floats:
    """Return the values, or refuse the first that is not a finite number.

    `cells` has them as they were written, and `rows` has their positions in the whole table.
    """
    unusable = np.flatnonzero(~np.isfinite(values))
    if not len(unusable):
        return values
    first = int(unusable[0])
    cell = cells[first]
    row = first if rows is None else rows[first]
    fault = "is empty" if is_missing(cell) or not str(cell).strip() else f"has {quote(cell)}"
    raise MinriskError(
        f"The costs need a number in column {quote(name)}, but row {row + 1:,} {fault}. Rows "
        "count from 1, under the header. Fill in every such cell, with 0 if that is meant, or "
        "leave those rows out."
    )


def amounts_in(data: Any, texts: Mapping[str, Sequence[str]], n_rows: int) -> dict[str, Floats]:
    """Return each column that the costs name, with shape [rows].

    `data` is a frame, a mapping of columns or a list of dicts. An array's columns are x0, x1, ...
    """
    if not texts:
        return {}
    if data is None:
        raise MinriskError(
            f"The costs depend on the rows: {listed(texts, 1)}. Give the rows' table as data=."
        )
    getters = _column_getters(data)
    amounts = {}
    for name, own_name in find_amounts(list(getters), texts).items():
        column = as_column(getters[own_name]())
        if holds_dates(column):
            raise MinriskError(f"The costs name {quote(name)}, which holds dates. Name an amount.")
        if isinstance(column, Strings):
            cells = np.array([*column.levels, None], object)[column.codes]
            numbers = np.array([*map(spelt_number, column.levels), np.nan], float)[column.codes]
        else:
            cells = numbers = np.asarray(column, np.float64)
        if numbers.shape != (n_rows,):
            raise MinriskError(
                f"There are {n_rows:,} rows, but the column {quote(name)} of the costs has the "
                f"shape {numbers.shape}. Give both for the same rows."
            )
        amounts[name] = checked_amounts(name, numbers, cells)
    return amounts


def _column_getters(data: Any) -> dict[str, Callable[[], Any]]:
    """Return a function that fetches each column, so that only those in use are converted."""
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = {name: [row.get(name) for row in data] for name in data[0]}
    if is_from(data, "polars", "LazyFrame"):
        data = data.collect()
    if isinstance(data, Mapping):
        keys = list(data)
    else:
        keys = list(getattr(data, "column_names", getattr(data, "columns", ())))
    if any(isinstance(key, str) for key in keys):
        return {str(key): partial(data.__getitem__, key) for key in keys}
    table = as_table(data)
    names = table.names or [f"x{column}" for column in range(table.n_columns)]
    return {name: partial(table.column, column) for column, name in enumerate(names)}
