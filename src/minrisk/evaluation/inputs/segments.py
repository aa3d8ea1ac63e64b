"""Cut rows into a few segments by one column."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Array, Floats, tally
from minrisk.data.tables.levels import FEW_VALUES, GAP, MIN_ROWS_PER_VALUE, exempt_values, label_of
from minrisk.data.tables.table import Column, Strings, day_text, holds_dates
from minrisk.models.transforms.bins import bin_names, blurred_edges

# Smaller segments, and those past the largest few, are pooled into one.
_FEWEST_ROWS = 20
_MOST_SEGMENTS = 30
# A column with more distinct numbers than this is cut into this many bins of equal size.
_FEW_NUMBERS = 10
_BINS = 5
_SHOWN_DIGITS = 7  # as many as a 32-bit float holds


def segments_of(column: Column, weights: Floats | None) -> Strings:
    """Return each row's segment.

    Numbers of many values are cut into fifths. Small segments are pooled, and gaps are one. No
    name shows a value of one or two rows, whatever they weigh, unless a model file could show it.
    """
    values = column if isinstance(column, Strings) else _binned(column)
    names = [*values.levels, GAP]
    codes = values.codes % len(names)
    sizes = np.bincount(codes, minlength=len(names))
    exempt = {GAP, *exempt_values(values.levels)}
    is_exempt = np.array([name in exempt for name in names])
    can_be_named = is_exempt | (sizes >= MIN_ROWS_PER_VALUE)
    if weights is not None:
        sizes = np.maximum(sizes, tally(codes, weights, len(names)))
    order = np.arange(len(names))
    if isinstance(column, Strings):
        order[:-1] = sorted(order[:-1], key=lambda k: _in_natural_order(names[k]))
    largest = order[np.argsort(-sizes[order], kind="stable")[:_MOST_SEGMENTS]]
    is_kept = np.isin(order, largest) & (sizes[order] >= _FEWEST_ROWS) & can_be_named[order]
    kept = order[is_kept]
    pooled = order[~is_kept & (sizes[order] > 0)]
    levels = [names[k] for k in kept]
    if len(pooled) > 1:
        levels.append(f"({len(pooled):,} small ones)")
    elif len(pooled):
        levels.append(names[pooled[0]] if can_be_named[pooled[0]] else "(1 small one)")
    positions = np.full(len(names), len(kept))
    positions[kept] = np.arange(len(kept))
    # A cell may spell what a gap or the pool is called.
    unique = (name + "'" * levels[:k].count(name) for k, name in enumerate(levels))
    return Strings(positions[codes], tuple(unique))


def _binned(column: Array) -> Strings:
    """Return numbers or dates as named bins: one for each of a few values, or else quantiles."""
    is_known = ~np.isnan(column)
    distinct, places, counts = np.unique(column[is_known], return_inverse=True, return_counts=True)
    starts = np.arange(len(distinct))
    if len(distinct) > _FEW_NUMBERS:
        rows_before = np.cumsum(counts) - counts
        starts = np.unique(np.searchsorted(rows_before, np.arange(_BINS) / _BINS * counts.sum()))
        starts = starts[starts < len(distinct)]
    ends = np.append(starts[1:], len(distinct)) - 1
    has_rare_end = (counts[np.append(starts, ends[: len(starts)])] < MIN_ROWS_PER_VALUE).any()
    is_row_counter = (counts == 1).all() and (np.diff(distinct) == 1).all()
    if has_rare_end and len(distinct) > FEW_VALUES and not is_row_counter:
        return _between_round_cuts(column, distinct[ends[:-1]])
    text: Callable[[Any], str] = day_text if holds_dates(column) else _number
    lows = map(text, distinct[starts])
    highs = map(text, distinct[ends[: len(starts)]])
    names = [low if low == high else f"{low} to {high}" for low, high in zip(lows, highs)]
    codes = np.full(len(column), -1)
    codes[is_known] = np.searchsorted(starts, places, "right") - 1
    return Strings(codes, tuple(names))


def _between_round_cuts(column: Array, bin_ends: Array) -> Strings:
    """Return bins that are named by round cuts just above their ends, and by no row's own value."""
    values = np.asarray(column, np.float64)
    finite = values[np.isfinite(values)]
    edges = blurred_edges(tuple(bin_ends.tolist()), finite, np.ones(len(finite)))
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
    return Strings(codes, tuple(bin_names(edges, holds_dates(column))))


def _number(value: float) -> str:
    """Return a number's label in a segment's name. A whole number keeps all its digits."""
    return label_of(value if value % 1 == 0 else formatting.round_to_digits(value, _SHOWN_DIGITS))


def _in_natural_order(name: str) -> list[str | int]:
    """Return a key that sorts the digits in a name as numbers, so "a2" comes before "a10"."""
    return [int(part[:100]) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]
