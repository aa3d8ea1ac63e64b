"""From counts to a spam probability. docs/mail-method.md gives the reasons."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

SMOOTHING = 0.125  # mails of each kind that every feature is credited with
LEAST_EVIDENCE = math.log(19)  # of a feature that both kinds have
GRAM_WEIGHT = 0.25  # each byte is in four 4-grams
TEXT_SHARE, HEAD_SHARE = 0.55, 0.45
IDLE_FEATURES = 3  # pull the mean of a few features toward no evidence
SLOPE, OFFSET = 3.2, -1.0
HALF_TRUST_AT = 7  # mails of the rarer kind
ENOUGH_MAILS = 25  # of each kind, to decide clear cases


class Totals(NamedTuple):
    spam: int
    ham: int


Weigh = Callable[[int, int], tuple[float, float]]


def weigher(totals: Totals) -> Weigh:
    """A feature's evidence and presence, from the numbers of spam and ham that have it.

    Both are expectations, had the commoner kind been thinned at random to the size of the rarer.
    Or else any unfamiliar mail would look like the kind of which more was learnt.
    """
    rarer = min(totals)
    spam_rate, ham_rate = (rarer / max(total, 1) for total in totals)

    @cache
    def weigh(spam: int, ham: int) -> tuple[float, float]:
        spam_left, ham_left = spam * spam_rate, ham * ham_rate
        in_spam, in_ham = 1 - (1 - spam_rate) ** spam, 1 - (1 - ham_rate) ** ham
        only_spam, only_ham = in_spam * (1 - in_ham), in_ham * (1 - in_spam)
        mixed = _log_ratio(spam_left, ham_left)
        in_both = in_spam * in_ham if abs(mixed) > LEAST_EVIDENCE else 0.0
        evidence = in_both * mixed
        if only_spam:
            evidence += only_spam * _log_ratio(spam_left / in_spam, 0)
        if only_ham:
            evidence += only_ham * _log_ratio(0, ham_left / in_ham)
        return evidence, only_spam + only_ham + in_both

    return weigh


def _log_ratio(spam: float, ham: float) -> float:
    return math.log((spam + SMOOTHING) / (ham + SMOOTHING))


def summed(weights: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The total evidence and presence, whatever the order."""
    evidence, presence = zip((0.0, 0.0), *weights)
    return math.fsum(evidence), math.fsum(presence)


def trust(totals: Totals) -> float:
    """From 0, with a kind not yet seen, to 0.93 at 25 mails of each."""
    return min(totals) ** 2 / (min(totals) ** 2 + HALF_TRUST_AT**2)


def scales(presence: Sequence[Any], totals: Totals) -> list[Any]:
    """The log-odds that a unit of evidence adds, in each of the four groups of `Features`."""
    found = []
    for share, words, grams in (TEXT_SHARE, *presence[:2]), (HEAD_SHARE, *presence[2:]):
        scale = trust(totals) * SLOPE * share / (words + GRAM_WEIGHT * grams + IDLE_FEATURES)
        found += [scale, scale * GRAM_WEIGHT]
    return found


def log_odds(evidence: Sequence[Any], presence: Sequence[Any], totals: Totals) -> Any:
    """Of one mail from floats, or of many from arrays."""
    terms = (each * scale for each, scale in zip(evidence, scales(presence, totals)))
    return trust(totals) * OFFSET + sum(terms)


def probability_of(odds: float) -> float:
    return 1 / (1 + math.exp(-max(odds, -700)))
