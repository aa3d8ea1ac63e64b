"""Weka's attribute-relation files, dense or sparse."""

import re
from typing import NamedTuple

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notify
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+({_QUOTED}|[^,]*+)\s*+(,|\Z)""")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|[^,]*+)\s*+(?:,|\Z)""")
_BEFORE_COMMENT = re.compile(rf"""(?:[^'"%]++|{_QUOTED}|['"].*)*+""")
_NUMBERS = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    numeric: bool
    levels: list[str | None] | None


def read_arff(text: str, source: str, notify: Notify) -> pl.DataFrame:
    """Nominal attributes come as categories, even if their values are numbers."""
    attributes: list[_Attribute] = []
    rows: list[list[str | None]] | None = None
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if "%" in line and (kept := _BEFORE_COMMENT.match(line)):
            line = kept[0]
        if not (line := line.strip()):
            continue
        try:
            if rows is not None:
                rows.append(_row(line, attributes))
                if len(rows) * len(attributes) > limits.MOST_SHEET_CELLS:
                    raise ValueError(f"passes the limit of {limits.MOST_SHEET_CELLS:,} cells")
            elif line.lower() == "@data" and attributes:
                limits.check_columns(len(attributes), source)
                rows = []
            elif not line.lower().startswith("@relation"):
                attributes.append(_attribute(line))
        except MinriskError:
            raise
        except ValueError as error:
            raise MinriskError(
                f"Line {number:,} of {source} {error}. Correct it, or save the table as CSV."
            ) from None
    if not rows:
        raise MinriskError(f"{source} has no rows after a @data line. Give a table with some.")
    names = column_names([attribute.name for attribute in attributes], source, notify)
    return pl.DataFrame(list(map(_column, names, attributes, zip(*rows))))


def _attribute(line: str) -> _Attribute:
    if not (found := _ATTRIBUTE.fullmatch(line)):
        raise ValueError(f"is {quote(line)}, where an @attribute or @data belongs")
    name, kind = _unquoted(found[1]) or "?", found[2]
    if kind.startswith("{") and kind.endswith("}"):
        return _Attribute(name, False, _values(kind[1:-1]))
    if not kind.lower().startswith((*_NUMBERS, "string", "date")):
        raise ValueError(f"has the type {quote(kind)}, which is not supported")
    return _Attribute(name, kind.lower().startswith(_NUMBERS), None)


def _unquoted(value: str) -> str | None:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        escapes = {"n": "\n", "r": "\r", "t": "\t"}
        return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), value[1:-1])
    return None if value.strip() == "?" else value.strip()


def _values(line: str) -> list[str | None]:
    values = []
    for found in _VALUE.finditer(line):
        values.append(_unquoted(found[1]))
        if not found[2]:
            break
    return values


def _row(line: str, attributes: list[_Attribute]) -> list[str | None]:
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(line[1:-1].strip(), attributes)
    values = _values(line)
    if len(values) == 1 < len(attributes):  # Weka also takes spaces and tabs
        values = [_unquoted(value) for value in re.findall(rf"{_QUOTED}|\S+", line)]
    if len(values) != len(attributes):
        raise ValueError(f"has {len(values):,} value(s) for {len(attributes):,} attributes")
    return values


def _sparse_row(entries: str, attributes: list[_Attribute]) -> list[str | None]:
    """What is left out is zero, which for a nominal attribute is its first value."""
    row = ["0" if each.numeric else each.levels[0] if each.levels else None for each in attributes]
    start = 0
    while start < len(entries):
        found = _ENTRY.match(entries, start)
        if not found or int(found[1]) >= len(row):
            raise ValueError(f"has {quote(entries[start:])}, which is no attribute and its value")
        row[int(found[1])], start = _unquoted(found[2]), found.end()
    return row


def _column(name: str, attribute: _Attribute, cells: tuple[str | None, ...]) -> pl.Series:
    text = pl.Series(name, cells, pl.String)
    if attribute.levels is not None:
        return text.cast(pl.Categorical)
    for dtype in (pl.Int64, pl.Float64) if attribute.numeric else ():
        if (numbers := text.cast(dtype, strict=False)).count() == text.count():
            return numbers
    return text
