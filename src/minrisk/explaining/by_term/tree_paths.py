"""Shapley values of trees and of tables over several columns, which are both sums of paths.

This module lays the paths out as nodes. `kernels.shapley_paths` has the method.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.explaining.by_term.term_explainer import BatchValues, TermExplainer
from minrisk.explaining.typical import Player, TypicalRows, slots_on
from minrisk.models.kernels.shapley_paths import (
    DEEPEST,
    POINTS,
    add_path_values,
    factors_of,
    parents_of,
)
from minrisk.models.terms import Axis, TableTerm, TreeTerm, code_count

# A set of codes is an integer with a bit for each. In this one, all bits are set.
_ALL_CODES = -1


class _Branch(NamedTuple):
    """A row whose code on the axis is `passing` gets value[classes], and goes on `below`."""

    axis: Axis
    passing: int
    value: Floats
    below: Sequence["_Branch"]


_Condition: TypeAlias = tuple[int, int]
"""The number of an axis, and the set of codes that pass on it."""


class _Paths:
    """Branches, laid out as the kernel's nodes.

    Attributes:
        axes: Each player's number and axis.
        conditions: Each distinct condition's number. Condition 0 always holds.
        nodes: Each branch's depth, axis number, condition, and the last condition above it on the
            same axis. They are in preorder.
        values: What each node adds, [classes].
    """

    def __init__(self) -> None:
        self.axes: dict[Player, tuple[int, Axis]] = {}
        self.conditions: dict[_Condition, int] = {(0, _ALL_CODES): 0}
        self.nodes: list[tuple[int, int, int, int]] = []
        self.values: list[Floats] = []
        self._number_of = cache(self._axis_number)

    def _axis_number(self, axis: Axis) -> int:
        """Return the number of the axis's player. A new player gets the next one."""
        return self.axes.setdefault(Player.of(axis), (len(self.axes), axis))[0]

    def add(
        self, branches: Iterable[_Branch], depth: int, above: dict[int, tuple[int, int]]
    ) -> None:
        """Add the branches, and all under them.

        `above` has, for each axis number on the path so far, its last condition and passing codes.
        """
        for axis, passing, value, below in branches:
            number = self._number_of(axis)
            earlier, passing_so_far = above.get(number, (0, _ALL_CODES))
            passing_both = passing_so_far & passing
            condition = self.conditions.setdefault((number, passing_both), len(self.conditions))
            self.nodes.append((depth, number, condition, earlier))
            self.values.append(value)
            if below:
                self.add(below, depth + 1, above | {number: (condition, passing_both)})


def paths_explainer(
    typical: TypicalRows, tables: Sequence[TableTerm], trees: Sequence[TreeTerm]
) -> TermExplainer:
    """Return one exact explainer of all these terms."""
    n_classes = len(typical.model.classes)
    paths = _Paths()
    paths.add(_table_branches(tables, n_classes), depth=0, above={})
    for term in trees:
        paths.add(_tree_branches(term, n_classes), depth=0, above={})
    if not paths.nodes:
        return TermExplainer(base=np.zeros(n_classes), add_values=lambda _: None)

    nodes = np.array(paths.nodes)
    node_values = np.array(paths.values)
    axes = [axis for _, axis in paths.axes.values()]
    masks, probabilities = _masks_and_probabilities(typical, axes, paths.conditions)
    depths, _, conditions, earlier_conditions = nodes.T
    p = probabilities[conditions]
    p_earlier = probabilities[earlier_conditions]

    # Deep paths need more quadrature points, so they get calls of their own and slow no others.
    kernel_calls = []
    calls_needed = _calls_needed(depths)
    for n_calls in np.unique(calls_needed):
        chosen = calls_needed == n_calls
        chosen_nodes = nodes[chosen]
        chosen_values = node_values[chosen]
        for factors in factors_of(p[chosen], p_earlier[chosen], n_calls):
            kernel_calls.append((chosen_nodes, chosen_values, factors))

    def add_values(values: BatchValues) -> None:
        codes = np.array([values.codes(axis) for axis in axes], np.int32)
        by_axis = np.zeros(codes.shape)
        for call_nodes, call_values, factors in kernel_calls:
            add_path_values(
                codes, call_nodes, call_values, masks, factors, values.contrast, by_axis
            )
        for player, of_axis in zip(paths.axes, by_axis):
            values.by_player[player] += of_axis

    base = _reach(depths, ratio(p, p_earlier)) @ node_values
    return TermExplainer(base, add_values, steps_per_row=len(nodes))


