"""Training on an event log, and deciding from one."""

import datetime as dt
import pickle
import re
import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

import minrisk
from examples.make_orders import make_shop
from minrisk import History, MinriskError, MinriskWarning
from minrisk.predictor.training import backtest

QUARTERLY = History("customer_id", "date", "90d")
ORDERS, MEMBERS = make_shop(400)
MEMBERS = MEMBERS.drop("email")
APRIL = dt.date(2024, 4, 2)  # 90 days before the end of the log
PAST = ORDERS.filter(pl.col("date") < APRIL)


def quick(log=ORDERS, **options):
    with warnings.catch_warnings(action="ignore", category=MinriskWarning):
        return minrisk.train(log, **{"history": QUARTERLY, "model": "naive"} | options)


@pytest.fixture(scope="module")
def predictor():
    return minrisk.train(PAST, history=QUARTERLY)


def test_the_backtest_is_of_a_model_that_learnt_only_earlier_cutoffs():
    kinds = {"status": "ignore"}
    table = QUARTERLY.table(ORDERS, kinds=kinds).drop("customer_id")
    learnt = table.filter(pl.col("cutoff") < APRIL).drop("cutoff")
    tested = table.filter(cutoff=APRIL).drop("cutoff")
    alone = minrisk.NaiveBayes().fit(learnt.drop("outcome"), learnt["outcome"])
    scores = alone.predict_proba(tested.drop("outcome"))[:, 1]

    trained = quick(kinds=kinds)
    assert trained.evaluation.auc.value == pytest.approx(roc_auc_score(tested["outcome"], scores))
    assert trained.evaluation.matrix.sum() == tested.height
    assert trained.describe()["rows"] == table.height
    assert (trained.classes, trained.positive_class) == (("no", "yes"), "yes")


def test_each_active_entity_is_decided_as_of_the_day_after_the_log(predictor):
    decided = predictor.predict(PAST, explain=1)
    active = PAST.filter(pl.col("date") >= APRIL - dt.timedelta(365))["customer_id"]
    assert decided.columns == ["customer_id", "prediction", "p_no", "p_yes", "reason_1"]
    assert decided["customer_id"].to_list() == sorted(set(active))
    returned = np.isin(
        decided["customer_id"], ORDERS.filter(pl.col("date") >= APRIL)["customer_id"]
    )
    assert roc_auc_score(returned, decided["p_yes"]) > 0.8
    assert_frame_equal(predictor.predict(ORDERS, explain=1, as_of="2024-04-02"), decided)
    assert predictor.predict_proba(PAST)[:, 1].tolist() == decided["p_yes"].to_list()
    assert predictor.predict(PAST.to_pandas())["p_yes"].tolist() == decided["p_yes"].to_list()


SUBJECTS = {  # The first pattern that a feature's name matches gives its subject.
    "amount": "amount",
    "status": "status",
    "rhythm": "mean days|irregularity|usual gaps|share of periods",
    "recency": "days since",
    "frequency": "events|active days|activity",
}


def subject_of(feature):
    return next(name for name, pattern in SUBJECTS.items() if re.search(pattern, feature))


def test_the_features_of_one_subject_give_one_reason(predictor):
    table = predictor.history_table(PAST)
    decided = predictor.predict(PAST, explain=9)
    parts = predictor.contributions(table).select(*predictor.needed)
    assert parts.width > 20
    for row, of_row in zip(decided.iter_rows(named=True), parts.iter_rows(named=True)):
        reasons = [row[f"reason_{rank}"] for rank in range(1, 10) if row[f"reason_{rank}"]]
        subjects = []
        for reason in reasons:
            feature, factor, label = re.fullmatch(
                r"(.+?) (?:=|missing).*, with related features: (.+) times the odds of (.+)", reason
            ).groups()
            subjects.append(subject_of(feature))
            sign = 1 if label == "yes" else -1
            own = {k: sign * v for k, v in of_row.items() if subject_of(k) == subjects[-1]}
            assert float(factor) == pytest.approx(np.exp(sum(own.values())), rel=0.05)
            assert own[feature] == pytest.approx(max(own.values()))
        assert len(set(subjects)) == len(subjects)
    assert decided["reason_2"].count() > decided.height / 2


