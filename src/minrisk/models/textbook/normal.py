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


class Numeric(Factor, frozen=True):
    """The base of the normal families: it reads numbers, and applies their `powers`."""

    powers: tuple[Power, ...] | None = None

    def __post_init__(self) -> None:
        if self.powers is not None and len(self.powers) != len(self.columns):
            raise ValueError("the powers do not fit the columns")

    def inputs(self, positions: Collection[int]) -> Numbers:
        """Some of the columns, as a term sees them."""
        powers = self.powers and tuple(self.powers[j] for j in positions)
        return Numbers(tuple(self.columns[j] for j in positions), powers=powers)

    def with_powers(self, sample: DrawSample) -> Self:
        rows = sample()
        powers = fit_powers(numbers_of(rows.table, self.columns), rows.represents)
        return msgspec.structs.replace(self, powers=powers)

    def moments(self, batch: Table, labels: Labels) -> tuple[Floats, Moments]:
        """The values and their moments, which show whether the values need checking at all."""
        x = self.unchecked_values(batch)
        with np.errstate(all="ignore"):
            moments = Moments.of(x, labels)
        if not moments.is_ordinary:
            self.checked(x, batch)
        return x, moments

    def normal_spreads(self, moments: Moments, total: float) -> Marginals:
        spreads, variances = Marginals(), ratio(moments.squares, moments.counts)
        for j, column in enumerate(self.columns):
            x, weights = normal_mixture(moments.counts[:, j], moments.mean[:, j], variances[:, j])
            with np.errstate(all="ignore"):
                x = self.powers[j].invert(x) if self.powers else x
            usable = np.abs(x) <= LARGEST_NUMBER  # a power may never reach the far ones
            kept = weights[usable] * ratio(weights.sum(), weights[usable].sum())
            spreads.append(marginal_of_numbers(column, x[usable], kept, total))
        return spreads

    def unchecked_values(self, batch: Table) -> Floats:
        return unchecked_numbers(batch, self.columns) if self.powers is None else self.values(batch)

    def checked(self, x: Floats, batch: Table) -> Floats:
        return checked_numbers(x, batch, self.columns, -LARGEST_NUMBER, LARGEST_NUMBER)

    def values(self, batch: Table) -> Floats:
        x = numbers_of(batch, self.columns)
        if self.powers is None:
            return x
        return np.clip(apply_powers(self.powers, x), -LARGEST_TRANSFORMED, LARGEST_TRANSFORMED)


# No class's variance is under this share of the same column's variance over all classes.
VARIANCE_FLOOR = 1e-9  # for new models; each stores its own


class Gaussian(Numeric, frozen=True, tag="gaussian"):
    """The family of numbers that are normal, and independent, within each class."""

    variance_floor: Annotated[float, Meta(gt=0)] = 1e-9  # as in format 1

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        return [cls(columns, variance_floor=VARIANCE_FLOOR)]

    def counts_in_place(self) -> bool:
        return self.powers is None

    def reads_columns_in_place(self, batch: Table) -> bool:
        return self.powers is None and has_long_columns(batch)

    def summarise(self, batch: Table, labels: Labels) -> Moments:
        if self.reads_columns_in_place(batch):
            with np.errstate(all="ignore"):
                moments = Moments.of_columns(each_as_numbers(batch, self.columns), labels)
            if moments.is_ordinary:
                return moments
        return self.moments(batch, labels)[1]

    def marginals(self, statistic: Moments, total: float) -> Marginals:
        return self.normal_spreads(statistic, total)

    def means_and_variances(self, statistic: Moments) -> tuple[Floats, Floats]:
        """Each class's mean and floored variance of each column, both [classes, d]."""
        overall_mean, overall_variance = statistic.pooled()
        # A class that never had a value here is taken to look like all rows together.
        mean = np.where(statistic.counts > 0, statistic.mean, overall_mean)
        variance = ratio(statistic.squares, statistic.counts, otherwise=overall_variance)
        return mean, np.maximum(variance, self.variance_floor * overall_variance)

    def estimate(self, statistic: Moments, smoothing: Smoothing) -> "Normals":
        mean, variance = self.means_and_variances(statistic)
        # Columns that are alike in all classes are skipped: far out, they would drown the rest.
        telling = (variance > 0).all(axis=0) & (np.ptp(mean, axis=0) + np.ptp(variance, axis=0) > 0)
        variance = np.where(telling, variance, 1.0)
        return Normals(self, mean, telling / np.sqrt(2 * variance), -0.5 * np.log(variance))


@dataclass(frozen=True, eq=False)
class Normals:
    """Fitted normals: log p = peak - ((x - mean) * scale)^2, with parameters [classes, d]."""

    factor: Gaussian
    mean: Floats
    scale: Floats
    peak: Floats

    def add_to(self, batch: Table, scores: Floats) -> None:
        factor, x = self.factor, None
        if factor.reads_columns_in_place(batch):
            columns = each_as_numbers(batch, factor.columns)
            sums = square_sums_by_column(columns, self.mean, self.scale)
        else:
            x = factor.unchecked_values(batch)
            sums = square_sums(np.ascontiguousarray(x), self.mean, self.scale)
        if is_in_safe_range(sums):
            scores += self._peaks - sums
        else:
            x = factor.values(batch) if x is None else factor.checked(x, batch)
            add_normal(x, self.mean, self.scale, self.peak, scores)

    def terms(self) -> Iterator[QuadraticTerm]:
        for j in np.flatnonzero(self.scale.any(axis=0)).tolist():
            whitening = np.sqrt(2) * self.scale[:, j, None, None]
            yield QuadraticTerm(self.factor.inputs([j]), np.zeros(1), self.mean[:, [j]], whitening)

    @cached_property
    def _peaks(self) -> Floats:
        return np.asarray(self.peak.sum(axis=1, keepdims=True))

    def by_column(self, batch: Table) -> Floats:
        x = self.factor.values(batch)
        return np.stack([normal_terms(x, *row) for row in zip(self.mean, self.scale, self.peak)])
