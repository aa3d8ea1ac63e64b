"""The bounded sample that a plan is learnt on.

Rows are chosen and ordered by a hash of their content, and equal rows become one with their
summed weight. So neither the order of the rows, nor giving a weight in place of repeats, changes
the sample.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.kernels.hashes import hash_rows, salt_of, scramble
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.groups import hash_texts
from minrisk.data.tables.joining import joined_labels, joined_tables
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Columns, Sparse, Strings, Table

PLAN_ROWS = 100_000
MOSTLY_DISTINCT = 0.8  # with a smaller share of distinct rows, equal ones are separate cases


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct rows in a random order, a group's together. `labels` has their own weights."""

    table: Table
    labels: Labels
    represents: Floats
    """The weight that each row stands for in the whole table."""
    distinct_rows: int
    """How many the whole table has."""
    cases: Floats
    """How many cases each row is. Whole weights count cases. Any others only say what a case is
    worth, so this is then the effective number of equal rows, (sum w)^2 / sum w^2."""
    contents: Array
    """A hash of each row's cells, which rows that differ only in label or group share."""

    @property
    def holders(self) -> Floats:
        """How many people each row is: its copies are one, unless equal rows are usual."""
        are_copies = self.table.n_rows >= MOSTLY_DISTINCT * self.cases.sum()
        if are_copies or self.labels.groups is not None:
            return np.ones(len(self.cases))
        return self.cases

    def grouped(self, groups: Array | None) -> "Sample":
        """The same rows in these groups."""
        if groups is None:
            return self
        order = np.argsort(groups, kind="stable")
        labels = replace(self.labels, groups=groups)[order]
        rest = self.cases[order], self.contents[order]
        return Sample(self.table[order], labels, self.represents[order], self.distinct_rows, *rest)


def draw_sample(
    table: Table, labels: Labels, columns: Columns, most: int = PLAN_ROWS, seed: int = 0
) -> Sample:
    """At most about `most` rows, told apart by `columns`. Rare classes are kept whole."""
    contents, hashes = hash_contents(table, labels, columns, seed)
    order = np.argsort(hashes)
    hashes = hashes[order]
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    rows, weights = order[starts], np.add.reduceat(labels.weights[order], starts)
    represents = cases = weights
    if (labels.weights != np.floor(labels.weights)).any():
        parts = ratio(labels.weights[order], np.repeat(weights, np.diff(starts, append=len(order))))
        cases = ratio(1.0, np.add.reduceat(parts**2, starts), 1.0)
    times = None if labels.times is None else np.maximum.reduceat(labels.times[order], starts)
    growth = labels.growth()
    sizes = np.rint(np.bincount(labels.codes[rows], minlength=len(growth)) * growth).astype(
        np.int64
    )
    if len(rows) > most:
        luck = (scramble(hashes[starts]) + 1.0) / 2.0**64
        kept, represents = _thin(labels.codes[rows], weights, luck, sizes, most)
        rows, weights, cases = rows[kept], weights[kept], cases[kept]
        times = None if times is None else times[kept]
    own = Labels(labels.classes, labels.codes[rows], weights, times=times)
    represents = represents * growth[own.codes]
    sample = Sample(table[rows], own, represents, int(sizes.sum()), cases, contents[rows])
    return sample.grouped(
        None if labels.groups is None else scramble(labels.groups[rows] + np.uint64(seed))
    )


def columns_by_name(table: Table, columns: Columns) -> Columns:
    """The columns in an order that every part of a table agrees on, however it is laid out."""
    return tuple(sorted(columns, key=table.names.__getitem__)) if table.names else columns


def columns_by_content(sample: Sample, columns: Columns) -> Columns:
    """The columns in an order that rests on their cells alone. Twins keep the order given."""
    classes = hash_texts([label_of(label) for label in sample.labels.classes])[sample.labels.codes]

    def mark(column: int) -> int:
        return int(scramble(hash_cells(sample.table, (column,)) + classes).sum())

    return tuple(sorted(columns, key=mark))


def hash_contents(table: Table, labels: Labels, columns: Columns, seed: int) -> tuple[Array, Array]:
    """Of each row's cells; and of those with its label, its group and the seed."""
    salt = scramble(np.array([seed], np.uint64))
    by_class = hash_texts([label_of(label) for label in labels.classes])
    contents = hash_cells(table, columns)
    salt = salt if labels.groups is None else salt + labels.groups
    return contents, scramble(contents + by_class[labels.codes] + salt)


