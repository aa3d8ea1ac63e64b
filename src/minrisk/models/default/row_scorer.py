"""A shortcut that scores one row by the default model's tables and trees, in plain Python.

It spares the fixed cost of many calls of NumPy, and so makes `Predictor.predict` of one dict three
to four times as fast. The scores are those of the usual route.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.models.default.group_terms import GroupIndex
from minrisk.models.default.tree_terms import Forest
from minrisk.models.kernels.regression_trees import SILENT

# A code goes to a split's left child (0) or its right one (1), or stops at the split itself.
_STOP = 2

_Node: TypeAlias = "float | tuple[int, bytes, tuple[_Node, _Node, float]]"
"""A leaf is its value. A split is its column, the way that each code goes, and where each leads.

It is a bare tuple, since Python unpacks those fastest.
"""


class _GroupLink(NamedTuple):
    """One `ColumnGroup`, with its cells in a dict.

    Attributes:
        cell_of_key: The number of each cell that training had, by parent's cell * bins + bin.
        first_slot: Where the group's cells start in the table of evidence.
    """

    parent: int
    column: int
    bin_of_code: tuple[int, ...]
    bins: int
    cell_of_key: dict[int, int]
    first_slot: int


@dataclass(frozen=True, eq=False, kw_only=True)
class RowScorer:
    """The evidence of the single columns, the column groups and the trees, for one row at a time.

    Attributes:
        evidence: The table [slots, classes], with each column's codes and then each group's cells.
        first_slots: Where each column's codes start in the table.
        trees: The roots of each class's trees.
        silent: The pairs of a column and a code at which a tree stops.
    """

    evidence: Floats
    first_slots: list[int]
    links: list[_GroupLink]
    trees: list[list[_Node]]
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
        """Return the scorer of table[classes, slots], whose columns' codes start at `offsets`."""
        group_slots = (offsets[-1] + index.offsets).tolist()
        links = [
            _GroupLink(
                parent=group.parent,
                column=group.column,
                bin_of_code=group.bin_of_code,
                bins=group.bins,
                cell_of_key={key: cell for cell, key in enumerate(group.cells, 1)},
                first_slot=first_slot,
            )
            for group, first_slot in zip(index.groups, group_slots)
        ]
        nodes = _nested_nodes(forest)
        trees = [
            [nodes[root] for root in forest.roots[forest.owners == label]]
            for label in range(len(table))
        ]
        return cls(
            evidence=table.T.copy(),
            first_slots=offsets.tolist(),
            links=links,
            trees=trees,
            silent=frozenset(silent),
        )

    def scores(self, codes: list[int]) -> Floats:
        """Return the evidence of a row's codes[columns] for each class, with shape [classes]."""
        slots = [code + first_slot for code, first_slot in zip(codes, self.first_slots)]
        # A group without a parent looks at position -1, where every row is in cell 1.
        cells = [1] * (len(self.links) + 1)
        for position, link in enumerate(self.links):
            parent, column, bin_of_code, bins, cell_of_key, first_slot = link
            cell = cell_of_key.get(cells[parent] * bins + bin_of_code[codes[column]], 0)
            cells[position] = cell
            slots.append(first_slot + cell)
        scores: Floats = self.evidence.take(slots, axis=0).sum(axis=0)

        tree_codes = [
            SILENT if (column, code) in self.silent else code for column, code in enumerate(codes)
        ]
        for label, roots in enumerate(self.trees):
            total = 0.0
            for node in roots:
                while isinstance(node, tuple):
                    column, way_of_code, destinations = node
                    node = destinations[way_of_code[tree_codes[column]]]
                total += node
            scores[label] += total
        return scores


def _nested_nodes(forest: Forest) -> list[_Node]:
    """Return each of the forest's nodes, with the nodes under it inside it."""
    values: list[float] = forest.values.tolist()
    nodes: list[_Node] = list(values)
    # Children come after their parent, so going backwards finds them built.
    splits = np.flatnonzero(forest.children > np.arange(len(nodes)))[::-1]
    ways = np.unpackbits(forest.masks[splits], axis=1, count=SILENT + 1, bitorder="little")
    ways[:, SILENT] = _STOP
    columns = forest.columns.tolist()
    left_children = forest.children.tolist()
    for split, way_of_code in zip(splits.tolist(), ways):
        left = left_children[split]
        destinations = nodes[left], nodes[left + 1], values[split]
        nodes[split] = columns[split], way_of_code.tobytes(), destinations
    return nodes
