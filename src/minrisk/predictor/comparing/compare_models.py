"""`compare_models`: let several Predictors decide the same labelled rows, and give the verdict."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify, ignore_notice
from minrisk.data.history.apply_recipe import AsOf
from minrisk.data.history.tables import Sources
from minrisk.data.reading.cells import Cells, no_rows
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import guess_columns
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.reading.relations import Carried, read_groups, read_partial_groups, read_weights
from minrisk.data.reading.targets import note_unlabelled, read_known_labels
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.labels import Label, Labels, label_array
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Strings, Table
from minrisk.decisions.costs import UNDECIDED, Costs, priced_choices, row_amounts
from minrisk.evaluation.comparing.verdict import ModelComparison, Standing, compare_evaluations
from minrisk.evaluation.evaluate_rows import evaluate
from minrisk.evaluation.few_labels.sample_file import meant_labels, strata_in
from minrisk.evaluation.few_labels.sample_sheet import (
    WEIGHT,
    Strata,
    is_label_sheet,
    sample_columns,
)
from minrisk.evaluation.inputs.segments import segments_of
from minrisk.evaluation.intervals.estimate import check_share
from minrisk.evaluation.promise_check import check_promise
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.comparing.log_tables import tables_of_log
from minrisk.predictor.comparing.training_rows import are_new_to, find_training_rows
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.find_design import with_groups_of_table
from minrisk.predictor.design.row_samples import RowSample
from minrisk.predictor.listener import Listener, listening
from minrisk.predictor.monitoring.fingerprint import (
    row_hashes,
)
from minrisk.predictor.predicting.scoring import Decider, Scoring, open_as_given
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import Data, ReadingOptions, dialect_given, name_given


def compare_models(
    models: Mapping[str, Predictor],
    labelled: Data,
    *,
    target: str | None = None,
    group: str | None = None,
    independent: bool = False,
    by: str | None = None,
    confidence: float = 0.95,
    accept_units: bool = False,
    as_of: AsOf = None,
    join: Data | None = None,
    **reading: Unpack[ReadingOptions],
) -> ModelComparison:
    """Say whether a rival should replace the first model, by their results on the same rows.

    Each model decides by its own rule, and all are charged the first one's costs. Without costs,
    they are compared by their log loss. Rows that a model was trained on are left out, or the
    table is refused. Each notice is a warning.

    Args:
        models: Two or more Predictors by name. The first is the one in use.
        labelled: As `data` for `train`, with the target and each model's columns. For models
            of an event log, it can be the log.
        target: The column of labels, if it is not named as in training.
        group: The column that says which rows belong together. By default it is the one from
            training, or related rows are detected as in `train`.
        independent: Treat the rows as independent, whatever training or the data suggests.
        by: The column in whose segments the changed decisions are counted. By default, the one or
            two columns in which they are most concentrated.
        confidence: A rival that is no better gets "replace" in at most 1 - confidence of samples.
        accept_units: As for `Predictor.predict`.
        as_of: For an event log, the day on which the models decide. By default it is one horizon
            before the end of the log.
        join: For an event log, the table of entities that a model was trained with.
        reading: Any options of `read_table`.

    >>> from minrisk import train
    >>> rows = [{"x": k % 97, "z": k % 61, "y": k % 97 + k % 61 > 80} for k in range(600)]
    >>> old = train(rows[:300], "y", model="naive", kinds={"x": "ignore"}, independent=True)
    >>> new = train(rows[:300], "y", model="naive", independent=True)
    >>> found = compare_models({"old": old, "new": new}, rows[300:])
    >>> found.figure, found.verdict, found["new"].difference.high < 0
    ('log_loss', 'replace', True)
    """
    _check_models(models, has_target=target is not None)
    _check_not_piped(labelled)
    _check_not_piped(join)
    check_share(confidence, "confidence")
    if independent and group is not None:
        raise refusal("{--independent} treats no rows as related. Leave it or {--group} out.")
    options = _Options(
        dialect=dialect_given(compare_models, reading),
        target=None if target is None else name_given(target),
        group=None if group is None else name_given(group),
        independent=independent,
        by=None if by is None else name_given(by),
        confidence=confidence,
        accept_units=accept_units,
    )
    with listening() as listener:
        notices: list[Notice] = []
        collector = replace(listener, notify=notices.append)
        sources = Sources(labelled, join, options.dialect)
        keep = list(filter(None, [options.group, options.by]))
        tables: Mapping[str, object] = dict.fromkeys(models, labelled)
        if made := tables_of_log(models, sources, as_of, keep, collector):
            tables = made
            options = replace(options, dialect=Dialect(keep_totals=True))
        comparison = _compare(models, tables, options, collector)
        for notice in dict.fromkeys(notices):  # Each model's reader may have said the same.
            listener.notify(notice)
    return comparison


@dataclass(frozen=True, kw_only=True)
class _Options:
    """The arguments of `compare_models`."""

    dialect: Dialect
    target: str | None
    group: str | None
    independent: bool
    by: str | None
    confidence: float
    accept_units: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class _Scored:
    """One model's results on the table.

    Attributes:
        posterior: The probabilities, [labelled rows, classes].
        decisions: The action that its rule takes, [labelled rows].
        row_hashes: The hash of each row's values, by which training rows are known, [rows].
    """

    posterior: Floats
    decisions: Array
    row_hashes: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class _Columns:
    """The table's names for the columns that have a role in the comparison."""

    target: str
    group: str | None
    weight: str | None
    by: str | None


