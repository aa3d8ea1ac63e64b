"""Turn values into codes, count codes, and look them up.

Codes are int32[d, n], a column to a row. Code 0 is a missing value. Tables lay the columns'
slots end to end, and `offsets[j]` is where column j starts.
"""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.runtime.engine import kernel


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
            # All rows take each step of the binary search together, and gain one bit of their code.
            # Adding the step instead would compile to a branch on Intel, and be five times slower.
            step = len(cuts) // 2
            while step:
                probes = cuts[step - 1 :: 2 * step]
                for i in range(size):
                    at = found[i]
                    found[i] = at + at + np.uint64(probes[at] < column[i])
                step >>= 1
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
    counts = np.zeros((n_classes, offsets[-1]))
    # Two columns at a time: successive updates of one slot would wait for each other.
    for j in range(0, d - 1, 2):
        left, right, first, second = codes[j], codes[j + 1], offsets[j], offsets[j + 1]
        for i in range(n):
            label, weight = np.uint32(labels[i]), weights[i]
            counts[label, np.uint64(first + left[i])] += weight
            counts[label, np.uint64(second + right[i])] += weight
    for i in range(n if d % 2 else 0):
        counts[np.uint32(labels[i]), np.uint64(offsets[d - 1] + codes[d - 1, i])] += weights[i]
    return counts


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
        for label in range(len(scores)):
            score, own = scores[label, start:stop], table[label]
            for j in range(0, d - 3, 4):  # four columns share each load and store of a score
                one, two = codes[j, start:stop], codes[j + 1, start:stop]
                three, four = codes[j + 2, start:stop], codes[j + 3, start:stop]
                first, second = own[offsets[j] :], own[offsets[j + 1] :]
                third, fourth = own[offsets[j + 2] :], own[offsets[j + 3] :]
                for i in range(stop - start):
                    score[i] += (
                        first[np.uint32(one[i])]
                        + second[np.uint32(two[i])]
                        + third[np.uint32(three[i])]
                        + fourth[np.uint32(four[i])]
                    )
            for j in range(d - d % 4, d):
                one, first = codes[j, start:stop], own[offsets[j] :]
                for i in range(stop - start):
                    score[i] += first[np.uint32(one[i])]
