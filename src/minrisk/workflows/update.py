"""Update and merge: more rows for a fitted model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from minrisk.decisions.costs import actions_of
from minrisk.decisions.rule import Cutoff
from minrisk.errors import MinriskError, listed
from minrisk.models.model import Model
from minrisk.notices import Notice, Notify
from minrisk.reading.dialect import Dialect
from minrisk.reading.first_pass import stream_for_model
from minrisk.reading.relations import Relations
from minrisk.storage.model_file import Saved
from minrisk.tables.labels import Label, sorted_classes
from minrisk.training import fitting
from minrisk.training.fitting import Options
from minrisk.training.streaming import update_stream
from minrisk.wording import refusal
from minrisk.workflows.listener import Listener
from minrisk.workflows.predict import open_rows


def updated(
    saved: Saved,
    data: object,
    dialect: Dialect,
    listener: Listener,
    *,
    target: str | None,
    empty_copy: bool,
    scheduler: str | None,
) -> Saved:
    """`Predictor.update` describes the arguments."""
    if not (target := target or saved.target):
        raise refusal("The model does not know its column of labels. Give {--target}.")
    model, notify = fitting.emptied(saved.model) if empty_copy else saved.model, listener.notify
    cells, wanted, _ = open_rows(saved, data, dialect, notify, every_row=False)
    target = cells.find(target, "to take as the target")
    rules = saved.reading
    relations = Relations(None, None, rules.weight, rules.mean_weight) if rules else Relations()
    with listener.running("Updating", cells, 2, scheduler) as runner:
        found = stream_for_model(cells, target, wanted, model.classes, runner, relations)
        _admit(saved, found.classes)
        grown = update_stream(model, found.stream, Options.of(model))
    for notice in found.stream.notices:
        notify(notice)
    if new := tuple(label for label in grown.classes if label not in model.classes):
        notify(Notice("new-classes", classes=new))
        actions = saved.costs.actions if saved.costs else None
        if actions and (never := tuple(label for label in new if label not in actions)):
            notify(Notice("never-decided", classes=never))
    return _changed(replace(saved, target=saved.target or target), grown, notify)


def merged(every: Mapping[str, Saved], notify: Notify) -> Saved:
    """The model of all their rows. Messages call each by its key."""
    (first_name, first), *others = every.items()
    for name, other in others:
        if _rule(other) != _rule(first):
            raise refusal(
                "{name} has another target, other costs or another threshold than {first}. Make "
                "it by updating that with {--empty-copy}.",
                name=name,
                first=first_name,
            )
    model = reduce(fitting.merge, (saved.model for saved in every.values()))
    promised = next((s for s in every.values() if s.cutoff and s.cutoff.promise), first)
    return _changed(promised, model, notify)


def _changed(saved: Saved, model: Model, notify: Notify) -> Saved:
    if (cutoff := saved.cutoff) and cutoff.promise:
        notify(Notice("promise-withdrawn", promise=cutoff.promise))
        saved = replace(saved, rule=Cutoff(cutoff.positive, cutoff.threshold))
    if model.refit_reason:
        notify(Notice("refit-due", reason=model.refit_reason))
    return replace(saved, model=model)


def _admit(saved: Saved, classes: tuple[Label, ...]) -> None:
    """Refuse new classes that the model cannot take, before any row is counted."""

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
            actions_of(saved.costs, sorted_classes({*known, *new}))
        except MinriskError:
            obstacle = "its costs do not cover them"
    if obstacle:
        raise MinriskError(
            f"The model cannot take the new labels {listed(new)}: {obstacle}. Correct or leave "
            "out those rows, or train on all rows."
        )


def _sort_of(label: Label) -> str:
    return {bool: "booleans", str: "text"}.get(type(label), "numbers")


def _rule(saved: Saved) -> object:
    cutoff = saved.cutoff and (saved.cutoff.positive, saved.cutoff.threshold)
    return saved.target, saved.costs, cutoff
