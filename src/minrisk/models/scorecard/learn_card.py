"""Learn a scorecard: bin each column, then weight the bins together by logistic regression.

Each column gets a few bins: round edges for numbers, and merged levels for categories. Each
frequent special value gets a bin of its own, outside the scale.

None of the settings is an option for users. Unless a field gives another origin, its value is a
rule of thumb. Run benchmarks/shapes.py after changing one, as it measures the card that they make.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers, ratio, safe_log, tally
from minrisk.data.tables.columns import codes_of, numbers_of
from minrisk.data.tables.groups import effective_sample_size
from minrisk.data.tables.labels import Labels, position_of
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE, RARE
from minrisk.data.tables.sample import Sample, draw_sample, learning_order, reservoir_capacity
from minrisk.data.tables.table import Columns, Table
from minrisk.models.monotone import signs_of
from minrisk.models.plans import Recipe, Scale
from minrisk.models.scorecard.card import Line, Scorecard, evidence_of
from minrisk.models.scorecard.special_values import edges_around, special_values
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.textbook.naive import FAMILIES, columns_of
from minrisk.models.transforms.bins import (
    BlurredBins,
    Edges,
    distinct_values,
    lift_past_float32,
    quantile_edges,
    typed_number,
)
from minrisk.models.transforms.coding import Coding


@dataclass(frozen=True)
class CardBinSettings:
    """How a column is cut into a few bins."""

    max_bins: int = 8
    """The most bins of a column, beside those of gaps and special values."""
    candidate_bins: int = 40
    """The number of quantile bins among whose edges a number's cuts are chosen."""
    min_cut_gain: float = 3.0
    """The nats that one more cut must gain. The best of 40 cuts gains about this by chance."""
    min_rows: float = 10.0
    """The fewest rows in a bin, and of a level that is listed."""
    min_share: float = 0.01
    """The least share of the rows in a bin, unless its cut is decisive."""
    decisive_gain: float = 30.0
    """The nats over which a cut is decisive."""
    min_level_share: float = 0.002
    """The least share of the rows of a level that is listed."""
    max_levels: int = 100
    """The most levels of a category that are listed."""


@dataclass(frozen=True)
class CardFitSettings:
    """How the logistic regression over the bins is fitted."""

    sweeps: int = 12
    """The passes over all columns for their weights, and then as many for their bins' offsets."""
    weight_ridge: float = 5.0
    """The precision of the normal prior that draws each column's weight toward 0."""
    offset_ridge: float = 40.0
    """The same for each bin's offset, which is a deviation of about 0.16 nats."""
    intercept_ridge: float = 1.0
    """The amount that is added to the intercept's Hessian, which keeps its step finite."""
    max_step: float = 1.0
    """The most that one Newton step changes an offset or the intercept, in nats."""
    max_weight_step: float = 0.5
    """The most that one Newton step changes a weight."""


CARD_BINS = CardBinSettings()
CARD_FIT = CardFitSettings()


class NumberBins(NamedTuple):
    """A number's bins.

    Attributes:
        edges: The cuts of the scale, and the edges around each special value.
        bin_of_code: The bin of a gap and of each interval. The scale's bins ascend from 1.
        special: The special values, which have the last bins.
    """

    edges: Edges
    bin_of_code: tuple[int, ...]
    special: tuple[float, ...]


def number_bins(
    x: Floats, classes: Integers, weights: Floats, people: Floats, sign: int
) -> NumberBins:
    """Return the bins of x[rows], for two classes and for weights that count rows.

    `people` says how many people each row stands for. Unless the values are few, each bin has at
    least three people.
    """
    distinct, rows = distinct_values(x, weights)
    special = special_values(distinct, rows).tolist()
    if len(distinct) > FEW_VALUES:
        special = [value for value in special if people[x == value].sum() >= MIN_ROWS_PER_VALUE]
    is_measured = ~np.isin(x, special)
    cuts = _round_edges(x[is_measured], classes[is_measured], weights[is_measured], sign)
    spaced = BlurredBins.of(cuts, x[is_measured], people[is_measured]).old_edges
    cuts = tuple(cuts[position] for position in spaced)
    special_edges = [edges_around(value, distinct) for value in special]
    edges = np.unique([*cuts, *(edge for pair in special_edges for edge in pair)])

    bins = 1 + np.searchsorted(cuts, np.append(edges, np.inf))
    for special_bin, (low, high) in enumerate(special_edges, start=len(cuts) + 2):
        first = np.searchsorted(edges, low) + 1
        last = np.searchsorted(edges, high)
        bins[first : last + 1] = special_bin
    return NumberBins(
        edges=tuple(edges.tolist()),
        bin_of_code=(0, *bins.tolist()),
        special=tuple(map(typed_number, special)),
    )


