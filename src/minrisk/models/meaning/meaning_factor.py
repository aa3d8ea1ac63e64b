"""The factor of a text's meaning: a Gaussian Bayes classifier on the encoder's vectors.

The classes share one covariance, which is shrunk toward a multiple of the identity. At each
shrinkage it gives two terms, both linear in the vector. The *distance* term is the normals' log
density. The *direction* term is the vector's whitened component along the class's mean, so it
treats all classes as equally far from the centre. Few rows tell those distances badly.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, ratio
from minrisk.base.errors import MinriskError
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals
from minrisk.models.meaning.embedding import MOST_DIMENSIONS, Embedder, embedder_of
from minrisk.models.meaning.encoder_files import Encoder
from minrisk.models.meaning.vector_sums import VectorSums
from minrisk.models.terms import MeaningTerm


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
