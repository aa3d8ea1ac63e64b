"""Nested bins, cut where the classes change and else at the middle."""

import numpy as np

from minrisk.base.arrays import Floats, Integers, safe_log

# A cut must gain this many nats, and half a nat a class, to be more than the best of many by luck.
_CLEAR_GAIN = 5.0


def nested_cuts(counts: Floats, starts: Integers, rounds: int, doubt: float = 0.0) -> Integers:
    """For counts[classes, slots] in runs that begin at `starts`, split every run `rounds` times.

    Returns for each slot the round in which a cut was put before it, or `rounds` if none was.
    `doubt` is how many more nats than usual a cut must gain to be chosen by the classes.
    """
    slots = np.arange(counts.shape[1])
    running = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    depths = np.full(len(slots), rounds)
    depths[starts] = -1
    for depth in range(rounds):
        begins = np.flatnonzero(depths < depth)
        run = np.cumsum(depths < depth) - 1
        left = running[:, :-1] - running[:, begins[run]]
        right = running[:, np.append(begins[1:], len(slots))[run]] - running[:, :-1]
        gain = _likelihood(left) + _likelihood(right) - _likelihood(left + right)
        clear = np.maximum.reduceat(gain, begins)[run] > _CLEAR_GAIN + doubt + len(counts) / 2
        merit = np.where(clear, gain, -np.abs(left.sum(axis=0) - right.sum(axis=0)))
        merit[begins] = -np.inf
        is_best = (merit == np.maximum.reduceat(merit, begins)[run]) & (merit > -np.inf)
        best = np.minimum.reduceat(np.where(is_best, slots, len(slots)), begins)
        depths[best[best < len(slots)]] = depth
    return depths


def _likelihood(counts: Floats) -> Floats:
    counts = np.maximum(counts, 0.0)
    totals = counts.sum(axis=0)
    return np.asarray((counts * safe_log(counts)).sum(axis=0) - totals * safe_log(totals))
