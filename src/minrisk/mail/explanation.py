"""Which words and headers decided. The store has only hashes, so the mail supplies the words."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from minrisk.mail import imported, score, store
from minrisk.mail.calibration import calibration_of
from minrisk.mail.features import MOST_PAIRED_WORDS, Reading, keys_of, read, scrambled
from minrisk.mail.judging import weights_of
from minrisk.mail.message import Message

Source = tuple[bytes, bytes]  # the place, and the text there
SHOWN_CLUES = 15
_WORD = re.compile(rb"[\w$\x80-\xff]+")


@dataclass(frozen=True)
class Clue:
    """`text` at `place` adds `evidence` to the log-odds of spam."""

    place: str
    text: str
    evidence: float


def explain(folder: str, mail: Message) -> list[Clue]:
    """Strongest first. With the prior, which is one of them, they add up to the log-odds."""
    reading = read(mail)
    features, sums = keys_of(reading), defaultdict[Source, float](float)
    with store.transaction(folder) as database:
        groups, totals = weights_of(database, features), store.totals_of(database)
        share, calibration = imported.own_share(database), calibration_of(database)
        if share < 1:
            for token, evidence in imported.evidence_of(database, mail).items():
                sums[b"word list", token] += (1 - share) * evidence
    sums[b"prior", b""] = share * calibration.apply(score.trust(totals) * score.OFFSET)
    scales = score.scales([score.summed(group.values())[1] for group in groups], totals)
    for keys, sources, weights, scale in zip(features, sources_of(reading), groups, scales):
        for key, source in zip(scrambled(keys), sources, strict=True):
            if key in weights:
                sums[source] += share * calibration.slope * scale * weights.pop(key)[0]
    clues = []
    for (place, text), evidence in sums.items():
        if evidence:
            where = place.decode(errors="ignore").strip("<>")[:30]
            clues.append(Clue(where, text.decode(errors="ignore")[:60], evidence))
    return sorted(clues, key=lambda clue: -abs(clue.evidence))


def sources_of(reading: Reading) -> list[list[Source]]:
    """Where each key of `keys_of` comes from. A 4-gram goes to the word that it lies in."""
    paired, names = reading.words[:MOST_PAIRED_WORDS], reading.field_names
    text = [(b"text", word) for word in reading.words]
    text += [(b"text", b" ".join(pair)) for pair in pairwise(paired)]
    text += [(place, word) for place, words in reading.markup_words for word in words]
    head = [(place, word) for place, words in reading.field_words for word in words]
    head += [(b"header order", b", ".join(pair)) for pair in pairwise(names)]
    in_text = [(b"text", word) for word in _word_at(reading.opening)]
    in_head: list[Source] = []
    for field in re.split(rb"(?=\n[^ \t])", reading.head):
        name, colon, value = field.partition(b":")
        place = name.strip().lower()
        in_head += [(place, b"(is present)")] * len(name + colon)
        in_head += [(place, word) for word in _word_at(value)]
    return [text, _gram_sources(in_text), head, _gram_sources(in_head)]


def _word_at(text: bytes) -> list[bytes]:
    """For each byte, the word that it is in or follows."""
    words: list[bytes] = []
    word = b""
    for found in _WORD.finditer(text):
        words += [word or found[0].lower()] * (found.start() - len(words))
        word = found[0].lower()
    return words + [word] * (len(text) - len(words))


def _gram_sources(of_bytes: list[Source]) -> list[Source]:
    return [of_bytes[at + 2] for start in range(4) for at in range(start, len(of_bytes) - 3, 4)]
