import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from minrisk import MinriskError
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.table import Strings

REPEATS = sparse.csr_array(([1.0, 2.0], [0, 0], [0, 2, 2]), shape=(2, 1))


@pytest.mark.parametrize(
    ("data", "cells"),
    [
        (pl.LazyFrame({"x": [1, 2]}), [1, 2]),
        (np.ma.masked_equal([[1], [2]], 2), [1, np.nan]),
        (REPEATS, [3, 0]),
        ([[dt.date(1970, 1, 3)], [dt.datetime(1970, 1, 1, 12)]], [2, 0.5]),
        (pd.DataFrame({"x": pd.to_datetime(["1970-01-02T01:00+01:00"])}), [1]),
        (pd.DataFrame({"x": pd.Categorical([1, "1", None, "b"])}), ["1", "1", None, "b"]),
        (pl.DataFrame({"x": pl.Series(["b"], dtype=pl.Enum(["a", "b"]))}), ["b"]),
        (pl.DataFrame({"x": [b"ab", None]}), ["ab", None]),
    ],
)
def test_rarer_inputs(data, cells):
    column = as_table(data).column(0)
    if isinstance(column, Strings):
        assert [(*column.levels, None)[code] for code in column.codes] == cells
    else:
        np.testing.assert_array_equal(column, cells)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Several columns are named 'a'"),
        (pd.DataFrame({"x": [1j]}), "Complex"),
        ([[1j, "a"]], "Complex"),
        (pl.DataFrame({"x": [[1]]}), "lists or records"),
    ],
)
def test_what_is_no_table(data, cause):
    with pytest.raises(MinriskError, match=cause):
        as_table(data)
