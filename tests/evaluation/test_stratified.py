"""The figures of a whole table, from a sample that was drawn to be labelled."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import minrisk
from minrisk import MinriskError, MinriskWarning, evaluate, sample_to_label
from minrisk.evaluation.comparing.verdict import compare_evaluations
from minrisk.evaluation.few_labels.sample_sheet import Strata
from minrisk.output.report.details_text import details_sections


@pytest.fixture(scope="module")
def table():
    """3% of the rows are spam, and 15% of those look like any other row."""
    random = np.random.default_rng(0)
    is_spam = random.random(30_000) < 0.03
    evidence = random.normal(size=30_000) + 2.5 * (is_spam & (random.random(30_000) > 0.15))
    return pl.DataFrame(
        {
            "y": np.where(is_spam, "spam", "ham"),
            "p": expit(2.5 * evidence - 6.6),
            "other": expit(evidence + random.normal(size=30_000) - 3),
            "region": random.choice(["north", "south"], 30_000),
            "amount": random.integers(1, 4, 30_000),
        }
    )


@pytest.fixture(scope="module")
def picked(table):
    return sample_to_label(table, score="p")


def judged(sample, labels=None, **options):
    return evaluate(sample["y"] if labels is None else labels, sample["p"], data=sample, **options)


def main_figures(e):
    estimates = (e.precision, e.recall, e.missed, e.f(), e.auc)
    return [number for each in estimates for number in (each.value, each.low, each.high)]


def two_strata(flagged_spam, other_spam):
    """Return 50 of 1,000 flagged rows and 100 of 99,000 others, with so many positives."""
    return pl.DataFrame(
        {
            "y": [int(row < flagged_spam) for row in range(50)]
            + [int(row < other_spam) for row in range(100)],
            "p": [0.9] * 50 + [0.1] * 100,
            "minrisk_stratum": ["high"] * 50 + ["low"] * 100,
            "minrisk_weight": [20.0] * 50 + [990.0] * 100,
        }
    )


def test_the_figures_worked_on_paper():
    e = judged(two_strata(40, 1))
    assert e.counts == minrisk.Counts(tp=800, fp=200, tn=98_010, fn=990)
    assert e.recall.value == pytest.approx(800 / 1790)
    assert (e.prevalence.value, e.missed.value) == pytest.approx((0.0179, 990))
    jeffreys = stats.beta.ppf([0.025, 0.975], 40.5, 10.5)
    assert (e.precision.low, e.precision.high) == pytest.approx(jeffreys, abs=0.012)


def test_a_stratum_without_a_positive_is_not_taken_to_have_none():
    e = judged(two_strata(50, 0))
    assert (e.recall.value, e.recall.high, e.missed.value, e.auc.value) == (1, 1, 0, 1)
    # So many positives would go unseen in 2.5% of samples.
    assert stats.binom.pmf(0, 100, e.missed.high / 99_000) == pytest.approx(0.025, abs=0.01)
    assert e.recall.low < 0.35
    assert e.auc.low < 0.7
    assert e.f().low < 0.55
    assert e.precision.low > 0.92


def test_a_nearly_labelled_stratum_may_hide_one_whole_row():
    """With 2 of 40 flagged rows left, one false alarm goes unseen in 5% of samples."""
    sample = two_strata(50, 0)[12:].with_columns(pl.col("minrisk_weight").replace(20, 40 / 38))
    assert judged(sample).precision.low <= 39 / 40


def test_the_values_are_scikit_learns_with_the_weights(picked):
    e = judged(picked)
    is_spam, p = picked["y"] == "spam", picked["p"]
    weighted = {"sample_weight": picked["minrisk_weight"]}
    assert e.auc.value == pytest.approx(metrics.roc_auc_score(is_spam, p, **weighted))
    assert e.log_loss.value == pytest.approx(metrics.log_loss(is_spam, p, **weighted))
    assert e.mcc.value == pytest.approx(metrics.matthews_corrcoef(is_spam, p >= 0.5, **weighted))
    frame = e.to_frame()
    assert (frame["low"] <= frame["value"]).all()
    assert (frame["value"] <= frame["high"]).all()
    assert e.to_dict()["sample"]["labelled"] == e.to_dict()["survey_rows"] == 400


def test_the_intervals_hold_the_tables_figures(table):
    def figures(rows, data):
        uses = [
            evaluate(rows["y"], rows["p"], data=data),
            evaluate(rows["y"], rows["p"], data=data, threshold=0.1),
            evaluate(rows["y"], rows["other"], data=data),
            evaluate(rows["y"], rows["p"], data=data, by=rows["region"]).segments["north"],
        ]
        return [figure for e in uses for figure in (e.precision, e.recall)]

    true_values = [figure.value for figure in figures(table, None)]
    held = []
    for seed in range(30):
        sample = sample_to_label(table, score="p", rows=200, seed=seed)
        found = zip(figures(sample, sample), true_values)
        held.append([figure.low <= value <= figure.high for figure, value in found])
    assert np.mean(held) > 0.93
    assert np.mean(held, axis=0).min() > 0.85


def test_another_classifier_may_flag_rows_that_the_sample_lacks():
    sample = two_strata(40, 0)
    decisions = [1] * 45 + [0] * 104 + [1]
    e = evaluate(sample["y"], predicted=decisions, data=sample)
    assert "drawn for other decisions" in repr(e)
    assert "drawn for other decisions" not in repr(judged(sample))
    only_in_the_top = evaluate(sample["y"], predicted=[1] * 45 + [0] * 105, data=sample)
    assert only_in_the_top.precision.value == pytest.approx(40 / 45)
    assert only_in_the_top.precision.low < 0.4


def test_the_further_labels_halve_the_interval(table, picked):
    before = judged(picked)
    assert list(before.labels_to_halve) == ["precision", "recall", "prevalence", "missed"]
    more = before.labels_to_halve["precision"]
    after = judged(sample_to_label(table, score="p", rows=400 + more)).precision
    ratio = (after.high - after.low) / (before.precision.high - before.precision.low)
    assert ratio == pytest.approx(0.5, abs=0.1)
    assert evaluate(table["y"], table["p"]).labels_to_halve == {}


def test_a_half_filled_sample_is_the_smaller_sample(table, picked):
    expected = main_figures(judged(sample_to_label(table, score="p", rows=200)))
    labels = [*picked["y"][:200], *[None, "", " ", float("nan")] * 50]
    assert main_figures(judged(picked, labels)) == expected
    with pytest.warns(MinriskWarning, match="rows are gone"):
        assert main_figures(judged(picked[:200])) == expected


def test_a_sample_is_known_in_any_form(picked):
    forms = picked.to_dicts(), picked.to_dict(), picked.to_pandas(), picked.rename(str.upper)
    for data in forms:
        assert evaluate(picked["y"], picked["p"], data=data).counts == judged(picked).counts


def test_sorting_changes_no_figure(picked):
    assert main_figures(judged(picked.sort("p"))) == pytest.approx(main_figures(judged(picked)))


@pytest.mark.parametrize(
    ("spam", "ham"),
    [(["spam", "Spam ", "SPAM."], ["ham", " Ham"]), (["y", "Yes", 1, True], ["n", "NO", 0.0])],
)
def test_labels_count_as_they_were_meant(picked, spam, ham):
    spellings = [spam if label == "spam" else ham for label in picked["y"]]
    typed = [each[row % len(each)] for row, each in enumerate(spellings)]
    assert judged(picked, typed).counts == judged(picked).counts


def test_raters_share_a_rows_weight():
    sample = two_strata(40, 1)
    second = two_strata(30, 0)["y"].to_list()
    second[-1] = None
    e = judged(sample, list(zip(sample["y"], second)))
    assert (e.counts.tp, e.counts.fn) == (700, 495)
    assert e.raters.disputed(3).tolist() == [30, 31, 32]
    assert e.to_dict()["sample"]["labelled"] == 150


def test_costs_are_those_of_the_table(picked):
    e = judged(picked, costs={("spam", "ham"): "amount"}, threshold=0.5)
    is_spam, is_flagged = pl.col("y") == "spam", pl.col("p") >= 0.5
    paid = (is_spam & ~is_flagged) * pl.col("amount") + (~is_spam & is_flagged)
    total = picked.select((paid * pl.col("minrisk_weight")).sum()).item()
    assert e.cost.value == pytest.approx(total / 30_000)
    # Against flagging none, a positive that hides among the low scores changes no saving.
    saving = e.to_dict()["saving"]
    assert 0 < saving["low"] < saving["value"] < saving["high"] < 2 * saving["value"]


def test_priors_change_the_precision_by_bayes_theorem(picked):
    plain, e = judged(picked), judged(picked, priors={"spam": 0.5, "ham": 0.5})
    recall, false_alarms = plain.recall.value, 1 - plain.specificity.value
    assert e.precision.value == pytest.approx(recall / (recall + false_alarms))
    assert e.recall.low == pytest.approx(plain.recall.low)
    assert e.to_dict()["auc"]["low"] < e.auc.value


def test_a_promise_does_not_count_on_the_positives_that_were_found():
    sample = two_strata(50, 0)
    options = {"truth": sample["y"], "scores": sample["p"], "data": sample}
    assert minrisk.choose_threshold(**options, min_recall=0.8).threshold is None
    assert minrisk.choose_threshold(sample["y"], sample["p"], min_recall=0.8).threshold == 0.9


def test_a_paired_test_is_weighted(picked):
    found = minrisk.compare(picked["y"], picked["p"], picked["other"], data=picked)
    assert found.test == "stratified"
    assert found.a.value == pytest.approx(judged(picked).auc.value)
    assert found.difference.low < found.difference.value < found.difference.high


@pytest.mark.parametrize(
    "options", [{}, {"costs": {(1, 0): 2}}, {"priors": {0: 0.99, 1: 0.01}}], ids=str
)
def test_a_rival_may_lose_among_the_thinly_sampled_rows_what_it_gains_elsewhere(options):
    """Of 500 new false alarms among 99,000 rows, 100 labels show none in 60% of samples."""

    def verdict(sample, n_mended):
        old = (sample["p"] > 0.5).cast(int).to_numpy()
        new = old.copy()
        new[50 - n_mended : 50] = 0
        judge = partial(evaluate, sample["y"], data=sample, **options)
        return compare_evaluations({"old": judge(predicted=old), "new": judge(predicted=new)})

    assert verdict(two_strata(20, 1), 25).verdict == "cannot tell"
    # If a low row stands for only 30, then 500 mended rows are more than 3 of those can hide.
    dense = two_strata(20, 1).with_columns(pl.col("minrisk_weight").replace(990, 30))
    assert verdict(dense, 25).verdict == "replace"


def test_rows_that_come_twice_count_once():
    once = two_strata(40, 1)
    twice = pl.concat([once, once])

    def recall(rows, groups):
        strata = Strata.of_weights(rows["minrisk_weight"].to_numpy(), groups)
        return evaluate(rows["y"], rows["p"], sample_weight=strata).recall.to_dict()

    assert recall(twice, np.arange(300) % 150) == pytest.approx(recall(once, None))


def test_many_classes_get_their_accuracy():
    random = np.random.default_rng(0)
    decided = random.choice(list("abcd"), 5000, p=[0.85, 0.05, 0.05, 0.05])
    truth = np.where(random.random(5000) < 0.9, decided, random.choice(list("abcd"), 5000))
    sample = sample_to_label({"y": truth, "said": decided}, predicted="said")
    e = evaluate(sample["y"], predicted=sample["said"], data=sample)
    assert e.accuracy.low < np.mean(truth == decided) < e.accuracy.high
    assert e.macro.f().low < metrics.f1_score(truth, decided, average="macro") < e.macro.f().high
    assert list(e.labels_to_halve) == ["accuracy"]


def test_a_sample_without_a_positive_has_no_recall():
    e = judged(two_strata(0, 0), positive=1)
    assert e.recall.undefined
    assert e.auc.undefined
    assert e.to_dict()["prevalence"]["high"] > 0.01


def in_row_2(column, value):
    return pl.when(pl.int_range(pl.len()) == 1).then(pl.lit(value)).otherwise(column).alias(column)


IS_LAST_STRATUM = pl.col("minrisk_stratum").str.starts_with("stratum 6")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows.with_columns(y=None), "has a label yet"),
        (lambda rows: rows.with_columns(y=pl.when(~IS_LAST_STRATUM).then("y")), "stratum 6 of 6"),
        (lambda rows: rows.filter(~IS_LAST_STRATUM), "no row left of stratum 6"),
        (lambda rows: rows.drop("minrisk_weight"), "lost its column minrisk_weight"),
        (lambda rows: rows.drop("minrisk_stratum"), "lost its column minrisk_stratum"),
        (lambda rows: rows.with_columns(in_row_2("minrisk_weight", None)), "first in row 2"),
        (lambda rows: rows.with_columns(in_row_2("minrisk_stratum", None)), "first in row 2"),
        (lambda rows: rows.with_columns(in_row_2("minrisk_stratum", "x")), "names no stratum"),
        (lambda rows: rows.with_columns(in_row_2("minrisk_weight", 1e4)), "differs from"),
        (lambda rows: pl.concat([rows, rows]), "Delete any copies"),
    ],
)
def test_a_damaged_sample_is_refused(picked, damage, message):
    with pytest.raises(MinriskError, match=message):
        judged(damage(picked))


def test_a_sample_takes_no_other_weights_or_groups(picked):
    assert judged(picked, sample_weight=picked["minrisk_weight"]).counts == judged(picked).counts
    with pytest.raises(MinriskError, match="its own weights"):
        judged(picked, sample_weight=picked["amount"])
    with pytest.raises(MinriskError, match="Leave the groups out"):
        judged(picked, groups=picked["region"])
    with pytest.raises(MinriskError, match="lengths differ"):
        judged(picked, picked["y"][:200])


def test_columns_may_be_named(table, picked):
    expected = judged(picked).counts
    for data in picked, picked.to_pandas(), picked.to_dicts():
        assert evaluate("y", "p", data=data, by="region").counts == expected
    assert evaluate("y", "p", data=table).counts == evaluate(table["y"], table["p"]).counts
    chosen = minrisk.choose_threshold(picked["y"], picked["p"], data=picked)
    assert minrisk.choose_threshold("y", "p", data=picked).threshold == chosen.threshold
    assert minrisk.compare("y", "p", "other", data=picked).test == "stratified"
    with pytest.raises(MinriskError, match="no column 'regio'"):
        evaluate("y", "p", data=picked, by="regio")


@pytest.mark.parametrize("call", [evaluate, minrisk.choose_threshold])
def test_a_samples_weights_are_not_lost_or_misplaced(table, picked, call):
    frame = sample_to_label(table.to_pandas(), score="p")
    with pytest.raises(MinriskError, match="Give the sample as data="):
        call(frame.y, frame.p)
    with pytest.raises(MinriskError, match="index is in another order"):
        call(frame.sort_values("p").y, frame.p, data=frame)
    by_score = picked.sort("p")
    with pytest.raises(MinriskError, match="numbers of data's 'p' in another order"):
        call(by_score["y"].to_list(), by_score["p"].to_numpy(), data=picked)


def test_calibrated_scores_get_a_useful_slope_and_band():
    """Some of these log-odds are under -30, where a row's first-order pull is absurd."""
    random = np.random.default_rng(0)
    p = random.beta(0.1, 4, 10_000)
    e = judged(sample_to_label({"p": p, "y": random.random(10_000) < p}, score="p", rows=300))
    assert -0.3 < e.calibration_slope.low < 1 < e.calibration_slope.high < 2
    curve = e.calibration_curve
    assert (curve.low <= curve.observed).all()
    assert (curve.observed <= curve.high).all()
    assert curve.high[curve.predicted < 0.001].max() < 0.15
    assert "missed among the lowest scores" in details_sections(e)[0].notes[0]
