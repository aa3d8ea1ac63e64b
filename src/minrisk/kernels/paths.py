"""Exact Shapley values of a sum of paths, against independent columns.

A node adds its value where a row meets every condition on the way to it. Let a column be the row's
own with the chance t, and else be drawn. It then meets a condition of chance p with the chance
m = p + t (met - p), and a node's mean is its value times a product of such m. A Shapley value is
the integral over t of that mean's slope in one column's t (Owen, 1972): a polynomial, which Gauss
and Legendre's rule integrates exactly.

nodes[k] is (depth, the row of `codes` that it asks, its condition, the last condition on the same
codes before it), parents first and each subtree together. A condition includes
that earlier one. Condition 0 always holds.
"""

import numpy as np

from minrisk.arrays import Array, Floats, Integers, ratio
from minrisk.runtime.engine import kernel

DEEPEST = 16
POINTS = 4  # of the rule, in one call. They serve paths of twice as many conditions
_BLOCK = 128  # rows, whose stacks then stay in the processor's cache
# A level of the stack: each point's reach and total, and whether the two conditions are met.
_TOTALS, _NOW, _BEFORE, _LEVEL = (
    k * _BLOCK for k in (POINTS, 2 * POINTS, 2 * POINTS + 1, 2 * POINTS + 2)
)


def factors_of(chances: Floats, earlier: Floats, calls: int) -> Floats:
    """[calls, nodes, POINTS, 5] for conditions of these chances.

    A node multiplies the reach by a + b before + c now, and has the slope d before + e now.
    """
    points, weights = np.polynomial.legendre.leggauss(POINTS * calls)
    t, weight = (each.reshape(-1, 1, POINTS) / 2 for each in (points + 1, weights))
    p, p_before = chances[:, None], earlier[:, None]
    m, m_before = p + t * (1 - p), p_before + t * (1 - p_before)
    neither, only_earlier = ratio(p, p_before), p * (1 - t) / m_before
    slopes = -(1 / (1 - t) + (1 - p_before) / m_before), 1 / (1 - t) + (1 - p) / m
    steps = neither, only_earlier - neither, m / m_before - only_earlier
    return np.stack(np.broadcast_arrays(*steps, *(weight * each for each in slopes)), axis=-1)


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
    factors: Floats,
    contrast: Floats,
    out: Floats,
) -> None:
    depths, asked, *conditions = nodes.T
    parents, cells = parents_of(depths), codes[asked]
    levels = [np.flatnonzero(depths == depth) for depth in range(depths.max() + 1)]
    now, before = (masks[each[:, None], cells] for each in conditions)
    for a, b, c, d, e in factors.transpose(1, 2, 0)[..., None]:
        reach = a + b * before + c * now
        for level in levels[1:]:
            reach[level] *= reach[parents[level]]
        totals = reach * (values @ contrast)
        for level in levels[:0:-1]:
            np.add.at(totals, parents[level], totals[level])
        np.add.at(out, asked, totals * (d * before + e * now))


