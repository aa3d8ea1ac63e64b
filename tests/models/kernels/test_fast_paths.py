"""Large jobs look for bad values only when a result shows one. None may slip through."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from minrisk import GaussianBayes, MinriskError, NaiveBayes
from minrisk.base.runtime import engine

X = np.random.default_rng(0).poisson(2, size=(2500, 4)).astype(float)
X[:, 3] = 1
Y = (X[:, 0] + np.arange(2500) % 3).astype(int) % 3
LAYOUTS = [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame, np.float32]


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr(engine, "LARGE_JOB", 0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("y", [Y, Y > 0])
def test_every_layout_agrees_with_scikit_learn(layout, y):
    for kind, peer in ("gaussian", GaussianNB(var_smoothing=0)), ("categorical", CategoricalNB()):
        x = np.ascontiguousarray(X[:, :3].clip(0, 5))
        ours = NaiveBayes(kind).fit(layout(x), y).predict_proba(layout(x))
        assert ours == pytest.approx(peer.fit(x, y).predict_proba(x))


@pytest.mark.parametrize("columns", [1, 4, 9])
def test_columns_of_mixed_types_are_read_where_they_lie(columns):
    x = np.random.default_rng(0).binomial(4, 0.3 + 0.1 * Y[:, None], (2500, columns))
    frame = pd.DataFrame(x).astype(dict.fromkeys(range(0, columns, 2), float))
    for kind, peer in ("gaussian", GaussianNB(var_smoothing=0)), ("categorical", CategoricalNB()):
        expected = peer.fit(x, Y).predict_proba(x)
        assert NaiveBayes(kind).fit(frame, Y).predict_proba(frame) == pytest.approx(expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("odd", [np.nan, 15, 16, -1, 0.5, 2.0**32])
def test_an_odd_level_is_counted_as_its_own(layout, odd):
    x = np.random.default_rng(0).integers(3, size=(2500, 6)).astype(float)
    x[2400:2403, 5] = odd
    weights = 1 + np.arange(2500) % 4
    model = NaiveBayes("categorical", alpha=1).fit(layout(x), Y, sample_weight=weights)
    joint = np.array([[weights[c == Y].sum() for c in range(3)]] * 2500, float)
    for column in x.T:
        seen = ~np.isnan(column)
        counts = pd.crosstab(column[seen], Y[seen], weights[seen], aggfunc="sum").fillna(0) + 1
        joint[seen] *= (counts / counts.sum()).loc[column[seen]].to_numpy()
    assert model.predict_proba(layout(x)) == pytest.approx(joint / joint.sum(axis=1)[:, None])


@pytest.mark.parametrize("classes", [2, 3, 10, 25])
def test_sparse_counts_agree_with_scikit_learn(classes):
    x, y = sparse.csr_array(X.astype(int)), np.arange(2500) % classes
    expected = MultinomialNB().fit(x, y).predict_proba(x)
    assert NaiveBayes().fit(x, y).predict_proba(x) == pytest.approx(expected)


@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize(
    ("model", "layout", "value"),
    [
        *[(NaiveBayes(), layout, np.inf) for layout in (*LAYOUTS, sparse.csr_array)],
        (NaiveBayes(), sparse.csr_array, -1),
        (GaussianBayes("shared"), np.asarray, -np.inf),
        (GaussianBayes("full"), np.asfortranarray, 1e200),
    ],
)
def test_a_bad_value_is_still_found(model, layout, value, column):
    bad = X.copy()
    bad[1234, column] = value
    with pytest.raises(MinriskError, match="holds"):
        model.fit(layout(bad), Y)
    with pytest.raises(MinriskError, match="holds"):
        model.fit(layout(X), Y).predict_proba(layout(bad))
