"""Words and sparse counts: the evidence of each occurrence, summed, and that of their number.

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
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.data.tables.tokens import Tokens, check_salt, tokens_of
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals, WordMarginal, marginal_of_counts
from minrisk.models.summaries.counts import LevelCounts, SlotCounts
from minrisk.models.summaries.summary import check_levels_budget
from minrisk.models.terms import LinearTerm, Numbers, WordCounts
from minrisk.models.textbook.linear import Matrix, add_linear, class_sums, matrix_of, split_missing
from minrisk.models.textbook.text import Text, Words

# A word's evidence is divided by these powers of its text's length.
_DAMPINGS = (0.0, 0.5, 1.0)


class BagWeights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`plain` and `damped` have a weight for each strength."""

    unit: float = 1.0
    plain: tuple[float, float] = (0.0, 0.0)
    damped: tuple[float, float] = (0.0, 0.0)
    slope: float = 0.0
    intercept: float = 0.0
    tuning: Tuning = Tuning()

    def scaled(self, share: float) -> "BagWeights":
        plain, damped = (
            (share * light, share * heavy) for light, heavy in (self.plain, self.damped)
        )
        return BagWeights(
            self.unit, plain, damped, share * self.slope, share * self.intercept, self.tuning
        )

    def tables(self, counts: Floats) -> Floats:
        """[3, classes, slots]: a word's evidence, to be divided by 1, sqrt(length), length."""
        tuning = self.tuning
        shares = tuning.class_shares(counts[:, 1:].sum(axis=1))
        strengths = (m * len(counts) * self.unit for m in tuning.word_strengths)
        logs = np.log(
            [tuning.smoothed_posterior(counts, shares, strength) / shares for strength in strengths]
        )
        logs[:, :, 0] = 0.0  # the slot of unseen words
        lengthy = np.broadcast_to(length_evidence(counts, tuning), counts.shape)
        plain, damped = np.tensordot([self.plain, self.damped], logs, 1)
        return np.stack([plain, damped + self.slope * lengthy, self.intercept * lengthy])


def bag_counts(x: Matrix, labels: Labels) -> Floats:
    """[classes, 1 + words]: the weight of the rows that are not empty, then of each word."""
    rows = np.bincount(labels.codes, labels.weights * (lengths_of(x) > 0), labels.n_classes)
    return np.column_stack([rows, class_sums(x, labels)])


def length_evidence(counts: Floats, tuning: Tuning) -> Floats:
    """log(the class's mean length / the overall one), [classes, 1]."""
    words, rows = map(tuning.class_shares, (counts[:, 1:].sum(axis=1), counts[:, 0]))
    return np.asarray(np.log(words / rows))


def lengths_of(x: Matrix) -> Floats:
    lengths = np.bincount(x.rows, x.values, x.shape[0]) if isinstance(x, Sparse) else x.sum(axis=1)
    return np.asarray(lengths, np.float64)


def _dampings(x: Matrix) -> Floats:
    inverse = ratio(1.0, lengths_of(x))
    return np.stack([np.ones_like(inverse), np.sqrt(inverse), inverse])


def _bag_terms(inputs: Numbers | WordCounts, tables: Floats) -> list[LinearTerm]:
    return [LinearTerm(inputs, table, None, damping) for table, damping in zip(tables, _DAMPINGS)]


def _add_bag(x: Matrix, tables: Floats, scores: Floats) -> None:
    for table, damping in zip(tables, _dampings(x)):
        sums = np.zeros_like(scores)
        add_linear(x, table, sums)
        scores += sums * damping


class WeightedCounts(Factor, frozen=True, tag="weighted-counts"):
    """With `presence`, any value above zero counts as one."""

    presence: bool
    weights: BagWeights = BagWeights()

    keeps_sparse: ClassVar[bool] = True

    def scaled(self, share: float) -> Self:
        return msgspec.structs.replace(self, weights=self.weights.scaled(share))

    def values(self, batch: Table) -> Matrix:
        return split_missing(matrix_of(batch, Numbers(self.columns, self.presence)))[0]

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        return SlotCounts(bag_counts(self.values(batch), labels))

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        means = statistic.counts[:, 1:].sum(axis=0) / total
        return [marginal_of_counts(*own, total, total) for own in zip(self.columns, means)]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> "CountEvidence":
        return CountEvidence(self, self.weights.tables(statistic.counts)[:, :, 1:].copy())


@dataclass(frozen=True, eq=False)
class CountEvidence:
    factor: WeightedCounts
    tables: Floats

    def terms(self) -> list[LinearTerm]:
        return _bag_terms(Numbers(self.factor.columns, self.factor.presence), self.tables)

    def add_to(self, batch: Table, scores: Floats) -> None:
        _add_bag(self.factor.values(batch), self.tables, scores)


class WeightedText(Text, frozen=True, tag="weighted-text"):
    weights: BagWeights = BagWeights()

    def scaled(self, share: float) -> Self:
        return msgspec.structs.replace(self, weights=self.weights.scaled(share))

    def summarise(self, batch: Table, labels: Labels) -> LevelCounts:
        words, vocabulary = words_of(batch, self.columns[0])
        check_levels_budget(labels.n_classes, len(vocabulary))
        return LevelCounts((vocabulary,), bag_counts(words, labels))

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Words:
        tables = self.weights.tables(statistic.counts)
        return WordEvidence(self.inputs(statistic), tables)


class WeightedTokens(Factor, frozen=True, dict=True, tag="weighted-tokens"):
    """Pairs of words or runs of letters. Only those in `vocabulary` are counted.

    With a `salt`, it has the rare ones as hashes.
    """

    tokens: Tokens
    vocabulary: tuple[str, ...] = ()
    weights: BagWeights = BagWeights()
    salt: str | None = None

    def __post_init__(self) -> None:
        check_salt(self.salt)
        if len(self.columns) != 1:
            raise ValueError("a text factor has one column")

    @cached_property
    def _inputs(self) -> WordCounts:
        return WordCounts(self.columns[0], self.vocabulary, self.tokens, self.salt)

    def scaled(self, share: float) -> Self:
        return msgspec.structs.replace(self, weights=self.weights.scaled(share))

    def cells_per_class(self) -> int:
        return len(self.vocabulary)

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        found, vocabulary = tokens_of(batch, self.columns[0], self.tokens)
        slots = self._inputs.index.slots_of(vocabulary) - 1
        return SlotCounts(
            bag_counts(renumbered(found, slots, len(self.vocabulary)), labels)[:, :-1]
        )

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        return [WordMarginal(self._inputs, statistic.counts[:, 1:])]

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Words:
        return WordEvidence(self._inputs, self.weights.tables(statistic.counts))


def renumbered(found: Sparse, slots: Integers, size: int) -> Sparse:
    """Each token in its slot, and those whose slot is negative in one more after the others."""
    columns = np.where(slots < 0, size, slots).astype(np.int32)[found.columns]
    return Sparse(found.values, columns, found.starts, size + 1)


@dataclass(frozen=True, eq=False)
class WordEvidence(Words):
    """Here `table` is [3, classes, slots]."""

    def terms(self) -> list[LinearTerm]:
        return _bag_terms(self.inputs, self.table)

    def add_to(self, batch: Table, scores: Floats) -> None:
        words, _, tables = self.read(batch)
        _add_bag(words, tables, scores)
