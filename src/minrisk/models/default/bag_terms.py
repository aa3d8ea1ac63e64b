"""The terms of words and sparse counts: each occurrence's evidence, and that of their number.

The words give four terms: light and heavy smoothing, each as a plain sum and divided by the root
of the row's length, since the words of a long text repeat each other. The length gives
log(class's mean length / overall mean length) times a line in that root.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.data.tables.columns import Tokens, check_salt, tokens_of, words_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals, WordMarginal, marginal_of_counts
from minrisk.models.summaries.counts import LevelCounts, SlotCounts
from minrisk.models.summaries.summary import check_levels_budget
from minrisk.models.terms import LinearTerm, Numbers, WordCounts
from minrisk.models.textbook.count_families import (
    Matrix,
    add_linear,
    class_sums,
    matrix_of,
    split_missing,
)
from minrisk.models.textbook.text import Text, Words

# The three tables of a word's evidence are divided by these powers of its text's length.
_DAMPINGS = (0.0, 0.5, 1.0)


class BagWeights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The fitted weights of a bag's terms.

    Attributes:
        unit: The weight that smoothing counts as one row.
        plain: The weights of the summed evidence, with light and with heavy smoothing.
        damped: The same for that sum divided by the root of the row's length.
        slope: The weight of the length's evidence times that root.
        intercept: The weight of the length's evidence in any row that is not empty.
        tuning: The smoothing.
    """

    unit: float = 1.0
    plain: tuple[float, float] = (0.0, 0.0)
    damped: tuple[float, float] = (0.0, 0.0)
    slope: float = 0.0
    intercept: float = 0.0
    tuning: Tuning = Tuning()

    def scaled(self, share: float) -> "BagWeights":
        """Return the weights that give that share of the evidence."""
        return msgspec.structs.replace(
            self,
            plain=tuple(share * weight for weight in self.plain),
            damped=tuple(share * weight for weight in self.damped),
            slope=share * self.slope,
            intercept=share * self.intercept,
        )

    def tables(self, counts: Floats) -> Floats:
        """Return each word's evidence from `bag_counts`, with shape [3, classes, slots].

        The three tables are to be divided by 1, by the root of the row's length, and by its length.
        """
        tuning = self.tuning
        n_classes = len(counts)
        prior = tuning.class_shares(counts[:, 1:].sum(axis=1))
        posteriors = [
            tuning.smoothed_posterior(counts, prior, strength * n_classes * self.unit)
            for strength in tuning.word_strengths
        ]
        evidence = np.log([posterior / prior for posterior in posteriors])
        evidence[:, :, 0] = 0.0  # Slot 0 is that of unseen words.
        plain, damped = np.tensordot([self.plain, self.damped], evidence, 1)
        of_length = np.broadcast_to(length_evidence(counts, tuning), counts.shape)
        return np.stack([plain, damped + self.slope * of_length, self.intercept * of_length])


def bag_counts(x: Matrix, labels: Labels) -> Floats:
    """Return the weight of the rows that are not empty, then of each word, [classes, 1 + words]."""
    weights = np.where(lengths_of(x) > 0, labels.weights, 0.0)
    rows = np.bincount(labels.codes, weights, labels.n_classes)
    return np.column_stack([rows, class_sums(x, labels)])


def length_evidence(counts: Floats, tuning: Tuning) -> Floats:
    """Return log(a class's mean length / the overall one) from `bag_counts`, [classes, 1]."""
    word_shares = tuning.class_shares(counts[:, 1:].sum(axis=1))
    row_shares = tuning.class_shares(counts[:, 0])
    return np.asarray(np.log(word_shares / row_shares))


def lengths_of(x: Matrix) -> Floats:
    """Return the sum of each row of x[rows, words], with shape [rows]."""
    lengths = np.bincount(x.rows, x.values, x.shape[0]) if isinstance(x, Sparse) else x.sum(axis=1)
    return np.asarray(lengths, np.float64)


def _dampings(x: Matrix) -> Floats:
    """Return 1, 1 / sqrt(length) and 1 / length for each row, with shape [3, rows]."""
    inverse = ratio(1.0, lengths_of(x))
    return np.stack([np.ones_like(inverse), np.sqrt(inverse), inverse])


def _bag_terms(inputs: Numbers | WordCounts, tables: Floats) -> list[LinearTerm]:
    """Return a linear term for each of tables[3, classes, slots]."""
    return [LinearTerm(inputs, table, damping=power) for table, power in zip(tables, _DAMPINGS)]


def _add_bag(x: Matrix, tables: Floats, scores: Floats) -> None:
    """Add the evidence of x[rows, words] under the three tables to scores[classes, rows]."""
    for table, damping in zip(tables, _dampings(x)):
        sums = np.zeros_like(scores)
        add_linear(x, table, sums)
        scores += sums * damping


