"""Two classifiers on the same rows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.decisions.costs import Costs
from minrisk.errors import MinriskError
from minrisk.evaluation.direction import negated
from minrisk.evaluation.estimate import Estimate, IntervalMethod, Intervals
from minrisk.evaluation.grouping import Grouping, grouping_of_labels
from minrisk.evaluation.inputs import Truth, find_positive, in_groups, one_class_scores, read_truth
from minrisk.evaluation.moments import Moments
from minrisk.evaluation.outcomes import Choices, with_predicted_classes
from minrisk.evaluation.ranking import Ranking
from minrisk.evaluation.ranking_intervals import (
    GroupedScores,
    auc_bounds,
    auc_influence,
    auc_method,
    variance_of_mean,
)

_LEAST_VARIANCE = 1e-20
_LEAST_GAP = 1e-12
# The interval allows for one more row of the rarer class whose two placements differ by this much.
# The value was chosen with benchmarks/intervals.py.
_UNSEEN_GAP = 0.08


@dataclass(frozen=True)
class Comparison:
    """`a` and `b` are each one's AUC or accuracy, and `difference` is a - b.

    `p_value` is two-sided: the chance of so large a difference if the two were equally good.
    """

    test: str
    figure: str
    a: Estimate
    b: Estimate
    difference: Estimate
    p_value: float

    def __repr__(self) -> str:
        return (
            f"a minus b in {self.figure}: {self.difference}, p = {self.p_value:.3g} ({self.test})"
        )


def compare(
    truth: Any,
    scores_a: Any = None,
    scores_b: Any = None,
    positive: Any = None,
    *,
    predicted_a: Any = None,
    predicted_b: Any = None,
    sample_weight: Any = None,
    survey_weights: bool = False,
    groups: Any = None,
    confidence: float = 0.95,
    interval: IntervalMethod = "wilson",
    lower_is_positive: bool = False,
) -> Comparison:
    """Test two classifiers on the same [rows]: scores by DeLong's test of their AUCs, or
    decisions by McNemar's exact test of their accuracies. A rejected row counts as wrong.

    With `groups` or `survey_weights`, as for `evaluate`, the test is a jackknife over groups.
    `interval` is as for `evaluate`: "delong" gives the AUCs and their difference plain ones.
    With `lower_is_positive`, lower scores mean the positive class.

    >>> truth = [0, 1] * 10
    >>> round(compare(truth, predicted_a=truth, predicted_b=[0] * 20).p_value, 6)  # 2 / 2^10
    0.001953
    """
    given = in_groups(read_truth(truth, sample_weight), groups, survey_weights)
    intervals = Intervals(confidence, interval)
    if given.shares is not None:
        raise MinriskError("A paired test needs one true label a row. Give the majority's.")
    rows = grouping_of_labels(given.labels, given.survey, intervals)
    present = tuple(part is not None for part in (scores_a, scores_b, predicted_a, predicted_b))
    if present == (True, True, False, False):
        if lower_is_positive:
            scores_a, scores_b = negated(given, scores_a), negated(given, scores_b)
        return _delong(given, (scores_a, scores_b), positive, intervals, rows)
    if present != (False, False, True, True):
        raise MinriskError("Give scores_a and scores_b, or else predicted_a and predicted_b.")
    for predicted in predicted_a, predicted_b:  # refuses labels that are spelt another way
        labels = with_predicted_classes(
            given.labels, Choices.of(given.decisions(predicted)), Costs()
        )
        find_positive(labels.classes, positive)
    return _mcnemar(given, (predicted_a, predicted_b), intervals, rows)


def _delong(
    truth: Truth, both: tuple[Any, Any], positive: Any, intervals: Intervals, rows: Grouping | None
) -> Comparison:
    weights = truth.labels.weights
    areas, influences = [], []
    for scores in both:
        _, values, is_positive = one_class_scores(truth, scores, positive, "Comparing scores")
        ranking = Ranking.of(values, is_positive, truth.labels.given_weights)
        grouped = GroupedScores(rows, values, is_positive) if rows else None
        bounds_of_area = partial(auc_bounds, ranking, intervals, grouped)
        areas.append(Estimate(ranking.area, auc_method(intervals), None, bounds_of_area))
        influences.append(auc_influence(ranking, values, is_positive))
    a, b = areas
    gap = a.value - b.value
    influence = influences[0] - influences[1]

    sides = is_positive, ~is_positive
    if rows:
        terms = rows.jackknife_terms(influence, is_positive)
        variance = float(terms @ terms)
        p_value = _t_test(gap, variance, rows)
        cubes = float(np.sum(terms**3))
        size = min(rows.effective_groups(side) for side in sides)
    else:
        variance = _delong_variance(influence, weights, is_positive)
        p_value = _delong_test(gap, variance, weights, is_positive)
        cubes = float(weights @ influence**3)
        size = min(float(weights @ side) for side in sides)

    method = auc_method(intervals)
    if variance <= _LEAST_VARIANCE and abs(gap) >= _LEAST_GAP:  # all rows show the same gap
        bounds = a.low - b.high, a.high - b.low
    elif intervals.method == "delong":
        bounds = intervals.normal(gap, variance, -1.0, 1.0)
    else:
        method = "gamma"
        unseen = _UNSEEN_GAP / size
        moments = Moments(squares=variance, cubes=cubes, unseen_below=unseen, unseen_above=unseen)
        below, above = moments.margins(intervals.t(size - 1))
        bounds = max(gap - float(below), -1.0), min(gap + float(above), 1.0)
    difference = Estimate(gap, method, None, lambda: bounds)
    return Comparison("jackknife" if rows else "delong", "auc", a, b, difference, p_value)


def _delong_variance(influence: Floats, weights: Floats, is_positive: Flags) -> float:
    variance = 0.0
    for side in is_positive, ~is_positive:
        placements = influence[side] * weights[side].sum()
        variance += variance_of_mean(placements, weights[side])
    return variance


def _delong_test(gap: float, variance: float, weights: Floats, is_positive: Flags) -> float:
    if variance > _LEAST_VARIANCE:
        return math.erfc(abs(gap) / math.sqrt(2 * variance))
    if abs(gap) < _LEAST_GAP:
        return 1.0
    # DeLong sees no doubt where all rows show the same gap, so disjoint pairs get a sign test.
    pairs = min(float(weights[side].sum()) for side in (is_positive, ~is_positive))
    return min(2 * math.pow(0.5, pairs), 1.0)


def _mcnemar(
    truth: Truth, both: tuple[Any, Any], intervals: Intervals, rows: Grouping | None
) -> Comparison:
    from scipy.special import betainc

    place = {label: k for k, label in enumerate(truth.labels.classes)}
    weights = truth.labels.weights
    a, b = (
        np.array([place.get(action, -1) for action in choices.actions])[choices.codes]
        == truth.labels.codes
        for choices in (Choices.of(truth.decisions(predicted)) for predicted in both)
    )
    gaps = a.astype(np.float64) - b
    extremes = np.array([[-1.0], [1.0]])
    total = float(weights.sum())
    if rows:
        first, second = (rows.proportion(right, np.ones_like(right), "") for right in (a, b))
        difference = rows.mean(gaps, extremes)
        variance = float(np.sum((rows.deviations(gaps) / total) ** 2))
        p_value = _t_test(difference.value, variance, rows)
        return Comparison("jackknife", "accuracy", first, second, difference, p_value)
    only_a, only_b = float(weights @ (a & ~b)), float(weights @ (b & ~a))
    fewer, more = sorted((only_a, only_b))
    p_value = min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0) if more else 1.0
    first, second = (intervals.proportion(float(weights @ right), total, "") for right in (a, b))
    difference = intervals.mean(gaps, weights, extremes)
    return Comparison("mcnemar", "accuracy", first, second, difference, p_value)


def _t_test(gap: float, variance: float, rows: Grouping) -> float:
    """Return the two-sided p-value of a difference, given its variance over groups."""
    from scipy.special import stdtr

    if not variance:
        return 0.0 if gap else 1.0
    degrees = max(rows.effective_groups() - 1, 1)
    return 2 * float(stdtr(degrees, -abs(gap) / math.sqrt(variance)))
