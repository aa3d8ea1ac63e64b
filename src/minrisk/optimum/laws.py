"""Known densities: what can be sampled, and evaluated exactly."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import special, stats

from minrisk.arrays import Floats, offsets_of
from minrisk.errors import MinriskError, listed, quote


@dataclass(frozen=True, eq=False)
class Axis:
    """One column. `marginals` are SciPy distributions that together span it, if any are known."""

    discrete: bool
    marginals: tuple[Any, ...] = ()


class Law(Protocol):
    """A known density, which can be sampled and evaluated."""

    @property
    def axes(self) -> list[Axis]: ...

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        """[n, d]"""

    def log(self, x: Floats) -> Floats:
        """The log density or mass of each of x[n, d]."""


class Normal:
    def __init__(self, mean: Any, covariance: Any) -> None:
        self.mean = np.atleast_1d(np.asarray(mean, np.float64))
        self.covariance = np.atleast_2d(np.asarray(covariance, np.float64))
        if self.mean.ndim != 1 or self.covariance.shape != 2 * self.mean.shape:
            raise MinriskError(
                f"The dimensions differ: a mean has the shape {self.mean.shape}, and its "
                f"covariance {self.covariance.shape}. Give d numbers, and a d by d matrix."
            )
        spread = np.sqrt(np.abs(self.covariance.diagonal())) + 1e-300
        scaled = self.covariance / spread / spread[:, None]
        sound = np.isfinite(scaled).all() and np.isfinite(self.mean).all()
        if not sound or not np.allclose(scaled, scaled.T) or np.linalg.eigvalsh(scaled)[0] < 1e-12:
            raise MinriskError(
                "A covariance is not positive definite. Give a finite, symmetric matrix in which "
                "every direction has a variance above 0."
            )
        self.lower = np.linalg.cholesky(self.covariance)
        self.white = np.linalg.inv(self.lower)
        log_volume = np.log(self.lower.diagonal()).sum()
        self.log_peak = -log_volume - len(spread) * math.log(2 * math.pi) / 2

    @property
    def axes(self) -> list[Axis]:
        spreads = np.sqrt(self.covariance.diagonal())
        return [Axis(False, (stats.norm(*pair),)) for pair in zip(self.mean, spreads)]

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        return np.asarray(self.mean + random.standard_normal((n, len(self.mean))) @ self.lower.T)

    def log(self, x: Floats) -> Floats:
        z = (x - self.mean) @ self.white.T
        return np.asarray(self.log_peak - np.einsum("ij,ij->i", z, z) / 2)


@dataclass(frozen=True, eq=False)
class Frozen:
    """A SciPy distribution with its parameters."""

    distribution: Any
    axes: list[Axis]
    limit: float = math.inf  # no value is further from 0, though a periodic density goes on

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        if hasattr(self.distribution, "rvs"):
            drawn = self.distribution.rvs(size=n, random_state=random)
        else:
            drawn = self.distribution.sample(n, rng=random)
        return np.asarray(drawn, np.float64).reshape(n, len(self.axes))

    def log(self, x: Floats) -> Floats:
        log = self.distribution.logpmf if self.axes[0].discrete else self.distribution.logpdf
        with np.errstate(divide="ignore", over="ignore"):
            if len(self.axes) > 1:
                return np.reshape(log(x), len(x))
            values, inverse = np.unique(x[:, 0], return_inverse=True)  # grids repeat their values
            logs = np.reshape(log(values), len(values))
            return np.where(np.abs(values) > self.limit, -np.inf, logs)[inverse]


@dataclass(frozen=True, eq=False)
class Product:
    """The joint density of independent parts, each of `widths` columns."""

    parts: list[Law]
    widths: list[int]

    @property
    def axes(self) -> list[Axis]:
        return [axis for part in self.parts for axis in part.axes]

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        return np.hstack([part.sample(n, random) for part in self.parts])

    def log(self, x: Floats) -> Floats:
        columns = np.split(x, offsets_of(self.widths)[1:-1], axis=1)
        return np.asarray(sum(part.log(own) for part, own in zip(self.parts, columns)))


@dataclass(frozen=True, eq=False)
class MixtureLaw:
    """A weighted sum of densities. A problem's classes are one, weighted by their priors."""

    parts: list[Law]
    weights: Floats
    axes: list[Axis]

    @classmethod
    def of(cls, parts: list[Law], weights: Floats, what: str) -> "MixtureLaw":
        each = [part.axes for part in parts]
        if len(widths := {len(axes) for axes in each}) > 1:
            raise MinriskError(
                f"The dimensions differ: the {what} have {listed(sorted(widths))} columns. Give "
                "all the same number."
            )
        axes = []
        for column, alike in enumerate(zip(*each)):
            if len({axis.discrete for axis in alike}) > 1:
                raise MinriskError(
                    f"Column {column} is discrete in some {what} and continuous in others, and a "
                    "mass cannot be compared with a density. Make it one or the other."
                )
            known = all(axis.marginals for axis in alike)
            axes.append(Axis(alike[0].discrete, sum((a.marginals for a in alike), ()) * known))
        return cls(parts, weights, axes)

    def draw(self, n: int, random: np.random.Generator) -> tuple[Floats, Any]:
        """The rows, and the part that each came from."""
        chosen, x = random.choice(len(self.parts), n, p=self.weights), np.empty((n, len(self.axes)))
        for number, part in enumerate(self.parts):
            if count := np.count_nonzero(chosen == number):
                x[chosen == number] = part.sample(int(count), random)
        return x, chosen

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        return self.draw(n, random)[0]

    def joint_logs(self, x: Floats) -> Floats:
        """log(weight * density), [parts, n]."""
        logs = np.minimum([part.log(x) for part in self.parts], 1e300)  # a pole is just very high
        with np.errstate(divide="ignore"):
            return np.asarray(logs + np.log(self.weights)[:, None])

    def log(self, x: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self.joint_logs(x), axis=0))


