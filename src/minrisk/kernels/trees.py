"""Grow a small regression tree from histograms, and walk rows down trees.

A tree's nodes are numbered level by level. Node k sends a row to `children[k]`, or to the node
after that if the bit of its code in `columns[k]` is set in masks[k, 32]. A leaf is its own child.
"""

import numpy as np

from minrisk.arrays import Array, Flags, Floats, Integers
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
    d, size = codes.shape[1], int(sizes.max())
    columns, right = np.full(_MOST_NODES, -1), np.zeros((_MOST_NODES, CODES), bool)
    sums = np.zeros((_MOST_NODES, 2))
    sums[0], slots, owners = (
        slopes.sum(axis=0),
        codes + np.arange(d) * size,
        np.zeros(len(codes), int),
    )
    first, count, ordered = 0, 1, d - categories
    for _ in range(DEPTH):
        cells, shape = (slots + owners[:, None] * d * size).ravel(), (count - first, d, size)
        bins = np.stack(
            [np.bincount(cells, np.repeat(s, d), np.prod(shape)).reshape(shape) for s in slopes.T]
        )
        order = np.tile(np.arange(size), (*shape[:2], 1))
        g, h = bins[:, :, ordered:]
        order[:, ordered:] = np.argsort(g / (h + _LEVEL_RIDGE), kind="stable")
        price = np.zeros(shape[:2])
        price[:, ordered:] = _LEVEL_PRICE * np.count_nonzero(h, axis=2)
        bins[:, :, ordered:] = np.take_along_axis(bins[:, :, ordered:], order[None, :, ordered:], 3)
        running = np.cumsum(bins, axis=3)
        # A number's gaps go left, or else right.
        left = np.stack([running, running - bins[..., :1]], axis=3)
        whole = sums[first:count].T[:, :, None, None, None]
        rest = whole - left
        gains = left[0] ** 2 / (left[1] + _RIDGE) + rest[0] ** 2 / (rest[1] + _RIDGE)
        gains -= whole[0] ** 2 / (whole[1] + _RIDGE) + price[:, :, None, None]
        gains[np.minimum(left[1], rest[1]) < _LEAST_CURVATURE] = gains[:, ordered:, 1] = 0
        rises = rest[0] * (left[1] + _RIDGE) - left[0] * (rest[1] + _RIDGE)
        gains[signs[:, None, None] * rises < 0] = 0
        gains = gains.reshape(count - first, -1)
        best = gains.max(axis=1)
        chosen = np.argsort(-best, kind="stable")[:WIDTH]
        start, moved = count, np.full((count - first, size), -1)
        for k in np.sort(chosen[best[chosen] > _LEAST_GAIN]):
            j, gaps_right, last = np.unravel_index(
                np.argmax(gains[k] >= best[k] - _TIE), (d, 2, size)
            )
            columns[first + k] = j
            right[first + k, order[k, j, last + 1 :]] = True
            right[first + k, 0] |= bool(gaps_right)
            right[first + k, sizes[j] :] = False
            sums[count : count + 2] = (
                left[:, k, j, gaps_right, last],
                rest[:, k, j, gaps_right, last],
            )
            moved[k] = count - start + right[first + k, :size]
            count += 2
        if start == count:
            break
        owners = moved[owners, slots[np.arange(len(slots)), columns[first + owners]] % size]
        slots, slopes, owners, first = (
            slots[owners >= 0],
            slopes[owners >= 0],
            owners[owners >= 0],
            start,
        )
    return columns[:count], right[:count], sums[:count, 0] / (sums[:count, 1] + _RIDGE)


