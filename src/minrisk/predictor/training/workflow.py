"""Train: read a table, find its test design, fit a model, test it, and set its rule."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from minrisk.base.errors import unique_mapping
from minrisk.base.messages import option, refusal
from minrisk.base.notices import Notice, Notify, ignore_notice, notice_sentence
from minrisk.base.runtime.ahead import compiling_ahead
from minrisk.base.runtime.engine import LARGE_JOB
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.history.tables import Sources
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import open_for_training
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Label
from minrisk.decisions.given_costs import given_priors
from minrisk.decisions.rule import Rule
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.few_labels.sample_file import refuse_other_weights, weighted_sample
from minrisk.evaluation.few_labels.sample_sheet import WEIGHT, is_sample
from minrisk.evaluation.inputs.truth import find_positive
from minrisk.explaining.observed import observe
from minrisk.explaining.typical import TypicalRows
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.default.learn_meaning import idle_meaning_notices, meaning_hints, require_text
from minrisk.models.default.learn_plan import fallback_notices
from minrisk.models.external.external_model import FrameLayout, calibration_notices
from minrisk.models.fitting.fit import Options, require_two_classes
from minrisk.models.fitting.holdout import Tested
from minrisk.models.fitting.rare_values import private_profiles
from minrisk.models.fitting.splits import LATER_SHARE, Holdout, latest_share
from minrisk.models.kernels import ahead
from minrisk.models.meaning.embedding import embedder_of
from minrisk.models.meaning.encoder_files import Encoder, find_encoder, is_asked_for
from minrisk.models.model import FittedModel
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Recipe, Scale
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.find_design import Declared, find_design, with_time_for
from minrisk.predictor.design.row_samples import Samples
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.baseline import (
    CALIBRATED,
    Baseline,
    Calibration,
    Histogram,
    blank_texts_of,
    calibration_of,
    effective_size_ratio,
    histograms_of,
    main_figures,
)
from minrisk.predictor.monitoring.fingerprint import Fingerprint
from minrisk.predictor.monitoring.ledger import training_ledger
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.backtest import LogTable, at_latest_cutoff
from minrisk.predictor.training.fitters import ExternalFitter, Fitter, NativeFitter
from minrisk.predictor.training.given_table import GivenTable
from minrisk.predictor.training.labelled_rows import TrainingRows, training_rows
from minrisk.predictor.training.leaks import find_leaks
from minrisk.predictor.training.request import Request
from minrisk.predictor.training.result import TrainingResult, WithoutLeaks
from minrisk.predictor.training.scope import GivenTest, Scope
from minrisk.predictor.training.set_rule import RuleSetter, against_the_prior

# The report draws so many of the training rows as dots.
_DRAWN_ROWS = 400


@dataclass(frozen=True, eq=False)
class _Trial:
    """A tested model, its rule, and the figures of its test."""

    tested: Tested[FittedModel]
    scope: Scope
    rule: Rule
    evaluation: Evaluation


@dataclass(frozen=True, eq=False)
class _Tester:
    """Fits and tests models on the rows, by one design. It keeps what is the same for each."""

    request: Request
    cells: Cells
    dialect: Dialect
    target: str
    user_kinds: Mapping[str, str]
    rows: TrainingRows
    design: Design
    rule_setter: RuleSetter
    fitter: Fitter

    @property
    def reading(self) -> ReadingRules:
        """Return the rules by which new rows are read like the training rows."""
        return ReadingRules.of(self.cells, self.rows.relations, self.design.group_column)

    def _holdout(self) -> Holdout:
        """Return how the design and the request have test rows held out."""
        request = self.request
        time = self.design.time
        backtest = self.design.backtest
        later_share = LATER_SHARE if time else None
        # A promise needs many rows, and a period that is long enough to show their trend.
        if time and time.drifts and not time.declared and not request.promises:
            later_share = latest_share(self.rows.samples.random.labels, self.rows.count)
        return Holdout(
            seed=request.seed,
            keep_apart=request.promises,
            later_share=later_share,
            first_tested=backtest.tested[0] if backtest else None,
            new_groups=self.design.tests_new_groups,
            horizon=time.horizon if time else None,
        )

    def trial(self, options: Options, listener: Listener) -> _Trial:
        """Fit a model with these options, test it, and set its rule."""
        given_test = None
        if self.request.test is None:
            split = self.rows.split(self._holdout())
            with self.rows.progress(listener, split.n_fits) as on_fit:
                tested = self.fitter.fit_and_test(split, options, on_fit)
        else:
            tested, given_test = self._test_on_given_table(options, listener)
        scope = Scope(
            design=self.design,
            weight=self.rows.relations.weight,
            test=given_test,
            cross_validated=tested.cross_validated,
        )
        carried = self.rows.relations.carried
        by_kind = self.user_kinds.get(carried.by or "", "")
        extras = carried.as_arguments(tested.truth.carried, self.cells.reader, by_kind)
        rule, evaluation = self.rule_setter.rule_and_evaluation(tested, scope, extras)
        return _Trial(tested=tested, scope=scope, rule=rule, evaluation=evaluation)

    def _test_on_given_table(
        self, options: Options, listener: Listener
    ) -> tuple[Tested[FittedModel], GivenTest]:
        """Fit a model to all the training rows, and test it on the user's test table."""
        request = self.request
        with self.rows.progress(listener, None):
            model = self.fitter.fit(self.rows.parts, options)
        table = GivenTable(request.test, self.dialect, request.seed, request.scheduler)
        predictor = Predictor(model, target=self.target, reading=self.reading)
        scored = table.score(predictor, self.rows, self.design, listener)
        tested = Tested(
            model=model,
            truth=scored.truth,
            posterior=scored.posterior,
            cross_validated=False,
            fitted_rows=self.rows.count,
        )
        return tested, scored.test