def _check_models(models: Mapping[str, Predictor], *, has_target: bool) -> None:
    """Refuse anything but two or more named Predictors of the same target and classes."""
    if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
        raise MinriskError('Give the models by name, as in {"old": a, "new": b}.')
    if len(models) < 2:
        raise MinriskError("A comparison takes the model in use and at least one rival. Add one.")
    for name, model in models.items():
        if not isinstance(model, Predictor):
            raise MinriskError(
                f"{quote(name)} is a {type(model).__name__}, not a Predictor. Make one with "
                "minrisk.train, or with Predictor.load(path)."
            )
    (first_name, first), *rivals = models.items()
    for name, rival in rivals:
        if rival.classes != first.classes:
            raise MinriskError(
                f"{quote(name)} has the classes {listed(rival.classes)}, and {quote(first_name)} "
                f"has {listed(first.classes)}. Compare models of the same classes."
            )
        if not has_target and rival.target and first.target and rival.target != first.target:
            raise refusal(
                "{name!r} predicts {target!r}, and {first!r} predicts {first_target!r}. Compare "
                "models of the same target. If it was only renamed, give {--target}.",
                name=name,
                target=rival.target,
                first=first_name,
                first_target=first.target,
            )


def _check_not_piped(data: object) -> None:
    """Refuse a table that can be read only once."""
    for path in paths_in(data):
        if str(path) == "-" or (os.path.exists(path) and path.is_fifo()):  # noqa: PTH110
            raise MinriskError(
                "Each model reads the table by its own rules, which a pipe does not allow. Save it "
                "as a file."
            )


def _compare(
    models: Mapping[str, Predictor],
    tables: Mapping[str, object],
    options: _Options,
    listener: Listener,
) -> ModelComparison:
    """Do the steps of a comparison in order. Each model's table has the same rows."""
    notify = listener.notify
    first_name, first = next(iter(models.items()))
    # `open_rows` would turn a sample's strata into weights, but the intervals need the strata.
    cells, _ = open_as_given(first, tables[first_name], options.dialect, notify, every_row=False)
    columns = _find_columns(models, cells, options, notify)
    roles = filter(None, [columns.target, columns.group, columns.by])
    frame = cells.whole({*first.model_columns.text, *roles})
    if not frame.height:
        raise no_rows(cells.name)
    strata = strata_in(frame, cells.reader)
    if strata:
        frame = frame.drop(sample_columns(frame.columns).keys())
        frame = frame.with_columns(meant_labels(frame[columns.target], cells.reader))
    labels = read_known_labels(frame[columns.target], cells.reader, first.classes)
    is_labelled = np.not_equal(labels, np.array(None))
    if not is_labelled.any():
        raise MinriskError(f"Column {quote(columns.target)} has no labels. Give labelled rows.")
    note_unlabelled(columns.target, int(np.count_nonzero(~is_labelled)), cells.reader)

    scored = {}
    with listener.progress("Comparing", len(models)) as advance:
        for name, model in models.items():
            scored[name] = _score(name, model, tables[name], options, notify, is_labelled)
            advance()
    hashes = {name: each.row_hashes for name, each in scored.items()}
    is_trained_on = find_training_rows(models, hashes, is_labelled, cells.name, notify)
    is_counted = is_labelled & ~is_trained_on
    rows, weights = _counted_rows(frame, is_counted, strata, columns, cells.reader)
    frame = frame[rows]

    codes = np.array([first.classes.index(label) for label in labels[rows]], np.int32)
    sample = _typed_rows(frame, Labels(first.classes, codes), columns, cells.reader)
    groups = None
    if options.group:
        assert columns.group is not None
        groups = read_groups(frame[columns.group], cells.reader)
    elif not (strata or options.independent):  # A sample's rows were drawn one by one.
        groups = _groups(frame, sample, columns, cells.reader, notify)
    carried = Carried(row_amounts(first.costs), columns.by).found_in(cells, columns.target)
    extras = carried.as_arguments(carried.table_of(frame, cells.reader, rows), cells.reader)
    among_labelled = np.searchsorted(np.flatnonzero(is_labelled), rows)
    evaluations = {
        name: evaluate(
            label_array(first.classes)[codes],
            each.posterior[among_labelled],
            _chargeable(name, each.decisions[among_labelled], first),
            _positive_class(models),
            costs=first.costs,
            classes=first.classes,
            sample_weight=weights,
            survey_weights=weights is not None,
            groups=groups,
            confidence=options.confidence,
            **extras,
        )
        for name, each in scored.items()
    }
    searched = {} if columns.by else _segmentations(sample)
    if strata:  # Its evaluation has several entries for each row.
        row_of_entry = next(iter(evaluations.values())).truth.groups
        assert row_of_entry is not None
        searched = {name: segments[row_of_entry] for name, segments in searched.items()}
    comparison = compare_evaluations(evaluations, by=columns.by, searched=searched)
    return replace(
        comparison,
        models=tuple(_with_promise(each, models[each.name]) for each in comparison.models),
        left_out=int(np.count_nonzero(is_labelled & is_trained_on)),
        unchecked=tuple(
            name for name in models if not are_new_to(models[name], hashes[name][rows])
        ),
    )


