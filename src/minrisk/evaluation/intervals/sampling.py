"""How the rows were sampled, which decides how far a figure could differ on other rows.

A `SamplingDesign` is chosen once, by `sampling_design`, and every interval, paired test and promise
asks it. So nothing else needs to know whether the rows have groups or survey weights.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio, tally
from minrisk.data.tables.labels import Labels
from minrisk.evaluation.intervals.estimate import (
    Bounds,
    Estimate,
    Intervals,
    Moments,
    WeightedFigure,
    undefined,
    value_range,
)
from minrisk.evaluation.metrics.confusion import Statistic, statistic_influence
from minrisk.evaluation.metrics.outcomes import Outcomes, cost_extremes

# A design effect that rests on few groups is drawn towards that of the labels, which weighs as much
# as this many groups. benchmarks/intervals.py measures the result.
_PRIOR_GROUPS = 3.0
# An influence is a change in the figure times the total weight. Less than this is rounding.
_LEAST_INFLUENCE = 1e-7
# A variance of the AUC, or of a difference of two, that is no larger than this is rounding.
LEAST_VARIANCE = 1e-20
# A difference of two AUCs that is smaller than this is rounding.
LEAST_DIFFERENCE = 1e-12

TestName: TypeAlias = Literal["delong", "mcnemar", "jackknife", "stratified"]
# These functions compute a value for each row. Only a design that needs the rows calls them.
RowInfluence: TypeAlias = Callable[[], tuple[Floats, Flags]]
RowFlags: TypeAlias = Callable[[], tuple[Flags, Flags]]
RowCells: TypeAlias = Callable[[], tuple[Integers, Integers]]


@dataclass(frozen=True)
class AucTest:
    """The test of a difference of two AUCs, with its variance and its third central moment."""

    name: TestName
    p_value: float
    variance: float
    third_moment: float


@dataclass(frozen=True, eq=False)
class SamplingDesign(ABC):
    """The way that the rows of `truth` were drawn, and the intervals that follow from it.

    With `is_survey`, a row is one case whatever its weight, so weights are not counts.
    """

    truth: Labels
    intervals: Intervals
    is_survey: bool = False

    @property
    @abstractmethod
    def has_groups(self) -> bool:
        """Whether whole groups of rows were drawn."""

    def for_rows(self, truth: Labels) -> "SamplingDesign":
        """Return the same design for other rows, such as a segment's."""
        return replace(self, truth=truth)

    def with_intervals(self, intervals: Intervals) -> "SamplingDesign":
        """Return the same design with other settings of its intervals."""
        return replace(self, intervals=intervals)

    def for_differences(self) -> "SamplingDesign":
        """Return the design for a difference between two classifiers on these rows."""
        return self

    @property
    def hides_changes(self) -> bool:
        """Whether two classifiers may differ on many rows of a kind that the sample lacks."""
        return False

    @property
    def case_weights(self) -> Floats:
        """The weights in cases. A survey's have no meaningful scale, so they average 1."""
        weights = self.truth.weights
        return weights / weights.mean() if self.is_survey else weights

    @property
    @abstractmethod
    def n_groups(self) -> int:
        """The number of groups, where a row without one is a group of its own."""

    @property
    @abstractmethod
    def n_rows(self) -> float:
        """The number of labelled rows that the sample took."""

    @abstractmethod
    def effective_size(self, counted: Array | float = 1.0) -> float:
        """Return the number of independent rows, or Kish's number of groups, among `counted`."""

    @abstractmethod
    def proportion(self, hits: Flags, counted: Flags | None = None, if_none: str = "") -> Estimate:
        """Return the share of the `counted` rows, or of all, that are hits."""

    def proportion_of_counts(
        self, hits: float, total: float, rows: RowFlags, if_none: str = ""
    ) -> Estimate:
        """Return a proportion that is counted already. `rows` gives its hits and counted rows."""
        is_hit, is_counted = rows()
        return self.proportion(is_hit, is_counted, if_none)

    @abstractmethod
    def mean(self, values: Floats, extremes: Floats) -> Estimate:
        """Return the weighted mean of values[rows].

        `extremes` has a low and a high value that one more row could have, with shape
        [2, classes], or [2, 1] for all classes alike.
        """

    def predictive_value(
        self, hits: float, total: float, rows: RowFlags, if_none: str = ""
    ) -> Estimate:
        """Return a proportion like the precision, whose hits are the rows of some true classes."""
        return self.proportion_of_counts(hits, total, rows, if_none)

    def class_share(self, position: int) -> Estimate:
        """Return the share of the rows that are of the class at this position."""
        return self.proportion(self.truth.codes == position)

    def mean_cost(self, outcomes: Outcomes) -> Estimate:
        """Return the mean cost of the rows' decisions."""
        row_costs = outcomes.prices.paid(self.truth.codes, outcomes.taken)
        return self.mean(row_costs, cost_extremes(outcomes.prices))

    @abstractmethod
    def running_margins(
        self, values: Floats, steps: Integers, extremes: Floats
    ) -> tuple[Floats, Floats]:
        """Return how far the interval of the weighted sum up to each step reaches below and above.

        `steps[rows]` says at which step each row joins the sum. Both results have shape [steps].
        """

    def resampled_bounds(self, value: float, figure: Callable[[], WeightedFigure]) -> Bounds | None:
        """Return any figure's interval, or None if the design leaves it to the figure's formula."""
        return None

    @abstractmethod
    def unit_weights(self, rows: RowInfluence) -> Floats:
        """Return the weight that counts as one independent row for a figure, with shape [2].

        `rows` gives each row's influence on the figure, and which rows are of one class. The
        results are for the other rows and for that class, which a survey may weigh far apart.
        """

    @abstractmethod
    def class_unit_weights(self, matrix: Floats, statistic: Statistic, rows: RowCells) -> Floats:
        """Return `unit_weights` for a statistic of a confusion matrix, with shape [classes].

        `rows` gives each row's true and predicted place in the matrix, or -1 for no prediction.
        """

    @abstractmethod
    def small_sample_factor(self, size: float) -> float:
        """Return the factor of a variance from `size` rows, beyond what `unit_weights` allows."""

    @abstractmethod
    def variance_ratio(self, terms: Floats, independent_variance: float) -> float:
        """Return how many times more the sum of terms[rows] varies than for independent rows."""

    @abstractmethod
    def cautious_unit_weight(self, hits: Flags, counted: Flags) -> float:
        """Return the weight of one independent row in a proportion, on the high side."""

    @abstractmethod
    def test_aucs(self, difference: float, influence: Floats, is_positive: Flags) -> AucTest:
        """Test a difference of two AUCs, given each row's influence on it."""

    @abstractmethod
    def test_accuracies(self, is_right_a: Flags, is_right_b: Flags) -> tuple[TestName, float]:
        """Return the name and the two-sided p-value of a paired test of two accuracies."""


