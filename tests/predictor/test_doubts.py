"""Doubtful labels, from Python and from the command."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk import MinriskError, MinriskWarning

CHANGED = [7, 60, 111, 150, 222, 280]


def pets(n=300, seed=1):
    """Return cats and dogs, which two measures tell apart, with six changed labels."""
    random = np.random.default_rng(seed)
    is_dog = random.random(n) < 0.5
    kg = (10 + 3.6 * is_dog + random.normal(size=n)).round(2)
    cm = (30 + 3.6 * is_dog + random.normal(size=n)).round(2)
    truth = np.where(is_dog, "dog", "cat")
    is_dog[CHANGED] = ~is_dog[CHANGED]
    return pl.DataFrame({"kg": kg, "cm": cm, "pet": np.where(is_dog, "dog", "cat")}), truth


@pytest.fixture(autouse=True)
def without_notices():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MinriskWarning)
        yield


def test_the_changed_labels_are_listed_with_their_true_class_and_reasons():
    rows, truth = pets()
    found = minrisk.doubtful_labels(rows, "pet", top=6, explain=1)
    assert found.columns == ["row", "label", "suggested", "probability", "reason_1"]
    assert sorted(found["row"] - 1) == CHANGED
    assert found["probability"].is_sorted(descending=True)
    for row, label, suggested, probability, reason in found.rows():
        cells = rows.row(row - 1, named=True)
        assert (label, suggested) == (cells["pet"], truth[row - 1])
        assert probability > 0.5
        assert reason.startswith((f"kg = {cells['kg']:g} ", f"cm = {cells['cm']:g} "))
        assert reason.endswith(f"odds of {suggested}")


@pytest.mark.parametrize("seed", [0, 13])
def test_wrong_labels_that_are_too_few_to_prove_noise_are_still_estimated(seed):
    found = minrisk.doubtful_labels(pets(seed=seed)[0], "pet", explain=0)
    assert len(found) >= len(CHANGED) / 2
    assert set(found["row"] - 1) <= set(CHANGED)


def test_rows_without_a_label_keep_their_numbers_and_pandas_its_index():
    frame = pets()[0].to_pandas().set_axis(range(1000, 1300))
    frame.loc[1000:1004, "pet"] = None
    before = frame.copy()
    found = minrisk.doubtful_labels(frame, "pet", top=6, keep="kg", explain=0)
    assert sorted(found["row"] - 1) == sorted(found.index - 1000) == CHANGED
    assert found["kg"].equals(frame.loc[found.index, "kg"])
    assert frame.equals(before)


def test_a_misspelt_label_is_doubted():
    rows, truth = pets()
    truth = truth.astype(object)
    meant = truth[40]
    truth[40] = "dgo"
    found = minrisk.doubtful_labels(rows.with_columns(pet=pl.Series(list(truth))), "pet", top=1)
    assert found.row(0)[:3] == (41, "dgo", meant)
    assert found["probability"][0] > 0.9


@pytest.mark.parametrize(("column", "group"), [("customer_id", None), ("batch", "batch")])
def test_the_rows_of_a_group_do_not_vouch_for_each_other(column, group):
    rows = pets()[0].with_columns(pl.format("c{}", pl.int_range(300)).alias(column))
    visits = pl.concat([rows.with_columns(visit=visit) for visit in range(2)])
    found = minrisk.doubtful_labels(
        visits, "pet", top=12, group=group, keep=column, explain=0, kinds={"visit": "gaussian"}
    )
    assert set(found[column]) == {f"c{row}" for row in CHANGED}


def test_a_column_that_was_made_from_the_labels_is_named():
    rows = pets()[0].with_columns(food=pl.col("pet") + " food")
    with pytest.warns(MinriskWarning, match="'food' alone .* hides the wrong ones"):
        minrisk.doubtful_labels(rows, "pet")


def test_the_command_estimates_the_total_and_replaces_only_its_own_list(run):
    pets()[0].write_csv("pets.csv")
    before = Path("pets.csv").read_bytes()
    found = run("doubts pets.csv --target pet --json")
    assert found["labelled"] == 300
    assert 5 <= found["estimated"] == len(found["doubts"]) <= 8
    assert not found["may_be_many_more"]
    Path("check.csv").write_text("row,label,suggested,probability,reason_1\n1,a,b,0.5,\n")
    said = run("doubts pets.csv --target pet --top 2 -o check.csv").stderr
    assert f"An estimated {found['estimated']} of the 300 labels are wrong" in said
    assert pl.read_csv("check.csv")["row"].to_list() == [x["row"] for x in found["doubts"][:2]]
    pl.read_csv("check.csv").with_columns(verdict=pl.lit("agreed")).write_csv("check.csv")
    run("doubts pets.csv --target pet -o check.csv", status=2)
    run("doubts pets.csv --target pet -o pets.csv --force", status=2)
    assert Path("pets.csv").read_bytes() == before


def test_labels_that_no_column_explains_are_not_called_wrong(run):
    rows = pets()[0]
    rows.with_columns(pl.col("pet").shuffle(seed=0)).write_csv("pets.csv")
    result = run("doubts pets.csv --target pet")
    found = pl.read_csv(result.stdout.encode())
    assert found.height == 50
    assert found["probability"].max() < 0.1
    assert "the number of wrong labels cannot be told" in result.stderr
    assert "labels are wrong" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"top": 0}, "top is 0"),
        ({"group": "kg", "independent": True}, "shuffles"),
        ({"keep": "label"}, "its own column 'label'"),
        ({}, "40 labelled rows are too few"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(MinriskError, match=message):
        minrisk.doubtful_labels(pets()[0].head(40).with_columns(label=1), "pet", **arguments)


def test_the_spellings_of_a_label_in_a_sample_are_one_class():
    rows, _ = pets()
    random = np.random.default_rng(0)
    spellings = {"dog": ["Y", "yes", "yes."], "cat": ["n", "No", "no"]}
    typed = [random.choice(spellings[pet]) for pet in rows["pet"]]
    sheet = rows.with_columns(pet=pl.Series(typed), minrisk_stratum=1, minrisk_weight=4.0)
    found = minrisk.doubtful_labels(sheet, "pet", top=6, explain=0)
    assert sorted(found["row"] - 1) == CHANGED
    assert set(found["label"]) | set(found["suggested"]) == {"yes", "no"}


def test_check_labels_gives_the_estimate_beside_the_list():
    found = minrisk.check_labels(pets()[0].to_pandas(), "pet", top=6, explain=0)
    assert found.labelled == 300
    assert len(CHANGED) / 2 <= found.estimated <= 2 * len(CHANGED)
    assert sorted(found.doubts.index) == CHANGED
    assert f"{found.estimated} of the 300 labels are wrong" in str(found)
