"""Cross-validate the filter on a user's own mails, in memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from minrisk.errors import MinriskError
from minrisk.mail import bulk, score
from minrisk.mail.counts import Change
from minrisk.mail.features import Features, features_of
from minrisk.mail.judging import BATCH_MAILS
from minrisk.mail.message import Message
from minrisk.mail.refitting import fitted, left_out
from minrisk.mail.sketches import MOST_MAILS, sketch_of


@dataclass(frozen=True)
class Validation:
    """Each distinct mail's label and its probability from the other folds."""

    truth: list[str]
    probabilities: list[float]
    repeats: int
    in_both: int


def cross_validate(
    spam: Iterable[Message], ham: Iterable[Message], folds: int, seed: int
) -> Validation:
    """A copy of a mail would be its own training data, so each counts once."""
    spams, spam_repeats = _distinct(spam)
    hams, ham_repeats = _distinct(ham)
    disputed = spams.keys() & hams.keys()
    kinds = [[mails[key] for key in sorted(mails.keys() - disputed)] for mails in (spams, hams)]
    if min(map(len, kinds)) < folds:
        raise MinriskError(
            f"There are {len(kinds[0]):,} spam and {len(kinds[1]):,} ham that are distinct, and "
            f"{folds} folds need {folds} of each. Give more mail, or fewer folds."
        )
    random = np.random.default_rng(seed)
    fold_of = np.concatenate([random.permutation(len(kind)) % folds for kind in kinds])
    mails, is_spam = kinds[0] + kinds[1], np.arange(len(fold_of)) < len(kinds[0])
    changes = [Change(b"".join(mail), int(s), int(not s)) for mail, s in zip(mails, is_spam)]
    odds, sketches = np.empty(len(mails)), [sketch_of(mail, in_bulk=True) for mail in mails]
    for fold in range(folds):
        learnt, tested = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        totals = score.Totals(int(is_spam[learnt].sum()), int((~is_spam[learnt]).sum()))
        counts = bulk.FeatureCounts().plus([changes[at] for at in learnt])
        records = {k: [sketches[at] for at in learnt if is_spam[at] == k] for k in (True, False)}
        calibration = fitted(
            *(left_out(own[:MOST_MAILS], k, counts, totals) for k, own in records.items())
        )
        log_odds = bulk.scorer(counts, totals)
        for batch in np.array_split(tested, len(tested) // BATCH_MAILS + 1):
            odds[batch] = list(map(calibration.apply, log_odds([mails[at] for at in batch])))
    truth = np.where(is_spam, "spam", "ham").tolist()
    found = [score.probability_of(each) for each in odds]
    return Validation(truth, found, spam_repeats + ham_repeats, len(disputed))


def _distinct(mails: Iterable[Message]) -> tuple[dict[bytes, Features], int]:
    found = [(mail.identity(), features_of(mail)) for mail in mails]
    distinct = dict(found)
    return distinct, len(found) - len(distinct)
