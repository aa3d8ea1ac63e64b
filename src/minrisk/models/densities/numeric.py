"""Factors of numbers, which a frozen Yeo-Johnson transform may make more nearly normal."""

from collections.abc import Collection
from typing import Self

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, ratio
from minrisk.data.tables.columns import (
    LARGEST_NUMBER,
    checked_numbers,
    numbers_of,
    unchecked_numbers,
)
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.densities.factor import DrawSample, Factor
from minrisk.models.densities.spread import Spreads, normal_mixture, of_numbers
from minrisk.models.densities.terms import Numbers
from minrisk.models.summaries.moments import Moments
from minrisk.models.transforms.power import Power, apply_powers
from minrisk.models.transforms.power_fit import fit_powers

# In standard deviations. A power can throw a far value so far that its square would overflow.
FARTHEST = 1e30


class Numeric(Factor, frozen=True):
    """The base of the normal families: it reads numbers, and applies their `powers`."""

    powers: tuple[Power, ...] | None = None

    def __post_init__(self) -> None:
        if self.powers is not None and len(self.powers) != len(self.columns):
            raise ValueError("the powers do not fit the columns")

    def inputs(self, positions: Collection[int]) -> Numbers:
        """Some of the columns, as a term sees them."""
        powers = self.powers and tuple(self.powers[j] for j in positions)
        return Numbers(tuple(self.columns[j] for j in positions), powers=powers)

    def with_powers(self, sample: DrawSample) -> Self:
        rows = sample()
        powers = fit_powers(numbers_of(rows.table, self.columns), rows.represents)
        return msgspec.structs.replace(self, powers=powers)

    def moments(self, batch: Table, labels: Labels) -> tuple[Floats, Moments]:
        """The values and their moments, which show whether the values need checking at all."""
        x = self.unchecked_values(batch)
        with np.errstate(all="ignore"):
            moments = Moments.of(x, labels)
        if not moments.is_ordinary:
            self.checked(x, batch)
        return x, moments

    def normal_spreads(self, moments: Moments, total: float) -> Spreads:
        spreads, variances = Spreads(), ratio(moments.squares, moments.counts)
        for j, column in enumerate(self.columns):
            x, weights = normal_mixture(moments.counts[:, j], moments.mean[:, j], variances[:, j])
            with np.errstate(all="ignore"):
                x = self.powers[j].invert(x) if self.powers else x
            usable = np.abs(x) <= LARGEST_NUMBER  # a power may never reach the far ones
            kept = weights[usable] * ratio(weights.sum(), weights[usable].sum())
            spreads.append(of_numbers(column, x[usable], kept, total))
        return spreads

    def unchecked_values(self, batch: Table) -> Floats:
        return unchecked_numbers(batch, self.columns) if self.powers is None else self.values(batch)

    def checked(self, x: Floats, batch: Table) -> Floats:
        return checked_numbers(x, batch, self.columns, -LARGEST_NUMBER, LARGEST_NUMBER)

    def values(self, batch: Table) -> Floats:
        x = numbers_of(batch, self.columns)
        if self.powers is None:
            return x
        return np.clip(apply_powers(self.powers, x), -FARTHEST, FARTHEST)
