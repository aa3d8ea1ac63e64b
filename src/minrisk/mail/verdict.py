"""Spam, ham or unsure: whichever costs least."""

import math
from typing import NamedTuple

from minrisk.errors import MinriskError, quote

LOST_HAM_COST, MISSED_SPAM_COST, UNSURE_COST = 100.0, 5.0, 1.0


class Cutoffs(NamedTuple):
    """Spam from the first probability up, ham up to the second, and unsure between."""

    spam: float
    ham: float

    def label(self, probability: float) -> str:
        if probability >= self.spam:
            return "spam"
        return "ham" if probability <= self.ham else "unsure"


def cheapest_cutoffs(lost_ham: float, missed_spam: float, unsure: float) -> Cutoffs:
    """Saying spam risks (1 - p) * lost_ham, and saying ham p * missed_spam.

    >>> cheapest_cutoffs(100, 5, 1), cheapest_cutoffs(9, 1, 5)
    (Cutoffs(spam=0.99, ham=0.2), Cutoffs(spam=0.9, ham=0.9))
    """
    costs = {"a lost ham": lost_ham, "a missed spam": missed_spam, "unsure": unsure}
    for name, cost in costs.items():
        if isinstance(cost, str) or cost is None or not 0 < cost < math.inf:
            raise MinriskError(f"The cost of {name} is {quote(cost)}. Give a positive number.")
    even = lost_ham / (lost_ham + missed_spam)
    return Cutoffs(max(1 - unsure / lost_ham, even), min(unsure / missed_spam, even))


USUAL_CUTOFFS = cheapest_cutoffs(LOST_HAM_COST, MISSED_SPAM_COST, UNSURE_COST)
