"""Find the spam probability of one mail, or of many.

The log-odds are a mixture of two scores: that of the mails learnt here, and that of a word list
imported from bogofilter, whose share fades as more mails are learnt.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from minrisk.mail import feature_counts, spam_score, store
from minrisk.mail.feature_keys import (
    MAX_FIELD_BYTES,
    MAX_FIELDS,
    MAX_WORDS,
    Features,
    features_of,
    scrambled,
)
from minrisk.mail.message import Message, batches, unfolded
from minrisk.mail.mime import content_of, header_text
from minrisk.mail.sharing import features_of_all
from minrisk.mail.spam_score import Weight

# From this many mails on, loading all counts takes less time than looking up each mail's.
_MIN_MAILS_FOR_BULK = 20
# This many mails are scored in one step, which bounds the size of the arrays.
SCORING_BATCH_MAILS = 64

_BOGOFILTER_TOKEN = rb"[\w$\x80-\xff][\w.'\x80-\xff-]{1,28}[\w!\x80-\xff]"
_BOGOFILTER_PREFIXES = {
    b"subject": b"subj:",
    b"from": b"from:",
    b"to": b"to:",
    b"cc": b"to:",
    b"received": b"rcvd:",
    b"return-path": b"rtrn:",
}


class WordListSettings:
    """The constants of the score of an imported word list."""

    imported_mails_per_learnt = 10
    """How many of the list's mails weigh as much as one learnt here, of which more is known."""
    slope = 2.0
    """The log-odds for each unit of mean evidence."""
    neutral_tokens = 10
    """The number of tokens without evidence that shrink the mean of a few toward zero."""


def probability(folder: str, mail: Message, timeout: float = store.TIMEOUT_SECONDS) -> float:
    """Return the spam probability of one mail, without importing NumPy."""
    features = features_of(mail)
    with store.transaction(folder, timeout=timeout) as database:
        groups = feature_weights(database, features)
        evidence = [spam_score.total_evidence(group.values()) for group in groups]
        presence = [spam_score.total_presence(group.values()) for group in groups]
        log_odds = spam_score.log_odds(evidence, presence, store.totals_of(database))
        log_odds = store.calibration_of(database).apply(log_odds)
        return spam_score.logistic(_mixed_with_word_list(database, mail, log_odds))


def probabilities(
    folder: str, mails: Iterable[Message], timeout: float = store.TIMEOUT_SECONDS
) -> Iterator[float]:
    """Yield each mail's spam probability. Many mails are all scored by the counts at the start."""
    rest = iter(mails)
    first = list(islice(rest, _MIN_MAILS_FOR_BULK))
    if len(first) < _MIN_MAILS_FOR_BULK:
        for mail in first:
            yield probability(folder, mail, timeout)
    else:
        yield from _bulk_probabilities(folder, chain(first, rest))


def _bulk_probabilities(folder: str, mails: Iterable[Message]) -> Iterator[float]:
    """Yield each mail's spam probability, from counts that are loaded once."""
    with_features = (pair for many in batches(mails) for pair in zip(many, features_of_all(many)))
    # Starting here lets the second process work while NumPy and the counts load.
    batch = list(islice(with_features, SCORING_BATCH_MAILS))
    from minrisk.mail import bulk_counts

    with store.transaction(folder) as database:
        table = bulk_counts.load(database)
        totals = store.totals_of(database)
        calibration = store.calibration_of(database)
        has_word_list = learnt_share(database) < 1
    scorer = bulk_counts.BatchScorer(table, totals)
    while batch:
        scores = scorer.log_odds([features for _, features in batch])
        scores = [calibration.apply(score) for score in scores]
        if has_word_list:
            with store.transaction(folder) as database:
                scores = [
                    _mixed_with_word_list(database, mail, score)
                    for (mail, _), score in zip(batch, scores)
                ]
        yield from map(spam_score.logistic, scores)
        batch = list(islice(with_features, SCORING_BATCH_MAILS))


def feature_weights(database: store.Database, features: Features) -> list[dict[int, Weight]]:
    """Return, for each group of features, the weights of the known ones by scrambled key."""
    groups = [set(scrambled(keys)) for keys in features]
    counts = feature_counts.look_up(database, set().union(*groups))
    weight = spam_score.weight_function(store.totals_of(database))
    return [{key: weight(*counts[key]) for key in keys & counts.keys()} for keys in groups]


def learnt_share(database: store.Database) -> float:
    """Return the share of the log-odds that comes from learnt mails and not from the word list."""
    imported = min(store.totals_of(database, "imported"))
    if not imported:
        return 1.0
    learnt = min(store.totals_of(database)) * WordListSettings.imported_mails_per_learnt
    return learnt / (learnt + imported)


def _mixed_with_word_list(database: store.Database, mail: Message, log_odds: float) -> float:
    """Return the weighted mean of these log-odds and of those that the word list gives."""
    share = learnt_share(database)
    if share == 1:
        return log_odds
    imported_log_odds = math.fsum(word_list_evidence(database, mail).values())
    return share * log_odds + (1 - share) * imported_log_odds


def word_list_evidence(database: store.Database, mail: Message) -> dict[bytes, float]:
    """Return what each token would add to the log-odds if only the word list were known."""
    totals = store.totals_of(database, "imported")
    weight = spam_score.weight_function(totals)
    query = "SELECT spam, ham FROM imported WHERE token = ?"
    weights = {}
    for token in _bogofilter_tokens(mail):
        if row := database.execute(query, (token,)).fetchone():
            spam, ham = row
            weights[token] = weight(spam, ham)
    token_count = spam_score.total_presence(weights.values()) + WordListSettings.neutral_tokens
    scale = spam_score.trust(totals) * WordListSettings.slope / token_count
    return {token: scale * evidence for token, (evidence, _) in weights.items()}


def _bogofilter_tokens(mail: Message) -> list[bytes]:
    """Return the mail's distinct tokens, split much as bogofilter splits them."""
    tokens = re.findall(_BOGOFILTER_TOKEN, content_of(mail).text)[:MAX_WORDS]
    for field in unfolded(header_text(mail.header)).split(b"\n")[:MAX_FIELDS]:
        name, _, value = field[:MAX_FIELD_BYTES].partition(b":")
        prefix = _BOGOFILTER_PREFIXES.get(name.lower())
        if prefix is None:
            prefix = b"head:"
            value = name + b" " + value
        tokens += [prefix + word for word in re.findall(_BOGOFILTER_TOKEN, value)]
    return sorted(set(tokens))
