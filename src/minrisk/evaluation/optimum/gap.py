"""Measure how far a classifier is from the optimum of a known problem."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import stats

from minrisk.base import formatting
from minrisk.base.arrays import Array, ColumnLike, Floats, Integers, TableLike
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.data.tables.labels import python_scalar
from minrisk.decisions.costs import UNDECIDED, Costs, actions_of, as_costs
from minrisk.decisions.decide import as_posterior, decide
from minrisk.evaluation.intervals.estimate import LikeNumber
from minrisk.evaluation.metrics.outcomes import Choices
from minrisk.evaluation.optimum.problem import (
    Problem,
    check_count,
    check_seed,
    fresh_rows,
    training_rows,
)
from minrisk.evaluation.optimum.risk import Optimum, cost_matrix

# An excess under this share of the largest risk is rounding, and the action counts as a best one.
_ROUNDING = 1e-12


class Classifier(Protocol):
    """Anything that learns and predicts as scikit-learn's classifiers do."""

    def fit(self, X: Any, y: Any, /) -> object: ...

    def predict(self, X: Any, /) -> Any: ...


class Predictions(NamedTuple):
    """A classifier's actions [rows], and its probabilities [rows, classes] if it gives any."""

    actions: Array
    probabilities: TableLike | None


@dataclass(frozen=True)
class Gap(LikeNumber):
    """A classifier beside the optimum. With costs, read "cost" for "error".

    Attributes:
        value: The excess error, taken against the true posterior, and so never negative.
        low, high: Its 95% interval: over the training samples if there are repeats, and else over
            the test rows alone.
        error: The classifier's error, which is `optimum.value + value`.
        optimum: The least possible error.
        disagreement: The share of rows on which it does not take a best action.
        distance: The mean total variation distance of its probabilities from the true ones, or
            None if it gives none.
        n_train: The training rows.
        curve: The gap at each training size. The other attributes are for the largest.
    """

    value: float
    low: float
    high: float
    error: float
    optimum: Optimum
    disagreement: float
    distance: float | None
    n_train: int | None = None
    curve: tuple["Gap", ...] = field(default=(), repr=False)

    def __repr__(self) -> str:
        error = formatting.number(self.error, digits=4)
        least = formatting.number(self.optimum.value, digits=4)
        gap, low, high = (formatting.number(x, digits=2) for x in (self.value, self.low, self.high))
        return (
            f"An error of {error}, which is {gap} ({low} to {high}) above the least possible, "
            f"{least}."
        )


def gap_to_optimum(
    estimator: Classifier,
    problem: Problem,
    n_train: int | Sequence[int] = 5000,
    seed: int = 0,
    *,
    costs: Costs | None = None,
    repeats: int = 1,
    n_test: int = 100_000,
) -> Gap:
    """Fit copies of a classifier to samples of a problem, and return its gap on fresh rows.

    The gap is E[risk(its action | x) - min_a risk(a | x)].

    Args:
        estimator: Anything with `fit(X, y)` and `predict(X)`. With costs, its `predict_proba`
            decides, unless it has a `decide` method of its own.
        n_train: One size, or several for a learning curve. The same seed gives all classifiers
            the same samples.

    >>> from minrisk import GaussianBayes
    >>> gap = gap_to_optimum(GaussianBayes(), Problem.named("flowers"), n_train=[50, 5000])
    >>> gap.value < 0.001 < gap.curve[0].value
    True
    """
    _check_problem(problem)
    can_learn = hasattr(estimator, "fit") and hasattr(estimator, "predict")
    if isinstance(estimator, type) or not can_learn:
        raise MinriskError(
            f"{quote(estimator)} is not a classifier. Give an object with fit and predict."
        )
    given_sizes = np.ravel(n_train).tolist() or [n_train]  # an empty list is refused as a size
    sizes = sorted({check_count(size, "n_train", least=2) for size in given_sizes})
    repeats = check_count(repeats, "repeats")
    seed = check_seed(seed)
    X, _ = fresh_rows(problem, check_count(n_test, "n_test", least=2), seed)
    posterior = problem.posterior(X)
    curve = []
    for size in sizes:
        gaps = []
        for repeat in range(repeats):
            fitted = fitted_copy(estimator, problem, n=size, seed=seed, repeat=repeat)
            predictions = predictions_of(fitted, problem, X.copy(), costs)
            gaps.append(_measure(problem, posterior, predictions, costs))
        curve.append(replace(_pool_repeats(gaps), n_train=size))
    return replace(curve[-1], curve=tuple(curve))


def gap_of_predictions(
    problem: Problem,
    X: TableLike,
    predicted: ColumnLike,
    proba: TableLike | None = None,
    *,
    costs: Costs | None = None,
) -> Gap:
    """Return the gap of a classifier that ran elsewhere.

    Args:
        X: [rows, columns], sampled from the problem.
        predicted: [rows], the classifier's decisions.
        proba: [rows, classes], its probabilities if it has any.

    >>> problem = Problem.named("xor")
    >>> X, _ = problem.sample(1000, seed=1)
    >>> gap_of_predictions(problem, X, problem.predict(X)).value
    0.0
    """
    _check_problem(problem)
    predictions = Predictions(np.asarray(predicted, object), proba)
    return _measure(problem, problem.posterior(X), predictions, costs)


