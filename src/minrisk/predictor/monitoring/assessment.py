"""Monitor a model: compare new rows with what the model knows of its training rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio, tally
from minrisk.base.errors import listed
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.data.history.features import growing_features
from minrisk.data.tables.labels import Label, label_array
from minrisk.data.tables.table import Strings
from minrisk.decisions.costs import Costs
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.prices import Prices
from minrisk.decisions.rule import apply_rule
from minrisk.evaluation.evaluate_rows import evaluate
from minrisk.evaluation.few_labels.sample_sheet import WEIGHT, Strata
from minrisk.evaluation.intervals.estimate import Estimate, with_known_bounds
from minrisk.evaluation.promise_check import PromiseCheck, check_promise
from minrisk.predictor.inspecting.contributions import default_class
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.baseline import (
    CALIBRATED,
    Baseline,
    calibrated,
    effective_size_ratio,
    main_figures,
)
from minrisk.predictor.monitoring.checked_rows import CheckedRows, read_checked_rows
from minrisk.predictor.monitoring.drift import Change, DriftTest, Reference, undrifted
from minrisk.predictor.monitoring.findings import (
    Assessment,
    CellShare,
    ClassShare,
    ColumnDrift,
    Figures,
    Monitoring,
    Period,
)
from minrisk.predictor.monitoring.other_units import other_units, size_histogram, size_histograms
from minrisk.predictor.monitoring.text_drift import TextComparison, text_references
from minrisk.predictor.monitoring.without_labels import (
    class_mix,
    expected_figures,
    weights_at_training_mix,
    with_absent_rows,
)
from minrisk.predictor.predicting.new_rows import NewRows
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.periods import periods_of

# The share of decisions that a column moves is measured on this many rows, to about one point.
_MOVED_ROWS = 2000
# Word frequencies are compared at training's class mix if at most this share of it is absent.
_MOST_ABSENT_SHARE = 0.02


def monitored(
    predictor: Predictor, new_rows: NewRows, listener: Listener, time: str | None
) -> Monitoring:
    """Return how the data compares with training. With a column `time`, each period does too."""
    if time is not None and new_rows.day is not None:
        raise refusal(
            "An event log is monitored on a single day, so {--time} has no periods to compare. "
            "Leave it out, and choose the day with {--as-of}."
        )
    notices: list[Notice] = []
    collector = replace(listener, notify=notices.append)
    sample = read_checked_rows(predictor, new_rows.data, new_rows.dialect, collector, time)
    rows = sample.rows

    sizes = size_histograms(predictor.numbers, rows.table)
    for name, amounts in rows.amounts.items():
        sizes[predictor.amounts[name]] = size_histogram(amounts)
    rescaled = other_units(predictor, sizes, notices)
    notices += rescaled

    finder = predictor.training_row_finder()
    finder.count(rows.table)
    are_training_rows = finder.has_training_rows()
    if not predictor.baseline:
        notices.append(_no_baseline_notice(predictor))
    if are_training_rows:
        notices.append(Notice("training-rows", source=sample.source))
    if not _is_calibrated(predictor):
        notices.append(Notice("uncalibrated"))
    for notice in dict.fromkeys(notices):
        listener.notify(notice)

    overall = _assess(predictor, rows, with_details=True, are_training_rows=are_training_rows)
    periods = None
    if rows.times is not None:
        periods = []
        for start, end, positions in periods_of(rows.times, sample.times_are_dates):
            assessment = _assess(
                predictor, rows[positions], with_details=False, are_training_rows=are_training_rows
            )
            periods.append(Period(start, end, assessment))

    mix, is_mix_observed = _class_mix(predictor, rows)
    growing = growing_features(predictor.history) if predictor.history else []
    checked = {column.name for column in overall.columns}
    return Monitoring(
        source=sample.source,
        rows=sample.total_rows,
        overall=overall,
        periods=None if periods is None else tuple(periods),
        positive=_positive_class(predictor),
        training=_tested_figures(predictor),
        has_costs=predictor.costs is not None,
        are_training_rows=are_training_rows,
        other_units=tuple(notice.columns[0] for notice in rescaled),
        unchecked=tuple(name for name in predictor.needed if name not in checked),
        growing=tuple(name for name in overall.drifted if name in growing),
        class_mix=mix,
        is_class_mix_observed=is_mix_observed,
    )


def _baseline(predictor: Predictor) -> Baseline:
    """Return what training noted, which is nothing for an old file or an estimator's model."""
    return predictor.baseline or Baseline()


def _no_baseline_notice(predictor: Predictor) -> Notice:
    """Return the notice that says what a model without a baseline does not know."""
    what = "its test's figures"
    if assumed := [each.name for each in predictor.references if not each.has_true_shape]:
        what += f", or the true spread of {listed(assumed, 3)}"
    return Notice("no-baseline", what=what)


