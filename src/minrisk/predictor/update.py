"""Update and merge: more rows for a fitted model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from minrisk.base.errors import MinriskError, listed
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.first_pass import stream_for_model
from minrisk.data.reading.relations import Relations
from minrisk.data.tables.labels import Label, sorted_classes
from minrisk.data.tables.stream import WatchedStream
from minrisk.decisions.costs import actions_of
from minrisk.decisions.rule import Cutoff
from minrisk.models.fitting import fit as fitting
from minrisk.models.fitting.fit import InParts, Options
from minrisk.models.model import Model
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.ledger import (
    BatchSummariser,
    BatchSummary,
    new_batch,
    refuse_shared_rows,
)
from minrisk.predictor.monitoring.other_units import other_units, refuse_other_units
from minrisk.predictor.predict import open_rows
from minrisk.predictor.predictor import Predictor


def updated(
    predictor: Predictor,
    data: object,
    dialect: Dialect,
    listener: Listener,
    *,
    target: str | None,
    empty_copy: bool,
    scheduler: str | None,
    accept_units: bool,
    accept_repeats: bool,
) -> Predictor:
    """`Predictor.update` describes the arguments."""
    if not (target := target or predictor.target):
        raise refusal("The model does not know its column of labels. Give {--target}.")
    model, notify = (
        fitting.emptied(predictor.model) if empty_copy else predictor.model,
        listener.notify,
    )
    cells, wanted, _ = open_rows(predictor, data, dialect, notify, every_row=False)
    target = cells.find(target, "to take as the target")
    rules = predictor.reading
    relations = Relations(None, None, rules.weight, rules.mean_weight) if rules else Relations()
    with listener.running("Updating", cells, 2, scheduler) as runner:
        found = stream_for_model(cells, target, wanted, model.classes, runner, relations)
        _admit(predictor, found.classes)
        stream = WatchedStream(
            **vars(found.stream),
            watch=BatchSummariser.of(predictor),
            merge_watched=BatchSummary.merge,
        )
        grown = fitting.update(model, InParts(stream), Options.of(model))
    survey, ledger = stream.watched[-1], predictor.counted
    rescaled = other_units(predictor, survey.sizes, stream.notices)
    if not accept_units:
        refuse_other_units(rescaled)
    # An empty copy counts nothing twice yet. Its batch notes the overlap for a later merge.
    batch = new_batch(ledger, survey.scan, cells.name, accept_repeats=accept_repeats or empty_copy)
    ledger = (ledger.emptied() if empty_copy else ledger).extended(grown, [batch], survey.sizes)
    for notice in dict.fromkeys([*stream.notices, *rescaled]):
        notify(notice)
    if new := tuple(label for label in grown.classes if label not in model.classes):
        notify(Notice("new-classes", classes=new))
        actions = predictor.costs.actions if predictor.costs else None
        if actions and (never := tuple(label for label in new if label not in actions)):
            notify(Notice("never-decided", classes=never))
    return _changed(
        replace(predictor, target=predictor.target or target, ledger=ledger), grown, notify
    )


def merged(every: Mapping[str, Predictor], notify: Notify, *, accept_repeats: bool) -> Predictor:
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
    model = reduce(fitting.merge, (predictor.model for predictor in every.values()))
    if not accept_repeats:
        refuse_shared_rows({name: predictor.counted for name, predictor in every.items()})
    ledger = first.counted
    for _, other in others:
        ledger = ledger.extended(model, other.counted.batches, other.counted.histograms())
    promised = next((s for s in every.values() if s.cutoff and s.cutoff.promise), first)
    return _changed(replace(promised, ledger=ledger), model, notify)


def _changed(predictor: Predictor, model: Model, notify: Notify) -> Predictor:
    if (cutoff := predictor.cutoff) and cutoff.promise:
        notify(Notice("promise-withdrawn", promise=cutoff.promise))
        predictor = replace(predictor, rule=Cutoff(cutoff.positive, cutoff.threshold))
    if model.refit_reason:
        notify(Notice("refit-due", reason=model.refit_reason))
    return replace(predictor, model=model)


def _admit(predictor: Predictor, classes: tuple[Label, ...]) -> None:
    """Refuse new classes that the model cannot take, before any row is counted."""

    known, priors = predictor.model.classes, predictor.model.settings.priors
    if not (new := [label for label in classes if label not in known]):
        return
    obstacle = None
    if any(_sort_of(label) != _sort_of(known[0]) for label in new):
        obstacle = f"its classes, {listed(known)}, are {_sort_of(known[0])}"
    elif priors and not dict(priors).keys() >= set(new):
        obstacle = "its priors give them no share"
    elif predictor.costs:
        try:
            actions_of(predictor.costs, sorted_classes({*known, *new}))
        except MinriskError:
            obstacle = "its costs do not cover them"
    if obstacle:
        raise MinriskError(
            f"The model cannot take the new labels {listed(new)}: {obstacle}. Correct or leave "
            "out those rows, or train on all rows."
        )


def _sort_of(label: Label) -> str:
    return {bool: "booleans", str: "text"}.get(type(label), "numbers")


def _rule(predictor: Predictor) -> object:
    cutoff = predictor.cutoff and (predictor.cutoff.positive, predictor.cutoff.threshold)
    return predictor.target, predictor.costs, cutoff
