"""Find the words and header fields that decided a verdict.

The store has only hashes, so the words come from the mail itself.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from minrisk.mail import classifying, spam_score, store
from minrisk.mail.feature_keys import MAX_PAIRED_WORDS, Tokens, keys_of, scrambled, tokenize
from minrisk.mail.message import Message

Source = tuple[bytes, bytes]
"""A place in a mail, and the text that stands there."""

SHOWN_CLUES = 15  # How many clues the commands print for one mail.
_MAX_PLACE_CHARACTERS = 30
_MAX_TEXT_CHARACTERS = 60
_WORD = re.compile(rb"[\w$\x80-\xff]+")


@dataclass(frozen=True)
class Clue:
    """A piece of a mail that speaks for spam or for ham.

    Attributes:
        place: Where it stands, such as "text" or the name of a header field.
        text: The word, or the pair of words.
        evidence: What it adds to the log-odds of spam. It is negative if it speaks for ham.
    """

    place: str
    text: str
    evidence: float


@dataclass(frozen=True)
class Review:
    """The verdict on a mail, with the place where the mail was found.

    Attributes:
        mail: The mail's path, with its number from 1 if the file is an mbox.
        label: "spam", "ham" or "unsure".
        probability: The probability that it is spam.
        clues: Its clues, strongest first, if they were asked for.
    """

    mail: str
    label: spam_score.Label
    probability: float
    clues: list[Clue]


def explain(folder: str, mail: Message) -> list[Clue]:
    """Return the clues, strongest first. The prior is one, and they add up to the log-odds."""
    clues = []
    for (place, text), evidence in _evidence_by_source(folder, mail).items():
        if evidence:
            clue = Clue(
                place=place.decode(errors="ignore").strip("<>")[:_MAX_PLACE_CHARACTERS],
                text=text.decode(errors="ignore")[:_MAX_TEXT_CHARACTERS],
                evidence=evidence,
            )
            clues.append(clue)
    return sorted(clues, key=lambda clue: -abs(clue.evidence))


def _evidence_by_source(folder: str, mail: Message) -> dict[Source, float]:
    """Return the terms of the mail's log-odds, summed over the features of each source."""
    tokens = tokenize(mail)
    features = keys_of(tokens)
    sums = defaultdict[Source, float](float)
    with store.transaction(folder) as database:
        groups = classifying.feature_weights(database, features)
        totals = store.totals_of(database)
        calibration = store.calibration_of(database)
        share = classifying.learnt_share(database)
        if share < 1:
            for token, evidence in classifying.word_list_evidence(database, mail).items():
                sums[b"word list", token] += (1 - share) * evidence

    sums[b"prior", b""] = share * calibration.apply(spam_score.prior_log_odds(totals))
    presence = [spam_score.total_presence(weights.values()) for weights in groups]
    scales = spam_score.group_scales(presence, totals)
    for keys, sources, weights, scale in zip(features, sources_of(tokens), groups, scales):
        for key, source in zip(scrambled(keys), sources, strict=True):
            if key in weights:
                evidence, _ = weights.pop(key)  # A feature counts once, where it first occurs.
                sums[source] += share * calibration.slope * scale * evidence
    return sums


def sources_of(tokens: Tokens) -> list[list[Source]]:
    """Return the source of each key of `keys_of`. A 4-gram belongs to the word that it lies in."""
    text_words = [(b"text", word) for word in tokens.words]
    text_words += [(b"text", b" ".join(pair)) for pair in pairwise(tokens.words[:MAX_PAIRED_WORDS])]
    text_words += [(place, word) for place, words in tokens.markup_words for word in words]
    text_bytes = [(b"text", word) for word in _word_of_each_byte(tokens.text_start)]

    header_words = [(place, word) for place, words in tokens.field_words for word in words]
    header_words += [(b"header order", b", ".join(pair)) for pair in pairwise(tokens.field_names)]
    header_bytes: list[Source] = []
    for field in re.split(rb"(?=\n[^ \t])", tokens.header_start):
        name, colon, value = field.partition(b":")
        place = name.strip().lower()
        header_bytes += [(place, b"(is present)")] * len(name + colon)
        header_bytes += [(place, word) for word in _word_of_each_byte(value)]
    return [text_words, _gram_sources(text_bytes), header_words, _gram_sources(header_bytes)]


def _word_of_each_byte(text: bytes) -> list[bytes]:
    """Return, for each byte, the word that it is in or follows. Leading bytes get the first."""
    words: list[bytes] = []
    previous = b""
    for match in _WORD.finditer(text):
        word = match[0].lower()
        words += [previous or word] * (match.start() - len(words))
        previous = word
    return words + [previous] * (len(text) - len(words))


def _gram_sources(byte_sources: list[Source]) -> list[Source]:
    """Return the source of each 4-gram's third byte, in the order of the 4-grams' keys."""
    gram_count = len(byte_sources) - 3
    return [byte_sources[index + 2] for start in range(4) for index in range(start, gram_count, 4)]
