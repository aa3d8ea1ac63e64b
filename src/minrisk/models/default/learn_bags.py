"""Work out the held-out evidence of words and sparse counts, and store their fitted weights."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, offsets_of, ratio
from minrisk.data.tables.columns import Tokens, tokens_of, words_of
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.default.bag_terms import (
    BagWeights,
    WeightedCounts,
    WeightedText,
    WeightedTokens,
    bag_counts,
    length_evidence,
    lengths_of,
    renumbered,
)
from minrisk.models.default.coded_sample import ValidationRows, against_first_class
from minrisk.models.default.hyperparameters import SAMPLING, TUNING
from minrisk.models.default.learn_weights import TermWeights
from minrisk.models.summaries.summary import check_levels_budget
from minrisk.models.textbook.count_families import Matrix

Bag = WeightedCounts | WeightedText | WeightedTokens
_Field = Literal["plain", "damped", "slope", "intercept"]


@dataclass(frozen=True)
class BagTermName:
    """The name of one of a bag's terms.

    Attributes:
        column: The bag's first column.
        tokens: What a bag of pairs or letters counts.
        field: The field of `BagWeights` that the term's weight goes to.
        variant: 0 or 1, for light or heavy smoothing, or for the positive or negative sign.
    """

    column: int
    tokens: Tokens | None
    field: _Field
    variant: int

    @classmethod
    def of(cls, bag: Bag, field: _Field, variant: int) -> "BagTermName":
        """Return the name of that term of the bag."""
        tokens = bag.tokens if isinstance(bag, WeightedTokens) else None
        return cls(column=bag.columns[0], tokens=tokens, field=field, variant=variant)


def add_bag_terms(weights: TermWeights, table: Table, bag: Bag) -> Bag:
    """Add the bag's held-out terms to `weights`, and return it with any vocabulary it needs."""
    rows = weights.rows
    x: Matrix
    if isinstance(bag, WeightedCounts):
        x = bag.values(table)
    elif isinstance(bag, WeightedText):
        x, _ = words_of(table, bag.columns[0])
        check_levels_budget(rows.n_classes, x.shape[1])
    else:
        max_tokens = min(SAMPLING.max_tokens, SAMPLING.max_token_cells // rows.n_classes)
        bag, x = _with_vocabulary(bag, table, max_tokens)
    counts = bag_counts(x, rows.labels)
    if isinstance(bag, WeightedTokens):
        counts[:, -1] = 0  # The last slot has the tokens that the vocabulary has no room for.
    weights.add(_held_out_terms(rows, bag, x, counts))
    return bag


def freeze_bag(bag: Bag, weights: TermWeights) -> Bag | None:
    """Return the bag with its fitted weights, or None for pairs or letters that got none."""

    def variants_of(field: _Field) -> tuple[float, float]:
        """Return the weights of the field's two terms."""
        return weights[BagTermName.of(bag, field, 0)], weights[BagTermName.of(bag, field, 1)]

    def signed(field: _Field) -> float:
        """Return the weight of the field's positive term less that of its negative one."""
        positive, negative = variants_of(field)
        return positive - negative

    fitted = BagWeights(
        unit=weights.rows.unit,
        plain=variants_of("plain"),
        damped=variants_of("damped"),
        slope=signed("slope"),
        intercept=signed("intercept"),
        tuning=TUNING,
    )
    if isinstance(bag, WeightedTokens) and not any(fitted.plain + fitted.damped):
        return None
    return msgspec.structs.replace(bag, weights=fitted)


def _with_vocabulary(
    bag: WeightedTokens, table: Table, max_tokens: int
) -> tuple[WeightedTokens, Sparse]:
    """Return the bag with its most frequent tokens, and the rows' counts [rows, tokens + 1].

    Ties are broken by a hash, so that no part of the alphabet is favoured.
    """
    occurrences, vocabulary = tokens_of(table, bag.columns[0], bag.tokens)
    frequencies = np.bincount(occurrences.columns, minlength=len(vocabulary))
    hashes = np.array([zlib.crc32(token.encode(errors="replace")) for token in vocabulary])
    kept = np.lexsort((hashes, -frequencies))[:max_tokens]
    slots = np.full(len(vocabulary), -1)
    slots[kept] = np.arange(len(kept))
    bag = msgspec.structs.replace(bag, vocabulary=tuple(vocabulary[k] for k in kept.tolist()))
    return bag, renumbered(occurrences, slots, len(kept))


def _held_out_terms(
    rows: ValidationRows, bag: Bag, x: Matrix, counts: Floats
) -> dict[BagTermName, Array]:
    """Return the terms [classes - 1, n] of x[rows, words], which has the `bag_counts` given."""
    entries = _with_repeats_summed(x[: rows.n])
    entry_rows = entries.rows
    entry_slots = entries.columns + 1
    class_shares = TUNING.class_shares(counts[:, 1:].sum(axis=1))[:, 0]
    sums = np.empty((len(TUNING.word_strengths), rows.n_classes, rows.n))
    for label, left_out in enumerate(_left_out_counts(rows, x, entries)):
        remaining = np.maximum(counts[label, entry_slots] - left_out, 0.0) / class_shares[label]
        for variant, strength in enumerate(TUNING.word_strengths):
            # The word's total is the same for all classes, so it drops out.
            logs = np.log(remaining + strength * rows.n_classes)
            sums[variant, label] = np.bincount(entry_rows, entries.values * logs, rows.n)

    root_lengths = np.sqrt(lengths_of(entries))
    of_length = length_evidence(counts, TUNING)
    slope = of_length * root_lengths
    intercept = np.where(root_lengths > 0, of_length, 0.0)
    variants: dict[_Field, list[Floats]] = {
        "plain": list(sums),
        "damped": list(ratio(sums, root_lengths)),
        # No weight is negative, so the line's two coefficients are offered with either sign.
        "slope": [slope, -slope],
        "intercept": [intercept, -intercept],
    }
    return {
        BagTermName.of(bag, field, variant): against_first_class(evidence)
        for field in variants
        for variant, evidence in enumerate(variants[field])
    }


def _left_out_counts(rows: ValidationRows, x: Matrix, entries: Sparse) -> Iterator[Array]:
    """Yield for each class what each entry's row, or its group, adds to its word, [entries]."""
    starts = rows.group_starts
    if starts is None:
        weights = rows.case_weights[entries.rows] * entries.values
        classes = rows.true_classes[entries.rows]
        for label in range(rows.n_classes):
            yield np.where(classes == label, weights, 0.0)
        return

    # The last group may go on past the validation rows.
    group_entries = _with_repeats_summed(x[: starts[-1]])
    entry_rows = group_entries.rows
    groups = np.searchsorted(starts, entry_rows, "right")
    keys = groups * group_entries.n_columns + group_entries.columns
    _, group_words = np.unique(keys, return_inverse=True)
    weights = rows.labels.weights[entry_rows] * group_entries.values
    classes = rows.labels.codes[entry_rows]
    for label in range(rows.n_classes):
        totals = np.bincount(group_words, np.where(classes == label, weights, 0.0))
        yield totals[group_words[: len(entries.values)]]


def _with_repeats_summed(x: Matrix) -> Sparse:
    """Return x[rows, words] as a sparse matrix with at most one entry for each row and word."""
    n_rows, n_columns = x.shape
    if isinstance(x, Sparse):
        cells, cell_of_entry = np.unique(x.rows * n_columns + x.columns, return_inverse=True)
        values: Array = np.bincount(cell_of_entry, x.values, len(cells))
    else:
        cells = np.flatnonzero(x)
        values = x.ravel()[cells]
    rows, columns = np.divmod(cells, max(n_columns, 1))
    starts = offsets_of(np.bincount(rows, minlength=n_rows))
    return Sparse(values, columns, starts, n_columns)
