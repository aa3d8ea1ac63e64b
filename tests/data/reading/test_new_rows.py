"""A model reads each new cell as training did, whatever stands in the other rows."""

import datetime as dt
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import minrisk
from minrisk import MinriskError

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
TOKYO = dt.timezone(dt.timedelta(hours=9))
MOMENTS = [dt.datetime(2023, 1, 1) + k * dt.timedelta(hours=31) for k in range(60)]
COLUMNS = {
    "floats": [k * 37.25 for k in range(60)],
    "points": [f"{k * 37.25:,.2f}" for k in range(60)],
    "commas": [f"{k * 37.25:.2f}".replace(".", ",") for k in range(60)],
    "kilos": [f"{k * 3} kg" for k in range(60)],
    "flags": [int(k % 7 < 2 or k > 40) for k in range(60)],
    "truths": ["yes" if k % 7 < 2 or k > 40 else "no" for k in range(60)],
    "levels": [["1.205", "low", "NA"][k // 21] for k in range(60)],
    "days first": [f"{each:%d/%m/%Y}" for each in MOMENTS],
    "months first": [f"{each:%m/%d/%Y}" for each in MOMENTS],
    "days": [each.date() for each in MOMENTS],
    "local": MOMENTS,
    "local text": list(map(str, MOMENTS)),
    "zoned": [each.replace(tzinfo=TOKYO) for each in MOMENTS],
    "zoned text": [f"{each}+09:00" for each in MOMENTS],
}
NUMBERS = [1.205, 2.5, 700, "1.205", "1,205", "12,5", "3.5", "no", True, "2 kg", None]
DATES = ["01/02/2023", "13/02/2023", "02/14/2023", "2023-02-03", dt.date(2023, 1, 9), "soon"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def trained(name):
    labels = [k + k % 9 * 3 > 40 for k in range(60)]
    rows = {"x": COLUMNS[name], "y": labels}
    kinds = {"x": "categorical" if name in ("truths", "levels") else "gaussian"}
    return minrisk.train(rows, "y", model="naive", kinds=kinds, independent=True)


def first_chance(name, rows):
    return next(iter(trained(name).predict(rows)["p_True"]))


def records(*cells):
    return [{"x": cell} for cell in cells]


def as_csv(*cells):
    Path("new.csv").write_text("x\tk\n" + "".join(f"{cell}\t1\n" for cell in cells))
    return "new.csv"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, NUMBERS) for name in ("points", "commas", "kilos", "flags")),
        ("truths", ["Y", "no", "maybe", 1, False]),
        ("levels", [1.205, "NA", "LOW", "DE", "12,5"]),
        ("days first", DATES),
        ("months first", DATES),
    ],
)
def test_a_row_is_read_alike_in_any_company(name, cells):
    random, compared = np.random.default_rng(0), 0
    for cell in cells:
        try:
            alone = first_chance(name, records(cell))
        except MinriskError:
            continue
        for _ in range(4):
            others = [cells[k] for k in random.integers(len(cells), size=2)]
            try:
                assert first_chance(name, records(cell, *others)) == pytest.approx(alone), others
                compared += 1
            except MinriskError as error:
                assert "decimals or thousands" in str(error)  # noqa: PT017
    assert compared >= 2 * len(cells)


@pytest.mark.parametrize("name", ["floats", "commas"])
@pytest.mark.parametrize("form", ["dicts", "pandas", "json", "xlsx"])
def test_a_stored_number_is_never_parsed_again(name, form):
    rows = records(1.205, *(f"{k}01,5" for k in range(1, 10)))
    Path("json").write_text(json.dumps(rows))
    pd.DataFrame(rows).assign(k=1).to_excel("t.xlsx", index=False)
    new = {"dicts": rows, "pandas": pd.DataFrame(rows), "json": "json", "xlsx": "t.xlsx"}[form]
    assert first_chance(name, new) == pytest.approx(first_chance(name, records(1.205)))


def test_only_a_file_that_is_plainly_of_another_locale_is_read_by_that():
    commas = [f"{k}01,5" for k in range(1, 10)]
    as_small, as_large = (first_chance("points", records(each)) for each in (1.205, 1205))
    assert first_chance("points", as_csv("1.205", "12,5")) == pytest.approx(as_small)
    assert first_chance("points", as_csv("1.205", *commas)) == pytest.approx(as_large)
    with pytest.raises(MinriskError, match="decimals or thousands"):
        first_chance("points", records("1,205", *commas))


