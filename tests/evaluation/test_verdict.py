"""The paired verdict on several classifiers."""

import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ttest_rel
from sklearn.metrics import log_loss, roc_auc_score

import minrisk
from minrisk.evaluation.comparing.verdict import compare_evaluations

COSTS = {(1, 0): 5, (0, 1): 1}


def scored(rows, seed=0, **noises):
    random = np.random.default_rng(seed)
    log_odds = random.normal(-1, 2, rows)
    truth = (random.random(rows) < expit(log_odds)).astype(int)
    return truth, {name: expit(random.normal(log_odds, noise)) for name, noise in noises.items()}


def compared(truth, columns, argument="scores", **options):
    return compare_evaluations(
        {name: minrisk.evaluate(truth, **{argument: c}, **options) for name, c in columns.items()}
    )


def test_a_better_rival_replaces_and_a_worse_one_does_not():
    truth, scores = scored(3000, old=1.5, worse=3, new=0.2)
    found = compared(truth, scores)
    assert (found.figure, found.verdict, found.rival) == ("log_loss", "replace", "new")
    assert [each.name for each in found.models] == ["new", "old", "worse"]
    expected = log_loss(truth, scores["new"]) - log_loss(truth, scores["old"])
    assert found["new"].difference.value == pytest.approx(expected)
    assert found.summary.startswith("Replace old with new: its log loss is")
    assert found.to_frame()["model"].to_list() == ["new", "old", "worse"]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["verdict"] == "replace"
    del scores["new"]
    assert compared(truth, scores).verdict == "keep"


def test_money_decides_where_accuracy_would_favour_the_other():
    truth, scores = scored(3000, p=0.1)
    decisions = {"accurate": scores["p"] >= 0.5, "cheap": scores["p"] >= 1 / 6}
    decisions = {name: flagged.astype(int) for name, flagged in decisions.items()}
    by_errors = compared(truth, decisions, "predicted")
    assert (by_errors.figure, by_errors.verdict) == ("error", "keep")
    found = compared(truth, decisions, "predicted", costs=COSTS)
    assert (found.figure, found.verdict) == ("cost", "replace")

    old, new = (np.where(truth, 5 * (1 - each), each) for each in decisions.values())
    expected = ttest_rel(new, old).confidence_interval(found.interval_level)
    difference = found["cheap"].difference
    assert (difference.low, difference.high) == pytest.approx(expected, abs=0.004)


def test_scores_that_are_no_probabilities_are_compared_by_auc():
    truth, scores = scored(2000, old=2, new=0.2)
    found = compared(truth, {name: 100 * column for name, column in scores.items()})
    assert (found.figure, found.verdict, found.models[0].name) == ("auc", "replace", "new")
    expected = roc_auc_score(truth, scores["new"]) - roc_auc_score(truth, scores["old"])
    assert found["new"].difference.value == pytest.approx(expected)


def test_the_same_decisions_are_no_reason_to_replace():
    truth, scores = scored(200, old=1)
    found = compared(truth, {"old": scores["old"], "new": scores["old"]}, costs=COSTS)
    assert found.summary == "Keep old: new is no different on any of these rows."


def test_agreeing_on_a_few_rows_shows_nothing():
    found = compared([0, 1, 0], {"old": [0, 1, 1], "new": [0, 1, 1]}, "predicted", costs=COSTS)
    assert (found.verdict, found.more_rows) == ("cannot tell", 97)


def test_equal_probabilities_under_other_rules_are_not_called_the_same():
    truth, scores = scored(200, p=1)
    rules = {"old": 0.5, "new": 0.1}
    found = compare_evaluations(
        {name: minrisk.evaluate(truth, scores["p"], threshold=cut) for name, cut in rules.items()}
    )
    assert found.summary.endswith("only costs could say whose decisions are better.")


def test_rows_of_one_class_get_no_verdict():
    scores = {"old": np.full(500, 0.4), "new": np.full(500, 0.1)}
    found = compared(np.zeros(500, int), scores, positive=1)
    assert found.verdict == "cannot tell"
    assert "of one class" in found.summary


def test_the_rows_that_are_asked_for_settle_it():
    truth, scores = scored(300, seed=3, old=1.0, new=0.8)
    found = compared(truth, scores, costs=COSTS)
    assert found.verdict == "cannot tell"
    assert f"about {found.more_rows:,} more labelled rows" in found.summary
    copies = np.full(300, found.more_rows // 300 + 1)
    assert compared(truth, scores, costs=COSTS, sample_weight=copies).verdict != "cannot tell"


@pytest.mark.parametrize(("noise", "is_same"), [(0.03, True), (1.0, False)])
def test_models_with_a_tiny_interval_are_called_practically_the_same(noise, is_same):
    truth, scores = scored(1000, seed=1, old=noise, new=noise)
    found = compared(truth, scores)
    assert found.verdict == "cannot tell"
    assert found.summary.startswith("old and new are practically the same") == is_same
    assert found.summary.endswith("would settle it.")


def test_copies_of_a_customer_settle_nothing():
    truth, scores = scored(300, seed=3, old=1.0, new=0.8)
    copied = {name: column.repeat(200) for name, column in scores.items()}
    groups = np.arange(300).repeat(200)
    assert compared(truth.repeat(200), copied, costs=COSTS, groups=groups).verdict == "cannot tell"


def test_small_savings_do_not_outweigh_a_dear_miss_that_the_rows_happen_to_lack():
    truth = np.repeat([1, 0], [5, 495])
    decisions = {"old": np.arange(500) < 45, "new": np.arange(500) < 5}
    decisions = {name: flagged.astype(int) for name, flagged in decisions.items()}
    assert compared(truth, decisions, "predicted", costs={(1, 0): 100}).verdict == "cannot tell"
    assert compared(truth, decisions, "predicted", costs={(1, 0): 2}).verdict == "replace"


def test_rivals_that_are_no_better_seldom_replace_however_many():
    verdicts = []
    for seed in range(300):
        truth, scores = scored(300, seed, old=1, a=1, b=1, c=1)
        verdicts.append(compared(truth, scores, costs=COSTS).verdict)
    assert verdicts.count("replace") <= 0.05 * 300


def test_changed_decisions_are_counted_by_segment():
    truth = np.tile([0, 1], 30)
    old = truth.copy()
    old[:6] = 1 - old[:6]
    new = truth.copy()
    new[[5, 10, 40]] = 1 - new[[5, 10, 40]]
    by = np.repeat(["south", "north"], 30)
    found = compared(truth, {"old": old, "new": new}, "predicted", by=by)["new"]
    assert (found.changes.changed, found.changes.better, found.changes.worse) == (7, 5, 2)
    counted = [(each.segment, each.changed, each.better, each.worse) for each in found.segments]
    assert counted == [("south", 6, 5, 1), ("north", 1, 0, 1)]
