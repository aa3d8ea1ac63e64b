"""Thresholds in few digits. Plain rounding would move whole runs of tied scores across them."""

from decimal import ROUND_FLOOR, Context

import numpy as np

from minrisk.arrays import Floats


def threshold_texts(thresholds: list[float], scores: Floats, digits: int = 6) -> list[str]:
    """Each one rounded down to `digits` or more, so that it flags the same ascending `scores`.

    >>> threshold_texts([2 / 3, 0.5, 0.99999992], np.array([0.1, 2 / 3, 0.9999991]))
    ['0.666666', '0.5', '0.9999999']
    """
    under = np.append(-np.inf, scores)[np.searchsorted(scores, thresholds)]
    return [
        exact_text(_rounded_down(float(threshold), limit, digits))
        for threshold, limit in zip(thresholds, under.tolist())
    ]


def limit_texts(limits: list[float], scores: Floats, digits: int = 6) -> list[str]:
    """The same for thresholds that flag the scores of at most so much, which are rounded up.

    >>> limit_texts([1 / 3, 0.0], np.array([0.0, 1 / 3, 0.9]))
    ['0.333334', '0']
    """
    mirrored = threshold_texts([-limit for limit in limits], -scores[::-1], digits)
    return [exact_text(0.0 - float(text)) for text in mirrored]


def exact_text(threshold: float) -> str:
    return repr(float(threshold)).removesuffix(".0")


def _rounded_down(threshold: float, limit: float, digits: int) -> float:
    contexts = (Context(count, ROUND_FLOOR) for count in range(digits, 17))
    tried = (float(context.create_decimal(repr(threshold))) for context in contexts)
    return next((rounded for rounded in tried if rounded > limit), threshold)
