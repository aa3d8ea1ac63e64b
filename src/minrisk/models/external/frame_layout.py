"""Turn a typed table into the pandas or Polars frame that the user's estimator is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import polars as pl

from minrisk.base.arrays import Array
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.columns import as_strings, numbers_of
from minrisk.data.tables.frames import is_from
from minrisk.data.tables.table import SECONDS_PER_DAY, Column, Columns, Strings, Table
from minrisk.models.external.protocols import Prototype

Library = Literal["pandas", "polars"]
Form = Literal["number", "integer", "boolean", "date", "duration", "category", "string", "text"]
"""The type of a column in the frame. A "string" keeps its gaps, and a "text" has "" for them."""

_MICROSECONDS_PER_DAY = SECONDS_PER_DAY * 1_000_000
_TRUTHS = ("false", "true")
_FORMS_OF_PANDAS_KINDS: dict[str, Form] = {
    "i": "integer",
    "u": "integer",
    "f": "number",
    "b": "boolean",
    "M": "date",
    "m": "duration",
}
_FORMS_OF_NUMBERS = ("integer", "date", "duration")


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of the frame.

    Attributes:
        position: Its place in the table.
        levels: A category's sorted levels in training, so that each has one code in all frames.
        is_flag: Whether the table has it as "true" and "false", which the frame has as numbers.
        constant: One cell that stands in every row, if the column is to tell the estimator nothing.
    """

    name: str
    position: int
    form: Form
    levels: tuple[str, ...] = ()
    is_flag: bool = False
    constant: Column | None = None

    def cells(self, table: Table) -> Array | Strings:
        """Return the column's cells, as levels or as an array of the form's type."""
        column = table.column(self.position)
        if self.constant is not None:
            column = self.constant[np.zeros(table.n_rows, np.int64)]
        if self.form == "category":
            return self._among_levels(as_strings(column))
        if self.form in ("string", "text"):
            strings = as_strings(column)
            gap = "" if self.form == "text" else None
            return np.array([*strings.levels, gap], object)[strings.codes]
        if self.is_flag:
            strings = as_strings(column)
            truths = [_TRUTHS.index(each) if each in _TRUTHS else np.nan for each in strings.levels]
            return _typed(np.array([*truths, np.nan])[strings.codes], self.form)
        numbers = numbers_of(Table([column], table.n_rows, (self.name,)), (0,))
        return _typed(numbers[:, 0], self.form)

    def _among_levels(self, column: Strings) -> Strings:
        """Return the column in the codes of training. Any new levels come after the known ones."""
        if column.levels == self.levels:
            return column
        column = column.compact()
        levels = tuple(dict.fromkeys(self.levels + column.levels))
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(code_of[level] for level in column.levels), -1])
        return Strings(codes[column.codes], levels)


def _typed(numbers: Array, form: Form) -> Array:
    """Return floats in the form's type. They stay floats if that cannot hold them, as with gaps."""
    if form in ("date", "duration"):
        dtype = "datetime64[us]" if form == "date" else "timedelta64[us]"
        return np.asarray((numbers * _MICROSECONDS_PER_DAY).round().astype(dtype))
    if form == "number":
        return numbers
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(bool if form == "boolean" else np.int64)
    return whole if (whole == numbers).all() else numbers


