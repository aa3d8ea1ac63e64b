"""Statistics that are weighted counts, in slots that the plan fixes or that a label names."""

from typing import Self

import numpy as np

from minrisk.base.arrays import Floats, Integers, tally
from minrisk.data.kernels.codes import count_codes, count_pairs
from minrisk.data.tables.columns import Codes, recode
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import (
    LevelIndex,
    Levels,
    distinct_levels,
    slot_offsets,
    slots_without_rare,
    union_of_levels,
)
from minrisk.models.summaries.summary import Statistic, check_budget, check_levels_budget


class SlotCounts(Statistic, frozen=True, tag="counts"):
    """The counts [classes, ...] in a layout that the plan fixes."""

    counts: Floats

    def merge(self, other: Self) -> Self:
        """Return the sum of both counts."""
        return type(self)(self.counts + other.counts)


class CountsAndSums(Statistic, frozen=True, tag="sums"):
    """Counts, and sums of either sign, both [classes, ...] in a layout that the plan fixes."""

    counts: Floats
    sums: Floats

    def merge(self, other: Self) -> Self:
        """Return the sum of both counts, and of both sums."""
        return type(self)(self.counts + other.counts, self.sums + other.sums)


class LevelCounts(Statistic, frozen=True, tag="levels"):
    """The counts [classes, slots] of categories, each with a slot for a gap and one a level."""

    levels: Levels
    counts: Floats

    @classmethod
    def of(cls, coded: Codes, labels: Labels) -> Self:
        """Return the counts of a batch's coded columns."""
        offsets = slot_offsets(coded.levels)
        check_levels_budget(labels.n_classes, int(offsets[-1]))
        counts = count_codes(coded.codes, offsets, labels.codes, labels.weights, labels.n_classes)
        return cls(coded.levels, counts)

    def merge(self, other: Self) -> Self:
        """Return the sum of both counts, over the levels that either has."""
        if self.levels == other.levels:
            return type(self)(self.levels, self.counts + other.counts)
        levels = union_of_levels(self.levels, other.levels)
        index = LevelIndex(levels)
        check_levels_budget(len(self.counts), int(index.offsets[-1]))
        counts = np.zeros((len(self.counts), index.offsets[-1]))
        for part in (self, other):
            counts[:, index.slots_of(part.levels)] += part.counts
        return type(self)(levels, counts)

    def among(self, positions: Integers, n_classes: int) -> Self:
        """Return the counts among more classes, unless that is over the budget."""
        check_levels_budget(n_classes, self.counts.shape[1])
        return super().among(positions, n_classes)

    def renamed(self, names: Levels) -> Self:
        """Return the counts under a new name for each level. Those of one name are added up."""
        if names == self.levels:
            return self
        levels, slots = distinct_levels(names)
        counts = np.zeros((len(self.counts), slot_offsets(levels)[-1]))
        np.add.at(counts.T, slots, self.counts.T)
        return type(self)(levels, counts)

    def tidy(self) -> Self:
        """Return the counts of only the levels that occur, in sorted order."""
        levels, slots = occurring_levels(self.levels, self.counts.sum(axis=0))
        return type(self)(levels, self.counts.take(slots, axis=1))

    def layout(self) -> object:
        """Return the number of columns, or raise ValueError if the counts fit no such levels."""
        check_levels(self.levels, self.counts.shape[1:])
        return len(self.levels)


def occurring_levels(levels: Levels, totals: Floats) -> tuple[Levels, Integers]:
    """Return the sorted levels that have any weight, and the slots that they and the gaps had."""
    kept_levels = []
    kept_slots = []
    occurs = (totals > 0).tolist()
    for labels, start in zip(levels, slot_offsets(levels).tolist()):
        pairs = sorted(
            (label, slot) for slot, label in enumerate(labels, start + 1) if occurs[slot]
        )
        kept_levels.append(tuple(label for label, _ in pairs))
        kept_slots += [start, *(slot for _, slot in pairs)]
    return tuple(kept_levels), np.array(kept_slots, np.int64)


def check_levels(levels: Levels, shape: tuple[int, ...]) -> None:
    """Raise ValueError if a level repeats, or if one class's counts have the wrong shape."""
    repeated = any(len(set(labels)) < len(labels) for labels in levels)
    if repeated or shape != (slot_offsets(levels)[-1],):
        raise ValueError("the counts do not fit the levels")


class PairCounts(Statistic, frozen=True, tag="pairs"):
    """The counts [classes, slots, slots] of each pair of levels, on and above the diagonal.

    The diagonal counts the single slots. The levels are sorted, and all of them occur.
    """

    levels: Levels
    counts: Floats

    @classmethod
    def of(cls, coded: Codes, labels: Labels) -> Self:
        """Return the pair counts of a batch's coded columns."""
        totals = LevelCounts.of(coded, labels).counts.sum(axis=0)
        levels, _ = occurring_levels(coded.levels, totals)
        index = LevelIndex(levels)
        counts = _empty_pair_counts(labels.n_classes, int(index.offsets[-1]))
        count_pairs(recode(coded, index), index.offsets, labels.codes, labels.weights, counts)
        return cls(levels, counts)

    def merge(self, other: Self) -> Self:
        """Return the sum of both counts, over the levels that either has."""
        if self.levels == other.levels:
            return type(self)(self.levels, self.counts + other.counts)
        levels = union_of_levels(self.levels, other.levels)
        index = LevelIndex(levels)
        counts = _empty_pair_counts(len(self.counts), int(index.offsets[-1]))
        for part in (self, other):
            slots = index.slots_of(part.levels)
            counts[:, slots[:, None], slots] += part.counts
        return type(self)(levels, counts)

    def among(self, positions: Integers, n_classes: int) -> Self:
        """Return the counts among more classes, unless that is over the budget."""
        counts = _empty_pair_counts(n_classes, self.counts.shape[1])
        counts[positions] = self.counts
        return type(self)(self.levels, counts)

    def renamed(self, names: Levels) -> Self:
        """Return the counts under a new name for each level. Those of one name are added up.

        No row has two levels of one column, so the diagonal stays true.
        """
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
        """Return the number of columns, or raise ValueError if the counts fit no such levels."""
        check_levels(self.levels, self.counts.shape[1:2])
        if self.counts.shape[2:] != (slot_offsets(self.levels)[-1],):
            raise ValueError("the pair counts are not square")
        return len(self.levels)


def _empty_pair_counts(n_classes: int, slots: int) -> Floats:
    """Return zeros [classes, slots, slots], unless they are over the budget."""
    remedy = "Leave out or group the columns with the most levels, or use the default model."
    check_budget(n_classes, slots, "levels and bins", remedy)
    return np.zeros((n_classes, slots, slots))