def _round_edges(x: Floats, classes: Integers, weights: Floats, sign: int) -> Edges:
    """Return the round numbers near the quantiles of x[rows] that best separate the classes."""
    distinct, totals = distinct_values(x, weights)
    quantiles = quantile_edges(distinct, totals, CARD_BINS.candidate_bins)
    if not len(quantiles):
        return ()
    # To be rounder, each quantile may move half way to its neighbours, and no further.
    positions = np.searchsorted(distinct, quantiles, "right")
    bounds = np.concatenate([[0], positions, [len(distinct)]])
    lows = distinct[(bounds[:-2] + positions) // 2]
    highs = distinct[(positions + bounds[2:]) // 2]
    rounded = np.unique(list(map(_edge_between, lows.tolist(), highs.tolist())))
    candidates = np.unique(lift_past_float32(rounded))

    is_known = ~np.isnan(x)
    cells = np.searchsorted(candidates, x[is_known])
    counts = class_counts(cells, classes[is_known], weights[is_known], len(candidates) + 1)
    bin_starts = np.array(_greedy_cuts(counts, sign), int)
    return tuple(candidates[bin_starts - 1].tolist())


def _edge_between(low: float, high: float) -> float:
    """Return the same round edge whether the two values came as 32-bit or as 64-bit floats."""
    typed_low = typed_number(low)
    typed_high = typed_number(high)
    return roundest(typed_low, typed_high) if typed_low < typed_high else roundest(low, high)


def roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits from `low` to under `high`.

    >>> roundest(1870, 2140), roundest(0.31, 0.37), roundest(3, 4), roundest(-0.2, 3)
    (2000.0, 0.35, 3.0, 0.0)
    """
    highest_power = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    # A float has 16 digits, and its steps underflow soon after 1e-300.
    lowest_power = max(highest_power - 16, -300)
    for power in range(highest_power, lowest_power, -1):
        for step in 10.0**power, 10.0**power / 2:
            candidate = formatting.round_to_digits(
                math.ceil(low / step) * step, formatting.EXACT_DIGITS
            )
            if low <= candidate < high:
                return candidate + 0.0  # This turns -0.0 into 0.0.
    return float(low)


class LevelBins(NamedTuple):
    """A category's bins.

    Attributes:
        levels: The levels that are listed.
        bin_of_code: The bin of a gap, of each listed level, and of any other level.
    """

    levels: tuple[str, ...]
    bin_of_code: tuple[int, ...]


def level_bins(levels: tuple[str, ...], counts: Floats) -> LevelBins:
    """Return bins of levels with alike rates, for counts[2, a gap and then each level].

    Rare levels share the last code with those that training never saw.
    """
    level_counts = counts[:, 1:]
    sizes = np.where([level == RARE for level in levels], 0.0, level_counts.sum(axis=0))
    min_size = max(CARD_BINS.min_rows, CARD_BINS.min_level_share * sizes.sum())
    largest = np.argsort(-sizes, kind="stable")[: CARD_BINS.max_levels]
    listed = np.sort(largest[sizes[largest] >= min_size])
    unlisted_counts = np.delete(level_counts, listed, axis=1).sum(axis=1)
    code_counts = np.column_stack([level_counts[:, listed], unlisted_counts])

    order = np.argsort(evidence_of(code_counts), kind="stable")
    bin_starts = _greedy_cuts(code_counts[:, order], sign=0)
    bins = 1 + np.searchsorted(bin_starts, np.argsort(order), "right")
    if len(listed) and not unlisted_counts.any():
        # A new level then gets no points, and not those of a neighbour.
        bins[-1] = bins.max() + 1
        bins = 1 + np.unique(bins, return_inverse=True)[1]
    return LevelBins(levels=tuple(levels[k] for k in listed), bin_of_code=(0, *bins.tolist()))


def class_counts(cells: Integers, classes: Integers, weights: Floats, n_cells: int) -> Floats:
    """Return the weight of the rows in each class and cell, [2, n_cells]."""
    return tally(classes * n_cells + cells, weights, 2 * n_cells).reshape(2, n_cells)


def _greedy_cuts(counts: Floats, sign: int) -> list[int]:
    """Return the cells of counts[2, cells] at which a new bin starts.

    Each cut is the one that gains most after those before it. No cut goes against the sign.
    """
    n_cells = counts.shape[1]
    cumulative = np.pad(np.cumsum(counts, axis=1), ((0, 0), (1, 0)))
    usual_min_rows = max(CARD_BINS.min_rows, CARD_BINS.min_share * counts.sum())
    candidates = np.arange(1, n_cells)
    bounds = [0, n_cells]
    while len(bounds) <= CARD_BINS.max_bins and len(candidates):
        next_bound = np.searchsorted(bounds, candidates, "right")
        left = cumulative[:, candidates] - cumulative[:, np.array(bounds)[next_bound - 1]]
        right = cumulative[:, np.array(bounds)[next_bound]] - cumulative[:, candidates]
        gains = _log_likelihood(left) + _log_likelihood(right) - _log_likelihood(left + right)

        smaller_side = np.minimum(left.sum(axis=0), right.sum(axis=0))
        min_rows = np.where(gains > CARD_BINS.decisive_gain, CARD_BINS.min_rows, usual_min_rows)
        gains[smaller_side < min_rows] = 0
        rise_in_odds = right[1] * left[0] - left[1] * right[0]
        gains[sign * rise_in_odds < 0] = 0
        if gains.max() < CARD_BINS.min_cut_gain:
            break
        bounds = sorted([*bounds, int(candidates[gains.argmax()])])
    return bounds[1:-1]


def _log_likelihood(counts: Floats) -> Floats:
    """Return the log likelihood of counts[2, bins] under each bin's own rate, [bins]."""
    rates = ratio(counts, counts.sum(axis=0))
    return np.asarray((counts * safe_log(rates)).sum(axis=0))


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
