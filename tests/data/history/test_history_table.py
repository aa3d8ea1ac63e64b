"""The table that is made of an event log."""

import datetime as dt
import warnings

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from examples.make_orders import make_shop
from minrisk import History, MinriskError, MinriskWarning
from minrisk.data.history import event_log

MONTHLY = History("customer_id", "date", "30d")


@pytest.fixture(scope="module")
def orders():
    return make_shop(150)[0]


def january(day):
    return dt.date(2024, 1, day)


def codes_of(make):
    with warnings.catch_warnings(record=True, action="always") as caught:
        made = make()
    return made, [each.message.notice.code for each in caught]


PAPER_LOG = pl.DataFrame(
    [
        ("ann", january(1), 10.0, "paid"),
        ("ann", january(5), 20.0, "paid"),
        ("ann", january(5), 40.0, "paid"),
        ("bob", january(8), 7.0, "void"),
        ("cat", january(2), 1.0, "paid"),
        ("ann", january(11), 5.0, "void"),
        ("bob", january(20), 3.0, "paid"),
        ("dan", january(20), 9.0, "paid"),
        ("ann", january(21), 8.0, "paid"),
        ("dan", january(30), 2.0, "void"),
    ],
    ["who", "day", "amount", "status"],
    orient="row",
)


def test_a_small_log_gives_the_table_that_is_worked_out_on_paper():
    # The log ends with 30 January, so the cut-offs are the 11th and the 21st. An event on the day
    # of a cut-off is an outcome. Cat was last seen 19 days before the second, and is not active.
    table = History("who", "day", horizon="10d", active="12d").table(PAPER_LOG)
    expected = {
        "who": ["ann", "bob", "cat", "ann", "bob", "dan"],
        "cutoff": [january(11)] * 3 + [january(21)] * 3,
        "days since the last event": [6, 3, 9, 10, 1, 1],
        "days since the second last active day": [10, None, None, 16, 13, None],
        "days since the third last active day": [None, None, None, 20, None, None],
        "days since the first event in the last year": [10, 3, 9, 20, 13, 1],
        "events in the last 10 days": [3, 1, 1, 1, 1, 1],
        "events in the last year": [3, 1, 1, 4, 2, 1],
        "active days in the last 30 days": [2, 1, 1, 3, 2, 1],
        "active days per 10 days": [1.0, 0.769, 0.526, 1.0, 0.87, 0.909],
        "recent activity": [1.16, 0.812, 0.536, 1.08, 1.34, 0.933],
        "mean days between active days": [4.0, None, None, 5.0, 12.0, None],
        "irregularity of events": [None, None, None, 0.283, None, None],
        "usual gaps since the last event": [1.5, None, None, 2.0, 0.0833, None],
        "trend of activity": [2.0, 1.3, 1.9, 1.0, 1.15, 1.1],
        "share of periods with an event": [0.5, 0.5, 0.5, 0.667, 0.667, 0.5],
        "total amount in the last 10 days": [70.0, 7.0, 1.0, 5.0, 3.0, 9.0],
        "total amount in the last year": [70.0, 7.0, 1.0, 75.0, 10.0, 9.0],
        "mean amount": [23.333, 7.0, 1.0, 18.75, 5.0, 9.0],
        "last amount": [30.0, 7.0, 1.0, 5.0, 3.0, 9.0],
        "last status": ["paid", "void", "paid", "void", "paid", "paid"],
        "outcome": ["yes", "yes", "no", "yes", "no", "yes"],
    }
    assert table.select(list(expected)).to_dict(as_series=False) == expected
    assert [*table.columns[:2], table.columns[-1]] == ["who", "cutoff", "outcome"]


def test_an_outcome_of_one_kind_is_found_in_any_spelling():
    table = History("who", "day", "10d", "12d", outcome=("Status", "VOID")).table(PAPER_LOG)
    assert table["outcome"].to_list() == ["yes", "no", "no", "no", "no", "yes"]
    assert table["days since the last status void"].to_list() == [None, 3, None, 10, 13, None]


