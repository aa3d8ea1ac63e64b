from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from minrisk.models.fitting import stream_split
from tests.support import FRESH, fresh_probabilities, sorted_rows

ROWS = sorted_rows(3000)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_streaming_counts_every_row_and_changes_no_prediction(run, streamed, monkeypatch, name):
    # As in a truly large file, the test rows are added to the tested model.
    monkeypatch.setattr(stream_split, "reservoir_capacity", lambda table: 1000)
    ROWS.to_csv(name, index=False) if name.endswith("csv") else ROWS.to_parquet(name)
    run(f"train {name} --target y --model qda -o held")
    whole = run(f"predict held {name} --keep y --explain 1").stdout
    streamed()
    result = run(f"train {name} --target y --model qda -o streamed --json")
    assert (result["rows"], result["fitted_rows"], result["test"]["method"]) == (
        3000,
        3000,
        "holdout",
    )
    assert fresh_probabilities("streamed") == pytest.approx(fresh_probabilities("held"), abs=1e-9)
    run(f"predict held {name} --keep y --explain 1 -o out.parquet")
    Path("whole.csv").write_text(whole)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_csv("whole.csv"))


def test_a_sorted_file_trains_as_well_as_a_shuffled_one(run, streamed):
    ROWS.to_csv("sorted.csv", index=False)
    ROWS.sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)
    run("train shuffled.csv --target y")
    streamed()
    run("train sorted.csv --target y")
    truth = FRESH["y"].to_numpy()[:, None] == np.array(["a", "b", "c"])
    ours, theirs = (
        -np.log(fresh_probabilities(f"{m}.minrisk")[truth]).mean() for m in ("sorted", "shuffled")
    )
    assert ours < theirs + 0.01


def test_a_large_file_with_few_labels_gives_the_model_of_those_rows(run, streamed):
    labelled = ROWS[::10]
    labelled.to_csv("labelled.csv", index=False)
    ROWS.assign(y=labelled["y"]).to_csv("all.csv", index=False)
    run("train labelled.csv --target y --independent")
    streamed()
    run("train all.csv --target y --independent")
    expected = fresh_probabilities("labelled.minrisk")
    assert fresh_probabilities("all.minrisk") == pytest.approx(expected, abs=1e-9)


def test_a_promise_keeps_its_rows_apart_and_ends_with_an_update(run, streamed):
    ROWS.to_csv("rows.csv", index=False)
    streamed()
    result = run(
        "train rows.csv --target y --positive b --min-recall 0.9 -o m --json",
        "--kind",
        "gappy",
        "gaussian",
    )
    assert result["fitted_rows"] + result["test"]["rows"] == 3000
    assert "is withdrawn" in run("update m rows.csv --accept-repeats").stderr
    assert run("inspect m --json")["cutoff"] == result["cutoff"] | {"promise": None}


@pytest.mark.parametrize("count", [2, 3, 20])
def test_a_class_too_rare_for_the_test_rows_is_tested_at_its_true_share(
    run, streamed, monkeypatch, count
):
    rows = ROWS.assign(y=np.where(ROWS.index % (3000 // count) == 7, "rare", "usual"))
    rows.to_csv("rows.csv", index=False)
    streamed()
    monkeypatch.setattr(stream_split, "_MOST_TEST_ROWS", 0)
    monkeypatch.setattr(stream_split, "_FEWEST_TEST_ROWS", 30)
    result = run("train rows.csv --target y --model naive -o m --json")
    assert result["fitted_rows"] == 3000
    assert 10 < result["test"]["rows"] < 60
    assert sum(result["test"]["confusion"][0]) == pytest.approx(count * 30 / 3000, abs=1e-5)
