"""The loops around BLAS for multivariate normals."""

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.kernels.engine import kernel


def _centre_by_class(
    x: Floats, labels: Integers, weights: Floats, mean: Floats, starts: Integers
) -> Floats:
    order = np.argsort(labels, kind="stable")
    return np.asarray((x[order] - mean[labels[order]]) * np.sqrt(weights[order, None]))


@kernel(_centre_by_class)
def centre_by_class(
    x: Floats, labels: Integers, weights: Floats, mean: Floats, starts: Integers
) -> Floats:
    """sqrt(w) (x - its class's mean), with class c's rows together from `starts[c]` on."""
    out = np.empty(x.shape)
    free = starts.copy()
    for i in range(len(x)):
        row, centre, target = x[i], mean[labels[i]], out[free[labels[i]]]
        free[labels[i]] += 1
        root = np.sqrt(weights[i])
        for j in range(len(row)):
            target[j] = (row[j] - centre[j]) * root
    return out


def _square_distances(whitened: Floats, centres: Floats, out: Floats) -> None:
    out[:] = ((whitened - centres[:, :, None]) ** 2).sum(axis=1)


@kernel(_square_distances)
def square_distances(whitened: Floats, centres: Floats, out: Floats) -> None:
    """out[k, i] = the squared distance of whitened[k, :, i] from centres[k]."""
    parts, d, n = whitened.shape
    total = np.empty(n)
    for part in range(parts):
        total[:] = 0.0
        for j in range(d):
            values, centre = whitened[part, j], centres[part, j]
            for i in range(n):
                total[i] += (values[i] - centre) ** 2
        for i in range(n):
            out[part, i] = total[i]
