"""Statistics that are moments: the weight, mean, variance and covariance in each class."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Self

import numpy as np

from minrisk.base.arrays import Floats, Integers, is_in_safe_range, offsets_of, ratio, tally
from minrisk.base.runtime.engine import is_large_job
from minrisk.data.tables.labels import Labels
from minrisk.models.kernels.normals import centre_by_class, column_sums, shifted_sums
from minrisk.models.summaries.summary import Statistic, check_budget

# With more rows, a call for each column costs less than reading the block across its layout.
_LONG_COLUMN = 2000
_REMEDY = "Leave out some columns, or use the naive or the default model."


class Moments(Statistic, frozen=True, tag="moments"):
    """The weight, mean and sum of squares of each column in each class.

    All [classes, d]. `squares` is about the mean: raw squares go negative at a large mean.
    """

    counts: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats, labels: Labels) -> Self:
        """Return the moments of x[n, d], leaving out NaN."""
        if not x.flags.c_contiguous and len(x) > _LONG_COLUMN and is_large_job():
            return cls.of_columns(x.T, labels)
        return cls._of_sums(shifted_sums(x, labels.codes, labels.weights, labels.n_classes))

    @classmethod
    def of_columns(cls, columns: Iterable[Floats], labels: Labels) -> Self:
        """Return the moments of columns that lie apart, without copying them into a block."""
        codes = labels.codes
        n = len(codes)
        classes = np.arange(labels.n_classes)
        # A class's run is its first cell, the end of its cells, and its first weight.
        if len(classes) <= 2:  # two passes with weights of 0 are faster than sorting the cells
            order = np.empty(0, np.uint32)
            weights = np.where(codes == classes[:, None], labels.weights, 0.0).ravel()
            runs = np.array([(0, n, label * n) for label in classes])
        else:
            narrow = codes.astype(np.min_scalar_type(len(classes)))  # sorts far faster
            order = np.argsort(narrow, kind="stable").astype(np.uint32)
            starts = offsets_of(np.bincount(codes, minlength=len(classes)))
            weights = labels.weights[order]
            runs = np.column_stack([starts[:-1], starts[1:], starts[:-1]])
        sums = [column_sums(column, order, runs, weights) for column in columns]
        return cls._of_sums(np.stack(sums, axis=2))

    @classmethod
    def _of_sums(cls, sums: Iterable[Floats]) -> Self:
        """Return the moments from a shift, and the sums of 1, x - shift and (x - shift)^2."""
        shift, counts, first, second = sums
        offset = ratio(first, counts)
        squares = np.maximum(second - first * offset, 0.0)
        return cls(counts=counts, mean=shift + offset, squares=squares)

    @property
    def is_in_range(self) -> bool:
        """Whether the moments show that no value was infinite or too large."""
        return is_in_safe_range(self.mean) and is_in_safe_range(self.squares)

    def merge(self, other: Self) -> Self:
        """Return the moments of both sets of rows, by Chan's pairwise update."""
        counts = self.counts + other.counts
        share = ratio(other.counts, counts)
        delta = other.mean - self.mean
        squares = self.squares + other.squares + delta**2 * self.counts * share
        return type(self)(counts=counts, mean=self.mean + delta * share, squares=squares)

    def pooled(self) -> tuple[Floats, Floats]:
        """Return each column's mean and variance [d] over all classes.

        The variance of a constant column is exactly 0.
        """
        total = self.counts.sum(axis=0)
        anchor = self.mean[self.counts.argmax(axis=0), np.arange(len(total))]
        mean = anchor + ratio((self.counts * (self.mean - anchor)).sum(axis=0), total)
        squares = self.squares + self.counts * (self.mean - mean) ** 2
        return mean, ratio(squares.sum(axis=0), total)


class CoMoments(Statistic, frozen=True, tag="comoments"):
    """The moments of each pair of columns in each class, all [classes, d, d].

    The entry [c, i, j] is over class c's rows that have both columns. `counts` is their weight,
    `mean` is column i's mean, `squares` is its sum of squares about that, and `products` is the sum
    of products of both columns about their means.

    While no cell was missing, the first three are the same for every j and have just one.
    """

    counts: Floats
    mean: Floats
    squares: Floats
    products: Floats

    @classmethod
    def of(cls, x: Floats, labels: Labels, single: Moments) -> Self:
        """Return the co-moments of x[n, d]. `single` has the moments of each column by itself."""
        check_budget(labels.n_classes, x.shape[1], "columns", _REMEDY)
        starts = offsets_of(tally(labels.codes, None, labels.n_classes).astype(np.int64))
        centred = centre_by_class(x, labels.codes, labels.weights, single.mean, starts)
        blocks = [centred[start:stop] for start, stop in pairwise(starts)]
        products = np.stack([block.T @ block for block in blocks])
        if not np.isnan(products).any():
            return cls(
                counts=single.counts[..., None],
                mean=single.mean[..., None],
                squares=single.squares[..., None],
                products=products,
            )
        by_class = np.argsort(labels.codes, kind="stable")
        root_weights = np.split(np.sqrt(labels.weights[by_class]), starts[1:-1])
        by_pair = list(map(_pairwise_moments, blocks, root_weights))
        counts, offset, squares, products = np.stack(by_pair, axis=1)
        mean = single.mean[..., None] + offset
        return cls(counts=counts, mean=mean, squares=squares, products=products)

    def merge(self, other: Self) -> Self:
        """Return the co-moments of both sets of rows, by Chan's pairwise update."""
        counts = self.counts + other.counts
        share = ratio(other.counts, counts)
        delta = other.mean - self.mean
        weighted_delta = delta * self.counts * share
        return type(self)(
            counts=counts,
            mean=self.mean + delta * share,
            squares=self.squares + other.squares + weighted_delta * delta,
            products=self.products + other.products + weighted_delta * delta.swapaxes(1, 2),
        )

    def among(self, positions: Integers, n_classes: int) -> Self:
        """Return the co-moments among more classes, unless that is over the budget."""
        check_budget(n_classes, self.products.shape[1], "columns", _REMEDY)
        return super().among(positions, n_classes)

    def singles(self) -> Moments:
        """Return the moments of each column by itself."""

        def diagonal(part: Floats) -> Floats:
            return np.broadcast_to(part, self.products.shape).diagonal(axis1=1, axis2=2)

        return Moments(
            counts=diagonal(self.counts), mean=diagonal(self.mean), squares=diagonal(self.squares)
        )

    def layout(self) -> object:
        """Return the shape [d, d], or raise ValueError if the parts do not fit each other."""
        shape = self.products.shape
        alike = self.counts.shape == self.mean.shape == self.squares.shape
        if not alike or self.counts.shape not in (shape, (*shape[:2], 1)) or self.squares.min() < 0:
            raise ValueError("the co-moments do not fit each other")
        return shape[1:]


def _pairwise_moments(centred: Floats, root_weights: Floats) -> Floats:
    """Return one class's four co-moments [4, d, d], each over the rows that have both columns.

    Each row of `centred` is less the columns' means, and times the root of its weight.
    """
    is_present = ~np.isnan(centred)
    filled = np.where(is_present, centred, 0.0)
    present = np.where(is_present, root_weights[:, None], 0.0)
    counts = present.T @ present
    sums = filled.T @ present
    offset = ratio(sums, counts)
    squares = np.maximum((filled**2).T @ is_present - sums * offset, 0.0)
    products = filled.T @ filled - sums * offset.T
    return np.stack([counts, offset, squares, products])
