"""Choose the rows whose labels say most about a classifier's precision, recall and prevalence.

The flagged rows and the others are each cut into strata by score, and every stratum is sampled at
random, at its own rate. The rates follow Neyman's rule. benchmarks/few_labels.py measures them.
"""

import math
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.base.messages import refusal
from minrisk.evaluation.few_labels.sample_sheet import Cut
from minrisk.evaluation.inputs.score_columns import within_unit_range

# The rarer side of the threshold gets extra labels. These two rows are a table to interpolate in:
# that side's share of the rows, and the share of the labels that is set aside for it. For a rare
# side, the precision's interval is then about a third as wide as that of a random sample.
_RARER_SHARES = (0.0, 0.01, 0.015, 0.025, 0.1, 0.5)
_SET_ASIDE_SHARES = (0.115, 0.138, 0.14, 0.2, 0.15, 0.0)
# Each row's probability is shrunk towards the mean by this share. That keeps some labels among the
# low scores, where a classifier's blind spots lie.
_SHRINKAGE = 0.07
# That mean is taken to be at least this far from 0 and from 1. With a rarer class, one row of the
# last stratum would stand for so many that the prevalence's interval got wider than at random.
_LEAST_MEAN = 0.02
# Probabilities may be far too sure, so they count only this much beside the scores' ranks.
_STATED_SHARE = 0.5
# A side of the threshold with under this share of the rows gets few labels, and so fewer strata.
_RARE_SHARE = 0.15
_RARE_SIDE_STRATA = 2
_COMMON_SIDE_STRATA = 4
# Each side is cut into strata by the scores of at most this many evenly spaced rows.
_MOST_PLANNING_ROWS = 200_000
# Of many decisions, the commonest get a stratum each, and the others share the last of so many.
_MOST_DECISION_STRATA = 20


@dataclass(frozen=True, eq=False)
class DrawnRows:
    """A sample, in the order in which to label it.

    Attributes:
        positions: Each drawn row's position in the table, [drawn].
        strata: Each drawn row's stratum, [drawn].
        sizes: The number of the table's rows in each stratum, [strata].
    """

    positions: Integers
    strata: Integers
    sizes: Integers

    @property
    def weights(self) -> Floats:
        """The number of the table's rows that each drawn row stands for, [drawn]."""
        return np.asarray((self.sizes / np.bincount(self.strata))[self.strata])


@dataclass(frozen=True, eq=False)
class SamplePlan:
    """Each row's stratum [rows], and the share of the labels that each stratum gets [strata].

    A plan by scores has the `cut` that it was made for.
    """

    strata: Integers
    label_shares: Floats
    cut: Cut | None = None

    def draw(self, n_rows: int, seed: int) -> DrawnRows:
        """Return a sample of so many rows, or all rows if the table has no more.

        Each stratum's rows are shuffled, and then arrive at random times, at a pace that is its
        share of the labels. The sample is the first to arrive. So the top of a sample is itself
        the smaller sample that the same seed gives.
        """
        n_strata = len(self.label_shares)
        if n_rows < n_strata:
            raise refusal(
                "Each of the {strata} strata needs a label. Raise {--rows} to at least that.",
                strata=n_strata,
            )
        positions = []
        times = []
        sizes = []
        for stratum, share in enumerate(self.label_shares):
            random = np.random.default_rng([seed, stratum])
            members = np.flatnonzero(self.strata == stratum)
            random.shuffle(members)
            first = members[:n_rows].copy()
            arrivals = (np.arange(len(first)) + random.random(len(first))) / share
            arrivals[0] = arrivals[0] * share - 1  # One row of each stratum comes before time 0.
            positions.append(first)
            times.append(arrivals)
            sizes.append(len(members))
        strata = np.repeat(np.arange(n_strata), list(map(len, positions)))
        order = np.argsort(np.concatenate(times))[:n_rows]
        return DrawnRows(np.concatenate(positions)[order], strata[order], np.array(sizes))


