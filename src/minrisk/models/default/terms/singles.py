"""One number at a time, in nested bins from coarse to fine."""

from collections.abc import Iterator

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.models.default.terms.tuning import Tuning
from minrisk.models.monotone import made_monotone

RESOLUTIONS = 6


class Single(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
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
                posterior = tuning.shrunk(pooled(counts, bins)[:, bins], posterior, strength)
                total += self.weights[resolution] * np.log(posterior / shares)
        return total


def pooled(counts: Floats, bins: Integers) -> Floats:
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
