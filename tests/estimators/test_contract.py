"""What every classifier promises."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import special
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import minrisk
from minrisk import (
    BayesClassifier,
    GaussianBayes,
    MinRiskClassifier,
    MinriskError,
    NaiveBayes,
    TreeAugmentedBayes,
    YeoJohnson,
)
from tests.support import BASE, BASE_LABELS, assert_close

MODELS = [
    BayesClassifier(),
    NaiveBayes(),
    NaiveBayes(kinds={0: "kernel"}, transform="yeo-johnson"),
    TreeAugmentedBayes(),
    GaussianBayes(),
    GaussianBayes("shared", transform="yeo-johnson"),
]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [*MODELS, YeoJohnson(), MinRiskClassifier(NaiveBayes())], ids=repr
)
def test_scikit_learns_checks(estimator):
    estimator_checks.check_estimator(estimator)
    estimator_checks.check_dataframe_column_names_consistency("minrisk", estimator)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_every_frame_library_gives_the_same_model(model, loans, convert):
    X, y = loans
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_close(model.fit(convert(X), pl.Series(y)).predict_proba(convert(X)), expected)
    assert_close(model.fit(X.to_numpy().tolist(), list(y)).predict_proba(X.to_numpy()), expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_pipelines_and_searches(model, loans, convert):
    X, y = convert(loans[0]), loans[1]
    assert cross_val_score(make_pipeline(model), X, y, cv=3).mean() > 0.8
    search = GridSearchCV(model, {"priors": [None, [0.999, 0.001]]}, cv=3).fit(X, y)
    assert search.best_params_ == {"priors": None}


def test_large_jobs_give_what_small_ones_do(model, loans, monkeypatch):
    X, y = loans
    small = clone(model).fit(X, y).predict_proba(X)
    monkeypatch.setattr("minrisk.base.runtime.engine.LARGE_JOB", 0)
    monkeypatch.setattr("minrisk.data.tables.table.MOST_BATCH_ROWS", 41)
    threaded = model.fit(X, y).predict_proba(X)
    assert_close(threaded, small, 1e-5)  # term weights are learnt in single precision
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_close(model.fit(X, y).predict_proba(X), threaded, 0)


def test_weights_equal_repeated_rows_in_any_order(model, loans):
    X, y = loans
    random = np.random.default_rng(1)
    weights = random.integers(4, size=len(y))
    rows = random.permutation(np.repeat(np.arange(len(y)), weights))
    repeated = clone(model).fit(X.iloc[rows], y[rows])
    assert_close(model.fit(X, y, weights).predict_proba(X), repeated.predict_proba(X), 1e-7)


def test_shards_under_one_plan_equal_one_fit(model, loans):
    X, y = loans
    whole = model.fit(X, y)
    parts = np.array_split(np.lexsort((X.housing.fillna(""), y))[::-1], [1, 40, 220])
    shards = [whole.empty_copy().partial_fit(X.iloc[rows], y[rows]) for rows in parts]
    merged = shards[2].merge(shards[0]).merge(shards[3].partial_fit(X.iloc[parts[1]], y[parts[1]]))
    assert_close(merged.predict_proba(X), whole.predict_proba(X), 1e-7)


def test_a_first_batch_may_be_one_row(model, loans):
    X, y = loans
    model.partial_fit(X[1:2], y[1:2])
    assert_close(model.predict_proba(X[:2]), [[1], [1]])
    model.partial_fit(X[2:], y[2:])
    assert model.class_count_.sum() == 299
    assert model.score(X, y) > 0.7


def test_evidence_adds_up_to_the_log_odds(model, loans, either_engine):
    X, y = loans
    explanation, logs = model.fit(X, y).explain(X), model.predict_log_proba(X)
    prior, evidence = explanation.log_odds("bad", against="good")
    assert explanation.columns == tuple(X.columns)
    assert_close(prior + evidence.sum(axis=1), logs[:, 0] - logs[:, 1])
    assert_close(special.log_softmax(explanation.prior + explanation.evidence.sum(1), 1), logs)


def test_live_priors_follow_bayes_rule(model, loans):
    X, y = loans
    odds = model.fit(X, y).predict_proba(X) / model.class_prior_ * [0.05, 0.95]
    live = model.predict_proba(X, priors={"good": 0.95, "bad": 0.05})
    assert_close(live, odds / odds.sum(axis=1, keepdims=True))
    assert_close(model.set_params(priors=[0.05, 0.95]).fit(X, y).predict_proba(X), live)


def test_a_saved_or_pickled_model_predicts_the_same_and_learns_on(model, loans, tmp_path):
    X, y = loans
    model.fit(X[:200], y[:200]).save(tmp_path / "m")
    copies = minrisk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))
    before = model.predict_proba(X)
    after = model.partial_fit(X[200:], y[200:]).predict_proba(X)
    for copy in copies:
        assert type(copy) is type(model)
        assert_close(copy.predict_proba(X), before, 1e-12)
        assert_close(copy.partial_fit(X[200:], y[200:]).predict_proba(X), after, 1e-12)


def test_a_constant_column_gives_the_prior(model):
    model.fit(np.full((4, 1), 5.0), [0, 1, 1, 1])
    assert_close(model.predict_proba([[5.0]]), [[0.25, 0.75]], 0.03)


def test_an_unseen_category_is_skipped(model, loans):
    X, y = loans
    model.set_params(kinds={"duration": "ignore", "income": "ignore"}).fit(X, y)
    if isinstance(model, minrisk.BayesClassifier):  # Its evidence is measured from typical rows.
        model.set_params(kinds=None).fit(X[["housing"]], y)
        assert_close(
            model.predict_proba(X[["housing"]].assign(housing="castle"))[0], model.class_prior_
        )
        return
    explanation = model.explain(X.assign(housing="castle"))
    assert_close(explanation.evidence[:, explanation.columns.index("housing")], 0)


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (BASE, [1, 1, 1, 1], None, "only one class, 1"),
        (np.empty((0, 2)), [], None, "empty"),
        ([], [], None, "empty"),
        ([[0.0], [np.inf]], [0, 1], None, "Column 0 holds an infinite value"),
        ([[0.0], [1e300]], [0, 1], None, "too large"),
        (BASE, BASE_LABELS, [1, -2, 1, 1], "negative: -2 in row 2"),
        (BASE, BASE_LABELS, [1, np.nan, 1, 1], "missing or infinite"),
        (BASE, [0, 1], None, "4 rows but 2 labels"),
        (BASE, ["a", None, "b", "b"], None, "1 row.s. have no label"),
        (BASE, ["a", 1, "b", "b"], None, "mix text and numbers"),
        ([[1, 2], [3]], [0, 1], None, "differ in length"),
    ],
)
def test_bad_training_input(model, X, y, weights, message):
    with pytest.raises(MinriskError, match=message):
        model.fit(X, y, weights)


def test_bad_prediction_input(model, loans):
    X, y = loans
    model.fit(X, y)
    with pytest.raises(MinriskError, match="now missing:\n- income"):
        model.predict(X.drop(columns="income"))
    with pytest.raises(MinriskError, match="'income' holds an infinite"):
        model.predict(X.assign(income=-np.inf))


def test_a_refused_batch_or_merge_changes_nothing(model, loans):
    X, y = loans
    before = model.fit(X, y).predict_proba(X)
    with pytest.raises(MinriskError, match="infinite"):
        model.partial_fit(X.assign(income=np.inf), y)
    with pytest.raises(MinriskError, match="'duration' is .* in one, categorical in the other"):
        model.merge(clone(model).set_params(kinds={"duration": "categorical"}).fit(X, y))
    with pytest.raises(MinriskError, match="has changed since the first batch"):
        model.set_params(kinds="categorical").partial_fit(X, y)
    assert_close(model.predict_proba(X), before, 0)
