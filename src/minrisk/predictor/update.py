"""Add rows to a fitted model, and merge the models of different rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from minrisk.base.errors import MinriskError, listed
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.first_pass import stream_for_model
from minrisk.data.reading.formats.frame import FRAME_NAME
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Label, sorted_classes
from minrisk.data.tables.levels import spelling_matcher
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
    refuse_own_repeats,
    refuse_shared_rows,
)
from minrisk.predictor.monitoring.other_units import UnitCheck, other_units, refuse_other_units
from minrisk.predictor.predicting.scoring import open_rows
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
    """Return the predictor with the rows counted. `Predictor.update` describes the arguments."""
    model = predictor.model.native("update")
    if predictor.history:
        raise MinriskError(
            "A model of an event log is not updated. Train it on the whole log again."
        )
    target = target or predictor.target
    if not target:
        raise refusal("The model does not know its column of labels. Give {--target}.")
    if empty_copy:
        model = fitting.emptied(model)
    notify = listener.notify
    cells, wanted, _ = open_rows(predictor, data, dialect, notify, every_row=False, target=target)
    target = cells.find(target, "to take as the target")
    relations = _relations(predictor.reading, cells)
    options = _options(model, predictor.reading, relations, notify)
    units = UnitCheck(predictor, cells, accepts=accept_units)
    of_one_file = units.judge_ahead() if len(cells.files) > 1 else []
    with listener.running("Updating", cells, 2, scheduler) as runner:
        found = stream_for_model(cells, target, wanted, model.classes, runner, relations)
        _check_new_classes(predictor, found.classes)
        stream = WatchedStream(
            **vars(found.stream),
            watch=BatchSummariser.of(predictor),
            merge_watched=BatchSummary.merge,
        )
        grown = fitting.update(model, InParts(stream), options)
    summary = stream.watched[-1]
    ledger = predictor.ledger
    rescaled = other_units(predictor, summary.sizes, stream.notices)
    if not accept_units:
        refuse_other_units(rescaled)
    source = "the table" if cells.name == FRAME_NAME else cells.name
    if not accept_repeats:
        refuse_own_repeats(ledger, summary.scan, source)
    # An empty copy counts nothing twice yet. Its batch notes the overlap for a later merge.
    batch = new_batch(ledger, summary.scan, source, accept_repeats=accept_repeats or empty_copy)
    if empty_copy:
        ledger = ledger.emptied()
        predictor = predictor.with_observed(None)
    ledger = ledger.extended(grown, [batch], summary.sizes)
    for notice in dict.fromkeys([*stream.notices, *(rescaled or of_one_file)]):
        notify(notice)
    _notify_new_classes(predictor, grown.classes, notify)
    predictor = replace(predictor, target=predictor.target or target, stored_ledger=ledger)
    return _with_model(predictor, grown, listener)


def _relations(rules: ReadingRules | None, cells: Cells) -> Relations:
    """Return training's column of weights, and its column of groups if the new rows have that."""
    if rules is None:
        return Relations()
    find = spelling_matcher(dict(zip(cells.columns, cells.columns)))
    return Relations(
        group=find(rules.group) if rules.group else None,
        weight=rules.weight,
        mean_weight=rules.mean_weight,
        allows_group_gaps=True,
    )


def _options(
    model: Model, rules: ReadingRules | None, relations: Relations, notify: Notify
) -> Options:
    """Return the model's options, by which the rows of one group count once as in training."""
    options = Options.of(model)
    if rules is None or rules.group is None:
        return options
    if relations.group is None:
        if {"categorical", "text"} & set(model.plan.kinds):
            notify(Notice("groups-unknown", rules.group))
        return replace(options, people_are_known=False)
    names = model.plan.keys
    id_column = names.index(rules.group) if rules.group in names else None
    return replace(options, related=Relatedness(id_column))


def merged(
    predictors: Sequence[Predictor], listener: Listener, *, accept_repeats: bool
) -> Predictor:
    """Return the predictor of all their rows."""
    if not all(isinstance(predictor, Predictor) for predictor in predictors):
        raise MinriskError("A predictor merges with another Predictor. Give one of other rows.")
    models = [predictor.model.native("update") for predictor in predictors]
    if len({id(predictor) for predictor in predictors}) < len(predictors):
        raise MinriskError("Give two or more models, each once: its rows would count twice.")
    named = dict(zip(_names_of(predictors), predictors))
    (first_name, first), *others = named.items()
    for name, other in others:
        if _task_of(other) != _task_of(first):
            raise refusal(
                "{name} has another target, other costs or another threshold than {first}. Make "
                "it by updating that with {--empty-copy}.",
                name=name,
                first=first_name,
            )
    model = reduce(fitting.merge, models)
    if not accept_repeats:
        refuse_shared_rows({name: predictor.ledger for name, predictor in named.items()})
    ledger = first.ledger
    for _, other in others:
        ledger = ledger.extended(model, other.ledger.batches, other.ledger.histograms())
    # The result starts from any predictor with a promise, so that its withdrawal gives a notice.
    promising = (each for each in predictors if each.cutoff and each.cutoff.promise)
    observed = next((each.observed for each in predictors if each.observed), None)
    result = replace(next(promising, first), stored_ledger=ledger).with_observed(observed)
    return _with_model(result, model, listener)


def _names_of(predictors: Sequence[Predictor]) -> list[str]:
    """Return what messages call each predictor: its file, or else its number."""
    paths = [predictor.loaded_from for predictor in predictors]
    return [
        path if path and paths.count(path) == 1 else f"Model {number}"
        for number, path in enumerate(paths, 1)
    ]


def _task_of(predictor: Predictor) -> object:
    """Return what predictors must agree in to be merged: the target and the decision rule."""
    cutoff = predictor.cutoff
    threshold = (cutoff.positive, cutoff.threshold) if cutoff else None
    return predictor.target, predictor.costs, threshold


def _with_model(predictor: Predictor, model: Model, listener: Listener) -> Predictor:
    """Return the predictor with a changed model, for which no promise or test holds any more."""
    rule = predictor.rule
    if isinstance(rule, Cutoff) and rule.promise:
        listener.notify(Notice("promise-withdrawn", promise=rule.promise))
        rule = Cutoff(rule.positive, rule.threshold)
    if model.refit_reason:
        listener.notify(Notice("refit-due", reason=model.refit_reason))
    notices = tuple(listener.heard)
    return replace(
        predictor, model=model, rule=rule, notices=notices, training=None, loaded_from=None
    )


def _check_new_classes(predictor: Predictor, classes: tuple[Label, ...]) -> None:
    """Refuse new classes that the model cannot take, before any row is counted."""
    known = predictor.classes
    new = [label for label in classes if label not in known]
    if not new:
        return
    priors = predictor.model.settings.priors
    obstacle = None
    if any(_type_name(label) != _type_name(known[0]) for label in new):
        obstacle = f"its classes, {listed(known)}, are {_type_name(known[0])}"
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


def _notify_new_classes(predictor: Predictor, classes: tuple[Label, ...], notify: Notify) -> None:
    """Tell of the classes that the predictor lacked, and of those that its costs never choose."""
    new = tuple(label for label in classes if label not in predictor.classes)
    if not new:
        return
    notify(Notice("new-classes", classes=new))
    actions = predictor.costs.actions if predictor.costs else None
    if actions and (never_decided := tuple(label for label in new if label not in actions)):
        notify(Notice("never-decided", classes=never_decided))


def _type_name(label: Label) -> str:
    """Return what messages call labels of this one's type."""
    return {bool: "booleans", str: "text"}.get(type(label), "numbers")
