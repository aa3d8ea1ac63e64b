"""A mail's features, as 32-bit keys. Stores count these keys, so a change needs a new edition."""

import re
from array import array
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple
from zlib import crc32

from minrisk.mail.decoding import header_text
from minrisk.mail.message import Message, unfolded
from minrisk.mail.mime import content_of
from minrisk.words import split_words

MOST_WORDS = 4000
MOST_PAIRED_WORDS = 1000
MOST_FIELDS = 200
LONGEST_FIELD = 2000
GRAM_BYTES = 3000
# An odd multiplier spreads the keys evenly, and joins no two.
SCRAMBLE = 0x9E3779B1

_FOLDED = bytes(
    c if c > 127 or bytes([c]).isalnum() or c in b"_$\n" else 32 for c in range(256)
).lower()
# A header's 4-grams are other features than the same bytes in the text.
_HIGH_BIT_FLIPPED = bytes(c ^ 128 for c in range(256))
_MIXED = bytes(pow(3, c, 257) - 1 for c in range(256))
_LEAD = re.compile(rb"\n(?:subject|from): *(.*(?:\n[ \t].*)*+)", re.IGNORECASE)


class Reading(NamedTuple):
    """What the features are made from. Words come with the place where they stand."""

    words: list[bytes]
    markup_words: list[tuple[bytes, list[bytes]]]
    opening: bytes
    field_words: list[tuple[bytes, list[bytes]]]
    field_names: list[bytes]
    head: bytes


class Features(NamedTuple):
    """Unscrambled keys, four bytes each, with repeats."""

    text_words: bytes
    text_grams: bytes
    head_words: bytes
    head_grams: bytes


def read(message: Message) -> Reading:
    content, head = content_of(message), header_text(message.head, message.edition)
    fields = unfolded(head).split(b"\n", MOST_FIELDS + 1)[1 : MOST_FIELDS + 1]
    names = [field.partition(b":")[0] for field in fields]
    lead = b" ".join(_LEAD.findall(head))
    # One pass folds all fields. A name gives no words, so it is left out first.
    values = b"\n".join([field[len(name) : LONGEST_FIELD] for name, field in zip(names, fields)])
    return Reading(
        _words(content.text),
        [(b"<html>", _words(content.markup)), (b"<part>", _words(content.parts))],
        (lead + b"\n" + content.text[:GRAM_BYTES])[:GRAM_BYTES],
        list(zip(map(bytes.lower, names), map(bytes.split, _folded(values).split(b"\n")))),
        names,
        message.head[:GRAM_BYTES],
    )


def features_of(message: Message) -> Features:
    return keys_of(read(message))


def keys_of(reading: Reading) -> Features:
    """In the order of `explanation.sources_of`."""
    words, names = _word_keys(reading.words), _word_keys(reading.field_names)
    return Features(
        words + _pair_keys(words[: 4 * MOST_PAIRED_WORDS]) + _placed_keys(reading.markup_words),
        _gram_keys(reading.opening),
        _placed_keys(reading.field_words) + _pair_keys(names.translate(_HIGH_BIT_FLIPPED)),
        _gram_keys(reading.head.translate(_HIGH_BIT_FLIPPED)),
    )


def scrambled(keys: bytes) -> Iterator[int]:
    return (key * SCRAMBLE & 0xFFFFFFFF for key in memoryview(keys).cast("I"))


def _words(text: bytes) -> list[bytes]:
    return _folded(text).split()[:MOST_WORDS]


def _folded(text: bytes) -> bytes:
    """Lower-case words between spaces and line ends."""
    folded = text.translate(_FOLDED)
    if folded.isascii():
        return folded
    return b"\n".join(
        [line if line.isascii() else _folded_unicode(line) for line in folded.split(b"\n")]
    )


def _folded_unicode(line: bytes) -> bytes:
    return b" ".join([word if word.isascii() else _split(word) for word in line.split()])


def _split(run: bytes) -> bytes:
    return " ".join(split_words(run.decode(errors="replace"))).encode()


def _word_keys(words: list[bytes]) -> bytes:
    return array("I", list(map(crc32, words))).tobytes()


def _pair_keys(keys: bytes) -> bytes:
    """Each key XOR the one before it, whose bytes are first mixed so that the order counts."""
    first, second = keys[:-4].translate(_MIXED), keys[4:]
    return (int.from_bytes(first) ^ int.from_bytes(second)).to_bytes(len(second))


def _placed_keys(placed: list[tuple[bytes, list[bytes]]]) -> bytes:
    keys: list[int] = []
    for place, words in placed:
        keys += map(crc32, words, repeat(crc32(place)))
    return array("I", keys).tobytes()


def _gram_keys(text: bytes) -> bytes:
    """Any four bytes in a row are a key as they stand."""
    return b"".join([text[start : start + (len(text) - start) // 4 * 4] for start in range(4)])
