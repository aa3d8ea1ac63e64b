"""`minrisk update` and `minrisk merge`: more rows for a saved model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.base.errors import MinriskError
from minrisk.base.files.outputs import check_model_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, files_argument, flag, table_command
from minrisk.cli.printing import listener, show

if TYPE_CHECKING:
    from minrisk.predictor.predictor import Predictor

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
    from minrisk.predictor.storage.model_file import load, save
    from minrisk.predictor.update import updated

    if flags["empty_copy"] and not output:
        raise MinriskError("--empty-copy would discard what MODEL has learnt. Give -o a new file.")
    output, original = output or model_file, model_file if flags["empty_copy"] else None
    is_in_place = output == model_file  # then loading it says best what is wrong with it
    inputs = shared.input_files(files)
    check_model_output(output, original, *inputs, force=force or is_in_place)
    with locked(output):  # or another update's rows could be lost
        predictor = updated(load(model_file), files, listener=listener(), **flags)
        save(predictor, output, force=force)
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
    from minrisk.predictor.storage.model_file import load, save
    from minrisk.predictor.update import merged

    if len({path.resolve() for path in models}) < max(len(models), 2):
        raise MinriskError("Give two or more models, each once: its rows would count twice.")
    check_model_output(output, *models, force=force)
    every = {str(path): load(path) for path in models}
    predictor = merged(every, listener().notify, accept_repeats=accept_repeats)
    save(predictor, output, force=force)
    _show(predictor, output, as_json)


def _show(predictor: "Predictor", output: Path, as_json: bool) -> None:
    model = predictor.model
    rows = float(model.summary.totals.sum())
    result = {"output": str(output), "rows": rows, "classes": model.classes}
    words = f"Saved {output}, which has now counted {rows:,.0f} rows."
    show(result | {"refit_reason": model.refit_reason}, as_json, words)
