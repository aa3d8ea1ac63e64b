"""Learn the edges of bins, blur them so that they give no row's number away, and name the bins.

A cut halfway between two neighbours gives each away to whoever knows the other, and a bin of one
row gives away that row's class.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE
from minrisk.data.tables.table import day_text

Edges = tuple[float, ...]
"""Ascending cuts. Bin k holds the values in (edges[k - 1], edges[k]]."""

_TYPED_DIGITS = 7  # as many as a 32-bit float holds
_LIFTED_DIGITS = 9  # enough to pass a number's 32-bit twin and stay under the next such float
# Between these sizes, a 32-bit float has all its digits.
_SMALLEST_SINGLE = 1e-37
_LARGEST_SINGLE = 1e38
_MOST_EDGES = 1023  # of one column, which is as many as the kernels search

_STEPS_A_SPAN = 50  # a coarse grid has at most this many steps across a column's range
LEAST_DAYS = 4.0  # the smallest step that hides a date without a time


def distinct_values(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the sorted values that occur, without NaN, and the weight of each."""
    seen = ~np.isnan(values)
    if (weights == 1).all():  # Counting needs only a sort, which is four times as fast.
        distinct, counts = np.unique(values[seen], return_counts=True)
        return distinct, counts.astype(np.float64)
    distinct, inverse = np.unique(values[seen], return_inverse=True)
    return distinct, np.bincount(inverse, weights[seen], len(distinct)).astype(np.float64)


def quantile_edges(distinct: Floats, weights: Floats, bins: int) -> Floats:
    """Return cuts halfway between neighbours, for up to `bins` bins of about equal weight.

    A value heavier than a bin gets one to itself, so a column that is mostly zero still has
    bins left for the rest.

    >>> quantile_edges(np.array([0.0, 1, 2, 3, 4]), np.array([96.0, 1, 1, 1, 1]), bins=3)
    array([0.5, 2.5])
    """
    if len(distinct) <= bins:
        last_in_bin = np.arange(len(distinct) - 1)
    else:
        is_heavy = weights >= weights.sum() / bins
        if is_heavy.any() and not is_heavy.all():
            weights = np.minimum(weights, weights[~is_heavy].sum() / (bins - is_heavy.sum()))
        cumulative = np.cumsum(weights)
        quantiles = np.arange(1, bins) * cumulative[-1] / bins
        last_in_bin = np.unique(
            np.searchsorted(cumulative - weights / 2, quantiles * (1 + 1e-12)) - 1
        )
        last_in_bin = last_in_bin[(last_in_bin >= 0) & (last_in_bin < len(distinct) - 1)]
    below = distinct[last_in_bin]
    above = distinct[last_in_bin + 1]
    middle = below + (above - below) / 2
    edges = np.where(middle < above, middle, below)
    lifted = lift_past_float32(edges)
    return np.where(lifted < above, lifted, edges)  # the values may be finer than 32 bits


def typed_number(value: float) -> float:
    """Return the number that was typed, for its 32-bit twin or for an edge lifted past that.

    >>> typed_number(0.300000012), typed_number(float(np.float32(0.7))), typed_number(0.12345678)
    (0.3, 0.7, 0.12345678)
    """
    return float(typed_numbers(np.array([value], np.float64))[0])


def typed_numbers(values: Floats) -> Floats:
    """Return the `typed_number` of each value."""
    has_twin = (np.abs(values) > _SMALLEST_SINGLE) & (np.abs(values) < _LARGEST_SINGLE)
    safe = np.where(has_twin, values, 1.0)
    typed = np.array([formatting.round_to_digits(each, _TYPED_DIGITS) for each in safe.tolist()])
    is_twin = (safe == typed.astype(np.float32)) & (safe % 1 != 0)
    return np.where(has_twin & (is_twin | (safe == lift_past_float32(typed))), typed, values)


def lift_past_float32(edges: Floats) -> Floats:
    """Lift each edge that would part a typed number from its twin, the nearest 32-bit float.

    Both then fall into one bin by a plain comparison, in any program that holds the edges.

    >>> lift_past_float32(np.array([0.3, 0.7, 12])).tolist()
    [0.300000012, 0.7, 12.0]
    """
    has_twin = (np.abs(edges) > _SMALLEST_SINGLE) & (np.abs(edges) < _LARGEST_SINGLE)
    safe = np.where(has_twin, edges, 1.0)
    typed = _to_digits(safe, _TYPED_DIGITS, np.rint)
    twin = typed.astype(np.float32).astype(np.float64)
    is_between = (np.minimum(typed, twin) <= safe) & (safe < np.maximum(typed, twin))
    past_twin = np.maximum(_to_digits(twin, _LIFTED_DIGITS, np.ceil), twin)
    past_both = np.where(twin > typed, past_twin, typed)
    return np.where(has_twin & is_between, past_both, edges)


def _to_digits(values: Floats, digits: int, rounding: np.ufunc) -> Floats:
    """Return the values rounded to `digits` significant digits."""
    places = digits - 1 - np.floor(np.log10(np.abs(values)))
    # A negative power of ten is not exact as a float, so it is a divisor instead.
    up = 10.0 ** np.maximum(places, 0)
    down = 10.0 ** np.maximum(-places, 0)
    return np.asarray(rounding(values * up / down) * down / up)


def padded_edges(edges: Sequence[Edges]) -> Floats:
    """Return the table [columns, a power of two] of edges that `bin_codes` searches."""
    width = 1 << max(map(len, edges), default=0).bit_length()
    table = np.full((len(edges), width), np.inf)
    for row, cuts in zip(table, edges):
        row[: len(cuts)] = cuts
    return table


def check_edges(edges: Sequence[Edges], n_columns: int) -> None:
    """Raise ValueError for edges that the kernels cannot take, as a damaged file may have."""
    ascending = all(low < high for cuts in edges for low, high in pairwise(cuts))
    if len(edges) != n_columns or not ascending or any(len(cuts) > _MOST_EDGES for cuts in edges):
        raise ValueError("the bins do not fit the columns")


def bin_names(
    edges: Edges, is_date: bool = False, digits: int = formatting.EXACT_DIGITS
) -> list[str]:
    """Return each bin's range in words, in as many more `digits` as keep the edges apart.

    >>> bin_names((12.0, 2500.0))
    ['up to 12', 'over 12, up to 2500', 'over 2500']
    """
    texts = [
        day_text(edge) if is_date else formatting.number(typed_number(edge), digits)
        for edge in edges
    ]
    if len(set(texts)) < len(texts) and digits < formatting.EXACT_DIGITS:
        return bin_names(edges, is_date, digits + 1)
    lows = ["", *(f"over {x}" for x in texts)]
    highs = [*(f"up to {x}" for x in texts), ""]
    return [", ".join(filter(None, pair)) or "any value" for pair in zip(lows, highs)]


def upper_end(name: str) -> str:
    """Return a bin's name without its lower end, if it has both."""
    return re.sub(r"^over .*, (?=up to)", "", name)


def blurred_edges(edges: Edges, values: Floats, rows: Floats) -> Edges:
    """Return round cuts that leave at least three rows in each bin.

    `rows` says how many rows each value stands for. A column of few values keeps its cuts.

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
