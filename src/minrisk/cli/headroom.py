"""`minrisk headroom`: how low the error could go on a real table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from minrisk.cli import options as shared
from minrisk.cli.options import flag
from minrisk.cli.output import listener, show
from minrisk.cli.reading import files_argument, table_command


@table_command
@files_argument
@flag("--target COLUMN", "The column of labels.", required=True)
@flag("--confidence", "Of the upper bound.", float, default=0.95)
@shared.kind_option
@shared.seed_option
@shared.json_option
def headroom(files: tuple[Path, ...], as_json: bool, **flags: Any) -> None:
    """Estimate the least error that any classifier could have on FILE's columns.

    \b
    Example:
      minrisk headroom loans.csv --target outcome
    """
    import textwrap

    from minrisk.predictor.inspect import headroom_in

    found, rows = headroom_in(files, listener=listener(), **flags)
    show(asdict(found) | {"rows": rows}, as_json, *textwrap.wrap(str(found), 90))
