"""Which rows `sample_to_label` draws."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import minrisk
from minrisk import MinriskError, sample_to_label


@pytest.fixture(scope="module")
def table():
    log_odds = np.random.default_rng(0).normal(-6, 2.5, 20_000)
    verdicts = np.where(log_odds >= 0, "spam", "ham")
    return pl.DataFrame(
        {"odds": log_odds, "p": expit(log_odds), "verdict": verdicts}
    ).with_row_index("id")


@pytest.mark.parametrize(
    "by",
    [
        {"score": "p"},
        {"score": "odds", "threshold": 0},
        {"predicted": "verdict"},
    ],
)
def test_the_weights_give_back_the_rows_on_each_side(table, by):
    picked = sample_to_label(table, rows=300, **by)
    assert picked.columns == [*table.columns, "minrisk_stratum", "minrisk_weight"]
    assert picked["id"].n_unique() == 300
    assert picked.select(table.columns).equals(table[picked["id"]])
    for verdict in "spam", "ham":
        weights = picked.filter(verdict=verdict)["minrisk_weight"]
        assert weights.sum() == pytest.approx(table.filter(verdict=verdict).height)
    assert picked.filter(verdict="spam").height > 30  # A random sample would hold 2 or 3.


def test_lower_scores_can_be_the_positive_ones(table):
    turned = table.with_columns(p=1 - pl.col("p"))
    picked = sample_to_label(turned, score="p", lower_is_positive=True)
    assert picked["id"].equals(sample_to_label(table, score="p")["id"])


def test_a_larger_sample_begins_with_the_smaller_one(table):
    small, large = (sample_to_label(table, score="p", rows=rows, seed=3) for rows in (100, 700))
    assert large["id"][:100].equals(small["id"])
    assert small["minrisk_stratum"][:6].n_unique() == large["minrisk_stratum"].n_unique() == 6
    assert abs(np.corrcoef(np.arange(700), large["odds"])[0, 1]) < 0.1
    assert len(set(small["id"]) & set(sample_to_label(table, score="p", rows=100)["id"])) < 10


def test_each_row_of_a_stratum_is_as_likely_as_its_weight_says():
    scores = {"id": range(60), "p": np.linspace(0, 0.7, 60)}
    totals = np.zeros(60)
    for seed in range(150):
        picked = sample_to_label(scores, score="p", rows=30, seed=seed)
        totals[picked["id"]] += picked["minrisk_weight"].to_numpy()
    assert totals / 150 == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("scores", [[0.0] * 50, [1.0] * 50, [0.1, 0.9] * 25, [0.1] * 49 + [0.9]])
def test_tied_scores_share_a_stratum(scores):
    picked = sample_to_label({"p": scores}, score="p", rows=10)
    assert picked["minrisk_stratum"].n_unique() == len(set(scores))
    assert picked["minrisk_weight"].sum() == pytest.approx(50)


def test_a_small_table_is_labelled_whole_and_its_figures_are_exact():
    picked = sample_to_label({"p": [0.1, 0.2, 0.7, 0.8, 0.9], "y": [0, 1, 0, 1, 1]}, score="p")
    e = minrisk.evaluate(picked["y"], picked["p"], data=picked)
    assert (e.recall.low, e.recall.high) == pytest.approx((2 / 3, 2 / 3))
    assert e.labels_to_halve == {}


def test_many_decisions_get_at_most_twenty_strata():
    intents = [f"intent {row % 50}" for row in range(5000)]
    picked = sample_to_label({"intent": intents}, predicted="intent", rows=200)
    assert picked["minrisk_stratum"].n_unique() == 20
    assert picked["minrisk_weight"].sum() == pytest.approx(5000)


def test_a_pandas_frame_keeps_its_index_and_types(table):
    frame = pd.DataFrame(table.to_dict(as_series=False)).astype({"verdict": "category"})
    frame.index = frame.index + 7
    picked = sample_to_label(frame, score="p", rows=50)
    pd.testing.assert_frame_equal(picked[frame.columns], frame.loc[picked.index])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {}, "either score or predicted"),
        ({}, {"score": "p", "predicted": "p"}, "either score or predicted"),
        ({}, {"score": "q"}, "no column 'q'"),
        ({}, {"score": "p", "rows": 0}, "rows is 0"),
        ({}, {"score": "p", "rows": 1}, "Each of the 3 strata"),
        ({}, {"score": "p", "threshold": float("nan")}, "Give a number"),
        ({}, {"predicted": "p", "threshold": 0.5}, "no threshold"),
        ({"p": [0.1, None, 0.9]}, {"score": "p"}, "no finite number in row 2"),
        ({"p": [1, 50, 90]}, {"score": "p"}, "Give the classifier's threshold"),
        ({"p": ["a", "b", " "]}, {"predicted": "p"}, "empty in row 3"),
        ({"minrisk_weight": [1, 1, 1]}, {"score": "p"}, "a sample already"),
    ],
)
def test_bad_input_is_refused(columns, options, message):
    with pytest.raises(MinriskError, match=message):
        sample_to_label({"p": [0.1, 0.2, 0.9]} | columns, **options)
