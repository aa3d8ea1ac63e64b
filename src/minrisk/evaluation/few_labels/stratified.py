"""The intervals of a stratified sample, such as `sample_to_label` draws.

A stratum in which no positive was found is not certain to have none, and one row of it may stand
for more positives than all the others hold. So the truth has an entry of weight 0 for each label
that a row did not get, and every figure thus shows what such a row would do to it. The interval
comes from a Bayesian bootstrap within each stratum. Each end of it adds a fraction of a row to the
entries that move the figure that way. For one stratum's share, that is close to Jeffreys' interval.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio, tally
from minrisk.data.tables.labels import Labels
from minrisk.evaluation.few_labels.sample_sheet import Strata
from minrisk.evaluation.intervals.estimate import (
    Bounds,
    Estimate,
    Intervals,
    WeightedFigure,
    n_resamples,
    undefined,
)
from minrisk.evaluation.intervals.sampling import (
    AucTest,
    RowCells,
    RowInfluence,
    SamplingDesign,
    TestName,
)
from minrisk.evaluation.metrics.confusion import Statistic, matrix_figure

# Each end of an interval adds pseudo-rows as a prior. The leading stratum, in which one row moves
# the figure most, gets the first amount, and each other stratum gets the second.
# benchmarks/few_labels.py measures the result.
_LEADING_PRIOR = 0.5
_OTHER_PRIOR = 0.1
# With fewer strata than `_FEW_STRATA`, a figure rests on a single discrete count. If that count is
# under `_FEW_ROWS`, the leading stratum gets a whole pseudo-row, as in Clopper and Pearson's.
_FEW_STRATA = 4
_FEW_ROWS = 4
# Each end also adds this share of the other end's rows. With all of them, the interval would be
# Jeffreys', which misses too often just after one heavy row was found.
_OPPOSITE_SHARE = 0.5
# A verdict bounds its risk in the worst case, so it allows for a whole row of an unseen kind.
_UNSEEN_IN_DIFFERENCE = 1.0
# A table has whole rows, so each end also moves so many of them, as a continuity correction.
_CONTINUITY = 0.5
# A difference of influences under this share of the largest one is rounding.
_LEAST_INFLUENCE = 1e-6
# The labels that halve an interval are found by so many steps of bisection, to within about 1%.
_BISECTIONS = 10


def with_other_labels(truth: Labels) -> tuple[Labels, Integers]:
    """Return the truth with an entry for each row and class, and the old entry that each is like.

    The truth's `groups` must say which row each entry is of. The new entries have no weight.
    """
    assert truth.groups is not None
    _, first, row_of_entry = np.unique(truth.groups, return_index=True, return_inverse=True)
    n_classes = truth.n_classes
    like = np.repeat(first, n_classes)
    weights = tally(row_of_entry * n_classes + truth.codes, truth.weights, len(like))
    codes = np.tile(np.arange(n_classes, dtype=np.int32), len(first))
    return replace(truth[like], codes=codes, given_weights=weights), like


@dataclass(frozen=True, eq=False, kw_only=True)
class StratifiedRows(SamplingDesign):
    """Rows are drawn at random from each stratum of a table, at the stratum's own rate.

    The truth is as `with_other_labels` returns it, and its `groups` are positions among the
    sample's rows.

    Attributes:
        decisions_follow_strata: Whether the strata were cut by the classifier that is judged.
            If not, a stratum may hold decisions that none of its sampled rows shows.
        is_of_difference: Whether the figures are differences between two classifiers.
    """

    strata: Strata
    decisions_follow_strata: bool
    is_of_difference: bool = False

    def for_differences(self) -> "StratifiedRows":
        return replace(self, decisions_follow_strata=False, is_of_difference=True)

    @property
    def hides_changes(self) -> bool:
        return self.is_of_difference

    @property
    def has_groups(self) -> bool:
        return False

    @property
    def case_weights(self) -> Floats:
        return np.asarray(self.truth.weights * self.n_rows / self.truth.weights.sum())

    @cached_property
    def n_groups(self) -> int:
        return len(np.unique(self._row_of_entry))

    @property
    def n_rows(self) -> float:
        return self.n_groups

    def effective_size(self, counted: Array | float = 1.0) -> float:
        """Return Kish's number of rows, with a part of one more of the heaviest kind."""
        weights = self.truth.weights * counted
        heaviest = np.max(self._row_weights * counted)
        squares = weights @ self._row_weights + _LEADING_PRIOR * heaviest**2
        squares *= self.strata.rows_per_case
        return float(ratio(weights.sum() * (weights.sum() + _LEADING_PRIOR * heaviest), squares))

    def proportion(self, hits: Flags, counted: Flags | None = None, if_none: str = "") -> Estimate:
        is_counted = np.ones(len(hits), bool) if counted is None else counted
        total = float(self.truth.weights @ is_counted)
        if not total:
            return undefined(if_none)
        value = min(float(self.truth.weights @ (hits & is_counted)) / total, 1.0)
        return self._estimate(value, lambda: self._ratio(hits & is_counted, is_counted))

    def mean(self, values: Floats, extremes: Floats) -> Estimate:
        """Return the mean. The entries of other labels already show what another row could do.

        They cannot show a changed decision that no sampled row has, so a difference also allows for
        the `extremes`, in the most thinly sampled stratum and for the commonest class there.
        """
        value = float(np.average(values, weights=self.truth.weights))
        if not self.is_of_difference:
            return self._estimate(value, lambda: self._ratio(values, np.ones(len(values), bool)))

        def bounds() -> Bounds:
            is_thinnest = self._stratum_of_entry == self._stratum_weights.argmax()
            n_classes = self.truth.n_classes
            commonest = tally(
                self.truth.codes, self.truth.weights * is_thinnest, n_classes
            ).argmax()
            numbers = np.append(values, np.broadcast_to(extremes, (2, n_classes))[:, commonest])

            def of_weights(weights: Floats, entries: Integers) -> Floats:
                return ratio(weights @ numbers[entries], weights.sum(axis=-1), math.nan)

            figure = WeightedFigure((values,), numbers - value, of_weights)
            unseen = [len(values), len(values) + 1]
            low, high = self._bootstrap(figure, unseen).bounds(self.intervals)
            return min(low, value), max(high, value)

        return Estimate(value, "stratified", find_bounds=bounds)

    def running_margins(
        self, values: Floats, steps: Integers, extremes: Floats
    ) -> tuple[Floats, Floats]:
        margins = [
            self._margins_of_sum(np.where(steps <= step, values, 0.0))
            for step in range(int(steps.max()) + 1)
        ]
        below, above = np.transpose(margins)
        return below, above

    def resampled_bounds(self, value: float, figure: Callable[[], WeightedFigure]) -> Bounds:
        low, high = self._bootstrap(figure()).bounds(self.intervals)
        return min(low, value), max(high, value)

    def unit_weights(self, rows: RowInfluence) -> Floats:
        influence, side = rows()
        return np.array([self._unit_weight(np.where(s, influence, 0.0)) for s in (~side, side)])

    def class_unit_weights(self, matrix: Floats, statistic: Statistic, rows: RowCells) -> Floats:
        actual, predicted = rows()
        influence = matrix_figure(matrix, statistic, actual, predicted).influence
        of_classes = (np.where(actual == k, influence, 0.0) for k in range(len(matrix)))
        return np.array(list(map(self._unit_weight, of_classes)))

    def small_sample_factor(self, size: float) -> float:
        return 1.0

    def variance_ratio(self, terms: Floats, independent_variance: float) -> float:
        sums = np.bincount(self._row_of_entry, terms)
        return (
            max(float(ratio(sums @ sums, independent_variance, 1.0)), 1.0)
            * self.strata.rows_per_case
        )

    def cautious_unit_weight(self, hits: Flags, counted: Flags) -> float:
        """Return the weight of the heaviest row that could be counted."""
        weights = self._stratum_weights
        if self.decisions_follow_strata:
            weights = self._row_weights[counted]
        return float(weights.max()) * self.strata.rows_per_case

    def test_aucs(self, difference: float, influence: Floats, is_positive: Flags) -> AucTest:
        variance = self._variance(influence)
        return AucTest("stratified", _z_test(difference, variance), variance, third_moment=0.0)

    def test_accuracies(self, is_right_a: Flags, is_right_b: Flags) -> tuple[TestName, float]:
        influence = (is_right_a.astype(np.float64) - is_right_b) / self.truth.weights.sum()
        difference = float(self.truth.weights @ influence)
        return "stratified", _z_test(difference, self._variance(influence))

    def labels_to_halve(self, hits: Flags, counted: Flags) -> int:
        """Return how many more labels would halve a proportion's interval, or 0 if it is exact.

        The further labels are taken to fall among the strata as those so far did.
        """
        bootstrap = self._bootstrap(self._ratio(hits & counted, counted))

        def width(growth: float) -> float:
            low, high = bootstrap.grown(growth).bounds(self.intervals)
            return high - low

        target = width(1.0) / 2
        if target < _LEAST_INFLUENCE**2:
            return 0
        too_little = 1.0
        enough = float(self._stratum_weights.max())  # Every row of the table is then labelled.
        for _ in range(_BISECTIONS):
            growth = math.sqrt(too_little * enough)
            if width(growth) > target:
                too_little = growth
            else:
                enough = growth
        added = bootstrap.grown(enough).n_labels - bootstrap.n_labels
        return math.ceil(float(added.sum()))

    @property
    def _row_of_entry(self) -> Integers:
        assert self.truth.groups is not None
        return self.truth.groups

    @cached_property
    def _stratum_of_entry(self) -> Integers:
        return np.asarray(self.strata.of_row[self._row_of_entry])

    @cached_property
    def _stratum_weights(self) -> Floats:
        """The weight of one labelled row of each stratum, [strata]."""
        return np.asarray(self.strata.sizes / self.strata.n_labels)

    @cached_property
    def _row_weights(self) -> Floats:
        """The weight of the whole row that each entry is of, [entries]."""
        return np.asarray(self._stratum_weights[self._stratum_of_entry])

    def _estimate(self, value: float, figure: Callable[[], WeightedFigure]) -> Estimate:
        """Return a figure whose interval is resampled when it is first read."""
        return Estimate(
            value, "stratified", find_bounds=lambda: self.resampled_bounds(value, figure)
        )

    def _ratio(self, values: Array, counted: Flags) -> WeightedFigure:
        """Return the weighted sum of values[entries], over the weight of the counted entries."""
        numbers = values.astype(np.float64)
        value = (self.truth.weights @ numbers) / (self.truth.weights @ counted)

        def of_weights(weights: Floats, entries: Integers) -> Floats:
            return ratio(weights @ numbers[entries], weights @ counted[entries], math.nan)

        return WeightedFigure((numbers, counted), numbers - value * counted, of_weights)

    def _margins_of_sum(self, values: Floats) -> tuple[float, float]:
        """Return how far the interval of the values' weighted sum reaches below and above it."""
        figure = WeightedFigure((values,), values, lambda weights, rows: weights @ values[rows])
        total = float(self.truth.weights @ values)
        low, high = self.resampled_bounds(total, lambda: figure)
        return total - low, high - total

    def _variance(self, influence: Floats) -> float:
        """Return the first-order variance of a figure on which the entries have this effect."""
        figure = WeightedFigure((influence,), influence, lambda weights, _: weights)
        return self._bootstrap(figure).variance()

    def _unit_weight(self, influence: Floats) -> float:
        """Return the weight of the independent rows whose figure would vary as much."""
        if_single_rows = self.truth.weights @ influence**2
        return float(ratio(self._variance(influence), if_single_rows)) or self._row_weights.max()

    def _bootstrap(
        self, figure: WeightedFigure, unseen: list[int] | None = None
    ) -> "_StratifiedBootstrap":
        """Return the figure's bootstrap, in which entries that are alike form one cell.

        `unseen` has the figure's two entries for the rows that the sample may lack.
        """
        strata = self._stratum_of_entry
        keys = np.column_stack([strata, *figure.keys])
        _, entries, cell_of_entry = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        cell_strata = strata[entries]
        counts = np.bincount(cell_of_entry, self.truth.weights / self._row_weights)
        multiplicities = np.bincount(cell_of_entry)
        if not self.decisions_follow_strata:
            # The most thinly sampled stratum may hide any kind of row, and so the worst and best.
            extremes = unseen or [int(figure.influence.argmin()), int(figure.influence.argmax())]
            entries = np.append(entries, extremes)
            cell_strata = np.append(cell_strata, np.full(2, self._stratum_weights.argmax()))
            counts = np.append(counts, [0.0, 0.0])
            multiplicities = np.append(multiplicities, [0, 0])
        return _StratifiedBootstrap(
            figure=figure,
            entries=entries,
            strata=cell_strata,
            counts=counts.astype(np.float64) / self.strata.rows_per_case,
            multiplicities=multiplicities,
            sizes=self.strata.sizes,
            n_labels=self.strata.n_labels / self.strata.rows_per_case,
            is_for_table=self.strata.is_for_table,
            unseen_prior=_UNSEEN_IN_DIFFERENCE if self.is_of_difference else _LEADING_PRIOR,
        )


