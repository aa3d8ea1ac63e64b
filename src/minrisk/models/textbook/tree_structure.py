"""The maximum spanning tree on class-conditional mutual information."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, ratio, safe_log
from minrisk.data.tables.levels import slot_offsets
from minrisk.models.summaries.counts import PairCounts

ROOT = -1


@dataclass(frozen=True)
class Edge:
    """A link from a parent column to its child.

    Positions among the tree's columns, and I(parent; child | class) in nats.
    """

    parent: int
    child: int
    strength: float


def mutual_information(pairs: PairCounts) -> Floats:
    """I(column j; column k | class) at [j, k], each over the rows that have both."""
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
        first, second, both = by_column(joint, 1), by_column(joint, 0), by_column(joint, 0, 1)
        information += by_column(n_log_n(joint), 0, 1) + n_log_n(both)
        information -= by_column(n_log_n(first), 0) + by_column(n_log_n(second), 1)
        rows += both
    upper = np.triu(np.maximum(ratio(information, rows), 0.0), 1)
    return upper + upper.T


def spanning_tree(pairs: PairCounts) -> list[Edge]:
    """The strongest tree's edges by Prim's method, parents first. The first is from ROOT.

    Strengths are rounded, so that a tie goes to the earlier column however the sums were ordered.
    A column that never had a value stays out.
    """
    strengths = mutual_information(pairs).round(10)
    outside = np.array([bool(labels) for labels in pairs.levels])
    best, parent = np.full(len(outside), -1.0), np.full(len(outside), ROOT)
    edges = []
    while outside.any():
        child = int(np.where(outside, best, -2.0).argmax())
        edges.append(Edge(int(parent[child]), child, max(float(best[child]), 0.0)))
        outside[child] = False
        closer = strengths[child] > best
        best[closer], parent[closer] = strengths[child, closer], child
    return edges
