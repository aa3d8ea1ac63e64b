"""The spam probability of one mail, or of many."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from minrisk.mail import counts, imported, score, store
from minrisk.mail.calibration import calibration_of
from minrisk.mail.features import Features, features_of, scrambled
from minrisk.mail.learning import batches
from minrisk.mail.message import Message
from minrisk.mail.sharing import features_of_all

MANY_MAILS = 20  # from here, loading all counts pays
BATCH_MAILS = 64

FeatureEvidence = dict[int, tuple[float, float]]


def weights_of(database: store.Database, features: Features) -> list[FeatureEvidence]:
    """For each group, the evidence and presence of its known features."""
    groups = [set(scrambled(keys)) for keys in features]
    known = counts.look_up(database, set().union(*groups))
    weigh = score.weigher(store.totals_of(database))
    return [{key: weigh(*known[key]) for key in keys & known.keys()} for keys in groups]


def probability(folder: str, mail: Message, patience: float = store.PATIENCE_SECONDS) -> float:
    features = features_of(mail)
    with store.transaction(folder, patience=patience) as database:
        sums = [score.summed(group.values()) for group in weights_of(database, features)]
        evidence, presence = zip(*sums)
        odds = score.log_odds(evidence, presence, store.totals_of(database))
        return _with_word_list(database, [mail], [calibration_of(database).apply(odds)])[0]


def probabilities(
    folder: str, mails: Iterable[Message], patience: float = store.PATIENCE_SECONDS
) -> Iterator[float]:
    """Many mails are all judged by the counts as they are at the start."""
    rest = iter(mails)
    first = list(islice(rest, MANY_MAILS))
    if len(first) < MANY_MAILS:
        yield from (probability(folder, mail, patience) for mail in first)
        return
    runs = batches(chain(first, rest))
    read = (pair for many in runs for pair in zip(many, features_of_all(many)))
    batch = list(islice(read, BATCH_MAILS))  # the second process works while the counts load
    from minrisk.mail import bulk

    with store.transaction(folder) as database:
        loaded = bulk.load(database), store.totals_of(database)
        alone, calibration = imported.own_share(database) == 1, calibration_of(database)
    log_odds = bulk.scorer(*loaded)
    while batch:
        found = list(map(calibration.apply, log_odds([features for _, features in batch])))
        if alone:
            yield from map(score.probability_of, found)
        else:
            with store.transaction(folder) as database:
                found = _with_word_list(database, [mail for mail, _ in batch], found)
            yield from found
        batch = list(islice(read, BATCH_MAILS))


def _with_word_list(
    database: store.Database, mails: list[Message], own: list[float]
) -> list[float]:
    share = imported.own_share(database)
    if share < 1:
        theirs = [math.fsum(imported.evidence_of(database, mail).values()) for mail in mails]
        own = [share * a + (1 - share) * b for a, b in zip(own, theirs)]
    return [score.probability_of(odds) for odds in own]
