"""The loops around BLAS for multivariate normals."""

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.runtime.engine import kernel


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


def _centred_products(x: Floats, centre: Floats, slopes: Floats, constants: Floats) -> Floats:
    return np.asarray(slopes @ (x - centre).T + constants[:, None])


@kernel(_centred_products)
def centred_products(x: Floats, centre: Floats, slopes: Floats, constants: Floats) -> Floats:
    """[k, n]: slopes[k, d] times each row less the centre, plus constants[k]."""
    out = np.empty((len(slopes), len(x)))
    for i in range(len(x)):
        row = x[i]
        for part in range(len(slopes)):
            total, own = constants[part], slopes[part]
            for j in range(len(row)):
                total += (row[j] - centre[j]) * own[j]
            out[part, i] = total
    return out
