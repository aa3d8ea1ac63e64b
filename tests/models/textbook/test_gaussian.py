import numpy as np
import pytest
import sklearn
from scipy import special, stats
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from minrisk import GaussianBayes, MinriskError, NaiveBayes, YeoJohnson
from tests.support import assert_close

X, y = load_iris(return_X_y=True)
both = pytest.mark.parametrize("covariance", ["full", "shared"])
any_shrinkage = pytest.mark.parametrize("shrinkage", [0, "auto", 0.3])


def with_gaps(values, share):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


@pytest.mark.parametrize(
    ("covariance", "versicolor"),
    [
        ("shared", [0.249077334, 0.138969368, 0.733363568]),
        ("full", [0.328451334, 0.147357616, 0.602287982]),
    ],
)
def test_iris_as_in_mass(covariance, versicolor, either_engine):
    model = GaussianBayes(covariance, shrinkage=0).fit(X, y)
    assert_close(model.predict_proba(X[[70, 83, 133]])[:, 1], versicolor, 1e-8)


@pytest.mark.parametrize(
    ("covariance", "peer"),
    [
        ("shared", LinearDiscriminantAnalysis(solver="lsqr")),
        pytest.param(
            "full",
            QuadraticDiscriminantAnalysis(),
            marks=pytest.mark.skipif(
                sklearn.__version__[:4] == "1.7.", reason="it divides by n - 1"
            ),
        ),
    ],
)
def test_agrees_with_scikit_learn(covariance, peer, either_engine):
    wine = load_wine(return_X_y=True)
    ours = GaussianBayes(covariance, shrinkage=0).fit(*wine)
    assert_close(ours.predict_proba(wine[0]), peer.fit(*wine).predict_proba(wine[0]), 1e-6)


def test_full_shrinkage_is_naive_bayes():
    gappy = with_gaps(X, 0.1)
    naive = NaiveBayes().fit(gappy, y).predict_proba(gappy)
    assert_close(GaussianBayes(shrinkage=1).fit(gappy, y).predict_proba(gappy), naive)


@both
def test_missing_cells_are_marginalised(covariance):
    rows = with_gaps(X, 0.4)
    covariances = np.array([np.cov(X[y == c].T, bias=True) for c in range(3)])
    if covariance == "shared":
        covariances[:] = covariances.mean(axis=0)
    expected = np.zeros((150, 3))
    for row, logs in zip(rows, expected):
        if (seen := ~np.isnan(row)).any():
            for c in range(3):
                mean, spread = X[y == c].mean(axis=0)[seen], covariances[c][seen][:, seen]
                logs[c] = stats.multivariate_normal.logpdf(row[seen], mean, spread)
    model = GaussianBayes(covariance, shrinkage=0).fit(X, y)
    assert_close(model.predict_proba(rows), special.softmax(expected, axis=1))
    assert_close(model.explain(rows).evidence[np.isnan(rows)], 0)


def test_a_far_row_with_a_gap_keeps_its_linear_odds():
    rows = np.array([[1e18, np.nan, 4, 1], [-1e18, np.nan, 4, 1]])
    model = GaussianBayes("shared", shrinkage=0).fit(X, y)
    without = GaussianBayes("shared", shrinkage=0).fit(X[:, [0, 2, 3]], y)
    assert_close(model.predict_proba(rows), without.predict_proba(rows[:, [0, 2, 3]]))


@both
def test_training_needs_no_complete_row(covariance):
    gappy = X.copy()
    gappy[np.arange(150), np.arange(150) % 4] = np.nan
    assert GaussianBayes(covariance).fit(gappy, y).score(X, y) > 0.95


@both
@any_shrinkage
def test_units_change_no_posterior(covariance, shrinkage):
    gappy = with_gaps(X, 0.05)
    moved = gappy * [1e-8, -3, 1, 1e9] + [0, 1e4, 0, 0]
    expected = GaussianBayes(covariance, shrinkage).fit(gappy, y).predict_proba(gappy)
    assert_close(GaussianBayes(covariance, shrinkage).fit(moved, y).predict_proba(moved), expected)


