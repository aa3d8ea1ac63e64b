"""A person counts once towards a value, whatever their weight, their copies or their rows."""

import numpy as np
import polars as pl
import pytest

import minrisk
from tests.models.fitting.test_privacy import (
    SALARY,
    assert_keeps_secrets,
    customers,
    members,
    stored_numbers,
    train,
)

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def visits(people, first_id=0):
    """Return four different rows of each person."""
    people = people.with_columns(customer_id=pl.Series(range(first_id, first_id + len(people))))
    people = people.with_columns(customer_id=pl.format("c{}", "customer_id"))
    return pl.concat([people.with_columns(visit=k) for k in range(4)])


def newcomers(count, town):
    people = customers(seed=1)[100 : 100 + count]
    return people.with_columns(town=pl.lit(town), note=pl.lit(f"we spoke of {town} at length"))


def by_customer(declared):
    rows = visits(customers(120).drop("email"))
    group = "customer_id" if declared else None
    return minrisk.train(rows, "y", model="naive", group=group, kinds={"note": "text"})


@pytest.mark.parametrize("declared", [True, False])
def test_an_update_counts_the_rows_of_one_customer_once(declared, tmp_path):
    first = by_customer(declared)
    first.save(tmp_path / "first.minrisk")
    first = minrisk.Predictor.load(tmp_path / "first.minrisk")
    one = visits(newcomers(1, "secrettown"), 1000)
    without_id = one.with_columns(customer_id=pl.lit(None, pl.String))
    for rows in one, one.rename({"customer_id": "Customer_ID"}), without_id:
        assert_keeps_secrets(first.update(rows), tmp_path)
    three = first.update(visits(newcomers(3, "newtown"), 1000))
    assert "newtown" in three.levels["town"]


def test_an_update_without_the_groups_names_nothing_new_and_says_so(tmp_path):
    rows = visits(newcomers(1, "secrettown"), 1000).drop("customer_id")
    grown = by_customer(declared=True).update(rows)
    assert_keeps_secrets(grown, tmp_path)
    assert "groups-unknown" in [notice.code for notice in grown.notices]


def test_copies_in_a_small_update_are_one_person(tmp_path):
    first = train(customers(), model="naive")
    rows = pl.concat([newcomers(1, "secrettown")] * 3)
    assert_keeps_secrets(first.update(rows, accept_repeats=True), tmp_path)


def test_equal_rows_of_an_update_count_each_where_they_were_usual():
    rows = pl.DataFrame({"code": [f"c{k % 30}" for k in range(600)], "y": [0, 1] * 300})
    first = minrisk.train(rows, "y", model="naive", independent=True, kinds={"code": "categorical"})
    more = pl.DataFrame({"code": ["new"] * 3 + [f"d{k}" for k in range(20)], "y": 1})
    assert "new" in first.update(more).levels["code"]


def with_odd_class(salaries, weight=1.0):
    rows = customers()[100:].select("salary", "y", weight=1.0)
    odd = pl.DataFrame({"salary": salaries, "y": "odd", "weight": weight})
    return pl.concat([rows, odd])


@pytest.mark.parametrize(
    "options", [{"model": "naive"}, {"model": "lda"}, {"model": "qda"}, {"kind": "poisson"}]
)
@pytest.mark.parametrize(("copies", "weight"), [(1, 9.0), (3, 1.0)])
def test_no_mean_of_one_heavy_or_copied_row_is_stored(options, copies, weight, tmp_path):
    rows = with_odd_class([SALARY] * copies, weight)
    model = options.get("model", "naive")
    kinds = {"salary": options.get("kind", "gaussian")}
    trained = minrisk.train(rows, "y", model=model, kinds=kinds, weight="weight", independent=True)
    usual = minrisk.train(
        rows[:200], "y", model=model, kinds=kinds, weight="weight", independent=True
    )
    grown = usual.update(rows[200:], accept_repeats=True)
    for predictor in trained, grown:
        numbers = stored_numbers(members(predictor, tmp_path))
        total = predictor.model.summary.totals[-1]
        assert not np.isclose(numbers[:, None], [SALARY, SALARY * total], rtol=1e-9).any()


@pytest.mark.parametrize("model", ["naive", "qda"])
def test_the_distance_between_the_two_rows_of_a_class_is_not_stored(model, tmp_path):
    rows = with_odd_class([70_000.0, 71_234.0]).drop("weight")
    predictor = minrisk.train(rows, "y", model=model, independent=True)
    numbers = stored_numbers(members(predictor, tmp_path))
    assert not np.isclose(numbers, 2 * 617.0**2).any()


def test_the_mean_of_three_light_rows_is_exact(tmp_path):
    rows = with_odd_class([70_000.0, 71_234.0, 75_000.0], weight=0.1)
    predictor = minrisk.train(rows, "y", model="naive", weight="weight", independent=True)
    assert np.isclose(stored_numbers(members(predictor, tmp_path)), 216_234 / 3, rtol=1e-9).any()


@pytest.mark.parametrize("model", ["naive", "tan", "auto", "scorecard"])
@pytest.mark.parametrize("grouped", [False, True])
def test_one_person_has_no_bin_and_is_no_bound(model, grouped):
    people = customers(150).select("salary", "y")
    if grouped:
        predictor = minrisk.train(visits(people), "y", model=model, group="customer_id")
    else:
        rows = pl.concat([people, *[people[70], people[20]] * 9])
        predictor = minrisk.train(rows, "y", model=model, independent=True)
    edges = [each.edges for each in predictor.baseline.histograms if each.column == 0]
    for term in predictor.model.terms():
        edges += [axis.edges for axis in getattr(term, "axes", ()) if axis.column == 0]
    assert edges
    for cuts in edges:
        assert np.bincount(np.searchsorted(cuts, people["salary"])).min() >= 3
    assert "7,654,321" not in predictor.training.profiles[0].detail
