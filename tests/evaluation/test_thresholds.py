import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, fbeta_score, roc_auc_score

from minrisk import MinriskError, choose_threshold, evaluate
from minrisk.base.formatting import threshold_texts
from minrisk.evaluation.threshold_tuning import Objective
from tests.support import assert_close


def test_no_grid_and_no_invented_point():
    assert choose_threshold([0, 0, 0, 1, 1, 1], [0.01, 0.998, 0.999, 0.9996, 0.9998, 1]).value == 1
    assert evaluate([0, 1, 0, 1], [0.9, 0.7, 0.4, 0.2]).curve.precision.max() == 0.5


def test_youden_as_in_proc(data):
    asah = pd.read_csv(data / "reference/asah.csv")
    for name, expected in {"s100b": (26, 14), "ndka": (29, 35), "wfns": (26, 12)}.items():
        counts = choose_threshold(asah.outcome, asah[name], "Poor", youden=True).counts
        assert (counts.tp, counts.fp) == expected


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=20))
def test_no_threshold_is_better(rows):
    y, scores = map(np.array, zip(*rows))
    assume(0 < y.sum() < len(y))
    for goal, merit in [
        ({"beta": 2}, lambda flags: fbeta_score(y, flags, beta=2)),
        ({"youden": True}, lambda flags: balanced_accuracy_score(y, flags)),
        ({"costs": {(False, True): 3}}, lambda flags: -3 * np.sum(flags & ~y) - np.sum(~flags & y)),
    ]:
        chosen = choose_threshold(y, scores, **goal).threshold
        if chosen is None:
            assert roc_auc_score(y, scores) < 0.25
            continue
        assert_close(merit(scores >= chosen), max(merit(scores >= t) for t in range(7)))


@pytest.mark.parametrize("goal", ["min_precision", "min_recall"])
def test_twenty_nine_perfect_rows_are_the_least_that_promise_ninety_percent(goal):
    def chosen(rows):  # 0.9^28 > 0.05 > 0.9^29
        return choose_threshold([1] * rows + [0] * 50, [1] * rows + [0] * 50, **{goal: 0.9})

    assert chosen(29).threshold == 1
    assert chosen(28).threshold is None


def test_the_recall_floor_is_an_order_statistic():
    scores = np.arange(300.0)
    threshold = choose_threshold(scores >= 100, scores, min_recall=0.9).threshold
    rank = threshold - 99  # the true miss rate there is Beta(rank, 201 - rank)
    assert stats.beta.sf(0.1, rank, 201 - rank) <= 0.05 < stats.beta.sf(0.1, rank + 1, 200 - rank)


def test_a_precision_that_is_just_out_of_reach_is_seldom_promised():
    random = np.random.default_rng(0)
    scores = -np.arange(600.0)
    promised = [
        choose_threshold(
            (random.random(600) < 0.8) & (scores > -300), scores, min_precision=0.8
        ).threshold
        for _ in range(600)
    ]
    assert 0.01 < np.mean([threshold is not None for threshold in promised]) < 0.07


def test_a_refusal_says_what_would_do():
    y, scores = np.repeat([1, 0, 0], [47, 3, 50]), np.repeat([1, 0], 50)
    refused = choose_threshold(y, scores, min_precision=0.9)
    assert refused.threshold is None
    assert choose_threshold(y, scores, min_precision=refused.best_promise).threshold == 1
    times = 2 + refused.more_rows // 100
    assert choose_threshold(y, scores, min_precision=0.9, sample_weight=times).threshold == 1
    assert (
        choose_threshold(y, scores, min_precision=0.9, sample_weight=times // 2).threshold is None
    )
    assert "More rows would not help" in repr(choose_threshold(y, scores, min_precision=0.95))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_precision": 90}, "share between 0 and 1"),
        ({"min_recall": 0.9, "beta": 1}, "one goal"),
        ({"seed": -1}, "whole number"),
        ({"confidence": 0.9}, "Leave it out"),
    ],
)
def test_bad_goals(options, message):
    with pytest.raises(MinriskError, match=message):
        choose_threshold([0, 1], [0.1, 0.9], **options)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, unique=True))
