"""Turn values into codes, count codes, and look them up.

Codes are int32[d, n], a column to a row. Code 0 is a missing value. A table has one *slot* for
each code of each column, laid end to end, and `offsets[j]` is where column j starts.
"""

from collections.abc import Iterable

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.runtime.engine import kernel
from minrisk.base.runtime.prefetch import prefetch


def _bin_codes_numpy(x: Floats, edges: Floats) -> Integers:
    """Do what `bin_codes` does, with NumPy."""
    codes = np.empty(x.shape[::-1], np.int32)
    for j, column in enumerate(x.T):
        codes[j] = np.where(np.isnan(column), 0, np.searchsorted(edges[j], column) + 1)
    return codes


@kernel(_bin_codes_numpy)
def bin_codes(x: Floats, edges: Floats) -> Integers:
    """Return the codes [d, n] of x[n, d]: 1 plus the number of edges under each value.

    edges[d, 2^k] is padded with at least one infinity, for a binary search without branches.
    """
    n, d = x.shape
    codes = np.empty((d, n), np.int32)
    column = np.empty(256)
    bins = np.empty(256, np.uint64)
    for start in range(0, n, 256):
        block = x[start : start + 256]
        size = len(block)
        for j in range(d):
            column_edges = edges[j]
            for i in range(size):
                column[i] = block[i, j]
                bins[i] = 0
            # All rows take each step of the binary search together, and gain one bit of their code.
            # Adding the step instead would compile to a branch on Intel, and be five times slower.
            step = len(column_edges) // 2
            while step:
                probes = column_edges[step - 1 :: 2 * step]
                for i in range(size):
                    prefix = bins[i]
                    bins[i] = prefix + prefix + np.uint64(probes[prefix] < column[i])
                step >>= 1
            out = codes[j, start : start + size]
            for i in range(size):
                out[i] = np.int32(bins[i]) + 1 if column[i] == column[i] else 0
    return codes


def _translate_codes_numpy(codes: Integers, offsets: Integers, table: Array) -> Array:
    """Do what `translate_codes` does, with NumPy."""
    return np.asarray(table[codes + offsets[:-1, None]])


@kernel(_translate_codes_numpy)
def translate_codes(codes: Integers, offsets: Integers, table: Array) -> Array:
    """Return the table's entry for each code's slot, [d, n]."""
    out = np.empty(codes.shape, table.dtype)
    for j in range(len(codes)):
        old = codes[j]
        new = out[j]
        entries = table[offsets[j] :]
        for i in range(len(old)):
            new[i] = entries[np.uint32(old[i])]
    return out


def _count_codes_numpy(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, n_classes: int
) -> Floats:
    """Do what `count_codes` does, with NumPy."""
    width = int(offsets[-1])
    cells = codes + offsets[:-1, None] + labels.astype(np.int64) * width
    repeated = np.broadcast_to(weights, cells.shape)
    counts = np.bincount(cells.ravel(), repeated.ravel(), n_classes * width)
    return counts.astype(np.float64).reshape(n_classes, width)


@kernel(_count_codes_numpy)
def count_codes(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, n_classes: int
) -> Floats:
    """Return the weight of each class in each slot, [classes, offsets[-1]]."""
    d, n = codes.shape
    counts = np.zeros((n_classes, offsets[-1]))
    # Two columns at a time: successive updates of one slot would wait for each other.
    for j in range(0, d - 1, 2):
        left = codes[j]
        right = codes[j + 1]
        left_offset = offsets[j]
        right_offset = offsets[j + 1]
        for i in range(n):
            label = np.uint32(labels[i])
            weight = weights[i]
            counts[label, np.uint64(left_offset + left[i])] += weight
            counts[label, np.uint64(right_offset + right[i])] += weight
    if d % 2:
        for i in range(n):
            counts[np.uint32(labels[i]), np.uint64(offsets[d - 1] + codes[d - 1, i])] += weights[i]
    return counts


def _add_lookups_numpy(codes: Integers, offsets: Integers, table: Floats, scores: Floats) -> None:
    """Do what `add_lookups` does, with NumPy."""
    slots = codes + offsets[:-1, None]
    for score, values in zip(scores, table):
        score += values[slots].sum(axis=0)