@dataclass(frozen=True, eq=False)
class Blend:
    """A point drawn evenly from the line between two others, plus unit normal noise."""

    start: Floats
    end: Floats

    @property
    def axes(self) -> list[Axis]:
        return [Axis(False)] * len(self.start)

    def sample(self, n: int, random: np.random.Generator) -> Floats:
        points = self.start + random.random((n, 1)) * (self.end - self.start)
        return np.asarray(points + random.standard_normal(points.shape))

    def log(self, x: Floats) -> Floats:
        length = float(np.linalg.norm(self.end - self.start))
        along = (x - self.start) @ (self.end - self.start) / length
        across = ((x - self.start) ** 2).sum(axis=1) - along**2
        near = np.minimum(along, length - along)  # from the nearer end, where nothing cancels
        upper, lower = special.log_ndtr(near), special.log_ndtr(near - length)
        constant = math.log(length) + (len(self.start) - 1) * math.log(2 * math.pi) / 2
        return np.asarray(upper + np.log1p(-np.exp(lower - upper)) - across / 2 - constant)


def as_law(given: Any) -> Law:
    """The `Law` of a SciPy distribution, or of a list of independent ones."""
    if isinstance(given, Normal | Frozen | Product | MixtureLaw | Blend):
        return given
    if isinstance(given, list | tuple) and given:
        return _independent([as_law(part) for part in given])
    family = getattr(given, "dist", None)
    if isinstance(family, stats.rv_continuous | stats.rv_discrete):
        if np.ndim(middle := given.median()) or np.isnan(middle):
            raise MinriskError(
                f"The parameters of {family.name} are out of range or not single numbers. Check "
                "them; for several columns, give a list of distributions."
            )
        if family.name == "norm":
            return Normal(given.mean(), given.var())
        if family.name == "vonmises":
            return _angle(given)
        discrete = isinstance(family, stats.rv_discrete)
        if discrete and middle % 1 and not hasattr(family, "xk"):
            # SciPy would round the draws, to values that have no mass.
            raise MinriskError(f"The loc of {family.name} is a fraction. Give a whole number.")
        return Frozen(given, [Axis(discrete, (given,))])
    return _multivariate(given)


def _angle(given: Any) -> Law:
    """The von Mises distribution.

    SciPy draws from -pi to pi, wherever the centre is.
    """
    if not np.allclose(given.logpdf([0, 1]), given.logpdf([2 * math.pi, 1 + 2 * math.pi])):
        raise MinriskError("vonmises is for angles in radians. Leave out its scale.")
    return Frozen(given, [Axis(False, (stats.uniform(-math.pi, 2 * math.pi),))], math.pi)


def _multivariate(given: Any) -> Law:
    kind = type(given).__name__
    if kind == "multivariate_normal_frozen":
        return Normal(given.mean, given.cov)
    if kind == "multivariate_t_frozen":
        spreads = np.sqrt(Normal(given.loc, given.shape).covariance.diagonal())
        marginals = [stats.t(given.df, *pair) for pair in zip(given.loc, spreads)]
        return Frozen(given, [Axis(False, (marginal,)) for marginal in marginals])
    if kind == "multinomial_frozen" and np.ndim(given.n) == 0 and np.ndim(given.p) == 1:
        return Frozen(given, [Axis(True, (stats.binom(given.n, p),)) for p in given.p])
    is_table = isinstance(given, stats.rv_discrete) and hasattr(given, "xk")
    if is_table or isinstance(given, stats.rv_histogram):
        return Frozen(given, [Axis(is_table, (given,) * is_table)])
    is_newer = hasattr(given, "icdf") and hasattr(given, "sample")
    if is_newer and np.ndim(middle := given.median()) == 0 and not np.isnan(middle):
        discrete = any(base.__name__ == "DiscreteDistribution" for base in type(given).mro())
        return Frozen(given, [Axis(discrete)])
    raise MinriskError(
        f"{quote(given)} is no density that a problem can use. Give a SciPy distribution with its "
        "parameters, such as norm(0, 1), multivariate_normal, multivariate_t or multinomial; a "
        "list of independent ones; or a Problem.mixture."
    )


def _independent(parts: list[Law]) -> Law:
    normals = [part for part in parts if isinstance(part, Normal)]
    if len(normals) < len(parts):
        return Product(parts, [len(part.axes) for part in parts])
    from scipy.linalg import block_diag

    mean = np.concatenate([normal.mean for normal in normals])
    return Normal(mean, block_diag(*(normal.covariance for normal in normals)))


def mixture_of(parts: Sequence[Any], weights: Any = None) -> MixtureLaw:
    if not isinstance(parts, Sized):
        raise MinriskError(f"A mixture's parts are {quote(parts)}. Give a list of densities.")
    try:
        shares = np.array([1 / len(parts)] * len(parts) if weights is None else weights, np.float64)
    except (TypeError, ValueError, ZeroDivisionError):
        shares = np.zeros(0)
    if shares.shape != (len(parts),) or not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-5:
        raise MinriskError(
            f"A mixture of {len(parts)} parts has the weights {quote(weights)}. Give one for each "
            "part; they are not negative and sum to 1."
        )
    return MixtureLaw.of([as_law(part) for part in parts], shares / shares.sum(), "mixture's parts")