def _tested_figures(predictor: Predictor) -> Figures:
    """Return the figures of training's test."""
    return {
        name: with_known_bounds(value, low, high)
        for name, (value, low, high) in _baseline(predictor).figures.items()
    }


def _positive_class(predictor: Predictor) -> Label | None:
    """Return the class that the precision and the recall are of, if there is one."""
    if len(predictor.model.classes) == 2:
        return default_class(predictor)
    return predictor.positive_class


def _is_calibrated(predictor: Predictor) -> bool:
    """Return whether the probabilities are true, or training has noted how to correct them."""
    if predictor.model.plan.recipe.model in CALIBRATED:
        return True
    return len(_baseline(predictor).calibration) == len(predictor.model.classes)


def _class_mix(predictor: Predictor, rows: CheckedRows) -> tuple[tuple[ClassShare, ...], bool]:
    """Return the classes' shares, and whether labels show them. If not, they are estimated."""
    model = predictor.model
    counts = np.zeros(len(model.classes))
    if rows.truth is not None:
        counts = np.array([rows.weights @ (rows.truth == label) for label in model.classes])
    is_observed = bool(counts.any())
    live: Sequence[float | None]
    if is_observed:
        live = (counts / counts.sum()).tolist()
    else:
        posterior = calibrated(rows.posterior, _baseline(predictor).calibration)
        mix = class_mix(posterior, rows.weights, model.prior)
        factors = weights_at_training_mix(posterior, model.prior, mix)
        live = (
            [None] * len(mix) if _drifts_when_reweighted(predictor, rows, factors) else mix.tolist()
        )
    shares = tuple(map(ClassShare, model.classes, model.prior.tolist(), live))
    return shares, is_observed


def _drifts_when_reweighted(predictor: Predictor, rows: CheckedRows, factors: Floats) -> bool:
    """Return whether any column still drifts once factors[rows] restore training's class mix.

    If one does, the rows of a class do not look as they did, and the estimated mix is wrong.
    """
    weights = rows.weights * factors
    total = float(rows.weights.sum())
    test = _drift_test(predictor, replace(rows, weights=weights))
    for reference in predictor.references:
        counts = tally(reference.cells_of(rows.table), weights, len(reference.counts))
        if test.changes(reference, with_absent_rows(counts, reference.shares(), total)):
            return True
    lacks_a_class = weights.sum() < (1 - _MOST_ABSENT_SHARE) * total
    for text in text_references(predictor.model, _baseline(predictor).blank_texts):
        changes = TextComparison(text, rows.table, weights).changes(test)
        if any(change.kind != "words" or not lacks_a_class for change in changes):
            return True
    return False


def _assess(
    predictor: Predictor, rows: CheckedRows, *, with_details: bool, are_training_rows: bool
) -> Assessment:
    """Return the drift and the figures of the rows. The details are a column's cells and moves."""
    classes = predictor.model.classes
    risk_table = apply_rule(rows.posterior, classes, predictor.rule, rows.amounts)
    if predictor.rejects_by_threshold:  # As in training's test, nobody has priced a rejection.
        free_rejection = Prices.of(Costs(), classes, amounts={}).with_free_rejection()
        risk_table = replace(risk_table, prices=free_rejection)
    columns = _column_drifts(predictor, rows, with_details=with_details)
    expected: Figures = expected_figures(
        calibrated(rows.posterior, _baseline(predictor).calibration),
        rows.weights,
        risk_table,
        classes=classes,
        positive=_positive_class(predictor),
        tested=_tested_figures(predictor),
    )
    observed = _observed_figures(predictor, rows, risk_table)
    if are_training_rows:
        expected = _withheld(expected, "the rows were trained on")
        if observed:
            observed = _withheld(observed, "the rows were trained on")
    elif not _is_calibrated(predictor):
        expected = _withheld(expected, "the probabilities are not calibrated")
    elif any(change.suggests_fault for column in columns for change in column.changes):
        expected = _withheld(
            expected, "a column has missing values, categories or numbers unlike training's"
        )
    return Assessment(
        rows=rows.table.n_rows,
        labelled_rows=len(rows.labelled()),
        columns=columns,
        expected=expected,
        observed=observed,
        promise=_check_promise(predictor, observed or {}),
    )


def _withheld(figures: Figures, reason: str) -> Figures:
    """Return the figures as undefined ones, since their values would flatter the model."""
    return {
        name: Estimate(math.nan, estimate.method, undefined=reason)
        for name, estimate in figures.items()
    }


