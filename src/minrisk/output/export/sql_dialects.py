"""How each database writes what the standard leaves open."""

import re
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from minrisk.base.errors import MinriskError, quote

Database = Literal["duckdb", "postgresql", "sqlite"]


@dataclass(frozen=True)
class SqlDialect:
    """The texts are templates."""

    sqlglot: str
    least: str
    step: str
    """Wraps a step's SELECT, so that its expressions are not pasted into each of their uses."""
    most_columns: int
    array: str | None = None
    typed: str = "{0}"
    """Makes a double of a result that literals alone would make a decimal."""
    has_bit: str | None = None
    """Takes the place of IN. For a long list PostgreSQL estimates a cost of starting, for each
    row, and that would bring on its JIT compiler."""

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


DIALECTS = {
    "duckdb": SqlDialect(
        "duckdb",
        least="LEAST",
        step="(\n{0}\n)",
        most_columns=100_000,
        array="([{0}])[CAST({1} AS INTEGER) + 1]",
        typed="CAST({0} AS DOUBLE)",
    ),
    "postgresql": SqlDialect(
        "postgres",
        least="LEAST",
        step="(\n{0}\n  OFFSET 0\n)",
        most_columns=1600,
        array="(CAST(ARRAY[{0}] AS DOUBLE PRECISION[]))[CAST({1} AS INTEGER) + 1]",
        typed="CAST({0} AS DOUBLE PRECISION)",
        has_bit="GET_BIT(B'{0}', CAST({1} AS INTEGER)) = 1",
    ),
    "sqlite": SqlDialect(
        "sqlite",
        least="MIN",
        step="MATERIALIZED (\n{0}\n)",
        most_columns=2000,
        typed="CAST({0} AS REAL)",
    ),
}
