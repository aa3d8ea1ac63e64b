"""The reasons as columns of text."""

import numpy as np
import polars as pl

from minrisk.base.arrays import Integers
from minrisk.data.reading.values.gaps import stripped
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.explaining.reasons import reasons
from minrisk.explaining.shapley import Shapley


def reason_columns(
    shapley: Shapley,
    table: Table,
    cells: pl.DataFrame,
    sides: tuple[Integers, Integers],
    count: int,
) -> list[pl.Series]:
    """Each row's reasons for the first of its two classes, against the second."""

    def shown(column: int, rows: Integers) -> pl.Series:
        return _shown(cells[shapley.model.plan.name_of(column)][rows], table.column(column)[rows])

    ranks = reasons(shapley, table, sides, count, shown)
    return [texts.alias(f"reason_{k}") for k, texts in enumerate(ranks, 1)]


def _shown(cells: pl.Series, values: Column) -> pl.Series:
    """A column's cells much as they were written, and null where the model saw a gap."""
    missing = values.codes < 0 if isinstance(values, Strings) else np.isnan(values)
    if cells.dtype == pl.Duration:
        text = cells.dt.to_string("polars")
    elif cells.dtype == pl.Datetime:
        text = cells.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    elif cells.dtype.is_float():
        text = cells.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
    else:
        text = stripped(cells.cast(pl.String, strict=False))
    return text.set(pl.Series(missing), None)
