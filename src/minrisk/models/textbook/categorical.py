"""Additive smoothing: p(level | class) = (n_level + alpha) / (n + alpha * levels)."""

from functools import partial
from itertools import pairwise

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.runtime.engine import is_large_job
from minrisk.data.kernels.codes import count_four, count_integers, in_fours
from minrisk.data.tables.columns import codes_of, has_long_columns, integer_levels, native_type
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import LevelIndex, Levels, slot_offsets, slots_without_rare
from minrisk.data.tables.table import Columns, Table
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals, marginal_of_levels
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.terms import Axis
from minrisk.models.textbook.lookup import Located, Lookup, log_table, smoothed_shares

_FEW_LEVELS = 16  # whole numbers under this are counted directly, with a slot for each


class Categorical(Factor, frozen=True, tag="categorical"):
    """The family of categories: a smoothed share for each level in each class."""

    def summarise(self, batch: Table, labels: Labels) -> LevelCounts:
        """Return the weight of each level in each class."""
        count = _count_columns if has_long_columns(batch) else _count_rows
        counts = count(batch, self.columns, labels)
        if counts is None:
            return LevelCounts.of(codes_of(batch, self.columns), labels)
        levels = (integer_levels(_FEW_LEVELS),) * len(self.columns)
        return LevelCounts(levels, counts.reshape(len(counts), -1))

    def estimate(self, statistic: LevelCounts, smoothing: Smoothing) -> Lookup:
        """Return the table of each level's smoothed log share in each class."""
        shares = [
            smoothed_shares(statistic.counts[:, start + 1 : stop], smoothing.alpha)
            for start, stop in pairwise(slot_offsets(statistic.levels))
        ]
        return self._lookup(statistic.levels, log_table(shares))

    def marginals(self, statistic: LevelCounts, total: float) -> Marginals:
        """Return the weight of each column's levels over all classes."""
        counts = np.split(statistic.counts.sum(axis=0), slot_offsets(statistic.levels)[1:-1])
        return list(map(marginal_of_levels, self.columns, statistic.levels, counts))

    def _lookup(self, levels: Levels, table: Floats) -> Lookup:
        """Return the density for table[classes, slots], in which rare levels count as unseen."""
        levels, slots = slots_without_rare(levels)
        table = table.take(slots, axis=1)
        index = LevelIndex(levels, aliases=True)
        return Lookup(
            axes=[Axis(column, levels=known) for column, known in zip(self.columns, levels)],
            table=np.pad(table, ((0, 0), (0, 1))),
            locate=partial(self._locate, index),
        )

    def _locate(self, index: LevelIndex, table: Floats, batch: Table) -> Located:
        """Return the batch's own codes, their offsets, and the table in those codes."""
        # Moving the table to the batch's codes is far less work than the other way round.
        coded = codes_of(batch, self.columns)
        slots = index.slots_of(coded.levels)  # UNSEEN finds the zeros at the table's end
        return coded.codes, slot_offsets(coded.levels), table.take(slots, axis=1)


def _count_rows(batch: Table, columns: Columns, labels: Labels) -> Floats | None:
    """Return the counts [classes, d, slots] of a matrix of small whole numbers, or else None."""
    if len(columns) != batch.n_columns or not is_large_job():
        return None
    cells = batch.cells
    if not (isinstance(cells, np.ndarray) and cells.flags.c_contiguous):
        return None
    counts = np.zeros((labels.n_classes, len(columns), _FEW_LEVELS + 1))
    values: Array = np.asarray(cells, native_type(cells))
    return counts if count_integers(values, labels.codes, labels.weights, counts) else None


def _count_columns(batch: Table, columns: Columns, labels: Labels) -> Floats | None:
    """Return what `_count_rows` does, for a batch whose columns lie apart."""
    arrays = [each for each in map(batch.column, columns) if isinstance(each, np.ndarray)]
    if len(arrays) < len(columns):
        return None
    types = set(map(native_type, arrays))
    common = types.pop() if len(types) == 1 else np.float64
    fours = in_fours(np.ascontiguousarray(each, common) for each in arrays)
    counts = np.zeros((len(fours), labels.n_classes, 4, _FEW_LEVELS + 1))
    weights = labels.weights
    if all(count_four(four, labels.codes, weights, own) for four, own in zip(fours, counts)):
        return np.hstack(list(counts))[:, : len(columns)]
    return None
