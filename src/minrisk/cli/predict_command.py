"""`minrisk predict`: a decision for each row of a file."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import minrisk
from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import DECISIONS
from minrisk.base.files.writing import check_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import notice, reporting, show, show_json

if TYPE_CHECKING:
    import polars as pl

    from minrisk.data.reading.dialect import Dialect

_TABLE_OPTIONS = ("explain", "only", "top", "borderline", "likeliest", "points")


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
    "--borderline N",
    "List the N rows that are nearest to another decision, which are the ones to label next.",
    click.IntRange(1),
)
@flag(
    "--likeliest N",
    "Give each row's N likeliest classes, in place of a column for every class.",
    click.IntRange(1),
)
@flag("--points", "Add a scorecard's points, and what they add up from.", is_flag=True)
@flag(
    "--show-work",
    "Print one row's calculation, from the prior to the choice, to check it by hand.",
    is_flag=True,
)
@flag("--row N", "The row for --show-work, counting from 1.  [default: 1]", click.IntRange(1))
@shared.as_of_option
@shared.join_option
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
    show_work: bool,
    row: int | None,
    **flags: Any,
) -> None:
    """Decide each row of FILE, and give each class's probability.

    Columns are matched by name. The prediction is the action with the least expected cost, under
    the costs given in training, or follows the threshold set there.

    A model of an event log takes the log, and decides each active entity.

    \b
    Example:
      minrisk predict loans.minrisk applications.csv --keep loan_id --explain 3 -o decisions.csv
      minrisk predict churn.minrisk customers.csv --keep customerID --top 300 -o calls.xlsx
      minrisk predict loans.minrisk applications.csv --show-work --row 12
    """
    from minrisk.output.export.table_file import write_csv, write_file, writer_for

    if str(output) == "-":
        output = None
    if show_work:
        _check_one_calculation(output, flags)
        _show_work(model_file, files, row, dialect, flags, as_json=as_json)
        return
    if row:
        raise MinriskError("--row picks the row for --show-work. Give both, or neither.")
    inputs = shared.input_files([*files, *filter(None, [flags["join"]])])
    check_output(output, DECISIONS, model_file, *inputs, force=force)
    if output:
        writer_for(output)  # This refuses a format that cannot be written.
    predictor = minrisk.Predictor.load(model_file)
    # A progress bar must not mix with rows on the same terminal.
    bars = bool(output) or not sys.stdout.isatty()
    # A file appears only once it is whole, but a pipe passes each batch on.
    is_piped = output.exists() and not output.is_file() if output else not as_json
    with reporting(bars=bars, holds_batches_back=not is_piped):
        batches = _Counted(predictor.predict_batches(files, **flags, **asdict(dialect)))
        content: dict[str, object]
        if output:
            formats = _number_formats(predictor, top=flags["top"], likeliest=flags["likeliest"])
            if flags["borderline"]:
                formats["margin"] = "0.00%"
            write_file(batches, output, DECISIONS, formats, force=force)
            noun = "decision" if batches.rows == 1 else "decisions"
            notice(f"Wrote {batches.rows:,} {noun} to {output}.")
            content = {"output": str(output)}
        elif as_json:
            content = {"predictions": [row for batch in batches for row in batch.to_dicts()]}
        else:
            write_csv(batches, sys.stdout.buffer)
    is_list = flags["only"] is not None or flags["top"] or flags["borderline"]
    if is_list and batches.rows and not flags["keep"] and not predictor.history:
        notice(
            "These rows are selected and sorted, so they do not line up with the input. To tell "
            "which is which, add --keep with a column that identifies a row."
        )
    if as_json:
        show_json({"rows": batches.rows, "classes": predictor.classes, **content})


def _check_one_calculation(output: Path | None, flags: dict[str, Any]) -> None:
    """Refuse the options that shape a table of decisions, which a calculation is not."""
    given = [f"--{name}" for name in _TABLE_OPTIONS if flags[name]]
    if output:
        given.append("--output")
    if given:
        raise MinriskError(
            f"--show-work prints one row's calculation, and no table. Leave {given[0]} out."
        )


def _show_work(
    model_file: Path,
    files: tuple[Path, ...],
    row: int | None,
    dialect: "Dialect",
    flags: dict[str, Any],
    *,
    as_json: bool,
) -> None:
    """Print the calculation of one row, which by default is the first."""
    predictor = minrisk.Predictor.load(model_file)
    options = {name: value for name, value in flags.items() if name not in _TABLE_OPTIONS}
    with reporting():
        work = predictor.show_work(files, row or 1, **options, **asdict(dialect))
    if work.rows > 1 and not row:
        notice(f"This is the first of {work.rows:,} rows. Give --row N for another.")
    show(work.to_dict(), as_json, *str(work).splitlines())


@dataclass
class _Counted:
    """Batches of rows, which are counted as they pass."""

    batches: Iterable["pl.DataFrame"]
    rows: int = 0

    def __iter__(self) -> Iterator["pl.DataFrame"]:
        for batch in self.batches:
            self.rows += batch.height
            yield batch


def _number_formats(
    predictor: "minrisk.Predictor", *, top: int | None, likeliest: int | None
) -> dict[str, str]:
    """Return a workbook's number format for each column of money or of probabilities."""
    from minrisk.decisions.costs import cost_columns

    money = list(cost_columns(predictor.costs))
    if top:
        money.append("gain")
    if likeliest:
        probabilities = [f"probability_{rank + 1}" for rank in range(len(predictor.classes))]
    else:
        probabilities = [f"p_{label}" for label in predictor.classes]
    return dict.fromkeys(money, "#,##0.00") | dict.fromkeys(probabilities, "0.0%")