def test_a_printed_threshold_flags_the_same_rows(scores):
    scores = np.sort(scores)
    printed = list(map(float, threshold_texts(scores.tolist(), scores, digits=3)))
    assert np.searchsorted(scores, printed).tolist() == list(range(len(scores)))


def test_a_refusal_can_be_pickled():
    refused = pickle.loads(pickle.dumps(choose_threshold([0, 1] * 10, [0, 1] * 10, min_recall=0.9)))
    assert (refused.threshold, refused.best_promise, refused.more_rows) == (None, 0.74, 38)


def youden(counts):
    return counts.tp / (counts.tp + counts.fn) - counts.fp / (counts.fp + counts.tn)


@pytest.mark.parametrize("copies", [1, 5])
def test_cross_validated_counts_do_not_flatter(copies):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), copies)
    y = groups % 2
    on_own_rows, held_out = [], []
    for _ in range(150):
        scores = random.normal(size=60)[groups] + y
        chosen = choose_threshold(y, scores, youden=True, groups=groups if copies > 1 else None)
        true = stats.norm.cdf(chosen.threshold) - stats.norm.cdf(chosen.threshold - 1)
        on_own_rows.append(chosen.value - true)
        held_out.append(youden(chosen.cross_validated) - true)
    assert np.mean(on_own_rows) > 0.08
    assert abs(np.mean(held_out)) < 0.04


def test_whole_weights_are_rows_that_fall_in_different_folds():
    y, scores, weights = [1, 0, 1, 0], [2, 2, 1, 1], [800, 100, 200, 900]
    chosen = choose_threshold(y, scores, youden=True, sample_weight=weights)
    assert vars(chosen.cross_validated) == {"tp": 800, "fp": 100, "tn": 900, "fn": 200}


@pytest.mark.parametrize("kind", ["plain", "whole", "survey", "groups", "raters"])
def test_the_evaluation_and_the_sentence_have_the_same_counts(kind):
    random = np.random.default_rng(1)
    y = np.arange(90) % 2
    scores = stats.norm.cdf(random.normal(0.8 * y))
    options = {
        "plain": {},
        "whole": {"sample_weight": random.integers(0, 4, 90)},
        "survey": {"sample_weight": random.lognormal(size=90)},
        "groups": {"groups": np.arange(90) // 3},
        "raters": {"truth": np.column_stack([y, y, random.integers(0, 2, 90)])},
    }[kind]
    options = {"truth": y, "scores": scores, "seed": 3} | options
    chosen = pickle.loads(pickle.dumps(choose_threshold(**options, beta=0.5)))
    plain = evaluate(**options, by=np.arange(90) < 45)
    e = plain.cross_validated(chosen.threshold, Objective(beta=0.5))
    assert vars(e.counts) == pytest.approx(vars(chosen.cross_validated))
    assert f"Cross-validated, that has precision {e.precision:.3f}" in repr(chosen)
    assert e.f(0.5).value < chosen.value
    assert e.auc.value == pytest.approx(plain.auc.value)
    assert sum(each["counts"]["tp"] for each in e.to_dict()["segments"]) == pytest.approx(
        e.counts.tp
    )


def test_the_order_of_the_rows_does_not_matter():
    random = np.random.default_rng(0)
    y = np.arange(50) % 2
    scores = random.normal(y).round(1)
    forwards = choose_threshold(y, scores).cross_validated
    assert choose_threshold(y[::-1], scores[::-1]).cross_validated == forwards


def test_a_lone_positive_row_cannot_choose_its_own_threshold():
    chosen = choose_threshold([1, 0, 0, 0], [4, 3, 2, 1], youden=True)
    assert (chosen.recall, chosen.cross_validated.tp) == (1, 0)


def test_a_models_unflagged_rows_get_the_likeliest_other_class():
    y = np.arange(60) % 3
    e = evaluate(y, 0.1 + 0.7 * np.eye(3)[y], positive=2)
    assert "cross-validated" not in e.to_html()
    judged = e.cross_validated(0.7, Objective(beta=1.0))
    assert judged.matrix.tolist() == (20 * np.eye(3)).tolist()
    assert "cross-validated" in judged.to_html()
