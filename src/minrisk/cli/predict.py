"""`minrisk predict`: a decision for each row of a file."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.cli import options as shared
from minrisk.cli.output import notice, progress, show_json
from minrisk.cli.reading import files_argument, table_command
from minrisk.errors import MinriskError, listed

if TYPE_CHECKING:
    import polars as pl

    from minrisk.tables.files.dialect import Dialect


@table_command
@click.argument("model_file", metavar="MODEL", type=shared.FILE)
@files_argument
@click.option(
    "-o",
    "--output",
    type=shared.FILE,
    help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on standard output]",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column to the output.")
@click.option(
    "--explain",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="N",
    help="Add each row's N strongest reasons.",
)
@click.option(
    "--only",
    metavar="PREDICTION",
    help="List only the rows with this prediction, the likeliest of that class first.",
)
@shared.prior_option
@shared.json_option
def predict(
    model_file: Path,
    files: tuple[Path, ...],
    output: Path | None,
    keep: tuple[str, ...],
    explain: int,
    only: str | None,
    priors: tuple[tuple[str, float], ...],
    dialect: "Dialect",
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

    from minrisk.cli.predictions import only_action, prediction_columns, ranked
    from minrisk.cli.saved_model import open_rows
    from minrisk.models.unseen import Unseen
    from minrisk.storage.model_file import load
    from minrisk.tables.files.write import write_csv, write_file, writer_for
    from minrisk.tables.stream import Notices

    output = None if str(output) == "-" else output
    shared.check_output(output, model_file, *shared.input_files(files))
    if output:
        writer_for(output)
    saved = load(model_file)
    if priors and saved.cutoff:
        raise MinriskError(
            "The model's threshold was set for training's class mix. Leave --prior out."
        )
    live_priors, unseen = shared.given_priors(priors, saved.model.classes), Unseen(saved.model)
    action = None if only is None else only_action(saved, only)
    cells, wanted, own_names = open_rows(saved, files, dialect, every_row=True)
    kept, rows = list(dict.fromkeys(cells.find(name, "to keep") for name in keep)), 0

    def results() -> Iterator["pl.DataFrame"]:
        nonlocal rows
        for chunk in decided() if action is None else ranked(decided(), action):
            rows += chunk.height
            yield chunk

    def decided() -> Iterator["pl.DataFrame"]:
        notices = Notices()
        with progress(
            "Predicting", len(cells.parts), shown=bool(output) or not sys.stdout.isatty()
        ) as advance:
            for chunk in cells.chunks(text={*kept, *wanted.text}):
                table = wanted.table_of(chunk, replace(cells.reader, notify=notices.add))
                unseen.count(table)
                added = prediction_columns(saved, table, chunk, live_priors, explain)
                copied = [chunk[name].alias(own_names.get(name, name)) for name in kept]
                if clashing := {c.name for c in added} & {c.name for c in copied}:
                    raise MinriskError(
                        f"The output has its own column {listed(clashing)}. Rename the kept one."
                    )
                yield pl.DataFrame(copied + added)
                advance()
        for message in (*notices.messages(), *unseen.notices()):
            notice(message)

    if output:
        write_file(results(), output)
        notice(f"Wrote {rows:,} decisions to {output}.")
    if as_json:
        listing = [] if output else [row for chunk in results() for row in chunk.to_dicts()]
        content = {"output": str(output)} if output else {"predictions": listing}
        show_json({"rows": rows, "classes": saved.model.classes} | content)
    elif not output:
        write_csv(results(), sys.stdout.buffer)
