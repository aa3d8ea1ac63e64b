"""`minrisk predict`: a decision for each row of a file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.cli import options as shared
from minrisk.cli.output import notice, progress, show_json
from minrisk.errors import MinriskError, listed

if TYPE_CHECKING:
    import polars as pl

    from minrisk.arrays import Floats
    from minrisk.decisions.decide import Decision
    from minrisk.models.model import Model
    from minrisk.tables.table import Table
    from minrisk.tables.values import DecimalMark


@click.command()
@click.argument("model_file", metavar="MODEL", type=shared.FILE)
@click.argument("file", type=shared.FILE)
@click.option(
    "-o", "--output", type=shared.FILE, help="A CSV or .parquet file. By default, standard output."
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column to the output.")
@click.option(
    "--explain",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="N",
    help="Add each row's N strongest reasons.",
)
@shared.prior_option
@shared.decimal_option
@shared.json_option
def predict(
    model_file: Path,
    file: Path,
    output: Path | None,
    keep: tuple[str, ...],
    explain: int,
    priors: tuple[tuple[str, float], ...],
    decimal: "DecimalMark | None",
    as_json: bool,
) -> None:
    """Decide each row of FILE, and give each class's probability.

    Columns are matched by name. The prediction is the action with the least expected cost, under
    the costs given in training, or follows the threshold set there.

    \b
    Example:
      minrisk predict loans.minrisk applications.csv --keep loan_id --explain 3 -o decisions.csv
    """
    import polars as pl

    from minrisk.decisions.cutoff import decide_by_rule
    from minrisk.models.unseen import unseen_notices
    from minrisk.storage.model_file import load
    from minrisk.tables.dataset import planned_columns
    from minrisk.tables.read import find_column, read_cells
    from minrisk.tables.values import ValueReader
    from minrisk.tables.write import check_format, write_csv, write_file

    shared.check_output(output, model_file, file)
    check_format(output)
    saved = load(model_file)
    model = saved.model
    if priors and saved.cutoff:
        raise MinriskError(
            "The model's threshold was set for training's class mix. Leave --prior out."
        )
    if model.plan.names is None:
        raise MinriskError(
            f"{model_file} was fitted on columns without names, so a file's columns cannot be "
            "matched to it. Fit it on a data frame, or predict in Python."
        )
    with progress("Predicting"):
        cells = read_cells(file, notice)
        columns = [find_column(cells, name, "to keep") for name in dict.fromkeys(keep)]
        reader = ValueReader.of(cells, decimal, notice)
        table = planned_columns(cells, model.plan.names, model.plan.kinds, reader)
        for message in unseen_notices(model, table):
            notice(message)
        posterior = model.probabilities(table, shared.given_priors(priors, model.classes))
        decision = decide_by_rule(posterior, model.classes, saved.costs, saved.cutoff)
        actions = decision.action.tolist()
        mixed = decision.action.dtype == object
        added = [pl.Series("prediction", list(map(str, actions)) if mixed else actions)]
        added += [pl.Series(f"p_{label}", p) for label, p in zip(model.classes, posterior.T)]
        if explain:
            added += _reason_columns(model, table, cells, posterior, decision, explain)
    if clashing := [column.name for column in added if column.name in keep]:
        raise MinriskError(
            f"The output has its own column {listed(clashing)}. Rename the kept one."
        )
    result = pl.DataFrame(columns + added)
    if output:
        write_file(result, output)
        notice(f"Wrote {result.height:,} decisions to {output}.")
    if as_json:
        content = {"output": str(output)} if output else {"predictions": result.to_dicts()}
        show_json({"rows": result.height, "classes": model.classes} | content)
    elif not output:
        write_csv(result, sys.stdout.buffer)


def _reason_columns(
    model: "Model",
    table: "Table",
    cells: "pl.DataFrame",
    posterior: "Floats",
    decision: "Decision",
    count: int,
) -> list["pl.Series"]:
    """Reasons for the decided class, or the likeliest if none was, against its nearest rival."""
    import numpy as np
    import polars as pl

    from minrisk.models.reasons import reasons
    from minrisk.tables.levels import label_of
    from minrisk.tables.values import as_text

    chosen = posterior.argmax(axis=1)
    for position, label in enumerate(model.classes):
        chosen[decision.action == label] = position
    rival = np.where(np.arange(len(model.classes)) == chosen[:, None], -1, posterior).argmax(axis=1)
    written = {j: as_text(cells.get_column(model.plan.name_of(j))) for j in model.plan.used_columns}

    def cell(row: int, column: int) -> str | None:
        value = written[column][row]
        return None if value is None or value != value else label_of(value)

    rows = reasons(model, table, chosen, rival, count, cell)
    return [
        pl.Series(f"reason_{k + 1}", [row[k] if k < len(row) else None for row in rows], pl.String)
        for k in range(count)
    ]
