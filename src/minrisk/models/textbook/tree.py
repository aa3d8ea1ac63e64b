"""Tree-augmented naive Bayes, in which each column depends on the class and on one other column."""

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
from minrisk.models.transforms.bins import (
    Edges,
    check_edges,
    distinct_values,
    padded_edges,
    quantile_edges,
)

ROOT = -1
"""The parent of the tree's first column."""

# Strengths in nats that agree to this many decimals are tied.
_STRENGTH_DECIMALS = 10

# A category with more levels stays out of the tree: mutual information would favour its noise.
MOST_LEVELS = 100
# A column of many numbers is cut into a number of bins in this range.
FEWEST_BINS = 4
MOST_BINS = 16


@dataclass(frozen=True)
class Edge:
    """A link from a parent column to its child, both by position among the tree's columns.

    Its `strength` is I(parent; child | class) in nats.
    """

    parent: int
    child: int
    strength: float


def mutual_information(pairs: PairCounts) -> Floats:
    """Return I(column j; column k | class) at [j, k], each over the rows that have both."""
    starts = slot_offsets(pairs.levels)[:-1]

    def by_column(cells: Floats, *axes: int) -> Floats:
        for axis in axes:
            cells = np.add.reduceat(cells, starts, axis)
        return cells

    def n_log_n(cells: Floats) -> Floats:
        return cells * safe_log(cells)

    information, rows = np.zeros((2, len(starts), len(starts)))
    for counts in pairs.counts:
        joint = counts.copy()
        joint[starts] = joint[:, starts] = 0.0  # missing values
        first = by_column(joint, 1)
        second = by_column(joint, 0)
        both = by_column(joint, 0, 1)
        information += by_column(n_log_n(joint), 0, 1) + n_log_n(both)
        information -= by_column(n_log_n(first), 0) + by_column(n_log_n(second), 1)
        rows += both
    upper = np.triu(np.maximum(ratio(information, rows), 0.0), 1)
    return upper + upper.T


def spanning_tree(pairs: PairCounts) -> list[Edge]:
    """Return the strongest tree's edges by Prim's method, parents first and from ROOT on.

    Strengths are rounded, so that a tie goes to the earlier column however the sums were ordered.
    A column that never had a value stays out.
    """
    strengths = mutual_information(pairs).round(_STRENGTH_DECIMALS)
    is_outside = np.array([bool(labels) for labels in pairs.levels])
    best_strength = np.full(len(is_outside), -1.0)
    parent = np.full(len(is_outside), ROOT)
    edges = []
    while is_outside.any():
        child = int(np.where(is_outside, best_strength, -2.0).argmax())
        edges.append(Edge(int(parent[child]), child, max(float(best_strength[child]), 0.0)))
        is_outside[child] = False
        is_stronger = strengths[child] > best_strength
        best_strength[is_stronger] = strengths[child, is_stronger]
        parent[is_stronger] = child
    return edges


