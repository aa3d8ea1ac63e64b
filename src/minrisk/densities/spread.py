"""How the training rows are spread over one column, as far as a model's summaries tell."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from minrisk.arrays import Floats, Integers, ratio
from minrisk.densities.terms import WordCounts
from minrisk.tables.table import Column, Strings
from minrisk.transforms.bins import Edges
from minrisk.transforms.calendar import DatePart

_NORMAL_POINTS = 48


@dataclass(frozen=True, eq=False)
class Spread:
    """`points` stand for the rows: first a gap, then ascending numbers or else levels.

    With `edges`, each number stands for a bin. With a `part`, they are that part of the dates.
    """

    column: int
    points: Column
    weights: Floats
    edges: Edges | None = None
    part: DatePart | None = None

    @property
    def shares(self) -> Floats:
        return ratio(self.weights, self.weights.sum(), np.arange(len(self.weights)) == 0)

    def drawn(self, luck: Floats) -> Integers:
        """Positions among the points, for numbers in [0, 1)."""
        running = np.cumsum(self.shares)
        return np.asarray(np.searchsorted(running, luck * running[-1], "right"))


@dataclass(frozen=True, eq=False)
class WordSpread:
    """counts[classes, words] of a text column's tokens."""

    inputs: WordCounts
    counts: Floats


Spreads = list[Spread | WordSpread]


def of_numbers(column: int, values: Floats, weights: Floats, total: float) -> Spread:
    """The rest of the `total` weight is gaps."""
    gaps = total - weights.sum()
    return Spread(
        column, np.append(np.nan, values), np.append(gaps * (gaps > 1e-9 * total), weights)
    )


def of_levels(column: int, levels: tuple[str, ...], weights: Floats) -> Spread:
    return Spread(column, Strings(np.arange(-1, len(levels)), levels), weights)


def of_bins(column: int, edges: Edges, weights: Floats, part: DatePart | None = None) -> Spread:
    """Each bin by its middle, or by a whole number where the edges look like those of such."""
    cuts = np.array(edges or (0.0,))
    steps = np.diff(cuts) if len(cuts) > 1 else np.array([abs(cuts[0]) or 1.0])
    lows, highs = np.append(cuts[0] - steps[0], cuts), np.append(cuts, cuts[-1] + steps[-1])
    middles = np.maximum(lows + (highs - lows) / 2, np.nextafter(lows, np.inf))
    if not (2 * cuts % 1).any():
        whole = np.concatenate([np.floor(cuts[:1]), middles[1:-1].round(), np.floor(cuts[-1:]) + 1])
        middles = np.where((lows < whole) & (whole <= highs), whole, middles)
    return Spread(column, np.append(np.nan, middles[: len(edges) + 1]), weights, edges, part)


def normal_points() -> Floats:
    """Equally likely values with a mean of exactly 0 and a variance of exactly 1."""
    points = [NormalDist().inv_cdf((k + 0.5) / _NORMAL_POINTS) for k in range(_NORMAL_POINTS)]
    return np.asarray(np.divide(points, np.std(points)))


def of_counts(column: int, mean: float, weight: float, total: float) -> Spread:
    """Counts of which only the mean is known, spread about it like Poisson's."""
    if mean >= _NORMAL_POINTS:
        values = mean + np.sqrt(mean) * normal_points()
        return of_numbers(column, values, np.full(len(values), weight / len(values)), total)
    values = np.arange(int(mean + 8 * np.sqrt(mean)) + 3.0)
    odds = np.cumprod(np.append(1.0, mean / values[1:]))
    return of_numbers(column, values, weight * odds / odds.sum(), total)
