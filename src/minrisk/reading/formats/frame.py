"""A table in memory, read as a file of the same columns would be. A category stays one."""

import datetime as dt
import numbers
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from minrisk.errors import MinriskError
from minrisk.notices import Notify
from minrisk.reading.dialect import Dialect, Piece, TableFile
from minrisk.reading.formats import parquet
from minrisk.reading.formats.header import column_names
from minrisk.tables.frames import as_column, is_from, is_missing, series_of_arrow
from minrisk.tables.labels import plain
from minrisk.tables.levels import label_of
from minrisk.tables.table import Strings

_NAME = "The table"
_NATIVE_TYPES = str, bool, int, dt.date, dt.time, dt.timedelta


def open_frame(data: Any, given: Dialect, notify: Notify) -> TableFile:
    given.check_use("a frame", _NAME)
    columns = _columns_of(data)
    names = column_names([str(name) for name, _ in columns], _NAME, notify)
    if len({len(cells) for _, cells in columns}) != 1:
        raise MinriskError("The table is empty, or its columns differ in length. Give whole rows.")
    frame = pl.DataFrame([cells.alias(name) for name, (_, cells) in zip(names, columns)])
    runs = frame.iter_slices(max(parquet.CHUNK_CELLS // frame.width, 1))
    pieces: list[Piece] = [partial(already_read, rows) for rows in runs]
    return TableFile(_NAME, given, frame.head(parquet.PROBED_ROWS), pieces, frame.height)


def already_read(frame: pl.DataFrame, *_: object) -> pl.DataFrame:
    return frame


def _columns_of(data: Any) -> list[tuple[object, pl.Series]]:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return [(cells.name, cells) for cells in data.lazy().collect()]
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return [(n, series_of_arrow(n, cells)) for n, cells in zip(data.schema.names, data.columns)]
    if is_from(data, "pandas", "DataFrame"):
        return [(name, _from_pandas(series)) for name, series in data.items()]
    if isinstance(data, Mapping):
        if data and all(map(_is_container, data.values())):
            return [(name, _from_objects(_listed(values))) for name, values in data.items()]
        data = [data]
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = {key: None for row in data for key in row}
        return [(key, _from_objects([row.get(key) for row in data])) for key in keys]
    raise MinriskError(
        f"A {type(data).__name__} like this is no table with named columns. Give a path, a "
        "pandas, Polars or Arrow table, or a list of dicts. The estimators take arrays and Dask."
    )


def _from_pandas(series: Any) -> pl.Series:
    """Not by `polars.from_pandas`, which needs PyArrow and refuses a column of mixed types."""
    if series.dtype == "category" and series.cat.categories.dtype.kind in "mM":
        series = series.astype(series.cat.categories.dtype)
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)
    if isinstance(series.dtype, np.dtype) and (kind := series.dtype.kind) in "biufmM":
        wanted = {"m": "m8[us]", "M": "M8[us]", "f": "f4" if series.dtype == "f4" else "f8"}
        return pl.Series(series.to_numpy(wanted.get(kind)), nan_to_null=True)
    is_category = series.dtype == "category"
    if (is_category or series.dtype == "string") and isinstance(text := as_column(series), Strings):
        levels = pl.Series([*text.levels, None], dtype=pl.Categorical if is_category else pl.String)
        return levels.gather(text.codes)
    return _from_objects(series.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Values of mixed types become text, which is then read as a file's is."""
    cells = [None if is_missing(value) else _native(value) for value in values]
    types = set(map(type, cells)) - {type(None)}
    if any(map(_is_container, {type(cell): cell for cell in cells}.values())):
        raise MinriskError("A cell holds a list or a record. Give one value a cell, for each row.")
    with suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):
        if len(types) == 1 and issubclass(next(iter(types)), _NATIVE_TYPES):
            return pl.Series(cells)
        exact = int not in types or all(float(c) == c for c in cells if type(c) is int)
        if types and exact and all(issubclass(kind, numbers.Number) for kind in types):
            return pl.Series([None if c is None else float(c) for c in cells], dtype=pl.Float64)
    texts = [None if c is None else label_of(c).encode(errors="replace").decode() for c in cells]
    return pl.Series(texts, dtype=pl.String)


def _is_container(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _listed(column: Any) -> list[Any]:
    """pandas' `to_dict` gives each column as a mapping from its index."""
    return list(column.values() if isinstance(column, Mapping) else column)


def _native(value: Any) -> Any:
    return plain(value.astype("M8[us]") if isinstance(value, np.datetime64) else value)
