"""Keep a model's ledger, so that the same rows never count twice."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import msgspec

from minrisk.base.wording import refusal
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Columns, Table
from minrisk.predictor.monitoring.batches import Batch, BatchScan, chance_of_equal
from minrisk.predictor.monitoring.ledger import (
    Histograms,
    Ledger,
    sizes_in,
    stored_sizes,
    summed,
    weight_of,
)
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.training_rows import TrainingRows

_NO_COINCIDENCE = 1e-3  # the chance under which two equal batches are the same rows
_REMEDY = " If they are new cases that only look the same, give {--accept-repeats}."


def training_ledger(predictor: Predictor, rows: TrainingRows) -> Ledger:
    """Return the ledger of a model that was just trained on these rows.

    A table that is too large to hold is known by the fingerprint of its sample. Only where that
    could not tell it again is it read once more, for a digest of all its rows.
    """
    sample, columns = rows.samples.random, predictor.model.plan.used_columns
    scan = BatchScan.of(sample.table, sample.labels, columns)
    batch = scan.batch(rows.count)
    if sample.table.n_rows < rows.count and batch.fingerprint is None:
        batch = rows.fold(partial(_scan_part, columns), BatchScan.merge).batch()
    growth = rows.count / sample.table.n_rows
    sizes = {name: growth * own for name, own in sizes_in(predictor.numbers, sample.table).items()}
    return Ledger(weight_of(predictor.model), (batch,), stored_sizes(sizes), scan.coincidence())


def _scan_part(columns: Columns, _: int, table: Table, labels: Labels) -> BatchScan:
    return BatchScan.of(table, labels, columns)


@dataclass(frozen=True, eq=False)
class Survey:
    """What the ledger needs to know of new rows."""

    scan: BatchScan
    sizes: Histograms

    def merge(self, other: "Survey") -> "Survey":
        """Return the survey of both parts."""
        return Survey(self.scan.merge(other.scan), summed(self.sizes, other.sizes))


@dataclass(frozen=True, eq=False)
class Surveyor:
    """Surveys one part of the new rows. It is small, as it travels to a cluster's workers."""

    columns: Columns
    numbers: tuple[str, ...]
    earlier: tuple[Batch, ...]

    @classmethod
    def of(cls, predictor: Predictor) -> "Surveyor":
        """Return the surveyor of rows for this model."""
        return cls(predictor.model.plan.used_columns, predictor.numbers, predictor.counted.batches)

    def __call__(self, table: Table, labels: Labels) -> Survey:
        scan = BatchScan.of(table, labels, self.columns, self.earlier)
        return Survey(scan, sizes_in(self.numbers, table))


def new_batch(ledger: Ledger, scan: BatchScan, source: str, *, accept_repeats: bool) -> Batch:
    """Return the batch of the scanned rows, unless the ledger has them or many of them."""
    batch, overlaps = scan.batch(), scan.overlapping(ledger.batches)
    if not accept_repeats and _is_repeat(batch, ledger):
        raise refusal(
            "{source} has {rows:,} row(s), all of which the model has already counted. Give new "
            "rows." + _REMEDY,
            rows=batch.rows,
            source=source,
        )
    if not accept_repeats and overlaps:
        raise refusal(
            "{source} has rows that the model has already counted: about {share:.0%} of them. Give "
            "only the new ones, or train on all rows." + _REMEDY,
            share=min(sum(seen for _, seen in overlaps) / batch.rows, 1),
            source=source,
        )
    return msgspec.structs.replace(batch, overlaps=tuple(each.digest for each, _ in overlaps))


def _is_repeat(batch: Batch, ledger: Ledger) -> bool:
    """A few rows of a few categories often equal earlier ones, and are new all the same."""
    rivals = [each.digest for each in ledger.batches if each.rows == batch.rows]
    chance = len(set(rivals)) * chance_of_equal(batch.rows, ledger.coincidence)
    return batch.digest in rivals and chance < _NO_COINCIDENCE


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
