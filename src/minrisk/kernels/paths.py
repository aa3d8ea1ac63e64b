"""Exact Shapley values of a sum of paths, against independent columns.

A node adds its value where a row meets every condition on the way to it. Let a column be the row's
own with the chance t, and else be drawn. It then meets a condition of chance p with the chance
m = p + t (met - p), and a node's mean is its value times a product of such m. A Shapley value is
the integral over t of that mean's slope in one column's t (Owen, 1972): a polynomial, which Gauss
and Legendre's rule integrates exactly.

nodes[k] is (depth, the row of `codes` that it asks, its condition, the last condition on the same
codes before it, the rule's size), parents first and each subtree together. A condition includes
that earlier one. Condition 0 always holds.
"""

import numpy as np

from minrisk.arrays import Array, Floats, Integers, ratio
from minrisk.runtime.engine import kernel

DEEPEST = 16
_BLOCK = 128  # rows, whose stacks then stay in the processor's cache


def gauss_rules() -> Floats:
    """[size, points or weights, points] on the span from 0 to 1."""
    rules = np.zeros((DEEPEST // 2 + 1, 2, DEEPEST // 2))
    for size in range(1, len(rules)):
        points, weights = np.polynomial.legendre.leggauss(size)
        rules[size, :, :size] = (points + 1) / 2, weights / 2
    return rules


def parents_of(depths: Integers) -> Integers:
    parents, own = np.full(len(depths), -1), np.arange(len(depths))
    for depth in range(1, int(depths.max(initial=0)) + 1):
        latest = np.maximum.accumulate(np.where(depths == depth - 1, own, -1))
        parents[depths == depth] = latest[depths == depth]
    return parents


def _add_path_values(
    codes: Integers,
    nodes: Integers,
    values: Floats,
    masks: Array,
    chances: Floats,
    rules: Floats,
    contrast: Floats,
    out: Floats,
) -> None:
    depths, asked, *conditions, sizes = nodes.T
    parents, cells = parents_of(depths), codes[asked]
    levels = [np.flatnonzero(depths == depth) for depth in range(depths.max() + 1)]
    p, p_before = (chances[each, None] for each in conditions)
    gap, gap_before = (masks[each[:, None], cells] - chances[each, None] for each in conditions)
    for t, weight in zip(*rules[sizes.max(), :, : sizes.max()]):
        m, m_before = p + t * gap, p_before + t * gap_before
        reach = ratio(m, m_before)
        for level in levels[1:]:
            reach[level] *= reach[parents[level]]
        totals = reach * (values @ contrast)
        for level in levels[:0:-1]:
            np.add.at(totals, parents[level], totals[level])
        np.add.at(out, asked, weight * totals * (ratio(gap, m) - ratio(gap_before, m_before)))


@kernel(_add_path_values)
def add_path_values(
    codes: Integers,
    nodes: Integers,
    values: Floats,
    masks: Array,
    chances: Floats,
    rules: Floats,
    contrast: Floats,
    out: Floats,
) -> None:
    """Add to out[d, n] the Shapley values of codes[d, n], for values[nodes, classes] @ contrast."""
    reach = np.ones((DEEPEST + 1, DEEPEST // 2, _BLOCK))
    totals = np.zeros((DEEPEST + 1, DEEPEST // 2, _BLOCK))
    met, met_before = np.zeros((DEEPEST + 1, _BLOCK)), np.zeros((DEEPEST + 1, _BLOCK))
    slopes, open_nodes = np.zeros((DEEPEST + 1, DEEPEST // 2, 2)), np.zeros(DEEPEST + 1, np.int64)
    value = np.empty(_BLOCK)
    for start in range(0, codes.shape[1], _BLOCK):
        n, last = min(_BLOCK, codes.shape[1] - start), 0
        for k in range(len(nodes) + 1):
            depth = nodes[k, 0] if k < len(nodes) else 0
            for top in range(last, depth, -1):  # these subtrees are done
                done, now, before = nodes[open_nodes[top]], met[top], met_before[top]
                shares = out[done[1], start:]
                for q in range(done[4]):
                    own, above = totals[top, q], totals[top - 1, q]
                    b, c = slopes[top, q, 0], slopes[top, q, 1]
                    for i in range(n):
                        shares[i] += own[i] * (b * before[i] + c * now[i])
                    for i in range(n):
                        above[i] += own[i]
            if k == len(nodes):
                break
            last = top = depth + 1
            open_nodes[top], cells = k, codes[nodes[k, 1], start:]
            now, before = met[top], met_before[top]
            mask, mask_before = masks[nodes[k, 2]], masks[nodes[k, 3]]
            for i in range(n):
                now[i], before[i] = mask[np.uint32(cells[i])], mask_before[np.uint32(cells[i])]
            value[:] = 0.0
            for label in range(len(contrast)):
                amount, signs = values[k, label], contrast[label, start:]
                if amount != 0:
                    for i in range(n):
                        value[i] += amount * signs[i]
            p, p_before = chances[nodes[k, 2]], chances[nodes[k, 3]]
            for q in range(nodes[k, 4]):
                t, weight = rules[nodes[k, 4], 0, q], rules[nodes[k, 4], 1, q]
                # Where a row meets neither condition, only the earlier, or both.
                m_before, m = p_before + t * (1 - p_before), p + t * (1 - p)
                neither, earlier = p / p_before if p_before else 0.0, p * (1 - t) / m_before
                b, c = earlier - neither, m / m_before - earlier
                slopes[top, q, 0] = -weight * (1 / (1 - t) + (1 - p_before) / m_before)
                slopes[top, q, 1] = weight * (1 / (1 - t) + (1 - p) / m)
                own, above, total = reach[top, q], reach[top - 1, q], totals[top, q]
                for i in range(n):
                    own[i] = above[i] * (neither + b * before[i] + c * now[i])
                for i in range(n):
                    total[i] = own[i] * value[i]


def _walk_distances(steps: Floats, precision: Floats, pulls: Floats, ends: Integers) -> Floats:
    halves = 2 * np.tril(precision, -1) + precision * np.eye(len(steps))
    return np.asarray(np.cumsum(steps * (halves @ steps + pulls[:, :, None]), axis=1)[:, ends - 1])


@kernel(_walk_distances)
def walk_distances(steps: Floats, precision: Floats, pulls: Floats, ends: Integers) -> Floats:
    """[parts, ends, n]: s'Ps + pull's, where s is the first `end` of steps[p, n]."""
    n = steps.shape[1]
    out, running, slope = np.empty((len(precision), len(ends), n)), np.empty(n), np.empty(n)
    for part in range(len(precision)):
        running[:], stop = 0.0, 0
        for j in range(len(steps)):
            step, row = steps[j], precision[part, j]
            for i in range(n):
                slope[i] = pulls[part, j] + row[j] * step[i]
            for k in range(j):
                earlier, factor = steps[k], 2 * row[k]
                for i in range(n):
                    slope[i] += factor * earlier[i]
            for i in range(n):
                running[i] += slope[i] * step[i]
            if j + 1 == ends[stop]:
                for i in range(n):
                    out[part, stop, i] = running[i]
                stop += 1
    return out
