"""A result as a frame of the library that the data came in."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.notices import ignore_notice
from minrisk.data.reading.formats.header import column_names
from minrisk.data.tables.frames import is_from

ROW = "\0row"
"""The column of each row's position in the data. No table has this name."""


def in_library_of(data: Any, result: pl.DataFrame, kept_columns: int = 0) -> Any:
    """The first `kept_columns` are copies of the data's own."""
    rows, result = result[ROW].to_numpy(), result.drop(ROW)
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return result.to_arrow()
    if not is_from(data, "pandas", "DataFrame"):
        return result
    # Kept columns come from the frame itself, and so keep their types.
    names = column_names(list(map(str, data.columns)), "", ignore_notice)
    kept = data.iloc[rows, list(map(names.index, result.columns[:kept_columns]))]
    added = {cells.name: cells.to_numpy() for cells in result[:, kept_columns:]}
    return sys.modules["pandas"].concat([kept, type(data)(added, index=kept.index)], axis=1)


def name_given(column: object) -> str:
    if not isinstance(column, str | numbers.Integral):
        raise MinriskError(
            f"A {type(column).__name__} names no column. Give the name of one in the data."
        )
    return str(column)


def names_given(given: str | Sequence[str] | None) -> list[str]:
    return list(
        map(name_given, [given] if isinstance(given, str | int) else () if given is None else given)
    )
