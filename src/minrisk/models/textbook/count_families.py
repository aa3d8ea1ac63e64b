"""The families whose log density is linear in the values: Bernoulli, Poisson and multinomial."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from minrisk.base.arrays import Array, Floats, is_in_safe_range, ratio, safe_log
from minrisk.data.tables.columns import LARGEST_NUMBER, counts_of, native_type
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.kernels.sparse_rows import add_product, products, sum_by_class
from minrisk.models.marginals import Marginals, marginal_of_counts, marginal_of_numbers
from minrisk.models.summaries.counts import SlotCounts
from minrisk.models.terms import LinearTerm, Numbers
from minrisk.models.textbook.lookup import smoothed_shares

Matrix = Floats | Sparse

# A smaller share of a class's weight than this is rounding error.
_ROUNDING = 1e-12

_FEW_CLASSES = 20  # up to here, a kernel is compiled for the exact number of classes


def map_values(x: Matrix, function: Callable[[Floats], Array]) -> Matrix:
    """Return the matrix after a function that keeps zero at zero, so that sparse stays sparse."""
    if isinstance(x, Sparse):
        return x.with_values(function(x.values).astype(np.float64))
    return function(x).astype(np.float64)


def matrix_of(batch: Table, inputs: Numbers) -> Matrix:
    """Return the columns [n, d] as counts, or with `presence` as 1 above zero. NaN is a gap."""
    if not inputs.presence:
        return counts_of(batch, inputs.columns)
    numbers = counts_of(batch, inputs.columns, low=-LARGEST_NUMBER)
    return map_values(numbers, lambda x: np.heaviside(x, 0.0))


def split_missing(x: Matrix) -> tuple[Matrix, Matrix | None]:
    """Return the values with 0 for NaN, and a matrix with 1 for each NaN if there is any."""
    if not np.isnan((x.values if isinstance(x, Sparse) else x).sum()):
        return x, None
    return map_values(x, np.nan_to_num), map_values(x, np.isnan)


def class_sums(x: Matrix, labels: Labels) -> Floats:
    """Return the weighted sum [classes, d] of each column in each class."""
    if isinstance(x, Sparse):
        sums = np.zeros((labels.n_classes, x.n_columns))
        sum_by_class(x.values, x.columns, x.starts, labels.codes, labels.weights, sums)
        return sums
    members = np.zeros((labels.n_classes, len(x)))
    members[labels.codes, np.arange(len(x))] = labels.weights
    return members @ x


def sums_and_counts(x: Matrix, labels: Labels) -> SlotCounts:
    """Return [classes, 2, d]: each column's sum, and the weight of the rows that have it."""
    values, missing = split_missing(x)
    sums = class_sums(values, labels)
    absent = np.zeros_like(sums) if missing is None else class_sums(missing, labels)
    totals = labels.totals()[:, None]
    seen = totals - absent
    seen = np.where(seen > _ROUNDING * totals, seen, 0.0)
    return SlotCounts(np.stack([sums, seen], axis=1))


def add_linear(x: Matrix, slopes: Floats, scores: Floats) -> None:
    """Add slopes[classes, d] times x[n, d] to scores[classes, n]."""
    if isinstance(x, Sparse):
        add_product(x.values, x.columns, x.starts, slopes, scores)
    else:
        scores += slopes @ x.T


@dataclass(frozen=True, eq=False)
class Linear:
    """A density whose log is linear in the values.

    log p = slope * x + intercept for each value that is not missing; both are [classes, d].
    """

    inputs: Numbers
    slopes: Floats
    intercepts: Floats | None = None

    def terms(self) -> list[LinearTerm]:
        """Return the density as one term."""
        return [LinearTerm(self.inputs, self.slopes, self.intercepts)]

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""
        values, missing = split_missing(matrix_of(batch, self.inputs))
        add_linear(values, self.slopes, scores)
        if self.intercepts is not None:
            scores += self.intercepts.sum(axis=1, keepdims=True)
            if missing is not None:
                add_linear(missing, -self.intercepts, scores)

    def by_column(self, batch: Table) -> Floats:
        """Return each column's log density, as [classes, n, columns]."""
        x = matrix_of(batch, self.inputs)
        terms = self.slopes[:, None] * (x.dense() if isinstance(x, Sparse) else x)
        if self.intercepts is not None:
            terms += self.intercepts[:, None]
        return np.nan_to_num(terms)


