"""Whether probabilities mean what they say."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats
from minrisk.evaluation.estimate import Intervals, run_starts
from minrisk.evaluation.ranking import Ranking

_BINS = 10


@dataclass(frozen=True, eq=False)
class Reliability:
    """Up to 10 bins of about equal weight, ascending: their mean probability, the share of
    positives that was observed with its interval, and their weight.
    """

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats
    weight: Floats


def reliability_of(ranking: Ranking, intervals: Intervals) -> Reliability:
    mass = (ranking.positives + ranking.negatives)[::-1]
    starts = run_starts(mass, _BINS, exact_ends=0)
    sums = (mass, mass * ranking.scores[::-1], ranking.positives[::-1])
    weight, predicted, hits = (np.add.reduceat(part, starts) for part in sums)
    shares = [intervals.proportion(*pair, "") for pair in zip(hits, weight)]
    low, high = np.array([(share.low, share.high) for share in shares]).T
    return Reliability(predicted / weight, hits / weight, low, high, weight)