def _positive_class(models: Mapping[str, Predictor]) -> Label | None:
    """Return the first model's positive class, or else the one of two that a rival flags."""
    first, *rivals = models.values()
    if first.positive_class is not None or len(first.classes) > 2:
        return first.positive_class
    flagged = (rival.cutoff.positive for rival in rivals if rival.cutoff)
    return next(flagged, None)


def _with_promise(standing: Standing, model: Predictor) -> Standing:
    """Return the model's standing with the check of its promise, if it has made one."""
    cutoff = model.cutoff
    if cutoff is None or cutoff.promise is None:
        return standing
    figures = standing.evaluation.figures
    # The figures are for one positive class, and this model may flag another.
    is_measured = cutoff.positive == figures.positive
    estimate = figures.overall.get(cutoff.promise.figure) if is_measured else None
    return replace(standing, promise=check_promise(cutoff.promise, estimate))


def _find_columns(
    models: Mapping[str, Predictor], cells: Cells, options: _Options, notify: Notify
) -> _Columns:
    """Return the columns that the options name, or else those that training had in these roles."""
    first = next(iter(models.values()))
    find = spelling_matcher({name: name for name in cells.columns})

    def as_in_training(name: str | None) -> str | None:
        found = find(name) if name else None
        if name and not found:
            notify(Notice("compared-without", name))
        return found

    trained_target = next((each.target for each in models.values() if each.target), None)
    if options.target is not None:
        target = cells.find(options.target, f"in {cells.name} to take as the labels")
    elif trained_target is None:
        raise refusal("The models do not know the name of their target. Give {--target}.")
    elif found := find(trained_target):
        target = found
    else:
        raise refusal(
            "{source} has no column {column}, and models are compared on labelled rows. Add the "
            "labels, or name their column with {--target}.",
            source=cells.name,
            column=trained_target,
        )
    is_drawn = is_label_sheet(cells.columns)
    if options.group is None and (is_drawn or options.independent):
        group = None
    elif options.group is None:
        trained_groups = (each.group_column for each in models.values())
        group = as_in_training(next(filter(None, trained_groups), None))
    else:
        group = cells.find(options.group, f"in {cells.name} to take as the group")
    if group == target:
        raise refusal("{--group} names the target. Name a column such as a customer ID.")
    trained_weight = first.reading.weight if first.reading else None
    if is_drawn or trained_weight == WEIGHT:  # A sample's weights hold for its own rows only.
        trained_weight = None
    return _Columns(
        target=target,
        group=group,
        weight=as_in_training(trained_weight),
        by=None if options.by is None else cells.find(options.by, f"in {cells.name} to split by"),
    )


