"""Turn a mail into its features, each of which is a 32-bit key.

Stores count these keys. Any change to them, or to the limits here, needs a new edition of the
rules (`message.CURRENT_EDITION`).
"""

import re
from array import array
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple
from zlib import crc32

from minrisk.base.tokenizer import split_words
from minrisk.mail.message import Message, unfolded
from minrisk.mail.mime import content_of, header_text

KEY_BYTES = 4

# These limits bound the time and the room in the store that one mail takes.
MAX_WORDS = 4000  # Words of the text, and again of the HTML tags and of the parts' names.
MAX_PAIRED_WORDS = 1000  # Words of the text whose neighbouring pairs are features.
MAX_FIELDS = 200  # Header fields.
MAX_FIELD_BYTES = 2000  # Bytes of one header field.
MAX_GRAM_BYTES = 3000  # Bytes of the text, and again of the header, whose 4-grams are features.
SKETCH_KEYS = 500  # Keys of each group that a mail's sketch keeps.

# Knuth's multiplicative hash spreads the keys evenly. The multiplier is odd, so no two collide.
SCRAMBLE = 0x9E3779B1

# These are tables for `bytes.translate`. The first gives lower case, and a space for each sign.
_FOLD_ASCII = bytes(
    c if c > 127 or bytes([c]).isalnum() or c in b"_$\n" else ord(" ") for c in range(256)
).lower()
# This keeps the header's features apart from those of the same bytes in the text.
_FLIP_HIGH_BIT = bytes(c ^ 128 for c in range(256))
# This is a permutation of the bytes, since 3 is a primitive root of 257.
_PERMUTE = bytes(pow(3, c, 257) - 1 for c in range(256))

_SUBJECT_OR_SENDER = re.compile(rb"\n(?:subject|from): *(.*(?:\n[ \t].*)*+)", re.IGNORECASE)

PlacedWords = list[tuple[bytes, list[bytes]]]
"""Pairs of a place, such as a field's name, and the words that stand there."""


class Tokens(NamedTuple):
    """What a mail's features are made from.

    Attributes:
        words: The words of the visible text.
        markup_words: The words in HTML tags, and in the parts' types and file names.
        text_start: The first bytes of the sender, the subject and the text.
        field_words: The words of each header field.
        field_names: The names of the header fields, in order.
        header_start: The first bytes of the header, not decoded.
    """

    words: list[bytes]
    markup_words: PlacedWords
    text_start: bytes
    field_words: PlacedWords
    field_names: list[bytes]
    header_start: bytes


class Features(NamedTuple):
    """The four groups of a mail's features, each as packed, unscrambled keys that may repeat."""

    text_words: bytes
    text_grams: bytes
    header_words: bytes
    header_grams: bytes


GROUP_COUNT = len(Features._fields)


def features_of(message: Message) -> Features:
    """Return the features of a mail."""
    return keys_of(tokenize(message))


def tokenize(message: Message) -> Tokens:
    """Decode a mail, and split it into lower-case words."""
    content = content_of(message)
    header = header_text(message.header, message.edition)
    fields = unfolded(header).split(b"\n", MAX_FIELDS + 1)[1 : MAX_FIELDS + 1]
    names = [field.partition(b":")[0] for field in fields]
    values = [field[len(name) : MAX_FIELD_BYTES] for name, field in zip(names, fields)]
    folded_values = _folded(b"\n".join(values)).split(b"\n")  # One pass folds all fields.
    subject_and_sender = b" ".join(_SUBJECT_OR_SENDER.findall(header))
    text_start = subject_and_sender + b"\n" + content.text[:MAX_GRAM_BYTES]
    return Tokens(
        words=_words(content.text),
        markup_words=[(b"<html>", _words(content.markup)), (b"<part>", _words(content.parts))],
        text_start=text_start[:MAX_GRAM_BYTES],
        field_words=list(zip(map(bytes.lower, names), map(bytes.split, folded_values))),
        field_names=names,
        header_start=message.header[:MAX_GRAM_BYTES],
    )


def keys_of(tokens: Tokens) -> Features:
    """Hash the tokens. `clues.sources_of` depends on the order of the keys in each group."""
    words = _word_keys(tokens.words)
    word_pairs = _pair_keys(words[: KEY_BYTES * MAX_PAIRED_WORDS])
    name_pairs = _pair_keys(_word_keys(tokens.field_names).translate(_FLIP_HIGH_BIT))
    return Features(
        text_words=words + word_pairs + _placed_keys(tokens.markup_words),
        text_grams=_gram_keys(tokens.text_start),
        header_words=_placed_keys(tokens.field_words) + name_pairs,
        header_grams=_gram_keys(tokens.header_start.translate(_FLIP_HIGH_BIT)),
    )


def scrambled(keys: bytes) -> Iterator[int]:
    """Yield each of the packed keys in the form in which a store keeps it."""
    return (key * SCRAMBLE & 0xFFFFFFFF for key in memoryview(keys).cast("I"))


def sketch_of(features: Features) -> bytes:
    """Return a bottom-k sketch, which is a sample of a mail's features, as 32-bit numbers.

    It has the number of distinct keys in each group, and then each group's lowest scrambled keys.
    """
    groups = [sorted(set(scrambled(keys))) for keys in features]
    sketch = array("I", map(len, groups))
    for keys in groups:
        sketch.extend(keys[:SKETCH_KEYS])
    return sketch.tobytes()


def _words(text: bytes) -> list[bytes]:
    """Return the text's first words, with their case folded."""
    return _folded(text).split()[:MAX_WORDS]


def _folded(text: bytes) -> bytes:
    """Return the text as lower-case words between spaces, with its line breaks kept."""
    folded = text.translate(_FOLD_ASCII)
    if folded.isascii():
        return folded
    lines = [line if line.isascii() else _folded_line(line) for line in folded.split(b"\n")]
    return b"\n".join(lines)


def _folded_line(line: bytes) -> bytes:
    """Return the line with each word that is not ASCII folded and split."""
    return b" ".join([word if word.isascii() else _folded_unicode(word) for word in line.split()])


def _folded_unicode(text: bytes) -> bytes:
    """Return the words of UTF-8 text in any script, with spaces between them."""
    return " ".join(split_words(text.decode(errors="replace"))).encode()


def _word_keys(words: list[bytes]) -> bytes:
    """Return each word's 32-bit key, packed end to end."""
    return array("I", list(map(crc32, words))).tobytes()


def _pair_keys(keys: bytes) -> bytes:
    """Return each key XOR the one before it, whose bytes are permuted so that the order counts."""
    firsts = keys[:-KEY_BYTES].translate(_PERMUTE)
    seconds = keys[KEY_BYTES:]
    return (int.from_bytes(firsts) ^ int.from_bytes(seconds)).to_bytes(len(seconds))


def _placed_keys(placed_words: PlacedWords) -> bytes:
    """Return a key for each word, which differs with the place where the word stands."""
    keys: list[int] = []
    for place, words in placed_words:
        keys += map(crc32, words, repeat(crc32(place)))
    return array("I", keys).tobytes()


def _gram_keys(text: bytes) -> bytes:
    """Return the 4-grams that start at bytes 0, 4, 8..., then at 1, 5, 9..., and so on.

    Four bytes in a row are a key as they stand, so nothing is hashed.
    """
    runs = []
    for start in range(KEY_BYTES):
        key_count = (len(text) - start) // KEY_BYTES
        runs.append(text[start : start + key_count * KEY_BYTES])
    return b"".join(runs)
