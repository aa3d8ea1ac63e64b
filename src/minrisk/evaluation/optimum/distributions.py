"""Known distributions, which can be sampled and whose densities can be evaluated exactly."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special, stats

from minrisk.base.arrays import Floats, Integers, offsets_of
from minrisk.base.errors import MinriskError, listed, quote

# Shares that a user gives may miss a sum of 1 by this much, as five decimals do.
SUM_TOLERANCE = 1e-5
# A correlation matrix with a smaller eigenvalue is singular, to double precision.
_LEAST_EIGENVALUE = 1e-12
# The log density at a pole. It is finite, so that differences of log densities are defined.
_HIGHEST_LOG_DENSITY = 1e300


@dataclass(frozen=True, eq=False)
class Dimension:
    """One column. `marginals` are SciPy distributions that together span it, if any are known."""

    discrete: bool
    marginals: tuple[Any, ...] = ()


class Distribution(Protocol):
    """A known distribution over d columns."""

    @property
    def dimensions(self) -> list[Dimension]: ...

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        """Return random rows, [n, d]."""

    def log_density(self, x: Floats) -> Floats:
        """Return the log density, or the log mass, of each row of x[n, d]."""


class Normal:
    """A multivariate normal distribution.

    Attributes:
        cholesky: [d, d], the lower triangle L for which L L' is the covariance.
        whitening: [d, d], the inverse of L.
        log_peak: The log density at the mean.
    """

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        self.mean = np.atleast_1d(np.asarray(mean, np.float64))
        self.covariance = np.atleast_2d(np.asarray(covariance, np.float64))
        d = len(self.mean)
        if self.mean.ndim != 1 or self.covariance.shape != (d, d):
            raise MinriskError(
                f"The dimensions differ: a mean has the shape {self.mean.shape}, and its "
                f"covariance {self.covariance.shape}. Give d numbers, and a d by d matrix."
            )
        if not np.isfinite(self.mean).all() or not _is_positive_definite(self.covariance):
            raise MinriskError(
                "A covariance is not positive definite. Give a finite, symmetric matrix in which "
                "every direction has a variance above 0."
            )
        self.cholesky = np.linalg.cholesky(self.covariance)
        self.whitening = np.linalg.inv(self.cholesky)
        log_volume = np.log(self.cholesky.diagonal()).sum()
        self.log_peak = -log_volume - d * math.log(2 * math.pi) / 2

    @property
    def dimensions(self) -> list[Dimension]:
        deviations = np.sqrt(self.covariance.diagonal())
        return [
            Dimension(discrete=False, marginals=(stats.norm(mean, deviation),))
            for mean, deviation in zip(self.mean, deviations)
        ]

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        z = random.standard_normal((n, len(self.mean)))
        return np.asarray(self.mean + z @ self.cholesky.T)

    def log_density(self, x: Floats) -> Floats:
        z = (x - self.mean) @ self.whitening.T
        return np.asarray(self.log_peak - np.einsum("ij,ij->i", z, z) / 2)


def _is_positive_definite(covariance: Floats) -> bool:
    """Judge the correlation matrix, so that the columns' units play no part."""
    deviations = np.sqrt(np.abs(covariance.diagonal())) + 1e-300
    correlation = covariance / deviations / deviations[:, None]
    if not np.isfinite(correlation).all() or not np.allclose(correlation, correlation.T):
        return False
    return bool(np.linalg.eigvalsh(correlation)[0] >= _LEAST_EIGENVALUE)


@dataclass(frozen=True, eq=False)
class FromScipy:
    """A SciPy distribution with its parameters.

    No value is further from 0 than `limit`, although a periodic density goes on beyond it.
    """

    frozen: Any
    dimensions: list[Dimension]
    limit: float = math.inf

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        if hasattr(self.frozen, "rvs"):
            drawn = self.frozen.rvs(size=n, random_state=random)
        else:
            drawn = self.frozen.sample(n, rng=random)
        return np.asarray(drawn, np.float64).reshape(n, len(self.dimensions))

    def log_density(self, x: Floats) -> Floats:
        evaluate = self.frozen.logpmf if self.dimensions[0].discrete else self.frozen.logpdf
        with np.errstate(divide="ignore", over="ignore"):
            if len(self.dimensions) > 1:
                return np.reshape(evaluate(x), len(x))
            values, inverse = np.unique(x[:, 0], return_inverse=True)  # grids repeat their values
            logs = np.reshape(evaluate(values), len(values))
            return np.where(np.abs(values) > self.limit, -np.inf, logs)[inverse]


