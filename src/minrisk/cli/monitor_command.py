"""`minrisk monitor`: new rows against a model's training."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import minrisk
from minrisk.base.files.writing import check_report
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, report_option, table_command
from minrisk.cli.printing import notice, reporting, say, say_wrapped, show_json, show_sections

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect


@table_command
@click.argument("model_file", metavar="MODEL", type=FILE)
@files_argument
@flag("--time COLUMN", "Also check the rows period by period, by this column of dates or numbers.")
@flag(
    "--fail-on-drift", "Exit with 1 if a column has drifted, in all rows or a period.", is_flag=True
)
@shared.as_of_option
@shared.join_option
@report_option
@shared.json_option
def monitor(
    model_file: Path,
    files: tuple[Path, ...],
    time: str | None,
    as_of: str | None,
    join: Path | None,
    fail_on_drift: bool,
    report: Path | None,
    force: bool,
    dialect: "Dialect",
    as_json: bool,
) -> None:
    """Say which columns of FILE have drifted, and how good MODEL's decisions on it are.

    Without labels, the figures are estimated from the probabilities. They are also measured if FILE
    has the target column, or is an event log that continues for a whole horizon after --as-of.

    \b
    Example:
      minrisk monitor loans.minrisk applications.csv --report drift.html
    """
    from minrisk.output.report.monitoring_text import monitoring_sections, monitoring_sentences

    inputs = shared.input_files([*files, *filter(None, [join])])
    check_report(report, model_file, *inputs, force=force)
    with reporting():
        predictor = minrisk.Predictor.load(model_file)
        found = predictor.monitor(files, time=time, as_of=as_of, join=join, **asdict(dialect))
    if report:
        found.to_html(report, force=force)
        notice(f"Wrote the report to {report}.")
    if as_json:
        show_json(found.to_dict())
    else:
        say(f"{found.source}: {found.rows:,} rows", bold=True)
        say_wrapped(*monitoring_sentences(found))
        show_sections(monitoring_sections(found))
    if fail_on_drift and found.has_drift:
        sys.exit(1)
