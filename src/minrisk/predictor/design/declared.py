"""Turn the user's group, time and horizon into the start of a test design."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from minrisk.base.messages import refusal
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import Relations, first_days, times_in
from minrisk.predictor.design.design import Design, RowGroups, TimeOrder
from minrisk.predictor.design.row_samples import RowSample
from minrisk.predictor.design.time_drift import time_columns

# What a date has and a number has not: a separator after a digit, two dots, or a letter but "e".
_SIGN_OF_A_DATE = r"\d[-/: ]\w|\d\.\d+\.\d|[A-DF-Za-df-z]"


@dataclass(frozen=True, eq=False)
class Declared:
    """The design that the user declared, and the kinds by which the table must then be read."""

    design: Design
    kinds: dict[str, str]

    @classmethod
    def of(
        cls,
        cells: Cells,
        relations: Relations,
        kinds: Mapping[str, str],
        horizon: LabelHorizon | None,
    ) -> "Declared":
        """Return what the user declared. Only the first cells of the time column are read."""
        kinds = relations.with_kinds(kinds)
        together = RowGroups("declared", (relations.group,)) if relations.group else None
        if relations.time is None:
            return cls(Design(together), kinds)
        written = next(cells.chunks())[relations.time].cast(str, strict=False).str.strip_chars()
        days = first_days(written)
        if (days != written).any():  # each later month would be an unseen level
            kinds = {relations.time: IGNORE, **kinds}
        dated = days.str.contains(_SIGN_OF_A_DATE).any()
        if horizon:
            numbers = days.cast(float, strict=False).to_numpy()
            horizon = horizon.for_column(relations.time, numbers, dated=dated)
        time = TimeOrder(relations.time, dated, declared=True, horizon=horizon)
        return cls(Design(together, time), kinds)


def with_time_for(horizon: LabelHorizon | None, design: Design, sample: RowSample) -> Design:
    """Return the design with the time that a horizon needs.

    Where the table has just one column of times, the user need not name it.
    """
    if horizon is None or design.time:
        return design
    found = time_columns(sample)
    if len(found) != 1:
        raise refusal("{--horizon} needs the column that says when each row was. Give {--time}.")
    name = sample.name_of(found[0].column)
    dated = found[0].dated
    horizon = horizon.for_column(name, times_in(sample.table.named(name)), dated=dated)
    return replace(design, time=TimeOrder(name, dated, declared=False, horizon=horizon))
