"""A few bins for each column: round edges for numbers, and merged levels for categories."""

import math
from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio, safe_log, tally
from minrisk.data.tables.levels import RARE
from minrisk.models.scorecard.card import evidence_of
from minrisk.models.scorecard.special_codes import edges_around, special_codes
from minrisk.models.transforms.bins import (
    Edges,
    distinct_values,
    past_twins,
    quantile_edges,
    typed_number,
)

_CANDIDATES, _MOST_BINS = 40, 8
_LEAST_GAIN = 3.0  # nats, for one more cut: the best of 40 gains about this by luck
_FEWEST_ROWS, _LEAST_SHARE = 10.0, 0.01  # of a bin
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
    edges = np.unique(past_twins(rounded))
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
    common = np.sort(common[sizes[common] >= max(_FEWEST_ROWS, _LEAST_LEVEL_SHARE * sizes.sum())])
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
    least, ends = max(_FEWEST_ROWS, _LEAST_SHARE * counts.sum()), [0, counts.shape[1]]
    places = np.arange(1, counts.shape[1])
    while len(ends) <= _MOST_BINS and len(places):
        within = np.searchsorted(ends, places, "right")
        left = running[:, places] - running[:, np.array(ends)[within - 1]]
        right = running[:, np.array(ends)[within]] - running[:, places]
        gains = _fit(left) + _fit(right) - _fit(left + right)
        smaller = np.minimum(left.sum(axis=0), right.sum(axis=0))
        gains[smaller < np.where(gains > _DECISIVE_GAIN, _FEWEST_ROWS, least)] = 0
        gains[sign * (right[1] * left[0] - left[1] * right[0]) < 0] = 0
        if gains.max() < _LEAST_GAIN:
            break
        ends = sorted([*ends, int(places[gains.argmax()])])
    return ends[1:-1]


def _fit(counts: Floats) -> Floats:
    """The log likelihood of each bin's labels under its own rate."""
    return np.asarray((counts * safe_log(ratio(counts, counts.sum(axis=0)))).sum(axis=0))
