"""Thresholds whose precision or recall holds on new rows, at a stated confidence.

Every curve here counts independent rows. `independent_curve` makes one of grouped rows.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import betainc
from scipy.stats import binom

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.evaluation.metrics.ranking import Curve, ScoredRows

# A promise of precision tests about this many thresholds. More would cost time and gain nothing.
_MOST_RANKS = 400
# A design effect is measured on flagged lists of these lengths, as multiples of the length that
# just meets the target.
_NEARBY_LENGTHS = (1.0, 1.5)
# Thresholds that flag under a quarter as many rows as there are positives are seldom wanted, so
# they are tested this many times more strictly and take little of the risk.
_SHORT_LIST_STRICTNESS = 20
# The level of those tests is found by this many steps of bisection, to within about 1%.
_BISECTIONS = 9


@dataclass(frozen=True)
class PromiseTest(ABC):
    """The test that a figure is at least `target` on new rows, at this `confidence`."""

    target: float
    confidence: float

    @abstractmethod
    def figure(self, curve: Curve) -> Floats:
        """Return the promised figure at each threshold."""

    @abstractmethod
    def point(self, curve: Curve) -> int | None:
        """Return the position of the best threshold that keeps the promise, if any does."""

    @abstractmethod
    def best_target(self, curve: Curve) -> float | None:
        """Return about the highest whole percentage that these rows can promise instead."""

    @abstractmethod
    def needed_growth(self, curve: Curve) -> float | None:
        """Return how many times as many such rows the promise takes, or None if none would do."""

    @abstractmethod
    def _pick(self, meeting_target: Integers) -> int:
        """Return the best of the ascending positions at which the sample meets the target."""

    @abstractmethod
    def _as_proportion(self, is_positive: Flags, is_flagged: Flags) -> tuple[Flags, Flags]:
        """Return the figure's hits, and the rows that it counts."""

    def independent_curve(self, rows: ScoredRows) -> Curve:
        """Return the rows' curve, scaled down to as many independent rows as would vary alike.

        The design effect is the largest one near where the figure meets its target.
        """
        curve = rows.ranking.curve
        reached = self.figure(curve)
        meeting_target = np.flatnonzero(reached >= self.target)
        point = self._pick(meeting_target) if len(meeting_target) else reached.argmax()
        flagged = curve.flagged
        unit_weights = []
        for length in _NEARBY_LENGTHS:
            nearby = min(np.searchsorted(flagged, flagged[point] * length), len(flagged) - 1)
            is_flagged = rows.scores >= curve.thresholds[nearby]
            hits, counted = self._as_proportion(rows.is_positive, is_flagged)
            unit_weights.append(rows.design.cautious_unit_weight(hits, counted))
        scale = 1 / max(unit_weights)
        return Curve(curve.thresholds, tp=curve.tp * scale, fp=curve.fp * scale)


class RecallTest(PromiseTest):
    """A promise of recall, whose threshold is an order statistic of the positives' scores."""

    def figure(self, curve: Curve) -> Floats:
        return curve.recall

    def point(self, curve: Curve) -> int | None:
        """Return the highest threshold with P(recall < target) <= 1 - confidence."""
        n_positives = max(int(curve.tp[-1]), 1)
        misses = int(_most_misses(np.array([n_positives]), self.target, 1 - self.confidence)[0])
        if misses < 0:
            return None
        return int(np.searchsorted(curve.tp, curve.tp[-1] - misses))

    def best_target(self, curve: Curve) -> float | None:
        percentage = math.floor(100 * (1 - self.confidence) ** (1 / curve.tp[-1]))
        return percentage / 100 if percentage else None

    def needed_growth(self, curve: Curve) -> float | None:
        return _fewest_rows(self.target, 1 - self.confidence) / float(curve.tp[-1])

    def _pick(self, meeting_target: Integers) -> int:
        return int(meeting_target[0])

    def _as_proportion(self, is_positive: Flags, is_flagged: Flags) -> tuple[Flags, Flags]:
        return is_flagged, is_positive