@pytest.mark.parametrize("seed", range(6))
def test_no_event_at_or_after_a_cutoff_changes_a_feature_there(orders, seed):
    random = np.random.default_rng(seed)
    history = History(
        "customer_id", "date", "30d", outcome=[None, ("status", "cancelled")][seed % 2]
    )
    table = history.table(orders)
    cutoff = table["cutoff"].unique().sort()[int(random.integers(12))]
    past, future = (orders.filter(pl.col("date").lt(cutoff) == side) for side in (True, False))
    days_left = (orders["date"].max() - cutoff).days
    n = future.height // 2
    changed = pl.DataFrame(
        {
            "customer_id": random.choice([*orders["customer_id"].unique().sort(), "new"], n),
            "date": np.datetime64(cutoff)
            + np.r_[0, days_left, random.integers(days_left, size=n - 2)],
            "amount": random.normal(0, 1e4, n),
            "status": random.choice(["cancelled", "lost", "other"], n),
        }
    )
    expected = table.filter(cutoff=cutoff).drop("outcome")
    found = history.table(pl.concat([changed, past])).filter(cutoff=cutoff).drop("outcome")
    assert_frame_equal(found, expected, check_exact=True)
    assert_frame_equal(history.table(past, as_of=cutoff), expected, check_exact=True)
    assert_frame_equal(history.table(orders, as_of=cutoff), expected, check_exact=True)


def test_the_order_of_the_rows_and_the_parts_change_nothing(
    orders, tmp_path, streamed, monkeypatch
):
    expected = MONTHLY.table(orders)
    streamed()
    monkeypatch.setattr(event_log, "_BUCKET_CELLS", 3000)
    orders.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    assert_frame_equal(MONTHLY.table(tmp_path / "log.csv"), expected, check_exact=True)


@pytest.mark.parametrize("dates", ["%d.%m.%Y", "%Y%m%d", "%d %b %Y 00:00"])
def test_a_log_as_a_spreadsheet_saves_it_gives_the_same_table(orders, tmp_path, dates):
    is_odd = pl.int_range(pl.len()) % 2 == 1
    who = pl.col("customer_id")
    orders.with_columns(
        pl.col("date").dt.strftime(dates),
        pl.col("amount").cast(str).str.replace(".", ",", literal=True) + " €",
        customer_id=pl.when(is_odd).then(who.str.to_lowercase() + " ").otherwise(who),
    ).write_csv(tmp_path / "log.csv", separator=";")
    found = MONTHLY.table(tmp_path / "log.csv").with_columns(who.str.to_uppercase())
    assert_frame_equal(found, MONTHLY.table(orders))


def test_the_table_comes_in_the_library_of_the_log(orders):
    table = MONTHLY.table(orders.to_pandas())
    assert table["outcome"].tolist() == MONTHLY.table(orders)["outcome"].to_list()


def test_months_follow_the_calendar(orders):
    cutoffs = History("customer_id", "date", "6 months").table(orders)["cutoff"].unique().sort()
    assert cutoffs.cast(str).to_list() == ["2023-01-01", "2023-07-01", "2024-01-01"]


def test_incomplete_rows_and_stray_dates_are_counted_and_change_nothing(orders):
    days = [None, january(1), dt.date(2099, 12, 31), dt.date(2025, 6, 3), dt.date(1900, 1, 1)]
    bad = orders.head(5).with_columns(
        customer_id=pl.Series(["a", None, "b", "c", "d"]), date=pl.Series(days)
    )
    with pytest.warns(MinriskWarning) as caught:
        table = MONTHLY.table(pl.concat([orders, bad]))
    counts = {each.message.notice.code: each.message.notice.facts["count"] for each in caught}
    assert counts == {"incomplete-events": 2, "stray-dates": 2}
    assert_frame_equal(table, MONTHLY.table(orders))


@pytest.mark.parametrize(("n_events", "n_days"), [(8, 60), (15, 120), (3, 30)])
def test_a_trickle_of_advance_orders_does_not_move_the_cutoffs(orders, n_events, n_days):
    days = np.datetime64("2024-07-05") + np.linspace(0, n_days, n_events).astype(int)
    log = pl.concat([orders, orders.head(n_events).with_columns(date=days)])
    table, codes = codes_of(lambda: MONTHLY.table(log))
    assert codes == ["stray-dates"]
    assert abs((table["cutoff"].max() - dt.date(2024, 6, 1)).days) <= 2


def test_a_missing_part_of_the_export_and_a_month_in_days_are_named(orders):
    is_lost = pl.col("date").dt.strftime("%Y-%m").is_in(["2023-09", "2023-10"])
    with pytest.warns(MinriskWarning, match=r"no event from 2023-0[89]-\d+ to 2023-1[01]"):
        MONTHLY.table(orders.filter(~is_lost))
    bills = [{"who": k, "day": dt.date(2024, m, 1)} for k in range(2, 13) for m in range(1, k + 1)]
    assert codes_of(lambda: History("who", "day", "30d").table(bills))[1] == ["monthly-events"]
    assert codes_of(lambda: History("who", "day", "1mo").table(bills))[1] == []


