"""Groups and trees as Python's own values, which score one row ten times faster than NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.models.default.group_terms import GroupIndex
from minrisk.models.default.tree_terms import Forest
from minrisk.models.kernels.regression_trees import SILENT

_STOP = 2  # beside 0 for left and 1 for right

Link = tuple[int, int, tuple[int, ...], int, dict[int, int], int]


@dataclass(frozen=True, eq=False)
class RowScorer:
    """A leaf is its value. A split is its column, each code's side, and what lies on each side."""

    table: Floats
    offsets: list[int]
    links: list[Link]
    trees: list[list[Any]]
    silent: frozenset[tuple[int, int]]

    @classmethod
    def of(
        cls,
        table: Floats,
        offsets: Integers,
        index: GroupIndex,
        forest: Forest,
        silent: Sequence[tuple[int, int]],
    ) -> "RowScorer":
        """table[classes, slots] has the columns' codes from `offsets`, then the groups' cells."""
        links = [
            (
                g.parent,
                g.column,
                g.bin_of_code,
                g.bins,
                {c: k for k, c in enumerate(g.cells, 1)},
                at,
            )
            for g, at in zip(index.groups, (offsets[-1] + index.offsets).tolist())
        ]
        nodes = forest.values.tolist()
        splits = np.flatnonzero(forest.children > np.arange(len(nodes)))[::-1]
        sides = np.unpackbits(forest.masks[splits], axis=1, count=SILENT + 1, bitorder="little")
        sides[:, SILENT] = _STOP
        asked, children = forest.columns[splits].tolist(), forest.children[splits].tolist()
        for k, column, own, child in zip(splits.tolist(), asked, sides, children):
            nodes[k] = column, own.tobytes(), (nodes[child], nodes[child + 1], nodes[k])
        trees = [[nodes[k] for k in forest.roots[forest.owners == c]] for c in range(len(table))]
        return cls(table.T.copy(), offsets.tolist(), links, trees, frozenset(silent))

    def scores(self, codes: list[int]) -> Floats:
        """[classes]"""
        slots = [code + offset for code, offset in zip(codes, self.offsets)]
        cells = [1] * (len(self.links) + 1)  # the last is the root
        for k, (parent, column, bin_of, bins, numbers, offset) in enumerate(self.links):
            cells[k] = cell = numbers.get(cells[parent] * bins + bin_of[codes[column]], 0)
            slots.append(cell + offset)
        scores: Floats = self.table.take(slots, axis=0).sum(axis=0)
        codes = [SILENT if pair in self.silent else pair[1] for pair in enumerate(codes)]
        for label, trees in enumerate(self.trees):
            total = 0.0
            for node in trees:
                while type(node) is tuple:
                    column, sides, below = node
                    node = below[sides[codes[column]]]
                total += node
            scores[label] += total
        return scores
