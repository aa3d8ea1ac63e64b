"""Figures of scores as a ranking: curves at every distinct score, AUC and average precision."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from minrisk.arrays import Flags, Floats, Integers, ratio
from minrisk.runtime.engine import job_of
from minrisk.runtime.threads import map_in_order

_RUN_SCORES = 30_000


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
    def precision(self) -> Floats:
        return self.tp / (self.tp + self.fp)

    @property
    def recall(self) -> Floats:
        return ratio(self.tp, self.tp[-1], np.nan)

    @property
    def false_positive_rate(self) -> Floats:
        return ratio(self.fp, self.fp[-1], np.nan)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distinct scores from the highest down, and the weight of each class at each."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Flags, weights: Floats | None) -> "Ranking":
        if weights is None:  # sorting values is several times faster than sorting their positions
            ordered = np.sort(scores)
            starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
            distinct = ordered[starts]
            places = np.searchsorted(distinct, np.sort(scores[positive]))
            hits = np.bincount(places, minlength=len(distinct)).astype(np.float64)
            misses = np.diff(starts, append=len(ordered)) - hits
        else:
            distinct, places = np.unique(scores, return_inverse=True)
            hits, misses = (
                np.bincount(places, weights * side).astype(float) for side in (positive, ~positive)
            )
        return cls(distinct[::-1], hits[::-1], misses[::-1])

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.scores, np.cumsum(self.positives), np.cumsum(self.negatives))

    def placements(self) -> tuple[Floats, Floats]:
        """The share of negatives under each score, and of positives over it; ties count half."""
        tp, fp = self.curve.tp, self.curve.fp
        return 1 - (fp - self.negatives / 2) / fp[-1], (tp - self.positives / 2) / tp[-1]

    @property
    def area(self) -> float:
        tp, total = self.curve.tp, self.curve.fp[-1]
        return min(float(self.negatives @ (tp - self.positives / 2) / (tp[-1] * total)), 1.0)

    @property
    def average_precision(self) -> float:
        """The mean, over the positives, of the precision at their own score."""
        curve = self.curve
        precision = ratio(curve.tp, curve.tp + curve.fp)
        return min(float(self.positives @ precision / curve.tp[-1]), 1.0)

    def positions(self, scores: Floats) -> Integers:
        """Return where each of these scores stands among the distinct ones."""
        return np.searchsorted(-self.scores, -scores)


def area_under_curve(scores: Floats, positive: Flags) -> float:
    """The share of pairs of a positive and a negative row in the right order; a tie counts half.

    >>> area_under_curve(np.array([0.1, 0.4, 0.4, 0.9]), np.array([False, False, True, True]))
    0.875
    """
    with job_of(len(scores)):
        hits, misses = map_in_order(partial(_sorted_where, scores), [positive, ~positive])
        runs = np.array_split(hits, len(hits) // _RUN_SCORES + 1)
        halves = sum(map_in_order(partial(_halves_under, misses), runs))
    return halves / (2 * len(hits) * len(misses))


def _sorted_where(scores: Floats, chosen: Flags) -> Floats:
    own = scores.compress(chosen)  # about twice as fast as scores[chosen]
    own.sort()
    return own


def _halves_under(misses: Floats, hits: Floats) -> int:
    """Both are sorted. Searching only the misses near these hits stays in the processor's cache."""
    first = int(misses.searchsorted(hits[0]))
    near = np.append(misses[first : misses.searchsorted(hits[-1], "right")], np.nan)
    under = near.searchsorted(hits)
    tied = near[under] == hits
    ties = near.searchsorted(hits[tied], "right") - under[tied]
    return int(2 * (first * len(hits) + under.sum()) + ties.sum())