@kernel(_grow_tree)
def grow_tree(
    codes: Array, sizes: Integers, signs: Integers, categories: int, slopes: Floats
) -> Grown:
    """For codes[n, d], whose last columns are `categories`, and each row's residual and curvature.

    No split goes against its column's sign.
    Gives each node's column, or -1 for a leaf; the codes that go right; and its Newton step.
    """
    n, d = codes.shape
    offsets = np.zeros(d + 1, np.uint64)
    offsets[1:] = np.cumsum(sizes)
    columns, right = np.full(_MOST_NODES, -1), np.zeros((_MOST_NODES, CODES), np.bool_)
    sums, spans = np.zeros((_MOST_NODES, 2)), np.zeros((_MOST_NODES, 2), np.int64)
    # One complex number holds a bin's two sums, so that one addition updates both.
    pairs = slopes[:, 0] + 1j * slopes[:, 1]
    histograms = np.empty((4 * WIDTH, int(offsets[d])), np.complex128)
    parents, rows, spare = np.zeros(WIDTH, np.int64), np.arange(n), np.empty(n, np.int64)
    sums[0, 0], sums[0, 1], spans[0, 1] = slopes[:, 0].sum(), slopes[:, 1].sum(), n
    first, count, natural = 0, 1, np.arange(CODES)
    for level in range(DEPTH):
        own = histograms[level % 2 * 2 * WIDTH :]
        for k in range(0, count - first, 2):
            # Only the smaller child is counted. The other has what is left of the parent.
            sizes_of = spans[first + k : first + k + 2, 1] - spans[first + k : first + k + 2, 0]
            small = k + int(level > 0 and sizes_of[1] < sizes_of[0])
            bins = own[small]
            bins[:] = 0
            for i in rows[spans[first + small, 0] : spans[first + small, 1]]:
                row, pair = codes[i], pairs[i]
                for j in range(d):
                    bins[offsets[j] + row[j]] += pair
            if level:
                parent, other = histograms[parents[k // 2]], own[small ^ 1]
                for slot in range(len(bins)):
                    other[slot] = parent[slot] - bins[slot]
        best, found = np.zeros(count - first), np.zeros((count - first, 3), np.int64)
        lefts = np.zeros(count - first, np.complex128)
        for k in range(count - first):
            g, h = sums[first + k]
            before, top = g * g / (h + _RIDGE), _LEAST_GAIN
            for j in range(d if h >= 2 * _LEAST_CURVATURE else 0):
                bins, order, price = own[k, offsets[j] : offsets[j + 1]], natural, before
                if j >= d - categories:
                    order = np.argsort(bins.real / (bins.imag + _LEVEL_RIDGE))
                    price += _LEVEL_PRICE * np.count_nonzero(bins.imag > 1e-9)
                for gaps_right in range(2 if j < d - categories and bins[0].imag > 1e-9 else 1):
                    left = -bins[0] * gaps_right
                    for last in range(len(bins)):
                        left += bins[order[last]]
                        low, high = left.imag + _RIDGE, h - left.imag + _RIDGE
                        score = left.real**2 * high + (g - left.real) ** 2 * low
                        if score > (top + price + _TIE) * low * high and (
                            min(low, high) >= _RIDGE + _LEAST_CURVATURE
                            and signs[j] * ((g - left.real) * low - left.real * high) >= 0
                        ):
                            best[k] = top = score / (low * high) - price
                            lefts[k], found[k, 0], found[k, 1], found[k, 2] = (
                                left,
                                j,
                                gaps_right,
                                last,
                            )
        start = count
        for k in range(len(best)):
            if best[k] == 0 or (best > best[k]).sum() + (best[:k] == best[k]).sum() >= WIDTH:
                continue
            node, (j, gaps_right, last) = first + k, found[k]
            bins, order, goes = own[k, offsets[j] : offsets[j + 1]], natural, right[node]
            if j >= d - categories:
                order = np.argsort(bins.real / (bins.imag + _LEVEL_RIDGE))
            for code in order[last + 1 : len(bins)]:
                goes[code] = True
            goes[0] |= gaps_right > 0
            (begin, end), kept, moved = spans[node], spans[node, 0], 0
            for i in rows[begin:end]:
                side = goes[codes[i, j]]
                rows[kept] = spare[moved] = i
                kept, moved = kept + 1 - side, moved + side
            for position in range(moved):
                rows[kept + position] = spare[position]
            columns[node], parents[(count - start) // 2] = j, level % 2 * 2 * WIDTH + k
            for child, left, span in (
                (count, lefts[k], (begin, kept)),
                (count + 1, complex(sums[node, 0], sums[node, 1]) - lefts[k], (kept, end)),
            ):
                sums[child, 0], sums[child, 1] = left.real, left.imag
                spans[child, 0], spans[child, 1] = span
            count += 2
        if start == count:
            break
        first = start
    return columns[:count], right[:count], sums[:count, 0] / (sums[:count, 1] + _RIDGE)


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
