"""`train` finds out how the rows are related, and its figures are then those of new rows."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, roc_auc_score

import minrisk
from minrisk import MinriskError
from minrisk.data.reading import first_pass
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.tables.labels import as_labels
from minrisk.models.default import memorising
from minrisk.predictor.design import near_copies
from minrisk.predictor.design.row_samples import agreement_within
from minrisk.predictor.training.set_rule import expected_fall

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def plain(rows, seed=0, intercept=-0.3):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 5)).round(3)
    y = random.random(rows) < expit(intercept + x[:, 0])
    return pl.DataFrame(x, schema=list("abcde")).with_columns(y=pl.Series(y))


def customers(count, each, name="customer_id", seed=0):
    """Each customer keeps its traits and its label, and only `spend` changes."""
    table = plain(count, seed).with_columns(pl.Series(name, [f"C{seed}-{k}" for k in range(count)]))
    spend = np.random.default_rng(seed + 1).normal(size=count * each).round(2)
    return pl.concat([table] * each).with_columns(spend=pl.Series(spend))


def dated(rows, start=0.0, end=1.0, turn=2.0, seed=0):
    """What tells turns from `a` to `b` as time goes on."""
    random = np.random.default_rng(seed)
    t, (a, b) = random.uniform(start, end, rows), random.normal(size=(2, rows)).round(3)
    y = random.random(rows) < expit(3 * (a * np.cos(turn * t) + b * np.sin(turn * t)))
    day = np.datetime64("2021-01-01") + (t * 700).astype(int)
    return pl.DataFrame({"day": day, "a": a, "b": b, "y": y})


def train(table, **options):
    return minrisk.train(table, "y", **{"model": "naive", **options})


def codes(predictor):
    return {each.code: each.columns for each in predictor.notices}


def design_of(run, table, flags=""):
    table.write_csv("f.csv")
    return run(f"train f.csv --target y --model naive --json {flags}")


def jittered(table, noise):
    random = np.random.default_rng(5)
    return table.with_columns(pl.col(c) + random.normal(0, noise, len(table)) for c in "abcde")


RELATED = {
    "entity": customers(150, 5),
    "shared value": customers(150, 5, "ref"),
    "near copies": customers(150, 5).drop("customer_id"),
    "copies": pl.concat([plain(500), plain(500)[:250]]),
}


@pytest.mark.parametrize("reason", RELATED)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_related_rows_are_found(run, streamed, reason, is_streamed):
    if is_streamed:
        streamed()
    found = design_of(run, RELATED[reason])["design"]["together"]
    # A stream goes by any one trait, since that needs no search for neighbours in each part.
    assert found == reason or (is_streamed and (reason, found) == ("near copies", "shared value"))


@pytest.mark.parametrize(
    "table", [RELATED["shared value"], pl.concat([plain(250), *[jittered(plain(250), 0.03)] * 2])]
)
def test_the_stated_auc_is_that_of_new_rows(table):
    predictor = train(table, model="auto")
    new = customers(3000, 1, "ref", seed=7)
    true = roc_auc_score(new["y"], predictor.predict(new)["p_True"])
    assert predictor.evaluation.auc.low < true < predictor.evaluation.auc.high


def test_independent_shuffles_and_nothing_looks_for_entities_again(monkeypatch):
    monkeypatch.delattr(memorising, "find_entities")
    predictor = train(RELATED["entity"], model="auto", independent=True)
    assert predictor.evaluation.auc.value > 0.95
    assert "Tested on shuffled rows" in repr(predictor)
    with pytest.raises(MinriskError, match="independent=True .* cannot go with group"):
        train(RELATED["entity"], independent=True, group="customer_id")


def test_the_first_lines_name_the_customers_whose_id_is_no_feature(run):
    RELATED["entity"].write_csv("f.csv")
    lines = run("train f.csv --target y --model naive").stdout.splitlines()
    assert lines[1].startswith("Tested on new customers (column customer_id)")
    minrisk.Predictor.load("f.minrisk").predict(RELATED["entity"].drop("customer_id"))


def test_rows_without_an_id_are_no_one_customer(run):
    gaps = pl.when(pl.col("a") > 0).then("customer_id")
    test = design_of(run, RELATED["entity"].with_columns(gaps))["test"]
    assert test["groups"] == 150


def test_entities_are_found_where_a_random_sample_has_no_two_rows_of_one(
    run, streamed, monkeypatch
):
    streamed()
    monkeypatch.setattr(first_pass, "_SAMPLED_ROWS", 80)
    table = customers(2500, 2, "ref").sample(fraction=1, shuffle=True, seed=0)
    table.write_parquet("f.parquet")
    result = run("train f.parquet --target y --model naive --json")
    assert result["design"]["columns"] == ["ref"]
    assert result["test"]["rows"] == 2 * result["test"]["groups"]


@pytest.mark.parametrize("seed", range(6))
def test_categories_seasons_and_chance_leave_the_test_shuffled(seed):
    random = np.random.default_rng(seed)
    day, zip_code = random.integers(1095, size=2000), random.integers(200, size=2000)
    answers = np.round(random.normal(size=2000) + random.normal(size=(4, 2000)))
    log_odds = np.sin(2 * np.pi * day / 365) + random.normal(size=200)[zip_code] + answers[0]
    table = pl.DataFrame({f"q{k}": each for k, each in enumerate(answers)})
    table = table.with_columns(y=pl.Series(random.random(2000) < expit(log_odds)))
    others = {"zip": pl.Series(zip_code).cast(str) + "Z", "day": np.datetime64("2021-01-01") + day}
    for each in table, table.with_columns(**{k: pl.Series(v) for k, v in others.items()}):
        assert "Tested on shuffled rows" in repr(train(each))


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_oversampled_class_gets_its_own_share_back(run, streamed, is_streamed):
    if is_streamed:
        streamed()
    table = plain(1500, intercept=-2)
    result = design_of(run, pl.concat([table, *[table.filter("y")] * 3]))
    assert result["design"]["oversampled"] == ["true"]
    assert run("inspect f.minrisk --json")["priors"][1] == pytest.approx(table["y"].mean())
    share = sum(result["test"]["confusion"][1]) / result["test"]["rows"]
    assert share == pytest.approx(table["y"].mean(), abs=0.04)


def test_copies_in_every_class_stay_in_the_model():
    assert train(RELATED["copies"]).describe()["rows"] == 750


@pytest.mark.parametrize("is_streamed", [False, True])
def test_rows_that_drift_are_tested_on_the_latest(streamed, is_streamed):
    if is_streamed:
        streamed()
    table = dated(2000).with_columns(pl.when(pl.col("a") < 2).then("day"))
    predictor = train(table)
    assert codes(predictor)["later-rows-worse"] == ("day",)
    assert predictor.periods[0].start > "2022-06"
    assert predictor.describe()["rows"] == 2000


def test_a_date_of_birth_orders_nothing():
    assert "later-rows-worse" not in codes(train(dated(2000).rename({"day": "BirthDate"})))


def test_a_promise_allows_for_the_drift_to_go_on():
    new = dated(9000, 1, 7 / 6, turn=1, seed=100)
    predictors = (train(dated(6000, turn=1, seed=seed), min_precision=0.75) for seed in range(6))
    reached = [precision_score(new["y"], each.predict(new)["prediction"]) for each in predictors]
    assert sum(precision < 0.75 for precision in reached) <= 1
    with pytest.raises(MinriskError, match="further fall"):
        train(dated(6000, turn=2), min_precision=0.65)


def test_a_straight_fall_is_followed_beyond_the_test():
    """The share falls from 0.9 to 0.6, so a quarter of a span later it is 0.225 under its mean."""
    times = np.arange(200_000.0)
    hits = np.random.default_rng(0).random(len(times)) < 0.9 - 0.3 * times / len(times)
    truth = as_labels(hits)
    timed = type(truth)(truth.classes, truth.codes, times=times)
    fall = expected_fall(timed, np.ones(len(times), bool), hits, tested_share=1 / 3)
    assert fall == pytest.approx(0.225, abs=0.01)


def monthly(months=12):
    """A label says whether the customer buys within four months, and nothing predicts that."""
    random = np.random.default_rng(0)
    bought = random.random((300, months + 4)) < 0.15
    return pl.concat(
        pl.DataFrame({"user": [f"U{k}" for k in range(300)], "x": random.normal(size=300)})
        .with_columns(month=pl.date(2024, month + 1, 1), step=month)
        .with_columns(y=pl.Series(bought[:, month : month + 4].any(axis=1)))
        for month in range(months)
    )


def test_in_a_test_by_time_an_id_is_a_feature_only_if_it_has_a_kind():
    without_id = monthly().drop("user")
    assert len(train(monthly(), time="month").predict(without_id)) == len(without_id)
    with pytest.raises(MinriskError, match="needs: 'user'"):
        train(monthly(), time="month", kinds={"user": "categorical"}).predict(without_id)


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("flags", ["--time month --horizon 4mo", "--time step --horizon 4"])
def test_a_horizon_leaves_a_gap(run, streamed, flags, is_streamed):
    """October to December are tested, so June is the last month whose labels are known."""
    if is_streamed:
        streamed()
    result = design_of(run, monthly(), flags + " --min-recall 0.3")
    assert (result["fitted_rows"], result["test"]["rows"]) == (6 * 300, 3 * 300)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "month", "horizon": "6m"}, "horizon is '6m'.*6mo"),
        ({"time": "month", "horizon": 6}, "needs a unit"),
        ({"time": "step", "horizon": "6mo"}, "plain numbers"),
        ({"time": "month", "horizon": "2y"}, "no row's label is known"),
        ({"horizon": "1mo", "kinds": {"month": "ignore"}}, "Give time"),
    ],
)
def test_a_horizon_that_does_not_fit_is_refused(options, message):
    with pytest.raises(MinriskError, match=message):
        train(monthly(), **options)


def test_a_horizon_goes_by_the_calendar():
    days = np.array(["2024-03-31", "2024-07-01"], "datetime64[D]").astype(float)
    earlier = LabelHorizon.of("1mo").before(days).astype("datetime64[D]")
    assert earlier.astype(str).tolist() == ["2024-02-29", "2024-06-01"]


@pytest.mark.parametrize("copied", [0.0, 0.5, 1.0])
def test_the_agreement_is_the_intraclass_correlation(copied):
    """Two rows both copy their group's label with the chance `copied` squared."""
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(3000), 4)
    own, shared = random.integers(3, size=12_000), random.integers(3, size=3000)[groups]
    classes = np.where(random.random(12_000) < copied, shared, own)
    found = agreement_within(groups, classes, ordered=False)
    assert found.share == pytest.approx(copied**2, abs=0.02)