def _thin(
    codes: Integers, weights: Floats, luck: Floats, sizes: Integers, most: int
) -> tuple[Integers, Floats]:
    """Priority sampling in each class: heavy rows stay, and totals are unbiased."""
    held = np.bincount(codes, minlength=len(sizes))
    # Half the room is shared evenly among the classes, and the rest by size.
    floor = np.minimum(sizes, max(most // (2 * len(sizes)), 1))
    quotas = floor + (sizes - floor) * max(most - floor.sum(), 0) // max((sizes - floor).sum(), 1)
    priority = weights / luck
    bar = np.zeros(len(sizes))
    for label in np.flatnonzero(held > quotas):
        dropped = held[label] - quotas[label]
        bar[label] = np.partition(priority[codes == label], dropped - 1)[dropped - 1]
    kept = np.flatnonzero(priority > bar[codes])
    represents = np.maximum(weights[kept], bar[codes[kept]])
    totals, sampled = np.bincount(codes, weights), np.bincount(codes[kept], represents)
    return kept, represents * totals[codes[kept]] / sampled[codes[kept]]


def _bits(values: Array) -> Array:
    """Equal numbers have equal bits here, including every NaN and both zeros."""
    return np.asarray(np.fmin(values + 0.0, np.inf).view(np.uint64))


def hash_cells(table: Table, columns: Columns) -> Array:
    """Return a hash of each row's cells in these columns, whose order counts."""
    hashes = np.zeros(table.n_rows, np.uint64)
    if isinstance(table.cells, Sparse):
        whole = len(columns) == table.n_columns
        rows = table.cells if whole else table.cells.select(tuple(sorted(columns)))
        cells = scramble(_bits(rows.values.astype(np.float64)) + salt_of(rows.columns))
        running = np.cumsum(np.append(np.uint64(0), cells * (rows.values != 0)), dtype=np.uint64)
        return np.diff(running[rows.starts])
    salts = salt_of(np.arange(len(columns)))
    numeric = []
    for position, column in sorted(enumerate(columns), key=lambda each: each[1]):
        if isinstance(values := table.column(column), Strings):
            by_level = np.append(hash_texts(values.levels), np.uint64(0))
            hashes += scramble(by_level + salts[position])[values.codes]
        else:
            numeric.append(position)
    chosen = tuple(columns[position] for position in numeric)

    def hash_batch(rows: slice) -> Array:
        return hash_rows(_bits(numbers_of(table[rows], chosen)), salts[numeric])

    with job_of(table.size):
        parts = list(map_in_order(hash_batch, table.batches(4 * len(chosen))))
    return np.asarray(hashes + np.concatenate(parts))


_MOST_CELLS, _FEWEST_ROWS = 4_000_000, 4000


@dataclass(frozen=True, eq=False)
class _Shard:
    table: Table
    labels: Labels
    luck: Array


@dataclass(frozen=True, eq=False)
class Reservoir:
    """`totals` is each class's weight in all the rows that were offered."""

    shards: tuple[_Shard, ...]
    totals: Counter[Label]

    @classmethod
    def of(cls, table: Table, labels: Labels, columns: Columns, seed: int) -> "Reservoir":
        if not table.n_rows:
            return cls((), Counter())
        luck = scramble(hash_contents(table, labels, columns_by_name(table, columns), seed)[1])
        totals = Counter(dict(zip(labels.classes, labels.totals().tolist())))
        return cls((_Shard(table, labels, luck),), totals)._bounded()

    def merge(self, other: "Reservoir") -> "Reservoir":
        return Reservoir(self.shards + other.shards, self.totals + other.totals)._bounded()

    def rows(self) -> tuple[Table, Labels]:
        """Distinct rows, whose labels know the totals that they stand for."""
        shard = _luckiest(self.shards)
        whole = np.array([self.totals[label] for label in shard.labels.classes], np.float64)
        return shard.table, replace(shard.labels, whole_totals=whole)

    def _bounded(self) -> "Reservoir":
        rows = sum(shard.table.n_rows for shard in self.shards)
        if not rows or rows <= 2.5 * reservoir_capacity(self.shards[0].table):
            return self
        return Reservoir((_luckiest(self.shards),), self.totals)


def reservoir_capacity(table: Table) -> int:
    return min(max(_MOST_CELLS // table.n_columns, _FEWEST_ROWS), PLAN_ROWS)


def _luckiest(shards: Sequence[_Shard]) -> _Shard:
    """The luckiest of all, with a margin for chance; and of each class, so that none is lost."""
    labels = joined_labels([shard.labels for shard in shards])
    every = np.concatenate([shard.luck for shard in shards])
    luck, first, copy_of = np.unique(every, return_index=True, return_inverse=True)
    codes, room = labels.codes[first], reservoir_capacity(shards[0].table)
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
    named, room = columns_by_name(table, columns), reservoir_capacity(table)
    if table.n_rows > room and len(np.unique(hash_contents(table, labels, named, seed)[1])) > room:
        return named
    return columns_by_content(draw_sample(table, labels, named, room, seed), named)
