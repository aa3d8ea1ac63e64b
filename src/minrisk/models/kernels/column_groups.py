"""Count and score the cells of groups of coded columns, for the default model.

A group is a parent group and one more column. A *cell* is one combination of their bins.
"""

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.runtime.engine import kernel

# No count, however deep, makes a class less probable than this.
LEAST_PROBABILITY = 1e-9
# The Hessian that is added to each cell's, so that a cell of few rows gains little.
_RIDGE = 2


def _follow_groups_numpy(
    codes: Integers, links: Integers, bins: Integers, cells: Integers
) -> Integers:
    """Do what `follow_groups` does, with NumPy."""
    row_cells = np.ones((len(links) + 1, codes.shape[1]), np.int32)
    for group, (parent, column, first_bin, size, start) in enumerate(links):
        row_cells[group] = cells[start + row_cells[parent] * size + bins[first_bin + codes[column]]]
    return row_cells[:-1]


@kernel(_follow_groups_numpy)
def follow_groups(codes: Integers, links: Integers, bins: Integers, cells: Integers) -> Integers:
    """Return each row's cell in each group, [groups, n].

    The cell follows from the row's cell in the parent group and its bin in one more column. A link
    is (parent or -1, column, start in `bins`, number of bins, start in `cells`). The root's cell
    is 1.
    """
    n = codes.shape[1]
    row_cells = np.empty((len(links), n), np.int32)
    root = np.ones(n, np.int32)
    for group in range(len(links)):
        parent_cells = row_cells[links[group, 0]] if links[group, 0] >= 0 else root
        column = codes[links[group, 1]]
        bin_of = bins[links[group, 2] :]
        size = links[group, 3]
        table = cells[links[group, 4] :]
        out = row_cells[group]
        for i in range(n):
            out[i] = table[np.uint32(parent_cells[i] * size + bin_of[np.uint32(column[i])])]
    return row_cells


def _leave_one_out_numpy(
    counts: Floats,
    cells: Integers,
    labels: Integers,
    own_weights: Floats,
    parent: Array,
    strength: float,
) -> Array:
    """Do what `leave_one_out` does, with NumPy."""
    n = len(own_weights)
    smoothed = counts.astype(np.float32).take(cells[:n], axis=1)
    smoothed[labels[:n], np.arange(n)] = np.maximum(counts[labels[:n], cells[:n]] - own_weights, 0)
    smoothed += np.float32(strength) * parent
    return np.asarray(np.maximum(smoothed / smoothed.sum(axis=0), np.float32(LEAST_PROBABILITY)))


@kernel(_leave_one_out_numpy)
def leave_one_out(
    counts: Floats,
    cells: Integers,
    labels: Integers,
    own_weights: Floats,
    parent: Array,
    strength: float,
) -> Array:
    """Return p(class | cell) as float32[classes, n], from the counts without the row's own weight.

    counts[classes, cells] are shrunk toward parent[classes, n] by `strength` rows.
    """
    n_classes, n = parent.shape
    out = np.empty((n_classes, n), np.float32)
    total = np.zeros(n, np.float32)
    for label in range(n_classes):
        class_counts = counts[label]
        prior = parent[label]
        row = out[label]
        for i in range(n):
            own_weight = own_weights[i] if labels[i] == label else 0.0
            others = max(class_counts[np.uint32(cells[i])] - own_weight, 0.0)
            row[i] = others + strength * prior[i]
            total[i] += row[i]
    for label in range(n_classes):
        row = out[label]
        for i in range(n):
            row[i] = max(row[i] / total[i], np.float32(LEAST_PROBABILITY))
    return out


def _leave_group_out_numpy(
    counts: Floats,
    cells: Integers,
    labels: Integers,
    weights: Floats,
    starts: Integers,
    parent: Array,
    strength: float,
) -> Array:
    """Do what `leave_group_out` does, with NumPy."""
    n_classes, n = parent.shape
    stop = starts[-1]
    entity_of_row = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    entity_cells = np.unique(entity_of_row * counts.shape[1] + cells[:stop], return_inverse=True)[1]
    entity_counts = np.bincount(
        entity_cells * n_classes + labels[:stop], weights[:stop], stop * n_classes
    )
    smoothed = np.maximum(
        counts[:, cells[:n]] - entity_counts.reshape(stop, n_classes)[entity_cells[:n]].T, 0
    )
    smoothed += strength * parent
    return np.asarray(np.maximum(smoothed / smoothed.sum(axis=0), LEAST_PROBABILITY), np.float32)


@kernel(_leave_group_out_numpy)
def leave_group_out(
    counts: Floats,
    cells: Integers,
    labels: Integers,
    weights: Floats,
    starts: Integers,
    parent: Array,
    strength: float,
) -> Array:
    """Do as `leave_one_out` does, but leave out all rows of the row's entity.

    Entity g has the rows from starts[g] up to starts[g + 1].
    """
    n_classes, n = parent.shape
    out = np.empty((n_classes, n), np.float32)
    entity_counts = np.zeros(counts.shape)
    smoothed = np.empty(n_classes)
    for entity in range(len(starts) - 1):
        start = starts[entity]
        stop = starts[entity + 1]
        for i in range(start, stop):
            entity_counts[labels[i], cells[i]] += weights[i]
        for i in range(start, min(stop, n)):
            total = 0.0
            for label in range(n_classes):
                others = max(counts[label, cells[i]] - entity_counts[label, cells[i]], 0.0)
                smoothed[label] = others + strength * parent[label, i]
                total += smoothed[label]
            for label in range(n_classes):
                out[label, i] = max(smoothed[label] / total, LEAST_PROBABILITY)
        for i in range(start, stop):
            entity_counts[labels[i], cells[i]] = 0.0
    return out


