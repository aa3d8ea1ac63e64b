"""Large jobs look for bad values only when a result shows one. None may slip through."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from minrisk import GaussianBayes, MinriskError, NaiveBayes
from minrisk.kernels import engine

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


@pytest.mark.parametrize("classes", [2, 3, 25])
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
