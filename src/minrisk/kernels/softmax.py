"""From scores to probabilities."""

import math

import numpy as np

from minrisk.arrays import Floats
from minrisk.kernels.engine import kernel

_LOG_2 = math.log(2)
_UNDERFLOW = -708.0
_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


def log_softmax(scores: Floats) -> Floats:
    """Log probabilities [classes, n] from scores[classes, n]."""
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def _softmax(scores: Floats, out: Floats) -> None:
    odds = np.exp(scores - scores.max(axis=0))
    out[:] = (odds / odds.sum(axis=0)).T


@kernel(_softmax)
def softmax(scores: Floats, out: Floats) -> None:
    """Write the probabilities for scores[classes, n] to out[n, classes]."""
    n_classes, n = scores.shape
    top, total, odds = np.empty(256), np.empty(256), np.empty((n_classes, 256))
    exponent = np.empty(256, np.int64)
    power_of_two = exponent.view(np.float64)
    for start in range(0, n, 256):
        size = min(256, n - start)
        top[:], total[:] = -np.inf, 0.0
        for label in range(n_classes):
            score = scores[label, start : start + size]
            for i in range(size):
                top[i] = score[i] if score[i] > top[i] else top[i]
        for label in range(n_classes):
            score, odd = scores[label, start : start + size], odds[label]
            # exp(v) = 2^k exp(v - k log 2), by a series, as the C library's exp is not vectorised.
            for i in range(size):
                gap = score[i] - top[i]
                bounded = gap if gap > _UNDERFLOW else _UNDERFLOW
                k = np.floor(bounded / _LOG_2 + 0.5)
                rest, series = bounded - k * _LOG_2, 0.0
                for coefficient in _SERIES:
                    series = series * rest + coefficient
                odd[i] = series if gap > _UNDERFLOW else 0.0
                exponent[i] = np.int64(np.int32(k) + 1023) << 52
            for i in range(size):
                odd[i] *= power_of_two[i]
                total[i] += odd[i]
        for label in range(n_classes):
            odd = odds[label]
            for i in range(size):
                odd[i] /= total[i]
        block = out[start : start + size]
        for i in range(size):
            for label in range(n_classes):
                block[i, label] = odds[label, i]
