import numpy as np
import polars as pl
import pytest

from minrisk import MinriskError
from minrisk.tables.dataset import read_training_file
from minrisk.tables.frames import as_column
from minrisk.tables.identifiers import identifier_reason
from minrisk.tables.values import ValueReader

ROWS = "x,y\n1,bad\n2,good\n4,bad\n"


@pytest.fixture
def notices():
    return []


@pytest.fixture
def reader(notices):
    return ValueReader(None, notices.append)


@pytest.fixture
def read(tmp_path, notices):
    def training_file(text):
        path = tmp_path / "f.csv"
        path.write_bytes(text.encode())
        return read_training_file(path, "y", {}, ["gaussian", "categorical"], None, notices.append)

    return training_file


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1970/01/03", "3.1.1970", "3 Jan 1970", "03-Jan-1970", "January 3, 1970"], [2] * 5),
        (["13/01/1970", "01/02/1970"], [12, 31]),
        (["01/13/1970", "1/2/1970 6:00 PM"], [12, 1.75]),
        (["1970-01-02T12:00:00Z", "1970-01-02 17:30:00.000+05:30"], [1.5, 1.5]),
        (["1970-01-02T06:00:00-0600"], [1.5]),
        (["7.5-", "1 234.5", "1'234", "- 2", "5 %", "EUR 3"], [-7.5, 1234.5, 1234, -2, 5, 3]),
        (["1 2", "12 3"], ["1 2", "12 3"]),
        (["5'11", "6'2"], ["5'11", "6'2"]),
        (["Sa\u0303o", "S\xe3o"], ["S\xe3o"] * 2),
    ],
)
def test_spellings_of_values(reader, notices, cells, values):
    assert reader.guess(pl.Series("x", cells)).to_list() == pytest.approx(values)
    assert not notices


@pytest.mark.parametrize("cells", [["01/02/2024"], ["01/02/2024", "13/01/2024", "01/13/2024"]])
def test_the_order_of_day_and_month_is_never_guessed(reader, notices, cells):
    assert reader.guess(pl.Series("x", cells)).to_list() == cells
    assert "day or the month" in notices[0]
    with pytest.raises(MinriskError, match="YYYY-MM-DD"):
        reader.numbers(pl.Series("x", cells))


def test_numbers_that_turn_into_categories_are_reported(reader, notices):
    assert reader.guess(pl.Series("x", [*map(str, range(18)), "<5", "<5"])).dtype == pl.String
    assert "'<5'" in notices[0]


def test_a_column_that_is_mostly_unreadable_is_refused(reader):
    with pytest.raises(MinriskError, match="most of its cells"):
        reader.numbers(pl.Series("x", ["1", *["2k"] * 5]))


@pytest.mark.parametrize(
    ("ending", "notice"),
    [("x,y\n", "repeat the header"), ("Total,3\n", "total"), ("99,\n", "no 'y'")],
)
def test_rows_that_are_no_examples_are_left_out(read, notices, ending, notice):
    dataset, labels = read(ROWS + ending)
    assert labels.classes == ("bad", "good")
    assert dataset.readings[0].detail == "1 to 4"
    assert notice in notices[0]


def test_labels_that_look_alike_are_reported(read, notices):
    assert read(ROWS + "5,Bad\n")[1].classes == ("Bad", "bad", "good")
    assert "'Bad' and 'bad'" in notices[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("39, red, y\n40, red, n\n41, blue, y\n", "no header"),
        ("5.1,3.5,0\n4.9,3.0,1\n", "no header"),
        ("% about\n@RELATION loans\n", "is ARFF"),
        ('[{"x": 1, "y": 2}]', "is JSON"),
        ("PK\x03\x04", "Excel"),
    ],
)
def test_other_formats_are_named(read, text, message):
    with pytest.raises(MinriskError, match=message):
        read(text)


def test_measurements_are_not_taken_for_ids():
    for name in "AMOUNT_PAID", "price_index":
        assert identifier_reason(name, np.arange(50.0) ** 2) is None
    assert identifier_reason("OBJECTID", np.arange(50.0) ** 2) == "an ID"
    assert identifier_reason("n", np.delete(np.arange(50.0), 7)) == "a row counter"


def test_rarer_types_are_numbers():
    assert as_column(pl.Series([1, 2], dtype=pl.Int128)).tolist() == [1, 2]
    for cell in np.timedelta64(48, "h"), np.datetime64("1970-01-03"):
        assert as_column(np.array([cell, None], object))[0] == 2


def test_a_point_that_could_mark_thousands_is_reported(notices):
    ValueReader.of(pl.DataFrame({"x": ["5.200", "0.5"]}), None, notices.append)
    assert not notices
    ValueReader.of(pl.DataFrame({"x": ["5.200", "1"]}), None, notices.append)
    assert "'5.200'" in notices[0]
