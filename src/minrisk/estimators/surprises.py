"""Columns of a frame that are probably not what their owner takes them for."""

from collections.abc import Iterator, Mapping

import numpy as np

from minrisk.models.model import Model
from minrisk.models.unseen import Unseen
from minrisk.notices import Notice
from minrisk.reading.kinds import Kinds
from minrisk.reading.lookalikes import look_alike_notice
from minrisk.tables.dates import holds_dates
from minrisk.tables.table import Strings, Table

_FEWEST_ROWS, _PROBED_ROWS = 5, 200


def in_training(model: Model, table: Table, given: Kinds) -> Iterator[Notice]:
    if isinstance(given, str) or not isinstance(table.cells, list):
        return
    for j, (key, column) in enumerate(zip(model.plan.keys, table.cells)):
        is_given = isinstance(given, Mapping) and (key in given or j in given)
        if not is_given and (notice := look_alike_notice(key, column)):
            yield notice


def against_training(model: Model, table: Table) -> Iterator[Notice]:
    """Dates on one side only, and categories of which none is known."""
    plan, dates = model.plan, model.origin.dates
    if dates is not None and (dates or isinstance(table.cells, list)):
        for j in plan.used_columns:
            column = table.column(j)
            is_odd = not isinstance(column, Strings) and holds_dates(column) != (j in dates)
            if is_odd and not np.isnan(np.asarray(column)).all():
                found, usual = ("numbers", "dates") if j in dates else ("dates", "numbers")
                yield Notice("other-type", plan.name_of(j), found=found, usual=usual)
    if table.n_rows >= _FEWEST_ROWS and "categorical" in plan.kinds:
        if (unseen := Unseen(model)).are_known(table[:_FEWEST_ROWS]):
            return
        unseen.count(table[np.arange(0, table.n_rows, table.n_rows // _PROBED_ROWS + 1)])
        for notice in unseen.notices():
            if notice.facts["count"] == notice.facts["filled"] >= _FEWEST_ROWS:
                yield notice
