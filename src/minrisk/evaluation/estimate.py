"""A figure with its interval, and the ways that intervals are made."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.errors import MinriskError, quote

RESAMPLES = 2000


class LikeNumber:
    """A result that `float`, `round` and a format such as `:.2f` take for its `value`."""

    value: float

    def __float__(self) -> float:
        return float(self.value)

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(LikeNumber):
    """A figure. Its interval, `low` to `high`, is computed when first read.

    Where the figure is undefined, all three are NaN and `undefined` says why.
    """

    value: float
    method: str = ""
    undefined: str | None = None
    _interval: Callable[[], tuple[float, float]] = field(default=lambda: (math.nan, math.nan))

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        low, high = self._interval()
        return float(low), float(high)  # JSON takes no NumPy numbers

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return self._bounds[0]

    @property
    def high(self) -> float:
        """The interval's upper end."""
        return self._bounds[1]

    def to_dict(self) -> dict[str, Any]:
        """For JSON: the value and the bounds are None where the figure is undefined."""
        if self.undefined:
            return {"value": None, "low": None, "high": None, "undefined": self.undefined}
        return {"value": self.value, "low": self.low, "high": self.high, "method": self.method}

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (self.value, self.method, self.undefined, partial(tuple, self._bounds))

    def __repr__(self) -> str:
        if self.undefined:
            return f"undefined: {self.undefined}"
        return f"{figure(self.value)} ({figure(self.low)} to {figure(self.high)})"


def figure(value: float) -> str:
    if math.isnan(value):
        return "undefined"
    if abs(value) >= 100:  # money
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"


def undefined(reason: str) -> Estimate:
    return Estimate(math.nan, undefined=reason)


def check_share(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise MinriskError(f"{name} is {quote(value)}. Give a share between 0 and 1, such as 0.9.")
    return float(value)


@dataclass(frozen=True)
class Intervals:
    confidence: float = 0.95
    proportions: Literal["wilson", "exact"] = "wilson"
    seed: int = 0

    def __post_init__(self) -> None:
        check_share(self.confidence, "confidence")
        if self.proportions not in ("wilson", "exact"):
            raise MinriskError(f"interval is {quote(self.proportions)}. Give 'wilson' or 'exact'.")
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise MinriskError(f"seed is {quote(self.seed)}. Give a whole number, 0 or more.")

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2

    @property
    def z(self) -> float:
        return NormalDist().inv_cdf(1 - self.tail)

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def proportion(self, hits: float, total: float, if_none: str) -> Estimate:
        if total <= 0:
            return undefined(if_none)
        hits = min(hits, total)
        bounds = self._wilson if self.proportions == "wilson" else self._exact
        return Estimate(hits / total, self.proportions, None, lambda: bounds(hits, total))

    def _wilson(self, hits: float, total: float) -> tuple[float, float]:
        square = self.z**2
        centre = (hits + square / 2) / (total + square)
        reach = self.z * math.sqrt(hits * (total - hits) / total + square / 4) / (total + square)
        return centre - reach if hits else 0.0, centre + reach if hits < total else 1.0

    def _exact(self, hits: float, total: float) -> tuple[float, float]:
        """Clopper and Pearson's."""
        from scipy.special import betaincinv

        low = float(betaincinv(hits, total - hits + 1, self.tail)) if hits else 0.0
        high = float(betaincinv(hits + 1, total - hits, 1 - self.tail)) if hits < total else 1.0
        return low, high

    def normal(self, value: float, variance: float, low: float, high: float) -> tuple[float, float]:
        reach = self.z * math.sqrt(variance)
        return max(value - reach, low), min(value + reach, high)

    def bootstrap(self, value: float, resample: Callable[[], Floats]) -> Estimate:
        """The percentile interval of the resampled figures, stretched to hold the value."""

        def bounds() -> tuple[float, float]:
            draws = resample()
            low, high = np.quantile(
                np.append(draws[~np.isnan(draws)], value), [self.tail, 1 - self.tail]
            )
            return min(float(low), value), max(float(high), value)

        return Estimate(value, "bootstrap", None, bounds)

    def mean(self, values: Floats, weights: Floats) -> Estimate:
        """The weighted mean. Rows of alike values are resampled together, which is far faster."""
        value = float(weights @ values / weights.sum())

        def resample() -> Floats:
            order = np.argsort(values)
            starts = run_starts(weights[order], 60, exact_ends=30)
            mass = np.add.reduceat(weights[order], starts)
            gaps = np.add.reduceat((weights * (values - value))[order], starts) / mass
            if between := mass @ gaps**2:  # give back the spread that lay within the runs
                gaps *= math.sqrt(weights @ (values - value) ** 2 / between)
            draws = self.random().gamma(mass, size=(RESAMPLES, len(mass))) + 1e-300
            means = value + draws @ gaps / draws.sum(axis=1)
            return np.asarray(np.clip(means, values.min(), values.max()))

        return self.bootstrap(value, resample)


def run_starts(mass: Floats, runs: int, exact_ends: int) -> Integers:
    """Cut a sequence into runs of about equal mass, with single entries at both ends."""
    running = np.cumsum(mass)
    even = np.searchsorted(running, np.arange(runs) / runs * running[-1])
    ends = np.arange(min(exact_ends, len(mass)))
    return np.unique(np.concatenate([even, ends, len(mass) - 1 - ends]))
