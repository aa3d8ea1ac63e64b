"""Bin edges from weighted values, and values into bins."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.table import day_text

Edges = tuple[float, ...]
"""Ascending cuts. Bin k holds the values in (edges[k - 1], edges[k]]."""

_TYPED_DIGITS = 7  # as many as a 32-bit float holds
_LIFTED_DIGITS = 9  # enough to pass a number's 32-bit twin and stay under the next such float
_SMALLEST_SINGLE, _LARGEST_SINGLE = 1e-37, 1e38


def distinct_values(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The sorted values that occur, without NaN, and the weight of each."""
    seen = ~np.isnan(values)
    distinct, inverse = np.unique(values[seen], return_inverse=True)
    return distinct, np.bincount(inverse, weights[seen], len(distinct)).astype(np.float64)


def quantile_edges(distinct: Floats, weights: Floats, bins: int) -> Floats:
    """Cuts halfway between neighbouring values, for up to `bins` bins of about equal weight.

    A value heavier than a bin gets one to itself, so a column that is mostly zero still has
    bins left for the rest.

    >>> quantile_edges(np.array([0.0, 1, 2, 3, 4]), np.array([96.0, 1, 1, 1, 1]), bins=3)
    array([0.5, 2.5])
    """
    if len(distinct) <= bins:
        after = np.arange(len(distinct) - 1)
    else:
        heavy = weights >= weights.sum() / bins
        if heavy.any() and not heavy.all():
            weights = np.minimum(weights, weights[~heavy].sum() / (bins - heavy.sum()))
        running = np.cumsum(weights)
        marks = np.arange(1, bins) * running[-1] / bins
        after = np.unique(np.searchsorted(running - weights / 2, marks * (1 + 1e-12)) - 1)
        after = after[(after >= 0) & (after < len(distinct) - 1)]
    below, above = distinct[after], distinct[after + 1]
    middle = below + (above - below) / 2
    edges = np.where(middle < above, middle, below)
    lifted = lift_past_float32(edges)
    return np.where(lifted < above, lifted, edges)  # the values may be finer than 32 bits


def typed_number(value: float) -> float:
    """Return the number that was typed, for its 32-bit twin or for an edge lifted past that.

    >>> typed_number(0.300000012), typed_number(float(np.float32(0.7))), typed_number(0.12345678)
    (0.3, 0.7, 0.12345678)
    """
    if not _SMALLEST_SINGLE < abs(value) < _LARGEST_SINGLE:
        return value
    typed = float(f"{value:.{_TYPED_DIGITS}g}")
    is_twin = value == float(np.float32(typed)) and not float(value).is_integer()
    return typed if is_twin or value == lift_past_float32(np.array([typed]))[0] else value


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
    past = np.where(
        twin > typed, np.maximum(_to_digits(twin, _LIFTED_DIGITS, np.ceil), twin), typed
    )
    return np.where(has_twin & is_between, past, edges)


def _to_digits(values: Floats, digits: int, rounding: np.ufunc) -> Floats:
    """Round to so many significant digits. Only whole powers of ten are exact, so none is < 1."""
    places = digits - 1 - np.floor(np.log10(np.abs(values)))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.asarray(rounding(values * up / down) * down / up)


def padded_edges(edges: Sequence[Edges]) -> Floats:
    """The columns' edges as the table that `bin_codes` searches."""
    width = 1 << max(map(len, edges), default=0).bit_length()
    table = np.full((len(edges), width), np.inf)
    for row, cuts in zip(table, edges):
        row[: len(cuts)] = cuts
    return table


def check_edges(edges: Sequence[Edges], n_columns: int) -> None:
    """Guard the kernels against a damaged model file."""
    ascending = all(low < high for cuts in edges for low, high in pairwise(cuts))
    if len(edges) != n_columns or not ascending or any(len(cuts) > 1023 for cuts in edges):
        raise ValueError("the bins do not fit the columns")


def bin_names(edges: Edges, is_date: bool = False, digits: int = 15) -> list[str]:
    """Each bin in words.

    >>> bin_names((12.0, 2500.0))
    ['up to 12', 'over 12, up to 2,500', 'over 2,500']
    """
    texts = [
        day_text(edge) if is_date else f"{float(f'{typed_number(edge):.{digits}g}'):,.15g}"
        for edge in edges
    ]
    if len(set(texts)) < len(texts) and digits < 15:
        return bin_names(edges, is_date, digits + 1)
    lows, highs = ["", *(f"over {x}" for x in texts)], [*(f"up to {x}" for x in texts), ""]
    return [", ".join(filter(None, pair)) or "any value" for pair in zip(lows, highs)]


def upper_end(name: str) -> str:
    """A bin's name without its lower end, if it has both."""
    return re.sub(r"^over .*, (?=up to)", "", name)
