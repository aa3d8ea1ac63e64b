"""Weight, mean and spread of each column in each class."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from minrisk.base.arrays import Floats, is_ordinary, offsets_of, ratio
from minrisk.base.runtime.engine import is_large_job
from minrisk.data.tables.labels import Labels
from minrisk.models.kernels.normals import column_sums, shifted_sums
from minrisk.models.summaries.statistic import Statistic


class Moments(Statistic, frozen=True, tag="moments"):
    """The weight, mean and sum of squares of each column in each class.

    All [classes, d]. `squares` is about the mean: raw squares go negative at a large mean.
    """

    counts: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats, labels: Labels) -> Self:
        if not x.flags.c_contiguous and len(x) > 2000 and is_large_job():
            return cls.of_columns(x.T, labels)
        return cls._of_sums(*shifted_sums(x, labels.codes, labels.weights, labels.n_classes))

    @classmethod
    def of_columns(cls, columns: Iterable[Floats], labels: Labels) -> Self:
        """The same for columns that lie apart, without copying them into a block."""
        n, codes, classes = len(labels.codes), labels.codes, np.arange(labels.n_classes)
        if len(classes) <= 2:  # two passes with weights of 0 are faster than sorting the cells
            order = np.empty(0, np.uint32)
            weights = ((codes == classes[:, None]) * labels.weights).ravel()
            runs = np.array([(0, n, label * n) for label in classes])
        else:
            narrow = codes.astype(np.min_scalar_type(len(classes)))  # sorts far faster
            order = np.argsort(narrow, kind="stable").astype(np.uint32)
            starts = offsets_of(np.bincount(codes, minlength=len(classes)))
            weights = labels.weights[order]
            runs = np.column_stack([starts[:-1], starts[1:], starts[:-1]])
        sums = [column_sums(column, order, runs, weights) for column in columns]
        return cls._of_sums(*np.stack(sums, axis=2))

    @classmethod
    def _of_sums(cls, shift: Floats, counts: Floats, first: Floats, second: Floats) -> Self:
        offset = ratio(first, counts)
        return cls(counts, shift + offset, np.maximum(second - first * offset, 0.0))

    @property
    def is_ordinary(self) -> bool:
        return is_ordinary(self.mean) and is_ordinary(self.squares)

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