def _split_cells_numpy(
    parent_cells: Integers, bins: Integers, n_bins: int, n_keys: int
) -> tuple[Integers, Integers]:
    """Do what `split_cells` does, with NumPy."""
    keys = parent_cells * np.int32(n_bins) + bins
    occurs = np.bincount(keys, minlength=n_keys) > 0
    return np.flatnonzero(occurs), np.cumsum(occurs, dtype=np.int32)[keys]


@kernel(_split_cells_numpy)
def split_cells(
    parent_cells: Integers, bins: Integers, n_bins: int, n_keys: int
) -> tuple[Integers, Integers]:
    """Split each row's cell by its bin, of which there are `n_bins`.

    Return the sorted keys `parent_cells * n_bins + bins` that occur, which are all under `n_keys`,
    and each row's place among them, counting from 1.
    """
    number = np.zeros(n_keys, np.int32)
    cells = np.empty(len(bins), np.int32)
    for i in range(len(bins)):
        cells[i] = parent_cells[i] * n_bins + bins[i]
        number[np.uint32(cells[i])] = 1
    keys = np.empty(len(number), np.int64)
    count = 0
    for key in range(len(number)):
        if number[key]:
            keys[count] = key
            count += 1
            number[key] = count
    for i in range(len(bins)):
        cells[i] = number[np.uint32(cells[i])]
    return keys[:count], cells


def _thin_numpy(mass: Array, count: int, start: float) -> tuple[Integers, Floats]:
    """Do what `thin` does, with NumPy."""
    probability = np.minimum(
        mass.astype(np.float64) * count / max(mass.sum(dtype=np.float64), 1e-30), 1
    )
    drawn = np.flatnonzero(np.diff(np.floor(start + np.cumsum(probability)), prepend=0))
    return drawn, 1 / probability[drawn]


@kernel(_thin_numpy)
def thin(mass: Array, count: int, start: float) -> tuple[Integers, Floats]:
    """Draw up to `count` positions by systematic sampling, in proportion to their mass.

    `start` is a uniform draw from [0, 1). Return the positions, and the inverse of each one's
    probability of being drawn.
    """
    total = 0.0
    for i in range(len(mass)):
        total += mass[i]
    scale = count / max(total, 1e-30)
    drawn = np.empty(count + 2, np.int64)
    inverse_probabilities = np.empty(count + 2)
    n_drawn = 0
    cumulative = start
    for i in range(len(mass)):
        probability = min(mass[i] * scale, 1.0)
        cumulative += probability
        if cumulative >= n_drawn + 1 and probability > 0:
            drawn[n_drawn] = i
            inverse_probabilities[n_drawn] = 1 / probability
            n_drawn += 1
    return drawn[:n_drawn], inverse_probabilities[:n_drawn]


def _residual_gains_numpy(
    keys: Integers, bins: Integers, tried: Integers, sizes: Integers, statistics: Floats
) -> Floats:
    """Do what `residual_gains` does, with NumPy."""
    starts = np.append(0, np.cumsum(sizes[tried]))
    shape = int(keys.max(initial=0)) + 1, int(starts[-1])
    cells = (bins.take(tried, axis=1) + starts[:-1] + keys[:, None] * shape[1]).ravel()
    total, squares, hessian = (
        np.bincount(cells, np.repeat(statistic, len(tried)), shape[0] * shape[1]).reshape(shape)
        for statistic in statistics
    )
    hessian = hessian + _RIDGE
    gains = ((total**2 - squares) / hessian).sum(axis=0)
    variances = 2 * ((squares / hessian) ** 2).sum(axis=0)
    return np.add.reduceat(np.stack([gains, variances]), starts[:-1], axis=1)


@kernel(_residual_gains_numpy)
def residual_gains(
    keys: Integers, bins: Integers, tried: Integers, sizes: Integers, statistics: Floats
) -> Floats:
    """Return how far the residuals agree within the cells (key, bin) of each binning, [2, tried].

    The keys ascend, so that one key's sums at a time stay in the nearest cache. bins is [entries,
    all binnings]. statistics[3, entries] has the residuals, their squares and the Hessians, whose
    sums in a cell are G, Q and H. The first row sums (G^2 - Q) / (H + 2) over the cells. Under
    noise its mean is 0, and the second row is about its variance.
    """
    starts = np.zeros(len(tried) + 1, np.int64)
    for binning in range(len(tried)):
        starts[binning + 1] = starts[binning] + sizes[tried[binning]]
    width = starts[-1]
    sums = np.zeros(3 * width)
    gain = np.zeros(width)
    variance = np.zeros(width)
    totals = sums[:width]
    squares = sums[width : 2 * width]
    hessians = sums[2 * width :]
    for i in range(len(keys)):
        row = bins[i]
        residual = statistics[0, i]
        square = statistics[1, i]
        hessian = statistics[2, i]
        for binning in range(len(tried)):
            slot = np.uint64(starts[binning] + row[np.uint64(tried[binning])])
            totals[slot] += residual
            squares[slot] += square
            hessians[slot] += hessian
        if i + 1 < len(keys) and keys[i + 1] == keys[i]:
            continue
        for k in range(width):
            scale = 1 / (hessians[k] + _RIDGE)
            gain[k] += (totals[k] * totals[k] - squares[k]) * scale
            variance[k] += 2 * (squares[k] * scale) ** 2
            totals[k] = squares[k] = hessians[k] = 0.0
    gains = np.zeros((2, len(tried)))
    for binning in range(len(tried)):
        for k in range(starts[binning], starts[binning + 1]):
            gains[0, binning] += gain[k]
            gains[1, binning] += variance[k]
    return gains
