"""Learn a scorecard: bin each column, then weight the bins together by logistic regression."""

from dataclasses import replace

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, safe_log, tally
from minrisk.data.tables.columns import codes_of, numbers_of
from minrisk.data.tables.groups import effective_sample_size
from minrisk.data.tables.labels import Labels, position_of
from minrisk.data.tables.sample import Sample, draw_sample, learning_order, reservoir_capacity
from minrisk.data.tables.table import Columns, Table
from minrisk.models.monotone import signs_of
from minrisk.models.plans import Recipe, Scale
from minrisk.models.scorecard.card import Line, Scorecard, evidence_of
from minrisk.models.scorecard.card_bins import class_counts, level_bins, number_bins
from minrisk.models.scorecard.card_settings import CARD_FIT
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.textbook.naive import FAMILIES, columns_of
from minrisk.models.transforms.coding import Coding


def plan_scorecard(
    table: Table, labels: Labels, kinds: tuple[str, ...], recipe: Recipe
) -> Scorecard:
    """Return the bins and weights of a scorecard for two classes, learnt on a sample."""
    signs = signs_of(recipe, table, kinds)
    order = learning_order(table, labels, columns_of(kinds, FAMILIES), recipe.seed)
    sample = draw_sample(table, labels, order, reservoir_capacity(table), recipe.seed)

    # The weights are scaled to count independent rows, as the bins' thresholds are in rows.
    effective_size = float(sample.cases.sum())
    if sample.labels.groups is not None:
        effective_size = min(effective_size, effective_sample_size(sample.labels))
    weights = sample.sampling_weights * effective_size / sample.sampling_weights.sum()
    sample_labels = replace(sample.labels, given_weights=weights)

    numbers = tuple(column for column in order if kinds[column] != "categorical")
    categories = tuple(column for column in order if kinds[column] == "categorical")
    coding, lines = _bin_columns(sample, sample_labels, numbers, categories, signs)
    lines, intercept = _fit_lines(lines, coding.codes(sample.table), sample_labels)

    scale = recipe.scale or Scale()
    if scale.positive is None:
        positive = int(sample_labels.totals().argmin())
    else:
        positive = position_of(scale.positive, labels.classes)
    return Scorecard(
        columns=tuple(sorted(order)),
        coding=coding,
        lines=tuple(lines),
        intercept=intercept,
        unit=float(sample.labels.weights.sum() / effective_size),
        scale=scale,
        positive=positive,
    )


def _bin_columns(
    sample: Sample, labels: Labels, numbers: Columns, categories: Columns, signs: dict[int, int]
) -> tuple[Coding, list[Line]]:
    """Return the coding of the columns, and each one's line with the weight 0."""
    table = sample.table
    lines = []
    edges = []
    for column in numbers:
        sign = signs.get(column, 0)
        x = numbers_of(table, (column,))[:, 0]
        bins = number_bins(x, labels.codes, labels.weights, sample.people_with(x), sign)
        edges.append(bins.edges)
        lines.append(_unweighted_line(bins.bin_of_code, sign, bins.special))
    levels = []
    for column in categories:
        counted = LevelCounts.of(codes_of(table, (column,)), labels).tidy()
        merged = level_bins(counted.levels[0], counted.counts)
        levels.append(merged.levels)
        lines.append(_unweighted_line(merged.bin_of_code, signs.get(column, 0), special=()))
    coding = Coding(
        numbers=numbers, edges=tuple(edges), categories=categories, levels=tuple(levels)
    )
    return coding, lines


def _unweighted_line(bin_of_code: tuple[int, ...], sign: int, special: tuple[float, ...]) -> Line:
    """Return a line whose bins all add nothing yet."""
    offsets = (0.0,) * (max(bin_of_code) + 1)
    return Line(bin_of_code=bin_of_code, weight=0.0, offsets=offsets, sign=sign, special=special)


def _fit_lines(lines: list[Line], codes: Integers, labels: Labels) -> tuple[list[Line], float]:
    """Return the fitted lines and the intercept, for codes[columns, rows].

    Newton steps go a column at a time: first on the weights, and then on the bins' offsets.
    """
    y = labels.codes
    weights = labels.weights
    lines = list(lines)
    row_bins = [np.array(line.bin_of_code)[line_codes] for line, line_codes in zip(lines, codes)]
    counts = [
        class_counts(bins, y, weights, len(line.offsets)) for line, bins in zip(lines, row_bins)
    ]
    prior_log_odds = float(np.diff(safe_log(labels.totals()))[0])
    log_odds = np.full(len(y), prior_log_odds)
    intercept = 0.0
    for take_step in [_step_weight] * CARD_FIT.sweeps + [_step_offsets] * CARD_FIT.sweeps:
        for position, (line, bins, line_counts) in enumerate(zip(lines, row_bins, counts)):
            # This form of the logistic function cannot overflow.
            probabilities = 0.5 + 0.5 * np.tanh(log_odds / 2)
            variances = probabilities * (1 - probabilities)
            gradients = tally(bins, weights * (y - probabilities), len(line.offsets))
            hessians = tally(bins, weights * variances, len(line.offsets))

            shift = gradients.sum() / (hessians.sum() + CARD_FIT.intercept_ridge)
            shift = np.clip(shift, -CARD_FIT.max_step, CARD_FIT.max_step)
            stepped = take_step(line, line_counts, gradients - shift * hessians, hessians)
            log_odds += (stepped.log_odds(line_counts) - line.log_odds(line_counts) + shift)[bins]
            lines[position] = stepped
            intercept += float(shift)
    return lines, intercept


def _step_weight(line: Line, counts: Floats, gradients: Floats, hessians: Floats) -> Line:
    """Return the line after a Newton step on its weight, which stays at or above 0.

    The gradients[bins] are those of the log likelihood, and counts has the shape [2, bins].
    """
    evidence = evidence_of(counts)
    gradient = gradients @ evidence - CARD_FIT.weight_ridge * line.weight
    hessian = hessians @ evidence**2 + CARD_FIT.weight_ridge
    step = np.clip(gradient / hessian, -CARD_FIT.max_weight_step, CARD_FIT.max_weight_step)
    return msgspec.structs.replace(line, weight=max(line.weight + float(step), 0.0))


def _step_offsets(line: Line, counts: Floats, gradients: Floats, hessians: Floats) -> Line:
    """Return the line after a Newton step on each bin's offset."""
    offsets = np.array(line.offsets)
    steps = (gradients - CARD_FIT.offset_ridge * offsets) / (hessians + CARD_FIT.offset_ridge)
    offsets += np.clip(steps, -CARD_FIT.max_step, CARD_FIT.max_step)
    return msgspec.structs.replace(line, offsets=tuple(offsets.tolist()))
