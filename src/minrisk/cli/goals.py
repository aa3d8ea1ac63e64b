"""Options that choose a threshold, and that ask for a report."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from minrisk.cli.options import FILE

F = TypeVar("F", bound=Callable[..., Any])

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

report_option = click.option("--report", type=FILE, help="Also write a report to this HTML file.")


def goal_options(command: F) -> F:
    options = [
        click.option(
            "--positive",
            metavar="LABEL",
            help="The class to find. Plain ones, such as 1, yes and spam, are inferred.",
        ),
        click.option(
            "--min-precision",
            type=_SHARE,
            metavar="P",
            help="Set a threshold that promises this precision.",
        ),
        click.option(
            "--min-recall",
            type=_SHARE,
            metavar="R",
            help="Set a threshold that promises this recall.",
        ),
        click.option(
            "--beta",
            type=click.FloatRange(0, min_open=True),
            metavar="B",
            help="Set the threshold with the best F-beta. 2 favours recall, and 0.5 precision.",
        ),
        click.option(
            "--confidence",
            type=_SHARE,
            default=0.95,
            show_default=True,
            metavar="C",
            help="Of the intervals, and of a promise.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