class Bernoulli(Factor, frozen=True, tag="bernoulli"):
    """The family of columns that are either present (above zero) or absent.

    p(present | class) = (n_present + alpha) / (n + 2 alpha).
    """

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return the weight of the rows where each column is present, and where it is filled."""
        return sums_and_counts(matrix_of(batch, Numbers(self.columns, presence=True)), labels)

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return the weight of 0 and of 1 in each column, over all classes."""
        present, seen = statistic.counts.sum(axis=0)
        weights = np.column_stack([np.maximum(seen - present, 0), present])
        return [
            marginal_of_numbers(column, np.arange(2.0), column_weights, total)
            for column, column_weights in zip(self.columns, weights)
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        """Return the density, whose slopes are the log odds of being present."""
        present = statistic.counts[:, 0]
        seen = statistic.counts[:, 1]
        outcomes = np.stack([np.maximum(seen - present, 0.0), present], axis=-1)
        logs = safe_log(smoothed_shares(outcomes, smoothing.alpha))
        return Linear(
            inputs=Numbers(self.columns, presence=True),
            slopes=logs[..., 1] - logs[..., 0],
            intercepts=logs[..., 0].copy(),
        )


class Poisson(Factor, frozen=True, tag="poisson"):
    """The family of counts of events: a rate for each column in each class."""

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return each column's sum, and the weight of the rows where it is filled."""
        return sums_and_counts(matrix_of(batch, Numbers(self.columns)), labels)

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return a Poisson distribution for each column, with its mean over all classes."""
        sums, seen = statistic.counts.sum(axis=0)
        return [
            marginal_of_counts(column, mean, weight, total)
            for column, mean, weight in zip(self.columns, ratio(sums, seen), seen)
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        """Return the density. Each class's rate counts `alpha` more rows at the overall rate."""
        sums = statistic.counts[:, 0]
        seen = statistic.counts[:, 1]
        overall = ratio(sums.sum(axis=0), seen.sum(axis=0))
        rate = ratio(sums + smoothing.alpha * overall, seen + smoothing.alpha, otherwise=overall)
        slopes = np.where(overall > 0, safe_log(rate), 0.0)  # a column of zeros says nothing
        return Linear(Numbers(self.columns), slopes, intercepts=-rate)


class Multinomial(Factor, frozen=True, tag="multinomial"):
    """The family of counts that share one distribution over their columns, such as words.

    A whole sparse matrix is first tried unchecked: a bad value shows in the result.
    """

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return each column's sum in each class."""
        if x := _whole_sparse(batch, len(self.columns)):
            sums = np.zeros((labels.n_classes, x.n_columns))
            least = sum_by_class(x.values, x.columns, x.starts, labels.codes, labels.weights, sums)
            if least == 0 and is_in_safe_range(sums):
                return SlotCounts(sums)
        values, _ = split_missing(matrix_of(batch, Numbers(self.columns)))
        return SlotCounts(class_sums(values, labels))

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return a Poisson distribution for each column, with its mean over all classes."""
        means = statistic.counts.sum(axis=0) / total
        return [
            marginal_of_counts(column, mean, weight=total, total=total)
            for column, mean in zip(self.columns, means)
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        """Return the density, whose slopes are the columns' smoothed log shares."""
        shares = smoothed_shares(statistic.counts, smoothing.alpha)
        return _MultinomialDensity(Numbers(self.columns), safe_log(shares))


@dataclass(frozen=True, eq=False)
class _MultinomialDensity(Linear):
    """A multinomial's log shares, with a fast path for a whole sparse matrix."""

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""
        n_others = len(scores) - 1
        if n_others and (x := _whole_sparse(batch, self.slopes.shape[1])):
            lanes = (0,) * n_others if n_others <= _FEW_CLASSES else np.empty(n_others)
            with np.errstate(all="ignore"):
                relative_scores = products(
                    x.values, x.columns, x.starts, self._relative_slopes, lanes
                )
            if is_in_safe_range(relative_scores):
                scores[1:] += relative_scores
                return
        super().add_to(batch, scores)

    @cached_property
    def _relative_slopes(self) -> Floats:
        """The slopes [d, classes - 1] less the first class's, which then needs no sum."""
        return np.ascontiguousarray((self.slopes[1:] - self.slopes[0]).T)


def _whole_sparse(batch: Table, n_columns: int) -> Sparse | None:
    """Return the batch's matrix if it is sparse with exactly `n_columns` columns, or else None."""
    x = batch.cells
    if not isinstance(x, Sparse) or x.n_columns != n_columns:
        return None
    return x.with_values(np.asarray(x.values, native_type(x.values)))
