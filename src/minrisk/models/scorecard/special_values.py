"""Find a number's special values, to which a scorecard gives bins of their own.

A *special value*, such as -9 or 999, stands for a reason and not for a measurement. The settings
are rules of thumb, and none is an option for users. Run benchmarks/shapes.py after changing one.
"""

import re
from dataclasses import dataclass

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Flags, Floats
from minrisk.models.transforms.bins import (
    typed_number,
)

# Special values are usually written like these: 7, 8, 9, 97, 998, 77, 888 or 99.9.
_LOOKS_SPECIAL = re.compile(r"-?(?:9+[0-9]|[789]|7{2,}|8{2,}|9{2,}\.9+)")


@dataclass(frozen=True)
class SpecialValueSettings:
    """How values such as -9 or 999, which stand for a reason, are told from measurements."""

    max_values: int = 12
    """The most special values of a column."""
    min_rows: float = 10.0
    """The fewest rows of a special value that gets a bin."""
    min_share: float = 0.001
    """The least share of the rows of a special value that gets a bin."""
    long_scale_values: int = 15
    """The distinct values beside which a lone -1, or a far value, is not an end of the scale."""
    max_share_beyond: float = 0.01
    """The share of the measured rows that may lie further out than a special value."""
    neighbours: int = 5
    """The nearest measured values with which a value is compared."""
    apart_ratio: float = 2.5
    """A value stands apart if its distance is over this many times its neighbours' spacing."""
    spike_ratio: float = 5.0
    """A value is a spike if it has this many times the rows of each of its neighbours."""
    far_ratio: float = 2.0
    """A value is far if its distance is over this many times the range of all others."""
    min_bin_width: float = 1e-3
    """The least width of a special value's bin, in the column's own units."""
    relative_bin_width: float = 1e-6
    """That width as a share of the value. It exceeds the rounding error of a 32-bit float."""


SPECIAL_VALUES = SpecialValueSettings()


def special_values(distinct: Floats, rows: Floats) -> Floats:
    """Return the frequent special values among a column's sorted ones, which `rows` counts.

    >>> values = np.r_[-9.0, -8, np.arange(60), 999]
    >>> special_values(values, np.full(63, 20.0)).tolist()
    [-9.0, -8.0, 999.0]
    """
    is_frequent = rows >= max(SPECIAL_VALUES.min_rows, SPECIAL_VALUES.min_share * rows.sum())
    is_special = _special_negatives(distinct)
    # The lower end is searched as the upper end of the mirrored values.
    for direction in (1, -1):
        rest = np.flatnonzero(~is_special)[::direction]
        ascending = direction * distinct[rest]
        is_special[rest] = _special_at_upper_end(ascending, rows[rest], is_frequent[rest])
    found = np.flatnonzero(is_special & is_frequent)
    most_frequent = found[np.argsort(-rows[found], kind="stable")[: SPECIAL_VALUES.max_values]]
    return distinct[np.sort(most_frequent)]


def edges_around(value: float, distinct: Floats) -> tuple[float, float]:
    """Return the edges of a bin that holds the value, in 32 or 64 bits, and no other value."""
    typed = typed_number(value)
    in_32_bits = float(np.float32(np.clip(typed, -1e38, 1e38)))
    width = max(SPECIAL_VALUES.min_bin_width, SPECIAL_VALUES.relative_bin_width * abs(value))
    low = formatting.round_to_digits(min(value, typed, in_32_bits) - width, digits=9)
    low = float(distinct[distinct < value].max(initial=low))
    high = max(value, typed, in_32_bits)
    next_value = distinct[distinct > value].min(initial=np.inf)
    return low, high if high < next_value else value


def _special_negatives(distinct: Floats) -> Flags:
    """Flag the sorted values that are a few negative whole numbers under a scale from 0."""
    is_negative = distinct < 0
    none = np.zeros(len(distinct), bool)
    negatives = distinct[is_negative]
    scale = distinct[~is_negative]
    are_few = 0 < len(negatives) <= min(SPECIAL_VALUES.max_values, len(scale) - 1)
    if not are_few or (negatives != np.floor(negatives)).any():
        return none
    # Those that go on from the scale in its own steps, as -10 and -5 under 0 and 5, are part of it.
    step = np.median(np.diff(scale[: 2 * SPECIAL_VALUES.neighbours]))
    are_apart = -negatives[-1] > SPECIAL_VALUES.apart_ratio * step
    # A short list such as -1, or -9 and -1, is not a steady run down from 0.
    is_short_list = len(negatives) <= 2 or (
        len(negatives) <= SPECIAL_VALUES.neighbours and np.diff(negatives).max() > 2
    )
    is_long_scale = len(scale) >= SPECIAL_VALUES.long_scale_values
    if are_apart or (is_short_list and negatives[-1] == -1 and is_long_scale):
        return is_negative
    return none


def _special_at_upper_end(values: Floats, rows: Floats, is_frequent: Flags) -> Flags:
    """Flag the special values at the upper end of ascending ones, which `rows` counts."""
    is_special = np.zeros(len(values), bool)
    if len(values) > SPECIAL_VALUES.long_scale_values and is_frequent[-1]:
        range_of_others = values[-2] - values[0]
        is_special[-1] = values[-1] - values[-2] > SPECIAL_VALUES.far_ratio * range_of_others

    looks_special = np.zeros(len(values), bool)
    highest = np.arange(len(values))[-SPECIAL_VALUES.max_values :]
    for k in np.union1d(np.flatnonzero(is_frequent), highest).tolist():
        text = formatting.number(typed_number(values[k]), formatting.EXACT_DIGITS)
        looks_special[k] = bool(_LOOKS_SPECIAL.fullmatch(text.replace(",", "")))

    measured = np.flatnonzero(~looks_special & ~is_special)
    max_rows_beyond = SPECIAL_VALUES.max_share_beyond * rows[measured].sum()
    for k in np.flatnonzero(looks_special).tolist():
        neighbours = measured[measured < k][-SPECIAL_VALUES.neighbours :]
        if len(neighbours) < 2 or rows[measured[measured > k]].sum() > max_rows_beyond:
            continue
        distance = values[k] - values[k - 1]
        is_apart = distance > SPECIAL_VALUES.apart_ratio * np.diff(values[neighbours]).max()
        is_spike = rows[k] >= SPECIAL_VALUES.spike_ratio * rows[neighbours].max()
        # A spike in the very next step, with nothing beyond it, is where the scale was capped.
        is_cap = distance <= 1 and k == len(values) - 1
        follows_special = is_special[k - 1]  # So does 99 in 97, 98, 99.
        if is_apart or (is_spike and not is_cap) or follows_special:
            is_special[k] = True
    return is_special
