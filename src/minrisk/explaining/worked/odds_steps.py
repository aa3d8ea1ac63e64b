"""The steps of a model without a likelihood for each column: Shapley values, or a card's points.

Each step is a difference in log-odds against one class, whose own log factors are all 0.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, ratio, safe_log
from minrisk.explaining.sampled_shapley import calculator_for
from minrisk.explaining.shapley import Shapley, ShapleyCalculator, pair_contrast
from minrisk.explaining.worked.calculation import (
    BasePoints,
    Calibration,
    ExactZero,
    Points,
    PriorShift,
    ShapleyValue,
    Step,
    TypicalRow,
)
from minrisk.explaining.worked.read_row import ReadRow
from minrisk.models.external.external_model import ExternalModel
from minrisk.models.scorecard.card import Card, bin_labels
from minrisk.models.terms import axes_of


def shapley_steps(row: ReadRow, shapley: ShapleyCalculator, against: int) -> Iterator[Step]:
    """Yield a typical row's log-odds under training's class mix, and each column's value."""
    model = row.model
    if isinstance(model, ExternalModel):
        yield from _estimator_steps(row, model, shapley, against)
        return
    assert isinstance(shapley, Shapley)
    start = safe_log(_trained_shares(row)) + shapley.mean_evidence
    yield TypicalRow(log_factors=start - start[against])
    yield from _column_steps(row, shapley, against)


def _column_steps(row: ReadRow, shapley: ShapleyCalculator, against: int) -> Iterator[Step]:
    """Yield each column's Shapley values, for which the row is explained once for each class."""
    n_classes = len(row.model.classes)
    contrast = pair_contrast(n_classes, np.arange(n_classes), np.full(n_classes, against))
    values = shapley.of(row.table[np.zeros(n_classes, np.int64)], contrast).values
    for column, of_column in zip(row.model.plan.used_columns, values.T):
        yield ShapleyValue(
            log_factors=of_column,
            column=row.name(column),
            value=row.value(column),
            is_unknown=row.is_unknown(column),
        )


def _estimator_steps(
    row: ReadRow, model: ExternalModel, shapley: ShapleyCalculator, against: int
) -> Iterator[Step]:
    """Yield the Shapley values of the user's estimator as it is, and then what was made of it."""
    bare = replace(
        model,
        classifier=replace(model.classifier, recalibration=None),
        settings=msgspec.structs.replace(model.settings, priors=None),
    )
    shapley = calculator_for(replace(shapley.typical, model=bare))
    yield TypicalRow(log_factors=shapley.base - shapley.base[against])
    yield from _column_steps(row, shapley, against)
    before = bare.log_probabilities(row.table)[0]
    after = model.classifier.probabilities(row.table)[0]
    change = safe_log(after) - before
    change -= change[against]
    if recalibration := model.classifier.recalibration:
        slope, damped_slope, *offsets = recalibration.parameters.tolist()
        yield Calibration(
            log_factors=change,
            before=np.exp(before),
            after=after,
            offsets=np.array(offsets),
            slope=slope,
            damped_slope=damped_slope,
        )
    elif not np.allclose(change, 0.0):
        yield ExactZero(log_factors=change, stand_in=model.classifier.zero)


def card_steps(row: ReadRow, card: Card) -> Iterator[Step]:
    """Yield a card's base points and each column's, as log-odds of its positive class."""
    factor = card.factor
    scale = factor.scale
    per_point = np.zeros(2)
    per_point[factor.positive] = -math.log(2) / scale.double
    even = scale.points - scale.double * math.log2(scale.odds)
    yield BasePoints(
        log_factors=(card.base - even) * per_point, points=card.base, even=even, double=scale.double
    )
    codes = factor.coding.codes(row.table)[:, 0]
    lines = zip(axes_of(factor.coding), factor.lines, card.points, codes)
    for axis, line, points, code in sorted(lines, key=lambda each: each[0].column):
        number = line.bin_of_code[code]
        yield Points(
            log_factors=points[number] * per_point,
            column=row.name(axis.column),
            value=row.value(axis.column),
            bin=bin_labels(axis, line, row.is_date(axis.column))[number],
            points=int(points[number]),
        )


def prior_shift(row: ReadRow, live: Floats, against: int) -> PriorShift:
    """Return the step from training's mix of the classes to the `live` one."""
    trained = _trained_shares(row)
    change = safe_log(live) - safe_log(trained)
    return PriorShift(log_factors=change - change[against], trained=trained, live=live)


def _trained_shares(row: ReadRow) -> Floats:
    """Return each class's share of the training rows."""
    totals = row.model.summary.totals
    return ratio(totals, totals.sum())
