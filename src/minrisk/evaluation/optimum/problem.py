"""A classification problem whose priors and class densities are known."""

import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from minrisk.base.arrays import Array, ColumnLike, Floats, PriorsLike, TableLike
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import Label, label_array, python_scalar, shares_of, sorted_classes
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import decide
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.intervals.estimate import check_share
from minrisk.evaluation.metrics.ranking import Curve
from minrisk.evaluation.optimum.distributions import (
    Distribution,
    Mixture,
    as_distribution,
    mixture_of,
)
from minrisk.evaluation.optimum.named_problems import NAMED
from minrisk.evaluation.optimum.problem_file import read_problem
from minrisk.evaluation.optimum.risk import (
    Optimum,
    cost_matrix,
    exact_risk,
    monte_carlo_risk,
    optimal_curve,
)

_MOST_NOISE_COLUMNS = 100_000
# These follow the seed, so that test rows and training rows come from different random streams.
_TEST_STREAM = 1
_TRAINING_STREAM = 2


class Problem:
    """Classes with known densities. It is also their optimal classifier.

    Args:
        densities: For each class, a SciPy distribution with its parameters, a list of independent
            ones, or a `Problem.mixture`.
        priors: Each class's share, as a mapping or in the order of `densities`. Equal by default.
        noise: How many standard normal columns to add that say nothing.

    >>> from scipy.stats import norm
    >>> problem = Problem({"a": norm(-1), "b": norm(1)})
    >>> round(problem.bayes_error().value, 6), problem.posterior([[0]])
    (0.158655, array([[0.5, 0.5]]))
    """

    def __init__(
        self, densities: Mapping[Any, object], priors: PriorsLike | None = None, noise: int = 0
    ) -> None:
        if not isinstance(densities, Mapping) or len(densities) < 2:
            raise MinriskError("A problem needs two classes or more. Give {class: its density}.")
        by_class = {
            python_scalar(label): as_distribution(given) for label, given in densities.items()
        }
        given_order = list(by_class)
        shares = np.ones(len(by_class)) if priors is None else shares_of(priors, given_order)
        self.classes: tuple[Label, ...] = sorted_classes(set(by_class))
        self.classes_ = label_array(self.classes)
        self.noise = check_count(noise, "noise", least=0, most=_MOST_NOISE_COLUMNS)
        weights = shares[[given_order.index(label) for label in self.classes]]
        components = [by_class[label] for label in self.classes]
        self._mixture = Mixture.of(components, weights / weights.sum(), noun="classes")
        self._known_optima: dict[tuple[object, ...], Optimum] = {}

    @classmethod
    def named(cls, name: str, priors: PriorsLike | None = None, noise: int = 0) -> Self:
        """Return a built-in problem.

        They are flowers, xor, twonorm, ringnorm, ringnorm-delve, threenorm, waveform, led7,
        fukunaga-i-i, fukunaga-i-4i and fukunaga-i-lambda.

        >>> round(Problem.named("led7").bayes_error().value, 6)
        0.259978
        """
        if not isinstance(name, str) or name not in NAMED:
            raise MinriskError(f"There is no problem named {quote(name)}. {suggest(name, NAMED)}")
        return cls(NAMED[name](), priors, noise)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a problem file, as docs/optimum.md describes it. It can run no code."""
        stated = read_problem(path)
        return cls(stated.densities, stated.priors, stated.noise)

    @staticmethod
    def mixture(parts: Sequence[object], weights: Sequence[float] | None = None) -> Distribution:
        """Return the density sum_k weights[k] parts[k], with equal weights by default.

        >>> from scipy.stats import norm
        >>> Problem({0: norm(0), 1: Problem.mixture([norm(-3), norm(3)])}).predict([[0], [-3]])
        array([0, 1])
        """
        return mixture_of(parts, weights)

    @property
    def priors(self) -> Floats:
        """Each class's share of the rows, [classes]."""
        return self._mixture.weights.copy()

    @property
    def n_columns(self) -> int:
        """The number of columns, with those of noise."""
        return len(self._mixture.dimensions) + self.noise

    def sample(self, n: int, seed: int = 0) -> tuple[Floats, Array]:
        """Return random rows X[n, columns], and their labels y[n]."""
        return _draw(self, check_count(n, "n"), np.random.default_rng(check_seed(seed)))

    def posterior(self, X: TableLike) -> Floats:
        """Return the true p(class | x), [rows, classes].

        Where no class can occur, it is the prior.
        """
        table = as_table(X)
        if table.n_columns != self.n_columns:
            raise MinriskError(
                f"The dimensions differ: X has {table.n_columns} columns, and the problem "
                f"{self.n_columns}. Give rows like those of sample()."
            )
        x = numbers_of(table, tuple(range(self.n_columns - self.noise)))
        if np.isnan(x).any():
            raise MinriskError("X has missing values. The true posterior needs whole rows.")
        return self._mixture.posterior(x)

    def predict_proba(self, X: TableLike) -> Floats:
        """Return the `posterior`. This is the name that classifiers give it."""
        return self.posterior(X)

    def predict(self, X: TableLike, costs: Costs | None = None) -> Array:
        """Return each row's Bayes decision: the action with the least true expected cost."""
        return decide(self.posterior(X), self.classes, costs).action

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """There is nothing to learn. This lets a problem stand wherever a classifier can."""
        return self

    def bayes_error(
        self,
        costs: Costs | None = None,
        *,
        monte_carlo: bool = False,
        standard_error: float = 1e-4,
        seed: int = 0,
    ) -> Optimum:
        """Return E[min_a sum_c p(c | x) cost(c, a)]: the Bayes error, or with costs the Bayes risk.

        It is exact where that is possible, unless `monte_carlo` is set. Otherwise rows are drawn
        until the standard error is at most `standard_error` times the range of the costs.
        """
        matrix = cost_matrix(as_costs(costs), self.classes)
        precision = check_share(standard_error, "standard_error") * float(np.ptp(matrix))
        key = (matrix.tobytes(), monte_carlo, precision, check_seed(seed))
        if key not in self._known_optima:
            optimum = None if monte_carlo else exact_risk(self._mixture, matrix)
            if optimum is None:
                optimum = monte_carlo_risk(self._mixture, matrix, precision, seed)
            self._known_optima[key] = optimum
        return self._known_optima[key]

    def curve(self, positive: Label | None = None, seed: int = 0) -> Curve:
        """Return the best possible ROC and precision-recall curves of two classes.

        They give `recall`, `false_positive_rate` and `precision` at some 500 thresholds on the
        true posterior.

        >>> best = Problem.named("flowers").curve("blue")
        >>> round(float(best.precision[best.recall >= 0.9][0]), 1)
        0.8
        """
        if len(self.classes) != 2 or not self.priors.all():
            raise MinriskError("These curves are for two classes, both with a prior above 0.")
        label = find_positive(self.classes, positive, needed_for="A curve")
        return optimal_curve(self._mixture, self.classes.index(label), check_seed(seed))

    def __repr__(self) -> str:
        return f"<Problem of classes {listed(self.classes)} in {self.n_columns} dimension(s)>"