def sampling_design(truth: Labels, intervals: Intervals, is_survey: bool = False) -> SamplingDesign:
    """Return the design of these rows. In a survey, each row must be of some group."""
    if truth.groups is None:
        return IndependentRows(truth, intervals)
    return GroupedRows(truth, intervals, is_survey)


class IndependentRows(SamplingDesign):
    """Each row is drawn on its own, and a weight of k stands for k such rows."""

    @property
    def has_groups(self) -> bool:
        return False

    @property
    def n_groups(self) -> int:
        return len(self.truth.codes)

    @property
    def n_rows(self) -> float:
        return float(self.truth.weights.sum())

    def effective_size(self, counted: Array | float = 1.0) -> float:
        return float(np.sum(self.truth.weights * counted))

    def proportion(self, hits: Flags, counted: Flags | None = None, if_none: str = "") -> Estimate:
        weights = self.truth.weights
        if counted is not None:
            weights = np.where(counted, weights, 0.0)
        return self.intervals.proportion(float(weights @ hits), float(weights.sum()), if_none)

    def proportion_of_counts(
        self, hits: float, total: float, rows: RowFlags, if_none: str = ""
    ) -> Estimate:
        return self.intervals.proportion(hits, total, if_none)

    def mean(self, values: Floats, extremes: Floats) -> Estimate:
        return self.intervals.mean(values, self.truth.weights, extremes)

    def mean_cost(self, outcomes: Outcomes) -> Estimate:
        if outcomes.cost_matrix is None:
            return super().mean_cost(outcomes)
        # All rows of a cell cost the same, so no pass over the rows is needed.
        extremes = cost_extremes(outcomes.prices)
        return self.intervals.mean(outcomes.cost_matrix.ravel(), outcomes.counts.ravel(), extremes)

    def running_margins(
        self, values: Floats, steps: Integers, extremes: Floats
    ) -> tuple[Floats, Floats]:
        weights = self.truth.weights
        totals = np.cumsum(tally(steps, weights * values, 0))
        squares = np.cumsum(tally(steps, weights * values**2, 0))
        cubes = np.cumsum(tally(steps, weights * values**3, 0))
        mean = totals / weights.sum()  # The rows of later steps count as 0.
        least, most = value_range(values, extremes)
        moments = Moments(
            squares=squares - mean * totals,
            cubes=cubes - 3 * mean * squares + 2 * mean**2 * totals,
            unseen_below=mean - least,
            unseen_above=most - mean,
        )
        return moments.margins(self.intervals.z)

    def unit_weights(self, rows: RowInfluence) -> Floats:
        return np.ones(2)

    def class_unit_weights(self, matrix: Floats, statistic: Statistic, rows: RowCells) -> Floats:
        return np.ones(len(matrix))

    def small_sample_factor(self, size: float) -> float:
        return self.intervals.inflation(size - 1)

    def variance_ratio(self, terms: Floats, independent_variance: float) -> float:
        return 1.0

    def cautious_unit_weight(self, hits: Flags, counted: Flags) -> float:
        return 1.0

    def test_aucs(self, difference: float, influence: Floats, is_positive: Flags) -> AucTest:
        """Return DeLong's test."""
        weights = self.truth.weights
        sides = (is_positive, ~is_positive)
        variance = 0.0
        for side in sides:
            placements = influence[side] * weights[side].sum()
            variance += variance_of_mean(placements, weights[side])

        if variance > LEAST_VARIANCE:
            p_value = math.erfc(abs(difference) / math.sqrt(2 * variance))
        elif abs(difference) < LEAST_DIFFERENCE:
            p_value = 1.0
        else:  # All rows show the same difference, so disjoint pairs of them get a sign test.
            n_pairs = min(float(weights[side].sum()) for side in sides)
            p_value = min(2 * math.pow(0.5, n_pairs), 1.0)
        return AucTest("delong", p_value, variance, third_moment=float(weights @ influence**3))

    def test_accuracies(self, is_right_a: Flags, is_right_b: Flags) -> tuple[TestName, float]:
        """Return McNemar's exact test."""
        from scipy.special import betainc

        only_a = float(self.truth.weights @ (is_right_a & ~is_right_b))
        only_b = float(self.truth.weights @ (is_right_b & ~is_right_a))
        fewer, more = sorted((only_a, only_b))
        if not more:
            return "mcnemar", 1.0
        return "mcnemar", min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0)


