"""A figure with its confidence interval, and the formulas that intervals are made with."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.base.errors import MinriskError, quote

IntervalMethod: TypeAlias = Literal["wilson", "exact", "delong"]
Bounds: TypeAlias = tuple[float, float]

# A bootstrap draws this many resamples, which leaves 50 beyond each end of a 95% interval.
RESAMPLES = 2000
# A bootstrap of many cells draws at most this many numbers, to limit its memory.
_MOST_DRAWS = 5_000_000
# It draws at least this many resamples all the same, which leaves 5 beyond each end at 95%.
_FEWEST_RESAMPLES = 200
# No probability is taken as less than this, so that one row cannot make a logarithm infinite.
LEAST_PROBABILITY = 1e-15
# With fewer rows than this on one side, Wilson's plain interval can hold the truth too seldom.
_FEW_ROWS = 10


class LikeNumber:
    """A result that compares, rounds, formats and converts to a float as its `value` does."""

    value: float

    def __float__(self) -> float:
        return float(self.value)

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    def __eq__(self, other: object) -> bool:
        return self.value == other

    def __hash__(self) -> int:
        return hash(self.value)

    def __lt__(self, other: "float | LikeNumber") -> bool:
        return self.value < other

    def __le__(self, other: "float | LikeNumber") -> bool:
        return self.value <= other

    def __gt__(self, other: "float | LikeNumber") -> bool:
        return self.value > other

    def __ge__(self, other: "float | LikeNumber") -> bool:
        return self.value >= other


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(LikeNumber):
    """A figure and its interval, `low` to `high`, which is computed when it is first read.

    It compares and formats like its `value`, as in `e.recall > 0.9` and `f"{e.recall:.0%}"`.
    Where the figure is undefined, all three numbers are NaN and `undefined` says why.
    """

    value: float
    method: str = ""
    undefined: str | None = None
    find_bounds: Callable[[], Bounds] | None = None

    @cached_property
    def _bounds(self) -> Bounds:
        if self.find_bounds is None:
            return math.nan, math.nan
        low, high = self.find_bounds()
        return float(low), float(high)  # JSON takes no NumPy numbers.

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return self._bounds[0]

    @property
    def high(self) -> float:
        """The interval's upper end."""
        return self._bounds[1]

    def to_dict(self) -> dict[str, Any]:
        """Return the figure for JSON, with None for a number that is undefined or infinite."""
        if self.undefined:
            return {"value": None, "low": None, "high": None, "undefined": self.undefined}
        low = self.low if math.isfinite(self.low) else None
        high = self.high if math.isfinite(self.high) else None
        return {"value": self.value, "low": low, "high": high, "method": self.method}

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (self.value, self.method, self.undefined, partial(tuple, self._bounds))

    def __repr__(self) -> str:
        if self.undefined:
            return f"undefined: {self.undefined}"
        value, low, high = map(formatting.figure, (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"


def undefined(reason: str) -> Estimate:
    """Return a figure that has no value, for this reason."""
    return Estimate(math.nan, undefined=reason)


def with_known_bounds(value: float, low: float, high: float, method: str = "") -> Estimate:
    """Return a figure whose interval is computed already."""
    return Estimate(value, method, find_bounds=lambda: (low, high))


def n_resamples(n_cells: int) -> int:
    """Return the number of resamples for a bootstrap that draws `n_cells` numbers for each."""
    return int(np.clip(_MOST_DRAWS // max(n_cells, 1), _FEWEST_RESAMPLES, RESAMPLES))


@dataclass(frozen=True, eq=False)
class WeightedFigure:
    """A figure as a function of the rows' weights, for a design that resamples them.

    Attributes:
        keys: Some columns, each [rows]. Rows that agree in all are the same to the figure.
        influence: Each row's effect on the figure, on any scale, [rows].
        of_weights: Takes weights[draws, cells] and one row of each cell [cells], and returns the
            figure for each draw.
    """

    keys: tuple[Array, ...]
    influence: Floats
    of_weights: Callable[[Floats, Integers], Floats]


def quotient_bounds(top: Estimate, bottom: Estimate) -> Bounds:
    """Return the interval of the quotient of two independent figures that cannot be negative.

    It is Donner and Zou's, which recovers each figure's variance from the ends of its interval.
    """
    inverse_of_high = _least_quotient(bottom, top)
    return _least_quotient(top, bottom), 1 / inverse_of_high if inverse_of_high else math.inf


def _least_quotient(top: Estimate, bottom: Estimate) -> float:
    """Return the least q for which the interval of top - q x bottom holds 0."""
    if top.low <= 0:
        return 0.0
    # These are the terms of a quadratic equation in q.
    constant = top.value**2 - (top.value - top.low) ** 2
    linear = top.value * bottom.value
    square = bottom.value**2 - (bottom.high - bottom.value) ** 2
    divisor = linear + math.sqrt(max(linear**2 - square * constant, 0.0))
    return constant / divisor if divisor else math.inf


def check_share(value: object, name: str) -> float:
    """Return the argument `name` as a float, or refuse it unless it lies between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise MinriskError(f"{name} is {quote(value)}. Give a share between 0 and 1, such as 0.9.")
    return float(value)


def check_seed(seed: object) -> None:
    """Refuse a seed that is not a whole number of 0 or more."""
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise MinriskError(f"seed is {quote(seed)}. Give a whole number, 0 or more.")


@dataclass(frozen=True)
class Intervals:
    """The settings of confidence intervals, and their formulas for independent rows.

    The method "exact" changes the interval of proportions, and "delong" that of the AUC.
    The interval of a mean allows for `unseen_rows` extreme rows that the sample lacks.
    """

    confidence: float = 0.95
    method: IntervalMethod = "wilson"
    seed: int = 0
    unseen_rows: float = 1.0

    def __post_init__(self) -> None:
        check_share(self.confidence, "confidence")
        if self.method not in get_args(IntervalMethod):
            raise MinriskError(
                f"interval is {quote(self.method)}. Give 'wilson', 'exact' or 'delong'."
            )
        check_seed(self.seed)

    @property
    def tail(self) -> float:
        """The probability beyond each end of an interval."""
        return (1 - self.confidence) / 2

    @property
    def z(self) -> float:
        """The normal quantile at an interval's upper end."""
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
        """Return a new generator, so that no interval depends on which others were read first."""
        return np.random.default_rng(self.seed)

    def proportion(self, hits: float, total: float, if_none: str = "") -> Estimate:
        """Return `hits / total`. Without any rows it is undefined, for the reason `if_none`."""
        if total <= 0:
            return undefined(if_none)
        hits = min(hits, total)
        if self.method == "exact":
            bounds = partial(self._clopper_pearson, hits, total)
            return Estimate(hits / total, "exact", find_bounds=bounds)
        bounds = partial(self._corrected_wilson, hits, total)
        return Estimate(hits / total, "wilson", find_bounds=bounds)

    def score_bounds(self, share: float, effective_size: float) -> Bounds:
        """Return the interval of a figure that varies like a proportion of `effective_size` rows.

        It is Wilson's, whose end towards 0 or 1 is too short where few rows are on that side.
        So a continuity correction of half a row is shared out, most of it to that end.
        """
        hits = share * effective_size
        fewer = max(hits - (1 - share) / 2, 0.0)
        more = min(hits + share / 2, effective_size)
        low, _ = self._wilson(fewer, effective_size)
        _, high = self._wilson(more, effective_size)
        return low, high

    def normal(self, value: float, variance: float, *, least: float, most: float) -> Bounds:
        """Return the normal interval around the value, cut to the range that it can have."""
        margin = self.z * math.sqrt(variance)
        return max(value - margin, least), min(value + margin, most)

    def percentiles(self, value: float, draws: Floats) -> Bounds:
        """Return the percentile interval of resampled figures, stretched to hold the value."""
        defined = np.append(draws[~np.isnan(draws)], value)
        low, high = np.quantile(defined, [self.tail, 1 - self.tail])
        return min(float(low), value), max(float(high), value)

    def mean(self, values: Floats, weights: Floats, extremes: Floats) -> Estimate:
        """Return the weighted mean of independent values[rows].

        `extremes` holds values that a row could have, although none in the sample may.
        """
        total = float(weights.sum())
        value = float(np.average(values, weights=weights))

        def bounds() -> Bounds:
            least, most = value_range(values, extremes)
            deviations = values - value
            weighted_squares = weights * deviations**2
            moments = Moments(
                squares=float(weighted_squares.sum()),
                cubes=float(weighted_squares @ deviations),
                unseen_below=value - least,
                unseen_above=most - value,
                unseen_terms=self.unseen_rows,
            )
            below, above = moments.margins(self.z)
            low = max(value - float(below) / total, least)
            high = min(value + float(above) / total, most)
            return low, high

        return Estimate(value, "gamma", find_bounds=bounds)

    def _corrected_wilson(self, hits: float, total: float) -> Bounds:
        """Return Wilson's interval, with a continuity correction where a side has few rows."""
        if not 0 < min(hits, total - hits) < _FEW_ROWS:
            return self._wilson(hits, total)
        low, _ = self._wilson(max(hits - 0.5, 0.0), total)
        _, high = self._wilson(min(hits + 0.5, total), total)
        return low, high

    def _wilson(self, hits: float, total: float) -> Bounds:
        """Return Wilson's score interval for a proportion."""
        square = self.z**2
        centre = (hits + square / 2) / (total + square)
        margin = self.z * math.sqrt(hits * (total - hits) / total + square / 4) / (total + square)
        low = centre - margin if hits else 0.0
        high = centre + margin if hits < total else 1.0
        return low, high

    def _clopper_pearson(self, hits: float, total: float) -> Bounds:
        """Return Clopper and Pearson's exact interval for a proportion."""
        from scipy.special import betaincinv

        low = float(betaincinv(hits, total - hits + 1, self.tail)) if hits else 0.0
        high = float(betaincinv(hits + 1, total - hits, 1 - self.tail)) if hits < total else 1.0
        return low, high


def value_range(values: Floats, extremes: Floats) -> Bounds:
    """Return the least and the most among the values seen and those thought possible."""
    least = min(values.min(), extremes.min())
    most = max(values.max(), extremes.max())
    return float(least), float(most)


@dataclass(frozen=True, eq=False)
class Moments:
    """How the independent terms of a sum deviate from their mean. Arrays describe several sums.

    A small sample of skewed values, such as losses, often lacks the rare large ones that make up
    much of the true sum, and then it also looks less variable than it is. So each end of the
    interval allows for one more extreme term on its side, as Fay and Feuer's gamma interval does.

    Attributes:
        squares: The sum of the squared deviations.
        cubes: The sum of the cubed deviations.
        unseen_below: How far one more term could lie below the mean.
        unseen_above: How far one more term could lie above the mean.
        unseen_terms: How many such terms each end allows for.
    """

    squares: Floats | float
    cubes: Floats | float
    unseen_below: Floats | float
    unseen_above: Floats | float
    unseen_terms: float = 1.0

    def margins(self, quantile: float) -> tuple[Floats, Floats]:
        """Return how far the interval reaches below and above the sum.

        `quantile` is that of the normal or of Student's distribution, such as 1.96.
        """
        below = self._margin(-self.cubes, self.unseen_below, quantile)
        above = self._margin(self.cubes, self.unseen_above, quantile)
        return below, above

    def _margin(self, cubes: Floats | float, unseen: Floats | float, quantile: float) -> Floats:
        """Return the upper quantile of a gamma with the Bayesian bootstrap's moments."""
        deviation = np.sqrt(np.maximum(self.squares, 0) + self.unseen_terms * unseen**2)
        skewness = np.clip(2 * ratio(cubes + self.unseen_terms * unseen**3, deviation**3), -2, 2)
        # This is Wilson and Hilferty's approximation, multiplied out so that it holds without skew.
        shifted = quantile - skewness / 6
        correction = shifted * skewness / 6
        standardised = shifted * (1 + correction + correction**2 / 3)
        return np.asarray(np.maximum(self.unseen_terms * unseen + deviation * standardised, 0))
