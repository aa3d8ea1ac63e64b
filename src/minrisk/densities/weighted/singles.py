"""One number at a time, in nested bins from coarse to fine."""

from collections.abc import Iterator

import msgspec
import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.densities.weighted.shrinking import FINE_STRENGTH, STRENGTH, class_shares, shrunk

RESOLUTIONS = 6


class Single(msgspec.Struct, frozen=True):
    """`depths[k]` is the first resolution that cuts at edge k. Each resolution has a weight."""

    depths: tuple[int, ...]
    weights: tuple[float, ...] = (0.0,) * RESOLUTIONS

    def __post_init__(self) -> None:
        if len(self.weights) != RESOLUTIONS or not set(self.depths) <= set(range(RESOLUTIONS)):
            raise ValueError("a column's resolutions are out of range")

    def views(self) -> Iterator[tuple[int, Integers, float]]:
        """Each resolution that adds a cut, its bin for each code, and how hard it is shrunk."""
        depths = np.array((0, *self.depths))  # missing values always have a bin of their own
        for resolution in sorted({0, *self.depths}):
            bins = np.zeros(len(depths) + 1, np.int32)
            np.cumsum(depths <= resolution, out=bins[1:])
            yield resolution, bins, FINE_STRENGTH if resolution else STRENGTH

    def evidence(self, counts: Floats, unit: float) -> Floats:
        """The weighted sum of log(p(class | bin) / p(class)) for each code: [classes, codes]."""
        total = np.zeros_like(counts)
        if any(self.weights):
            posterior = shares = class_shares(counts.sum(axis=1))
            for resolution, bins, strength in self.views():
                posterior = shrunk(pooled(counts, bins)[:, bins], posterior, strength * unit)
                total += self.weights[resolution] * np.log(posterior / shares)
        return total


def pooled(counts: Floats, bins: Integers) -> Floats:
    """Counts by code, summed over runs of the same bin."""
    return np.add.reduceat(counts, np.flatnonzero(np.diff(bins, prepend=-1)), axis=1)
