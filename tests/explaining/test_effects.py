import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_selection import SelectFromModel

import minrisk
from minrisk import MinriskError
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


@pytest.fixture(scope="module")
def known():
    """The log-odds are 2 x, 3 for a gap, 1.5 for a Saturday, 2 if a and b agree, 2 for 'late'."""
    random, n = np.random.default_rng(0), 6000
    x, gap, (a, b) = (
        random.uniform(-1, 1, n),
        random.random(n) < 0.1,
        random.choice(["p", "q"], (2, n)),
    )
    day = pd.Series(pd.Timestamp(2020, 1, 1) + pd.to_timedelta(random.integers(0, 900, n), "D"))
    words = random.choice([f"word{k}" for k in range(30)] + ["late"], (n, 8))
    log_odds = np.where(gap, 3, 2 * x) + 1.5 * (day.dt.day_of_week == 5) + 2 * (a == b)
    y = log_odds + 2 * (words == "late").any(axis=1) + random.logistic(size=n) > 2
    columns = {"x": np.where(gap, np.nan, x), "a": a, "b": b, "day": day, "noise": random.random(n)}
    return minrisk.train(
        pd.DataFrame(columns | {"note": list(map(" ".join, words)), "y": y}),
        "y",
        kinds={"note": "text"},
    )


def test_effects_are_those_that_made_the_rows(known):
    effects = known.effects()
    x, weekday = effects.columns["x"], effects.columns["day, weekday"]
    assert np.polyfit(x.values, x.log_odds[:, 1], 1)[0] == pytest.approx(2, abs=0.35)
    assert x.gap[1] - x.log_odds[:, 1].mean() == pytest.approx(3, abs=0.6)
    assert x.gap_share == pytest.approx(0.1, abs=0.01)
    assert weekday.labels[weekday.log_odds[:, 1].argmax()] == "Saturday"
    assert list(effects.importance)[::5] == ["x", "noise"]
    assert set(effects.pairs[0].names) == {"a", "b"}
    assert effects.words["note"][True][0][0] == "late"
    assert effects.to_frame().filter(column="x", value="(missing)")["log_odds"][1] == x.gap[1]


def test_effects_plot_themselves(known):
    effects = known.effects()
    for name in None, "x", "a", "day", "note":
        assert effects.plot(name).has_data()
    with pytest.raises(MinriskError, match="Did you mean 'noise'"):
        effects.plot("nose")


def test_of_many_levels_the_strongest_are_drawn():
    random = np.random.default_rng(0)
    state = random.choice(40, 4000, p=np.arange(80, 40, -1) / np.arange(41, 81).sum())
    y = random.random(4000) < np.where(state > 36, 0.7, 0.15)
    rows = {"state": [f"state{k}" for k in state], "y": y}
    ax = minrisk.train(rows, "y", model="naive").effects().plot("state")
    drawn = [label.get_text().split()[0] for label in ax.get_yticklabels()]
    assert set(drawn[:3]) == {"state37", "state38", "state39"}


def test_a_linear_model_has_a_line_and_no_pair():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(400, 2)), np.arange(400) % 2
    rows = pl.DataFrame({"u": x[:, 0] + y, "v": x[:, 1] + x[:, 0], "y": y})
    predictor = minrisk.train(rows, "y", model="lda")
    effects, p = predictor.effects(), predictor.predict({"u": [0.0, 1.0], "v": [0.0, 0.0]})
    slope = np.diff(np.log(p["p_1"] / p["p_0"]))[0]
    u = effects.columns["u"]
    assert_close(np.diff(u.log_odds[:, 1]) / np.diff(u.values), slope)
    assert not effects.pairs


@pytest.mark.parametrize("kind", [minrisk.BayesClassifier, minrisk.NaiveBayes])
def test_importances_select_features(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 5))
    model = kind().fit(X, X[:, 3] + random.normal(0, 0.5, 500) > 0)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert SelectFromModel(model, prefit=True).get_support(indices=True).tolist() == [3]


def test_the_days_between_two_dates_have_the_effect_and_no_season():
    random = np.random.default_rng(0)
    start, stay = random.integers(0, 900, 3000), random.integers(0, 60, 3000)
    dates = {
        k: pd.Timestamp(2020, 1, 1) + pd.to_timedelta(v, "D")
        for k, v in (("a", start), ("b", start + stay))
    }
    rows = pd.DataFrame(dates | {"y": 4 * (stay > 30) + random.logistic(size=3000) > 2})
    swings = {
        name: np.ptp(e.log_odds[:, 1])
        for name, e in minrisk.train(rows, "y").effects().columns.items()
    }
    assert swings.pop(next(name for name in swings if "days since" in name)) > 3
    assert max(swing for name, swing in swings.items() if ", " in name) < 0.5


def test_a_middle_class_peaks_in_the_middle():
    x = np.random.default_rng(0).normal(np.arange(300) % 3 * 3, [0.2, 1, 1] * 100)
    effect = (
        minrisk.train({"x": x, "y": np.arange(300) % 3}, "y", model="naive").effects().columns["x"]
    )
    assert 0.5 < effect.values[effect.log_odds[:, 1].argmax()] < 3.5