@kernel(_add_path_values)
def add_path_values(
    codes: Integers,
    nodes: Integers,
    values: Floats,
    masks: Array,
    factors: Floats,
    contrast: Floats,
    out: Floats,
) -> None:
    """Add to out[d, n] the Shapley values of codes[d, n], for values[nodes, classes] @ contrast.

    The stack is one array, with a fixed way to each level's parent, so that the loops vectorise.
    """
    stack, opened = np.ones((DEEPEST + 1) * _LEVEL), np.zeros(DEEPEST + 1, np.int64)
    value = np.empty(_BLOCK)
    for start in range(0, codes.shape[1], _BLOCK):
        n, last = min(_BLOCK, codes.shape[1] - start), 0
        for k in range(len(nodes) + 1):
            depth = nodes[k, 0] if k < len(nodes) else 0
            for top in range(last, depth, -1):  # these subtrees are done
                s, done = stack[(top - 1) * _LEVEL :], opened[top]
                f = factors[done]
                d, e = (f[0, 3], f[1, 3], f[2, 3], f[3, 3]), (f[0, 4], f[1, 4], f[2, 4], f[3, 4])
                for i in range(_BLOCK):
                    before, now, share = s[_LEVEL + _BEFORE + i], s[_LEVEL + _NOW + i], 0.0
                    for q in range(POINTS):
                        total = s[_LEVEL + _TOTALS + q * _BLOCK + i]
                        share += total * (d[q] * before + e[q] * now)
                        s[_TOTALS + q * _BLOCK + i] += total
                    s[_LEVEL + _NOW + i] = share
                shares = out[nodes[done, 1], start:]
                for i in range(n):
                    shares[i] += s[_LEVEL + _NOW + i]
            if k == len(nodes):
                break
            last, opened[depth + 1] = depth + 1, k
            s, cells = stack[depth * _LEVEL :], codes[nodes[k, 1], start:]
            for side in range(2):
                condition = nodes[k, 2 + side]
                mask, met = masks[condition], s[_LEVEL + _NOW + side * _BLOCK :]
                if condition:
                    for i in range(n):
                        met[i] = mask[np.uint32(cells[i])]
                else:
                    for i in range(_BLOCK):
                        met[i] = 1.0
            for i in range(_BLOCK):
                value[i] = 0.0
            for label in range(len(contrast)):
                amount = values[k, label]
                if amount != 0:
                    signs = contrast[label, start:]
                    for i in range(n):
                        value[i] += amount * signs[i]
            f = factors[k]
            a, b = (f[0, 0], f[1, 0], f[2, 0], f[3, 0]), (f[0, 1], f[1, 1], f[2, 1], f[3, 1])
            c = f[0, 2], f[1, 2], f[2, 2], f[3, 2]
            for i in range(_BLOCK):
                before, now, own = s[_LEVEL + _BEFORE + i], s[_LEVEL + _NOW + i], value[i]
                for q in range(POINTS):
                    reach = s[q * _BLOCK + i] * (a[q] + b[q] * before + c[q] * now)
                    s[_LEVEL + q * _BLOCK + i] = reach
                    s[_LEVEL + _TOTALS + q * _BLOCK + i] = reach * own


def _walk_distances(
    steps: Array, precision: Array, pulls: Array, firsts: Array, ends: Integers
) -> Array:
    halves = np.tril(precision, -1) + np.tril(precision)
    moves = np.cumsum(steps * (halves @ steps + pulls[:, :, None]), axis=1)[:, ends - 1]
    return np.asarray(moves + firsts[:, None, None])


@kernel(_walk_distances)
def walk_distances(
    steps: Array, precision: Array, pulls: Array, firsts: Array, ends: Integers
) -> Array:
    """[parts, ends, n]: first + s'Ps + pull's, where s is the first `end` of steps[p, n]."""
    n = steps.shape[1]
    out = np.empty((len(precision), len(ends), n), steps.dtype)
    running, slope = np.empty(n, steps.dtype), np.empty(n, steps.dtype)
    for part in range(len(precision)):
        running[:], stop = firsts[part], 0
        for j in range(len(steps)):
            step, row, pull = steps[j], precision[part, j], pulls[part, j]
            slope[:] = 0
            for k in range(0, j - 3, 4):  # four columns share each load and store of a slope
                one, two, three, four = steps[k], steps[k + 1], steps[k + 2], steps[k + 3]
                a, b, c, d = row[k], row[k + 1], row[k + 2], row[k + 3]
                for i in range(n):
                    slope[i] += a * one[i] + b * two[i] + c * three[i] + d * four[i]
            for k in range(j - j % 4, j):
                one, a = steps[k], row[k]
                for i in range(n):
                    slope[i] += a * one[i]
            a = row[j]
            for i in range(n):
                running[i] += (pull + a * step[i] + slope[i] + slope[i]) * step[i]
            if j + 1 == ends[stop]:
                reached = out[part, stop]
                for i in range(n):
                    reached[i] = running[i]
                stop += 1
    return out
