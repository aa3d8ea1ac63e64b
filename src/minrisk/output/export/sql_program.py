"""Write each operation of a decision as an SQL expression."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.data.tables.columns import LARGEST_NUMBER
from minrisk.models.terms import TreeTerm, code_count
from minrisk.output.export.cell_formats import UNREADABLE_CODE, NumberFormat, Spellings
from minrisk.output.export.program import Operand, Operation, Value, where
from minrisk.output.export.sql_cells import SqlCells
from minrisk.output.export.sql_dialects import SqlDialect

# Engines limit an expression's depth and a function's arguments, so longer lists are bracketed.
_LONGEST_LIST = 40
# A binary search ends in a flat CASE of at most this many branches.
_LONGEST_FLAT_CASE = 6


_OPERATIONS: dict[Operation, str] = {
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


@dataclass(frozen=True)
class StepColumn:
    """A named value, and the `step` of the statement that computes it. Step 0 reads the table."""

    step: int
    value: Value


class SqlProgram:
    """The `Program` whose values are SQL expressions. They call the table `t`.

    Attributes:
        columns: The named values, by their names.
    """

    def __init__(self, dialect: SqlDialect, cells: SqlCells) -> None:
        self.dialect = dialect
        self.columns: dict[str, StepColumn] = {}
        self._cells = cells
        self._names_by_code: dict[str, str] = {}
        self._stem_counts = Counter[str]()

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        """Return the expression of an operation."""
        codes = [self._code(operand) for operand in operands]
        if operation == "least":
            return self._value(_bracketed(codes, self.dialect.least + "({0})", ", "), *operands)
        if operation == "sum":
            addends = [code for code in codes if code != "0"] or ["0"]
            code = _bracketed(addends, "({0})", "\n      + ")
        else:
            code = _OPERATIONS[operation].format(*codes)
        # A condition does not give the result its type.
        typing_operands = operands[1:] if operation == "where" else operands
        if any(isinstance(operand, Value) for operand in typing_operands):
            return self._value(code, *operands)
        return self._double(code, *operands)

    def named(self, value: Value, hint: str) -> Value:
        """Return a column that holds the value, in the step after those of the columns it uses."""
        if value.code in self.columns:
            return value
        if value.code not in self._names_by_code:
            name = self._new_name(hint)
            step = 1 + max((self.columns[used].step for used in value.uses), default=-1)
            self.columns[name] = StepColumn(step, value)
            self._names_by_code[value.code] = name
        name = self._names_by_code[value.code]
        return Value(self, name, frozenset([name]))

    def read(self, column: str, reading: Callable[[str], str] = str) -> Value:
        """Return, as a named value, what `reading` makes of one of the table's columns."""
        # Unqualified, SQLite would take the name of a column that it lacks for a text.
        return self._value(reading(f"t.{self.dialect.identifier(column)}")).named(column)

    def number(self, column: str, written: NumberFormat) -> Value:
        """Return the number, or the days since 1970, in a column of any type."""
        reading = self._cells.date if written.is_date else self._cells.number
        return self.read(column, lambda cell: reading(cell, written))

    def level(self, column: str, spellings: Spellings) -> Value:
        """Return the code of the cell's number, or else of its text, or else of its normal form."""
        cells = self._cells
        trimmed = self.read(column, cells.trimmed)
        normal_form = trimmed
        for change in cells.to_normal_form(spellings):
            normal_form = self._value(change(normal_form.code), normal_form).named(column)

        # A date has many spellings, so one that is not listed may still be a level.
        is_dated = self.read(column, cells.is_dated)
        is_doubtful = cells.has_any(normal_form.code, spellings.doubtful)
        code = (
            f"CASE WHEN {is_dated.code} OR {is_doubtful} THEN {UNREADABLE_CODE} "
            f"ELSE {spellings.unseen} END"
        )
        code = self._looked_up(normal_form, spellings.loose, otherwise=code)
        code = self._looked_up(trimmed, spellings.exact, otherwise=code)
        by_text = self._double(code, trimmed, normal_form, is_dated)
        if not spellings.numbers:
            return by_text

        number = self.read(column, cells.level_number)
        keys, codes = np.array(list(spellings.numbers.items())).T
        by_number = self.find(number, keys, codes, spellings.unseen)
        by_number = where(abs(number) <= LARGEST_NUMBER, by_number, UNREADABLE_CODE)
        return where(number.is_gap(), by_text, by_number)

    def count_under(self, value: Value, edges: Sequence[float]) -> Value:
        """Return how many of the ascending edges are under the value, by a binary search."""

        def flat_case(positions: range) -> str:
            branches = "".join(
                f" WHEN {value.code} <= {self.dialect.exact_double(edges[k])} THEN {k}"
                for k in positions[:-1]
            )
            return f"CASE{branches} ELSE {positions[-1]} END" if branches else str(positions[-1])

        return self._double(self._binary_search(value, [*edges, np.inf], flat_case), value)

    def entry(self, position: Value, values: Array) -> Value:
        """Return `values[position]`, from an array if the database has those."""
        if not self.dialect.array:
            positions = np.flatnonzero(values)
            return self.find(position, positions.astype(np.float64), values[positions], 0)
        literals = ", ".join(map(self.dialect.double, values.tolist()))
        return self._double(self.dialect.array.format(literals, position.code), position)

    def find(self, key: Value, keys: Array, values: Array, otherwise: float) -> Value:
        """Return the value beside the key among the ascending `keys`, by a binary search."""
        dialect = self.dialect
        default = dialect.double(otherwise)

        def flat_case(positions: range) -> str:
            branches = "".join(
                f" WHEN {dialect.exact_double(keys[k])} THEN {dialect.double(values[k])}"
                for k in positions
            )
            return f"CASE {key.code}{branches} ELSE {default} END" if branches else default

        return self._double(self._binary_search(key, keys.tolist(), flat_case), key)

    def linear(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> list[Value]:
        """Return a sum of products for each row of slopes[outputs, inputs], without its zeros."""
        sums = []
        for row, constant in zip(slopes, constants):
            used = list(compress(inputs, row))
            products = [
                f"{self.dialect.double(slope)} * {value.code}"
                for slope, value in zip(row[row != 0], used)
            ]
            code = _bracketed([*products, self.dialect.double(constant)], "({0})", " + ")
            sums.append(self._value(code, *used) if used else self._double(code))
        return sums

    def square_sum(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> Value:
        """Return the sum of the squares of the values that `linear` would give."""
        # A rotation changes no length, and triangular slopes halve the statement.
        rotation, triangle = np.linalg.qr(slopes)
        rotated = self.linear(inputs, triangle, rotation.T @ constants)
        squares = [self._value(f"POWER({value.code}, 2)", value) for value in rotated]
        return self.apply("sum", *squares)

    def trees(self, term: TreeTerm, codes: Mapping[int, Value], roots: Integers) -> Value:
        """Return the sum of the trees with these roots, each as nested CASE expressions."""

        def subtree(node: int) -> str:
            value = self.dialect.double(term.values[node])
            left_child = term.children[node]
            if left_child == node:
                return value
            asked = term.asks[node]
            name = codes[asked].code
            stops = "".join(
                f" WHEN {name} = {code} THEN {value}" for axis, code in term.silent if axis == asked
            )
            right_codes = term.right[node, : code_count(term.axes[asked])]
            goes_right = _is_among(name, right_codes, self.dialect)
            right = subtree(left_child + 1)
            left = subtree(left_child)
            return f"CASE{stops} WHEN {goes_right} THEN {right} ELSE {left} END"

        return self.apply("sum", *(self._double(subtree(root), *codes.values()) for root in roots))

    def _code(self, operand: Operand) -> str:
        """Return the SQL of a value or a constant."""
        return operand.code if isinstance(operand, Value) else self.dialect.double(operand)

    def _value(self, code: str, *operands: Operand) -> Value:
        """Return the value of an expression that was made of these operands."""
        uses = [operand.uses for operand in operands if isinstance(operand, Value)]
        return Value(self, code, frozenset[str]().union(*uses))

    def _double(self, code: str, *operands: Operand) -> Value:
        """Return the same, cast to a double."""
        return self._value(self.dialect.typed.format(code), *operands)

    def _new_name(self, hint: str) -> str:
        """Return an unused name that needs no quotes: the hint's first letters, and a number."""
        stem = re.sub(r"[^a-z0-9]+", "_", hint.lower())[:30]
        stem = stem.strip("_").lstrip("0123456789") or "x"
        self._stem_counts[stem] += 1
        return f"{stem}__{self._stem_counts[stem]}"

    def _looked_up(self, text: Value, codes: Mapping[str, int], otherwise: str) -> str:
        """Return the SQL of the text's code, or of `otherwise` where `codes` lacks the text."""
        # The commonest levels have the lowest codes, and so are tried first. Gaps come last.
        ordered = sorted(codes, key=lambda key: (codes[key] <= 0, codes[key]))
        subject = self._cells.bytewise(text.code)
        if unreadable := [key for key in ordered if codes[key] == UNREADABLE_CODE]:
            is_unreadable = self._cells.is_among(subject, unreadable)
            otherwise = f"CASE WHEN {is_unreadable} THEN {UNREADABLE_CODE} ELSE {otherwise} END"
        branches = "".join(
            f" WHEN {self.dialect.text(key)} THEN {codes[key]}"
            for key in ordered
            if codes[key] != UNREADABLE_CODE
        )
        return f"CASE {subject}{branches} ELSE {otherwise} END" if branches else otherwise

    def _binary_search(
        self, key: Value, bounds: Sequence[float], flat_case: Callable[[range], str]
    ) -> str:
        """Return SQL that halves the positions until `flat_case` can list those that are left.

        Position k has the keys up to `bounds[k]`.
        """

        def among(positions: range) -> str:
            if len(positions) <= _LONGEST_FLAT_CASE:
                return flat_case(positions)
            half = len(positions) // 2
            bound = self.dialect.exact_double(bounds[positions[half - 1]])
            lower = among(positions[:half])
            upper = among(positions[half:])
            return f"CASE WHEN {key.code} <= {bound} THEN {lower} ELSE {upper} END"

        return among(range(len(bounds)))


def _bracketed(codes: list[str], template: str, separator: str) -> str:
    """Return the expressions joined and put into the template, in nested runs if they are many."""
    if len(codes) > _LONGEST_LIST:
        runs = (codes[k : k + _LONGEST_LIST] for k in range(0, len(codes), _LONGEST_LIST))
        codes = [_bracketed(run, template, separator) for run in runs]
        return _bracketed(codes, template, separator)
    return template.format(separator.join(codes)) if len(codes) > 1 else codes[0]


def _is_among(name: str, is_chosen: Flags, dialect: SqlDialect) -> str:
    """Return a short test that the code in the column `name` is one of the chosen ones."""
    chosen = np.flatnonzero(is_chosen)
    others = np.flatnonzero(~is_chosen)
    if len(others) and len(chosen) and others[-1] - others[0] == len(others) - 1:
        return f"{name} NOT BETWEEN {others[0]} AND {others[-1]}"
    if dialect.has_bit and min(len(chosen), len(others)) > _LONGEST_FLAT_CASE:
        bits = "".join(map(str, is_chosen.astype(int)))
        return dialect.has_bit.format(bits, name)
    # No code is -1, which keeps a list from being empty.
    if len(others) < len(chosen):
        return f"{name} NOT IN ({', '.join(map(str, [*others, -1]))})"
    return f"{name} IN ({', '.join(map(str, chosen)) or -1})"
