import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minrisk
from minrisk import BayesClassifier, MinriskError

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def wavy(n, seed, slope=1):
    """The risk follows `income` in waves, whose size hangs on other columns."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 3)), columns=["income", "debt", "age"])
    X["job"], X["debt"] = random.choice(list("abc"), n), (10 * X["debt"]).round()
    log_odds = -slope * X["income"] + 2 * np.sin(3 * X["income"]) * X["age"] + X["debt"] / 10
    log_odds += 2 * np.cos(3 * X["age"]) * (X["job"] == "a")
    y = np.where(log_odds + random.logistic(size=n) > 0, "bad", "good")
    X.loc[::11, "income"] = np.nan
    return X, y


def assert_held(p_bad, seed):
    rows = wavy(25, seed + 1)[0]
    rows.loc[:3, "age"], rows.loc[2:6, "job"] = np.nan, "new"
    for name, sign, scale in ("income", -1, 1), ("debt", 1, 10):
        values = np.r_[-1e9, np.linspace(-4, 4, 161) * scale, 1e9]
        grid = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, len(rows))})
        steps = sign * np.diff(np.asarray(p_bad(grid)).reshape(len(rows), -1), axis=1)
        assert steps.min() > -1e-12


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from([60, 1500]))
def test_it_holds_for_any_row_also_after_contrary_ones(seed, n):
    model = BayesClassifier(monotone={"income": "up", 1: "down"}).fit(*wavy(n, seed))
    assert_held(lambda X: model.predict_proba(X)[:, 0], seed)
    merged = model.merge(model.empty_copy().partial_fit(*wavy(3000, seed + 2, slope=-3)))
    assert_held(lambda X: merged.predict_proba(X)[:, 0], seed)


def test_trees_hold_it_and_a_free_model_does_not(either_engine):
    X, y = wavy(2500, 0)
    model = BayesClassifier(monotone={"income": "up", "debt": "down"}).fit(X, y)
    assert model._fitted.plan.factors[0].corrections.trees
    assert_held(lambda X: model.predict_proba(X)[:, 0], 0)
    free = BayesClassifier().fit(X, y)
    with pytest.raises(AssertionError):
        assert_held(lambda X: free.predict_proba(X)[:, 0], 0)


@pytest.mark.parametrize("model", ["auto", "scorecard"])
def test_the_command_speaks_of_the_positive_class(run, model):
    X, y = wavy(600, 0)
    X.assign(y=y).to_csv("t.csv", index=False)
    flags = "--positive bad --monotone Income down --monotone debt up"
    run(f"train t.csv --target y --model {model} {flags}")
    X, y = wavy(2000, 1, slope=-3)
    grown = minrisk.Predictor.load("t.minrisk").update(X.assign(y=y))
    assert_held(lambda X: grown.predict(X)["p_bad"], 0)
    assert run("inspect t.minrisk --json")["monotone"] == {"income": "down", "debt": "up"}
    assert minrisk.load("t.minrisk").partial_fit(X, y).monotone == {"income": "up", "debt": "down"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "naive"}, "cannot hold"),
        ({"positive": None}, "needs a positive class"),
        ({"monotone": {"job": "up"}}, "read as: category"),
        ({"monotone": {"incom": "up"}}, "Did you mean 'income'"),
        ({"monotone": {"age": "higher"}}, "up or down"),
        ({"kinds": {"age": "ignore"}}, "left out"),
    ],
)
def test_refusals(arguments, message):
    X, y = wavy(100, 0)
    with pytest.raises(MinriskError, match=message):
        minrisk.train(
            X.assign(y=y), "y", **{"positive": "bad", "monotone": {"age": "up"}} | arguments
        )


def test_a_third_class_and_too_few_rows_are_refused():
    X, y = wavy(100, 0)
    model = BayesClassifier(monotone={"age": "up"}).fit(X, y)
    with pytest.raises(MinriskError, match="two classes"):
        model.partial_fit(X[:1], ["odd"])
    with pytest.raises(MinriskError, match="at least 12 rows"):
        model.fit(X[:8], ["a", "b"] * 4)
