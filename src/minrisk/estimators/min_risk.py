"""Least-cost decisions around any classifier that gives probabilities."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from minrisk.base.arrays import Array, ColumnLike, Floats, PriorsLike, TableLike
from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notice, warn
from minrisk.data.cluster import is_dask
from minrisk.data.reading.amounts import amounts_in
from minrisk.data.tables.labels import (
    Label,
    Labels,
    as_labels,
    priors_by_class,
    python_scalar,
    shares_of,
    sorted_classes,
)
from minrisk.decisions.costs import CostMapping, Costs, actions_of, as_costs, row_amounts
from minrisk.decisions.decide import Decision, decide, given_amounts, shift_priors
from minrisk.decisions.prices import Prices
from minrisk.decisions.rule import Cutoff
from minrisk.estimators.base import BayesEstimator, predictor_of
from minrisk.estimators.conventions import lazy_on_dask, score_on_dask, training_labels
from minrisk.estimators.old_pickles import upgraded_cutoff
from minrisk.estimators.wrapping import assumed_prior, routed_to_fit, router_of
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.metrics.outcomes import Choices, count_outcomes
from minrisk.explaining.explanation import Explanation
from minrisk.models.plans import Settings
from minrisk.predictor.predictor import Predictor, Wrapper
from minrisk.predictor.storage.model_file import save


def _inner_has(method: str) -> Callable[[Any], bool]:
    """Return a check of whether the estimator inside a wrapper has this method."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class MinRiskClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A wrapper that makes any classifier predict the action of least expected cost.

    `predict` returns the action a with the least sum over classes c of p(c | row) cost(c, a). The
    costs are read when predicting, so `set_params` can change them without a new fit.

    Args:
        estimator: Any classifier with `predict_proba`. A clone of it is fitted.
        costs: `Costs`, or a mapping `{(true class, action): cost}`. Without costs, every error
            costs 1. Any column that the costs name is taken from X.
        priors: Each class's share of the rows to predict, if it differs from that in training.
        positive, threshold: In place of costs, predict the class `positive` wherever its
            probability is at least `threshold`.

    >>> from minrisk import NaiveBayes
    >>> X, y = [[0], [2], [4], [6]], ["good", "good", "bad", "bad"]
    >>> model = MinRiskClassifier(NaiveBayes(), costs=Costs({("bad", "good"): 5})).fit(X, y)
    >>> model.predict([[2.0], [2.8]]).tolist(), model.estimator_.predict([[2.8]]).tolist()
    (['good', 'bad'], ['good'])
    """

    # The threshold that `minrisk train` tested, with its promise, until the model learns more.
    _promised: Cutoff | None
    # The weight of each class's training rows.
    _class_totals: dict[Label, float]

    def __init__(
        self,
        estimator: BaseEstimator,
        costs: Costs | CostMapping | None = None,
        priors: PriorsLike | None = None,
        *,
        positive: Label | None = None,
        threshold: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.priors = priors
        self.positive = positive
        self.threshold = threshold

    def fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit a clone of the estimator to X[rows, columns] and y[rows]."""
        if not hasattr(self.estimator, "predict_proba"):
            raise MinriskError(
                f"{type(self.estimator).__name__} gives no probabilities. Wrap it in "
                "scikit-learn's CalibratedClassifierCV."
            )
        labels = self._labels_in(X, y, sample_weight)
        if labels.n_classes > 1:  # with fewer, the estimator's own refusal is the clearer one
            self._check_rule(labels.classes)
            formulas = row_amounts(as_costs(self.costs))
            _warn_of_scaled_amounts(amounts_in(X, formulas, len(labels.codes)))
        arguments = _weight_argument(sample_weight) | routed_to_fit(self, fit_params)
        fitted = clone(self.estimator).fit(X, y, **arguments)
        if is_dask(X):
            self._check_rule(tuple(map(python_scalar, fitted.classes_)))
        return self._hold(fitted, _add_class_totals({}, labels))

    @available_if(_inner_has("partial_fit"))
    def partial_fit(
        self,
        X: TableLike,
        y: ColumnLike,
        classes: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> Self:
        """Add rows to the estimator. A class that the costs or priors do not cover is refused."""
        labels = self._labels_in(X, y, sample_weight)
        announced = () if classes is None else as_labels(classes).classes
        self._check_new_classes(labels.classes + announced)
        inner = self.estimator_ if hasattr(self, "estimator_") else clone(self.estimator)
        if is_dask(X):
            inner = copy(inner)  # the classes show only afterwards, and may then be refused
        inner.partial_fit(X, y, classes=classes, **_weight_argument(sample_weight))
        self._check_new_classes(tuple(map(python_scalar, inner.classes_)))
        self._warn_of_withdrawal()
        earlier_totals = getattr(self, "_class_totals", {})
        return self._hold(inner, _add_class_totals(earlier_totals, labels))

    @available_if(_inner_has("merge"))
    def merge(self, other: Self) -> Self:
        """Return a new model of the rows of both. Their plans, costs and priors must be equal."""
        check_is_fitted(self)
        if not isinstance(other, MinRiskClassifier) or self._rule() != other._rule():
            raise MinriskError(
                "These models cannot be merged: their costs, thresholds or priors "
                "differ. Give both the same."
            )
        merged: Self = clone(self)
        merged._hold(self.estimator_.merge(other.estimator_), class_totals={})
        promising = self if self.promise_ else other
        promising._warn_of_withdrawal()
        return merged

    @available_if(_inner_has("empty_copy"))
    def empty_copy(self) -> Self:
        """Return a model with the same plan and rule and no rows, for a later `merge`."""
        check_is_fitted(self)
        empty: Self = clone(self)
        return empty._hold(self.estimator_.empty_copy(), class_totals={})

    def predict_proba(self, X: TableLike, priors: PriorsLike | None = None) -> Floats:
        """Return the estimator's probabilities [rows, classes], adjusted to any `priors`."""
        check_is_fitted(self)
        priors = self.priors if priors is None else priors
        if isinstance(self.estimator_, BayesEstimator):
            return self.estimator_.predict_proba(X, priors)
        posterior = np.asarray(self.estimator_.predict_proba(X))
        if priors is None:
            return posterior
        return shift_priors(posterior, self._trained_prior(), shares_of(priors, self._labels()))

    def predict_log_proba(self, X: TableLike, priors: PriorsLike | None = None) -> Floats:
        """Return the logarithm of `predict_proba`, [rows, classes]."""
        check_is_fitted(self)
        if isinstance(self.estimator_, BayesEstimator):
            return self.estimator_.predict_log_proba(X, self.priors if priors is None else priors)
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, priors))

    def decide(self, X: TableLike, priors: PriorsLike | None = None) -> Decision:
        """Return each row's action, its risk and whether it is rejected: see `minrisk.decide`."""
        posterior = self.predict_proba(X, priors)
        cutoff = self._cutoff()
        if cutoff is None:
            return decide(posterior, self.classes_, self.costs, data=self._cost_data(X))
        if cutoff.promise and priors is not None:
            warn(Notice("promise-void", promise=cutoff.promise))
        return cutoff.apply(posterior, self._labels()).decision(can_reject=False)

    @lazy_on_dask
    def predict(self, X: TableLike, priors: PriorsLike | None = None) -> Array:
        """Return each row's action, or "undecided" where it is rejected: [rows]."""
        return self.decide(X, priors).action

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Return minus the mean cost of a row, so that a grid search minimises the cost.

        If the wrapper has `priors`, the rows are weighted to match them. Without costs, the score
        is the accuracy.
        """
        if is_dask(X) and isinstance(self.estimator, BayesEstimator):
            check_is_fitted(self)
            priors = None
            if self.costs is not None and self.priors is not None:
                priors = priors_by_class(self.priors, self._labels())
            return score_on_dask(self, X, y, sample_weight, priors)
        if self.costs is None:
            return float(super().score(X, y, sample_weight))
        decision = self.decide(X)
        truth = as_labels(y, sample_weight, len(decision.action)).among(self._labels())
        if self.priors is not None:
            truth = truth.with_shares(shares_of(self.priors, truth.classes).tolist())
        costs = as_costs(self.costs)
        amounts = given_amounts(self._cost_data(X), costs, len(truth.codes))
        prices = Prices.of(costs, truth.classes, amounts)
        return -count_outcomes(truth, Choices.of(decision.action), prices).cost

    @available_if(_inner_has("explain"))
    def explain(self, X: TableLike, priors: PriorsLike | None = None) -> Explanation:
        """Return the estimator's explanation, adjusted to any `priors`."""
        check_is_fitted(self)
        priors = self.priors if priors is None else priors
        explanation: Explanation = self.estimator_.explain(X, priors)
        return explanation

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a model file with the costs and priors. The estimator must be one of minrisk's.

        An existing file is replaced only if it is empty or another model file, or if `force` is
        true.
        """
        check_is_fitted(self)
        if not isinstance(self.estimator_, BayesEstimator):
            raise MinriskError(
                f"A model file cannot hold a {type(self.estimator_).__name__}, only minrisk's "
                "own models. Store this one with that library's tools."
            )
        predictor = predictor_of(self.estimator_)
        model = predictor.model
        if self.priors is not None:
            priors = tuple(priors_by_class(self.priors, model.classes).items())
            model = replace(model, settings=Settings(model.settings.smoothing, priors))
        costs = None if self.costs is None else as_costs(self.costs)
        rule = self._cutoff() or costs
        wrapper = Wrapper(has_priors=self.priors is not None)
        save(replace(predictor, model=model, rule=rule, wrapper=wrapper), path, force=force)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the router by which `fit` passes on the metadata that the estimator requests."""
        return router_of(self, super().get_metadata_routing())

    @property
    def feature_importances_(self) -> Floats:
        """The estimator's importances, if it has any."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.feature_importances_)

    @property
    def promise_(self) -> str | None:
        """The promise that `train` made for the threshold, or None once the model has changed."""
        check_is_fitted(self)
        cutoff = self._cutoff()
        return str(cutoff.promise) if cutoff and cutoff.promise else None

    def _labels_in(self, X: TableLike, y: ColumnLike, weights: ColumnLike | None) -> Labels:
        """Return the checked labels. On Dask there are none, as they stay with the workers."""
        if not is_dask(X):
            return training_labels(self, y, weights, None)
        if not isinstance(self.estimator, BayesEstimator):
            raise MinriskError(
                f"A {type(self.estimator).__name__} cannot be fitted on Dask, only minrisk's own "
                "models. Call compute() on X and y."
            )
        return as_labels([])

    def _cost_data(self, X: TableLike) -> TableLike | dict[str, ColumnLike] | None:
        """Return the rows if the costs name columns. An array gets the names of training."""
        if not row_amounts(as_costs(self.costs)):
            return None
        if isinstance(X, np.ndarray) and hasattr(self, "feature_names_in_"):
            return dict(zip(self.feature_names_in_, X.T))
        return X

    def _check_rule(self, classes: tuple[Label, ...]) -> None:
        """Refuse costs or priors that do not fit these classes."""
        actions_of(as_costs(self.costs), classes)
        if self.priors is not None:
            shares_of(self.priors, classes)

    def _check_new_classes(self, classes: tuple[Label, ...]) -> None:
        """Refuse classes that would leave the model unable to decide.

        A model that cannot decide yet, as it is unfitted or lacks a class, may learn any.
        """
        try:
            self._check_rule(self._labels())
        except (AttributeError, MinriskError):
            return
        self._check_rule(sorted_classes({*self._labels(), *classes}))

    def _cutoff(self) -> Cutoff | None:
        """Return the threshold rule, if any. It has its promise only while it is as tested."""
        if self.threshold is None and self.positive is None:
            return None
        if self.threshold is None or self.costs is not None:
            raise MinriskError("Give either costs, or a threshold with its positive class.")
        positive = find_positive(self._labels(), self.positive, needed_for="A threshold")
        assert positive is not None
        cutoff = Cutoff(positive, python_scalar(self.threshold))
        cutoff.check(self._labels())
        promised = self._promised
        if promised is None or self.priors is not None:
            return cutoff
        is_as_tested = cutoff == Cutoff(promised.positive, promised.threshold)
        return promised if is_as_tested else cutoff

    def _warn_of_withdrawal(self) -> None:
        if hasattr(self, "estimator_") and self.promise_:
            warn(Notice("promise-withdrawn", promise=self.promise_))

    def _labels(self) -> tuple[Label, ...]:
        return tuple(map(python_scalar, self.classes_))

    def _rule(self) -> object:
        """Return all that decides apart from the estimator, in a form that can be compared."""
        priors = None if self.priors is None else priors_by_class(self.priors, self._labels())
        return as_costs(self.costs), priors, self.positive, self.threshold

    def _trained_prior(self) -> Floats:
        """Return the priors that the estimator assumes, or else the classes' training shares."""
        assumed = assumed_prior(self.estimator_)
        if assumed is not None:
            return assumed
        totals = np.array([self._class_totals.get(label, 0.0) for label in self._labels()])
        return np.asarray(totals / totals.sum())

    def _hold(self, fitted: Any, class_totals: dict[Label, float]) -> Self:
        """Wrap a fitted estimator, and copy the attributes that scikit-learn expects."""
        self.estimator_ = fitted
        self._promised = None
        self._class_totals = class_totals
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
            elif hasattr(self, name):
                delattr(self, name)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with a promised threshold as values that name no module."""
        state = dict(vars(self))
        if state.get("_promised"):
            state["_promised"] = msgspec.to_builtins(self._promised)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if state.get("_promised"):
            self._promised = msgspec.convert(upgraded_cutoff(state["_promised"]), Cutoff)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.input_tags = copy(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
        return tags


def with_saved_rule(fitted: BayesEstimator, predictor: Predictor) -> MinRiskClassifier:
    """Return the fitted model of a file, wrapped in that file's costs, threshold and priors."""
    has_priors = predictor.wrapper is not None and predictor.wrapper.has_priors
    priors = fitted.priors if has_priors else None
    wrapper = MinRiskClassifier(clone(fitted), costs=predictor.costs, priors=priors)
    wrapper._hold(fitted, class_totals={})
    if cutoff := predictor.cutoff:
        wrapper.set_params(positive=cutoff.positive, threshold=cutoff.threshold)
        wrapper._promised = cutoff
    return wrapper


def _warn_of_scaled_amounts(amounts: dict[str, Floats]) -> None:
    """Warn of standardised columns of amounts, whose names a scaler in a pipeline has kept."""
    for name, values in amounts.items():
        if abs(values.mean()) < 1e-6 and abs(values.std() - 1) < 1e-3:
            warn(Notice("scaled-amounts", name))


def _add_class_totals(totals: dict[Label, float], labels: Labels) -> dict[Label, float]:
    """Return the totals with the weight of each class's new rows added."""
    added = dict(totals)
    for label, weight in zip(labels.classes, labels.totals().tolist()):
        added[label] = added.get(label, 0.0) + weight
    return added


def _weight_argument(sample_weight: ColumnLike | None) -> dict[str, Any]:
    """Return the weights as a keyword if there are any, since not every estimator takes them."""
    return {} if sample_weight is None else {"sample_weight": sample_weight}
