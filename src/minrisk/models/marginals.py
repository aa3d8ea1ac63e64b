"""How the training rows are spread over one column, as far as a model's summaries tell."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.base.user_text import unused_name
from minrisk.data.tables.levels import OTHER, RARE
from minrisk.data.tables.table import Column, Strings, as_dated
from minrisk.data.tables.tokens import is_hashed
from minrisk.models.terms import Axis, WordCounts, split_by_axis
from minrisk.models.transforms.bins import Edges
from minrisk.models.transforms.calendar import DatePart

_NORMAL_POINTS, _REACH = 200, 3.0  # and standard deviations to each side
_FEW_COUNTS = 50


@dataclass(frozen=True, eq=False)
class Marginal:
    """`points` stand for the rows: first a gap, then ascending numbers or else levels.

    With `edges`, each number stands for a bin. With a `part`, they are that part of the dates.
    """

    column: int
    points: Column
    weights: Floats
    edges: Edges | None = None
    part: DatePart | None = None
    has_pool: bool = False
    """Whether the last level stands for all the rare ones."""

    @property
    def shares(self) -> Floats:
        return ratio(self.weights, self.weights.sum(), np.arange(len(self.weights)) == 0)

    def drawn(self, luck: Floats) -> Integers:
        """Positions among the points, for numbers in [0, 1)."""
        running = np.cumsum(self.shares)
        return np.asarray(np.searchsorted(running, luck * running[-1], "right"))


@dataclass(frozen=True, eq=False)
class WordMarginal:
    """counts[classes, words] of a text column's tokens."""

    inputs: WordCounts
    counts: Floats

    def spelt_out(self) -> tuple[tuple[str, ...], Floats]:
        """Return the tokens that are not hashes, and their counts."""
        is_spelt = [not is_hashed(token) for token in self.inputs.vocabulary]
        return tuple(compress(self.inputs.vocabulary, is_spelt)), self.counts[:, is_spelt]


Marginals = list[Marginal | WordMarginal]


def marginal_of_numbers(column: int, values: Floats, weights: Floats, total: float) -> Marginal:
    """The rest of the `total` weight is gaps."""
    gaps = total - weights.sum()
    return Marginal(
        column, np.append(np.nan, values), np.append(gaps * (gaps > 1e-9 * total), weights)
    )


def marginal_of_levels(column: int, levels: tuple[str, ...], weights: Floats) -> Marginal:
    """The pool of rare levels comes last, under a name that can be shown."""
    if has_pool := RARE in levels:
        at = levels.index(RARE)
        levels = (*levels[:at], *levels[at + 1 :], unused_name(OTHER, levels))
        weights = np.append(np.delete(weights, 1 + at), weights[1 + at])
    return Marginal(column, Strings(np.arange(-1, len(levels)), levels), weights, has_pool=has_pool)


def marginal_of_bins(
    column: int, edges: Edges, weights: Floats, part: DatePart | None = None
) -> Marginal:
    """Each bin by its middle, or by a whole number where the edges look like those of such."""
    cuts = np.array(edges or (0.0,))
    steps = np.diff(cuts) if len(cuts) > 1 else np.array([abs(cuts[0]) or 1.0])
    lows, highs = np.append(cuts[0] - steps[0], cuts), np.append(cuts, cuts[-1] + steps[-1])
    middles = np.maximum(lows + (highs - lows) / 2, np.nextafter(lows, np.inf))
    if not (2 * cuts % 1).any():
        whole = np.concatenate([np.floor(cuts[:1]), middles[1:-1].round(), np.floor(cuts[-1:]) + 1])
        middles = np.where((lows < whole) & (whole <= highs), whole, middles)
    return Marginal(column, np.append(np.nan, middles[: len(edges) + 1]), weights, edges, part)


def normal_mixture(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Evenly spaced values and their weights, with exactly the mixture's mean and variance."""
    if not (total := weights.sum()):
        return np.zeros(0), np.zeros(0)
    weights, means, deviations = (x[weights > 0] for x in (weights, means, np.sqrt(variances)))
    mean = means[0] + weights @ (means - means[0]) / total
    if not (variance := weights @ (deviations**2 + (means - mean) ** 2) / total):
        return np.array([mean]), np.array([total])
    offsets = means - mean
    reach = (offsets - _REACH * deviations).min(), (offsets + _REACH * deviations).max()
    points = np.linspace(*reach, _NORMAL_POINTS)
    widths = np.maximum(deviations, (points[1] - points[0]) / 2)
    odds = np.exp(-(((points[:, None] - offsets) / widths) ** 2) / 2)
    mass = odds / odds.sum(axis=0) @ weights
    points -= mass @ points / total
    return mean + points * np.sqrt(variance * total / (mass @ points**2)), mass


def marginal_of_counts(column: int, mean: float, weight: float, total: float) -> Marginal:
    """Counts of which only the mean is known, spread about it like Poisson's."""
    if mean >= _FEW_COUNTS:
        return marginal_of_numbers(
            column, *normal_mixture(*np.array([[weight], [mean], [mean]])), total
        )
    values = np.arange(int(mean + 8 * np.sqrt(mean)) + 3.0)
    odds = np.cumprod(np.append(1.0, mean / values[1:]))
    return marginal_of_numbers(column, values, weight * odds / odds.sum(), total)


def coded_marginals(axes: list[Axis], counts: Floats) -> Marginals:
    return [_spread(axis, own) for axis, own in split_by_axis(axes, counts)]


def _spread(axis: Axis, counts: Floats) -> Marginal:
    if axis.edges is None:
        return marginal_of_levels(
            axis.column, (*axis.levels, unused_name(OTHER, axis.levels)), counts
        )
    spread = marginal_of_bins(axis.column, axis.edges, counts, axis.part)
    if not (horizon := axis.horizon):
        return spread
    if horizon.stand_in is not None and min(axis.edges, default=0) < horizon.stand_in + 1:
        counts = np.r_[counts[:2].sum(), 0, counts[2:]]  # the first bin is the gaps'
    points = as_dated(np.minimum(np.asarray(spread.points), horizon.last))
    return replace(spread, points=points, weights=counts)
