"""The steps of training: read a table, find its test design, then fit, test and decide."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.base.runtime.ahead import compiling_ahead
from minrisk.base.runtime.engine import LARGE_JOB
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.history.tables import Sources
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import open_for_training
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.tables.columns import as_strings
from minrisk.evaluation.few_labels.sample_file import refuse_other_weights, weighted_sample
from minrisk.evaluation.few_labels.sample_sheet import WEIGHT, is_label_sheet
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.default.learn_meaning import idle_meaning_notices, meaning_hints
from minrisk.models.default.learn_plan import fallback_notices
from minrisk.models.external.external_model import calibration_notices
from minrisk.models.fitting.fit import Options, require_two_classes
from minrisk.models.kernels import ahead
from minrisk.models.meaning.embedding import embedder_of
from minrisk.models.meaning.encoder_files import Encoder
from minrisk.models.model import FittedModel
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.find_design import Declared, find_design, with_time_for
from minrisk.predictor.listener import Listener
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.assemble import assemble_predictor
from minrisk.predictor.training.backtest import LogTable
from minrisk.predictor.training.fitters import fitter_for
from minrisk.predictor.training.labelled_rows import TrainingRows, training_rows
from minrisk.predictor.training.leaks import find_leaks, leak_notices, refuse_promise_if_leaking
from minrisk.predictor.training.model_options import model_options
from minrisk.predictor.training.request import Request
from minrisk.predictor.training.set_rule import (
    RuleSetter,
    no_better_than_prior_notices,
    positive_of,
)
from minrisk.predictor.training.trial import Tester


def run_training(data: object, dialect: Dialect, request: Request, listener: Listener) -> Predictor:
    """Return the predictor that the request asks for, with the result of its test.

    An event log is first made into a table, which then takes the same steps as any other.
    """
    with ExitStack() as resources:
        if (
            request.user_estimator is None
        ):  # The user's estimator keeps the threads that it would have.
            resources.enter_context(single_threaded_blas())
        if request.task is None:
            return _train(data, dialect, request, listener, resources)
        with listener.progress("Reading the log", None):
            sources = Sources(data, request.join, dialect)
            log_table = LogTable.of(sources, request.task, request, listener.notify)
        table_dialect = Dialect(exact_text=dialect.exact_text, keep_totals=True)
        predictor = _train(
            log_table.rows, table_dialect, log_table.request, listener, resources, log_table
        )
        return replace(predictor, history=log_table.recipe)


def _train(
    data: object,
    dialect: Dialect,
    request: Request,
    listener: Listener,
    resources: ExitStack,
    log_table: LogTable | None = None,
) -> Predictor:
    """Do the steps of training in order. `log_table` describes the data if it was made of a log."""
    notify = listener.notify

    # 1. Open the table, and find the columns that the request names.
    _refuse_test_on_training_table(data, request.test)
    cells, target, user_kinds = open_for_training(
        data, dialect, request.target, request.kinds, notify
    )
    if _needs_compiled_kernels(request, cells):
        resources.enter_context(compiling_ahead(ahead.KERNELS, ahead.__name__))
    costs = request.costs.read(dialect.decimal, notify)
    relations = replace(request.relations, carried=costs.carried(request.by))
    relations = relations.found_in(cells, target)
    if is_label_sheet(cells.columns):
        refuse_other_weights(relations.weight)
        cells = weighted_sample(cells, target)
        relations = replace(relations, weight=WEIGHT)
    # The declared kinds are the user's, with the columns of groups and weights left out.
    if log_table:
        declared = Declared(log_table.design, log_table.kinds(user_kinds))
    else:
        declared = Declared.of(cells, relations, user_kinds, request.label_horizon)

    # 2. Read the labelled rows into memory, or open them as a stream.
    with training_rows(
        cells,
        target,
        declared.kinds,
        relations,
        request.scheduler,
        listener,
        may_stream=request.user_estimator is None and log_table is None,
    ) as rows_as_read:
        classes = rows_as_read.classes
        require_two_classes(classes)
        rule_setter = RuleSetter(request, costs.for_classes(classes), positive_of(request, classes))

        # 3. Find the test design. It marks the rows' groups and times, and may leave out some
        # columns and copies. The model is fitted to the `rows` that result.
        design = _design(request, rows_as_read, declared.design)
        rows = rows_as_read.with_design(design, user_kinds)
        if log_table:
            rows = rows.without(log_table.left_out)
        for notice in design.notices():
            notify(notice)
        if request.user_estimator and not request.user_estimator.is_pipeline:
            rows = _without_free_text(rows, user_kinds, notify)

        # 4. Check the model's options, and look for leaks, before the long work starts.
        options = model_options(request, cells, rows, design, rule_setter.positive, notify)
        leaks = _leak_notices(rows, user_kinds, log_table)
        if request.promises:
            refuse_promise_if_leaking(leaks)

        # 5. Fit the model, test it, and set its rule. With a suspected leak, test it without too.
        if options.recipe.encoder:
            _embed_ahead(options.recipe.encoder, rows, listener)
        tester = Tester(
            request=request,
            cells=cells,
            dialect=dialect,
            target=target,
            user_kinds=user_kinds,
            rows=rows,
            design=design,
            rule_setter=rule_setter,
            fitter=fitter_for(request, data, rows),
        )
        trial = tester.trial(options, listener)
        suspects = tuple(each.columns[0] for each in leaks if each.code == "leak")
        suspect_features = log_table.features_of(suspects) if log_table else suspects
        without_leaks = tester.trial_without(suspects, suspect_features, options, listener)

    # 6. Give the notices about the model, and put the predictor together.
    caveats = (
        *calibration_notices(trial.tested.model),
        *leaks,
        *no_better_than_prior_notices(trial.evaluation),
    )
    for notice in *_model_notices(trial.tested.model, options, rows), *caveats:
        notify(notice)
    trial = replace(trial, scope=replace(trial.scope, caveats=caveats))
    return assemble_predictor(tester, trial, options, rows_as_read, without_leaks)


def _refuse_test_on_training_table(data: object, test: object) -> None:
    """Refuse a test table that is the same object as the training table, or shares a file."""
    training_files = {path.resolve() for path in paths_in(data)}
    test_files = {path.resolve() for path in paths_in(test)}
    if test is data or training_files & test_files:
        raise refusal("The {--test} table is the training table. Give other rows, or leave it out.")


def _needs_compiled_kernels(request: Request, cells: Cells) -> bool:
    """Return whether the job is clearly large enough for Numba, even if columns are left out."""
    work = SAMPLING.work_per_cell * cells.rows * len(cells.columns)
    return request.model == "auto" and work >= LARGE_JOB


def _design(request: Request, rows: TrainingRows, declared: Design) -> Design:
    """Return the test design, which is the declared one plus whatever the rows show.

    Weak drift matters only to a promise on held-out rows, so it is dropped in any other case.
    """
    if request.independent or declared.backtest:
        return declared
    declared = with_time_for(request.label_horizon, declared, rows.samples.random)
    design = find_design(rows.samples, declared, reserved=set(rows.relations.columns.values()))
    if request.promises and request.test is None:
        return design
    return replace(design, weak_drift_column=None)


def _without_free_text(
    rows: TrainingRows, given: Mapping[str, str], notify: Notify
) -> TrainingRows:
    """Leave out each text column that has no `given` kind. A bare classifier reads no text."""
    texts = [name for name, kind in rows.kinds.items() if kind == "text" and name not in given]
    rows = rows.without(dict.fromkeys(texts, "free text"))
    if left_out := [name for name in texts if rows.kinds[name] == IGNORE]:
        notify(Notice("text-needs-pipeline", *left_out))
    return rows


def _embed_ahead(encoder: Encoder, rows: TrainingRows, listener: Listener) -> None:
    """Embed the sample's texts under a progress bar. All fits then find their vectors ready."""
    table = rows.samples.random.table
    embedder = embedder_of(encoder)
    texts = [
        text
        for column, kind in enumerate(rows.kinds.values())
        if kind == "text"
        for text in as_strings(table.column(column)).compact().levels
    ]
    texts = texts[: embedder.capacity]
    with listener.progress("Embedding the texts", len(texts)) as advance:
        embedder.of_texts(texts, advance)


def _leak_notices(
    rows: TrainingRows, user_kinds: Mapping[str, str], log_table: LogTable | None
) -> list[Notice]:
    """Return a notice for each column that gives the label away."""
    sample = replace(rows.samples.random, kinds=tuple(rows.kinds.values()))
    if log_table:
        return leak_notices(log_table.leaks(sample), sample, {*user_kinds, *log_table.trusted})
    if len(sample.features) <= 1:  # The user has plainly chosen to learn from an only feature.
        return []
    found = find_leaks(sample.table, sample.labels, sample.kinds)
    return leak_notices({sample.name_of(leak.column): leak for leak in found}, sample, user_kinds)


def _model_notices(model: FittedModel, options: Options, rows: TrainingRows) -> Iterator[Notice]:
    """Yield the notices about how the model was fitted and tested."""
    if options.priors is not None:
        yield Notice("test-at-priors")
    yield from fallback_notices(model.plan)
    yield from idle_meaning_notices(model.plan)
    yield from meaning_hints(model.plan, rows.count, len(rows.classes))