def test_copies_do_not_lower_the_estimate_of_the_least_error():
    """With a slope of 1 on a normal column, no classifier errs on under 0.3 of the rows."""
    table = pl.concat([jittered(plain(250), 0.01), plain(250), plain(250)])
    assert minrisk.estimate_bayes_error(table.drop("y"), table["y"]).high > 0.3


def loose(count, each, noise):
    """Each entity's rows lie around a point of its own, and have its label."""
    table = plain(count).with_row_index("number")
    return jittered(pl.concat([table] * each), noise)


@pytest.mark.parametrize(
    ("table", "groups"),
    [
        (loose(40, 80, 0.05).drop("number"), 40),
        (loose(40, 80, 0.5).rename({"number": "pid"}), 40),
        (loose(200, 6, 0.5).rename({"number": "store"}), 200),
        (loose(200, 6, 0.5).with_columns(pl.col("number").cast(pl.Int32).cast(pl.Date)), 200),
        (
            loose(200, 6, 0.03)
            .with_columns(customer_id=pl.when(pl.int_range(1200) % 7 < 4).then("number"))
            .drop("number"),
            200,
        ),
    ],
    ids=["large", "large with a code", "named like a category", "a date", "an ID with gaps"],
)
def test_entities_that_are_hard_to_see(table, groups):
    assert groups / 4 < train(table).evaluation.to_dict()["groups"] <= 1.05 * groups


