"""Counts over a fixed set of columns: p(column | class) = (n_column + alpha) / (n + alpha d)."""

from typing import ClassVar

from minrisk.arrays import safe_log
from minrisk.densities.factor import Factor, Smoothing
from minrisk.densities.linear import Linear, Matrix, class_sums, split_missing
from minrisk.densities.lookup import smoothed_shares
from minrisk.summaries.counts import Counts
from minrisk.tables.labels import Labels
from minrisk.tables.table import Table
from minrisk.tables.views import counts_of


class Multinomial(Factor, frozen=True, tag="multinomial"):
    keeps_sparse: ClassVar[bool] = True

    def values(self, batch: Table) -> Matrix:
        return counts_of(batch, self.columns)

    def summarise(self, batch: Table, labels: Labels) -> Counts:
        return Counts(class_sums(split_missing(self.values(batch))[0], labels))

    def estimate(self, statistic: Counts, smoothing: Smoothing) -> Linear:
        return Linear(self.values, safe_log(smoothed_shares(statistic.counts, smoothing.alpha)))
