"""The figures that a journal expects, against scikit-learn, statsmodels and sums on paper."""

import json
import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics

import minrisk


def study(rows=600, seed=0, sureness=1.6, shift=0.4):
    random = np.random.default_rng(seed)
    log_odds = random.normal(-1, 1.5, rows)
    truth = (random.random(rows) < expit(log_odds)).astype(int)
    return truth, expit(sureness * log_odds + shift)


def test_the_figures_of_decisions_equal_scikit_learns():
    truth, scores = study()
    e = minrisk.evaluate(truth, scores, threshold=0.3)
    flagged = (scores >= 0.3).astype(int)
    positive, negative = metrics.class_likelihood_ratios(truth, flagged)
    assert e.positive_likelihood_ratio.value == pytest.approx(positive)
    assert e.negative_likelihood_ratio.value == pytest.approx(negative)
    assert e.kappa.value == pytest.approx(metrics.cohen_kappa_score(truth, flagged))
    assert e.npv.value == pytest.approx(metrics.precision_score(truth, flagged, pos_label=0))
    assert e.prevalence.value == pytest.approx(truth.mean())


def test_kappa_of_many_classes_equals_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=300)
    predicted = np.where(random.random(300) < 0.6, truth, random.integers(4, size=300))
    kappa = minrisk.evaluate(truth, predicted=predicted).kappa
    assert kappa.value == pytest.approx(metrics.cohen_kappa_score(truth, predicted))
    assert kappa.low < kappa.value < kappa.high


def test_a_likelihood_ratio_of_many_rows_has_the_textbook_interval():
    ratio = minrisk.evaluate(counts={"tp": 900, "fn": 100, "fp": 400, "tn": 1600})
    ratio = ratio.positive_likelihood_ratio
    margin = 1.96 * math.sqrt(1 / 900 - 1 / 1000 + 1 / 400 - 1 / 2000)  # This is Simel's.
    assert (ratio.low, ratio.high) == pytest.approx(4.5 * np.exp([-margin, margin]), rel=2e-3)


def test_a_likelihood_ratio_without_a_false_alarm_is_undefined():
    e = minrisk.evaluate(counts={"tp": 9, "fn": 0, "fp": 0, "tn": 20})
    assert e.positive_likelihood_ratio.undefined == "no negative row is flagged"
    assert e.negative_likelihood_ratio.low == 0 < e.negative_likelihood_ratio.high < 1


@pytest.mark.parametrize("weighted", [False, True])
def test_calibration_equals_statsmodels(weighted):
    truth, scores = study()
    weights = np.random.default_rng(1).integers(1, 4, len(truth)) if weighted else None
    e = minrisk.evaluate(truth, scores, sample_weight=weights)
    options = {"family": sm.families.Binomial(), "freq_weights": weights}
    line = sm.GLM(truth, sm.add_constant(logit(scores)), **options).fit()
    offset = sm.GLM(truth, np.ones(len(truth)), offset=logit(scores), **options).fit()
    slope = e.calibration_slope
    assert slope.value == pytest.approx(line.params[1], abs=1e-8)
    assert (slope.low, slope.high) == pytest.approx(line.conf_int()[1], abs=0.01)
    assert e.calibration_intercept.value == pytest.approx(offset.params[0], abs=1e-8)
    expected = np.average(truth, weights=weights) / np.average(scores, weights=weights)
    assert e.observed_to_expected.value == pytest.approx(expected)


def test_a_probability_rounded_to_zero_does_not_decide_the_slope():
    truth, scores = study(2000, sureness=1, shift=0)
    exact = minrisk.evaluate(truth, scores).calibration_slope
    rounded = minrisk.evaluate(truth, scores.round(1)).calibration_slope
    assert rounded.value == pytest.approx(exact.value, abs=0.1)


def test_the_smooth_curve_follows_a_bend_that_no_line_has():
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 1.5, 20_000)

    def true_chance(log_odds):
        return expit(np.where(log_odds > 0, 0.2 * log_odds, 1.2 * log_odds))

    truth = random.random(20_000) < true_chance(log_odds)
    curve = minrisk.evaluate(truth, expit(log_odds)).calibration_curve
    assert curve.observed == pytest.approx(true_chance(logit(curve.predicted)), abs=0.04)
    assert ((curve.low < curve.observed) & (curve.observed < curve.high)).all()


