"""Classes with known priors and densities."""

import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from minrisk.arrays import Array, Floats
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import decide
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.evaluation.estimate import check_share
from minrisk.evaluation.inputs import find_positive
from minrisk.evaluation.ranking import Curve
from minrisk.optimum import risk
from minrisk.optimum.laws import MixtureLaw, as_law, mixture_of
from minrisk.optimum.named import NAMED
from minrisk.optimum.problem_file import read_problem
from minrisk.optimum.risk import Optimum
from minrisk.tables.columns import numbers_of
from minrisk.tables.frames import as_table
from minrisk.tables.labels import Label, label_array, plain, sorted_classes
from minrisk.tables.priors import shares_of

_MOST_NOISE = 100_000


def check_count(value: Any, name: str, least: int = 1, most: float = 1e9) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise MinriskError(
            f"{name} is {quote(value)}. Give a whole number from {least} to {most:,.0f}."
        )
    return int(value)


def check_seed(seed: Any) -> int:
    return check_count(seed, "seed", 0, 2**63)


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

    def __init__(self, densities: Mapping[Any, Any], priors: Any = None, noise: int = 0) -> None:
        if not isinstance(densities, Mapping) or len(densities) < 2:
            raise MinriskError("A problem needs two classes or more. Give {class: its density}.")
        laws = {plain(label): as_law(density) for label, density in densities.items()}
        shares = np.ones(len(laws)) if priors is None else shares_of(priors, list(laws))
        self.classes: tuple[Label, ...] = sorted_classes(set(laws))
        self.classes_ = label_array(self.classes)
        self.noise = check_count(noise, "noise", 0, _MOST_NOISE)
        weights = shares[[list(laws).index(label) for label in self.classes]]
        parts = [laws[label] for label in self.classes]
        self._joint = MixtureLaw.of(parts, weights / weights.sum(), "classes")
        self._optima: dict[tuple[object, ...], Optimum] = {}

    @classmethod
    def named(cls, name: str, priors: Any = None, noise: int = 0) -> Self:
        """A built-in problem: flowers, xor, twonorm, ringnorm, ringnorm-delve, threenorm,
        waveform, led7, fukunaga-i-i, fukunaga-i-4i or fukunaga-i-lambda.

        >>> round(Problem.named("led7").bayes_error().value, 6)
        0.259978
        """
        if not isinstance(name, str) or name not in NAMED:
            raise MinriskError(f"There is no problem named {quote(name)}. {suggest(name, NAMED)}")
        return cls(NAMED[name](), priors, noise)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a problem file, as docs/optimum.md describes it. It can run no code."""
        return cls(**read_problem(path))

    @staticmethod
    def mixture(parts: Sequence[Any], weights: Sequence[float] | None = None) -> object:
        """The density sum_k weights[k] parts[k], with equal weights by default.

        >>> from scipy.stats import norm
        >>> Problem({0: norm(0), 1: Problem.mixture([norm(-3), norm(3)])}).predict([[0], [-3]])
        array([0, 1])
        """
        return mixture_of(parts, weights)

    @property
    def priors(self) -> Floats:
        """[classes]"""
        return self._joint.weights.copy()

    @property
    def n_columns(self) -> int:
        """The number of columns, with those of noise."""
        return len(self._joint.axes) + self.noise

    def sample(self, n: int, seed: int = 0) -> tuple[Floats, Array]:
        """X[n, columns] and y[n]."""
        return self._draw(check_count(n, "n"), np.random.default_rng(check_seed(seed)))

    def posterior(self, X: Any) -> Floats:
        """The true p(class | x), [rows, classes]. Where no class can occur, it is the prior."""
        table = as_table(X)
        if table.n_columns != self.n_columns:
            raise MinriskError(
                f"The dimensions differ: X has {table.n_columns} columns, and the problem "
                f"{self.n_columns}. Give rows like those of sample()."
            )
        x = numbers_of(table, tuple(range(len(self._joint.axes))))
        if np.isnan(x).any():
            raise MinriskError("X has missing values. The true posterior needs whole rows.")
        return risk.posterior_of(self._joint, x)

    def predict_proba(self, X: Any) -> Floats:
        """The `posterior`, by the name that classifiers give it."""
        return self.posterior(X)

    def predict(self, X: Any, costs: Costs | None = None) -> Array:
        """The Bayes decision for each row: the action with the least true expected cost."""
        return decide(self.posterior(X), self.classes, costs).action

    def fit(self, X: Any, y: Any) -> Self:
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
        """E[min_a sum_c p(c | x) cost(c, a)]: the Bayes error, or with costs the Bayes risk.

        It is exact where that is possible, unless `monte_carlo` is set. Otherwise rows are drawn
        until the standard error is at most `standard_error` times the range of the costs.
        """
        amounts = risk.choices_of(as_costs(costs), self.classes)
        precision = check_share(standard_error, "standard_error") * float(np.ptp(amounts))
        key = amounts.tobytes(), monte_carlo, precision, check_seed(seed)
        if key not in self._optima:
            exact = None if monte_carlo else risk.exact_risk(self._joint, amounts)
            self._optima[key] = exact or risk.sampled_risk(self._joint, amounts, precision, seed)
        return self._optima[key]

    def curve(self, positive: Any = None, seed: int = 0) -> Curve:
        """The best possible ROC and precision-recall curves of two classes, at some 500 thresholds
        on the true posterior: `recall`, `false_positive_rate` and `precision`.

        >>> best = Problem.named("flowers").curve("blue")
        >>> round(float(best.precision[best.recall >= 0.9][0]), 1)
        0.8
        """
        if len(self.classes) != 2 or not self.priors.all():
            raise MinriskError("These curves are for two classes, both with a prior above 0.")
        label = find_positive(self.classes, positive, needed_for="A curve")
        return risk.optimal_curve(self._joint, self.classes.index(label), check_seed(seed))

    def _draw(self, n: int, random: np.random.Generator) -> tuple[Floats, Array]:
        x, chosen = self._joint.draw(n, random)
        return np.hstack([x, random.standard_normal((n, self.noise))]), self.classes_[chosen]

    def __repr__(self) -> str:
        return f"<Problem of classes {listed(self.classes)} in {self.n_columns} dimension(s)>"


def fresh_rows(problem: Problem, n: int, seed: int) -> tuple[Floats, Array]:
    """Test rows, which share no draw with any training sample."""
    return problem._draw(n, np.random.default_rng([seed, 1]))


def training_rows(problem: Problem, n: int, seed: int, repeat: int = 0) -> tuple[Floats, Array]:
    return problem._draw(n, np.random.default_rng([seed, 2, repeat, n]))
