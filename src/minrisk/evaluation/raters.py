"""Truth that people disagree on."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats, Integers, ratio
from minrisk.evaluation.estimate import RESAMPLES, Estimate, Intervals, undefined
from minrisk.tables.labels import Label


@dataclass(frozen=True, eq=False)
class Raters:
    """shares[rows, classes] of the votes. `_votes` counts each row's, or is None if unknown."""

    classes: tuple[Label, ...]
    shares: Floats
    _votes: Floats | None
    _weights: Floats
    _intervals: Intervals

    def __repr__(self) -> str:
        return (
            f"Raters of {len(self.shares):,} rows: agreement {self.agreement}, kappa {self.kappa}"
        )

    @property
    def agreement(self) -> Estimate:
        """The chance that two of a row's raters say the same."""
        agree, _, weights = self._pairs()
        if not len(agree):
            return undefined(_NO_PAIRS)
        return self._intervals.mean(agree, weights, extremes=np.array([0.0, 1.0]))

    @property
    def kappa(self) -> Estimate:
        """Fleiss' kappa: (agreement - chance) / (1 - chance). 0 is chance, and 1 is unanimity."""
        agree, shares, weights = self._pairs()
        if not len(agree):
            return undefined(_NO_PAIRS)
        rows = np.column_stack([agree, shares])
        value = float(_kappa(weights, rows))
        if np.isnan(value):
            return undefined("the raters only ever name one class")

        def bounds() -> tuple[float, float]:
            patterns, alike = np.unique(rows.round(2), axis=0, return_inverse=True)
            mass = np.bincount(alike.ravel(), weights)
            draws = self._intervals.random().gamma(mass, size=(RESAMPLES, len(mass)))
            shift = value - float(_kappa(mass.astype(float), patterns))
            return self._intervals.percentiles(value, _kappa(draws, patterns) + shift)

        return Estimate(value, "bootstrap", None, bounds)

    def disputed(self, count: int = 10) -> Integers:
        """The positions, from 0, of the rows whose votes are most divided."""
        unity = np.where(self._weights > 0, (self.shares**2).sum(axis=1), 1.0)
        order = np.argsort(unity, kind="stable")[:count]
        return order[unity[order] < 1]

    def _pairs(self) -> tuple[Floats, Floats, Floats]:
        agree, kept = (self.shares**2).sum(axis=1), self._weights > 0
        if self._votes is not None:  # two different raters, so not a vote with itself
            agree, kept = ratio(agree * self._votes - 1, self._votes - 1), kept & (self._votes > 1)
        return agree[kept], self.shares[kept], self._weights[kept]


_NO_PAIRS = "no row has two votes"


def _kappa(weights: Floats, rows: Floats) -> Floats:
    means = weights @ rows / weights.sum(axis=-1, keepdims=True)
    chance = (means[..., 1:] ** 2).sum(axis=-1)
    return ratio(means[..., 0] - chance, 1 - chance, np.nan)
