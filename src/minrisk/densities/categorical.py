"""Additive smoothing: p(level | class) = (n_level + alpha) / (n + alpha * levels)."""

from functools import partial
from itertools import pairwise

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.densities.factor import Factor, Smoothing
from minrisk.densities.lookup import Lookup, log_table, smoothed_shares
from minrisk.kernels.codes import count_integers
from minrisk.kernels.engine import is_large_job
from minrisk.summaries.counts import LevelCounts
from minrisk.tables.labels import Labels
from minrisk.tables.levels import LevelIndex, slot_offsets
from minrisk.tables.table import Table
from minrisk.tables.views import codes_of, integer_levels, native_type

_FEW_LEVELS = 16


class Categorical(Factor, frozen=True, tag="categorical"):
    def summarise(self, batch: Table, labels: Labels) -> LevelCounts:
        cells, d = batch.cells, len(self.columns)
        whole = d == batch.n_columns and is_large_job()
        if isinstance(cells, np.ndarray) and cells.flags.c_contiguous and whole:
            # Counting a matrix of a few levels as it lies spares turning it into codes.
            counts = np.zeros((labels.n_classes, d, _FEW_LEVELS + 1))
            if count_integers(
                np.asarray(cells, native_type(cells)), labels.codes, labels.weights, counts
            ):
                return LevelCounts(
                    (integer_levels(_FEW_LEVELS),) * d, counts.reshape(len(counts), -1)
                )
        return LevelCounts.of(codes_of(batch, self.columns), labels)

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Lookup:
        index = LevelIndex(statistic.levels, aliases=True)
        table = log_table(
            [
                smoothed_shares(statistic.counts[:, start + 1 : stop], smoothing.alpha)
                for start, stop in pairwise(index.offsets)
            ]
        )
        return Lookup(partial(self._locate, index, np.pad(table, ((0, 0), (0, 1)))))

    def _locate(
        self, index: LevelIndex, table: Floats, batch: Table
    ) -> tuple[Integers, Integers, Floats]:
        # Moving the table to the batch's codes is far less work than the other way round.
        coded = codes_of(batch, self.columns)
        slots = index.slots_of(coded.levels)  # UNSEEN finds the zeros at the table's end
        return coded.codes, slot_offsets(coded.levels), table.take(slots, axis=1)
