"""`minrisk sample`, and the commands that take its sheet once it is filled in."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import minrisk

EVALUATE = "evaluate todo.csv --truth label --score p_spam"


@pytest.fixture
def scored(tmp_path):
    random = np.random.default_rng(0)
    is_spam = random.random(5000) < 0.05
    x = random.normal(size=5000) + 2.5 * is_spam
    table = pl.DataFrame(
        {
            "code": [f"{row:05}" for row in range(5000)],
            "x": x,
            "p_spam": expit(2.5 * x - 6),
            "truth": np.where(is_spam, "spam", "ham"),
        }
    )
    table.write_csv(tmp_path / "scored.csv")
    return table


@pytest.fixture
def sheet(scored, run):
    """The sample, with its first 150 rows labelled, which is also in todo.csv."""
    run("sample scored.csv --score p_spam --rows 200 -o todo.csv")
    blank = pl.read_csv("todo.csv", schema_overrides={"code": pl.String})
    assert blank["label"].null_count() == 200
    filled = blank.with_columns(label=pl.when(pl.int_range(200) < 150).then("truth"))
    filled.write_csv("todo.csv")
    return filled


def figures(run, line):
    return run(f"{line} --json")["classifiers"][0]


def test_the_commands_give_pythons_figures(scored, sheet, run):
    picked = minrisk.sample_to_label(scored, score="p_spam", rows=150)
    assert sheet["code"][:150].equals(picked["code"])
    expected = minrisk.evaluate(picked["truth"], picked["p_spam"], data=picked)
    found = figures(run, EVALUATE)
    assert (found["rows"], found["sample"]["unlabelled"]) == (5000, 50)
    assert found["recall"] == pytest.approx(expected.recall.to_dict())
    assert found["sample"]["labels_to_halve"] == expected.labels_to_halve
    text = run(f"{EVALUATE} --report report.html").stdout
    assert f"About {round(expected.missed.value)} such rows were missed" in text
    assert re.search(r"many more rows: [\d,]+ for the precision", " ".join(text.split()))


def test_a_sorted_sheet_with_rounded_numbers_and_decimal_commas(sheet, run):
    expected = figures(run, EVALUATE)
    typed = pl.when(pl.int_range(200) % 3 == 0).then(pl.col("label").str.to_uppercase() + " ")
    resaved = sheet.with_columns(pl.col("minrisk_weight").round(2), label=typed.otherwise("label"))
    resaved = resaved.rename(lambda name: name.replace("minrisk_", "Minrisk ").upper())
    resaved.sort("X").write_csv("todo.csv", separator=";", decimal_comma=True)
    assert figures(run, EVALUATE)["recall"] == pytest.approx(expected["recall"])


def test_a_file_with_decimal_commas_gives_a_workbook_of_numbers(scored, run):
    scored.write_csv("scored.csv", separator=";", decimal_comma=True)
    run("sample scored.csv --score p_spam --rows 100 -o todo.xlsx")
    picked = minrisk.sample_to_label(scored, score="p_spam", rows=100)
    written = pl.read_excel("todo.xlsx", drop_empty_cols=False)
    assert written["code"].equals(picked["code"])
    assert written["x"].to_numpy() == pytest.approx(picked["x"].to_numpy())
    found = figures(run, "evaluate todo.xlsx --truth truth --score p_spam")
    assert found["counts"]["tp"] + found["counts"]["fp"] == pytest.approx(
        (scored["p_spam"] >= 0.5).sum()
    )


@pytest.mark.parametrize("name", ["blank.csv", "blank.xlsx", "blank.parquet"])
def test_only_a_blank_sheet_is_replaced(sheet, run, name):
    for seed in 1, 2:
        run(f"sample scored.csv --score p_spam -o {name} --seed {seed}")
    refused = run("sample scored.csv --score p_spam -o todo.csv", status=2)
    assert "not a blank sample" in refused.stderr
    assert pl.read_csv("todo.csv")["label"].count() == 150
    assert "has a label yet" in run(f"evaluate {name} --truth label --score x", status=2).stderr


def test_the_sheet_is_a_file(scored, run):
    assert "Name a file" in run("sample scored.csv --score p_spam -o -", status=2).stderr


def test_a_column_called_label_is_kept(scored, run):
    scored.rename({"truth": "label"}).write_csv("scored.csv")
    assert "column label_2" in run("sample scored.csv --predicted label -o todo.csv").stderr
    assert pl.read_csv("todo.csv")["label"].null_count() == 0


def test_raters_goals_and_comparisons(sheet, run):
    raters = figures(run, f"{EVALUATE} --truth truth")
    assert raters["sample"]["labelled"] == 200
    assert raters["raters"]["agreement"]["value"] == 1
    tuned = figures(run, f"{EVALUATE} --beta 2")
    assert (tuned["rows"], tuned["threshold_basis"]) == (5000, "cross-validated")
    assert figures(run, f"{EVALUATE} --min-recall 0.9")["threshold_basis"] == "refused"
    assert "stratified z-test" in run(f"{EVALUATE} --score x").stdout
    assert "own weights" in run(f"{EVALUATE} --weight x", status=2).stderr


def test_train_learns_the_tables_prior_and_not_the_samples(sheet, run):
    sheet.select("x", "label", "minrisk_stratum", "minrisk_weight").write_csv("todo.csv")
    prevalence = figures(run, EVALUATE.replace("p_spam", "x"))["prevalence"]["value"]
    assert prevalence < 0.1 < 0.2 < (sheet["label"] == "spam").mean()
    assert "On 150 rows" in run("train todo.csv --target label --model naive -o m.minrisk").stdout
    predictor = minrisk.Predictor.load("m.minrisk")
    assert predictor.predict({"x": [None]})["p_spam"][0] == pytest.approx(prevalence, abs=0.01)


def test_other_commands_do_not_take_a_sample_for_typical_rows(scored, sheet, run):
    minrisk.train(scored.select("x", "truth"), "truth", model="naive").save("m.minrisk")
    for line in "monitor m.minrisk todo.csv", "update m.minrisk todo.csv -o new.minrisk":
        assert "is a sample to label" in run(line, status=2).stderr
    run("predict m.minrisk todo.csv --keep label -o decided.csv")
    assert figures(run, "evaluate decided.csv --truth label --score p_spam")["rows"] == 5000


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
def test_an_unevenly_filled_sample_stands_for_its_table_in_update_and_monitor(scored):
    def drawn(seed):
        picked = minrisk.sample_to_label(scored, score="p_spam", rows=300, seed=seed)
        return picked.select("x", "truth", "minrisk_stratum", "minrisk_weight")

    first = drawn(1).with_columns(pl.col("x") + 1e-3)
    predictor = minrisk.train(first, "truth", model="naive")
    is_filled = (pl.col("minrisk_weight") < 10) | (pl.int_range(300) < 90)
    uneven = drawn(2).with_columns(pl.when(is_filled).then("truth"))
    by_stratum = uneven.group_by("minrisk_stratum").agg(
        (pl.col("truth") == "spam").mean() * pl.col("minrisk_weight").sum()
    )
    prevalence = by_stratum["truth"].sum() / 5000

    monitored = predictor.monitor(uneven)
    assert monitored.class_mix[1].live == pytest.approx(prevalence, rel=1e-3)
    assert monitored.overall.observed["recall"].method == "stratified"
    assert predictor.monitor(drawn(2).with_columns(truth=None)).drifted == []
    totals = predictor.update(uneven, empty_copy=True).model.summary.totals
    assert totals[1] / totals.sum() == pytest.approx(prevalence, rel=1e-3)


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"group": "sender", "min_precision": 0.3},
        {"time": "sender"},
        {"priors": {"spam": 0.1, "ham": 0.9}, "beta": 2},
    ],
    ids=str,
)
def test_train_keeps_a_samples_strata(scored, options):
    picked = minrisk.sample_to_label(scored, score="p_spam", rows=600).drop("code", "p_spam")
    rows = picked.with_columns(sender=pl.int_range(600) % 500)
    predictor = minrisk.train(rows, "truth", model="naive", **options)
    assert predictor.evaluation.recall.method == "stratified"
    assert "<svg" in predictor.to_html()


def retyped(sheet, typed):
    """Write the sheet with these labels, by row from 1, and with a column of decisions."""
    rows = pl.int_range(1, 201)
    label = rows.replace_strict(typed, default=pl.col("label"), return_dtype=pl.String)
    sheet.with_columns(label=label, decided="truth").write_csv("todo.csv")


@pytest.mark.parametrize(
    "options",
    [
        "--score p_spam",
        "--score p_spam --positive spam",
        "--score p_spam --positive spam --beta 2",
        "--predicted decided",
    ],
)
def test_a_slip_in_a_label_is_no_negative(sheet, run, options):
    retyped(sheet, {3: "spma", 7: "spma", 9: "unsure"})
    refused = run(f"evaluate todo.csv --truth label {options}", status=2).stderr
    assert "'spma' in 2 row(s) (3, 7), 'unsure' in 1 row(s) (9)" in refused


@pytest.mark.parametrize(
    "line", [EVALUATE, f"{EVALUATE} --positive spam", "train todo.csv --target label -o m.minrisk"]
)
def test_marking_only_the_positive_rows_is_refused(sheet, run, line):
    # Each stratum has a mark, so the precision would be 1 if the empty rows were skipped.
    is_marked = (pl.col("truth") == "spam") | pl.col("minrisk_stratum").is_first_distinct()
    sheet.with_columns(label=pl.when(is_marked).then(pl.lit("spam"))).write_csv("todo.csv")
    assert "An empty row counts as not yet judged" in run(line, status=2).stderr


def test_slips_are_named_among_many_classes_and_outside_a_sample(sheet, run):
    retyped(sheet, {3: "spma"})
    typed = pl.read_csv("todo.csv")
    typed.with_columns(typed["decided"].scatter(0, "news")).write_csv("todo.csv")
    noted = run("evaluate todo.csv --truth label --predicted decided").stderr
    assert "'spma' in 1 row(s) (3)" in noted
    typed.select("label", "p_spam").drop_nulls().write_csv("todo.csv")
    assert "the labels hold 'spma'. If those are slips" in run(EVALUATE, status=2).stderr


@pytest.mark.parametrize(
    ("options", "is_flagged"),
    [
        ("--score p_spam --threshold 0.2", pl.col("p_spam") >= 0.2),
        ("--score p_spam --threshold 1e-5", pl.col("p_spam") >= 1e-5),
        ("--score points --threshold -2 --lower-is-positive", pl.col("points") <= -2),
    ],
    ids=["probabilities", "tiny", "points"],
)
def test_the_sheet_keeps_its_threshold(scored, run, options, is_flagged):
    table = scored.with_columns(points=-pl.col("x").round())
    table.write_csv("scored.csv")
    advice = run(f"sample scored.csv {options} --rows 200 -o todo.csv").stderr
    pl.read_csv("todo.csv").with_columns(label="truth").write_csv("todo.csv")
    line = " ".join(advice.split()).partition("run: minrisk ")[2]
    counts = figures(run, line)["counts"]
    assert counts["tp"] + counts["fp"] == pytest.approx(table.filter(is_flagged).height)
    assert "was drawn for the threshold" in run(f"{line} --threshold 0.7").stdout
    if "lower" in options:
        forgetful = line.removesuffix(" --lower-is-positive")
        assert "drawn with --lower-is-positive" in run(forgetful, status=2).stderr


def test_other_scores_are_not_cut_at_the_sheets_threshold(scored):
    picked = minrisk.sample_to_label(scored, score="x", threshold=0.9, rows=100)
    assert minrisk.evaluate(picked["truth"], picked["p_spam"], data=picked).threshold == 0.5


def test_the_tables_own_label_is_not_taken_for_the_new_one_in_silence(scored, run):
    scored.select("p_spam", label="truth").write_csv("scored.csv")
    assert "--truth label_2" in run("sample scored.csv --score p_spam --rows 80 -o todo.csv").stderr
    for line in EVALUATE, "train todo.csv --target label --model naive":
        assert "adds 'label_2' for the new labels" in run(line).stderr
    filled = pl.read_csv("todo.csv").with_columns(label_2="label")
    with pytest.warns(minrisk.MinriskWarning, match="label_2"):
        minrisk.evaluate(filled["label"], "p_spam", data=filled)
    filled.write_csv("todo.csv")
    assert "label_2" not in run(f"{EVALUATE} --truth label_2").stderr


def test_a_report_says_what_a_samples_intervals_are_for(scored):
    def judged(table, threshold):
        picked = minrisk.sample_to_label(table, score="x", threshold=threshold, rows=150)
        return minrisk.evaluate("truth", "x", data=picked)

    top_five = judged(scored, scored["x"].sort()[-5]).to_html()
    assert "The precision is exact, as all 5 flagged rows were labelled." in top_five
    assert "if every row of this table were labelled" in top_five
    assert "other rows of the same kind" not in top_five
    assert "exact" not in str(judged(scored, 2))
    assert "All 100 rows were labelled" in str(judged(scored[:100], 2))


def test_a_threshold_that_flags_no_row_gets_a_notice(scored, run):
    line = "sample scored.csv --score p_spam --threshold 2 -o todo.csv"
    assert "no row is flagged" in run(line).stderr
    scored.with_columns(pl.when(pl.col("x") < 3).then("p_spam")).write_csv("scored.csv")
    assert "it is empty" in run(line, status=2).stderr


def test_train_learns_the_tables_text_and_not_the_sheets_guard(scored, run):
    mark = pl.when(pl.col("x") > 2).then(pl.lit("=1+1")).otherwise(pl.lit("plain"))
    scored.select("p_spam", "truth", mark=mark).write_csv("scored.csv")
    run("sample scored.csv --score p_spam -o todo.csv")
    assert "'=1+1" in pl.read_csv("todo.csv")["mark"]
    run("train todo.csv --target truth --model naive --kind label ignore -o m.minrisk")
    assert "did not occur" not in run("predict m.minrisk scored.csv -o out.csv").stderr
