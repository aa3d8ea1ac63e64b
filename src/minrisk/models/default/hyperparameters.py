"""The constants that turn the default model's counts into evidence. Each model stores its own."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, ratio

_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Tuning(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are what format 1 meant, so they never change. Tune `TUNING` instead.

    Attributes:
        strength: The rows by which a cell is drawn toward the coarser cell around it.
        fine_strength: The same for a column's finer bins, which mostly repeat its coarser ones.
        word_strengths: The occurrences a class by which a word is drawn toward saying nothing.
        least_probability: No count, however deep, makes a class less probable than this.
        freedom: The degrees of freedom of a mixture's Student-t parts.
        ridge, least_variance: A feature's variance grows by this share of it, and by this amount.
        squash: A mixture's log posterior L becomes -squash log(1 - L / squash), which is the
            same near 0, but does not believe a far tail.
        least_odds: No mixture makes a class less probable than this.
    """

    strength: _Positive = 8.0
    fine_strength: _Positive = 24.0
    word_strengths: tuple[_Positive, _Positive] = (0.25, 4.0)
    least_probability: _Positive = 1e-9
    freedom: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10
    ridge: _Positive = 0.002
    least_variance: _Positive = 1e-4
    squash: _Positive = 3.0
    least_odds: _Positive = 1e-30

    def strength_at(self, resolution: int) -> float:
        return self.fine_strength if resolution else self.strength

    def shrunk(self, counts: Floats, parent: Floats, strength: float) -> Floats:
        """p(class | cell) = (n_class + m parent) / (n + m), for counts[classes, cells]."""
        top = counts + strength * parent
        return np.maximum(ratio(top, top.sum(axis=0)), self.least_probability)

    def class_shares(self, totals: Floats) -> Floats:
        """The classes' shares of the totals, as a column [classes, 1]."""
        return np.maximum(ratio(totals, totals.sum()), self.least_probability)[:, None]


# What new models are learnt with, and store. The values did best in benchmarks/accuracy.py.
TUNING = Tuning()


@dataclass(frozen=True)
class SamplingSettings:
    """The size of the sample, which bounds the time of a fit."""

    max_rows: int = 36_000
    work_per_cell: int = 30


SAMPLING = SamplingSettings()
