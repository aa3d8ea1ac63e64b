"""Moments and log densities of independent normal columns. NaN is a missing value."""

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.kernels.engine import kernel


def _shifted_sums(x: Floats, labels: Integers, weights: Floats, n_classes: int) -> Floats:
    sums = np.zeros((4, n_classes, x.shape[1]))
    for label in np.unique(labels):
        rows, weight = x[labels == label], weights[labels == label]
        seen = ~np.isnan(rows)
        shift = rows[seen.argmax(axis=0), np.arange(x.shape[1])]
        delta = np.where(seen, rows - shift, 0.0)
        sums[:, label] = np.nan_to_num(shift), weight @ seen, weight @ delta, weight @ delta**2
    return sums


@kernel(_shifted_sums)
def shifted_sums(x: Floats, labels: Integers, weights: Floats, n_classes: int) -> Floats:
    """For x[n, d], return [4, classes, d]: a shift s, and the sums of w, w(x-s) and w(x-s)^2.

    The shift is the class's first value, so a large mean costs no precision and a constant
    column has a variance of exactly zero.
    """
    n, d = x.shape
    sums = np.zeros((4, n_classes, d))
    unset = np.full(n_classes, d)
    for i in range(n):
        label, weight, row = labels[i], weights[i], x[i]
        shift, count = sums[0, label], sums[1, label]
        first, second = sums[2, label], sums[3, label]
        if unset[label]:
            for j in range(d):
                if count[j] == 0 and row[j] == row[j]:
                    shift[j] = row[j]
                    unset[label] -= 1
        for j in range(d):
            seen = row[j] == row[j]
            delta = row[j] - shift[j] if seen else 0.0
            count[j] += weight if seen else 0.0
            first[j] += weight * delta
            second[j] += weight * delta * delta
    return sums


def normal_terms(x: Floats, mean: Floats, scale: Floats, peak: Floats) -> Floats:
    """[n, d] of `peak - ((x - mean) * scale)^2` for one class, and zero where x is missing."""
    return np.where(np.isnan(x), 0.0, peak - ((x - mean) * scale) ** 2)


def _add_normal(x: Floats, mean: Floats, scale: Floats, peak: Floats, scores: Floats) -> None:
    for label, score in enumerate(scores):
        score += normal_terms(x, mean[label], scale[label], peak[label]).sum(axis=1)


@kernel(_add_normal)
def add_normal(x: Floats, mean: Floats, scale: Floats, peak: Floats, scores: Floats) -> None:
    """Add every column's `normal_terms` to scores[classes, n]. Parameters are [classes, d]."""
    n, d = x.shape
    column = np.empty(256)  # turned on its side, so that rows fill the vector lanes
    for start in range(0, n, 256):
        block = x[start : start + 256]
        size = len(block)
        for j in range(d):
            for i in range(size):
                column[i] = block[i, j]
            for label in range(len(scores)):
                centre, stretch, top = mean[label, j], scale[label, j], peak[label, j]
                score = scores[label, start : start + size]
                for i in range(size):
                    z = (column[i] - centre) * stretch
                    score[i] += top - z * z if z == z else 0.0
