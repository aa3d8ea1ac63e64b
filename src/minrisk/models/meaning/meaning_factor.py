"""The factor of a text's meaning: a Gaussian Bayes classifier on the encoder's vectors.

The classes share one covariance, which is shrunk toward a multiple of the identity. At each
shrinkage it gives two terms, both linear in the vector. The *distance* term is the normals' log
density. The *direction* term is the vector's whitened component along the class's mean, so it
treats all classes as equally far from the centre. It helps because those distances are
estimated badly from few rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from minrisk.base.arrays import Flags, Floats, ratio
from minrisk.base.errors import MinriskError
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import MIN_ROWS_PER_VALUE
from minrisk.data.tables.table import Table
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals
from minrisk.models.meaning.embedding import MOST_DIMENSIONS, Embedder, embedder_of
from minrisk.models.meaning.encoder_files import Encoder
from minrisk.models.summaries.summary import Statistic
from minrisk.models.terms import MeaningTerm

# A class of unit vectors with a lower total variance has nearly one text's vector as its mean.
_LEAST_VARIANCE = 0.03
# A scatter matrix with a lower effective rank is that of so few texts that it could give them away.
_LEAST_EFFECTIVE_RANK = 5
# A variance of unit vectors under this is rounding error.
_ROUNDING = 1e-4
# A vector's hash has this many bytes, which a float holds exactly.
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
            [classes, 3]. They show whether a class has three texts. `tidy` keeps none of them.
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
        """The total variance of all rows, which for unit vectors follows from their mean."""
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

        It is scaled to the overall variance, as few rows estimate that far better than its trace.
        """
        scatter = self.scatter
        shape = scatter if scatter.any() else np.eye(len(scatter))
        return np.asarray(shape * (self.overall_variance / shape.trace()))

    @property
    def class_is_private(self) -> Flags:
        """Whether each class has enough different texts that its mean is none of them."""
        variances = 1 - (self.means**2).sum(axis=1)
        return np.asarray(self.hashes.all(axis=1) & (variances > _LEAST_VARIANCE))

    @property
    def scatter_is_private(self) -> bool:
        """Whether the scatter is that of enough different texts that none can be told apart."""
        scatter = self.scatter
        return bool(scatter.trace() ** 2 > _LEAST_EFFECTIVE_RANK * (scatter**2).sum())

    def tidy(self) -> Self:
        """Return the sums without a class, or a scatter, that would give away a text."""
        is_kept = self.class_is_private
        sums = np.where(is_kept[:, None], self.sums, 0.0)
        products = sums.T @ self.means
        if is_kept.any() and self.scatter_is_private:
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


class Discriminant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One shrinkage of the covariance, and the fitted weights of its two terms."""

    shrinkage: Annotated[float, msgspec.Meta(gt=0, le=1)]
    distance: float
    direction: float


def linear_terms(sums: VectorSums, covariance: Floats, shrinkage: float) -> tuple[Floats, Floats]:
    """Return the distance term and the direction term, each as [classes, d slopes + 1 intercept].

    A class without counted rows is taken to lie at the centre, and so gets no evidence.
    """
    centre = sums.overall_mean
    offsets = np.where(sums.counts[:, None] > 0, sums.means - centre, 0.0)
    spherical = np.eye(len(centre)) * covariance.trace() / len(centre)
    slopes = np.linalg.solve((1 - shrinkage) * covariance + shrinkage * spherical, offsets.T).T
    squared_distances = np.maximum((slopes * offsets).sum(axis=1), 0.0)
    at_centre = slopes @ centre
    distance = np.column_stack([slopes, -at_centre - squared_distances / 2])
    direction = ratio(np.column_stack([slopes, -at_centre]), np.sqrt(squared_distances)[:, None])
    return distance, direction


class WeightedMeaning(Factor, frozen=True, tag="weighted-meaning"):
    """The factor of one text column's meaning.

    Attributes:
        encoder: What turns a text into its vector.
        dimensions: The length of that vector.
        discriminants: The terms, with their weights.
    """

    encoder: Encoder
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=MOST_DIMENSIONS)]
    discriminants: tuple[Discriminant, ...]

    def __post_init__(self) -> None:
        """Refuse the fields of a damaged model file."""
        if len(self.columns) != 1:
            raise ValueError("a text factor has one column")

    def scaled(self, share: float) -> Self:
        """Return the factor with that share of its evidence."""
        discriminants = tuple(
            Discriminant(
                shrinkage=each.shrinkage,
                distance=share * each.distance,
                direction=share * each.direction,
            )
            for each in self.discriminants
        )
        return msgspec.structs.replace(self, discriminants=discriminants)

    def derived_cells(self) -> int:
        """Return the length of a row's vector."""
        return self.dimensions

    def cells_per_class(self) -> int:
        """Return the length of a class's sum."""
        return self.dimensions

    def summarise(self, batch: Table, labels: Labels) -> VectorSums:
        """Return the sums of the batch's vectors. For no rows, the encoder need not be at hand."""
        vectors = np.zeros((0, self.dimensions))
        if batch.n_rows:
            vectors = self._embedder().of_column(batch.column(self.columns[0]))
        with single_threaded_blas():
            return VectorSums.of(vectors, labels)

    def marginals(self, statistic: VectorSums, total: float) -> Marginals:
        """Return none, as the column's words describe it."""
        return []

    def estimate(self, statistic: VectorSums, smoothing: Smoothing) -> "MeaningEvidence":
        """Return the weighted evidence, with its encoder loaded."""
        table = np.zeros((len(statistic.counts), self.dimensions + 1))
        with single_threaded_blas():
            covariance = statistic.covariance()
            for each in self.discriminants:
                distance, direction = linear_terms(statistic, covariance, each.shrinkage)
                table += each.distance * distance + each.direction * direction
        term = MeaningTerm(
            column=self.columns[0],
            embedder=self._embedder(),
            slopes=table[:, :-1],
            intercepts=table[:, -1],
            weight=float(statistic.counts.sum()),
            mean=statistic.overall_mean,
        )
        return MeaningEvidence(term)

    def _embedder(self) -> Embedder:
        """Return the loaded encoder."""
        embedder = embedder_of(self.encoder)
        if embedder.dimensions != self.dimensions:
            raise MinriskError("The model does not fit its encoder's vectors. Train it again.")
        return embedder


@dataclass(frozen=True, eq=False)
class MeaningEvidence:
    """The fitted meaning of a text column."""

    term: MeaningTerm

    def terms(self) -> list[MeaningTerm]:
        """Return the evidence as one term."""
        return [self.term]

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the batch's evidence to scores[classes, rows]."""
        scores += meaning_scores(self.term, batch)


def meaning_scores(term: MeaningTerm, batch: Table) -> Floats:
    """Return what the term adds to the batch's scores, [classes, rows]."""
    vectors = term.embedder.of_column(batch.column(term.column))
    with single_threaded_blas():
        scores = term.slopes @ vectors.T + term.intercepts[:, None]
    return np.where(vectors.any(axis=1), scores, 0.0)
