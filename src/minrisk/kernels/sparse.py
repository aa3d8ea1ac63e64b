"""Sums and products of compressed sparse rows."""

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.kernels.engine import kernel


def _sum_by_class(
    values: Floats, columns: Integers, starts: Integers, labels: Integers, weights: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    lengths = np.diff(starts)
    cells = np.repeat(labels.astype(np.int64) * sums.shape[1], lengths) + columns
    sums += np.bincount(cells, values * np.repeat(weights, lengths), sums.size).reshape(sums.shape)


@kernel(_sum_by_class)
def sum_by_class(
    values: Floats, columns: Integers, starts: Integers, labels: Integers, weights: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    """Add each weighted row to its class's row of sums[classes, d]."""
    for i in range(len(labels)):
        total, weight = sums[labels[i]], weights[i]
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total[np.uint64(columns[k])] += weight * values[k]


def _add_product(
    values: Floats, columns: Integers, starts: Integers, table: Floats, scores: Floats
) -> None:
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    for score, slopes in zip(scores, table):
        score += np.bincount(rows, values * slopes[columns], len(score))


@kernel(_add_product)
def add_product(
    values: Floats, columns: Integers, starts: Integers, table: Floats, scores: Floats
) -> None:
    """Add table[classes, d] times the rows to scores[classes, n]."""
    for label in range(len(scores)):
        slopes = table[label]
        for i in range(len(starts) - 1):
            total = 0.0
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                total += values[k] * slopes[np.uint64(columns[k])]
            scores[label, i] += total
