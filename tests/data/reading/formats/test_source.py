import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from minrisk import MinriskError
from minrisk.data.reading.formats import source

WESTERN = ["é", "Müller", "€", "½x", "°C", "Straße", "“x”", "x", "north", "µg", "ÄÖÜ", "™"]
OTHERS = ["北京", "да", "😀", "שלום", "Łódź", "✓"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(ENCODINGS), st.data())
def test_each_unicode_encoding_reads_back(read, name, data):
    words = st.sampled_from(WESTERN + OTHERS)
    cells = data.draw(st.lists(words, min_size=1, max_size=20))
    text = "word,n\n" + "".join(f"{cell},1\n" for cell in cells)
    assert read(text.encode(name), header=True)["word"] == cells


@pytest.mark.parametrize("name", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(40, 80, 4))
def test_a_character_on_the_edge_of_a_block(read, monkeypatch, name, size):
    monkeypatch.setattr(source, "BLOCK_BYTES", size)
    assert read(("w,n\n" + "é😀€,1\n" * 60).encode(name))["w"] == ["é😀€"] * 60


def test_a_late_line_that_is_not_utf8_is_named(read):
    with pytest.raises(MinriskError, match="Line 300,003 .* not valid utf-8"):
        read("a,b\n1,é\n".encode() + b"1,x\n" * 300_000 + b"4,\xe9\n")


@pytest.mark.parametrize("place", range(-3, 2))
def test_the_only_accent_on_the_edge_of_a_block(read, place):
    text = "w,n\n".ljust(source.BLOCK_BYTES + place - 2, "x") + ",1\né,2\n" + "y,3\n" * 99
    assert read(text.encode("cp1252"))["w"][1] == "é"


@pytest.mark.parametrize("padding", ["", "x"])
def test_another_code_page_is_not_taken_for_utf16(read, padding):
    with pytest.raises(MinriskError, match="Line 2 of .* not valid cp1252"):
        read(f"city,n\nMünchen{padding},1\n".encode("cp850"))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("cp1252", ["Müller", "Straße", "São Paulo", "Besançon", "Århus", "Muñoz"]),
        ("cp1252", [f"£{pence / 100:.2f}" for pence in range(100, 9000, 37)]),
        ("cp1252", ["España", "Francia"] * 40),
        ("cp932", ["東京都", "神奈川県", "さいたま市", "つくば市"]),
        ("gb18030", ["北京市", "上海市", "广东省", "黑龙江省"]),
    ],
)
def test_a_code_page_is_detected_and_named(read, notices, name, cells):
    text = "word,n\n" + "".join(f"{cell},1\n" for cell in cells)
    assert source.detect_encoding(text.encode(name)) == name
    assert read(text.encode(name), header=True) == read(text.encode(), header=True)
    assert f"read as {name}" in notices[0]


def test_a_mix_of_encodings_is_never_read_silently(read, notices):
    mixed = "a,b\n1,é\n2,ü\n3,ö\n".encode() + b"4,\xe9\n"
    read(mixed)
    assert "is not UTF-8" in notices[0]
    with pytest.raises(MinriskError, match="Line 5 of .* not valid utf-8"):
        read(mixed, encoding="utf-8")


@pytest.mark.parametrize("ending", [b"\0" * 500, b"\x1a"])
def test_control_characters_leave_ascii_as_text(read, ending):
    assert read(b"a,b\n1,x\n" + ending) == {"a": [1], "b": ["x"]}


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 4)
    data = b"a\n\n\nbcd\ne\nf"
    (tmp_path / "f").write_bytes(data)
    lines = map(source.open_source(tmp_path / "f").line_at, range(len(data) + 1))
    assert list(lines) == [1, 1, 2, 3, 4, 4, 4, 4, 5, 5, 6, 6]
