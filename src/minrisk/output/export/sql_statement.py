"""Write a model and its decision rule as one SELECT statement.

`sql_program` gives an expression for each named value. This module orders those expressions into
the steps of a WITH clause.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import label_of
from minrisk.output.export.program import Value
from minrisk.output.export.sql_cells import CELLS
from minrisk.output.export.sql_dialects import DIALECTS, SqlDialect
from minrisk.output.export.sql_program import SqlProgram
from minrisk.output.export.translation import choice, probabilities
from minrisk.predictor.predictor import Predictor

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
