"""Cuts and bounds from which no single row's number can be worked out.

A cut halfway between two neighbours gives each away to whoever knows the other, and a bin of one
row gives away that row's class.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE
from minrisk.models.transforms.bins import Edges, distinct_values, lift_past_float32, typed_numbers

_STEPS_A_SPAN = 50  # a coarse grid has at most so many steps across a column's range
LEAST_DAYS = 4.0  # the smallest step that hides a date without a time


def blurred_edges(edges: Edges, values: Floats, rows: Floats) -> Edges:
    """Return round cuts that leave at least three rows in each bin.

    Each of the `values` stands for so many `rows`. A column of few values keeps its cuts.

    >>> values = np.append(np.arange(30) * 1013.0, 987654)
    >>> blurred_edges((506.5, 3545.5, 508515.5), values, np.ones(31))
    (3500.0,)
    """
    return BlurredBins.of(edges, values, rows).edges


@dataclass(frozen=True, eq=False)
class BlurredBins:
    """New `edges`, the old edge behind each, and the fullest old bin in each new bin."""

    edges: Edges
    old_edges: Integers
    old_bins: Integers

    @classmethod
    def of(
        cls, edges: Edges, values: Floats, rows: Floats, depths: Sequence[int] | None = None
    ) -> "BlurredBins":
        """Return the bins of `blurred_edges`. Of two cuts too close, that of less depth stays."""
        distinct, counts = distinct_values(values, rows)
        if len(distinct) <= FEW_VALUES:
            return cls(edges, np.arange(len(edges)), np.arange(len(edges) + 1))
        places = np.searchsorted(distinct, edges, "right")
        cumulative = np.append(0.0, np.cumsum(counts))
        order = range(len(edges)) if depths is None else np.argsort(depths, kind="stable").tolist()
        kept = _spaced(cumulative[places].tolist(), float(cumulative[-1]), order)
        below = distinct[places[kept] - 1]
        above = distinct[places[kept]]
        sizes = np.diff(cumulative[places], prepend=0.0, append=cumulative[-1])
        runs = pairwise([0, *(kept + 1).tolist(), len(sizes)])
        fullest = [start + int(sizes[start:stop].argmax()) for start, stop in runs]
        new_edges = tuple(_round_between(below, above).tolist())
        return cls(edges=new_edges, old_edges=kept, old_bins=np.array(fullest))


def _spaced(rows_under: list[float], total: float, order: Iterable[int]) -> Integers:
    """Return the cuts that, taken in `order`, have enough rows between them and those before."""
    taken = [0.0, total]
    kept = []
    for cut in order:
        under = rows_under[cut]
        at = max(bisect_left(taken, under), 1)
        if min(under - taken[at - 1], taken[at] - under) >= MIN_ROWS_PER_VALUE:
            taken.insert(at, under)
            kept.append(cut)
    return np.array(sorted(kept), np.int64)


def _round_between(lows: Floats, highs: Floats) -> Floats:
    """Return a round number in the middle half of each range, or its low if no float lies in it."""
    starts = typed_numbers(lows)
    stops = typed_numbers(highs)
    are_apart = starts < stops
    starts = np.where(are_apart, starts, lows)
    stops = np.where(are_apart, stops, highs)
    rounded = np.array(list(map(_round_middle, starts.tolist(), stops.tolist())))
    lifted = lift_past_float32(rounded)
    cuts = np.where((lows < rounded) & (rounded < highs), rounded, lows)
    return np.where((lows < lifted) & (lifted < highs), lifted, cuts)


def _round_middle(start: float, stop: float) -> float:
    """Return the middle of the range, with the fewest decimals that keep it in the middle half."""
    width = stop - start
    decimals = -math.floor(math.log10(width) - math.log10(2))
    return round(start + width / 2, decimals) + 0.0  # the sum turns -0.0 into 0.0


def blurred_points(values: Floats) -> Floats:
    """Return each value as the middle of a coarse cell, unless the values are few.

    >>> blurred_points(np.arange(101.0))[:5]
    array([1., 1., 3., 3., 5.])
    """
    if len(np.unique(values)) <= FEW_VALUES:
        return values
    span = float(np.ptp(np.quantile(values, [0.005, 0.995]))) or float(np.ptp(values))
    step = coarse_step(span)
    return np.asarray((values // step + 0.5) * step)


def coarse_step(span: float) -> float:
    """Return the power of two from a 50th to a 25th of a positive span.

    >>> coarse_step(1000)
    32.0
    """
    return float(2.0 ** math.ceil(math.log2(span) - math.log2(_STEPS_A_SPAN)))


def rounded_outward(low: float, high: float, least_step: float = 0.0) -> tuple[float, float]:
    """Return coarse bounds that lie strictly outside the range from `low` to a greater `high`.

    >>> rounded_outward(17, 1017)
    (0.0, 1024.0)
    """
    step = max(coarse_step(high - low), least_step)
    return (math.ceil(low / step) - 1) * step, (math.floor(high / step) + 1) * step
