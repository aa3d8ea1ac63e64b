from functools import reduce

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from minrisk import NaiveBayes
from tests.support import assert_close

KINDS = dict(enumerate(["gaussian", "categorical", "bernoulli", "poisson", "text"]))
KINDS |= {5: "multinomial", 6: "multinomial"}
count = st.none() | st.integers(0, 4)
text = st.none() | st.text("ab ", max_size=4)
row = st.tuples(st.none() | st.integers(-9, 9), text, count, count, text, count, count)


@given(st.lists(st.tuples(row, st.sampled_from("xyz"), st.integers(0, 3)), min_size=1, max_size=25))
def test_any_split_and_order_equals_one_fit(rows):
    X, y, shard = (np.array(part, object) for part in zip(*rows))
    expected = NaiveBayes(KINDS).partial_fit(X, y).predict_proba(X)
    parts = [(X[shard == k], y[shard == k]) for k in dict.fromkeys(shard)]
    merged = reduce(NaiveBayes.merge, [NaiveBayes(KINDS).partial_fit(*part) for part in parts])
    streamed = reduce(lambda model, part: model.partial_fit(*part), parts[::-1], NaiveBayes(KINDS))
    assert_close(merged.predict_proba(X), expected, 1e-6)
    assert_close(streamed.predict_proba(X), expected, 1e-6)
