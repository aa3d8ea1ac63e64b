"""The tables and column names that users give, and a result in their table's own library."""

import inspect
import numbers
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import polars as pl

from minrisk.base.arrays import ColumnLike, Shaped
from minrisk.base.errors import MinriskError, did_you_mean, listed, quote
from minrisk.base.notices import ignore_notice
from minrisk.data.reading.dialect import DateOrder, DecimalMark, Dialect, Format, Ragged
from minrisk.data.reading.formats.header import column_names
from minrisk.data.tables.frames import is_from

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # A result has the type of the frame that was given, and is a Polars frame for any other data.
    FrameT = TypeVar("FrameT", bound=Shaped, default=pl.DataFrame)

PathLike: TypeAlias = str | os.PathLike[str]
Record: TypeAlias = Mapping[str, object]
"""One row, as the value of each column."""
NonFrame: TypeAlias = (
    PathLike | Sequence[PathLike] | Record | Sequence[Record] | Mapping[str, ColumnLike]
) | pl.LazyFrame
"""Paths, one record or several, a mapping of columns, or a lazy query."""
Data: TypeAlias = Shaped | NonFrame
"""A table in any form that the public calls take."""

ROW = "\0row"
"""The column of each row's position in the data. No table has this name."""


class ReadingOptions(TypedDict, total=False):
    """The keyword arguments that say how a table is read, which `read_table` describes."""

    format: Format | None
    sheet: str | int | None
    encoding: str | None
    separator: str | None
    quote: str | None
    skip: int | None
    header: bool | None
    ragged: Ragged | None
    decimal: DecimalMark | None
    date_order: DateOrder | None
    missing: str | Iterable[str] | None
    exact_text: bool
    keep_totals: bool


def dialect_given(function: Callable[..., object], reading: Mapping[str, object]) -> Dialect:
    """Return the dialect of a public function's `reading` options, or refuse a misspelt one."""
    refuse_unknown_arguments(function, reading)
    return Dialect.of(reading)


def refuse_unknown_arguments(function: Callable[..., object], reading: Collection[str]) -> None:
    """Refuse a misspelt argument, which the function has collected among its `reading` options."""
    unknown = [name for name in reading if name not in ReadingOptions.__annotations__]
    if not unknown:
        return
    known = [*inspect.signature(function).parameters, *ReadingOptions.__annotations__]
    name = unknown[0]
    # The estimators follow scikit-learn, whose name for the seed is random_state.
    hint = did_you_mean("seed" if name == "random_state" else name, known)
    raise TypeError(f"{function.__name__} has no argument {name!r}.{hint}")


def in_library_of(data: Any, result: pl.DataFrame, kept_columns: int = 0) -> Any:
    """Return the result without `ROW`, as a frame of the data's own library.

    The result's first `kept_columns` are copies of the data's columns.
    """
    rows = result[ROW].to_numpy()
    result = result.drop(ROW)
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return result.to_arrow()
    if not is_from(data, "pandas", "DataFrame"):
        return result
    # Kept columns come from the frame itself, and so keep their types.
    names = column_names([str(name) for name in data.columns], "", ignore_notice)
    positions = [names.index(name) for name in result.columns[:kept_columns]]
    kept = data.iloc[rows, positions]
    added = {column.name: column.to_numpy() for column in result[:, kept_columns:]}
    return sys.modules["pandas"].concat([kept, type(data)(added, index=kept.index)], axis=1)


def new_frame_like(data: object, result: pl.DataFrame) -> Any:
    """Return a result whose rows are not the data's, as a frame of the data's own library."""
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return result.to_arrow()
    if is_from(data, "pandas", "DataFrame"):
        return sys.modules["pandas"].DataFrame({each.name: each.to_numpy() for each in result})
    return result


def name_given(column: object) -> str:
    """Return a column's name as text. A pandas frame may name its columns by whole numbers."""
    if not isinstance(column, str | numbers.Integral):
        raise MinriskError(
            f"A {type(column).__name__} names no column. Give the name of one in the data."
        )
    return str(column)


def names_given(given: str | Sequence[str] | None) -> list[str]:
    """Return one column's name, several or none as a list of text."""
    if given is None:
        return []
    if isinstance(given, str | int):
        return [name_given(given)]
    return [name_given(column) for column in given]


def kinds_given(kinds: Mapping[str, str] | None) -> Mapping[str, str]:
    """Return the argument `kinds` as a mapping from column to kind, and refuse any other."""
    if not isinstance(kinds, Mapping | None):
        raise MinriskError(f"kinds is {quote(kinds)}. Give a mapping from column to kind.")
    return kinds or {}


def check_kept(kept: Iterable[str], added: Iterable[str]) -> None:
    """Refuse to keep a column that has the name of one that is added to the result."""
    if clashing := set(kept) & set(added):
        raise MinriskError(
            f"The output has its own column {listed(clashing)}. Rename the kept one."
        )
