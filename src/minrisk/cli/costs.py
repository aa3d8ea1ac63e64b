"""Costs from flags and from a file, and how they are shown."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from minrisk.cli.options import FILE
from minrisk.cli.output import show_table
from minrisk.errors import MinriskError

if TYPE_CHECKING:
    from minrisk.workflows.choices import GivenCosts

F = TypeVar("F", bound=Callable[..., Any])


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


def costs_from(flags: dict[str, Any]) -> "GivenCosts":
    """Takes the three options out of the flags."""
    from minrisk.workflows.choices import GivenCosts

    cells, path, reject = (flags.pop(name) for name in ("amounts", "costs_file", "reject_cost"))
    if path and cells:
        raise MinriskError("Both --cost and --costs are given. Put all costs in one of them.")
    return GivenCosts(tuple(cells), path, reject)


def show_matrix(
    classes: Sequence[object], actions: Sequence[object], cells: Sequence[Sequence[float]]
) -> None:
    rows = [[true, *(f"{cell:,.10g}" for cell in row)] for true, row in zip(classes, cells)]
    show_table(["true \\ decided", *actions], rows, "<" + ">" * len(actions))