@kernel(_add_lookups_numpy)
def add_lookups(codes: Integers, offsets: Integers, table: Floats, scores: Floats) -> None:
    """Add each row's slots of table[classes, offsets[-1]] to scores[classes, n]."""
    d, n = codes.shape
    for start in range(0, n, 1024):
        stop = min(start + 1024, n)
        for label in range(len(scores)):
            score = scores[label, start:stop]
            entries = table[label]
            for j in range(0, d - 3, 4):  # four columns share each load and store of a score
                one = codes[j, start:stop]
                two = codes[j + 1, start:stop]
                three = codes[j + 2, start:stop]
                four = codes[j + 3, start:stop]
                first = entries[offsets[j] :]
                second = entries[offsets[j + 1] :]
                third = entries[offsets[j + 2] :]
                fourth = entries[offsets[j + 3] :]
                for i in range(stop - start):
                    score[i] += (
                        first[np.uint32(one[i])]
                        + second[np.uint32(two[i])]
                        + third[np.uint32(three[i])]
                        + fourth[np.uint32(four[i])]
                    )
            for j in range(d - d % 4, d):
                one = codes[j, start:stop]
                first = entries[offsets[j] :]
                for i in range(stop - start):
                    score[i] += first[np.uint32(one[i])]


def _count_pairs_numpy(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, counts: Floats
) -> None:
    """Do what `count_pairs` does, with NumPy."""
    n_classes, width, _ = counts.shape
    slots = codes + offsets[:-1, None]
    for j, size in enumerate(np.diff(offsets)):
        cells = (labels.astype(np.int64) * size + codes[j]) * width + slots[j:]
        repeated = np.broadcast_to(weights, cells.shape).ravel()
        pair_counts = np.bincount(cells.ravel(), repeated, n_classes * size * width)
        counts[:, offsets[j] : offsets[j + 1]] += pair_counts.reshape(n_classes, size, width)


@kernel(_count_pairs_numpy)
def count_pairs(
    codes: Integers, offsets: Integers, labels: Integers, weights: Floats, counts: Floats
) -> None:
    """Add each row's weight to counts[class, slot of column j, slot of column k] for all j <= k."""
    d, n = codes.shape
    width = counts.shape[1]
    flat = counts.reshape(-1)
    row_starts = np.empty(n, np.uint32)
    for j in range(d):
        for i in range(n):
            row_starts[i] = (labels[i] * width + offsets[j] + codes[j, i]) * width
        # Two columns at a time: successive updates of one cell would wait for each other.
        for k in range(j, d - 1, 2):
            left = codes[k]
            right = codes[k + 1]
            left_cells = flat[offsets[k] :]
            right_cells = flat[offsets[k + 1] :]
            for i in range(n):
                row_start = row_starts[i]
                weight = weights[i]
                left_cells[row_start + np.uint32(left[i])] += weight
                right_cells[row_start + np.uint32(right[i])] += weight
        if (d - j) % 2:
            last = codes[d - 1]
            last_cells = flat[offsets[d - 1] :]
            for i in range(n):
                last_cells[row_starts[i] + np.uint32(last[i])] += weights[i]


def _integer_codes_numpy(x: Array, limit: int, codes: Integers) -> int:
    """Do what `integer_codes` does, with NumPy."""
    values = x.T.astype(np.float64)
    values[values < 0] = limit
    values = np.where(np.isnan(values), -1.0, values)
    if ((values >= limit) | (values != np.floor(values))).any():
        return -1
    codes[:] = values + 1
    return int(codes.max(initial=0))


