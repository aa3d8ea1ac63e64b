"""Which family models each column: as given, or inferred."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.words import split_words
from minrisk.data.tables.frames import exceeds_float_precision
from minrisk.data.tables.table import Column, Sparse, Strings, Table

IGNORE = "ignore"
_PLAIN_WORDS = {"gaussian": "number", "kernel": "number, any shape", "categorical": "category"}
_PLAIN_WORDS |= {
    "bernoulli": "yes/no",
    "poisson": "count",
    "multinomial": "counts",
    IGNORE: "left out",
}
# The mean number of words that makes a column prose: a phrase's among many values, or a sentence's.
_MANY_VALUES, _PHRASE_WORDS, _SENTENCE_WORDS = 20, 3, 6
_PROBED_ROWS = 1000
Kinds = str | Mapping[Any, str] | None


def resolve_kinds(table: Table, given: Kinds, known: Collection[str]) -> tuple[str, ...]:
    """One kind for each column. A mapping's keys are column names, or positions from zero."""
    if isinstance(given, str):
        return (_checked(given, known),) * table.n_columns
    if given is not None and not isinstance(given, Mapping):
        raise MinriskError(
            f"kinds is {quote(given)}. Give one kind for all columns, or a mapping from column "
            "to kind."
        )
    chosen = {_position(table, key): _checked(kind, known) for key, kind in (given or {}).items()}
    if isinstance(table.cells, list):
        return tuple(chosen.get(j) or _infer(column) for j, column in enumerate(table.cells))
    kinds = ["multinomial" if isinstance(table.cells, Sparse) else "gaussian"] * table.n_columns
    for column, kind in chosen.items():
        kinds[column] = kind
    return tuple(kinds)


def is_prose(column: Strings) -> bool:
    """Whether the values are plainly sentences, or many different phrases."""
    occurs = np.bincount(column.codes.astype(np.int64) + 1, minlength=len(column.levels) + 1)[1:]
    values = sorted(column.levels[code] for code in np.flatnonzero(occurs).tolist())
    spread = values[:: len(values) // 200 + 1]
    words = sum(word.isalpha() for value in spread for word in split_words(value))
    least = _PHRASE_WORDS if len(values) >= _MANY_VALUES else _SENTENCE_WORDS
    return bool(values) and words / len(spread) >= least


def _infer(column: Column) -> str:
    if not isinstance(column, Strings):
        some = column[:: len(column) // _PROBED_ROWS + 1]
        if some.dtype.kind in "iu" and exceeds_float_precision(
            some
        ):  # codes, if a float would merge some
            return "categorical" if len(set(some * 1.0)) < len(set(some)) else "gaussian"
        return "gaussian"
    return "text" if is_prose(column) else "categorical"


def _checked(kind: object, known: Collection[str]) -> str:
    if not isinstance(kind, str) or (kind not in known and kind != IGNORE):
        raise MinriskError(f"There is no kind {quote(kind)}. {suggest(kind, [*known, IGNORE])}")
    return kind


def _position(table: Table, key: object) -> int:
    if table.names and key in table.names:
        return table.names.index(key)
    if isinstance(key, numbers.Integral) and 0 <= int(key) < table.n_columns:
        return int(key)
    unnamed = f"These columns have no names, so use positions from 0 to {table.n_columns - 1}."
    remedy = suggest(key, table.names) if table.names else unnamed
    raise MinriskError(f"A kind is given for {quote(key)}, but there is no such column. {remedy}")


def in_plain_words(kind: str) -> str:
    return _PLAIN_WORDS.get(kind, kind)
