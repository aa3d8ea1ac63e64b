"""Monitor a model: read new rows, and hold them against what it knows of its training rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, Integers, ratio, tally
from minrisk.base.errors import listed
from minrisk.base.notices import Notice, NoticeTally, Notify
from minrisk.data.reading.cells import detached, joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Carried, read_groups, read_times, read_weights
from minrisk.data.reading.targets import plain_floats, read_known_labels
from minrisk.data.reading.values.dates import is_dated
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.labels import Label, label_array
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Strings, Table
from minrisk.decisions.costs import Costs, row_amounts
from minrisk.decisions.decide import RiskTable, shift_priors
from minrisk.decisions.prices import Prices
from minrisk.decisions.rule import apply_rule
from minrisk.evaluation.evaluate_rows import evaluate
from minrisk.evaluation.few_labels.sample_sheet import WEIGHT, Strata
from minrisk.evaluation.intervals.estimate import Estimate, Intervals, with_known_bounds
from minrisk.predictor.inspecting.contributions import default_class
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.baseline import (
    CALIBRATED,
    Baseline,
    calibrated,
    effective_size_ratio,
    main_figures,
)
from minrisk.predictor.monitoring.drift import Change, DriftTest, Reference, undrifted
from minrisk.predictor.monitoring.findings import (
    Assessment,
    CellShare,
    ClassShare,
    ColumnDrift,
    Figures,
    Monitoring,
    Period,
    PromiseCheck,
    PromiseStatus,
)
from minrisk.predictor.monitoring.other_units import other_units, size_histogram, size_histograms
from minrisk.predictor.monitoring.text_drift import TextComparison, text_references
from minrisk.predictor.predicting.scoring import open_rows
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.periods import periods_of

# The estimate of the class mix stops after so many steps, or once no share moves by more than this.
_MOST_STEPS = 500
_TOLERANCE = 1e-6

# To bound the memory, a table with more rows or cells is judged by a random share of its rows.
_MOST_ROWS = 200_000
_MOST_CELLS = 4_000_000
# However wide the table is, that share has about this many rows.
_FEWEST_ROWS = 5000
# The share of decisions that a column moves is measured on this many rows, to about one point.
_MOVED_ROWS = 2000


def expected_figures(
    posterior: Floats,
    weights: Floats,
    risk_table: RiskTable,
    *,
    classes: tuple[Label, ...],
    positive: Label | None,
    tested: Figures,
) -> dict[str, Estimate]:
    """Return the figures to expect if each row's class is drawn from posterior[rows, classes].

    An interval joins the chance in these rows' outcomes with the width of the same figure's
    interval in training's test, `tested`. A figure that applies to no row is left out.
    """
    choices = risk_table.prices.choices
    chosen = risk_table.chosen
    # Each array says what a row would count if its class were that of the column: [rows, classes].
    is_right = np.array([[choice == label for label in classes] for choice in choices])[chosen]
    paid = np.column_stack([risk_table.prices.paid(k, chosen) for k in range(len(classes))])
    is_decided = np.asarray(is_right.any(axis=1, keepdims=True))
    fractions: dict[str, tuple[Array, Array]] = {
        "accuracy": (is_right, is_decided),
        "cost": (paid, np.ones(posterior.shape)),
    }
    if positive is not None and positive in choices:
        is_positive = np.array([label == positive for label in classes])
        is_flagged = chosen[:, None] == choices.index(positive)
        fractions["precision"] = (is_flagged & is_positive, is_flagged)
        fractions["recall"] = (is_flagged & is_positive, is_decided & is_positive)

    least = min(float(paid.min()), 0.0)
    figures = {}
    for name, (numerator, denominator) in fractions.items():
        moments = _expected_ratio(posterior, weights, numerator, denominator)
        if moments is None:
            continue
        value, standard_error = moments
        tested_margin = (tested[name].high - tested[name].low) / 2 if name in tested else 0.0
        margin = math.hypot(Intervals().z * standard_error, tested_margin)
        low = max(value - margin, least)
        high = value + margin if name == "cost" else min(value + margin, 1.0)
        figures[name] = with_known_bounds(value, low, high)
    return figures


def _expected_ratio(
    posterior: Floats, weights: Floats, numerator: Array, denominator: Array
) -> tuple[float, float] | None:
    """Return the ratio of two expected sums, and its standard error by the delta method.

    Both arrays broadcast to [rows, classes]. The result is None if the denominator's sum is zero.
    """
    numerator = numerator * weights[:, None]
    denominator = denominator * weights[:, None]
    total = float((posterior * denominator).sum())
    if not total:
        return None
    value = float((posterior * numerator).sum()) / total
    influence = (numerator - value * denominator) / total
    mean_squares = (posterior * influence**2).sum(axis=1)
    means = (posterior * influence).sum(axis=1)
    variance = (mean_squares - means**2).sum()
    return value, math.sqrt(max(variance, 0))


def class_mix(posterior: Floats, weights: Floats, prior: Floats) -> Floats:
    """Return the likeliest shares of the classes, if only those have moved from the `prior`.

    This is the expectation-maximisation of Saerens and others (2002).
    """
    mix = prior
    for _ in range(_MOST_STEPS):
        before = mix
        mix = weights @ shift_priors(posterior, prior, before) / weights.sum()
        if np.abs(mix - before).max() < _TOLERANCE:
            break
    return mix


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rows:
    """The rows that are checked.

    Attributes:
        table: The model's columns.
        amounts: The columns that the costs use, by the costs' names for them.
        posterior: The model's probabilities, [rows, classes].
        truth: The labels, with None for a row whose outcome is still open.
        times: Numbers, or days since 1970.
        groups: A key that the rows of one group share.
    """

    table: Table
    amounts: dict[str, Floats]
    posterior: Floats
    truth: Array | None
    times: Floats | None
    weights: Floats
    groups: Array | None

    def __getitem__(self, positions: Integers) -> "_Rows":
        return _Rows(
            table=self.table[positions],
            amounts={name: values[positions] for name, values in self.amounts.items()},
            posterior=self.posterior[positions],
            truth=None if self.truth is None else self.truth[positions],
            times=None if self.times is None else self.times[positions],
            weights=self.weights[positions],
            groups=None if self.groups is None else self.groups[positions],
        )

    def labelled(self) -> Integers:
        """Return the positions of the rows that have a label."""
        if self.truth is None:
            return np.zeros(0, np.int64)
        return np.flatnonzero(np.not_equal(self.truth, np.array(None)))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Sample:
    """The `rows` that were drawn from the `total_rows` of the data that is called `source`."""

    rows: _Rows
    total_rows: int
    source: str
    times_are_dates: bool


def monitored(
    predictor: Predictor, data: object, dialect: Dialect, listener: Listener, time: str | None
) -> Monitoring:
    """Return how the data compares with training. With a column `time`, each period does too."""
    notices: list[Notice] = []
    sample = _read(predictor, data, dialect, replace(listener, notify=notices.append), time)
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


def _class_mix(predictor: Predictor, rows: _Rows) -> tuple[tuple[ClassShare, ...], bool]:
    """Return the classes' shares, and whether labels show them. If not, they are estimated."""
    model = predictor.model
    counts = np.zeros(len(model.classes))
    if rows.truth is not None:
        counts = np.array([rows.weights @ (rows.truth == label) for label in model.classes])
    is_observed = bool(counts.any())
    if is_observed:
        mix = counts / counts.sum()
    else:
        posterior = calibrated(rows.posterior, _baseline(predictor).calibration)
        mix = class_mix(posterior, rows.weights, model.prior)
    shares = tuple(
        ClassShare(label, training, live)
        for label, training, live in zip(model.classes, model.prior.tolist(), mix.tolist())
    )
    return shares, is_observed