@kernel(_integer_codes_numpy)
def integer_codes(x: Array, limit: int, codes: Integers) -> int:
    """Write x + 1 to codes[d, n], and return the largest code.

    The result is -1 unless each value of x[n, d] is missing, or whole and in [0, limit).
    """
    n, d = x.shape
    largest = np.int32(0)
    is_invalid = False
    cells = np.empty(max(4096, 16 * d), np.int32)
    step = len(cells) // max(d, 1)
    for start in range(0, n, step):
        # Checked in memory order and without a branch, so that it vectorises; then transposed.
        values = x[start : start + step].ravel()
        for k in range(len(values)):
            value = values[k]
            in_range = (value >= 0) & (value < limit)
            whole = np.int32(value if in_range else 0)
            is_invalid |= (whole != value) & (value == value)
            cells[k] = whole + in_range
            largest = max(largest, cells[k])
        if is_invalid:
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


def _count_integers_numpy(x: Array, labels: Integers, weights: Floats, counts: Floats) -> bool:
    """Do what `count_integers` does, with NumPy."""
    codes = np.empty(x.shape[::-1], np.int32)
    if _integer_codes_numpy(x, counts.shape[2] - 1, codes) < 0:
        return False
    np.add.at(counts, (labels, np.arange(len(codes))[:, None], codes), weights)
    return True


@kernel(_count_integers_numpy)
def count_integers(x: Array, labels: Integers, weights: Floats, counts: Floats) -> bool:
    """Add a row-major x[n, d] to counts[classes, d, slots] by its `integer_codes`.

    Return whether all the values had a slot. If not, the counts are only partly updated.
    """
    n, d = x.shape
    slots = counts.shape[2]
    step = max(512 // max(d, 1), 1)
    flat = counts.reshape(len(counts), -1)
    starts = np.empty(step * d, np.uint32)
    for k in range(len(starts)):
        starts[k] = k % d * slots
    cells = np.empty_like(starts)
    is_invalid = False
    for start in range(0, n, step):
        values = x[start : start + step].ravel()
        for k in range(len(values)):
            value = values[k]
            in_range = (value >= 0) & (value < slots - 1)
            whole = np.int32(value if in_range else 0)
            is_invalid |= (whole != value) & (value == value)
            cells[k] = starts[k] + whole + in_range
        if is_invalid:
            return False
        for i in range(len(values) // d):
            class_counts = flat[labels[start + i]]
            weight = weights[start + i]
            row = cells[i * d : i * d + d]
            for j in range(0, d, 8):  # memory would be idle while we count
                prefetch(x, np.uint64((start + step + i) * d + j))
            for j in range(d):
                class_counts[row[j]] += weight
    return True


def _count_four_numpy(
    four: tuple[Array, ...], labels: Integers, weights: Floats, counts: Floats
) -> bool:
    """Do what `count_four` does, with NumPy."""
    return _count_integers_numpy(np.column_stack(four), labels, weights, counts)


@kernel(_count_four_numpy)
def count_four(four: tuple[Array, ...], labels: Integers, weights: Floats, counts: Floats) -> bool:
    """Do as `count_integers` does, for four separate columns."""
    slots = counts.shape[2]
    flat = counts.ravel()
    cells = np.empty((4, 512), np.uint32)
    is_invalid = False
    for start in range(0, len(labels), 512):
        rows = slice(start, start + 512)
        block_labels = labels[rows]
        block_weights = weights[rows]
        for j in range(4):
            values = four[j][rows]
            column_cells = cells[j]
            for i in range(len(values)):
                in_range = (values[i] >= 0) & (values[i] < slots - 1)
                whole = np.int32(values[i] if in_range else 0)
                is_invalid |= (whole != values[i]) & (values[i] == values[i])
                column_cells[i] = (block_labels[i] * 4 + j) * slots + whole + in_range
        if is_invalid:
            return False
        for i in range(len(block_labels)):
            weight = block_weights[i]
            for j in range(4):
                flat[cells[j, i]] += weight
    return True


def in_fours(columns: Iterable[Array]) -> list[tuple[Array, ...]]:
    """Group contiguous columns of one type by four. Repeats of the first fill the last group.

    A frame's columns go to kernels in such groups, which spares copying them into a block.
    """
    views = [column.view() for column in columns]
    for column in views:  # or each mix of writable and read-only would be compiled anew
        column.flags.writeable = False
    views += views[:1] * (-len(views) % 4)
    return [tuple(views[start : start + 4]) for start in range(0, len(views), 4)]
