"""Figures of scores as a ranking: curves, AUC, average precision, KS and the reliability curve.

With few positives, a sample often lacks the badly ranked ones. Its figure is then too high and its
variance too low at once. So the intervals are score intervals, which take the variance at each end
and not at the estimate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order
from minrisk.evaluation.intervals.estimate import Bounds, Estimate, Intervals, WeightedFigure
from minrisk.evaluation.intervals.sampling import LEAST_VARIANCE, SamplingDesign, variance_of_mean

# The AUC searches for this many positives' scores at a time, which fit in the processor's cache.
_CHUNK_SCORES = 30_000
# The AUC's interval adds this many pseudo-rows to each class. See benchmarks/intervals.py.
_PSEUDO_ROWS = 0.5
# A pseudo-row scores like the other class, so its placement is uniform and has this mean.
_UNIFORM_MEAN = 1 / 2
# This is the mean of the square of such a placement.
_UNIFORM_MEAN_SQUARE = 1 / 3
# A reliability curve has at most this many bins, the usual deciles.
_RELIABILITY_BINS = 10


@dataclass(frozen=True, eq=False)
class Curve:
    """What flagging `score >= threshold` gives, at every distinct score from the highest down.

    The ROC curve is `recall` against `false_positive_rate`, and the other `precision` against
    `recall`. No point is invented: each is a threshold that can be set.
    """

    thresholds: Floats
    tp: Floats
    fp: Floats

    @property
    def flagged(self) -> Floats:
        """TP + FP at each threshold."""
        return self.tp + self.fp

    @property
    def precision(self) -> Floats:
        """TP / (TP + FP) at each threshold."""
        return self.tp / self.flagged

    @property
    def recall(self) -> Floats:
        """TP / (TP + FN) at each threshold."""
        return ratio(self.tp, self.tp[-1], np.nan)

    @property
    def false_positive_rate(self) -> Floats:
        """FP / (FP + TN) at each threshold."""
        return ratio(self.fp, self.fp[-1], np.nan)


def with_none_flagged(curve: Curve) -> Curve:
    """Return the curve with a new first point, whose threshold is above all scores."""
    return Curve(
        thresholds=np.append(np.inf, curve.thresholds),
        tp=np.append(0, curve.tp),
        fp=np.append(0, curve.fp),
    )


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distinct scores from the highest down, and the weight of each class at each."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Flags, weights: Floats | None) -> "Ranking":
        """Return the ranking of scores[rows]."""
        if weights is None:  # Sorting values is several times faster than sorting their positions.
            ordered = np.sort(scores)
            starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
            distinct = ordered[starts]
            places = np.searchsorted(distinct, np.sort(scores[is_positive]))
            positives = np.bincount(places, minlength=len(distinct)).astype(np.float64)
            negatives = np.diff(starts, append=len(ordered)) - positives
        else:
            distinct, places = np.unique(scores, return_inverse=True)
            positives = np.bincount(places, np.where(is_positive, weights, 0.0)).astype(np.float64)
            negatives = np.bincount(places, np.where(is_positive, 0.0, weights)).astype(np.float64)
        return cls(scores=distinct[::-1], positives=positives[::-1], negatives=negatives[::-1])

    @cached_property
    def curve(self) -> Curve:
        """The true and false positives with each score as the threshold."""
        return Curve(self.scores, tp=np.cumsum(self.positives), fp=np.cumsum(self.negatives))

    def placements(self) -> tuple[Floats, Floats]:
        """Return DeLong's placements of a positive row and of a negative one at each score.

        They are the share of negatives under the score, and of positives over it. Ties count half.
        """
        tp = self.curve.tp
        fp = self.curve.fp
        of_positives = 1 - (fp - self.negatives / 2) / fp[-1]
        of_negatives = (tp - self.positives / 2) / tp[-1]
        return of_positives, of_negatives

    @property
    def area(self) -> float:
        """The area under the ROC curve."""
        tp = self.curve.tp
        fp = self.curve.fp
        return min(float(self.negatives @ (tp - self.positives / 2) / (tp[-1] * fp[-1])), 1.0)

    @property
    def average_precision(self) -> float:
        """The mean, over the positives, of the precision at their score."""
        precision = ratio(self.curve.tp, self.curve.flagged)
        return min(float(self.positives @ precision / self.curve.tp[-1]), 1.0)


def run_starts(mass: Floats, runs: int, exact_ends: int) -> Integers:
    """Return where to cut a sequence into runs of about equal mass.

    The first and the last `exact_ends` entries are runs of their own.
    """
    running = np.cumsum(mass)
    even = np.searchsorted(running, np.arange(runs) / runs * running[-1])
    ends = np.arange(min(exact_ends, len(mass)))
    return np.unique(np.concatenate([even, ends, len(mass) - 1 - ends]))


def area_under_curve(scores: Floats, is_positive: Flags) -> float:
    """Return the share of pairs of a positive and a negative row that are in the right order.

    A tie counts half. This is quicker than a whole `Ranking`, but takes no weights.

    >>> area_under_curve(np.array([0.1, 0.4, 0.4, 0.9]), np.array([False, False, True, True]))
    0.875
    """
    with job_of(len(scores)):
        sides = [is_positive, ~is_positive]
        positives, negatives = map_in_order(partial(_sorted_where, scores), sides)
        chunks = np.array_split(positives, len(positives) // _CHUNK_SCORES + 1)
        half_pairs = sum(map_in_order(partial(_concordant_half_pairs, negatives), chunks))
    return half_pairs / (2 * len(positives) * len(negatives))


def _sorted_where(scores: Floats, is_chosen: Flags) -> Floats:
    """Return the chosen scores in ascending order."""
    chosen = scores.compress(is_chosen)  # This is about twice as fast as scores[is_chosen].
    chosen.sort()
    return chosen


def _concordant_half_pairs(negatives: Floats, positives: Floats) -> int:
    """Return 2 for each pair in the right order and 1 for each tie. Both arrays are sorted."""
    first = int(negatives.searchsorted(positives[0]))
    last = int(negatives.searchsorted(positives[-1], "right"))
    nearby = np.append(negatives[first:last], np.nan)
    under = nearby.searchsorted(positives)
    is_tied = nearby[under] == positives
    ties = nearby.searchsorted(positives[is_tied], "right") - under[is_tied]
    return int(2 * (first * len(positives) + under.sum()) + ties.sum())


@dataclass(frozen=True, eq=False)
class Reliability:
    """A reliability curve of up to 10 bins of about equal weight, in ascending order.

    Attributes:
        predicted: The mean probability in each bin.
        observed: The share of positives in each bin, whose interval is `low` to `high`.
        weight: The weight of each bin's rows.
    """

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats
    weight: Floats


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """One class's scores[rows], which rows are of it, and how the rows were sampled."""

    scores: Floats
    is_positive: Flags
    design: SamplingDesign

    @cached_property
    def ranking(self) -> Ranking:
        """The rows sorted by score."""
        return Ranking.of(self.scores, self.is_positive, self.design.truth.given_weights)

    @property
    def labelled_outcomes(self) -> Flags:
        """`is_positive` of the rows that have any weight."""
        return self.is_positive[self.has_weight]

    @property
    def has_weight(self) -> Flags | slice:
        """An index of the rows that have any weight."""
        weights = self.design.truth.given_weights
        return slice(None) if weights is None else weights > 0

    def extremes(self, *, if_negative: float, if_positive: float) -> Floats:
        """Return a low and a high value for one more row of each class, [2, classes].

        A class gets the value of an outcome that its rows have or that no row has, and else 0.
        """
        truth = self.design.truth
        extremes = np.zeros((2, truth.n_classes))
        extremes[0, np.unique(truth.codes[~self.is_positive])] = if_negative
        extremes[1, np.unique(truth.codes[self.is_positive])] = if_positive
        if self.is_positive.all():
            extremes[0] = if_negative
        if not self.is_positive.any():
            extremes[1] = if_positive
        return extremes

    def auc(self) -> Estimate:
        """Return the area under the ROC curve. Both classes must have rows."""
        if self.design.truth.given_weights is None:
            value = area_under_curve(self.scores, self.is_positive)
        else:
            value = self.ranking.area

        def bounds() -> Bounds:
            resampled = self._resampled_bounds(value, _areas, self.auc_influence)
            low, high = resampled or self._auc_bounds()
            return min(low, value), max(high, value)

        method = "delong" if self.design.intervals.method == "delong" else "score"
        return Estimate(value, method, find_bounds=bounds)

    def auc_influence(self) -> Floats:
        """Return each row's effect on the AUC, for a unit of its weight."""
        ranking = self.ranking
        of_positives, of_negatives = ranking.placements()
        return self._for_each_row(
            of_positives=(of_positives - ranking.area) / ranking.curve.tp[-1],
            of_negatives=(of_negatives - ranking.area) / ranking.curve.fp[-1],
        )

    def average_precision(self) -> Estimate:
        """Return the area under the steps of the precision-recall curve."""
        value = self.ranking.average_precision
        return Estimate(value, "score", find_bounds=self._average_precision_bounds)

    def ks(self) -> Estimate:
        """Return Kolmogorov and Smirnov's statistic.

        It is the best of all thresholds, so its interval is Dvoretzky, Kiefer and Wolfowitz's,
        which holds at all of them at once.
        """
        curve = self.ranking.curve
        gaps = np.abs(curve.recall - curve.false_positive_rate)
        best = gaps.argmax()
        value = float(gaps[best])

        def influence() -> tuple[Floats, Flags]:
            is_flagged = self.scores >= curve.thresholds[best]
            of_positives = (is_flagged - curve.recall[best]) / curve.tp[-1]
            of_negatives = (curve.false_positive_rate[best] - is_flagged) / curve.fp[-1]
            return np.where(self.is_positive, of_positives, of_negatives), self.is_positive

        def bounds() -> Bounds:
            sizes = np.array([curve.fp[-1], curve.tp[-1]]) / self.design.unit_weights(influence)
            # Rows that agree fully within each group still count as many as their groups.
            sides = (~self.is_positive, self.is_positive)
            sizes = np.maximum(sizes, [self.design.effective_size(side) for side in sides])
            margin = math.sqrt(-math.log(self.design.intervals.tail) / 2 * np.sum(1 / sizes))
            return max(value - margin, 0.0), min(value + margin, 1.0)

        return Estimate(value, "dkw", find_bounds=bounds)

    def reliability(self) -> Reliability:
        """Return the reliability curve of scores that are probabilities."""
        ascending = self.ranking.scores[::-1]
        mass = (self.ranking.positives + self.ranking.negatives)[::-1]
        starts = run_starts(mass, _RELIABILITY_BINS, exact_ends=0)
        weights = np.add.reduceat(mass, starts)
        expected_hits = np.add.reduceat(mass * ascending, starts)
        hits = np.add.reduceat(self.ranking.positives[::-1], starts)
        edges = np.append(ascending[starts], np.inf)

        def rows_of_bin(index: int) -> tuple[Flags, Flags]:
            is_inside = (edges[index] <= self.scores) & (self.scores < edges[index + 1])
            return self.is_positive, is_inside

        shares = [
            self.design.predictive_value(hits[k], weights[k], partial(rows_of_bin, k))
            for k in range(len(starts))
        ]
        return Reliability(
            predicted=expected_hits / weights,
            observed=hits / weights,
            low=np.array([share.low for share in shares]),
            high=np.array([share.high for share in shares]),
            weight=weights,
        )

    def _for_each_row(self, *, of_positives: Floats, of_negatives: Floats) -> Floats:
        """Return each row's value, from those of either class at each distinct score."""
        places = np.searchsorted(-self.ranking.scores, -self.scores)
        return np.asarray(np.where(self.is_positive, of_positives[places], of_negatives[places]))

    def _resampled_bounds(
        self,
        value: float,
        statistic: Callable[[Floats, Floats], Floats],
        influence: Callable[[], Floats],
    ) -> Bounds | None:
        """Return a figure's interval, if the design resamples it.

        `statistic` takes the weights of the positives and of the negatives at each distinct score,
        from the highest down, both with shape [draws, scores].
        """

        def of_weights(weights: Floats, rows: Integers) -> Floats:
            order = np.argsort(-self.scores[rows])
            _, starts = np.unique(-self.scores[rows[order]], return_index=True)
            ordered = weights[:, order]
            is_positive = self.is_positive[rows[order]]
            positives = np.add.reduceat(np.where(is_positive, ordered, 0.0), starts, axis=1)
            negatives = np.add.reduceat(np.where(is_positive, 0.0, ordered), starts, axis=1)
            return statistic(positives, negatives)

        keys = (self.scores, self.is_positive)
        return self.design.resampled_bounds(
            value, lambda: WeightedFigure(keys, influence(), of_weights)
        )

    def _auc_bounds(self) -> Bounds:
        """Return a score interval with DeLong's variance, or his plain one if it is asked for."""
        ranking = self.ranking
        intervals = self.design.intervals
        area = ranking.area
        of_positives, of_negatives = ranking.placements()
        units = self.design.unit_weights(lambda: (self.auc_influence(), self.is_positive))
        sides = [
            (of_negatives, ranking.negatives / units[0]),
            (of_positives, ranking.positives / units[1]),
        ]
        if intervals.method == "delong":
            return _delong_bounds(area, sides, intervals)

        # Each class adds its variance as a share of area * (1 - area). The pseudo-rows keep that
        # share from vanishing in a nearly perfect ranking.
        relative_variance = 0.0
        for placements, weights in sides:
            size = float(weights.sum())
            squares = float(weights @ (placements - area) ** 2)
            squares *= self.design.small_sample_factor(size)
            squares += _PSEUDO_ROWS * _UNIFORM_MEAN_SQUARE
            most_squares = size * area * (1 - area) + _PSEUDO_ROWS * _UNIFORM_MEAN
            relative_variance += squares / most_squares / size
        return intervals.score_bounds(area, 1 / relative_variance)

    def _average_precision_bounds(self) -> Bounds:
        """Return a score interval, with the variance from each row's first-order influence."""
        ranking = self.ranking
        curve = ranking.curve
        value = ranking.average_precision
        # A row changes the precision at every positive whose score is no higher than its own.
        sensitivity = ratio(ranking.positives, curve.flagged**2)
        raised_below = np.cumsum((sensitivity * curve.fp)[::-1])[::-1]
        lowered_below = np.cumsum((sensitivity * curve.tp)[::-1])[::-1]
        of_positives = (ratio(curve.tp, curve.flagged) - value + raised_below) / curve.tp[-1]
        of_negatives = -lowered_below / curve.tp[-1]

        def influence() -> tuple[Floats, Flags]:
            by_row = self._for_each_row(of_positives=of_positives, of_negatives=of_negatives)
            return by_row, self.is_positive

        if resampled := self._resampled_bounds(value, _average_precisions, lambda: influence()[0]):
            return resampled
        negative_unit, positive_unit = self.design.unit_weights(influence)
        positive_unit *= self.design.small_sample_factor(curve.tp[-1])
        variance = positive_unit * (ranking.positives @ of_positives**2)
        variance += negative_unit * (ranking.negatives @ of_negatives**2)

        # Near a perfect result the variance says little, so it is drawn towards that of a
        # proportion of the positives. Near 0 that is too much, so the prior weighs by the value.
        size = curve.tp[-1] / positive_unit
        dispersion = (variance * size**2 + value) / (size * value * (1 - value) + value)
        low, high = self.design.intervals.score_bounds(value, float(size / dispersion))

        # Where a negative row outweighs a positive one, as under priors, the sample often lacks
        # the highest of them. So the lower end allows for part of one above all rows.
        unseen = _PSEUDO_ROWS * max(negative_unit - positive_unit, 0.0)
        with_unseen = ranking.positives @ ratio(curve.tp, curve.flagged + unseen) / curve.tp[-1]
        return low * min(float(ratio(with_unseen, value, 1.0)), 1.0), high


