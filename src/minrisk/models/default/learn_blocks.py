"""Choose the Gaussian blocks' sizes and centres, and judge them by cross-validation."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Label, Labels
from minrisk.models.default.block_terms import (
    Block,
    Feature,
    Mixture,
    class_moments,
    known_share,
    nearest,
)
from minrisk.models.default.coded_sample import CodedSample
from minrisk.models.default.hyperparameters import TUNING
from minrisk.models.default.judged_rows import JudgedRows, against_first

MOST_FEATURES = 200
_FEWEST_ROWS = 5


def choose_features(coded: CodedSample, ranked: list[int], unit: float) -> list[Feature]:
    """The `ranked` numbers, then the levels and gaps that differ most between the classes."""
    numbers, flags = [], []
    for column in ranked[:MOST_FEATURES]:
        counts = coded.counts[column] / unit
        rows = counts.sum(axis=0)
        is_number = column < len(coded.coding.edges)
        if is_number and np.count_nonzero(rows[1:]) > 1:
            numbers.append(Feature(column, tuple(normal_scores(coded, column, unit).tolist())))
        share = rows / rows.sum()
        expected = counts.sum(axis=1, keepdims=True) * share
        contrast = ratio((counts - expected) ** 2, expected * (1 - share)).sum(axis=0)
        # A category's most frequent level is implied by the others, and its last code is no level.
        for code in [0] if is_number else [0, *range(2, len(rows) - 1)]:
            if _FEWEST_ROWS <= rows[code] < rows.sum():
                flags.append((-contrast[code], column, code, share))
    # The best of many differ by luck, which cross-validating the block would not see through.
    crowded = len(numbers) + len(flags) > MOST_FEATURES
    clear = 2 * np.log(len(flags) + 1) + len(coded.counts[0]) if crowded else -np.inf
    flags.sort(key=lambda f: (f[0] if -f[0] > clear else 1 - f[3][f[2]], f[1], f[2]))
    for _, column, code, share in flags[: MOST_FEATURES - len(numbers)]:
        values = 2 * ((np.arange(len(share)) == code) - share[code]) * (share > 0)
        numbers.append(Feature(column, tuple(values.round(6).tolist())))
    return numbers


@cache
def _normal_quantiles() -> tuple[Floats, Floats]:
    grid = np.linspace(-4.5, 4.5, 181)
    return np.array([NormalDist().cdf(z) for z in grid]), grid


def normal_scores(coded: CodedSample, column: int, unit: float) -> Floats:
    """For each bin, its normal score plus its clipped standard score, standardised.

    The ranks tame heavy tails, and the values keep linear relations between columns.
    """
    rows = (coded.counts[column] / unit).sum(axis=0)[1:]
    if np.count_nonzero(rows) < 2:
        return np.zeros(len(rows) + 1)
    codes, x = coded.codes[column], np.nan_to_num(coded.numbers[:, column])
    x = x - np.median(x[codes > 0][:101])
    mean = ratio(np.bincount(codes, x, len(rows) + 1), np.bincount(codes, minlength=len(rows) + 1))

    def standardised(values: Floats) -> Floats:
        values = values - rows @ values / rows.sum()
        return ratio(values, np.sqrt(rows @ values**2 / rows.sum()))

    ranks = np.interp((np.cumsum(rows) - rows / 2 + 0.5) / (rows.sum() + 1), *_normal_quantiles())
    scores = np.clip(standardised(ranks + np.clip(standardised(mean[1:]), -4, 4)), -6, 6).round(6)
    return np.append(0.0, np.where(scores == 0, 1e-6, scores))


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
    folds = stratified_folds(rows.labels, count)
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
