"""Whether new texts are like training's: as seldom blank, and made of the same words.

Everything about words is read from the counts that the model keeps anyway, in which a rare word is
a hash. So nothing more is stored of them, and `update` brings them up to date.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio, tally
from minrisk.base.errors import quote
from minrisk.data.tables.columns import is_hashed, words_of
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.default.bag_terms import WeightedText
from minrisk.models.model import FittedModel
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.terms import WordCounts
from minrisk.models.textbook.text import Text
from minrisk.predictor.monitoring.drift import LEAST_GAP_CHANGE, CellCounts, Change, DriftTest
from minrisk.predictor.monitoring.findings import CellShare

_NEW_WORDS = "(new words)"
# This many of training's commonest words are tested one by one, and this many shown.
_TESTED_WORDS = 1000
_SHOWN_WORDS = 15
# The least changes that count, as shares of all the words. `benchmarks/doubts.py` measures the
# result. The first is the excess of new words. The second is the sum over those words whose share
# has clearly grown or shrunk by at least the factor.
_LEAST_NEW_WORDS = 0.02
_LEAST_WORD_CHANGE = 0.03
_LEAST_WORD_FACTOR = 2.0
# Where training's share of blank texts is not known, only a wholly blank column counts.
_LEAST_UNKNOWN_GAP_CHANGE = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class TextReference:
    """One text column's training rows.

    Attributes:
        inputs: The column, and its vocabulary.
        counts: [vocabulary], the weight of each word's occurrences.
        is_rare: [vocabulary], whether only one or two rows had the word.
        rows: The weight of all rows.
        blank_share: The share of the rows without any word, if the model knows it.
    """

    name: str
    inputs: WordCounts
    counts: Floats
    is_rare: Flags
    rows: float
    blank_share: float | None


def text_references(model: FittedModel, blank_shares: Mapping[str, float]) -> list[TextReference]:
    """Return a reference for each text column that the model uses.

    The default model counts its blank texts. For the others, `train` has noted the `blank_shares`.
    """
    rows = float(model.summary.totals.sum())
    references = []
    for factor, statistic in zip(model.plan.factors, model.summary.statistics):
        if not isinstance(factor, Text):
            continue
        assert isinstance(statistic, LevelCounts)
        inputs = factor.inputs(statistic)
        counts = statistic.counts[:, 1:].sum(axis=0)
        name = model.plan.name_of(inputs.column)
        blank_share = blank_shares.get(name)
        if isinstance(factor, WeightedText):
            blank_share = max(1 - float(ratio(statistic.counts[:, 0].sum(), rows)), 0.0)
        are_hashed = np.array([is_hashed(word) for word in inputs.vocabulary], bool)
        reference = TextReference(
            name=name,
            inputs=inputs,
            counts=counts,
            is_rare=are_hashed | (counts <= 2),
            rows=rows,
            blank_share=blank_share,
        )
        references.append(reference)
    return references


class TextComparison:
    """One column's new texts, counted beside training's.

    The cells are the new words, and then each of training's commonest words. Words with a digit are
    in no cell, since new dates and order numbers are not drift.
    """

    def __init__(self, reference: TextReference, table: Table, weights: Floats) -> None:
        words, vocabulary = words_of(table, reference.inputs.column)
        lengths = np.diff(words.starts)
        self._reference = reference
        self._blank = CellCounts(np.array([weights @ (lengths == 0)]), weights.sum())

        known = reference.inputs.vocabulary
        common = np.flatnonzero(~reference.is_rare)
        common = common[np.argsort(-reference.counts[common], kind="stable")]
        tested = [k for k in common.tolist() if not _has_digit(known[k])][:_TESTED_WORDS]
        self._labels = [_NEW_WORDS, *(quote(known[k]) for k in tested)]
        # A new text is expected to have no more new words than a training text had rare ones
        # (Good, 1953).
        allowance = reference.counts[reference.is_rare].sum()
        trained_hits = np.append(allowance, reference.counts[tested])
        self._trained = CellCounts(trained_hits, reference.counts.sum())

        n_cells = len(self._labels)
        cell_of_slot = np.full(len(known) + 1, -1)  # Slot 0 is that of a new word.
        cell_of_slot[[0, *(k + 1 for k in tested)]] = np.arange(n_cells)
        cell_of_word = cell_of_slot[reference.inputs.index.slots_of(vocabulary)]
        cell_of_word[np.array([_has_digit(word) for word in vocabulary], bool)] = -1
        by_text = _counts_by_text(words, cell_of_word[words.columns], n_cells)
        weighted = weights[by_text.rows] * by_text.values
        hits = tally(by_text.columns, weighted, n_cells)
        self._new = CellCounts(hits, float(weights @ lengths))

        # A text that has a word once tends to have it again, so the occurrences are fewer than that
        # many independent cases. A word that the new texts hardly have gets the mean of all words.
        squares = tally(by_text.columns, weighted * by_text.values, n_cells)
        mean_burst = float(ratio(squares[1:].sum(), hits[1:].sum(), otherwise=1.0))
        self._bursts = np.maximum(ratio(squares, hits), mean_burst)

    def changes(self, test: DriftTest) -> tuple[Change, ...]:
        """Return any change in the blank texts, in the new words, and in the common words."""
        found = [self._of_gaps(test)]
        if self._trained.total and self._new.total:
            before = self._trained.shares
            after = self._new.shares
            evidence = test.evidence(self._trained, self._new) / self._bursts
            excess = after[0] - before[0]
            if excess >= _LEAST_NEW_WORDS and evidence[0] > test.needed_evidence(1):
                found.append(Change("new words", _NEW_WORDS, float(before[0]), float(after[0])))
            found.append(self._of_words(evidence, test))
        return tuple(change for change in found if change)

    def _of_gaps(self, test: DriftTest) -> Change | None:
        """Return any change in the share of the texts that have no word."""
        reference = self._reference
        share = reference.blank_share
        least = _LEAST_UNKNOWN_GAP_CHANGE if share is None else LEAST_GAP_CHANGE
        trained = CellCounts(np.array([(share or 0.0) * reference.rows]), reference.rows)
        return test.clearest("gaps", [GAP], trained, self._blank, least)

    def _of_words(self, evidence: Floats, test: DriftTest) -> Change | None:
        """Return the clearest change of a common word, if all such changes add up to enough."""
        before = self._trained.shares
        after = self._new.shares
        is_large = np.maximum(before, after) >= _LEAST_WORD_FACTOR * np.minimum(before, after)
        has_changed = is_large & (evidence > test.needed_evidence(len(evidence)))
        has_changed[0] = False
        if np.abs(after - before)[has_changed].sum() < _LEAST_WORD_CHANGE:
            return None
        cell = int(np.where(has_changed, evidence, 0.0).argmax())
        return Change("words", self._labels[cell], float(before[cell]), float(after[cell]))

    def cell_shares(self) -> tuple[CellShare, ...]:
        """Return the blank texts' share of the rows, and then the shares of all words.

        Those are of the new words, and of the common words whose share has moved most. The new
        words are set against as many as the test allows.
        """
        before = self._trained.shares
        after = self._new.shares
        most_moved = 1 + np.argsort(-np.abs(after - before)[1:], kind="stable")[:_SHOWN_WORDS]
        shares = [
            CellShare(GAP, self._reference.blank_share or 0.0, float(self._blank.shares[0])),
            CellShare(_NEW_WORDS, float(before[0]), float(after[0])),
            *(CellShare(self._labels[k], float(before[k]), float(after[k])) for k in most_moved),
        ]
        return tuple(share for share in shares if share.before or share.after)


def _has_digit(word: str) -> bool:
    """Return whether the word has a digit, as a date or a code does."""
    return not word.isalpha() and any(map(str.isdigit, word))


def _counts_by_text(words: Sparse, cells: Integers, n_cells: int) -> Sparse:
    """Return each text's count in each cell, [rows, cells].

    `cells` has the cell of each occurrence in `words`, or -1 for none.
    """
    keys, counts = np.unique((words.rows * n_cells + cells)[cells >= 0], return_counts=True)
    starts = np.searchsorted(keys, n_cells * np.arange(words.shape[0] + 1))
    return Sparse(counts, keys % n_cells, starts, n_cells)