def fresh_rows(problem: Problem, n: int, seed: int) -> tuple[Floats, Array]:
    """Return test rows and their labels, which share no draw with any training sample."""
    return _draw(problem, n, np.random.default_rng([seed, _TEST_STREAM]))


def training_rows(problem: Problem, n: int, seed: int, repeat: int = 0) -> tuple[Floats, Array]:
    """Return training rows and their labels. Each size and repeat has its own sample."""
    return _draw(problem, n, np.random.default_rng([seed, _TRAINING_STREAM, repeat, n]))


def _draw(problem: Problem, n: int, random: np.random.Generator) -> tuple[Floats, Array]:
    """Return n random rows of the problem with its noise columns, and their labels."""
    x, codes = problem._mixture.draw(n, random)
    noise = random.standard_normal((n, problem.noise))
    return np.hstack([x, noise]), problem.classes_[codes]


def is_continuous(problem: Problem) -> bool:
    """Return whether none of the problem's columns is discrete."""
    return not any(dimension.discrete for dimension in problem._mixture.dimensions)


def joint_log_densities(problem: Problem, X: Floats) -> Floats:
    """Return log p(class, row) as [classes, rows], without the columns of noise."""
    return problem._mixture.joint_log_densities(X[:, : problem.n_columns - problem.noise])


def check_count(value: object, name: str, least: int = 1, most: float = 1e9) -> int:
    """Return the argument `name` as an int, and refuse it unless it is whole and in range."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise MinriskError(
            f"{name} is {quote(value)}. Give a whole number from {least} to {round(most):,}."
        )
    return int(value)


def check_seed(seed: object) -> int:
    """Return the seed as an int, and refuse one that NumPy cannot take."""
    return check_count(seed, "seed", least=0, most=2**63)