@dataclass(frozen=True, eq=False)
class Independent:
    """The joint distribution of independent parts, each of `widths` columns."""

    parts: list[Distribution]
    widths: list[int]

    @property
    def dimensions(self) -> list[Dimension]:
        return [dimension for part in self.parts for dimension in part.dimensions]

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        return np.hstack([part.sample(n, random) for part in self.parts])

    def log_density(self, x: Floats) -> Floats:
        blocks = np.split(x, offsets_of(self.widths)[1:-1], axis=1)
        return np.asarray(sum(part.log_density(block) for part, block in zip(self.parts, blocks)))


@dataclass(frozen=True, eq=False)
class Mixture:
    """A weighted sum of distributions. A problem's classes are one, weighted by their priors."""

    components: list[Distribution]
    weights: Floats
    dimensions: list[Dimension]

    @classmethod
    def of(cls, components: list[Distribution], weights: Floats, noun: str) -> "Mixture":
        """Check that the components have like columns. An error calls them `noun`."""
        dimensions_by_component = [component.dimensions for component in components]
        widths = set(map(len, dimensions_by_component))
        if len(widths) > 1:
            raise MinriskError(
                f"The dimensions differ: the {noun} have {listed(sorted(widths))} columns. Give "
                "all the same number."
            )
        dimensions = []
        for column, versions in enumerate(zip(*dimensions_by_component)):
            if len({version.discrete for version in versions}) > 1:
                raise MinriskError(
                    f"Column {column} is discrete in some {noun} and continuous in others, and a "
                    "mass cannot be compared with a density. Make it one or the other."
                )
            marginals: tuple[Any, ...] = ()
            if all(version.marginals for version in versions):
                marginals = tuple(each for version in versions for each in version.marginals)
            dimensions.append(Dimension(versions[0].discrete, marginals))
        return cls(components, weights, dimensions)

    def draw(self, n: int, random: np.random.Generator) -> tuple[Floats, Integers]:
        """Return random rows [n, d], and the component that each came from."""
        sources = random.choice(len(self.components), n, p=self.weights)
        x = np.empty((n, len(self.dimensions)))
        for number, component in enumerate(self.components):
            rows = np.flatnonzero(sources == number)
            if len(rows):
                x[rows] = component.sample(len(rows), random)
        return x, sources

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        return self.draw(n, random)[0]

    def joint_log_densities(self, x: Floats) -> Floats:
        """Return log(weight * density) of each component and row, [components, n]."""
        logs = [component.log_density(x) for component in self.components]
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.weights)
        return np.asarray(np.minimum(logs, _HIGHEST_LOG_DENSITY) + log_weights[:, None])

    def log_density(self, x: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self.joint_log_densities(x), axis=0))

    def posterior(self, x: Floats) -> Floats:
        """Return p(component | row), [n, components]. Where none can occur, it is the weights."""
        logs = self.joint_log_densities(x)
        highest = logs.max(axis=0)
        is_possible = np.isfinite(highest)
        odds = np.exp(logs - np.where(is_possible, highest, 0))
        odds = np.where(is_possible, odds, self.weights[:, None])
        return np.asarray((odds / odds.sum(axis=0)).T)


@dataclass(frozen=True, eq=False)
class NoisySegment:
    """A point drawn uniformly from a line segment, plus standard normal noise."""

    start: Floats
    end: Floats

    @property
    def dimensions(self) -> list[Dimension]:
        return [Dimension(discrete=False)] * len(self.start)

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        points = self.start + random.random((n, 1)) * (self.end - self.start)
        return np.asarray(points + random.standard_normal(points.shape))

    def log_density(self, x: Floats) -> Floats:
        """Return the log density [n]: normal across the segment, a difference of CDFs along it."""
        length = float(np.linalg.norm(self.end - self.start))
        along = (x - self.start) @ (self.end - self.start) / length
        squared_across = ((x - self.start) ** 2).sum(axis=1) - along**2
        # Measured from the nearer end, the two CDFs do not cancel.
        from_end = np.minimum(along, length - along)
        upper = special.log_ndtr(from_end)
        lower = special.log_ndtr(from_end - length)
        log_difference = upper + np.log1p(-np.exp(lower - upper))
        constant = math.log(length) + (len(self.start) - 1) * math.log(2 * math.pi) / 2
        return np.asarray(log_difference - squared_across / 2 - constant)


