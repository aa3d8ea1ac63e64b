"""What all our classifiers share: scikit-learn's interface around a fitted `Model`."""

import os
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from minrisk.base.arrays import Array, ColumnLike, Floats, PriorsLike, TableLike, ratio
from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import Notice, warn
from minrisk.data.cluster import is_dask, stream_of
from minrisk.data.reading.column_kinds import Kinds
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.groups import with_groups
from minrisk.data.tables.labels import Label, as_labels, label_array
from minrisk.data.tables.table import Table
from minrisk.estimators.conventions import (
    honours_n_jobs,
    lazy_on_dask,
    on_training_clock,
    prediction_notices,
    record_columns,
    score_on_dask,
    table_for,
    training_labels,
    training_notices,
)
from minrisk.estimators.old_pickles import upgraded_classifier
from minrisk.explaining.explanation import Explanation, explain
from minrisk.explaining.shapley import Shapley
from minrisk.explaining.typical import TypicalRows
from minrisk.models.fitting import fit as fitting
from minrisk.models.fitting.fit import InMemory, InParts, Options
from minrisk.models.model import Model
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.storage.model_file import from_bytes, save, to_bytes


class BayesEstimator(ClassifierMixin, BaseEstimator):
    """The base of our classifiers. A subclass declares its parameters and defines `_options`."""

    kinds: Kinds
    priors: PriorsLike | None
    n_jobs: int | None
    # The fitted model, with everything else that its model file holds except a decision rule.
    _predictor: Predictor
    # The parameter `kinds` as it was when the plan was frozen.
    _fitted_kinds: Kinds

    def _options(self) -> Options:
        """Return the parameters as the options of a fit."""
        raise NotImplementedError

    @honours_n_jobs
    def fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | None = None,
    ) -> Self:
        """Learn from X[rows, columns] and y[rows], and forget any earlier rows.

        X is a pandas, Polars, Arrow or Dask table, an array, nested lists or a sparse matrix. A
        `sample_weight` of k counts as k copies of the row. `groups[rows]` says which entity each
        row belongs to. The default model then uses grouped cross-validation, so that it cannot
        memorise an entity. The textbook models do not need groups.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[1.0, "red"], [5.0, "blue"]], ["a", "b"]).kinds_
        {0: 'gaussian', 1: 'categorical'}
        """
        if is_dask(X):
            stream = stream_of(X, y, weights=sample_weight, groups=groups)
            model = fitting.fit(InParts(stream), self._options())
        else:
            table = as_table(X)
            labels = with_groups(training_labels(self, y, sample_weight, table.n_rows), groups)
            model = fitting.fit(InMemory(table, labels), self._options())
            self._check_first_fit(model, table)
        return self._hold(Predictor(model))

    @honours_n_jobs
    def partial_fit(
        self,
        X: TableLike,
        y: ColumnLike,
        classes: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | None = None,
    ) -> Self:
        """Add rows to the model, and keep those that it has learnt.

        The first call fixes the model's plan, which is the columns' kinds and any bins, powers,
        weights and trees. Later calls only add to the counts. New classes and categories may arrive
        in any call, so `classes` is optional.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().partial_fit([[1.0]], ["b"]).partial_fit([[5.0]], ["a"]).classes_.tolist()
        ['a', 'b']
        """
        before = self._predictor.model.native("update") if hasattr(self, "_predictor") else None
        options = self._options()
        if before and (options.recipe != before.plan.recipe or options.kinds != self._fitted_kinds):
            raise MinriskError(
                "A parameter that shapes the plan, such as kinds, has changed since the first "
                "batch froze it. Set it back, or call fit to start again."
            )
        table_of = partial(table_for, self, before.plan) if before else as_table
        expected = () if classes is None else as_labels(classes).classes
        if is_dask(X):
            stream = stream_of(X, y, weights=sample_weight, groups=groups, table_of=table_of)
            model = fitting.update(before, InParts(stream), options, expected)
            if classes is not None:
                known = before.classes if before else ()
                _require_among(model.classes, expected + known)
        else:
            table = table_of(X)
            if before:
                table = on_training_clock(before, self._predictor.reading, table)
            labels = with_groups(training_labels(self, y, sample_weight, table.n_rows), groups)
            if classes is not None:
                _require_among(labels.classes, expected)
            model = fitting.update(before, InMemory(table, labels), options, expected)
            if before is None:
                self._check_first_fit(model, table)
        if before is None:
            return self._hold(Predictor(model))
        _warn_if_refit_fell_due(before, model)
        return self._hold(replace(self._predictor, model=model))

    def merge(self, other: Self) -> Self:
        """Return a new model that has learnt the rows of both models.

        The two must have the same plan, which `empty_copy` ensures.

        >>> from minrisk import NaiveBayes
        >>> one, two = (NaiveBayes().partial_fit([[x]], [y]) for x, y in [(1, "a"), (5, "b")])
        >>> one.merge(two).class_count_.tolist()
        [1.0, 1.0]
        """
        if type(other) is not type(self):
            raise MinriskError(
                f"A {type(self).__name__} cannot be merged with a {type(other).__name__}. "
                "Give two models of the same type."
            )
        merged = fitting.merge(self._fitted, other._fitted)
        _warn_if_refit_fell_due(self._fitted, merged)
        return self._clone_with(merged)

    def empty_copy(self) -> Self:
        """Return a model with the same plan and no rows, to learn other rows for a `merge`.

        >>> from minrisk import NaiveBayes
        >>> first = NaiveBayes(kinds="kernel").fit([[1], [5]], ["a", "b"])
        >>> first.merge(first.empty_copy().partial_fit([[2]], ["a"])).class_count_.tolist()
        [2.0, 1.0]
        """
        return self._clone_with(fitting.emptied(self._fitted))

    @lazy_on_dask
    @honours_n_jobs
    def predict(self, X: TableLike, priors: PriorsLike | None = None) -> Array:
        """Return the most probable class of each row, [rows]. `priors` is as for `predict_proba`.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).predict([[2], [5]])
        array([0, 1])
        """
        model = self._fitted
        classes: Array = self.classes_
        return classes[model.most_probable(self._table_of(X), priors)]

    @lazy_on_dask
    @honours_n_jobs
    def predict_proba(self, X: TableLike, priors: PriorsLike | None = None) -> Floats:
        """Return p(class | row), which is proportional to p(class) p(row | class): [rows, classes].

        `priors` replaces p(class) for this call, if the classes' shares differ from training's.

        >>> from minrisk import NaiveBayes
        >>> model = NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.predict_proba([[3]], priors={0: 0.9, 1: 0.1}).round(3)
        array([[0.9, 0.1]])
        """
        model = self._fitted
        return model.probabilities(self._table_of(X), priors)

    @lazy_on_dask
    @honours_n_jobs
    def predict_log_proba(self, X: TableLike, priors: PriorsLike | None = None) -> Floats:
        """Return the logarithm of `predict_proba`, which is exact even where that rounds to 0.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).predict_log_proba([[503]]).round()
        array([[-2000.,     0.]])
        """
        model = self._fitted
        return model.log_probabilities(self._table_of(X), priors)

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Return the accuracy of `predict`.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).score([[2], [5]], [0, 0])
        0.5
        """
        if is_dask(X):
            return score_on_dask(self, X, y, sample_weight)
        return float(super().score(X, y, sample_weight))

    @honours_n_jobs
    def explain(self, X: TableLike, priors: PriorsLike | None = None) -> Explanation:
        """Return each column's evidence [rows, columns, classes], and the `prior` that it adds to.

        The evidence is a column's log-likelihood, or for the default model its Shapley value.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).explain([[2]]).evidence.round(6)
        array([[[ 2., -2.]]])
        """
        model = self._fitted
        return explain(model, self._table_of(X), model.log_prior(priors), source=X)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file, which `minrisk.load` reads. That function has an example.

        The file is written whole or not at all. An existing file is replaced only if it is empty or
        another model file, or if `force` is true.
        """
        save(predictor_of(self), path, force=force)

    @property
    def kinds_(self) -> dict[str | int, str]:
        """Each column's kind, by name, or by position if the columns have no names."""
        plan = self._fitted.plan
        return dict(zip(plan.keys, plan.kinds))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the mean absolute Shapley values of typical rows, [columns]."""
        model = self._fitted
        sizes = np.zeros(len(model.plan.kinds))
        importance = Shapley(TypicalRows(model)).importance
        sizes[list(importance)] = list(importance.values())
        return ratio(sizes, sizes.sum())

    @property
    def class_prior_(self) -> Floats:
        """The prior probability of each class, [classes]."""
        return self._fitted.prior.copy()

    @property
    def class_count_(self) -> Floats:
        """The weight of each class's training rows, [classes]."""
        return self._fitted.summary.totals.copy()

    @property
    def refit_due_(self) -> bool:
        """Whether the model has outgrown the plan of its first rows, and should be fitted anew."""
        return self._fitted.refit_reason is not None

    @property
    def _fitted(self) -> Model:
        return predictor_of(self).model.native("terms")

    def _check_first_fit(self, model: Model, table: Table) -> None:
        """Warn of any problem that the first rows show."""
        for notice in training_notices(model, table, self.kinds):
            warn(notice)

    def _table_of(self, X: TableLike) -> Table:
        """Return the rows to predict, and warn of columns that are unlike those of training."""
        table = table_for(self, self._fitted.plan, X)
        table = on_training_clock(self._fitted, self._predictor.reading, table)
        for notice in prediction_notices(self._fitted, table):
            warn(notice)
        return table

    def _hold(self, predictor: Predictor) -> Self:
        """Become the fitted model, and set the attributes that scikit-learn expects of one."""
        plan = predictor.model.plan
        self._predictor = predictor
        self._fitted_kinds = deepcopy(self.kinds)
        self.classes_ = label_array(predictor.model.classes)
        record_columns(self, plan.names, len(plan.kinds))
        return self

    def _clone_with(self, model: Model) -> Self:
        """Return an estimator like this one around a model of other rows."""
        twin: Self = clone(self)
        return twin._hold(replace(self._predictor, model=model, stored_ledger=None))

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with the model as its file, which later releases open."""
        state = dict(vars(self))
        if "_predictor" in state:
            # No file holds half a surrogate pair, so a model with such text is pickled as it is.
            with suppress(UnicodeError):
                state["_file"] = to_bytes(self._predictor)
                del state["_predictor"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded_classifier(type(self), state)
        if "_file" in state:
            state["_predictor"] = from_bytes(state.pop("_file"))
        self.__dict__.update(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.input_tags.positive_only = self.kinds in ("multinomial", "poisson")
        return tags


def predictor_of(estimator: BayesEstimator) -> Predictor:
    """Return what the estimator's model file would hold. It must be fitted."""
    if not hasattr(estimator, "_predictor"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")
    return estimator._predictor


def restore(estimator: BayesEstimator, predictor: Predictor) -> None:
    """Make the estimator the fitted model of a file, without that file's decision rule."""
    estimator._hold(replace(predictor, rule=None, wrapper=None))


def _require_among(found: tuple[Label, ...], expected: tuple[Label, ...]) -> None:
    """Refuse any label that is not among the expected classes."""
    if others := set(found) - set(expected):
        raise MinriskError(
            f"y holds {listed(others)}, which `classes` lacks. Add it, or leave `classes` out."
        )


def _warn_if_refit_fell_due(before: Model, after: Model) -> None:
    """Warn if the added rows have made the model outgrow its plan."""
    if after.refit_reason and not before.refit_reason:
        warn(Notice("refit-due", reason=after.refit_reason))
