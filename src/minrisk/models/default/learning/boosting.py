"""Boost trees on what a posterior still gets wrong, for as long as rows set aside agree."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.models.default.terms.corrections import Forest, Tree
from minrisk.models.kernels.column_groups import thin
from minrisk.models.kernels.regression_trees import grow_tree

_RATE, _ROW_SHARE = 0.2, 0.5
_FEWEST_DRAWN = 2000
# A bag ends this many rounds after this multiple of its best one. It keeps them all, as the mean of
# several bags bears more rounds than each does.
_PATIENCE, _OVERSHOOT = 7, 1.1
_LEAST_GAIN = 1e-4  # nats a row, without which a table that is learnt perfectly would never stop
# Where the posterior is nearly always sure, a tree's fixed ridge would drown what is left. So the
# slopes are scaled up toward this mean curvature, by at most this factor.
_USUAL_CURVATURE, _MOST_SCALE = 0.1, 20.0


@dataclass(frozen=True, eq=False)
class Course:
    """What the trees learn from: codes[d, n], of which the `unordered` columns are categories.

    A tree never falls with a column whose sign is 1, or rises with one whose sign is -1. `start` is
    the scores [classes, n] before any tree.
    """

    codes: Array
    sizes: Integers
    unordered: Flags
    signs: Integers
    labels: Integers
    weights: Floats
    start: Floats


@dataclass(frozen=True, eq=False)
class Boosted:
    """`added` is what the trees and the `constants` add to the rows set aside, [classes, rows]."""

    trees: list[Tree]
    constants: Floats
    added: Floats
    rounds: int


def softmax(scores: Floats) -> Array:
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -40), dtype=np.float32)
    return np.asarray(odds / odds.sum(axis=0))


def boost(course: Course, aside: Flags, rounds: int, seed: list[int]) -> Boosted:
    """With no rows `aside`, all the rounds are kept."""
    random, order, n = (
        np.random.default_rng(seed),
        np.argsort(aside, kind="stable"),
        int((~aside).sum()),
    )
    codes, scores = course.codes.take(order, axis=1), course.start.take(order, axis=1)
    asked = np.argsort(course.unordered, kind="stable")  # the kernel wants the categories last
    by_row = np.ascontiguousarray(codes[asked, :n].T, np.uint8)
    labels, weights = course.labels[order], course.weights[order].astype(np.float32)
    truth = labels[:n] == np.arange(len(scores))[:, None]
    trees: list[Tree] = []
    constants, start = np.zeros(len(scores)), scores[:, n:].copy()
    best, least, done = 0, np.inf, 0
    for done in range(rounds + 1):
        posterior = softmax(scores)
        loss = float(-weights[n:] @ np.log(posterior[labels[n:], np.arange(n, len(labels))]))
        if loss <= least - _LEAST_GAIN * weights[n:].sum():
            best, least = done, loss
        if done == rounds or done >= _PATIENCE + _OVERSHOOT * best:
            break
        grown = []
        for owner in range(int(len(scores) == 2), len(scores)):  # one of two classes says it all
            p = posterior[owner, :n]
            slopes = (truth[owner] - p) * weights[:n], p * (1 - p) * weights[:n]
            columns, right, steps = _grow(course, asked, by_row, *slopes, random.random())
            constants[owner] += _RATE * steps[0]
            scores[owner] += _RATE * steps[0]
            if len(columns) > 1:
                grown.append(Tree.of(owner, columns, right, _RATE * (steps - steps[0])))
        Forest.of(grown).add_to(codes, scores)
        trees += grown
    return Boosted(trees, constants, scores[:, n:] - start, done)


def _grow(
    course: Course, asked: Integers, by_row: Array, residuals: Array, curvatures: Array, luck: float
) -> tuple[Integers, Flags, Floats]:
    """One tree, on rows that are drawn by how much they matter."""
    count = max(int(_ROW_SHARE * len(by_row)), min(len(by_row), _FEWEST_DRAWN))
    drawn, scale = thin(np.abs(residuals) + curvatures, count, luck)
    scale *= min(max(_USUAL_CURVATURE / max(curvatures.mean(), 1e-9), 1), _MOST_SCALE)
    slopes = np.column_stack([residuals.take(drawn) * scale, curvatures.take(drawn) * scale])
    layout = course.sizes[asked], course.signs[asked], int(course.unordered.sum())
    columns, right, steps = grow_tree(by_row.take(drawn, axis=0), *layout, slopes)
    if course.signs.any():
        steps = _bounded(steps, np.flatnonzero(columns >= 0), layout[1][columns])
    return np.where(columns < 0, -1, asked[columns]), right, steps


def _bounded(steps: Floats, splits: Integers, signs: Integers) -> Floats:
    """Under a split on a monotone column, all of one side stays below all of the other."""
    steps, bounds = steps.copy(), np.tile([-np.inf, np.inf], (len(steps), 1))
    for k, node in enumerate(splits):
        sides = slice(2 * k + 1, 2 * k + 3)
        steps[sides], bounds[sides] = np.clip(steps[sides], *bounds[node]), bounds[node]
        if signs[node]:
            lower, higher = (2 * k + 1, 2 * k + 2)[:: signs[node]]
            bounds[lower, 1] = bounds[higher, 0] = middle = steps[sides].mean()
            steps[lower], steps[higher] = min(steps[lower], middle), max(steps[higher], middle)
    return steps
