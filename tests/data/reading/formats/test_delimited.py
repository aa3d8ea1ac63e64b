import csv
import gzip
import io
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from minrisk import MinriskError
from minrisk.data.reading.formats import delimited

TABLE = {"a": [1, 2], "b": ["é", "ü"], "c": ["x", "y z"]}


@pytest.mark.parametrize(
    "data",
    [
        "a,b,c\n1,é,x\n2,ü,y z\n",
        "\ufeffa;b;c\r\n1;é;x\r\n\r\n2;ü;y z",
        "a,b,c\r1,é,x\r2,ü,y z\r\x1a",
        "a\tb\tc\n1\té\tx\n2\tü\ty z\n".encode("utf-16"),
        "a\tb\tc\n1\té\tx\n2\tü\ty z\n".encode("utf-16-be"),
        "sep=|\na|b|c\n1|é|x\n2|ü|y z\n".encode("cp1252"),
        'Loans\n\n a , b, c\n1, "é", x\n2, "ü", y z\n',
        "Loans, May\n\n# by hand\na,b,c\n1,é,x\n2,ü,y z\n",
        ";Loans;;;\n;;;;\n;a;b;c;\n;1;é;x;\n;;;;\n;2;ü;y z;\n",
        'a  b   c\n  1 é\tx \n2 ü "y z"\n',
        "'a','b','c'\n1,'é','x'\n2,'ü','y z'\n",
        "2024\na,b,c\n1,é,x\n2,ü,y z\n",
        "Loans,,\n2024-01-01,by hand,\na,b,c\n1,é,x\n2,ü,y z\n",
        "a,b,c,\n1,é,x\n2,ü,y z\n",
        "a,b,c\n1,é,x,\n2,ü,y z,\n",
        "a,b,c\n1,é,x\na,b,c\n2,ü,y z\nTotal,,\n",
        gzip.compress("a,b,c\n1,é,x\n2,ü,y z\n".encode(), mtime=0),
    ],
)
def test_dialects(read, data):
    assert read(data) == TABLE


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('k,v\n1,5" nail\n2,"open\n', {"k": [1, 2], "v": ['5" nail', '"open']}),
        ('k\tv\n1\t"a\n2\tb "c"\n3\td"\n', {"k": [1, 2, 3], "v": ['"a', 'b "c"', 'd"']}),
        ('k,v\n1,"a\n2,b"\n', {"k": [1], "v": ["a\n2,b"]}),
        ('k,v\n1,"a \\"b\\", c"\n', {"k": [1], "v": ['a "b", c']}),
        ('k,v\n0,"x;\n;z"\n', {"k": [0], "v": ["x;\n;z"]}),
        ('k\tv\n1\t"a\n2\tb"\n3\t5" c\n', {"k": [1, 2, 3], "v": ['"a', 'b"', '5" c']}),
        ('k,v\n1,"a\nb"\n3,5" c\n', {"k": [1, 3], "v": ["a\nb", '5" c']}),
        ("a,a,a_2\n1,2,3\n", {"a": [1], "a_3": [2], "a_2": [3]}),
        ("a,a\n1,2\na,a\n3,4\n", {"a": [1, 3], "a_2": [2, 4]}),
        ("column_a,b\n,1\n", {"column_a": [None], "b": [1]}),
        ("Exported:,2024-01-01,\na,b,c\nx,1,2\n", {"a": ["x"], "b": [1], "c": [2]}),
        ("w, kg;h, m\n1,5;2,5\n3,5;4,5\n", {"w, kg": [1.5, 3.5], "h, m": [2.5, 4.5]}),
        ("^a$,*\nx,1\n", {"^a$_": ["x"], "*": [1]}),
        ("39,40\n7,9\n", {"column_1": [39, 7], "column_2": [40, 9]}),
        ("score\n0,5\n1,25\n", {"score": [0.5, 1.25]}),
        ("name\nAda Byron\nAlan Turing\n", {"name": ["Ada Byron", "Alan Turing"]}),
        ("39, red\n40, red\n", {"column_1": [39, 40], "column_2": ["red", "red"]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("0,1,y\n5,7,a\n6,9,b\n", {"0": [5, 6], "1": [7, 9], "y": ["a", "b"]}),
    ],
)
def test_hard_layouts(read, text, columns):
    assert read(text) == columns


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 of .* has 2 cell"),
        ('a,b,c\n1,"x,\ny",3\n\n4,5\n', "Line 5 of .* has 2 cell"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 of .* has 3 cell"),
        ("a,b\n", "no rows"),
        (" \n", "is empty"),
        (b"\x00\x01\x02", "neither text nor"),
        (
            'col\n"1;""a"";2"\n"3;""b"";4"\n"5;""c"";6"\n"7;""d"";8"\n',
            "each row is one quoted cell",
        ),
        ("<html><table>", "HTML or XML"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-5], "damaged gzip"),
    ],
)
def test_a_broken_file_is_never_read_silently(read, data, message):
    with pytest.raises(MinriskError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("data", "options", "columns"),
    [
        ("a,b\n1,2\n3\n", {"ragged": "fill"}, {"a": [1, 3], "b": [2, None]}),
        ("a,b\n1,2\n3,4,5\n", {"ragged": "skip"}, {"a": [1], "b": [2]}),
        ("x,y\na,b\n1,2\n", {"skip": 1}, {"a": [1], "b": [2]}),
        ("5,7\n1,2\n", {"header": True}, {"5": [1], "7": [2]}),
        ("a\nb\n", {"header": False}, {"column_1": ["a", "b"]}),
        ("a:b\n1:2\n", {"separator": ":"}, {"a": [1], "b": [2]}),
        ('a,b\n"x",1\n', {"quote": "none"}, {"a": ['"x"'], "b": [1]}),
        ("a\nда\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": ["да"]}),
        ("a,b\nx,1\nSum,1\n", {"keep_totals": True}, {"a": ["x", "Sum"], "b": [1, 1]}),
    ],
)
def test_each_guess_can_be_overridden(read, data, options, columns):
    assert read(data, **options) == columns


