"""Small whole numbers as their own codes: x + 1, and 0 for a missing value."""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.runtime.engine import kernel
from minrisk.runtime.prefetch import prefetch


def _integer_codes(x: Array, limit: int, codes: Integers) -> int:
    values = x.T.astype(np.float64)
    values[values < 0] = limit
    values = np.where(np.isnan(values), -1.0, values)
    if ((values >= limit) | (values != np.floor(values))).any():
        return -1
    codes[:] = values + 1
    return int(codes.max(initial=0))


@kernel(_integer_codes)
def integer_codes(x: Array, limit: int, codes: Integers) -> int:
    """Write x + 1 to codes and return the largest; or -1 unless x is whole and in [0, limit)."""
    n, d = x.shape
    largest, odd = np.int32(0), False
    cells = np.empty(max(4096, 16 * d), np.int32)
    step = len(cells) // max(d, 1)
    for start in range(0, n, step):
        # Checked in memory order and without a branch, so that it vectorises; then turned.
        values = x[start : start + step].ravel()
        for k in range(len(values)):
            value = values[k]
            small = (value >= 0) & (value < limit)
            whole = np.int32(value if small else 0)
            odd |= (whole != value) & (value == value)
            cells[k] = whole + small
            largest = max(largest, cells[k])
        if odd:
            return -1
        if d == 1:
            only = codes[0, start : start + step]
            for i in range(len(only)):
                only[i] = cells[i]
            continue
        for j in range(d):
            column = codes[j, start : start + step]
            for i in range(len(column)):
                column[i] = cells[np.uint64(i * d + j)]
    return int(largest)


def _count_integers(x: Array, labels: Integers, weights: Floats, counts: Floats) -> bool:
    codes = np.empty(x.shape[::-1], np.int32)
    if _integer_codes(x, counts.shape[2] - 1, codes) < 0:
        return False
    np.add.at(counts, (labels, np.arange(len(codes))[:, None], codes), weights)
    return True


@kernel(_count_integers)
def count_integers(x: Array, labels: Integers, weights: Floats, counts: Floats) -> bool:
    """Add a row-major x to counts[classes, d, slots] by its `integer_codes`, if they all fit."""
    (n, d), slots = x.shape, counts.shape[2]
    step, flat = max(512 // max(d, 1), 1), counts.reshape(len(counts), -1)
    starts = np.empty(step * d, np.uint32)
    for k in range(len(starts)):
        starts[k] = k % d * slots
    cells, odd = np.empty_like(starts), False
    for start in range(0, n, step):
        values = x[start : start + step].ravel()
        for k in range(len(values)):
            value = values[k]
            small = (value >= 0) & (value < slots - 1)
            whole = np.int32(value if small else 0)
            odd |= (whole != value) & (value == value)
            cells[k] = starts[k] + whole + small
        if odd:
            return False
        for i in range(len(values) // d):
            own, weight, row = flat[labels[start + i]], weights[start + i], cells[i * d : i * d + d]
            for j in range(0, d, 8):  # memory would be idle while we count
                prefetch(x, np.uint64((start + step + i) * d + j))
            for j in range(d):
                own[row[j]] += weight
    return True


def _count_four(four: tuple[Array, ...], labels: Integers, weights: Floats, counts: Floats) -> bool:
    return _count_integers(np.column_stack(four), labels, weights, counts)


@kernel(_count_four)
def count_four(four: tuple[Array, ...], labels: Integers, weights: Floats, counts: Floats) -> bool:
    """`count_integers` for four columns, each where it lies."""
    slots, flat = counts.shape[2], counts.ravel()
    cells, odd = np.empty((4, 512), np.uint32), False
    for start in range(0, len(labels), 512):
        rows = slice(start, start + 512)
        classes, amounts = labels[rows], weights[rows]
        for j in range(4):
            values, own = four[j][rows], cells[j]
            for i in range(len(values)):
                small = (values[i] >= 0) & (values[i] < slots - 1)
                whole = np.int32(values[i] if small else 0)
                odd |= (whole != values[i]) & (values[i] == values[i])
                own[i] = (classes[i] * 4 + j) * slots + whole + small
        if odd:
            return False
        for i in range(len(classes)):
            weight = amounts[i]
            for j in range(4):
                flat[cells[j, i]] += weight
    return True
