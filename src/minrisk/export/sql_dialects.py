"""How each database reads a column, and writes what the standard leaves open."""

import re
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from minrisk.errors import MinriskError, quote

Database = Literal["duckdb", "postgresql", "sqlite"]


@dataclass(frozen=True)
class SqlDialect:
    """The texts are templates. `step` keeps a WITH step from being pasted into each of its uses."""

    sqlglot: str
    number: str
    date: str
    trimmed: str
    least: str
    step: str
    most_columns: int
    array: str | None = None
    typed: str = "{0}"
    """Makes a double of a result that literals alone would make a decimal."""

    def identifier(self, name: str) -> str:
        if "\0" in name or not name:
            raise MinriskError(f"No database has a name such as {quote(name)}. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self.sqlglot)

    def text(self, text: str) -> str:
        """In pieces where dbt would take it for a template."""
        pieces = re.split(r"(?<=\{)(?=[{%#])", text)
        return " || ".join(exp.Literal.string(piece).sql(self.sqlglot) for piece in pieces)

    def double(self, value: float) -> str:
        """DuckDB takes a literal without an exponent for a decimal."""
        text = repr(float(value))
        if value != value or (value % 1 == 0 and abs(value) < 1e9):
            return "NULL" if value != value else text.removesuffix(".0")
        return text + "e0" * (self.sqlglot == "duckdb" and "e" not in text)

    def exactly(self, value: float) -> str:
        """For an edge. SQLite can read a decimal one bit off, but it divides exactly."""
        top, bottom = float(value).as_integer_ratio()
        if self.sqlglot != "sqlite" or bottom <= 1024:
            return self.double(value)
        whole, rest = divmod(bottom.bit_length() - 1, 62)
        return f"{top} * 1.0" + f" / {2**62}" * whole + f" / {2**rest}"


_SPACES = "' ' || {0}(9) || {0}(10) || {0}(13) || {0}(160)"
_TRIMMED = "COALESCE({0}(CAST({{0}} AS TEXT), {1}), '')"
# A moment with a zone counts in UTC, and one without as it stands, whatever the connection's zone.
_AS_TEXT, _ZONE = "CAST({0} AS TEXT)", "':[0-9.]+ ?(Z|[+-][0-9:]+)$'"
DIALECTS = {
    "duckdb": SqlDialect(
        "duckdb",
        number="NULLIF(CASE WHEN TYPEOF({0}) = 'VARCHAR' THEN CAST(NULLIF(TRIM(CAST({0} AS TEXT)), "
        "'') AS DOUBLE) ELSE CAST({0} AS DOUBLE) END, CAST('NaN' AS DOUBLE))",
        date=f"CASE WHEN REGEXP_MATCHES({_AS_TEXT}, {_ZONE}) THEN EPOCH_US(CAST({_AS_TEXT} AS "
        "TIMESTAMPTZ)) ELSE EPOCH_US(CAST({0} AS TIMESTAMP)) END / 86400e6",
        trimmed=_TRIMMED.format("TRIM", _SPACES.format("CHR")),
        least="LEAST",
        step="",
        most_columns=100_000,
        array="([{0}])[CAST({1} AS INTEGER) + 1]",
        typed="CAST({0} AS DOUBLE)",
    ),
    "postgresql": SqlDialect(
        "postgres",
        number="CASE BTRIM(CAST({0} AS TEXT)) WHEN '' THEN NULL WHEN 'NaN' THEN NULL WHEN 'true' "
        "THEN 1 WHEN 'false' THEN 0 ELSE CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION) END",
        date=f"CAST(1e6 * CASE WHEN {_AS_TEXT} ~ {_ZONE} THEN EXTRACT(EPOCH FROM CAST({{0}} AS "
        "TIMESTAMPTZ)) ELSE EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) END AS DOUBLE PRECISION) "
        "/ 86400e6",
        trimmed=_TRIMMED.format("BTRIM", _SPACES.format("CHR")),
        least="LEAST",
        step="MATERIALIZED ",
        most_columns=1600,
        array="(CAST(ARRAY[{0}] AS DOUBLE PRECISION[]))[CAST({1} AS INTEGER) + 1]",
        typed="CAST({0} AS DOUBLE PRECISION)",
    ),
    "sqlite": SqlDialect(
        "sqlite",
        number="CASE WHEN TYPEOF({0}) <> 'text' OR TRIM({0}) GLOB '*[0-9]*' AND TRIM({0}) NOT GLOB "
        "'*[^0-9.eE+-]*' THEN CAST({0} AS REAL) END",
        date="(STRFTIME('%s', {0}) * 1000 + SUBSTR(STRFTIME('%f', {0}), 4)) / 86400000.0",
        trimmed=_TRIMMED.format("TRIM", _SPACES.format("CHAR")),
        least="MIN",
        step="MATERIALIZED ",
        most_columns=2000,
        typed="CAST({0} AS REAL)",
    ),
}
