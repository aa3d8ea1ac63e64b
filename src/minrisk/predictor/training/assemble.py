"""Put a tested model and its rule into a `Predictor`, with what it keeps of the training rows."""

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

from minrisk.models.fitting.rare_values import People
from minrisk.predictor.training.trial import Tester, Trial

# The report draws this many of the training rows as dots.
_DRAWN_ROWS = 400


def assemble_predictor(
    tester: Tester,
    trial: Trial,
    options: Options,
    rows_as_read: TrainingRows,
    without_leaks: WithoutLeaks | None,
) -> Predictor:
    """Return the trial's predictor. `rows_as_read` are the rows before the design was applied."""
    model = trial.tested.model
    rows = tester.rows
    sample = rows.samples.random
    people = options.people(sample.table, sample.labels, model.origin.privacy)
    histograms = _histograms(model, tester, options, people)
    baseline = _baseline(trial, rows, rows_as_read.samples, histograms)
    predictor = Predictor(
        model=model,
        rule=trial.rule,
        target=tester.target,
        reading=tester.reading,
        positive=tester.rule_setter.positive,
        baseline=baseline,
    )
    typical = TypicalRows(model, baseline.marginals(), predictor.dates)
    predictor = predictor.with_observed(observe(typical, people))
    drawn = sample.at_most(_DRAWN_ROWS)
    result = TrainingResult(
        rule=trial.rule,
        evaluation=trial.evaluation,
        source=tester.cells.name,
        rows=rows_as_read.count,
        fitted_rows=trial.tested.fitted_rows,
        profiles=tuple(private_profiles(rows.profiles, people)),
        scope=trial.scope,
        some_rows=(drawn.table, drawn.labels),
        without_leaks=without_leaks,
    )
    # The ledger comes last, as it covers the columns that the finished predictor needs.
    ledger = training_ledger(predictor, rows_as_read)
    return replace(predictor, stored_ledger=ledger, training=result)


def _histograms(
    model: FittedModel, tester: Tester, options: Options, people: People
) -> tuple[Histogram, ...]:
    """Return the histograms of the numeric columns, against which `monitor` measures drift."""
    if tester.design.backtest:
        # The early cut-offs have less history, so today's rows are like the latest ones only.
        latest = at_latest_cutoff(tester.rows.samples.random)
        people = options.people(latest.table, latest.labels, model.origin.privacy)
    elif model.plan.recipe.model == "auto":  # The default model's bins serve as its histograms.
        return ()
    return histograms_of(model, people)


def _baseline(
    trial: Trial, rows: TrainingRows, samples_as_read: Samples, histograms: tuple[Histogram, ...]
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
