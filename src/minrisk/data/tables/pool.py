"""The rows that a plan's sample could be drawn from, gathered part by part in bounded memory.

A row's luck is a hash of its content, so the luckiest rows of the whole are among the luckiest of
its parts, however it was cut. `draw_sample` goes by the same luck.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Array
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.joining import joined_labels, joined_tables
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.sample import PLAN_ROWS, by_content, by_name, draw_sample, hash_contents
from minrisk.data.tables.sparse import Sparse
from minrisk.data.tables.table import Columns, Table

_MOST_CELLS, _FEWEST_ROWS = 4_000_000, 4000


@dataclass(frozen=True, eq=False)
class _Shard:
    table: Table
    labels: Labels
    luck: Array


@dataclass(frozen=True, eq=False)
class Pool:
    """`totals` is each class's weight in all the rows that were offered."""

    shards: tuple[_Shard, ...]
    totals: Counter[Label]

    @classmethod
    def of(cls, table: Table, labels: Labels, columns: Columns, seed: int) -> "Pool":
        if not table.n_rows:
            return cls((), Counter())
        luck = scramble(hash_contents(table, labels, by_name(table, columns), seed)[1])
        totals = Counter(dict(zip(labels.classes, labels.totals().tolist())))
        return cls((_Shard(table, labels, luck),), totals)._bounded()

    def merge(self, other: "Pool") -> "Pool":
        return Pool(self.shards + other.shards, self.totals + other.totals)._bounded()

    def rows(self) -> tuple[Table, Labels]:
        """Distinct rows, whose labels know the totals that they stand for."""
        shard = _luckiest(self.shards)
        whole = np.array([self.totals[label] for label in shard.labels.classes], np.float64)
        return shard.table, replace(shard.labels, whole_totals=whole)

    def _bounded(self) -> "Pool":
        rows = sum(shard.table.n_rows for shard in self.shards)
        if not rows or rows <= 2.5 * room_for(self.shards[0].table):
            return self
        return Pool((_luckiest(self.shards),), self.totals)


def room_for(table: Table) -> int:
    return min(max(_MOST_CELLS // table.n_columns, _FEWEST_ROWS), PLAN_ROWS)


def _luckiest(shards: Sequence[_Shard]) -> _Shard:
    """The luckiest of all, with a margin for chance; and of each class, so that none is lost."""
    labels = joined_labels([shard.labels for shard in shards])
    every = np.concatenate([shard.luck for shard in shards])
    luck, first, copy_of = np.unique(every, return_index=True, return_inverse=True)
    codes, room = labels.codes[first], room_for(shards[0].table)
    by_class = np.argsort(codes, kind="stable")
    rank = np.empty(len(luck), np.int64)
    rank[by_class] = np.arange(len(luck)) - np.searchsorted(codes[by_class], codes[by_class])
    kept = np.flatnonzero((np.arange(len(luck)) < 1.1 * room) | (rank <= room // labels.n_classes))
    kept = kept[np.argsort(first[kept])]
    starts = np.cumsum([0, *(len(shard.luck) for shard in shards)])
    runs = np.split(first[kept], np.searchsorted(first[kept], starts[1:-1]))
    table = joined_tables([s.table[rows - start] for s, rows, start in zip(shards, runs, starts)])
    weights = np.bincount(copy_of, labels.weights)[kept].astype(np.float64)
    return _Shard(table, replace(labels[first[kept]], given_weights=weights), luck[kept])


def learning_order(table: Table, labels: Labels, columns: Columns, seed: int) -> Columns:
    """Ties and luck go by this order, so that the table's own changes nothing.

    Of a table too long to pool whole, the rows have already been chosen by the columns' names.
    """
    if isinstance(table.cells, Sparse):
        return columns
    named, room = by_name(table, columns), room_for(table)
    if table.n_rows > room and len(np.unique(hash_contents(table, labels, named, seed)[1])) > room:
        return named
    return by_content(draw_sample(table, labels, named, room, seed), named)
