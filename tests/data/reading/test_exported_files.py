"""Files as other programs export them read as a clean one does, and plain ones stay as they are."""

import datetime as dt
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minrisk
from minrisk import MinriskError

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
DAYS = [dt.date(2021, 1, 3) + dt.timedelta(17 * k) for k in range(40)]
LABELS = ["yes", "no"] * 20
DATE_FORMS = "%d%b%Y", "%b-%d-%Y", "%A, %B %d, %Y", "%d/%b/%Y:00:00:00 +0000", "%Y-%b-%d"
DATE_FORMS += "%a %b %d 00:00:00 %Y", "%a, %d %b %Y 00:00:00 GMT", "%Y年%m月%d日"
LAYOUTS = {
    "plain": lambda head, rows: [head, *rows],
    "questions": lambda head, rows: [head, "How heavy?;Since when?;Where?", *rows],
    "a wide note": lambda head, rows: ["Members; all regions; unchecked", head, *rows],
    "closing separators": lambda head, rows: [head, *(f"{row};" for row in rows)],
    "notes": lambda head, rows: [head, *rows, ";;", "From our own list;;", "Page 1"],
    "a source": lambda head, rows: [head, *rows, "Source: the club"],
    "a total": lambda head, rows: [head, *rows, "12345;;Grand total"],
    "a NUL": lambda head, rows: [head, *rows[:-1], rows[-1] + "\0"],
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(cells, name="x"):
    pl.DataFrame({name: cells, "y": LABELS[: len(cells)]}).write_csv("t.csv", separator="\t")
    return "t.csv"


def codes_of(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return [each.message.notice.code for each in caught]


@given(
    st.lists(
        st.tuples(st.integers(1, 99_999), st.dates(dt.date(1900, 1, 1), dt.date(2099, 1, 1))),
        min_size=14,
        max_size=20,
    ),
    st.sampled_from(["{}", "{} kg", "{}km", "R$ {}", "{} kr.", "SEK {}", "{} Years"]),
    st.sampled_from(DATE_FORMS),
    st.sampled_from(list(LAYOUTS)),
)
def test_any_table_saved_in_any_way_reads_back(tmp_path_factory, cells, amount, date, layout):
    rows = [(cents / 100, day, "north") for cents, day in cells]
    lines = [
        f"{amount.format(f'{x:.2f}'.replace('.', ','))};{day:{date}};{r}" for x, day, r in rows
    ]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(LAYOUTS[layout]("size;day;region", lines)), "utf-8")
    assert minrisk.read_table(path).rows() == rows


@pytest.mark.parametrize(
    "cells",
    [
        ["12A", "14A", "7A"],
        ["1E1", "205", "2E3"],
        ["Zone 1", "Zone 2"],
        ["16.5.1", "17.1.2"],
        ["1 PM", "12 PM"],
        ["5 kg", "7 lb", "9 oz"],
    ],
)
def test_codes_and_mixed_units_stay_text(cells):
    assert minrisk.read_table(written(cells))["x"].to_list() == cells


def test_real_exponents_times_and_sparse_last_rows():
    assert minrisk.read_table(written(["1E3", "2.5E-1"]))["x"].to_list() == [1000, 0.25]
    assert minrisk.read_table(written(["07:45", "1:30 PM"]))["x"].to_list() == [7.75, 13.5]
    Path("t.csv").write_text("name,x,y\nAl Bo,1,a\nCy Do,2,b\nEd Fo,,\n")
    assert minrisk.read_table("t.csv").row(-1) == ("Ed Fo", None, None)


def test_two_digit_years():
    first = written([f"{day:%y/%m/%d}" for day in DAYS])
    assert codes_of(lambda: minrisk.read_table(first)) == ["maybe-year-first"]
    assert minrisk.read_table(first, date_order="ymd")["x"].to_list() == DAYS
    last = written([f"{day:%d/%m/%y}" for day in DAYS])
    assert codes_of(lambda: minrisk.read_table(last)) == []
    for years in range(1950, 1990), range(1995, 2035):
        days = [dt.date(year, 3, 15) for year in years]
        assert minrisk.read_table(written([f"{d:%d/%m/%y}" for d in days]))["x"].to_list() == days


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_model_keeps_the_column_formats_of_training(streamed, is_streamed):
    if is_streamed:
        streamed()
    days = [dt.date(1950 + k, 3, 15) for k in range(40)]
    plain = pl.DataFrame({"born": days, "size": range(0, 120, 3), "ort": ["юг", "север"] * 20})
    odd = plain.with_columns(
        pl.col("born").dt.strftime("%y-%m-%d"), size=pl.format("{} kg", "size")
    )
    text = odd.with_columns(y=pl.Series(sorted(LABELS))).write_csv()
    Path("all.csv").write_text(text, "cp1251")
    Path("one.csv").write_text("born,size,ort\n61-03-04,33 kg,юг\n", "cp1251")
    minrisk.train("all.csv", "y", model="naive", encoding="cp1251").save("m")
    predictor = minrisk.Predictor.load("m")
    case = {"born": dt.date(1961, 3, 4), "size": 33, "ort": "юг"}
    clean = minrisk.train(plain.with_columns(y=pl.Series(sorted(LABELS))), "y", model="naive")
    assert predictor.predict("one.csv").row(0) == pytest.approx(clean.predict([case]).row(0))
    assert "stray-cells" in codes_of(lambda: predictor.predict([case | {"size": "33 lb"}]))


@pytest.mark.parametrize(
    "cells", [["5 kg", "7 lb", "9 oz"], ["2021-Q1", "2022-Q3"], ["7h45", "9h10"], ["1.5k", "2.5M"]]
)
def test_categories_that_look_measured_get_a_notice(cells):
    rows = pd.DataFrame({"x": np.resize(cells, 40)})
    told = minrisk.train(rows.assign(y=LABELS), "y", model="naive").notices
    assert ("look-alikes", ("x",)) in [(each.code, each.columns) for each in told]
    assert codes_of(lambda: minrisk.NaiveBayes().fit(rows, LABELS)) == ["look-alikes"]
    assert not codes_of(lambda: minrisk.NaiveBayes(kinds={"x": "categorical"}).fit(rows, LABELS))


def test_an_estimator_tells_of_another_type_and_of_unknown_levels():
    rows = pl.DataFrame({"day": DAYS, "plan": LABELS})
    model = minrisk.NaiveBayes().fit(rows, LABELS)
    assert codes_of(lambda: model.predict(rows)) == []
    assert codes_of(lambda: model.predict(rows.cast({"day": int}))) == ["other-type"]
    assert codes_of(lambda: model.predict(rows.with_columns(plan=7))) == ["unseen-levels"]


@pytest.mark.parametrize("library", ["pandas", "polars", "lists"])
def test_long_integers_stay_apart(library):
    shops = [2**60, 2**60 + 1] * 19 + [None] * 2
    rows = {
        "pandas": pd.DataFrame({"x": pd.array(shops, "Int64")}),
        "polars": pl.DataFrame({"x": shops}),
        "lists": [[shop] for shop in shops],
    }[library]
    labels = [7, 2**63 + 1] * 20
    found = minrisk.NaiveBayes(kinds="categorical").fit(rows, labels).predict(rows)
    assert found.tolist()[:38] == labels[:38]


def test_r_row_names_and_json_comments():
    Path("r.txt").write_text('"x" "y"\n"3" 1.5 "a"\n"8" 2.5 "b"\n')
    assert minrisk.read_table("r.txt").select("x", "y").rows() == [(1.5, "a"), (2.5, "b")]
    Path("j").write_text('// head\n{"x": 5}\n# more\n{"x": 1}\n')
    assert minrisk.read_table("j")["x"].to_list() == [5, 1]


def test_a_folder_of_parquet_from_pandas():
    moments = pd.to_datetime(DAYS, utc=True).tz_convert("+05:30")
    rows = pd.DataFrame({"at": moments, "y": LABELS}, index=np.arange(40) ** 2)
    rows.to_parquet("parts", partition_cols=["y"])
    Path("parts/desktop.ini").write_text("[.ShellClassInfo]")
    expected = [(dt.datetime.combine(day, dt.time(), dt.UTC), y) for day, y in zip(DAYS, LABELS)]
    assert minrisk.read_table("parts").sort("at").rows() == expected
    pq.write_table(pa.table({"x": pa.array([Decimal(1)], pa.decimal256(50, 2))}), "wide")
    with pytest.raises(MinriskError, match=r"'x' .* 50 digits"):
        minrisk.read_table("wide")


def test_a_workbook_with_merged_cells_old_days_times_and_notes():
    book = openpyxl.Workbook()
    rows = [("north", dt.date(1870 + 20 * k, 3, 5), dt.time(k, 30)) for k in range(4)]
    for row in [(), ("region", "built", "at"), *rows, (), ("As of last spring",)]:
        book.active.append((None, *row))
    book.active.merge_cells("B3:B6")
    book.save("t.xlsx")
    assert minrisk.read_table("t.xlsx").rows() == [(*r[:2], k + 0.5) for k, r in enumerate(rows)]


def test_stored_numbers_do_not_settle_what_text_means():
    book = openpyxl.Workbook()
    for row in [("x", "y"), ("1,125", "a"), (2.25, "b"), (3.5, "a")]:
        book.active.append(row)
    book.save("t.xlsx")
    with pytest.raises(MinriskError, match="decimals or thousands"):
        minrisk.read_table("t.xlsx")
    assert minrisk.read_table("t.xlsx", decimal=",")["x"].to_list() == [1.125, 2.25, 3.5]


def test_arff_levels_and_an_empty_column():
    head = "@relation r\n@attribute x {Bb,bb}\n@attribute z string\n@attribute y {A,a}\n@data\n"
    Path("t").write_text(head + "Bb,?,A\nbb,?,a\n" * 10)
    predictor = minrisk.train("t", "y", model="naive")
    found = predictor.predict({"x": ["Bb", "bb"], "z": ["rang", "wrote"]})
    assert found["prediction"].to_list() == ["A", "a"]


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        (["colour,size,y", "green,medium,died", *["red,big,a", "blue,small,b"] * 20], 41),
        (["name, age, y", *["Al Bo, 20, a"] * 9, "", *["Cy Do, 30, b"] * 3], 12),
        (["colour, size, y", *["red,big,a", "blue,small,b"] * 5], 10),
        (["x,z,y", *(f"{k},{k * k},a" for k in range(9)), "36,204,All"], 9),
        (["x,y", "1. How old are you?,2. Still here?", *(f"{k},a" for k in range(20))], 20),
    ],
)
def test_rows_are_told_from_what_is_none(lines, rows):
    Path("t.csv").write_text("\n".join(lines))
    found = minrisk.read_table("t.csv")
    assert (found.height, found.columns[-1]) == (rows, "y")


def test_one_odd_cell_does_not_change_its_column():
    found = minrisk.read_table(written([*(f"{d:%d/%m/%y}" for d in DAYS[:39]), "29/02/23"]))
    assert found["x"].to_list() == [*DAYS[:39], None]
    assert minrisk.read_table(written([*map(str, range(39)), "1E5"]))["x"][-1] == 1e5
