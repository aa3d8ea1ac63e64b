"""Rows that a model has seen, and columns that give the label away, back no figure or promise."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import minrisk
from minrisk import MinriskError
from tests.predictor.design.test_find_design import codes, customers, dated, plain, train

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def answers(rows, seed):
    """So few rows are possible that most of them recur by chance."""
    return plain(rows, seed).with_columns(pl.col(*"abcde").round().clip(-1, 1))


@pytest.mark.parametrize("is_streamed", [False, True])
def test_training_rows_are_left_out_of_a_test_table(streamed, is_streamed):
    if is_streamed:
        streamed()
    past, new = plain(600), plain(300, 1)
    predictor = train(past, test=pl.concat([past[:120], new]))
    assert "120 row(s)" in str(*(n for n in predictor.notices if n.code == "seen-test-rows"))
    true = roc_auc_score(new["y"], predictor.predict(new)["p_True"])
    assert predictor.evaluation.auc.value == pytest.approx(true)


@pytest.mark.parametrize("make", [plain, answers])
def test_the_training_rows_in_another_order_are_refused(make):
    with pytest.raises(MinriskError, match="600 of the 600 rows .* are training rows"):
        train(make(600, 0), test=make(600, 0).reverse())


def test_the_command_refuses_its_training_file(run):
    plain(100).write_csv("f.csv")
    assert "is the training table" in run("train f.csv --target y --test ./f.csv", status=2).stderr


def test_rows_that_are_equal_by_chance_are_tested():
    assert train(answers(1000, 0), test=answers(400, 1)).evaluation.to_dict()["rows"] == 400


def test_a_few_known_customers_are_left_out_of_a_test_table():
    past = customers(100, 4)
    known = past[:30].with_columns(pl.col("spend") + 1)
    predictor = train(past, test=pl.concat([known, customers(50, 2, seed=3)]))
    assert predictor.evaluation.to_dict()["groups"] == 50
    assert "all of new customers" in repr(predictor)


def test_a_test_table_that_is_easier_than_new_rows_backs_no_promise():
    rows = customers(200, 4)
    with pytest.raises(MinriskError, match="customers that were learnt"):
        train(rows[:600], test=rows[600:], min_recall=0.5)
    with pytest.raises(MinriskError, match="Nothing shows"):
        train(rows[:600], test=rows[600:].drop("customer_id"), min_recall=0.5)
    with pytest.raises(MinriskError, match="not later"):
        train(dated(2000), test=dated(500, seed=1), min_recall=0.5)
    later = train(dated(2000, turn=1), test=dated(2000, 1.01, 1.1, 1, 1), min_recall=0.5)
    assert "Tested on the later rows" in repr(later)


@pytest.mark.parametrize("make", [plain, answers])
def test_monitor_states_no_figure_for_the_training_rows(run, make):
    make(800, 0).write_csv("f.csv")
    make(800, 0).reverse().write_parquet("again.parquet")
    make(800, 1).write_csv("new.csv")
    run("train f.csv --target y --model naive --min-recall 0.5")
    seen, new = (run("monitor f.minrisk --json", name) for name in ("again.parquet", "new.csv"))
    assert seen["expected"]["accuracy"]["value"] is seen["observed"]["auc"]["value"] is None
    assert seen["promise"]["status"] == "unchecked"
    assert new["observed"]["auc"]["value"] > 0.6
    assert "Observed now" not in run("monitor f.minrisk f.csv").stdout.split("class mix")[0]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_list_of_training_rows_is_given_no_expected_gain(run, streamed, is_streamed):
    if is_streamed:
        streamed()
    plain(2000).write_csv("f.csv")
    pl.concat([plain(2000)[:500], plain(500, 1)]).drop("y").write_csv("partly.csv")
    plain(2000, 1).write_csv("new.csv")
    run("train f.csv --target y --model naive")
    said = run("predict f.minrisk partly.csv --top 20").stderr
    assert ("trained on" in said, "expected counts" in said) == (True, False)
    assert "expected counts" in run("predict f.minrisk new.csv --top 20").stderr


def test_with_labels_the_class_mix_is_the_observed_one():
    new = plain(500, 1).with_columns(y=pl.int_range(500) < 50)
    found = train(plain(800)).monitor(new)
    assert [each["live"] for each in found.to_dict()["class_mix"]] == [0.9, 0.1]
    assert "--prior" not in repr(found)


def with_status(table):
    return table.with_columns(status=pl.when("y").then(pl.lit("closed")).otherwise(pl.lit("open")))


def test_a_promise_waits_until_the_user_has_said_whether_a_column_leaks(run):
    with_status(plain(900)).write_csv("f.csv")
    line = "train f.csv --target y --model naive --min-recall 0.6"
    refusal = run(line, status=2).stderr
    assert "--kind 'status' ignore" in refusal
    assert "--kind 'status' categorical" in refusal
    assert run(line + " --kind status ignore --json")["test"]["auc"]["value"] < 0.85
    assert run(line + " --kind status categorical --json")["test"]["auc"]["value"] == 1


def test_the_headline_has_the_figures_with_and_without_a_leak(run):
    with_status(plain(600)).write_csv("f.csv")
    honest = train(plain(600)).evaluation.auc
    said = " ".join(run("train f.csv --target y --model naive").stdout.split())
    assert "With 'status', which may be a leak, the accuracy is 1.000" in said
    assert f"and the AUC is {honest}." in said.split("Without it")[1]


def test_one_word_among_many_gives_the_label_away():
    random, table = np.random.default_rng(0), plain(400)
    filler = ["".join(random.choice(list("aeinrst"), 5)) for _ in range(1500)]
    notes = [" ".join(random.choice(filler, 40)) + " refunded" * y for y in table["y"]]
    noted = table.with_columns(note=pl.Series(notes))
    assert codes(train(noted))["leak"] == ("note",)
    assert "leak" not in codes(train(noted.select("note", "y")))


def test_a_customers_traits_are_no_leak():
    assert "leak" not in codes(train(customers(40, 12)))


def test_a_model_file_holds_no_hash_that_is_long_enough_to_give_a_row_away(tmp_path):
    train(plain(1000)).save(tmp_path / "m")
    fingerprint = minrisk.Predictor.load(tmp_path / "m").baseline.fingerprint
    assert max(fingerprint.hashes) < 32 * 1000


def test_a_test_table_that_was_split_off_after_oversampling_is_refused():
    table = plain(1500, intercept=-2.5)
    table = pl.concat([table, *[table.filter("y")] * 4]).sample(fraction=1, shuffle=True, seed=0)
    with pytest.raises(MinriskError, match="before any oversampling"):
        train(table[500:], test=table[:500])


def test_a_leak_beside_coarse_columns_does_not_make_a_new_test_table_look_seen():
    def with_leak(rows, seed):
        noise = np.random.default_rng(seed + 9).normal(0, 0.05, rows)
        return answers(rows, seed).with_columns(refund=pl.col("y") + pl.Series(noise))

    predictor = train(with_leak(1000, 0), test=with_leak(400, 1))
    assert predictor.evaluation.to_dict()["rows"] == 400
