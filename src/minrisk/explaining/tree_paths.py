"""Shapley values of trees and of tables over several columns, which are both sums of paths."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.explaining.term_explainer import Sharer, Shares
from minrisk.explaining.typical import Aspect, TypicalRows, slots_on
from minrisk.models.kernels.shapley_paths import (
    DEEPEST,
    POINTS,
    add_path_values,
    factors_of,
    parents_of,
)
from minrisk.models.terms import Axis, TableTerm, TreeTerm, code_count

# An axis; the codes that pass, as bits; the value by class; and the branches under it.
_Branch: TypeAlias = tuple[Axis, int, Floats, Iterable["_Branch"]]


def share_paths(
    typical: TypicalRows, tables: Sequence[TableTerm], trees: Sequence[TreeTerm]
) -> Sharer:
    n_classes = len(typical.model.classes)
    axes: dict[Aspect, tuple[int, Axis]] = {}
    conditions, rows, values = {(0, -1): 0}, [], []

    def walk(branches: Iterable[_Branch], depth: int, before: dict[int, tuple[int, int]]) -> None:
        for axis, bits, value, below in branches:
            asked = axes.setdefault(Aspect.of(axis), (len(axes), axis))[0]
            earlier, allowed = before.get(asked, (0, -1))
            condition = conditions.setdefault((asked, allowed & bits), len(conditions))
            rows.append((depth, asked, condition, earlier))
            values.append(value)
            walk(below, depth + 1, before | {asked: (condition, allowed & bits)})

    walk(_of_tables(tables, n_classes), 0, {})
    for term in trees:
        walk(_of_trees(term, n_classes), 0, {})
    if not rows:
        return Sharer(np.zeros(n_classes), lambda _: None)
    nodes, amounts = np.array(rows), np.array(values)
    masks, chances = _conditions(typical, [axis for _, axis in axes.values()], conditions)
    means, parents = ratio(chances[nodes[:, 2]], chances[nodes[:, 3]]), parents_of(nodes[:, 0])
    for depth in range(1, DEEPEST):
        means[nodes[:, 0] == depth] *= means[parents[nodes[:, 0] == depth]]
    roots, calls = np.flatnonzero(nodes[:, 0] == 0), []
    rounds = np.maximum.reduceat(nodes[:, 0], roots) // (2 * POINTS) + 1
    for count in np.unique(rounds):  # a few deep paths must not slow all others
        own = np.repeat(rounds == count, np.diff(roots, append=len(nodes)))
        part = nodes[own], amounts[own]
        factors = factors_of(chances[nodes[own, 2]], chances[nodes[own, 3]], count)
        calls += [(*part, each) for each in factors]

    def share(shares: Shares) -> None:
        codes = np.array([shares.codes(axis) for _, axis in axes.values()], np.int32)
        out = np.zeros(codes.shape)
        for own_nodes, own_amounts, factors in calls:
            add_path_values(codes, own_nodes, own_amounts, masks, factors, shares.contrast, out)
        for aspect, own in zip(axes, out):
            shares.found[aspect] += own

    return Sharer(means @ amounts, share, len(nodes))


def _conditions(
    typical: TypicalRows, axes: list[Axis], conditions: Iterable[tuple[int, int]]
) -> tuple[Array, Floats]:
    """Which codes meet each, [conditions, codes], and the share of the rows that do."""
    width = -(-max(map(code_count, axes)) // 8)
    asked, bits = zip(*conditions)
    packed = b"".join((each % 256**width).to_bytes(width, "little") for each in bits)
    masks = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little").reshape(len(bits), -1)
    chances = np.ones(len(masks))
    for number, axis in enumerate(axes):
        own = np.flatnonzero(np.array(asked) == number)
        chances[own] = masks[own, : code_count(axis)] @ typical.chances(axis)
    chances[0] = 1.0
    return masks, chances


def _bits(passing: Array) -> int:
    return int.from_bytes(np.packbits(passing, bitorder="little").tobytes(), "little")


def _of_tables(terms: Sequence[TableTerm], n_classes: int) -> Iterator[_Branch]:
    """Cells that start alike share their first branches."""
    root: dict[tuple[Axis, int], Any] = {}
    for term in terms:
        for cell, value in zip(term.cells.tolist(), term.scores.T):
            level = root
            for step in zip(term.axes, cell):
                entry = level.get(step) or level.setdefault(step, [np.zeros(n_classes), {}])
                level = entry[1]
            entry[0] += value
    bits_of = cache(lambda axis, slot: _bits(slots_on(axis) == slot))

    def branches(level: dict[tuple[Axis, int], Any]) -> Iterator[_Branch]:
        for (axis, slot), (value, below) in level.items():
            yield axis, bits_of(axis, slot), value, branches(below)

    return branches(root)


def _of_trees(term: TreeTerm, n_classes: int) -> Iterator[_Branch]:
    """A node's value is what it adds to its parent's, as a row may stop at either."""
    spoken = [-1] * len(term.axes)
    for asked, code in term.silent:
        spoken[asked] &= ~(1 << code)
    asks, children, units = term.asks.tolist(), term.children.tolist(), np.eye(n_classes)

    def branches(node: int, unit: Floats) -> Iterator[_Branch]:
        if (first := children[node]) != node:
            right, asked = _bits(term.right[node]), asks[node]
            for child, bits in (first, ~right), (first + 1, right):
                step = unit * (term.values[child] - term.values[node])
                yield term.axes[asked], bits & spoken[asked], step, branches(child, unit)

    for root, owner in zip(term.roots.tolist(), term.owners):
        yield from branches(root, units[owner])
