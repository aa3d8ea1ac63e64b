"""Where the parts of a file are worked on: here, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from minrisk.cli.output import progress

if TYPE_CHECKING:
    from minrisk.tables.cells import Cells
    from minrisk.tables.stream import Fold

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster, whose workers find FILE at the same path.",
)


@contextmanager
def running(
    description: str, cells: "Cells", passes: int, scheduler: str | None
) -> "Iterator[Fold]":
    from minrisk.distributed.cluster import connected
    from minrisk.tables.stream import LocalFold

    if scheduler is None:
        with progress(description, passes * len(cells.parts)) as advance:
            yield LocalFold(cells.rows * len(cells.columns), advance)
    else:
        with connected(scheduler) as fold, progress(f"{description} on {scheduler}"):
            yield fold
