"""Convert the tables of pandas, Polars, Arrow, NumPy and SciPy, and nested lists, to a `Table`.

Each library has its own adapter. Through Narwhals, predicting a pandas frame takes 1.5 times as
long, and one row of it 4 times.
"""

import datetime as dt
import numbers
import sys
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, cast

import numpy as np

from minrisk.base.arrays import Array
from minrisk.base.errors import MinriskError, listed
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import (
    SECONDS_PER_DAY,
    Column,
    Sparse,
    Strings,
    Table,
    as_dated,
    as_durations,
    holds_dates,
)

_BOOLEANS = ("false", "true")
EXACT_INTEGERS = 2**53  # a float holds every whole number under this
_DAY = np.timedelta64(1, "D")


def is_from(value: object, library: str, *types: str) -> bool:
    """Return whether the value has one of a library's types, without importing that library."""
    module = sys.modules.get(library)
    return bool(module) and isinstance(value, attrgetter(*types)(module))


def as_table(data: Any) -> Table:
    """Return any supported input as a table. Numbers are not copied."""
    if isinstance(data, Table):
        return data
    table = _from_array(data) if isinstance(data, np.ndarray) else _from_other(data)
    if table.n_columns == 0:
        raise MinriskError(
            f"The table is empty: it has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum "
            "of 1 is required. Give at least one column beside the labels."
        )
    return table


