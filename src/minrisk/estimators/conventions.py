"""Check X and y by scikit-learn's conventions, and notice columns that look mistaken."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn import exceptions

from minrisk.base.arrays import ColumnLike, TableLike
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.notices import MinriskWarning, Notice, warn
from minrisk.base.runtime.threads import at_most_threads, single_threaded_blas
from minrisk.data.cluster import is_dask, lazy_rows, mean_score, stream_of
from minrisk.data.reading.column_kinds import Kinds, look_alike_notice
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.reading.values.column_format import CLOCK
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import Label, Labels, as_labels, label_array
from minrisk.data.tables.table import Strings, Table, holds_dates, holds_durations, holds_zoned
from minrisk.models.model import Model
from minrisk.models.plans import Plan
from minrisk.models.unseen import Unseen

F = TypeVar("F", bound=Callable[..., Any])

# A column gets a notice if none of at least this many values is a known category.
_FEWEST_ROWS = 5
# About this many evenly spaced rows are looked at for that.
_PROBED_ROWS = 200
# An error lists this many of the column names that differ, as scikit-learn's does.
_LISTED_NAMES = 5


class DataConversionWarning(MinriskWarning, exceptions.DataConversionWarning):
    """scikit-learn expects its own class, and that name, for a column of labels."""


def honours_n_jobs(method: F) -> F:
    """Make a method run on at most the estimator's `n_jobs` threads."""

    @wraps(method)
    def limited(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.n_jobs is None:
            return method(self, *args, **kwargs)
        with at_most_threads(self.n_jobs), single_threaded_blas():
            return method(self, *args, **kwargs)

    return cast(F, limited)


def lazy_on_dask(method: F) -> F:
    """Make a prediction method give a lazy Dask array for a Dask DataFrame."""

    @wraps(method)
    def dispatch(self: Any, X: Any, priors: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, priors)
        # A copy, so that a later fit does not change what is still to be computed.
        predict = getattr(deepcopy(self), method.__name__)
        return lazy_rows(partial(predict, priors=priors), X)

    return cast(F, dispatch)


def score_on_dask(
    estimator: object,
    X: TableLike,
    y: ColumnLike,
    weights: ColumnLike | None,
    priors: dict[Label, float] | None = None,
) -> float:
    """Return the estimator's score on a Dask DataFrame, with the classes weighted to any priors."""
    stream = stream_of(X, y, weights=weights)
    return mean_score(partial(_score, estimator), stream, priors)


def _score(estimator: Any, table: Table, labels: Labels) -> float:
    """Return the estimator's own score on the weighted rows."""
    y = label_array(labels.classes)[labels.codes]
    return float(estimator.score(table, y, labels.weights))


def training_labels(estimator: object, y: Any, weights: Any, n_rows: int | None) -> Labels:
    """Return the checked labels. A column [rows, 1] is taken with a warning."""
    if y is None:
        raise MinriskError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None. "
            "Give one label for each row."
        )
    if not hasattr(y, "shape") and not isinstance(y, list | tuple):
        y = np.asarray(y)
    nested = isinstance(y, list | tuple) and len(y) and isinstance(y[0], list | tuple)
    if nested or len(getattr(y, "shape", ())) == 2:
        y = np.asarray(y, object if nested else None)
        if y.shape[1:] == (1,):
            warn(Notice("column-of-labels"), DataConversionWarning)
            y = y[:, 0]
    return as_labels(y, weights, n_rows)


def record_columns(estimator: Any, names: tuple[str, ...] | None, count: int) -> None:
    """Set `n_features_in_`, and `feature_names_in_` if the columns have names."""
    estimator.n_features_in_ = count
    vars(estimator).pop("feature_names_in_", None)
    if names is not None:
        estimator.feature_names_in_ = np.array(names, object)


def table_for(estimator: object, plan: Plan, X: TableLike) -> Table:
    """Return X with the columns of training in their order. Ignored columns may be absent."""
    table = as_table(X)
    if table.names != plan.names and table.names and plan.names and isinstance(table.cells, list):
        used = {plan.names[column] for column in plan.used_columns}
        expected = tuple(name for name in plan.names if name in used or name in table.names)
        if table.names == expected:
            given = dict(zip(table.names, table.cells))
            gaps = np.full(table.n_rows, np.nan)
            return Table([given.get(name, gaps) for name in plan.names], table.n_rows, plan.names)
    check_columns(estimator, plan.names, len(plan.kinds), table)
    return table


