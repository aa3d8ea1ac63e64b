"""Results as other programs write them: named score columns, percents, and absent classes."""

import numpy as np
import polars as pl
import pytest

import minrisk

TRUTH = ["cat", "dog", "fox", "dog"]
SCORES = {"fox": [0.1, 0.1, 0.8, 0.7], "cat": [0.8, 0.1, 0.1, 0.1], "dog": [0.1, 0.8, 0.1, 0.2]}


@pytest.mark.parametrize("form", ["{}", "prob_{}", "P({})", "{}_score", ".pred_{}", "Prob.{}"])
def test_score_columns_go_by_name(run, form):
    scores = pl.DataFrame({form.format(name): own for name, own in SCORES.items()})
    assert minrisk.evaluate(TRUTH, scores).accuracy.value == 0.75
    assert minrisk.evaluate(TRUTH[:2], scores[:2]).accuracy.value == 1
    scores.with_columns(y=pl.Series(TRUTH))[[0, 1, 3]].write_csv("r.csv")
    flags = " ".join(f"--score {name}" for name in scores.columns)
    (found,) = run(f"evaluate r.csv --truth y {flags} --json")["classifiers"]
    assert np.trace(found["confusion"]) == 2


def test_names_that_contradict_the_order_are_refused():
    scores = pl.DataFrame(SCORES).rename({"fox": "is a fox", "cat": "p_cat"})
    with pytest.raises(minrisk.MinriskError, match="stands where"):
        minrisk.evaluate(TRUTH, scores)


@pytest.mark.parametrize("flags", ["", "--threshold 50", "--threshold 0.5"])
def test_percent_scores_on_a_batch_without_positives(run, flags):
    pl.DataFrame({"y": [0] * 3, "risk": ["73%", "12%", "3%"]}).write_csv("r.csv")
    line = f"evaluate r.csv --truth y --score risk --positive 1 {flags}"
    assert run(f"{line} --json")["classifiers"][0]["counts"] == {"tp": 0, "fp": 1, "tn": 2, "fn": 0}
    assert "3 rows" in run(f"{line} --report r.html").stdout
