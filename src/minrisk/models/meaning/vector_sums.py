"""What a model keeps of its texts' vectors: sums that add up, and that give no text away."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Self

import numpy as np
from msgspec.structs import replace

from minrisk.base.arrays import Flags, Floats, ratio
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import MIN_ROWS_PER_VALUE
from minrisk.models.summaries.summary import Statistic

# A class of unit vectors with a lower total variance has nearly one text's vector as its mean.
_LEAST_VARIANCE = 0.03
# A scatter matrix with a lower effective rank is that of so few texts that it could give them away.
_LEAST_EFFECTIVE_RANK = 5
# A variance of unit vectors under this is rounding error.
_ROUNDING = 1e-4
# A vector's hash has so many bytes, which a float holds exactly.
_HASH_BYTES = 6
# What stands for the hashes of a class that is known to have enough texts. Each is above any hash.
_ENOUGH_TEXTS = 2.0 + np.arange(MIN_ROWS_PER_VALUE)


class VectorSums(Statistic, frozen=True, tag="vector-sums"):
    """The weighted sums of some rows' unit vectors. A blank text is not counted.

    Attributes:
        counts: The weight of each class, [classes].
        sums: The sum of each class's vectors, [classes, d].
        products: The sum of all vectors' outer products, [d, d]. Unlike other statistics' arrays it
            has no axis for the classes, as they share one covariance.
        hashes: The highest hashes in (0, 1] of each class's distinct vectors, with 0 for none,
            [classes, 3]. They tell whether it has three, and `tidy` keeps none of them.
    """

    counts: Floats
    sums: Floats
    products: Floats
    hashes: Floats

    @classmethod
    def of(cls, vectors: Floats, labels: Labels) -> Self:
        """Return the sums of vectors[rows, d], in which a blank text has zeros."""
        weights = np.where(vectors.any(axis=1), labels.weights, 0.0)
        counts = np.zeros(labels.n_classes)
        sums = np.zeros((labels.n_classes, vectors.shape[1]))
        hashes = np.zeros((labels.n_classes, MIN_ROWS_PER_VALUE))
        for label in np.unique(labels.codes):
            rows = np.flatnonzero((labels.codes == label) & (weights > 0))
            counts[label] = weights[rows].sum()
            sums[label] = weights[rows] @ vectors[rows]
            hashes[label] = _highest([_hash_of(vector) for vector in vectors[rows]])
        scaled = vectors * np.sqrt(weights)[:, None]
        return cls(counts=counts, sums=sums, products=scaled.T @ scaled, hashes=hashes)

    def merge(self, other: Self) -> Self:
        """Return the sums of both sets of rows."""
        both = np.hstack([self.hashes, other.hashes]).tolist()
        return type(self)(
            counts=self.counts + other.counts,
            sums=self.sums + other.sums,
            products=self.products + other.products,
            hashes=np.array([_highest(of_class) for of_class in both]),
        )

    def without(self, part: Self) -> Self:
        """Return the sums without a part of their rows."""
        counts = self.counts - part.counts
        has_rows = counts > _ROUNDING * self.counts
        return replace(
            self,
            counts=np.where(has_rows, counts, 0.0),
            sums=np.where(has_rows[:, None], self.sums - part.sums, 0.0),
            products=self.products - part.products,
        )

    def arrays(self) -> dict[str, Floats]:
        """Return the arrays that have the classes on their first axis."""
        return {"counts": self.counts, "sums": self.sums, "hashes": self.hashes}

    def layout(self) -> object:
        """Return the shapes that the plan fixes."""
        return super().layout(), self.products.shape

    @property
    def means(self) -> Floats:
        """Each class's mean vector, or zeros, [classes, d]."""
        return ratio(self.sums, self.counts[:, None])

    @property
    def overall_mean(self) -> Floats:
        """The mean vector of all rows, [d]."""
        return ratio(self.sums.sum(axis=0), self.counts.sum())

    @property
    def overall_variance(self) -> float:
        """The total variance of all rows, which the mean of unit vectors tells."""
        return max(float(1 - self.overall_mean @ self.overall_mean), _ROUNDING)

    @property
    def scatter(self) -> Floats:
        """The sum of the outer products about the classes' own means, [d, d].

        It is exactly 0 where it would be only rounding error.
        """
        scatter = self.products - self.sums.T @ self.means
        is_real = self.counts.any() and scatter.trace() > _ROUNDING * self.counts.sum()
        return scatter if is_real else np.zeros_like(scatter)

    def covariance(self) -> Floats:
        """Return the shape of the covariance within the classes, [d, d], or else a sphere.

        It is scaled to the overall variance, which few rows tell far better than its own size.
        """
        scatter = self.scatter
        shape = scatter if scatter.any() else np.eye(len(scatter))
        return np.asarray(shape * (self.overall_variance / shape.trace()))

    @property
    def class_hides_its_texts(self) -> Flags:
        """Whether each class has enough different texts that its mean is none of them."""
        variances = 1 - (self.means**2).sum(axis=1)
        return np.asarray(self.hashes.all(axis=1) & (variances > _LEAST_VARIANCE))

    @property
    def scatter_hides_its_texts(self) -> bool:
        """Whether the scatter is that of enough different texts that none can be told apart."""
        scatter = self.scatter
        return bool(scatter.trace() ** 2 > _LEAST_EFFECTIVE_RANK * (scatter**2).sum())

    def tidy(self) -> Self:
        """Return the sums without a class, or a scatter, that does not hide its texts."""
        is_kept = self.class_hides_its_texts
        sums = np.where(is_kept[:, None], self.sums, 0.0)
        products = sums.T @ self.means
        if is_kept.any() and self.scatter_hides_its_texts:
            products += self.scatter
        return type(self)(
            counts=np.where(is_kept, self.counts, 0.0),
            sums=sums,
            products=products,
            hashes=np.where(is_kept[:, None], _ENOUGH_TEXTS, 0.0),
        )


def _hash_of(vector: Floats) -> float:
    """Return a hash of the vector in (0, 1]."""
    digest = blake2b(vector.astype("<f2").tobytes(), digest_size=_HASH_BYTES).digest()
    return float((int.from_bytes(digest) + 1) / 256**_HASH_BYTES)


def _highest(hashes: Sequence[float]) -> list[float]:
    """Return the three highest distinct hashes, ascending, after zeros if they are fewer."""
    return ([0.0] * MIN_ROWS_PER_VALUE + sorted(set(hashes)))[-MIN_ROWS_PER_VALUE:]
