from pathlib import Path

import numpy as np
import pytest

import minrisk
from minrisk.data.reading import first_pass
from tests.support import fresh_probabilities, sorted_rows

ROWS = sorted_rows(3000)


def test_a_long_file_gives_each_notice_once(run, streamed):
    rows = ROWS.astype({"size": object}).rename_axis("row")
    rows.loc[::50, "size"], rows.loc[2990:, "y"], rows.loc[5:7, "y"] = "oops", "C ", None
    rows.to_csv("rows.csv")
    streamed()
    notes = run("train rows.csv --target y --model naive").stderr
    assert [
        notes.count(part) for part in ("'oops'", "'C' as 'c'", "3 row(s)", "'row' is left")
    ] == [1] * 4


def test_update_and_merge_give_the_model_of_all_rows(run):
    ROWS.to_csv("all.csv", index=False)
    ROWS[:2500].to_csv("old.csv", index=False)
    ROWS[2500:].assign(y=lambda f: f["y"].replace("b", "B")).iloc[:, ::-1].to_csv(
        "new.csv", sep=";"
    )
    for name in "all", "old":
        run(f"train {name}.csv --target y --model naive --cost b a 5")
    assert "New classes: 'c'" in run("update old.minrisk new.csv -o updated").stderr
    run("update old.minrisk new.csv --empty-copy -o shard")
    assert run("merge old.minrisk shard -o merged --json")["rows"] == 3000
    for name in "updated", "merged":
        assert fresh_probabilities(name) == pytest.approx(fresh_probabilities("all.minrisk"))
        assert minrisk.load(name).costs == minrisk.load("all.minrisk").costs


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("merge a a -o out", "count twice"),
        ("merge a b -o out", "--empty-copy"),
        ("merge a b -o a", "also an input"),
        ("update a rows.csv --empty-copy", "Give -o"),
        ("update a rows.csv --target size", "like a measurement"),
    ],
)
def test_refusals_change_nothing(run, line, cause):
    ROWS[::10].to_csv("rows.csv", index=False)
    run("train rows.csv --target y -o a --model tan")
    run("train rows.csv --target y -o b --model naive")
    before = Path("a").read_bytes()
    assert cause in run(line, status=2).stderr
    assert (Path("a").read_bytes(), Path("out").exists()) == (before, False)


@pytest.mark.parametrize("gap", ["", "NA", None])
def test_a_nearly_empty_column_gets_the_kind_of_its_values(run, streamed, monkeypatch, gap):
    rows = ROWS.assign(rare=None, amount=np.nan)
    rows.loc[2992:, "rare"] = ["u", "v"] * 4
    rows.loc[2900:, "amount"] = np.arange(100) * 23
    name = "rows.parquet" if gap is None else "rows.csv"
    rows.to_parquet(name) if gap is None else rows.to_csv(name, index=False, na_rep=gap)
    streamed()
    monkeypatch.setattr(first_pass, "_SAMPLED_ROWS", 30)
    read = run(f"train {name} --target y --model naive --json")["columns"]
    assert [column["kind"] for column in read[-2:]] == ["categorical", "gaussian"]


def test_labels_that_look_alike_are_named_in_a_streamed_file(run, streamed):
    ROWS.assign(y=ROWS["y"].replace({"a": ">50K", "b": ">50K."})).to_csv("rows.csv", index=False)
    streamed()
    assert "both '>50K' and '>50K.'" in run("train rows.csv --target y --model naive").stderr


@pytest.mark.parametrize(
    ("option", "status", "said"),
    [
        ("--prior a 0.5 --prior b 0.5", 2, "priors give them no share"),
        ("--costs own.csv", 2, "costs do not cover"),
        ("--costs plain.csv", 0, "no action 'c'"),
    ],
)
def test_a_new_class_that_the_rule_lacks_is_named(run, option, status, said):
    ROWS[ROWS["y"] != "c"][::10].to_csv("old.csv", index=False)
    ROWS[1::10].to_csv("new.csv", index=False)
    Path("own.csv").write_text("y,go,stop\na,0,1\nb,5,0\n")
    Path("plain.csv").write_text("y,a,b\na,0,1\nb,5,0\n")
    run(f"train old.csv --target y --model naive -o m {option}")
    assert said in run("update m new.csv", status=status).stderr


def test_a_model_of_booleans_takes_no_number_as_a_class(run):
    minrisk.NaiveBayes().fit(ROWS[["size"]], ROWS["y"] == "a").save("m")
    ROWS[:30].assign(y=2).to_csv("new.csv", index=False)
    assert "are booleans" in run("update m new.csv --target y", status=2).stderr
