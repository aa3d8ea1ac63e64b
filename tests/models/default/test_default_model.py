"""The default model, on problems whose best answer is known."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, special, stats
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.utils.class_weight import compute_sample_weight

import minrisk
from minrisk import BayesClassifier
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_labels
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.training.leaks import find_leaks
from tests.support import BASE, BASE_LABELS, assert_close


@pytest.fixture
def random():
    return np.random.default_rng(0)


def held_out(X, y, learnt, **parameters):
    model = BayesClassifier(**parameters).fit(X[:learnt], y[:learnt])
    return model, model.predict_proba(X[learnt:]), y[learnt:]


def test_repeated_columns_do_not_make_it_overconfident(random):
    y = random.integers(2, size=9000)
    x = random.normal(y - 0.5)
    _, proba, truth = held_out(x[:, None] + random.normal(0, 0.01, (9000, 8)), y, 4000)
    assert log_loss(truth, proba) < log_loss(truth, special.expit(x[4000:])) + 0.01


def test_noise_gives_about_the_prior(random):
    X = np.column_stack([random.normal(size=(3000, 15)), random.integers(900, size=3000)])
    y = random.random(3000) < 0.25
    _, proba, truth = held_out(X, y, 1000, kinds={15: "categorical"})
    assert log_loss(truth, proba) < stats.bernoulli.entropy(truth.mean()) + 0.02


def test_the_luckiest_of_many_columns_are_not_believed(random):
    _, proba, truth = held_out(random.normal(size=(2000, 500)), random.random(2000) < 0.5, 300)
    assert log_loss(truth, proba) < np.log(2) + 0.05


@pytest.mark.parametrize(("columns", "levels"), [(10, 100), (300, 4)])
def test_levels_do_not_carry_their_own_labels(random, columns, levels):
    X, y = random.integers(levels, size=(6000, columns)), random.random(6000) < 0.5
    _, proba, truth = held_out(X, y, 3000, kinds="categorical")
    assert log_loss(truth, proba) < np.log(2) + 0.015


def test_a_rule_of_four_parts(random, either_engine):
    X = random.integers(2, size=(3000, 12))
    y = np.where(X[:, 0], X[:, 1] ^ X[:, 2], X[:, 3])
    model, proba, truth = held_out(X, y, 1500, kinds="categorical")
    assert (proba.argmax(axis=1) == truth).all()
    strength = np.abs(model.explain(X).evidence).mean(axis=(0, 2))
    assert strength[:4].sum() > 0.7 * strength.sum()


def test_a_few_patterns_repeated():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    assert (BayesClassifier().fit(X, y).predict_proba(X)[np.arange(100), y] > 0.9).all()


def test_being_missing_is_evidence_only_where_training_shows_it(random):
    y = random.integers(2, size=4000)
    X = random.normal(y[:, None] * [0, 1])
    X[random.random(4000) < np.where(y, 0.6, 0.2), 0] = np.nan
    model = BayesClassifier().fit(X, y)
    assert_close(model.predict_proba([[np.nan, 0.5], [0, 0.5]])[:, 1], [0.75, 1 / 3], 0.07)
    assert_close(model.predict_proba([[0, np.nan]])[0, 1], 1 / 3, 0.07)
    never_missing = BayesClassifier().fit(X[:, 1:], y)
    assert_close(never_missing.predict_proba([[np.nan]])[0], never_missing.class_prior_)


def test_one_positive_in_a_thousand_is_found_and_calibrated(random):
    y = random.random(250_000) < 0.001
    X = random.normal(size=(250_000, 4)) + y[:, None]
    _, proba, truth = held_out(X, y, 120_000)
    best = special.expit(X[120_000:].sum(axis=1) - 2 + special.logit(0.001))
    assert roc_auc_score(truth, proba[:, 1]) > roc_auc_score(truth, best) - 0.015
    assert proba[:, 1].mean() == pytest.approx(y[:120_000].mean(), rel=0.2)


def test_a_hundred_classes(random):
    means, y = random.normal(size=(100, 8)) * 1.5, random.integers(100, size=7000)
    X = random.normal(means[y])
    _, proba, truth = held_out(X, y, 5000)
    best = special.softmax(X[5000:] @ means.T - (means**2).sum(axis=1) / 2, axis=1)
    assert log_loss(truth, proba) < log_loss(truth, best) + 0.25


def test_more_weak_columns_than_rows(random):
    y = random.integers(2, size=1000)
    _, proba, truth = held_out(random.normal(size=(1000, 600)) + 0.2 * y[:, None], y, 500)
    assert (proba.argmax(axis=1) == truth).mean() > 0.9


def test_twenty_rows(random):
    y = np.arange(2020) % 2
    _, proba, truth = held_out(random.normal(size=(2020, 3)) + 2 * y[:, None], y, 20)
    assert (proba.argmax(axis=1) == truth).mean() > stats.norm.cdf(np.sqrt(3)) - 0.06


def test_too_few_rows_to_weigh_fall_back_to_naive_bayes():
    naive = minrisk.NaiveBayes().fit(BASE, BASE_LABELS).predict_proba(BASE)
    with pytest.warns(UserWarning, match="too few to calibrate"):
        assert_close(BayesClassifier().fit(BASE, BASE_LABELS).predict_proba(BASE), naive)


@pytest.mark.parametrize("kinds", [None, "bernoulli"])
def test_sparse_counts(random, kinds, tmp_path):
    y, rates = random.integers(3, size=1500), random.gamma(4, 0.02, (3, 300))
    counts = random.poisson(rates[y])
    X = sparse.csr_array(counts)
    model, proba, truth = held_out(X, y, 1000, kinds=kinds)
    best = special.softmax(counts[1000:] @ np.log(rates).T - rates.sum(axis=1), axis=1)
    assert log_loss(truth, proba) < log_loss(truth, best) + 0.15
    assert_close(model.predict_proba(sparse.csr_array((1, 300)))[0], model.class_prior_)
    model.save(tmp_path / "m")
    explained = minrisk.load(tmp_path / "m").explain(X[1000:])
    assert_close(special.softmax(explained.prior + explained.evidence.sum(axis=1), axis=1), proba)


def test_a_heavy_row_does_not_vouch_for_itself(random):
    X, y = random.normal(size=(3000, 6)), random.random(3000) < 0.2
    for weights in compute_sample_weight("balanced", y[:1000]), np.where(y[:1000], 40, 10):
        model = BayesClassifier().fit(X[:1000], y[:1000], weights)
        assert np.abs(model.predict_proba(X[1000:]) - model.class_prior_).mean() < 0.08


def test_survey_weights_on_a_small_table_are_not_repeats(random):
    X, y = random.normal(size=(2150, 6)), random.random(2150) < 0.5
    model = BayesClassifier().fit(X[:150], y[:150], random.integers(500, 5000, 150))
    assert log_loss(y[150:], model.predict_proba(X[150:])) < np.log(2) + 0.1


@pytest.mark.parametrize("columns", [1, 7])
def test_fractional_weights_on_few_possible_rows(random, columns):
    X = random.normal(size=(6000, 1)) if columns == 1 else random.integers(-1, 2, (6000, columns))
    best = special.expit(2 * X[:, 0])
    y, weights = random.random(6000) < best, random.random(3000)
    proba = BayesClassifier().fit(X[:3000], y[:3000], weights).predict_proba(X[3000:])
    assert log_loss(y[3000:], proba) < log_loss(y[3000:], best[3000:]) + 0.03
    scaled = BayesClassifier().fit(X[:3000], y[:3000], weights * 1024).predict_proba(X[3000:])
    assert_close(scaled, proba, 1e-4)


def test_rows_that_recur_with_both_labels_are_repeats(random):
    products, sold = random.normal(size=(500, 8)), random.integers(500, size=25_000)
    best = special.expit(2 * random.normal(size=500))[sold]
    _, proba, truth = held_out(products[sold], random.random(25_000) < best, 20_000)
    assert log_loss(truth, proba) < log_loss(truth, best[20_000:]) + 0.04


def test_a_number_that_gives_away_one_of_many_classes_is_a_leak(random):
    y = random.integers(40, size=2000)
    table = as_table(np.column_stack([random.normal(size=2000), y]))
    [leak] = find_leaks(table, as_labels(y), ("gaussian", "gaussian"))
    assert (leak.column, leak.accuracy) == (1, pytest.approx(1))


def test_units_and_wild_values(loans):
    X, y = loans[0].assign(zero=0.0), loans[1]
    model = BayesClassifier().fit(X.assign(income=X.income * 1e-9), y)
    assert model.score(X.assign(income=X.income * 1e-9), y) > 0.85
    assert_close(model.predict_proba(X.assign(zero=5e4)), model.predict_proba(X))


def test_late_classes_and_levels_are_learnt_and_a_refit_is_called_for(loans):
    X, y = loans
    model = BayesClassifier().fit(X, y).partial_fit(X[:50], y[:50])
    assert not model.refit_due_
    with pytest.warns(UserWarning, match="planned for 2 of the 3 classes"):
        model.partial_fit(X[:60].assign(housing="castle", duration=90), ["fraud"] * 60)
    assert model.refit_due_
    assert np.mean(model.predict(X[60:].assign(housing="castle", duration=90)) == "fraud") > 0.8
    assert np.mean(model.predict(X[60:]) == "fraud") < 0.1
    with pytest.warns(UserWarning, match="planned on 100 of the 300 rows"):
        BayesClassifier().fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])


def test_the_seed_decides_the_model_and_the_threads_do_not(random, monkeypatch):
    X = random.normal(size=(8000, 10))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] > 0
    proba = BayesClassifier(random_state=1).fit(X, y).predict_proba(X)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_close(BayesClassifier(random_state=1).fit(X[::-1], y[::-1]).predict_proba(X), proba)
    assert np.abs(BayesClassifier(random_state=2).fit(X, y).predict_proba(X) - proba).max() > 0.01


def test_a_first_batch_of_one_class_is_warned_of():
    with pytest.warns(UserWarning, match="or one class"):
        BayesClassifier().partial_fit(np.arange(50.0)[:, None], ["a"] * 50)


def test_a_new_family_needs_only_its_line(monkeypatch):
    monkeypatch.setitem(FAMILIES, "new", FAMILIES["gaussian"])
    X = np.arange(100.0)[:, None]
    assert BayesClassifier("new").fit(X, X[:, 0] > 50).predict([[5], [95]]).tolist() == [
        False,
        True,
    ]


def test_a_rare_class_keeps_its_share(random):
    X = random.integers(200, size=(30_000, 10))
    best = special.expit(random.normal(0, 0.3, (10, 200))[np.arange(10), X].sum(axis=1) - 3)
    model, proba, _ = held_out(X, random.random(30_000) < best, 8000, kinds="categorical")
    assert proba[:, 1].mean() == pytest.approx(model.class_prior_[1], rel=0.06)


@pytest.mark.parametrize("questions", [4, 7])
def test_whole_survey_weights_are_not_so_many_answers(random, questions):
    X = random.choice(list("abc"), (4600, questions))
    y = random.random(4600) < 0.3 + 0.2 * (X[:, 0] == "a")
    model = BayesClassifier().fit(X[:600], y[:600], random.integers(20, 80, 600))
    assert log_loss(y[600:], model.predict_proba(X[600:])) < stats.bernoulli.entropy(y.mean())


def test_a_frequency_table_with_nearly_pure_cells_is_believed(random):
    X = random.integers(3, size=(25_000, 4))
    best = special.expit(random.normal(0, 4, 81))[X @ 3 ** np.arange(4)]
    _, proba, truth = held_out(X, random.random(25_000) < best, 20_000)
    assert log_loss(truth, proba) < log_loss(truth, best[20_000:]) + 0.01


def test_words_do_not_vouch_for_their_own_author(random, either_engine):
    def posts(authors):
        names = [f"w{k}" for k in random.integers(400, size=authors)]
        texts = [f"{name} says {name} again {k}" for name in names for k in range(8)]
        return texts, (random.random(authors) < 0.5).repeat(8)

    model = BayesClassifier("text").fit(*posts(200), groups=np.arange(1600) // 8)
    texts, y = posts(500)
    assert log_loss(y, model.predict_proba(texts)) < np.log(2) + 0.03


def test_groups_are_routed(random):
    X, y = random.normal(size=(100, 3)).repeat(6, axis=0), (random.random(100) < 0.5).repeat(6)
    groups, split = np.arange(600) // 6, GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = BayesClassifier().set_fit_request(groups=True)
        found = cross_validate(
            model, X, y, cv=split, params={"groups": groups}, return_estimator=True
        )
    rows = next(split.split(X, y, groups))[0]
    direct = BayesClassifier().fit(X[rows], y[rows], groups=groups[rows])
    assert_close(found["estimator"][0].predict_proba(X), direct.predict_proba(X))


def test_a_code_that_decides_the_label_is_still_learnt(random):
    codes, X = random.integers(300, size=4000), random.normal(size=(4000, 3))
    y = (random.random(300) < 0.4)[codes]
    _, proba, truth = held_out(np.column_stack([codes, X]), y, 3000)
    assert (proba.argmax(axis=1) == truth).mean() > 0.98


@pytest.mark.parametrize("named", [True, False])
def test_the_order_of_the_columns_changes_nothing(random, named):
    x = random.normal(size=(1500, 5)).round(2)
    y = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + random.normal(0, 0.5, 1500) > 0
    X = pd.DataFrame(x, columns=list("edcba"))
    if named:
        X["shop"], X["note"] = random.choice(list("pqr"), 1500), random.choice(list("st"), 1500)
        for name in "sent", "paid":
            X[name] = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(random.integers(0, 900, 1500), "D")
    tables = [each if named else each.to_numpy() for each in (X, X.iloc[:, ::-1])]
    first, second = (BayesClassifier().fit(each, y).predict_proba(each) for each in tables)
    np.testing.assert_allclose(first, second, atol=1e-12)
