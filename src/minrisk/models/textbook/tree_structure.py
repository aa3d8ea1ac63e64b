"""The maximum spanning tree on class-conditional mutual information."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, ratio, safe_log
from minrisk.data.tables.levels import slot_offsets
from minrisk.models.summaries.counts import PairCounts

ROOT = -1
"""The parent of the tree's first column."""

# Strengths in nats that agree to so many decimals are tied.
_STRENGTH_DECIMALS = 10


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
