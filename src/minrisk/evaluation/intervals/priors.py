"""Figures for a class mix that is known, and unlike that of the rows at hand."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio, tally
from minrisk.base.errors import MinriskError, quote
from minrisk.data.tables.labels import Label, Labels, shares_of
from minrisk.evaluation.intervals.estimate import (
    Bounds,
    Estimate,
    Intervals,
    quotient_bounds,
    undefined,
    value_range,
    with_known_bounds,
)
from minrisk.evaluation.intervals.sampling import (
    AucTest,
    RowCells,
    RowFlags,
    RowInfluence,
    SamplingDesign,
    TestName,
)
from minrisk.evaluation.metrics.confusion import Statistic

# Each class's share, by class or in the order of the classes.
Priors: TypeAlias = Mapping[Label, float] | Sequence[float] | Array


def prior_factors(truth: Labels, priors: Priors) -> Floats:
    """Return the factor [classes] of each class's weights that gives the rows these priors."""
    shares = shares_of(priors, truth.classes)
    totals = truth.totals()
    for label, share, total in zip(truth.classes, shares, totals):
        if total and not share:
            raise MinriskError(
                f"The prior of {quote(label)} is 0. Give it a share, or leave its rows out."
            )
        if share and not total:
            raise MinriskError(
                f"No row is {quote(label)}, so nothing shows how that class would fare. Add some."
            )
    return ratio(shares * totals.sum(), totals, 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownPriors(SamplingDesign):
    """The rows of a study, weighted so that the classes have given shares.

    Only what varies within the classes is then uncertain. So recall, specificity and the AUC
    keep the study's intervals, and precision gets the one that follows by Bayes' theorem.

    Attributes:
        study: How the rows were drawn, with their own weights.
        factors: The factor of each class's weights, [classes].
        are_shares_known: False for a part of the rows, such as a segment, whose own mix of
            classes the priors do not fix.
    """

    study: SamplingDesign
    factors: Floats
    are_shares_known: bool = True

    @classmethod
    def of(cls, study: SamplingDesign, factors: Floats) -> "KnownPriors":
        """Return the study with each class's weights multiplied by factors[classes]."""
        weights = study.truth.weights * factors[study.truth.codes]
        truth = replace(study.truth, given_weights=weights)
        return cls(truth, study.intervals, study.is_survey, study=study, factors=factors)

    @property
    def priors(self) -> list[float] | None:
        """Each class's share, unless these are only some of the rows."""
        return self._shares.round(12).tolist() if self.are_shares_known else None

    @property
    def has_groups(self) -> bool:
        return self.study.has_groups

    def for_rows(self, truth: Labels) -> "KnownPriors":
        own_weights = truth.weights / self.factors[truth.codes]
        study = self.study.for_rows(replace(truth, given_weights=own_weights))
        is_whole = len(truth.codes) == len(self.truth.codes)
        return replace(
            self, truth=truth, study=study, are_shares_known=self.are_shares_known and is_whole
        )

    def with_intervals(self, intervals: Intervals) -> "KnownPriors":
        return replace(self, intervals=intervals, study=self.study.with_intervals(intervals))

    def for_differences(self) -> "KnownPriors":
        return replace(self, study=self.study.for_differences())

    @property
    def hides_changes(self) -> bool:
        return self.study.hides_changes

    @property
    def n_groups(self) -> int:
        return self.study.n_groups

    @property
    def n_rows(self) -> float:
        return self.study.n_rows

    def effective_size(self, counted: Array | float = 1.0) -> float:
        return self.study.effective_size(counted)

    def class_share(self, position: int) -> Estimate:
        if not self.are_shares_known:
            return super().class_share(position)
        share = float(self._shares[position])
        return with_known_bounds(share, share, share, "given")

    def proportion(self, hits: Flags, counted: Flags | None = None, if_none: str = "") -> Estimate:
        is_counted = np.ones(len(hits), bool) if counted is None else counted
        counted_share = self._average(is_counted)
        if not counted_share:
            return undefined(if_none)
        if np.ptp(self.truth.codes[is_counted]) == 0:  # Within one class, the factor cancels.
            return self.study.proportion(hits, is_counted)
        value = min(self._average(hits & is_counted) / counted_share, 1.0)
        bounds = partial(self._linearised_bounds, hits, is_counted, value)
        return Estimate(value, "priors", find_bounds=bounds)

    def predictive_value(
        self, hits: float, total: float, rows: RowFlags, if_none: str = ""
    ) -> Estimate:
        is_hit, is_counted = rows()
        if total <= 0 or not self._are_whole_classes(is_hit):
            return self.proportion(is_hit, is_counted, if_none)
        bounds = partial(self._bounds_by_bayes_theorem, is_hit, is_counted)
        return Estimate(min(hits / total, 1.0), "priors", find_bounds=bounds)

    def mean(self, values: Floats, extremes: Floats) -> Estimate:
        value = self._average(values)

        def bounds() -> Bounds:
            codes = self.truth.codes
            centres = np.full(self.truth.n_classes, value)
            if self.are_shares_known:
                sums = tally(codes, self.truth.weights * values, len(centres))
                centres = ratio(sums, self.truth.totals(), value)
            factors = self.factors * self.study.truth.weights.sum() / self.truth.weights.sum()
            deviations = factors[codes] * (values - centres[codes])
            excess = self.study.mean(deviations, extremes=factors * (extremes - centres))
            least, most = value_range(values, extremes)
            return max(value + excess.low, least), min(value + excess.high, most)

        return Estimate(value, "gamma", find_bounds=bounds)

    def running_margins(
        self, values: Floats, steps: Integers, extremes: Floats
    ) -> tuple[Floats, Floats]:
        return self.study.running_margins(values * self._of_rows, steps, extremes * self.factors)

    def unit_weights(self, rows: RowInfluence) -> Floats:
        influence, side = rows()
        units = self.study.unit_weights(lambda: (influence * self._of_rows, side))
        return units * [self._typical_factor(~side), self._typical_factor(side)]

    def class_unit_weights(self, matrix: Floats, statistic: Statistic, rows: RowCells) -> Floats:
        actual, _ = rows()
        weights = self.truth.weights
        squares = tally(actual, weights * self._of_rows, len(matrix))
        factors = ratio(squares, tally(actual, weights, len(matrix)), 1.0)
        study_matrix = matrix / factors[:, None]
        return self.study.class_unit_weights(study_matrix, statistic, rows) * factors

    def small_sample_factor(self, size: float) -> float:
        return self.study.small_sample_factor(size)

    def variance_ratio(self, terms: Floats, independent_variance: float) -> float:
        own_variance = float(np.sum(terms**2 / self.study.case_weights))
        of_factors = max(float(ratio(own_variance, independent_variance, 1.0)), 1.0)
        return of_factors * self.study.variance_ratio(terms, own_variance)

    def cautious_unit_weight(self, hits: Flags, counted: Flags) -> float:
        return self.study.cautious_unit_weight(hits, counted) * self._typical_factor(counted)

    def test_aucs(self, difference: float, influence: Floats, is_positive: Flags) -> AucTest:
        return self.study.test_aucs(difference, influence * self._of_rows, is_positive)

    def test_accuracies(self, is_right_a: Flags, is_right_b: Flags) -> tuple[TestName, float]:
        raise MinriskError("A test of two accuracies counts rows, so it takes no priors.")

    @cached_property
    def _of_rows(self) -> Floats:
        return self.factors[self.truth.codes]

    @property
    def _shares(self) -> Floats:
        totals = self.truth.totals()
        return np.asarray(totals / totals.sum())

    def _average(self, values: Array) -> float:
        return float(np.average(values, weights=self.truth.weights))

    def _typical_factor(self, counted: Flags) -> float:
        """Return the factor of the row in which a typical unit of the counted weight lies."""
        weights = np.where(counted, self.truth.weights, 0.0)
        return float(ratio(weights @ self._of_rows, weights.sum(), 1.0))

    def _are_whole_classes(self, rows: Flags) -> bool:
        """Return whether these rows are all those of some classes, and not of all."""
        codes = self.truth.codes
        return bool(rows.any() and not rows.all() and not np.isin(codes[rows], codes[~rows]).any())

    def _linearised_bounds(self, hits: Flags, counted: Flags, value: float) -> Bounds:
        """Return the interval of any share, from that of the mean deviation from it."""
        deviations = np.where(counted, hits - value, 0.0)
        excess = self.mean(deviations, extremes=np.array([[-value], [1 - value]]))
        counted_share = self._average(counted)
        low = max(value + excess.low / counted_share, 0.0)
        return low, min(value + excess.high / counted_share, 1.0)

    def _bounds_by_bayes_theorem(self, hits: Flags, counted: Flags) -> Bounds:
        """Return the interval of a share like the precision, whose hits are whole classes.

        Its odds are the prior odds times a likelihood ratio, and only that ratio is uncertain.
        """
        if self.are_shares_known:
            of_hits = self._share_of_all(hits, counted)
            low, high = quotient_bounds(of_hits, self._share_of_all(~hits, counted))
        else:
            in_study = self.study.proportion(hits, counted)
            factor = self._typical_factor(hits) / self._typical_factor(~hits)
            low = factor * float(ratio(in_study.low, 1 - in_study.low, math.inf))
            high = factor * float(ratio(in_study.high, 1 - in_study.high, math.inf))
        return 1 - 1 / (1 + low), 1 - 1 / (1 + high)

    def _share_of_all(self, of_classes: Flags, counted: Flags) -> Estimate:
        """Return the share of all rows that are counted and of some whole classes."""
        values = []
        below = []
        above = []
        for position in np.unique(self.truth.codes[of_classes]):
            within = self.study.proportion(counted, self.truth.codes == position)
            prior = self._shares[position]
            values.append(prior * within.value)
            below.append(prior * (within.value - within.low))
            above.append(prior * (within.high - within.value))
        value = math.fsum(values)
        return with_known_bounds(value, value - math.hypot(*below), value + math.hypot(*above))
