"""Python and the commands are one product."""

import datetime as dt
import pickle
import subprocess
import sys
import warnings
from decimal import Decimal
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import minrisk
from minrisk import MinriskError, MinriskWarning, Predictor, train
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

FORMS = {
    "path": lambda frame: "loans.csv",
    "pandas": lambda frame: frame,
    "pandas of objects": lambda frame: frame.astype(object),
    "pandas with nullable types": lambda frame: frame.convert_dtypes(),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "dicts": lambda frame: frame.to_dict("records"),
    "dict of lists": lambda frame: frame.to_dict("list"),
}


@pytest.fixture
def frame(loans_csv):
    return loans_csv.reset_index()


def assert_same_training(run, data, flags, **arguments):
    said = run(f"train loans.csv --target outcome {flags} -o theirs.minrisk --json")
    predictor = train(data, "outcome", **arguments)
    figures = msgspec.json.decode(msgspec.json.encode(predictor.evaluation.to_dict()))
    scope = {key: said["test"][key] for key in ("method", "caveats", "stands_for")}
    assert figures | scope == said["test"]
    predictor.save("ours.minrisk")
    lists = [
        run(f"predict {name}.minrisk loans.csv --explain 2").stdout for name in ("ours", "theirs")
    ]
    assert lists[0] == lists[1]


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_data_gives_the_commands_result(run, frame, form):
    data = FORMS[form](frame)
    assert_same_training(
        run, data, "--model tan --cost bad good 5", model="tan", costs={("bad", "good"): 5}
    )
    run("predict theirs.minrisk loans.csv --only bad -o out.parquet")
    found = Predictor.load("theirs.minrisk").predict(data, only="bad")
    library = {"pandas": pd.DataFrame, "arrow": pa.Table}.get(form.split()[0], pl.DataFrame)
    assert isinstance(found, library)
    assert_frame_equal(pl.DataFrame(found), pl.read_parquet("out.parquet"))


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--seed 3 --positive bad --beta 2", {"seed": 3, "positive": "bad", "beta": 2.0}),
        ("--positive BAD --min-recall 0.7", {"positive": "BAD", "min_recall": 0.7}),
        ("--prior bad 0.1 --prior good 0.9", {"priors": {"bad": 0.1, "good": 0.9}}),
        ("--kind note ignore --missing 20", {"kinds": {"note": "ignore"}, "missing": 20}),
        ("--reject-cost 0.2", {"costs": minrisk.Costs(reject=0.2)}),
        ("--model qda --transform yeo-johnson", {"model": "qda", "transform": "yeo-johnson"}),
    ],
)
def test_each_option_gives_the_commands_file(run, frame, flags, arguments):
    assert_same_training(run, "loans.csv", flags, **arguments)
    assert Path("ours.minrisk").read_bytes() == Path("theirs.minrisk").read_bytes()


def test_rows_in_memory_are_read_by_the_rules_of_training(tmp_path):
    lines = [
        f"{k % 7},5;{13 + k % 9}/02/2024;{-999 * (k % 5 == 0) + k % 3};{k % 7 > 3}"
        for k in range(60)
    ]
    (tmp_path / "f.csv").write_text("\n".join(["price;day;n;y", *lines]))
    predictor = train(tmp_path / "f.csv", "y", model="naive", missing="-999")
    typed = predictor.predict({"price": Decimal("3.5"), "day": dt.date(2024, 3, 1), "n": None})
    for day in "01/03/2024", np.datetime64("2024-03-01T00", "ns"), pd.Timestamp("2024-03-01"):
        assert_frame_equal(predictor.predict([{"N": -999, "Day": day, "price": "3,500"}]), typed)


def test_pandas_keeps_its_index_its_types_and_its_empty_rows(frame):
    predictor = train(frame, "outcome", model="naive")
    frame = frame.astype({"housing": "category"}).set_index(frame.index * 2 + 5)
    calls = predictor.predict(frame, keep=["housing", "row"], only="bad")
    pd.testing.assert_frame_equal(
        calls[["housing", "row"]], frame.loc[calls.index, ["housing", "row"]]
    )
    empty = predictor.predict(frame[:3].where(frame.row == 0))
    assert_close(empty["p_bad"].iloc[1:], (frame.outcome == "bad").mean())


def test_updating_and_merging_are_the_commands(run, frame):
    first = train("loans.csv", "outcome", model="naive", positive="bad", min_recall=0.7)
    first.save("first.minrisk")
    run("update first.minrisk loans.csv --accept-repeats -o theirs.minrisk")
    with pytest.warns(MinriskWarning, match="withdrawn"):
        updated = first.update("loans.csv", accept_repeats=True)
    updated.save("ours.minrisk")
    assert Path("ours.minrisk").read_bytes() == Path("theirs.minrisk").read_bytes()
    merged = first.merge(first.update(frame, empty_copy=True), accept_repeats=True)
    assert_frame_equal(merged.predict("loans.csv"), updated.predict("loans.csv"))
    assert (updated.evaluation, merged.describe()["cutoff"]["promise"]) == (None, None)


def test_a_file_is_not_merged_with_itself_by_either_route(run, frame):
    train(frame, "outcome", model="naive").save("m")
    with pytest.raises(MinriskError, match="Model 2 has rows that Model 1 has counted"):
        Predictor.load("m").merge(Predictor.load("m"))
    assert "Model 2 has rows that Model 1 has counted" in run("merge m m -o o", status=2).stderr
    assert "two or more" in run("merge m -o o", status=2).stderr
    assert not Path("o").exists()


