"""What a model has counted: its batches of rows, and how large their numbers were."""

import math
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.table import Table
from minrisk.models.model import Model
from minrisk.predictor.monitoring.batches import Batch, digest_of
from minrisk.predictor.monitoring.reference import Reference
from minrisk.predictor.monitoring.sizes import Sizes, estimated_sizes, size_histogram

Histograms = dict[str, Floats]
"""The `size_histogram` of some columns, by name."""


class Ledger(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The record by which `update`, `merge` and `predict` check new rows.

    Attributes:
        weight: The model's total weight. It differs once an estimator has changed the model.
        batches: The training table, and each batch that was added.
        sizes: Of each column of numbers that a decision needs.
        coincidence: The chance that two training rows have equal features.
        is_updated: Whether the model has rows that training again would not bring back.
    """

    weight: float
    batches: tuple[Batch, ...]
    sizes: dict[str, Sizes]
    coincidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    is_updated: bool = False

    @classmethod
    def inferred(cls, model: Model, references: Sequence[Reference]) -> "Ledger":
        """Return the ledger of a model that kept none. Its summary stands for its rows."""
        weight = weight_of(model)
        arrays = [each for own in model.summary.statistics for each in own.arrays().values()]
        content = b"".join(np.asarray(each, "<f8").tobytes() for each in arrays)
        sizes = {each.name: own for each in references if (own := estimated_sizes(each))}
        return cls(
            weight=weight,
            batches=(Batch(round(weight), digest_of(content)),) if weight else (),
            sizes=sizes,
            is_updated=not math.isclose(weight, model.origin.rows),
        )

    def describes(self, model: Model) -> bool:
        """Return whether the model is still the one that this ledger was kept for."""
        return math.isclose(self.weight, weight_of(model), rel_tol=1e-12)

    def histograms(self) -> Histograms:
        """Return the sizes of the columns' numbers, each with all its bins."""
        return {name: sizes.histogram() for name, sizes in self.sizes.items()}

    def emptied(self) -> "Ledger":
        """Return the ledger of an empty copy of the model."""
        return Ledger(0.0, (), {}, self.coincidence)

    def extended(self, model: Model, batches: Sequence[Batch], sizes: Histograms) -> "Ledger":
        """Return the ledger of `model`, which has also counted these batches."""
        return Ledger(
            weight=weight_of(model),
            batches=(*self.batches, *batches),
            sizes=stored_sizes(summed(self.histograms(), sizes)),
            coincidence=self.coincidence,
            is_updated=True,
        )


def weight_of(model: Model) -> float:
    """Return the weight of all the rows that the model has counted."""
    return float(model.summary.totals.sum())


def sizes_in(names: Sequence[str], table: Table) -> Histograms:
    """Return the histograms of those of the named columns that the table has as numbers."""
    columns = dict(zip(table.names or (), map(table.column, range(table.n_columns))))
    return {
        name: size_histogram(values)
        for name in names
        if isinstance(values := columns.get(name), np.ndarray)
    }


def summed(first: Histograms, second: Histograms) -> Histograms:
    """Return the histograms of both sets of rows."""
    both = {name: first[name] + second[name] for name in first.keys() & second.keys()}
    return {**first, **second, **both}


def stored_sizes(histograms: Histograms) -> dict[str, Sizes]:
    """Return the histograms as a ledger keeps them."""
    return {name: Sizes.of(histograms[name]) for name in sorted(histograms)}
