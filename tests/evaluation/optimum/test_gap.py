import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

import minrisk
from minrisk import Problem, estimate_bayes_error, gap_to_optimum
from tests.evaluation.optimum.test_problem import random_normal
from tests.support import assert_close

CLASSICS = ["twonorm", "ringnorm", "threenorm", "waveform", "led7"]


def test_a_constant_classifier_by_arithmetic():
    problem, always = (
        Problem({0: norm(-1), 1: norm(1)}),
        DummyClassifier(strategy="constant", constant=1),
    )
    gap = gap_to_optimum(always, problem, n_train=50)
    assert gap.low < 0.5 - norm.cdf(-1) < gap.high
    assert_close([gap.error, gap.disagreement, gap.distance], 0.5, 0.005)
    assert_close(gap_to_optimum(always, problem, 50, costs={(0, 1): 4}).error, 2, 0.02)
    assert not hasattr(always, "classes_")


def test_the_problem_is_its_own_optimum():
    problem = Problem.named("flowers")
    gap = gap_to_optimum(problem, problem, costs=minrisk.Costs({("blue", "green"): 5}, reject=0.4))
    assert (gap.value, gap.disagreement, gap.distance) == (0, 0, 0)
    assert_close(gap_to_optimum(problem, problem, n_test=100).high, 3 / 100, 1e-3)


@settings(max_examples=4)
@given(st.integers(0, 2**32))
def test_nothing_beats_the_optimum_and_the_right_model_nears_it(seed):
    random = np.random.default_rng(seed)
    problem = Problem({c: random_normal(random, 3) for c in range(2)})
    X, y = problem.sample(22_000, seed)
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X[:2000], y[:2000])
    for classifier in tree, minrisk.GaussianBayes().fit(X[:2000], y[:2000]):
        observed = 1 - classifier.score(X[2000:], y[2000:])
        assert observed > problem.bayes_error().value - 0.012
        gap = minrisk.gap_of_predictions(problem, X[2000:], classifier.predict(X[2000:]))
        assert_close(gap.error, observed, 0.012)
    curve = gap_to_optimum(
        minrisk.GaussianBayes(), problem, [40, 10_000], repeats=3, n_test=5000
    ).curve
    assert 0 <= curve[1].value < min(curve[0].value / 5, 0.002)


@pytest.mark.parametrize("name", CLASSICS)
def test_the_default_model_and_the_estimate_are_within_a_point(name):
    problem = Problem.named(name)
    gap = gap_to_optimum(minrisk.BayesClassifier(), problem, n_test=30_000)
    found = estimate_bayes_error(*problem.sample(5000))
    assert gap.value < 0.01
    assert_close(found.value, gap.optimum.value, 0.01)
    assert found.high > gap.optimum.value
