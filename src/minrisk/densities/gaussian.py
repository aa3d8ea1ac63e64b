"""A normal density for each column and class: the maximum-likelihood mean and variance."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.densities.factor import Smoothing
from minrisk.densities.numeric import Numeric
from minrisk.kernels.gaussian import add_normal, normal_terms
from minrisk.summaries.moments import Moments
from minrisk.tables.labels import Labels
from minrisk.tables.table import Table

# No class's variance is under this share of the same column's variance over all classes.
VARIANCE_FLOOR = 1e-9


class Gaussian(Numeric, frozen=True, tag="gaussian"):
    def summarise(self, batch: Table, labels: Labels) -> Moments:
        return Moments.of(self.values(batch), labels)

    def estimate(self, statistic: Moments, smoothing: Smoothing) -> "Normals":
        overall_mean, overall_variance = statistic.pooled()
        # A class that never had a value here is taken to look like all rows together.
        mean = np.where(statistic.counts > 0, statistic.mean, overall_mean)
        variance = ratio(statistic.squares, statistic.counts, otherwise=overall_variance)
        variance = np.maximum(variance, VARIANCE_FLOOR * overall_variance)
        # Columns that are alike in all classes are skipped: far out, they would drown the rest.
        telling = (variance > 0).all(axis=0) & (np.ptp(mean, axis=0) + np.ptp(variance, axis=0) > 0)
        variance = np.where(telling, variance, 1.0)
        return Normals(self, mean, telling / np.sqrt(2 * variance), -0.5 * np.log(variance))


@dataclass(frozen=True, eq=False)
class Normals:
    """log p = peak - ((x - mean) * scale)^2, with parameters [classes, d]."""

    factor: Gaussian
    mean: Floats
    scale: Floats
    peak: Floats

    def add_to(self, batch: Table, scores: Floats) -> None:
        add_normal(self.factor.values(batch), self.mean, self.scale, self.peak, scores)

    def by_column(self, batch: Table) -> Floats:
        x = self.factor.values(batch)
        return np.stack([normal_terms(x, *row) for row in zip(self.mean, self.scale, self.peak)])
