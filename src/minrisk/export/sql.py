"""A model and its rule as one SELECT."""

from collections.abc import Sequence

from minrisk.errors import MinriskError, quote, suggest
from minrisk.export.choice import choice
from minrisk.export.scores import probabilities
from minrisk.export.sql_dialects import DIALECTS, SqlDialect
from minrisk.export.sql_program import Expression, SqlProgram
from minrisk.storage.model_file import Saved
from minrisk.tables.labels import Label
from minrisk.tables.levels import label_of
from minrisk.wording import refusal

_MOST_CHARACTERS = 6_000_000  # past this, planning takes minutes and gigabytes
_LONGEST_NAME = 63  # bytes, after which PostgreSQL cuts a name


def to_sql(saved: Saved, database: str, table: str, keep: Sequence[str]) -> str:
    if database not in DIALECTS:
        raise MinriskError(f"There is no database {quote(database)}. {suggest(database, DIALECTS)}")
    program, classes = SqlProgram(dialect := DIALECTS[database]), saved.model.classes
    p = [each.named("probability") for each in probabilities(program, saved)]
    choices, position = choice(program, saved, p)
    cases = "".join(f" WHEN {k} THEN {text}" for k, text in enumerate(_literals(choices, dialect)))
    prediction = Expression(f"CASE {position.code.text}{cases} END", position.code.uses)
    outputs = [(name, program.read("{0}", name).code) for name in dict.fromkeys(keep)]
    outputs += [("prediction", prediction), *((f"p_{c}", each.code) for c, each in zip(classes, p))]
    _check_names([name for name, _ in outputs], database)
    source = ".".join(map(dialect.identifier, table.split(".")))
    steps = _steps(program, frozenset[str]().union(*(each.uses for _, each in outputs)))
    body = ",\n".join(
        f"minrisk_{k} AS {dialect.step}(\n  SELECT\n    "
        + ",\n    ".join(lines)
        + f"\n  FROM {f'minrisk_{k - 1}' if k else f'{source} AS t'}\n)"
        for k, lines in enumerate(steps)
    )
    if max(map(len, steps)) > dialect.most_columns or (
        len(body) > _MOST_CHARACTERS and len(classes) > 2
    ):
        raise refusal(
            "This model is too large for one statement in {database}: {size:,} characters, and "
            "{width:,} columns in a step. Export it as .onnx, or train {--model naive} or on fewer "
            "classes or columns.",
            database=database,
            size=len(body),
            width=max(map(len, steps)),
        )
    last = ",\n  ".join(f"{each.text} AS {dialect.identifier(name)}" for name, each in outputs)
    return (
        f"-- A minrisk decision, for {database}. The steps code the columns, add up each\n"
        "-- class's score, and take the action of least expected cost.\n"
        f"WITH {body}\nSELECT\n  {last}\nFROM minrisk_{len(steps) - 1}\n"
    )


def _steps(program: SqlProgram, wanted: frozenset[str]) -> list[list[str]]:
    """Each step's columns: those that it passes on, and those that it works out."""
    steps, live = list[list[str]](), set(wanted)
    for step in range(max(program.columns[name][0] for name in wanted), -1, -1):
        own = [(name, *entry) for name, entry in program.columns.items() if name in live]
        passed = [name for name, at, _ in own if at < step]
        new = [(name, each) for name, at, each in own if at == step]
        steps.append([*passed, *(f"{each.text} AS {name}" for name, each in new)])
        live = {*passed, *(name for _, each in new for name in each.uses)}
    return steps[::-1]


def _literals(choices: tuple[Label, ...], dialect: SqlDialect) -> list[str]:
    if any(isinstance(each, str) for each in choices):
        return [dialect.text(str(each)) for each in choices]
    return [label_of(each).upper() for each in choices]


def _check_names(names: list[str], database: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        key = name.encode()[:_LONGEST_NAME] if database == "postgresql" else name.encode().lower()
        if key in seen:
            raise MinriskError(
                f"{database} cannot tell the columns {quote(seen[key])} and {quote(name)} apart. "
                "Rename a class, or keep another column."
            )
        seen[key] = name
