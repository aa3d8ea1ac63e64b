"""Open a table in memory as a file of the same columns would be opened. A category stays one."""

import datetime as dt
import numbers
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import Dialect, TableFile
from minrisk.data.reading.formats import limits, parquet
from minrisk.data.reading.formats.header import column_names
from minrisk.data.reading.formats.stored import fractions_among_text, with_exact_numbers
from minrisk.data.tables.frames import as_column, is_from, is_missing, series_of_arrow
from minrisk.data.tables.labels import python_scalar
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Strings

FRAME_NAME = "The table"
"""What messages call a table that is not a file."""
# The types of Python for which Polars has one.
_NATIVE_TYPES = (str, bool, int, dt.date, dt.time, dt.timedelta)

_Cells = pl.Series | list[Any]
"""A column's cells, which are a list where they have no common type yet."""


@dataclass(frozen=True, eq=False)
class NamedFrame:
    """A table that minrisk has made of the user's data, under the `name` of that data."""

    name: str
    frame: pl.DataFrame


def open_frame(data: Any, given: Dialect, notify: Notify) -> TableFile:
    """Open a pandas, Polars or Arrow table, a mapping of columns, or a list of dicts."""
    if isinstance(data, NamedFrame):
        return replace(open_frame(data.frame, given, notify), name=data.name)
    given.check_use("a frame", FRAME_NAME)
    columns = _columns_of(data)
    names = column_names([str(name) for name, _ in columns], FRAME_NAME, notify)
    if len({len(cells) for _, cells in columns}) != 1:
        raise MinriskError("The table is empty, or its columns differ in length. Give whole rows.")

    objects = {}
    typed = []
    for name, (_, cells) in zip(names, columns):
        if isinstance(cells, list):
            objects[name] = cells
            cells = _from_objects(cells)
        typed.append(cells.alias(name))
    frame = pl.DataFrame(typed)
    frame = with_exact_numbers(frame, fractions_among_text(frame, objects))
    return held_file(FRAME_NAME, given, frame, frame.iter_slices(parquet.rows_a_chunk(frame.width)))


def held_file(
    name: str, dialect: Dialect, frame: pl.DataFrame, chunks: Iterable[pl.DataFrame]
) -> TableFile:
    """Return a frame that is in memory as an open file with these chunks."""
    return TableFile(
        name=name,
        dialect=dialect,
        probe=frame.head(limits.PROBED_ROWS),
        chunk_readers=[partial(_held_chunk, chunk) for chunk in chunks],
        rows=frame.height,
    )


def _held_chunk(chunk: pl.DataFrame, *_: object) -> pl.DataFrame:
    """Return the chunk. Unlike a lambda, this can be sent to another process."""
    return chunk


def _columns_of(data: Any) -> list[tuple[object, _Cells]]:
    """Return each column's name and cells."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return [
            (cells.name, cells.to_list() if cells.dtype == pl.Object else cells)
            for cells in data.lazy().collect()
        ]
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        columns = zip(data.schema.names, data.columns)
        return [(name, series_of_arrow(name, cells)) for name, cells in columns]
    if is_from(data, "pandas", "DataFrame"):
        return [(name, _from_pandas(series)) for name, series in data.items()]
    if isinstance(data, Mapping):
        if data and all(map(_is_container, data.values())):
            return [(name, _as_list(values)) for name, values in data.items()]
        data = [data]
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return [(key, [row.get(key) for row in data]) for key in keys]
    raise MinriskError(
        f"A {type(data).__name__} like this is not a table with named columns. Give a path, a "
        "pandas, Polars or Arrow table, or a list of dicts. For one row of a pandas table, give "
        "table.iloc[[n]]. The estimators take arrays and Dask."
    )


def _from_pandas(series: Any) -> _Cells:
    """Return a pandas column. `polars.from_pandas` needs PyArrow, and refuses mixed types."""
    if series.dtype == "category" and series.cat.categories.dtype.kind in "mM":
        series = series.astype(series.cat.categories.dtype)
    dtype = series.dtype
    if zone := getattr(dtype, "tz", None):
        moments = pl.Series(series.dt.tz_convert(None).to_numpy("M8[us]"))
        name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # An offset has none.
        return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(name or "UTC")
    if str(dtype) in ("Float32", "float[pyarrow]"):
        return pl.Series(series.to_numpy("f4", na_value=np.nan), nan_to_null=True)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        conversions = {"m": "m8[us]", "M": "M8[us]", "f": "f4" if dtype == "f4" else "f8"}
        return pl.Series(series.to_numpy(conversions.get(dtype.kind)), nan_to_null=True)
    is_category = dtype == "category"
    if (is_category or dtype == "string") and isinstance(text := as_column(series), Strings):
        levels = pl.Series([*text.levels, None], dtype=pl.Categorical if is_category else pl.String)
        return levels.gather(text.codes)
    return list(series.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Return Python's values as a column. Mixed types become text, which is read as a file's is."""
    cells = [None if is_missing(value) else _as_python(value) for value in values]
    example_of_type = {type(cell): cell for cell in cells if cell is not None}
    if any(map(_is_container, example_of_type.values())):
        raise MinriskError("A cell holds a list or a record. Give one value a cell, for each row.")
    types = list(example_of_type)
    with suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):
        if len(types) == 1 and issubclass(types[0], _NATIVE_TYPES) and _share_a_zone(cells):
            return pl.Series(cells)
        if _are_exact_as_floats(cells, types):
            floats = [None if cell is None else float(cell) for cell in cells]
            return pl.Series(floats, dtype=pl.Float64)
    texts = [
        None if cell is None else label_of(cell).encode(errors="replace").decode() for cell in cells
    ]
    return pl.Series(texts, dtype=pl.String)


def _are_exact_as_floats(cells: list[Any], types: list[type]) -> bool:
    """Return whether all cells are numbers, with no integer among them that a float would round."""
    if not types or bool in types or not all(issubclass(each, numbers.Number) for each in types):
        return False
    return int not in types or all(float(cell) == cell for cell in cells if type(cell) is int)


def _share_a_zone(cells: list[Any]) -> bool:
    """Return whether moments have no zone, or all have the same named one, as a type needs."""
    zones = {repr(cell.tzinfo): cell.tzinfo for cell in cells if isinstance(cell, dt.datetime)}
    has_offset = any(isinstance(zone, dt.timezone) and zone != dt.UTC for zone in zones.values())
    return len(zones) <= 1 and not has_offset


def _is_container(value: object) -> bool:
    """Return whether a value holds other values."""
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _as_list(column: Any) -> list[Any]:
    """Return a column's values. pandas' `to_dict` gives each column as a mapping from its index."""
    return list(column.values() if isinstance(column, Mapping) else column)


def _as_python(value: Any) -> Any:
    """Return a NumPy scalar as Python's own. A float32 keeps the digits that it shows."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return float(str(value)) if isinstance(value, np.float32) else python_scalar(value)
