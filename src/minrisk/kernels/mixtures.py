"""The loops around BLAS for mixtures."""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.runtime.engine import kernel

# Smaller odds would be slow denormal numbers in single precision.
LEAST_PART = 1e-32


def _gather_parts(z: Array, parts: Integers, weights: Floats, starts: Integers) -> Floats:
    order = np.argsort(parts, kind="stable")
    rows = np.column_stack([z[order], np.ones(len(z))]) * np.sqrt(weights[order, None])
    return np.asarray(rows, np.float64)


@kernel(_gather_parts)
def gather_parts(z: Array, parts: Integers, weights: Floats, starts: Integers) -> Floats:
    """sqrt(w) (z, 1), with part k's rows together from `starts[k]` on."""
    n, p = z.shape
    rows = np.empty((n, p + 1))
    free = starts.copy()
    for i in range(n):
        source, target, root = z[i], rows[free[parts[i]]], np.sqrt(weights[i])
        free[parts[i]] += 1
        for j in range(p):
            target[j] = source[j] * root
        target[p] = root
    return rows


def lower_inverses(lower: Floats) -> Floats:
    """The inverse of each lower triangle in lower[k, p, p]."""
    return np.asarray(np.linalg.inv(lower), np.float64)


def _add_student_odds(
    distances: Array, freedom: int, scale: Floats, power: int, owners: Integers, odds: Array
) -> None:
    remoteness = (distances + freedom) * scale[:, None]
    parts = np.maximum(remoteness.min(axis=0) / remoteness, LEAST_PART ** (1 / power)) ** power
    odds += (owners == np.arange(len(odds))[:, None]) @ parts


@kernel(_add_student_odds)
def add_student_odds(
    distances: Array, freedom: int, scale: Floats, power: int, owners: Integers, odds: Array
) -> None:
    """Add (scale (freedom + distances[parts, n]))^-power, relative to each row's highest, to the
    owner's row of odds[classes, n].
    """
    parts, n = distances.shape
    least, base, result = np.full(n, np.inf), np.empty(n), np.empty(n)
    floor = LEAST_PART ** (1 / power)
    for part in range(parts):
        row, stretch = distances[part], scale[part]
        for i in range(n):
            remoteness = (row[i] + freedom) * stretch
            least[i] = remoteness if remoteness < least[i] else least[i]
    for part in range(parts):
        row, stretch, total = distances[part], scale[part], odds[owners[part]]
        for i in range(n):
            closeness = least[i] / ((row[i] + freedom) * stretch)
            base[i] = closeness if closeness > floor else floor
            result[i] = 1.0
        remaining = power
        while remaining:  # by squaring, which is many times faster than pow
            if remaining & 1:
                for i in range(n):
                    result[i] *= base[i]
            for i in range(n):
                base[i] *= base[i]
            remaining >>= 1
        for i in range(n):
            total[i] += result[i]