class Tree(Factor, frozen=True, tag="tree"):
    """The family of tree-augmented naive Bayes, which counts every pair of columns.

    A column of numbers has bin edges, and a column of categories has None.
    """

    edges: tuple[Edges | None, ...]

    def __post_init__(self) -> None:
        check_edges([cuts or () for cuts in self.edges], len(self.columns))

    def cells_per_class(self) -> int:
        """Return the number of pairs of columns, each of which has at least one count."""
        return len(self.columns) ** 2

    def codes(self, batch: Table) -> Codes:
        """Return the batch's columns as categories. A number's levels are its bins' positions."""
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
        """Return the weight of each pair of levels in each class."""
        return PairCounts.of(self.codes(batch), labels)

    def marginals(self, statistic: PairCounts, total: float) -> Marginals:
        """Return the weight of each column's levels or bins over all classes."""
        singles = statistic.counts.diagonal(axis1=1, axis2=2).sum(axis=0)
        counts = np.split(singles, slot_offsets(statistic.levels)[1:-1])
        marginals = Marginals()
        for column, edges, levels, weights in zip(
            self.columns, self.edges, statistic.levels, counts
        ):
            if edges is None:
                marginals.append(marginal_of_levels(column, levels, weights))
            else:
                codes = np.array([-1, *map(int, levels)]) + 1
                by_bin = tally(codes, weights, len(edges) + 2)
                marginals.append(marginal_of_bins(column, edges, by_bin))
        return marginals

    def estimate(self, statistic: PairCounts, smoothing: Smoothing) -> "TreeDensity":
        """Return the strongest tree, with each column's distribution given its parent.

        That distribution is smoothed toward the column's naive one.
        """
        statistic = statistic.without_rare()
        index = LevelIndex(statistic.levels, aliases=True)
        counts = statistic.counts
        slots = [slice(start + 1, stop) for start, stop in zip(index.offsets, index.offsets[1:])]
        singles = counts.diagonal(axis1=1, axis2=2)
        nodes = []
        for edge in spanning_tree(statistic):
            child = slots[edge.child]
            parent = slots[edge.parent]
            naive = smoothed_shares(singles[:, None, child], smoothing.alpha)
            given_parent = naive
            # A constant parent says nothing, and would only undo some of the smoothing.
            if edge.parent != ROOT and len(statistic.levels[edge.parent]) > 1:
                joint = counts[:, parent, child] + counts[:, child, parent].swapaxes(1, 2)
                prior_rows = smoothing.alpha * naive.shape[2]
                totals = joint.sum(axis=2, keepdims=True) + prior_rows
                given_parent = ratio(joint + prior_rows * naive, totals, otherwise=naive)
            logs = np.pad(safe_log(given_parent), ((0, 0), (1, 0), (1, 0)))
            nodes.append(Node(edge, logs=logs, naive=safe_log(naive[:, 0])))
        return TreeDensity(self, statistic.levels, index, nodes)


@dataclass(frozen=True, eq=False)
class Node:
    """One column of the tree, with the edge from its parent.

    logs[class, parent's code, own code] is log p(own | parent), and 0 if either is missing.
    naive[class, own code - 1] is log p(own), as naive Bayes has it.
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
        """Yield a table for each node, over its parent and itself."""
        for node in self.nodes:
            ends = [j for j in (node.edge.parent, node.edge.child) if j != ROOT]
            logs = node.logs[:, 1:, 1:]
            cells = 1 + np.argwhere(np.ones(logs.shape[1:]))[:, -len(ends) :]
            axes = tuple(map(self._axis, ends))
            yield TableTerm(axes, cells, logs.reshape(len(logs), -1), "sum out")

    def _axis(self, position: int) -> Axis:
        """Return one column as a term reads it. A bin without rows is like an unseen level."""
        column = self.factor.columns[position]
        edges = self.factor.edges[position]
        known = self.levels[position]
        if edges is None:
            return Axis(column, levels=known, slots=np.append(np.arange(len(known) + 1), 0))
        slots = LevelIndex((known,)).slots_of((integer_levels(len(edges) + 1),))
        return Axis(column, edges, slots=np.maximum(slots, 0))

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n], with the gaps summed out."""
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
        """Return each column's share of the log density, as [classes, n, columns].

        Each column gets log p(value | parent). Those whose parent is missing get their naive
        evidence, and share evenly what summing out the gaps adds to that.
        """
        codes = self._codes(batch)
        n_classes = len(self.nodes[0].logs) if self.nodes else 1
        shares = np.zeros((n_classes, batch.n_rows, len(self.factor.columns)))
        is_orphan = np.zeros(shares.shape[1:], bool)
        rest = np.zeros(shares.shape[:2])
        self._sum_out(codes, rest)
        for node in self.nodes:
            child = node.edge.child
            parent_codes = codes[node.edge.parent]
            child_codes = codes[child]
            is_orphan[:, child] = (parent_codes == 0) & (child_codes > 0)
            naive = np.where(is_orphan[:, child], node.naive[:, child_codes - 1], 0.0)
            shares[:, :, child] = node.logs[:, parent_codes, child_codes] + naive
            rest -= naive
        rest_per_orphan = ratio(rest, is_orphan.sum(axis=1))
        return shares + np.where(is_orphan, rest_per_orphan[:, :, None], 0.0)

    def _codes(self, batch: Table) -> Integers:
        """Return the codes [columns + 1, n]. The last row is the root's parent, always 1."""
        codes = recode(self.factor.codes(batch), self.index)
        return np.vstack([codes, np.ones((1, batch.n_rows), np.int32)])

    def _sum_out(self, codes: Integers, scores: Floats) -> None:
        """Add every edge that touches a missing value, by passing sums from the leaves up."""
        if codes.all():
            return
        gaps = [np.flatnonzero(column == 0) for column in codes]
        below: dict[int, Floats] = {}  # log p(what is seen under a gap | its value): [C, gaps, K]
        for node in reversed(self.nodes):
            parent = node.edge.parent
            child = node.edge.child
            rows = gaps[child]
            parent_rows = gaps[parent]
            if len(parent_rows):
                seen = node.logs[:, 1:, codes[child, parent_rows]].swapaxes(1, 2)
                below[parent] = below[parent] + seen if parent in below else seen.copy()
            if child not in below:  # a missing leaf sums to 1
                continue
            belief = below.pop(child)
            largest = belief.max(axis=2, keepdims=True)
            given_parent = np.exp(node.logs[:, 1:, 1:]).swapaxes(1, 2)
            message = largest + safe_log(np.exp(belief - largest) @ given_parent)
            parent_codes = codes[parent, rows]
            known = np.flatnonzero(parent_codes)
            scores[:, rows[known]] += message[:, known, parent_codes[known] - 1]
            if len(known) < len(rows):
                shared_gaps = np.searchsorted(parent_rows, rows[parent_codes == 0])
                below[parent][:, shared_gaps] += message[:, parent_codes == 0]


