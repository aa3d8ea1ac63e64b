"""Free text as a multinomial over its words. A word that training never saw is skipped."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.columns import check_salt, tokens_of, words_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Columns, Sparse, Table
from minrisk.models.factor import DrawSample, Factor, Smoothing
from minrisk.models.marginals import Marginals, WordMarginal
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.summaries.summary import check_levels_budget
from minrisk.models.terms import LinearTerm, WordCounts
from minrisk.models.textbook.count_families import add_linear, class_sums
from minrisk.models.textbook.lookup import log_table, smoothed_shares


class Text(Factor, frozen=True, kw_only=True, tag="text"):
    """The family of free text. Each factor has one column, with a vocabulary of its own.

    With a `salt`, rare words are stored as hashes.
    """

    salt: str | None = None

    def __post_init__(self) -> None:
        check_salt(self.salt)
        if len(self.columns) != 1:
            raise ValueError("a text factor has one column")

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        """Return a factor for each column."""
        return [cls((column,)) for column in columns]

    def summarise(self, batch: Table, labels: Labels) -> LevelCounts:
        """Return how often each word occurs in each class."""
        words, vocabulary = words_of(batch, self.columns[0])
        check_levels_budget(labels.n_classes, len(vocabulary))
        counts = np.pad(class_sums(words, labels), ((0, 0), (1, 0)))  # slot 0 is a gap's
        return LevelCounts((vocabulary,), counts)

    def marginals(self, statistic: LevelCounts, total: float) -> Marginals:
        """Return the counts of the column's words."""
        return [WordMarginal(self.inputs(statistic), statistic.counts[:, 1:])]

    def inputs(self, statistic: LevelCounts) -> WordCounts:
        """Return the column and its vocabulary, as a term reads them."""
        return WordCounts(self.columns[0], statistic.levels[0], salt=self.salt)

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> "Words":
        """Return the table of each word's smoothed log share in each class."""
        table = log_table([smoothed_shares(statistic.counts[:, 1:], smoothing.alpha)])
        return Words(self.inputs(statistic), table)


@dataclass(frozen=True, eq=False)
class Words:
    """A fitted text column.

    table[classes, slots] has the evidence of an unseen word, and then of each known one.
    """

    inputs: WordCounts
    table: Floats

    def terms(self) -> list[LinearTerm]:
        """Return the density as one term."""
        return [LinearTerm(self.inputs, self.table)]

    def read(self, batch: Table) -> tuple[Sparse, tuple[str, ...], Floats]:
        """Return the batch's words, its vocabulary, and their evidence [classes, vocabulary]."""
        words, vocabulary = tokens_of(batch, self.inputs.column, self.inputs.tokens)
        slots = self.inputs.index.slots_of(vocabulary)
        return words, vocabulary, self.table.take(slots, axis=-1)

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""
        words, _, evidence = self.read(batch)
        add_linear(words, evidence, scores)

    def by_column(self, batch: Table) -> Floats:
        """Return the log density of the one column, as [classes, n, 1]."""
        scores = np.zeros((self.table.shape[-2], batch.n_rows))
        self.add_to(batch, scores)
        return scores[:, :, None]
