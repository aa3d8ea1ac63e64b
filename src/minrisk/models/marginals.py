"""The marginal distribution of one column in training, as far as a model's summaries tell it."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.base.user_text import unused_name
from minrisk.data.tables.columns import is_hashed
from minrisk.data.tables.levels import OTHER, RARE
from minrisk.data.tables.table import Column, Strings, as_dated
from minrisk.models.terms import Axis, WordCounts, split_by_axis
from minrisk.models.transforms.bins import Edges
from minrisk.models.transforms.coding import Derived

# A mixture of normals is laid on this many points, to this many standard deviations on each side.
_NORMAL_POINTS = 200
_NORMAL_DEVIATIONS = 3.0
# From this mean on, a Poisson distribution is taken to be normal.
_NEARLY_NORMAL_MEAN = 50
# A Poisson distribution is cut off this many standard deviations above its mean.
_POISSON_DEVIATIONS = 8
# A smaller share of the total weight than this is rounding error.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Marginal:
    """The distribution of one column, as `points` with `weights`.

    The first point is a gap, and the others are ascending numbers or else levels.

    With `edges`, each number stands for a bin. With a `part`, they are that derived number.
    """

    column: int
    points: Column
    weights: Floats
    edges: Edges | None = None
    part: Derived | None = None
    has_pool: bool = False
    """Whether the last level stands for all the rare ones."""

    @property
    def shares(self) -> Floats:
        """Each point's share of the weight. Where nothing was counted, the gap has it all."""
        is_gap = np.arange(len(self.weights)) == 0
        return ratio(self.weights, self.weights.sum(), otherwise=is_gap)

    def drawn(self, uniform_draws: Floats) -> Integers:
        """Return the position of the point that each uniform draw in [0, 1) picks."""
        cumulative = np.cumsum(self.shares)
        return np.asarray(np.searchsorted(cumulative, uniform_draws * cumulative[-1], "right"))


@dataclass(frozen=True, eq=False)
class WordMarginal:
    """The distribution of a text column's tokens, as counts[classes, tokens]."""

    inputs: WordCounts
    counts: Floats

    def spelt_out(self) -> tuple[tuple[str, ...], Floats]:
        """Return the tokens that are not hashes, and their counts."""
        is_spelt = [not is_hashed(token) for token in self.inputs.vocabulary]
        return tuple(compress(self.inputs.vocabulary, is_spelt)), self.counts[:, is_spelt]


Marginals = list[Marginal | WordMarginal]


def marginal_of_numbers(column: int, values: Floats, weights: Floats, total: float) -> Marginal:
    """Return the marginal of weighted values. The rest of the `total` weight is gaps."""
    gap_weight = total - weights.sum()
    if gap_weight <= _ROUNDING * total:
        gap_weight = 0.0
    return Marginal(column, np.append(np.nan, values), np.append(gap_weight, weights))


def marginal_of_levels(column: int, levels: tuple[str, ...], weights: Floats) -> Marginal:
    """Return the marginal of a category, from the weights of a gap and then of each level.

    The pool of rare levels comes last, under a name that can be shown.
    """
    if has_pool := RARE in levels:
        pool = levels.index(RARE)
        levels = (*levels[:pool], *levels[pool + 1 :], unused_name(OTHER, levels))
        weights = np.append(np.delete(weights, 1 + pool), weights[1 + pool])
    return Marginal(column, Strings(np.arange(-1, len(levels)), levels), weights, has_pool=has_pool)


def marginal_of_bins(
    column: int, edges: Edges, weights: Floats, part: Derived | None = None
) -> Marginal:
    """Return the marginal of a binned number, from the weights of a gap and then of each bin.

    A bin's point is its middle, or a whole number where the edges look like those of such.
    """
    cuts = np.array(edges or (0.0,))
    # Each of the two open bins is taken to be as wide as its neighbour.
    widths = np.diff(cuts) if len(cuts) > 1 else np.array([abs(cuts[0]) or 1.0])
    lows = np.append(cuts[0] - widths[0], cuts)
    highs = np.append(cuts, cuts[-1] + widths[-1])
    middles = np.maximum(lows + (highs - lows) / 2, np.nextafter(lows, np.inf))
    are_cuts_of_integers = not (2 * cuts % 1).any()
    if are_cuts_of_integers:
        whole = np.concatenate([np.floor(cuts[:1]), middles[1:-1].round(), np.floor(cuts[-1:]) + 1])
        is_in_its_bin = np.searchsorted(cuts, whole) == np.arange(len(whole))
        middles = np.where(is_in_its_bin, whole, middles)
    points = np.append(np.nan, middles[: len(edges) + 1])
    return Marginal(column, points, weights, edges=edges, part=part)


def normal_mixture(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Return evenly spaced values and weights that have exactly a mixture's mean and variance."""
    total = weights.sum()
    if not total:
        return np.zeros(0), np.zeros(0)
    has_weight = weights > 0
    weights = weights[has_weight]
    means = means[has_weight]
    deviations = np.sqrt(variances)[has_weight]
    mean = means[0] + weights @ (means - means[0]) / total
    offsets = means - mean
    variance = weights @ (deviations**2 + offsets**2) / total
    if not variance:
        return np.array([mean]), np.array([total])

    low = (offsets - _NORMAL_DEVIATIONS * deviations).min()
    high = (offsets + _NORMAL_DEVIATIONS * deviations).max()
    points = np.linspace(low, high, _NORMAL_POINTS)
    widths = np.maximum(deviations, (points[1] - points[0]) / 2)
    densities = np.exp(-(((points[:, None] - offsets) / widths) ** 2) / 2)
    mass = densities / densities.sum(axis=0) @ weights
    # The grid cuts off the tails, so it is shifted and stretched to the true moments.
    points -= mass @ points / total
    return mean + points * np.sqrt(variance * total / (mass @ points**2)), mass


def marginal_of_counts(column: int, mean: float, weight: float, total: float) -> Marginal:
    """Return the Poisson marginal of counts of which only the mean is known.

    The counts have this `weight`, and the rest of the `total` is gaps.
    """
    if mean >= _NEARLY_NORMAL_MEAN:
        means = np.array([mean])
        values, weights = normal_mixture(np.array([weight]), means, variances=means)
        return marginal_of_numbers(column, values, weights, total)
    values = np.arange(int(mean + _POISSON_DEVIATIONS * np.sqrt(mean)) + 3.0)
    odds = np.cumprod(np.append(1.0, mean / values[1:]))
    return marginal_of_numbers(column, values, weight * odds / odds.sum(), total)


def coded_marginals(axes: list[Axis], counts: Floats) -> Marginals:
    """Return each axis's marginal, from the counts of all the axes' codes laid end to end."""
    return [
        _marginal_of_axis(axis, axis_counts) for axis, axis_counts in split_by_axis(axes, counts)
    ]


def _marginal_of_axis(axis: Axis, counts: Floats) -> Marginal:
    """Return the marginal of one axis, from the counts of its codes."""
    if axis.edges is None:
        return marginal_of_levels(
            axis.column, (*axis.levels, unused_name(OTHER, axis.levels)), counts
        )
    marginal = marginal_of_bins(axis.column, axis.edges, counts, axis.part)
    if not (horizon := axis.horizon):
        return marginal
    if horizon.stand_in is not None and min(axis.edges, default=0) < horizon.stand_in + 1:
        counts = np.r_[counts[:2].sum(), 0, counts[2:]]  # the first bin is the gaps'
    points = as_dated(np.minimum(np.asarray(marginal.points), horizon.last))
    return replace(marginal, points=points, weights=counts)
