import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import minrisk
from minrisk import Costs, MinRiskClassifier, MinriskError, decide

ROW = {"a": [3.0], "b c": [5.0], 'x"-y': [7.0], "größe": [2.0]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.6*a + 40", 41.8),
        ('12*"b c"', 60),
        ("B C", 5),
        ("-a*a*2 - -1", -17),
        ("""'b c'/2 + "x""-y"*1e1""", 72.5),
        ("a - a + .5*größe", 1),
        ("2 * -a", -6),
    ],
)
def test_an_amount_is_its_arithmetic(text, value):
    decision = decide([[1.0, 0.0]], ["p", "q"], {("p", "q"): text}, data=ROW)
    assert decision.risks[0, 1] == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a +",
        "2a",
        "2 a",
        "a**2",
        "(a+1)*2",
        "1/a",
        "a/0",
        "1,5",
        "1e999",
        '"a',
        "__import__('os')",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(MinriskError, match="sum of products"):
        Costs({("p", "q"): text})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "data="),
        ({"amuont": [1, 2]}, "Did you mean 'amuont'"),
        ({"amount": [1, None]}, "row 2 is empty"),
        (pd.DataFrame({"amount": ["1", "ten"]}), "row 2 has 'ten'"),
        (pl.DataFrame({"amount": [np.inf, 1]}), "row 1 has inf"),
        ([{"amount": 1}, {}], "row 2 is empty"),
        ({"amount": np.ma.array([5.0, 0], mask=[0, 1])}, "row 2 is empty"),
        ({"amount": [1]}, "2 rows"),
        ({"amount": [1e200, 1]}, "cost is over"),
        (pd.DataFrame({"amount": pd.to_datetime(["2024-01-01"] * 2)}), "dates"),
    ],
)
def test_a_bad_amount_is_never_zero(data, message):
    with pytest.raises(MinriskError, match=message):
        decide([[0.5, 0.5]] * 2, ["p", "q"], {("p", "q"): "amount"}, data=data)


@given(st.integers(0, 10_000), st.integers(2, 4), st.booleans())
def test_decisions_are_those_of_brute_force(seed, n_classes, rejects):
    random, classes, actions = np.random.default_rng(seed), range(n_classes), ["x", "y", "z"]
    proba, (u, v) = random.dirichlet(np.ones(n_classes), 30), random.normal(size=(2, 30))
    k = random.normal(size=(n_classes, 3, 3)).round(2)
    amounts = {
        (c, name): "{} + {}*u + {}*u*v".format(*k[c, a])
        for c in classes
        for a, name in enumerate(actions)
    }
    found = decide(proba, classes, Costs(amounts, "v" if rejects else None), data={"u": u, "v": v})
    for i, p in enumerate(proba):
        risks = {
            name: sum(p[c] * (k[c, a] @ [1, u[i], u[i] * v[i]]) for c in classes)
            for a, name in enumerate(actions)
        } | ({"undecided": v[i]} if rejects else {})
        assert found.action[i] == min(risks, key=risks.get)
        assert found.risk[i] == pytest.approx(min(risks.values()))


def test_a_wrapper_takes_the_amounts_from_x(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"debt": random.normal(size=300), "amount": random.uniform(0, 20, 300)})
    y = np.where(X["debt"] + random.normal(size=300) > 1, "bad", "good")
    costs = Costs({("bad", "good"): "0.5*amount"})
    model = MinRiskClassifier(LogisticRegression(), costs).fit(X, y)
    p, decided = model.predict_proba(X)[:, 0], model.predict(X)
    assert list(decided == "bad") == list(p * X["amount"] / 2 >= 1 - p)
    paid = np.where(y == decided, 0, np.where(y == "bad", X["amount"] / 2, 1))
    assert model.score(X, y) == pytest.approx(-paid.mean())
    assert (cross_val_score(model, X, y, cv=2, error_score="raise") < 0).all()
    own = MinRiskClassifier(minrisk.NaiveBayes(), costs).fit(X, y)
    own.save(tmp_path / "m")
    for copy in minrisk.load(tmp_path / "m"), pickle.loads(pickle.dumps(own)):
        assert list(copy.predict(X)) == list(own.predict(X))
    with pytest.raises(MinriskError, match="'amount', which the table lacks"):
        model.fit(X[["debt"]], y)


def test_a_name_that_is_also_arithmetic_is_refused():
    data = {"Net-Value": [5], "Net": [1], "Value": [2]}
    with pytest.raises(MinriskError, match="also a column's name"):
        decide([[0.5, 0.5]], ["p", "q"], {("p", "q"): "Net-Value"}, data=data)


def test_a_scaler_before_the_wrapper_is_noticed():
    X, y = pd.DataFrame({"amount": np.arange(20.0)}), np.arange(20) % 2
    wrapper = MinRiskClassifier(LogisticRegression(), {(1, 0): "amount"})
    with pytest.warns(minrisk.MinriskWarning, match="standardised"):
        make_pipeline(StandardScaler().set_output(transform="pandas"), wrapper).fit(X, y)