def _from_other(data: Any) -> Table:
    """Return the table for any input but a NumPy array."""
    if is_from(data, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(data)
    if is_from(data, "dask.dataframe", "DataFrame"):
        raise MinriskError("Only fitting and predicting run on Dask. Call compute() on a sample.")
    if is_from(data, "pandas", "DataFrame"):
        names = _names_of(data.columns.tolist())
        return Table([_from_pandas(series) for _, series in data.items()], len(data), names)
    if is_from(data, "polars", "LazyFrame"):
        data = data.collect()
    elif is_from(data, "pyarrow", "Table", "RecordBatch"):
        import polars as pl

        _names_of(data.schema.names)
        data = pl.DataFrame(list(map(series_of_arrow, data.schema.names, data.columns)))
    if is_from(data, "polars", "DataFrame"):
        return Table([as_column(series) for series in data], data.height, tuple(data.columns))
    if is_from(data, "pandas", "Series") or is_from(data, "polars", "Series"):
        table = _from_array(np.asarray(data))
        return Table(table.cells, table.n_rows, _names_of([data.name or 0]))
    if isinstance(data, list | tuple):
        return _from_rows(data)
    return _from_array(np.asarray(data))


def _from_rows(rows: Sequence[Any]) -> Table:
    """Return the table for a list of rows."""
    if not rows:
        raise MinriskError("The table is empty. Give at least one row.")
    rows = [list(row) if getattr(row, "shape", ()) else row for row in rows]
    lengths = {len(row) if isinstance(row, list | tuple) else None for row in rows}
    if len(lengths) > 1:
        raise MinriskError("The rows differ in length. Fill the gaps with None.")
    return _from_array(np.array(rows, dtype=object))


def series_of_arrow(name: str, cells: Any) -> Any:
    """Return an Arrow column as a Polars series.

    Polars knows no zone such as +05:30, so those moments are given in UTC.
    """
    import polars as pl

    if (getattr(cells.type, "tz", None) or "").startswith(("+", "-")):
        cells = cells.cast(sys.modules["pyarrow"].timestamp(cells.type.unit, "UTC"))
    return pl.Series(name, cells)


def _names_of(names: Sequence[object]) -> tuple[str, ...] | None:
    """Return the columns' names as text, or None if none is text. Refuse a repeated name."""
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise MinriskError(f"Several columns are named {listed(repeated)}. Rename all but one.")
    return tuple(map(str, names)) if any(isinstance(name, str) for name in names) else None


def _check_shape(data: Any) -> None:
    """Refuse an array of complex numbers, or one that has not two dimensions."""
    if data.dtype.kind == "c":
        raise MinriskError("Complex data not supported. Give real and imaginary parts apart.")
    if data.ndim != 2:
        raise MinriskError(
            f"Expected a table of rows and columns, but got {data.ndim} dimension(s). Reshape your "
            "data: [[a], [b]] is one column, and [[a, b]] is one row."
        )


def _from_array(array: Array) -> Table:
    """Return the table for a NumPy array, whose masked cells become gaps."""
    if array.ndim == 1 and array.dtype.kind in "OUT" and _are_texts(array):
        array = array[:, None]
    _check_shape(array)
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            array = np.where(np.ma.getmaskarray(array), np.array(None), array)
        array = np.asarray(array)
    if array.dtype.kind in "iuf":
        return Table(array, len(array))
    return Table([as_column(column) for column in array.T], len(array))


def _are_texts(cells: Array) -> bool:
    """Return whether every cell is text or missing.

    Flat numbers could be a row or a column, but texts are one column, as for a vectorizer.
    """
    return all(isinstance(cell, str) or is_missing(cell) for cell in cells)


def _from_sparse(matrix: Any) -> Table:
    """Return the table for a SciPy sparse matrix."""
    _check_shape(matrix)
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return Table(Sparse(rows.data, rows.indices, rows.indptr, rows.shape[1]), rows.shape[0])


def as_column(values: Any) -> Column:
    """Return any library's column as ours: numbers, days since 1970 for dates, or `Strings`."""
    if isinstance(values, Strings) or holds_dates(values):
        return cast(Column, values)
    if is_from(values, "polars", "Series"):
        return _from_polars(values)
    if is_from(values, "pandas", "Series"):
        return _from_pandas(values)
    if np.ma.is_masked(values):
        values = np.where(np.ma.getmaskarray(values), np.array(None), values)
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    match array.dtype.kind:
        case "i" | "u" | "f":
            return array
        case "b":
            return Strings(array.astype(np.int8), _BOOLEANS)
        case "M":
            return as_dated((array - np.datetime64(0, "D")) / _DAY)
        case "m":
            return as_durations(array / _DAY)
        case "c":
            _check_shape(array)
    return _from_objects(array.tolist())


def _from_pandas(series: Any) -> Column:
    """Return a pandas series as our column."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return series.values if dtype.kind in "iuf" else as_column(series.values)
    if dtype.kind == "O" and len(cells := series.array) == 1 and type(cell := cells[0]) is str:
        return Strings(np.zeros(1, np.int32), (cell,))  # without listing all levels
    if dtype.kind in "iuf":
        return _from_nullable_numbers(series)
    if dtype.kind in "Mm":
        return _from_objects(series.tolist())
    if dtype == "category":
        return _from_levels(series.array.codes, dtype.categories.tolist())
    codes, levels = series.factorize()
    return _from_levels(codes.astype(np.int32), levels.tolist())


def _from_nullable_numbers(series: Any) -> Column:
    """Return a pandas series of numbers that may hold NA, without losing an integer's digits."""
    is_integer = series.dtype.kind != "f"
    if is_integer and not series.hasnans:
        return np.asarray(series.to_numpy(np.uint64 if series.dtype.kind == "u" else np.int64))
    floats = np.asarray(series.to_numpy(float, na_value=np.nan))
    if is_integer and exceeds_float_precision(floats):
        return _from_objects(series.tolist())
    return floats


def _from_polars(series: Any) -> Column:
    """Return a Polars series as our column. Integers too long for a float become text."""
    import polars as pl

    dtype = series.dtype
    if dtype.is_nested():
        raise MinriskError(
            f"Column {series.name!r} holds lists or records. Spread it over plain columns."
        )
    if dtype == pl.Boolean:
        return Strings(series.cast(pl.Int8).fill_null(-1).to_numpy(), _BOOLEANS)
    is_wide = dtype.is_decimal() or str(dtype).endswith("Int128")
    if is_wide or dtype == pl.Null or (dtype.is_integer() and series.has_nulls()):
        floats = np.asarray(series.cast(pl.Float64).to_numpy())
        if getattr(dtype, "scale", 0) or not exceeds_float_precision(floats):
            return floats
    elif getattr(dtype, "time_zone", None):
        return as_dated(np.asarray(as_column(series.to_numpy())), zoned=True)
    elif dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return as_column(series.to_numpy())
    if dtype in (pl.Object, pl.Binary):
        return _from_objects(series.to_list())
    if dtype != pl.Enum:
        series = series.cast(pl.String)
        series = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Strings(codes, tuple(series.dtype.categories.to_list()))


def exceeds_float_precision(values: Array) -> bool:
    """Return whether some values are too large for a float to hold every digit."""
    return bool((np.abs(values) >= EXACT_INTEGERS).any())


def is_missing(value: object) -> bool:
    """Return whether a single cell is None, NaN, or a missing value of pandas or NumPy."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating | np.datetime64) and bool(value != value)


def _as_number(value: Any) -> float:
    """Return a cell as a number. A date is its days since 1970, and a duration its days."""
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=value.tzinfo or dt.UTC).timestamp() / SECONDS_PER_DAY
    if isinstance(value, dt.date):
        return (value - dt.date(1970, 1, 1)).days
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(np.asarray(as_column(np.array([value])))[0])
    if isinstance(value, dt.timedelta):
        return value.total_seconds() / SECONDS_PER_DAY
    try:
        return float(value)
    except OverflowError:  # refused later, by the column's name
        return np.inf


def _from_objects(values: list[Any]) -> Column:
    """Return Python objects as a column of numbers, dates or durations, or else as `Strings`."""
    cells = [value if type(value) is str or not is_missing(value) else None for value in values]
    types = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, complex) for kind in types):
        _check_shape(np.zeros(0, complex))
    measurable = numbers.Number | dt.date | dt.timedelta | np.datetime64
    if bool not in types and all(issubclass(kind, measurable) for kind in types):
        column = _from_measurable(cells, types)
        if column is not None:
            return column
    if types != {str}:
        cells = [None if cell is None else label_of(cell) for cell in cells]
    codes: dict[str | None, int] = {None: -1}
    coded = [codes.setdefault(cell, len(codes) - 1) for cell in cells]
    return Strings(np.array(coded, np.int32), tuple(level for level in codes if level is not None))


def _from_measurable(cells: list[Any], types: set[type]) -> Array | None:
    """Return cells of these types as floats, or None if that would lose an integer's digits."""
    values = np.array([np.nan if cell is None else _as_number(cell) for cell in cells], float)
    has_integers = any(issubclass(kind, numbers.Integral) for kind in types)
    if has_integers and exceeds_float_precision(values) and not np.isinf(values).any():
        return None
    if any(issubclass(kind, dt.date | np.datetime64) for kind in types):
        return as_dated(values, zoned=any(getattr(cell, "tzinfo", None) for cell in cells))
    if any(issubclass(kind, dt.timedelta) for kind in types):
        return as_durations(values)
    return values


def _from_levels(codes: Array, levels: list[object]) -> Strings:
    """Return a coded column as `Strings`. Levels that have the same label become one."""
    labels = tuple(map(label_of, levels))
    if len(set(labels)) == len(labels):
        return Strings(codes, labels)
    distinct, new_codes = np.unique(np.array(labels, object), return_inverse=True)  # 1 beside "1"
    return Strings(np.append(new_codes, -1)[codes], tuple(distinct))
