"""How far a classifier is from the optimum."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import stats

from minrisk.arrays import Array, Floats
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import as_posterior, decide
from minrisk.decisions.prices import UNDECIDED
from minrisk.errors import MinriskError, quote, suggest
from minrisk.evaluation.estimate import LikeNumber
from minrisk.evaluation.outcomes import Choices
from minrisk.optimum.problem import Problem, check_count, check_seed, fresh_rows, training_rows
from minrisk.optimum.risk import Optimum, choices_of
from minrisk.tables.labels import plain


@dataclass(frozen=True)
class Gap(LikeNumber):
    """A classifier beside the optimum. With costs, read "cost" for "error".

    Attributes:
        value: The excess error, taken against the true posterior, and so never negative.
        low, high: Its 95% interval: over the training samples if there are repeats, and else over
            the test rows alone.
        error: The classifier's error, which is `optimum.value + value`.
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
        return (
            f"An error of {self.error:.4g}, which is {self.value:.2g} ({self.low:.2g} to "
            f"{self.high:.2g}) above the least possible, {self.optimum.value:.4g}."
        )


def gap_to_optimum(
    estimator: Any,
    problem: Problem,
    n_train: int | Sequence[int] = 5000,
    seed: int = 0,
    *,
    costs: Costs | None = None,
    repeats: int = 1,
    n_test: int = 100_000,
) -> Gap:
    """Fit copies of a classifier to samples of a problem, and measure
    E[risk(its action | x) - min_a risk(a | x)] on fresh rows.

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
            f"{quote(estimator)} is no classifier. Give an object with fit and predict."
        )
    sizes = sorted({check_count(n, "n_train", 2) for n in np.ravel(n_train).tolist() or [n_train]})
    repeats, seed = check_count(repeats, "repeats"), check_seed(seed)
    X, _ = fresh_rows(problem, check_count(n_test, "n_test", 2), seed)
    truth, curve = problem.posterior(X), []
    for size in sizes:
        runs = []
        for repeat in range(repeats):
            fitted = fitted_copy(estimator, problem, size, seed, repeat)
            predicted, proba = decisions_of(fitted, problem, X.copy(), costs)
            runs.append(_score(problem, truth, predicted, proba, costs))
        curve.append(replace(_pooled(runs), n_train=size))
    return replace(curve[-1], curve=tuple(curve))


def gap_of_predictions(
    problem: Problem, X: Any, predicted: Any, proba: Any = None, *, costs: Costs | None = None
) -> Gap:
    """The gap of a classifier that ran elsewhere, from its decisions[rows] and, if it has them,
    probabilities[rows, classes] for rows X that were sampled from the problem.

    >>> problem = Problem.named("xor")
    >>> X, _ = problem.sample(1000, seed=1)
    >>> gap_of_predictions(problem, X, problem.predict(X)).value
    0.0
    """
    _check_problem(problem)
    return _score(problem, problem.posterior(X), np.asarray(predicted, object), proba, costs)


def _check_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise MinriskError(
            f"The problem is {quote(problem)}. Give a Problem, such as Problem.named('xor')."
        )


def fitted_copy(estimator: Any, problem: Problem, n: int, seed: int, repeat: int = 0) -> Any:
    model = copy.deepcopy(estimator)
    model.fit(*training_rows(problem, n, seed, repeat))
    return model


def decisions_of(
    model: Any, problem: Problem, X: Floats, costs: Costs | None
) -> tuple[Array, Floats | None]:
    """Its actions, and its probabilities in the problem's order of classes if it has any."""
    proba = None
    if hasattr(model, "predict_proba"):
        # A small sample may have lacked a class.
        known = [plain(label) for label in getattr(model, "classes_", problem.classes)]
        proba = np.zeros((len(X), len(problem.classes)))
        columns = [problem.classes.index(label) for label in known]
        proba[:, columns] = as_posterior(model.predict_proba(X), known)
    if costs is None or proba is None or hasattr(model, "decide"):
        return np.ravel(model.predict(X)), proba
    return decide(proba, problem.classes, costs).action, proba


def _score(
    problem: Problem, truth: Floats, predicted: Array, proba: Any, costs: Costs | None
) -> Gap:
    n = len(truth)
    if predicted.shape != (n,) or n < 2 or (proba is not None and len(proba) != n):
        raise MinriskError(
            f"There are {len(truth):,} rows, and predictions of the shape {predicted.shape}. Give "
            "one for each of at least two rows."
        )
    rule = as_costs(costs)
    offered = [*rule.matrix(problem.classes)[0], *[UNDECIDED] * (rule.reject is not None)]
    choices = Choices.of(predicted)
    for action in choices.actions:
        if action not in offered:
            raise MinriskError(
                f"The predictions hold {quote(action)}, which is no action here. "
                f"{suggest(action, offered)}"
            )
    taken = np.array([offered.index(action) for action in choices.actions])[choices.codes]
    risks = truth @ choices_of(rule, problem.classes)
    excess = risks[np.arange(len(risks)), taken] - risks.min(axis=1)
    distance = None
    if proba is not None:
        misses = np.abs(as_posterior(proba, list(problem.classes)) - truth)
        distance = float(misses.sum(axis=1).mean() / 2)
    worse = float(np.mean(excess > 1e-12 * np.abs(risks).max()))
    gap = _gap(excess, problem.bayes_error(costs), worse, distance)
    if worse:
        return gap
    # No slip among these rows shows no spread, yet up to 3 in so many rows may slip.
    return replace(gap, high=min(3 / len(risks), 1.0) * float(np.ptp(risks, axis=1).max()))


def _gap(values: Floats, optimum: Optimum, disagreement: float, distance: float | None) -> Gap:
    mean = float(values.mean())
    reach = float(stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1)) / math.sqrt(len(values))
    low, high = max(mean - reach, 0.0), mean + reach
    return Gap(mean, low, high, optimum.value + mean, optimum, disagreement, distance)


def _pooled(runs: list[Gap]) -> Gap:
    """One gap from the repeats at one training size.

    The repeats share their test rows, so the doubt from those adds to their spread.
    """
    if len(runs) == 1:
        return runs[0]
    distances = [run.distance for run in runs if run.distance is not None]
    disagreement = float(np.mean([run.disagreement for run in runs]))
    distance = float(np.mean(distances)) if distances else None
    gap = _gap(np.array([run.value for run in runs]), runs[0].optimum, disagreement, distance)
    reach = math.hypot(gap.high - gap.value, np.mean([run.high - run.value for run in runs]))
    return replace(gap, low=max(gap.value - reach, 0.0), high=gap.value + reach)
