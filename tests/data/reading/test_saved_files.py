"""Errors, zero dates, durations, headings and IDs read the same from every format."""

import datetime as dt
import json
import logging
import shutil
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

import minrisk

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
HOURS = [0.5, 25.5, 50.25, 100.5, 1250.75, 3.0]
SPANS = [dt.timedelta(hours=each) for each in HOURS]
ERRORS = ["#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#CALC!", "#GETTING_DATA", "#BUSY!"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_xlsx(rows, number_format=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in book.active["A"][1:]:
        cell.data_type = "e" if str(cell.value).startswith("#") else cell.data_type
        cell.number_format = number_format or cell.number_format
    book.save("t.xlsx")
    return "t.xlsx"


def as_csv(rows):
    lines = ("\t".join("" if cell is None else str(cell) for cell in row) for row in rows)
    Path("t.csv").write_text("\n".join(lines), "utf-8")
    return "t.csv"


def as_json(rows):
    Path("t.json").write_text(json.dumps([dict(zip(rows[0], row)) for row in rows[1:]]))
    return "t.json"


def first_column(save, cells, **options):
    rows = [["x", "y"], *([cell, "ab"[k % 2]] for k, cell in enumerate(cells))]
    return minrisk.read_table(save(rows, **options))["x"].to_list()


@pytest.mark.parametrize("save", [as_xlsx, as_csv, as_json])
@pytest.mark.parametrize("value", [0.1234567890123, "north"])
def test_every_error_value_is_a_gap(save, value):
    assert first_column(save, [*ERRORS, value]) == [None] * len(ERRORS) + [value]


@pytest.mark.parametrize("zero", ["0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "#¡VALOR!"])
def test_zero_dates_are_gaps(zero):
    assert first_column(as_csv, [zero, "2024-06-13", zero]) == [None, dt.date(2024, 6, 13), None]


@pytest.mark.parametrize(
    "spell",
    [
        lambda span: f"{span // dt.timedelta(hours=1)}:{span.seconds // 60 % 60:02}:00",
        str,
        lambda span: str(pd.Timedelta(span)),
        lambda span: pd.Timedelta(span).isoformat(),
    ],
    ids=["sheet", "python", "pandas", "iso"],
)
def test_written_durations_are_hours(spell):
    assert first_column(as_csv, list(map(spell, SPANS))) == HOURS


def test_negative_durations():
    cells = ["-1:30:00", str(dt.timedelta(hours=-1.5)), "-1 days +22:30:00", "-PT1H30M"]
    assert first_column(as_csv, cells) == [-1.5] * 4


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm"])
@pytest.mark.parametrize("last", [None, "n/a", "open", "#NAME?"])
def test_a_workbooks_durations_are_hours(number_format, last):
    hours = [6.25 * k + 0.5 for k in range(25)]
    cells = [*(dt.timedelta(hours=each) for each in hours), last]
    assert first_column(as_xlsx, cells, number_format=number_format) == [*hours, None]


def test_an_open_document_keeps_long_durations_and_drops_errors():
    cells = [f'office:value-type="time" office:time-value="PT{h}H30M00S">' for h in (2, 25, 100)]
    cells += ['office:value-type="string" calcext:value-type="error"><text:p>Err:532</text:p>']
    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [word.format("x") + word.format("y")]
    rows += [f"<table:table-cell {cell}</table:table-cell>{word.format('a')}" for cell in cells]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="s">{table}</table:table>')
    assert minrisk.read_table("t.ods")["x"].to_list() == [2.5, 25.5, 100.5, None]


@pytest.mark.external
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_an_error_in_an_old_excel_file_is_a_gap(tmp_path):
    as_xlsx([["x", "y"], [0.1234567890123, "a"], ["=nothing()", "b"], [2, "=nothing()"]])
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    command = ["soffice", profile, "--headless", "--convert-to", "xls", "t.xlsx"]
    subprocess.run(command, check=True, capture_output=True)
    assert minrisk.read_table("t.xls").rows() == [(0.1234567890123, "a"), (None, "b"), (2, None)]


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_model_takes_durations_in_any_form(is_typed):
    hours = [5.0 * k + 0.5 for k in range(40)]
    typed = pl.DataFrame({"x": [dt.timedelta(hours=each) for each in hours]})
    written = pl.DataFrame({"x": [f"{int(each)}:30:00" for each in hours]})
    labels = pl.Series("y", [each > 90 for each in hours])
    predictor = minrisk.train(
        (typed if is_typed else written).with_columns(labels), "y", model="lda"
    )
    expected = predictor.predict({"x": hours})[:, -1].to_list()
    typed.write_parquet("new")
    for new in typed, written, typed.to_pandas(), typed.to_dicts(), "new":
        assert list(predictor.predict(new)["p_True"]) == pytest.approx(expected)
    predictor.save("m")
    assert minrisk.load("m").predict_proba(typed)[:, 1].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("save", [as_xlsx, as_csv])
@pytest.mark.parametrize(
    ("upper", "lower", "names"),
    [
        ("id,Spend,,Visits,,y", ",2023,2024,2023,2024,", "Spend 2023,Spend 2024,Visits 2023"),
        ("id,Spend,,Visits,,y", ",min,max,min,max,", "Spend min,Spend max,Visits min"),
        ("id,Spend,Spend,Visits,Visits,y", ",a,b,c,d,", "Spend a,Spend b,Visits c"),
        (",Spend,,Visits,,", "id,min,max,min,max,y", "Spend min,Spend max,Visits min"),
        ("id,Spend,,Visits,,y", ",1,2,1,2,", "Spend 1,Spend 2,Visits 1"),
        (",Spend,,Visits,,", "id,a,b,c,d,y", "a,b,c"),
        (",,1,2,3,4", "id,a,b,c,d,y", "a,b,c"),
        ("0,1,2,3,4,5", "id,a,b,c,d,y", "a,b,c"),
    ],
)
def test_a_header_of_two_rows_is_one(save, upper, lower, names):
    head = [
        [int(c) if c.isdigit() else c or None for c in row.split(",")] for row in (upper, lower)
    ]
    rows = [[f"C{k}", k % 90, k % 70, k % 9, k % 7, k % 3] for k in range(40)]
    table = minrisk.read_table(save(head + rows))
    assert table.columns[:4] + table.columns[-1:] == ["id", *names.split(","), "y"]
    assert table.rows() == list(map(tuple, rows))
    predictor = minrisk.train(save(head + rows), "y", model="naive")
    assert predictor.predict(save(head + rows[:4])).height == 4


@pytest.mark.parametrize("save", [as_xlsx, as_csv])
def test_the_name_of_pandas_index_under_two_header_rows_is_no_row(save):
    head = [[None, "spend", "spend", "visits", "visits"], [None, "mean", "max", "mean", "max"]]
    rows = [[k, k % 9, k % 7, k % 5, k % 3] for k in range(1, 40)]
    table = minrisk.read_table(save([*head, ["customer", *[None] * 4], *rows]))
    assert (table.columns[:2], table.height) == (["customer", "spend mean"], 39)
    assert minrisk.read_table(save([*head, [0, *[None] * 4], *rows])).height == 40


def test_a_first_row_with_a_gap_under_a_blank_name_is_a_row():
    rows = [
        ["a", "b", None, "y"],
        [None, 5, 7, "u"],
        *([k, k, k + 1, "uv"[k % 2]] for k in range(20)),
    ]
    assert minrisk.read_table(as_csv(rows)).height == 21


@pytest.mark.parametrize("save", [as_xlsx, as_csv, as_json])
@pytest.mark.parametrize(
    "cells",
    [
        ["1 Market 11", "2 Market 12"],
        ["3 Junction 2021", "4 Novel 2022"],
        ["Marina 3 12", "Decker 4 15"],
        ["Sunset 1 Mar 11", "Monkey 2 Mar 12"],
        ["2e11", "3e5", "12"],
    ],
)
def test_names_that_start_like_dates_or_numbers_stay_text(save, cells):
    assert first_column(save, cells) == cells


@pytest.mark.parametrize("save", [as_csv, as_json])
def test_long_ids_keep_every_digit_beside_a_stray_word(save):
    ids = [2**60 + k for k in range(40)]
    assert first_column(save, [*ids, "unknown"]) == [*ids, None]
    assert first_column(save, [*ids, 1.5]) == [*map(str, ids), "1.5"]


@pytest.mark.parametrize(
    "cells", [["3 oz", "2 lb"], ["3 oz"] * 39 + ["2lb"], ["2 lb 3 oz", "4 oz"]]
)
def test_mixed_units_are_named(cells):
    with pytest.warns(minrisk.MinriskWarning) as caught:
        first_column(as_csv, cells)
    told = [each.message.notice for each in caught]
    assert {"oz", "lb"} in [set(n.facts["units"]) for n in told if n.code == "several-units"]


def test_no_library_speaks(caplog):
    with caplog.at_level(logging.WARNING):
        minrisk.read_table(as_xlsx([["a", None, "y"], [1, None, "u"], [2, None, "v"]]))
    assert not caplog.records