def test_several_predictors_merge_at_once_and_refusals_name_their_files(run, frame):
    first = train(frame[:100], "outcome", model="naive")
    first.update(frame[100:200], empty_copy=True).save("second")
    first.update(frame[200:], empty_copy=True).save("third")
    first.update(frame[200:], empty_copy=True).save("again")
    second, third, again = map(Predictor.load, ["second", "third", "again"])
    counts = frame.outcome.value_counts().sort_index().tolist()
    assert first.merge(second, third).describe()["class_rows"] == counts
    with pytest.raises(MinriskError, match="again has rows that third has counted"):
        first.merge(third, again)


def test_batches_add_up_to_the_prediction(run, frame, streamed):
    predictor = train(frame, "outcome", model="naive")
    whole = predictor.predict("loans.csv", keep="row", explain=1)
    streamed()
    batches = list(predictor.predict_batches("loans.csv", keep="row", explain=1))
    assert len(batches) > 1
    assert_frame_equal(pl.concat(batches), whole)


def test_the_export_and_the_headroom_are_the_commands(run, frame):
    predictor = train(frame.drop(columns="note"), "outcome", model="naive")
    predictor.save("m")
    predictor.export("ours.sql", database="sqlite", table="loans", keep="row")
    run("export m -o theirs.sql --database sqlite --table loans --keep row")
    assert Path("ours.sql").read_text() == Path("theirs.sql").read_text()
    with pytest.raises(MinriskError, match="Give database and table"):
        predictor.export("bare.sql")
    found = minrisk.estimate_bayes_error("loans.csv", "outcome", kinds={"note": "ignore"})
    assert run("headroom loans.csv --target outcome --kind note ignore --json") == vars(found)
    assert found.rows == len(frame)


def test_a_command_prints_a_notice_and_python_warns_of_it_afterwards(run, frame):
    with warnings.catch_warnings(action="error", category=MinriskWarning):
        assert "Note: Column 'row'" in run("train loans.csv --target outcome --model naive").stderr
    with pytest.warns(MinriskWarning, match="Column 'row'") as caught:
        train("loans.csv", "outcome", model="naive")
    assert caught[0].filename == __file__


def test_updates_at_once_lose_no_rows(run, frame):
    run("train loans.csv --target outcome --model naive")
    line = [sys.executable, "-m", "minrisk", "update", "loans.minrisk", "loans.csv"]
    line += ["--accept-repeats"]
    assert [job.wait() for job in [subprocess.Popen(line) for _ in range(3)]] == [0] * 3
    assert Predictor.load("loans.minrisk").describe()["rows"] == 4 * len(frame)


def test_it_shows_itself_briefly_and_pickles(frame):
    predictor = train(frame.rename(columns={"outcome": "<b>"}), "<b>", model="naive")
    for shown in repr(predictor), predictor._repr_html_():
        assert "of the decisions are right" in shown
        assert len(shown) < 2000
    assert "<b>" not in predictor._repr_html_() + predictor.to_html().partition("<h1")[2][:99]
    copy = pickle.loads(pickle.dumps(predictor))
    assert copy.predict(frame).equals(predictor.predict(frame))
    assert "naive model of 300 rows" in repr(copy)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "nave"}, "Did you mean 'naive'"),
        ({"beta": 2, "costs": {("bad", "good"): 5}}, "beta and costs each set"),
        ({"min_precision": 0.5}, "min_precision needs a positive class.* with positive"),
        ({"min_recall": 90}, "min_recall is 90"),
        ({"separator": ";"}, "frame, which has no separator"),
        ({"data": np.zeros((3, 2))}, "not a table with named columns"),
        ({"data": []}, "is empty"),
    ],
)
def test_refusals_name_arguments(frame, arguments, message):
    with pytest.raises(MinriskError, match=message):
        train(**{"data": frame, "target": "outcome"} | arguments)


@pytest.mark.parametrize(
    ("given", "meant"),
    [("min_precison", "min_precision"), ("random_state", "seed"), ("encodng", "encoding")],
)
def test_an_unknown_argument_is_refused_with_the_nearest_one(frame, given, meant):
    with pytest.raises(TypeError, match=f"train has no argument '{given}'. Did you mean '{meant}'"):
        train(frame, "outcome", **{given: 0.5})


@pytest.mark.parametrize("form", [pd.Series, np.asarray, list])
def test_labels_in_place_of_a_target_are_refused_with_the_remedy(frame, form):
    with pytest.raises(MinriskError, match="Put the labels into the table"):
        train(frame.drop(columns="outcome"), form(frame["outcome"]))


def test_odd_frames():
    days = pd.to_datetime(np.arange(60) % 9, unit="D")
    frame = pd.DataFrame({0: pd.Categorical(days), 1: days - days[0], 2: days.day > 4})
    predictor = train(frame, 2, model="tan", kinds={1: "gaussian"})
    predictor = predictor.update(frame, target=2, accept_repeats=True)
    expected = predictor.predict(frame, keep=0, explain=2)
    assert expected["reason_1"].notna().all()
    for form in frame.to_dict(), frame.to_dict("records"), frame.astype({0: days.dtype}):
        assert_close(predictor.predict(form)["p_True"], expected["p_True"])
    rows = [{0: None, 1: None, "id": each} for each in (1.5, 2**60 + 1)]
    assert predictor.predict(rows, keep="id")["id"].to_list() == ["1.5", str(2**60 + 1)]
    with pytest.raises(MinriskError, match="holds a list"):
        predictor.predict({0: None, 1: [1, 2]})


@pytest.mark.parametrize(
    "name", ["predict", "predict_proba", "predict_batches", "show_work", "monitor", "update"]
)
def test_each_method_names_a_misspelt_argument(name):
    rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
    with warnings.catch_warnings(action="ignore"):
        method = getattr(minrisk.train(rows, "y", model="naive"), name)
    with pytest.raises(TypeError, match=f"{name} has no argument 'seperator'.*'separator'"):
        list(method(rows, seperator=";"))
