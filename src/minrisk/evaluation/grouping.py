"""Intervals that count groups of related rows, or the effective number of weighted rows.

A figure's variance is the jackknife's over groups, to first order. It says how much weight counts
as one independent row, and the figure then gets the interval of so many independent rows.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from minrisk.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.evaluation.estimate import Estimate, Intervals, undefined, value_range
from minrisk.evaluation.moments import Moments
from minrisk.evaluation.outcomes import Outcomes
from minrisk.tables.labels import Labels

# A design effect that rests on few groups is drawn towards the labels' own, which weighs as much
# as this many groups. benchmarks/intervals.py measures the result.
_PRIOR_GROUPS = 3.0
# An influence is a change in the figure times the total weight. Less than this is rounding.
_LEAST_INFLUENCE = 1e-7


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
    def rarest_class(self) -> int:
        totals = self.truth.totals()
        return int(np.where(totals > 0, totals, np.inf).argmin())

    def by_group(self, values: Array | float) -> Floats:
        """Return the weighted sum in each group."""
        return np.asarray(np.bincount(self.members, self.truth.weights * values), np.float64)

    def effective_groups(self, counted: Array | float = 1.0) -> float:
        """Kish's number, among the rows that count."""
        sizes = self.by_group(counted)
        return float(ratio(sizes.sum() ** 2, sizes @ sizes))

    @cached_property
    def t(self) -> float:
        """Student's quantile for a figure of all the groups."""
        return self.intervals.t(self.effective_groups() - 1)

    def jackknife_terms(self, influence: Floats, side: Flags) -> Floats:
        """Return each group's effect on a figure, such that the squares sum to its variance.

        `influence` is each row's effect on the figure for a unit of weight. It is relative to
        the total weight of the row's side, which is smaller without the group.
        """
        terms = np.zeros(self.n_groups)
        for own in side, ~side:
            sizes = self.by_group(own)
            kept_share = ratio(sizes.sum() - sizes, sizes.sum())
            terms += ratio(self.by_group(np.where(own, influence, 0.0)), kept_share)
        return terms * math.sqrt(1 - 1 / self.n_groups)

    def units(self, influence: Floats, side: Flags) -> Floats:
        """Return the weight that counts as one independent row, outside `side` and inside it.

        The sides are kept apart because a survey may weigh one class far more than the other.
        """
        sides = ~side, side
        groups = np.array([self.effective_groups(own) for own in sides])
        totals = np.array([self.truth.weights @ own for own in sides])
        row_units = np.array([self._row_unit(own) for own in sides])
        whole_groups: Floats = np.maximum(ratio(totals, groups), row_units)
        if np.abs(influence).max() * totals.sum() < _LEAST_INFLUENCE:
            return whole_groups  # nothing shows how far a group's rows agree

        row_variances = influence**2 * row_units[side.astype(np.intp)]
        variances = np.array([self.truth.weights @ (row_variances * own) for own in sides])
        terms = self.jackknife_terms(influence, side)
        design_effect = max(float(terms @ terms / variances.sum()), 1.0)
        telling_groups = self.effective_groups(row_variances)
        prior_share = _PRIOR_GROUPS / (_PRIOR_GROUPS + telling_groups)
        design_effect += prior_share * max(self._label_design_effect - design_effect, 0.0)

        # These are Welch and Satterthwaite's degrees of freedom.
        degrees = 1 / np.sum((variances / variances.sum()) ** 2 / np.maximum(groups - 1, 1))
        units = row_units * design_effect * self.intervals.inflation(float(degrees))
        return np.asarray(np.where(groups < 2, np.maximum(units, whole_groups), units))

    def _row_unit(self, counted: Flags) -> float:
        """Return the weight of one effective row, if the rows were independent."""
        if not self.survey or not counted.any():
            return 1.0
        weights = self.truth.weights[counted]
        # A few rows may lack the heavy ones by chance, so half of one more is counted.
        heaviest = self._heaviest_ratio * float(weights.mean())
        squares = weights @ weights + heaviest**2 / 2
        return float(ratio(squares, weights.sum() + heaviest / 2, 1.0))

    @cached_property
    def _heaviest_ratio(self) -> float:
        """The most that a row weighs, as a multiple of the mean in its class or in the others."""
        is_rarest = self.truth.codes == self.rarest_class
        sides = (self.truth.weights[own] for own in (is_rarest, ~is_rarest) if own.any())
        return max(float(ratio(weights.max(), weights.mean())) for weights in sides)

    @cached_property
    def _label_design_effect(self) -> float:
        """How many times more the rarest class's share varies than among independent rows."""
        weights = self.truth.weights
        is_rarest = self.truth.codes == self.rarest_class
        residuals = is_rarest - np.average(is_rarest, weights=weights)
        if not residuals.any():  # one class shows nothing, so a group's rows are taken to agree
            residuals = np.ones(len(weights))
        sums = self.by_group(residuals)
        row_variance = (weights**2 if self.survey else weights) @ residuals**2
        return max(float(ratio(sums @ sums, row_variance)), 1.0)

    def proportion(self, hits: Flags, counted: Flags, if_none: str) -> Estimate:
        """Korn and Graubard's: the usual interval, for as many independent rows as vary alike."""
        weights = self.truth.weights
        if not (total := float(weights @ counted)):
            return undefined(if_none)
        share = min(float(weights @ (hits & counted)) / total, 1.0)
        is_exact = self.intervals.method == "exact"

        def bounds() -> tuple[float, float]:
            influence = np.where(counted, (hits - share) / total, 0.0)
            size = total / self.units(influence, counted)[1]
            if not is_exact:
                return self.intervals.score_bounds(share, size)
            exact = self.intervals.proportion(share * size, size, if_none)
            return exact.low, exact.high

        return Estimate(share, "exact" if is_exact else "wilson", None, bounds)

    def deviations(self, values: Floats) -> Floats:
        """Return the jackknife's terms for the weighted sum of the values, one for each group."""
        sums = self.by_group(values)
        shares = self._group_shares
        return ratio(sums - shares * sums.sum(), 1 - shares) * math.sqrt(1 - 1 / self.n_groups)

    @cached_property
    def _group_shares(self) -> Floats:
        sizes = self.by_group(1.0)
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def _unseen_weights(self) -> Floats:
        """The weight of one more independent row of each class."""
        is_rarest = self.truth.codes == self.rarest_class
        units = np.full(self.truth.n_classes, self._row_unit(~is_rarest))
        units[self.rarest_class] = self._row_unit(is_rarest)
        return np.asarray(units * self._label_design_effect)

    def moments(self, values: Floats, extremes: Floats) -> Moments:
        """Describe the weighted sum. `extremes` has a low and a high value for each class."""
        deviations = self.deviations(values)
        mean = np.average(values, weights=self.truth.weights)
        weights = self._unseen_weights
        if not np.ptp(values):  # nothing shows how far a group's rows agree
            weights = np.maximum(weights, self.truth.weights.sum() / self.effective_groups())
        least, most = value_range(deviations, (extremes - mean) * weights)
        squares = deviations**2
        return Moments(
            squares=float(squares.sum()),
            cubes=float(squares @ deviations),
            unseen_below=-least,
            unseen_above=most,
        )

    def mean(self, values: Floats, extremes: Floats) -> Estimate:
        """Return the weighted mean. `extremes` has shape [2, classes], or [2, 1] for all alike."""
        total = float(self.truth.weights.sum())
        value = float(self.truth.weights @ values / total)

        def bounds() -> tuple[float, float]:
            least, most = value_range(values, extremes)
            if self.n_groups < 2:
                return least, most
            below, above = self.moments(values, extremes).margins(self.t)
            return max(value - float(below) / total, least), min(value + float(above) / total, most)

        return Estimate(value, "gamma", None, bounds)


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
