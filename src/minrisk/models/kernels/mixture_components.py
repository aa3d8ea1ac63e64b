"""Distances and densities of the components of a mixture."""

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.runtime.engine import kernel

# Smaller odds would be slow denormal numbers in single precision.
LEAST_PART = 1e-32
# The rows of a block, which stays in the nearest cache.
_ROWS = 128


def _gather_parts_numpy(
    z: Array, components: Integers, weights: Floats, starts: Integers
) -> Floats:
    """Do what `gather_parts` does, with NumPy."""
    order = np.argsort(components, kind="stable")
    rows = np.column_stack([z[order], np.ones(len(z))]) * np.sqrt(weights[order, None])
    return np.asarray(rows, np.float64)


@kernel(_gather_parts_numpy)
def gather_parts(z: Array, components: Integers, weights: Floats, starts: Integers) -> Floats:
    """Return sqrt(w) (z, 1) as [n, p + 1], with component k's rows from `starts[k]` on."""
    n, p = z.shape
    rows = np.empty((n, p + 1))
    next_row = starts.copy()
    for i in range(n):
        source = z[i]
        target = rows[next_row[components[i]]]
        root_weight = np.sqrt(weights[i])
        next_row[components[i]] += 1
        for j in range(p):
            target[j] = source[j] * root_weight
        target[p] = root_weight
    return rows


def lower_inverses(lower: Floats) -> Floats:
    """Return the inverse of each lower triangle in lower[k, p, p]."""
    return np.asarray(np.linalg.inv(lower), np.float64)


def tiled(whitening: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Return whitening[components, p, p] in tiles of four by four, and centres[components, p].

    Both are padded with zeros to a multiple of four.
    """
    padding = (0, -centres.shape[1] % 4)
    n_tiles = -(-centres.shape[1] // 4)
    tiles = (
        np.pad(whitening, ((0, 0), padding, padding))
        .reshape(-1, n_tiles, 4, n_tiles, 4)
        .swapaxes(2, 3)
    )
    return tiles.reshape(-1, n_tiles, n_tiles, 16), np.pad(centres, ((0, 0), padding))


def _part_distances_numpy(z: Floats, tiles: Floats, centres: Floats) -> Floats:
    """Do what `part_distances` does, with NumPy."""
    whitening = tiles.reshape(*tiles.shape[:3], 4, 4).swapaxes(2, 3).reshape(*centres.shape, -1)
    residuals = (
        matrix[:, : len(z)] @ z - centre[:, None] for matrix, centre in zip(whitening, centres)
    )
    return np.array([np.einsum("pn,pn->n", residual, residual) for residual in residuals])


@kernel(_part_distances_numpy)
def part_distances(z: Floats, tiles: Floats, centres: Floats) -> Floats:
    """Return the squared Mahalanobis distances |whitening z - centre|^2 as [components, n].

    z is [p, n], and the lower triangles are as `tiled` gives them. The loops skip the upper half,
    and are twice as fast as a product through BLAS.
    """
    p, n = z.shape
    n_components, padded = centres.shape
    out = np.zeros((n_components, n))
    block = np.zeros(padded * _ROWS)
    sums = np.zeros(4 * _ROWS)
    for start in range(0, n, _ROWS):
        size = min(_ROWS, n - start)
        for j in range(p):
            source = z[j, start:]
            target = block[j * _ROWS :]
            for i in range(size):
                target[i] = source[i]
        for component in range(n_components):
            total = out[component, start:]
            for j in range(0, padded, 4):
                for r in range(4):
                    centre = centres[component, j + r]
                    for i in range(size):
                        sums[r * _ROWS + i] = -centre
                for k in range(0, j + 4, 4):
                    x = block[k * _ROWS :]
                    tile = tiles[component, j // 4, k // 4]
                    a = (tile[0], tile[1], tile[2], tile[3])
                    b = (tile[4], tile[5], tile[6], tile[7])
                    c = (tile[8], tile[9], tile[10], tile[11])
                    d = (tile[12], tile[13], tile[14], tile[15])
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


def _add_student_odds_numpy(
    distances: Array,
    degrees_of_freedom: int,
    scale: Floats,
    power: int,
    owners: Integers,
    odds: Array,
) -> None:
    """Do what `add_student_odds` does, with NumPy."""
    scaled = (distances + degrees_of_freedom) * scale[:, None]
    densities = np.maximum(scaled.min(axis=0) / scaled, LEAST_PART ** (1 / power)) ** power
    odds += (owners == np.arange(len(odds))[:, None]) @ densities


@kernel(_add_student_odds_numpy)
def add_student_odds(
    distances: Array,
    degrees_of_freedom: int,
    scale: Floats,
    power: int,
    owners: Integers,
    odds: Array,
) -> None:
    """Add each component's Student's t density to the row of odds[classes, n] for its class.

    The density is (scale (degrees_of_freedom + distances[components, n]))^-power, relative to the
    row's highest. `owners` has the class of each component.
    """
    n_components, n = distances.shape
    least = np.empty(n)
    base = np.empty(n)
    result = np.empty(n)
    floor = LEAST_PART ** (1 / power)
    for component in range(n_components):
        row = distances[component]
        component_scale = scale[component]
        for i in range(n):
            scaled = (row[i] + degrees_of_freedom) * component_scale
            least[i] = scaled if component == 0 or scaled < least[i] else least[i]
    for component in range(n_components):
        row = distances[component]
        component_scale = scale[component]
        total = odds[owners[component]]
        for i in range(n):
            relative = least[i] / ((row[i] + degrees_of_freedom) * component_scale)
            base[i] = relative if relative > floor else floor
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
