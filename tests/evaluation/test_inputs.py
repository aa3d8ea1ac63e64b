import pytest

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
