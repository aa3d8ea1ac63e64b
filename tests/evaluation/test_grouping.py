"""Intervals and promises that count groups, against a jackknife by hand and plain rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

import minrisk


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(count) < 0.4
    return y, special.expit(random.normal(2.0 * y - 1, 1.3)), random


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
        ("log_loss", metrics.log_loss),
        ("brier", metrics.brier_score_loss),
        ("mcc", lambda y, p: metrics.matthews_corrcoef(y, p >= 0.5)),
        ("precision", lambda y, p: metrics.precision_score(y, p >= 0.5)),
        ("recall", lambda y, p: metrics.recall_score(y, p >= 0.5)),
        ("specificity", lambda y, p: metrics.recall_score(~y, p < 0.5)),
        ("accuracy", lambda y, p: metrics.accuracy_score(y, p >= 0.5)),
    ],
)
def test_the_width_is_a_little_over_that_of_a_jackknife_over_groups(name, peer):
    y, p, random = rows(200)
    groups = np.repeat(np.arange(200), random.integers(1, 12, 200))
    y, p = y[groups], np.clip(p[groups] + random.normal(0, 0.05, len(groups)), 0.01, 0.99)
    others = [peer(y[groups != g], p[groups != g]) for g in range(200)]
    found = getattr(minrisk.evaluate(y, p, groups=groups), name)
    assert found.value == pytest.approx(peer(y, p))
    jackknife_width = 2 * 1.96 * np.sqrt(199 * np.var(others))
    # A mean's interval also allows for one more group of the worst loss.
    most = 1.25 if name in ("log_loss", "brier") else 1.1
    assert 0.97 < (found.high - found.low) / jackknife_width < most


@given(st.integers(0, 999), st.integers(2, 9))
def test_copies_within_a_group_add_no_certainty(seed, copies):
    y, p, _ = rows(150, seed)
    once = minrisk.evaluate(y, p, groups=np.arange(150))
    often = minrisk.evaluate(
        y.repeat(copies), p.repeat(copies), groups=np.arange(150).repeat(copies)
    )
    for name in "recall", "auc", "cost", "mcc":
        assert getattr(often, name).low == pytest.approx(getattr(once, name).low, abs=0.005)
    goal = {"min_recall": 0.7}
    grouped = minrisk.choose_threshold(
        y.repeat(copies), p.repeat(copies), **goal, groups=np.arange(150).repeat(copies)
    )
    assert grouped.threshold <= minrisk.choose_threshold(y, p, **goal).threshold


def test_survey_weights_count_kishs_effective_rows(run):
    y, p, random = rows(600)
    weights = random.integers(20, 200, 600)
    counted = minrisk.evaluate(y, p, sample_weight=weights).accuracy
    found = minrisk.evaluate(y, p, sample_weight=weights, survey_weights=True).accuracy
    effective = weights.sum() ** 2 / (weights @ weights)
    expected = stats.binomtest(round(found.value * effective), round(effective)).proportion_ci(
        method="wilson"
    )
    assert (found.value, found.low) == (
        pytest.approx(counted.value),
        pytest.approx(expected.low, abs=0.003),
    )
    assert counted.high - counted.low < (found.high - found.low) / 8
    np.savetxt(
        "f.csv", np.c_[y, p, weights, np.arange(600) // 3], "%g", ",", header="y,p,w,g", comments=""
    )
    line = "evaluate f.csv --truth y --score p --weight w --survey-weights --json"
    assert run(line)["classifiers"][0]["accuracy"]["low"] == pytest.approx(found.low)
    assert run(line, "--group", "g")["classifiers"][0]["groups"] == 200


def test_a_comparison_counts_groups():
    y, p, random = rows(300)
    other = p + random.normal(0, 0.2, 300)
    plain = minrisk.compare(y, p, other)
    copied = minrisk.compare(
        *(each.repeat(8) for each in (y, p, other)), groups=np.arange(2400) // 8
    )
    assert copied.difference.low == pytest.approx(plain.difference.low, abs=0.002)


def test_a_perfect_result_is_only_as_sure_as_its_groups():
    y = np.arange(2000) < 1000
    e = minrisk.evaluate(y, y * 1.0, groups=np.arange(2000) // 100)
    assert max(e.recall.low, e.auc.low) < 0.75
    assert e.f().low < 2 * 0.7 / (1 + 0.7)  # 10 of 10 groups allow a recall of 0.7
    assert e.cost.high > 0.15  # 0 of 20 groups allow an error rate of 0.17


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": [1, 2, 3]}, "one group for each row"),
        ({"groups": [1, None, 2, 2]}, "have a gap"),
        ({"groups": list("aaaa")}, "one group"),
        ({"survey_weights": True}, "none are given"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(minrisk.MinriskError, match=message):
        minrisk.evaluate([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4], **arguments)


def test_a_correlation_that_rests_on_one_row_may_be_none():
    y, p = [0] * 48 + [1] * 147, [0.2] + [0.8] * 194
    assert minrisk.evaluate(y, p, groups=np.arange(195) // 6).mcc.low < 0


def test_a_survey_of_lone_rows_gets_its_threshold():
    for seed in range(20):
        random = np.random.default_rng(seed)
        y, weights = random.random(300) < 0.4, random.integers(20, 80, 300) / 49.7
        scores = random.normal(y * 2.0)
        found = minrisk.choose_threshold(
            y, scores, min_recall=0.7, sample_weight=weights, survey_weights=True
        )
        assert np.average(scores[y] >= found.threshold, weights=weights[y]) >= 0.7
