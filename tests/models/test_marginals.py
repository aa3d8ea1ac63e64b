"""The points that stand for a column's bins."""

import numpy as np
import pytest

from minrisk.models.marginals import marginal_of_bins


@pytest.mark.parametrize(
    ("edges", "points"),
    [
        ((0.5,), [0, 1]),
        ((0.0,), [0, 1]),
        ((-0.5,), [-1, 0]),
        ((0.5, 1.5, 2.5), [0, 1, 2, 3]),
        ((0.5, 1.0), [0, 1, 2]),
        ((0.2, 0.4), [0.1, 0.3, 0.5]),
    ],
)
def test_a_flag_or_a_count_keeps_its_own_values(edges, points):
    marginal = marginal_of_bins(0, edges, np.ones(len(edges) + 2))
    assert marginal.points[1:] == pytest.approx(points)