def test_a_reason_says_why_a_feature_is_missing():
    one_timers = ORDERS.gather_every(20).with_columns(customer_id=pl.format("X{}", pl.row_index()))
    log = pl.concat([ORDERS, one_timers])
    table = QUARTERLY.table(log)
    feature = "mean days between active days"
    others = set(table.columns) - {"customer_id", "cutoff", "outcome", feature}
    alone = quick(log, model="auto", kinds=dict.fromkeys(others, "ignore"))
    is_missing = alone.history_table(log)[feature].is_null()
    reasons = alone.predict(log, explain=1).filter(is_missing)["reason_1"]
    assert reasons.count()
    assert reasons.str.starts_with(f"{feature} missing (only one active day): ").all()


def test_monitor_names_the_features_that_grow_with_a_young_log():
    found = quick(ORDERS.filter(pl.col("date") < dt.date(2023, 5, 1))).monitor(ORDERS)
    assert "days since the first event in the last 1080 days" in found.to_dict()["growing"]
    assert set(found.growing) <= set(found.drifted)
    assert not any("90 days" in name or "last event" in name for name in found.growing)
    assert "such features grow" in repr(found)


def test_the_model_file_holds_the_recipe(predictor, tmp_path):
    predictor.save(tmp_path / "m")
    for again in minrisk.Predictor.load(tmp_path / "m"), pickle.loads(pickle.dumps(predictor)):
        assert_frame_equal(again.predict(ORDERS), predictor.predict(ORDERS))


def test_the_table_of_features_is_decided_as_the_log_is(predictor, tmp_path):
    predictor.history_table(ORDERS).write_csv(tmp_path / "today.csv")
    of_table = predictor.predict(tmp_path / "today.csv")
    assert_frame_equal(of_table, predictor.predict(ORDERS))
    with pytest.raises(MinriskError, match="already holds the features"):
        predictor.predict(tmp_path / "today.csv", as_of=APRIL)
    with pytest.raises(MinriskError, match="history --model"):
        predictor.contributions(ORDERS)
    with pytest.raises(MinriskError, match="whole log again"):
        predictor.update(ORDERS)


@pytest.mark.parametrize(
    ("log", "as_of", "message"),
    [
        (ORDERS.filter(pl.col("date") > dt.date(2024, 1, 1)), None, "windows need 551"),
        (ORDERS, "2022-06-01", "No entity"),
        (ORDERS, "2025-01-01", "every entity would seem to be lost"),
        (ORDERS, "1/7/2024", "such as 2024-07-01"),
        (ORDERS.drop("amount"), None, "'amount'"),
    ],
)
def test_a_log_that_would_give_other_features_is_refused(predictor, log, as_of, message):
    with pytest.raises(MinriskError, match=message):
        predictor.predict(log, as_of=as_of)


def test_monitor_gives_true_figures_only_for_outcomes_that_were_not_learnt(predictor):
    truth = predictor.history_table(ORDERS, as_of=APRIL)["outcome"]
    accuracy = (predictor.predict(PAST)["prediction"] == truth).mean()
    found = predictor.monitor(ORDERS, as_of=APRIL).to_dict()
    assert found["observed"]["accuracy"]["value"] == pytest.approx(accuracy)
    with pytest.warns(MinriskWarning, match="has learnt the events before 2024-04-02"):
        assert not predictor.monitor(ORDERS, as_of="2024-03-01").to_dict()["observed"]
    with pytest.raises(MinriskError, match="monitored on a single day"):
        predictor.monitor(ORDERS, time="date")


