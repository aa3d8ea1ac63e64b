"""Costs from flags and from a file, and how they are shown."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from minrisk.cli.options import FILE, once_each
from minrisk.cli.output import notice, show_table
from minrisk.errors import MinriskError, listed, quote

if TYPE_CHECKING:
    from minrisk.decisions.costs import Costs
    from minrisk.tables.files.dialect import DecimalMark
    from minrisk.tables.labels import Label

F = TypeVar("F", bound=Callable[..., Any])

_ACTION_HEADINGS = ("action", "decision", "decided", "predicted", "prediction")


def cost_options(command: F) -> F:
    command = click.option(
        "--reject-cost",
        type=float,
        help="The cost of handing a row to a person. Riskier rows are left 'undecided'.",
    )(command)
    command = click.option(
        "--costs",
        "costs_file",
        type=FILE,
        help="A cost matrix: a row for each true class, named in the first column, and a column "
        "for each action.",
    )(command)
    return click.option(
        "--cost",
        "amounts",
        type=(str, str, float),
        multiple=True,
        metavar="TRUE ACTION AMOUNT",
        help="What ACTION costs when the class is TRUE. Other errors cost 1.",
    )(command)


def given_costs(
    amounts: Sequence[tuple[str, str, float]],
    path: Path | None,
    reject: float | None,
    classes: Sequence["Label"],
    decimal: "DecimalMark | None",
) -> "Costs | None":
    """The costs, checked against the classes; or None if no option gave any."""
    from minrisk.decisions.costs import Costs
    from minrisk.tables.targets import typed_label

    if path and amounts:
        raise MinriskError("Both --cost and --costs are given. Put all costs in one of them.")
    if not path and not amounts and reject is None:
        return None
    cells = _read_matrix(path, decimal) if path else amounts
    pairs = (
        ((typed_label(true, classes), typed_label(action, classes)), amount)
        for true, action, amount in cells
    )
    by_pair = once_each(pairs, "A cost")
    actions = list(dict.fromkeys(action for _, action in by_pair))
    costs = Costs(by_pair, reject, actions=actions if path else None)
    costs.matrix(classes)
    if path and (lacking := [true for true in classes if (true, actions[0]) not in by_pair]):
        raise MinriskError(f"{path} has no row for {listed(lacking)}. Give one for each class.")
    return costs


def _read_matrix(path: Path, decimal: "DecimalMark | None") -> list[tuple[str, str, float]]:
    from minrisk.tables.cells import is_unnamed_and_empty, open_cells
    from minrisk.tables.files.dialect import Dialect, Expected
    from minrisk.tables.gaps import stripped

    def notify(message: str) -> None:
        notice(_about_flags(message))

    try:
        given, expected = Dialect(decimal=decimal), Expected(header=True)
        cells = open_cells([path], given, notify, expected, every_row=True)
        columns = cells.whole(cells.columns)
    except MinriskError as error:
        raise MinriskError(_about_flags(str(error))) from None
    reader = replace(cells.reader.quietly(), usual_dates=())
    first, *actions = (c for c in columns if not is_unnamed_and_empty(c))
    if first.name.casefold() in _ACTION_HEADINGS:
        raise MinriskError(
            f"The first column of {path} is {quote(first.name)}, so the matrix seems turned. "
            "Give a row for each true class, and a column of costs for each action."
        )
    found = []
    for action in actions:
        if any("%" in str(cell) for cell in action):
            raise MinriskError(
                f"{path} has a percentage under {quote(action.name)}. Give costs as plain "
                "numbers, such as 0.5 for 50%."
            )
        for true, cell, amount in zip(stripped(first.cast(str)), action, reader.numbers(action)):
            if amount is None and cell is not None:
                raise MinriskError(
                    f"{path} has {quote(cell)} under {quote(action.name)}, which is no cost. Give "
                    "the true classes in the first column, and only numbers in the others."
                )
            if true is None or amount is None:
                raise MinriskError(
                    f"{path} has no cost for {quote(true)} under {quote(action.name)}. "
                    "Give a row for each true class, and a column of costs for each action."
                )
            found.append((str(true), action.name, amount))
    if not found:
        raise MinriskError(f"{path} has only one column. Add a column of costs for each action.")
    return found


def _about_flags(message: str) -> str:
    if re.search(r" --(?!decimal)[a-z]", message):
        return f"{message} For a cost matrix only --decimal holds, so change the file instead."
    return message


def describe_costs(costs: "Costs", classes: Sequence["Label"]) -> dict[str, Any]:
    actions, matrix = costs.matrix(classes)
    return {"actions": actions, "matrix": matrix.tolist(), "reject": costs.reject}


def show_matrix(
    classes: Sequence[object], actions: Sequence[object], cells: Sequence[Sequence[float]]
) -> None:
    rows = [[true, *(f"{cell:,.10g}" for cell in row)] for true, row in zip(classes, cells)]
    show_table(["true \\ decided", *actions], rows, "<" + ">" * len(actions))
