"""Whether probabilities mean what they say."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.evaluation.estimate import Intervals, run_starts
from minrisk.evaluation.grouping import Grouping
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


def reliability_of(
    ranking: Ranking, intervals: Intervals, grouped: tuple[Grouping, Floats, Flags] | None
) -> Reliability:
    """`grouped` has the rows' groups, their scores, and which of them are positive."""
    mass = (ranking.positives + ranking.negatives)[::-1]
    starts = run_starts(mass, _BINS, exact_ends=0)
    sums = (mass, mass * ranking.scores[::-1], ranking.positives[::-1])
    weight, predicted, hits = (np.add.reduceat(part, starts) for part in sums)
    shares = [intervals.proportion(*pair, "") for pair in zip(hits, weight)]
    if grouped:
        rows, scores, positive = grouped
        bins = np.searchsorted(ranking.scores[::-1][starts], scores, "right") - 1
        shares = [rows.proportion(positive, bins == each, "") for each in range(len(starts))]
    low, high = np.array([(share.low, share.high) for share in shares]).T
    return Reliability(predicted / weight, hits / weight, low, high, weight)