def _drift_test(predictor: Predictor, rows: CheckedRows) -> DriftTest:
    """Return the test for drift, which allows for the rows' weights and groups."""
    baseline = _baseline(predictor)
    size_ratio = effective_size_ratio(rows.weights, rows.groups)
    has_only_weights = predictor.reading and predictor.reading.weight and not predictor.group_column
    if rows.groups is None and not has_only_weights:  # The rows are related as training's were.
        share_of_training = rows.weights.sum() / predictor.model.summary.totals.sum()
        size_ratio *= baseline.size_ratio_of_batch(float(share_of_training))
    texts = text_references(predictor.model, baseline.blank_texts)
    return DriftTest(
        n_columns=len(predictor.references) + len(texts),
        trained_size_ratio=baseline.effective_size_ratio,
        new_size_ratio=size_ratio,
    )


def _column_drifts(
    predictor: Predictor, rows: CheckedRows, *, with_details: bool
) -> tuple[ColumnDrift, ...]:
    """Return each column's drift: first the drifted ones, by how much they move the decisions."""
    test = _drift_test(predictor, rows)
    columns = []
    for reference in predictor.references:
        counts = tally(reference.cells_of(rows.table), rows.weights, len(reference.counts))
        column = ColumnDrift(reference.name, test.changes(reference, counts))
        if with_details:
            column = replace(column, cells=_cell_shares(reference, counts))
        if with_details and column.changes:
            column = replace(column, moves=_moved_share(predictor, rows, reference, column.changes))
        columns.append(column)
    for text in text_references(predictor.model, _baseline(predictor).blank_texts):
        comparison = TextComparison(text, rows.table, rows.weights)
        cells = comparison.cell_shares() if with_details else ()
        columns.append(ColumnDrift(text.name, comparison.changes(test), cells))
    return tuple(sorted(columns, key=lambda column: (not column.changes, -(column.moves or 0))))


def _cell_shares(reference: Reference, counts: Floats) -> tuple[CellShare, ...]:
    """Return the shares of the cells that hold any rows, given the new rows' counts[cells]."""
    trained = reference.shares().tolist()
    new = ratio(counts, counts.sum()).tolist()
    return tuple(
        CellShare(label, before, after)
        for label, before, after in zip(reference.labels, trained, new)
        if before or after
    )


def _moved_share(
    predictor: Predictor, rows: CheckedRows, reference: Reference, changes: Sequence[Change]
) -> float:
    """Return the share of decisions that would differ, had this column not drifted."""
    model = predictor.model

    def decisions(posterior: Floats, amounts: Mapping[str, Floats]) -> Integers:
        return apply_rule(posterior, model.classes, predictor.rule, amounts).chosen

    some = rows[np.random.default_rng(0).permutation(rows.table.n_rows)[:_MOVED_ROWS]]
    restored_table = undrifted(reference, some.table, changes)
    restored_values = restored_table.column(reference.marginal.column)
    restored_amounts = dict(some.amounts)
    for name, column in predictor.amounts.items():
        if column == reference.name and not isinstance(restored_values, Strings):
            is_gap = np.isnan(restored_values)
            restored_amounts[name] = np.where(is_gap, some.amounts[name], restored_values)
    actual = decisions(some.posterior, some.amounts)
    restored = decisions(model.probabilities(restored_table), restored_amounts)
    return float(np.mean(actual != restored))


def _observed_figures(
    predictor: Predictor, rows: CheckedRows, risk_table: RiskTable
) -> Figures | None:
    """Return the figures on the rows that have a label, or None if none of them has any weight."""
    positions = rows.labelled()
    labelled = rows[positions]
    if labelled.truth is None or not labelled.weights.any():
        return None
    is_weighted = bool((labelled.weights != 1).any())
    groups = labelled.groups
    has_several_groups = groups is not None and (groups != groups[0]).any()
    weights: Floats | Strata | None = labelled.weights if is_weighted else None
    if is_weighted and predictor.reading and predictor.reading.weight == WEIGHT:
        weights = Strata.of_weights(labelled.weights, groups) or weights
    evaluation = evaluate(
        labelled.truth.tolist(),
        labelled.posterior,
        label_array(risk_table.prices.choices)[risk_table.chosen[positions]],
        _positive_class(predictor),
        costs=predictor.costs,
        data=labelled.amounts or None,
        classes=predictor.model.classes,
        sample_weight=weights,
        survey_weights=is_weighted,
        groups=groups if has_several_groups and not isinstance(weights, Strata) else None,
    )
    # The intervals are computed now, so that the result holds on to no rows.
    return {
        name: with_known_bounds(estimate.value, estimate.low, estimate.high, estimate.method)
        for name, estimate in main_figures(evaluation).items()
    }


def _check_promise(predictor: Predictor, observed: Figures) -> PromiseCheck | None:
    """Return the check of the predictor's promise, if it has one."""
    promise = predictor.cutoff.promise if predictor.cutoff else None
    if promise is None:
        return None
    return check_promise(promise, observed.get(promise.figure))
