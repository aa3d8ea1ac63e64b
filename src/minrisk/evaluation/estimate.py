"""A figure with its interval, and the ways that intervals are made."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, Literal, get_args

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.errors import MinriskError, quote
from minrisk.evaluation.moments import Moments

RESAMPLES = 2000

# With fewer rows than this on one side, Wilson's plain interval can hold the truth too seldom.
_FEW_ROWS = 10

IntervalMethod = Literal["wilson", "exact", "delong"]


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
    """How intervals are made. "exact" changes that of proportions, and "delong" the AUC's."""

    confidence: float = 0.95
    method: IntervalMethod = "wilson"
    seed: int = 0

    def __post_init__(self) -> None:
        check_share(self.confidence, "confidence")
        if self.method not in get_args(IntervalMethod):
            raise MinriskError(
                f"interval is {quote(self.method)}. Give 'wilson', 'exact' or 'delong'."
            )
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise MinriskError(f"seed is {quote(self.seed)}. Give a whole number, 0 or more.")

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2

    @property
    def z(self) -> float:
        return NormalDist().inv_cdf(1 - self.tail)

    def t(self, degrees: float) -> float:
        """Return Student's quantile by Fisher's expansion, which spares the import of SciPy."""
        z = self.z
        terms = (
            z,
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return sum(term / max(degrees, 1.0) ** power for power, term in enumerate(terms))

    def inflation(self, degrees: float) -> float:
        """Return the factor of a variance that makes a normal interval as wide as Student's."""
        return (self.t(degrees) / self.z) ** 2

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def proportion(self, hits: float, total: float, if_none: str) -> Estimate:
        if total <= 0:
            return undefined(if_none)
        hits = min(hits, total)
        if self.method == "exact":
            return Estimate(hits / total, "exact", None, lambda: self._exact(hits, total))
        return Estimate(hits / total, "wilson", None, lambda: self._corrected_wilson(hits, total))

    def _corrected_wilson(self, hits: float, total: float) -> tuple[float, float]:
        """Return Wilson's interval, with a continuity correction where a side has few rows."""
        if not 0 < min(hits, total - hits) < _FEW_ROWS:
            return self._wilson(hits, total)
        low = self._wilson(max(hits - 0.5, 0.0), total)[0]
        high = self._wilson(min(hits + 0.5, total), total)[1]
        return low, high

    def score_bounds(self, share: float, effective_size: float) -> tuple[float, float]:
        """Return the interval of a figure that varies as a proportion of so many rows does.

        It is Wilson's, whose end towards 0 or 1 is too short where few rows are on that side.
        So a continuity correction of half a row is shared out, most of it to that end.
        """
        hits = share * effective_size
        fewer = max(hits - (1 - share) / 2, 0.0)
        more = min(hits + share / 2, effective_size)
        return self._wilson(fewer, effective_size)[0], self._wilson(more, effective_size)[1]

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

    def percentiles(self, value: float, draws: Floats) -> tuple[float, float]:
        """Return the percentile interval of resampled figures, stretched to hold the value."""
        defined = np.append(draws[~np.isnan(draws)], value)
        low, high = np.quantile(defined, [self.tail, 1 - self.tail])
        return min(float(low), value), max(float(high), value)

    def mean(self, values: Floats, weights: Floats, extremes: Floats) -> Estimate:
        """Return the weighted mean of independent rows.

        `extremes` holds values that a row could have, although none in the sample may.
        """
        total = float(weights.sum())
        value = float(weights @ values / total)

        def bounds() -> tuple[float, float]:
            least, most = value_range(values, extremes)
            deviations = values - value
            weighted_squares = weights * deviations**2
            moments = Moments(
                squares=float(weighted_squares.sum()),
                cubes=float(weighted_squares @ deviations),
                unseen_below=value - least,
                unseen_above=most - value,
            )
            below, above = moments.margins(self.z)
            return max(value - float(below) / total, least), min(value + float(above) / total, most)

        return Estimate(value, "gamma", None, bounds)


def value_range(values: Floats, extremes: Floats) -> tuple[float, float]:
    """Return the least and the most among the values seen and those thought possible."""
    return float(min(values.min(), extremes.min())), float(max(values.max(), extremes.max()))


def run_starts(mass: Floats, runs: int, exact_ends: int) -> Integers:
    """Cut a sequence into runs of about equal mass, with single entries at both ends."""
    running = np.cumsum(mass)
    even = np.searchsorted(running, np.arange(runs) / runs * running[-1])
    ends = np.arange(min(exact_ends, len(mass)))
    return np.unique(np.concatenate([even, ends, len(mass) - 1 - ends]))
