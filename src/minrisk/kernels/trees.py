"""Grow a small regression tree from histograms, and walk rows down trees.

A tree's nodes are numbered level by level. Node k sends a row to `children[k]`, or to the node
after that if the bit of its code in `columns[k]` is set in masks[k, 32]. A leaf is its own child.
"""

import numpy as np

from minrisk.arrays import Array, Flags, Floats, Integers, offsets_of
from minrisk.runtime.engine import kernel

CODES = 256
SILENT = CODES  # a code that says nothing: the row stays where it is
DEPTH, WIDTH = 8, 8  # levels, and splits on a level
_MOST_NODES = 1 + 2 * DEPTH * WIDTH
_RIDGE = 5.0  # curvature that draws a node's value toward 0
_LEVEL_RIDGE = 10.0  # the same for the value by which a category's levels are put in order
_LEAST_CURVATURE = 1.0  # on each side of a split
_LEAST_GAIN = 1.0  # twice the nats
_LEVEL_PRICE = 0.3  # of that gain, for each level whose side is chosen
# A later split must beat an earlier one by this much, so that rounding decides no tie.
_TIE = 1e-7

Grown = tuple[Integers, Flags, Floats]


def _grow_tree(
    codes: Array, sizes: Integers, signs: Integers, categories: int, slopes: Floats
) -> Grown:
    d, numbers, offsets = len(sizes), len(sizes) - categories, offsets_of(sizes)
    starts, width, column_of = offsets[:-1], int(offsets[-1]), np.repeat(np.arange(d), sizes)
    levels = int(offsets[numbers])  # the columns' slots lie end to end, the categories' last
    has_gaps = (codes == 0).any(axis=0) & (np.arange(d) < numbers)
    cut_column, gaps_right, last = _cuts(column_of, has_gaps)
    before, cut_signs = starts[cut_column] + gaps_right, signs[cut_column]
    columns, right = np.full(_MOST_NODES, -1), np.zeros((_MOST_NODES, CODES), bool)
    sums, slots, owners = np.zeros((_MOST_NODES, 2)), codes + starts, np.zeros(len(codes), int)
    sums[0], first, count = slopes.sum(axis=0), 0, 1
    for _ in range(DEPTH):
        cells, nodes = (slots + owners[:, None] * width).ravel(), count - first
        counted = [np.bincount(cells, np.repeat(s, d), nodes * width) for s in slopes.T]
        bins = np.reshape(counted, (2, nodes, width))
        order, price = np.tile(np.arange(width), (nodes, 1)), np.zeros((nodes, d))
        if categories:
            g, h = bins[:, :, levels:]
            keys = g / (h + _LEVEL_RIDGE), np.broadcast_to(column_of[levels:], g.shape)
            order[:, levels:] = levels + np.lexsort(keys)
            price[:, numbers:] = np.add.reduceat(h != 0, starts[numbers:] - levels, 1, int)
            bins[:, :, levels:] = bins[:, np.arange(nodes)[:, None], order[:, levels:]]
        running = np.zeros((2, nodes, width + 1))
        np.cumsum(bins, axis=2, out=running[:, :, 1:])
        left = running.take(last + 1, axis=2) - running.take(before, axis=2)
        whole = sums[first:count].T[:, :, None]
        rest = whole - left
        gains = left[0] ** 2 / (left[1] + _RIDGE) + rest[0] ** 2 / (rest[1] + _RIDGE)
        gains -= (whole[0] ** 2 / (whole[1] + _RIDGE) + _LEVEL_PRICE * price)[:, cut_column]
        gains[np.minimum(left[1], rest[1]) < _LEAST_CURVATURE] = 0
        if signs.any():
            rises = rest[0] * (left[1] + _RIDGE) - left[0] * (rest[1] + _RIDGE)
            gains[cut_signs * rises < 0] = 0
        best = gains.max(axis=1)
        chosen = np.argsort(-best, kind="stable")[:WIDTH]
        start, moved = count, np.full((nodes, CODES), -1)
        for k in np.sort(chosen[best[chosen] > _LEAST_GAIN]):
            cut = np.argmax(gains[k] >= best[k] - _TIE)
            columns[first + k] = j = cut_column[cut]
            right[first + k, order[k, last[cut] + 1 : offsets[j + 1]] - starts[j]] = True
            right[first + k, 0] |= bool(gaps_right[cut])
            sums[count : count + 2] = left[:, k, cut], rest[:, k, cut]
            moved[k] = count - start + right[first + k]
            count += 2
        if start == count:
            break
        asked = columns[first + owners]
        owners = moved[owners, slots[np.arange(len(slots)), asked] - starts[asked]]
        going = owners >= 0
        slots, slopes, owners, first = slots[going], slopes[going], owners[going], start
    return columns[:count], right[:count], sums[:count, 0] / (sums[:count, 1] + _RIDGE)


