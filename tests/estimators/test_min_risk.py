import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import minrisk
from minrisk import Costs, MinRiskClassifier, MinriskError, NaiveBayes
from tests.support import BASE, BASE_LABELS, assert_close

LOAN_COSTS = Costs({("bad", "good"): 5, ("good", "bad"): 1})


def test_costs_of_five_and_one_move_the_threshold_to_a_sixth(loans):
    X, y = loans
    model = MinRiskClassifier(NaiveBayes(), LOAN_COSTS).fit(X, y)
    refused = model.predict(X) == "bad"
    assert (refused == (model.predict_proba(X)[:, 0] > 1 / 6)).all()
    cost = 5 * np.mean(~refused & (y == "bad")) + np.mean(refused & (y == "good"))
    assert model.score(X, y) == pytest.approx(-cost)


def test_live_priors_around_another_librarys_classifier(loans):
    X, y = loans[0][["duration"]], loans[1]
    model = MinRiskClassifier(GaussianNB(priors=[0.5, 0.5])).fit(X, y).set_params(priors=[0.1, 0.9])
    assert_close(model.predict_proba(X), GaussianNB(priors=[0.1, 0.9]).fit(X, y).predict_proba(X))
    model = MinRiskClassifier(LogisticRegression(), priors=[0.5, 0.5]).fit(X, y)
    shift = np.diff(model.predict_log_proba(X) - model.estimator_.predict_log_proba(X))
    assert_close(shift, np.log(np.sum(y == "bad") / np.sum(y == "good")))


def test_a_search_copes_with_rejections(loans):
    model = MinRiskClassifier(NaiveBayes(), Costs(LOAN_COSTS.amounts, reject=0.3))
    search = GridSearchCV(model, {"estimator__alpha": [0.1, 1]}).fit(*loans)
    assert -0.3 < search.best_score_ < 0
    assert set(search.predict(loans[0])) == {"bad", "good", "undecided"}


def test_the_file_keeps_the_rule_and_it_survives_a_merge(loans, tmp_path):
    X, y = loans
    costs = Costs(LOAN_COSTS.amounts | {("bad", "ask"): 0.4, ("good", "ask"): 0.2}, reject=0.33)
    model = MinRiskClassifier(NaiveBayes(), costs, priors=[0.2, 0.8]).fit(X, y)
    model.save(tmp_path / "m")
    loaded = minrisk.load(tmp_path / "m")
    rebuilt = loaded.empty_copy().partial_fit(X[:99], y[:99])
    rebuilt = rebuilt.merge(loaded.empty_copy().partial_fit(X[99:], y[99:]))
    assert loaded.costs == costs
    assert loaded.predict(X).tolist() == model.predict(X).tolist() == rebuilt.predict(X).tolist()


def test_refusals(tmp_path):
    with pytest.raises(MinriskError, match="gives no probabilities"):
        MinRiskClassifier(LinearSVC()).fit(BASE, BASE_LABELS)
    with pytest.raises(MinriskError, match="'bad', which is no class"):
        MinRiskClassifier(NaiveBayes(), LOAN_COSTS).fit(BASE, BASE_LABELS)
    with pytest.raises(MinriskError, match="cannot hold a GaussianNB"):
        MinRiskClassifier(GaussianNB()).fit(BASE, BASE_LABELS).save(tmp_path / "m")
