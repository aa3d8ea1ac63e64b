"""What a model has counted: its batches of rows, and how large their numbers were."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from minrisk.base.messages import refusal
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Columns, Table
from minrisk.models.model import FittedModel
from minrisk.predictor.monitoring.drift import Reference
from minrisk.predictor.monitoring.fingerprint import Batch, BatchScan, chance_of_equal, digest_of
from minrisk.predictor.monitoring.other_units import (
    Histograms,
    Sizes,
    add_histograms,
    estimated_sizes,
    size_histograms,
)

if TYPE_CHECKING:
    from minrisk.predictor.predictor import Predictor
    from minrisk.predictor.training.labelled_rows import TrainingRows

# Two equal batches are the same rows if the chance of a coincidence is under this.
_NO_COINCIDENCE = 1e-3
# A batch is refused if at least this share of its rows are copies of its other rows.
_LEAST_COPIED_SHARE = 0.05
_REMEDY = " If they are new cases that only look the same, give {--accept-repeats}."


class Ledger(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The record by which `update`, `merge` and `predict` check new rows.

    Attributes:
        weight: The model's total weight. It differs once an estimator has changed the model.
        batches: The training table, and each batch that was added.
        sizes: How large the numbers were, in each column that a decision needs.
        coincidence: The chance that two training rows have equal features.
        is_updated: Whether the model has rows that training again would not bring back.
    """

    weight: float
    batches: tuple[Batch, ...]
    sizes: dict[str, Sizes]
    coincidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    is_updated: bool = False

    @classmethod
    def inferred(cls, model: FittedModel, references: Sequence[Reference]) -> Ledger:
        """Return the ledger of a model that kept none. Its summary stands for its rows."""
        weight = weight_of(model)
        content = b"".join(
            np.asarray(array, "<f8").tobytes()
            for statistics in model.summary.statistics
            for array in statistics.arrays().values()
        )
        sizes = {}
        for reference in references:
            if estimated := estimated_sizes(reference):
                sizes[reference.name] = estimated
        return cls(
            weight=weight,
            batches=(Batch(round(weight), digest_of(content)),) if weight else (),
            sizes=sizes,
            is_updated=not math.isclose(weight, model.origin.rows),
        )

    def describes(self, model: FittedModel) -> bool:
        """Return whether the model is still the one that this ledger was kept for."""
        return math.isclose(self.weight, weight_of(model), rel_tol=1e-12)

    def histograms(self) -> Histograms:
        """Return the sizes of the columns' numbers, each with all its bins."""
        return {name: sizes.histogram() for name, sizes in self.sizes.items()}

    def emptied(self) -> Ledger:
        """Return the ledger of an empty copy of the model."""
        return Ledger(weight=0.0, batches=(), sizes={}, coincidence=self.coincidence)

    def extended(self, model: FittedModel, batches: Sequence[Batch], sizes: Histograms) -> Ledger:
        """Return the ledger of `model`, which has also counted these batches."""
        return Ledger(
            weight=weight_of(model),
            batches=(*self.batches, *batches),
            sizes=stored_sizes(add_histograms(self.histograms(), sizes)),
            coincidence=self.coincidence,
            is_updated=True,
        )


def weight_of(model: FittedModel) -> float:
    """Return the weight of all the rows that the model has counted."""
    return float(model.summary.totals.sum())


def stored_sizes(histograms: Histograms) -> dict[str, Sizes]:
    """Return the histograms as a ledger keeps them."""
    return {name: Sizes.of(histograms[name]) for name in sorted(histograms)}


def training_ledger(predictor: Predictor, rows: TrainingRows) -> Ledger:
    """Return the ledger of a model that was just trained on these rows.

    A table that is too large to hold is known by the fingerprint of its sample. Only where that
    could not tell it again is it read once more, for a digest of all its rows.
    """
    sample = rows.samples.random
    columns = predictor.model.plan.used_columns
    scan = BatchScan.of(sample.table, sample.labels, columns)
    batch = scan.batch(rows.count)
    if sample.table.n_rows < rows.count and batch.fingerprint is None:
        batch = rows.parts.fold(partial(_scan_part, columns), BatchScan.merge).batch()
    growth = rows.count / sample.table.n_rows
    sampled_sizes = size_histograms(predictor.numbers, sample.table)
    sizes = {name: growth * histogram for name, histogram in sampled_sizes.items()}
    return Ledger(
        weight=weight_of(predictor.model),
        batches=(batch,),
        sizes=stored_sizes(sizes),
        coincidence=scan.coincidence(),
    )


