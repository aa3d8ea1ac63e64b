import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minrisk import Costs, MinriskError, decide
from tests.support import assert_close

CLASSES = ["bad", "good"]


def test_three_classes():
    decision = decide([[0.6, 0.3, 0.1]], [0, 1, 2], Costs({(2, 0): 10, (2, 1): 10}))
    assert_close(decision.risks, [[1.3, 1.6, 0.9]])
    assert decision.action.tolist() == [2]


def test_an_action_that_is_no_class_joins_the_classes():
    costs = Costs({("bad", "inspect"): 0.2, ("good", "inspect"): 0.2})
    decision = decide([[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]], CLASSES, costs)
    assert decision.action.tolist() == ["bad", "inspect", "good"]


def test_actions_of_their_own_replace_the_classes():
    amounts = {("bad", "lend"): 9, ("good", "lend"): 0, ("bad", "deny"): 0, ("good", "deny"): 4}
    assert decide([[0.3, 0.7]], CLASSES, amounts).action.tolist() == ["lend"]


def test_rejection_is_chows_rule_and_keeps_numbers_as_numbers():
    decision = decide([[0.8, 0.2], [0.75, 0.25], [0.3, 0.7]], [0, 1], Costs(reject=0.25))
    assert decision.action.tolist() == [0, 0, "undecided"]
    assert decision.rejected.tolist() == [False, False, True]
    assert_close(decision.risk, [0.2, 0.25, 0.25])


@given(st.integers(0, 2**32), st.integers(2, 5), st.integers(1, 5))
def test_no_action_is_cheaper_than_the_decision(seed, classes, actions):
    random = np.random.default_rng(seed)
    posterior, matrix = (
        random.dirichlet(np.ones(classes), 9),
        random.normal(size=(classes, actions)),
    )
    costs = Costs.from_matrix(matrix, range(classes), range(actions))
    for p, action in zip(posterior, decide(posterior, range(classes), costs).action):
        assert action == min(range(actions), key=lambda a: sum(p * matrix[:, a]))


@pytest.mark.parametrize(
    ("proba", "amounts", "message"),
    [
        ([[0.5, 0.5]], {("Bad", "good"): 5}, "'Bad', which is no class.*Did you mean 'bad'"),
        ([[0.5, 0.5]], {("bad", "god"): 5}, "'god', which is not a class.*Did you mean 'good'"),
        ([[0.5, 0.5]], {("bad", "good"): np.nan}, "finite"),
        ([[0.5, 0.5]], {"bad": 5}, "true class, action"),
        ([[0.5, 0.6]], {}, "sum to 1"),
        ([[np.nan, 1]], {}, "sum to 1"),
        ([0.2, 0.3, 0.5], {}, "one column for each class"),
    ],
)
def test_bad_input(proba, amounts, message):
    with pytest.raises(MinriskError, match=message):
        decide(proba, CLASSES, amounts)
