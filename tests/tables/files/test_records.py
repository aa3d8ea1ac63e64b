from hypothesis import given, settings
from hypothesis import strategies as st

from minrisk.tables.files import records, source


@settings(max_examples=500)
@given(st.lists(st.text('a ",\\', max_size=3) | st.text("a ,\\", max_size=3).map('"{}"'.format)))
def test_the_quick_split_agrees_with_the_pattern(cells):
    row = ",".join(cells)
    if quick := records._plain_row(row, ",", '"'):
        assert (quick, False) == records._quoted_row(row + '\n"next",row\n', 0, ",", '"')[:2]


def test_counts_across_the_surveys_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 4)
    data = b'"a""' + b"b'cd" + b'\'""e' + b'f"'
    (tmp_path / "f").write_bytes(data)
    found = source.open_source(tmp_path / "f")
    for sign in "\"'":
        for stop in range(len(data) + 1):
            counts = [found.count(sign, start, stop) for start in range(stop + 1)]
            assert counts == [data[start:stop].count(sign.encode()) for start in range(stop + 1)]
