"""A table in memory, read as a file of the same columns would be. A category stays one."""

import datetime as dt
import json
import numbers
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import Dialect, Piece, TableFile
from minrisk.data.reading.formats import limits, parquet
from minrisk.data.reading.formats.header import column_names
from minrisk.data.reading.formats.stored import fractions_among_text, with_exact_numbers
from minrisk.data.tables.frames import (
    EXACT_INTEGERS,
    as_column,
    is_from,
    is_missing,
    series_of_arrow,
)
from minrisk.data.tables.labels import python_scalar
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Strings

_NAME = "The table"
_NATIVE_TYPES = str, bool, int, dt.date, dt.time, dt.timedelta


def open_frame(data: Any, given: Dialect, notify: Notify) -> TableFile:
    given.check_use("a frame", _NAME)
    columns = _columns_of(data)
    names = column_names([str(name) for name, _ in columns], _NAME, notify)
    if len({len(cells) for _, cells in columns}) != 1:
        raise MinriskError("The table is empty, or its columns differ in length. Give whole rows.")
    values = {name: own for name, (_, own) in zip(names, columns) if isinstance(own, list)}
    typed = (_from_objects(own) if isinstance(own, list) else own for _, own in columns)
    frame = pl.DataFrame([cells.alias(name) for name, cells in zip(names, typed)])
    frame = with_exact_numbers(frame, fractions_among_text(frame, values))
    runs = frame.iter_slices(max(parquet.CHUNK_CELLS // frame.width, 1))
    pieces: list[Piece] = [partial(already_read, rows) for rows in runs]
    return TableFile(_NAME, given, frame.head(parquet.PROBED_ROWS), pieces, frame.height)


def already_read(frame: pl.DataFrame, *_: object) -> pl.DataFrame:
    return frame


def _columns_of(data: Any) -> list[tuple[object, pl.Series | list[Any]]]:
    """Return each column's name and cells, which are a list where they have no common type."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        cells = data.lazy().collect()
        return [(own.name, own.to_list() if own.dtype == pl.Object else own) for own in cells]
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return [(n, series_of_arrow(n, cells)) for n, cells in zip(data.schema.names, data.columns)]
    if is_from(data, "pandas", "DataFrame"):
        return [(name, _from_pandas(series)) for name, series in data.items()]
    if isinstance(data, Mapping):
        if data and all(map(_is_container, data.values())):
            return [(name, _listed(values)) for name, values in data.items()]
        data = [data]
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = {key: None for row in data for key in row}
        return [(key, [row.get(key) for row in data]) for key in keys]
    raise MinriskError(
        f"A {type(data).__name__} like this is no table with named columns. Give a path, a "
        "pandas, Polars or Arrow table, or a list of dicts. The estimators take arrays and Dask."
    )


def _from_pandas(series: Any) -> pl.Series | list[Any]:
    """Not by `polars.from_pandas`, which needs PyArrow and refuses a column of mixed types."""
    if series.dtype == "category" and series.cat.categories.dtype.kind in "mM":
        series = series.astype(series.cat.categories.dtype)
    if zone := getattr(series.dtype, "tz", None):
        moments = pl.Series(series.dt.tz_convert(None).to_numpy("M8[us]"))
        name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # an offset has none
        return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(name or "UTC")
    if str(series.dtype) in ("Float32", "float[pyarrow]"):
        return pl.Series(series.to_numpy("f4", na_value=np.nan), nan_to_null=True)
    if isinstance(series.dtype, np.dtype) and (kind := series.dtype.kind) in "biufmM":
        wanted = {"m": "m8[us]", "M": "M8[us]", "f": "f4" if series.dtype == "f4" else "f8"}
        return pl.Series(series.to_numpy(wanted.get(kind)), nan_to_null=True)
    is_category = series.dtype == "category"
    if (is_category or series.dtype == "string") and isinstance(text := as_column(series), Strings):
        levels = pl.Series([*text.levels, None], dtype=pl.Categorical if is_category else pl.String)
        return levels.gather(text.codes)
    return list(series.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Values of mixed types become text, which is then read as a file's is."""
    cells = [None if is_missing(value) else _native(value) for value in values]
    types = set(map(type, cells)) - {type(None)}
    if any(map(_is_container, {type(cell): cell for cell in cells}.values())):
        raise MinriskError("A cell holds a list or a record. Give one value a cell, for each row.")
    with suppress(TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):
        if len(types) == 1 and issubclass(next(iter(types)), _NATIVE_TYPES) and _share_clock(cells):
            return pl.Series(cells)
        exact = int not in types or all(float(c) == c for c in cells if type(c) is int)
        are_numbers = bool not in types and all(issubclass(kind, numbers.Number) for kind in types)
        if types and exact and are_numbers:
            return pl.Series([None if c is None else float(c) for c in cells], dtype=pl.Float64)
    texts = [None if c is None else label_of(c).encode(errors="replace").decode() for c in cells]
    return pl.Series(texts, dtype=pl.String)


def _share_clock(cells: list[Any]) -> bool:
    """Whether moments have no zone, or all have the same named one, as a column's type needs."""
    zones = {repr(cell.tzinfo): cell.tzinfo for cell in cells if isinstance(cell, dt.datetime)}
    is_offset = any(isinstance(zone, dt.timezone) and zone != dt.UTC for zone in zones.values())
    return len(zones) <= 1 and not is_offset


def _is_container(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _listed(column: Any) -> list[Any]:
    """pandas' `to_dict` gives each column as a mapping from its index."""
    return list(column.values() if isinstance(column, Mapping) else column)


def _native(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return float(str(value)) if isinstance(value, np.float32) else python_scalar(value)


_TYPES = {frozenset({bool}): pl.Boolean, frozenset({int}): pl.Int64}
_TYPES |= dict.fromkeys([frozenset({float}), frozenset({int, float})], pl.Float64)


def read_json_lines(text: str, source: str, notify: Notify) -> pl.DataFrame:
    """The objects in the text as a frame, with a column for each key.

    Not by Polars, which refuses NaN and a column of mixed types, and names no line.
    """
    text = text.removeprefix("\ufeff")
    text = re.sub(r"(?m)^[ \t]*(?:#|//).*", "", text)
    if text.lstrip().startswith("["):
        rows = _decoded(text, source)
    else:
        lines = enumerate(text.split("\n"), 1)
        rows = [_decoded(line, f"Line {n:,} of {source}") for n, line in lines if line.strip()]
    if not all(isinstance(row, dict) for row in rows):
        raise MinriskError(f'{source} holds more than objects. Give rows like {{"age": 30}}.')
    keys = list({key: None for row in rows for key in row})
    limits.check_columns(len(keys), source)
    if len(keys) * len(rows) > max(limits.MOST_SHEET_CELLS, len(text)):
        raise MinriskError(f"The rows of {source} hardly share their keys. Give one table.")
    try:
        names = column_names(keys, source, notify)
        columns = {name: [row.get(key) for row in rows] for name, key in zip(names, keys)}
        cells = pl.DataFrame([_column(name, values) for name, values in columns.items()])
        return with_exact_numbers(cells, fractions_among_text(cells, columns))
    except UnicodeError:
        raise MinriskError(f"{source} holds half a surrogate pair. Export it again.") from None


def _decoded(text: str, place: str) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return json.loads(text)  # Python writes NaN, which strict JSON lacks
    except (ValueError, RecursionError) as error:
        at = f" from character {error.pos + 1:,} on" if hasattr(error, "pos") else ""
        raise MinriskError(f"{place} is not JSON{at}. Give one object a line.") from None


def _column(name: str, values: list[Any]) -> pl.Series:
    dtype = _TYPES.get(frozenset(map(type, values)) - {type(None)})
    limit = EXACT_INTEGERS if dtype == pl.Float64 else 2**63
    if dtype and all(type(value) is not int or abs(value) < limit for value in values):
        return pl.Series(name, values, dtype, strict=False)
    text = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pl.Series(name, text, pl.String)
