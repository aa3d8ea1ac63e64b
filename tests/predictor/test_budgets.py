"""Costs from columns, budgets and segments, through whole jobs."""

from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minrisk
from minrisk import Costs, MinriskError
from minrisk.predictor.predicting.shortlist import ExpectedYield

CALLS = {("yes", "call"): "10 + 0.5*value", ("no", "call"): 10, ("yes", "wait"): "value"}
CALLS["no", "wait"] = 0


def customers(n, seed=0):
    random = np.random.default_rng(seed)
    usage = random.normal(size=n)
    left = np.where(random.normal(size=n) > 1 + usage, "yes", "no")
    columns = {"usage": usage.round(3), "value": random.uniform(0, 300, n).round(2)}
    return pl.DataFrame(columns | {"region": random.choice(["N", "S"], n), "left": left})


@pytest.fixture(scope="module")
def predictor():
    return minrisk.train(customers(600), "left", model="naive", costs=Costs(CALLS, reject=60))


@given(st.integers(1, 1000), st.integers(1, 80), st.sampled_from(["call", "wait", "undecided"]))
def test_a_budget_is_that_of_brute_force(predictor, seed, top, action):
    rows = customers(60, seed).with_row_index("id")
    p, value = predictor.predict(rows)["p_yes"].to_numpy(), rows["value"].to_numpy()
    risks = {"call": 10 + p * value / 2, "wait": p * value, "undecided": np.full(60, 60.0)}
    own = risks.pop(action)
    gains = np.minimum(*risks.values()) - own
    found = predictor.predict(rows, keep="id", only=action, top=top)
    assert found["gain"].to_numpy() == pytest.approx(np.sort(gains)[::-1][:top])
    assert found["gain"].to_numpy() == pytest.approx(gains[found["id"]])


def test_a_budget_over_many_parts(predictor, run, streamed):
    predictor.save("m")
    (rows := customers(5000, 1)).write_csv("new.csv")
    whole = predictor.predict(rows, keep="usage", explain=1, only="call", top=40)
    streamed()
    said = run("predict m new.csv --keep usage --explain 1 --only call --top 40 -o out.xlsx").stderr
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["E"]][1:] == pytest.approx(whole["gain"].to_list())
    assert [cell.value for cell in sheet["F"]][1:] == whole["reason_1"].to_list()
    assert f"{whole['p_yes'].sum():.0f} of the class 'yes'" in said
    assert f"save {whole['gain'].sum():,.0f}" in said
    assert (sheet["D2"].number_format, sheet["E2"].number_format) == ("0.0%", "#,##0.00")
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:F41")


def test_without_costs_an_error_costs_one_and_the_positive_class_is_remembered(tmp_path):
    rows = customers(300).with_columns(pl.col("left").replace({"yes": "gone", "no": "here"}))
    minrisk.train(rows, "left", model="naive", positive="gone").save(tmp_path / "m")
    found = minrisk.Predictor.load(tmp_path / "m").predict(rows, top=5)
    assert found["gain"].to_numpy() == pytest.approx(2 * found["p_gone"].to_numpy() - 1)
    with pytest.raises(MinriskError, match="needs an action"):
        minrisk.train(rows, "left", model="naive").predict(rows, top=5)


def test_reasons_speak_for_the_action(predictor):
    called = predictor.predict(customers(600), keep="usage", explain=1, only="call")
    unlikely = called.filter(pl.col("p_yes").is_between(0.35, 0.5))
    assert len(unlikely) > 10
    assert unlikely["reason_1"].str.ends_with("odds of yes").all()


@pytest.mark.parametrize("in_parts", [False, True])
def test_train_gives_money_and_segments(run, streamed, in_parts):
    rows = customers(3000)
    rows.write_csv("past.csv")
    Path("costs.csv").write_text("true;call;wait\nyes;10 + 0,5*Value;value\nno;10;0\n")
    if in_parts:
        streamed()
    line = "train past.csv --target left --model naive --costs costs.csv --by region"
    test = run(line + " --test", write(customers(900, 1)), "--json")["test"]
    new = minrisk.Predictor.load("past.minrisk").predict(
        customers(900, 1), ["value", "left", "region"]
    )
    lost = (new["left"] == "yes") * new["value"]
    paid = np.where(new["prediction"] == "call", 10 + lost / 2, lost)
    assert test["cost"]["value"] == pytest.approx(paid.mean())
    assert test["segments"][0]["cost"]["value"] == pytest.approx(paid[new["region"] == "N"].mean())
    said = run(line).stdout
    assert "it saves" in "".join(said.splitlines()[:6])
    assert "undefined" not in said
    assert "Coverage" not in said
    new.write_csv("results.csv")
    judged = "evaluate results.csv --truth left --costs costs.csv --by region --json"
    for given_ in "--predicted prediction", "--score p_yes", "--score p_yes --best cost":
        assert run(f"{judged} {given_}")["classifiers"][0]["cost"]["value"] == pytest.approx(
            paid.mean()
        )


