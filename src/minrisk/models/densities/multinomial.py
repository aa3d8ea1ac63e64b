"""Counts over a fixed set of columns: p(column | class) = (n_column + alpha) / (n + alpha d)."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from minrisk.base.arrays import Floats, is_ordinary, safe_log
from minrisk.data.tables.columns import native_type
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sparse import Sparse
from minrisk.data.tables.table import Table
from minrisk.models.densities.factor import Factor, Smoothing
from minrisk.models.densities.linear import Linear, class_sums, matrix_of, split_missing
from minrisk.models.densities.lookup import smoothed_shares
from minrisk.models.densities.spread import Spreads, of_counts
from minrisk.models.densities.terms import Numbers
from minrisk.models.kernels.sparse_rows import products, sum_by_class
from minrisk.models.summaries.counts import SlotCounts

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
            if least == 0 and is_ordinary(sums):
                return SlotCounts(sums)
        values, _ = split_missing(matrix_of(batch, Numbers(self.columns)))
        return SlotCounts(class_sums(values, labels))

    def spreads(self, statistic: SlotCounts, total: float) -> Spreads:
        means = statistic.counts.sum(axis=0) / total
        return [of_counts(*own, total, total) for own in zip(self.columns, means)]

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
            if is_ordinary(found):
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
