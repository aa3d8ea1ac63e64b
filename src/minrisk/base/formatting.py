"""The one way to write each kind of number for a person to read.

A whole number needs no function: it is written `f"{rows:,}"`. Every other number goes through one
of these. This module imports no NumPy, so that the mail filter can use it too.
"""

import math
from bisect import bisect_left
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minrisk.base.arrays import Floats

# The significant digits of a number of which only the size matters, such as a range's end.
ROUGH_DIGITS = 4
# Any decimal of this many significant digits survives being stored as a float.
EXACT_DIGITS = 15

# From this size on, a figure or an amount of money is written without decimals.
_LARGE = 100
# Under this size, a figure is written by its significant digits, so that it does not read as 0.
_SMALL = 0.001
# This many significant digits tell any two floats apart.
_FLOAT_DIGITS = 17
# Odds have this many significant digits, and are given as a bound beyond this size.
_ODDS_DIGITS = 3
_LARGEST_ODDS = 1_000_000


def figure(value: float, decimals: int = 3) -> str:
    """Return a figure, such as a precision or a mean cost, as text.

    >>> [figure(value) for value in (0.5, 0.00012, 37.061, 1234.5, math.nan)]
    ['0.500', '0.00012', '37.06', '1,234', 'undefined']
    """
    if math.isnan(value):
        return "undefined"
    if abs(value) >= _LARGE:
        return f"{value:,.0f}"
    if 0 < abs(value) < _SMALL:
        return f"{value:.2g}"
    if abs(value) >= 10:  # Three decimals of such an amount would be read as thousands.
        decimals = min(decimals, 2)
    return f"{value:.{decimals}f}"


def signed(value: float) -> str:
    """Return a piece of evidence, or another step up or down, with its sign.

    >>> signed(1.234), signed(-0.5)
    ('+1.23', '-0.50')
    """
    return f"{value:+.2f}"


def number(value: float, digits: int = 6) -> str:
    """Return a value of a column or an option, which may be of any size, in significant digits.

    One of four digits may be a year, so it gets no thousands separator.

    >>> number(0.25), number(1234567.8), number(1234.5, digits=2), number(1e100)
    ('0.25', '1,234,570', '1200', '1e+100')
    """
    rounded = round_to_digits(value, digits)
    separator = "," if abs(rounded) >= 10_000 else ""
    return f"{rounded:{separator}.{EXACT_DIGITS}g}"


def round_to_digits(value: float, digits: int) -> float:
    """Return the value rounded to `digits` significant digits.

    >>> round_to_digits(1234.5, 2)
    1200.0
    """
    return float(f"{value:.{digits}g}")


def p_value(value: float) -> str:
    """Return a p-value in three significant digits.

    >>> p_value(0.04321), p_value(1.234e-9)
    ('0.0432', '1.23e-09')
    """
    return number(value, digits=3)


def megabytes(n_bytes: float) -> str:
    """Return the size of a file, with its unit.

    >>> megabytes(12_345_678)
    '12.3 MB'
    """
    return f"{n_bytes / 1e6:,.1f} MB"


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


def expected_count(value: float) -> str:
    """Return an expected number of rows or errors, with a decimal only if it is small.

    >>> [expected_count(value) for value in (0.04, 2.0, 3.46, 1234.56)]
    ['0', '2', '3.5', '1,235']
    """
    return f"{round(value, 1):g}" if value < 10 else f"{round(value):,}"


def counted(n: int, noun: str) -> str:
    """Return a whole number with its noun, whose plural adds an s.

    >>> counted(1, "column"), counted(1200, "row")
    ('1 column', '1,200 rows')
    """
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def days(value: float) -> str:
    """Return a number of days with its noun.

    >>> days(1), days(0), days(1200), days(2.5)
    ('1 day', '0 days', '1,200 days', '2.5 days')
    """
    amount = f"{value:,.0f}" if value == round(value) else number(value, ROUGH_DIGITS)
    return "1 day" if amount == "1" else f"{amount} days"


def percent(share: float, decimals: int = 0) -> str:
    """Return a share as a percentage, with at least `decimals` places and never as all or nothing.

    >>> [percent(share) for share in (0.5, 0.012, 0.9999, 1)], percent(0.1234, decimals=1)
    (['50%', '1.2%', 'over 99.9%', '100%'], '12.3%')
    """
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    if 0 < share < 0.02 or 0.98 < share < 1:
        decimals = max(decimals, 1)
    return f"{share:.{decimals}%}"


def chance(probability: float) -> str:
    """Return a probability that is compared or multiplied, as a percentage that keeps its digits.

    >>> [chance(each) for each in (0.2434, 0.5, 0.00012345, 0.99951, 1e-12, 0, 1)]
    ['24.3%', '50%', '0.0123%', '99.951%', '1e-10%', '0%', '100%']
    """
    digits = 3 if probability < 0.99 else 6
    return f"{number(100 * probability, digits)}%"


def probability(value: float) -> str:
    """Return one case's probability in a fixed width, so that a list of them lines up.

    >>> probability(0.5), probability(1e-9)
    ('0.500000', '0.000000')
    """
    return f"{value:.6f}"


def odds(log_odds: float) -> str:
    """Return the odds that have this logarithm, or a bound if they are extreme.

    >>> [odds(each) for each in (0, 1, -10, 20, -20)]
    ['1', '2.72', '0.0000454', 'over 1,000,000', 'under 0.000001']
    """
    if log_odds > math.log(_LARGEST_ODDS):
        return f"over {_LARGEST_ODDS:,}"
    if log_odds < -math.log(_LARGEST_ODDS):
        return f"under {1 / _LARGEST_ODDS:f}"
    rounded = round_to_digits(math.exp(log_odds), _ODDS_DIGITS)
    return f"{rounded:,.8f}".rstrip("0").removesuffix(".")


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


def threshold_texts(thresholds: list[float], scores: "Floats", digits: int = 6) -> list[str]:
    """Return each threshold in few digits that still flag the same ascending `scores`.

    Plain rounding would move whole runs of tied scores across a threshold. So each is rounded
    down, to `digits` or as many more as it takes.

    >>> import numpy as np
    >>> threshold_texts([2 / 3, 0.5, 0.99999992], np.array([0.1, 2 / 3, 0.9999991]))
    ['0.666666', '0.5', '0.9999999']
    """
    texts = []
    for threshold in thresholds:
        n_lower = bisect_left(scores, threshold)
        next_lower = float(scores[n_lower - 1]) if n_lower else -math.inf
        texts.append(_exact_text(_rounded_down(float(threshold), next_lower, digits)))
    return texts


def limit_texts(limits: list[float], scores: "Floats", digits: int = 6) -> list[str]:
    """Return the same for thresholds that flag the scores at or under them, which are rounded up.

    >>> import numpy as np
    >>> limit_texts([1 / 3, 0.0], np.array([0.0, 1 / 3, 0.9]))
    ['0.333334', '0']
    """
    mirrored = threshold_texts([-limit for limit in limits], -scores[::-1], digits)
    return [_exact_text(0.0 - float(text)) for text in mirrored]


def _exact_text(value: float) -> str:
    """Return the shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def _rounded_down(threshold: float, next_lower: float, fewest_digits: int) -> float:
    """Return the threshold rounded down to the fewest digits that keep it above `next_lower`."""
    from decimal import ROUND_FLOOR, Context  # only here, as it would slow the mail commands' start

    for digits in range(fewest_digits, _FLOAT_DIGITS):
        rounded = float(Context(digits, ROUND_FLOOR).create_decimal(repr(threshold)))
        if rounded > next_lower:
            return rounded
    return threshold
