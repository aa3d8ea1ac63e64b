"""`minrisk sample`: choose the rows of a file that are worth a person's time to label."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import minrisk
from minrisk.base.errors import MinriskError
from minrisk.base.files.writing import check_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import notice, reporting, show_json

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect


@table_command
@files_argument
@flag("--score COLUMN", "The classifier's scores, higher for the positive class.")
@flag("--predicted COLUMN", "The classifier's decisions, if it has no scores.")
@flag("--rows N", "How many rows to label.", click.IntRange(1), default=400)
@flag(
    "--threshold", "Scores of at least this are flagged.  [default: 0.5, for probabilities]", float
)
@flag("--lower-is-positive", "Lower scores mean the positive class.", is_flag=True)
@flag("-o --output", "A .csv, .tsv, .xlsx, .parquet or .jsonl file.", FILE, required=True)
@shared.seed_option
@shared.force_option
@shared.json_option
def sample(
    files: tuple[Path, ...],
    output: Path,
    dialect: "Dialect",
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Choose the rows of FILE whose labels say most about its classifier.

    FILE holds a classifier's scores or decisions. The output is a sheet with an empty column
    `label`. Fill that in from the top, and `evaluate` estimates the classifier's precision and
    recall on all of FILE.

    \b
    Example:
      minrisk sample scored.csv --score p_spam --rows 400 -o todo.xlsx
      minrisk evaluate todo.xlsx --truth label --score p_spam
    """
    from minrisk.output.export.label_sheet import BLANK_SHEET, write_label_sheet
    from minrisk.output.export.table_file import writer_for

    if str(output) == "-":
        raise MinriskError("The sheet is to be filled in and saved. Name a file with -o.")
    check_output(output, BLANK_SHEET, *shared.input_files(files), force=force)
    writer_for(output)  # This refuses a format that cannot be written.
    with reporting():
        picked = minrisk.sample_to_label(files, **flags, **asdict(dialect))
        label_column = write_label_sheet(picked, output, force=force)
    judged = "predicted" if flags["score"] is None else "score"
    command = ["minrisk", "evaluate", str(output), "--truth", label_column]
    command += [f"--{judged}", flags[judged]]
    if flags["lower_is_positive"]:
        command.append("--lower-is-positive")
    answers = "each row's true class"
    if flags["score"] is not None:
        answers = (
            "yes if the row truly has the class that the score looks for, and no if it does not, "
            "whatever its score"
        )
    notice(
        f"Wrote {picked.height:,} rows to {output}. Fill in the column {label_column} from the "
        f"top, with {answers}. Keep the two columns after it. Then run: {shlex.join(command)}"
    )
    if as_json:
        show_json({"rows": picked.height, "output": str(output), "label_column": label_column})
