"""Choose the Gaussian blocks' sizes and centres, and judge them by cross-validation."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import deal_folds
from minrisk.data.tables.labels import Label, Labels
from minrisk.models.default.learning.rows import JudgedRows, against_first
from minrisk.models.default.terms.blocks import Block, class_moments, known_share
from minrisk.models.default.terms.mixture import Mixture, nearest
from minrisk.models.default.terms.tuning import TUNING

_ROWS_A_PART = 10
_MOST_WIDTH = 64
# Multiplications for a block: at most this many a row, and about this many over the whole table.
_ROW_WORK, _LEAST_ROW_WORK, _TABLE_WORK = 80_000, 6_000, 1.2e9


@dataclass(frozen=True)
class Shape:
    width: int
    parts: int
    shared: bool = False


def block_shapes(n_features: int, n_classes: int, table_rows: int) -> list[Shape]:
    """1 and 2 parts a class with one covariance, and 1 and 32 with their own, within budget."""
    work = min(max(_TABLE_WORK / table_rows, _LEAST_ROW_WORK * n_classes / 2), _ROW_WORK)
    shapes = [Shape(min(n_features, int((2e6 / n_classes) ** 0.5)), 1, shared=True)]
    shapes.append(Shape(min(shapes[0].width, _MOST_WIDTH), 2, shared=True))
    for parts in (1, 32):
        # Under 16 features, fewer parts are the smaller loss.
        parts = max(1, min(parts, int(work / n_classes / min(n_features, 16) ** 2)))
        width = min(n_features, _MOST_WIDTH, int((work / n_classes / parts) ** 0.5))
        shapes.append(Shape(width, parts))
    return [shape for shape in dict.fromkeys(shapes) if shape.width]


def judge_blocks(rows: JudgedRows, z: Array, shapes: list[Shape]) -> dict[Hashable, Array]:
    """Each shape's term, from models whose centres and moments never saw the row's fold."""
    total = len(rows.labels.codes)
    count = 5 if total < 2000 else 3
    folds = deal_folds(rows.labels, count)
    by_row = np.ascontiguousarray(z.T)

    def judge_fold(task: tuple[Shape, int]) -> Array:
        shape, fold = task
        learn, test = np.flatnonzero(folds != fold), np.flatnonzero(folds[: rows.n] == fold)
        known, labels = by_row[learn, : shape.width], rows.labels[learn]
        moments = class_moments(known, labels, _centres(known, labels, shape.parts), shape.parts)
        tested = z[: shape.width].take(test, axis=1)
        return against_first(
            Mixture.of(moments, shape.shared, TUNING).evidence(tested) * known_share(tested)
        )

    tasks = [(shape, fold) for shape in shapes for fold in range(min(count, rows.n))]
    terms: dict[Hashable, Array] = {
        shape: np.zeros((rows.n_classes - 1, rows.n), np.float32) for shape in shapes
    }
    for (shape, fold), evidence in zip(tasks, map_in_order(judge_fold, tasks)):
        terms[shape][:, folds[: rows.n] == fold] = evidence
    return terms


def freeze_block(rows: JudgedRows, z: Array, shape: Shape, weight: float) -> Block:
    centres = _centres(np.ascontiguousarray(z[: shape.width].T), rows.labels, shape.parts)
    stored = tuple(
        (label, tuple(map(tuple, found.astype(np.float64).round(4).tolist())))
        for label, found in centres.items()
    )
    return Block(shape.width, shape.shared, stored, weight)


def _centres(z: Array, labels: Labels, most: int) -> dict[Label, Array]:
    """A few rounds of k-means in each class, from its first rows: the order is random."""
    found = {}
    for code, label in enumerate(labels.classes if most > 1 else ()):
        own = z[np.flatnonzero(labels.codes == code)[: 25 * most + 300]]
        if (count := min(most, len(own) // _ROWS_A_PART)) > 1:
            centres = own[:count]
            for _ in range(4):
                members = (nearest(own, centres) == np.arange(count)[:, None]).astype(z.dtype)
                sizes = members.sum(axis=1, keepdims=True)
                centres = np.where(sizes > 0, members @ own / np.maximum(sizes, 1), centres)
            found[label] = centres
    return found