def test_too_many_near_copies_to_link_are_kept_together_by_region(monkeypatch):
    monkeypatch.setattr(near_copies, "_MOST_LINKED_ROWS", 500)
    monkeypatch.setattr(near_copies, "_MOST_REGIONS", 100)
    assert 50 < train(loose(300, 4, 0.02).drop("number")).evaluation.to_dict()["groups"] <= 100


def test_the_clusters_of_many_classes_are_no_entities():
    table = loose(20, 40, 0.05).with_columns(y=pl.col("number")).drop("number")
    assert "Tested on shuffled rows" in repr(train(table))


@pytest.mark.parametrize(
    "change",
    [
        pl.when(pl.int_range(2000) % 4 > 0).then("day").alias("order_date"),
        pl.col("day").dt.strftime("%Y%m%d").cast(int).alias("order_date"),
    ],
    ids=["gaps", "digits"],
)
def test_drift_is_found_by_untidy_dates(change):
    predictor = train(dated(2000).with_columns(change).drop("day"))
    assert codes(predictor)["later-rows-worse"] == ("order_date",)


def test_the_latest_rows_reach_back_until_they_hold_both_classes():
    table = dated(3000).with_columns(pl.col("y") & (pl.col("day") < pl.date(2022, 9, 1)))
    assert train(table).evaluation.matrix.sum(axis=1).min() >= 100


