"""The agreement of several raters whose votes are the truth: its share, and Fleiss' kappa."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.data.tables.labels import Label
from minrisk.evaluation.intervals.estimate import RESAMPLES, Bounds, Estimate, Intervals, undefined

_NO_PAIRS = "no row has two votes"


@dataclass(frozen=True, eq=False)
class Raters:
    """How far the people agree whose votes are the truth.

    Attributes:
        shares: Each class's share of the votes, [rows, classes].
        n_votes: How many votes each row got, or None if that is unknown.
        weights: The weight of each row.
    """

    classes: tuple[Label, ...]
    shares: Floats
    n_votes: Floats | None
    weights: Floats
    intervals: Intervals

    def __repr__(self) -> str:
        return (
            f"Raters of {len(self.shares):,} rows: agreement {self.agreement}, kappa {self.kappa}"
        )

    @property
    def agreement(self) -> Estimate:
        """The chance that two of a row's raters say the same."""
        agreement, rows = self._agreement_by_row()
        if not len(rows):
            return undefined(_NO_PAIRS)
        return self.intervals.mean(agreement, self.weights[rows], extremes=np.array([0.0, 1.0]))

    @property
    def kappa(self) -> Estimate:
        """Fleiss' kappa: (agreement - chance) / (1 - chance). 0 is chance, and 1 is unanimity."""
        agreement, rows = self._agreement_by_row()
        if not len(rows):
            return undefined(_NO_PAIRS)
        weights = self.weights[rows]
        table = np.column_stack([agreement, self.shares[rows]])
        value = float(_fleiss_kappa(weights, table))
        if np.isnan(value):
            return undefined("the raters only ever name one class")

        def bounds() -> Bounds:
            # Rows with about the same votes are resampled together, which is far quicker.
            patterns, pattern_of_row = np.unique(table.round(2), axis=0, return_inverse=True)
            mass = np.bincount(pattern_of_row.ravel(), weights)
            draws = self.intervals.random().gamma(mass, size=(RESAMPLES, len(mass)))
            rounding_shift = value - float(_fleiss_kappa(mass.astype(float), patterns))
            resampled = _fleiss_kappa(draws, patterns) + rounding_shift
            return self.intervals.percentiles(value, resampled)

        return Estimate(value, "bootstrap", find_bounds=bounds)

    def disputed(self, count: int = 10) -> Integers:
        """Return the positions, from 0, of the rows whose votes are most divided."""
        concentration = np.where(self.weights > 0, (self.shares**2).sum(axis=1), 1.0)
        order = np.argsort(concentration, kind="stable")[:count]
        return order[concentration[order] < 1]

    def _agreement_by_row(self) -> tuple[Floats, Integers]:
        """Return the chance that two votes agree on each row that has two, and those rows."""
        agreement = (self.shares**2).sum(axis=1)
        is_kept = self.weights > 0
        if self.n_votes is not None:  # A vote is not paired with itself.
            agreement = ratio(agreement * self.n_votes - 1, self.n_votes - 1)
            is_kept &= self.n_votes > 1
        return agreement[is_kept], np.flatnonzero(is_kept)


def _fleiss_kappa(weights: Floats, table: Floats) -> Floats:
    """Return kappa for weights[..., rows]. A row of `table` has its agreement, then its shares."""
    means = weights @ table / weights.sum(axis=-1, keepdims=True)
    chance = (means[..., 1:] ** 2).sum(axis=-1)
    return ratio(means[..., 0] - chance, 1 - chance, np.nan)