def _areas(positives: Floats, negatives: Floats) -> Floats:
    """Return the AUC [draws] of each class's weights [draws, scores], from the highest down."""
    tp = np.cumsum(positives, axis=1)
    pairs = tp[:, -1] * negatives.sum(axis=1)
    return np.minimum(ratio((negatives * (tp - positives / 2)).sum(axis=1), pairs, np.nan), 1.0)


def _average_precisions(positives: Floats, negatives: Floats) -> Floats:
    """Return the average precision [draws] of the same."""
    tp = np.cumsum(positives, axis=1)
    precision = ratio(tp, tp + np.cumsum(negatives, axis=1))
    return np.minimum(ratio((positives * precision).sum(axis=1), tp[:, -1], np.nan), 1.0)


def _delong_bounds(area: float, sides: list[tuple[Floats, Floats]], intervals: Intervals) -> Bounds:
    """Return DeLong's normal interval, from each class's placements and their weights."""
    variance = sum(variance_of_mean(placements, weights) for placements, weights in sides)
    if variance > LEAST_VARIANCE:
        return intervals.normal(area, variance, least=0.0, most=1.0)
    # A perfect ranking has no variance. It shows that `n_pairs` disjoint pairs were all right.
    n_pairs = min(float(weights.sum()) for _, weights in sides)
    margin = 1 - intervals.tail ** (1 / n_pairs)
    return area * (1 - margin), area + (1 - area) * margin
