import numpy as np
import pytest
from scipy import special

from minrisk import MinriskError, choose_threshold, evaluate

CELLS = {"tp": 1, "fp": 1, "tn": 1, "fn": 1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scores": [1, 2]}, "either the truth"),
        ({"truth": [], "scores": []}, "empty"),
        ({"truth": [0, 1]}, "nothing to judge"),
        ({"truth": [[0, 1], [1]], "scores": [1, 2]}, "differ in length"),
        ({"truth": [[0, 1], [None, None]], "scores": [1, 2]}, "Row 2 has no rater"),
        ({"vote_share": [0.5, 2], "scores": [1, 2]}, "not from 0 to 1"),
        ({"truth": [0, 1], "scores": [1, 2], "threshold": "high"}, "Give a number"),
        ({"truth": range(2001), "predicted": range(2001)}, "like an ID"),
        ({"counts": CELLS, "threshold": 0.3}, "only one kind"),
        ({"counts": CELLS | {"tp": -1}}, "none negative"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(MinriskError, match=cause):
        evaluate(**arguments)


def test_a_row_of_no_weight_is_no_row():
    truth, scores, weights = ["a", "b", "c", "b"], [1, 2, 3, 0], [1, 1, 0, 0]
    assert evaluate(truth, scores, positive="b", sample_weight=weights).auc.value == 1
    with pytest.raises(MinriskError, match="any weight"):
        choose_threshold(truth, scores, "c", beta=1, sample_weight=weights)


def test_a_class_that_is_only_predicted():
    assert evaluate([["a"], ["b"]], predicted=["a", "c"]).matrix.tolist() == [
        [1, 0, 0],
        [0, 0, 1],
        [0, 0, 0],
    ]


def test_probabilities_of_three_classes_are_decided_by_their_costs():
    e = evaluate([0, 1, 2], [[0.6, 0.3, 0.1]] * 3, costs={(2, 0): 10, (2, 1): 10})
    assert e.matrix[:, 2].tolist() == [1, 1, 1]


def test_fractional_weights_are_a_surveys_whatever_their_scale():
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    scores = special.expit(random.normal(4 * y - 2))
    whole = random.integers(1000, 3000, 200)
    marked = {"sample_weight": whole, "survey_weights": True}
    expected = evaluate(y, scores, **marked).accuracy
    promised = choose_threshold(y, scores, min_recall=0.8, **marked).threshold
    assert expected.high - expected.low > 0.03
    for weights in whole / 7, whole / whole.sum():
        assert evaluate(y, scores, sample_weight=weights).accuracy.low == pytest.approx(
            expected.low
        )
        chosen = choose_threshold(y, scores, min_recall=0.8, sample_weight=weights)
        assert chosen.threshold == promised is not None
    counted = evaluate(y, scores, sample_weight=whole).accuracy
    assert counted.high - counted.low < 0.003


def test_shares_of_the_votes_are_no_survey_weights():
    votes, scores = [[1, 1, 0], [0, 0, 0]] * 10, [0.9, 0.1] * 10
    counted = evaluate(votes, scores, sample_weight=1000)
    surveyed = evaluate(votes, scores, sample_weight=1000.5)
    assert counted.accuracy.high - counted.accuracy.low < 0.02
    assert surveyed.raters.agreement.high - surveyed.raters.agreement.low > 0.2
    assert surveyed.to_dict()["survey_rows"] == 20
    with pytest.raises(MinriskError, match="takes no votes"):
        choose_threshold(votes, scores, min_recall=0.5)


def test_one_weighted_row_is_a_batch():
    e = evaluate([1], [0.9], positive=1, sample_weight=[0.5])
    assert e.to_dict()["recall"]["low"] < 0.5
