"""`minrisk headroom`: how low the error could go on a real table."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.cli import options as shared
from minrisk.cli.output import notice, progress, say, show_json

if TYPE_CHECKING:
    from minrisk.tables.values import DecimalMark


@click.command()
@click.argument("file", type=shared.FILE)
@click.option("--target", required=True, metavar="COLUMN", help="The column of labels.")
@click.option(
    "--confidence", type=float, default=0.95, show_default=True, help="Of the upper bound."
)
@shared.kind_option
@shared.decimal_option
@shared.seed_option
@shared.json_option
def headroom(
    file: Path,
    target: str,
    confidence: float,
    kinds: tuple[tuple[str, str], ...],
    decimal: "DecimalMark | None",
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
    from minrisk.tables.dataset import read_training_file
    from minrisk.training.testing import tested_folds

    given = shared.once_each(kinds, "--kind")
    dataset, labels = read_training_file(file, target, given, FAMILIES, decimal, notice)
    with progress("Testing", tested_folds(dataset.table.n_rows)) as advance:
        found = headroom_of(dataset.table, labels, dataset.kinds, confidence, seed, advance)
    if as_json:
        show_json(asdict(found) | {"rows": dataset.table.n_rows})
    else:
        for line in textwrap.wrap(str(found), 90):
            say(line)