def check_columns(
    estimator: object, names: tuple[str, ...] | None, count: int, table: Table
) -> None:
    """Refuse a table whose columns are not those of the fit, in scikit-learn's words."""
    if names and table.names and names != table.names:
        raise MinriskError(
            "The feature names should match those that were passed during fit.\n"
            + _name_differences(names, table.names)
        )
    if table.n_columns != count:
        raise MinriskError(
            f"X has {table.n_columns} features, but {type(estimator).__name__} is expecting "
            f"{count} features as input. Give the columns that it was fitted on."
        )
    if names and not table.names and count > 1:
        warn(Notice("unnamed-columns", *names))


def _name_differences(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    """Return in scikit-learn's words how the columns' names differ from the fitted ones."""
    extra = sorted(set(given) - set(fitted))
    lacking = sorted(set(fitted) - set(given))
    message = ""
    if extra:
        message += "Feature names unseen at fit time:\n" + _bullets(extra)
    if lacking:
        message += "Feature names seen at fit time, yet now missing:\n" + _bullets(lacking)
    if extra and lacking:
        message += f"For {quote(extra[0])}: {suggest(extra[0], lacking)} "
    if not message:
        message = "Feature names must be in the same order as they were in fit.\n"
    return message + "Select the columns as X[list(model.feature_names_in_)]."


def _bullets(names: list[str]) -> str:
    """Return the first few names as a list, one on each line."""
    return "".join(f"- {name}\n" for name in names[:_LISTED_NAMES])


def training_notices(model: Model, table: Table, kinds: Kinds) -> Iterator[Notice]:
    """Yield a notice for each column that looks like another type, unless it was given a kind."""
    if isinstance(kinds, str) or not isinstance(table.cells, list):
        return
    for position, (key, column) in enumerate(zip(model.plan.keys, table.cells)):
        if isinstance(kinds, Mapping) and (key in kinds or position in kinds):
            continue
        if notice := look_alike_notice(key, column):
            yield notice


def prediction_notices(model: Model, table: Table) -> Iterator[Notice]:
    """Yield a notice for each column that is plainly not what it was in training."""
    yield from _date_notices(model, table)
    yield from _unknown_category_notices(model, table)


def _date_notices(model: Model, table: Table) -> Iterator[Notice]:
    """Notice dates where training had numbers, and numbers where it had dates."""
    dates = model.origin.dates
    if dates is None or not (dates or isinstance(table.cells, list)):
        return
    for position in model.plan.used_columns:
        column = table.column(position)
        held_dates = position in dates
        if isinstance(column, Strings) or holds_dates(column) == held_dates:
            continue
        if not np.isnan(np.asarray(column)).all():
            found, usual = ("numbers", "dates") if held_dates else ("dates", "numbers")
            yield Notice("other-type", model.plan.name_of(position), found=found, usual=usual)


def _unknown_category_notices(model: Model, table: Table) -> Iterator[Notice]:
    """Notice categorical columns in which no value occurred in training."""
    if table.n_rows < _FEWEST_ROWS or "categorical" not in model.plan.kinds:
        return
    unseen = Unseen(model)
    if unseen.are_known(table[:_FEWEST_ROWS]):
        return
    step = table.n_rows // _PROBED_ROWS + 1
    unseen.count(table[np.arange(0, table.n_rows, step)])
    for notice in unseen.notices():
        if notice.facts["count"] == notice.facts["filled"] >= _FEWEST_ROWS:
            yield notice


def on_training_clock(model: Model, reading: ReadingRules | None, table: Table) -> Table:
    """Refuse a time zone on one side only, and give hours to a model that read durations so."""
    if not isinstance(table.cells, list):
        return table
    used = set(model.plan.used_columns)
    for j in sorted(used.intersection(model.origin.zoned)):
        if holds_dates(table.cells[j]) and not holds_zoned(table.cells[j]):
            _refuse_unless_empty(table, j, "no time zone", "one", "Give the times their zone.")
    for j in sorted(used.intersection(model.origin.local)):
        if holds_zoned(table.cells[j]):
            remedy = "Give the times on training's clock, without a zone."
            _refuse_unless_empty(table, j, "a time zone", "none", remedy)
    formats = reading.column_formats if reading else {}
    in_hours = {name for name, each in formats.items() if each.unit == CLOCK}
    if not in_hours:
        return table
    columns = [
        np.asarray(column) * 24 if name in in_hours and holds_durations(column) else column
        for name, column in zip(model.plan.keys, table.cells)
    ]
    return Table(columns, table.n_rows, table.names)


def _refuse_unless_empty(table: Table, column: int, found: str, usual: str, remedy: str) -> None:
    """Refuse a column whose times are unlike training's, unless it has only gaps."""
    if not np.isnan(np.asarray(table.column(column))).all():
        raise MinriskError(
            f"{table.title(column)} has {found}, and in training its times had {usual}. {remedy}"
        )
