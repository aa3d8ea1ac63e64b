"""Columns whose numbers may be on another scale than they were in training."""

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notice, Notify


def is_dated(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime)


def check_dates(values: pl.Series, *, wanted: bool) -> None:
    """Refuse dates where numbers belong, and numbers where dates do.

    Excel counts its days from 1900, and makes a date of 1.5.
    """
    if is_dated(values) != wanted and values.count():
        found, usual = ("numbers", "dates") if wanted else ("dates", "numbers")
        raise MinriskError(
            f"Column {quote(values.name)} holds {found}, such as {values.drop_nulls()[0]}, "
            f"where {usual} belong. Format its cells as {usual}, and save the file again."
        )


def has_percents(cells: pl.Series, values: pl.Series) -> bool:
    """Whether any of the cells that gave a value has the sign."""
    if cells.dtype != pl.String:
        return False
    return bool((cells.str.contains("%", literal=True) & values.is_not_null()).any())


def note_percents(values: pl.Series, notify: Notify, *, found: bool, wanted: bool) -> None:
    """Tell if percent signs have come or gone since training.

    A workbook stores as 0.12 what its CSV export writes as 12%.
    """
    if found and not wanted:
        notify(Notice("new-percents", values.name))
    elif wanted and not found and values.dtype.is_numeric() and (values != 0).any():
        notify(Notice("lost-percents", values.name))
