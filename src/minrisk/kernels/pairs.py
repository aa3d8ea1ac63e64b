"""Count every pair of coded columns."""

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.runtime.engine import kernel


def _count_pairs(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, counts: Floats
) -> None:
    n_classes, width, _ = counts.shape
    slots = codes + offsets[:-1, None]
    for j, size in enumerate(np.diff(offsets)):
        cells = (labels.astype(np.int64) * size + codes[j]) * width + slots[j:]
        repeated = np.broadcast_to(weights, cells.shape).ravel()
        found = np.bincount(cells.ravel(), repeated, n_classes * size * width)
        counts[:, offsets[j] : offsets[j + 1]] += found.reshape(n_classes, size, width)


@kernel(_count_pairs)
def count_pairs(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, counts: Floats
) -> None:
    """Add to counts[classes, slot of column j, slot of column k] for all j <= k."""
    d, n = codes.shape
    width = counts.shape[1]
    flat = counts.reshape(-1)
    base = np.empty(n, np.uint32)
    for j in range(d):
        for i in range(n):
            base[i] = (labels[i] * width + offsets[j] + codes[j, i]) * width
        # Two columns at a time: successive updates of one cell would wait for each other.
        for k in range(j, d - 1, 2):
            left, right = codes[k], codes[k + 1]
            left_cells, right_cells = flat[offsets[k] :], flat[offsets[k + 1] :]
            for i in range(n):
                at, weight = base[i], weights[i]
                left_cells[at + np.uint32(left[i])] += weight
                right_cells[at + np.uint32(right[i])] += weight
        if (d - j) % 2:
            last, last_cells = codes[d - 1], flat[offsets[d - 1] :]
            for i in range(n):
                last_cells[base[i] + np.uint32(last[i])] += weights[i]