@dataclass(frozen=True, eq=False)
class FrameLayout:
    """The library and the columns of the frames that one estimator is given."""

    library: Library
    features: tuple[Feature, ...]

    @classmethod
    def of(
        cls, data: object, table: Table, kinds: Mapping[str, str], prototype: Prototype
    ) -> "FrameLayout":
        """Return the layout of the features of the `table` that was read from the user's `data`.

        A pipeline was written for the user's frame, and so gets its library and its types. A bare
        classifier gets numbers and categories, in pandas, whose categories most classifiers accept.
        """
        own_forms = _forms_in(data) if prototype.is_pipeline else {}
        features = tuple(
            _feature(name, position, table.column(position), kind, own_forms.get(name))
            for position, (name, kind) in enumerate(kinds.items())
            if kind != IGNORE
        )
        layout = cls("polars", features)
        is_polars = isinstance(data, pl.DataFrame | pl.LazyFrame)
        takes_polars = (
            not prototype.needs_pandas if prototype.is_pipeline else not layout.non_numeric
        )
        if (is_polars and takes_polars) or not find_spec("pandas"):
            return layout
        return cls("pandas", features)

    @property
    def non_numeric(self) -> list[str]:
        """The names of the features that hold categories or text."""
        return [each.name for each in self.features if each.form in ("category", "string", "text")]

    def with_other_columns_constant(self, columns: Columns, table: Table) -> "FrameLayout":
        """Return the layout in which every other feature is one of the table's cells throughout.

        Such a feature tells nothing, and a pipeline that names it still finds it.
        """
        features = tuple(
            each
            if each.position in columns
            else replace(each, constant=_a_filled_cell(table.column(each.position)))
            for each in self.features
        )
        return replace(self, features=features)

    def frame_of(self, table: Table) -> Any:
        """Return the frame [rows, features] of the table's rows."""
        columns = {feature.name: feature.cells(table) for feature in self.features}
        return _pandas_frame(columns) if self.library == "pandas" else _polars_frame(columns)


def _a_filled_cell(column: Column) -> Column:
    """Return the first cell that is not a gap, as a column of one row."""
    is_filled = column.codes >= 0 if isinstance(column, Strings) else ~np.isnan(column)
    return column[np.array([is_filled.argmax()])]


def _feature(name: str, position: int, column: Column, kind: str, own_form: Form | None) -> Feature:
    """Return the feature of a training column."""
    if kind == "text":
        return Feature(name, position, "text")
    if kind != "categorical":
        return Feature(name, position, own_form if own_form in _FORMS_OF_NUMBERS else "number")
    levels = tuple(sorted(as_strings(column).compact().levels))
    if own_form == "string":
        return Feature(name, position, "string")
    if set(levels) <= set(_TRUTHS):
        form: Form = "boolean" if own_form == "boolean" else "number"
        return Feature(name, position, form, is_flag=True)
    return Feature(name, position, "category", levels)


def _pandas_frame(columns: Mapping[str, Array | Strings]) -> Any:
    """Return the columns as a pandas frame, whose gaps in strings are NaN as in `read_csv`."""
    import pandas as pd

    def series(cells: Array | Strings) -> Any:
        if isinstance(cells, Strings):
            return pd.Categorical.from_codes(cells.codes, pd.Index(cells.levels), validate=False)
        return np.where(pd.isna(cells), np.nan, cells) if cells.dtype == object else cells

    return pd.DataFrame({name: series(cells) for name, cells in columns.items()})


def _polars_frame(columns: Mapping[str, Array | Strings]) -> pl.DataFrame:
    """Return the columns as a Polars frame, whose gaps are all null."""

    def series(name: str, cells: Array | Strings) -> pl.Series:
        if isinstance(cells, Strings):
            levels = pl.Series(name, [None, *cells.levels], pl.Enum(cells.levels))
            return levels.gather(cells.codes + 1)
        if cells.dtype == object:
            return pl.Series(name, cells.tolist(), pl.String)
        return pl.Series(name, cells, nan_to_null=True)

    return pl.DataFrame([series(name, cells) for name, cells in columns.items()])


def _forms_in(data: Any) -> dict[str, Form]:
    """Return the form of each column of a pandas or Polars frame. Other data has none."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return {name: _form_in_polars(dtype) for name, dtype in data.collect_schema().items()}
    if is_from(data, "pandas", "DataFrame"):
        return {str(name): _form_in_pandas(dtype) for name, dtype in data.dtypes.items()}
    return {}


def _form_in_pandas(dtype: Any) -> Form:
    """Return the form of a pandas column's type."""
    if dtype.name == "category":
        return "category"
    return _FORMS_OF_PANDAS_KINDS.get(dtype.kind, "string")


def _form_in_polars(dtype: pl.DataType) -> Form:
    """Return the form of a Polars column's type."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    forms: dict[object, Form] = {
        pl.Boolean: "boolean",
        pl.Date: "date",
        pl.Datetime: "date",
        pl.Duration: "duration",
        pl.String: "string",
    }
    return forms.get(dtype.base_type(), "category")