def _z_test(difference: float, variance: float) -> float:
    """Return the two-sided p-value of a difference that has this variance."""
    if not variance:
        return 0.0 if difference else 1.0
    return math.erfc(abs(difference) / math.sqrt(2 * variance))


@dataclass(frozen=True, eq=False, kw_only=True)
class _StratifiedBootstrap:
    """A Bayesian bootstrap of a figure, within each stratum.

    Attributes:
        entries: One entry of each cell, [cells].
        strata: Each cell's stratum, [cells].
        counts: The number of labelled rows in each cell, [cells].
        multiplicities: The number of entries in each cell, [cells]. It is 0 for a cell that stands
            for rows unlike any in the stratum's sample.
        sizes: The number of the table's rows in each stratum, [strata].
        n_labels: The number of labelled rows in each stratum, [strata]. Those outside a segment
            are in no cell.
        unseen_prior: The rows that each end adds to a cell of an unseen kind.
    """

    figure: WeightedFigure
    entries: Integers
    strata: Integers
    counts: Floats
    multiplicities: Integers
    sizes: Floats
    n_labels: Floats
    is_for_table: bool
    unseen_prior: float

    def bounds(self, intervals: Intervals) -> Bounds:
        """Return the figure's percentile interval."""
        random = intervals.random()
        n_draws = n_resamples(len(self.counts))
        observed = self.counts * self._weights[self.strata]
        shrinkage = np.sqrt(self._unlabelled_shares)[self.strata]
        membership = np.eye(len(self.sizes))[self.strata]
        in_cells = _gamma_draws(random, self.counts, n_draws)
        outside = _gamma_draws(random, self._counts_outside, n_draws)

        def quantile(direction: int, level: float) -> float:
            prior = self._prior(direction) + _OPPOSITE_SHARE * self._prior(-direction)
            drawn = in_cells + _gamma_draws(random, prior, n_draws)
            scales = self.sizes / (drawn @ membership + outside)
            weights = observed + shrinkage * (drawn * scales[:, self.strata] - observed)
            weights += self._continuity_correction(direction)
            return float(np.nanquantile(self.figure.of_weights(weights, self.entries), level))

        return quantile(-1, intervals.tail), quantile(1, 1 - intervals.tail)

    def variance(self) -> float:
        """Return the variance of the figure to first order, with the prior of both ends."""
        shapes = self.counts + self._prior(-1) + self._prior(1)
        squares = self._by_stratum(shapes * self._deviations**2)
        squares += self._counts_outside * self._mean_influence**2
        return float(squares @ (self._weights**2 * self._unlabelled_shares))

    def grown(self, growth: float) -> "_StratifiedBootstrap":
        """Return the bootstrap that is expected of so many times as many labels."""
        n_labels = np.minimum(growth * self.n_labels, self.sizes)
        shapes = self.counts + self._prior(-1) + self._prior(1)
        totals = self._by_stratum(shapes) + self._counts_outside
        added = shapes * ((n_labels - self.n_labels) / totals)[self.strata]
        return replace(self, counts=self.counts + added, n_labels=n_labels)

    @property
    def _weights(self) -> Floats:
        """The number of the table's rows that one label stands for, [strata]."""
        return np.asarray(self.sizes / self.n_labels)

    @property
    def _unlabelled_shares(self) -> Floats:
        """The finite population correction of each stratum's variance, [strata]."""
        if not self.is_for_table:
            return np.ones(len(self.sizes))
        return np.asarray(np.maximum(1 - self.n_labels / self.sizes, 0.0))

    @property
    def _counts_outside(self) -> Floats:
        """The number of labelled rows that are in no cell, [strata]."""
        return np.asarray(np.maximum(self.n_labels - self._by_stratum(self.counts), 0.0).round(6))

    @cached_property
    def _mean_influence(self) -> Floats:
        """The mean influence of each stratum's labelled rows, [strata]."""
        sums = self._by_stratum(self.counts * self.figure.influence[self.entries])
        return np.asarray(sums / self.n_labels)

    @cached_property
    def _deviations(self) -> Floats:
        """The effect of moving a unit of a stratum's weight to each of its cells, [cells]."""
        influence = self.figure.influence[self.entries]
        deviations = influence - self._mean_influence[self.strata]
        is_real = np.abs(deviations) > _LEAST_INFLUENCE * np.abs(influence).max()
        return np.where(is_real, deviations, 0.0)

    def _prior(self, direction: int) -> Floats:
        """Return the rows [cells] that are added for the lower end (-1) or the upper end (1)."""
        shares, leading = self._shares_of_prior(direction)
        n_found = self.counts[(self.strata == leading) & (shares > 0)].sum()
        rests_on_few = len(self.sizes) < _FEW_STRATA and n_found < _FEW_ROWS
        of_leading = 1.0 if rests_on_few else _LEADING_PRIOR
        parts = np.where(self.strata == leading, of_leading, _OTHER_PRIOR)
        is_unseen_kind = (self.multiplicities == 0) & (direction * self._deviations > 0)
        return np.where(is_unseen_kind, self.unseen_prior, parts * shares)

    def _continuity_correction(self, direction: int) -> Floats:
        """Return the change of weights [cells] that moves a part of one unlabelled row that way."""
        shares, leading = self._shares_of_prior(direction)
        is_leading = self.strata == leading
        has_room = self.is_for_table and self._unlabelled_shares[leading] > 0
        if not has_room or not shares[is_leading].any():
            return np.zeros(len(shares))
        moved = shares - self.counts / self.n_labels[leading]
        return np.where(is_leading, _CONTINUITY * moved, 0.0)

    def _shares_of_prior(self, direction: int) -> tuple[Floats, int]:
        """Return each cell's share [cells] of its stratum's prior, and the leading stratum.

        The shares go by how far each entry moves the figure in this direction. The leading stratum
        is the one in which a row moves it most.
        """
        pushes = np.maximum(direction * self._deviations, 0.0)
        claims = self.multiplicities.astype(np.float64) * pushes
        shares = ratio(claims, self._by_stratum(claims)[self.strata])
        effects = self._by_stratum(shares * pushes) * self._weights * self._unlabelled_shares
        return shares, int(effects.argmax())

    def _by_stratum(self, values: Floats) -> Floats:
        """Return the sum [strata] of values[cells]."""
        return tally(self.strata, values, len(self.sizes))


def _gamma_draws(random: np.random.Generator, shapes: Floats, n_draws: int) -> Floats:
    """Return gamma variates [draws, shapes], which are 0 where the shape is."""
    return random.standard_gamma(shapes, size=(n_draws, len(shapes)))


def follow_strata(strata: Integers, decisions: Integers, scores: Floats | None) -> bool:
    """Return whether the sampled rows show all the decisions that their strata can hold.

    They do if each stratum has one decision, or if both are ranges of the scores. All arguments
    have the shape [entries].
    """
    n_strata = len(np.unique(strata))
    if len(np.unique(np.column_stack([strata, decisions]), axis=0)) == n_strata:
        return True
    return scores is not None and are_ranges(strata, scores) and are_ranges(decisions, scores)


def are_ranges(codes: Integers, scores: Floats) -> bool:
    """Return whether the scores of each code form a range that overlaps no other's.

    Ranges may touch, as they do once a spreadsheet has rounded the scores.
    """
    own_scores = (scores[codes == code] for code in np.unique(codes))
    ranges = sorted((own.min(), own.max()) for own in own_scores)
    return all(high <= low for (_, high), (low, _) in pairwise(ranges))