def run_training(data: object, dialect: Dialect, request: Request, listener: Listener) -> Predictor:
    """Return the predictor that the request asks for, with the result of its test."""
    with ExitStack() as helpers:
        if request.prototype is None:  # The user's estimator keeps the threads that it would have.
            helpers.enter_context(single_threaded_blas())
        if request.task is None:
            return _train(data, dialect, request, listener, helpers)
        with listener.progress("Reading the log", None):
            sources = Sources(data, request.join, dialect)
            log_table = LogTable.of(sources, request.task, request, listener.notify)
        own_dialect = Dialect(exact_text=dialect.exact_text, keep_totals=True)
        predictor = _train(
            log_table.rows, own_dialect, log_table.request, listener, helpers, log_table
        )
        return replace(predictor, history=log_table.recipe)


def _train(
    data: object,
    dialect: Dialect,
    request: Request,
    listener: Listener,
    helpers: ExitStack,
    log_table: LogTable | None = None,
) -> Predictor:
    """Do the steps of training in order. `log_table` describes the data, if that is a log's table.

    The design is found on the `rows_as_read`. It marks their groups and times, and may leave out
    some columns and copies; the model is fitted to those `rows`.
    """
    notify = listener.notify
    if request.test is data or _files_of(data) & _files_of(request.test):
        raise refusal("The {--test} table is the training table. Give other rows, or leave it out.")
    cells, target, user_kinds = open_for_training(
        data, dialect, request.target, request.kinds, notify
    )
    # With a margin, as columns may be left out, and a helper for a small job would be wasted.
    if (
        request.model == "auto"
        and SAMPLING.work_per_cell * cells.rows * len(cells.columns) >= LARGE_JOB
    ):
        helpers.enter_context(compiling_ahead(ahead.KERNELS, ahead.__name__))
    costs = request.costs.read(dialect.decimal, notify)
    relations = replace(request.relations, carried=costs.carried(request.by))
    relations = relations.found_in(cells, target)
    if is_sample(cells.columns):
        refuse_other_weights(relations.weight)
        cells = weighted_sample(cells, target)
        relations = replace(relations, weight=WEIGHT)
    # The declared kinds are the user's, with the columns of groups and weights left out.
    if log_table:
        declared = Declared(log_table.design, log_table.kinds(user_kinds))
    else:
        declared = Declared.of(cells, relations, user_kinds, request.label_horizon)
    with training_rows(
        cells,
        target,
        declared.kinds,
        relations,
        request.scheduler,
        listener,
        may_stream=request.prototype is None and log_table is None,
    ) as rows_as_read:
        require_two_classes(rows_as_read.classes)
        rule_setter = RuleSetter(
            request,
            costs.for_classes(rows_as_read.classes),
            _positive(request, rows_as_read.classes),
        )
        design = _design(request, rows_as_read, declared.design)
        rows = rows_as_read.following(design, user_kinds)
        if log_table:
            rows = rows.without(log_table.left_out)
        for notice in design.notices():
            notify(notice)
        if request.prototype and not request.prototype.is_pipeline:
            rows = _without_free_text(rows, user_kinds, notify)
        options = _options(request, cells, rows, design, rule_setter.positive, notify)
        leaks = _leak_notices(rows, user_kinds, log_table, promises=request.promises)
        if options.recipe.encoder:
            _embed_ahead(options.recipe.encoder, rows, listener)
        tester = _Tester(
            request=request,
            cells=cells,
            dialect=dialect,
            target=target,
            user_kinds=user_kinds,
            rows=rows,
            design=design,
            rule_setter=rule_setter,
            fitter=_fitter(request, data, rows),
        )
        trial = tester.trial(options, listener)
        suspects = tuple(each.columns[0] for each in leaks if each.code == "leak")
        without_leaks = _tested_without(
            suspects,
            log_table.features_of(suspects) if log_table else suspects,
            tester,
            options,
            listener,
        )
    caveats = (
        *calibration_notices(trial.tested.model),
        *leaks,
        *against_the_prior(trial.evaluation),
    )
    if options.priors is not None:
        notify(Notice("test-at-priors"))
    plan = trial.tested.model.plan
    hints = meaning_hints(plan, rows.count, len(rows.classes))
    for notice in *fallback_notices(plan), *idle_meaning_notices(plan), *hints, *caveats:
        notify(notice)
    sample = rows.samples.random
    privacy = trial.tested.model.origin.privacy
    people = options.people(sample.table, sample.labels, privacy)
    histograms: tuple[Histogram, ...] = ()
    if (
        log_table
    ):  # The early cut-offs have less history, so today's rows are like the latest ones only.
        latest = at_latest_cutoff(sample)
        latest_people = options.people(latest.table, latest.labels, privacy)
        histograms = histograms_of(trial.tested.model, latest_people)
    elif plan.recipe.model != "auto":  # The default model's bins serve as its histograms.
        histograms = histograms_of(trial.tested.model, people)
    baseline = _baseline(trial, rows, rows_as_read.samples, histograms)
    predictor = Predictor(
        model=trial.tested.model,
        rule=trial.rule,
        target=target,
        reading=tester.reading,
        positive=rule_setter.positive,
        baseline=baseline,
    )
    typical = TypicalRows(predictor.model, baseline.marginals(), predictor.dates)
    predictor = predictor.with_observed(observe(typical, people))
    drawn = sample.at_most(_DRAWN_ROWS)
    result = TrainingResult(
        rule=trial.rule,
        evaluation=trial.evaluation,
        source=cells.name,
        rows=rows_as_read.count,
        fitted_rows=trial.tested.fitted_rows,
        profiles=tuple(private_profiles(rows.profiles, people)),
        scope=replace(trial.scope, caveats=caveats),
        some_rows=(drawn.table, drawn.labels),
        without_leaks=without_leaks,
    )
    # The ledger comes last, as it covers the columns that the finished predictor needs.
    return replace(
        predictor, stored_ledger=training_ledger(predictor, rows_as_read), training=result
    )


