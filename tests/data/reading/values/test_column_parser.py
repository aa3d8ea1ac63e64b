import datetime as dt

import polars as pl
import pytest

from minrisk.base.notices import ignore_notice
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.values.column_parser import NotNumbersError
from minrisk.data.reading.values.reader import ValueReader

COLUMNS = [
    (["12 kg", "7.5 kg", "N/A"], [12, 7.5, None]),
    (["1.234,5", "2,25", "€3"], [1234.5, 2.25, 3]),
    (["1:30", "0:45", ""], [1.5, 0.75, None]),
    (["13/01/2024", "02/03/2024"], [dt.date(2024, 1, 13), dt.date(2024, 3, 2)]),
    (
        ["24-01-31", "99-12-30", "98-02-27"],
        [dt.date(2024, 1, 31), dt.date(1999, 12, 30), dt.date(1998, 2, 27)],
    ),
]


@pytest.fixture
def reader():
    return ValueReader(Dialect(), ignore_notice)


@pytest.mark.parametrize(("cells", "values"), COLUMNS)
def test_applying_a_format_gives_what_learning_it_gave(reader, cells, values):
    column = pl.Series("x", cells)
    assert reader.numbers(column).to_list() == values
    assert reader.numbers(column).to_list() == values


def test_a_later_batch_changes_no_format(reader):
    reader.numbers(pl.Series("x", ["12 kg", "7 kg"]))
    assert reader.numbers(pl.Series("x", ["3 lb", "4 lb", "5 kg"])).to_list() == [None, None, 5]
    assert reader.format_of("x").unit == "kg"


def test_a_trained_reader_learns_nothing():
    reader = ValueReader(Dialect(), ignore_notice, is_trained=True)
    with pytest.raises(NotNumbersError, match="most of its cells are not"):
        reader.numbers(pl.Series("x", [f"{number} kg" for number in range(9)]))
    assert not reader.formats
