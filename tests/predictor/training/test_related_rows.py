"""Groups, times, weights and a test table: what the figures stand for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import log_loss, roc_auc_score

import minrisk
from minrisk import MinriskError, train

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
BEST_AUC = norm.cdf(1 / np.sqrt(2))


def panel(customers=300, months=9, seed=0):
    """Each customer keeps its traits and its label. Only `usage` tells."""
    random = np.random.default_rng(seed)
    left = random.random(customers) < 0.35
    rows = pd.DataFrame(random.normal(size=(customers, 4)).round(3), columns=list("abcd"))
    rows = rows.assign(usage=random.normal(left * 1.0).round(3), left=left)
    rows = rows.assign(who=[f"P{seed}-{k}" for k in range(customers)])
    rows = rows.loc[rows.index.repeat(months)].reset_index(drop=True)
    return rows.assign(calls=random.poisson(20, len(rows)), step=rows.index % months)


def drifting(count=3000):
    """`x` tells less each month, until it tells nothing."""
    random = np.random.default_rng(0)
    month, y = np.sort(random.integers(1, 13, count)), random.random(count) < 0.4
    x = random.normal(y * 2.4 * (1 - month / 12))
    return pd.DataFrame({"day": [f"2024-{m:02}-15" for m in month], "x": x.round(3), "y": y})


def codes(predictor):
    return {each.code: each.columns for each in predictor.notices}


@pytest.fixture(params=["held", "streamed"])
def either_way(request, streamed):
    if request.param == "streamed":
        streamed()


@pytest.mark.parametrize("flags", ["--group who", "--time step", "--group who --time step"])
def test_a_promise_is_of_a_model_without_the_tested_groups_and_times(run, either_way, flags):
    panel().to_csv("f.csv", index=False)
    result = run(f"train f.csv --target left --model naive --min-recall 0.5 {flags} --json")
    learnt, tested = run("inspect f.minrisk --json")["rows"], result["test"]["rows"]
    assert learnt == result["fitted_rows"]
    # Each of the 300 customers has the steps 0 to 8, and a third of each kind is tested.
    learnt_steps, tested_steps = (6, 3) if "time" in flags else (9, 9)
    customers = learnt / learnt_steps, tested / tested_steps
    assert customers == ((200, 100) if "group" in flags else (300, 300))
    assert "time" not in flags or result["test"]["periods"][0]["start"] == "6"
    assert ("assuming that later rows" in result["cutoff"]["promise"]) == ("time" in flags)
    assert ("new groups" in result["test"]["stands_for"]) == ("group" in flags)


def test_groups_give_the_figures_of_new_customers(either_way):
    predictor, new = train(panel(800, 5), "left", group="who"), panel(3000, 1, seed=1)
    p, auc = predictor.predict(new.drop(columns="who"))["p_True"], predictor.evaluation.auc
    assert auc.low < roc_auc_score(new.left, p) < auc.high
    assert roc_auc_score(new.left, p) > BEST_AUC - 0.04
    assert auc.high - auc.low > 0.06  # 800 customers, where 4,000 rows would give 0.03
    assert "near-copies" not in codes(predictor)


@pytest.mark.parametrize(
    ("change", "code", "column"),
    [
        (lambda rows: rows, "repeated-entity", "who"),
        (
            lambda rows: rows.assign(who=rows.who.str[1:].str.replace("-", "9").astype(int)),
            "repeated-entity",
            "who",
        ),
        (lambda rows: rows.drop(columns="who"), "near-copies", None),
    ],
)
def test_repeated_customers_are_noticed_unasked(change, code, column):
    predictor = train(change(panel()), "left", min_recall=0.5)
    assert column in (None, codes(predictor)[code][0])
    assert ", on new " in predictor.describe()["cutoff"]["promise"]
    new = change(panel(1500, 1, seed=1))
    assert log_loss(new.left, predictor.predict(new)["p_True"]) < log_loss(new.left, [0.35] * 1500)


def test_a_column_that_is_left_out_is_noticed_too(run):
    panel().to_csv("f.csv", index=False)
    done = run("train f.csv --target left --kind who ignore --report r.html")
    assert "--independent" in done.stderr
    assert done.stdout.splitlines()[1].startswith("Tested on new groups (column who)")
    assert "Tested on new groups (column who)" in Path("r.html").read_text("utf-8")


def test_the_real_recordings(data):
    path = data / "files" / "parkinsons.csv"
    shuffled, grouped = train(path, "status", independent=True), train(path, "status")
    assert codes(grouped)["repeated-entity"] == ("subject",)
    assert grouped.evaluation.auc.value < shuffled.evaluation.auc.low


def test_unrelated_rows_get_no_caveat():
    assert not codes(train(panel(2000, 1).drop(columns=["who", "step"]), "left"))


@pytest.mark.parametrize("spelt", [lambda day: day, lambda day: day.str[:7]])
def test_decay_shows_period_by_period(either_way, spelt):
    rows = drifting()
    predictor = train(rows.assign(day=spelt(rows.day)), "y", model="naive", time="day")
    starts = [period.start[:7] for period in predictor.periods]
    assert starts == ["2024-09", "2024-10", "2024-11", "2024-12"]
    for period, month in zip(predictor.periods, range(9, 13)):
        truth = norm.cdf(2.4 * (1 - month / 12) / np.sqrt(2))
        assert period.evaluation.auc.value == pytest.approx(truth, abs=0.09)
    assert "Period by period" in predictor.to_html()
    assert predictor.describe()["rows"] == len(rows)


def test_decay_is_noticed_unasked():
    rows = drifting()
    rows["x"] = np.where(rows.day > "2024-09", rows.y * -2 + rows.x, rows.x)
    assert codes(train(rows, "y"))["later-rows-worse"] == ("day",)


def test_a_test_table_tests_the_saved_model(run, either_way):
    panel().to_csv("past.csv", index=False)
    (new := panel(200, 3, seed=1)).to_parquet("new.parquet")
    test = run("train past.csv --target left --test new.parquet --group who --json")["test"]
    p = minrisk.Predictor.load("past.minrisk").predict(new)["p_True"]
    assert test["auc"]["value"] == pytest.approx(roc_auc_score(new.left, p))
    assert (test["rows"], test["groups"]) == (600, 200)
    assert (
        "--test table"
        in run("train past.csv --target left --test past.csv --group who", status=2).stderr
    )


def test_survey_weights(run, either_way):
    rows = (
        panel(3000, 1).assign(w=lambda t: np.where(t.left, 200, 50)).drop(columns=["who", "step"])
    )
    rows.to_csv("f.csv", index=False)
    test = run("train f.csv --target left --weight w --model naive --json")["test"]
    assert test["accuracy"]["high"] - test["accuracy"]["low"] > 2 * 1.96 * 0.4 / np.sqrt(
        test["rows"]
    )
    share = rows.w[rows.left].sum() / rows.w.sum()
    run("update f.minrisk f.csv --accept-repeats")
    assert run("inspect f.minrisk --json")["priors"][1] == pytest.approx(share)


def test_a_frame_and_its_file_stream_alike(streamed, tmp_path):
    (rows := drifting()).to_csv(tmp_path / "f.csv", index=False)
    streamed()
    ours, theirs = (
        train(data, "y", model="naive").evaluation for data in (rows, tmp_path / "f.csv")
    )
    assert ours.counts == theirs.counts


def test_noise_is_called_no_better_than_the_prior():
    rows = panel(600, 1).drop(columns=["who", "usage"])
    for model in "auto", "naive":
        assert "no-better-than-prior" in codes(train(rows, "left", model=model))


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"who": lambda t: t.index % 3}, {"group": "who"}, "group.* too few|only one class"),
        ({"who": lambda t: t.who.mask(t.index == 7)}, {"group": "who"}, "'who' .* 1 row.* gap"),
        ({"step": "soon"}, {"time": "step"}, "'step' .* cannot be read, such as 'soon'"),
        ({"step": lambda t: t.step.mask(t.index > 9)}, {"time": "step"}, "empty or cannot"),
        ({"step": 3}, {"time": "step"}, "same time"),
        ({"calls": lambda t: t.calls - 20}, {"weight": "calls"}, "never negative"),
        ({}, {"group": "left"}, "its own"),
        ({}, {"group": "who", "kinds": {"who": "text"}}, "not a feature"),
        ({}, {"test": panel(50).drop(columns="usage")}, "lacks 1 column.*'usage'"),
        ({}, {"test": panel(50), "time": "step"}, "no later than training"),
    ],
)
def test_refusals(either_way, change, arguments, message):
    with pytest.raises(MinriskError, match=message):
        train(panel(60).assign(**change), "left", model="naive", **arguments)


def test_too_many_levels_for_so_many_classes_are_refused():
    rows = np.arange(80_000)
    X = pd.DataFrame({"part": np.char.add("p", (rows // 2).astype(str))})
    for model in minrisk.NaiveBayes(), minrisk.BayesClassifier():
        with pytest.raises(MinriskError, match="levels or words in 1,000 classes.*budget"):
            model.fit(X, rows % 1000)


@pytest.mark.parametrize("form", ["%m.%Y", "%G-W%V"])
def test_german_months_and_weeks_go_by_the_calendar(tmp_path, form, either_way):
    rows = drifting(1200)
    days = pd.date_range("2023-01-01", periods=24, freq="MS")[np.arange(1200) // 50]
    rows.assign(day=days.strftime(form)).to_csv(tmp_path / "rows.csv", index=False)
    periods = minrisk.train(tmp_path / "rows.csv", "y", time="day", model="naive").periods
    assert "2024-04-29" <= periods[0].start <= "2024-05-01"
    assert "2024-11-25" <= periods[-1].end <= "2024-12-01"


def test_months_that_go_worse_are_noticed():
    rows = drifting().rename(columns={"day": "month"})
    rows["x"] = np.where(rows.month > "2024-09", rows.y * -2 + rows.x, rows.x)
    assert "later-rows-worse" in codes(minrisk.train(rows.assign(month=rows["month"].str[:7]), "y"))


def test_a_test_table_of_the_same_customers_is_noticed():
    rows = panel(200, 12).rename(columns={"who": "customer_id"})
    predictor = minrisk.train(rows[::2], "left", test=rows[1::2], model="naive")
    assert codes(predictor)["repeated-entity"] == ("customer_id",)


def test_a_test_table_must_be_other_and_later_rows():
    rows = drifting(300).assign(day="2024-01-01")
    with pytest.raises(minrisk.MinriskError, match="is the training table"):
        minrisk.train(rows, "y", test=rows)
    with pytest.raises(minrisk.MinriskError, match="no later than"):
        minrisk.train(rows[:200], "y", test=rows[200:], time="day")


@pytest.mark.parametrize("seed", range(4))
def test_five_groups_are_enough_whatever_the_seed(seed, either_way):
    rows = drifting(600).assign(who=np.arange(600) % 5)
    options = {"group": "who", "time": "day", "model": "naive", "seed": seed}
    assert minrisk.train(rows, "y", **options).evaluation.to_dict()["groups"] == 2
    with pytest.raises(minrisk.MinriskError, match="only 4 group"):
        minrisk.train(rows[rows["who"] < 4], "y", **options)


def test_weights_make_no_leak_of_noise():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"z": random.normal(size=900), "y": random.random(900) < 0.4})
    rows["w"] = random.integers(20, 80, 900) * (random.random(900) < 0.4)
    assert "leak" not in codes(minrisk.train(rows, "y", weight="w", model="naive"))
