"""`minrisk history`: write the table that is made of an event log."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import minrisk
from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import HISTORY_TABLE
from minrisk.base.files.writing import check_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import notice, reporting

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect


@table_command
@files_argument
@shared.history_options
@flag("--horizon DURATION", "How far to look ahead, such as 90d, 12w or 6mo.")
@flag("--model MODEL", "Make the columns that this model takes, for the end of the log.", FILE)
@shared.as_of_option
@shared.kind_option
@flag(
    "-o --output",
    "A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on standard output]",
    FILE,
)
@shared.force_option
def history(
    files: tuple[Path, ...],
    model: Path | None,
    join: Path | None,
    as_of: str | None,
    kinds: dict[str, str],
    output: Path | None,
    force: bool,
    dialect: "Dialect",
    **flags: Any,
) -> None:
    """Turn the event log in FILE into a table, with a row for each active entity at each cut-off.

    The features come from the events before the cut-off, and the outcome from those after it. With
    --as-of or --model, the table has the rows of one day, to be decided.

    \b
    Example:
      minrisk history orders.csv --who customer_id --when date --horizon 90d -o table.csv
      minrisk history orders.csv --model orders.minrisk -o today.csv
    """
    from minrisk.data.history.periods import in_words
    from minrisk.output.export.table_file import write_csv, write_file, writer_for

    if str(output) == "-":
        output = None
    inputs = shared.input_files([*files, *filter(None, [join])])
    check_output(output, HISTORY_TABLE, model, *inputs, force=force)
    if output:
        writer_for(output)  # This refuses a format that cannot be written.
    if model and (kinds or any(flags.values())):
        raise MinriskError("--model settles the features. Give only --join and --as-of with it.")
    with reporting():
        if model:
            predictor = minrisk.Predictor.load(model)
            table = predictor.history_table(files, join=join, as_of=as_of, **asdict(dialect))
        elif asked := shared.history_from(flags):
            table = asked.table(files, join=join, as_of=as_of, kinds=kinds, **asdict(dialect))
            active = in_words(asked.active)
            notice(f"An entity has a row if it had an event in the {active} before the cut-off.")
        else:
            raise MinriskError("Give --who, --when and --horizon, or else --model.")
    if output:
        write_file([table], output, HISTORY_TABLE, force=force)
        notice(f"Wrote {table.height:,} rows and {table.width:,} columns to {output}.")
    else:
        write_csv([table], sys.stdout.buffer)