def test_copies_within_groups_do_not_narrow_the_slope():
    truth, scores = study(300)
    plain = minrisk.evaluate(truth, scores).calibration_slope
    groups = np.arange(300).repeat(5)
    copied = minrisk.evaluate(truth.repeat(5), scores.repeat(5), groups=groups).calibration_slope
    assert copied.high - copied.low == pytest.approx(plain.high - plain.low, rel=0.15)


def test_the_band_allows_for_groups_that_differ_only_in_their_level():
    random = np.random.default_rng(0)
    groups = np.arange(40).repeat(100)
    log_odds = random.normal(0, 1, 4000)
    truth = random.random(4000) < expit(log_odds + random.normal(0, 1, 40)[groups])
    curve = minrisk.evaluate(truth, expit(log_odds), groups=groups).calibration_curve
    error = np.bincount(groups, truth).std(ddof=1) / 100 / math.sqrt(40)
    assert curve.high[49] - curve.low[49] > 2 * 1.96 * error


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        ([0.1, 0.2, 0.8, 0.9], "separate the classes"),
        ([0.3, 0.3, 0.3, 0.3], "same probability"),
        ([1, 30, 20, 40], "not probabilities"),
    ],
)
def test_a_slope_that_does_not_exist_says_why(scores, reason):
    e = minrisk.evaluate([0, 0, 1, 1], scores)
    assert reason in e.calibration_slope.undefined
    assert e.calibration_curve is None
    json.dumps(e.to_dict(), allow_nan=False)


def test_net_benefit_on_paper():
    truth = [1, 1, 0, 1, 0, 0, 0, 0, 1, 0]
    scores = [0.9, 0.7, 0.6, 0.2, 0.2, 0.3, 0.1, 0.1, 0.05, 0.0]
    e = minrisk.evaluate(truth, scores)
    assert e.net_benefit(0.2).value == pytest.approx(3 / 10 - 3 / 10 * 0.2 / 0.8)
    curve = e.decision_curve
    at = curve.thresholds.tolist().index(0.2)
    assert curve.net_benefit[at] == pytest.approx(0.225)
    assert curve.treat_all[at] == pytest.approx(4 / 10 - 6 / 10 * 0.2 / 0.8)
    with pytest.raises(minrisk.MinriskError, match="between 0 and 1"):
        e.net_benefit(10)


def test_the_net_benefit_of_a_plain_test_is_that_of_its_decisions():
    e = minrisk.evaluate(counts={"tp": 45, "fp": 101, "tn": 849, "fn": 5})
    assert e.net_benefit(0.1).value == pytest.approx(0.045 - 0.101 / 9)


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
@pytest.mark.parametrize("seed", range(20))
def test_every_figure_lies_in_its_interval_on_awkward_rows(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([5, 12, 80]))
    truth, scores = study(rows, seed, sureness=random.choice([0.2, 3, 40]))
    truth[:2] = 0, 1
    options = [{}, {"groups": np.arange(rows) // 2}, {"sample_weight": random.random(rows) + 0.1}]
    priors = [None, {0: 0.97, 1: 0.03}][seed % 2]
    e = minrisk.evaluate(truth, scores.round(2), priors=priors, **options[seed % 3])
    json.dumps(e.to_dict(), allow_nan=False)
    frame = e.to_frame().drop_nans()
    assert (frame["low"] <= frame["value"] + 1e-9).all()
    assert (frame["value"] <= frame["high"] + 1e-9).all()


def test_the_frame_has_a_row_for_each_figure_class_and_segment():
    truth, scores = study()
    e = minrisk.evaluate(truth, scores, by=np.where(np.arange(600) % 2, "north", "south"))
    frame = e.to_frame()
    assert frame.columns == ["figure", "class", "segment", "value", "low", "high"]
    values = {row[:3]: row[3] for row in frame.rows()}
    assert len(values) == frame.height
    assert values["auc", "1", None] == pytest.approx(metrics.roc_auc_score(truth, scores))
    in_north = metrics.accuracy_score(truth[1::2], scores[1::2] >= 0.5)
    assert values["accuracy", None, "north"] == pytest.approx(in_north)
    assert ("calibration_slope", "1", None) in values
