"""Intervals that count groups of related rows, or the effective number of weighted rows.

A figure's variance is the jackknife's, over groups. Many groups are pooled into a few hundred lots.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from minrisk.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.evaluation.confusion import Tally
from minrisk.evaluation.estimate import Estimate, Intervals, undefined
from minrisk.evaluation.outcomes import Outcomes
from minrisk.evaluation.ranking import Ranking
from minrisk.tables.labels import Labels

_MOST_LOTS = 400
_FEWEST_DEGREES = 1.0
_MOST_LOG = 30.0  # keeps an interval's factor finite


@dataclass(frozen=True, eq=False)
class Grouping:
    """Row i is of group `members[i]`, and its decision cost `costs[i]`."""

    members: Integers
    truth: Labels
    decided: Integers
    """The position of the class that each row was taken for, or -1."""
    costs: Floats
    survey: bool
    """Whether a row is one case whatever its weight, and not so many cases."""
    intervals: Intervals

    @cached_property
    def n_groups(self) -> int:
        return int(self.members.max()) + 1

    @cached_property
    def _lots(self) -> Integers:
        return self.members % _MOST_LOTS

    def by_lot(self, values: Array | float) -> Floats:
        """The weighted sum in each lot."""
        return np.asarray(np.bincount(self._lots, self.truth.weights * values), np.float64)

    def effective_groups(self, counted: Array | float = 1.0) -> float:
        """Kish's number, among the rows that count."""
        sizes = np.bincount(self.members, self.truth.weights * counted)
        return float(ratio(sizes.sum() ** 2, sizes @ sizes))

    def proportion(self, hits: Flags, counted: Flags, if_none: str) -> Estimate:
        """Korn and Graubard's: the usual interval, for as many independent rows as vary alike."""
        top, bottom = self.by_lot(hits & counted), self.by_lot(counted)
        if not (total := float(bottom.sum())):
            return undefined(if_none)
        share, groups = float(top.sum()) / total, self.effective_groups(counted)
        rows = total**2 / float(self.truth.weights ** (1 + self.survey) @ counted)
        if variance := jackknife_variance(ratio(top.sum() - top, total - bottom, share)):
            rows = min(rows, share * (1 - share) / variance)
        if share in (0, 1) or groups < 2:  # nothing shows how far a group's rows agree
            rows = min(rows, groups)
        else:
            rows *= (self.intervals.z / self.t(groups)) ** 2
        return replace(self.intervals.proportion(share * rows, rows, if_none), value=share)

    def means_without(self, values: Floats) -> Floats:
        """The mean without each lot."""
        top, bottom = self.by_lot(values), self.by_lot(1.0)
        return ratio(top.sum() - top, bottom.sum() - bottom, top.sum() / bottom.sum())

    def mean(self, values: Floats) -> Estimate:
        value, least = float(np.average(values, weights=self.truth.weights)), float(values.min())
        return self.around(value, self.means_without(values), min(least, 0.0), math.inf)

    def around(self, value: float, others: Floats, low: float = 0.0, high: float = 1.0) -> Estimate:
        """From the figure without each lot, on a scale on which it cannot pass its limits."""

        def bounds() -> tuple[float, float]:
            totals = self.truth.totals()
            rarest = self.truth.codes == np.where(totals > 0, totals, np.inf).argmin()
            groups = self.effective_groups(rarest if len(totals) == 2 else 1.0)
            # A figure that is undefined without some lot rests on that lot alone.
            reach = self.t(groups) * math.sqrt(
                jackknife_variance(np.where(np.isfinite(others), others, 0.0))
            )
            if high == math.inf:
                stretch = math.exp(min(reach / (value - low), _MOST_LOG)) if value > low else 1.0
                return low + (value - low) / stretch, low + (value - low) * stretch
            share = (value - low) / (high - low)
            if not reach or share in (0, 1):  # a perfect result: so many groups were all right
                doubt = 1 - self.intervals.tail ** (1 / groups)
                return value - (value - low) * doubt, value + (high - value) * doubt
            stretch = math.exp(min(reach / (high - low) / (share * (1 - share)), _MOST_LOG))
            lower, upper = (share / (share + (1 - share) * s) for s in (stretch, 1 / stretch))
            return low + (high - low) * lower, low + (high - low) * upper

        return Estimate(value, "jackknife", None, bounds)

    @cached_property
    def tallies_without(self) -> Tally:
        """[lots, classes]: the tally of the decided rows without each lot."""
        truth, lots, k = self.truth, self._lots, self.truth.n_classes
        decided, size = self.decided >= 0, (int(lots.max()) + 1) * k

        def without(classes: Integers, counted: Flags) -> Floats:
            sums = np.bincount((lots * k + classes)[counted], truth.weights[counted], size)
            return np.asarray(np.maximum((own := sums.reshape(-1, k)).sum(axis=0) - own, 0.0))

        right = self.decided == truth.codes
        return Tally(
            without(truth.codes, decided),
            without(self.decided, decided),
            without(truth.codes, right),
        )

    def areas_without(
        self, value: float, ranking: Ranking, scores: Floats, positive: Flags
    ) -> Floats:
        """The AUC without each lot, to first order."""
        at = np.searchsorted(-ranking.scores, -scores)
        others = np.full(min(self.n_groups, _MOST_LOTS), value)
        for places, side in zip(ranking.placements(), (positive, ~positive)):
            mass = self.by_lot(side)
            others -= ratio(self.by_lot((places[at] - value) * side), mass.sum() - mass)
        return others

    def average_precision(
        self, value: float, ranking: Ranking, scores: Floats, positive: Flags
    ) -> Estimate:
        """By each row's first-order effect on the figure."""
        curve, at = ranking.curve, np.searchsorted(-ranking.scores, -scores)
        pull = ranking.positives / (curve.tp + curve.fp) ** 2
        gained, lost = (np.cumsum((pull * side)[::-1])[::-1] for side in (curve.fp, curve.tp))
        effects = np.where(positive, (curve.precision - value + gained)[at], -lost[at])
        return self.around(
            value, value - ratio(self.by_lot(effects), curve.tp[-1] - self.by_lot(positive))
        )

    def t(self, groups: float) -> float:
        from scipy.special import stdtrit

        return float(
            stdtrit(max(min(groups, _MOST_LOTS) - 1, _FEWEST_DEGREES), 1 - self.intervals.tail)
        )


def grouping_of_labels(truth: Labels, survey: bool, intervals: Intervals) -> Grouping | None:
    """With no decisions. None where the rows have no groups and their weights count them."""
    if truth.groups is None:
        return None
    members = np.unique(truth.groups, return_inverse=True)[1]
    return Grouping(members, truth, np.zeros(0, np.int64), np.zeros(0), survey, intervals)


def grouping_of(
    truth: Labels, outcomes: Outcomes, survey: bool, intervals: Intervals
) -> Grouping | None:
    if not (rows := grouping_of_labels(truth, survey, intervals)):
        return None
    costs = outcomes.prices.paid(truth.codes, outcomes.taken)
    return replace(rows, decided=outcomes.decided, costs=costs)


def jackknife_variance(others: Floats) -> float:
    """The variance, from the figure without each lot in turn."""
    return float((len(others) - 1) * others.var()) if len(others) else 0.0
