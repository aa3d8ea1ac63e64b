"""Least-cost decisions around any classifier that gives probabilities."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from minrisk.arrays import Array, Floats
from minrisk.decisions.costs import Costs, actions_of, as_costs, row_amounts
from minrisk.decisions.decide import Decision, decide, given_amounts, shift_priors
from minrisk.decisions.prices import Prices
from minrisk.decisions.rule import Cutoff
from minrisk.distributed.frames import is_dask
from minrisk.errors import MinriskError
from minrisk.estimators.base import BayesEstimator
from minrisk.estimators.inputs import lazy_on_dask, score_on_dask, training_labels
from minrisk.estimators.wrapping import (
    assumed_prior,
    routed_to_fit,
    router_of,
    warn_of_scaled_amounts,
)
from minrisk.evaluation.outcomes import Choices, count_outcomes
from minrisk.evaluation.truth import find_positive
from minrisk.models.plan import Settings
from minrisk.notices import Notice, warn
from minrisk.reading.amounts import amounts_in
from minrisk.storage.model_file import Wrapper, save
from minrisk.storage.upgrades import promise_from_words
from minrisk.tables.labels import Label, Labels, as_labels, plain, sorted_classes
from minrisk.tables.priors import priors_by_class, shares_of
from minrisk.workflows.explanation import Explanation


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class MinRiskClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier whose `predict` is the action a with the least sum_c p(c | row) cost(c, a).

    Args:
        estimator: Any classifier with `predict_proba`. A clone of it is fitted.
        costs: `Costs`, or a mapping of them. Without them every error costs 1. The columns that
            they name are taken from X.
        priors: The live class mix, where it differs from training's.
        positive, threshold: In place of costs, flag this class from this probability on.

    The rule is read when predicting, so `set_params` changes it without a refit.

    >>> from minrisk import NaiveBayes
    >>> X, y = [[0], [2], [4], [6]], ["good", "good", "bad", "bad"]
    >>> model = MinRiskClassifier(NaiveBayes(), costs=Costs({("bad", "good"): 5})).fit(X, y)
    >>> model.predict([[2.0], [2.8]]).tolist(), model.estimator_.predict([[2.8]]).tolist()
    (['good', 'bad'], ['good'])
    """

    def __init__(
        self,
        estimator: Any,
        costs: Costs | None = None,
        priors: Any = None,
        *,
        positive: Any = None,
        threshold: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.priors = priors
        self.positive = positive
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a clone of the estimator to X[rows, columns] and y[rows]."""
        if not hasattr(self.estimator, "predict_proba"):
            raise MinriskError(
                f"{type(self.estimator).__name__} gives no probabilities. Wrap it in "
                "scikit-learn's CalibratedClassifierCV."
            )
        labels = self._labels_in(X, y, sample_weight)
        if labels.n_classes > 1:  # with fewer, the estimator's own refusal is the clearer one
            self._check_rule(labels.classes)
            warn_of_scaled_amounts(
                amounts_in(X, row_amounts(as_costs(self.costs)), len(labels.codes))
            )
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        fitted = clone(self.estimator).fit(X, y, **weights | routed_to_fit(self, fit_params))
        if is_dask(X):
            self._check_rule(tuple(map(plain, fitted.classes_)))
        return self._adopt(fitted, _totals(labels))

    @available_if(_inner_has("partial_fit"))
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the estimator. A class that the costs or priors do not cover is refused."""
        labels = self._labels_in(X, y, sample_weight)
        self._admit(labels.classes + as_labels([] if classes is None else classes).classes)
        inner = self.estimator_ if hasattr(self, "estimator_") else clone(self.estimator)
        inner = copy(inner) if is_dask(X) else inner  # there the classes show only afterwards
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        inner.partial_fit(X, y, classes=classes, **weights)
        self._admit(tuple(map(plain, inner.classes_)))
        self._warn_of_withdrawal()
        return self._adopt(inner, _totals(labels), getattr(self, "_class_totals", {}))

    @available_if(_inner_has("merge"))
    def merge(self, other: Self) -> Self:
        """A new model of both models' rows. They have the same plan, costs and priors."""
        check_is_fitted(self)
        if not isinstance(other, MinRiskClassifier) or self._rule() != other._rule():
            raise MinriskError(
                "These models cannot be merged: their costs, thresholds or priors "
                "differ. Give both the same."
            )
        merged: Self = clone(self)
        merged._adopt(self.estimator_.merge(other.estimator_))
        (self if self.promise_ else other)._warn_of_withdrawal()
        return merged

    @available_if(_inner_has("empty_copy"))
    def empty_copy(self) -> Self:
        """A model with this one's plan and rule and no rows, for a shard to `partial_fit`."""
        check_is_fitted(self)
        empty: Self = clone(self)
        return empty._adopt(self.estimator_.empty_copy())

    def predict_proba(self, X: Any, priors: Any = None) -> Floats:
        """The estimator's posterior [rows, classes], under the live priors if there are any."""
        check_is_fitted(self)
        priors = self.priors if priors is None else priors
        if isinstance(self.estimator_, BayesEstimator):
            return self.estimator_.predict_proba(X, priors)
        posterior = np.asarray(self.estimator_.predict_proba(X))
        if priors is None:
            return posterior
        return shift_priors(posterior, self._trained_prior(), shares_of(priors, self._labels()))

    def predict_log_proba(self, X: Any, priors: Any = None) -> Floats:
        """The logarithm of `predict_proba`, [rows, classes]."""
        check_is_fitted(self)
        if isinstance(self.estimator_, BayesEstimator):
            return self.estimator_.predict_log_proba(X, self.priors if priors is None else priors)
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, priors))

    def decide(self, X: Any, priors: Any = None) -> Decision:
        """Each row's action, with its risk and whether it is rejected: see `minrisk.decide`."""
        posterior = self.predict_proba(X, priors)
        if (cutoff := self._cutoff()) is None:
            return decide(posterior, self.classes_, self.costs, data=self._cost_data(X))
        if cutoff.promise and priors is not None:
            warn(Notice("promise-void", promise=cutoff.promise))
        return cutoff.apply(posterior, self._labels()).decision(can_reject=False)

    @lazy_on_dask
    def predict(self, X: Any, priors: Any = None) -> Array:
        """Each row's action, or "undecided" where it is rejected: [rows]."""
        return self.decide(X, priors).action

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean cost of a row, so that a grid search minimises cost.

        The rows are weighted to `priors`, if given. Without costs it is the accuracy.
        """
        if is_dask(X) and isinstance(self.estimator, BayesEstimator):
            check_is_fitted(self)
            weighted = self.costs is not None and self.priors is not None
            shares = priors_by_class(self.priors, self._labels()) if weighted else None
            return score_on_dask(self, X, y, sample_weight, shares)
        if self.costs is None:
            return float(super().score(X, y, sample_weight))
        decision = self.decide(X)
        truth = as_labels(y, sample_weight, len(decision.action)).among(self._labels())
        if self.priors is not None:
            truth = truth.with_shares(shares_of(self.priors, truth.classes).tolist())
        costs, choices = as_costs(self.costs), Choices.of(decision.action)
        prices = Prices.of(
            costs, truth.classes, given_amounts(self._cost_data(X), costs, len(truth.codes))
        )
        return -count_outcomes(truth, choices, prices).cost

    @available_if(_inner_has("explain"))
    def explain(self, X: Any, priors: Any = None) -> Explanation:
        """The estimator's explanation, under the live priors if there are any."""
        check_is_fitted(self)
        explained: Explanation = self.estimator_.explain(
            X, self.priors if priors is None else priors
        )
        return explained

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one of minrisk's own models, with the costs and priors, to a model file.

        It replaces only an empty file or another model, unless `force` is true.
        """
        check_is_fitted(self)
        if not isinstance(self.estimator_, BayesEstimator):
            raise MinriskError(
                f"A model file cannot hold a {type(self.estimator_).__name__}, only minrisk's "
                "own models. Store this one with that library's tools."
            )
        model = self.estimator_._fitted
        if self.priors is not None:
            priors = tuple(priors_by_class(self.priors, model.classes).items())
            model = replace(model, settings=Settings(model.settings.smoothing, priors))
        rule = self._cutoff() or (None if self.costs is None else as_costs(self.costs))
        wrapper = Wrapper(has_priors=self.priors is not None)
        save(
            replace(self.estimator_._saved, model=model, rule=rule, wrapper=wrapper),
            path,
            force=force,
        )

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's metadata routing on, `fit` passes on what the estimator requests."""
        return router_of(self, super().get_metadata_routing())

    @property
    def feature_importances_(self) -> Floats:
        """The estimator's, if it has them."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.feature_importances_)

    @property
    def promise_(self) -> str | None:
        """What `minrisk train` promised of the threshold, while the model is as it was tested."""
        check_is_fitted(self)
        cutoff = self._cutoff()
        return str(cutoff.promise) if cutoff and cutoff.promise else None

    def _labels_in(self, X: Any, y: Any, weights: Any) -> Labels:
        """On Dask, none: the labels stay where they are, and our models count them."""
        if not is_dask(X):
            return training_labels(self, y, weights, None)
        if not isinstance(self.estimator, BayesEstimator):
            raise MinriskError(
                f"A {type(self.estimator).__name__} cannot be fitted on Dask, only minrisk's own "
                "models. Call compute() on X and y."
            )
        return as_labels([])

    def _cost_data(self, X: Any) -> Any:
        """An array's columns have the names that they had in training."""
        if not row_amounts(as_costs(self.costs)):
            return None
        is_bare = isinstance(X, np.ndarray) and hasattr(self, "feature_names_in_")
        return dict(zip(self.feature_names_in_, X.T)) if is_bare else X

    def _check_rule(self, classes: tuple[Label, ...]) -> None:
        actions_of(as_costs(self.costs), classes)
        if self.priors is not None:
            shares_of(self.priors, classes)

    def _admit(self, classes: tuple[Label, ...]) -> None:
        """Refuse what would leave a model unable to decide. One that cannot yet may learn on."""
        try:
            self._check_rule(self._labels())
        except (AttributeError, MinriskError):
            return
        self._check_rule(sorted_classes({*self._labels(), *classes}))

    def _cutoff(self) -> Cutoff | None:
        if self.threshold is None and self.positive is None:
            return None
        if self.threshold is None or self.costs is not None:
            raise MinriskError("Give either costs, or a threshold with its positive class.")
        positive = find_positive(self._labels(), self.positive, needed_for="A threshold")
        assert positive is not None
        cutoff = Cutoff(positive, plain(self.threshold))
        cutoff.check(self._labels())
        promised = msgspec.convert(self._promised, Cutoff) if self._promised else cutoff
        holds = self.priors is None and cutoff == Cutoff(promised.positive, promised.threshold)
        return promised if holds else cutoff

    def _warn_of_withdrawal(self) -> None:
        if hasattr(self, "estimator_") and self.promise_:
            warn(Notice("promise-withdrawn", promise=self.promise_))

    def _labels(self) -> tuple[Label, ...]:
        return tuple(map(plain, self.classes_))

    def _rule(self) -> object:
        priors = None if self.priors is None else priors_by_class(self.priors, self._labels())
        return as_costs(self.costs), priors, self.positive, self.threshold

    def _trained_prior(self) -> Floats:
        """What the estimator says that it assumes, or else the classes' shares in training."""
        if (assumed := assumed_prior(self.estimator_)) is not None:
            return assumed
        totals = np.array([self._class_totals.get(label, 0.0) for label in self._labels()])
        return np.asarray(totals / totals.sum())

    def _adopt(self, fitted: Any, *totals: dict[Label, float]) -> Self:
        self.estimator_ = fitted
        self._promised: object = None  # a `Cutoff`, as a dict so that its pickle names no module
        self._class_totals = {
            label: sum(part.get(label, 0.0) for part in totals) for label in set().union(*totals)
        }
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
            elif hasattr(self, name):
                delattr(self, name)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        promised = msgspec.to_builtins(state.get("_promised"))
        if promised and isinstance(promised["promise"], str):
            self._promised = promised | {"promise": promise_from_words(promised["promise"])}

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = copy(inner.input_tags)
        tags.non_deterministic = inner.non_deterministic
        if inner.classifier_tags is not None:
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
        return tags


def _totals(labels: Labels) -> dict[Label, float]:
    return dict(zip(labels.classes, labels.totals().tolist()))