def test_models_are_compared_on_the_log_each_with_its_own_features(predictor):
    models = {"old": quick(PAST.drop("amount"), join=MEMBERS), "new": predictor}
    found = minrisk.compare_models(models, ORDERS, join=MEMBERS, by="plan")
    returned = ORDERS.filter(pl.col("date") >= APRIL)["customer_id"]
    for name, model in models.items():
        decided = model.predict(PAST, join=MEMBERS)
        expected = brier_score_loss(np.isin(decided["customer_id"], returned), decided["p_yes"])
        assert found[name].evaluation.brier.value == pytest.approx(expected)


def test_a_comparison_on_a_log_needs_the_same_task_and_unseen_outcomes(predictor):
    def compare(rival, **options):
        minrisk.compare_models({"old": predictor, "new": rival}, ORDERS, **options)

    with pytest.raises(MinriskError, match="'new' has learnt from the events up to 2024-06-30"):
        compare(quick())
    with pytest.raises(MinriskError, match="'old' has learnt from the events up to 2024-04-01"):
        compare(predictor, as_of="2024-04-01")
    with pytest.raises(MinriskError, match="lacks the outcomes of the 90d from 2024-04-03"):
        compare(predictor, as_of="2024-04-03")
    monthly = quick(PAST, history=History("customer_id", "date", "30d"))
    with pytest.raises(MinriskError, match="predict different things"):
        compare(monthly)


def test_costs_name_a_feature_and_columns_of_both_files_can_be_kept():
    costs = {("no", "yes"): "total amount in the last year", ("yes", "no"): 40}
    members = MEMBERS.with_columns(phone="0" + pl.col("customer_id").str.slice(1))
    trained = quick(costs=costs, join=MEMBERS)
    keep = ["phone", "status", "total amount in the last year"]
    decided = trained.predict(ORDERS, keep, join=members)
    is_cheaper = decided["p_no"] * decided[keep[-1]] < decided["p_yes"] * 40
    assert (is_cheaper == (decided["prediction"] == "yes")).all()
    assert (decided["phone"] == "0" + decided["customer_id"].str.slice(1)).all()
    assert set(decided["status"]) == {"delivered", "cancelled"}
    with pytest.raises(MinriskError, match="also needs 'plan', 'joined'"):
        trained.predict(ORDERS)


def test_what_a_joined_table_knows_of_the_future_is_left_out_or_called_a_leak():
    today = ORDERS.group_by("customer_id").agg(
        last_order=pl.col("date").max(),
        first_order=pl.col("date").min(),
        orders=pl.len(),
        spent=pl.col("amount").sum().round(2),
        is_current=pl.col("date").max() >= APRIL,
    )
    trained = quick(join=today)
    found = {(each.code, *each.columns) for each in trained.notices if each.columns}
    later = {("hindsight", name) for name in ("last_order", "orders", "spent")}
    assert found == {*later, ("leak", "is_current")}
    assert trained.training.without_leaks.evaluation.auc.value < trained.evaluation.auc.value
    with pytest.raises(MinriskError, match="No promise is made"):
        quick(join=today, min_precision=0.5)
    vouched = quick(
        join=today.select("customer_id", "is_current"), kinds={"is_current": "categorical"}
    )
    assert [each.code for each in vouched.notices if each.columns] == ["trusted-leak"]


def test_a_leak_in_the_log_is_named_and_left_out_with_all_its_features():
    is_current = (pl.col("date").max() >= APRIL).over("customer_id").cast(pl.Float64)
    trained = quick(ORDERS.with_columns(flag=is_current + pl.col("amount") / 1e4))
    assert trained.training.without_leaks.columns == ("flag",)
    assert trained.training.without_leaks.evaluation.auc.value == quick().evaluation.auc.value


