"""A classification problem whose priors and class densities are known.

The densities are those of a classic problem, which is chosen by name, or come from a TOML file.
A file can name SciPy distributions and give them numbers, and nothing else.
"""

import numbers
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from minrisk.base import formatting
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
    SUM_TOLERANCE,
    Distribution,
    Mixture,
    NoisySegment,
    Normal,
    as_distribution,
    mixture_of,
)
from minrisk.evaluation.optimum.risk import (
    Optimum,
    cost_matrix,
    exact_risk,
    monte_carlo_risk,
    optimal_curve,
)

Densities: TypeAlias = dict[Label, object]
_TomlTable: TypeAlias = dict[str, Any]

# The mean of one class in Breiman's twonorm, which lies 2 standard deviations from the origin.
_TWONORM_MEAN = np.full(20, 2 / np.sqrt(20))
# The lit segments of each digit on a seven-segment display.
_SEGMENTS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"

_MOST_FILE_BYTES = 1_000_000
_MULTIVARIATE_FAMILIES = ("multivariate_normal", "multivariate_t", "multinomial")
# A density in a file has exactly one of these keys.
_FORMS = ("distribution", "independent", "mixture")

_MOST_NOISE_COLUMNS = 100_000
# These follow the seed, so that test rows and training rows come from different random streams.
_TEST_STREAM = 1
_TRAINING_STREAM = 2


def _diagonal_normal(mean: ArrayLike, variance: ArrayLike = 1.0) -> Normal:
    """Return the normal distribution whose columns are independent."""
    return Normal(mean, np.diag(np.broadcast_to(variance, np.shape(mean))))


def _flowers() -> Densities:
    """Return two normal classes in a plane, with different covariances."""
    return {
        "blue": Normal([5.8, 2.6], [[0.5, 0.2], [0.2, 0.3]]),
        "green": Normal([4.6, 3.0], [[0.9, -0.35], [-0.35, 0.5]]),
    }


def _xor() -> Densities:
    """Return the densities in which each class has two opposite corners of a square."""
    return {
        0: mixture_of([_diagonal_normal([-1, -1], 0.25), _diagonal_normal([1, 1], 0.25)]),
        1: mixture_of([_diagonal_normal([-1, 1], 0.25), _diagonal_normal([1, -1], 0.25)]),
    }


def _twonorm() -> Densities:
    """Return two standard normal classes with opposite means."""
    return {0: _diagonal_normal(_TWONORM_MEAN), 1: _diagonal_normal(-_TWONORM_MEAN)}


def _ringnorm(inner_mean: ArrayLike) -> Densities:
    """Return a narrow normal class inside a wide one, in 20 dimensions."""
    return {0: _diagonal_normal(np.zeros(20), 4.0), 1: _diagonal_normal(inner_mean)}


def _threenorm() -> Densities:
    """Return the mixture of twonorm's classes, against a third normal."""
    alternating_signs = (-1) ** np.arange(20)
    return {
        0: mixture_of(list(_twonorm().values())),
        1: _diagonal_normal(_TWONORM_MEAN * alternating_signs),
    }


def _waveform() -> Densities:
    """In Breiman's problem, each class is a random blend of two of three triangles."""
    positions = np.arange(1, 22)
    left, middle, right = (np.maximum(6.0 - np.abs(positions - top), 0) for top in (7, 11, 15))
    return {
        0: NoisySegment(left, right),
        1: NoisySegment(left, middle),
        2: NoisySegment(right, middle),
    }


def _led7() -> Densities:
    """In Breiman's problem, each of a digit's seven segments is wrong one time in ten."""
    lamps = {"0": stats.bernoulli(0.1), "1": stats.bernoulli(0.9)}
    return {digit: [lamps[on] for on in lit] for digit, lit in enumerate(_SEGMENTS.split())}


def _fukunaga(mean: ArrayLike, variance: ArrayLike) -> Densities:
    """In Fukunaga's problems, the first class is a standard normal in eight dimensions."""
    return {0: _diagonal_normal(np.zeros(8)), 1: _diagonal_normal(mean, variance)}


NAMED: dict[str, Callable[[], Densities]] = {
    "flowers": _flowers,
    "xor": _xor,
    "twonorm": _twonorm,
    "ringnorm": lambda: _ringnorm(_TWONORM_MEAN / 2),
    "ringnorm-delve": lambda: _ringnorm(_TWONORM_MEAN),
    "threenorm": _threenorm,
    "waveform": _waveform,
    "led7": _led7,
    "fukunaga-i-i": lambda: _fukunaga(mean=2.56 * np.eye(8)[0], variance=1.0),
    "fukunaga-i-4i": lambda: _fukunaga(mean=np.zeros(8), variance=4.0),
    "fukunaga-i-lambda": lambda: _fukunaga(
        mean=[3.86, 3.10, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01],
        variance=[8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73],
    ),
}
"""The classic problems. All have equal priors."""


