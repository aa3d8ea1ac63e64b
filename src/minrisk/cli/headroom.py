"""`minrisk headroom`: how low the error could go on a real table."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.output import listener, say, show_json
from minrisk.cli.reading import files_argument, table_command

if TYPE_CHECKING:
    from minrisk.reading.dialect import Dialect


@table_command
@files_argument
@click.option("--target", required=True, metavar="COLUMN", help="The column of labels.")
@click.option(
    "--confidence", type=float, default=0.95, show_default=True, help="Of the upper bound."
)
@shared.kind_option
@shared.seed_option
@shared.json_option
def headroom(files: tuple[Path, ...], dialect: "Dialect", as_json: bool, **flags: Any) -> None:
    """Estimate the least error that any classifier could have on FILE's columns.

    \b
    Example:
      minrisk headroom loans.csv --target outcome
    """
    import textwrap

    from minrisk.workflows.inspect import headroom_in

    found, rows = headroom_in(files, dialect, listener(), **flags)
    if as_json:
        show_json(asdict(found) | {"rows": rows})
    else:
        for line in textwrap.wrap(str(found), 90):
            say(line)
