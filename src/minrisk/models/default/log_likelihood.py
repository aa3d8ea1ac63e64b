"""The posterior and the derivatives of the log likelihood, for the searches that follow them."""

import numpy as np

from minrisk.base.arrays import Array
from minrisk.models.default.learn_weights import MIN_LOG_ODDS


def float32_posterior(scores: Array) -> Array:
    """Return the softmax [classes, rows] of the scores, in single precision.

    It serves fitting only. The log-odds are clipped, so that no probability is 0.
    """
    if len(scores) == 2:  # This takes half the exponentials, and no search for the highest score.
        posterior = np.empty(scores.shape, np.float32)
        log_odds = np.clip(scores[1] - scores[0], MIN_LOG_ODDS, -MIN_LOG_ODDS)
        odds = np.exp(log_odds, dtype=np.float32)
        np.reciprocal(odds + 1, out=posterior[0])
        np.multiply(odds, posterior[0], out=posterior[1])
        return posterior
    odds = np.exp(np.maximum(scores - scores.max(axis=0), MIN_LOG_ODDS), dtype=np.float32)
    return np.asarray(odds / odds.sum(axis=0))


def free_classes(n_classes: int) -> range:
    """Return the classes whose scores are fitted. Of two, the first only mirrors the second."""
    return range(1 if n_classes == 2 else 0, n_classes)


def derivatives_of(probabilities: Array, is_true: Array, weights: Array) -> tuple[Array, Array]:
    """Return the gradients and Hessians of the weighted log likelihood by a class's score.

    `is_true` says where that class is the row's own. The Hessians are given as positive numbers, so
    a Newton step is gradient / Hessian.

    >>> derivatives_of(np.array([0.25]), np.array([True]), np.array([2.0]))
    (array([1.5]), array([0.375]))
    """
    gradients = (is_true - probabilities) * weights
    hessians = probabilities * (1 - probabilities) * weights
    return gradients, hessians
