"""A text's words, or what is made of them: pairs of neighbours, and runs of four letters."""

from hashlib import blake2b
from typing import Literal

import numpy as np

from minrisk.base.arrays import Integers, offsets_of
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.table import Sparse, Table

Tokens = Literal["words", "pairs", "letters"]

_RUN = 4
_HASH_MARK = "#"  # no token has this character
# A hash is so short that many phone numbers share it, while few words of one text column do.
_HASH_BYTES = 4


def hash_token(token: str, salt: str) -> str:
    """Return what stands for a rare token in a vocabulary. This is part of the file's format."""
    text = token.encode(errors="replace")
    return _HASH_MARK + blake2b(text, digest_size=_HASH_BYTES, key=salt.encode()).hexdigest()


def is_hashed(token: str) -> bool:
    return token.startswith(_HASH_MARK)


def check_salt(salt: str | None) -> None:
    if salt is not None and len(salt.encode()) > blake2b.MAX_KEY_SIZE:
        raise ValueError("a text's salt is too long")


class TokenIndex:
    """Finds tokens in a vocabulary, which with a `salt` has the rare ones as hashes."""

    def __init__(self, vocabulary: tuple[str, ...], salt: str | None) -> None:
        self._slots = {token: slot for slot, token in enumerate(vocabulary, 1)}
        self._salt = salt

    def slots_of(self, tokens: tuple[str, ...]) -> Integers:
        """Return each token's position from 1, or 0 for one that is not known."""
        slots = [self._slots.get(token, 0) for token in tokens]
        if (salt := self._salt) is not None:
            pairs = zip(slots, tokens)
            slots = [slot or self._slots.get(hash_token(token, salt), 0) for slot, token in pairs]
        return np.array(slots, np.int64)


def tokens_of(batch: Table, column: int, tokens: Tokens) -> tuple[Sparse, tuple[str, ...]]:
    """A 1 for each occurrence of a token in each row, and the batch's vocabulary.

    A pair is two words with a space between. Letters are those of a word with a space on each side.
    """
    found = words_of(batch, column)
    return found if tokens == "words" else (_pairs if tokens == "pairs" else _letters)(*found)


def _pairs(words: Sparse, vocabulary: tuple[str, ...]) -> tuple[Sparse, tuple[str, ...]]:
    ids, size = words.columns.astype(np.int64), max(len(vocabulary), 1)
    keys = (ids[:-1] * size + ids[1:])[np.diff(words.rows) == 0]
    distinct, found = np.unique(keys, return_inverse=True)
    spelt = np.array(vocabulary, object)
    pairs = tuple(spelt[distinct // size] + " " + spelt[distinct % size])
    starts = offsets_of(np.maximum(np.diff(words.starts) - 1, 0))
    return Sparse(np.ones(len(found)), found.astype(np.int32), starts, len(pairs)), pairs


def _letters(words: Sparse, vocabulary: tuple[str, ...]) -> tuple[Sparse, tuple[str, ...]]:
    runs: dict[str, int] = {}
    counts = [max(len(word) + 3 - _RUN, 1) for word in vocabulary]
    found = [
        runs.setdefault(f" {word} "[start : start + _RUN], len(runs))
        for word, count in zip(vocabulary, counts)
        for start in range(count)
    ]
    by_word = Sparse(np.ones(len(found)), np.array(found, np.int32), offsets_of(counts), len(runs))
    each = by_word[words.columns]
    return Sparse(each.values, each.columns, each.starts[words.starts], len(runs)), tuple(runs)
