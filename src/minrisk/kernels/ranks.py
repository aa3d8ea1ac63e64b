"""Count the pairs of a positive and a negative score that are in the right order."""

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.kernels.engine import job_of, kernel
from minrisk.kernels.threads import map_in_order


def _by_class(scores: Floats, positive: Flags, out: Floats) -> int:
    count = int(np.count_nonzero(positive))
    out[:count], out[count:] = scores[positive], scores[~positive][::-1]
    return count


@kernel(_by_class)
def by_class(scores: Floats, positive: Flags, out: Floats) -> int:
    """Fill `out` with the positives from its start and the others from its end; count the first."""
    front, back = np.uint64(0), np.uint64(max(len(scores) - 1, 0))
    for i in range(len(scores)):
        # Written to both ends, since a branch would be mispredicted half the time.
        out[front] = out[back] = scores[i]
        front += np.uint64(positive[i])
        back -= np.uint64(not positive[i])
    return int(front)


def _count_under(positives: Floats, negatives: Floats, with_ties: bool) -> int:
    return int(np.searchsorted(negatives, positives, "right" if with_ties else "left").sum())


@kernel(_count_under)
def count_under(positives: Floats, negatives: Floats, with_ties: bool) -> int:
    """Of two sorted arrays: the pairs whose negative is lower, or with ties, no higher."""
    i, j, total, one = np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(1)
    while i < len(positives) and j < len(negatives):
        ours, theirs = positives[i], negatives[j]
        under = np.uint64((theirs < ours) | (with_ties & (theirs == ours)))
        total += j * (one - under)
        i, j = i + one - under, j + under
    return int(total) + (len(positives) - int(i)) * len(negatives)


def area_under_curve(scores: Floats, positive: Flags) -> float:
    """The share of pairs in the right order, with a tie as half.

    >>> area_under_curve(np.array([0.1, 0.4, 0.4, 0.9]), np.array([False, False, True, True]))
    0.875
    """
    with job_of(len(scores)):
        split = np.empty(len(scores))
        sides = np.split(split, [by_class(scores, positive, split)])
        list(map_in_order(np.ndarray.sort, sides))
        counts = map_in_order(lambda ties: count_under(sides[0], sides[1], ties), [False, True])
        return sum(counts) / (2 * len(sides[0]) * len(sides[1]))
