"""The loops around BLAS for mixtures."""

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.runtime.engine import kernel

# Smaller odds would be slow denormal numbers in single precision.
LEAST_PART = 1e-32
_ROWS = 128  # at a time, which then stay in the first cache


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


def tiled(white: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Both padded to fours with zeros, and white[parts, p, p] in tiles of four by four."""
    more, count = (0, -centres.shape[1] % 4), -(-centres.shape[1] // 4)
    tiles = np.pad(white, ((0, 0), more, more)).reshape(-1, count, 4, count, 4).swapaxes(2, 3)
    return tiles.reshape(-1, count, count, 16), np.pad(centres, ((0, 0), more))


def _part_distances(z: Floats, tiles: Floats, centres: Floats) -> Floats:
    white = tiles.reshape(*tiles.shape[:3], 4, 4).swapaxes(2, 3).reshape(*centres.shape, -1)
    aways = (own[:, : len(z)] @ z - centre[:, None] for own, centre in zip(white, centres))
    return np.array([np.einsum("pn,pn->n", away, away) for away in aways])


@kernel(_part_distances)
def part_distances(z: Floats, tiles: Floats, centres: Floats) -> Floats:
    """[parts, n]: |white z - centre|^2 for z[p, n], and lower triangles as `tiled` gives them.

    It skips the upper half, and is twice as fast as the way through BLAS.
    """
    (p, n), (parts, padded) = z.shape, centres.shape
    out = np.zeros((parts, n))
    block, sums = np.zeros(padded * _ROWS), np.zeros(4 * _ROWS)
    for start in range(0, n, _ROWS):
        size = min(_ROWS, n - start)
        for j in range(p):
            source, target = z[j, start:], block[j * _ROWS :]
            for i in range(size):
                target[i] = source[i]
        for part in range(parts):
            total = out[part, start:]
            for j in range(0, padded, 4):
                for r in range(4):
                    centre = centres[part, j + r]
                    for i in range(size):
                        sums[r * _ROWS + i] = -centre
                for k in range(0, j + 4, 4):
                    x, t = block[k * _ROWS :], tiles[part, j // 4, k // 4]
                    a, b = (t[0], t[1], t[2], t[3]), (t[4], t[5], t[6], t[7])
                    c, d = (t[8], t[9], t[10], t[11]), (t[12], t[13], t[14], t[15])
                    for i in range(size):
                        e, f, g, h = x[i], x[_ROWS + i], x[2 * _ROWS + i], x[3 * _ROWS + i]
                        sums[i] += a[0] * e + a[1] * f + a[2] * g + a[3] * h
                        sums[_ROWS + i] += b[0] * e + b[1] * f + b[2] * g + b[3] * h
                        sums[2 * _ROWS + i] += c[0] * e + c[1] * f + c[2] * g + c[3] * h
                        sums[3 * _ROWS + i] += d[0] * e + d[1] * f + d[2] * g + d[3] * h
                for i in range(size):
                    e, f, g, h = sums[i], sums[_ROWS + i], sums[2 * _ROWS + i], sums[3 * _ROWS + i]
                    total[i] += e * e + f * f + g * g + h * h
    return out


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
    least, base, result = np.empty(n), np.empty(n), np.empty(n)
    floor = LEAST_PART ** (1 / power)
    for part in range(parts):
        row, stretch = distances[part], scale[part]
        for i in range(n):
            remoteness = (row[i] + freedom) * stretch
            least[i] = remoteness if part == 0 or remoteness < least[i] else least[i]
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
