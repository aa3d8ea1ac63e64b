"""Factors of numbers, which a frozen Yeo-Johnson transform may make more nearly normal."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec import Meta

from minrisk.base.arrays import Floats, is_in_safe_range, ratio
from minrisk.data.tables.columns import (
    LARGEST_NUMBER,
    checked_numbers,
    each_as_numbers,
    has_long_columns,
    numbers_of,
    unchecked_numbers,
)
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Columns, Table
from minrisk.models.factor import DrawSample, Factor, Smoothing
from minrisk.models.kernels.normals import (
    add_normal,
    normal_terms,
    square_sums,
    square_sums_by_column,
)
from minrisk.models.marginals import Marginals, marginal_of_numbers, normal_mixture
from minrisk.models.summaries.moments import Moments
from minrisk.models.terms import Numbers, QuadraticTerm
from minrisk.models.transforms.power import Power, apply_powers, fit_powers

# In standard deviations. A power can throw a far value so far that its square would overflow.
LARGEST_TRANSFORMED = 1e30
# No class's variance is under this share of the same column's variance over all classes.
VARIANCE_FLOOR = 1e-9  # for new models; each stores its own


class Numeric(Factor, frozen=True):
    """The base of the normal families: it reads numbers, and applies their `powers`."""

    powers: tuple[Power, ...] | None = None

    def __post_init__(self) -> None:
        if self.powers is not None and len(self.powers) != len(self.columns):
            raise ValueError("the powers do not fit the columns")

    def inputs(self, positions: Collection[int]) -> Numbers:
        """Return the columns at these positions in the factor, as a term reads them."""
        powers = self.powers and tuple(self.powers[j] for j in positions)
        return Numbers(tuple(self.columns[j] for j in positions), powers=powers)

    def with_powers(self, sample: DrawSample) -> Self:
        """Return the factor with a Yeo-Johnson power for each column, fitted to the sample."""
        rows = sample()
        powers = fit_powers(numbers_of(rows.table, self.columns), rows.sampling_weights)
        return msgspec.structs.replace(self, powers=powers)

    def moments(self, batch: Table, labels: Labels) -> tuple[Floats, Moments]:
        """Return the values [n, d] and their moments, which show whether to check the values."""
        x = self.unchecked_values(batch)
        with np.errstate(all="ignore"):
            moments = Moments.of(x, labels)
        if not moments.is_in_range:
            self.checked(x, batch)
        return x, moments

    def normal_marginals(self, moments: Moments, total: float) -> Marginals:
        """Return each column's mixture of the classes' normals, in the column's own units."""
        marginals = Marginals()
        variances = ratio(moments.squares, moments.counts)
        for j, column in enumerate(self.columns):
            x, weights = normal_mixture(moments.counts[:, j], moments.mean[:, j], variances[:, j])
            if self.powers:
                with np.errstate(all="ignore"):
                    x = self.powers[j].invert(x)
            usable = np.abs(x) <= LARGEST_NUMBER  # a power may never reach the far ones
            kept = weights[usable] * ratio(weights.sum(), weights[usable].sum())
            marginals.append(marginal_of_numbers(column, x[usable], kept, total))
        return marginals

    def unchecked_values(self, batch: Table) -> Floats:
        """Return `values`, but without a pass to check their range where there are no powers."""
        return unchecked_numbers(batch, self.columns) if self.powers is None else self.values(batch)

    def checked(self, x: Floats, batch: Table) -> Floats:
        """Return the batch's values x[n, d], or refuse one that is infinite or too large."""
        return checked_numbers(x, batch, self.columns, -LARGEST_NUMBER, LARGEST_NUMBER)

    def values(self, batch: Table) -> Floats:
        """Return the batch's checked values [n, d], after any powers."""
        x = numbers_of(batch, self.columns)
        if self.powers is None:
            return x
        return np.clip(apply_powers(self.powers, x), -LARGEST_TRANSFORMED, LARGEST_TRANSFORMED)


