"""The rows that the trees learn from: their codes, and the other terms' out-of-fold evidence.

A small table's are those of the plan's sample. A large table's take two more passes over all its
parts. They are held as codes, of one byte each while they are gathered and two afterward.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, safe_log
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import uniform_draws
from minrisk.data.tables.joining import joined_labels
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.sample import Sample, class_quotas, hash_contents, runs_of_equal_rows
from minrisk.data.tables.stream import PassOverRows
from minrisk.data.tables.table import Columns, Table
from minrisk.models.cross_validation import out_of_fold_models, out_of_fold_posterior
from minrisk.models.default.hyperparameters import BOOSTING
from minrisk.models.model import Model
from minrisk.models.plans import Plan
from minrisk.models.summaries.summary import Summary
from minrisk.models.transforms.coding import Coding

# A large table's evidence is rounded to this many steps a nat. Its last digits depend on how the
# table was cut into parts, and boosting would magnify them.
_STEPS_A_NAT = 256
# A class's lowest hashes tell how many distinct rows it has. This many do so to within about 2%.
_SKETCH_SIZE = 4096
# Equal rows are merged on the way whenever the gathered rows pass this many times the budget.
_OVERFLOW = 1.25


@dataclass(frozen=True, eq=False)
class TreeRows:
    """Distinct rows in a random order.

    Attributes:
        codes: Their codes, as 16-bit integers [columns, rows].
        labels: Their labels, with weights that are scaled to the effective sample size.
        evidence: The centred evidence of the terms, from counts that lack the row, [classes, rows].
    """

    codes: Array
    labels: Labels
    evidence: Array

    @classmethod
    def of_sample(cls, coding: Coding, sample: Sample, evidence: Floats) -> "TreeRows":
        """Return the sample's rows, which have this evidence."""
        codes = coding.codes(sample.table).astype(np.uint16)
        return cls(codes, loss_labels(sample), evidence)


def loss_labels(sample: Sample) -> Labels:
    """Return the sample's labels with their weights in the loss.

    A rare class that the sample kept whole counts in full.
    """
    classes = sample.labels.codes
    oversampling = sample.labels.totals() / np.bincount(classes, sample.sampling_weights)
    return _at_effective_size(sample.labels, sample.sampling_weights * oversampling[classes])


def _at_effective_size(labels: Labels, weights: Floats) -> Labels:
    """Return the labels with these weights, scaled by Kish's effective sample size.

    That size is of trimmed weights, or one heavy row would make all the others count for nothing.
    """
    trimmed = np.minimum(weights, np.quantile(weights, BOOSTING.trimmed_weight_quantile))
    return replace(labels, given_weights=weights * trimmed.sum() / (trimmed @ trimmed))


def sample_evidence(plan: Plan, sample: Sample, folds: Integers, n_folds: int) -> Floats:
    """Return the out-of-fold evidence [classes, rows]. Only the first `n_folds` get theirs."""
    labels = replace(sample.labels, given_weights=sample.sampling_weights)
    posterior = out_of_fold_posterior(plan, sample.table, labels, folds, n_folds)
    return _evidence_of(posterior, labels.totals())


def _evidence_of(posterior: Floats, totals: Floats) -> Floats:
    """Return the centred evidence [classes, rows] in a posterior[rows, classes]."""
    log_posterior = np.maximum(safe_log(posterior.T), BOOSTING.min_log_posterior)
    evidence = log_posterior - safe_log(totals)[:, None]
    return np.ascontiguousarray(evidence - evidence.mean(axis=0))


def rows_of_whole_table(
    pass_over: PassOverRows,
    plan: Plan,
    coding: Coding,
    classes: tuple[Label, ...],
    order: Columns,
) -> TreeRows:
    """Return as many of the table's rows as the budget allows, however they are cut into parts.

    The first pass counts the folds under the plan, and the second codes the rows. They are chosen
    and ordered by a hash of their cells in the columns of the `order`. Equal rows count once
    toward the budget, and a rare class is kept whole.
    """
    hasher = _Hasher(classes, order, plan.recipe.seed)
    counted = pass_over(partial(_count_folds, plan, hasher), _FoldCounts.merge)
    most_rows = min(
        BOOSTING.max_rows,
        BOOSTING.max_cells // len(coding.sizes),
        BOOSTING.max_score_cells // len(classes),
    )
    class_sizes = np.array([_count_distinct(sketch) for sketch in counted.sketches])
    coder = _Coder(
        hasher=hasher,
        coding=coding,
        models=out_of_fold_models(plan, counted.summaries),
        totals=reduce(add, (summary.totals for summary in counted.summaries)),
        shares=class_quotas(class_sizes, most_rows) / np.maximum(class_sizes, 1),
        most_rows=most_rows,
    )
    rows = _distinct(pass_over(coder, coder.gather))
    return TreeRows(
        codes=rows.codes.astype(np.uint16),
        labels=_at_effective_size(rows.labels, rows.labels.weights),
        evidence=rows.evidence,
    )


def _sketch(hashes: Array) -> Array:
    """Return the lowest of the distinct hashes."""
    return np.unique(hashes)[:_SKETCH_SIZE]


def _count_distinct(sketch: Array) -> int:
    """Return about how many distinct hashes there were, of which these are the lowest."""
    if len(sketch) < _SKETCH_SIZE:
        return len(sketch)
    return round((_SKETCH_SIZE - 1) * 2.0**64 / float(sketch[-1]))


