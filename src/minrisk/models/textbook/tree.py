"""Tree-augmented naive Bayes: which columns join the tree, and in which bins."""

import numpy as np

from minrisk.data.tables.columns import codes_of, numbers_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Table
from minrisk.models.densities.factor import DrawSample, Factor
from minrisk.models.densities.tree import Tree, TreeDensity
from minrisk.models.densities.tree_structure import ROOT
from minrisk.models.model import Model
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.textbook.naive import columns_of, plan_naive
from minrisk.models.transforms.bins import Edges, distinct_values, quantile_edges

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
