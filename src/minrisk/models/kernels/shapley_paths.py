"""Exact Shapley values of a sum of paths, against independent columns.

A node adds its value where a row meets every condition on the path to it. Let each column keep
the row's value with probability t, and else be drawn at random. It then meets a condition of
probability p with probability m = p + t (met - p), and a node's mean is its value times a product
of such m. A Shapley value is the integral over t of that mean's derivative in one column's t
(Owen, 1972). That is a polynomial, which Gauss-Legendre quadrature integrates exactly.

nodes[k] is (depth, the row of `codes` that it tests, its condition, the last condition on the same
codes before it), in preorder. A condition includes that earlier one. Condition 0 always holds.
"""

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.base.runtime.engine import kernel

# The most conditions on a path.
DEEPEST = 16
# The quadrature points of one call. They are exact for paths of twice as many conditions.
POINTS = 4
# The rows of a block, whose stack then stays in the processor's cache.
_BLOCK = 128
# A level of the stack starts with each point's probability of reaching the node. These are the
# offsets of each point's total, of whether the two conditions are met, and of the next level.
_TOTALS = POINTS * _BLOCK
_NOW = 2 * POINTS * _BLOCK
_BEFORE = (2 * POINTS + 1) * _BLOCK
_LEVEL = (2 * POINTS + 2) * _BLOCK


def factors_of(chances: Floats, earlier: Floats, calls: int) -> Floats:
    """Return the coefficients (a, b, c, d, e) of each node, as [calls, nodes, POINTS, 5].

    `chances` is the probability of each node's condition, and `earlier` that of the last condition
    on the same column. Let `now` and `before` be 1 where a row meets them. A node then multiplies
    the probability of reaching it by a + b before + c now, and the weighted derivative of its
    logarithm is d before + e now.
    """
    points, weights = np.polynomial.legendre.leggauss(POINTS * calls)
    # The rule is moved from [-1, 1] to [0, 1].
    t = (points + 1).reshape(-1, 1, POINTS) / 2
    weight = weights.reshape(-1, 1, POINTS) / 2
    p = chances[:, None]
    p_before = earlier[:, None]
    m = p + t * (1 - p)
    m_before = p_before + t * (1 - p_before)
    neither = ratio(p, p_before)
    only_earlier = p * (1 - t) / m_before
    derivatives = -(1 / (1 - t) + (1 - p_before) / m_before), 1 / (1 - t) + (1 - p) / m
    steps = neither, only_earlier - neither, m / m_before - only_earlier
    return np.stack(np.broadcast_arrays(*steps, *(weight * each for each in derivatives)), axis=-1)


def parents_of(depths: Integers) -> Integers:
    """Return the parent of each node, or -1 for a root, from their depths in preorder."""
    parents = np.full(len(depths), -1)
    positions = np.arange(len(depths))
    for depth in range(1, int(depths.max(initial=0)) + 1):
        latest = np.maximum.accumulate(np.where(depths == depth - 1, positions, -1))
        parents[depths == depth] = latest[depths == depth]
    return parents


def _add_path_values_numpy(
    codes: Integers,
    nodes: Integers,
    values: Floats,
    masks: Array,
    factors: Floats,
    contrast: Floats,
    out: Floats,
) -> None:
    """Do what `add_path_values` does, with NumPy."""
    depths, asked, *conditions = nodes.T
    parents = parents_of(depths)
    cells = codes[asked]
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


