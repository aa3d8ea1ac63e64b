"""Numbers and dates of every type get the decision of `predict`, or none."""

import datetime as dt
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk import Costs
from minrisk.decisions.rule import Cutoff
from tests.output.export import engines
from tests.output.export.small_models import assert_as_predict, is_undecided, of_values

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
typed_databases = pytest.mark.parametrize("database", ["duckdb", engines.POSTGRESQL], indirect=True)


@cache
def of_amounts():
    return of_values([f"${x:,.2f}" for x in (3.5, 700, 1200, 2500.25)])


def test_plain_numbers_and_gaps_are_read_from_text(database):
    cells = ["700", " 1200.5\xa0", "-3", "+.5", "", "N/A", "nan", "NA", None]
    assert_as_predict(database.decide(of_amounts(), "TEXT", cells), of_amounts(), cells)


def test_any_other_text_among_numbers_gets_no_decision(database):
    cells = ["$1,200.00", "1,200", "12 kg", "(7)", "5-", "1.2.3", "1-2", "1_000", "0x10", "inf"]
    cells += ["1e999", "2024-01-01", "yes", "\uff11"]
    assert all(map(is_undecided, database.decide(of_amounts(), "TEXT", cells)))


@pytest.mark.parametrize(
    ("form", "needs_a_type"),
    [
        *((form, True) for form in ("${},200.00", "{},200.5", "{}%", "{} kg", "{},5", "{}:30:00")),
        *((form, True) for form in ("{}/05/2024", "{} May 2024")),
        *((form, False) for form in ("{}", "{}.5", "2024-05-{}", "2024-05-{} 08:30:00")),
    ],
)
def test_an_export_says_which_columns_need_a_type(form, needs_a_type, recwarn):
    cells = [form.format(number) for number in (13, 15, 20, 22)]
    predictor = of_values(cells, **({"decimal": ","} if form == "{},5" else {}))
    statement = predictor.to_sql("sqlite", "cases")
    decided = engines.in_sqlite(statement, pl.DataFrame({"v": cells}))
    assert all(map(is_undecided, decided)) == needs_a_type
    assert any("give 'v' a type" in str(each.message) for each in recwarn) == needs_a_type


def test_a_point_gets_no_decision_where_training_had_a_decimal_comma(database):
    predictor = of_values(["3,5", "700", "1.200", "2.500,25"], decimal=",")
    pointed, whole = database.decide(predictor, "TEXT", ["1.200", "700"])
    assert is_undecided(pointed)
    assert_as_predict([whole], predictor, ["700"])
    assert_as_predict(database.decide(predictor, "NUMERIC(8, 3)", [701.2]), predictor, [701.2])


def test_a_number_that_predict_refuses_gets_no_decision(engine):
    counts = of_values([0, 1, 2, 5], kinds={"v": "poisson"})
    found = engine(counts, pl.DataFrame({"v": [np.inf, -np.inf, 1e200, -1.0, 0.0]}))
    assert list(map(is_undecided, found)) == [True, True, True, True, False]


@pytest.mark.parametrize("trained_as", [np.float32, np.float64])
def test_both_widths_of_a_typed_number_fall_into_one_bin(engine, trained_as):
    typed = [0.1, 0.3, 0.7, 1.1]
    predictor = of_values(np.array(typed, trained_as).tolist(), "scorecard", rows=300)
    assert predictor.predict(pl.DataFrame({"v": typed}))["p_yes"].n_unique() == 4
    widened = np.array(typed, np.float32).tolist()
    assert_as_predict(engine(predictor, pl.DataFrame({"v": typed + widened})), predictor, typed * 2)


@pytest.mark.parametrize("kind", ["REAL", "NUMERIC(20, 10)", "TEXT"])
def test_a_typed_number_on_an_edge_keeps_its_bin_in_any_type(database, kind):
    typed = [0.1, 0.3, 0.7, 1.1]
    predictor = of_values(typed, "scorecard", rows=300)
    assert_as_predict(database.decide(predictor, kind, typed), predictor, typed)


