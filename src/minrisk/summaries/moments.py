"""Weight, mean and spread of each column in each class."""

from typing import Self

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.kernels.gaussian import shifted_sums
from minrisk.summaries.statistic import Statistic
from minrisk.tables.labels import Labels


class Moments(Statistic, frozen=True, tag="moments"):
    """All [classes, d]. `squares` is about the mean: raw squares go negative at a large mean."""

    counts: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats, labels: Labels) -> Self:
        shift, counts, first, second = shifted_sums(
            x, labels.codes, labels.weights, labels.n_classes
        )
        offset = ratio(first, counts)
        return cls(counts, shift + offset, np.maximum(second - first * offset, 0.0))

    def merge(self, other: Self) -> Self:
        counts = self.counts + other.counts
        share, gap = ratio(other.counts, counts), other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.counts * share
        return type(self)(counts, self.mean + gap * share, squares)

    def pooled(self) -> tuple[Floats, Floats]:
        """Each column's mean and variance over all classes; exactly 0 for a constant column."""
        total = self.counts.sum(axis=0)
        anchor = self.mean[self.counts.argmax(axis=0), np.arange(len(total))]
        mean = anchor + ratio((self.counts * (self.mean - anchor)).sum(axis=0), total)
        squares = self.squares + self.counts * (self.mean - mean) ** 2
        return mean, ratio(squares.sum(axis=0), total)