@kernel(_add_path_values_numpy)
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

    The stack is one array, with each level a fixed distance from its parent, so that the loops
    vectorise.
    """
    stack = np.ones((DEEPEST + 1) * _LEVEL)
    open_nodes = np.zeros(DEEPEST + 1, np.int64)
    value = np.empty(_BLOCK)
    for start in range(0, codes.shape[1], _BLOCK):
        n = min(_BLOCK, codes.shape[1] - start)
        last = 0
        for k in range(len(nodes) + 1):
            depth = nodes[k, 0] if k < len(nodes) else 0
            # Close the finished subtrees: credit each one's column, and pass its totals up.
            for top in range(last, depth, -1):
                frame = stack[(top - 1) * _LEVEL :]
                done = open_nodes[top]
                node_factors = factors[done]
                d = (node_factors[0, 3], node_factors[1, 3], node_factors[2, 3], node_factors[3, 3])
                e = (node_factors[0, 4], node_factors[1, 4], node_factors[2, 4], node_factors[3, 4])
                for i in range(_BLOCK):
                    before = frame[_LEVEL + _BEFORE + i]
                    now = frame[_LEVEL + _NOW + i]
                    share = 0.0
                    for q in range(POINTS):
                        total = frame[_LEVEL + _TOTALS + q * _BLOCK + i]
                        share += total * (d[q] * before + e[q] * now)
                        frame[_TOTALS + q * _BLOCK + i] += total
                    frame[_LEVEL + _NOW + i] = share
                shares = out[nodes[done, 1], start:]
                for i in range(n):
                    shares[i] += frame[_LEVEL + _NOW + i]
            if k == len(nodes):
                break
            # Open node k: test its two conditions, and extend its parent's probabilities.
            last = depth + 1
            open_nodes[depth + 1] = k
            frame = stack[depth * _LEVEL :]
            cells = codes[nodes[k, 1], start:]
            for side in range(2):
                condition = nodes[k, 2 + side]
                mask = masks[condition]
                met = frame[_LEVEL + _NOW + side * _BLOCK :]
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
            node_factors = factors[k]
            a = (node_factors[0, 0], node_factors[1, 0], node_factors[2, 0], node_factors[3, 0])
            b = (node_factors[0, 1], node_factors[1, 1], node_factors[2, 1], node_factors[3, 1])
            c = node_factors[0, 2], node_factors[1, 2], node_factors[2, 2], node_factors[3, 2]
            for i in range(_BLOCK):
                before = frame[_LEVEL + _BEFORE + i]
                now = frame[_LEVEL + _NOW + i]
                node_value = value[i]
                for q in range(POINTS):
                    reach = frame[q * _BLOCK + i] * (a[q] + b[q] * before + c[q] * now)
                    frame[_LEVEL + q * _BLOCK + i] = reach
                    frame[_LEVEL + _TOTALS + q * _BLOCK + i] = reach * node_value


def _walk_distances_numpy(
    steps: Array, precision: Array, gradients: Array, initial: Array, ends: Integers
) -> Array:
    """Do what `walk_distances` does, with NumPy."""
    halves = np.tril(precision, -1) + np.tril(precision)
    moves = np.cumsum(steps * (halves @ steps + gradients[:, :, None]), axis=1)[:, ends - 1]
    return np.asarray(moves + initial[:, None, None])


@kernel(_walk_distances_numpy)
def walk_distances(
    steps: Array, precision: Array, gradients: Array, initial: Array, ends: Integers
) -> Array:
    """Return the squared distances along a walk that changes one column at a time.

    The result is [components, ends, n]: initial + s'Ps + gradient's, where P is the precision and s
    is the first `end` of steps[p, n].
    """
    n = steps.shape[1]
    out = np.empty((len(precision), len(ends), n), steps.dtype)
    running = np.empty(n, steps.dtype)
    cross_terms = np.empty(n, steps.dtype)
    for component in range(len(precision)):
        running[:] = initial[component]
        stop = 0
        for j in range(len(steps)):
            step = steps[j]
            row = precision[component, j]
            gradient = gradients[component, j]
            cross_terms[:] = 0
            for k in range(0, j - 3, 4):  # four columns share each load and store of a slope
                one, two, three, four = steps[k], steps[k + 1], steps[k + 2], steps[k + 3]
                a, b, c, d = row[k], row[k + 1], row[k + 2], row[k + 3]
                for i in range(n):
                    cross_terms[i] += a * one[i] + b * two[i] + c * three[i] + d * four[i]
            for k in range(j - j % 4, j):
                one = steps[k]
                a = row[k]
                for i in range(n):
                    cross_terms[i] += a * one[i]
            a = row[j]
            for i in range(n):
                running[i] += (gradient + a * step[i] + cross_terms[i] + cross_terms[i]) * step[i]
            if j + 1 == ends[stop]:
                reached = out[component, stop]
                for i in range(n):
                    reached[i] = running[i]
                stop += 1
    return out
