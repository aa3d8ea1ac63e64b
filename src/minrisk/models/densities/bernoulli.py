"""Present (above zero) or absent: p(present | class) = (n_present + alpha) / (n + 2 alpha)."""

from typing import ClassVar

import numpy as np

from minrisk.base.arrays import safe_log
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.densities.factor import Factor, Smoothing
from minrisk.models.densities.linear import Linear, matrix_of, sums_and_counts
from minrisk.models.densities.lookup import smoothed_shares
from minrisk.models.densities.spread import Spreads, of_numbers
from minrisk.models.densities.terms import Numbers
from minrisk.models.summaries.counts import SlotCounts


class Bernoulli(Factor, frozen=True, tag="bernoulli"):
    """The family of columns that are either present or absent."""

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        return sums_and_counts(matrix_of(batch, Numbers(self.columns, presence=True)), labels)

    def spreads(self, statistic: SlotCounts, total: float) -> Spreads:
        return [
            of_numbers(column, np.arange(2.0), np.array([max(seen - present, 0), present]), total)
            for column, present, seen in zip(self.columns, *statistic.counts.sum(axis=0))
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        present, seen = statistic.counts[:, 0], statistic.counts[:, 1]
        outcomes = np.stack([np.maximum(seen - present, 0.0), present], axis=-1)
        logs = safe_log(smoothed_shares(outcomes, smoothing.alpha))
        slopes, intercepts = logs[..., 1] - logs[..., 0], logs[..., 0].copy()
        return Linear(Numbers(self.columns, presence=True), slopes, intercepts)
