"""Factors of numbers, which a frozen Yeo-Johnson transform may make more nearly normal."""

from typing import Self

import msgspec
import numpy as np

from minrisk.arrays import Floats
from minrisk.densities.factor import DrawSample, Factor
from minrisk.tables.table import Table
from minrisk.tables.views import numbers_of
from minrisk.transforms.power import Power, apply_powers
from minrisk.transforms.power_fit import fit_powers

# In standard deviations. A power can throw a far value so far that its square would overflow.
_FARTHEST = 1e30


class Numeric(Factor, frozen=True):
    powers: tuple[Power, ...] | None = None

    def __post_init__(self) -> None:
        if self.powers is not None and len(self.powers) != len(self.columns):
            raise ValueError("the powers do not fit the columns")

    def with_powers(self, sample: DrawSample) -> Self:
        rows = sample()
        powers = fit_powers(numbers_of(rows.table, self.columns), rows.represents)
        return msgspec.structs.replace(self, powers=powers)

    def values(self, batch: Table) -> Floats:
        x = numbers_of(batch, self.columns)
        if self.powers is None:
            return x
        return np.clip(apply_powers(self.powers, x), -_FARTHEST, _FARTHEST)
