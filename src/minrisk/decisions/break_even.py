"""The probabilities at which the cheapest action changes, where there are two classes."""

from itertools import combinations, pairwise

import numpy as np

from minrisk.base.arrays import Floats


def cheapest_ranges(if_negative: Floats, if_positive: Floats) -> list[tuple[float, int]]:
    """Return each choice that is ever the cheapest, with the probability from which it is so.

    The arguments are each choice's cost for a negative and for a positive row, [choices]. The
    result has pairs of a probability and a choice's position, in ascending order from 0. A choice's
    expected cost is a line in the probability, so the cheapest changes only where two lines cross.

    >>> cheapest_ranges(np.array([0.0, 1.0]), np.array([3.0, 0.0]))
    [(0.0, 0), (0.25, 1)]
    """
    slopes = if_positive - if_negative
    crossings = {
        float((if_negative[first] - if_negative[second]) / (slopes[second] - slopes[first]))
        for first, second in combinations(range(len(slopes)), 2)
        if slopes[first] != slopes[second]
    }
    edges = [0.0, *sorted(crossing for crossing in crossings if 0 < crossing < 1), 1.0]
    ranges: list[tuple[float, int]] = []
    for start, end in pairwise(edges):
        cheapest = int(np.argmin(if_negative + slopes * (start + end) / 2))
        if not ranges or ranges[-1][1] != cheapest:
            ranges.append((start, cheapest))
    return ranges
