"""Densities that are linear in their values, dense or sparse."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.data.tables.columns import LARGEST_NUMBER, counts_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.kernels.sparse_rows import add_product, sum_by_class
from minrisk.models.summaries.counts import SlotCounts
from minrisk.models.terms import LinearTerm, Numbers

Matrix = Floats | Sparse

# A smaller share of a class's weight than this is rounding error.
_ROUNDING = 1e-12


def map_values(x: Matrix, function: Callable[[Floats], Array]) -> Matrix:
    """Return the matrix after a function that keeps zero at zero, so that sparse stays sparse."""
    if isinstance(x, Sparse):
        return x.with_values(function(x.values).astype(np.float64))
    return function(x).astype(np.float64)


def matrix_of(batch: Table, inputs: Numbers) -> Matrix:
    """Return the columns [n, d] as counts, or with `presence` as 1 above zero. NaN is a gap."""
    if not inputs.presence:
        return counts_of(batch, inputs.columns)
    numbers = counts_of(batch, inputs.columns, low=-LARGEST_NUMBER)
    return map_values(numbers, lambda x: np.heaviside(x, 0.0))


def split_missing(x: Matrix) -> tuple[Matrix, Matrix | None]:
    """Return the values with 0 for NaN, and a matrix with 1 for each NaN if there is any."""
    if not np.isnan((x.values if isinstance(x, Sparse) else x).sum()):
        return x, None
    return map_values(x, np.nan_to_num), map_values(x, np.isnan)


def class_sums(x: Matrix, labels: Labels) -> Floats:
    """Return the weighted sum [classes, d] of each column in each class."""
    if isinstance(x, Sparse):
        sums = np.zeros((labels.n_classes, x.n_columns))
        sum_by_class(x.values, x.columns, x.starts, labels.codes, labels.weights, sums)
        return sums
    members = np.zeros((labels.n_classes, len(x)))
    members[labels.codes, np.arange(len(x))] = labels.weights
    return members @ x


def sums_and_counts(x: Matrix, labels: Labels) -> SlotCounts:
    """Return [classes, 2, d]: each column's sum, and the weight of the rows that have it."""
    values, missing = split_missing(x)
    sums = class_sums(values, labels)
    absent = np.zeros_like(sums) if missing is None else class_sums(missing, labels)
    totals = labels.totals()[:, None]
    seen = totals - absent
    seen = np.where(seen > _ROUNDING * totals, seen, 0.0)
    return SlotCounts(np.stack([sums, seen], axis=1))


def add_linear(x: Matrix, slopes: Floats, scores: Floats) -> None:
    """Add slopes[classes, d] times x[n, d] to scores[classes, n]."""
    if isinstance(x, Sparse):
        add_product(x.values, x.columns, x.starts, slopes, scores)
    else:
        scores += slopes @ x.T


@dataclass(frozen=True, eq=False)
class Linear:
    """A density whose log is linear in the values.

    log p = slope * x + intercept for each value that is not missing; both are [classes, d].
    """

    inputs: Numbers
    slopes: Floats
    intercepts: Floats | None = None

    def terms(self) -> list[LinearTerm]:
        """Return the density as one term."""
        return [LinearTerm(self.inputs, self.slopes, self.intercepts)]

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""
        values, missing = split_missing(matrix_of(batch, self.inputs))
        add_linear(values, self.slopes, scores)
        if self.intercepts is not None:
            scores += self.intercepts.sum(axis=1, keepdims=True)
            if missing is not None:
                add_linear(missing, -self.intercepts, scores)

    def by_column(self, batch: Table) -> Floats:
        """Return each column's log density, as [classes, n, columns]."""
        x = matrix_of(batch, self.inputs)
        terms = self.slopes[:, None] * (x.dense() if isinstance(x, Sparse) else x)
        if self.intercepts is not None:
            terms += self.intercepts[:, None]
        return np.nan_to_num(terms)
