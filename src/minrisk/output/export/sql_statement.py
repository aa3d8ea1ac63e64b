"""Write the steps of a decision in SQL, and a model with its rule as one SELECT."""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import compress

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.data.tables.columns import LARGEST_NUMBER
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import label_of
from minrisk.models.terms import TreeTerm, code_count
from minrisk.output.export.cell_formats import UNREADABLE_CODE, NumberFormat, Spellings
from minrisk.output.export.program import Operand, Operation, Value, where
from minrisk.output.export.sql_cells import CELLS, SqlCells
from minrisk.output.export.translation import choice, probabilities
from minrisk.predictor.predictor import Predictor

# A whole number under this is written without a point. It fits every database's integers.
_LARGEST_PLAIN_INTEGER = 1e9
# A fraction with at most this power of two as its denominator has few enough decimals to be exact.
_LARGEST_EXACT_DENOMINATOR = 1024
# 2 to this power is the largest power of two among SQLite's integers.
_INTEGER_BITS = 62
# Engines limit an expression's depth and a function's arguments, so longer lists are bracketed.
_LONGEST_LIST = 40
# A binary search ends in a flat CASE of at most this many branches.
_LONGEST_FLAT_CASE = 6

# Past this length, planning a statement of over two classes takes minutes and gigabytes.
_MOST_CHARACTERS = 6_000_000
# PostgreSQL cuts a name after this many bytes.
_LONGEST_NAME = 63
_HEADING = (
    "-- A minrisk decision, for {database}. The steps code the columns, add up each\n"
    "-- class's score, and take the action of least expected cost. A row that cannot\n"
    "-- be decided exactly as minrisk decides it gets NULL.\n"
)
# PostgreSQL compiles a statement whose estimated cost is high, and compiling these long expressions
# takes longer than it saves. It charges a LIMIT for only its share of the rows under it, and makes
# a series only as far as it is read. So the first of a long series costs next to nothing.
_FIRST_OF_MANY = """\
  SELECT *, GENERATE_SERIES(1, 1000000000) AS copy_number
  FROM {0}
  LIMIT 1 -- keeps the estimated cost low, so that no time goes on JIT compilation"""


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


def to_sql(predictor: Predictor, database: str, table: str, keep: Sequence[str]) -> str:
    """Return a SELECT, from the table, of the kept columns, `prediction` and each `p_<class>`."""
    if database not in DIALECTS:
        raise MinriskError(f"There is no database {quote(database)}. {suggest(database, DIALECTS)}")
    dialect = DIALECTS[database]
    classes = predictor.model.classes
    kept = list(dict.fromkeys(keep))
    result_names = ["prediction", *(f"p_{label}" for label in classes)]
    _check_input_names(predictor, kept, database)
    _check_output_names([*kept, *result_names], database)

    program = SqlProgram(dialect, CELLS[database](dialect))
    posterior = [value.named("probability") for value in probabilities(program, predictor)]
    choices, position = choice(program, predictor, posterior)
    literals = _literals(choices, dialect)
    branches = "".join(f" WHEN {k} THEN {literal}" for k, literal in enumerate(literals))
    prediction = Value(program, f"CASE {position.code}{branches} END", position.uses)
    results = dict(zip(result_names, [prediction, *posterior]))

    source = ".".join(map(dialect.identifier, table.split("."))) + " AS t"
    layout = _row_by_row if database == "postgresql" else _table_by_table
    statement, width = layout(program, source, kept, results)
    if width > dialect.most_columns or (len(statement) > _MOST_CHARACTERS and len(classes) > 2):
        raise refusal(
            "This model is too large for one statement in {database}: {size:,} characters, and "
            "{width:,} columns in a step. Export it as .onnx, or train {--model naive} or on fewer "
            "classes or columns.",
            database=database,
            size=len(statement),
            width=width,
        )
    return _HEADING.format(database=database) + statement


def _table_by_table(
    program: SqlProgram, source: str, kept: list[str], results: dict[str, Value]
) -> tuple[str, int]:
    """Return a statement whose steps each pass on all rows, and the width of its widest step."""
    outputs = {name: program.read(name) for name in kept} | results
    steps = _steps(program, outputs.values())
    columns = _select_list(outputs, program.dialect)
    last = f"SELECT\n  {columns}\nFROM minrisk_{len(steps) - 1}\n"
    return f"{_with_clause(steps, source, program.dialect)}\n{last}", max(map(len, steps))


