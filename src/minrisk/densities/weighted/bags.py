"""Words and sparse counts: the evidence of each occurrence, summed.

There are four terms: light and heavy smoothing, each as a plain sum and divided by the root of
the row's length, since the words of a long text repeat each other.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.factor import Factor, Smoothing
from minrisk.densities.linear import Matrix, add_linear, class_sums, split_missing
from minrisk.densities.text import Text, Words
from minrisk.densities.weighted.shrinking import class_shares, shrunk
from minrisk.summaries.counts import Counts, LevelCounts
from minrisk.tables.labels import Labels
from minrisk.tables.levels import LevelIndex
from minrisk.tables.sparse import Sparse
from minrisk.tables.table import Table
from minrisk.tables.views import counts_of

# Occurrences for each class by which a word is drawn toward saying nothing.
BAG_STRENGTHS = (0.25, 4.0)
BagWeights = tuple[float, float, float, float]


def _tables(counts: Floats, weights: BagWeights, unit: float) -> Floats:
    """[2, classes, words]: the evidence that is summed plainly, and that which is damped."""
    shares = class_shares(counts.sum(axis=1))
    logs = [np.log(shrunk(counts, shares, m * len(counts) * unit) / shares) for m in BAG_STRENGTHS]
    return np.stack(
        [light * logs[0] + heavy * logs[1] for light, heavy in (weights[::2], weights[1::2])]
    )


def damping(x: Matrix) -> Floats:
    """1 / sqrt(the row's length), [n]."""
    lengths = np.bincount(x.rows, x.values, x.shape[0]) if isinstance(x, Sparse) else x.sum(axis=1)
    return ratio(1.0, np.sqrt(lengths))


def _add_bag(x: Matrix, tables: Floats, scores: Floats) -> None:
    damped = np.zeros_like(scores)
    add_linear(x, tables[0], scores)
    add_linear(x, tables[1], damped)
    scores += damped * damping(x)


class WeightedCounts(Factor, frozen=True, tag="weighted-counts"):
    """With `presence`, any value above zero counts as one."""

    presence: bool
    unit: float = 1.0
    weights: BagWeights = (0.0, 0.0, 0.0, 0.0)

    keeps_sparse: ClassVar[bool] = True

    def values(self, batch: Table) -> Matrix:
        x = (
            Bernoulli(self.columns).values(batch)
            if self.presence
            else counts_of(batch, self.columns)
        )
        return split_missing(x)[0]

    def summarise(self, batch: Table, labels: Labels) -> Counts:
        return Counts(class_sums(self.values(batch), labels))

    def estimate(self, statistic: Counts, smoothing: Smoothing) -> "CountEvidence":
        return CountEvidence(self, _tables(statistic.counts, self.weights, self.unit))


@dataclass(frozen=True, eq=False)
class CountEvidence:
    factor: WeightedCounts
    tables: Floats

    def add_to(self, batch: Table, scores: Floats) -> None:
        _add_bag(self.factor.values(batch), self.tables, scores)

    def by_column(self, batch: Table) -> Floats:
        x = self.factor.values(batch)
        slopes = self.tables[0][:, None] + self.tables[1][:, None] * damping(x)[:, None]
        return np.asarray(slopes * (x.dense() if isinstance(x, Sparse) else x))


class WeightedText(Text, frozen=True, tag="weighted-text"):
    unit: float = 1.0
    weights: BagWeights = (0.0, 0.0, 0.0, 0.0)

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Words:
        tables = _tables(statistic.counts, self.weights, self.unit)
        return WordEvidence(self.columns[0], LevelIndex(statistic.levels), tables)


@dataclass(frozen=True, eq=False)
class WordEvidence(Words):
    """Here `table` is [2, classes, words]."""

    def read(self, batch: Table) -> tuple[Sparse, tuple[str, ...], Floats]:
        words, vocabulary, tables = super().read(batch)
        return words, vocabulary, tables.sum(axis=0)

    def add_to(self, batch: Table, scores: Floats) -> None:
        words, _, tables = super().read(batch)
        _add_bag(words, tables, scores)
