"""Scores that are lower for the positive class: noticing them, and turning them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Array, Flags, Floats
from minrisk.evaluation.inputs import Truth
from minrisk.evaluation.ranking import Ranking
from minrisk.notices import Notice
from minrisk.tables.labels import Label, Labels
from minrisk.wording import Sentence, refusal

_Z_THRESHOLD = 2.326  # useless scores are called reversed in 1% of samples
_MOST_ROWS_A_CLASS = 50_000
_TURN = "If lower scores mean {positive!r}, give {--lower-is-positive}."
_TURN_BACK = (
    "Lower scores were taken to mean {positive!r}. Check that class and the column's name, or "
    "leave out {--lower-is-positive}."
)


@dataclass(frozen=True, eq=False)
class Reversal:
    """The distinct scores as `given`, ascending, and what each is `turned` into, descending.

    A probability becomes its complement, and any other score minus its rank. No two are merged.

    >>> reversal = Reversal.of(np.array([0.75, 1e-30, 1e-20]))
    >>> reversal.turned.tolist(), float(reversal.back(0.25))
    ([1.0, 0.9999999999999999, 0.25], 0.75)
    """

    given: Floats
    turned: Floats

    @classmethod
    def of(cls, scores: Floats) -> "Reversal":
        given = np.unique(scores)
        ranks = np.arange(len(given))
        if not within_unit_range(given):
            return cls(given, -1 - ranks.astype(np.float64))
        # Complements that round to the same float are set one unit in the last place apart.
        bits = (1 - given).view(np.int64)
        return cls(given, (np.minimum.accumulate(bits + ranks) - ranks).view(np.float64))

    def turn(self, limits: Array | float) -> Floats:
        """Return the turned thresholds that flag the scores of at most these limits."""
        flagged = np.searchsorted(self.given, limits, "right")
        return np.asarray(np.append(np.inf, self.turned)[flagged])

    def back(self, thresholds: Array | float) -> Floats:
        """Return the highest given score that each turned threshold flags."""
        flagged = np.searchsorted(-self.turned, -np.asarray(thresholds), "right")
        return np.asarray(np.append(-np.inf, self.given)[flagged])


def within_unit_range(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def check_reversible(scores: Floats | None) -> Floats:
    if scores is None or scores.ndim != 1:
        raise refusal(
            "{--lower-is-positive} turns one column of scores. Give one, or leave it out."
        )
    return scores


def negated(truth: Truth, scores: Any) -> Floats:
    """Return one column of scores[rows] with the sign changed, which is enough for a ranking."""
    check_reversible(None if scores is None else truth.scores(scores))
    return -np.asarray(scores, np.float64).ravel()


def reversed_scores(
    scores: Floats, is_positive: Flags, labels: Labels, positive: Label, turned: bool
) -> Notice | None:
    """Return a notice if the AUC of scores[rows] is clearly under 0.5, by Mann and Whitney's test.

    `turned` says that the scores were turned already. Of a large class, evenly spaced rows do.
    """
    sides = [np.flatnonzero(is_positive), np.flatnonzero(~is_positive)]
    if not all(map(len, sides)):
        return None
    sides = [rows[:: math.ceil(len(rows) / _MOST_ROWS_A_CLASS)] for rows in sides]
    rows = np.concatenate(sides)
    auc = Ranking.of(scores[rows], is_positive[rows], labels[rows].given_weights).area
    if auc >= 0.5:
        return None
    variance = sum(1 / _effective_size(labels[side]) for side in sides) / 12
    if 0.5 - auc <= _Z_THRESHOLD * math.sqrt(variance):
        return None
    remedy = Sentence(_TURN_BACK if turned else _TURN, {"positive": positive})
    return Notice("reversed-scores", auc=auc, where="", remedy=remedy)


def _effective_size(labels: Labels) -> float:
    """Return the number of rows, or Kish's number of groups."""
    if labels.groups is None:
        return float(labels.weights.sum())
    sizes = np.bincount(np.unique(labels.groups, return_inverse=True)[1], labels.weights)
    return float(sizes.sum() ** 2 / (sizes @ sizes))