def test_a_real_is_the_number_that_predict_takes_it_for(database):
    cells = np.array([1 / 3, 700.1, 1234.567, -99.9], np.float32).tolist()
    predictor = of_values([3.5, 700.0, 1200.0, -99.9], missing=["-99.9"])
    found = database.decide(predictor, "REAL", cells)
    assert_as_predict(found, predictor, [*cells[:3], None])


@pytest.mark.parametrize("database", [engines.POSTGRESQL], indirect=True)
@pytest.mark.parametrize("kind", ["REAL", "DOUBLE PRECISION"])
def test_a_float_that_the_connection_rounds_gets_no_decision(database, kind):
    setting = "SET extra_float_digits = 0"
    short, long = database.decide(of_amounts(), kind, [700.5, 700 + 1 / 3], setting)
    assert_as_predict([short], of_amounts(), [700.5])
    assert is_undecided(long)


def test_whole_numbers_are_divided_as_doubles(database):
    predictor = of_values([4, 9, 20, 45, 130], transform="yeo-johnson", kinds={"v": "gaussian"})
    settings = ["SET integer_division = true"] * (database.name == "duckdb")
    cells = [0, -1, 3, 20, 131]
    assert_as_predict(database.decide(predictor, "INTEGER", cells, *settings), predictor, cells)


def test_a_tie_that_rounding_could_break_gets_probabilities_but_no_decision(engine):
    table = pl.DataFrame({"v": [*"aaabbbbccccc"] * 5, "y": [*"xxyxyyyxxxyy"] * 5})
    costs = Costs({("x", "y"): 0.1, ("y", "x"): 0.1})
    trained = minrisk.train(table, "y", model="naive", independent=True)
    for rule in None, costs, Cutoff("y", 0.5):
        predictor = replace(trained, rule=rule)
        clear, tied = engine(predictor, pl.DataFrame({"v": ["b", "unseen"]}))
        assert clear[0] == "y"
        assert tied == (None, pytest.approx(0.5), pytest.approx(0.5))


@cache
def of_moments(zone):
    """The class depends on the hour in UTC."""
    luck, start = np.random.default_rng(0), dt.datetime(2024, 1, 1, tzinfo=zone)
    labels = luck.integers(2, size=600)
    hours = 24 * luck.integers(300, size=600) + luck.integers(9, size=600) + 7 * labels
    moments = [start + dt.timedelta(hours=int(each)) for each in hours]
    table = pl.DataFrame({"v": moments, "y": np.array(["no", "yes"])[labels]})
    return minrisk.train(table, "y", independent=True)


@typed_databases
@pytest.mark.parametrize(("kind", "zone"), [("TIMESTAMPTZ", dt.UTC), ("TIMESTAMP", None)])
def test_no_zone_or_date_style_of_the_connection_changes_a_moment(database, kind, zone):
    moments = [dt.datetime(2024, 3, 5, hour, tzinfo=zone) for hour in (3, 14)]
    styles = ["ISO", "SQL, DMY", "German", "Postgres, MDY"]
    for style in styles if database.name == "postgresql" else [None]:
        settings = ["SET TimeZone = 'Asia/Tokyo'", *[f"SET DateStyle = '{style}'"] * bool(style)]
        found = database.decide(of_moments(zone), kind, moments, *settings)
        assert [row[0] for row in found] == ["no", "yes"]
        assert_as_predict(found, of_moments(zone), moments)


@typed_databases
@pytest.mark.parametrize(("kind", "zone"), [("TIMESTAMPTZ", None), ("TIMESTAMP", dt.UTC)])
def test_a_type_with_a_zone_on_one_side_only_gets_no_decision(database, kind, zone):
    (row,) = database.decide(of_moments(zone), kind, [dt.datetime(2024, 3, 5, 3)])
    assert is_undecided(row)


@pytest.mark.parametrize("zone", [None, dt.UTC])
def test_a_text_with_a_zone_on_one_side_only_gets_no_decision(database, zone):
    local, zoned = database.decide(
        of_moments(zone), "TEXT", ["2024-03-05 03:00:00", "2024-03-05 03:00:00+09:00"]
    )
    assert (is_undecided(local), is_undecided(zoned)) == (zone is not None, zone is None)