@pytest.mark.parametrize(
    "hindsight",
    [
        pl.len(),
        pl.col("amount").filter(pl.col("status") == "delivered").sum() // 10,
        (pl.col("date").shift(-1) - pl.col("date")).dt.total_days(),
    ],
)
def test_a_column_of_the_log_that_knows_of_later_events_is_left_out(orders, hindsight):
    log = orders.with_columns(hindsight.over("customer_id").alias("extra"))
    table, codes = codes_of(lambda: MONTHLY.table(log))
    assert codes == ["hindsight"]
    assert_frame_equal(table, MONTHLY.table(orders))
    assert "last extra" in MONTHLY.table(log, kinds={"extra": "gaussian"})


def test_a_table_of_only_the_current_customers_is_left_out(orders):
    recent = orders.filter(pl.col("date") >= dt.date(2024, 6, 1))
    current = recent.select("customer_id", plan=pl.lit("a")).unique()
    table, codes = codes_of(lambda: MONTHLY.table(orders, join=current))
    assert codes == ["only-survivors"]
    assert "plan" not in table


def test_the_days_after_a_holiday_are_no_strays(orders):
    is_closed = pl.col("date").is_between(dt.date(2024, 6, 10), dt.date(2024, 6, 26))
    assert MONTHLY.table(orders.filter(~is_closed))["cutoff"].max() == dt.date(2024, 6, 1)


def test_contact_details_get_one_notice_and_dates_may_be_short(orders):
    number = pl.col("customer_id").str.slice(1)
    log = orders.with_columns(
        pl.col("date").dt.strftime("%-d.%-m.%y"), name="Name " + number, phone="0171 55" + number
    )
    table, codes = codes_of(lambda: MONTHLY.table(log))
    assert_frame_equal(table, MONTHLY.table(orders))
    assert codes == ["too-many-values"]


def test_codes_get_no_totals_and_further_dates_no_features(orders):
    log = orders.with_columns(
        store_id=pl.int_range(pl.len()) % 7,
        invoice=pl.int_range(pl.len()) // 2,
        shipped=pl.col("date") + dt.timedelta(3),
    )
    table, codes = codes_of(lambda: MONTHLY.table(log))
    added = set(table.columns) - set(MONTHLY.table(orders).columns)
    assert {"last store_id", "different invoice values"} <= added
    assert not [name for name in added if name.startswith(("total", "mean")) or "shipped" in name]
    assert codes == ["unused-in-log"]


@pytest.mark.parametrize(
    ("change", "history", "message"),
    [
        (None, History("customer_id", "date", "13mo"), "no more than two horizons"),
        (pl.int_range(pl.len()).alias("customer_id"), MONTHLY, "on two different days"),
        (None, History("customer_id", "date", "30d", outcome=("status", "canceled")), "never"),
        (pl.lit("one").alias("customer_id"), MONTHLY, "always happens"),
        (pl.col("amount").alias("date"), MONTHLY, "Write them as dates"),
        (pl.col("status").alias("date"), MONTHLY, "Write them as dates"),
        (pl.lit(None, pl.String).alias("date"), MONTHLY, "No row"),
        (None, History("customer_id", "customer_id", "30d"), "two of"),
        (None, History("customer", "date", "30d"), "Did you mean 'customer_id'"),
    ],
)
def test_a_log_that_cannot_be_learnt_from_is_refused(orders, change, history, message):
    with pytest.raises(MinriskError, match=message):
        history.table(orders if change is None else orders.with_columns(change))


@pytest.mark.parametrize("duration", [90, "90", "12h", "0d", "-3d", "soon", "500y"])
def test_a_horizon_needs_whole_days_and_a_unit(duration):
    with pytest.raises(MinriskError, match="horizon"):
        History("who", "when", duration)


def test_a_joined_table_adds_its_columns_and_the_days_since_its_dates():
    members = {"WHO": ["Ann", "bob", "eve"], "plan": ["a", "b", "a"], "since": ["2023-12-31"] * 3}
    history = History("who", "day", "10d", "12d")
    table, codes = codes_of(lambda: history.table(PAPER_LOG, join=members))
    assert table["plan"].to_list() == ["a", "b", None, "a", "b", None]
    assert table["days since since"].to_list() == [11, 11, None, 21, 21, None]
    assert codes == ["unjoined-entities"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"who": ["ann", "Ann"], "plan": ["a", "b"]}, "several different rows for 'ann'"),
        ({"who": ["x", "y"], "plan": ["a", "b"]}, "none of the log's entities"),
        ({"id": ["ann"], "plan": ["a"]}, "no column 'who'"),
        ({"who": ["ann", "bob"], "outcome": ["a", "b"]}, "'outcome' twice"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(members, message):
    with pytest.raises(MinriskError, match=message):
        History("who", "day", "10d").table(PAPER_LOG, join=members)
