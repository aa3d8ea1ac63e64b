import io
import json
from datetime import date

import pandas as pd
import polars as pl
import pytest
from scipy.io import arff

from minrisk import MinriskError, read_table

TABLE = {
    "n": [1, 2, 3],
    "x": [1 / 3e10, None, 2.5],
    "code": ["007", "010", "123"],
    "region": ["NA", "EU", "EU"],
    "day": [date(2024, 1, 2)] * 3,
}


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
def test_workbooks(read, notices, engine):
    with pd.ExcelWriter(stream := io.BytesIO(), engine=engine) as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame([["Title"]]).to_excel(book, sheet_name="Data", index=False, header=False)
        pd.DataFrame(TABLE).to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        mixed = pd.DataFrame({"x": [1 / 3e10] * 5 + ["oops"]})
        mixed.to_excel(book, sheet_name="Mixed", index=False)
    found = read(stream.getvalue())
    assert found == TABLE | {"x": pytest.approx(TABLE["x"], abs=1e-22)}
    assert "sheet 'Data' is read" in notices[0]
    assert read(stream.getvalue(), sheet=3)["x"][4:] == pytest.approx([1 / 3e10, None], abs=1e-22)
    with pytest.raises(MinriskError, match="Did you mean 'Data'"):
        read(stream.getvalue(), sheet="Dta")
    with pytest.raises(MinriskError, match="damaged"):
        read(stream.getvalue()[:-40])


def test_parquet_and_json(read):
    frame = pl.DataFrame(TABLE)
    frame.write_parquet(stream := io.BytesIO())
    assert (
        read(stream.getvalue()) == read(frame.write_ndjson()) == read(frame.write_json()) == TABLE
    )
    with pytest.raises(MinriskError, match="damaged Parquet"):
        read(stream.getvalue()[:-9])


def test_untidy_json_lines(read):
    rows = [{"a": float("nan"), "b": True}, {"b": "no", "a": 1, "c": [1]}]
    found = read("\n".join(map(json.dumps, rows)), exact_text=True)
    assert found == {"a": [None, 1], "b": ["true", "no"], "c": [None, "[1]"]}
    with pytest.raises(MinriskError, match="Line 2 of .* not JSON"):
        read('{"a": 1}\n{"a": \n')


ARFF = """% about
@RELATION 'a b'
@attribute 'my x' REAL % trailing
@attribute grade{1,2}
@attribute note string
@data
1.5, 2, 'it\\'s 5%, ok'
?,1,plain
{0 4}
"""


def test_arff(read):
    notes = ["it's 5%, ok", "plain", None]
    assert read(ARFF) == {"my x": [1.5, None, 4], "grade": ["2", "1", "1"], "note": notes}
    with pytest.raises(MinriskError, match="Line 10 of .* 2 value"):
        read(ARFF + "1,2\n")


def test_real_files_match_other_readers(data):
    theirs = arff.loadarff(data / "files/hypothyroid.arff")[0]
    ours = read_table(data / "files/hypothyroid.arff")
    assert ours["TSH"].to_numpy() == pytest.approx(theirs["TSH"], nan_ok=True)
    assert ours["Class"].to_list() == [label.decode() for label in theirs["Class"]]
    with pytest.warns(UserWarning, match="no header"):
        texts = read_table(data / "files/sms-spam.tsv")["column_2"]
    assert len(texts) == len((data / "files/sms-spam.tsv").read_bytes().splitlines())


def test_a_folder_is_one_table(tmp_path):
    for name, text in {"1.csv": "a,b\n1,x\n", "2.csv": "B;a\ny;2\n", "_SUCCESS": ""}.items():
        (tmp_path / name).write_text(text)
    assert (
        read_table(tmp_path).rows() == read_table(tmp_path / "*.csv").rows() == [(1, "x"), (2, "y")]
    )
    (tmp_path / "3.csv").write_text("a,c\n1,2\n")
    with pytest.raises(MinriskError, match="only one has 'b', 'c'"):
        read_table(tmp_path)


def test_a_stored_number_is_not_read_by_the_decimal_mark_of_text(read):
    cells = {"a": [1.234, 2, "2,5", 3, 4], "b": ["1,5", "2,5", "1.234", "3,5", "4"]}
    pd.DataFrame(cells).to_excel(stream := io.BytesIO(), index=False)
    assert read(stream.getvalue()) == {"a": [1.234, 2, 2.5, 3, 4], "b": [1.5, 2.5, 1234, 3.5, 4]}


def test_files_of_one_table_share_their_decimal_mark(tmp_path):
    (tmp_path / "1.csv").write_text("a;b\n1;2\n")
    (tmp_path / "2.csv").write_text("a;b\n1.234;2,5\n")
    assert read_table(tmp_path)["a"].to_list() == [1, 1234]
    (tmp_path / "3.csv").write_text("a,b\n1.234,2.5\n")
    with pytest.raises(MinriskError, match="marks decimals with a comma"):
        read_table(tmp_path)


def test_a_declared_category_is_no_gap(read):
    text = "@relation r\n@attribute a {NA,low}\n@attribute b real\n@data\nNA,1\nlow,2\n?,3\n"
    assert read(text)["a"] == ["NA", "low", None]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("@data", "@date", "where an @attribute or @data belongs"),
        ("note string", "note relational", "not supported"),
        ("{0 4}", "{9 4}", "not an attribute and its value"),
        (ARFF.partition("@data")[2], "", "no rows"),
    ],
)
def test_broken_arff(read, old, new, cause):
    with pytest.raises(MinriskError, match=cause):
        read(ARFF.replace(old, new))


@pytest.mark.parametrize(("sheet", "cause"), [(1, "is empty"), (2, "has no rows")])
def test_sheets_without_a_table(read, sheet, cause):
    with pd.ExcelWriter(stream := io.BytesIO(), engine="openpyxl") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame(columns=["a", "b"]).to_excel(book, sheet_name="Names", index=False)
    with pytest.raises(MinriskError, match=cause):
        read(stream.getvalue(), sheet=sheet)
