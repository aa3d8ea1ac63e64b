"""A few bins for each column: round edges for numbers, and merged levels for categories."""

import math
import re
from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio, safe_log, tally
from minrisk.data.tables.levels import RARE
from minrisk.models.scorecard.card import evidence_of
from minrisk.models.transforms.bins import (
    Edges,
    distinct_values,
    lift_past_float32,
    quantile_edges,
    typed_number,
)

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


_CANDIDATES, _MOST_BINS = 40, 8
_LEAST_GAIN = 3.0  # nats, for one more cut: the best of 40 gains about this by luck
_FEWEST_ROWS_BINS, _LEAST_SHARE_BINS = 10.0, 0.01  # of a bin
_DECISIVE_GAIN = 30.0  # from which a bin may hold less than that share
_LEAST_LEVEL_SHARE, _MOST_LEVELS = 0.002, 100


class NumberBins(NamedTuple):
    """A column's edges, and the bin of a gap and of each interval between them.

    The measured values' bins ascend from 1. The special `codes` have the last ones.
    """

    edges: Edges
    bin_of_code: tuple[int, ...]
    codes: tuple[float, ...]


def number_bins(x: Floats, classes: Integers, weights: Floats, sign: int) -> NumberBins:
    """For weights that count rows, and two classes."""
    distinct, rows = distinct_values(x, weights)
    codes = special_codes(distinct, rows)
    is_measured = ~np.isin(x, codes)
    cuts = _round_edges(x[is_measured], classes[is_measured], weights[is_measured], sign)
    around = [edges_around(code, distinct) for code in codes.tolist()]
    edges = np.unique([*cuts, *(edge for pair in around for edge in pair)])
    bins = 1 + np.searchsorted(cuts, np.append(edges, np.inf))
    for k, (low, high) in enumerate(around):
        bins[np.searchsorted(edges, low) + 1 : np.searchsorted(edges, high) + 1] = len(cuts) + 2 + k
    typed = tuple(map(typed_number, codes.tolist()))
    return NumberBins(tuple(edges.tolist()), (0, *bins.tolist()), typed)


def _round_edges(x: Floats, classes: Integers, weights: Floats, sign: int) -> Edges:
    distinct, mass = distinct_values(x, weights)
    cuts = quantile_edges(distinct, mass, _CANDIDATES)
    if not len(cuts):
        return ()
    after = np.searchsorted(distinct, cuts, "right")
    # Each may move half way to its neighbours, and no further, to be rounder.
    ends = np.concatenate([[0], after, [len(distinct)]])
    lows, highs = distinct[(ends[:-2] + after) // 2], distinct[(after + ends[2:]) // 2]
    rounded = np.unique(list(map(_edge_between, lows.tolist(), highs.tolist())))
    edges = np.unique(lift_past_float32(rounded))
    known = ~np.isnan(x)
    counts = _counts(
        np.searchsorted(edges, x[known]), classes[known], weights[known], len(edges) + 1
    )
    return tuple(edges[np.array(_cuts(counts, sign), int) - 1].tolist())


def _edge_between(low: float, high: float) -> float:
    """Return the same edge whether the two values came as 32-bit or as 64-bit floats."""
    typed_low, typed_high = typed_number(low), typed_number(high)
    return roundest(typed_low, typed_high) if typed_low < typed_high else roundest(low, high)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to under `high`.

    >>> roundest(1870, 2140), roundest(0.31, 0.37), roundest(3, 4), roundest(-0.2, 3)
    (2000.0, 0.35, 3.0, 0.0)
    """
    top = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for power in range(top, max(top - 16, -300), -1):
        for step in 10.0**power, 10.0**power / 2:
            if low <= (found := float(f"{math.ceil(low / step) * step:.15g}")) < high:
                return found + 0.0
    return float(low)


def level_bins(levels: tuple[str, ...], counts: Floats) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The levels that are listed, and the bin of each code. counts[2, a gap and each level].

    Rare levels share the last code with those that training never saw.
    """
    sizes = counts[:, 1:].sum(axis=0) * [level != RARE for level in levels]
    common = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    common = np.sort(
        common[sizes[common] >= max(_FEWEST_ROWS_BINS, _LEAST_LEVEL_SHARE * sizes.sum())]
    )
    rest = np.delete(counts[:, 1:], common, axis=1).sum(axis=1)
    own = np.column_stack([counts[:, 1 + common], rest])
    order = np.argsort(evidence_of(own), kind="stable")
    bins = 1 + np.searchsorted(_cuts(own[:, order], 0), np.argsort(order), "right")
    if len(common) and not rest.any():  # a new level then gets no points, and not a neighbour's
        bins[-1] = bins.max() + 1
        bins = 1 + np.unique(bins, return_inverse=True)[1]
    return tuple(levels[k] for k in common), (0, *bins.tolist())


def _counts(codes: Integers, classes: Integers, weights: Floats, size: int) -> Floats:
    return tally(classes * size + codes, weights, 2 * size).reshape(2, size)


def _cuts(counts: Floats, sign: int) -> list[int]:
    """Where bins start among counts[2, cells]. Each cut is the best next one."""
    running = np.pad(np.cumsum(counts, axis=1), ((0, 0), (1, 0)))
    least, ends = max(_FEWEST_ROWS_BINS, _LEAST_SHARE_BINS * counts.sum()), [0, counts.shape[1]]
    places = np.arange(1, counts.shape[1])
    while len(ends) <= _MOST_BINS and len(places):
        within = np.searchsorted(ends, places, "right")
        left = running[:, places] - running[:, np.array(ends)[within - 1]]
        right = running[:, np.array(ends)[within]] - running[:, places]
        gains = _fit(left) + _fit(right) - _fit(left + right)
        smaller = np.minimum(left.sum(axis=0), right.sum(axis=0))
        gains[smaller < np.where(gains > _DECISIVE_GAIN, _FEWEST_ROWS_BINS, least)] = 0
        gains[sign * (right[1] * left[0] - left[1] * right[0]) < 0] = 0
        if gains.max() < _LEAST_GAIN:
            break
        ends = sorted([*ends, int(places[gains.argmax()])])
    return ends[1:-1]


def _fit(counts: Floats) -> Floats:
    """The log likelihood of each bin's labels under its own rate."""
    return np.asarray((counts * safe_log(ratio(counts, counts.sum(axis=0)))).sum(axis=0))