def write(rows):
    rows.write_csv("other.csv")
    return "other.csv"


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize("cell", [None, "n/a", "lots"])
def test_a_gap_in_an_amount_names_its_row(predictor, run, streamed, in_parts, cell):
    rows = customers(3000).cast(str)
    rows[2500, "value"], rows[7, "left"], rows[7, "value"] = cell, None, "0"
    predictor.save("m")
    if in_parts:
        streamed()
    for line in "train --target left --cost yes no value", "predict -o out.csv m":
        assert "row 2,501" in run(line, write(rows), status=2).stderr
    assert not Path("out.csv").exists()


def test_an_ignored_column_still_gives_its_costs():
    rows = customers(300)
    model = minrisk.train(rows, "left", model="naive", costs=CALLS, kinds={"value": "ignore"})
    assert model.predict(rows.with_columns(value=0))["prediction"].unique().to_list() == ["wait"]
    with pytest.raises(MinriskError, match="'value', which the table lacks"):
        model.predict(rows.drop("value"))


def test_many_classes(run):
    random = np.random.default_rng(0)
    code = np.arange(1500) % 25
    write(pl.DataFrame({"x": code + random.normal(size=1500), "y": [f"c{k}" for k in code]}))
    said = run("train other.csv --target y --model naive").stdout
    assert "Top-3 accuracy" in said
    assert "most often taken for" in said
    model = minrisk.Predictor.load("other.minrisk")
    every, few = model.predict("other.csv"), model.predict("other.csv", likeliest=2)
    assert few.columns == ["prediction", "class_1", "probability_1", "class_2", "probability_2"]
    assert few["probability_2"].to_list() == np.sort(every[:, 1:].to_numpy())[:, -2].tolist()
    assert all(every[i, f"p_{few['class_2'][i]}"] == few["probability_2"][i] for i in range(50))


def test_a_list_without_a_kept_column_says_how_to_identify_its_rows(predictor, run):
    predictor.save("m")
    customers(50, 1).write_csv("new.csv")
    for options in "--only call", "--top 3 --only call", "--borderline 3":
        assert "add --keep" in run(f"predict m new.csv {options}").stderr
    for options in "", "--only call --keep usage":
        assert "add --keep" not in run(f"predict m new.csv {options}").stderr


@pytest.mark.parametrize(
    ("chances", "ending"),
    [
        ([0.8], "should avoid about 0.6 errors."),
        ([0.3], "should add about 0.4 errors. Another action is better for every listed row."),
        ([1, 0.4], "better for the last row. The rest of the list should avoid about 1 error."),
    ],
)
def test_a_short_list_is_described_in_whole_sentences(chances, ending):
    gains = 2 * np.array(chances) - 1
    expected = ExpectedYield(
        action="no",
        rows=len(chances),
        class_rows={"no": sum(chances)},
        saving=gains.sum(),
        is_money=False,
        losing_rows=(gains < 0).sum(),
        best_saving=gains[gains > 0].sum(),
    )
    assert f"expected counts are {sum(chances)} of the class 'no'" in str(expected)
    assert str(expected).endswith(ending)
    assert "1 rows" not in str(expected)


def test_train_names_the_types_and_says_why_a_promise_leaves_rows_out(run):
    customers(900).write_csv("past.csv")
    command = "train past.csv --target left --model naive --independent"
    promised = " ".join(run(f"{command} --min-recall 0.5 --positive yes").stdout.split())
    assert "Their types: number (usage, value), category (region)." in promised
    assert "held back to test the promise" in promised
    assert "held back" not in run(command).stdout
