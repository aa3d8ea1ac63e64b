"""`minrisk update` and `minrisk merge`: more rows for a saved model."""

from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.cli import options as shared
from minrisk.cli.output import notice, say, show_json
from minrisk.cli.reading import files_argument, table_command
from minrisk.cli.running import running, scheduler_option
from minrisk.errors import MinriskError, listed

if TYPE_CHECKING:
    from minrisk.storage.model_file import Saved
    from minrisk.tables.files.dialect import Dialect
    from minrisk.tables.labels import Label


@table_command
@click.argument("model_file", metavar="MODEL", type=shared.FILE)
@files_argument
@click.option("-o", "--output", type=shared.FILE, help="The new model file.  [default: MODEL]")
@click.option("--target", metavar="COLUMN", help="The column of labels.  [default: as in training]")
@click.option(
    "--empty-copy",
    is_flag=True,
    help="Count only FILE's rows, under MODEL's plan, for a later merge. Needs -o.",
)
@scheduler_option
@shared.json_option
def update(
    model_file: Path,
    files: tuple[Path, ...],
    output: Path | None,
    target: str | None,
    empty_copy: bool,
    scheduler: str | None,
    dialect: "Dialect",
    as_json: bool,
) -> None:
    """Add the rows of FILE to MODEL. Its bins, weights and decision rule stay as they are.

    \b
    Example:
      minrisk update loans.minrisk june.csv
    """
    from minrisk.cli.saved_model import open_rows
    from minrisk.storage.model_file import load
    from minrisk.tables.survey import survey_for_model
    from minrisk.training.fitting import Options, emptied
    from minrisk.training.streaming import update_stream

    if empty_copy and not output:
        raise MinriskError("--empty-copy would discard what MODEL has learnt. Give -o a new file.")
    shared.check_model_output(
        output or model_file, model_file if empty_copy else None, *shared.input_files(files)
    )
    saved = load(model_file)
    if not (target := target or saved.target):
        raise MinriskError("The model does not know its column of labels. Give --target.")
    model = emptied(saved.model) if empty_copy else saved.model
    cells, wanted, _ = open_rows(saved, files, dialect, every_row=False)
    target = cells.find(target, "to take as the target")
    with running("Updating", cells, 2, scheduler) as runner:
        found = survey_for_model(cells, target, wanted, model.classes, runner)
        _admit(saved, found.classes)
        updated = update_stream(model, found.stream, Options.of(model))
    for message in found.stream.notices.messages():
        notice(message)
    if new := [label for label in updated.classes if label not in model.classes]:
        notice(f"New classes: {listed(new)}.")
        actions = saved.costs.actions if saved.costs else None
        if actions and (never := [label for label in new if label not in actions]):
            notice(
                f"The cost matrix has no action {listed(never)}, so no row is decided as that. "
                "To change it, train on all rows with new --costs."
            )
    _finish(
        replace(saved, model=updated, target=saved.target or target), output or model_file, as_json
    )


@click.command()
@click.argument("models", metavar="MODEL...", type=shared.FILE, nargs=-1, required=True)
@click.option("-o", "--output", type=shared.FILE, required=True, help="The new model file.")
@shared.json_option
def merge(models: tuple[Path, ...], output: Path, as_json: bool) -> None:
    """Join models of different rows into the model of all rows.

    They need the same plan, which `minrisk update --empty-copy` ensures.

    \b
    Example:
      minrisk update north.minrisk south.csv --empty-copy -o south.minrisk
      minrisk merge north.minrisk south.minrisk -o all.minrisk
    """
    from minrisk.storage.model_file import load
    from minrisk.training import fitting

    if len({path.resolve() for path in models}) < max(len(models), 2):
        raise MinriskError("Give two or more models, each once: its rows would count twice.")
    shared.check_model_output(output, *models)
    first, *others = every = [load(path) for path in models]
    for path, other in zip(models[1:], others):
        if _rule(other) != _rule(first):
            raise MinriskError(
                f"{path} has another target, other costs or another threshold than {models[0]}. "
                "Make it with `minrisk update --empty-copy`."
            )
    model = reduce(fitting.merge, (saved.model for saved in every))
    promised = next((s for s in every if s.cutoff and s.cutoff.promise), first)
    _finish(replace(promised, model=model), output, as_json)


def _admit(saved: "Saved", classes: "tuple[Label, ...]") -> None:
    """Refuse new classes that the model cannot take, before any row is counted."""
    from minrisk.tables.labels import sorted_classes

    known, priors = saved.model.classes, saved.model.settings.priors
    if not (new := [label for label in classes if label not in known]):
        return
    obstacle = None
    if any(_sort_of(label) != _sort_of(known[0]) for label in new):
        obstacle = f"its classes, {listed(known)}, are {_sort_of(known[0])}"
    elif priors and not dict(priors).keys() >= set(new):
        obstacle = "its priors give them no share"
    elif saved.costs:
        try:
            saved.costs.matrix(sorted_classes({*known, *new}))
        except MinriskError:
            obstacle = "its costs do not cover them"
    if obstacle:
        raise MinriskError(
            f"The model cannot take the new labels {listed(new)}: {obstacle}. Correct or leave "
            "out those rows, or train on all rows."
        )


def _sort_of(label: "Label") -> str:
    return {bool: "booleans", str: "text"}.get(type(label), "numbers")


def _rule(saved: "Saved") -> object:
    cutoff = saved.cutoff and (saved.cutoff.positive, saved.cutoff.threshold)
    return saved.target, saved.costs, cutoff


def _finish(saved: "Saved", output: Path, as_json: bool) -> None:
    from msgspec.structs import replace as with_fields

    from minrisk.storage.model_file import save

    model, cutoff = saved.model, saved.cutoff
    save(replace(saved, cutoff=cutoff and with_fields(cutoff, promise=None)), output)
    if cutoff and cutoff.promise:
        notice(
            f"The promise of {cutoff.promise} is withdrawn, as it held only for the model that "
            "was tested. The threshold stays; train again for a new promise."
        )
    if model.refit_reason:
        notice(f"A refit is due, as {model.refit_reason}. Train on all rows.")
    rows = float(model.summary.totals.sum())
    if as_json:
        show_json(
            {
                "output": str(output),
                "rows": rows,
                "classes": model.classes,
                "refit_reason": model.refit_reason,
            }
        )
    else:
        say(f"Saved {output}, which has now counted {rows:,.0f} rows.")
