from hypothesis import given, settings
from hypothesis import strategies as st

from minrisk.data.reading.formats import records, source


@settings(max_examples=500)
@given(st.lists(st.text('a ",\\', max_size=3) | st.text("a ,\\", max_size=3).map('"{}"'.format)))
def test_the_quick_split_agrees_with_the_pattern(cells):
    row = ",".join(cells)
    if quick := records._plain_row(row, ",", '"'):
        assert (quick, False) == records._quoted_row(row + '\n"next",row\n', 0, ",", '"')[:2]


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 4)
    data = b"a\n\n\nbcd\ne\nf"
    (tmp_path / "f").write_bytes(data)
    lines = map(source.open_source(tmp_path / "f").line_at, range(len(data) + 1))
    assert list(lines) == [1, 1, 2, 3, 4, 4, 4, 4, 5, 5, 6, 6]