def _read(
    predictor: Predictor, data: object, dialect: Dialect, listener: Listener, time: str | None
) -> _Sample:
    """Read the data in one pass, keep a random share of a long table, and score those rows."""
    model = predictor.model
    cells, wanted, _ = open_rows(predictor, data, dialect, listener.notify, every_row=False)
    find = spelling_matcher({name: name for name in cells.columns})

    def related(name: str | None) -> str | None:
        """Return the data's name for training's column of weights or groups, if it has that."""
        found = find(name) if name else None
        if name and not found:
            listener.notify(Notice("no-relation", name))
        return found

    target = find(predictor.target) if predictor.target else None
    weight = related(predictor.reading.weight if predictor.reading else None)
    group = related(_baseline(predictor).group)
    if time is not None:
        time = cells.find(time, "to take as the time")
    extra_names = list(dict.fromkeys(name for name in (target, time, weight, group) if name))
    amount_names = Carried(row_amounts(predictor.costs)).found_in(cells, None).amounts

    width = len(cells.columns) + len(model.classes)
    sample_size = max(min(_MOST_ROWS, _MOST_CELLS // width), _FEWEST_ROWS)
    random = np.random.default_rng(0)
    notices = NoticeTally()
    reader = replace(cells.reader, notify=notices.add)
    parts: list[Table] = []  # Each has the model's columns, and then the amounts.
    extra_parts: list[pl.DataFrame] = []
    total_rows = 0
    with listener.progress("Reading", len(cells.parts)) as advance:
        for chunk in cells.chunks(text={*wanted.text, *extra_names}):
            positions = np.flatnonzero(random.random(chunk.height) * cells.rows < sample_size)
            drawn = chunk[positions]
            features = wanted.table_of(drawn, reader)
            columns = [features.column(j) for j in range(features.n_columns)]
            for name in amount_names.values():
                columns.append(as_column(plain_floats(drawn[name], reader)))
            parts.append(Table(columns, len(positions)))
            extra_parts.append(detached(pl.DataFrame([drawn[name] for name in extra_names])))
            total_rows += chunk.height
            advance()
    for notice in notices:
        listener.notify(notice)

    whole = joined_tables(parts)
    extras = joined(extra_parts)
    n_features = len(wanted.names)
    table = Table([whole.column(j) for j in range(n_features)], whole.n_rows, wanted.names)
    amounts = {
        name: _filled_amounts(np.asarray(whole.column(j)), name, listener.notify)
        for j, name in enumerate(amount_names, n_features)
    }
    times = read_times(extras[time], cells.reader) if time else None
    rows = _Rows(
        table=table,
        amounts=amounts,
        truth=read_known_labels(extras[target], cells.reader, model.classes) if target else None,
        times=None if times is None else np.asarray(as_column(times), np.float64),
        weights=read_weights(extras[weight], cells.reader) if weight else np.ones(table.n_rows),
        groups=read_groups(extras[group], cells.reader) if group else None,
        posterior=model.probabilities(table),
    )
    return _Sample(
        rows=rows,
        total_rows=total_rows,
        source=cells.name,
        times_are_dates=times is not None and is_dated(times),
    )


def _filled_amounts(amounts: Floats, name: str, notify: Notify) -> Floats:
    """Return the amounts with the median in each gap, which must not end the check."""
    is_known = np.isfinite(amounts)
    if is_known.all():
        return amounts
    median = float(np.median(amounts[is_known])) if is_known.any() else 0.0
    notify(Notice("filled-amounts", name, count=np.count_nonzero(~is_known), usual=median))
    return np.where(is_known, amounts, median)


def _assess(
    predictor: Predictor, rows: _Rows, *, with_details: bool, are_training_rows: bool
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
        expected = _withheld(expected, "a column has gaps, levels or values that training lacked")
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


def _column_drifts(
    predictor: Predictor, rows: _Rows, *, with_details: bool
) -> tuple[ColumnDrift, ...]:
    """Return each column's drift: first the drifted ones, by how much they move the decisions."""
    baseline = _baseline(predictor)
    size_ratio = effective_size_ratio(rows.weights, rows.groups)
    has_only_weights = predictor.reading and predictor.reading.weight and not baseline.group
    if rows.groups is None and not has_only_weights:  # The rows are related as training's were.
        size_ratio *= baseline.effective_size_ratio
    texts = text_references(predictor.model, baseline.blank_texts)
    test = DriftTest(
        n_columns=len(predictor.references) + len(texts),
        trained_size_ratio=baseline.effective_size_ratio,
        new_size_ratio=size_ratio,
    )
    columns = []
    for reference in predictor.references:
        counts = tally(reference.cells_of(rows.table), rows.weights, len(reference.counts))
        column = ColumnDrift(reference.name, test.changes(reference, counts))
        if with_details:
            column = replace(column, cells=_cell_shares(reference, counts))
        if with_details and column.changes:
            column = replace(column, moves=_moved_share(predictor, rows, reference, column.changes))
        columns.append(column)
    for text in texts:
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
    predictor: Predictor, rows: _Rows, reference: Reference, changes: Sequence[Change]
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


def _observed_figures(predictor: Predictor, rows: _Rows, risk_table: RiskTable) -> Figures | None:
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
    """Return the check of any promise. It is broken only if the whole interval is under it."""
    promise = predictor.cutoff.promise if predictor.cutoff else None
    if promise is None:
        return None
    estimate = observed.get(promise.figure)
    status: PromiseStatus
    if estimate is None or estimate.undefined:
        status = "unchecked"
    elif estimate.high < promise.target:
        status = "broken"
    elif estimate.value >= promise.target:
        status = "kept"
    else:
        status = "unclear"
    return PromiseCheck(promise.figure, promise.target, status)
