"""The intervals of the AUC, of average precision and of Kolmogorov and Smirnov's statistic.

With few positives, a sample often lacks the badly ranked ones. Its figure is then too high and its
variance too low at once. A score interval takes the variance at each end, not at the estimate.
"""

import math
from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Flags, Floats, ratio
from minrisk.evaluation.estimate import Intervals
from minrisk.evaluation.grouping import Grouping
from minrisk.evaluation.ranking import Curve, Ranking

# A row that scores like the other class has a uniform placement, with these first two moments.
_UNIFORM_MEAN = 1 / 2
_UNIFORM_MEAN_SQUARE = 1 / 3
_PRIOR_ROWS = 0.5


@dataclass(frozen=True, eq=False)
class GroupedScores:
    """The rows behind a ranking: their groups, their scores, and which of them are positive."""

    grouping: Grouping
    scores: Floats
    positive: Flags


def auc_method(intervals: Intervals) -> str:
    return "delong" if intervals.method == "delong" else "score"


def auc_bounds(
    ranking: Ranking, intervals: Intervals, grouped: GroupedScores | None
) -> tuple[float, float]:
    """Return a score interval with DeLong's variance, or DeLong's plain one if it is asked for."""
    area = ranking.area
    of_positives, of_negatives = ranking.placements()
    sides = [(of_negatives, ranking.negatives), (of_positives, ranking.positives)]
    if grouped:
        influence = auc_influence(ranking, grouped.scores, grouped.positive)
        units = grouped.grouping.units(influence, grouped.positive)
        sides = [(places, weights / unit) for (places, weights), unit in zip(sides, units)]
    if intervals.method == "delong":
        return _delong_bounds(area, sides, intervals)

    # Each class adds its variance as a share of area * (1 - area). Half an imagined row that
    # scores like the other class keeps that share from vanishing in a nearly perfect ranking.
    relative_variance = 0.0
    for places, weights in sides:
        size = float(weights.sum())
        squares = float(weights @ (places - area) ** 2)
        if not grouped:  # the units of groups already allow for their number
            squares *= intervals.inflation(size - 1)
        squares += _PRIOR_ROWS * _UNIFORM_MEAN_SQUARE
        most_squares = size * area * (1 - area) + _PRIOR_ROWS * _UNIFORM_MEAN
        relative_variance += squares / most_squares / size
    return intervals.score_bounds(area, 1 / relative_variance)


def _delong_bounds(
    area: float, sides: list[tuple[Floats, Floats]], intervals: Intervals
) -> tuple[float, float]:
    variance = sum(variance_of_mean(places, weights) for places, weights in sides)
    if variance > 1e-20:
        return intervals.normal(area, variance, 0.0, 1.0)
    # DeLong sees no doubt in a perfect ranking. So many disjoint pairs were all right.
    pairs = min(float(weights.sum()) for _, weights in sides)
    doubt = 1 - intervals.tail ** (1 / pairs)
    return area * (1 - doubt), area + (1 - area) * doubt


def auc_influence(ranking: Ranking, scores: Floats, positive: Flags) -> Floats:
    """Return each row's effect on the AUC, for a unit of its weight."""
    of_positives, of_negatives = ranking.placements()
    at = ranking.positions(scores)
    gained = (of_positives - ranking.area) / ranking.curve.tp[-1]
    lost = (of_negatives - ranking.area) / ranking.curve.fp[-1]
    return np.asarray(np.where(positive, gained[at], lost[at]))


def average_precision_bounds(
    ranking: Ranking, intervals: Intervals, grouped: GroupedScores | None
) -> tuple[float, float]:
    """Return a score interval, with the variance from each row's first-order effect."""
    value = ranking.average_precision
    curve = ranking.curve
    flagged = curve.tp + curve.fp
    pull = ratio(ranking.positives, flagged**2)
    lift_of_lower = np.cumsum((pull * curve.fp)[::-1])[::-1]
    of_positives = (ratio(curve.tp, flagged) - value + lift_of_lower) / curve.tp[-1]
    of_negatives = -np.cumsum((pull * curve.tp)[::-1])[::-1] / curve.tp[-1]

    negative_unit = 1.0
    positive_unit = intervals.inflation(curve.tp[-1] - 1)
    if grouped:
        at = ranking.positions(grouped.scores)
        influence = np.where(grouped.positive, of_positives[at], of_negatives[at])
        negative_unit, positive_unit = grouped.grouping.units(influence, grouped.positive)
    variance = positive_unit * (ranking.positives @ of_positives**2)
    variance += negative_unit * (ranking.negatives @ of_negatives**2)

    # Near a perfect result the variance says little, so it is drawn towards that of a proportion
    # of the positives. Near 0 that would be far too much, so the prior weighs by the value.
    size = curve.tp[-1] / positive_unit
    dispersion = (variance * size**2 + value) / (size * value * (1 - value) + value)
    return intervals.score_bounds(value, float(size / dispersion))


def ks_margin(curve: Curve, intervals: Intervals, grouped: GroupedScores | None) -> float:
    """Return a margin that holds at all thresholds at once, as the largest gap is their best."""
    sizes = np.array([curve.fp[-1], curve.tp[-1]])
    if grouped:
        best = np.abs(curve.recall - curve.false_positive_rate).argmax()
        flagged = grouped.scores >= curve.thresholds[best]
        of_positives = (flagged - curve.recall[best]) / curve.tp[-1]
        of_negatives = (curve.false_positive_rate[best] - flagged) / curve.fp[-1]
        influence = np.where(grouped.positive, of_positives, of_negatives)
        effective_rows = sizes / grouped.grouping.units(influence, grouped.positive)
        sides = ~grouped.positive, grouped.positive
        # Rows that agree fully within each group still count as many as their groups.
        groups = [grouped.grouping.effective_groups(side) for side in sides]
        sizes = np.maximum(effective_rows, groups)
    return math.sqrt(-math.log(intervals.tail) / 2 * np.sum(1 / sizes))


def variance_of_mean(values: Floats, weights: Floats) -> float:
    total = weights.sum()
    if total <= 1:  # one row shows no spread, so the most that a share can have is assumed
        return 0.25
    return float(weights @ (values - weights @ values / total) ** 2 / (total - 1) / total)
