"""Follow, judge and extend groups of coded columns."""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.runtime.engine import kernel

# No count, however deep, makes a class less probable than this.
LEAST_PROBABILITY = 1e-9


def _follow_groups(codes: Integers, links: Integers, bins: Integers, cells: Integers) -> Integers:
    found = np.ones((len(links) + 1, codes.shape[1]), np.int32)
    for group, (parent, column, first_bin, size, start) in enumerate(links):
        found[group] = cells[start + found[parent] * size + bins[first_bin + codes[column]]]
    return found[:-1]


@kernel(_follow_groups)
def follow_groups(codes: Integers, links: Integers, bins: Integers, cells: Integers) -> Integers:
    """Each row's cell in each group, [groups, n], from its cell in the parent and one more column.

    A link is (parent or -1, column, start in `bins`, size, start in `cells`). The root is cell 1.
    """
    n = codes.shape[1]
    found = np.empty((len(links), n), np.int32)
    root = np.ones(n, np.int32)
    for group in range(len(links)):
        above = found[links[group, 0]] if links[group, 0] >= 0 else root
        column, bin_of, size = codes[links[group, 1]], bins[links[group, 2] :], links[group, 3]
        table, out = cells[links[group, 4] :], found[group]
        for i in range(n):
            out[i] = table[np.uint32(above[i] * size + bin_of[np.uint32(column[i])])]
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


def _leave_group_out(
    counts: Floats, cells: Integers, labels: Integers, weights: Floats, starts: Integers,
    parent: Array, strength: float,
) -> Array:  # fmt: skip
    (n_classes, n), stop = parent.shape, starts[-1]
    member = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    shared = np.unique(member * counts.shape[1] + cells[:stop], return_inverse=True)[1]
    own = np.bincount(shared * n_classes + labels[:stop], weights[:stop], stop * n_classes)
    top = np.maximum(counts[:, cells[:n]] - own.reshape(stop, n_classes)[shared[:n]].T, 0)
    top += strength * parent
    return np.asarray(np.maximum(top / top.sum(axis=0), LEAST_PROBABILITY), np.float32)


@kernel(_leave_group_out)
def leave_group_out(
    counts: Floats, cells: Integers, labels: Integers, weights: Floats, starts: Integers,
    parent: Array, strength: float,
) -> Array:  # fmt: skip
    """As `leave_one_out`, without all of the row's group: rows starts[g] to starts[g + 1]."""
    n_classes, n = parent.shape
    out, own = np.empty((n_classes, n), np.float32), np.zeros(counts.shape)
    top = np.empty(n_classes)
    for group in range(len(starts) - 1):
        start, stop = starts[group], starts[group + 1]
        for i in range(start, stop):
            own[labels[i], cells[i]] += weights[i]
        for i in range(start, min(stop, n)):
            total = 0.0
            for label in range(n_classes):
                others = max(counts[label, cells[i]] - own[label, cells[i]], 0.0)
                top[label] = others + strength * parent[label, i]
                total += top[label]
            for label in range(n_classes):
                out[label, i] = max(top[label] / total, LEAST_PROBABILITY)
        for i in range(start, stop):
            own[labels[i], cells[i]] = 0.0
    return out


def _split_cells(
    above: Integers, bins: Integers, size: int, room: int
) -> tuple[Integers, Integers]:
    keys = above * np.int32(size) + bins
    occurs = np.bincount(keys, minlength=room) > 0
    return np.flatnonzero(occurs), np.cumsum(occurs, dtype=np.int32)[keys]


@kernel(_split_cells)
def split_cells(above: Integers, bins: Integers, size: int, room: int) -> tuple[Integers, Integers]:
    """The sorted values of above * size + bins, all under `room`, and each row's number from 1."""
    number = np.zeros(room, np.int32)
    cells = np.empty(len(bins), np.int32)
    for i in range(len(bins)):
        cells[i] = above[i] * size + bins[i]
        number[np.uint32(cells[i])] = 1
    keys, count = np.empty(len(number), np.int64), 0
    for key in range(len(number)):
        if number[key]:
            keys[count] = key
            number[key] = count = count + 1
    for i in range(len(bins)):
        cells[i] = number[np.uint32(cells[i])]
    return keys[:count], cells


