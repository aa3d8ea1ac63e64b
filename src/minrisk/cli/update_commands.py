"""`minrisk update` and `minrisk merge`: more rows for a saved model."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import minrisk
from minrisk.base.errors import MinriskError
from minrisk.base.files.writing import check_model_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import reporting, show

if TYPE_CHECKING:
    from minrisk.data.reading.dialect import Dialect

_repeats_option = flag(
    "--accept-repeats", "Count rows even if they equal ones that were counted before.", is_flag=True
)


@table_command
@click.argument("model_file", metavar="MODEL", type=FILE)
@files_argument
@flag("-o --output", "The new model file.  [default: MODEL]", FILE)
@flag("--target COLUMN", "The column of labels.  [default: as in training]")
@flag(
    "--empty-copy",
    "Count only FILE's rows, under MODEL's plan, for a later merge. Needs -o.",
    is_flag=True,
)
@shared.units_option
@_repeats_option
@shared.scheduler_option
@shared.force_option
@shared.json_option
def update(
    model_file: Path,
    files: tuple[Path, ...],
    output: Path | None,
    empty_copy: bool,
    dialect: "Dialect",
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Add the rows of FILE to MODEL. Its bins, weights and decision rule stay as they are.

    \b
    Example:
      minrisk update loans.minrisk june.csv
    """
    from minrisk.base.files.writing import locked

    if empty_copy and not output:
        raise MinriskError("--empty-copy would discard what MODEL has learnt. Give -o a new file.")
    output = output or model_file
    inputs = shared.input_files(files)
    if empty_copy:
        inputs.append(model_file)
    is_in_place = output == model_file  # Loading it then says best what is wrong with it.
    check_model_output(output, *inputs, force=force or is_in_place)
    with locked(output), reporting():  # Without the lock, another update's rows could be lost.
        predictor = minrisk.Predictor.load(model_file)
        predictor = predictor.update(files, empty_copy=empty_copy, **flags, **asdict(dialect))
        predictor.save(output, force=force)
    _show(predictor, output, as_json)


@click.command()
@click.argument("models", metavar="MODEL...", type=FILE, nargs=-1, required=True)
@flag("-o --output", "The new model file.", FILE, required=True)
@_repeats_option
@shared.force_option
@shared.json_option
def merge(
    models: tuple[Path, ...], output: Path, accept_repeats: bool, force: bool, as_json: bool
) -> None:
    """Join models of different rows into the model of all rows.

    They need the same plan, which `minrisk update --empty-copy` ensures.

    \b
    Example:
      minrisk update north.minrisk south.csv --empty-copy -o south.minrisk
      minrisk merge north.minrisk south.minrisk -o all.minrisk
    """
    if len(models) < 2:
        raise MinriskError("There is only one MODEL. Give two or more models to merge.")
    check_model_output(output, *models, force=force)
    first, *others = (minrisk.Predictor.load(path) for path in models)
    with reporting():
        predictor = first.merge(*others, accept_repeats=accept_repeats)
    predictor.save(output, force=force)
    _show(predictor, output, as_json)


def _show(predictor: "minrisk.Predictor", output: Path, as_json: bool) -> None:
    """Print where the model went, and how many rows it has counted."""
    rows = float(predictor.model.summary.totals.sum())
    refit_reason = predictor.model.refit_reason
    result = {
        "output": str(output),
        "rows": rows,
        "classes": predictor.classes,
        "refit_reason": str(refit_reason) if refit_reason else None,
    }
    show(result, as_json, f"Saved {output}, which has now counted {round(rows):,} rows.")
