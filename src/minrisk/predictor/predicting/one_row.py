"""Decide one row of a table, for the worked calculation and for the case page."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.data.tables.table import Table
from minrisk.decisions.decide import RiskTable
from minrisk.predictor.predicting.scoring import Decider, Scoring


@dataclass(frozen=True, eq=False, kw_only=True)
class DecidedRow:
    """One row with its decision.

    Attributes:
        cells: The row as it was written.
        table: The row as the model reads it.
        posterior: Its probabilities, with shape [classes].
        amounts: Its value in each column that the costs name.
        risks: The expected cost of each choice, and the one taken, as a table of one row.
        rows_in_table: The number of rows in the table that it comes from.
    """

    cells: pl.DataFrame
    table: Table
    posterior: Floats
    amounts: dict[str, float]
    risks: RiskTable
    rows_in_table: int

    @property
    def costs(self) -> Floats:
        """The row's cost matrix, with shape [classes, choices]."""
        prices = self.risks.prices
        # A choice's cost for a class is its expected cost where that class is certain.
        return np.vstack([prices.risks(certain[None]) for certain in np.eye(len(self.posterior))])


def decide_one_row(scoring: Scoring, position: int = 0) -> DecidedRow:
    """Decide the row at this position, counted from 0, as `predict` would.

    The whole table is read, so that it gets the notices and refusals that `predict` gives it.
    """
    decider = Decider(scoring.predictor, scoring.cells)
    n_rows = 0
    found = None
    for part in scoring.parts():
        if n_rows <= position < n_rows + part.cells.height:
            found = part, np.array([position - n_rows])
        n_rows += part.cells.height
    if found is None:
        raise MinriskError(f"There is no row {position + 1:,}. Give a number up to {n_rows:,}.")

    part, within = found
    cells = part.cells[within]
    posterior = part.posterior[within]
    risks, amounts = decider.decide(cells, posterior, part.reader, np.array([position]))
    return DecidedRow(
        cells=cells,
        table=part.table[within],
        posterior=posterior[0],
        amounts={name: float(values[0]) for name, values in amounts.items()},
        risks=risks,
        rows_in_table=n_rows,
    )
