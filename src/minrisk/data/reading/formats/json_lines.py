"""JSON Lines, or one JSON array of objects."""

import json
import re
from typing import Any

import msgspec
import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names
from minrisk.data.reading.formats.stored import fractions_among_text, with_exact_numbers
from minrisk.data.tables.frames import EXACT_INTEGERS

_TYPES = {frozenset({bool}): pl.Boolean, frozenset({int}): pl.Int64}
_TYPES |= dict.fromkeys([frozenset({float}), frozenset({int, float})], pl.Float64)


def read_json_lines(text: str, source: str, notify: Notify) -> pl.DataFrame:
    """The objects in the text as a frame, with a column for each key.

    Not by Polars, which refuses NaN and a column of mixed types, and names no line.
    """
    text = text.removeprefix("\ufeff")
    text = re.sub(r"(?m)^[ \t]*(?:#|//).*", "", text)
    if text.lstrip().startswith("["):
        rows = _decoded(text, source)
    else:
        lines = enumerate(text.split("\n"), 1)
        rows = [_decoded(line, f"Line {n:,} of {source}") for n, line in lines if line.strip()]
    if not all(isinstance(row, dict) for row in rows):
        raise MinriskError(f'{source} holds more than objects. Give rows like {{"age": 30}}.')
    keys = list({key: None for row in rows for key in row})
    limits.check_columns(len(keys), source)
    if len(keys) * len(rows) > max(limits.MOST_SHEET_CELLS, len(text)):
        raise MinriskError(f"The rows of {source} hardly share their keys. Give one table.")
    try:
        names = column_names(keys, source, notify)
        columns = {name: [row.get(key) for row in rows] for name, key in zip(names, keys)}
        cells = pl.DataFrame([_column(name, values) for name, values in columns.items()])
        return with_exact_numbers(cells, fractions_among_text(cells, columns))
    except UnicodeError:
        raise MinriskError(f"{source} holds half a surrogate pair. Export it again.") from None


def _decoded(text: str, place: str) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return json.loads(text)  # Python writes NaN, which strict JSON lacks
    except (ValueError, RecursionError) as error:
        at = f" from character {error.pos + 1:,} on" if hasattr(error, "pos") else ""
        raise MinriskError(f"{place} is not JSON{at}. Give one object a line.") from None


def _column(name: str, values: list[Any]) -> pl.Series:
    dtype = _TYPES.get(frozenset(map(type, values)) - {type(None)})
    limit = EXACT_INTEGERS if dtype == pl.Float64 else 2**63
    if dtype and all(type(value) is not int or abs(value) < limit for value in values):
        return pl.Series(name, values, dtype, strict=False)
    text = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pl.Series(name, text, pl.String)