class GroupedRows(SamplingDesign):
    """Whole groups of related rows are drawn. In a survey without groups, each row is one.

    A figure's variance is the jackknife's over groups, to first order. It says how much weight
    counts as one independent row, and the figure then gets the interval of that many such rows.
    """

    @property
    def has_groups(self) -> bool:
        return True

    @cached_property
    def n_groups(self) -> int:
        return int(self._group_of_row.max()) + 1

    @property
    def n_rows(self) -> float:
        return len(self.truth.codes)

    def effective_size(self, counted: Array | float = 1.0) -> float:
        sizes = self._group_sums(counted)
        return float(ratio(sizes.sum() ** 2, sizes @ sizes))

    def proportion(self, hits: Flags, counted: Flags | None = None, if_none: str = "") -> Estimate:
        """Return Korn and Graubard's interval: the usual one, for the effective number of rows."""
        is_counted = np.ones(len(hits), bool) if counted is None else counted
        weights = self.truth.weights
        total = float(weights @ is_counted)
        if not total:
            return undefined(if_none)
        share = min(float(weights @ (hits & is_counted)) / total, 1.0)
        is_exact = self.intervals.method == "exact"

        def bounds() -> Bounds:
            influence = np.where(is_counted, (hits - share) / total, 0.0)
            size = total / self._unit_weights(influence, is_counted)[1]
            if not is_exact:
                return self.intervals.score_bounds(share, size)
            exact = self.intervals.proportion(share * size, size)
            return exact.low, exact.high

        return Estimate(share, "exact" if is_exact else "wilson", find_bounds=bounds)

    def mean(self, values: Floats, extremes: Floats) -> Estimate:
        total = float(self.truth.weights.sum())
        value = float(np.average(values, weights=self.truth.weights))

        def bounds() -> Bounds:
            least, most = value_range(values, extremes)
            if self.n_groups < 2:
                return least, most
            below, above = self._margins_of_sum(values, extremes)
            low = max(value - float(below) / total, least)
            high = min(value + float(above) / total, most)
            return low, high

        return Estimate(value, "gamma", find_bounds=bounds)

    def running_margins(
        self, values: Floats, steps: Integers, extremes: Floats
    ) -> tuple[Floats, Floats]:
        margins = [
            self._margins_of_sum(np.where(steps <= step, values, 0.0), extremes)
            for step in range(int(steps.max()) + 1)
        ]
        below, above = np.transpose(margins)
        return below, above

    def unit_weights(self, rows: RowInfluence) -> Floats:
        influence, side = rows()
        return self._unit_weights(influence, side)

    def class_unit_weights(self, matrix: Floats, statistic: Statistic, rows: RowCells) -> Floats:
        actual, predicted = rows()
        influence = statistic_influence(matrix, statistic, actual, predicted)
        rarest = _rarest(matrix.sum(axis=1))
        of_others, of_rarest = self._unit_weights(influence, actual == rarest)
        units = np.full(len(matrix), of_others, np.float64)
        units[rarest] = of_rarest
        return units

    def small_sample_factor(self, size: float) -> float:
        return 1.0

    def variance_ratio(self, terms: Floats, independent_variance: float) -> float:
        if not independent_variance:
            return 1.0
        sums = np.bincount(self._group_of_row, terms)
        return max(float(sums @ sums) / independent_variance, 1.0)

    def cautious_unit_weight(self, hits: Flags, counted: Flags) -> float:
        """Return 1 + (group size - 1) times the intraclass correlation.

        The correlation is raised by its own standard error, because a sample that looks better
        than the truth also shows less spread.
        """
        groups = self._group_of_row
        weights = np.where(counted, self.truth.weights, 0.0)
        sizes = np.bincount(groups, weights)
        total = weights.sum()
        if_independent = weights @ weights / total if self.is_survey else 1.0
        if_identical = max(sizes @ sizes / total, if_independent)
        share = weights @ hits / total
        if not 0 < share < 1 or math.isclose(if_identical, if_independent):
            return float(if_identical)

        # Each group's products of two rows are set against those of rows that always agree.
        residuals = (hits - share) / math.sqrt(share * (1 - share))
        self_weights = weights**2 if self.is_survey else weights
        squared_sums = np.bincount(groups, weights * residuals) ** 2
        products = squared_sums - np.bincount(groups, self_weights * residuals**2)
        pairs = sizes**2 - np.bincount(groups, self_weights)
        has_pairs = pairs > 0
        by_group = ratio(products, pairs)[has_pairs]
        # Groups are also weighted by size, not its square, so that one giant cannot hide the rest.
        correlation = max(
            products.sum() / pairs.sum(), np.average(by_group, weights=sizes[has_pairs])
        )
        error = math.sqrt(((products - correlation * pairs) ** 2).sum()) / pairs.sum()
        error += 1 / len(by_group)
        raised = np.clip(correlation + error, 0, 1)
        return float(if_independent + (if_identical - if_independent) * raised)

    def test_aucs(self, difference: float, influence: Floats, is_positive: Flags) -> AucTest:
        terms = self._jackknife_terms(influence, is_positive)
        variance = float(terms @ terms)
        p_value = self._t_test(difference, variance)
        return AucTest("jackknife", p_value, variance, third_moment=float(np.sum(terms**3)))

    def test_accuracies(self, is_right_a: Flags, is_right_b: Flags) -> tuple[TestName, float]:
        differences = is_right_a.astype(np.float64) - is_right_b
        total = float(self.truth.weights.sum())
        difference = float(self.truth.weights @ differences / total)
        variance = float(np.sum((self._jackknife_terms_of_sum(differences) / total) ** 2))
        return "jackknife", self._t_test(difference, variance)

    @cached_property
    def _group_of_row(self) -> Integers:
        assert self.truth.groups is not None
        return np.unique(self.truth.groups, return_inverse=True)[1]

    def _group_sums(self, values: Array | float) -> Floats:
        """Return the weighted sum of the values in each group."""
        return np.asarray(np.bincount(self._group_of_row, self.truth.weights * values), np.float64)

    @cached_property
    def _group_shares(self) -> Floats:
        sizes = self._group_sums(1.0)
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def _degrees_of_freedom(self) -> float:
        return max(self.effective_size() - 1, 1)

    @cached_property
    def _rarest_class(self) -> int:
        return _rarest(self.truth.totals())

    def _t_test(self, difference: float, variance: float) -> float:
        """Return the two-sided p-value of a difference, given its variance over groups."""
        from scipy.special import stdtr

        if not variance:
            return 0.0 if difference else 1.0
        return 2 * float(stdtr(self._degrees_of_freedom, -abs(difference) / math.sqrt(variance)))

    def _jackknife_terms(self, influence: Floats, side: Flags) -> Floats:
        """Return each group's effect on a figure, such that the squares sum to its variance.

        `influence` is each row's effect on the figure for a unit of weight. It is relative to
        the total weight of the row's side, which is smaller without the group.
        """
        terms = np.zeros(self.n_groups)
        for rows in side, ~side:
            sizes = self._group_sums(rows)
            kept_share = ratio(sizes.sum() - sizes, sizes.sum())
            terms += ratio(self._group_sums(np.where(rows, influence, 0.0)), kept_share)
        return terms * math.sqrt(1 - 1 / self.n_groups)

    def _jackknife_terms_of_sum(self, values: Floats) -> Floats:
        """Return each group's effect on the weighted sum of the values."""
        sums = self._group_sums(values)
        shares = self._group_shares
        return ratio(sums - shares * sums.sum(), 1 - shares) * math.sqrt(1 - 1 / self.n_groups)

    def _unit_weights(self, influence: Floats, side: Flags) -> Floats:
        """Return the weight that counts as one independent row, outside `side` and inside it."""
        sides = (~side, side)
        n_groups = np.array([self.effective_size(rows) for rows in sides])
        totals = np.array([self.truth.weights @ rows for rows in sides])
        row_units = np.array([self._row_unit(rows) for rows in sides])
        whole_groups: Floats = np.maximum(ratio(totals, n_groups), row_units)
        if np.abs(influence).max() * totals.sum() < _LEAST_INFLUENCE:
            return whole_groups  # Nothing shows how far a group's rows agree.

        row_variances = influence**2 * row_units[side.astype(np.intp)]
        variances = np.array([self.truth.weights @ np.where(s, row_variances, 0.0) for s in sides])
        terms = self._jackknife_terms(influence, side)
        design_effect = max(float(terms @ terms / variances.sum()), 1.0)
        informative_groups = self.effective_size(row_variances)
        prior_share = _PRIOR_GROUPS / (_PRIOR_GROUPS + informative_groups)
        design_effect += prior_share * max(self._label_design_effect - design_effect, 0.0)

        # These are Welch and Satterthwaite's degrees of freedom.
        degrees = 1 / np.sum((variances / variances.sum()) ** 2 / np.maximum(n_groups - 1, 1))
        units = row_units * design_effect * self.intervals.inflation(float(degrees))
        return np.asarray(np.where(n_groups < 2, np.maximum(units, whole_groups), units))

    def _row_unit(self, counted: Flags) -> float:
        """Return the weight of one effective row, if the rows were independent."""
        if not self.is_survey or not counted.any():
            return 1.0
        weights = self.truth.weights[counted]
        # A few rows may lack the heavy ones by chance, so half of one more is counted.
        heaviest = self._heaviest_ratio * float(weights.mean())
        squares = weights @ weights + heaviest**2 / 2
        return float(ratio(squares, weights.sum() + heaviest / 2, 1.0))

    @cached_property
    def _heaviest_ratio(self) -> float:
        """The most that a row weighs, as a multiple of the mean in its class or in the others."""
        is_rarest = self.truth.codes == self._rarest_class
        sides = (self.truth.weights[rows] for rows in (is_rarest, ~is_rarest) if rows.any())
        return max(float(ratio(weights.max(), weights.mean())) for weights in sides)

    @cached_property
    def _label_design_effect(self) -> float:
        """How many times more the rarest class's share varies than among independent rows."""
        weights = self.truth.weights
        is_rarest = self.truth.codes == self._rarest_class
        residuals = is_rarest - np.average(is_rarest, weights=weights)
        if not residuals.any():  # One class shows nothing, so a group's rows are taken to agree.
            residuals = np.ones(len(weights))
        sums = self._group_sums(residuals)
        self_weights = weights**2 if self.is_survey else weights
        return max(float(ratio(sums @ sums, self_weights @ residuals**2)), 1.0)

    @cached_property
    def _unseen_weights(self) -> Floats:
        """The weight of one more independent row of each class."""
        is_rarest = self.truth.codes == self._rarest_class
        units = np.full(self.truth.n_classes, self._row_unit(~is_rarest))
        units[self._rarest_class] = self._row_unit(is_rarest)
        return np.asarray(units * self._label_design_effect)

    def _margins_of_sum(self, values: Floats, extremes: Floats) -> tuple[Floats, Floats]:
        """Return how far the interval of the values' weighted sum reaches below and above it."""
        terms = self._jackknife_terms_of_sum(values)
        mean = np.average(values, weights=self.truth.weights)
        weights = self._unseen_weights
        if not np.ptp(values):  # Nothing shows how far a group's rows agree.
            weights = np.maximum(weights, self.truth.weights.sum() / self.effective_size())
        least, most = value_range(terms, (extremes - mean) * weights)
        squares = terms**2
        moments = Moments(
            squares=float(squares.sum()),
            cubes=float(squares @ terms),
            unseen_below=-least,
            unseen_above=most,
            unseen_terms=self.intervals.unseen_rows,
        )
        return moments.margins(self.intervals.t(self._degrees_of_freedom))


def _rarest(totals: Floats) -> int:
    """Return the position of the class with the least weight, among those that have any."""
    return int(np.where(totals > 0, totals, np.inf).argmin())


def variance_of_mean(values: Floats, weights: Floats) -> float:
    """Return the variance of the mean of independent values from 0 to 1, with frequency weights."""
    total = weights.sum()
    if total <= 1:  # One row shows no spread, so the most that a share can have is assumed.
        return 0.25
    deviations = values - weights @ values / total
    return float(weights @ deviations**2 / (total - 1) / total)
