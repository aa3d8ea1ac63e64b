"""Which family models each column: as given, or inferred."""

import numbers
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.notices import Notice
from minrisk.base.tokenizer import split_words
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


_FEWEST_ROWS = 20
_NAMED_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|nr)$|^(?:row.?)?index$|^id[\W_]|^unnamed: 0$"
    r"|^row\.names$)|[a-z]Id$|ID$"
)
_WORD_IN_ID = re.compile(r"(?:PAID|VALID|LIPID|ACID|FLUID|LIQUID|SOLID|COVID|(?:^|[\W_])[AB]ID)$")
# A counter may have lost some rows. Chance never packs different numbers this closely.
_WIDEST_SPAN = 1.1
# The share of an ID's values that are distinct: if its name says so, and if only its text does.
_NAMED_SHARE, _TEXT_SHARE = 0.9, 0.95


def is_named_id(name: str) -> bool:
    return bool(_NAMED_ID.search(name)) and not _WORD_IN_ID.search(name)


def identifier_reason(name: str, column: Column, sampled_from: int = 0) -> str | None:
    """Why the column, or this sample of its rows, is an identifier; None if it is evidence."""
    if isinstance(column, Strings):
        values, whole = column.codes[column.codes >= 0], True
    else:
        values = column[~np.isnan(column)]
        whole = bool(np.isfinite(values).all() and (values == np.floor(values)).all())
    if len(values) < 2 or not whole:
        return None
    distinct, n = len(np.unique(values)), len(values)
    if is_named_id(name) and distinct >= _NAMED_SHARE * n:
        return "an ID"
    if n < _FEWEST_ROWS:
        return None
    if isinstance(column, Strings):
        return "an ID: nearly every value is different" if distinct >= _TEXT_SHARE * n else None
    span = float(values.max()) - float(values.min()) + 1
    counts = distinct == n and max(distinct, sampled_from) >= span / _WIDEST_SPAN
    return "a row counter" if counts else None


_MONTH = "jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
_PATTERNS = {
    "dates": rf"(?i).{{0,14}}(?:\d[-/.]\d\d?[-/.]\d|\d\D{{3,20}}(?:19|20)\d\d|"
    rf"(?:{_MONTH})\w*\W*\d\d"
    r"|(?:19|20)\d\d(?:[-/年]|[- ]?[QWM])\d|(?:\d/|Q\d.?)(?:19|20)\d\d|\d{8}T\d|Date\(\d).{0,40}",
    "times": r"(?i)\d+(?:[:h]\d\d.{0,16}| ?[ap]\.?m\.?)|\d+ ?[dhm]\w* \d+ ?[hms].{0,12}",
    "numbers": r"(?:[^\w\s]{1,2}|[A-Z]{1,3}[$£¥]|[A-Z]{3} |(?i:kr|rs|rp)\.?|[A-Za-z]{2}\.? "
    r"(?=\d+[.,]))? ?[-+]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+|[a-zKMVW]|[^\0-\x7f]|[^\W\d]{2,5}|"
    r"[^\w\s]\D{0,5}|(?<= )\D{1,14}(?:\d|100km)?|/\d+)?",
}
_PROBED, _SHARE = 200, 0.6
_FEW_CODES = 10  # so few whole numbers lose nothing as categories


def look_alike_notice(name: object, column: Column) -> Notice | None:
    """None unless most cells look so."""
    if not isinstance(column, Strings):
        return None
    codes = column.codes[column.codes >= 0]
    cells = [column.levels[k].strip() for k in codes[:: len(codes) // _PROBED + 1].tolist()]
    if len(set(cells)) <= _FEW_CODES and all(map(str.isdecimal, cells)):
        return None
    for what, pattern in _PATTERNS.items():
        alike = [cell for cell in cells if len(cell) < 60 and re.fullmatch(pattern, cell)]
        if len(alike) > _SHARE * len(cells):
            examples = tuple(dict.fromkeys(alike))[:3]
            return Notice("look-alikes", str(name), what=what, cells=examples)
    return None
