"""What training learns about how one column is written."""

from typing import Literal

import msgspec

from minrisk.data.reading.dialect import DateOrder, DecimalMark

USUAL_LAST_YEAR = 2069
"""The latest year that Polars takes two digits to mean."""

CLOCK = "h:mm"
"""The unit of times of day and of durations, which are read as hours."""

Moment = Literal["day", "local", "zoned"]
"""A date alone, a date with a time but no zone, or a date with both."""


class ColumnFormat(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How one column is written. The defaults are the rules of a model file of format 1.

    Attributes:
        unit: What stands beside each number, or `CLOCK`.
        last_year: The latest year that two digits can mean.
        year_first: Whether 21/01/03 starts with the year.
        decimal: The column's own decimal mark, where that is not its file's.
        order: The order of day and month, where the column's own cells showed it.
        moments: The forms that its dates had.
        is_flag: Whether it held only 0 and 1, so that yes and no mean those.
        keeps_na: Whether NA was a value, and not a gap.
        currencies: The currency signs that its numbers had.
        is_styled: Whether some cells were not plain numbers or ISO dates, such as $1,200.
    """

    unit: str | None = None
    last_year: int = USUAL_LAST_YEAR
    year_first: bool = False
    decimal: DecimalMark | None = None
    order: DateOrder | None = None
    moments: tuple[Moment, ...] = ()
    is_flag: bool = False
    keeps_na: bool = False
    currencies: tuple[str, ...] = ()
    is_styled: bool = False
