"""One category column at a time, with every level, however many and however late."""

from collections.abc import Iterator

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.data.tables.levels import slot_offsets
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.factor import Smoothing
from minrisk.models.monotone import made_monotone
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.textbook.categorical import Categorical
from minrisk.models.textbook.lookup import Lookup

RESOLUTIONS = 6


class NestedBins(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`depths[k]` is the first resolution that cuts at edge k. Each resolution has a weight."""

    depths: tuple[int, ...]
    weights: tuple[float, ...] = (0.0,) * RESOLUTIONS

    def __post_init__(self) -> None:
        if len(self.weights) != RESOLUTIONS or not set(self.depths) <= set(range(RESOLUTIONS)):
            raise ValueError("a column's resolutions are out of range")

    def binnings(self) -> Iterator[tuple[int, Integers]]:
        """Each resolution that adds a cut, and its bin for each code."""
        depths = np.array((0, *self.depths))  # missing values always have a bin of their own
        for resolution in sorted({0, *self.depths}):
            bins = np.zeros(len(depths) + 1, np.int32)
            np.cumsum(depths <= resolution, out=bins[1:])
            yield resolution, bins

    def evidence(self, counts: Floats, unit: float, tuning: Tuning) -> Floats:
        """The weighted sum of log(p(class | bin) / p(class)) for each code: [classes, codes]."""
        total = np.zeros_like(counts)
        if any(self.weights):
            posterior = shares = tuning.class_shares(counts.sum(axis=1))
            for resolution, bins in self.binnings():
                strength = tuning.strength_at(resolution) * unit
                posterior = tuning.smoothed_posterior(
                    sum_by_bin(counts, bins)[:, bins], posterior, strength
                )
                total += self.weights[resolution] * np.log(posterior / shares)
        return total


def sum_by_bin(counts: Floats, bins: Integers) -> Floats:
    """Counts by code, summed over runs of the same bin."""
    return np.add.reduceat(counts, np.flatnonzero(np.diff(bins, prepend=-1)), axis=1)


class Trend(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A monotone number, by its position in the coding, and the sign of the second class's way.

    It has no place in a block, so `weight` times a smooth score for each code stands in for that.
    """

    column: int
    sign: int
    scores: tuple[float, ...]
    weight: float

    def held(self, evidence: Floats, counts: Floats) -> Floats:
        """The column's whole evidence [2, codes], with the trend, and monotone."""
        log_odds = evidence[1] - evidence[0] + self.weight * np.array(self.scores)
        log_odds = made_monotone(log_odds, counts.sum(axis=0), self.sign)
        return np.stack([np.zeros(len(log_odds)), log_odds])


class WeightedCategories(Categorical, frozen=True, tag="weighted-categories"):
    unit: float
    weights: tuple[float, ...]
    tuning: Tuning = Tuning()

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.columns) or not self.unit > 0:
            raise ValueError("the weights do not fit the columns")

    def scaled(self, share: float) -> "WeightedCategories":
        return msgspec.structs.replace(self, weights=tuple(share * w for w in self.weights))

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Lookup:
        offsets, counts, tuning = slot_offsets(statistic.levels), statistic.counts, self.tuning
        shares = tuning.class_shares(counts[:, : offsets[1]].sum(axis=1))
        evidence = np.log(
            tuning.smoothed_posterior(counts, shares, tuning.strength * self.unit) / shares
        )
        return self._lookup(statistic.levels, evidence * np.repeat(self.weights, np.diff(offsets)))