def _design(request: Request, rows: TrainingRows, declared: Design) -> Design:
    """Return the design. Weak drift is kept only for a promise on rows that we hold out."""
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
    """Leave out the texts that the user has `given` no kind, as a bare classifier reads none."""
    texts = [name for name, kind in rows.kinds.items() if kind == "text" and name not in given]
    rows = rows.without(dict.fromkeys(texts, "free text"))
    if left_out := [name for name in texts if rows.kinds[name] == IGNORE]:
        notify(Notice("text-needs-pipeline", *left_out))
    return rows


def _fitter(request: Request, data: object, rows: TrainingRows) -> Fitter:
    """Return the fitter of the model that the request asks for."""
    if request.prototype is None:
        return NativeFitter()
    table = rows.samples.random.table
    layout = FrameLayout.of(data, table, rows.kinds, request.prototype)
    return ExternalFitter(request.prototype, layout, request.seed)


def _files_of(source: object) -> set[Path]:
    """Return the resolved paths of a table that is given as files."""
    return {path.resolve() for path in paths_in(source)}


def _positive(request: Request, classes: tuple[Label, ...]) -> Label | None:
    """Return the positive class, as named or inferred. A goal needs one.

    Only a precision over many classes needs none, and is then that of all the decided rows.
    """
    named = None if request.positive is None else typed_label(request.positive, classes)
    if named is None and request.min_precision is not None and len(classes) > 2:
        return None
    return find_positive(classes, named, option(request.goal.name) if request.goal else "")


