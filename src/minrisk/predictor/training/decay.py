"""Make a promise allow for a figure that falls over time."""

import math

import numpy as np

from minrisk.base.arrays import Flags, Floats, relative_ranks, tally
from minrisk.data.tables.labels import Labels

# A promise is for the rows that come next, over this share of the time that the table spans.
_PROMISED_SPAN = 1 / 6
_STANDARD_ERRORS = 1.0  # that are added to the fall, which a test often understates


def expected_fall(truth: Labels, counted: Flags, hits: Flags, tested_share: float) -> float:
    """Return how far the share of `hits` among the `counted` rows may fall after the test period.

    A straight line is fitted over the test's times, and followed beyond their end. They make up the
    `tested_share` of the table's time.
    """
    assert truth.times is not None
    has_time = np.isfinite(truth.times)
    if not (weights := truth.weights * (counted & has_time)).any():
        return 0.0
    ranks = np.zeros(len(has_time))
    ranks[has_time] = relative_ranks(truth.times[has_time])
    centred: Floats = ranks - np.average(ranks, weights=weights)
    if (spread := float(weights @ centred**2)) < 1e-12:
        return 0.0
    residuals = hits - np.average(hits, weights=weights)
    slope = float(weights @ (centred * residuals)) / spread
    terms = weights * centred * (residuals - slope * centred) / spread
    if truth.groups is not None:
        terms = tally(np.unique(truth.groups, return_inverse=True)[1], terms, 0)
    error = math.sqrt(terms @ terms)
    # From the middle of the counted rows to the middle of the promised ones.
    reach = 1 + _PROMISED_SPAN / 2 / tested_share - float(np.average(ranks, weights=weights))
    return max(reach * (_STANDARD_ERRORS * error - slope), 0.0)
