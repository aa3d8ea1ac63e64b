import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from minrisk import YeoJohnson
from tests.support import assert_close

random = np.random.default_rng(0)
TAME = np.column_stack(
    [
        random.normal(size=3000),
        random.lognormal(size=3000),
        -random.gamma(2, 3, 3000) - 1,
        random.gamma(2, 2, 3000) - 3,
        random.lognormal(10, 1.5, 3000),
        random.poisson(3, 3000),
    ]
)
HARD = {
    "years": [2001, 2001, 2002, 2003, 2005, 2020],
    "years before": [-2001, -2001, -2002, -2003, -2005, -2020],
    "timestamps": 1.7e9 + np.cumsum(random.integers(1, 90, 500)) ** 1.5,
    "nanoseconds": 1.7e18 + 1e9 * random.exponential(size=200),
    "money": [*np.zeros(900), 0.01, 0.02, 1e9, 1e9 + 0.01, -250.75],
    "two outliers": [*random.normal(1, 0.01, 500), 1e6, 1e6 + 1],
    "a rare flag": [*np.zeros(490), *np.ones(10)],
    "tiny": random.lognormal(-60, 1, 100),
}


def test_agrees_with_scipy():
    fitted = YeoJohnson(standardize=False).fit(TAME)
    assert_close(fitted.lambdas_, [stats.yeojohnson_normmax(column) for column in TAME.T], 1e-5)
    expected = np.transpose([stats.yeojohnson(*pair) for pair in zip(TAME.T, fitted.lambdas_)])
    assert_close(fitted.transform(TAME), expected)
    standardised = YeoJohnson().fit(TAME)
    assert_close(standardised.transform(TAME), stats.zscore(expected), 1e-8)
    assert_close(
        standardised.inverse_transform(standardised.transform(TAME / 2 - 1)), TAME / 2 - 1, 1e-5
    )


def check_order(values, standardize=True):
    fitted = YeoJohnson(standardize).fit(np.reshape(values, (-1, 1)))
    assert (np.diff(fitted.transform(np.unique(values)[:, None])[:, 0]) > 0).all()
    far = np.logspace(-300, 308, 200)
    everywhere = fitted.transform(np.sort([*far, *-far, 0, *values])[:, None])[:, 0]
    assert np.isfinite(everywhere).all()
    assert (np.diff(everywhere) >= 0).all()
    return fitted


@pytest.mark.parametrize("name", HARD)
def test_hard_columns_stay_distinct_with_a_spread_of_one(name):
    values = np.array(HARD[name], float)
    check_order(values, standardize=False)
    fitted = check_order(values)
    bent = fitted.transform(values[:, None])
    assert_close([bent.mean(), bent.std()], [0, 1])
    np.testing.assert_allclose(fitted.inverse_transform(bent)[:, 0], values, rtol=1e-6, atol=1e-9)


def test_cents_stay_apart_beside_billions():
    check_order([0, 0.01, 0.02, *(1e10 * np.linspace(0.001, 1, 2000) ** 0.36)])


@settings(max_examples=150)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=30), st.sampled_from([1, 100]))
def test_any_amounts_keep_their_order(amounts, unit):
    check_order(np.array(amounts) / unit)


def test_gaps_constants_and_frames():
    frame = pd.DataFrame({"a": [1, np.nan, 4, 20], "b": 5.0, "c": np.nan})
    fitted = YeoJohnson().set_output(transform="pandas").fit(frame)
    bent = fitted.transform(frame)
    assert bent.isna().equals(frame.isna())
    assert_close(bent.b, 0)
    assert_close(fitted.lambdas_[0], stats.yeojohnson_normmax([1, 4, 20]), 1e-5)
    assert_close(fitted.inverse_transform(bent), frame)