def plan_by_scores(scores: Floats, threshold: float, *, lower_is_positive: bool) -> SamplePlan:
    """Return the plan for scores[rows]. The strata run from the most positive scores down."""
    are_probabilities = within_unit_range(scores)
    if lower_is_positive:
        scores = -scores
        threshold = -threshold
    is_flagged = scores >= threshold
    flagged_share = float(is_flagged.mean())
    sides = [
        _Side.of(scores, is_flagged, share=flagged_share),
        _Side.of(scores, ~is_flagged, share=1 - flagged_share),
    ]
    probabilities = _probabilities_by_rank(*sides)
    if are_probabilities:
        stated = [side.scores + 1 if lower_is_positive else side.scores for side in sides]
        probabilities = [
            _STATED_SHARE * own + (1 - _STATED_SHARE) * by_rank
            for own, by_rank in zip(stated, probabilities)
        ]
    mean = sum(side.share * p.mean() for side, p in zip(sides, probabilities) if side.share)
    mean = np.clip(mean, _LEAST_MEAN, 1 - _LEAST_MEAN)

    lowest_scores = []
    label_shares = []
    side_shares = _label_shares(np.array([side.share for side in sides]))
    for side, own, side_share in zip(sides, probabilities, side_shares):
        if not side.share:
            continue
        shrunk = (1 - _SHRINKAGE) * own + _SHRINKAGE * mean
        lowest, shares = side.cut(deviations=np.sqrt(shrunk * (1 - shrunk)))
        lowest_scores.append(lowest)
        label_shares.append(side_share * shares)

    strata = np.zeros(len(scores), np.uint8)
    for lowest in np.concatenate(lowest_scores):
        strata += scores < lowest
    cut = Cut(
        threshold=-threshold if lower_is_positive else threshold,
        lower_is_positive=lower_is_positive,
        is_flagged=(np.concatenate(lowest_scores) >= threshold).tolist(),
    )
    return SamplePlan(strata, np.concatenate(label_shares), cut)


def plan_by_decisions(decisions: Integers) -> SamplePlan:
    """Return the plan for the codes of decisions[rows]. The strata run from the rarest up."""
    counts = np.bincount(decisions)
    by_size = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    ranks = np.minimum(np.arange(len(by_size)), _MOST_DECISION_STRATA - 1)
    stratum_of_code = np.zeros(len(counts), np.uint8)
    stratum_of_code[by_size] = ranks.max() - ranks
    row_shares = np.bincount(stratum_of_code, counts) / len(decisions)
    return SamplePlan(stratum_of_code[decisions], _label_shares(row_shares))


def _label_shares(row_shares: Floats) -> Floats:
    """Return each decision's share of the labels, from its share of the rows, both [decisions].

    A rare decision needs more than its share, for its precision. The labels are taken from the
    commonest one. That loses little where it is nearly all rows, and much where it is not.
    """
    is_rarer = row_shares > 0
    commonest = row_shares.argmax()
    is_rarer[commonest] = False
    if not is_rarer.any():
        return row_shares
    set_aside = np.interp(1 - row_shares[commonest], _RARER_SHARES, _SET_ASIDE_SHARES)
    extra_shares = np.where(is_rarer, set_aside / is_rarer.sum(), 0.0)
    return np.asarray((1 - set_aside) * row_shares + extra_shares)


@dataclass(frozen=True, eq=False)
class _Side:
    """The flagged rows, or the others.

    Attributes:
        scores: The scores of evenly spaced rows, from the highest down.
        lowest: The lowest score of all the side's rows.
        share: The side's share of the table's rows.
    """

    scores: Floats
    lowest: float
    share: float

    @classmethod
    def of(cls, scores: Floats, is_inside: Flags, share: float) -> "_Side":
        """Return the side that has these of the scores[rows]."""
        own = scores[is_inside]
        own.sort()
        step = max(math.ceil(len(own) / _MOST_PLANNING_ROWS), 1)
        return cls(own[::-step].copy(), float(own.min(initial=math.inf)), share)

    def cut(self, deviations: Floats) -> tuple[Floats, Floats]:
        """Return each stratum's lowest score, and its share of the side's labels.

        By Neyman's rule, that share is in proportion to the sum of its labels' standard
        `deviations`. The cuts make those sums about equal, but keep tied scores together.
        """
        n_strata = _RARE_SIDE_STRATA if self.share < _RARE_SHARE else _COMMON_SIDE_STRATA
        distinct, places = np.unique(-self.scores, return_inverse=True)
        running = np.cumsum(np.bincount(places, deviations)) / deviations.sum()
        targets = np.arange(1, n_strata + 1) / n_strata
        nearest = np.abs(running[:, None] - targets).argmin(axis=0)
        ends = np.union1d(nearest[:-1], [len(distinct) - 1])
        lowest = np.append(-distinct[ends[:-1]], self.lowest)
        return lowest, np.diff(running[ends], prepend=0.0)


def _probabilities_by_rank(flagged: _Side, others: _Side) -> list[Floats]:
    """Return stand-ins for each side's probabilities, for scores that are none.

    A decision is taken to be a toss-up at the threshold, and its chance of error to fall with the
    square of the distance in rows. About a third of the rarer side's number are then wrong.
    """
    rarer_share = min(flagged.share, others.share) or _LEAST_MEAN

    def error_chances(side: _Side) -> Floats:
        distances = np.linspace(0, side.share, len(side.scores)) / rarer_share
        return np.asarray(0.5 / (1 + distances) ** 2)

    return [1 - error_chances(flagged)[::-1], error_chances(others)]
