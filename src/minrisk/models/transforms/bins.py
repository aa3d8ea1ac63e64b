"""Learn the edges of bins from weighted values, and name the bins."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats
from minrisk.data.tables.table import day_text

Edges = tuple[float, ...]
"""Ascending cuts. Bin k holds the values in (edges[k - 1], edges[k]]."""

_TYPED_DIGITS = 7  # as many as a 32-bit float holds
_LIFTED_DIGITS = 9  # enough to pass a number's 32-bit twin and stay under the next such float
# Between these sizes, a 32-bit float has all its digits.
_SMALLEST_SINGLE = 1e-37
_LARGEST_SINGLE = 1e38
_MOST_EDGES = 1023  # of one column, which is as many as the kernels search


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
    """Return the values rounded to so many significant digits."""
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
    ['up to 12', 'over 12, up to 2,500', 'over 2,500']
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
