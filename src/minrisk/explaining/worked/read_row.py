"""One row as a model has read it, with the names and values that a calculation shows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from minrisk.base import formatting
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Strings, Table, day_text
from minrisk.explaining.worked.calculation import Skipped, SkipReason
from minrisk.models.model import FittedModel
from minrisk.models.unseen import is_unknown_level


@dataclass(frozen=True, eq=False)
class ReadRow:
    """A `table` of one row for this `model`. `dates` names the columns that hold dates."""

    model: FittedModel
    table: Table
    dates: Collection[str]

    def name(self, column: int) -> str:
        """Return the name of the column at this position."""
        return self.model.plan.name_of(column)

    def is_date(self, column: int) -> bool:
        """Return whether the column holds dates."""
        return self.name(column) in self.dates

    def value(self, column: int) -> str | None:
        """Return the row's value as text, or None for a gap."""
        cells = self.table.column(column)
        if isinstance(cells, Strings):
            return cells.levels[cells.codes[0]] if cells.codes[0] >= 0 else None
        if np.isnan(cells[0]):
            return None
        if self.model.plan.kinds[column] == "categorical":
            return label_of(cells[0])
        if self.is_date(column):
            return day_text(float(cells[0]))
        return formatting.number(float(cells[0]), formatting.EXACT_DIGITS)

    def is_unknown(self, column: int) -> bool:
        """Return whether the value is a level that the model does not know."""
        return bool(is_unknown_level(self.model, self.table, column)[0])

    def skipped(self, column: int, reason: SkipReason) -> Skipped:
        """Return the step of a column that is left out, for this reason or else as a gap."""
        value = self.value(column)
        return Skipped(
            log_factors=np.zeros(len(self.model.classes)),
            column=self.name(column),
            value=value,
            reason="gap" if value is None else reason,
        )