def test_a_longer_log_is_no_change_of_units_but_cents_are():
    young = quick(ORDERS.filter(pl.col("date") < dt.date(2023, 3, 28)))
    with warnings.catch_warnings(action="error"):
        young.predict(ORDERS.with_columns(**{"Last Status": pl.col("status")}))
    with pytest.raises(MinriskError, match="other units"):
        young.predict(ORDERS.with_columns(pl.col("amount") * 100))


def test_a_regular_subscription_is_no_leak_though_its_recency_says_all():
    ends = np.random.default_rng(0).integers(1, 400, 200)
    paid = [(who, month) for who, end in enumerate(ends) for month in range(min(end, 24))]
    log = [{"who": who, "day": dt.date(2022 + m // 12, 1 + m % 12, 3)} for who, m in paid]
    trained = minrisk.train(log, history=History("who", "day", "1mo", "2y"), model="naive")
    assert trained.evaluation.accuracy.value > 0.97
    assert not trained.notices


def test_a_promise_is_tested_at_several_cutoffs_that_are_not_learnt():
    trained = quick(model="auto", min_precision=0.6)
    assert [period.start for period in trained.periods] == ["2024-01-03", "2024-04-02"]
    learnt = QUARTERLY.table(ORDERS).filter(pl.col("cutoff") < dt.date(2024, 1, 3))
    assert trained.describe()["rows"] == learnt.height


def test_a_table_that_is_too_large_keeps_some_whole_entities(monkeypatch):
    monkeypatch.setattr(backtest, "_MOST_CELLS", 15_000)
    trained = quick()
    assert trained.notices[0].code == "sampled-entities"
    assert 400 < trained.describe()["rows"] < 900


def test_your_own_model_learns_from_a_log():
    own = make_pipeline(SimpleImputer(), LogisticRegression(solver="liblinear"))
    trained = quick(model=own, kinds={"status": "ignore"})
    assert trained.predict(ORDERS).columns[0] == "customer_id"
    assert trained.evaluation.auc.value > 0.8


@pytest.mark.parametrize("option", [{"group": "status"}, {"independent": True}, {"test": PAST}])
def test_no_other_test_replaces_the_backtest(option):
    with pytest.raises(MinriskError, match=f"An event log.*takes no {next(iter(option))}"):
        quick(**option)


def test_the_commands_guard_the_files_of_a_log(run):
    ORDERS.write_csv("orders.csv")
    flags = "orders.csv --who customer_id --when date --horizon"
    printed = run(f"train {flags} 90d --model naive").stdout
    printed = " ".join(printed.split())
    assert "had an event in the previous 365 days" in printed
    events = f"{ORDERS.height:,} events of {ORDERS['customer_id'].n_unique()} customers"
    assert f"{events} became {QUARTERLY.table(ORDERS).height:,} training rows" in printed
    assert "Left out: customer_id" in printed
    assert "cutoff" not in printed
    assert "another target" in run(f"train {flags} 30d", status=2).stderr
    assert "Add --when" in run("train orders.csv --who customer_id --horizon 9d", status=2).stderr
    assert "Give --target" in run("train orders.csv", status=2).stderr
    run(f"history {flags} 90d -o orders.csv", status=2)
    for _ in range(2):
        run(f"history {flags} 90d -o table.csv")
    assert_frame_equal(minrisk.read_table("table.csv"), QUARTERLY.table(ORDERS), check_dtypes=False)


def test_a_comparison_on_a_table_of_features_needs_the_same_task(predictor):
    table = predictor.history_table(ORDERS, as_of=APRIL)
    shipped = History("customer_id", "shipped", "90d")
    rival = quick(PAST.rename({"date": "shipped"}), history=shipped)
    with pytest.raises(MinriskError, match="predict different things"):
        minrisk.compare_models({"old": predictor, "new": rival}, table)
    assert not shipped.asks_the_same_as(predictor.history)


def test_a_weight_for_a_log_is_refused_with_its_own_reason():
    with pytest.raises(MinriskError, match="weigh the same, so it takes no weight"):
        quick(weight="amount")
