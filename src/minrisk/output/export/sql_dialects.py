"""How DuckDB, PostgreSQL and SQLite each write names, literals and the steps of a statement."""

import math
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from minrisk.base.errors import MinriskError, quote

# A whole number under this is written without a point. It fits every database's integers.
_LARGEST_PLAIN_INTEGER = 1e9
# A fraction with at most this power of two as its denominator has few enough decimals to be exact.
_LARGEST_EXACT_DENOMINATOR = 1024
# 2 to this power is the largest power of two among SQLite's integers.
_INTEGER_BITS = 62


@dataclass(frozen=True, kw_only=True)
class SqlDialect:
    """How one database writes what the standard leaves open.

    Attributes:
        database: The database's name.
        least: The function that gives the least of its arguments.
        step: Wraps a step's SELECT, so that its expressions are not pasted into each of their uses.
        most_columns: How many columns a SELECT may have.
        typed: Makes a double of a result that literals alone would make a decimal.
        array: Takes an entry from a list of doubles by its position, if the database has arrays.
        has_bit: Takes the place of IN. For a long list PostgreSQL estimates a cost of starting,
            for each row, and that would bring on its JIT compiler.
    """

    database: str
    least: str
    step: str
    most_columns: int
    typed: str
    array: str | None = None
    has_bit: str | None = None

    def identifier(self, name: str) -> str:
        """Return the name in quotes."""
        if "\0" in name or not name:
            raise MinriskError(f"No database has a name such as {quote(name)}. Rename it.")
        return _quoted(name, '"%w"')

    def text(self, text: str) -> str:
        """Return the text as a literal, in pieces where dbt would take it for a template."""
        if "\0" in text:
            raise MinriskError(f"SQL cannot hold the NUL character in {quote(text)}. Rename it.")
        pieces = re.split(r"(?<=\{)(?=[{%#])", text)
        return " || ".join(_quoted(piece, "%Q") for piece in pieces)

    def double(self, value: float) -> str:
        """Return the number as a literal, or NULL for NaN."""
        if math.isnan(value):
            return "NULL"
        text = repr(float(value))
        if abs(value) < _LARGEST_PLAIN_INTEGER and value % 1 == 0:
            return text.removesuffix(".0")
        if self.database == "duckdb" and "e" not in text:  # DuckDB would take it for a decimal.
            return f"{text}e0"
        return text

    def exact_double(self, value: float) -> str:
        """Return an expression of just this double, as an edge or a key needs.

        SQLite can read a decimal one bit off, but it divides by powers of two exactly.
        """
        numerator, denominator = float(value).as_integer_ratio()
        if self.database != "sqlite" or denominator <= _LARGEST_EXACT_DENOMINATOR:
            return self.double(value)
        full_divisions, other_bits = divmod(denominator.bit_length() - 1, _INTEGER_BITS)
        divisors = [2**_INTEGER_BITS] * full_divisions + [2**other_bits]
        return f"{numerator} * 1.0" + "".join(f" / {divisor}" for divisor in divisors)


def _quoted(text: str, template: str) -> str:
    """Return a text without NUL in standard SQL's quotes, which all three databases follow.

    The template is for SQLite's `printf`: %Q makes a literal, and %w escapes a quoted name.
    """
    with closing(sqlite3.connect(":memory:")) as connection:
        (quoted,) = connection.execute("SELECT printf(?, ?)", (template, text)).fetchone()
    return str(quoted)


DIALECTS = {
    "duckdb": SqlDialect(
        database="duckdb",
        least="LEAST",
        step="(\n{0}\n)",
        most_columns=100_000,
        array="([{0}])[CAST({1} AS INTEGER) + 1]",
        typed="CAST({0} AS DOUBLE)",
    ),
    "postgresql": SqlDialect(
        database="postgresql",
        least="LEAST",
        step="(\n{0}\n  OFFSET 0\n)",
        most_columns=1600,
        array="(CAST(ARRAY[{0}] AS DOUBLE PRECISION[]))[CAST({1} AS INTEGER) + 1]",
        typed="CAST({0} AS DOUBLE PRECISION)",
        has_bit="GET_BIT(B'{0}', CAST({1} AS INTEGER)) = 1",
    ),
    "sqlite": SqlDialect(
        database="sqlite",
        least="MIN",
        step="MATERIALIZED (\n{0}\n)",
        most_columns=2000,
        typed="CAST({0} AS REAL)",
    ),
}
