"""Choose each column's kind, which is the family that models it, and find the columns to doubt."""

import numbers
import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any

import numpy as np

from minrisk.base.arrays import Integers
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.notices import Notice
from minrisk.base.tokenizer import split_words
from minrisk.data.tables.frames import exceeds_float_precision
from minrisk.data.tables.table import Column, Sparse, Strings, Table

IGNORE = "ignore"
"""The kind of a column that the model leaves out."""

Kinds = str | Mapping[Any, str] | None
"""One kind for all columns, or the kinds of some columns by name or by position from zero."""

_PLAIN_WORDS = {
    "gaussian": "number",
    "kernel": "number, any shape",
    "categorical": "category",
    "bernoulli": "yes/no",
    "poisson": "count",
    "multinomial": "counts",
    IGNORE: "left out",
}

# A column is prose if its values have on average as many words as a sentence, or as many as a
# phrase where there are many different values.
_SENTENCE_WORDS = 6
_PHRASE_WORDS = 3
_MANY_VALUES = 20
# So few values, which on average fill this many cells each, are categories however long they are,
# unless one occurs only once, as a free text does.
_FEW_CATEGORIES = 10
_CELLS_PER_CATEGORY = 20
# How many cells or values a guess looks at.
_PROBED_NUMBERS = 1000
_PROBED_TEXTS = 200

_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|nr)$|^(?:row.?)?index$|^id[\W_]|^unnamed: 0$"
    r"|^row\.names$)|[a-z]Id$|ID$"
)
_WORD_IN_ID = re.compile(r"(?:PAID|VALID|LIPID|ACID|FLUID|LIQUID|SOLID|COVID|(?:^|[\W_])[AB]ID)$")
# A column is an ID if this share of its values are distinct: with a name that says so, and without.
_DISTINCT_SHARE_IF_NAMED = 0.9
_DISTINCT_SHARE_OF_TEXT = 0.95
# With fewer rows than this, only its name makes a column an ID, or cells such as D1, D2, D3 in at
# least this many rows.
_FEWEST_ROWS = 20
_FEWEST_NUMBERED_ROWS = 8
# A counter spans at most this many times its number of values, since it may have lost some rows.
# Chance never packs different numbers this closely.
_WIDEST_SPAN = 1.1

_MONTH = "jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
# Loose patterns, which also match much that cannot be parsed.
_LOOK_ALIKES = {
    "dates": rf"(?i).{{0,14}}(?:\d[-/.]\d\d?[-/.]\d|\d\D{{3,20}}(?:19|20)\d\d|"
    rf"(?:{_MONTH})\w*\W*\d\d"
    r"|(?:19|20)\d\d(?:[-/年]|[- ]?[QWM])\d|(?:\d/|Q\d.?)(?:19|20)\d\d|\d{8}T\d|Date\(\d).{0,40}",
    "times": r"(?i)\d+(?:[:h]\d\d.{0,16}| ?[ap]\.?m\.?)|\d+ ?[dhm]\w* \d+ ?[hms].{0,12}",
    "numbers": r"(?:[^\w\s]{1,2}|[A-Z]{1,3}[$£¥]|[A-Z]{3} |(?i:kr|rs|rp)\.?|[A-Za-z]{2}\.? "
    r"(?=\d+[.,]))? ?[-+]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+|[a-zKMVW]|[^\0-\x7f]|[^\W\d]{2,5}|"
    r"[^\w\s]\D{0,5}|(?<= )\D{1,14}(?:\d|100km)?|/\d+)?",
}
# A column looks like one of those if over this share of its cells match, and are this short.
_LOOK_ALIKE_SHARE = 0.6
_LOOK_ALIKE_LENGTH = 60
# So few different whole numbers lose nothing as categories.
_FEW_CODES = 10


class Identifier(StrEnum):
    """The ways in which a column names its rows, each with the words that a user reads."""

    NAMED = "an ID"
    DISTINCT_TEXT = "an ID: nearly every value is different"
    COUNTER = "a row counter"


def resolve_kinds(table: Table, given: Kinds, known: Collection[str]) -> tuple[str, ...]:
    """Return one kind for each column: the given one, which must be `known`, or else a guess."""
    if isinstance(given, str):
        return (checked_kind(given, known),) * table.n_columns
    if given is not None and not isinstance(given, Mapping):
        raise MinriskError(
            f"kinds is {quote(given)}. Give one kind for all columns, or a mapping from column "
            "to kind."
        )
    chosen = {
        _position(table, key): checked_kind(kind, known) for key, kind in (given or {}).items()
    }
    if isinstance(table.cells, list):
        return tuple(
            chosen.get(position) or _guess_kind(column)
            for position, column in enumerate(table.cells)
        )
    kinds = ["multinomial" if isinstance(table.cells, Sparse) else "gaussian"] * table.n_columns
    for position, kind in chosen.items():
        kinds[position] = kind
    return tuple(kinds)


def checked_kind(kind: object, known: Collection[str]) -> str:
    """Return the kind, or refuse one that does not exist."""
    if not isinstance(kind, str) or (kind not in known and kind != IGNORE):
        raise MinriskError(f"There is no kind {quote(kind)}. {suggest(kind, [*known, IGNORE])}")
    return kind


