"""One category column at a time, with every level, however many and however late."""

from functools import partial

import numpy as np

from minrisk.densities.categorical import Categorical
from minrisk.densities.factor import Smoothing
from minrisk.densities.lookup import Lookup
from minrisk.densities.weighted.shrinking import STRENGTH, class_shares, shrunk
from minrisk.summaries.counts import LevelCounts
from minrisk.tables.levels import LevelIndex


class WeightedCategories(Categorical, frozen=True, tag="weighted-categories"):
    unit: float
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.columns) or not self.unit > 0:
            raise ValueError("the weights do not fit the columns")

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Lookup:
        index, counts = LevelIndex(statistic.levels, aliases=True), statistic.counts
        shares = class_shares(counts[:, : index.offsets[1]].sum(axis=1))
        evidence = np.log(shrunk(counts, shares, STRENGTH * self.unit) / shares)
        table = evidence * np.repeat(self.weights, np.diff(index.offsets))
        return Lookup(partial(self._locate, index, np.pad(table, ((0, 0), (0, 1)))))