def plan_tree(table: Table, kinds: tuple[str, ...], sample: DrawSample) -> list[Factor]:
    """Return a tree over the numbers and small categories, and naive factors for the rest."""
    edges: dict[int, Edges | None] = dict.fromkeys(columns_of(kinds, ["bernoulli"]), (0.0,))
    edges |= {column: _bin_edges(sample(), column) for column in columns_of(kinds, ["gaussian"])}
    if categories := columns_of(kinds, ["categorical"]):
        levels = _count_levels(table, categories)
        edges |= {column: None for column, count in zip(categories, levels) if count <= MOST_LEVELS}
    columns = tuple(sorted(edges))
    tree: list[Factor] = [Tree(columns, tuple(edges[j] for j in columns))] if columns else []
    return tree + plan_naive(kinds, sample, without=columns)


def tree_edges(model: Model) -> list[tuple[str | int, str | int, float]]:
    """Return each edge's parent, child and strength, with parents first."""
    edges = []
    for tree in model.densities:
        if isinstance(tree, TreeDensity):
            keys = [model.plan.keys[column] for column in tree.factor.columns]
            edges += [
                (keys[node.edge.parent], keys[node.edge.child], node.edge.strength)
                for node in tree.nodes
                if node.edge.parent != ROOT
            ]
    return edges


def _bin_edges(sample: Sample, column: int) -> Edges:
    """Return edges for a bin a value if those are few, else for the cube root of a class's rows."""
    values = numbers_of(sample.table, (column,))[:, 0]
    distinct, weights = distinct_values(values, sample.sampling_weights)
    if len(distinct) < 2:  # later rows can at least be told to lie below, at or above this value
        value = float(distinct[0]) if len(distinct) else 0.0
        return float(np.nextafter(value, -np.inf)), value
    rows = max(weights.sum(), len(distinct)) / sample.labels.n_classes
    bins = MOST_BINS if len(distinct) <= MOST_BINS else 2 * round(rows ** (1 / 3) / 2)
    bins = min(max(bins, FEWEST_BINS), MOST_BINS)
    return tuple(quantile_edges(distinct, weights, bins).tolist())


def _count_levels(table: Table, columns: tuple[int, ...]) -> list[int]:
    """Return how many levels occur in each of the columns."""
    total = None
    for rows in table.batches(len(columns)):
        coded = codes_of(table[rows], columns)
        one_class = Labels(classes=(0,), codes=np.zeros(coded.codes.shape[1], np.int32))
        counts = LevelCounts.of(coded, one_class)
        total = counts if total is None else total.merge(counts)
    return [len(labels) for labels in total.tidy().levels] if total else []