def mixture_of(components: Sequence[object], weights: Sequence[float] | None = None) -> Mixture:
    """Return the mixture of a user's distributions, with equal weights by default."""
    if not isinstance(components, Sized):
        raise MinriskError(f"A mixture's parts are {quote(components)}. Give a list of densities.")
    count = len(components)
    try:
        shares = np.array([1 / count] * count if weights is None else weights, np.float64)
    except (TypeError, ValueError, ZeroDivisionError):
        shares = np.zeros(0)
    if shares.shape != (count,) or not (shares >= 0).all() or abs(shares.sum() - 1) > SUM_TOLERANCE:
        raise MinriskError(
            f"A mixture of {count} parts has the weights {quote(weights)}. Give one for each "
            "part; they are not negative and sum to 1."
        )
    distributions = [as_distribution(component) for component in components]
    return Mixture.of(distributions, shares / shares.sum(), noun="mixture's parts")


def as_distribution(given: Any) -> Distribution:
    """Return a SciPy distribution, or a list of independent ones, as a `Distribution`."""
    if isinstance(given, Normal | FromScipy | Independent | Mixture | NoisySegment):
        return given
    if isinstance(given, list | tuple) and given:
        return _independent([as_distribution(part) for part in given])
    if isinstance(getattr(given, "dist", None), stats.rv_continuous | stats.rv_discrete):
        return _from_family(given)
    return _from_other_type(given)


def _independent(parts: list[Distribution]) -> Distribution:
    """Return the parts' joint distribution. Normals join into one, which has exact formulas."""
    normals = [part for part in parts if isinstance(part, Normal)]
    if len(normals) < len(parts):
        return Independent(parts, widths=[len(part.dimensions) for part in parts])
    mean = np.concatenate([normal.mean for normal in normals])
    return Normal(mean, linalg.block_diag(*(normal.covariance for normal in normals)))


def _from_family(given: Any) -> Distribution:
    """Convert a member of one of SciPy's univariate families, such as `gamma(2)`."""
    family = given.dist
    median = given.median()
    if np.ndim(median) or np.isnan(median):
        raise MinriskError(
            f"The parameters of {family.name} are out of range or not single numbers. Check "
            "them; for several columns, give a list of distributions."
        )
    if family.name == "norm":
        return Normal(given.mean(), given.var())
    if family.name == "vonmises":
        return _von_mises(given)
    discrete = isinstance(family, stats.rv_discrete)
    if discrete and median % 1 and not hasattr(family, "xk"):
        # SciPy would round the draws, to values that have no mass.
        raise MinriskError(f"The loc of {family.name} is a fraction. Give a whole number.")
    return FromScipy(given, [Dimension(discrete, marginals=(given,))])


def _von_mises(given: Any) -> Distribution:
    """Convert a distribution of angles. SciPy draws from -pi to pi, wherever the centre is."""
    angles = np.array([0, 1])
    if not np.allclose(given.logpdf(angles), given.logpdf(angles + 2 * math.pi)):
        raise MinriskError("vonmises is for angles in radians. Leave out its scale.")
    circle = stats.uniform(-math.pi, 2 * math.pi)
    return FromScipy(given, [Dimension(discrete=False, marginals=(circle,))], limit=math.pi)


def _from_other_type(given: Any) -> Distribution:
    """Convert a multivariate distribution, a table, a histogram, or one of SciPy's newer API."""
    type_name = type(given).__name__
    if type_name == "multivariate_normal_frozen":
        return Normal(given.mean, given.cov)
    if type_name == "multivariate_t_frozen":
        scales = np.sqrt(Normal(given.loc, given.shape).covariance.diagonal())
        students = [stats.t(given.df, loc, scale) for loc, scale in zip(given.loc, scales)]
        return FromScipy(given, [Dimension(discrete=False, marginals=(t,)) for t in students])
    if type_name == "multinomial_frozen" and np.ndim(given.n) == 0 and np.ndim(given.p) == 1:
        binomials = [stats.binom(given.n, p) for p in given.p]
        return FromScipy(given, [Dimension(discrete=True, marginals=(b,)) for b in binomials])
    if isinstance(given, stats.rv_discrete) and hasattr(given, "xk"):
        return FromScipy(given, [Dimension(discrete=True, marginals=(given,))])
    if isinstance(given, stats.rv_histogram):
        return FromScipy(given, [Dimension(discrete=False)])
    if hasattr(given, "icdf") and hasattr(given, "sample"):
        median = given.median()
        if np.ndim(median) == 0 and not np.isnan(median):
            discrete = any(base.__name__ == "DiscreteDistribution" for base in type(given).mro())
            return FromScipy(given, [Dimension(discrete)])
    raise MinriskError(
        f"{quote(given)} is not a density that a problem can use. Give a SciPy distribution with "
        "its parameters, such as norm(0, 1), multivariate_normal, multivariate_t or multinomial; a "
        "list of independent ones; or a Problem.mixture."
    )
