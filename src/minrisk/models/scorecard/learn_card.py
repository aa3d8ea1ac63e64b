"""Learn a scorecard: bin each column, then weigh the bins together by logistic regression."""

from dataclasses import replace

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, safe_log, tally
from minrisk.data.tables.columns import codes_of, numbers_of
from minrisk.data.tables.groups import effective_sample_size
from minrisk.data.tables.labels import Labels, position_of
from minrisk.data.tables.sample import draw_sample, learning_order, reservoir_capacity
from minrisk.data.tables.table import Table
from minrisk.models.monotone import signs_of
from minrisk.models.plans import Recipe, Scale
from minrisk.models.scorecard.card import Line, Scorecard, evidence_of
from minrisk.models.scorecard.card_bins import level_bins, number_bins
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.textbook.naive import FAMILIES, columns_of
from minrisk.models.transforms.coding import Coding

_SWEEPS = 12  # over all columns, first for their weights and then for their bins' offsets
_WEIGHT_RIDGE, _OFFSET_RIDGE = 5.0, 40.0  # curvatures, which draw each toward 0
_LONGEST_STEP = 1.0


def plan_scorecard(
    table: Table, labels: Labels, kinds: tuple[str, ...], recipe: Recipe
) -> Scorecard:
    scale, signs = recipe.scale or Scale(), signs_of(recipe, table, kinds)
    order = learning_order(table, labels, columns_of(kinds, FAMILIES), recipe.seed)
    sample = draw_sample(table, labels, order, reservoir_capacity(table), recipe.seed)
    cases = float(sample.cases.sum())
    if sample.labels.groups is not None:
        cases = min(cases, effective_sample_size(sample.labels))
    weights = sample.represents * cases / sample.represents.sum()
    rows = replace(sample.labels, given_weights=weights)
    numbers = tuple(j for j in order if kinds[j] != "categorical")
    categories = tuple(j for j in order if kinds[j] == "categorical")
    binned = [
        number_bins(numbers_of(sample.table, (j,))[:, 0], rows.codes, weights, signs.get(j, 0))
        for j in numbers
    ]
    edges = tuple(each.edges for each in binned)
    counted = (LevelCounts.of(codes_of(sample.table, (j,)), rows).tidy() for j in categories)
    merged = [level_bins(each.levels[0], each.counts) for each in counted]
    coding = Coding(numbers, edges, categories, tuple(levels for levels, _ in merged))
    bins = [(each.bin_of_code, each.codes) for each in binned] + [(own, ()) for _, own in merged]
    lines = [
        Line(own, 0.0, (0.0,) * (max(own) + 1), signs.get(j, 0), special)
        for j, (own, special) in zip(coding.columns, bins)
    ]
    lines, intercept = _weighed(lines, coding.codes(sample.table), rows)
    rarer = int(rows.totals().argmin())
    positive = rarer if scale.positive is None else position_of(scale.positive, labels.classes)
    unit = float(sample.labels.weights.sum() / cases)
    return Scorecard(tuple(sorted(order)), coding, tuple(lines), intercept, unit, scale, positive)


def _weighed(lines: list[Line], codes: Integers, rows: Labels) -> tuple[list[Line], float]:
    """By Newton steps, a column at a time. No weight is negative."""
    y, w = rows.codes, rows.weights
    bins = [np.array(line.bin_of_code)[own] for line, own in zip(lines, codes)]
    counts = [
        np.array([tally(own, w * (y == k), len(line.offsets)) for k in (0, 1)])
        for line, own in zip(lines, bins)
    ]
    prior, intercept = float(np.diff(safe_log(rows.totals()))[0]), 0.0
    scores = np.full(len(y), prior)
    for sweep in range(2 * _SWEEPS):
        for j, (line, own, counted) in enumerate(zip(lines, bins, counts)):
            p = 0.5 + 0.5 * np.tanh(scores / 2)
            slopes, curvatures = (
                tally(own, w * x, len(line.offsets)) for x in (y - p, p * (1 - p))
            )
            shift = np.clip(slopes.sum() / (curvatures.sum() + 1), -_LONGEST_STEP, _LONGEST_STEP)
            lines[j] = _stepped(
                line, counted, slopes - shift * curvatures, curvatures, sweep < _SWEEPS
            )
            scores += (lines[j].log_odds(counted) - line.log_odds(counted) + shift)[own]
            intercept += float(shift)
    return lines, intercept


def _stepped(
    line: Line, counts: Floats, slopes: Floats, curvatures: Floats, of_weight: bool
) -> Line:
    if of_weight:
        evidence = evidence_of(counts)
        step = (slopes @ evidence - _WEIGHT_RIDGE * line.weight) / (
            curvatures @ evidence**2 + _WEIGHT_RIDGE
        )
        weight = max(line.weight + float(np.clip(step, -_LONGEST_STEP / 2, _LONGEST_STEP / 2)), 0.0)
        return msgspec.structs.replace(line, weight=weight)
    steps = (slopes - _OFFSET_RIDGE * np.array(line.offsets)) / (curvatures + _OFFSET_RIDGE)
    offsets = line.offsets + np.clip(steps, -_LONGEST_STEP, _LONGEST_STEP)
    return msgspec.structs.replace(line, offsets=tuple(offsets.tolist()))
