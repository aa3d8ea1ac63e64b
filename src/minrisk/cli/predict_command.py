"""`minrisk predict`: a decision for each row of a file."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.base.files.file_kinds import DECISIONS
from minrisk.base.files.outputs import check_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import listener, notice, show_json

if TYPE_CHECKING:
    import polars as pl

    from minrisk.data.reading.dialect import Dialect


@table_command
@click.argument("model_file", metavar="MODEL", type=FILE)
@files_argument
@flag(
    "-o --output",
    "A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on standard output]",
    FILE,
)
@flag("--keep COLUMN", "Copy a column to the output.", multiple=True)
@flag(
    "--explain N",
    "Add each row's N strongest reasons.",
    click.IntRange(0, 1000),
    default=0,
    show_default=False,
)
@flag(
    "--only PREDICTION",
    "List only the rows with this prediction, the likeliest of that class first.",
)
@flag(
    "--top N",
    "List the N rows that gain most from the action of --only, or else from the positive class.",
    click.IntRange(1),
)
@flag(
    "--likeliest N",
    "Give each row's N likeliest classes, in place of a column for every class.",
    click.IntRange(1),
)
@flag("--points", "Add a scorecard's points, and what they add up from.", is_flag=True)
@shared.prior_option
@shared.units_option
@shared.force_option
@shared.json_option
def predict(
    model_file: Path,
    files: tuple[Path, ...],
    output: Path | None,
    dialect: "Dialect",
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Decide each row of FILE, and give each class's probability.

    Columns are matched by name. The prediction is the action with the least expected cost, under
    the costs given in training, or follows the threshold set there.

    \b
    Example:
      minrisk predict loans.minrisk applications.csv --keep loan_id --explain 3 -o decisions.csv
      minrisk predict churn.minrisk customers.csv --keep customerID --top 300 -o calls.xlsx
    """
    from minrisk.output.export.table_file import write_csv, write_file, writer_for
    from minrisk.predictor.frames import ROW
    from minrisk.predictor.predict import Listing, number_formats, predictions
    from minrisk.predictor.storage.model_file import load

    output = None if str(output) == "-" else output
    check_output(output, DECISIONS, model_file, *shared.input_files(files), force=force)
    if output:
        writer_for(output)
    predictor, rows = load(model_file), 0
    heard = listener(bars=bool(output) or not sys.stdout.isatty())
    runs = predictions(predictor, files, dialect, heard, listing := Listing(**flags))

    def results() -> Iterator["pl.DataFrame"]:
        nonlocal rows
        for chunk in runs:
            rows += chunk.height
            yield chunk.drop(ROW)

    if output:
        write_file(results(), output, DECISIONS, number_formats(predictor, listing), force=force)
        notice(f"Wrote {rows:,} decisions to {output}.")
    if as_json:
        decided = [] if output else [row for chunk in results() for row in chunk.to_dicts()]
        content = {"output": str(output)} if output else {"predictions": decided}
        show_json({"rows": rows, "classes": predictor.model.classes} | content)
    elif not output:
        write_csv(results(), sys.stdout.buffer)
