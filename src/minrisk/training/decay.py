"""Make a promise allow for a figure that falls over time."""

import math

import numpy as np

from minrisk.arrays import Flags, Floats, relative_ranks, tally
from minrisk.tables.labels import Labels

# A promise is for rows that follow the test. If they span half as long as the test does, their
# middle is three quarters of its span beyond its own middle.
_SPANS_AHEAD = 0.75
_STANDARD_ERRORS = 1.0  # that are added to the fall, which a test often understates


def expected_fall(truth: Labels, counted: Flags, hits: Flags) -> float:
    """Return how far the share of `hits` among the `counted` rows may fall after the test period.

    A straight line is fitted over the test's times, and followed beyond their end.
    """
    assert truth.times is not None
    if not np.ptp(truth.times):
        return 0.0
    ranks = relative_ranks(truth.times)
    weights = truth.weights * counted
    centred: Floats = ranks - np.average(ranks, weights=weights)
    if not (spread := float(weights @ centred**2)):
        return 0.0
    residuals = hits - np.average(hits, weights=weights)
    slope = float(weights @ (centred * residuals)) / spread
    terms = weights * centred * (residuals - slope * centred) / spread
    if truth.groups is not None:
        terms = tally(np.unique(truth.groups, return_inverse=True)[1], terms, 0)
    error = math.sqrt(terms @ terms)
    # The counted rows may lie early in the test, and then the line is followed further.
    reach = _SPANS_AHEAD + 0.5 - float(np.average(ranks, weights=weights))
    return max(reach * (_STANDARD_ERRORS * error - slope), 0.0)
