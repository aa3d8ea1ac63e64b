"""One category column at a time, with every level, however many and however late."""

import msgspec
import numpy as np

from minrisk.data.tables.levels import slot_offsets
from minrisk.models.default.terms.tuning import Tuning
from minrisk.models.densities.categorical import Categorical
from minrisk.models.densities.factor import Smoothing
from minrisk.models.densities.lookup import Lookup
from minrisk.models.summaries.counts import LevelCounts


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
        evidence = np.log(tuning.shrunk(counts, shares, tuning.strength * self.unit) / shares)
        return self._lookup(statistic.levels, evidence * np.repeat(self.weights, np.diff(offsets)))
