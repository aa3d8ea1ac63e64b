"""Put a tested model and its rule into a `Predictor`, with what it keeps of the training rows."""

from dataclasses import replace

from minrisk.explaining.effects.observed import observe
from minrisk.explaining.typical import TypicalRows
from minrisk.models.fitting.fit import Options
from minrisk.models.fitting.rare_values import People, private_profiles
from minrisk.models.model import FittedModel
from minrisk.predictor.design.row_samples import Samples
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
    mean_group_size,
)
from minrisk.predictor.monitoring.fingerprint import Fingerprint
from minrisk.predictor.monitoring.ledger import training_ledger
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.backtest import at_latest_cutoff
from minrisk.predictor.training.labelled_rows import TrainingRows
from minrisk.predictor.training.result import TrainingResult, WithoutLeaks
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
        effective_size_ratio=effective_size_ratio(labels.weights, labels.groups),
        mean_group_size=mean_group_size(labels.groups),
        fingerprint=Fingerprint.of(
            samples_as_read.random.table, model.plan.used_columns, samples_as_read.n_rows
        ),
    )
