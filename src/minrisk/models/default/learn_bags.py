"""Judge words and sparse counts, each row without its own."""

import zlib
from collections.abc import Hashable, Iterable, Iterator

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, offsets_of, ratio
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.table import Sparse, Table
from minrisk.data.tables.tokens import tokens_of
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
from minrisk.models.default.hyperparameters import TUNING
from minrisk.models.default.judged_rows import JudgedRows, against_first
from minrisk.models.default.learn_weights import TermWeights
from minrisk.models.summaries.summary import check_levels_budget
from minrisk.models.textbook.linear import Matrix

Bag = WeightedCounts | WeightedText | WeightedTokens

# Bounds on a vocabulary of pairs or letters: its tokens, and those times the classes.
_MOST_TOKENS, _MOST_TOKEN_CELLS = 100_000, 2_000_000


def judge_bag(rows: JudgedRows, table: Table, bag: Bag) -> tuple[Bag, dict[Hashable, Array]]:
    """The bag with its vocabulary, if that is frozen; and its terms."""
    x: Matrix
    if isinstance(bag, WeightedCounts):
        x = bag.values(table)
    elif isinstance(bag, WeightedText):
        x = words_of(table, bag.columns[0])[0]
        check_levels_budget(rows.n_classes, x.shape[1])
    else:
        bag, x = _with_vocabulary(
            bag, table, min(_MOST_TOKENS, _MOST_TOKEN_CELLS // rows.n_classes)
        )
    counts = bag_counts(x, rows.labels)
    if isinstance(bag, WeightedTokens):
        counts[:, -1] = 0  # those that the vocabulary has no room for
    return bag, _terms(rows, x, counts, _name_of(bag))


def _name_of(bag: Bag) -> Hashable:
    return bag.columns[0], bag.tokens if isinstance(bag, WeightedTokens) else None


def _with_vocabulary(bag: WeightedTokens, table: Table, most: int) -> tuple[WeightedTokens, Sparse]:
    """The most frequent tokens, and the rows in their slots. Hashes decide ties, not spelling."""
    found, vocabulary = tokens_of(table, bag.columns[0], bag.tokens)
    ties = np.array([zlib.crc32(token.encode(errors="replace")) for token in vocabulary])
    kept = np.lexsort((ties, -np.bincount(found.columns, minlength=len(vocabulary))))[:most]
    slots = np.full(len(vocabulary), -1)
    slots[kept] = np.arange(len(kept))
    frozen = msgspec.structs.replace(bag, vocabulary=tuple(vocabulary[k] for k in kept.tolist()))
    return frozen, renumbered(found, slots, len(kept))


def _terms(rows: JudgedRows, x: Matrix, counts: Floats, name: Hashable) -> dict[Hashable, Array]:
    """Named by their part of `BagWeights`, the bag's name, and a variant."""
    judged = _with_repeats_summed(x[: rows.n])
    owners, slots, values = judged.rows, judged.columns + 1, judged.values
    sums = np.empty((len(TUNING.word_strengths), rows.n_classes, rows.n))
    shares = TUNING.class_shares(counts[:, 1:].sum(axis=1))[:, 0]
    for label, (share, own) in enumerate(zip(shares, _own_counts(rows, x, judged))):
        others = np.maximum(counts[label, slots] - own, 0.0) / share
        for row, strength in zip(sums, TUNING.word_strengths):
            # The word's total is the same for all classes, so it drops out.
            logs = np.log(others + strength * rows.n_classes)
            row[label] = np.bincount(owners, values * logs, rows.n)
    root, lengthy = np.sqrt(lengths_of(judged)), length_evidence(counts, TUNING)
    parts: dict[str, Iterable[Floats]] = {
        "plain": sums,
        "damped": ratio(sums, root),
        # Weights are not negative, so the line's two coefficients come with either sign.
        "slope": [lengthy * root, -lengthy * root],
        "intercept": [lengthy * (root > 0), -lengthy * (root > 0)],
    }
    return {
        (part, name, variant): against_first(term)
        for part, terms in parts.items()
        for variant, term in enumerate(terms)
    }


def _own_counts(rows: JudgedRows, x: Matrix, judged: Sparse) -> Iterator[Array]:
    """For each class, what each judged entry's row, or its group, adds to that word's count."""
    if (starts := rows.group_starts) is None:
        own, labels = rows.own[judged.rows] * judged.values, rows.judged[judged.rows]
        return (own * (labels == label) for label in range(rows.n_classes))
    whole = _with_repeats_summed(x[: starts[-1]])
    owners = whole.rows
    keys = np.searchsorted(starts, owners, "right") * whole.n_columns + whole.columns
    shared = np.unique(keys, return_inverse=True)[1]
    mass, labels = rows.labels.weights[owners] * whole.values, rows.labels.codes[owners]
    first = shared[: len(judged.values)]
    return (np.bincount(shared, mass * (labels == c))[first] for c in range(rows.n_classes))


def freeze_bag(bag: Bag, weights: TermWeights) -> Bag | None:
    """None for pairs or letters that have earned no weight."""
    plain, damped, slope, intercept = (
        (weights[part, _name_of(bag), 0], weights[part, _name_of(bag), 1])
        for part in ("plain", "damped", "slope", "intercept")
    )
    if isinstance(bag, WeightedTokens) and not any(plain + damped):
        return None
    line = slope[0] - slope[1], intercept[0] - intercept[1]
    frozen = BagWeights(weights.rows.unit, plain, damped, *line, TUNING)
    return msgspec.structs.replace(bag, weights=frozen)


def _with_repeats_summed(x: Matrix) -> Sparse:
    if isinstance(x, Sparse):
        cells, inverse = np.unique(x.rows * x.n_columns + x.columns, return_inverse=True)
        values: Array = np.bincount(inverse, x.values, len(cells))
    else:
        cells = np.flatnonzero(x)
        values = x.ravel()[cells]
    owners, columns = np.divmod(cells, max(x.shape[1], 1))
    return Sparse(
        values, columns, offsets_of(np.bincount(owners, minlength=x.shape[0])), x.shape[1]
    )
