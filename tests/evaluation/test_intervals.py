"""Intervals hold a truth known in closed form, and approach the usual ones on large samples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.stats import binom

import minrisk
from minrisk.evaluation.intervals.estimate import Intervals
from minrisk.evaluation.metrics.gains import saving

RUNS = 200
MISSED_AMOUNT = {(1, 0): "amount", (0, 1): 5}


def coverage(estimates, truth):
    return np.mean([each.low <= truth <= each.high for each in estimates])


def width(estimate):
    return estimate.high - estimate.low


def binormal_area(shift):
    return stats.norm.cdf(shift / np.sqrt(2))


@pytest.mark.parametrize("degrees", [3, 9, 59, 5000])
@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.99])
def test_students_quantile_is_scipys(degrees, confidence):
    expected = stats.t.ppf((1 + confidence) / 2, degrees)
    assert Intervals(confidence).t(degrees) == pytest.approx(expected, rel=0.01)


def test_delongs_plain_interval_is_procs(data):
    asah = pd.read_csv(data / "reference/asah.csv")
    auc = minrisk.evaluate(asah.outcome, asah.s100b, positive="Poor", interval="delong").auc
    assert (auc.low, auc.high) == pytest.approx((0.630118212, 0.832618916))
    assert Intervals(0.95, "delong").proportion(26, 40).low == pytest.approx(0.495058808)

    found = minrisk.compare(asah.outcome, asah.s100b, asah.ndka, "Poor", interval="delong")
    assert (found.b.low, found.b.high) == pytest.approx((0.501244999, 0.722670990))
    error = found.difference.value / stats.norm.isf(0.164295175 / 2)
    assert width(found.difference) == pytest.approx(2 * stats.norm.isf(0.025) * error)


def test_an_unknown_method_is_refused():
    with pytest.raises(minrisk.MinriskError, match="'wilson', 'exact' or 'delong'"):
        minrisk.evaluate([0, 1], [0.2, 0.7], interval="wald")


@pytest.mark.parametrize(("shift", "hidden"), [(0.4, 0.0), (2.9, 0.0), (4.0, 0.15)])
def test_the_auc_of_eight_positives_is_held(shift, hidden):
    random = np.random.default_rng(0)
    y = np.arange(200) < 8
    found = []
    for _ in range(RUNS):
        shows = y & (random.random(200) >= hidden)
        found.append(minrisk.evaluate(y, random.normal(np.where(shows, shift, 0.0))).auc)
    assert coverage(found, hidden / 2 + (1 - hidden) * binormal_area(shift)) >= 0.93


def test_a_difference_of_high_aucs_is_held():
    random = np.random.default_rng(0)
    y = np.arange(200) < 10
    found = []
    for _ in range(RUNS):
        scores = random.normal(3.0 * y)
        found.append(minrisk.compare(y, scores, random.normal(scores, 0.75)).difference)
    assert coverage(found, binormal_area(3) - binormal_area(3 / 1.25)) >= 0.93


@pytest.mark.parametrize("design", ["rows", "survey", "groups"])
def test_a_loss_that_lies_in_rare_sure_errors_is_held(design):
    random = np.random.default_rng(0)
    copies = 4 if design == "groups" else 1
    found = []
    for _ in range(RUNS):
        y = np.repeat(np.arange(50) % 2 == 0, copies)
        wrong = np.repeat(random.random(50) < 0.03, copies)
        keywords = {
            "rows": {},
            "survey": {"sample_weight": random.lognormal(size=len(y)), "survey_weights": True},
            "groups": {"groups": np.arange(len(y)) // copies},
        }
        found.append(minrisk.evaluate(y, np.where(y != wrong, 0.999, 0.001), **keywords[design]))
    log_loss = -0.03 * np.log(0.001) - 0.97 * np.log(0.999)
    assert coverage([e.log_loss for e in found], log_loss) >= 0.93
    assert coverage([e.brier for e in found], 0.03 * 0.999**2 + 0.97 * 0.001**2) >= 0.93
    assert coverage([e.cost for e in found], 0.03) >= 0.93


def test_skewed_amounts_of_few_positives_are_held():
    random = np.random.default_rng(0)
    found = []
    for _ in range(RUNS):
        y = random.random(300) < 0.04
        caught = y & (random.random(300) < 0.8)
        data = {"amount": random.lognormal(0, 1.5, 300)}
        found.append(minrisk.evaluate(y * 1, predicted=caught * 1, costs=MISSED_AMOUNT, data=data))
    at_stake = 0.04 * np.exp(1.5**2 / 2)
    assert coverage([e.cost for e in found], 0.2 * at_stake) >= 0.93
    assert coverage([saving(e) for e in found], 300 * 0.8 * at_stake) >= 0.93


@pytest.mark.parametrize("errors", [0, 1, 5, 50])
def test_the_cost_of_plain_errors_has_nearly_the_exact_interval(errors):
    cost = minrisk.evaluate(counts={"tp": 500, "fp": errors, "tn": 500 - errors, "fn": 0}).cost
    exact = stats.binomtest(errors, 1000).proportion_ci()
    assert (cost.low, cost.high) == pytest.approx(exact, abs=0.03 * (exact.high - exact.low))


@pytest.mark.parametrize("copies", [1, 3])
def test_large_samples_get_the_usual_widths(copies):
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.3
    p = special.expit(random.normal(1.5 * y - 1))
    groups = np.arange(20_000).repeat(copies) if copies > 1 else None
    e = minrisk.evaluate(y.repeat(copies), p.repeat(copies), groups=groups)

    def usual(*samples):
        return 2 * 1.96 * np.sqrt(sum(np.var(each) / len(each) for each in samples))

    of_positives = np.searchsorted(np.sort(p[~y]), p[y]) / np.sum(~y)
    of_negatives = np.searchsorted(np.sort(p[y]), p[~y]) / np.sum(y)
    assert width(e.auc) == pytest.approx(usual(of_positives, of_negatives), rel=0.02)
    assert width(e.log_loss) == pytest.approx(usual(np.log(np.where(y, p, 1 - p))), rel=0.03)
    assert width(e.brier) == pytest.approx(usual((y - p) ** 2), rel=0.03)
    assert width(e.cost) == pytest.approx(usual(y != (p >= 0.5)), rel=0.02)


def test_heavy_negatives_cost_the_positives_no_certainty():
    random = np.random.default_rng(0)
    y = np.arange(600) < 300
    scores = random.normal(1.5 * y)
    plain = minrisk.evaluate(y, scores, threshold=0.5)
    weighed = minrisk.evaluate(
        y, scores, threshold=0.5, sample_weight=np.where(y, 1, 80), survey_weights=True
    )
    assert width(weighed.auc) == pytest.approx(width(plain.auc), rel=0.05)
    assert width(weighed.recall) == pytest.approx(width(plain.recall), rel=0.05)


def estimates_in(figures):
    if isinstance(figures, dict) and "value" in figures and "undefined" not in figures:
        yield figures
    elif isinstance(figures, dict | list):
        for part in figures.values() if isinstance(figures, dict) else figures:
            yield from estimates_in(part)


UNBOUNDED = "positive_likelihood_ratio", "negative_likelihood_ratio", "calibration_intercept"
ROW = st.tuples(
    st.booleans(),
    st.sampled_from([0.0, 0.2, 0.5, 0.9, 1.0]),
    st.sampled_from([0.0, 0.01, 1.0, 300.0]),
    st.integers(0, 3),
)


@given(st.lists(ROW, max_size=12), st.sampled_from(["weights", "survey", "groups"]))
def test_every_interval_is_finite_and_holds_its_value(rows, design):
    rows = [(True, 0.9, 1.0, 0), (False, 0.2, 1.0, 1), *rows]
    y, p, weights, groups = map(np.array, zip(*rows))
    keywords = {
        "sample_weight": weights,
        "survey_weights": design == "survey",
        "groups": groups if design == "groups" else None,
    }
    e = minrisk.evaluate(y * 1, p, costs=MISSED_AMOUNT, data={"amount": groups * 4}, **keywords)
    difference = minrisk.compare(y, p, p.round(), **keywords).difference
    figures = e.to_dict()
    for name in UNBOUNDED:  # A few rows may leave one end of these open.
        estimate = getattr(e, name)
        assert estimate.undefined or estimate.low - 1e-9 <= estimate.value <= estimate.high + 1e-9
        del figures[name]
    found = list(estimates_in([figures, difference.to_dict()]))
    assert len(found) > 10
    for each in found:
        assert np.isfinite([each["low"], each["high"]]).all()
        assert each["low"] - 1e-9 <= each["value"] <= each["high"] + 1e-9


@pytest.mark.parametrize("rows", [10, 20, 30, 60, 100])
def test_a_proportion_is_held_at_every_true_share(rows):
    """The coverage is exact: the binomial chance of the counts whose interval holds the share."""
    cells = ({"tp": hits, "fn": rows - hits, "fp": 1, "tn": 1} for hits in range(rows + 1))
    recalls = [minrisk.evaluate(counts=each).recall for each in cells]
    for share in np.linspace(0.001, 0.999, 300):
        holds = [each.low <= share <= each.high for each in recalls]
        assert binom.pmf(np.arange(rows + 1), rows, share) @ holds >= 0.93
