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

from minrisk.arrays import Array, Floats, ratio
from minrisk.distributed.frames import is_dask, stream_of
from minrisk.errors import MinriskError, listed
from minrisk.estimators.clocks import on_training_clock
from minrisk.estimators.inputs import (
    lazy_on_dask,
    on_own_threads,
    record_columns,
    score_on_dask,
    table_for,
    training_labels,
)
from minrisk.estimators.surprises import against_training, in_training
from minrisk.explaining.effects import importances
from minrisk.explaining.shapley import Shapley
from minrisk.explaining.typical import Typical
from minrisk.models.explanation import explain
from minrisk.models.model import Model
from minrisk.monitoring.ledger import Ledger
from minrisk.monitoring.reference import Baseline
from minrisk.notices import Notice, warn
from minrisk.reading.kinds import Kinds
from minrisk.reading.rules import ReadingRules
from minrisk.storage.model_file import Saved, from_bytes, save, to_bytes
from minrisk.tables.frames import as_table
from minrisk.tables.groups import with_groups
from minrisk.tables.labels import Label, as_labels, label_array
from minrisk.tables.table import Table
from minrisk.training import fitting
from minrisk.training.fitting import Options
from minrisk.training.streaming import fit_stream, update_stream
from minrisk.workflows.explanation import Explanation, shown