def _cuts(column_of: Integers, has_gaps: Flags) -> tuple[Integers, Integers, Integers]:
    """Each cut's column, whether its gaps go right, and its last slot on the left.

    A column is cut after each slot, and then again with its gaps on the right, if it has any.
    """
    last = np.append(np.arange(len(column_of)), np.flatnonzero(has_gaps[column_of]))
    order = np.argsort(column_of[last], kind="stable")
    return column_of[last[order]], (order >= len(column_of)).astype(int), last[order]


@kernel(_grow_tree)
def grow_tree(
    codes: Array, sizes: Integers, signs: Integers, categories: int, slopes: Floats
) -> Grown:
    """For codes[n, d], whose last columns are `categories`, and each row's residual and curvature.

    No split goes against its column's sign.
    Gives each node's column, or -1 for a leaf; the codes that go right; and its Newton step.
    """
    # Plain loops and few kinds of array: with NumPy's functions, this took 10 seconds to compile.
    (n, d), width = codes.shape, 0
    offsets, rows, spare = np.zeros(d + 1, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    for j in range(d):
        offsets[j + 1] = width = width + sizes[j]
    columns, begins, ends = (
        np.zeros(_MOST_NODES, np.int64),
        np.zeros(_MOST_NODES, np.int64),
        np.zeros(_MOST_NODES, np.int64),
    )
    parents, order = np.zeros(WIDTH, np.int64), np.zeros(CODES, np.int64)
    right = np.zeros((_MOST_NODES, CODES), np.bool_)
    best, keys, steps = np.zeros(_MOST_NODES), np.zeros(CODES), np.zeros(_MOST_NODES)
    # One complex number holds a bin's two sums, so that one addition updates both.
    sums, lefts = np.zeros(_MOST_NODES, np.complex128), np.zeros(_MOST_NODES, np.complex128)
    histograms = np.zeros(4 * WIDTH * width, np.complex128)
    for i in range(n):
        rows[i] = i
        sums[0] += complex(slopes[i, 0], slopes[i, 1])
    first, count, ends[0] = 0, 1, n
    for level in range(DEPTH):
        own = level % 2 * 2 * WIDTH - first  # from a node to its histogram
        for node in range(first, count, 2):
            # Only the smaller child is counted. The other has what is left of the parent.
            small, large = node, node + 1
            if level and ends[large] - begins[large] < ends[small] - begins[small]:
                small, large = large, small
            bins = histograms[(own + small) * width :]
            for slot in range(width):
                bins[slot] = 0
            for i in rows[begins[small] : ends[small]]:
                row, pair = codes[i], complex(slopes[i, 0], slopes[i, 1])
                for j in range(d):
                    bins[np.uint64(offsets[j] + row[j])] += pair
            parent = histograms[parents[(node - first) // 2] * width :]
            other = histograms[(own + large) * width :]
            for slot in range(width if level else 0):
                other[slot] = parent[slot] - bins[slot]
        for node in range(first, count):
            g, h = sums[node].real, sums[node].imag
            top = _LEAST_GAIN
            for j in range(d if h >= 2 * _LEAST_CURVATURE else 0):
                bins, size = histograms[(own + node) * width + offsets[j] :], sizes[j]
                price, is_number = g * g / (h + _RIDGE), j < d - categories
                for code in range(size):
                    order[code] = code
                for code in range(0 if is_number else size):  # sorted by insertion
                    price += _LEVEL_PRICE * (bins[code].imag > 1e-9)
                    key, at = bins[code].real / (bins[code].imag + _LEVEL_RIDGE), code
                    while at and keys[at - 1] > key:
                        keys[at], order[at] = keys[at - 1], order[at - 1]
                        at -= 1
                    keys[at], order[at] = key, code
                cut, moves_gaps = -1, 0
                for gaps_right in range(2 if is_number and bins[0].imag > 1e-9 else 1):
                    left = -bins[0] * gaps_right
                    for last in range(size):
                        left += bins[np.uint64(order[last])]
                        low, high = left.imag + _RIDGE, h - left.imag + _RIDGE
                        pull, rest = left.real, g - left.real
                        score = pull * pull * high + rest * rest * low
                        if score > (top + price + _TIE) * low * high and (
                            low >= _RIDGE + _LEAST_CURVATURE
                            and high >= _RIDGE + _LEAST_CURVATURE
                            and signs[j] * (rest * low - pull * high) >= 0
                        ):
                            best[node] = top = score / (low * high) - price
                            lefts[node], columns[node], cut, moves_gaps = left, j, last, gaps_right
                for at in range(CODES if cut >= 0 else 0):
                    right[node, order[at] if at < size else at] = cut < at < size
                if moves_gaps:
                    right[node, 0] = True
        start = count
        for node in range(first, start):
            ahead, goes = 0, right[node]
            for rival in range(first, start):
                ahead += best[rival] > best[node] or (best[rival] == best[node] and rival < node)
            if best[node] == 0 or ahead >= WIDTH:
                continue
            kept, moved, j = begins[node], 0, columns[node]
            for i in rows[kept : ends[node]]:
                side = goes[codes[i, j]]
                rows[kept] = spare[moved] = i
                kept, moved = kept + 1 - side, moved + side
            for position in range(moved):
                rows[kept + position] = spare[position]
            parents[(count - start) // 2], steps[node] = own + node, 1
            sums[count], begins[count], ends[count] = lefts[node], begins[node], kept
            sums[count + 1], begins[count + 1], ends[count + 1] = (
                sums[node] - lefts[node],
                kept,
                ends[node],
            )
            count += 2
        first = start
    for node in range(count):
        if not steps[node]:  # it did not split
            columns[node] = -1
            for code in range(CODES):
                right[node, code] = False
        steps[node] = sums[node].real / (sums[node].imag + _RIDGE)
    return columns[:count], right[:count], steps[:count]


def descend(
    nodes: Integers, codes: Array, columns: Integers, children: Integers, masks: Array
) -> Integers:
    """One step down for nodes[trees, n]."""
    code = codes[columns[nodes], np.arange(codes.shape[1])]
    side = masks[nodes, code >> 3 & 31] >> (code & 7) & 1
    return np.where(code == SILENT, nodes, children[nodes] + side)


def _add_trees(
    codes: Array,
    roots: Integers,
    owners: Integers,
    columns: Integers,
    children: Integers,
    masks: Array,
    values: Floats,
    scores: Floats,
) -> None:
    step = max(1, 200_000 // max(codes.shape[1], 1))
    for start in range(0, len(roots), step):
        nodes = np.repeat(roots[start : start + step, None], codes.shape[1], axis=1)
        for _ in range(DEPTH):
            nodes, above = descend(nodes, codes, columns, children, masks), nodes
            if (nodes == above).all():
                break
        for owner, reached in zip(owners[start:], values[nodes]):
            scores[owner] += reached


@kernel(_add_trees)
def add_trees(
    codes: Array,
    roots: Integers,
    owners: Integers,
    columns: Integers,
    children: Integers,
    masks: Array,
    values: Floats,
    scores: Floats,
) -> None:
    """Add the value of the node where each row of codes[d, n] ends to scores[its tree's owner]."""
    n, flat, bits = codes.shape[1], codes.ravel(), masks.ravel()
    nodes = np.empty(1024, np.uint64)
    for start in range(0, n, 1024):
        size = min(1024, n - start)
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            # All rows take each step together, so that none waits for its own last load.
            for _ in range(DEPTH):
                moved = np.uint64(0)
                for i in range(size):
                    node = nodes[i]
                    code = np.uint64(flat[np.uint64(columns[node] * n + start + i)])
                    byte = bits[node * np.uint64(32) + (code >> np.uint64(3) & np.uint64(31))]
                    below = np.uint64(children[node]) + (
                        byte >> (code & np.uint64(7)) & np.uint64(1)
                    )
                    nodes[i] = node if code == SILENT else below
                    moved |= nodes[i] ^ node
                if not moved:
                    break
            score = scores[owners[tree], start:]
            for i in range(size):
                score[i] += values[nodes[i]]
