"""Figures for a prevalence unlike the study's."""

import math

import numpy as np
import pytest
from scipy.special import expit

import minrisk

PRIORS = {"ill": 0.02, "well": 0.98}


def case_control(rows=200, seed=0):
    truth = np.repeat(["ill", "well"], rows)
    scores = expit(np.random.default_rng(seed).normal(np.where(truth == "ill", 1.2, -1.2)))
    return truth, scores


def test_predictive_values_follow_bayes_theorem():
    counts = {"tp": 900, "fn": 100, "fp": 200, "tn": 1800}
    e = minrisk.evaluate(counts=counts, priors={"positive": 0.02, "negative": 0.98})
    assert e.precision.value == pytest.approx(0.018 / (0.018 + 0.098))
    assert e.npv.value == pytest.approx(0.882 / (0.882 + 0.002))
    assert (e.prevalence.low, e.prevalence.high) == pytest.approx((0.02, 0.02))
    # This is Mercaldo, Lau and Zhou's interval, which is for large studies.
    margin = 1.96 * math.sqrt(0.1 / 900 + 0.9 / 200)
    expected = expit(math.log(0.018 / 0.098) + np.array([-margin, margin]))
    assert (e.precision.low, e.precision.high) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("groups", [None, np.arange(400) % 100])
def test_what_does_not_depend_on_the_prevalence_keeps_its_interval(groups):
    truth, scores = case_control()
    plain = minrisk.evaluate(truth, scores, positive="ill", groups=groups)
    shifted = minrisk.evaluate(truth, scores, positive="ill", groups=groups, priors=PRIORS)
    for name in "recall", "specificity", "auc", "positive_likelihood_ratio":
        before, after = getattr(plain, name), getattr(shifted, name)
        expected = pytest.approx((before.value, before.low, before.high), rel=0.01)
        assert (after.value, after.low, after.high) == expected


@pytest.mark.parametrize("missed", [10, 0])
def test_no_false_alarm_in_a_small_study_does_not_prove_the_precision(missed):
    counts = {"tp": 90, "fn": missed, "fp": 0, "tn": 100}
    precision = minrisk.evaluate(counts=counts, priors=[0.98, 0.02]).precision
    assert precision.value == 1
    # A false alarm rate of 3.7% is within Wilson's interval, and gives 0.018 / (0.018 + 0.036).
    assert precision.low == pytest.approx(0.33, abs=0.03)


def test_the_cost_is_the_priors_mean_of_the_classes_costs():
    truth, scores = case_control()
    costs = {("ill", "well"): 50, ("well", "ill"): 1}
    e = minrisk.evaluate(truth, scores, None, "ill", 0.5, costs=costs, priors=PRIORS)
    missed, alarmed = (scores[:200] < 0.5).mean(), (scores[200:] >= 0.5).mean()
    assert e.cost.value == pytest.approx(0.02 * 50 * missed + 0.98 * alarmed)
    error = math.sqrt((missed * (1 - missed) + 0.98**2 * alarmed * (1 - alarmed)) / 200)
    assert e.cost.high - e.cost.low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_segments_keep_their_own_mix():
    truth, scores = case_control()
    by = np.where(np.arange(400) % 200 < np.where(truth == "ill", 150, 50), "old", "young")
    old = minrisk.evaluate(truth, scores, positive="ill", by=by, priors=PRIORS).segments["old"]
    assert old.prevalence.value == pytest.approx(0.015 / (0.015 + 0.245))
    assert old.prevalence.low < old.prevalence.value < old.prevalence.high
    assert old.precision.low < old.precision.value < old.precision.high


def test_recall_can_be_promised_under_priors_and_precision_cannot():
    truth, scores = case_control()
    plain = minrisk.choose_threshold(truth, scores, "ill", min_recall=0.9)
    shifted = minrisk.choose_threshold(truth, scores, "ill", min_recall=0.9, priors=PRIORS)
    assert shifted.threshold == plain.threshold
    assert shifted.precision < 0.2 < plain.precision
    with pytest.raises(minrisk.MinriskError, match="own class mix"):
        minrisk.choose_threshold(truth, scores, "ill", min_precision=0.5, priors=PRIORS)


def test_a_threshold_is_tuned_as_on_rows_of_that_mix():
    truth, scores = case_control()
    weights = np.where(truth == "ill", 1, 49)
    repeated = minrisk.choose_threshold(truth, scores, "ill", sample_weight=weights)
    shifted = minrisk.choose_threshold(truth, scores, "ill", priors=PRIORS)
    assert shifted.threshold == repeated.threshold
    assert shifted.precision == pytest.approx(repeated.precision)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"ill": 0.02, "well": 0.9}, "sum to"),
        ({"sick": 0.02, "well": 0.98}, "not a class"),
        ({"ill": 0, "well": 1}, "is 0"),
    ],
)
def test_bad_priors_are_refused(priors, message):
    with pytest.raises(minrisk.MinriskError, match=message):
        minrisk.evaluate(*case_control(), positive="ill", priors=priors)