class PrecisionTest(PromiseTest):
    """A promise of precision, which rests on exact binomial tests at many thresholds.

    Their level is so strict that if precision were exactly the target everywhere, the chance of
    any rejection would be 1 - confidence.
    """

    def figure(self, curve: Curve) -> Floats:
        return curve.precision

    def point(self, curve: Curve) -> int | None:
        """Return the lowest threshold at which "precision is under the target" is rejected."""
        n_positives = max(int(curve.tp[-1]), 1)
        ranks, levels = _simultaneous_levels(n_positives, self.target, self.confidence)
        points = np.minimum(np.searchsorted(curve.flagged, ranks), len(curve.tp) - 1)
        passed = points[_p_values(curve.tp[points], curve.fp[points], self.target) <= levels]
        return int(passed.max()) if len(passed) else None

    def best_target(self, curve: Curve) -> float | None:
        possible = 0
        impossible = math.ceil(self.target * 100)
        while impossible - possible > 1:
            middle = (possible + impossible) // 2
            if replace(self, target=middle / 100).point(curve) is None:
                impossible = middle
            else:
                possible = middle
        return possible / 100 if possible else None

    def needed_growth(self, curve: Curve) -> float | None:
        # A few top rows that are right by chance would promise too much, so a threshold must find
        # a tenth of the positives.
        points = np.flatnonzero((curve.precision > self.target) & (curve.tp >= curve.tp[-1] / 10))
        if not len(points):
            return None
        points = points[:: len(points) // _MOST_RANKS + 1]
        tp = curve.tp[points]
        fp = curve.fp[points]
        strictness = np.where(tp + fp < curve.tp[-1] / 4, _SHORT_LIST_STRICTNESS, 1)
        # An eighth of the risk stands in for each test's level, which is slow to find exactly.
        levels = (1 - self.confidence) / 8 / strictness
        for growth in np.geomspace(1.1, 1e4, 120):
            if (_p_values(growth * tp, growth * fp, self.target) <= levels).any():
                return float(growth)
        return None

    def _pick(self, meeting_target: Integers) -> int:
        return int(meeting_target[-1])

    def _as_proportion(self, is_positive: Flags, is_flagged: Flags) -> tuple[Flags, Flags]:
        return is_positive, is_flagged


def _fewest_rows(target: float, risk: float) -> int:
    """Return how many rows must all be hits to reject a share under `target` at this risk."""
    return math.ceil(math.log(risk) / math.log(target))


def _p_values(hits: Floats, misses: Floats, target: float) -> Floats:
    """Return the chance of at least `hits` hits, if each row is a hit with probability `target`."""
    return np.where(hits > 0, betainc(np.maximum(hits, 1e-9), misses + 1, target), 1.0)


def _most_misses(n_rows: Integers, target: float, level: Floats | float) -> Integers:
    """Return the most misses among `n_rows` rows that still pass the test, or -1 if none do."""
    misses = np.asarray(binom.ppf(level, n_rows, 1 - target))
    is_too_many = binom.cdf(misses, n_rows, 1 - target) > level
    return np.where(is_too_many, misses - 1, misses).astype(np.int64)


@lru_cache(maxsize=4096)
def _simultaneous_levels(
    n_positives: int, target: float, confidence: float
) -> tuple[Integers, Floats]:
    """Return the numbers of flagged rows at which to test, and the level of each test."""
    risk = 1 - confidence
    last = math.ceil(n_positives / target)  # No longer list could pass.
    first = min(_fewest_rows(target, risk), last)
    end_of_short = max(n_positives / 4, first)
    short_lists = np.geomspace(first, end_of_short, _MOST_RANKS // 8)
    long_lists = np.geomspace(end_of_short, last, _MOST_RANKS)
    ranks = np.unique(np.ceil(np.concatenate([short_lists, long_lists]) - 1e-9)).astype(np.int64)
    scale = np.where(ranks < n_positives / 4, 1 / _SHORT_LIST_STRICTNESS, 1.0)
    steps = [_miss_distribution(int(n_rows), target) for n_rows in np.diff(ranks, prepend=0)]

    safe = risk / len(ranks)  # This is Bonferroni's level.
    unsafe = risk * 1.001
    for _ in range(_BISECTIONS):
        level = math.sqrt(safe * unsafe)
        if _crossing_chance(steps, _most_misses(ranks, target, level * scale)) <= risk:
            safe = level
        else:
            unsafe = level
    return ranks, min(safe, risk) * scale


@lru_cache(maxsize=1024)
def _miss_distribution(n_rows: int, target: float) -> tuple[int, Floats]:
    """Return the fewest plausible misses among `n_rows` rows, and the chances from there up."""
    mean = n_rows * (1 - target)
    margin = 6 * math.sqrt(n_rows * target * (1 - target)) + 6
    least = max(math.floor(mean - margin), 0)
    most = min(math.ceil(mean + margin), n_rows)
    return least, np.asarray(binom.pmf(np.arange(least, most + 1), n_rows, 1 - target))


def _crossing_chance(steps: list[tuple[int, Floats]], bounds: Integers) -> float:
    """Return the chance that the running count of misses is at or under its bound at some step."""
    # surviving[k] is the chance of `least + k` misses so far, without a crossing.
    least = 0
    surviving = np.ones(1)
    for (least_in_step, chances), bound in zip(steps, bounds.tolist()):
        surviving = np.convolve(surviving, chances)
        least += least_in_step
        if bound >= least:
            surviving = surviving[bound + 1 - least :]
            least = bound + 1
        likely = np.flatnonzero(surviving > 1e-12)
        if not len(likely):
            return 1.0
        surviving = surviving[likely[0] : likely[-1] + 1]
        least += int(likely[0])
    return float(1 - surviving.sum())