def test_a_file_in_the_other_order_of_dates_is_followed_or_refused():
    rows = [f"{day},{k > 30}" for k, day in enumerate(COLUMNS["months first"])]
    Path("all.csv").write_text("\n".join(["x,y", *rows]))
    predictor = minrisk.train("all.csv", "y", model="naive", independent=True)
    Path("new.csv").write_text("x,k\n" + "".join(f"{d:02}/02/2023,1\n" for d in range(1, 20)))
    assert predictor.predict("new.csv").row(0) == predictor.predict(records("2023-02-01")).row(0)
    Path("new.csv").write_text("x,k\n01/02/2023,1\n13/02/2023,1\n")
    with pytest.raises(MinriskError, match="other order"):
        predictor.predict("new.csv")


@pytest.mark.parametrize("cell", ["5.2.23", "05.2.23", "5.02.23", "5-2-23"])
def test_a_column_of_dates_takes_days_and_months_of_one_digit(cell):
    expected = first_chance("days first", records(dt.date(2023, 2, 5)))
    assert first_chance("days first", records(cell)) == expected


def zoned_forms(moment):
    frame = pd.DataFrame({"x": [moment]})
    named = pl.DataFrame({"x": [moment]}).select(pl.col("x").dt.convert_time_zone("Asia/Tokyo"))
    return [records(moment), records(moment.isoformat()), frame, named]


@pytest.mark.parametrize("name", ["local", "local text"])
def test_a_zone_that_training_lacked_is_refused(name):
    moment = dt.datetime(2023, 2, 3, 3, tzinfo=TOKYO)
    for rows in [*zoned_forms(moment), records(MOMENTS[1], moment)]:
        with pytest.raises(MinriskError, match="has a time zone"):
            trained(name).predict(rows)


@pytest.mark.parametrize("name", ["zoned", "zoned text"])
def test_a_zone_that_training_had_is_needed_and_may_be_any(name):
    expected = first_chance(name, records("2023-02-02T18:00:00Z"))
    for rows in zoned_forms(dt.datetime(2023, 2, 3, 3, tzinfo=TOKYO)):
        assert first_chance(name, rows) == pytest.approx(expected)
    for cell in MOMENTS[1], str(MOMENTS[1]):
        with pytest.raises(MinriskError, match="has no time zone"):
            trained(name).predict(records(cell))


@pytest.mark.parametrize(
    "cell",
    [
        *(f"2023-02-03 08:00 {zone}" for zone in ("EST", "CEST", "GMT+2", "Europe/Berlin", "(PT)")),
        "2023-02-03T08:00:00+01:00[Europe/Berlin]",
        "Feb 3, 2023 8:00 AM Eastern Standard Time",
        "Fri Feb 03 08:00:00 PST 2023",
    ],
)
def test_a_named_zone_is_never_a_gap(cell):
    for name, usual in ("local", COLUMNS["local text"]), ("zoned", COLUMNS["zoned text"]):
        for rows in records(cell), records(*[cell] * 9), as_csv(*usual, cell):
            with pytest.raises(MinriskError, match="names a time zone"):
                trained(name).predict(rows)
    assert first_chance("days", records(cell)) == first_chance("days", records("2023-02-03 08:00"))


def test_training_tells_of_named_zones():
    named = [f"{each} CET" for each in MOMENTS]
    with pytest.warns(minrisk.MinriskWarning, match="names time zones"):
        minrisk.read_table(as_csv(*named))
    with pytest.raises(MinriskError, match="names a time zone"):
        minrisk.read_table(as_csv(*COLUMNS["local text"], named[0]))
    assert minrisk.read_table(as_csv(*(f"{each} GMT" for each in MOMENTS)))["x"].count() == 60


def test_a_model_of_days_takes_a_zoned_midnight_as_its_own_day():
    expected = first_chance("days", records("2023-02-03"))
    text, _, _, named = zoned_forms(dt.datetime(2023, 2, 3, tzinfo=TOKYO))
    assert [first_chance("days", rows) for rows in (text, named)] == [expected] * 2


def test_a_table_with_zones_keeps_them_when_it_is_read():
    path = as_csv(*COLUMNS["zoned text"])
    assert first_chance("zoned", minrisk.read_table(path)) == first_chance("zoned", path)
    with pytest.raises(MinriskError, match="Give all their zone"):
        minrisk.read_table(as_csv("2023-02-03 08:00+09:00", "2023-02-03 08:00"))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(("fitted", "given"), [("local", "zoned"), ("zoned", "local")])
def test_an_estimator_refuses_a_zone_on_one_side(library, fitted, given):
    model = minrisk.NaiveBayes().fit(library({"x": COLUMNS[fitted]}), [0, 1] * 30)
    assert len(model.predict(library({"x": COLUMNS[fitted]}))) == 60
    with pytest.raises(MinriskError, match="time zone"):
        model.predict(library({"x": COLUMNS[given]}))
