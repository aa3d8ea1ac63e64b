"""Cells that two conventions read differently, such as 1.234 and 01/02/2024, in new rows.

A model reads them as training did, whatever stands in other rows. Only a file that was plainly
saved under another convention is read by that one.
"""

from collections.abc import Callable

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.wording import refusal
from minrisk.data.reading.dialect import DateOrder, Dialect

PLAIN_EVIDENCE = 5
"""So many different cells that fit only another convention show that it is the table's."""


def has_locale(dialect: Dialect) -> bool:
    """Whether one program wrote all rows by its user's settings. Records have no such tie."""
    return dialect.format in ("csv", "workbook")


def days_as_trained(
    text: pl.Series, read: Callable[[DateOrder], pl.Series], usual: DateOrder, dialect: Dialect
) -> pl.Series:
    """Return the days. A cell that fits only one order is read by that."""
    other: DateOrder = "mdy" if usual == "dmy" else "dmy"
    by_usual, by_other = read(usual), read(other)
    open_cells = text.filter((by_usual != by_other).fill_null(False))
    agreeing = text.filter(by_usual.is_not_null() & by_other.is_null())
    contrary = text.filter(by_other.is_not_null() & by_usual.is_null())
    if len(open_cells) and contrary.n_unique() > agreeing.n_unique():
        is_plain = contrary.n_unique() >= PLAIN_EVIDENCE
        if is_plain and has_locale(dialect):
            return by_other.fill_null(by_usual)
        if is_plain or has_locale(dialect):
            raise _two_orders(text.name, contrary[0], open_cells[0], usual)
    return by_usual.fill_null(by_other)


def _two_orders(name: str, contrary: str, open_cell: str, usual: DateOrder) -> MinriskError:
    return refusal(
        "Column {column} had its dates as {usual} in training, but {contrary!r} is in the other "
        "order, so {cell!r} could be in either. Say which: {--date-order dmy} or "
        "{--date-order mdy}.",
        column=name,
        usual=usual,
        contrary=contrary,
        cell=open_cell,
    )