def _position(table: Table, key: object) -> int:
    """Return the position of the column that has this name or position."""
    if table.names and key in table.names:
        return table.names.index(key)
    if isinstance(key, numbers.Integral) and 0 <= int(key) < table.n_columns:
        return int(key)
    unnamed = f"These columns have no names, so use positions from 0 to {table.n_columns - 1}."
    remedy = suggest(key, table.names) if table.names else unnamed
    raise MinriskError(f"A kind is given for {quote(key)}, but there is no such column. {remedy}")


def _guess_kind(column: Column) -> str:
    """Return the kind for a column. Integers are codes if a float would merge some of them."""
    if isinstance(column, Strings):
        return "text" if is_prose(column) else "categorical"
    probe = column[:: len(column) // _PROBED_NUMBERS + 1]
    are_long = probe.dtype.kind in "iu" and exceeds_float_precision(probe)
    if are_long and len(set(probe.astype(np.float64))) < len(set(probe)):
        return "categorical"
    return "gaussian"


def level_counts(column: Strings) -> Integers:
    """Return how many cells have each level, with shape [levels]."""
    with_gaps = np.bincount(column.codes.astype(np.int64) + 1, minlength=len(column.levels) + 1)
    return with_gaps[1:]


def is_prose(column: Strings) -> bool:
    """Return whether the values are plainly sentences, or many different phrases."""
    counts = level_counts(column)
    values = sorted(column.levels[code] for code in np.flatnonzero(counts).tolist())
    are_few = len(values) <= min(_FEW_CATEGORIES, counts.sum() / _CELLS_PER_CATEGORY)
    if are_few and not (counts == 1).any():
        return False
    probe = values[:: len(values) // _PROBED_TEXTS + 1]
    n_words = sum(word.isalpha() for value in probe for word in split_words(value))
    fewest_words = _PHRASE_WORDS if len(values) >= _MANY_VALUES else _SENTENCE_WORDS
    return n_words / len(probe) >= fewest_words


def in_plain_words(kind: str) -> str:
    """Return what a user would call a column of this kind."""
    return _PLAIN_WORDS.get(kind, kind)


def is_named_id(name: str) -> bool:
    """Return whether a column's name says that it is an ID."""
    return bool(_ID_NAME.search(name)) and not _WORD_IN_ID.search(name)


def identifier_reason(name: str, column: Column, sampled_from: int = 0) -> Identifier | None:
    """Return why the column only names its rows, or None if it is evidence.

    For a sample, `sampled_from` is the number of values in the whole column.
    """
    if isinstance(column, Strings):
        values = column.codes[column.codes >= 0]
    else:
        values = column[~np.isnan(column)]
        if not (np.isfinite(values).all() and (values == np.floor(values)).all()):
            return None
    n_values = len(values)
    if n_values < 2:
        return None
    n_distinct = len(np.unique(values))
    if is_named_id(name) and n_distinct >= _DISTINCT_SHARE_IF_NAMED * n_values:
        return Identifier.NAMED
    if n_values < _FEWEST_ROWS:
        return Identifier.COUNTER if _are_numbered_names(column) else None
    if isinstance(column, Strings):
        is_distinct = n_distinct >= _DISTINCT_SHARE_OF_TEXT * n_values
        return Identifier.DISTINCT_TEXT if is_distinct else None
    span = float(values.max()) - float(values.min()) + 1
    is_counter = n_distinct == n_values and max(n_distinct, sampled_from) >= span / _WIDEST_SPAN
    return Identifier.COUNTER if is_counter else None


def _are_numbered_names(column: Column) -> bool:
    """Return whether the cells share a prefix and count the rows, as D1, D2, D3 and so on do."""
    if not isinstance(column, Strings) or len(column.codes) < _FEWEST_NUMBERED_ROWS:
        return False
    cells = [column.levels[code] for code in column.codes.tolist() if code >= 0]
    prefix = cells[0].removesuffix("1")
    return cells == [f"{prefix}{row}" for row in range(1, len(column.codes) + 1)]


def look_alike_notice(name: object, column: Column) -> Notice | None:
    """Return a notice if most cells of a column of text look like dates, times or numbers."""
    if not isinstance(column, Strings):
        return None
    codes = column.codes[column.codes >= 0]
    probe = codes[:: len(codes) // _PROBED_TEXTS + 1]
    cells = [column.levels[code].strip() for code in probe.tolist()]
    if len(set(cells)) <= _FEW_CODES and all(map(str.isdecimal, cells)):
        return None
    short = [cell for cell in cells if len(cell) < _LOOK_ALIKE_LENGTH]
    for what, pattern in _LOOK_ALIKES.items():
        alike = [cell for cell in short if re.fullmatch(pattern, cell)]
        if len(alike) > _LOOK_ALIKE_SHARE * len(cells):
            examples = tuple(dict.fromkeys(alike))[:3]
            return Notice("look-alikes", str(name), what=what, cells=examples)
    return None
