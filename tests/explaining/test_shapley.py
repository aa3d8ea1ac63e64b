import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import minrisk
from minrisk.data.tables.frames import as_table
from minrisk.explaining.shapley import Shapley, pair_contrast
from minrisk.explaining.typical import TypicalRows
from minrisk.models.terms import MixtureTerm, TableTerm, TreeTerm
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def predictor_of(estimator, folder):
    estimator.save(folder / "m")
    return minrisk.Predictor.load(folder / "m")


def log_odds(estimator, X):
    logs = estimator.predict_log_proba(X)
    return logs[:, 1] - logs[:, 0]


def by_definition(estimator, X, row):
    """Over every coalition, and every combination of the other columns' training values."""
    counts = [X[name].value_counts(normalize=True, dropna=False) for name in X]
    grid = pd.DataFrame(itertools.product(*(each.index for each in counts)), columns=X.columns)
    weights, d = np.prod(list(itertools.product(*counts)), axis=1), X.shape[1]
    worth = {
        known: weights @ log_odds(estimator, grid.assign(**{name: row[name] for name in known}))
        for size in range(d + 1)
        for known in map(frozenset, itertools.combinations(X, size))
    }
    return [
        sum(
            (worth[known | {name}] - worth[known]) / d / math.comb(d - 1, len(known))
            for known in worth
            if name not in known
        )
        for name in X
    ] + [worth[frozenset()]]


def tangled(n=3000, values=7):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(values, size=(n, 3)) * 7 / values, columns=list("abc"))
    X["kind"] = random.choice(list("pqr"), n)
    signal = np.sin(X["a"] * X["b"]) * (X["kind"] != "q") + (X["c"] - 3) * (X["a"] - 2) / 6
    X.loc[::9, "b"] = np.nan
    return X, 2 * signal + random.logistic(size=n) > 0


def test_tables_and_trees_are_exact(either_engine, tmp_path, monkeypatch):
    monkeypatch.setattr("minrisk.models.default.learn_tabular.block_shapes", lambda *_: [])
    X, y = tangled(values=15)
    estimator = minrisk.BayesClassifier().fit(X, y)
    terms = estimator._fitted.terms()
    assert any(isinstance(term, TreeTerm) for term in terms)
    assert any(isinstance(term, TableTerm) and len(term.axes) > 2 for term in terms)
    rows = X.head(4).copy()
    rows.loc[1, "kind"], rows.loc[2, "a"] = "new", np.nan
    found = predictor_of(estimator, tmp_path).contributions(rows, True).to_numpy()
    assert_close(found, [by_definition(estimator, X, row) for _, row in rows.iterrows()])


@pytest.mark.parametrize(
    "estimator",
    [
        minrisk.NaiveBayes(),
        minrisk.NaiveBayes({"a": "poisson", "b": "bernoulli", "c": "kernel"}),
        minrisk.GaussianBayes(covariance="shared"),
        minrisk.TreeAugmentedBayes(),
    ],
    ids=repr,
)
def test_the_textbook_models_are_exact(estimator, tmp_path):
    X, y = tangled()
    X = X if isinstance(estimator, minrisk.NaiveBayes) else X.fillna(1)
    found = predictor_of(estimator.fit(X, y), tmp_path).contributions(X.head(3), True).to_numpy()
    assert_close(found, [by_definition(estimator, X, X.iloc[k]) for k in range(3)], 1e-7)


def test_a_mixture_is_close_to_the_values_against_real_rows(either_engine):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 3)) @ np.triu(np.ones((3, 3)))
    estimator = minrisk.BayesClassifier().fit(X, X @ [1, 2, -2] + random.logistic(size=1500) > 0)
    assert sum(t.weight for t in estimator._fitted.terms() if isinstance(t, MixtureTerm)) > 0.5
    found, expected = beside_those_against_real_rows(estimator, X)
    assert np.abs(found - expected).mean() < 0.08 * np.abs(expected).mean()


def test_a_quadratic_form_has_the_values_against_real_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)) @ np.triu(np.ones((3, 3)))
    estimator = minrisk.GaussianBayes(shrinkage=0).fit(X, X[:, 0] * X[:, 2] > 1)
    assert_close(*beside_those_against_real_rows(estimator, X), 1e-6)