class WeightedCounts(Factor, frozen=True, tag="weighted-counts"):
    """The factor of columns of counts. With `presence`, any value above zero counts as one."""

    presence: bool
    weights: BagWeights = BagWeights()

    keeps_sparse: ClassVar[bool] = True

    def scaled(self, share: float) -> Self:
        """Return the factor with that share of its evidence."""
        return msgspec.structs.replace(self, weights=self.weights.scaled(share))

    def values(self, batch: Table) -> Matrix:
        """Return the batch's counts [rows, columns], with 0 for a gap."""
        matrix = matrix_of(batch, Numbers(self.columns, self.presence))
        return split_missing(matrix)[0]

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return the batch's `bag_counts`."""
        return SlotCounts(bag_counts(self.values(batch), labels))

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return each column's distribution over all classes, from its mean count."""
        means = statistic.counts[:, 1:].sum(axis=0) / total
        return [
            marginal_of_counts(column, mean, total, total)
            for column, mean in zip(self.columns, means)
        ]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> "CountEvidence":
        """Return each word's weighted evidence. The factor has its own smoothing."""
        return CountEvidence(self, self.weights.tables(statistic.counts)[:, :, 1:].copy())


@dataclass(frozen=True, eq=False)
class CountEvidence:
    """Fitted columns of counts, whose evidence is in tables[3, classes, columns]."""

    factor: WeightedCounts
    tables: Floats

    def terms(self) -> list[LinearTerm]:
        """Return the evidence as three linear terms."""
        return _bag_terms(Numbers(self.factor.columns, self.factor.presence), self.tables)

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the batch's evidence to scores[classes, rows]."""
        _add_bag(self.factor.values(batch), self.tables, scores)


class WeightedText(Text, frozen=True, tag="weighted-text"):
    """The factor of a text column's words. Its vocabulary grows with every batch."""

    weights: BagWeights = BagWeights()

    def scaled(self, share: float) -> Self:
        """Return the factor with that share of its evidence."""
        return msgspec.structs.replace(self, weights=self.weights.scaled(share))

    def summarise(self, batch: Table, labels: Labels) -> LevelCounts:
        """Return the batch's `bag_counts`."""
        words, vocabulary = words_of(batch, self.columns[0])
        check_levels_budget(labels.n_classes, len(vocabulary))
        return LevelCounts((vocabulary,), bag_counts(words, labels))

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Words:
        """Return each word's weighted evidence. The factor has its own smoothing."""
        tables = self.weights.tables(statistic.counts)
        return WordEvidence(self.inputs(statistic), tables)


class WeightedTokens(Factor, frozen=True, dict=True, tag="weighted-tokens"):
    """The factor of a text column's pairs of words, or of its runs of letters.

    Only the tokens in `vocabulary` are counted. With a `salt`, it has the rare ones as hashes.
    """

    tokens: Tokens
    vocabulary: tuple[str, ...] = ()
    weights: BagWeights = BagWeights()
    salt: str | None = None

    def __post_init__(self) -> None:
        """Refuse the fields of a damaged model file."""
        check_salt(self.salt)
        if len(self.columns) != 1:
            raise ValueError("a text factor has one column")

    @cached_property
    def _inputs(self) -> WordCounts:
        """Return the description of how a text becomes counts of tokens."""
        return WordCounts(self.columns[0], self.vocabulary, self.tokens, self.salt)

    def scaled(self, share: float) -> Self:
        """Return the factor with that share of its evidence."""
        return msgspec.structs.replace(self, weights=self.weights.scaled(share))

    def cells_per_class(self) -> int:
        """Return how many counts are kept for each class."""
        return len(self.vocabulary)

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return the batch's `bag_counts` of the tokens in the vocabulary."""
        occurrences, batch_vocabulary = tokens_of(batch, self.columns[0], self.tokens)
        slots = self._inputs.index.slots_of(batch_vocabulary) - 1
        counts = bag_counts(renumbered(occurrences, slots, len(self.vocabulary)), labels)
        return SlotCounts(counts[:, :-1])

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return the tokens' frequencies over all classes."""
        return [WordMarginal(self._inputs, statistic.counts[:, 1:])]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Words:
        """Return each word's weighted evidence. The factor has its own smoothing."""
        return WordEvidence(self._inputs, self.weights.tables(statistic.counts))


def renumbered(occurrences: Sparse, slots: Integers, n_slots: int) -> Sparse:
    """Return occurrences[rows, tokens] with each token in its slot, [rows, n_slots + 1].

    The last column has all tokens whose slot is negative.
    """
    columns = np.where(slots < 0, n_slots, slots).astype(np.int32)[occurrences.columns]
    return Sparse(occurrences.values, columns, occurrences.starts, n_slots + 1)


@dataclass(frozen=True, eq=False)
class WordEvidence(Words):
    """A fitted text column, whose `table` has the shape [3, classes, slots]."""

    def terms(self) -> list[LinearTerm]:
        """Return the evidence as three linear terms."""
        return _bag_terms(self.inputs, self.table)

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the batch's evidence to scores[classes, rows]."""
        words, _, tables = self.read(batch)
        _add_bag(words, tables, scores)
