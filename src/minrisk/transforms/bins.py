"""Bin edges from weighted values, and values into bins."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minrisk.arrays import Floats
from minrisk.tables.dates import day_text

Edges = tuple[float, ...]
"""Ascending cuts. Bin k holds the values in (edges[k - 1], edges[k]]."""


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
    return np.where(middle < above, middle, below)


def padded(edges: Sequence[Edges]) -> Floats:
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
        day_text(edge) if is_date else f"{float(f'{edge:.{digits}g}'):,.15g}" for edge in edges
    ]
    if len(set(texts)) < len(texts) and digits < 15:
        return bin_names(edges, is_date, digits + 1)
    lows, highs = ["", *(f"over {x}" for x in texts)], [*(f"up to {x}" for x in texts), ""]
    return [", ".join(filter(None, pair)) or "any value" for pair in zip(lows, highs)]


def upper_end(name: str) -> str:
    """A bin's name without its lower end, if it has both."""
    return re.sub(r"^over .*, (?=up to)", "", name)