def _scan_part(columns: Columns, _: int, table: Table, labels: Labels) -> BatchScan:
    """Return the scan of one part of a streamed table, whatever its number."""
    return BatchScan.of(table, labels, columns)


@dataclass(frozen=True, eq=False)
class BatchSummary:
    """What the ledger needs to know of new rows."""

    scan: BatchScan
    sizes: Histograms

    def merge(self, other: BatchSummary) -> BatchSummary:
        """Return the summary of both parts."""
        return BatchSummary(self.scan.merge(other.scan), add_histograms(self.sizes, other.sizes))


@dataclass(frozen=True, eq=False)
class BatchSummariser:
    """Summarises one part of the new rows. It is small, as it travels to a cluster's workers."""

    columns: Columns
    numbers: tuple[str, ...]
    earlier: tuple[Batch, ...]

    @classmethod
    def of(cls, predictor: Predictor) -> BatchSummariser:
        """Return the summariser of rows for this model."""
        return cls(
            columns=predictor.model.plan.used_columns,
            numbers=predictor.numbers,
            earlier=predictor.ledger.batches,
        )

    def __call__(self, table: Table, labels: Labels) -> BatchSummary:
        """Return the summary of these rows."""
        scan = BatchScan.of(table, labels, self.columns, self.earlier)
        return BatchSummary(scan, size_histograms(self.numbers, table))


def new_batch(ledger: Ledger, scan: BatchScan, source: str, *, accept_repeats: bool) -> Batch:
    """Return the batch of the scanned rows, unless the ledger has them or many of them."""
    batch = scan.batch()
    overlaps = scan.overlapping(ledger.batches)
    if not accept_repeats and _is_repeat(batch, ledger):
        raise refusal(
            "There are {rows:,} row(s) in {source}, all of which the model has already counted. "
            "Give new rows." + _REMEDY,
            rows=batch.rows,
            source=source,
        )
    if not accept_repeats and overlaps:
        raise refusal(
            "The model has already counted about {share:percent} of the rows of {source}. "
            "Give only the new ones, or train on all rows." + _REMEDY,
            share=min(sum(seen for _, seen in overlaps) / batch.rows, 1),
            source=source,
        )
    return msgspec.structs.replace(batch, overlaps=tuple(each.digest for each, _ in overlaps))


def refuse_own_repeats(ledger: Ledger, scan: BatchScan, source: str) -> None:
    """Refuse a batch that has the same rows twice, in two of its files or within one."""
    pairs = math.comb(len(scan.parts), 2)
    in_equal_parts = sum(
        rows
        for rows in scan.repeated_parts()
        if pairs * chance_of_equal(rows, ledger.coincidence) < _NO_COINCIDENCE
    )
    share = in_equal_parts / max(scan.rows, 1)
    if not share:
        share = scan.copied_share()
        trained_rows = ledger.batches[0].rows if ledger.batches else scan.rows
        usual_copies_a_row = ledger.coincidence * trained_rows
        if share < max(_LEAST_COPIED_SHARE, usual_copies_a_row):
            return
    raise refusal(
        "About {share:percent} of the rows of {source} are copies of the others, and would count "
        "twice. Give each row once." + _REMEDY,
        share=share,
        source=source,
    )


def _is_repeat(batch: Batch, ledger: Ledger) -> bool:
    """Return whether the batch equals an earlier one, and not by chance.

    A few rows of a few categories often equal earlier ones, and are new all the same.
    """
    digests = {earlier.digest for earlier in ledger.batches if earlier.rows == batch.rows}
    chance = len(digests) * chance_of_equal(batch.rows, ledger.coincidence)
    return batch.digest in digests and chance < _NO_COINCIDENCE


def refuse_shared_rows(ledgers: Mapping[str, Ledger]) -> None:
    """Refuse to merge models that have counted the same rows. Messages call each by its key."""
    for (first_name, first), (second_name, second) in combinations(ledgers.items(), 2):
        if any(one.shares_rows_with(two) for one, two in product(first.batches, second.batches)):
            raise refusal(
                "{second} has rows that {first} has counted too, and they would count twice. "
                "Merge only models of different rows, as an update with {--empty-copy} makes."
                + _REMEDY,
                first=first_name,
                second=second_name,
            )
