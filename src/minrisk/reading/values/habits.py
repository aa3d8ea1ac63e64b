"""What training settled about how one column is written."""

import msgspec

USUAL_LAST_YEAR = 2069
CLOCK = "h:mm"


class Habit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the rules of a file of format 1.

    Attributes:
        unit: What stands beside each number, or `CLOCK` for times of day.
        last_year: The latest year that two digits can mean.
        year_first: Whether 21/01/03 starts with the year.
    """

    unit: str | None = None
    last_year: int = USUAL_LAST_YEAR
    year_first: bool = False
