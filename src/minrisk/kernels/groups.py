"""Follow, judge and extend groups of coded columns."""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.kernels.engine import kernel

# No count, however deep, makes a class less probable than this.
LEAST_PROBABILITY = 1e-9


def _follow_groups(codes: Integers, links: Integers, views: Integers, cells: Integers) -> Integers:
    found = np.ones((len(links) + 1, codes.shape[1]), np.int32)
    for group, (parent, column, view, size, start) in enumerate(links):
        found[group] = cells[start + found[parent] * size + views[view + codes[column]]]
    return found[:-1]


@kernel(_follow_groups)
def follow_groups(codes: Integers, links: Integers, views: Integers, cells: Integers) -> Integers:
    """Each row's cell in each group, [groups, n], from its cell in the parent and one more column.

    A link is (parent or -1, column, start in `views`, bins, start in `cells`). The root is cell 1.
    """
    n = codes.shape[1]
    found = np.empty((len(links), n), np.int32)
    root = np.ones(n, np.int32)
    for group in range(len(links)):
        above = found[links[group, 0]] if links[group, 0] >= 0 else root
        column, view, size = codes[links[group, 1]], views[links[group, 2] :], links[group, 3]
        table, out = cells[links[group, 4] :], found[group]
        for i in range(n):
            out[i] = table[np.uint32(above[i] * size + view[np.uint32(column[i])])]
    return found


def _leave_one_out(
    counts: Floats, cells: Integers, labels: Integers, own: Floats, parent: Array, strength: float
) -> Array:
    n = len(own)
    top = counts.astype(np.float32).take(cells[:n], axis=1)
    top[labels[:n], np.arange(n)] = np.maximum(counts[labels[:n], cells[:n]] - own, 0)
    top += np.float32(strength) * parent
    return np.asarray(np.maximum(top / top.sum(axis=0), np.float32(LEAST_PROBABILITY)))


@kernel(_leave_one_out)
def leave_one_out(
    counts: Floats, cells: Integers, labels: Integers, own: Floats, parent: Array, strength: float
) -> Array:
    """p(class | cell) as float32[classes, n], without the row's `own` weight.

    counts[classes, cells] are shrunk toward parent[classes, n] by `strength` rows.
    """
    n_classes, n = parent.shape
    out = np.empty((n_classes, n), np.float32)
    total = np.zeros(n, np.float32)
    for label in range(n_classes):
        column, above, row = counts[label], parent[label], out[label]
        for i in range(n):
            others = max(column[np.uint32(cells[i])] - own[i] * (labels[i] == label), 0.0)
            row[i] = others + strength * above[i]
            total[i] += row[i]
    for label in range(n_classes):
        row = out[label]
        for i in range(n):
            row[i] = max(row[i] / total[i], np.float32(LEAST_PROBABILITY))
    return out


def _residual_gains(
    keys: Integers, bins: Integers, sizes: Integers, residual: Floats, curvature: Floats
) -> Floats:
    starts = np.append(0, np.cumsum(sizes * (int(keys.max(initial=0)) + 1)))
    cells = (keys * sizes[:, None] + bins + starts[:-1, None]).ravel()
    total, squares, bottom = (
        np.bincount(cells, np.tile(part, len(bins)), starts[-1])
        for part in (residual, residual**2, curvature)
    )
    bottom = bottom + 2
    gains = (total**2 - squares) / bottom, 2 * (squares / bottom) ** 2
    return np.add.reduceat(np.stack(gains), starts[:-1], axis=1)


@kernel(_residual_gains)
def residual_gains(
    keys: Integers, bins: Integers, sizes: Integers, residual: Floats, curvature: Floats
) -> Floats:
    """For each view bins[v], how far the residuals agree within each (key, bin): [2, views].

    The first row sums (G^2 - Q) / (H + 2) over the cells, for the sums G, Q and H of the
    residuals, their squares and the curvature. Under noise its mean is 0, and the second row is
    about its variance.
    """
    gains = np.zeros((2, len(bins)))
    n_keys = keys.max() + 1 if len(keys) else 1
    sums = np.zeros(3 * n_keys * sizes.max())
    one, two = np.uint64(1), np.uint64(2)
    for v in range(len(bins)):
        view, size = bins[v], sizes[v]
        for i in range(len(keys)):
            at = np.uint64(3 * (keys[i] * size + view[i]))
            sums[at] += residual[i]
            sums[at + one] += residual[i] * residual[i]
            sums[at + two] += curvature[i]
        gain = noise = 0.0
        by_entry = n_keys * size > len(keys)  # most cells are empty then
        for i in range(len(keys) if by_entry else n_keys * size):
            at = np.uint64(3 * (keys[i] * size + view[i]) if by_entry else 3 * i)
            total, squares, scale = sums[at], sums[at + one], 1 / (sums[at + two] + 2)
            gain += (total * total - squares) * scale
            noise += 2 * (squares * scale) ** 2
            sums[at] = sums[at + one] = sums[at + two] = 0.0
        gains[0, v], gains[1, v] = gain, noise
    return gains