class BayesEstimator(ClassifierMixin, BaseEstimator):
    """A subclass gives its parameters, and turns them into `Options`."""

    kinds: Kinds
    priors: Any
    n_jobs: int | None
    _model: Model
    _target: str | None = None
    _reading: ReadingRules | None = None
    _positive: Label | None = None
    _baseline: Baseline | None = None
    _ledger: Ledger | None = None

    def _options(self) -> Options:
        raise NotImplementedError

    @on_own_threads
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from X[rows, columns] and y[rows], forgetting any earlier rows.

        X is a pandas, Polars, Arrow or Dask table, an array, nested lists or a sparse matrix.
        A weight of k equals k copies of the row. `groups[rows]` says whose each row is, so that the
        default model judges its terms on other groups. The textbook models judge nothing.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[1.0, "red"], [5.0, "blue"]], ["a", "b"]).kinds_
        {0: 'gaussian', 1: 'categorical'}
        """
        if is_dask(X):
            model = fit_stream(stream_of(X, y, sample_weight, as_table, groups), self._options())
        else:
            table = as_table(X)
            labels = with_groups(training_labels(self, y, sample_weight, table.n_rows), groups)
            model = self._first_fitted(fitting.fit(table, labels, self._options()), table)
        return self._restore(Saved(model))

    @on_own_threads
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Add rows. The first call freezes the plan: kinds, and any bins, powers and weights.

        New classes and categories may arrive in any call, so `classes` is optional.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().partial_fit([[1.0]], ["b"]).partial_fit([[5.0]], ["a"]).classes_.tolist()
        ['a', 'b']
        """
        model, options = getattr(self, "_model", None), self._options()
        if model and (options.recipe, options.kinds) != (model.plan.recipe, self._fitted_kinds):
            raise MinriskError(
                "A parameter that shapes the plan, such as kinds, has changed since the first "
                "batch froze it. Set it back, or call fit to start again."
            )
        table_of = partial(table_for, self, model.plan) if model else as_table
        expected = () if classes is None else as_labels(classes).classes
        if is_dask(X):
            updated = update_stream(
                model, stream_of(X, y, sample_weight, table_of, groups), options, expected
            )
            if classes is not None:
                _require_among(updated.classes, expected + (model.classes if model else ()))
            return self._adopt(_grown(model, updated) if model else updated)
        table = on_training_clock(model, self._reading, table_of(X)) if model else table_of(X)
        labels = with_groups(training_labels(self, y, sample_weight, table.n_rows), groups)
        if classes is not None:
            _require_among(labels.classes, expected)
        updated = fitting.update(model, table, labels, options, expected)
        return self._adopt(_grown(model, updated) if model else self._first_fitted(updated, table))

    def merge(self, other: Self) -> Self:
        """A new model of both models' rows. Their plans must be equal: see `empty_copy`.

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
        return self._sibling(_grown(self._fitted, fitting.merge(self._fitted, other._fitted)))

    def empty_copy(self) -> Self:
        """A model with this one's plan and no rows, for a shard to `partial_fit` and `merge`.

        >>> from minrisk import NaiveBayes
        >>> first = NaiveBayes(kinds="kernel").fit([[1], [5]], ["a", "b"])
        >>> first.merge(first.empty_copy().partial_fit([[2]], ["a"])).class_count_.tolist()
        [2.0, 1.0]
        """
        return self._sibling(fitting.emptied(self._fitted))

    @lazy_on_dask
    @on_own_threads
    def predict(self, X: Any, priors: Any = None) -> Array:
        """The class with the highest posterior, [rows]. `priors` as for `predict_proba`.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).predict([[2], [5]])
        array([0, 1])
        """
        model = self._fitted
        classes: Array = self.classes_
        return classes[model.most_probable(self._checked(X), priors)]

    @lazy_on_dask
    @on_own_threads
    def predict_proba(self, X: Any, priors: Any = None) -> Floats:
        """p(class | row), proportional to p(class) p(row | class): [rows, classes].

        `priors` replaces p(class) for this call, for when the live class mix is not training's.

        >>> from minrisk import NaiveBayes
        >>> model = NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.predict_proba([[3]], priors={0: 0.9, 1: 0.1}).round(3)
        array([[0.9, 0.1]])
        """
        model = self._fitted
        return model.probabilities(self._checked(X), priors)

    @lazy_on_dask
    @on_own_threads
    def predict_log_proba(self, X: Any, priors: Any = None) -> Floats:
        """The logarithm of `predict_proba`, exact even where that rounds to 0: [rows, classes].

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).predict_log_proba([[503]]).round()
        array([[-2000.,     0.]])
        """
        model = self._fitted
        return model.log_probabilities(self._checked(X), priors)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).score([[2], [5]], [0, 0])
        0.5
        """
        if is_dask(X):
            return score_on_dask(self, X, y, sample_weight)
        return float(super().score(X, y, sample_weight))

    @on_own_threads
    def explain(self, X: Any, priors: Any = None) -> Explanation:
        """The log prior, and each column's evidence [rows, columns, classes].

        They add up to the log-odds.

        >>> from minrisk import NaiveBayes
        >>> NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).explain([[2]]).evidence.round(6)
        array([[[ 2., -2.]]])
        """
        model = self._fitted
        return shown(explain(model, self._checked(X), priors), X)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file, whole or not at all. `minrisk.load` has an example.

        It replaces only an empty file or another model, unless `force` is true.
        """
        save(self._saved, path, force=force)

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
        sizes[list(model.plan.used_columns)] = importances(Shapley(Typical(model)))
        return ratio(sizes, sizes.sum())

    @property
    def class_prior_(self) -> Floats:
        """p(class), [classes]."""
        return self._fitted.prior.copy()

    @property
    def class_count_(self) -> Floats:
        """The weight of each class's training rows, [classes]."""
        return self._fitted.summary.totals.copy()

    @property
    def refit_due_(self) -> bool:
        """Whether the rows have outgrown what the first batch froze: bins, powers or weights."""
        return self._fitted.refit_reason is not None

    def _first_fitted(self, model: Model, table: Table) -> Model:
        for notice in in_training(model, table, self.kinds):
            warn(notice)
        return model

    def _checked(self, X: Any) -> Table:
        table = table_for(self, self._fitted.plan, X)
        table = on_training_clock(self._fitted, self._reading, table)
        for notice in against_training(self._fitted, table):
            warn(notice)
        return table

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self._fitted_kinds: Kinds = deepcopy(self.kinds)
        self.classes_ = label_array(model.classes)
        record_columns(self, model.plan.names, len(model.plan.kinds))
        return self

    @property
    def _saved(self) -> Saved:
        notes = self._target, self._reading, None, self._positive, self._baseline
        return Saved(self._fitted, None, *notes, ledger=self._ledger)

    def _restore(self, saved: Saved) -> Self:
        self._target, self._reading, self._positive = saved.target, saved.reading, saved.positive
        self._baseline, self._ledger = saved.baseline, saved.ledger
        return self._adopt(saved.model)

    def _sibling(self, model: Model) -> Self:
        sibling: Self = clone(self)
        return sibling._restore(replace(self._saved, model=model, ledger=None))

    def __getstate__(self) -> dict[str, Any]:
        """The fitted model pickles as its model file, which every later release opens."""
        filed = "_model", "_target", "_reading", "_baseline", "_ledger"
        state = {name: value for name, value in vars(self).items() if name not in filed}
        with suppress(NotFittedError, UnicodeError):  # no file holds half a surrogate pair
            return state | {"_file": to_bytes(self._saved)}
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_file" in state:
            saved = from_bytes(self.__dict__.pop("_file"))
            self._model, self._target, self._reading = saved.model, saved.target, saved.reading
            self._baseline, self._ledger = saved.baseline, saved.ledger

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.input_tags.positive_only = self.kinds in ("multinomial", "poisson")
        return tags


def _require_among(found: tuple[Label, ...], expected: tuple[Label, ...]) -> None:
    if others := set(found) - set(expected):
        raise MinriskError(
            f"y holds {listed(others)}, which `classes` lacks. Add it, or leave `classes` out."
        )


def _grown(before: Model, after: Model) -> Model:
    if after.refit_reason and not before.refit_reason:
        warn(Notice("refit-due", reason=after.refit_reason))
    return after
