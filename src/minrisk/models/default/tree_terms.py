"""Small trees on the coding's codes, which correct what the counted terms get wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, offsets_of
from minrisk.data.tables.labels import Label
from minrisk.models.kernels.regression_trees import CODES, SILENT, add_trees
from minrisk.models.terms import Axis, TreeTerm

LEAF = -1
_MASK_BYTES = CODES // 8


class Tree(msgspec.Struct, frozen=True, array_like=True):
    """Nodes level by level, so the k-th that splits has the children 2k + 1 and 2k + 2.

    `columns` is int32, and -1 for a leaf. `values` is float32. Both are little-endian. `masks` has
    256 bits for each split, the lowest first, which are set for the codes that go right.
    """

    owner: int
    columns: bytes
    values: bytes
    masks: bytes

    @classmethod
    def of(cls, owner: int, columns: Integers, right: Array, values: Floats) -> "Tree":
        masks = np.packbits(right[columns >= 0], axis=1, bitorder="little")
        return cls(
            owner, columns.astype("<i4").tobytes(), values.astype("<f4").tobytes(), masks.tobytes()
        )

    def __post_init__(self) -> None:
        splits = np.count_nonzero(np.frombuffer(self.columns, "<i4") >= 0)
        whole = len(self.columns) == len(self.values) == 4 * (2 * splits + 1)
        if not whole or len(self.masks) != splits * _MASK_BYTES:
            raise ValueError("a tree's nodes do not fit together")


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees end to end, as the kernels want them."""

    roots: Integers
    owners: Integers
    columns: Integers
    children: Integers
    masks: Array
    values: Floats

    @classmethod
    def of(cls, trees: Sequence[Tree], weight: float = 1.0) -> "Forest":
        columns = np.frombuffer(b"".join(tree.columns for tree in trees), "<i4")
        values = np.frombuffer(b"".join(tree.values for tree in trees), "<f4").astype(float)
        starts, splits = offsets_of([len(tree.columns) // 4 for tree in trees]), columns >= 0
        tree_of = np.repeat(np.arange(len(trees)), np.diff(starts))
        children = np.where(splits, tree_of + 2 * np.cumsum(splits) - 1, np.arange(len(splits)))
        masks = np.zeros((len(columns), _MASK_BYTES), np.uint8)
        bits = np.frombuffer(b"".join(tree.masks for tree in trees), np.uint8)
        masks[splits] = bits.reshape(-1, _MASK_BYTES)
        owners = np.array([tree.owner for tree in trees], np.int64)
        return cls(starts[:-1], owners, np.maximum(columns, 0), children, masks, weight * values)

    def add_to(self, codes: Array, scores: Floats) -> None:
        nodes = self.columns, self.children, self.masks, self.values
        add_trees(codes, self.roots, self.owners, *nodes, scores)


class Corrections(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """Each tree adds `weight` times a node's value to one of `classes`. A root's value is 0.

    `silent` has the pairs of a column and a code that the trees never met, such as a gap or a new
    level. A row stops at the first node that asks for one.
    """

    classes: tuple[Label, ...] = ()
    trees: tuple[Tree, ...] = ()
    weight: float = 1.0
    silent: tuple[tuple[int, int], ...] = ()

    @cached_property
    def _forest(self) -> Forest:
        return Forest.of(self.trees, self.weight)

    def fits(self, sizes: list[int]) -> bool:
        forest = self._forest
        return bool(
            all(0 <= j < len(sizes) and 0 <= code < sizes[j] for j, code in self.silent)
            and all(0 <= tree.owner < len(self.classes) for tree in self.trees)
            and (forest.columns < len(sizes)).all()
            and (forest.children >= np.arange(len(forest.children))).all()
            and np.isfinite(forest.values).all()
            and not forest.values[forest.roots].any()
        )

    def among(self, classes: Sequence[Label]) -> Forest:
        """The trees with their owners' positions in these classes, which may be more or fewer."""
        position = {label: k for k, label in enumerate(classes)}
        owners = np.array([position.get(label, -1) for label in self.classes], np.int64)
        owners = owners[self._forest.owners]
        return replace(
            self._forest, roots=self._forest.roots[owners >= 0], owners=owners[owners >= 0]
        )

    def silenced(self, codes: Integers) -> Array:
        narrow = codes.astype(np.uint16)
        for column, code in self.silent:
            narrow[column, narrow[column] == code] = SILENT
        return narrow

    def term(self, forest: Forest, axes: Sequence[Axis]) -> TreeTerm:
        right = np.unpackbits(forest.masks, axis=1, bitorder="little").view(bool)
        nodes = forest.columns, forest.children, right, forest.values
        return TreeTerm(tuple(axes), forest.roots, forest.owners, *nodes, self.silent)
