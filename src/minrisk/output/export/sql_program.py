"""How each database writes what the standard leaves open."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
from sqlglot import exp

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.data.tables.columns import LARGEST_NUMBER
from minrisk.models.terms import TreeTerm, code_count
from minrisk.output.export.cell_formats import UNREADABLE_CODE, NumberFormat, Spellings
from minrisk.output.export.program import Operand, Value
from minrisk.output.export.sql_cells import SqlCells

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


_OPERATIONS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} * 1.0 / {1})",  # SQLite would round the quotient of two whole numbers
    "abs": "ABS({0})",
    "at_most": "{0} <= {1}",
    "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "is_gap": "{0} IS NULL",
    "exp": "EXP({0})",
    "log": "LN({0})",
    "floor": "FLOOR({0})",
}
# Engines limit an expression's depth and a function's arguments, so long lists are bracketed.
_LONGEST_LIST = 40
_FLAT_CASE = 6  # a search ends in a list of this many


@dataclass(frozen=True)
class Expression:
    text: str
    uses: frozenset[str] = frozenset()


class SqlProgram:
    """`columns` has each named value's step and expression. Step 0 reads the table, as `t`."""

    def __init__(self, dialect: SqlDialect, cells: SqlCells) -> None:
        self.dialect, self._cells = dialect, cells
        self.columns: dict[str, tuple[int, Expression]] = {}
        self._names: dict[str, str] = {}
        self._taken = Counter[str]()

    def _value(self, text: str, *operands: Operand) -> Value:
        uses = frozenset[str]().union(*(x.code.uses for x in operands if isinstance(x, Value)))
        return Value(self, Expression(text, uses))

    def _text(self, operand: Operand) -> str:
        return (
            str(operand.code.text) if isinstance(operand, Value) else self.dialect.double(operand)
        )

    def _typed(self, text: str, *operands: Operand) -> Value:
        return self._value(self.dialect.typed.format(text), *operands)

    def apply(self, operation: str, *operands: Operand) -> Value:
        texts = list(map(self._text, operands))
        if operation == "least":
            return self._value(_listed(texts, self.dialect.least + "({0})", ", "), *operands)
        if operation == "sum":
            text = _listed([each for each in texts if each != "0"] or ["0"], "({0})", "\n      + ")
        else:
            text = _OPERATIONS[operation].format(*texts)
        is_constant = not any(isinstance(x, Value) for x in operands[operation == "where" :])
        return (self._typed if is_constant else self._value)(text, *operands)

    def named(self, value: Value, hint: str) -> Value:
        if (text := value.code.text) in self.columns:
            return value
        if text not in self._names:
            stem = (
                re.sub(r"[^a-z0-9]+", "_", hint.lower())[:30].strip("_").lstrip("0123456789") or "x"
            )
            self._taken[stem] += 1
            self._names[text] = name = f"{stem}__{self._taken[stem]}"
            step = 1 + max((self.columns[each][0] for each in value.code.uses), default=-1)
            self.columns[name] = step, value.code
        return Value(self, Expression(self._names[text], frozenset([self._names[text]])))

    def read(self, column: str, reading: Callable[[str], str] = str) -> Value:
        """Name what `reading` makes of one of the table's columns."""
        # Unqualified, SQLite would take the name of a column that it lacks for a text.
        return self._value(reading(f"t.{self.dialect.identifier(column)}")).named(column)

    def number(self, column: str, written: NumberFormat) -> Value:
        reading = self._cells.date if written.is_date else self._cells.number
        return self.read(column, lambda cell: reading(cell, written))

    def level(self, column: str, spellings: Spellings) -> Value:
        cells = self._cells
        trimmed = form = self.read(column, cells.trimmed)
        for change in cells.to_normal_form(spellings):
            form = self._value(change(self._text(form)), form).named(column)

        # A date has many spellings, so one that is not listed may still be a level.
        is_dated = self.read(column, cells.is_dated)
        is_doubtful = cells.has_any(self._text(form), spellings.doubtful)
        code = (
            f"CASE WHEN {self._text(is_dated)} OR {is_doubtful} THEN {UNREADABLE_CODE} "
            f"ELSE {spellings.unseen} END"
        )
        code = self._looked_up(form, spellings.loose, otherwise=code)
        code = self._looked_up(trimmed, spellings.exact, otherwise=code)
        by_text = self._typed(code, trimmed, form, is_dated)
        if not spellings.numbers:
            return by_text

        number = self.read(column, cells.level_number)
        keys, codes = np.array(list(spellings.numbers.items())).T
        by_number = self.find(number, keys, codes, spellings.unseen)
        by_number = (number.through("abs") <= LARGEST_NUMBER).then(by_number, UNREADABLE_CODE)
        return number.through("is_gap").then(by_text, by_number)

    def _looked_up(self, text: Value, codes: Mapping[str, int], otherwise: str) -> str:
        # The commonest levels have the lowest codes, and gaps come last.
        ordered = sorted(codes.items(), key=lambda each: (each[1] <= 0, each[1]))
        readable = [(key, code) for key, code in ordered if code != UNREADABLE_CODE]
        cases = "".join(f" WHEN {self.dialect.text(key)} THEN {code}" for key, code in readable)
        subject = self._cells.bytewise(self._text(text))
        if unreadable := [key for key, code in ordered if code == UNREADABLE_CODE]:
            is_unreadable = self._cells.is_among(subject, unreadable)
            otherwise = f"CASE WHEN {is_unreadable} THEN {UNREADABLE_CODE} ELSE {otherwise} END"
        return f"CASE {subject}{cases} ELSE {otherwise} END" if cases else otherwise

    def _search(
        self, key: Value, bounds: Sequence[float], last: Callable[[str, range], str]
    ) -> str:
        """Halve the positions, where k has the keys up to bounds[k], until `last` can list them."""
        name = self._text(key)

        def among(own: range) -> str:
            if len(own) <= _FLAT_CASE:
                return last(name, own)
            half = len(own) // 2
            bound = self.dialect.exactly(bounds[own[half - 1]])
            return (
                f"CASE WHEN {name} <= {bound} THEN {among(own[:half])} ELSE {among(own[half:])} END"
            )

        return among(range(len(bounds)))

    def count_under(self, value: Value, edges: Sequence[float]) -> Value:
        def last(name: str, own: range) -> str:
            cases = "".join(
                f" WHEN {name} <= {self.dialect.exactly(edges[k])} THEN {k}" for k in own[:-1]
            )
            return f"CASE{cases} ELSE {own[-1]} END" if cases else str(own[-1])

        return self._typed(self._search(value, [*edges, np.inf], last), value)

    def entry(self, position: Value, values: Array) -> Value:
        if not self.dialect.array:
            return self.find(position, np.flatnonzero(values) * 1.0, values[values != 0], 0)
        listed = ", ".join(map(self.dialect.double, values.tolist()))
        return self._typed(self.dialect.array.format(listed, self._text(position)), position)

    def find(self, key: Value, keys: Array, values: Array, otherwise: float) -> Value:
        double, exactly = self.dialect.double, self.dialect.exactly

        def last(name: str, own: range) -> str:
            cases = "".join(f" WHEN {exactly(keys[k])} THEN {double(values[k])}" for k in own)
            return (
                f"CASE {name}{cases} ELSE {double(otherwise)} END" if cases else double(otherwise)
            )

        return self._typed(self._search(key, keys.tolist(), last), key)

    def linear(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> list[Value]:
        def form(row: Floats, constant: float) -> Value:
            products = [
                f"{self.dialect.double(a)} * {self._text(x)}" for a, x in zip(row, inputs) if a
            ]
            text = _listed([*products, self.dialect.double(constant)], "({0})", " + ")
            return (self._value if products else self._typed)(text, *compress(inputs, row))

        return list(map(form, slopes, constants))

    def square_sum(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> Value:
        # Turned into a triangle, which halves the statement and changes no length.
        turn, triangle = np.linalg.qr(slopes)
        forms = self.linear(inputs, triangle, turn.T @ constants)
        return self.apply("sum", *(self._value(f"POWER({self._text(x)}, 2)", x) for x in forms))

    def trees(self, term: TreeTerm, codes: Mapping[int, Value], roots: Integers) -> Value:
        def below(node: int) -> str:
            own, first, asked = (
                self.dialect.double(term.values[node]),
                term.children[node],
                term.asks[node],
            )
            if first == node:
                return own
            name, size = self._text(codes[asked]), code_count(term.axes[asked])
            stops = "".join(
                f" WHEN {name} = {code} THEN {own}" for k, code in term.silent if k == asked
            )
            right = _is_among(name, term.right[node, :size], self.dialect)
            return f"CASE{stops} WHEN {right} THEN {below(first + 1)} ELSE {below(first)} END"

        return self.apply("sum", *(self._typed(below(root), *codes.values()) for root in roots))


def _listed(texts: list[str], template: str, between: str) -> str:
    if len(texts) > _LONGEST_LIST:
        runs = (texts[k : k + _LONGEST_LIST] for k in range(0, len(texts), _LONGEST_LIST))
        return _listed([_listed(run, template, between) for run in runs], template, between)
    return template.format(between.join(texts)) if len(texts) > 1 else texts[0]


def _is_among(name: str, chosen: Flags, dialect: SqlDialect) -> str:
    codes, others = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    if len(others) and len(codes) and others[-1] - others[0] == len(others) - 1:
        return f"{name} NOT BETWEEN {others[0]} AND {others[-1]}"
    if dialect.has_bit and min(len(codes), len(others)) > _FLAT_CASE:
        return dialect.has_bit.format("".join(map(str, chosen.astype(int))), name)
    if len(others) < len(codes):
        return f"{name} NOT IN ({', '.join(map(str, [*others, -1]))})"
    return f"{name} IN ({', '.join(map(str, codes)) or -1})"