@typed_databases
def test_a_zoned_moment_among_whole_days_is_read_only_at_midnight_in_utc(database):
    days = [dt.date(2024, month, 5) for month in (1, 3, 5, 7)]
    predictor = of_values(days)
    moments = [dt.datetime(2024, 3, 5, hour, tzinfo=dt.UTC) for hour in (0, 15)]
    midnight, later = database.decide(predictor, "TIMESTAMPTZ", moments)
    assert_as_predict([midnight], predictor, [days[1]])
    assert is_undecided(later)


def test_a_workbook_of_zoned_moments_is_refused(run):
    moments = [dt.datetime(2024, month, 5, 9, tzinfo=dt.UTC) for month in (1, 3, 5, 7)]
    of_values(moments, "scorecard").save("m")
    assert "had a time zone" in run("export m -o card.xlsx", status=2).stderr


def test_yes_and_no_are_numbers_only_in_a_flag(database):
    flag, cells = of_values([0, 1], kinds={"v": "bernoulli"}), ["Yes", "false", "1"]
    assert_as_predict(database.decide(flag, "TEXT", cells), flag, cells)
    assert_as_predict(database.decide(flag, "BOOLEAN", [True, False]), flag, [True, False])
    if database.name != "sqlite":  # which stores a boolean as a number
        assert all(map(is_undecided, database.decide(of_amounts(), "BOOLEAN", [True, False])))


def test_special_codes_keep_their_bins(engine):
    luck = np.random.default_rng(0)
    ages = luck.integers(18, 80, 3000)
    cells = np.where(luck.random(3000) < 0.3, luck.choice([-9, -8, 999], 3000), ages)
    chance = np.select([cells == -9, cells == -8, cells == 999], [0.9, 0.1, 0.1], cells / 100)
    table = pl.DataFrame({"v": cells, "y": np.where(luck.random(3000) < chance, "yes", "no")})
    predictor = minrisk.train(table, "y", model="scorecard", independent=True)
    asked = [-9.0, -8.0, -10.0, -8.5, -7.0, 18.0, 79.0, 998.0, 999.0, 1000.0]
    found = engine(predictor, pl.DataFrame({"v": asked}))
    assert [row[0] for row in found[:2]] == ["yes", "no"]
    assert_as_predict(found, predictor, asked)


def test_iso_text_is_read_as_a_moment(database):
    cells = [
        "2024-03-05T12:00:00+09:00",
        "2024-03-05 14:00:00.25Z",
        "2024-02-29T03:00:00-11:00",
        "",
    ]
    found = database.decide(of_moments(dt.UTC), "TEXT", cells)
    assert_as_predict(found, of_moments(dt.UTC), cells)


def test_any_other_text_among_dates_gets_no_decision(database):
    cells = ["05/03/2024", "5 March 2024", "2023-02-29", "2024-03-05 24:00", "now", "12:00"]
    cells += ["2460375", "2024-03-05 03:00 PM", "2024-03-05 03:00:00 JST"]
    assert all(map(is_undecided, database.decide(of_moments(None), "TEXT", cells)))


@engines.needs_libreoffice
def test_a_workbook_takes_a_percent_as_training_did(tmp_path):
    written = ["0.5%", "7%", "29%", "58%"]
    predictor = of_values(written, "scorecard", rows=300)
    pasted = [{"v": (x, "0.0%")} for x in (0.005, 0.07, 0.29, 0.58)] + [{"v": 29}]
    expected = predictor.predict(pl.DataFrame({"v": [*written, "29%"]}), points=True)["points"]
    assert expected.n_unique() == 4
    assert engines.in_workbook(predictor, pasted, tmp_path)["points"][:5] == expected.to_list()


@engines.needs_libreoffice
def test_a_workbook_takes_the_usual_gaps_and_no_other_text(tmp_path):
    predictor = of_values([1.5, 2.5, None], "scorecard", rows=300)
    gaps = ["NA", " n/a ", "NaN", "NULL", "?", "-", "None", "\\N"]
    expected = predictor.predict(pl.DataFrame({"v": ["1.5", *gaps]}), points=True)["points"]
    assert expected.n_unique() == 2
    pasted = [{"v": cell} for cell in (1.5, *gaps, "$2")]
    points = engines.in_workbook(predictor, pasted, tmp_path)["points"]
    assert points[: len(pasted)] == [*expected, "#N/A"]
