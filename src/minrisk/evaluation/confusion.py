"""Figures of decisions. Each formula takes arrays, so it also serves resamples and curves."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Array, Floats, ratio
from minrisk.errors import MinriskError, quote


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