def _options(
    request: Request,
    cells: Cells,
    rows: TrainingRows,
    design: Design,
    positive: Label | None,
    notify: Notify,
) -> Options:
    """Return the model's options, checked against the classes before the long work."""
    kinds = rows.kinds
    is_card = request.model == "scorecard"
    if request.transform and "gaussian" not in kinds.values():
        notify(Notice("idle-transform"))
    if is_card and (texts := [name for name, kind in kinds.items() if kind == "text"]):
        notify(Notice("text-on-card", *texts))
    pairs = (
        (cells.find(str(name), "to be monotone"), way)
        for name, way in as_monotone(request.monotone)
    )
    monotone = as_monotone(
        unique_mapping(pairs, "A direction"), flipped=positive == rows.classes[0]
    )
    if is_asked_for(request.meaning):
        require_text(kinds.values())
    recipe = Recipe(
        model=request.model,
        transform=request.transform,
        seed=int(request.seed) if is_card or request.model == "auto" else 0,
        monotone=monotone,
        scale=Scale.of(request.scale, positive) if is_card else None,
        encoder=find_encoder(request.meaning),
    )
    recipe.check_classes(rows.classes)
    if monotone:
        find_positive(rows.classes, positive, option("monotone"))
    id_column = list(kinds).index(design.group_column) if design.group_column in kinds else None
    priors = given_priors(request.priors, rows.classes)
    options = Options(recipe, kinds, priors, related=Relatedness(id_column), private=True)
    if request.alpha is not None:
        options = replace(options, alpha=request.alpha)
    options.settings(rows.classes)  # refuses wrong priors, and a wrong alpha
    options.check_classes(rows.classes)
    return options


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
    rows: TrainingRows, user_kinds: Mapping[str, str], log_table: LogTable | None, *, promises: bool
) -> list[Notice]:
    """Return a notice for each column that gives the label away.

    Only the user knows whether it is a leak. Until they give it a kind, no promise is made.
    """
    kinds = rows.kinds
    sample = replace(rows.samples.random, kinds=tuple(kinds.values()))
    trusted = {*user_kinds, *(log_table.trusted if log_table else ())}
    leaks = {}
    if log_table:
        leaks = log_table.leaks(sample)
    elif len(sample.features) > 1:  # The user has plainly chosen to learn from an only feature.
        found = find_leaks(sample.table, sample.labels, sample.kinds)
        leaks = {sample.name_of(leak.column): leak for leak in found}
    notices = []
    for name, leak in leaks.items():
        if name in trusted:
            notices.append(Notice("trusted-leak", name, right=leak.accuracy))
        else:
            notices.append(
                Notice("leak", name, right=leak.accuracy, kind=sample.kinds[leak.column])
            )
    suspected = [each for each in notices if each.code == "leak"]
    if promises and suspected:
        others = tuple(each.columns[0] for each in suspected[1:])
        template = "No promise is made. {first}"
        if others:
            template += " The same goes for {others}."
        raise refusal(template, first=notice_sentence(suspected[0]), others=others)
    return notices


def _tested_without(
    columns: tuple[str, ...],
    features: Collection[str],
    tester: _Tester,
    options: Options,
    listener: Listener,
) -> WithoutLeaks | None:
    """Test a second model that lacks the `features` of these columns, if any others are left."""
    kinds = tester.rows.kinds | dict.fromkeys(features, IGNORE)
    usable = set(kinds.values()) - {IGNORE}
    if options.recipe.scale:  # a scorecard cannot hold a text
        usable.discard("text")
    if not columns or not usable:
        return None
    monotone = tuple(pair for pair in options.recipe.monotone if pair[0] not in features)
    recipe = msgspec.structs.replace(options.recipe, monotone=monotone)
    options = replace(options, recipe=recipe, kinds=kinds)
    trial = tester.trial(options, replace(listener, notify=ignore_notice))
    return WithoutLeaks(columns, trial.evaluation)


def _baseline(
    trial: _Trial, rows: TrainingRows, samples_as_read: Samples, histograms: tuple[Histogram, ...]
) -> Baseline:
    """Return what `monitor` needs to know of the training rows and of the test."""
    model = trial.tested.model
    evaluation = trial.evaluation
    sample = rows.samples.random
    calibration: Calibration = ()
    if model.plan.recipe.model not in CALIBRATED:
        calibration = calibration_of(evaluation.required_scores, evaluation.truth)
    # A stream's random sample splits the groups up, while its test rows are whole groups.
    labels = sample.labels if sample.table.n_rows == rows.count else trial.tested.truth
    figures = main_figures(evaluation)
    return Baseline(
        figures={name: (each.value, each.low, each.high) for name, each in figures.items()},
        histograms=histograms,
        blank_texts=blank_texts_of(model, sample.table, sample.labels.weights),
        calibration=calibration,
        group=rows.relations.group,
        effective_size_ratio=effective_size_ratio(labels.weights, labels.groups),
        fingerprint=Fingerprint.of(
            samples_as_read.random.table, model.plan.used_columns, samples_as_read.n_rows
        ),
    )
