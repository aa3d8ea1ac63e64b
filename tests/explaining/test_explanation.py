"""There is one explanation of a model, whichever way it is asked for."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import minrisk
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


@pytest.fixture(scope="module")
def passengers():
    """A table like the Titanic's: the columns depend on each other, and act together."""
    random = np.random.default_rng(0)
    n = 900
    deck = random.choice([1, 2, 3], n, p=[0.25, 0.2, 0.55])
    is_woman = random.random(n) < 0.35
    age = np.clip(random.normal(45 - 7 * deck, 13), 1, 80).round()
    siblings = random.poisson(np.where(age < 15, 1.8, 0.35))
    log_odds = np.where(is_woman, np.where(deck < 3, 3, 0), -0.6 * deck)
    log_odds += np.where((age < 13) & (siblings < 3), 2.5, 0)
    columns = {
        "deck": deck,
        "sex": np.where(is_woman, "female", "male"),
        "age": np.where(random.random(n) < 0.2, np.nan, age),
        "siblings": siblings,
        "fare": random.lognormal(5 - deck + 0.2 * siblings, 0.4).round(1),
        "port": np.where(random.random(n) < 0.6 / deck, "C", "S"),
        "fate": np.where(log_odds + random.logistic(size=n) > 0, "lived", "died"),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module", params=["auto", "naive"])
def any_model(request, passengers, tmp_path_factory):
    """The path of a trained model."""
    path = tmp_path_factory.mktemp("models") / "m.minrisk"
    minrisk.train(passengers, "fate", model=request.param).save(path)
    return path


only_default = pytest.mark.parametrize("any_model", ["auto"], indirect=True)


@only_default
def test_the_default_model_explains_by_its_shapley_values(any_model, passengers):
    X = passengers.drop(columns="fate")
    explained = minrisk.load(any_model).explain(X).to_frame("lived")
    shapley = minrisk.Predictor.load(any_model).contributions(X, "lived")
    assert (shapley[list(X)] != 0).any().sum() >= 4
    assert not (explained[list(X)] * shapley[list(X)] < 0).any(axis=None)
    assert_close(explained, shapley)


@only_default
def test_a_reason_has_the_direction_and_size_of_the_explanation(any_model, passengers):
    X = passengers.drop(columns="fate").head(100)
    explained = minrisk.load(any_model).explain(X).to_frame("lived")
    reasons = minrisk.Predictor.load(any_model).predict(X, explain=3).filter(like="reason_")
    stated = reasons.stack().dropna()
    assert len(stated) > 200
    for (row, _), reason in stated.items():
        found = re.fullmatch(r"(\w+) .*: ([\d.]+) times the odds of (\w+)", reason)
        column, factor, winner = found.groups()
        evidence = explained.loc[row, column]
        assert winner == ("lived" if evidence > 0 else "died")
        assert float(factor) == pytest.approx(np.exp(abs(evidence)), rel=0.05)


def test_three_classes_have_the_shapley_values_of_each_pair(passengers, tmp_path):
    X = passengers.drop(columns="deck")
    model = minrisk.BayesClassifier().fit(X, passengers["deck"])
    model.save(tmp_path / "m")
    explanation = model.explain(X.head(40))
    shapley = minrisk.Predictor.load(tmp_path / "m").contributions(X.head(40), 3, against=2)
    assert_close(explanation.to_frame(3, against=2), shapley, 1e-4)
    posterior = special.softmax(explanation.prior + explanation.evidence.sum(axis=1), axis=1)
    assert_close(posterior, model.predict_proba(X.head(40)))


def test_a_textbook_model_explains_by_its_log_likelihoods(passengers):
    X, y = passengers[["fare", "siblings"]], passengers["fate"]
    explanation = minrisk.NaiveBayes("gaussian").fit(X, y).explain(X)
    prior, evidence = explanation.log_odds("lived", against="died")
    lived, died = (
        stats.norm(own.mean(), own.std(ddof=0)).logpdf(X)
        for own in (X[y == "lived"], X[y == "died"])
    )
    assert_close(evidence, lived - died, 1e-5)
    assert prior == pytest.approx(special.logit((y == "lived").mean()))


def test_the_terminal_the_page_and_the_effects_have_one_ranking(any_model, run):
    importance = minrisk.Predictor.load(any_model).effects().importance
    columns = run(f"inspect {any_model} --json")["columns"]
    assert [(each["name"], each["evidence"]) for each in columns] == list(importance.items())
    terminal = run(f"inspect {any_model} --report m.html").stdout
    names = "|".join(importance)
    assert re.findall(rf"^  ({names}) ", terminal, re.M) == list(importance)
    page = Path("m.html").read_text(encoding="utf-8")
    assert re.findall(rf"<h3>({names})</h3>", page) == list(importance)


def test_an_explanation_as_a_frame_and_a_waterfall(loans):
    X, y = loans
    model = minrisk.NaiveBayes().fit(X, y)
    explained, p = model.explain(X[5:9]), model.predict_proba(X[5:9])
    frame = explained.to_frame("bad")
    assert list(frame.index) == [5, 6, 7, 8]
    assert_close(frame.sum(axis=1), np.log(p[:, 0] / p[:, 1]))
    ax = explained.plot(2, "bad")
    assert_close(sorted(bar.get_width() for bar in ax.patches), sorted(frame.iloc[2, :-1]))
    assert len(explained.plot().patches) == X.shape[1]
