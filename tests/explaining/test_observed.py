"""Effects, rates and overlaps that come from real training rows."""

import numpy as np
import polars as pl
import pytest

import minrisk
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def customers(n, seed):
    """Only those with internet can have the add-on, and the total follows from the months."""
    random = np.random.default_rng(seed)
    internet = random.choice(["none", "cable", "fibre"], n)
    add_on = np.where(internet == "none", "no internet", random.choice(["with", "without"], n))
    months = random.integers(1, 70, n)
    log_odds = 2 * (internet == "fibre") * (add_on == "without") - 2 * (internet == "none")
    left = log_odds - months / 30 + random.logistic(size=n) > -0.5
    total = (months * random.uniform(45, 55, n)).round()
    columns = {"internet": internet, "add_on": add_on, "months": months, "total": total}
    return pl.DataFrame(columns | {"age": random.normal(40, 9, n).round(), "left": left})


ROWS = customers(900, 0)


@pytest.fixture(scope="module")
def tree():
    return minrisk.train(ROWS, "left", model="tan")


def test_an_effect_is_the_mean_contribution_of_the_rows_that_have_the_value(tree, tmp_path):
    tree.save(tmp_path / "m")
    effects = minrisk.Predictor.load(tmp_path / "m").effects()
    parts = tree.contributions(ROWS, True)
    effect = effects.columns["internet"]
    for level, log_odds, rates in zip(effect.values, effect.log_odds, effect.rates):
        has_level = ROWS["internet"] == level
        assert log_odds[1] == pytest.approx(parts["internet"].filter(has_level).mean(), abs=0.001)
        assert rates[1] == pytest.approx(ROWS["left"].filter(has_level).mean(), abs=0.001)
    for name, importance in effects.importance.items():
        assert importance == pytest.approx(parts[name].abs().mean(), abs=0.001)
    assert effects.is_of_real_rows


def test_the_default_model_follows_the_rows_that_really_have_the_value():
    predictor = minrisk.train(ROWS[:800], "left", test=ROWS[800:])
    effect = predictor.effects().columns["internet"]
    parts = predictor.contributions(ROWS, True)["internet"]
    means = [parts.filter(ROWS["internet"] == level).mean() for level in effect.values]
    assert effect.log_odds[:, 1] == pytest.approx(means, abs=0.1)


def test_a_bin_has_the_rate_of_its_rows_and_the_plots_show_it(tree):
    effects = tree.effects()
    months = effects.columns["months"]
    bins = np.searchsorted(months.edges, ROWS["months"])
    rates = np.bincount(bins, ROWS["left"]) / np.bincount(bins)
    assert months.rates[:, 1] == pytest.approx(rates, abs=0.001)
    ax = effects.plot("months")
    (strip,) = ax.child_axes
    ax.figure.draw_without_rendering()
    assert strip.get_window_extent().y1 <= ax.figure.bbox.y1
    assert_close(strip.lines[0].get_ydata(), months.rates[:, 1])
    (right,) = effects.plot("internet").child_axes
    written = [float(label.get_text().rstrip("%")) for label in right.get_yticklabels()]
    assert written == pytest.approx(100 * effects.columns["internet"].rates[:, 1], abs=0.6)


def test_columns_that_say_the_same_are_named(tree, tmp_path):
    (overlap,) = tree.effects().overlaps
    assert set(overlap.names) == {"months", "total"}
    spearman = ROWS.select(pl.corr("months", "total", method="spearman")).item()
    assert overlap.association == pytest.approx(spearman, abs=0.02)
    assert "much the same information as" in tree.to_html()


def test_the_means_outlast_a_small_update_but_no_large_one_and_no_empty_copy(tree):
    before = tree.effects().columns["months"]
    few = customers(60, 1)
    shard = tree.update(few, empty_copy=True)
    for grown in tree.update(few), tree.merge(shard), shard.merge(tree):
        assert_close(grown.effects().columns["months"].rates, before.rates)
    assert not shard.effects().is_of_real_rows
    turned = tree.update(customers(3000, 2).with_columns(~pl.col("left"))).effects()
    assert not turned.is_of_real_rows
    assert turned.columns["internet"].rates is None


def test_a_value_of_two_rows_has_no_mean():
    rows = ROWS.with_columns(
        internet=pl.when(pl.int_range(900) < 2).then(pl.lit("dial-up")).otherwise("internet")
    )
    predictor = minrisk.train(rows, "left", model="tan")
    (stored,) = (each for each in predictor.observed.columns if each.column == 0)
    place = 1 + stored.levels.index("dial-up")  # It is named, as the column has few values.
    assert stored.rates[place] is stored.log_odds[place] is None
    assert predictor.effects().to_frame().filter(value="dial-up")["rate"].is_null().all()


def test_the_strongest_level_is_drawn_however_many_are_commoner():
    town = np.append(np.repeat(np.arange(70), 30), np.full(20, 70))
    y = (town == 70) | (np.arange(len(town)) % 3 == 0)
    rows = {"town": [f"town{k}" for k in town], "y": y}
    ax = minrisk.train(rows, "y", model="naive", independent=True).effects().plot("town")
    assert ax.get_yticklabels()[0].get_text().startswith("town70")
    assert "56 left out" in ax.get_ylabel()


def test_a_reason_calls_a_level_unknown():
    random = np.random.default_rng(0)
    town = random.integers(0, 30, 700)
    town[:100] = 100 + np.arange(100)
    y = random.random(700) < np.where((town >= 100) | (town < 3), 0.9, 0.2)
    predictor = minrisk.train({"town": [f"t{k}" for k in town], "y": y}, "y", independent=True)
    new, known = predictor.predict({"town": ["Atlantis", "t1"]}, explain=1)["reason_1"]
    assert new.startswith("town = Atlantis (unknown): ")
    assert known.startswith("town = t1: ")


def test_three_long_names_are_categories():
    names = [f"the plan with {what} and no fixed term" for what in ("calls", "data", "both")]
    rows = ROWS.with_columns(plan=pl.Series(names * 300))
    predictor = minrisk.train(rows, "left", model="naive")
    assert set(predictor.effects().columns["plan"].values) == set(names)


def test_fractional_counts_have_an_effect():
    rows = {"dose": [0, 0.5, 2] * 30, "y": ["a", "a", "b", "a", "b"] * 18}
    predictor = minrisk.train(rows, "y", model="naive", kinds={"dose": "poisson"})
    assert predictor.effects().columns["dose"].values.min() == 0


def test_a_date_with_a_weekday_has_its_observed_rates():
    random = np.random.default_rng(0)
    days = random.integers(0, 700, 1500)
    y = 3 * (days % 7 < 2) + days / 350 + random.logistic(size=1500) > 2
    rows = {"booked": np.datetime64("2023-01-02") + days, "y": y}
    columns = minrisk.train(pl.DataFrame(rows), "y", independent=True).effects().columns
    assert "booked, weekday" in columns
    effect = columns["booked"]
    bins = np.searchsorted(effect.edges, rows["booked"].astype(int))
    assert_close(effect.rates[:, 1], np.bincount(bins, y) / np.bincount(bins), 1e-3)
