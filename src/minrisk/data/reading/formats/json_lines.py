"""Read JSON Lines, or one JSON array of objects.

Polars is not used, because it refuses NaN and a column of mixed types, and names no line.
"""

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

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(?:#|//).*")
# A column's type by the types of its values. Any other mix is text.
_DTYPES = {
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
}


def read_json_lines(text: str, source: str, notify: Notify) -> pl.DataFrame:
    """Return the objects in the text as a frame, with a column for each key."""
    text = _COMMENT_LINE.sub("", text)
    if text.lstrip().startswith("["):
        rows = _decoded(text, source)
    else:
        rows = [
            _decoded(line, f"Line {number:,} of {source}")
            for number, line in enumerate(text.split("\n"), 1)
            if line.strip()
        ]
    if not all(isinstance(row, dict) for row in rows):
        raise MinriskError(f'{source} holds more than objects. Give rows like {{"age": 30}}.')
    keys = list(dict.fromkeys(key for row in rows for key in row))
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
    """Return the value of a JSON text. `place` is where an error says that it is."""
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return json.loads(text)  # Python writes NaN, which strict JSON lacks.
    except (ValueError, RecursionError) as error:
        position = f" from character {error.pos + 1:,} on" if hasattr(error, "pos") else ""
        raise MinriskError(f"{place} is not JSON{position}. Give one object a line.") from None


def _column(name: str, values: list[Any]) -> pl.Series:
    """Return the values in the type that holds them all exactly, or else as text."""
    dtype = _DTYPES.get(frozenset(map(type, values)) - {type(None)})
    limit = EXACT_INTEGERS if dtype == pl.Float64 else 2**63
    if dtype and all(type(value) is not int or abs(value) < limit for value in values):
        return pl.Series(name, values, dtype, strict=False)
    texts = [
        value if value is None or isinstance(value, str) else json.dumps(value) for value in values
    ]
    return pl.Series(name, texts, pl.String)
