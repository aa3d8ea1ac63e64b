"""Weight, mean and spread of each column in each class."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Self

import numpy as np

from minrisk.base.arrays import Floats, Integers, is_in_safe_range, offsets_of, ratio, tally
from minrisk.base.runtime.engine import is_large_job
from minrisk.data.tables.labels import Labels
from minrisk.models.kernels.normals import centre_by_class, column_sums, shifted_sums
from minrisk.models.summaries.summary import Statistic, check_budget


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
        return is_in_safe_range(self.mean) and is_in_safe_range(self.squares)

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


_REMEDY = "Leave out some columns, or use the naive or the default model."


class CoMoments(Statistic, frozen=True, tag="comoments"):
    """At [c, i, j], over class c's rows with both columns: their weight, column i's mean and
    squares about it, and the products of both columns about their means.

    While no cell was missing, the first three are the same for every j and have just one.
    """

    counts: Floats
    mean: Floats
    squares: Floats
    products: Floats

    @classmethod
    def of(cls, x: Floats, labels: Labels, single: Moments) -> Self:
        """`single` has the moments of each column by itself."""
        check_budget(labels.n_classes, x.shape[1], "columns", _REMEDY)
        starts = offsets_of(tally(labels.codes, None, labels.n_classes).astype(np.int64))
        centred = centre_by_class(x, labels.codes, labels.weights, single.mean, starts)
        blocks = [centred[start:stop] for start, stop in pairwise(starts)]
        products = np.stack([block.T @ block for block in blocks])
        if not np.isnan(products).any():
            alike = single.counts[..., None], single.mean[..., None], single.squares[..., None]
            return cls(*alike, products)
        by_class = np.argsort(labels.codes, kind="stable")
        roots = np.split(np.sqrt(labels.weights[by_class]), starts[1:-1])
        counts, offset, squares, products = np.stack(list(map(_with_gaps, blocks, roots)), axis=1)
        return cls(counts, single.mean[..., None] + offset, squares, products)

    def merge(self, other: Self) -> Self:
        counts = self.counts + other.counts
        share, gap = ratio(other.counts, counts), other.mean - self.mean
        pull = gap * self.counts * share
        squares = self.squares + other.squares + pull * gap
        products = self.products + other.products + pull * gap.swapaxes(1, 2)
        return type(self)(counts, self.mean + gap * share, squares, products)

    def among(self, positions: Integers, n_classes: int) -> Self:
        check_budget(n_classes, self.products.shape[1], "columns", _REMEDY)
        return super().among(positions, n_classes)

    def singles(self) -> Moments:
        """Each column by itself."""
        shape = self.products.shape
        parts = (np.broadcast_to(part, shape) for part in (self.counts, self.mean, self.squares))
        return Moments(*(part.diagonal(axis1=1, axis2=2) for part in parts))

    def layout(self) -> object:
        shape = self.products.shape
        alike = self.counts.shape == self.mean.shape == self.squares.shape
        if not alike or self.counts.shape not in (shape, (*shape[:2], 1)) or self.squares.min() < 0:
            raise ValueError("the co-moments do not fit each other")
        return shape[1:]


def _with_gaps(centred: Floats, roots: Floats) -> Floats:
    """One class's four moments from its rows, each centred and times the root of its weight."""
    gaps = np.isnan(centred)
    filled, present = np.where(gaps, 0.0, centred), ~gaps * roots[:, None]
    counts, sums = present.T @ present, filled.T @ present
    offset = ratio(sums, counts)
    squares = np.maximum((filled**2).T @ ~gaps - sums * offset, 0.0)
    return np.stack([counts, offset, squares, filled.T @ filled - sums * offset.T])
