"""Models of one column, `v`, whose probabilities show how a cell was read."""

import numpy as np
import polars as pl
import pytest

import minrisk


def of_values(values, model="naive", rows=60, **options):
    """Train on values that each have their own share of the class "yes"."""
    cells, labels = [], []
    for rank, value in enumerate(values, 1):
        positives = rows * rank // (len(values) + 2) + 1
        cells += [value] * rows
        labels += ["yes"] * positives + ["no"] * (rows - positives)
    order = np.random.default_rng(0).permutation(len(cells))
    table = pl.DataFrame({"v": cells, "y": labels})[order]
    return minrisk.train(table, "y", model=model, independent=True, **options)


def assert_as_predict(found, predictor, cells, dtype=None):
    """Assert that an engine's rows have the decisions and probabilities of `predict`."""
    expected = predictor.predict(pl.DataFrame({"v": pl.Series(cells, dtype=dtype)}))
    assert [row[-1] for row in found] == pytest.approx(expected["p_yes"].to_list(), abs=1e-9)
    assert [row[0] for row in found] == expected["prediction"].to_list()


def is_undecided(row):
    return all(cell is None or cell != cell for cell in row)