def _row_by_row(
    program: SqlProgram, source: str, kept: list[str], results: dict[str, Value]
) -> tuple[str, int]:
    """Return a statement that takes the steps for each row, and the width of its widest step.

    The kept columns come straight from the table, so a condition on them can use its indexes.
    """
    dialect = program.dialect
    steps = _steps(program, results.values())
    last = _FIRST_OF_MANY.format(f"minrisk_{len(steps) - 1}")
    decided = f"{_with_clause(steps, None, dialect)}\n{last}"
    outputs = {name: Value(program, f"t.{dialect.identifier(name)}") for name in kept} | results
    columns = _select_list(outputs, dialect)
    statement = (
        f"SELECT\n  {columns}\nFROM {source} CROSS JOIN LATERAL (\n{decided}\n) AS decided\n"
    )
    return statement, max(map(len, steps))


def _with_clause(steps: list[list[str]], source: str | None, dialect: SqlDialect) -> str:
    """Return a WITH clause in which each step reads the one before, and the first any `source`."""
    clauses = []
    for number, columns in enumerate(steps):
        select = "  SELECT\n    " + ",\n    ".join(columns)
        if source:
            select += f"\n  FROM {source}"
        source = f"minrisk_{number}"
        clauses.append(f"{source} AS {dialect.step.format(select)}")
    return "WITH " + ",\n".join(clauses)


def _select_list(outputs: dict[str, Value], dialect: SqlDialect) -> str:
    """Return the list of a SELECT that gives each value its name."""
    columns = (f"{value.code} AS {dialect.identifier(name)}" for name, value in outputs.items())
    return ",\n  ".join(columns)


def _steps(program: SqlProgram, outputs: Iterable[Value]) -> list[list[str]]:
    """Return the SQL of each step's columns: those that it passes on, and those that it computes.

    The steps are found from the last to the first, so that each has only what a later one needs.
    """
    needed = {name for value in outputs for name in value.uses}
    last_step = max(program.columns[name].step for name in needed)
    steps = []
    for step in range(last_step, -1, -1):
        columns = {name: column for name, column in program.columns.items() if name in needed}
        passed = [name for name, column in columns.items() if column.step < step]
        computed = {name: column.value for name, column in columns.items() if column.step == step}
        steps.append([*passed, *(f"{value.code} AS {name}" for name, value in computed.items())])
        needed = {*passed, *(name for value in computed.values() for name in value.uses)}
    return steps[::-1]


def _literals(choices: tuple[Label, ...], dialect: SqlDialect) -> list[str]:
    """Return the choices as literals of one type: texts, unless all are numbers or booleans."""
    if any(isinstance(each, str) for each in choices):
        return [dialect.text(str(each)) for each in choices]
    return [label_of(each).upper() for each in choices]


def _as_read_by(database: str, name: str) -> bytes:
    """Return what the database makes of a quoted name."""
    if database == "postgresql":  # It cuts between characters.
        return name.encode()[:_LONGEST_NAME].decode(errors="ignore").encode()
    return name.encode().lower()


def _check_input_names(predictor: Predictor, kept: Collection[str], database: str) -> None:
    """Refuse to read a column that the database would take for another of training's."""
    alike: defaultdict[bytes, list[str]] = defaultdict(list)
    for name in predictor.columns:
        alike[_as_read_by(database, name)].append(name)
    for name in *predictor.needed, *kept:
        if len(names := alike[_as_read_by(database, name)]) > 1:
            raise MinriskError(
                f"{database} cannot tell the columns {quote(names[0])} and {quote(names[1])} "
                "apart. Rename one of them, and train again."
            )


def _check_output_names(names: list[str], database: str) -> None:
    """Refuse two columns of the result that the database would take for one."""
    seen: dict[bytes, str] = {}
    for name in names:
        if (key := _as_read_by(database, name)) in seen:
            raise MinriskError(
                f"{database} cannot tell the columns {quote(seen[key])} and {quote(name)} apart. "
                "Rename a class, or keep another column."
            )
        seen[key] = name
