"""Faults that users of other libraries have met. The right values are worked by hand."""

import numpy as np
import pytest
from sklearn.base import clone

from minrisk import GaussianBayes, NaiveBayes
from tests.support import BASE, BASE_LABELS, BASE_P1, assert_close

pytestmark = pytest.mark.usefixtures("either_engine")


@pytest.fixture(
    params=[NaiveBayes(), GaussianBayes(shrinkage=0), GaussianBayes("shared", shrinkage=0)],
    ids=repr,
)
def model(request):
    return clone(request.param)


def beside(column, base=BASE):
    return np.column_stack([base, column])


def test_a_constant_column_gives_exactly_the_prior(model):
    model.fit(np.full((4, 1), 5.0), [0, 1, 1, 1])
    assert_close(model.predict_proba([[5.0], [6.0]]), [[0.25, 0.75]] * 2)


def test_a_wide_column_does_not_flatten_a_narrow_one(model):
    X = np.vstack(
        [beside([-1e6, 1e6, -1e6, 1e6], BASE / 1000), beside([1e6, -1e6] * 2, BASE / 1000)]
    )
    assert_close(model.fit(X, BASE_LABELS * 2).predict_proba([[0.002, 1e6]])[0, 1], BASE_P1)
    assert_close(model.fit(X[:4], BASE_LABELS).predict_proba([[0.002, 1e6]])[0, 1], BASE_P1, 1e-6)


def test_a_large_mean_costs_no_precision(model):
    assert_close(model.fit(BASE + 1e12, BASE_LABELS).predict_proba([[2 + 1e12]])[0, 1], BASE_P1)


def test_a_row_at_a_time_is_one_fit(model):
    X = beside([1, 1, 0, 1])
    expected = clone(model).fit(X, BASE_LABELS).predict_proba(X)
    for row, label in zip(X, BASE_LABELS):
        model.partial_fit([row], [label])
    assert_close(model.predict_proba(X), expected, 1e-6)


def test_a_missing_cell_is_skipped(model):
    model.fit(beside([3, 1, 4, 1.5]), BASE_LABELS)
    assert_close(model.predict_proba([[2, np.nan]])[0, 1], BASE_P1)


def test_the_prior_counts_once_across_kinds(model):
    model.fit([[1.0, "a"], [3.0, "b"]] * 3, [0, 0, 0, 0, 1, 1])
    assert_close(model.predict_proba([[1.0, "a"]])[0, 0], 2 / 3)


def test_a_wild_value_in_a_constant_column_is_skipped(model):
    model.fit(beside(np.zeros(4)), BASE_LABELS)
    assert_close(model.predict_proba([[2, 50_000]]), [[1 - BASE_P1, BASE_P1]])
