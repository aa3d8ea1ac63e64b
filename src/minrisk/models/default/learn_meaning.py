"""Work out the held-out evidence of a text's meaning, and store its fitted weights."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.table import Table
from minrisk.models.default.coded_sample import ValidationRows, against_first_class
from minrisk.models.default.hyperparameters import MEANING
from minrisk.models.default.learn_weights import TermWeights
from minrisk.models.meaning.embedding import embedder_of
from minrisk.models.meaning.encoder_files import Encoder
from minrisk.models.meaning.meaning_factor import (
    Discriminant,
    VectorSums,
    WeightedMeaning,
    linear_terms,
)
from minrisk.models.plans import Plan
from minrisk.models.textbook.naive import columns_of


@dataclass(frozen=True)
class _TermName:
    """The name of one term of a column's meaning."""

    column: int
    shrinkage: float
    field: Literal["distance", "direction"]


@dataclass(frozen=True)
class MeaningCandidate:
    """A column's meaning, whose terms have been offered to the fit of the weights."""

    column: int
    encoder: Encoder
    dimensions: int
    shrinkages: tuple[float, ...]

    def frozen(self, weights: TermWeights) -> WeightedMeaning | None:
        """Return the factor with its fitted weights, or None if it got none."""
        discriminants = [
            Discriminant(
                shrinkage=shrinkage,
                distance=weights[_TermName(self.column, shrinkage, "distance")],
                direction=weights[_TermName(self.column, shrinkage, "direction")],
            )
            for shrinkage in self.shrinkages
        ]
        used = tuple(each for each in discriminants if each.distance or each.direction)
        if not used:
            return None
        return WeightedMeaning(
            columns=(self.column,),
            encoder=self.encoder,
            dimensions=self.dimensions,
            discriminants=used,
        )


def add_meaning_terms(
    weights: TermWeights, table: Table, column: int, encoder: Encoder
) -> MeaningCandidate:
    """Add the held-out terms of the column's meaning to `weights`."""
    rows = weights.rows
    vectors = embedder_of(encoder).of_column(table.column(column))
    whole = VectorSums.of(vectors, rows.labels)
    dimensions = vectors.shape[1]
    shrinkages: tuple[float, ...] = (1.0,)  # This is all that is left without a scatter matrix.
    if whole.scatter_is_private:
        prior_rows = [strength * dimensions for strength in MEANING.shrinkage_strengths]
        shrinkages = tuple(float(prior / (prior + whole.counts.sum())) for prior in prior_rows)
    candidate = MeaningCandidate(
        column=column, encoder=encoder, dimensions=dimensions, shrinkages=shrinkages
    )
    is_counted = whole.class_is_private[rows.labels.codes]
    weights.add(_held_out_terms(rows, candidate, vectors, is_counted))
    return candidate


def _held_out_terms(
    rows: ValidationRows, candidate: MeaningCandidate, vectors: Floats, is_counted: Flags
) -> dict[_TermName, Array]:
    """Return the terms [classes - 1, n], each row's from the sums of the other folds.

    Like the fitted model, those sums have only the vectors[rows, d] whose row `is_counted`.
    """
    folds = stratified_folds(rows.labels, MEANING.folds)
    counted = [np.flatnonzero((folds == fold) & is_counted) for fold in range(MEANING.folds)]
    parts = [VectorSums.of(vectors[each], rows.labels[each]) for each in counted]
    whole = reduce(VectorSums.merge, parts)
    has_text = vectors[: rows.n].any(axis=1)
    evidence: dict[_TermName, Floats] = {}
    for fold, part in enumerate(parts):
        others = whole.without(part)
        covariance = others.covariance()
        held_out = np.flatnonzero((folds[: rows.n] == fold) & has_text)
        inputs = np.column_stack([vectors[held_out], np.ones(len(held_out))]).T
        for shrinkage in candidate.shrinkages:
            distance, direction = linear_terms(others, covariance, shrinkage)
            tables = {
                _TermName(candidate.column, shrinkage, "distance"): distance,
                _TermName(candidate.column, shrinkage, "direction"): direction,
            }
            for name, table in tables.items():
                by_class = evidence.setdefault(name, np.zeros((rows.n_classes, rows.n)))
                by_class[:, held_out] = table @ inputs
    return {name: against_first_class(by_class) for name, by_class in evidence.items()}


def require_text(kinds: Collection[str]) -> None:
    """Refuse to weigh the meaning of a table whose columns have these kinds, and no text."""
    if "text" not in kinds:
        raise refusal(
            "{--meaning} needs a column of free text, and none was found. Leave it out, or give "
            "a column the kind 'text' with {--kind}."
        )


def idle_meaning_notices(plan: Plan) -> Iterator[Notice]:
    """Yield one notice if an encoder was asked for, and the model has no use for it."""
    is_used = any(isinstance(factor, WeightedMeaning) for factor in plan.factors)
    if plan.recipe.encoder and not is_used:
        yield Notice("idle-meaning")


def meaning_hints(plan: Plan, rows: float, n_classes: int) -> Iterator[Notice]:
    """Yield one notice if the default model reads a text with few labels, and has no encoder."""
    texts = [plan.name_of(column) for column in columns_of(plan.kinds, ["text"])]
    has_few_labels = rows <= MEANING.few_rows_per_class * n_classes
    if texts and has_few_labels and plan.recipe.model == "auto" and not plan.recipe.encoder:
        yield Notice("meaning-would-help", *texts)
