"""A text's words, or what is made of them: pairs of neighbours, and runs of four letters."""

from dataclasses import replace
from hashlib import blake2b
from typing import Literal

import numpy as np

from minrisk.base.arrays import Integers, offsets_of
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.table import Sparse, Table

Tokens = Literal["words", "pairs", "letters"]

_LETTERS_PER_RUN = 4
_HASH_MARK = "#"  # no token has this character
# A hash is so short that many phone numbers share it, while few words of one text column do.
_HASH_BYTES = 4


def hash_token(token: str, salt: str) -> str:
    """Return what stands for a rare token in a vocabulary. This is part of the file's format."""
    text = token.encode(errors="replace")
    return _HASH_MARK + blake2b(text, digest_size=_HASH_BYTES, key=salt.encode()).hexdigest()


def is_hashed(token: str) -> bool:
    """Return whether a vocabulary's entry is the hash of a rare token."""
    return token.startswith(_HASH_MARK)


def check_salt(salt: str | None) -> None:
    """Raise ValueError for a salt that the hash cannot take, as a damaged model file may have."""
    if salt is not None and len(salt.encode()) > blake2b.MAX_KEY_SIZE:
        raise ValueError("a text's salt is too long")


class TokenIndex:
    """An index of a vocabulary, which with a `salt` has the rare tokens as hashes."""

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
    """Return a matrix [n, tokens] with a 1 for each occurrence of a token, and the vocabulary.

    A pair is two words with a space between. Letters are those of a word with a space on each side.
    """
    words, vocabulary = words_of(batch, column)
    if tokens == "words":
        return words, vocabulary
    if tokens == "pairs":
        return _word_pairs(words, vocabulary)
    return _letter_runs(words, vocabulary)


def _word_pairs(words: Sparse, vocabulary: tuple[str, ...]) -> tuple[Sparse, tuple[str, ...]]:
    """Return the occurrences of each pair of neighbouring words, and those pairs."""
    word_codes = words.columns.astype(np.int64)
    size = max(len(vocabulary), 1)
    is_in_one_row = np.diff(words.rows) == 0
    keys = (word_codes[:-1] * size + word_codes[1:])[is_in_one_row]
    distinct, pair_codes = np.unique(keys, return_inverse=True)
    spellings = np.array(vocabulary, object)
    pairs = tuple(spellings[distinct // size] + " " + spellings[distinct % size])
    occurrences = Sparse(
        values=np.ones(len(pair_codes)),
        columns=pair_codes.astype(np.int32),
        starts=offsets_of(np.maximum(np.diff(words.starts) - 1, 0)),
        n_columns=len(pairs),
    )
    return occurrences, pairs


def _letter_runs(words: Sparse, vocabulary: tuple[str, ...]) -> tuple[Sparse, tuple[str, ...]]:
    """Return the occurrences of each run of letters in the words, and those runs."""
    runs: dict[str, int] = {}
    padded = [f" {word} " for word in vocabulary]
    counts = [max(len(word) - _LETTERS_PER_RUN + 1, 1) for word in padded]
    run_codes = [
        runs.setdefault(word[start : start + _LETTERS_PER_RUN], len(runs))
        for word, count in zip(padded, counts)
        for start in range(count)
    ]
    by_word = Sparse(
        values=np.ones(len(run_codes)),
        columns=np.array(run_codes, np.int32),
        starts=offsets_of(counts),
        n_columns=len(runs),
    )
    by_occurrence = by_word[words.columns]
    return replace(by_occurrence, starts=by_occurrence.starts[words.starts]), tuple(runs)
