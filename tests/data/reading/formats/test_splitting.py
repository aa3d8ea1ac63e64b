from hypothesis import given, settings
from hypothesis import strategies as st

from minrisk.data.reading.formats import splitting


@settings(max_examples=500)
@given(st.lists(st.text('a ",\\', max_size=3) | st.text("a ,\\", max_size=3).map('"{}"'.format)))
def test_the_quick_split_agrees_with_the_pattern(cells):
    row = ",".join(cells)
    if quick := splitting._plain_row(row, ",", '"'):
        assert (quick, False) == splitting._quoted_row(row + '\n"next",row\n', 0, ",", '"')[:2]