def _reach(depths: Integers, given_parent: Floats) -> Floats:
    """Return the share of typical rows that reach each node, from that share of its parent's."""
    reach = given_parent.copy()
    parents = parents_of(depths)
    for depth in range(1, DEEPEST):
        reach[depths == depth] *= reach[parents[depths == depth]]
    return reach


def _calls_needed(depths: Integers) -> Integers:
    """Return for each node how many kernel calls are exact for the deepest path of its root."""
    roots = np.flatnonzero(depths == 0)
    by_root = np.maximum.reduceat(depths, roots) // (2 * POINTS) + 1
    return np.repeat(by_root, np.diff(roots, append=len(depths)))


def _masks_and_probabilities(
    typical: TypicalRows, axes: list[Axis], conditions: Iterable[_Condition]
) -> tuple[Array, Floats]:
    """Return which codes meet each condition, [conditions, codes], and its share of the rows."""
    n_bytes = (max(map(code_count, axes)) + 7) // 8
    axis_numbers, passing = zip(*conditions)
    packed = b"".join((codes % 256**n_bytes).to_bytes(n_bytes, "little") for codes in passing)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
    masks = bits.reshape(len(passing), -1)
    probabilities = np.ones(len(masks))
    for number, axis in enumerate(axes):
        on_axis = np.flatnonzero(np.array(axis_numbers) == number)
        probabilities[on_axis] = masks[on_axis, : code_count(axis)] @ typical.code_shares(axis)
    probabilities[0] = 1.0
    return masks, probabilities


def _as_bits(flags: Array) -> int:
    """Return the integer whose bit k is flags[k]."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@dataclass(eq=False)
class _Prefix:
    """The first slots of some cells: the scores of those that end here, and the longer prefixes."""

    value: Floats
    longer: dict[tuple[Axis, int], "_Prefix"] = field(default_factory=dict)


def _table_branches(terms: Sequence[TableTerm], n_classes: int) -> list[_Branch]:
    """Return a path for each cell. Cells that start alike share their first branches."""
    root = _Prefix(np.zeros(n_classes))
    for term in terms:
        for cell, scores in zip(term.cells.tolist(), term.scores.T):
            prefix = root
            for step in zip(term.axes, cell):
                if step not in prefix.longer:
                    prefix.longer[step] = _Prefix(np.zeros(n_classes))
                prefix = prefix.longer[step]
            prefix.value += scores

    @cache
    def codes_in(axis: Axis, slot: int) -> int:
        return _as_bits(slots_on(axis) == slot)

    def branches(prefix: _Prefix) -> list[_Branch]:
        return [
            _Branch(axis, codes_in(axis, slot), longer.value, branches(longer))
            for (axis, slot), longer in prefix.longer.items()
        ]

    return branches(root)


def _tree_branches(term: TreeTerm, n_classes: int) -> Iterator[_Branch]:
    """Yield the trees' branches. Each adds its node's value less the parent's.

    So a row that stops early, at a code that the trees never met, has the right sum too.
    """
    met_codes = [_ALL_CODES] * len(term.axes)
    for number, code in term.silent:
        met_codes[number] &= ~(1 << code)
    axis_numbers = term.asks.tolist()
    left_children = term.children.tolist()
    node_values = term.values.tolist()

    def branches(node: int, class_indicator: Floats) -> list[_Branch]:
        left = left_children[node]
        if left == node:  # It is a leaf.
            return []
        number = axis_numbers[node]
        going_right = _as_bits(term.right[node])
        return [
            _Branch(
                axis=term.axes[number],
                passing=passing & met_codes[number],
                value=class_indicator * (node_values[child] - node_values[node]),
                below=branches(child, class_indicator),
            )
            for child, passing in ((left, ~going_right), (left + 1, going_right))
        ]

    indicators = np.eye(n_classes)
    for root, label in zip(term.roots.tolist(), term.owners):
        yield from branches(root, indicators[label])