def _thin(mass: Array, count: int, start: float) -> tuple[Integers, Floats]:
    chance = np.minimum(mass.astype(np.float64) * count / max(mass.sum(dtype=np.float64), 1e-30), 1)
    drawn = np.flatnonzero(np.diff(np.floor(start + np.cumsum(chance)), prepend=0))
    return drawn, 1 / chance[drawn]


@kernel(_thin)
def thin(mass: Array, count: int, start: float) -> tuple[Integers, Floats]:
    """Up to `count` positions, drawn evenly along their mass from a `start` in [0, 1), and
    1 / each one's chance of being drawn.
    """
    total = 0.0
    for i in range(len(mass)):
        total += mass[i]
    scale = count / max(total, 1e-30)
    drawn, boost = np.empty(count + 2, np.int64), np.empty(count + 2)
    found, reached = 0, start
    for i in range(len(mass)):
        chance = min(mass[i] * scale, 1.0)
        reached += chance
        if reached >= found + 1 and chance > 0:
            drawn[found], boost[found] = i, 1 / chance
            found += 1
    return drawn[:found], boost[:found]


def _residual_gains(
    keys: Integers, bins: Integers, tried: Integers, sizes: Integers, parts: Floats
) -> Floats:
    starts = np.append(0, np.cumsum(sizes[tried]))
    shape = int(keys.max(initial=0)) + 1, int(starts[-1])
    cells = (bins.take(tried, axis=1) + starts[:-1] + keys[:, None] * shape[1]).ravel()
    total, squares, curvature = (
        np.bincount(cells, np.repeat(part, len(tried)), shape[0] * shape[1]).reshape(shape)
        for part in parts
    )
    curvature = curvature + 2
    gains = ((total**2 - squares) / curvature).sum(axis=0)
    variances = 2 * ((squares / curvature) ** 2).sum(axis=0)
    return np.add.reduceat(np.stack([gains, variances]), starts[:-1], axis=1)


@kernel(_residual_gains)
def residual_gains(
    keys: Integers, bins: Integers, tried: Integers, sizes: Integers, parts: Floats
) -> Floats:
    """How far the residuals agree within each (key, bin) of each binning tried: [2, tried].

    The keys ascend, so that one key's sums at a time stay in the nearest cache.
    bins is [entries, all binnings], and parts[3, entries] has the residuals, their squares and the
    curvature, whose sums in a cell are G, Q and H. The first row sums (G^2 - Q) / (H + 2) over
    the cells. Under noise its mean is 0, and the second row is about its variance.
    """
    starts = np.zeros(len(tried) + 1, np.int64)
    for v in range(len(tried)):
        starts[v + 1] = starts[v] + sizes[tried[v]]
    width = starts[-1]
    sums, gain, noise = np.zeros(3 * width), np.zeros(width), np.zeros(width)
    totals, squares, curvatures = sums[:width], sums[width : 2 * width], sums[2 * width :]
    for i in range(len(keys)):
        row, residual, square, curvature = bins[i], parts[0, i], parts[1, i], parts[2, i]
        for v in range(len(tried)):
            at = np.uint64(starts[v] + row[np.uint64(tried[v])])
            totals[at] += residual
            squares[at] += square
            curvatures[at] += curvature
        if i + 1 < len(keys) and keys[i + 1] == keys[i]:
            continue
        for k in range(width):
            scale = 1 / (curvatures[k] + 2)
            gain[k] += (totals[k] * totals[k] - squares[k]) * scale
            noise[k] += 2 * (squares[k] * scale) ** 2
            totals[k] = squares[k] = curvatures[k] = 0.0
    gains = np.zeros((2, len(tried)))
    for v in range(len(tried)):
        for k in range(starts[v], starts[v + 1]):
            gains[0, v] += gain[k]
            gains[1, v] += noise[k]
    return gains
