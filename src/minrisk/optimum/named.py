"""Classic problems, by their densities. All have equal priors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from minrisk.optimum.laws import Blend, Normal, mixture_of

Densities = dict[Any, Any]

_STEP = np.full(20, 2 / np.sqrt(20))
_SEGMENTS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"


def _normal(mean: Any, variance: Any = 1.0) -> Normal:
    return Normal(mean, np.diag(np.broadcast_to(variance, len(mean))))


def _waveform() -> Densities:
    """Breiman's: each class blends two of three triangles."""
    positions = np.arange(1, 22)
    left, middle, right = (np.maximum(6.0 - np.abs(positions - top), 0) for top in (7, 11, 15))
    return dict(enumerate([Blend(left, right), Blend(left, middle), Blend(right, middle)]))


def _led7() -> Densities:
    """Breiman's: a digit's seven segments, each wrong one time in ten."""
    lamp = {"0": stats.bernoulli(0.1), "1": stats.bernoulli(0.9)}
    return {digit: [lamp[on] for on in lit] for digit, lit in enumerate(_SEGMENTS.split())}


def _fukunaga(mean: Any, variance: Any) -> Densities:
    return {0: _normal(np.zeros(8)), 1: _normal(mean, variance)}


NAMED: dict[str, Callable[[], Densities]] = {
    "flowers": lambda: {
        "blue": Normal([5.8, 2.6], [[0.5, 0.2], [0.2, 0.3]]),
        "green": Normal([4.6, 3.0], [[0.9, -0.35], [-0.35, 0.5]]),
    },
    "xor": lambda: {
        label: mixture_of([_normal([side, side * turn], 0.25) for side in (-1, 1)])
        for label, turn in enumerate((1, -1))
    },
    "twonorm": lambda: {0: _normal(_STEP), 1: _normal(-_STEP)},
    "ringnorm": lambda: {0: _normal(np.zeros(20), 4.0), 1: _normal(_STEP / 2)},
    "ringnorm-delve": lambda: {0: _normal(np.zeros(20), 4.0), 1: _normal(_STEP)},
    "threenorm": lambda: {
        0: mixture_of([_normal(_STEP), _normal(-_STEP)]),
        1: _normal(_STEP * (-1) ** np.arange(20)),
    },
    "waveform": _waveform,
    "led7": _led7,
    "fukunaga-i-i": lambda: _fukunaga(2.56 * np.eye(8)[0], 1.0),
    "fukunaga-i-4i": lambda: _fukunaga(np.zeros(8), 4.0),
    "fukunaga-i-lambda": lambda: _fukunaga(
        [3.86, 3.10, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01],
        [8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73],
    ),
}