def fitted_copy(
    estimator: Classifier, problem: Problem, *, n: int, seed: int, repeat: int = 0
) -> Classifier:
    """Return a copy of the estimator that is fitted to a training sample of n rows."""
    model = copy.deepcopy(estimator)
    X, y = training_rows(problem, n, seed, repeat)
    model.fit(X, y)
    return model


def predictions_of(
    model: Classifier, problem: Problem, X: Floats, costs: Costs | None
) -> Predictions:
    """Return a fitted model's predictions, with the classes in the problem's order."""
    if not hasattr(model, "predict_proba"):
        return Predictions(np.ravel(model.predict(X)), probabilities=None)
    # A small sample may have lacked a class.
    learnt = [python_scalar(label) for label in getattr(model, "classes_", problem.classes)]
    columns = [problem.classes.index(label) for label in learnt]
    probabilities = np.zeros((len(X), len(problem.classes)))
    probabilities[:, columns] = as_posterior(model.predict_proba(X), learnt)
    if costs is None or hasattr(model, "decide"):
        return Predictions(np.ravel(model.predict(X)), probabilities)
    return Predictions(decide(probabilities, problem.classes, costs).action, probabilities)


def _check_problem(problem: object) -> None:
    """Refuse anything but a `Problem`."""
    if not isinstance(problem, Problem):
        raise MinriskError(
            f"The problem is {quote(problem)}. Give a Problem, such as Problem.named('xor')."
        )


def _measure(
    problem: Problem, posterior: Floats, predictions: Predictions, costs: Costs | None
) -> Gap:
    """Return the gap of predictions for rows whose true posterior is [rows, classes]."""
    actions, probabilities = predictions
    n = len(posterior)
    if probabilities is not None:
        probabilities = as_posterior(probabilities, problem.classes)
    if actions.shape != (n,) or n < 2 or (probabilities is not None and len(probabilities) != n):
        raise MinriskError(
            f"There are {n:,} rows, and predictions of the shape {actions.shape}. Give "
            "one for each of at least two rows."
        )
    risks = posterior @ cost_matrix(as_costs(costs), problem.classes)
    taken = _positions_of(actions, problem, as_costs(costs))
    excess = risks[np.arange(n), taken] - risks.min(axis=1)
    distance = None
    if probabilities is not None:
        distance = float(np.abs(probabilities - posterior).sum(axis=1).mean() / 2)
    disagreement = float(np.mean(excess > _ROUNDING * np.abs(risks).max()))
    gap = _mean_gap(excess, problem.bayes_error(costs), disagreement, distance)
    if disagreement:
        return gap
    # With no worse action there is no variance. By the rule of three, 3 rows in n may have one.
    largest_excess = float(np.ptp(risks, axis=1).max())
    return replace(gap, high=min(3 / n, 1.0) * largest_excess)


def _positions_of(actions: Array, problem: Problem, costs: Costs) -> Integers:
    """Return the column of the cost matrix that belongs to each row's action."""
    offered = list(actions_of(costs, problem.classes))
    if costs.reject is not None:
        offered.append(UNDECIDED)
    choices = Choices.of(actions)
    for action in choices.actions:
        if action not in offered:
            raise MinriskError(
                f"The predictions hold {quote(action)}, which is not an action here. "
                f"{suggest(action, offered)}"
            )
    positions = np.array([offered.index(action) for action in choices.actions])
    return np.asarray(positions[choices.codes])


def _mean_gap(excess: Floats, optimum: Optimum, disagreement: float, distance: float | None) -> Gap:
    """Return the mean of the excess risks, with Student's 95% interval."""
    n = len(excess)
    mean = float(excess.mean())
    margin = float(stats.t.ppf(0.975, n - 1) * excess.std(ddof=1)) / math.sqrt(n)
    return Gap(
        value=mean,
        low=max(mean - margin, 0.0),
        high=mean + margin,
        error=optimum.value + mean,
        optimum=optimum,
        disagreement=disagreement,
        distance=distance,
    )


def _pool_repeats(gaps: list[Gap]) -> Gap:
    """Return one gap from the repeats at one training size.

    The repeats share their test rows, so the variance from those adds to that between them.
    """
    if len(gaps) == 1:
        return gaps[0]
    distances = [gap.distance for gap in gaps if gap.distance is not None]
    pooled = _mean_gap(
        np.array([gap.value for gap in gaps]),
        gaps[0].optimum,
        disagreement=float(np.mean([gap.disagreement for gap in gaps])),
        distance=float(np.mean(distances)) if distances else None,
    )
    training_margin = pooled.high - pooled.value
    test_margin = np.mean([gap.high - gap.value for gap in gaps])
    margin = math.hypot(training_margin, test_margin)
    return replace(pooled, low=max(pooled.value - margin, 0.0), high=pooled.value + margin)
