import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import minrisk

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def customers(n, seed):
    random = np.random.default_rng(seed)
    usage, plan = random.lognormal(3, 0.8, n), random.choice(["basic", "plus", "pro"], n)
    left = random.random(n) < expit(5 - 2 * np.log(usage) + (plan == "basic"))
    columns = {"usage": usage, "plan": plan, "noise": random.exponential(size=n)}
    return pl.DataFrame(columns | {"left": np.where(left, "yes", "no")})


@cache
def trained(model="auto"):
    return minrisk.train(customers(3000, 0), "left", model=model, min_precision=0.65)


FAULTS = {
    "usage": pl.col("usage") * 1000,
    "noise": pl.col("noise") / 1000,
    "plan": pl.col("plan").replace("pro", "premium"),
}


@pytest.mark.parametrize("model", ["auto", "naive", "tan", "scorecard"])
def test_faults_are_named_and_fair_rows_are_not(model):
    predictor = trained(model)
    assert not any(predictor.monitor(customers(n, n)).drifted for n in (50, 51, 400, 30_000))
    rows = customers(90, 1)
    for name, fault in FAULTS.items():
        if (model, name) == ("scorecard", "noise"):  # a card gives it no points, and drops it
            assert predictor.monitor(rows.with_columns(fault)).drifted == []
            continue
        assert predictor.monitor(rows.with_columns(fault)).drifted == [name]
        lost = pl.when(pl.int_range(90) % 3 > 0).then(name)
        assert predictor.monitor(rows.with_columns(lost)).drifted == [name]


def test_columns_are_ranked_by_the_decisions_that_they_move():
    rows = customers(2000, 1)
    found = trained().monitor(rows.with_columns(FAULTS["usage"], FAULTS["noise"])).to_dict()
    assert found["drifted"] == ["usage", "noise"]
    flagged = (trained().predict(rows)["prediction"] == "yes").mean()
    assert found["columns"][0]["moves"] == pytest.approx(flagged, abs=0.06)


def test_expected_figures_and_the_class_mix():
    rows = customers(20_000, 1).filter(pl.col("usage") < 18)
    expected = trained().monitor(rows.drop("left")).to_dict()["expected"]
    flagged, left = trained().predict(rows)["prediction"] == "yes", rows["left"] == "yes"
    true = {
        "accuracy": flagged == left,
        "precision": left.filter(flagged),
        "recall": flagged.filter(left),
    }
    for name, hits in true.items():
        assert expected[name]["low"] < hits.mean() < expected[name]["high"]
        assert trained().monitor(rows).to_dict()["observed"][name]["value"] == pytest.approx(
            hits.mean()
        )
    fewer = customers(20_000, 2).filter((pl.col("left") == "no") | (pl.int_range(20_000) % 4 == 0))
    mix = trained().monitor(fewer.drop("left")).to_dict()["class_mix"]
    assert mix[1]["live"] == pytest.approx((fewer["left"] == "yes").mean(), abs=0.03)


def clusters(sizes, seed, distance=2.0, offset=0.0):
    codes = np.repeat(range(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(3, len(codes)))
    x, z = noise[0] + distance * codes, noise[1] + distance * (codes == 1)
    rows = pl.DataFrame({"x": x, "z": z, "other": noise[2] + offset, "y": codes})
    return rows.sample(fraction=1, shuffle=True, seed=seed)


@pytest.mark.parametrize(("model", "distance"), [("auto", 1.5), ("naive", 8), ("naive", 2)])
def test_the_class_mix_is_estimated_only_if_it_explains_the_drift(model, distance):
    predictor = minrisk.train(clusters([700] * 3, 0, distance), "y", model=model)
    for sizes in [2400, 300, 300], [0, 1000, 2000], [30, 2940, 30], [3000, 0, 0]:
        found = predictor.monitor(clusters(sizes, 1, distance).drop("y"))
        assert found.drifted
        shares = [each.live for each in found.class_mix]
        assert shares == pytest.approx(np.divide(sizes, 3000), abs=0.05)
        assert "--prior" in repr(found)
    moved = clusters([2400, 300, 300], 1, distance, offset=1)
    found = predictor.monitor(moved.drop("y"))
    assert [each["live"] for each in found.to_dict()["class_mix"]] == [None] * 3
    assert "class mix is not estimated" in repr(found)
    assert "--prior" not in repr(found)
    assert predictor.monitor(moved).class_mix[0].live == pytest.approx(0.8)


def test_a_selection_of_rows_is_not_taken_for_a_new_class_mix():
    rows = customers(5000, 1).filter(pl.col("usage") < 18).drop("left")
    assert [each.live for each in trained().monitor(rows).class_mix] == [None, None]


def test_the_promise():
    rows = customers(3000, 1)
    tables = rows, rows.with_columns(pl.col("left").reverse()), rows.drop("left")
    found = [trained().monitor(each).to_dict()["promise"]["status"] for each in tables]
    assert found == ["kept", "broken", "unchecked"]


def test_the_command_by_period_on_a_streamed_file(run, streamed):
    trained().save("m")
    rows = customers(3000, 1).with_columns(
        month=pl.format("2024-0{}", pl.int_range(3000) // 1000 + 1)
    )
    rows.write_csv("fair.csv")
    pl.concat([rows[:2000], rows[2000:].with_columns(FAULTS["usage"])]).write_csv("odd.csv")
    streamed()
    assert "No drift was found in 3 columns" in run("monitor m fair.csv --fail-on-drift").stdout
    found = run("monitor m odd.csv --time month --fail-on-drift --report r.html --json", status=1)
    assert [each["drifted"] for each in found["periods"]] == [[], [], ["usage"]]
    assert found["rows"] == 3000
    assert "In training</text>" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["auto", "naive", "tan", "lda", "counts", "words"])
def test_a_file_of_format_1(run, name):
    folder = Path(__file__).parents[2] / "released" / "0.1.0"
    said = run("monitor --fail-on-drift", folder / f"{name}.minrisk", folder / "rows.csv")
    assert "Train it again" in said.stderr
    # Such a file does not say how far to trust a textbook model's probabilities.
    assert ("Expected now" in said.stdout) == (name in ("auto", "counts", "words"))
    assert ("Observed now" in said.stdout) == (name not in ("counts", "words"))  # no target


@pytest.mark.parametrize("model", ["auto", "naive"])
def test_predict_notices_gross_changes(model):
    predictor = trained(model)

    def codes(rows):
        with warnings.catch_warnings(record=True, action="always") as caught:
            predictor.predict(rows, accept_units=True)
        return [(each.message.notice.code, *each.message.notice.columns) for each in caught]

    rows = customers(200, 1)
    assert codes(rows) == codes(rows[:1].with_columns(usage=None)) == []
    rescaled = [("out-of-range", "usage"), ("other-units", "usage")]
    assert codes(rows.with_columns(FAULTS["usage"])) == rescaled
    assert codes(rows.with_columns(pl.col("usage") / 1000)) == rescaled
    assert codes(rows.with_columns(plan=None)) == [("wholly-blank", "plan")]


@pytest.mark.parametrize("model", ["auto", "naive"])
@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (1, 0), (0, 250), (0.1, 0.2)])
def test_a_column_of_mostly_one_value_is_within_its_own_range(model, usual, rare):
    def rows(seed):
        table = customers(1400, seed).select("usage", "left")
        is_rare = (pl.int_range(1400) % 40 == 0) & (pl.col("left") == "yes")
        return table.with_columns(flag=pl.when(is_rare).then(rare).otherwise(usual))

    predictor = minrisk.train(rows(0), "left", model=model)
    assert "flag" in predictor.needed
    with warnings.catch_warnings(record=True, action="always") as caught:
        predictor.predict(rows(1))
    assert [str(each.message) for each in caught] == []
    assert predictor.monitor(rows(1)).drifted == []


