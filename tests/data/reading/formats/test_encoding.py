import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from minrisk import MinriskError
from minrisk.data.reading.formats import source

WESTERN = ["é", "Müller", "€", "½x", "°C", "Straße", "“x”", "x", "north", "µg", "ÄÖÜ", "™"]
OTHERS = ["北京", "да", "😀", "שלום", "Łódź", "✓"]
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(ENCODINGS), st.data())
def test_each_documented_encoding_reads_back(read, name, data):
    words = st.sampled_from(WESTERN + OTHERS * (name != "cp1252"))
    cells = data.draw(st.lists(words, min_size=1, max_size=20))
    text = "word,n\n" + "".join(f"{cell},1\n" for cell in cells)
    assert read(text.encode(name), header=True)["word"] == cells


@pytest.mark.parametrize("name", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(40, 80, 4))
def test_a_character_on_the_edge_of_a_block(read, monkeypatch, name, size):
    for module in (source,):
        monkeypatch.setattr(module, "BLOCK_BYTES", size)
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
    with pytest.raises(MinriskError, match="give its encoding"):
        read(f"city,n\nMünchen{padding},1\n".encode("cp850"))
