"""Figures averaged over the classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.errors import quote
from minrisk.evaluation.confusion import Tally, check_beta
from minrisk.evaluation.estimate import Estimate, undefined
from minrisk.evaluation.outcomes import Outcomes


@dataclass(frozen=True, eq=False)
class Mean:
    """Precision, recall and F over all classes. It is undefined if a class's own figure is.

    A class whose rows are all rejected is never found, so it counts as 0 in the macro means.
    """

    kind: Literal["macro", "micro", "weighted"]
    _outcomes: Outcomes
    _accuracy: Estimate
    _with_interval: Callable[[float, Callable[[Tally], Floats], float], Estimate]

    @property
    def precision(self) -> Estimate:
        return self._mean(0.0)

    @property
    def recall(self) -> Estimate:
        return self._mean(math.inf)

    def f(self, beta: float = 1.0) -> Estimate:
        return self._mean(check_beta(beta))

    def __repr__(self) -> str:
        return f"{self.kind} precision {self.precision}, recall {self.recall}, F1 {self.f()}"

    def _mean(self, beta: float) -> Estimate:
        tally = self._outcomes.tally
        if self.kind == "micro" or not tally.actual.any():
            return self._accuracy
        counted = tally.actual > 0 if self.kind == "weighted" else tally.actual + tally.chosen > 0
        never_decided = (self._outcomes.totals > 0) & (tally.actual == 0)
        if len(gaps := np.flatnonzero(counted & ~never_decided & np.isnan(tally.f(beta)))):
            return undefined(f"it is undefined for {quote(self._outcomes.classes[gaps[0]])}")
        if self.kind == "macro":
            counted |= never_decided

        def mean(tally: Tally) -> Floats:
            weights = tally.actual * counted if self.kind == "weighted" else counted * 1.0
            total = (np.nan_to_num(tally.f(beta)) * weights).sum(axis=-1)
            return ratio(total, weights.sum(axis=-1))

        return self._with_interval(float(mean(tally)), mean, 0.0)