def test_copies_are_found_where_a_text_is_the_only_feature():
    random = np.random.default_rng(0)
    words = np.array([f"word{chr(97 + k % 26)}{chr(97 + k // 26)}" for k in range(300)])
    texts = [" ".join(random.choice(words, 12)) for _ in range(300)]
    table = pl.DataFrame({"message": texts, "y": random.random(300) < 0.5})
    predictor = train(pl.concat([table] * 3))
    assert predictor.evaluation.auc.value < 0.6


def test_of_two_named_entities_the_one_whose_rows_share_their_label_is_chosen():
    table = customers(200, 5, "patient_id")
    devices = np.random.default_rng(1).integers(300, size=len(table))
    table = table.with_columns(device_id=pl.Series([f"D{k}" for k in devices]))
    assert codes(train(table))["repeated-entity"] == ("patient_id",)


def test_an_entity_that_contains_another_is_chosen():
    table = customers(200, 6, "household_id")
    half = pl.int_range(pl.len()) // 600
    table = table.with_columns(account_id=pl.format("{}-{}", "household_id", half))
    assert codes(train(table))["repeated-entity"] == ("household_id",)


def test_a_test_by_time_has_no_copy_of_a_learnt_row():
    months = [plain(300).with_columns(month=pl.lit(f"2024-{k:02}")) for k in range(1, 7)]
    predictor = train(pl.concat(months), time="month")
    assert "of which no copy was learnt" in repr(predictor)
    assert predictor.evaluation.to_dict()["rows"] == 2 * 100


@pytest.mark.parametrize(
    ("given", "time", "expected"),
    [("6", 202403, 202309), ("1y", 202403, 202303), ("10", 20240305, 20240224), ("6", 30, 24)],
)
def test_a_horizon_counts_back_dates_that_are_written_as_numbers(given, time, expected):
    times = np.array([time, np.nan])
    horizon = LabelHorizon.of(given).for_column("when", times, dated=False)
    np.testing.assert_array_equal(horizon.before(times), [expected, np.nan])


def test_a_horizon_refuses_weeks_that_are_written_as_numbers():
    with pytest.raises(MinriskError, match="not all days or months"):
        LabelHorizon.of(6).for_column("week", np.array([202401.0, 202430.0]), dated=False)


def test_a_date_column_of_small_codes_is_a_season_and_no_time():
    table = dated(2000)
    season = (pl.col("day").rank("ordinal") * 7 // 2001).alias("date")
    assert "later-rows-worse" not in codes(train(table.with_columns(season).drop("day")))


@pytest.mark.parametrize(("intercept", "slope"), [(0.5, -1 / 18), (-1.0, 0.0)])
def test_a_count_with_one_odd_value_is_no_entity(intercept, slope):
    random = np.random.default_rng(0)
    months = np.where(random.random(1400) < 0.09, 1, random.integers(0, 73, 1400))
    y = random.random(1400) < np.where(months == 1, 0.95, expit(intercept + slope * months))
    table = plain(1400).with_columns(tenure=pl.Series(months), y=pl.Series(y))
    assert ("tenure",) not in codes(train(table)).values()


def test_a_count_with_a_rough_trend_is_no_entity_but_its_shuffled_values_are():
    random = np.random.default_rng(0)
    months = random.integers(0, 73, 2000)
    roughness = np.where(np.arange(73) % 2, 0.8, -0.8)
    y = random.random(2000) < expit(1 - months / 25 + roughness[months])
    table = plain(2000).with_columns(tenure=pl.Series(months), y=pl.Series(y))
    assert ("tenure",) not in codes(train(table)).values()
    shuffled = table.with_columns(tenure=pl.Series(random.permutation(73)[months]))
    assert ("tenure",) in codes(train(shuffled)).values()
