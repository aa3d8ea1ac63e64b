"""Present (above zero) or absent: p(present | class) = (n_present + alpha) / (n + 2 alpha)."""

from typing import ClassVar

import numpy as np

from minrisk.arrays import safe_log
from minrisk.densities.factor import Factor, Smoothing
from minrisk.densities.linear import Linear, Matrix, map_values, sums_and_counts
from minrisk.densities.lookup import smoothed_shares
from minrisk.summaries.counts import Counts
from minrisk.tables.labels import Labels
from minrisk.tables.table import Table
from minrisk.tables.views import LARGEST_NUMBER, counts_of


class Bernoulli(Factor, frozen=True, tag="bernoulli"):
    keeps_sparse: ClassVar[bool] = True

    def values(self, batch: Table) -> Matrix:
        numbers = counts_of(batch, self.columns, low=-LARGEST_NUMBER)
        return map_values(numbers, lambda x: np.heaviside(x, 0.0))

    def summarise(self, batch: Table, labels: Labels) -> Counts:
        return sums_and_counts(self.values(batch), labels)

    def estimate(self, statistic: Counts, smoothing: Smoothing) -> Linear:
        present, seen = statistic.counts[:, 0], statistic.counts[:, 1]
        outcomes = np.stack([np.maximum(seen - present, 0.0), present], axis=-1)
        logs = safe_log(smoothed_shares(outcomes, smoothing.alpha))
        return Linear(self.values, logs[..., 1] - logs[..., 0], logs[..., 0].copy())
