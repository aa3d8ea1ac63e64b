"""How far related rows share their label, beyond what chance and their neighbours explain."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio

_MOST_CLASSES = 20  # the largest; any others count as one


@dataclass(frozen=True)
class Agreement:
    """`share` is 0 where related rows agree as others do, and 1 where they always agree.

    `z` is how many standard errors it lies above 0.
    """

    share: float
    z: float


def agreement_within(groups: Integers, classes: Integers, *, ordered: bool) -> Agreement:
    """Return the intraclass correlation of the labels, for groups that are numbered from 0.

    If the groups are the `ordered` values of a number, any trend makes their rows agree. The
    agreement between each value and the next is then taken off.
    """
    rank = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
    classes = np.minimum(rank[classes], _MOST_CLASSES)
    shares = np.bincount(classes) / len(classes)
    sizes = np.bincount(groups)
    cells = groups.astype(np.int64) * len(shares) + classes
    counts = np.bincount(cells, minlength=len(sizes) * len(shares)).reshape(len(sizes), -1)
    repeated = sizes > 1
    counts, sizes = counts[repeated], sizes[repeated]
    # A row's residual is its class as an indicator, less the classes' shares.
    residual_sums = counts - sizes[:, None] * shares
    own_squares = counts @ (1 - 2 * shares + shares @ shares)
    pair_means = ((residual_sums**2).sum(axis=1) - own_squares) / (sizes * (sizes - 1))
    covariance = np.diag(shares) - np.outer(shares, shares)
    weights = sizes - 1.0
    excess = float(weights @ pair_means)
    variance = float((covariance**2).sum() * (weights**2 @ (2 / (sizes * (sizes - 1)))))
    possible = float(np.trace(covariance) * weights.sum())
    if ordered and len(sizes) > 1:
        means = residual_sums / sizes[:, None]
        with_next = (means[1:] * means[:-1]).sum(axis=1)
        trend = max(float(weights[1:] @ with_next + weights[:-1] @ with_next) / 2, 0.0)
        excess -= trend
        possible -= trend
        variance *= 2
    return Agreement(float(ratio(excess, possible)), _standard_errors(excess, variance))


def agreement_beyond(with_mates: Floats, with_neighbours: Floats, cases: float) -> Agreement:
    """Compare how often some rows share their label with their mates, and with mere neighbours.

    The rows count as so many independent `cases`.
    """
    gains = with_mates - with_neighbours
    share = float(ratio(gains.mean(), 1 - with_neighbours.mean()))
    return Agreement(share, _standard_errors(gains.mean() * cases, gains.var() * cases))


def _standard_errors(total: float, variance: float) -> float:
    """The term of Bernstein's inequality keeps a few pairs of a rare class from looking certain."""
    return float(ratio(total, np.sqrt(variance + abs(total) / 3)))
