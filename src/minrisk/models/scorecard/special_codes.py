"""Numbers that stand for a circumstance and measure nothing, such as -9 for "no record"."""

import re

import numpy as np

from minrisk.base.arrays import Flags, Floats
from minrisk.models.transforms.bins import typed_number

_FEWEST_ROWS, _LEAST_SHARE = 10.0, 0.001  # of a code that gets a bin
_MOST_CODES = 12
_MANY_VALUES = 15  # beside which a lone -1, or a far value, is no end of the scale
_LIKE_A_CODE = re.compile(r"-?(?:9+[0-9]|[789]|7{2,}|8{2,}|9{2,}\.9+)")
_MOST_BEYOND = 0.01  # the share of the measured rows that may lie further out than a code
_NEIGHBOURS = 5
# A code stands apart by this many times its neighbours' spacing, or has this many times their rows.
_APART, _SPIKE = 2.5, 5.0
_FAR = 2.0  # times the range of all other values
_NARROW = 1e-3, 1e-6  # the width of a code's bin: at least, and as a share of the code


def special_codes(distinct: Floats, rows: Floats) -> Floats:
    """Return the frequent codes among a column's sorted values, of which `rows` counts each.

    >>> values = np.r_[-9.0, -8, np.arange(60), 999]
    >>> special_codes(values, np.full(63, 20.0)).tolist()
    [-9.0, -8.0, 999.0]
    """
    is_frequent = rows >= max(_FEWEST_ROWS, _LEAST_SHARE * rows.sum())
    is_code = _negative_codes(distinct)
    for side in slice(None), slice(None, None, -1):
        measured = np.flatnonzero(~is_code)[side]
        outward = distinct[measured] * (side.step or 1)
        is_code[measured] = _outer_codes(outward, rows[measured], is_frequent[measured])
    chosen = np.flatnonzero(is_code & is_frequent)
    return distinct[np.sort(chosen[np.argsort(-rows[chosen], kind="stable")[:_MOST_CODES]])]


def edges_around(code: float, distinct: Floats) -> tuple[float, float]:
    """Return the edges of a bin that holds the code, in 32 or 64 bits, and no other value."""
    typed = typed_number(code)
    widths = code, typed, float(np.float32(np.clip(typed, -1e38, 1e38)))
    low = float(f"{min(widths) - max(_NARROW[0], _NARROW[1] * abs(code)):.9g}")
    high = max(widths)
    below, above = distinct[distinct < code], distinct[distinct > code]
    return float(below.max(initial=low)), high if high < above.min(initial=np.inf) else code


def _negative_codes(distinct: Floats) -> Flags:
    """Flag a few negative whole numbers under a scale that starts at 0."""
    is_negative = distinct < 0
    negative, others = distinct[is_negative], distinct[~is_negative]
    are_few = 0 < len(negative) <= min(_MOST_CODES, len(others) - 1)
    if not are_few or (negative != np.floor(negative)).any():
        return np.zeros(len(distinct), bool)
    # Those that go on from the scale in its own steps, as -10 and -5 under 0 and 5, are part of it.
    step = np.median(np.diff(others[: 2 * _NEIGHBOURS]))
    is_apart = -negative[-1] > _APART * step
    # A short list such as -1, or -9 and -1, is no steady run down from 0.
    is_short = len(negative) <= 2 or (len(negative) <= _NEIGHBOURS and np.diff(negative).max() > 2)
    is_list = is_short and negative[-1] == -1 and len(others) >= _MANY_VALUES
    return is_negative & bool(is_apart or is_list)


def _outer_codes(values: Floats, rows: Floats, is_frequent: Flags) -> Flags:
    """Flag the codes at the upper end of ascending values."""
    found = np.zeros(len(values), bool)
    if len(values) > _MANY_VALUES and is_frequent[-1]:
        found[-1] = values[-1] - values[-2] > _FAR * (values[-2] - values[0])
    looks_so = np.zeros(len(values), bool)
    last = np.arange(len(values))[-_MOST_CODES:]
    for k in np.union1d(np.flatnonzero(is_frequent), last).tolist():
        looks_so[k] = bool(_LIKE_A_CODE.fullmatch(f"{typed_number(values[k]):.15g}"))
    plain = np.flatnonzero(~looks_so & ~found)
    for k in np.flatnonzero(looks_so).tolist():
        near = plain[plain < k][-_NEIGHBOURS:]
        if len(near) < 2 or rows[plain[plain > k]].sum() > _MOST_BEYOND * rows[plain].sum():
            continue
        gap = values[k] - values[k - 1]
        is_apart = gap > _APART * np.diff(values[near]).max()
        is_spike = rows[k] >= _SPIKE * rows[near].max()
        is_spike &= gap > 1 or k < len(values) - 1  # else it is where the scale was capped
        follows_code = found[k - 1]  # as 99 does in 97, 98, 99
        found[k] |= is_apart or is_spike or follows_code
    return found
