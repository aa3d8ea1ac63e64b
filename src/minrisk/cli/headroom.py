"""`minrisk headroom`: how low the error could go on a real table."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.cli import options as shared
from minrisk.cli.output import notice, progress, say, show_json
from minrisk.cli.reading import files_argument, table_command

if TYPE_CHECKING:
    from minrisk.tables.files.dialect import Dialect


@table_command
@files_argument
@click.option("--target", required=True, metavar="COLUMN", help="The column of labels.")
@click.option(
    "--confidence", type=float, default=0.95, show_default=True, help="Of the upper bound."
)
@shared.kind_option
@shared.seed_option
@shared.json_option
def headroom(
    files: tuple[Path, ...],
    target: str,
    confidence: float,
    kinds: tuple[tuple[str, str], ...],
    dialect: "Dialect",
    seed: int,
    as_json: bool,
) -> None:
    """Estimate the least error that any classifier could have on FILE's columns.

    \b
    Example:
      minrisk headroom loans.csv --target outcome
    """
    import textwrap

    from minrisk.densities.families import FAMILIES
    from minrisk.optimum.headroom import headroom_of
    from minrisk.tables.dataset import open_for_training, read_training_rows
    from minrisk.training.testing import tested_folds

    opened = open_for_training(files, dialect, target, shared.once_each(kinds, "--kind"), notice)
    dataset, labels = read_training_rows(*opened, FAMILIES)
    with progress("Testing", tested_folds(dataset.table.n_rows)) as advance:
        found = headroom_of(dataset.table, labels, dataset.kinds, confidence, seed, advance)
    if as_json:
        show_json(asdict(found) | {"rows": dataset.table.n_rows})
    else:
        for line in textwrap.wrap(str(found), 90):
            say(line)
