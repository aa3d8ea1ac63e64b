"""Turn feature counts into a spam probability, and that into the verdict that costs least.

docs/mail-method.md gives the formulas and their reasons.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar, cast

from minrisk.base.errors import MinriskError, quote

if TYPE_CHECKING:
    from minrisk.base.arrays import Floats

Label = Literal["spam", "ham", "unsure"]
Number = TypeVar("Number", float, "Floats")
"""A figure of one mail, or an array of them with the shape [mails]."""

DEFAULT_LOST_HAM_COST = 100.0
DEFAULT_MISSED_SPAM_COST = 5.0
DEFAULT_UNSURE_COST = 1.0

# With this many mails of each class, the trust is 0.93 and the filter decides clear cases.
ENOUGH_MAILS = 25
# A backtest gives error rates only from this many judged mails of each class. Fewer mails hold
# only a few waves of spam, so a binomial interval around their rates would be far too narrow.
MIN_BACKTEST_MAILS = 200


class ScoreSettings:
    """The constants of the score. They were chosen on the corpus of benchmarks/mail.py."""

    smoothing = 0.125
    """The number of mails of each class that is added to every feature's counts."""
    min_log_ratio = math.log(19)
    """A feature that both classes have counts only beyond this log of their ratio."""
    gram_weight = 0.25
    """The weight of a 4-gram beside a word. Each byte is in four 4-grams."""
    text_share = 0.55
    """The text's share of the score."""
    header_share = 0.45
    """The header's share of the score."""
    neutral_features = 3
    """The number of features without evidence that shrink the mean of a few toward zero."""
    slope = 3.2
    """The log-odds for each unit of mean evidence."""
    intercept = -1.0
    """The log-odds of a mail without evidence."""
    half_trust_mails = 7
    """The number of mails of the rarer class at which the log-odds are halved."""


class Totals(NamedTuple):
    """The numbers of spam and of ham that have been counted."""

    spam: int
    ham: int


Weight = tuple[float, float]
"""A feature's evidence, which is a log likelihood ratio, and its presence from 0 to 1.

The presence is how much the feature counts toward the number of features in a mail's mean.
"""


def weight_function(totals: Totals) -> Callable[[int, int], Weight]:
    """Return the function from the numbers of spam and ham that have a feature to its weight.

    The weight is the one expected if the commoner class were thinned at random to the size of the
    rarer. Otherwise any unfamiliar mail would look like the class of which more was learnt.
    """
    spam_rate = min(totals) / max(totals.spam, 1)
    ham_rate = min(totals) / max(totals.ham, 1)

    @cache
    def weight(spam: int, ham: int) -> Weight:
        thinned_spam = spam * spam_rate
        thinned_ham = ham * ham_rate
        # These are the chances that the feature is left in each class after the thinning.
        in_spam = 1 - (1 - spam_rate) ** spam
        in_ham = 1 - (1 - ham_rate) ** ham
        only_in_spam = in_spam * (1 - in_ham)
        only_in_ham = in_ham * (1 - in_spam)
        log_ratio = _log_ratio(thinned_spam, thinned_ham)
        in_both = in_spam * in_ham if abs(log_ratio) > ScoreSettings.min_log_ratio else 0.0

        evidence = in_both * log_ratio
        if only_in_spam:
            evidence += only_in_spam * _log_ratio(thinned_spam / in_spam, 0)
        if only_in_ham:
            evidence += only_in_ham * _log_ratio(0, thinned_ham / in_ham)
        return evidence, only_in_spam + only_in_ham + in_both

    return weight


def _log_ratio(spam: float, ham: float) -> float:
    """Return the log of the ratio of the two counts, both smoothed."""
    return math.log((spam + ScoreSettings.smoothing) / (ham + ScoreSettings.smoothing))


def total_evidence(weights: Iterable[Weight]) -> float:
    """Return the sum of the evidence, which does not depend on the order."""
    return math.fsum([evidence for evidence, _ in weights])


def total_presence(weights: Iterable[Weight]) -> float:
    """Return the sum of the presence, which does not depend on the order."""
    return math.fsum([presence for _, presence in weights])


def trust(totals: Totals) -> float:
    """Return the factor that shrinks the log-odds while few mails are known, from 0 to 1."""
    rarer = min(totals)
    return rarer**2 / (rarer**2 + ScoreSettings.half_trust_mails**2)


def prior_log_odds(totals: Totals) -> float:
    """Return the log-odds of a mail without evidence."""
    return trust(totals) * ScoreSettings.intercept


def group_scales(presence: Sequence[Number], totals: Totals) -> list[Number]:
    """Return the log-odds that a unit of evidence adds, for each group of `Features`."""
    text_words, text_grams, header_words, header_grams = presence
    views = [
        (ScoreSettings.text_share, text_words, text_grams),
        (ScoreSettings.header_share, header_words, header_grams),
    ]
    scales = []
    for share, words, grams in views:
        feature_count = words + ScoreSettings.gram_weight * grams + ScoreSettings.neutral_features
        word_scale = trust(totals) * ScoreSettings.slope * share / feature_count
        scales += [word_scale, word_scale * ScoreSettings.gram_weight]
    return scales


def log_odds(evidence: Sequence[Number], presence: Sequence[Number], totals: Totals) -> Number:
    """Return the uncalibrated log-odds of spam, from the sums over each group of `Features`."""
    terms = [each * scale for each, scale in zip(evidence, group_scales(presence, totals))]
    return prior_log_odds(totals) + cast(Number, sum(terms))


def logistic(log_odds: float) -> float:
    """Return the probability that has these log-odds."""
    return 1 / (1 + math.exp(-max(log_odds, -700)))  # `exp` overflows a little beyond 700.


class Calibration(NamedTuple):
    """A linear correction of the log-odds (Platt scaling), fitted to the user's own mail."""

    slope: float = 1.0
    shift: float = 0.0

    def apply(self, log_odds: float) -> float:
        """Return the corrected log-odds."""
        return self.slope * log_odds + self.shift


class Cutoffs(NamedTuple):
    """A mail is spam from the probability `spam` on, ham up to `ham`, and unsure between."""

    spam: float
    ham: float

    def label(self, probability: float) -> Label:
        """Return the verdict on a mail with this spam probability."""
        if probability >= self.spam:
            return "spam"
        return "ham" if probability <= self.ham else "unsure"


class MailCosts(NamedTuple):
    """The costs of a ham that is called spam, a spam that is called ham, and an unsure verdict."""

    lost_ham: float = DEFAULT_LOST_HAM_COST
    missed_spam: float = DEFAULT_MISSED_SPAM_COST
    unsure: float = DEFAULT_UNSURE_COST

    def cutoffs(self) -> Cutoffs:
        """Return the cut-offs with the least expected cost, by Chow's rule for rejecting.

        Saying spam risks (1 - p) * lost_ham, and saying ham risks p * missed_spam.

        >>> MailCosts(100, 5, 1).cutoffs(), MailCosts(9, 1, 5).cutoffs()
        (Cutoffs(spam=0.99, ham=0.2), Cutoffs(spam=0.9, ham=0.9))
        """
        for name, cost in zip(("a lost ham", "a missed spam", "unsure"), self):
            if isinstance(cost, str) or cost is None or not 0 < cost < math.inf:
                raise MinriskError(f"The cost of {name} is {quote(cost)}. Give a positive number.")
        break_even = self.lost_ham / (self.lost_ham + self.missed_spam)
        return Cutoffs(
            spam=max(1 - self.unsure / self.lost_ham, break_even),
            ham=min(self.unsure / self.missed_spam, break_even),
        )
