"""Counts of every pair of levels in each class."""

from typing import Self

import numpy as np

from minrisk.base.arrays import Floats, Integers, tally
from minrisk.data.kernels.codes import count_pairs
from minrisk.data.tables.columns import Codes, recode
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import (
    LevelIndex,
    Levels,
    distinct_levels,
    slot_offsets,
    slots_without_rare,
    unite,
)
from minrisk.models.summaries.budget import check_budget
from minrisk.models.summaries.counts import LevelCounts, check_levels, occurring
from minrisk.models.summaries.statistic import Statistic


class PairCounts(Statistic, frozen=True, tag="pairs"):
    """counts[classes, slots, slots], on and above the diagonal, which counts the single slots.

    The levels are sorted, and all of them occur.
    """

    levels: Levels
    counts: Floats

    @classmethod
    def of(cls, coded: Codes, labels: Labels) -> Self:
        levels, _ = occurring(coded.levels, LevelCounts.of(coded, labels).counts.sum(axis=0))
        index = LevelIndex(levels)
        counts = _zeros(labels.n_classes, int(index.offsets[-1]))
        count_pairs(recode(coded, index), index.offsets, labels.codes, labels.weights, counts)
        return cls(levels, counts)

    def merge(self, other: Self) -> Self:
        if self.levels == other.levels:
            return type(self)(self.levels, self.counts + other.counts)
        levels = unite(self.levels, other.levels)
        index = LevelIndex(levels)
        counts = _zeros(len(self.counts), int(index.offsets[-1]))
        for part in (self, other):
            slots = index.slots_of(part.levels)
            counts[:, slots[:, None], slots] += part.counts
        return type(self)(levels, counts)

    def among(self, positions: Integers, n_classes: int) -> Self:
        counts = _zeros(n_classes, self.counts.shape[1])
        counts[positions] = self.counts
        return type(self)(self.levels, counts)

    def renamed(self, names: Levels) -> Self:
        """As `LevelCounts.renamed`. No row has two levels of one column, so the diagonal holds."""
        if names == self.levels:
            return self
        levels, slots = distinct_levels(names)
        size = int(slot_offsets(levels)[-1])
        cells = (slots[:, None] * size + slots).ravel()
        counts = np.array([tally(cells, own.ravel(), size * size) for own in self.counts])
        return type(self)(levels, counts.reshape(-1, size, size))

    def without_rare(self) -> Self:
        """Return the counts of the other levels than the pool of rare ones."""
        levels, slots = slots_without_rare(self.levels)
        if levels == self.levels:
            return self
        return type(self)(levels, self.counts[:, slots[:, None], slots])

    def layout(self) -> object:
        check_levels(self.levels, self.counts.shape[1:2])
        if self.counts.shape[2:] != (slot_offsets(self.levels)[-1],):
            raise ValueError("the pair counts are not square")
        return len(self.levels)


def _zeros(n_classes: int, slots: int) -> Floats:
    remedy = "Leave out or group the columns with the most levels, or use the default model."
    check_budget(n_classes, slots, "levels and bins", remedy)
    return np.zeros((n_classes, slots, slots))