@both
def test_the_boundary_is_where_the_coefficients_say(covariance):
    model = GaussianBayes(covariance).fit(X[50:], y[50:])
    found = model.discriminant_
    Q, linear, k = (part[1] - part[0] for part in (found.quadratic, found.linear, found.constant))
    start, step = X[50], X[149] - X[50]
    roots = np.roots(
        [step @ Q @ step, (2 * start @ Q + linear) @ step, start @ (Q @ start + linear) + k]
    )
    assert_close(model.predict_proba(start + roots[:, None] * step), 0.5, 1e-8)
    odds = np.diff(model.predict_log_proba(start + np.arange(5)[:, None] * step))[:, 0]
    assert_close(np.diff(odds, 3), 0, 1e-8)
    assert (np.abs(np.diff(odds, 2)).max() < 1e-8) == (covariance == "shared") == (len(roots) == 1)


@both
@any_shrinkage
def test_collinear_and_constant_columns_change_nothing(covariance, shrinkage):
    padded = np.column_stack([X, 2 * X[:, 0], X[:, 1] - X[:, 2], np.full(150, 7.0)])
    expected = GaussianBayes(covariance, shrinkage).fit(X, y).predict_proba(X)
    model = GaussianBayes(covariance, shrinkage).fit(padded, y)
    assert_close(model.predict_proba(padded), expected, 1e-6)


@both
@any_shrinkage
def test_a_repeat_stands_in_for_a_missing_column(covariance, shrinkage):
    padded = np.column_stack([X, 2 * X[:, 2], X[:, 1] - X[:, 3]])
    model = GaussianBayes(covariance, shrinkage).fit(padded, y)
    padded[:, 0] = np.nan
    expected = model.predict_proba(np.column_stack([padded[:, :4], np.full((150, 2), np.nan)]))
    padded[:, 2:4] = np.nan
    assert_close(model.predict_proba(padded), expected, 1e-5)
    why = model.explain(padded)
    assert_close(special.softmax(why.prior + why.evidence.sum(axis=1), axis=1), expected, 1e-5)


@both
@pytest.mark.parametrize("seconds", [1e3, 1e5])
def test_auto_shrinkage_keeps_evidence_in_a_small_difference(covariance, seconds):
    random = np.random.default_rng(0)
    labels, start = np.arange(2000) % 2, random.uniform(1.6e9, 1.9e9, 2000)
    end = start + seconds * (random.normal(size=2000) + 4 * labels)
    table = np.column_stack([start, end, random.normal(size=(2000, 5))])
    assert GaussianBayes(covariance).fit(table, labels).score(table, labels) > 0.95


@both
@any_shrinkage
def test_a_column_that_equals_the_label(covariance, shrinkage):
    table = np.column_stack([np.random.default_rng(0).normal(size=150), y])
    assert GaussianBayes(covariance, shrinkage).fit(table, y).score(table, y) == 1


@both
def test_more_columns_than_rows_and_a_class_of_one_row(covariance):
    random = np.random.default_rng(0)
    labels = np.array([2, *[0, 1] * 110])
    wide = random.normal(size=(221, 100)) + labels[:, None]
    model = GaussianBayes(covariance).fit(wide[:21], labels[:21])
    assert model.score(wide[21:], labels[21:]) > 0.95
    assert model.predict(random.normal(size=(1, 100)) + 2) == 2
    assert (
        model.set_params(shrinkage=0).fit(wide[:21], labels[:21]).score(wide[:21], labels[:21]) == 1
    )


@pytest.mark.parametrize("model", [GaussianBayes, NaiveBayes])
def test_the_transform_is_the_transformer(model):
    bent = YeoJohnson().fit_transform(X)
    inside = model(transform="yeo-johnson").fit(X, y)
    assert_close(inside.predict_proba(X), model().fit(bent, y).predict_proba(bent), 1e-7)
    assert_close(inside.predict_proba(np.full((2, 4), [[1e90], [-1e90]])).sum(axis=1), 1)
    with pytest.raises(MinriskError, match="each learnt its own"):
        inside.merge(model(transform="yeo-johnson").fit(X[::2], y[::2]))


@pytest.mark.parametrize("wrong", [{"covariance": "tied"}, {"shrinkage": 2}, {"transform": "log"}])
def test_bad_parameters(wrong):
    with pytest.raises(MinriskError, match=f"{next(iter(wrong))} is .*Give"):
        GaussianBayes(**wrong).fit(X, y)


def test_too_many_columns_are_refused_at_once():
    with pytest.raises(MinriskError, match="over the budget of 256 MB"):
        GaussianBayes().fit(np.zeros((2, 50_000)), [0, 1])