def beside_those_against_real_rows(estimator, X):
    contrast, expected = pair_contrast(2, np.ones(8, int), np.zeros(8, int)), np.zeros((8, 3))
    for row, order in itertools.product(range(8), itertools.permutations(range(3))):
        mixed = X.copy()
        for column in order:
            expected[row, column] -= log_odds(estimator, mixed).mean() / 6
            mixed[:, column] = X[row, column]
            expected[row, column] += log_odds(estimator, mixed).mean() / 6
    return Shapley(TypicalRows(estimator._fitted)).of(as_table(X[:8]), contrast).values, expected


@pytest.mark.parametrize("model", ["auto", "naive", "tan", "lda", "qda"])
def test_a_row_adds_up_whatever_it_is_beside(loans, model):
    X, y = loans
    y = np.where(y == "bad", "a", np.where(X["duration"] > 20, "b", "c"))
    X = X.assign(day=pd.Timestamp(2020, 1, 1) + pd.to_timedelta(X.index * 3, "D"), base=X.index % 7)
    predictor = minrisk.train(X.assign(y=y), "y", model=model)
    new = X.head(30).assign(day=X["day"].tail(30).to_numpy() + np.timedelta64(40, "D"))
    p = predictor.predict(new)
    for against, rivals in (None, p["p_b"] + p["p_c"]), ("b", p["p_b"]):
        found = predictor.contributions(new, "a", against)
        assert list(found) == [*X, "base_"]
        assert_close(found.sum(axis=1), np.log(p["p_a"] / rivals), 1e-8)
        assert_close(predictor.contributions(new.iloc[[7]], "a", against), found.iloc[[7]])


@pytest.mark.parametrize("name", ["auto", "naive", "tan", "qda", "counts", "words"])
def test_a_file_of_format_1_gets_reasons(name):
    folder = Path(__file__).parent.parent / "released" / "0.1.0"
    predictor = minrisk.Predictor.load(folder / f"{name}.minrisk")
    first, second = predictor.classes[:2]
    found = predictor.contributions(folder / "rows.csv", first, second).sum_horizontal().to_numpy()
    p = predictor.predict(folder / "rows.csv", explain=1)
    assert_close(found, np.log(p[f"p_{first}"] / p[f"p_{second}"]), 1e-7)
    assert p["reason_1"].count() > len(p) / 2


def test_a_reason_says_high_or_low_and_names_a_weekday():
    random = np.random.default_rng(0)
    day = pd.Series(pd.Timestamp(2020, 1, 1) + pd.to_timedelta(random.integers(0, 900, 2000), "D"))
    debt = random.normal(size=2000).round(2)
    y = 5 * (day.dt.day_of_week == 5) + debt + random.logistic(size=2000) > 2
    predictor = minrisk.train(pd.DataFrame({"day": day, "debt": debt, "y": y}), "y")
    new = pl.DataFrame({"day": ["2021-05-01", "2021-05-03"], "debt": [2.0, -2.0]})
    high, low = predictor.predict(new, explain=2).rows(named=True)
    assert high["reason_1"].startswith("day = 2021-05-01 (Saturday): ")
    assert high["reason_2"].startswith("debt = 2 (high): ")
    assert any(low[f"reason_{k}"].startswith("debt = -2 (low): ") for k in (1, 2))


@pytest.mark.parametrize("model", ["naive", "tan"])
def test_a_level_that_rules_a_class_out_does_not_swamp_other_rows(model):
    days = minrisk.read_table(Path(__file__).parents[2] / "examples" / "tennis.csv")
    predictor = minrisk.train(days, "play", model=model, alpha=0)
    p_no = predictor.predict_proba(days)[:, 0]
    parts = predictor.contributions(days, "no").to_numpy()
    assert_close(1 / (1 + np.exp(-parts.sum(axis=1).clip(-50))), p_no)
    assert np.abs(parts[(p_no > 0.01) & (p_no < 0.99)]).max(initial=0) < 3
    assert abs(parts[0, -1]) < 3
    if model == "naive":  # Of the 14 days, 5 are sunny, 5 rainy, and 4 overcast and never "no".
        sunny, rain = math.log(3 / 5 / (2 / 9)), math.log(2 / 5 / (3 / 9))
        assert parts[0, 0] == pytest.approx(sunny - 5 / 14 * (sunny + rain))
        assert parts[2, 0] < -600