class Gaussian(Numeric, frozen=True, tag="gaussian"):
    """The family of numbers that are normal, and independent, within each class."""

    variance_floor: Annotated[float, Meta(gt=0)] = 1e-9  # as in format 1

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        """Return one factor for all the columns."""
        return [cls(columns, variance_floor=VARIANCE_FLOOR)]

    def counts_in_place(self) -> bool:
        """Return whether a frame is summarised without a copy, which powers would need."""
        return self.powers is None

    def reads_columns_in_place(self, batch: Table) -> bool:
        """Return whether this batch is read a column at a time, without a copy."""
        return self.powers is None and has_long_columns(batch)

    def summarise(self, batch: Table, labels: Labels) -> Moments:
        """Return the moments of each column in each class."""
        if self.reads_columns_in_place(batch):
            with np.errstate(all="ignore"):
                moments = Moments.of_columns(each_as_numbers(batch, self.columns), labels)
            if moments.is_in_range:
                return moments
        return self.moments(batch, labels)[1]

    def marginals(self, statistic: Moments, total: float) -> Marginals:
        """Return each column's mixture of the classes' normals."""
        return self.normal_marginals(statistic, total)

    def means_and_variances(self, statistic: Moments) -> tuple[Floats, Floats]:
        """Return each class's mean and floored variance of each column, both [classes, d]."""
        overall_mean, overall_variance = statistic.pooled()
        # A class that never had a value here is taken to look like all rows together.
        mean = np.where(statistic.counts > 0, statistic.mean, overall_mean)
        variance = ratio(statistic.squares, statistic.counts, otherwise=overall_variance)
        return mean, np.maximum(variance, self.variance_floor * overall_variance)

    def estimate(self, statistic: Moments, smoothing: Smoothing) -> "Normals":
        """Return the normal of each column in each class."""
        mean, variance = self.means_and_variances(statistic)
        # Columns that are alike in all classes are skipped: far out, they would drown the rest.
        differs = np.ptp(mean, axis=0) + np.ptp(variance, axis=0) > 0
        is_informative = (variance > 0).all(axis=0) & differs
        variance = np.where(is_informative, variance, 1.0)
        return Normals(
            factor=self,
            mean=mean,
            scale=np.where(is_informative, 1 / np.sqrt(2 * variance), 0.0),
            log_peak=-0.5 * np.log(variance),
        )


@dataclass(frozen=True, eq=False)
class Normals:
    """Fitted normals: log p = log_peak - ((x - mean) * scale)^2, with parameters [classes, d]."""

    factor: Gaussian
    mean: Floats
    scale: Floats
    log_peak: Floats

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n].

        The values are first tried unchecked: a gap or a bad value shows in the result.
        """
        factor = self.factor
        x = None
        if factor.reads_columns_in_place(batch):
            columns = each_as_numbers(batch, factor.columns)
            sums = square_sums_by_column(columns, self.mean, self.scale)
        else:
            x = factor.unchecked_values(batch)
            sums = square_sums(np.ascontiguousarray(x), self.mean, self.scale)
        if is_in_safe_range(sums):
            scores += self._total_log_peak - sums
        else:
            x = factor.values(batch) if x is None else factor.checked(x, batch)
            add_normal(x, self.mean, self.scale, self.log_peak, scores)

    def terms(self) -> Iterator[QuadraticTerm]:
        """Yield a term for each column that differs between the classes."""
        for j in np.flatnonzero(self.scale.any(axis=0)).tolist():
            whitening = np.sqrt(2) * self.scale[:, j, None, None]
            yield QuadraticTerm(self.factor.inputs([j]), np.zeros(1), self.mean[:, [j]], whitening)

    @cached_property
    def _total_log_peak(self) -> Floats:
        """The log density [classes, 1] of a row that lies at each class's mean."""
        return np.asarray(self.log_peak.sum(axis=1, keepdims=True))

    def by_column(self, batch: Table) -> Floats:
        """Return each column's log density, as [classes, n, columns]."""
        x = self.factor.values(batch)
        by_class = zip(self.mean, self.scale, self.log_peak)
        return np.stack([normal_terms(x, mean, scale, peak) for mean, scale, peak in by_class])
