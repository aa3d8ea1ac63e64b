"""What scikit-learn's users expect beyond its own checks."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_validate
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import minrisk
from minrisk import Costs, GaussianBayes, MinRiskClassifier, MinriskError, NaiveBayes
from tests.support import assert_close

LIVE = {"bad": 0.05, "good": 0.95}
X, Y = minrisk.Problem.named("waveform").sample(300)


def test_the_estimates_are_those_of_the_peers():
    ours, peer = NaiveBayes().fit(X, Y), GaussianNB(var_smoothing=0).fit(X, Y)
    assert_close([ours.theta_, ours.var_], [peer.theta_, peer.var_])
    ours, peer = GaussianBayes("shared", 0).fit(X, Y), LinearDiscriminantAnalysis("lsqr").fit(X, Y)
    assert_close(ours.means_, peer.means_)
    assert_close(ours.covariance_, peer.covariance_)
    assert_close(GaussianBayes("full", 0).fit(X, Y).var_, NaiveBayes().fit(X, Y).var_)
    levels = (X > 0.5) + (X > 1.5) * 1
    ours, peer = NaiveBayes("categorical").fit(levels, Y), CategoricalNB().fit(levels, Y)
    assert_close(np.hstack(ours.feature_log_prob_), np.hstack(peer.feature_log_prob_))
    for kind, peer in ("multinomial", MultinomialNB()), ("bernoulli", BernoulliNB()):
        ours = NaiveBayes(kind).fit(levels, Y)
        assert_close(np.hstack(ours.feature_log_prob_), peer.fit(levels, Y).feature_log_prob_)


def test_text_that_no_file_can_hold_still_copies():
    model = deepcopy(NaiveBayes().fit([["a\udc80"], ["b"]], [0, 1]))
    assert model.predict([["a\udc80"]]).tolist() == [0]


def test_rows_of_several_types():
    model = NaiveBayes().fit(X, Y)
    assert_close(
        model.predict_proba([X[0], list(X[1]), pd.Series(X[2])]), model.predict_proba(X[:3])
    )


@pytest.mark.parametrize("form", [list, pd.Series, pl.Series, np.array, lambda notes: notes])
def test_texts_are_one_column(loans, form):
    notes, y = loans[0]["note"], loans[1]
    expected = NaiveBayes().fit(notes.to_frame(), y).predict_proba(notes.to_frame())
    assert_close(NaiveBayes().fit(form(notes), y).predict_proba(form(notes)), expected)


def test_a_refit_forgets_the_old_file(run, loans, loans_csv):
    loans_csv.to_csv("loans.csv", index=False)
    run("train loans.csv --target outcome --model naive --missing 20")
    minrisk.load("loans.minrisk").fit(*loans).save("refitted")
    NaiveBayes().fit(*loans).save("fresh")
    assert run("inspect refitted --json")["target"] is None
    assert run("predict refitted loans.csv").stdout == run("predict fresh loans.csv").stdout


@pytest.mark.parametrize("costs", [None, Costs(), {("bad", "good"): 5}])
@pytest.mark.parametrize(("outer", "inner"), [(None, None), (LIVE, None), (None, LIVE)])
def test_the_score_survives_saving(loans, tmp_path, costs, outer, inner):
    model = MinRiskClassifier(NaiveBayes(priors=inner), costs, outer).fit(*loans)
    model.save(tmp_path / "m")
    assert type(loaded := minrisk.load(tmp_path / "m")) is MinRiskClassifier
    assert loaded.score(*loans) == model.score(*loans)


@pytest.mark.parametrize(
    "rule", [{"costs": Costs.from_matrix(np.eye(2), list(LIVE), ["a", "b"])}, {"priors": LIVE}]
)
def test_a_batch_that_the_rule_does_not_cover_changes_nothing(loans, rule):
    model = MinRiskClassifier(NaiveBayes(), **rule).fit(*loans)
    with pytest.raises(MinriskError, match="late"):
        model.partial_fit(loans[0][:5], ["late"] * 5)
    assert model.estimator_.class_count_.sum() == 300


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(make_pipeline(model), {}),
        lambda model: make_pipeline(GridSearchCV(model, {})),
        lambda model: FixedThresholdClassifier(model),
        lambda model: MinRiskClassifier(NaiveBayes(), priors=LIVE),
    ],
)
def test_priors_shift_once_through_any_wrapper(loans, wrap):
    inner = NaiveBayes(priors=LIVE)
    found = MinRiskClassifier(wrap(inner), priors=LIVE).fit(*loans).predict_proba(loans[0])
    assert_close(found, inner.fit(*loans).predict_proba(loans[0]))


@pytest.mark.parametrize(
    ("inner", "outer", "name"),
    [(True, None, "sample_weight"), ("mass", None, "mass"), (None, True, "sample_weight")],
)
def test_weights_are_routed(inner, outer, name):
    with sklearn.config_context(enable_metadata_routing=True):
        model = MinRiskClassifier(LogisticRegression().set_fit_request(sample_weight=inner))
        model.set_fit_request(sample_weight=outer).set_score_request(sample_weight=False)
        weights = {name: np.where(Y[0] == Y, 1, 1e-9)}
        fitted = cross_validate(model, X, Y, cv=2, params=weights, return_estimator=True)
    assert set(fitted["estimator"][0].predict(X)) == {Y[0]}


def test_figures_format_like_numbers():
    e = minrisk.evaluate([0, 1, 1, 0], predicted=[0, 1, 1, 1])
    assert (f"{e.precision:.1%}", round(e.precision, 2), f"{e.recall}") == (
        "66.7%",
        0.67,
        str(e.recall),
    )
    assert f"{minrisk.Problem.named('led7').bayes_error():.2f}" == "0.26"