def test_an_overconfident_model_expects_what_it_gets():
    def copied(rows):
        return rows.with_columns(pl.col("usage").alias(f"copy{k}") for k in range(6))

    predictor = minrisk.train(copied(customers(5000, 0)), "left", model="naive")
    found = predictor.monitor(rows := copied(customers(5000, 1))).to_dict()
    right = (predictor.predict(rows)["prediction"] == rows["left"]).mean()
    assert found["expected"]["accuracy"]["value"] == pytest.approx(right, abs=0.025)
    assert found["class_mix"][1]["live"] == pytest.approx((rows["left"] == "yes").mean(), abs=0.05)


def test_groups_and_weights_raise_no_alarm():
    def repeated(seed):
        return pl.concat([customers(80, seed).with_row_index("who")] * 20)

    grouped = minrisk.train(repeated(0), "left", model="naive", group="who")
    assert not any(grouped.monitor(repeated(seed)).drifted for seed in (1, 2, 3))
    rows = customers(3000, 0).with_columns(w=1 + 9 * (pl.col("usage") > 18))
    assert not minrisk.train(rows, "left", model="naive", weight="w").monitor(rows).drifted


def test_a_few_huge_groups_in_training_do_not_hide_a_fault_in_a_small_batch():
    usual = customers(3000, 0).with_row_index("who")
    past = pl.concat([usual, *[usual[:2]] * 300])
    predictor = minrisk.train(past, "left", model="naive", group="who")
    batch = customers(200, 1)
    lost = pl.when(pl.int_range(200) % 3 > 0).then("usage")
    assert predictor.monitor(batch).drifted == []
    assert predictor.monitor(batch.with_columns(lost)).drifted == ["usage"]


def test_labels_of_one_class_can_break_the_promise():
    rows = customers(3000, 1).with_columns(left=pl.lit("no"))
    assert trained().monitor(rows).to_dict()["promise"]["status"] == "broken"


@pytest.mark.parametrize(
    "usage",
    [
        pl.col("usage") * 1.3,
        pl.col("usage") - 4,
        pl.lit(5.0),
        pl.lit(20.0),
        pl.when(pl.int_range(2000) % 3 == 0).then(1e6).otherwise("usage"),
    ],
)
def test_the_share_of_moved_decisions_is_the_true_one(usage):
    rows = customers(2000, 1).drop("left")
    drifted = rows.with_columns(usage=usage)
    moved = trained().predict(rows)["prediction"] != trained().predict(drifted)["prediction"]
    (column, *_) = trained().monitor(drifted).to_dict()["columns"]
    assert column["moves"] == pytest.approx(moved.mean(), rel=0.25)


def test_the_summary_leads_with_the_expected_figures():
    rows = customers(2000, 1).drop("left")
    found = trained().monitor(rows.with_columns(pl.col("usage") * 1.3))
    accuracy = found.to_dict()["expected"]["accuracy"]
    opening = "The rows have drifted, so expect an accuracy of {value:.0%} (likely {low:.0%} to "
    assert repr(found).startswith(opening.format(**accuracy))
    assert "1 of 3 columns has drifted" in repr(found)
    assert "Cost per row" not in repr(found)
    assert repr(trained().monitor(rows.with_columns(FAULTS["plan"]))).startswith("Do not count on")