@pytest.mark.parametrize(
    ("options", "message"), [({"sheet": 1}, "has no sheet"), ({"decimal": ";"}, "decimal is ';'")]
)
def test_an_option_is_never_ignored(read, options, message):
    with pytest.raises(MinriskError, match=message):
        read("a,b\n1,2\n", **options)


@pytest.mark.parametrize(
    ("last", "value"), [("2.5,x", 2.5), ("oops,x", None), ("007,x", "007"), ("3,é", 3)]
)
def test_a_surprise_far_down(read, monkeypatch, last, value):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 32_000)
    text = "a,b\n" + "10,x\n" * 50_000
    assert read(f"{text}{last}\n".encode("cp1252"))["a"][-1] == value
    with pytest.raises(MinriskError, match="Line 50,003 "):
        read(f"{text}{last}\n1\n".encode("cp1252"))


_TEXT = st.text('abé,;|\t "\n', max_size=8).map(lambda text: f"x{text}z")
_COLUMNS = {
    "whole": st.integers(-(10**12), 10**12),
    "fraction": st.integers(-(10**9), 10**9).map(lambda n: (2 * n + 1) / 4),
    "text": _TEXT,
    "code": st.integers(0, 999).map("{:05}".format),
    "day": st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    "flag": st.booleans(),
}


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_random_tables_in_random_dialects(read, monkeypatch, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    names = data.draw(st.lists(st.sampled_from(list(_COLUMNS)), min_size=2, unique=True))
    first = st.tuples(*(_COLUMNS[name] for name in names))
    others = st.tuples(*(st.none() | _COLUMNS[name] for name in names))
    rows = [data.draw(first), *data.draw(st.lists(others, max_size=12))]
    comma, grouped, gap = pick(False, True), pick("", ","), pick("", "?", "#N/A", "null")
    day, truth = (
        pick("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"),
        pick(("false", "true"), ("FALSCH", "WAHR")),
    )

    def written(value):
        if isinstance(value, float):
            text = f"{value:{grouped}.2f}"
            return text.translate(str.maketrans(".,", ",.")) if comma else text
        if isinstance(value, date | bool):
            return truth[value] if isinstance(value, bool) else value.strftime(day)
        return gap if value is None else value

    stream, end = io.StringIO(newline=""), pick("\n", "\r\n")
    stream.write(pick("", f"Report{end}{end}"))
    writer = csv.writer(
        stream,
        delimiter=pick(*",;\t|"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        lineterminator=end,
    )
    writer.writerows([names, *([written(value) for value in row] for row in rows)])
    monkeypatch.setattr(delimited, "CHUNK_BYTES", pick(32, 10**6))
    found = read(
        stream.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252")), exact_text=True
    )
    kept = [row for row in rows if gap or any(value is not None for value in row)]
    assert found == dict(zip(names, map(list, zip(*kept))))


@pytest.mark.parametrize("code", ['"007"', "1" * 25, "9" * 19])
def test_a_code_far_down_is_not_rounded(read, code):
    assert read("a,b\n" + "10,1\n" * 2000 + f"{code},1\n")["a"][-1] == code.strip('"')


def test_a_header_of_numbers_is_reported(read, notices):
    assert read("0,1\n5,7\n") == {"0": [5], "1": [7]}
    assert "taken as names. If not: header=False" in notices[0]


def test_a_row_of_marked_gaps_is_no_blank_row(read):
    assert read("a,b\n0,0.25\n?,?\n,\n3,0.5\n") == {"a": [0, None, 3], "b": [0.25, None, 0.5]}


def test_quotes_that_may_have_swallowed_a_row_are_reported(read, notices):
    read('k,v\n1,"a\nb"\n')
    assert not notices
    read('k\tv\n1\t"a\n2\tb"\n')
    assert "stray" in notices[0]


@pytest.mark.parametrize("unit", ["$", "%", "[kg]", "kg", "(EUR)"])
@pytest.mark.parametrize("numbers", [[10], [10, 11, 12], list(range(10, 20))])
def test_a_row_with_one_unit_belongs_to_the_header(read, notices, unit, numbers):
    rows = "".join(f"x,{number}\n" for number in numbers)
    assert read(f"a,b\n-,{unit}\n{rows}")["b"] == numbers
    assert "under the header" in notices[0]


def test_a_row_with_one_stray_word_is_kept(read):
    rows = "".join(f"x,{number}\n" for number in range(10, 20))
    assert read(f"a,b\n,oops\n{rows}")["b"] == [None, *range(10, 20)]


def test_a_table_in_a_markdown_fence(read):
    assert read("```csv\na,b,c\n1,x,3\n2,y,4\n```\n") == {"a": [1, 2], "b": ["x", "y"], "c": [3, 4]}
