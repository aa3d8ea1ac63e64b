"""The one way to write each kind of number: figures, counts, shares, money and thresholds."""

import math
from decimal import ROUND_FLOOR, Context

import numpy as np

from minrisk.base.arrays import Floats

# From this size on, a figure or an amount of money is written without decimals.
_LARGE = 100
# Under this size, a figure is written by its significant digits, so that it does not read as 0.
_SMALL = 0.001
# This many significant digits tell any two floats apart.
_FLOAT_DIGITS = 17


def figure(value: float, decimals: int = 3) -> str:
    """Return a figure, such as a precision or a mean cost, as text.

    >>> [figure(value) for value in (0.5, 0.00012, 1234.5, math.nan)]
    ['0.500', '0.00012', '1,234', 'undefined']
    """
    if math.isnan(value):
        return "undefined"
    if abs(value) >= _LARGE:
        return f"{value:,.0f}"
    if 0 < abs(value) < _SMALL:
        return f"{value:.2g}"
    return f"{value:.{decimals}f}"


def count(value: float) -> str:
    """Return a number of rows as text. Weights can make it fractional.

    >>> [count(value) for value in (12, 12.34, 0.034, 1234.56)]
    ['12', '12.3', '0.034', '1,235']
    """
    if 0 < value < 1:  # Weights that add up to 1 would all read 0.0.
        return f"{value:.2g}"
    if value == int(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:,.1f}"


def percent(share: float) -> str:
    """Return a share as a percentage that is never rounded to all or nothing.

    >>> [percent(share) for share in (0.5, 0.012, 0.9999, 1)]
    ['50%', '1.2%', 'over 99.9%', '100%']
    """
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    if 0 < share < 0.02 or 0.98 < share < 1:
        return f"{share:.1%}"
    return f"{share:.0%}"


def money(amount: float) -> str:
    """Return an amount of money as text, with at least three significant digits.

    >>> money(12.345), money(-1234.5)
    ('12.3', '-1,234')
    """
    if abs(amount) >= _LARGE:
        return f"{amount:,.0f}"
    return f"{amount:.3g}"


def confidence_level(confidence: float) -> str:
    """Return a confidence level with all the digits that it was given with.

    >>> confidence_level(0.975)
    '97.5%'
    """
    return f"{100 * confidence:g}%"


def threshold_texts(thresholds: list[float], scores: Floats, digits: int = 6) -> list[str]:
    """Return each threshold in few digits that still flag the same ascending `scores`.

    Plain rounding would move whole runs of tied scores across a threshold. So each is rounded
    down, to `digits` or as many more as it takes.

    >>> threshold_texts([2 / 3, 0.5, 0.99999992], np.array([0.1, 2 / 3, 0.9999991]))
    ['0.666666', '0.5', '0.9999999']
    """
    next_lower_scores = np.append(-np.inf, scores)[np.searchsorted(scores, thresholds)]
    return [
        _exact_text(_rounded_down(float(threshold), next_lower, digits))
        for threshold, next_lower in zip(thresholds, next_lower_scores.tolist())
    ]


def limit_texts(limits: list[float], scores: Floats, digits: int = 6) -> list[str]:
    """Return the same for thresholds that flag the scores at or under them, which are rounded up.

    >>> limit_texts([1 / 3, 0.0], np.array([0.0, 1 / 3, 0.9]))
    ['0.333334', '0']
    """
    mirrored = threshold_texts([-limit for limit in limits], -scores[::-1], digits)
    return [_exact_text(0.0 - float(text)) for text in mirrored]


def _exact_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _rounded_down(threshold: float, next_lower: float, fewest_digits: int) -> float:
    """Return the threshold rounded down to the fewest digits that keep it above `next_lower`."""
    for digits in range(fewest_digits, _FLOAT_DIGITS):
        rounded = float(Context(digits, ROUND_FLOOR).create_decimal(repr(threshold)))
        if rounded > next_lower:
            return rounded
    return threshold
