"""The columns that costs name. Every row needs a number in them."""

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
    """The table's name for each column that the amounts name. `texts` has each one's names."""
    for text, names in texts.items():
        if text in columns and text not in names:
            raise MinriskError(
                f"The cost {quote(text)} is arithmetic, and also a column's name. Put it in double "
                "quotes for that column, or spaces around its signs."
            )
    return {name: _found(columns, name) for names in texts.values() for name in names}


def _found(columns: Sequence[str], name: str) -> str:
    if found := spelling_matcher(dict(zip(columns, columns)))(name):
        return found
    raise MinriskError(
        f"A cost is no number, so it names the column {quote(name)}, which the table lacks. "
        f'{suggest(name, columns)} Put a name with signs in it in quotes, as in 2*"Net-Value".'
    )


def checked_amounts(name: str, values: Floats, cells: Any, rows: Integers | None = None) -> Floats:
    """`cells` are as they were written, and `rows` has their positions in the whole table."""
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        cell, row = cells[int(bad[0])], bad[0] if rows is None else rows[bad[0]]
        fault = "is empty" if is_missing(cell) or not str(cell).strip() else f"has {quote(cell)}"
        raise MinriskError(
            f"The costs need a number in column {quote(name)}, but row {row + 1:,} {fault}. Rows "
            "count from 1, under the header. Fill in every such cell, with 0 if that is meant, or "
            "leave those rows out."
        )
    return values


def amounts_in(data: Any, texts: Mapping[str, Sequence[str]], n_rows: int) -> dict[str, Floats]:
    """From a frame, a mapping of columns or a list of dicts. An array's columns are x0, x1, ..."""
    if not texts:
        return {}
    if data is None:
        raise MinriskError(
            f"The costs depend on the rows: {listed(texts, 1)}. Give the rows' table as data=."
        )
    columns, found = _columns_of(data), {}
    for name, own in find_amounts(list(columns), texts).items():
        values = as_column(columns[own]())
        if holds_dates(values):
            raise MinriskError(f"The costs name {quote(name)}, which holds dates. Name an amount.")
        if isinstance(values, Strings):
            shown = np.array([*values.levels, None], object)[values.codes]
            numbers = np.array([*map(spelt_number, values.levels), np.nan], float)[values.codes]
        else:
            shown = numbers = np.asarray(values, np.float64)
        if numbers.shape != (n_rows,):
            raise MinriskError(
                f"There are {n_rows:,} rows, but the column {quote(name)} of the costs has the "
                f"shape {numbers.shape}. Give both for the same rows."
            )
        found[name] = checked_amounts(name, numbers, shown)
    return found


def _columns_of(data: Any) -> dict[str, Callable[[], Any]]:
    """How to fetch each column, so that only those in use are converted."""
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = {name: [row.get(name) for row in data] for name in data[0]}
    data = data.collect() if is_from(data, "polars", "LazyFrame") else data
    keys = getattr(data, "column_names", getattr(data, "columns", None))
    keys = list(data if isinstance(data, Mapping) else () if keys is None else keys)
    if any(isinstance(key, str) for key in keys):
        return {str(key): partial(data.__getitem__, key) for key in keys}
    table = as_table(data)
    names = table.names or [f"x{column}" for column in range(table.n_columns)]
    return {name: partial(table.column, column) for column, name in enumerate(names)}
