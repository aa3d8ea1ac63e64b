"""Turn values into codes, count codes, and look them up.

Codes are int32[d, n], a column to a row. Code 0 is a missing value. Tables lay the columns'
slots end to end, and `offsets[j]` is where column j starts.
"""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.kernels.engine import kernel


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
    cells = np.empty(max(2048, 16 * d), np.int32)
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
    step, flat = max(2048 // max(d, 1), 1), counts.reshape(len(counts), -1)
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
            for j in range(d):
                own[row[j]] += weight
    return True


def _bin_codes(x: Floats, edges: Floats) -> Integers:
    codes = np.empty(x.shape[::-1], np.int32)
    for j, column in enumerate(x.T):
        codes[j] = np.where(np.isnan(column), 0, np.searchsorted(edges[j], column) + 1)
    return codes


@kernel(_bin_codes)
def bin_codes(x: Floats, edges: Floats) -> Integers:
    """1 + the number of edges under each value. edges[d, 2^k] is padded with at least one inf."""
    n, d = x.shape
    codes = np.empty((d, n), np.int32)
    column = np.empty(256)
    found = np.empty(256, np.uint64)
    for start in range(0, n, 256):
        block = x[start : start + 256]
        size = len(block)
        for j in range(d):
            cuts = edges[j]
            for i in range(size):
                column[i] = block[i, j]
                found[i] = 0
            # All rows take each step of the binary search together, with no branch to mispredict.
            step = np.uint64(len(cuts) // 2)
            while step:
                probe = cuts[step - np.uint64(1) :]
                for i in range(size):
                    found[i] += step * np.uint64(probe[found[i]] < column[i])
                step >>= np.uint64(1)
            out = codes[j, start : start + size]
            for i in range(size):
                out[i] = np.int32(found[i]) + 1 if column[i] == column[i] else 0
    return codes


def _translate_codes(codes: Integers, offsets: Integers, table: Array) -> Array:
    return np.asarray(table[codes + offsets[:-1, None]])


@kernel(_translate_codes)
def translate_codes(codes: Integers, offsets: Integers, table: Array) -> Array:
    """Replace each code with its slot's entry in the table."""
    out = np.empty(codes.shape, table.dtype)
    for j in range(len(codes)):
        old, new, entries = codes[j], out[j], table[offsets[j] :]
        for i in range(len(old)):
            new[i] = entries[np.uint32(old[i])]
    return out


def _count_codes(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, n_classes: int
) -> Floats:
    width = int(offsets[-1])
    cells = codes + offsets[:-1, None] + labels.astype(np.int64) * width
    repeated = np.broadcast_to(weights, cells.shape)
    counts = np.bincount(cells.ravel(), repeated.ravel(), n_classes * width)
    return counts.astype(np.float64).reshape(n_classes, width)


@kernel(_count_codes)
def count_codes(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, n_classes: int
) -> Floats:
    """The weight of each class in each slot: [classes, offsets[-1]]."""
    d, n = codes.shape
    counts = np.zeros(n_classes * offsets[-1])
    base = labels * offsets[-1]
    # Two columns at a time: successive updates of one slot would wait for each other.
    for j in range(0, d - 1, 2):
        left, right = codes[j], codes[j + 1]
        left_counts, right_counts = counts[offsets[j] :], counts[offsets[j + 1] :]
        for i in range(n):
            at, weight = base[i], weights[i]
            left_counts[np.uint64(at + left[i])] += weight
            right_counts[np.uint64(at + right[i])] += weight
    if d % 2:
        for i in range(n):
            counts[np.uint64(base[i] + offsets[d - 1] + codes[d - 1, i])] += weights[i]
    return counts.reshape(n_classes, offsets[-1])


def _add_lookups(codes: Integers, offsets: Integers, table: Floats, scores: Floats) -> None:
    slots = codes + offsets[:-1, None]
    for score, values in zip(scores, table):
        score += values[slots].sum(axis=0)


@kernel(_add_lookups)
def add_lookups(codes: Integers, offsets: Integers, table: Floats, scores: Floats) -> None:
    """Add each row's slots of table[classes, offsets[-1]] to scores[classes, n]."""
    d, n = codes.shape
    for start in range(0, n, 1024):
        stop = min(start + 1024, n)
        for j in range(0, d - 1, 2):
            left, right = codes[j, start:stop], codes[j + 1, start:stop]
            for label in range(len(scores)):
                score = scores[label, start:stop]
                first, second = table[label, offsets[j] :], table[label, offsets[j + 1] :]
                for i in range(stop - start):
                    score[i] += first[np.uint32(left[i])] + second[np.uint32(right[i])]
    if d % 2:
        for label in range(len(scores)):
            last = table[label, offsets[d - 1] :]
            for i in range(n):
                scores[label, i] += last[np.uint32(codes[d - 1, i])]
