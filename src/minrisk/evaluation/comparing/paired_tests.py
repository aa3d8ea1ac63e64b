"""Test whether one of two classifiers is better than the other on the same rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Flags
from minrisk.base.errors import MinriskError
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs
from minrisk.decisions.decide import Decision
from minrisk.evaluation.few_labels.sample_sheet import Strata
from minrisk.evaluation.inputs.given_columns import given_columns
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.inputs.truth import PerRow, Truth, read_truth, sample_weights
from minrisk.evaluation.intervals.estimate import (
    Estimate,
    IntervalMethod,
    Intervals,
    Moments,
    with_known_bounds,
)
from minrisk.evaluation.intervals.sampling import (
    LEAST_DIFFERENCE,
    LEAST_VARIANCE,
    SamplingDesign,
    TestName,
)
from minrisk.evaluation.metrics.outcomes import Choices, with_predicted_classes
from minrisk.evaluation.metrics.ranking import ScoredRows

# The interval allows for one more row of the rarer class whose two placements differ by this much.
# The value was chosen with benchmarks/intervals.py.
_UNSEEN_DIFFERENCE = 0.08


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: a paired test of two classifiers.

    Attributes:
        test: "delong", "mcnemar", "jackknife" or "stratified".
        figure: "auc" or "accuracy".
        a, b: Each classifier's figure.
        difference: a - b.
        p_value: The two-sided chance of so large a difference if the two were equally good.
    """

    test: TestName
    figure: Literal["auc", "accuracy"]
    a: Estimate
    b: Estimate
    difference: Estimate
    p_value: float

    def __repr__(self) -> str:
        p_value = formatting.p_value(self.p_value)
        return f"a minus b in {self.figure}: {self.difference}, p = {p_value} ({self.test})"


def compare(
    truth: PerRow,
    scores_a: PerRow | None = None,
    scores_b: PerRow | None = None,
    positive: Label | None = None,
    *,
    predicted_a: PerRow | Decision | None = None,
    predicted_b: PerRow | Decision | None = None,
    sample_weight: PerRow | Strata | None = None,
    survey_weights: bool = False,
    groups: PerRow | None = None,
    data: object = None,
    confidence: float = 0.95,
    interval: IntervalMethod = "wilson",
    lower_is_positive: bool = False,
) -> Comparison:
    """Test two classifiers on the same [rows]: scores by DeLong's test of their AUCs, or
    decisions by McNemar's exact test of their accuracies. A rejected row counts as wrong.

    With `groups` or `survey_weights`, as for `evaluate`, the test is a jackknife over groups.
    With the rows from `sample_to_label` as `data`, it is a stratified z-test for their table.
    `interval` is as for `evaluate`: "delong" gives the AUCs and their difference plain ones.
    With `lower_is_positive`, lower scores mean the positive class.

    >>> truth = [0, 1] * 10
    >>> round(compare(truth, predicted_a=truth, predicted_b=[0] * 20).p_value, 6)  # 2 / 2^10
    0.001953
    """
    truth, scores_a, scores_b, predicted_a, predicted_b = given_columns(
        data,
        truth,
        scores_a,
        scores_b,
        predicted_a,
        predicted_b,
        has_weights=sample_weight is not None,
    )
    weights = sample_weights(sample_weight, data)
    given = read_truth(truth, weights=weights, groups=groups, survey_weights=survey_weights)
    given = given.with_other_labels()
    design = given.design(Intervals(confidence, interval))
    if given.vote_shares is not None:
        raise MinriskError("A paired test needs one true label a row. Give the majority's.")

    def scored(scores: PerRow) -> ScoredRows:
        label, values = given.positive_scores(
            scores, positive, purpose="Comparing scores", negate=lower_is_positive
        )
        is_positive = given.labels.codes == given.labels.classes.index(label)
        return ScoredRows(values, is_positive, design)

    has_no_scores = scores_a is None and scores_b is None
    has_no_predictions = predicted_a is None and predicted_b is None
    if scores_a is not None and scores_b is not None and has_no_predictions:
        return compare_aucs(scored(scores_a), scored(scores_b), design)
    if predicted_a is not None and predicted_b is not None and has_no_scores:
        is_right_a = _is_right(given, predicted_a, positive)
        is_right_b = _is_right(given, predicted_b, positive)
        return _compare_accuracies(is_right_a, is_right_b, design)
    raise MinriskError("Give scores_a and scores_b, or else predicted_a and predicted_b.")


def compare_aucs(first: ScoredRows, second: ScoredRows, design: SamplingDesign) -> Comparison:
    """Return the test of two AUCs, with a gamma interval for their difference."""
    intervals = design.intervals
    a = first.auc()
    b = second.auc()
    difference = a.value - b.value
    is_positive = first.is_positive
    test = design.test_aucs(difference, first.auc_influence() - second.auc_influence(), is_positive)

    method = a.method
    if test.variance <= LEAST_VARIANCE and abs(difference) >= LEAST_DIFFERENCE:
        # All rows show the same difference, so only each AUC's own interval says anything.
        low = a.low - b.high
        high = a.high - b.low
    elif intervals.method == "delong":
        low, high = intervals.normal(difference, test.variance, least=-1.0, most=1.0)
    else:
        method = "gamma"
        size = min(design.effective_size(is_positive), design.effective_size(~is_positive))
        unseen = _UNSEEN_DIFFERENCE / size
        moments = Moments(
            squares=test.variance, cubes=test.third_moment, unseen_below=unseen, unseen_above=unseen
        )
        below, above = moments.margins(intervals.t(size - 1))
        low = max(difference - float(below), -1.0)
        high = min(difference + float(above), 1.0)
    return Comparison(
        test=test.name,
        figure="auc",
        a=a,
        b=b,
        difference=with_known_bounds(difference, low, high, method),
        p_value=test.p_value,
    )


def _is_right(truth: Truth, predicted: PerRow | Decision, positive: Label | None) -> Flags:
    """Return which rows got their own class. Refuse labels that are spelt another way."""
    choices = Choices.of(truth.decisions(predicted))
    find_positive(with_predicted_classes(truth.labels, choices, Costs()).classes, positive)
    return np.asarray(choices.class_positions(truth.labels.classes) == truth.labels.codes)


def _compare_accuracies(is_right_a: Flags, is_right_b: Flags, design: SamplingDesign) -> Comparison:
    """Return the paired test of two classifiers, given which rows each got right."""
    test, p_value = design.test_accuracies(is_right_a, is_right_b)
    differences = is_right_a.astype(np.float64) - is_right_b
    return Comparison(
        test=test,
        figure="accuracy",
        a=design.proportion(is_right_a),
        b=design.proportion(is_right_b),
        difference=design.mean(differences, extremes=np.array([[-1.0], [1.0]])),
        p_value=p_value,
    )
