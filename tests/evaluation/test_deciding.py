import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import special
from sklearn.metrics import log_loss, roc_auc_score

from minrisk import Costs, MinriskError, MinriskWarning, choose_threshold, evaluate


def calibrated(rows=600, seed=0):
    random = np.random.default_rng(seed)
    p = special.expit(random.normal(-1, 1.5, rows))
    return random.random(rows) < p, p


@pytest.mark.parametrize("classes", [("good", "bad"), (0, 1)])
def test_costs_decide_unless_a_threshold_is_given(classes):
    y, p = calibrated()
    truth = np.array(classes)[y.astype(int)]
    options = {"positive": classes[1], "costs": {(classes[1], classes[0]): 4}}
    for scores, order in (p, None), (np.column_stack([1 - p, p]), classes):
        assert evaluate(truth, scores, classes=order, **options).counts.tp == np.sum(y & (p > 0.2))
    assert evaluate(truth, p, threshold=0.5, **options).counts.tp == np.sum(y & (p >= 0.5))


def test_a_reject_cost_rejects_the_doubtful_rows():
    y, p = calibrated()
    coverage = evaluate(y, p, costs=Costs(reject=0.2)).coverage.value
    assert coverage == pytest.approx(np.mean((p < 0.2) | (p > 0.8)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": [20, 80], "costs": {(1, 0): 5}}, "these scores are not"),
        ({"scores": [[0.1, 0.2], [0.3, 0.4]], "costs": {(1, 0): 5}}, "these scores are not"),
        ({"predicted": [0, 1], "threshold": 0.5}, "would not be used"),
        ({"predicted": [0, 1], "lower_is_positive": True}, "one column of scores"),
        ({"scores": np.eye(2), "lower_is_positive": True}, "one column of scores"),
        ({"truth": [1, 1], "scores": [20, 80], "positive": 1}, "no default threshold"),
    ],
)
def test_what_cannot_be_decided_is_refused(options, message):
    with pytest.raises(MinriskError, match=message):
        evaluate(**{"truth": [0, 1]} | options)


def test_scores_that_are_no_probabilities_flag_as_many_rows_as_are_positive():
    y, p = calibrated()
    e = evaluate(y, 100 * p)
    assert e.threshold == np.sort(100 * p)[-y.sum()]
    assert e.counts.tp + e.counts.fp == y.sum()
    assert "as many rows are flagged" in repr(e)


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
@given(st.lists(st.tuples(st.booleans(), st.integers(2, 6)), min_size=2, max_size=12))
def test_among_tied_scores_no_threshold_comes_nearer_to_breaking_even(rows):
    y, scores = map(np.array, zip(*rows))
    assume(0 < y.sum() < len(y))
    nearest = min(np.unique(scores)[::-1], key=lambda t: abs(np.sum(scores >= t) - y.sum()))
    assert evaluate(y, scores).threshold == nearest
    assert evaluate(y, scores, sample_weight=2).threshold == nearest


@pytest.mark.parametrize("goal", [{"beta": 1}, {"min_recall": 0.5}, {"costs": {}}])
def test_reversed_scores_get_no_threshold(goal):
    y, p = calibrated()
    refused = choose_threshold(y, -p, **goal)
    assert refused.threshold is None
    assert "run the other way" in repr(refused)
    turned = choose_threshold(y, -p, lower_is_positive=True, **goal)
    assert turned.threshold == -choose_threshold(y, p, **goal).threshold
    assert "at most -0." in repr(turned)
    assert "leave out" in repr(choose_threshold(y, p, lower_is_positive=True, **goal))


def test_reversed_scores_are_evaluated_with_a_notice():
    y, p = calibrated()
    with pytest.warns(MinriskWarning, match="run the other way"):
        assert evaluate(y, 1 - p).auc.value == pytest.approx(roc_auc_score(y, 1 - p))
    turned = evaluate(y, 1 - p, lower_is_positive=True)
    assert turned.log_loss.value == pytest.approx(log_loss(y, p))


@pytest.mark.parametrize("copies", [1, 8])
def test_useless_scores_are_seldom_called_reversed(copies):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), copies)
    chosen = [
        choose_threshold(groups % 2, random.random(60)[groups], groups=groups) for _ in range(200)
    ]
    assert sum(each.threshold is None for each in chosen) <= 6


AWKWARD = st.sampled_from([0.0, 1e-300, 1e-20, 0.1, 0.3, 0.1 + 0.2, 1.0, -0.5, 700.0])


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
@given(st.lists(st.tuples(st.booleans(), AWKWARD), min_size=2, max_size=12), AWKWARD)
def test_turning_keeps_every_distinction_and_the_scale(rows, limit):
    y, scores = map(np.array, zip(*rows))
    assume(0 < y.sum() < len(y))
    e = evaluate(y, scores, threshold=limit, lower_is_positive=True)
    assert e.auc.value == pytest.approx(roc_auc_score(y, -scores))
    assert (e.counts.tp, e.counts.fp) == (np.sum(scores[y] <= limit), np.sum(scores[~y] <= limit))
    assert e.curve.thresholds.tolist() == sorted(set(scores))