@dataclass(frozen=True)
class _Hasher:
    """Gives each row a fold and a hash, which depend on no other row."""

    classes: tuple[Label, ...]
    order: Columns
    seed: int

    def __call__(self, table: Table, labels: Labels) -> tuple[Integers, Array, Array]:
        """Return each row's fold, which a group or equal cells share, and two hashes.

        The first is of its cells and group, and the second of its label too.
        """
        contents, hashes = hash_contents(table, labels, self.order, self.seed)
        draws = uniform_draws(contents if labels.groups is None else labels.groups, self.seed)
        folds = (draws * BOOSTING.evidence_folds).astype(np.int64)
        return folds, contents if labels.groups is None else contents + labels.groups, hashes

    def counted_rows(self, table: Table, labels: Labels) -> tuple[Table, Labels]:
        """Return a part's rows that have any weight, with the classes of the whole table."""
        if not labels.weights.all():
            kept = np.flatnonzero(labels.weights)
            table = table[kept]
            labels = labels[kept]
        return table, replace(labels.compact().among(self.classes), carried=None)


@dataclass(frozen=True, eq=False)
class _FoldCounts:
    """Each fold's summary of some parts, and each class's sketch of their hashes."""

    summaries: Sequence[Summary]
    sketches: Sequence[Array]

    def merge(self, other: "_FoldCounts") -> "_FoldCounts":
        """Return the counts of both runs of parts."""
        summaries = list(map(Summary.merge, self.summaries, other.summaries))
        sketches = [_sketch(np.append(*both)) for both in zip(self.sketches, other.sketches)]
        return _FoldCounts(summaries, sketches)


def _count_folds(plan: Plan, hasher: _Hasher, _: int, table: Table, labels: Labels) -> _FoldCounts:
    """Return the counts of one part."""
    table, labels = hasher.counted_rows(table, labels)

    def count_batch(batch: slice) -> _FoldCounts:
        folds, _, hashes = hasher(table[batch], labels[batch])
        by_fold = (np.flatnonzero(folds == fold) for fold in range(BOOSTING.evidence_folds))
        summaries = [plan.summarise(table[batch][rows], labels[batch][rows]) for rows in by_fold]
        classes = labels.codes[batch]
        sketches = [_sketch(hashes[classes == label]) for label in range(labels.n_classes)]
        return _FoldCounts(summaries, sketches)

    with job_of(table.n_rows * plan.width(table)):
        return reduce(_FoldCounts.merge, map_in_order(count_batch, table.batches(table.n_columns)))


@dataclass(frozen=True, eq=False)
class _Piece:
    """Some rows' hashes, their codes as bytes [columns, rows], their labels and their evidence."""

    hashes: Array
    codes: Array
    labels: Labels
    evidence: Array


@dataclass(frozen=True, eq=False)
class _Coder:
    """Codes a random share of each class, and scores each row by its fold's model."""

    hasher: _Hasher
    coding: Coding
    models: Sequence[Model]
    totals: Floats
    shares: Floats
    most_rows: int

    def __call__(self, _: int, table: Table, labels: Labels) -> list[_Piece]:
        table, labels = self.hasher.counted_rows(table, labels)
        batches = table.batches(table.n_columns)
        with job_of(table.n_rows * self.models[0].plan.width(table)):
            pieces = map_in_order(lambda rows: [self._piece(table[rows], labels[rows])], batches)
            return reduce(self.gather, pieces)

    def gather(self, earlier: list[_Piece], later: list[_Piece]) -> list[_Piece]:
        """Return both runs of pieces, in no more memory than the budget allows."""
        pieces = earlier + later
        n_rows = sum(len(piece.hashes) for piece in pieces)
        return [_distinct(pieces)] if n_rows > _OVERFLOW * self.most_rows else pieces

    def _piece(self, table: Table, labels: Labels) -> _Piece:
        """Return the rows of a batch that are drawn."""
        folds, contents, hashes = self.hasher(table, labels)
        # Rows that differ only in their label share a draw, which is not that of their fold.
        draws = uniform_draws(contents, self.hasher.seed + 1)
        drawn = np.flatnonzero(draws < self.shares[labels.codes])
        table = table[drawn]
        posterior = np.empty((len(drawn), labels.n_classes))
        for fold, model in enumerate(self.models):
            rows = np.flatnonzero(folds[drawn] == fold)
            posterior[rows] = model.probabilities(table[rows])
        evidence = np.rint(_evidence_of(posterior, self.totals) * _STEPS_A_NAT) / _STEPS_A_NAT
        return _Piece(
            hashes=hashes[drawn],
            codes=self.coding.codes(table).astype(np.uint8),
            labels=labels[drawn],
            evidence=evidence.astype(np.float32),
        )


def _distinct(pieces: list[_Piece]) -> _Piece:
    """Return the pieces' rows in the order of their hashes. Equal ones become one heavier row."""
    hashes = np.concatenate([piece.hashes for piece in pieces])
    labels = joined_labels([piece.labels for piece in pieces])
    order, starts = runs_of_equal_rows(hashes)
    rows = order[starts]
    weights = np.add.reduceat(labels.weights[order], starts)
    times = None if labels.times is None else np.maximum.reduceat(labels.times[order], starts)

    codes = np.empty((len(pieces[0].codes), len(rows)), np.uint8)
    for position, column in enumerate(codes):
        column[:] = np.concatenate([piece.codes[position] for piece in pieces])[rows]
    return _Piece(
        hashes=hashes[rows],
        codes=codes,
        labels=replace(labels[rows], given_weights=weights, times=times),
        evidence=np.hstack([piece.evidence for piece in pieces]).take(rows, axis=1),
    )
