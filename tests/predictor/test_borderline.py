"""The rows that are nearest to another decision."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk import Costs, MinriskError
from minrisk.decisions.margins import margins_of
from minrisk.decisions.rule import Cutoff, apply_rule


def customers(n, seed=0):
    random = np.random.default_rng(seed)
    usage = random.normal(size=n)
    left = np.where(random.normal(size=n) > usage, "yes", "no")
    return pl.DataFrame({"usage": usage, "value": random.uniform(1, 300, n), "left": left})


@pytest.fixture(scope="module")
def predictor():
    return minrisk.train(customers(400), "left", model="naive")


@pytest.mark.parametrize(
    ("rule", "boundaries"),
    [
        (None, lambda value: [0.5]),
        (Cutoff("yes", 0.8), lambda value: [0.8]),
        (Costs({("yes", "no"): 4}), lambda value: [0.2]),
        (Cutoff(None, 0.8), lambda value: [0.2, 0.8]),
        (Costs(reject=0.3), lambda value: [0.3, 0.7]),
        (Costs({("yes", "no"): "value", ("no", "yes"): 50}), lambda value: [50 / (50 + value)]),
    ],
)
def test_the_margin_is_the_distance_from_the_rules_boundary(predictor, rule, boundaries):
    predictor = replace(predictor, rule=rule)
    rows = customers(300, 1).with_row_index("id")
    every = predictor.predict(rows)
    p = every["p_yes"].to_numpy()
    distances = np.min([abs(p - each) for each in boundaries(rows["value"].to_numpy())], axis=0)
    found = predictor.predict(rows, keep="id", borderline=25)
    assert found["id"].to_list() == np.argsort(distances)[:25].tolist()
    assert found["margin"].to_numpy() == pytest.approx(np.sort(distances)[:25])
    assert found["prediction"].to_list() == every["prediction"][found["id"]].to_list()
    assert (found["alternative"] != found["prediction"]).all()


@pytest.mark.parametrize(
    ("rule", "alternatives", "distances"),
    [
        (None, "bcb", [0.1, 0.01, 0.25]),
        (Costs(), "bcb", [0.1, 0.01, 0.25]),
        (Cutoff("a", 0.45), "bcb", [0.05, 0.01, 0.25]),
        (Cutoff("c", 0.22), "cbc", [0.02, 0.22, 0.12]),
    ],
)
def test_margins_among_three_classes(rule, alternatives, distances):
    posterior = np.array([[0.5, 0.3, 0.2], [0.1, 0.46, 0.44], [0.7, 0.2, 0.1]])
    margins = margins_of(posterior, "abc", rule, apply_rule(posterior, "abc", rule, {}))
    assert "".join("abc"[k] for k in margins.alternatives) == alternatives
    assert margins.distances == pytest.approx(distances)


def test_a_row_whose_decision_no_label_could_change_is_not_listed(predictor):
    predictor = replace(predictor, rule=Costs({("yes", "no"): "value", ("no", "yes"): 50}))
    rows = [{"usage": 0.0, "value": value} for value in (-5, 80)]
    assert predictor.predict(rows, keep="value", borderline=2)["value"].to_list() == [80]
    assert predictor.predict(rows[:1], borderline=2, explain=1).height == 0


def test_many_parts_give_the_list_of_one(predictor, run, streamed):
    predictor.save("m")
    rows = customers(5000, 2).with_columns(pl.col("usage").round(1), value=100).with_row_index("id")
    rows.write_csv("new.csv")
    whole = predictor.predict(rows, keep="id", explain=1, borderline=300)
    streamed()
    for _ in range(2):  # the list may replace an earlier one
        run("predict m new.csv --keep id --explain 1 --borderline 300 -o next.csv")
    written = pl.read_csv("next.csv")
    assert written["id"].to_list() == whole["id"].to_list()
    assert written["reason_1"].to_list() == whole["reason_1"].to_list()


@pytest.mark.parametrize("more", [{"top": 3}, {"only": "yes"}, {"borderline": 0}])
def test_contradictory_options_are_refused(predictor, more):
    with pytest.raises(MinriskError, match="borderline"):
        predictor.predict(customers(5), **{"borderline": 3} | more)