@dataclass(frozen=True)
class ProblemFile:
    """What a problem file states. `Problem` checks the priors and the noise."""

    densities: dict[str, Distribution]
    priors: dict[str, float] | None
    noise: int


def read_problem(path: str | os.PathLike[str]) -> ProblemFile:
    """Read a problem from a TOML file."""
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(_MOST_FILE_BYTES + 1)
        if len(data) > _MOST_FILE_BYTES:
            raise MinriskError(f"{path} is over 1 MB. Define so large a problem in Python.")
        return _parse_problem(tomllib.loads(data.decode("utf-8-sig")))
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MinriskError(f"{path} is not TOML in UTF-8 ({error}). Correct it.") from None


def _parse_problem(document: _TomlTable) -> ProblemFile:
    """Return the problem that a TOML document defines, or refuse it."""
    allowed = ["classes", "noise"]
    for key in document:
        if key not in allowed:
            raise MinriskError(f"A problem has no {quote(key)}. {suggest(key, allowed)}")
    classes = document.get("classes")
    if not isinstance(classes, dict) or not all(isinstance(c, dict) for c in classes.values()):
        raise MinriskError("The problem has no classes. Give a table [classes.NAME] for each.")
    priors = {name: table.pop("prior") for name, table in classes.items() if "prior" in table}
    densities = {}
    for name, table in classes.items():
        try:
            densities[name] = _parse_density(table)
        except MinriskError as error:
            raise MinriskError(f"Class {quote(name)}: {error}") from None
    return ProblemFile(densities, priors=priors or None, noise=document.get("noise", 0))


def _parse_density(table: _TomlTable) -> Distribution:
    """Return the distribution that a TOML table defines, or refuse it."""
    forms = [form for form in _FORMS if form in table]
    if len(forms) != 1 or (forms != ["distribution"] and len(table) > 1):
        raise MinriskError(
            f"A density has the keys {quote(list(table))}. Give `distribution` with its "
            "parameters, or else just a list `independent` or `mixture`."
        )
    form = forms[0]
    content = table.pop(form)
    if form == "distribution":
        return _parse_family(content, parameters=table)
    is_list = isinstance(content, list) and all(isinstance(part, dict) for part in content)
    if not is_list or not content:
        raise MinriskError(f"`{form}` is not a list of densities. Give one, as [{{...}}, {{...}}].")
    if form == "independent":
        return as_distribution([_parse_density(part) for part in content])
    weights = [part.pop("weight") for part in content if "weight" in part]
    return mixture_of([_parse_density(part) for part in content], weights or None)


def _parse_family(name: object, parameters: _TomlTable) -> Distribution:
    """Return the member of SciPy's family `name` that has these parameters."""
    families: dict[str, Any] = {
        key: family
        for key, family in vars(stats).items()
        if key in _MULTIVARIATE_FAMILIES
        or isinstance(family, stats.rv_continuous | stats.rv_discrete)
    }
    if not isinstance(name, str) or name not in families:
        raise MinriskError(f"There is no distribution {quote(name)}. {suggest(name, families)}")
    try:
        for key, value in parameters.items():
            if np.asarray(value).dtype.kind not in "iuf":
                raise ValueError(f"{key} is not a number or a list of numbers")
        if name == "multivariate_normal" and parameters.keys() == {"mean", "cov"}:
            covariance = np.asarray(parameters["cov"])
            size = np.size(parameters["mean"])
            if covariance.shape in ((), (size,)):  # variances, as SciPy takes them
                covariance = covariance * np.eye(size)
            return Normal(parameters["mean"], covariance)
        if name == "multinomial" and "p" in parameters:
            shares = np.asarray(parameters["p"], np.float64)
            # SciPy would change the last share to make up for a wrong sum.
            if not abs(shares.sum() - 1) <= SUM_TOLERANCE:
                raise ValueError(f"p sums to {formatting.number(shares.sum())}, not 1")
            parameters["p"] = shares / shares.sum()
        return as_distribution(families[name](**parameters))
    except MinriskError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).replace("_parse_args() ", "")
        raise MinriskError(
            f"{name} cannot take its parameters ({cause}). See SciPy's docs."
        ) from None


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