def _score(
    name: str, model: Predictor, data: object, options: _Options, notify: Notify, is_labelled: Flags
) -> _Scored:
    """Read the table by the model's own rules, and let it decide each row that has a label."""
    n_rows = len(is_labelled)
    cells, _ = open_as_given(model, data, options.dialect, notify, every_row=False)
    parts = list(Scoring(model, cells, notify, options.accept_units).parts())
    starts = np.cumsum([0, *(part.table.n_rows for part in parts)])
    if starts[-1] != n_rows:
        raise refusal(
            "{name!r} reads {rows:,} rows in {source}, and the first model reads {n_rows:,}. Give "
            "a plain table with a header, and without totals or notes.",
            name=name,
            rows=int(starts[-1]),
            source=cells.name,
            n_rows=n_rows,
        )
    decider = Decider(model, cells)
    posteriors = []
    decisions = []
    for start, part in zip(starts, parts):
        rows = np.flatnonzero(is_labelled[start : start + part.table.n_rows])
        reader = replace(part.reader, notify=notify)
        risks, _ = decider.decide(part.cells[rows], part.posterior[rows], reader, start + rows)
        posteriors.append(part.posterior[rows])
        decisions.append(label_array(risks.prices.choices)[risks.chosen])
    hashed_columns = model.training_row_finder().columns
    return _Scored(
        posterior=np.concatenate(posteriors),
        decisions=np.concatenate(decisions),
        row_hashes=np.concatenate([row_hashes(part.table, hashed_columns) for part in parts]),
    )


def _counted_rows(
    frame: pl.DataFrame,
    is_counted: Flags,
    strata: Strata | None,
    columns: _Columns,
    reader: ValueReader,
) -> tuple[Integers, Floats | Strata | None]:
    """Return the positions of the rows that count, and their strata or any survey weights."""
    rows = np.flatnonzero(is_counted)
    if strata:
        return rows, strata.labelled(is_counted)[rows]
    if columns.weight is None:
        return rows, None
    weights = read_weights(frame[columns.weight].filter(is_counted), reader)
    if not weights.any():
        raise MinriskError(f"All weights in {quote(columns.weight)} are 0. Give some above 0.")
    has_weight = weights > 0
    return rows[has_weight], weights[has_weight] / weights[has_weight].mean()


def _typed_rows(
    frame: pl.DataFrame, labels: Labels, columns: _Columns, reader: ValueReader
) -> RowSample:
    """Return all columns but the target and the weight, typed as `train` would type them."""
    others = frame.drop(filter(None, [columns.target, columns.weight]), strict=False)
    typed = {}
    kinds = []
    for cells in others:
        # A column that no model needs, and that cannot be read, must not end the comparison.
        with suppress(MinriskError):
            learner = ValueReader(reader.dialect, ignore_notice)
            dataset = guess_columns(cells.to_frame(), {}, FAMILIES, learner)
            typed[cells.name] = dataset.table.column(0)
            kinds.append(dataset.kinds[cells.name])
    return RowSample(Table(list(typed.values()), frame.height, tuple(typed)), labels, tuple(kinds))


def _groups(
    frame: pl.DataFrame, sample: RowSample, columns: _Columns, reader: ValueReader, notify: Notify
) -> Array | None:
    """Return a key [rows] that related rows share, or None if the rows are independent.

    Training's column of groups is used if it tells any rows apart. Otherwise they are detected.
    """
    if columns.group and frame[columns.group].n_unique() > 1:
        return read_partial_groups(frame[columns.group], reader)
    together = with_groups_of_table(sample, Design()).together
    if together is None or together.key is None:
        return None
    groups = together.key(sample.table, 0)
    if (groups == groups[0]).all():
        return None
    if together.columns:
        notify(Notice("compared-by-groups", *together.columns))
    else:
        notify(Notice("compared-by-copies"))
    return groups


def _segmentations(sample: RowSample) -> dict[str, Strings]:
    """Return each row's segment by each column that is neither an ID nor free text."""
    return {
        sample.name_of(column): segments_of(sample.table.column(column), weights=None)
        for column, kind in enumerate(sample.kinds)
        if kind not in (IGNORE, "text")
    }


def _chargeable(name: str, decisions: Array, first: Predictor) -> Array:
    """Return a model's decisions [rows] as the first model's costs know them, or refuse them.

    Without costs, an action that is not a class counts as leaving the row undecided.
    """
    offered, _ = priced_choices(first.costs or Costs(), first.classes)
    unknown = set(decisions.tolist()) - set(offered)
    if not unknown:
        return decisions
    if first.costs:
        raise MinriskError(
            f"{quote(name)} decides some rows as {listed(sorted(unknown, key=str))}, for which the "
            "first model's costs have no price. Train the first with costs for every action."
        )
    return np.array([UNDECIDED if each in unknown else each for each in decisions.tolist()], object)
