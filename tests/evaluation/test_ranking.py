import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from minrisk.base.runtime.engine import job_of
from minrisk.evaluation.metrics.ranking import area_under_curve

EXTREMES = [-np.inf, -1.7e308, -5e-324, -0.0, 0.0, 5e-324, 1.0, 1.7e308, np.inf]
SHAPES = {
    "smooth": lambda z: z,
    "few values": np.round,
    "many ties": lambda z: z.round(2),
    "clumped at 0 and 1": lambda z: 1 / (1 + np.exp(-30 * z)),
    "neighbouring floats": lambda z: 1 + (99 * z).round() * 2.0**-52,
    "extremes": lambda z: np.take(EXTREMES, (2 * z + 4).astype(int), mode="clip"),
    "rare extremes": lambda z: np.where(abs(z) > 3, np.copysign(np.inf, z), z),
    "sorted": np.sort,
    "constant": np.ones_like,
}


def assert_as_by_rank_sum(scores, positive):
    hits = positive.sum()
    wins = rankdata(scores)[positive].sum() - hits * (hits + 1) / 2
    for size in 0, np.inf:
        with job_of(size):
            assert area_under_curve(scores, positive) == wins / (hits * (len(scores) - hits))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_area_is_exact(shape, share):
    random = np.random.default_rng(0)
    positive = random.random(100_001) < share
    assert_as_by_rank_sum(SHAPES[shape](random.normal(positive * 0.5)), positive)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=300), st.integers(0, 2**32))
def test_the_area_is_exact_for_any_floats(scores, seed):
    others = np.random.default_rng(seed).random(len(scores) - 2) < 0.5
    assert_as_by_rank_sum(np.array(scores), np.append([True, False], others))
