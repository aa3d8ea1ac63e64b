"""Read Weka's attribute-relation files, dense or sparse."""

import re
from typing import NamedTuple

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notify
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names
from minrisk.data.reading.values.numerals import plain_numbers

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+({_QUOTED}|[^,]*+)\s*+(,|\Z)""")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|[^,]*+)\s*+(?:,|\Z)""")
_BEFORE_COMMENT = re.compile(rf"""(?:[^'"%]++|{_QUOTED}|['"].*)*+""")
_NUMERIC_TYPES = ("numeric", "real", "integer")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    """A declared column. `levels` has the values of a nominal one, and is None for any other."""

    name: str
    is_numeric: bool
    levels: list[str | None] | None

    @property
    def zero(self) -> str | None:
        """The value of a cell that a sparse row leaves out: 0, or the first nominal value."""
        if self.is_numeric:
            return "0"
        return self.levels[0] if self.levels else None


class _LineError(Exception):
    """What is wrong with a line, in words that follow its number."""


def read_arff(text: str, source: str, notify: Notify) -> pl.DataFrame:
    """Return the table. Nominal attributes come as categories, even if their values are numbers."""
    attributes: list[_Attribute] = []
    rows: list[list[str | None]] | None = None
    for number, line in enumerate(text.split("\n"), 1):
        if "%" in line and (kept := _BEFORE_COMMENT.match(line)):
            line = kept[0]
        line = line.strip()
        if not line:
            continue
        try:
            if rows is not None:
                rows.append(_row(line, attributes))
                if len(rows) * len(attributes) > limits.MOST_SHEET_CELLS:
                    raise _LineError(f"passes the limit of {limits.MOST_SHEET_CELLS:,} cells")
            elif line.lower() == "@data" and attributes:
                limits.check_columns(len(attributes), source)
                rows = []
            elif not line.lower().startswith("@relation"):
                attributes.append(_attribute(line))
        except _LineError as error:
            raise MinriskError(
                f"Line {number:,} of {source} {error}. Correct it, or save the table as CSV."
            ) from None
    if not rows:
        raise MinriskError(f"{source} has no rows after a @data line. Give a table with some.")
    names = column_names([attribute.name for attribute in attributes], source, notify)
    return pl.DataFrame(list(map(_column, names, attributes, zip(*rows))))


def _attribute(line: str) -> _Attribute:
    """Return the column that an @attribute line declares."""
    if not (found := _ATTRIBUTE.fullmatch(line)):
        raise _LineError(f"is {quote(line)}, where an @attribute or @data belongs")
    name = _unquoted(found[1]) or "?"
    kind = found[2]
    if kind.startswith("{") and kind.endswith("}"):
        return _Attribute(name, is_numeric=False, levels=_values(kind[1:-1]))
    if not kind.lower().startswith((*_NUMERIC_TYPES, "string", "date")):
        raise _LineError(f"has the type {quote(kind)}, which is not supported")
    return _Attribute(name, is_numeric=kind.lower().startswith(_NUMERIC_TYPES), levels=None)


def _unquoted(value: str) -> str | None:
    """Return a value without its quotes and escapes, or None for a bare question mark."""
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
    return None if value.strip() == "?" else value.strip()


def _values(line: str) -> list[str | None]:
    """Return the values that commas separate."""
    values = []
    for found in _VALUE.finditer(line):
        values.append(_unquoted(found[1]))
        if not found[2]:
            break
    return values


def _row(line: str, attributes: list[_Attribute]) -> list[str | None]:
    """Return a value for each attribute from a dense or a sparse line."""
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(line[1:-1].strip(), attributes)
    values = _values(line)
    if len(values) == 1 < len(attributes):  # Weka also takes spaces and tabs
        values = [_unquoted(value) for value in re.findall(rf"{_QUOTED}|\S+", line)]
    if len(values) != len(attributes):
        raise _LineError(f"has {len(values):,} value(s) for {len(attributes):,} attributes")
    return values


def _sparse_row(entries: str, attributes: list[_Attribute]) -> list[str | None]:
    """Return a value for each attribute from entries that give a position and a value."""
    row = [attribute.zero for attribute in attributes]
    start = 0
    while start < len(entries):
        found = _ENTRY.match(entries, start)
        if not found or int(found[1]) >= len(row):
            raise _LineError(
                f"has {quote(entries[start:])}, which is not an attribute and its value"
            )
        row[int(found[1])] = _unquoted(found[2])
        start = found.end()
    return row


def _column(name: str, attribute: _Attribute, cells: tuple[str | None, ...]) -> pl.Series:
    """Return a column in its declared type, or as text if a cell does not fit that."""
    text = pl.Series(name, cells, pl.String)
    if attribute.levels is not None:
        return text.cast(pl.Categorical)
    numbers = plain_numbers(text, ".") if attribute.is_numeric else None
    return text if numbers is None else numbers
