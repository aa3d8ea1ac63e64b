"""Sums and products of a matrix in the compressed sparse row format.

Row i has the `values` and `columns` from starts[i] up to starts[i + 1].
"""

from collections.abc import Sized

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.runtime.engine import kernel
from minrisk.base.runtime.prefetch import prefetch

# How many stored values ahead the table's row is fetched from memory.
_CELLS_AHEAD = 48


def _sum_by_class_numpy(
    values: Floats,
    columns: Integers,
    starts: Integers,
    labels: Integers,
    weights: Floats,
    sums: Floats,
) -> float:
    """Do what `sum_by_class` does, with NumPy."""
    lengths = np.diff(starts)
    cells = np.repeat(labels.astype(np.int64) * sums.shape[1], lengths) + columns
    sums += np.bincount(cells, values * np.repeat(weights, lengths), sums.size).reshape(sums.shape)
    return float(np.fmin.reduce(values, initial=0))


@kernel(_sum_by_class_numpy)
def sum_by_class(
    values: Floats,
    columns: Integers,
    starts: Integers,
    labels: Integers,
    weights: Floats,
    sums: Floats,
) -> float:
    """Add each weighted row to its class's row of sums[classes, d].

    Return the lowest value if any is negative, and else 0.
    """
    least = 0.0
    for i in range(len(labels)):
        total = sums[labels[i]]
        weight = weights[i]
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total[np.uint64(columns[k])] += weight * values[k]
            if values[k] < least:
                least = values[k]
    return least


def _add_product_numpy(
    values: Floats, columns: Integers, starts: Integers, table: Floats, scores: Floats
) -> None:
    """Do what `add_product` does, with NumPy."""
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    for score, coefficients in zip(scores, table):
        score += np.bincount(rows, values * coefficients[columns], len(score))


@kernel(_add_product_numpy)
def add_product(
    values: Floats, columns: Integers, starts: Integers, table: Floats, scores: Floats
) -> None:
    """Add table[classes, d] times the rows to scores[classes, n]."""
    for label in range(len(scores)):
        coefficients = table[label]
        for i in range(len(starts) - 1):
            total = 0.0
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                total += values[k] * coefficients[np.uint64(columns[k])]
            scores[label, i] += total


def _products_numpy(
    values: Array, columns: Integers, starts: Integers, table: Floats, lanes: Sized
) -> Floats:
    """Do what `products` does, with NumPy."""
    scores = np.zeros((len(lanes), len(starts) - 1))
    _add_product_numpy(values, columns, starts, table.T, scores)
    negative = np.searchsorted(starts, np.flatnonzero(values < 0), "right") - 1
    scores[:, negative] = np.nan
    return scores


@kernel(_products_numpy)
def products(
    values: Array, columns: Integers, starts: Integers, table: Floats, lanes: Sized
) -> Floats:
    """Return the rows times table[d, k] as [k, n], with NaN for a row that has a negative value.

    `lanes` has the length k. As a tuple, it makes k a constant for the compiler.
    """
    width = len(lanes)
    flat = table.ravel()
    scores = np.empty((width, len(starts) - 1))
    sums = np.empty(width)
    last = np.uint64(max(len(columns) - 1, 0))
    for i in range(len(starts) - 1):
        for lane in range(width):
            sums[lane] = 0.0
        negative = False
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            if width > 2:  # such a table outgrows the nearer caches
                upcoming = np.uint64(columns[min(k + np.uint64(_CELLS_AHEAD), last)]) * np.uint64(
                    width
                )
                prefetch(flat, upcoming)
                prefetch(flat, upcoming + np.uint64(width - 1))
            value = values[k]
            offset = np.uint64(columns[k]) * np.uint64(width)
            negative |= value < 0
            for lane in range(width):
                sums[lane] += value * flat[offset + np.uint64(lane)]
        for lane in range(width):
            scores[lane, i] = np.nan if negative else sums[lane]
    return scores
