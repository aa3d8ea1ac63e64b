"""A text's words, or what is made of them: pairs of neighbours, and runs of four letters."""

from typing import Literal

import numpy as np

from minrisk.arrays import offsets_of
from minrisk.tables.columns import words_of
from minrisk.tables.sparse import Sparse
from minrisk.tables.table import Table

Tokens = Literal["words", "pairs", "letters"]

_RUN = 4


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
