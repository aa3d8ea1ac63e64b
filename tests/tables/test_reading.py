import numpy as np
import polars as pl
import pytest

from minrisk import MinriskError
from minrisk.tables.delimited import read_delimited
from minrisk.tables.identifiers import identifier_reason
from minrisk.tables.values import ValueReader


def guess(cells, mark=None):
    notices, series = [], pl.Series("x", cells, pl.String)
    return ValueReader.of(series.to_frame(), mark, notices.append).guess(series).to_list(), notices


@pytest.mark.parametrize(
    "data",
    [
        "a,b,c\n1,é,x\n2,ü,y\n".encode(),
        "\ufeffa;b;c\r\n1;é;x\r\n\r\n2;ü;y".encode(),
        "a\tb\tc\n1\té\tx\n2\tü\ty\n".encode("utf-16"),
        "sep=|\na|b|c\n1|é|x\n2|ü|y\n".encode("cp1252"),
        'Loans\n\na, b, c\n1, "é", x\n2, "ü", y\n'.encode(),
    ],
)
def test_dialects(data):
    frame = read_delimited(data, "f", lambda _: None)
    assert frame.to_dict(as_series=False) == {"a": ["1", "2"], "b": ["é", "ü"], "c": ["x", "y"]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 of f has 2 cells"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "Line 3 of f has 3 cells"),
        (b'a,b\n1,"x\n2,y\n', "Close the quote"),
        (b"a,a\n1,2\n", "Several columns"),
        (b"\x00\x01\x02", "neither text nor Parquet"),
    ],
)
def test_a_broken_file_is_never_read_silently(data, message):
    with pytest.raises(MinriskError, match=message):
        read_delimited(data, "f", lambda _: None)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " ", "?", "NA", "1e3"], [1.5, None, None, None, 1000]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["$1,234.50", "(7)", "12%"], [1234.5, -7, 12]),
        (["1970-01-03", "1970-01-01 12:00"], [2, 0.5]),
        (["01234", "98765"], ["01234", "98765"]),
        (["NA", "DE", "?"], ["NA", "DE", None]),
    ],
)
def test_values(cells, values):
    assert guess(cells) == (values, [])


def test_an_ambiguous_comma_asks_for_the_mark():
    with pytest.raises(MinriskError, match="--decimal"):
        guess(["1,234", "5"])
    assert guess(["1,234", "5"], ",")[0] == [1.234, 5]
    assert guess(["1,234", "5"], ".")[0] == [1234, 5]


def test_a_stray_word_among_numbers_is_reported():
    values, notices = guess([*map(str, range(99)), "oops"])
    assert values[-2:] == [98, None]
    assert "'oops'" in notices[0]


def test_identifiers():
    sparse_whole = np.arange(50.0) ** 2
    assert identifier_reason("n", np.arange(50.0)[::-1]) == "a row counter"
    assert identifier_reason("customer_id", sparse_whole) == "an ID"
    assert identifier_reason("paid", sparse_whole) is None
    assert identifier_reason("shop_id", np.arange(50.0) % 5) is None
