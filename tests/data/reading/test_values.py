from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from minrisk import MinriskError
from minrisk.data.reading.column_kinds import identifier_reason
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import as_column

DAY, NOON = date(1970, 1, 3), datetime(1970, 1, 2, 12, tzinfo=UTC)


@pytest.fixture
def column(read):
    def values_of(cells, **options):
        return read("x\tk\n" + "".join(f"{cell}\t1\n" for cell in cells), **options)["x"]

    return values_of


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " ", "?", "NA", "#N/A", "null", "-", "1e3"], [1.5, *[None] * 6, 1000]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["$1,234.50", "(7)", "$12,34,567", "１２"], [1234.5, -7, 1234567, 12]),
        (["12%", "5 %", "0"], [12, 5, 0]),
        (["7.5-", "1 234.5", "1'234", "- 2", "EUR 3"], [-7.5, 1234.5, 1234, -2, 3]),
        (["01234", "98765"], ["01234", "98765"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1" * 25, "1"], ["1" * 25, "1"]),
        (["9" * 19, "1"], ["9" * 19, "1"]),
        (["1%2", "3$4"], ["1%2", "3$4"]),
        (["-$5", "($6)", "$-7", "8"], [-5, -6, -7, 8]),
        (["1 2", "12 3"], ["1 2", "12 3"]),
        (["5'11", "6'2"], ["5'11", "6'2"]),
        (["F", "N", "T"], ["F", "N", "T"]),
        (["NA", "DE", "?"], ["NA", "DE", None]),
        (["NA", "red", "None"], [None, "red", "None"]),
        (["Sa\u0303o", "S\xe3o"], ["S\xe3o"] * 2),
        (["TRUE", "FALSE", ""], [True, False, None]),
        (["1970/01/03", "3.1.1970", "3 Jan 1970", "03-Jan-70", "January 3, 1970"], [DAY] * 5),
        (["3. Januar 1970", "3. Jan. 1970", "3 January 1970"], [DAY] * 3),
        (["3. März 1970", "03-Okt-70"], [date(1970, 3, 3), date(1970, 10, 3)]),
        (["01.13.1970", "01.03.1970"], [date(1970, 1, 13), DAY]),
        (["1/13/1970 6:00 pm"], [datetime(1970, 1, 13, 18)]),
        (["13/01/1970", "03/01/1970"], [date(1970, 1, 13), DAY]),
        (["1/13/70", "1/2/1970 6:00 PM"], [datetime(1970, 1, 13), datetime(1970, 1, 2, 18)]),
        (["1970-01-02T12:00:00Z", "1970-01-02 17:30:00.000+05:30"], [NOON] * 2),
    ],
)
def test_spellings_of_values(column, notices, cells, values):
    assert column(cells) == values
    assert not notices


CODES = [*map(str, range(90)), *(f"{number}A" for number in range(10))]


@pytest.mark.parametrize(
    ("cells", "values", "notice"),
    [
        (["New  York", "new york", "new york", "ＮＥＷ York"], ["new york"] * 4, "other spellings"),
        (["yes", "Y", "yes", "no", "no", "FALSE"], ["yes"] * 3 + ["no"] * 3, "other spellings"),
        ([*range(99), "no"], [*range(99), None], "'no'"),
        ([*range(18), "<5", "<5"], [*map(str, range(18)), "<5", "<5"], "mostly numbers"),
        (CODES, CODES, "such as '0A', '1A', '2A'. If the column holds codes, nothing needs doing"),
        (["1,5", "2.5", "3,5"], [1.5, 2.5, 3.5], "like '2.5'"),
        ([1.5, 2, "01.05.2024"], [1.5, 2, None], "'01.05.2024'"),
        (["1970-01-03"] * 2 + ["45000"], [DAY, DAY, None], "'45000'"),
        (["12%", "0.13"], [12, 0.13], "mixes units"),
        (["$12", "13 €"], [12, 13], "mixes units"),
        (["1,5", "5.200"], [1.5, 5200], "'5.200' is taken to mark thousands"),
        (["5.200", "1"], [5.2, 1], "'5.200' is taken to mark decimals"),
    ],
)
def test_guesses_that_are_reported(column, notices, cells, values, notice):
    assert column(cells) == values
    assert notice in notices[0]


@pytest.mark.parametrize(
    ("cells", "option", "choices"),
    [
        (["1,234", "5"], "decimal", {",": [1.234, 5], ".": [1234, 5]}),
        (["01/03/1970"], "date_order", {"mdy": [DAY], "dmy": [date(1970, 3, 1)]}),
    ],
)
def test_what_is_ambiguous_is_never_guessed(column, cells, option, choices):
    with pytest.raises(MinriskError, match=f'{option}="'):
        column(cells)
    assert {choice: column(cells, **{option: choice}) for choice in choices} == choices


def test_a_point_beside_semicolons_may_mark_thousands(read):
    with pytest.raises(MinriskError, match="decimals or thousands"):
        read("a;b\n5.200;1\n")
    with pytest.raises(MinriskError, match="decimals or thousands"):
        read("a;b\n" + "999;1\n" * 2000 + "5.200;1\n")
    assert read("a;b\n5.200;1,5\n")["a"] == [5200]


def test_gaps_and_spellings_can_be_given(column):
    assert column(["-99", "5", ""], missing="-99") == [None, 5, None]
    assert column(["-99,0", "5,5"], missing="-99") == [None, 5.5]
    assert column(["NA", "?", "red"], missing=[]) == ["NA", "?", "red"]
    assert column(["a", "A"], exact_text=True) == ["a", "A"]


def test_identifiers():
    sparse_whole = np.arange(50.0) ** 2
    assert identifier_reason("n", np.delete(np.arange(50.0), 7)[::-1]) == "a row counter"
    assert identifier_reason("n", sparse_whole, sampled_from=2500) == "a row counter"
    for name in "customer_id", "OBJECTID":
        assert identifier_reason(name, sparse_whole) == "an ID"
    for name in "paid", "AMOUNT_PAID", "price_index":
        assert identifier_reason(name, sparse_whole) is None
    assert identifier_reason("shop_id", np.arange(50.0) % 5) is None
    days = as_strings(np.array([f"D{row}" for row in range(1, 15)], object))
    assert identifier_reason("day", days) == "a row counter"
    quarters = as_strings(np.array(["Q1", "Q2", "Q3", "Q4"] * 3, object))
    assert identifier_reason("quarter", quarters) is None


def test_rarer_types_are_numbers():
    assert as_column(pl.Series([1, 2], dtype=pl.Int128)).tolist() == [1, 2]
    for cell in np.timedelta64(48, "h"), np.datetime64("1970-01-03"):
        assert as_column(np.array([cell, None], object))[0] == 2


def test_the_date_order_holds_for_dots_too(column):
    assert column(["01.03.1970"], date_order="mdy") == [DAY]
