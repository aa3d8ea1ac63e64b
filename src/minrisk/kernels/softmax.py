"""From scores to probabilities."""

import numpy as np

from minrisk.arrays import Floats


def log_softmax(scores: Floats) -> Floats:
    """Log probabilities [classes, n] from scores[classes, n]."""
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def softmax(scores: Floats, out: Floats) -> None:
    """Write the probabilities for scores[classes, n] to out[n, classes]. It uses up `scores`."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    np.divide(scores, scores.sum(axis=0), out=out.T)
