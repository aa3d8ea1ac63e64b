"""`minrisk compare`: should a rival replace the model in use?"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import minrisk
from minrisk.base.errors import MinriskError
from minrisk.base.files.writing import check_report
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, flag, report_option, table_command
from minrisk.cli.printing import notice, reporting, say, show_comparison, show_json

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect


@table_command
@click.argument("model_files", metavar="MODEL MODEL...", type=FILE, nargs=-1, required=True)
@flag(
    "--on FILE",
    "Labelled rows that no model was trained on. Several files are one table.",
    FILE,
    name="files",
    required=True,
    multiple=True,
)
@flag("--target COLUMN", "The column of labels, if it is not named as in training.")
@flag(
    "--group COLUMN",
    "The column that says which rows belong together, such as a customer ID. By default it is "
    "the one from training, or related rows are detected.",
)
@flag("--independent", "Treat the rows as independent, whatever the data suggests.", is_flag=True)
@flag("--by COLUMN", "Count the changed decisions in each segment, such as each region.")
@flag(
    "--confidence C",
    "The confidence of the verdict. A rival that is no better gets 'replace' with a chance of at "
    "most 1 - C.",
    click.FloatRange(0.5, 1, min_open=True, max_open=True),
    default=0.95,
)
@flag(
    "--as-of DATE",
    "For an event log, the day on which to decide.  [default: one horizon before its end]",
)
@shared.join_option
@shared.units_option
@report_option
@shared.json_option
def compare(
    model_files: tuple[Path, ...],
    files: tuple[Path, ...],
    dialect: "Dialect",
    report: Path | None,
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Say whether another MODEL should replace the first.

    Each model decides the same labelled rows by its own rule, and all decisions are priced with the
    first model's costs. If it has no costs, the models are compared by their log loss, which says
    how good their probabilities are. Any promise of a precision or recall is checked too. The rows
    must be new to every model.

    \b
    Example:
      minrisk compare old.minrisk new.minrisk --on march.csv
    """
    from minrisk.output.report.comparison_tables import compared_rows

    inputs = shared.input_files([*files, *filter(None, [flags["join"]])])
    check_report(report, *model_files, *inputs, force=force)
    source = ", ".join(file.name for file in files)
    with reporting():
        models = {name: minrisk.Predictor.load(path) for name, path in _named(model_files).items()}
        found = minrisk.compare_models(models, files, **flags, **asdict(dialect))
    if report:
        found.to_html(report, f"Comparison on {source}", force=force)
        notice(f"Wrote the report to {report}.")
    if as_json:
        show_json(found.to_dict())
    else:
        say(f"{source}: {compared_rows(found)}", bold=True)
        show_comparison(found)


def _named(paths: tuple[Path, ...]) -> dict[str, Path]:
    """Return the files by their names without the suffix, or by their paths if those are alike."""
    resolved = [path.resolve() for path in paths]
    for path, target in zip(paths, resolved):
        if resolved.count(target) > 1:
            raise MinriskError(f"The model {path} is given twice. Give each model once.")
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}
