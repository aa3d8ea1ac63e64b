"""The Yeo-Johnson transform for scikit-learn."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from minrisk.base.arrays import ColumnLike, Floats, TableLike
from minrisk.base.errors import MinriskError
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_weights
from minrisk.data.tables.table import Sparse, Table
from minrisk.estimators.conventions import check_columns, honours_n_jobs, record_columns
from minrisk.estimators.old_pickles import upgraded_power
from minrisk.models.transforms.power import Power, apply_powers, fit_powers


class YeoJohnson(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A power transform that makes each column more nearly normal.

    psi(x) = ((1 + x)^lambda - 1) / lambda for x >= 0, and
    -((1 - x)^(2 - lambda) - 1) / (2 - lambda) for x < 0.

    Each column's power lambda is found by maximum likelihood. If that power would round distinct
    values to the same result, or make a value impossible to invert, it is moved toward 1 until it
    does not. So the result is strictly increasing on the training values. Outside them it is finite
    and never decreases. NaN stays NaN.

    Args:
        standardize: Give each column a mean of 0 and a variance of 1 on the training rows.
        n_jobs: As for `NaiveBayes`.

    Attributes:
        lambdas_: The power of each column, [columns].

    >>> years = [[2001], [2001], [2002], [2003], [2005], [2020]]
    >>> transformer = YeoJohnson().fit(years)
    >>> transformer.transform([[2001], [2020]]).round(1).ravel()
    array([-1. ,  1.9])
    >>> transformer.inverse_transform(transformer.transform([[2003]])).round(6)
    array([[2003.]])
    """

    def __init__(self, standardize: bool = True, n_jobs: int | None = None) -> None:
        self.standardize = standardize
        self.n_jobs = n_jobs

    @honours_n_jobs
    def fit(
        self, X: TableLike, y: ColumnLike | None = None, sample_weight: ColumnLike | None = None
    ) -> Self:
        """Learn a power for each column of X[rows, columns]."""
        if not isinstance(self.standardize, bool | np.bool_):
            raise MinriskError(f"standardize is {self.standardize!r}. Give True or False.")
        table = _dense(X)
        if not table.n_rows:
            raise MinriskError("The table is empty: it has 0 rows. Give at least one.")
        weights = as_weights(1.0 if sample_weight is None else sample_weight, table.n_rows)
        values = numbers_of(table, tuple(range(table.n_columns)))
        self._powers = fit_powers(values, weights, self.standardize)
        self._names = table.names
        self.lambdas_ = np.array([power.exponent for power in self._powers])
        record_columns(self, table.names, table.n_columns)
        return self

    @honours_n_jobs
    def transform(self, X: TableLike) -> Floats:
        """Return the transformed columns, [rows, columns]."""
        values = self._values(_dense(X))
        return apply_powers(self._powers, values)

    def inverse_transform(self, X: TableLike) -> Floats:
        """Return the values that `transform` maps to X. They are infinite outside its range."""
        check_is_fitted(self)
        table = _dense(X)
        values = self._values(Table(table.cells, table.n_rows, table.names or self._names))
        return np.column_stack([power.invert(y) for power, y in zip(self._powers, values.T)])

    def _values(self, table: Table) -> Floats:
        """Return the numbers of a table that has the columns of the fit."""
        check_is_fitted(self)
        check_columns(self, self._names, len(self._powers), table)
        largest = np.finfo(np.float64).max
        return numbers_of(table, tuple(range(table.n_columns)), -largest, largest)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, with the powers as plain numbers, which name no module."""
        state = dict(vars(self))
        if "_powers" in state:
            state["_powers"] = [asdict(power) for power in self._powers]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_powers" in state:
            self._powers = tuple(Power(**upgraded_power(power)) for power in state["_powers"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _dense(X: TableLike) -> Table:
    """Return X as a table, and refuse a sparse matrix."""
    if isinstance(X, np.ndarray) and X.dtype == object:
        # scikit-learn expects this TypeError for a dict. For a word, `numbers_of` names the column.
        with suppress(ValueError):
            X = X.astype(np.float64)
    table = as_table(X)
    if isinstance(table.cells, Sparse):
        raise MinriskError("YeoJohnson does not take sparse input. Give X.toarray().")
    return table
