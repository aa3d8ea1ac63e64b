"""Tree-augmented naive Bayes: which columns join the tree, and in which bins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, offsets_of, ratio, safe_log, tally
from minrisk.data.kernels.codes import add_lookups, bin_codes
from minrisk.data.tables.columns import Codes, codes_of, integer_levels, numbers_of, recode
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import LevelIndex, Levels, slot_offsets
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Table
from minrisk.models.factor import DrawSample, Factor, Smoothing
from minrisk.models.marginals import Marginals, marginal_of_bins, marginal_of_levels
from minrisk.models.model import Model
from minrisk.models.summaries.counts import LevelCounts, PairCounts
from minrisk.models.terms import Axis, TableTerm
from minrisk.models.textbook.lookup import smoothed_shares
from minrisk.models.textbook.naive import columns_of, plan_naive
from minrisk.models.textbook.tree_structure import ROOT, Edge, spanning_tree
from minrisk.models.transforms.bins import (
    Edges,
    check_edges,
    distinct_values,
    padded_edges,
    quantile_edges,
)


class Tree(Factor, frozen=True, tag="tree"):
    """The family of tree-augmented naive Bayes, which counts every pair of columns.

    A column of numbers has bin edges, and a column of categories has None.
    """

    edges: tuple[Edges | None, ...]

    def __post_init__(self) -> None:
        check_edges([cuts or () for cuts in self.edges], len(self.columns))

    def cells_per_class(self) -> int:
        return len(self.columns) ** 2

    def codes(self, batch: Table) -> Codes:
        binned = {j: cuts for j, cuts in enumerate(self.edges) if cuts is not None}
        named = [j for j, cuts in enumerate(self.edges) if cuts is None]
        if not binned:
            return codes_of(batch, self.columns)
        codes = np.empty((len(self.columns), batch.n_rows), np.int32)
        numbers = numbers_of(batch, tuple(self.columns[j] for j in binned))
        codes[list(binned)] = bin_codes(numbers, padded_edges(list(binned.values())))
        levels = {j: integer_levels(len(cuts) + 1) for j, cuts in binned.items()}
        if named:
            coded = codes_of(batch, tuple(self.columns[j] for j in named))
            codes[named] = coded.codes
            levels.update(zip(named, coded.levels))
        return Codes(codes, tuple(levels[j] for j in range(len(codes))))

    def summarise(self, batch: Table, labels: Labels) -> PairCounts:
        return PairCounts.of(self.codes(batch), labels)

    def marginals(self, statistic: PairCounts, total: float) -> Marginals:
        singles = statistic.counts.diagonal(axis1=1, axis2=2).sum(axis=0)
        counts, spreads = np.split(singles, slot_offsets(statistic.levels)[1:-1]), Marginals()
        for column, edges, levels, own in zip(self.columns, self.edges, statistic.levels, counts):
            if edges is None:
                spreads.append(marginal_of_levels(column, levels, own))
            else:
                codes = np.array([-1, *map(int, levels)]) + 1
                spreads.append(marginal_of_bins(column, edges, tally(codes, own, len(edges) + 2)))
        return spreads

    def estimate(self, statistic: PairCounts, smoothing: Smoothing) -> "TreeDensity":
        statistic = statistic.without_rare()
        index, counts = LevelIndex(statistic.levels, aliases=True), statistic.counts
        slots = [slice(start + 1, stop) for start, stop in zip(index.offsets, index.offsets[1:])]
        singles = counts.diagonal(axis1=1, axis2=2)
        nodes = []
        for edge in spanning_tree(statistic):
            child, parent = slots[edge.child], slots[edge.parent]
            naive = smoothed_shares(singles[:, None, child], smoothing.alpha)
            given_parent = naive
            # A constant parent says nothing, and would only undo some of the smoothing.
            if edge.parent != ROOT and len(statistic.levels[edge.parent]) > 1:
                joint = counts[:, parent, child] + counts[:, child, parent].swapaxes(1, 2)
                strength = smoothing.alpha * naive.shape[2]
                totals = joint.sum(axis=2, keepdims=True) + strength
                given_parent = ratio(joint + strength * naive, totals, otherwise=naive)
            logs = np.pad(safe_log(given_parent), ((0, 0), (1, 0), (1, 0)))
            nodes.append(Node(edge, logs, safe_log(naive[:, 0])))
        return TreeDensity(self, statistic.levels, index, nodes)


@dataclass(frozen=True, eq=False)
class Node:
    """One column of the tree, with the edge from its parent.

    logs[class, parent's code, own code] is log p(own | parent), and 0 if either is missing.
    """

    edge: Edge
    logs: Floats
    naive: Floats


@dataclass(frozen=True, eq=False)
class TreeDensity:
    """A fitted tree. Its nodes come parents first."""

    factor: Tree
    levels: Levels
    index: LevelIndex
    nodes: list[Node]

    def terms(self) -> Iterator[TableTerm]:
        for node in self.nodes:
            ends = [j for j in (node.edge.parent, node.edge.child) if j != ROOT]
            logs = node.logs[:, 1:, 1:]
            cells = 1 + np.argwhere(np.ones(logs.shape[1:]))[:, -len(ends) :]
            axes = tuple(map(self._axis, ends))
            yield TableTerm(axes, cells, logs.reshape(len(logs), -1), "sum out")

    def _axis(self, position: int) -> Axis:
        """One column as a term sees it. A bin that had no rows is like an unseen level."""
        column, edges = self.factor.columns[position], self.factor.edges[position]
        known = self.levels[position]
        if edges is None:
            return Axis(column, None, known, np.append(np.arange(len(known) + 1), 0))
        slots = LevelIndex((known,)).slots_of((integer_levels(len(edges) + 1),))
        return Axis(column, edges, slots=np.maximum(slots, 0))

    def add_to(self, batch: Table, scores: Floats) -> None:
        codes = self._codes(batch)
        if not self.nodes:
            return
        cells = np.empty((len(self.nodes), batch.n_rows), np.int32)
        for cell, node in zip(cells, self.nodes):
            np.multiply(codes[node.edge.parent], node.logs.shape[2], out=cell)
            cell += codes[node.edge.child]
        tables = [node.logs.reshape(len(scores), -1) for node in self.nodes]
        offsets = offsets_of([table.shape[1] for table in tables])
        add_lookups(cells, offsets, np.hstack(tables), scores)
        self._sum_out(codes, scores)

    def by_column(self, batch: Table) -> Floats:
        """Each column's share of the log density, [classes, n, columns].

        Each column gets log p(value | parent). Those whose parent is missing get their naive
        evidence, and share evenly what summing out the gaps adds to that.
        """
        codes = self._codes(batch)
        n_classes = len(self.nodes[0].logs) if self.nodes else 1
        shares = np.zeros((n_classes, batch.n_rows, len(self.factor.columns)))
        orphans = np.zeros(shares.shape[1:], bool)
        rest = np.zeros(shares.shape[:2])
        self._sum_out(codes, rest)
        for node in self.nodes:
            above, own = codes[node.edge.parent], codes[node.edge.child]
            orphans[:, node.edge.child] = (above == 0) & (own > 0)
            naive = node.naive[:, own - 1] * orphans[:, node.edge.child]
            shares[:, :, node.edge.child] = node.logs[:, above, own] + naive
            rest -= naive
        return shares + ratio(rest, orphans.sum(axis=1))[:, :, None] * orphans

    def _codes(self, batch: Table) -> Integers:
        """Our codes, and a last row of ones: the root's parent, which is never missing."""
        codes = recode(self.factor.codes(batch), self.index)
        return np.vstack([codes, np.ones((1, batch.n_rows), np.int32)])

    def _sum_out(self, codes: Integers, scores: Floats) -> None:
        """Add every edge that touches a missing value, by passing sums from the leaves up."""
        if codes.all():
            return
        gaps = [np.flatnonzero(column == 0) for column in codes]
        below: dict[int, Floats] = {}  # log p(what is seen under a gap | its value): [C, gaps, K]
        for node in reversed(self.nodes):
            parent, child = node.edge.parent, node.edge.child
            rows, parent_rows = gaps[child], gaps[parent]
            if len(parent_rows):
                seen = node.logs[:, 1:, codes[child, parent_rows]].swapaxes(1, 2)
                below[parent] = below[parent] + seen if parent in below else seen.copy()
            if child not in below:  # a missing leaf sums to 1
                continue
            belief = below.pop(child)
            top = belief.max(axis=2, keepdims=True)
            given_parent = np.exp(node.logs[:, 1:, 1:]).swapaxes(1, 2)
            message = top + safe_log(np.exp(belief - top) @ given_parent)
            above = codes[parent, rows]
            known = np.flatnonzero(above)
            scores[:, rows[known]] += message[:, known, above[known] - 1]
            if len(known) < len(rows):
                shared_gaps = np.searchsorted(parent_rows, rows[above == 0])
                below[parent][:, shared_gaps] += message[:, above == 0]


# Mutual information favours columns of many levels, whose pairs are mostly noise.
MOST_LEVELS = 100
FEWEST_BINS, MOST_BINS = 4, 16


def plan_tree(table: Table, kinds: tuple[str, ...], sample: DrawSample) -> list[Factor]:
    edges: dict[int, Edges | None] = dict.fromkeys(columns_of(kinds, ["bernoulli"]), (0.0,))
    edges |= {column: _edges(sample(), column) for column in columns_of(kinds, ["gaussian"])}
    if categories := columns_of(kinds, ["categorical"]):
        levels = _count_levels(table, categories)
        edges |= {column: None for column, count in zip(categories, levels) if count <= MOST_LEVELS}
    columns = tuple(sorted(edges))
    tree: list[Factor] = [Tree(columns, tuple(edges[j] for j in columns))] if columns else []
    return tree + plan_naive(kinds, sample, without=columns)


def tree_edges(model: Model) -> list[tuple[str | int, str | int, float]]:
    """Each edge's parent, child and strength, parents first."""
    keys = model.plan.keys
    return [
        (
            keys[tree.factor.columns[edge.parent]],
            keys[tree.factor.columns[edge.child]],
            edge.strength,
        )
        for tree in model.densities
        if isinstance(tree, TreeDensity)
        for edge in (node.edge for node in tree.nodes)
        if edge.parent != ROOT
    ]


def _edges(sample: Sample, column: int) -> Edges:
    """A bin for each of a few values; else about the cube root of a class's rows in bins."""
    distinct, weights = distinct_values(
        numbers_of(sample.table, (column,))[:, 0], sample.represents
    )
    if len(distinct) < 2:  # later rows can at least be told to lie below, at or above this value
        value = float(distinct[0]) if len(distinct) else 0.0
        return float(np.nextafter(value, -np.inf)), value
    rows = max(weights.sum(), len(distinct)) / sample.labels.n_classes
    bins = MOST_BINS if len(distinct) <= MOST_BINS else 2 * round(rows ** (1 / 3) / 2)
    return tuple(quantile_edges(distinct, weights, min(max(bins, FEWEST_BINS), MOST_BINS)).tolist())


def _count_levels(table: Table, columns: tuple[int, ...]) -> list[int]:
    total = None
    for rows in table.batches(len(columns)):
        coded = codes_of(table[rows], columns)
        counts = LevelCounts.of(coded, Labels((0,), np.zeros(coded.codes.shape[1], np.int32)))
        total = counts if total is None else total.merge(counts)
    return [len(labels) for labels in total.tidy().levels] if total else []
