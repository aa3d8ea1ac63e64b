"""The rows that are nearest to another decision, which are the ones to label next."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.base.arrays import Integers
from minrisk.data.reading.cells import detached, joined
from minrisk.decisions.margins import Margins

MARGIN = "margin"
"""The column of each row's distance from another decision."""


@dataclass(eq=False)
class BorderlineRows:
    """The `size` nearest rows so far. Offer it each batch by `admit`, and `add` those that it took.

    It never holds more than twice that many rows, and equally near ones stay in their order.
    """

    size: int
    _nearest: pl.DataFrame | None = None

    def admit(self, margins: Margins) -> Integers:
        """Return the positions of the batch's rows that may be listed.

        A row that has its decision whatever its class is never listed.
        """
        margin_to_beat = np.inf
        if self._nearest is not None and self._nearest.height == self.size:
            margin_to_beat = self._nearest[MARGIN][-1]
        rows = np.flatnonzero(margins.distances < margin_to_beat)
        return rows[np.argsort(margins.distances[rows], kind="stable")[: self.size]]

    def add(self, batch: pl.DataFrame) -> None:
        """Take the result for the rows that were admitted last, which has the column `MARGIN`."""
        if self._nearest is not None:
            batch = joined([self._nearest, batch])
        self._nearest = detached(batch.sort(MARGIN, maintain_order=True).head(self.size))

    def rows(self) -> pl.DataFrame:
        """Return the finished list, the nearest row first."""
        assert self._nearest is not None
        return self._nearest
