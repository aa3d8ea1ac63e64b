"""A typed number falls into one bin, whether it is stored in 32 or in 64 bits."""

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk.models.transforms.bins import bin_names, lift_past_float32, quantile_edges


@pytest.mark.parametrize("exponent", [-12, -5, -2, -1, 0, 3, 9])
@pytest.mark.parametrize("stored", [np.float32, np.float64])
def test_no_edge_parts_a_number_from_its_twin(exponent, stored):
    digits = np.random.default_rng(0).choice(np.arange(-99_999, 99_999), 300, replace=False)
    digits = np.sort(digits)
    typed = np.array([float(f"{each}e{exponent}") for each in range(-99_999, 99_999)])
    distinct = typed[digits + 99_999].astype(stored).astype(float)
    edges = quantile_edges(distinct, np.ones(300), 300)
    assert np.searchsorted(edges, distinct).tolist() == list(range(300))
    single = typed.astype(np.float32).astype(float)
    assert (np.searchsorted(edges, typed) == np.searchsorted(edges, single)).all()


def test_values_finer_than_32_bits_keep_their_bins():
    seconds = 1_700_001_000 + np.arange(50.0)
    edges = quantile_edges(seconds, np.ones(50), 50)
    assert np.searchsorted(edges, seconds).tolist() == list(range(50))


def test_a_lifted_edge_is_named_as_it_was_typed():
    edges = tuple(lift_past_float32(np.array([-0.7, 0.1, 0.3])).tolist())
    assert bin_names(edges)[1:] == ["over -0.7, up to 0.1", "over 0.1, up to 0.3", "over 0.3"]


@pytest.mark.parametrize("model", ["scorecard", "auto", "tan"])
@pytest.mark.parametrize("stored", [pl.Float32, pl.Float64])
def test_both_widths_get_the_same_probabilities(model, stored):
    random = np.random.default_rng(0)
    ratio = random.choice([0.1, 0.2, 0.4, 0.6, 0.8], 500)
    is_bad = random.random(500) < np.where(np.isin(ratio, [0.1, 0.4, 0.8]), 0.9, 0.1)
    rows = pl.DataFrame({"ratio": pl.Series(ratio).cast(stored), "y": is_bad})
    predictor = minrisk.train(rows, "y", model=model)
    new = pl.DataFrame({"ratio": np.arange(10, 81, 5) / 100})
    single, double = (predictor.predict(each)[:, -1] for each in (new.cast(pl.Float32), new))
    assert single.to_list() == pytest.approx(double.to_list(), abs=1e-5)
