"""Figures of decisions. Each formula takes arrays, so it also serves resamples and curves."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Array, Floats, ratio
from minrisk.errors import MinriskError, quote
from minrisk.evaluation.estimate import RESAMPLES, Intervals

# Rows spread over the cells before resampling, so that an empty cell does not look certain.
_PRIOR_ROWS = 2.0
_MOST_SMOOTHED_CELLS = 900


@dataclass(frozen=True)
class Counts:
    """True and false positives and negatives. They are whole numbers unless the weights are not."""

    tp: float
    fp: float
    tn: float
    fn: float


def tidy(count: float) -> float:
    return int(count) if float(count).is_integer() else float(count)


def check_beta(beta: Any) -> float:
    if not isinstance(beta, numbers.Real) or not 0 < float(beta) < 1e100:
        raise MinriskError(f"beta is {quote(beta)}. Give a number above 0; 2 favours recall.")
    return float(beta)


def f_score(
    hits: Array | float, chosen: Array | float, actual: Array | float, beta: float
) -> Floats:
    """(1 + beta^2) P R / (beta^2 P + R), from counts. Beta 0 is precision, and infinity recall."""
    if beta == math.inf:
        return ratio(hits, actual, math.nan)
    return ratio((1 + beta**2) * hits, beta**2 * actual + chosen, math.nan)


@dataclass(frozen=True, eq=False)
class Tally:
    """For each class [..., classes]: its rows, the rows taken for it, and those that are both."""

    actual: Floats
    chosen: Floats
    hits: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Tally":
        return cls(matrix.sum(axis=-1), matrix.sum(axis=-2), matrix.diagonal(axis1=-2, axis2=-1))

    def f(self, beta: float) -> Floats:
        return f_score(self.hits, self.chosen, self.actual, beta)

    def mcc(self) -> Floats:
        """The correlation of the true and the chosen class."""
        total = self.actual.sum(axis=-1, keepdims=True)
        actual, chosen = ratio(self.actual, total), ratio(self.chosen, total)
        agreement = ratio(self.hits, total).sum(axis=-1) - (actual * chosen).sum(axis=-1)
        spread = (actual * (1 - actual)).sum(axis=-1) * (chosen * (1 - chosen)).sum(axis=-1)
        return ratio(agreement, np.sqrt(spread), math.nan)


def resampled_cells(matrix: Floats, intervals: Intervals) -> tuple[Array, Array, Floats]:
    """A matrix's Bayesian bootstrap: each cell's row and column, and draws[resamples, cells]."""
    prior = _PRIOR_ROWS / matrix.size if matrix.size <= _MOST_SMOOTHED_CELLS else 0.0
    rows, columns = np.nonzero(matrix + prior)
    count = int(np.clip(2e7 // len(rows), 200, RESAMPLES))
    draws = intervals.random().gamma(matrix[rows, columns] + prior, size=(count, len(rows)))
    return rows, columns, draws


def resampled_tally(matrix: Floats, intervals: Intervals) -> Tally:
    rows, columns, draws = resampled_cells(matrix, intervals)

    def by_class(classes: Array, kept: Array | slice) -> Floats:
        return np.array([np.bincount(classes[kept], d[kept], len(matrix)) for d in draws], float)

    return Tally(
        by_class(rows, slice(None)), by_class(columns, slice(None)), by_class(rows, rows == columns)
    )
