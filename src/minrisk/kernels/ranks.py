"""Count the pairs of a positive and a negative score that are in the right order.

Many scores are dealt into buckets that fit the cache, and counted there without sorting. NumPy's
sort would be as fast on some processors, but is five times slower on AMD's Zen 4.
"""

from itertools import pairwise

import numpy as np

from minrisk.arrays import Flags, Floats, Integers
from minrisk.kernels.engine import is_large_job, job_of, kernel
from minrisk.kernels.threads import map_in_order

_DEPTH = 7
_BUCKETS = 2**_DEPTH
_PIECES = 8
_WINDOW = 4
_MOST_STEPS_A_SCORE = 32
_MAGNITUDE = 2**63 - 1


def _deal(scores: Floats, positive: Flags, cuts: Floats, out: Floats) -> Integers:
    piles = 2 * np.searchsorted(cuts, scores, "right") + positive
    out[:] = scores[np.argsort(piles, kind="stable")]
    return np.append(0, np.bincount(piles, minlength=2 * _BUCKETS).cumsum())


@kernel(_deal)
def deal(scores: Floats, positive: Flags, cuts: Floats, out: Floats) -> Integers:
    """Fill `out` with each bucket's negatives and then its positives. Return the piles' bounds."""
    piles, bounds = np.empty(len(scores), np.uint8), np.zeros(2 * _BUCKETS + 1, np.int64)
    for i in range(len(scores)):
        bucket = 0
        for level in range(_DEPTH):  # a binary search with no branch to mispredict
            step = _BUCKETS >> (level + 1)
            bucket += step * (cuts[np.uint64(bucket + step - 1)] <= scores[i])
        piles[i] = 2 * bucket + positive[i]
    for pile in piles:
        bounds[np.int64(pile) + 1] += 1
    bounds = bounds.cumsum()
    free = bounds.astype(np.uint64)
    for i in range(len(scores)):
        out[free[piles[i]]] = scores[i]
        free[piles[i]] += np.uint64(1)
    return bounds


def _points_in_order(positives: Floats, negatives: Floats) -> int:
    under = np.searchsorted(negatives, positives, "left")
    return int(under.sum() + np.searchsorted(negatives, positives, "right").sum())


@kernel(_points_in_order)
def points_in_order(positives: Floats, negatives: Floats) -> int:
    """Of two sorted arrays: 2 for each pair whose negative is lower, and 1 for each tie."""
    total, one = np.uint64(0), np.uint64(1)
    for with_ties in False, True:
        i = j = np.uint64(0)
        while i < len(positives) and j < len(negatives):
            ours, theirs = positives[i], negatives[j]
            under = np.uint64((theirs < ours) | (with_ties & (theirs == ours)))
            total += j * (one - under)
            i, j = i + one - under, j + under
        total += (np.uint64(len(positives)) - i) * np.uint64(len(negatives))
    return int(total)


def _points_by_bins(positives: Floats, negatives: Floats) -> int:
    return _points_in_order(np.sort(positives), np.sort(negatives))


@kernel(_points_by_bins)
def points_by_bins(positives: Floats, negatives: Floats) -> int:
    """The same for scores in any order, or -1 if they clump so that sorting would be faster."""
    ours, theirs = positives.view(np.int64).copy(), negatives.view(np.int64).copy()
    low, high = _MAGNITUDE, -_MAGNITUDE
    for keys in ours, theirs:  # integers in the scores' order, and with -0.0 equal to 0.0
        for i in range(len(keys)):
            keys[i] = -(keys[i] & _MAGNITUDE) if keys[i] < 0 else keys[i]
            low, high = min(low, keys[i]), max(high, keys[i])
    base = np.uint64(low)  # unsigned, since a difference may pass 2^63
    span, shift = np.uint64(high) - base, np.uint64(0)
    while span >> shift > np.uint64(2 * len(theirs) + 1):
        shift += np.uint64(1)
    starts = np.zeros(np.int64(span >> shift) + 2, np.uint32)
    for key in theirs:
        starts[(np.uint64(key) - base) >> shift] += 1
    for place in range(1, len(starts)):
        starts[place] += starts[place - 1]
    binned = np.full(len(theirs) + _WINDOW, _MAGNITUDE)
    for key in theirs:
        own = (np.uint64(key) - base) >> shift
        starts[own] -= 1
        binned[starts[own]] = key
    total, steps = 0, _MOST_STEPS_A_SCORE * len(ours)
    for key in ours:
        own = (np.uint64(key) - base) >> shift
        start, stop = int(starts[own]), int(starts[own + np.uint64(1)])
        total += 2 * start
        # Later bins are higher and add nothing, so a fixed window can stand in for a short bin.
        for place in range(_WINDOW):
            other = binned[np.uint64(start + place)]
            total += int(other < key) + int(other <= key)
        if stop - start > _WINDOW:
            steps -= stop - start
            if steps < 0:
                return -1
            for other in binned[start + _WINDOW : stop]:
                total += int(other < key) + int(other <= key)
    return total


def _points_by_buckets(scores: Floats, positive: Flags) -> int:
    sample = np.sort(scores[:: max(len(scores) // (64 * _BUCKETS), 1)])
    cuts = sample[np.arange(1, _BUCKETS) * len(sample) // _BUCKETS]
    # A score so common that it is cut at twice gets a bucket of its own, which is all ties.
    repeats = np.flatnonzero(cuts[1:] == cuts[:-1]) + 1
    with np.errstate(all="ignore"):
        cuts[repeats] = np.nextafter(cuts[repeats], np.inf)
    edges, dealt = np.arange(_PIECES + 1) * len(scores) // _PIECES, np.empty(len(scores))

    def deal_piece(rows: slice) -> Integers:
        return np.asarray(rows.start + deal(scores[rows], positive[rows], cuts, dealt[rows]))

    bounds = np.array(list(map_in_order(deal_piece, [slice(*ends) for ends in pairwise(edges)])))

    misses, hits = np.diff(bounds).sum(axis=0).reshape(-1, 2).T

    def pile(number: int) -> Floats:
        return np.concatenate([dealt[a:b] for a, b in bounds[:, number : number + 2].tolist()])

    def within(bucket: int) -> int:
        if not (pairs := int(hits[bucket] * misses[bucket])) or bucket in repeats:
            return pairs
        negatives, positives = pile(2 * bucket), pile(2 * bucket + 1)
        if (points := points_by_bins(positives, negatives)) >= 0:
            return points
        return points_in_order(np.sort(positives), np.sort(negatives))

    return 2 * int(hits @ (misses.cumsum() - misses)) + sum(map_in_order(within, range(_BUCKETS)))


def area_under_curve(scores: Floats, positive: Flags) -> float:
    """The share of pairs in the right order, with a tie as half.

    >>> area_under_curve(np.array([0.1, 0.4, 0.4, 0.9]), np.array([False, False, True, True]))
    0.875
    """
    with job_of(len(scores)):
        if is_large_job():
            points = _points_by_buckets(scores, positive)
        else:
            points = points_by_bins(scores[positive], scores[~positive])
    hits = int(np.count_nonzero(positive))
    return points / (2 * hits * (len(scores) - hits))
