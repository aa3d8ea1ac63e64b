"""Present (above zero) or absent: p(present | class) = (n_present + alpha) / (n + 2 alpha)."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from minrisk.base.arrays import Floats, is_in_safe_range, ratio, safe_log
from minrisk.data.tables.columns import native_type
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.kernels.sparse_rows import products, sum_by_class
from minrisk.models.marginals import Marginals, marginal_of_counts, marginal_of_numbers
from minrisk.models.summaries.counts import SlotCounts
from minrisk.models.terms import Numbers
from minrisk.models.textbook.linear import (
    Linear,
    class_sums,
    matrix_of,
    split_missing,
    sums_and_counts,
)
from minrisk.models.textbook.lookup import smoothed_shares


class Bernoulli(Factor, frozen=True, tag="bernoulli"):
    """The family of columns that are either present or absent."""

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        return sums_and_counts(matrix_of(batch, Numbers(self.columns, presence=True)), labels)

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        return [
            marginal_of_numbers(
                column, np.arange(2.0), np.array([max(seen - present, 0), present]), total
            )
            for column, present, seen in zip(self.columns, *statistic.counts.sum(axis=0))
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        present, seen = statistic.counts[:, 0], statistic.counts[:, 1]
        outcomes = np.stack([np.maximum(seen - present, 0.0), present], axis=-1)
        logs = safe_log(smoothed_shares(outcomes, smoothing.alpha))
        slopes, intercepts = logs[..., 1] - logs[..., 0], logs[..., 0].copy()
        return Linear(Numbers(self.columns, presence=True), slopes, intercepts)


class Poisson(Factor, frozen=True, tag="poisson"):
    """The family of counts of events: a rate for each column in each class."""

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        return sums_and_counts(matrix_of(batch, Numbers(self.columns)), labels)

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        sums, seen = statistic.counts.sum(axis=0)
        return [
            marginal_of_counts(*own, total) for own in zip(self.columns, ratio(sums, seen), seen)
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        sums, seen = statistic.counts[:, 0], statistic.counts[:, 1]
        overall = ratio(sums.sum(axis=0), seen.sum(axis=0))
        rate = ratio(sums + smoothing.alpha * overall, seen + smoothing.alpha, otherwise=overall)
        return Linear(Numbers(self.columns), safe_log(rate) * (overall > 0), -rate)


_FEW_CLASSES = 20  # up to here, a kernel is compiled for the exact number of classes


class Multinomial(Factor, frozen=True, tag="multinomial"):
    """The family of counts that share one distribution over their columns, such as words.

    A whole sparse matrix is first tried unchecked: a bad value shows in the result.
    """

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        if x := _whole_sparse(batch, len(self.columns)):
            sums = np.zeros((labels.n_classes, x.n_columns))
            least = sum_by_class(x.values, x.columns, x.starts, labels.codes, labels.weights, sums)
            if least == 0 and is_in_safe_range(sums):
                return SlotCounts(sums)
        values, _ = split_missing(matrix_of(batch, Numbers(self.columns)))
        return SlotCounts(class_sums(values, labels))

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        means = statistic.counts.sum(axis=0) / total
        return [marginal_of_counts(*own, total, total) for own in zip(self.columns, means)]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        shares = smoothed_shares(statistic.counts, smoothing.alpha)
        return _Logs(Numbers(self.columns), safe_log(shares))


@dataclass(frozen=True, eq=False)
class _Logs(Linear):
    """A multinomial's log shares, with a fast path for a whole sparse matrix."""

    def add_to(self, batch: Table, scores: Floats) -> None:
        if (others := len(scores) - 1) and (x := _whole_sparse(batch, self.slopes.shape[1])):
            lanes = (0,) * others if others <= _FEW_CLASSES else np.empty(others)
            with np.errstate(all="ignore"):
                found = products(x.values, x.columns, x.starts, self._table, lanes)
            if is_in_safe_range(found):
                scores[1:] += found
                return
        super().add_to(batch, scores)

    @cached_property
    def _table(self) -> Floats:
        """The slopes [d, classes - 1] less the first class's, which then needs no sum."""
        return np.ascontiguousarray((self.slopes[1:] - self.slopes[0]).T)


def _whole_sparse(batch: Table, n_columns: int) -> Sparse | None:
    x = batch.cells
    if not isinstance(x, Sparse) or x.n_columns != n_columns:
        return None
    return x.with_values(np.asarray(x.values, native_type(x.values)))
