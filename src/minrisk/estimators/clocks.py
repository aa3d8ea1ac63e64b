"""A frame's moments and durations, on the clock and in the unit that training had."""

import numpy as np

from minrisk.base.errors import MinriskError
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.reading.values.column_format import CLOCK
from minrisk.data.tables.table import Table, holds_dates, holds_durations, holds_zoned
from minrisk.models.model import Model


def on_training_clock(model: Model, reading: ReadingRules | None, table: Table) -> Table:
    """Refuse a time zone on one side only, and give hours to a model that read durations so."""
    if not isinstance(table.cells, list):
        return table
    used = set(model.plan.used_columns)
    for j in sorted(used.intersection(model.origin.zoned)):
        if holds_dates(table.cells[j]) and not holds_zoned(table.cells[j]):
            _refuse_unless_empty(table, j, "no time zone", "one", "Give the times their zone.")
    for j in sorted(used.intersection(model.origin.local)):
        if holds_zoned(table.cells[j]):
            remedy = "Give the times on training's clock, without a zone."
            _refuse_unless_empty(table, j, "a time zone", "none", remedy)
    formats = reading.column_formats if reading else {}
    in_hours = {name for name, each in formats.items() if each.unit == CLOCK}
    if not in_hours:
        return table
    columns = [
        np.asarray(column) * 24 if name in in_hours and holds_durations(column) else column
        for name, column in zip(model.plan.keys, table.cells)
    ]
    return Table(columns, table.n_rows, table.names)


def _refuse_unless_empty(table: Table, column: int, found: str, usual: str, remedy: str) -> None:
    """Refuse a column whose times are unlike training's, unless it has only gaps."""
    if not np.isnan(np.asarray(table.column(column))).all():
        raise MinriskError(
            f"{table.title(column)} has {found}, and in training its times had {usual}. {remedy}"
        )
