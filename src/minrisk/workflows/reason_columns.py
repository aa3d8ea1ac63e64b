"""The reasons as columns of text."""

import numpy as np
import polars as pl

from minrisk.arrays import Integers
from minrisk.models.model import Model
from minrisk.models.reasons import reasons
from minrisk.reading.values.gaps import stripped
from minrisk.tables.table import Strings, Table


def reason_columns(
    model: Model, table: Table, cells: pl.DataFrame, sides: tuple[Integers, Integers], count: int
) -> list[pl.Series]:
    """Each row's reasons for the first of its two classes, against the second."""
    written = {j: _shown(cells[model.plan.name_of(j)], table, j) for j in model.plan.used_columns}
    rows = reasons(model, table, *sides, count, lambda row, column: written[column][row])
    ranks = ([row[k] if k < len(row) else None for row in rows] for k in range(count))
    return [pl.Series(f"reason_{k}", texts, pl.String) for k, texts in enumerate(ranks, 1)]


def _shown(cells: pl.Series, table: Table, column: int) -> list[str | None]:
    """A column's cells much as they were written, and None where the model saw a gap."""
    values = table.column(column)
    missing = values.codes < 0 if isinstance(values, Strings) else np.isnan(values)
    if cells.dtype == pl.Duration:
        text = cells.dt.to_string("polars")
    elif cells.dtype.is_float():
        text = cells.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
    else:
        text = stripped(cells.cast(pl.String, strict=False))
    return text.set(pl.Series(missing), None).to_list()
