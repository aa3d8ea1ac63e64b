"""scikit-learn's conventions for X and y, with our own errors."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn import exceptions

from minrisk.distributed.frames import is_dask, lazy_rows, mean_score
from minrisk.errors import MinriskError, quote, suggest
from minrisk.models.plan import Plan
from minrisk.notices import MinriskWarning, Notice, warn
from minrisk.runtime.threads import at_most_threads, single_threaded_blas
from minrisk.tables.frames import as_table
from minrisk.tables.labels import Label, Labels, as_labels, label_array
from minrisk.tables.table import Table

F = TypeVar("F", bound=Callable[..., Any])


class DataConversionWarning(MinriskWarning, exceptions.DataConversionWarning):
    """scikit-learn expects its own class, and that name, for a column of labels."""


def on_own_threads(method: F) -> F:
    """Honour the estimator's `n_jobs`."""

    @wraps(method)
    def limited(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.n_jobs is None:
            return method(self, *args, **kwargs)
        with at_most_threads(self.n_jobs), single_threaded_blas():
            return method(self, *args, **kwargs)

    return cast(F, limited)


def lazy_on_dask(method: F) -> F:
    """A Dask DataFrame gives a Dask array, computed when it is asked for."""

    @wraps(method)
    def either(self: Any, X: Any, priors: Any = None) -> Any:
        if not is_dask(X):
            return method(self, X, priors)
        # A copy, so that a later fit does not change what is still to be computed.
        return lazy_rows(partial(getattr(deepcopy(self), method.__name__), priors=priors), X)

    return cast(F, either)


def score_on_dask(
    estimator: Any, X: Any, y: Any, weights: Any, shares: dict[Label, float] | None = None
) -> float:
    return mean_score(partial(_score, estimator), X, y, weights, shares)


def _score(estimator: Any, table: Table, labels: Labels) -> float:
    return float(estimator.score(table, label_array(labels.classes)[labels.codes], labels.weights))


def training_labels(estimator: object, y: Any, weights: Any, n_rows: int | None) -> Labels:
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
    estimator.n_features_in_ = count
    vars(estimator).pop("feature_names_in_", None)
    if names is not None:
        estimator.feature_names_in_ = np.array(names, object)


def table_for(estimator: object, plan: Plan, X: Any) -> Table:
    """X, with the columns of training in their order. Ignored columns may be absent."""
    table = as_table(X)
    if table.names != plan.names and table.names and plan.names and isinstance(table.cells, list):
        used = {plan.names[column] for column in plan.used_columns}
        if table.names == tuple(name for name in plan.names if name in used or name in table.names):
            given, blank = dict(zip(table.names, table.cells)), np.full(table.n_rows, np.nan)
            return Table([given.get(name, blank) for name in plan.names], table.n_rows, plan.names)
    check_columns(estimator, plan.names, len(plan.kinds), table)
    return table


def check_columns(
    estimator: object, names: tuple[str, ...] | None, count: int, table: Table
) -> None:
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
    extra, lacking = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    message = ""
    for heading, names in (
        ("unseen at fit time", extra),
        ("seen at fit time, yet now missing", lacking),
    ):
        if names:
            message += f"Feature names {heading}:\n" + "".join(f"- {name}\n" for name in names[:5])
    if extra and lacking:
        message += f"For {quote(extra[0])}: {suggest(extra[0], lacking)} "
    return (
        message or "Feature names must be in the same order as they were in fit.\n"
    ) + "Select the columns as X[list(model.feature_names_in_)]."
