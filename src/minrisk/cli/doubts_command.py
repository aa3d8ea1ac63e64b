"""`minrisk doubts`: list the labels of a file that are most likely wrong."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import minrisk
from minrisk.base.files.file_kinds import DOUBTS
from minrisk.base.files.writing import check_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import listener, notice, show_json

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect


@table_command
@files_argument
@flag("--target COLUMN", "The column of labels, by name or by number from 1.", required=True)
@flag(
    "--top N",
    "How many rows to list.  [default: as many as seem wrong, or up to 50 if that is unclear]",
    click.IntRange(1),
)
@flag(
    "-o --output",
    "A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on standard output]",
    FILE,
)
@flag("--keep COLUMN", "Copy a column to the output.", multiple=True)
@flag("--explain N", "How many reasons to give for each row.", click.IntRange(0, 1000), default=3)
@flag(
    "--group COLUMN",
    "Each row's group, such as its customer. No row is judged by its own group.",
)
@flag("--independent", "Treat the rows as independent, whatever the data suggests.", is_flag=True)
@shared.kind_option
@shared.seed_option
@shared.force_option
@shared.json_option
def doubts(
    files: tuple[Path, ...],
    target: str,
    output: Path | None,
    dialect: "Dialect",
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """List the labels in FILE that are most likely wrong.

    Each comes with a suggested label and its reasons, from a model that saw neither the row nor its
    group. A note estimates how many labels are wrong in all. FILE is not changed.

    \b
    Example:
      minrisk doubts tickets.csv --target team --keep ticket_id -o check.xlsx
    """
    from minrisk.output.export.table_file import write_csv, write_file, writer_for
    from minrisk.predictor.listener import reporting_to

    if str(output) == "-":
        output = None
    check_output(output, DOUBTS, *shared.input_files(files), force=force)
    if output:
        writer_for(output)  # This refuses a format that cannot be written.
    with reporting_to(listener()):
        found = minrisk.check_labels(files, target, **flags, **asdict(dialect))
    doubted = found.doubts
    content: dict[str, object] = {"doubts": doubted.to_dicts()}
    if output:
        write_file([doubted], output, DOUBTS, {"probability": "0.0%"}, force=force)
        notice(f"Wrote {doubted.height:,} rows to {output}.")
        content = {"output": str(output)}
    elif not as_json:
        write_csv([doubted], sys.stdout.buffer)
    notice(found)
    if doubted.is_empty():
        notice("To list the most doubtful labels all the same, give --top.")
    if as_json:
        totals = {
            "labelled": found.labelled,
            "estimated": found.estimated,
            "disputed": found.disputed,
            "may_be_many_more": found.may_be_many_more,
        }
        show_json({"rows": doubted.height, **totals, **content})
