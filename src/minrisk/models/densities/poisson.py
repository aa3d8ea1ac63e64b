"""Counts of events: rate = (sum + alpha * overall rate) / (n + alpha).

The smoothing adds `alpha` average rows to each class, so a class that has shown only zeros does
not rule out a one.
"""

from typing import ClassVar

from minrisk.base.arrays import ratio, safe_log
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.densities.factor import Factor, Smoothing
from minrisk.models.densities.linear import Linear, matrix_of, sums_and_counts
from minrisk.models.densities.spread import Spreads, of_counts
from minrisk.models.densities.terms import Numbers
from minrisk.models.summaries.counts import SlotCounts


class Poisson(Factor, frozen=True, tag="poisson"):
    """The family of counts of events: a rate for each column in each class."""

    keeps_sparse: ClassVar[bool] = True

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        return sums_and_counts(matrix_of(batch, Numbers(self.columns)), labels)

    def spreads(self, statistic: SlotCounts, total: float) -> Spreads:
        sums, seen = statistic.counts.sum(axis=0)
        return [of_counts(*own, total) for own in zip(self.columns, ratio(sums, seen), seen)]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Linear:
        sums, seen = statistic.counts[:, 0], statistic.counts[:, 1]
        overall = ratio(sums.sum(axis=0), seen.sum(axis=0))
        rate = ratio(sums + smoothing.alpha * overall, seen + smoothing.alpha, otherwise=overall)
        return Linear(Numbers(self.columns), safe_log(rate) * (overall > 0), -rate)
