"""The class densities of the built-in problems, most of which are classics of the literature."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from minrisk.data.tables.labels import Label
from minrisk.evaluation.optimum.distributions import (
    NoisySegment,
    Normal,
    mixture_of,
)

Densities: TypeAlias = dict[Label, object]

# The mean of one class in Breiman's twonorm, which lies 2 standard deviations from the origin.
_TWONORM_MEAN = np.full(20, 2 / np.sqrt(20))
# The lit segments of each digit on a seven-segment display.
_SEGMENTS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"


def _diagonal_normal(mean: ArrayLike, variance: ArrayLike = 1.0) -> Normal:
    """Return the normal distribution whose columns are independent."""
    return Normal(mean, np.diag(np.broadcast_to(variance, np.shape(mean))))


def _flowers() -> Densities:
    """Return two normal classes in a plane, with different covariances."""
    return {
        "blue": Normal([5.8, 2.6], [[0.5, 0.2], [0.2, 0.3]]),
        "green": Normal([4.6, 3.0], [[0.9, -0.35], [-0.35, 0.5]]),
    }


def _xor() -> Densities:
    """Return the densities in which each class has two opposite corners of a square."""
    return {
        0: mixture_of([_diagonal_normal([-1, -1], 0.25), _diagonal_normal([1, 1], 0.25)]),
        1: mixture_of([_diagonal_normal([-1, 1], 0.25), _diagonal_normal([1, -1], 0.25)]),
    }


def _twonorm() -> Densities:
    """Return two standard normal classes with opposite means."""
    return {0: _diagonal_normal(_TWONORM_MEAN), 1: _diagonal_normal(-_TWONORM_MEAN)}


def _ringnorm(inner_mean: ArrayLike) -> Densities:
    """Return a narrow normal class inside a wide one, in 20 dimensions."""
    return {0: _diagonal_normal(np.zeros(20), 4.0), 1: _diagonal_normal(inner_mean)}


def _threenorm() -> Densities:
    """Return the mixture of twonorm's classes, against a third normal."""
    alternating_signs = (-1) ** np.arange(20)
    return {
        0: mixture_of(list(_twonorm().values())),
        1: _diagonal_normal(_TWONORM_MEAN * alternating_signs),
    }


def _waveform() -> Densities:
    """In Breiman's problem, each class is a random blend of two of three triangles."""
    positions = np.arange(1, 22)
    left, middle, right = (np.maximum(6.0 - np.abs(positions - top), 0) for top in (7, 11, 15))
    return {
        0: NoisySegment(left, right),
        1: NoisySegment(left, middle),
        2: NoisySegment(right, middle),
    }


def _led7() -> Densities:
    """In Breiman's problem, each of a digit's seven segments is wrong one time in ten."""
    lamps = {"0": stats.bernoulli(0.1), "1": stats.bernoulli(0.9)}
    return {digit: [lamps[on] for on in lit] for digit, lit in enumerate(_SEGMENTS.split())}


def _fukunaga(mean: ArrayLike, variance: ArrayLike) -> Densities:
    """In Fukunaga's problems, the first class is a standard normal in eight dimensions."""
    return {0: _diagonal_normal(np.zeros(8)), 1: _diagonal_normal(mean, variance)}


NAMED: dict[str, Callable[[], Densities]] = {
    "flowers": _flowers,
    "xor": _xor,
    "twonorm": _twonorm,
    "ringnorm": lambda: _ringnorm(_TWONORM_MEAN / 2),
    "ringnorm-delve": lambda: _ringnorm(_TWONORM_MEAN),
    "threenorm": _threenorm,
    "waveform": _waveform,
    "led7": _led7,
    "fukunaga-i-i": lambda: _fukunaga(mean=2.56 * np.eye(8)[0], variance=1.0),
    "fukunaga-i-4i": lambda: _fukunaga(mean=np.zeros(8), variance=4.0),
    "fukunaga-i-lambda": lambda: _fukunaga(
        mean=[3.86, 3.10, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01],
        variance=[8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73],
    ),
}
"""The classic problems. All have equal priors."""
