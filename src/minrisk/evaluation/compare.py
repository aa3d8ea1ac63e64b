"""Two classifiers on the same rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.errors import MinriskError
from minrisk.evaluation.estimate import RESAMPLES, Estimate, Intervals
from minrisk.evaluation.grouping import Grouping, grouping_of_labels, jackknife_variance
from minrisk.evaluation.inputs import Truth, find_positive, in_groups, one_class_scores, read_truth
from minrisk.evaluation.outcomes import Choices, with_predicted_classes
from minrisk.evaluation.ranking import Ranking, variance_of_mean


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
) -> Comparison:
    """Test two classifiers on the same [rows]: scores by DeLong's test of their AUCs, or
    decisions by McNemar's exact test of their accuracies. A rejected row counts as wrong.

    With `groups` or `survey_weights`, as for `evaluate`, the test is a jackknife over groups.

    >>> truth = [0, 1] * 10
    >>> round(compare(truth, predicted_a=truth, predicted_b=[0] * 20).p_value, 6)  # 2 / 2^10
    0.001953
    """
    given = in_groups(read_truth(truth, sample_weight), groups, survey_weights)
    intervals = Intervals(confidence)
    if given.shares is not None:
        raise MinriskError("A paired test needs one true label a row. Give the majority's.")
    rows = grouping_of_labels(given.labels, survey_weights, intervals)
    present = tuple(part is not None for part in (scores_a, scores_b, predicted_a, predicted_b))
    if present == (True, True, False, False):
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
    areas, placements, others, weights = [], [], [], truth.labels.weights
    for scores in both:
        _, values, is_positive = one_class_scores(truth, scores, positive, "Comparing scores")
        ranking = Ranking.of(values, is_positive, truth.labels.given_weights)
        at = np.searchsorted(-ranking.scores, -values)
        if rows:
            others.append(rows.areas_without(ranking.area, ranking, values, is_positive))
        areas.append(rows.around(ranking.area, others[-1]) if rows else ranking.auc(intervals))
        placements.append(np.where(is_positive, *(side[at] for side in ranking.placements())))
    if rows:
        return _jackknifed(rows, "auc", areas[0], areas[1], others[0] - others[1])
    gaps, gap = placements[0] - placements[1], areas[0].value - areas[1].value
    variance = sum(
        variance_of_mean(gaps[side], weights[side]) for side in (is_positive, ~is_positive)
    )
    (a, b), bounds = areas, intervals.normal(gap, variance, -1.0, 1.0)
    if variance > 1e-20:
        p_value = math.erfc(abs(gap) / math.sqrt(2 * variance))
    elif abs(gap) < 1e-12:
        p_value = 1.0
    else:  # DeLong sees no doubt where all rows show the same gap: a sign test of disjoint pairs
        pairs = min(float(weights[side].sum()) for side in (is_positive, ~is_positive))
        p_value, bounds = min(2 * 0.5**pairs, 1.0), (a.low - b.high, a.high - b.low)
    return Comparison("delong", "auc", a, b, Estimate(gap, "delong", None, lambda: bounds), p_value)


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
    if rows:
        first, second = (rows.proportion(right, np.ones_like(right), "") for right in (a, b))
        return _jackknifed(rows, "accuracy", first, second, rows.means_without(a * 1.0 - b))
    only_a, only_b = float(weights @ (a & ~b)), float(weights @ (b & ~a))
    total = float(weights.sum())
    fewer, more = sorted((only_a, only_b))
    p_value = min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0) if more else 1.0

    def resample() -> Floats:
        cells = np.array([only_a, only_b, max(total - only_a - only_b, 0)]) + 0.5
        return np.asarray(intervals.random().dirichlet(cells, RESAMPLES) @ [1.0, -1.0, 0.0])

    first, second = (intervals.proportion(float(weights @ right), total, "") for right in (a, b))
    difference = intervals.bootstrap((only_a - only_b) / total, resample)
    return Comparison("mcnemar", "accuracy", first, second, difference, p_value)


def _jackknifed(
    rows: Grouping, figure: str, a: Estimate, b: Estimate, others: Floats
) -> Comparison:
    """A t-test. `others` is the difference without each lot of groups."""
    from scipy.special import stdtr

    gap, error = a.value - b.value, math.sqrt(jackknife_variance(others))
    groups = rows.effective_groups()
    p_value = 2 * float(stdtr(max(groups - 1, 1), -abs(gap) / error)) if error else float(not gap)
    bounds = max(gap - rows.t(groups) * error, -1.0), min(gap + rows.t(groups) * error, 1.0)
    difference = Estimate(gap, "jackknife", None, lambda: bounds)
    return Comparison("jackknife", figure, a, b, difference, p_value)
