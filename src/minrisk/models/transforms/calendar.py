"""What a date says beside its place in time: its weekday, month, day, hour, and distances."""

from itertools import combinations
from typing import Literal

import msgspec
import numpy as np

from minrisk.base.arrays import Floats

Cycle = Literal["weekday", "month", "day", "hour"]

# The days that training must span. In fewer, a cycle is only the date by another name.
_LEAST_SPANS: dict[Cycle, int] = {"weekday": 14, "month": 400, "day": 60, "hour": 2}
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
_NAMES: dict[object, list[str]] = {"weekday": _WEEKDAYS.split(), "month": _MONTHS.split()}
_WEEKDAY_OF_DAY_ZERO = 3  # 1 January 1970 was a Thursday
_MOST_COMPARED = 6  # columns of dates, of which each pair's difference is tried
_DIFFERENCE_DECIMALS = 7  # of a day, which is about a hundredth of a second
_FARTHEST = 1e8  # days from 1970; later dates are clipped, so that no integer overflows
MILLISECOND = 1 / 86_400_000  # a float of days can fall this short of the full hour


class DatePart(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A cycle of a column's dates, or with a column's position the days since that one's.

    Monday, January, the 1st and midnight are 0. A moment with a time zone counts in UTC.
    """

    column: int
    measure: Cycle | int

    def in_words(self, value: int) -> str:
        """Return a cycle's value in English, like the sentences around it, whatever the locale."""
        if self.measure in _NAMES:
            return _NAMES[self.measure][value]
        return f"{value:02}:00" if self.measure == "hour" else f"day {value + 1} of the month"

    def of(self, days: dict[int, Floats]) -> Floats:
        """Return this part [n] of the dates, which are days since 1970 by their column."""
        dates = days[self.column]
        if isinstance(self.measure, int):
            return np.round(dates - days[self.measure], _DIFFERENCE_DECIMALS)
        finite = np.clip(np.nan_to_num(dates), -_FARTHEST, _FARTHEST)
        hours = np.floor((finite + MILLISECOND / 2) * 24)
        whole_days = hours.astype(np.int64) // 24
        if self.measure == "hour":
            part = hours % 24
        elif self.measure == "weekday":
            part = (whole_days + _WEEKDAY_OF_DAY_ZERO) % 7
        else:
            months = whole_days.astype("datetime64[D]").astype("datetime64[M]")
            if self.measure == "month":
                part = months.astype(np.int64) % 12
            else:
                part = whole_days - months.astype("datetime64[D]").astype(np.int64)
        return np.where(np.isnan(dates), np.nan, part)


class Horizon(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A date after `last` counts as a gap, and a real gap as `stand_in` if there is one."""

    column: int
    last: float
    stand_in: float | None

    @classmethod
    def of(cls, column: int, days: Floats) -> "Horizon":
        """Return the horizon of training's dates.

        Training's gaps become a day before all others, so that a gap's code says nothing.
        """
        known = days[~np.isnan(days)]
        stand_in = float(known.min()) - 1 if len(known) < len(days) else None
        return cls(column, last=float(known.max()), stand_in=stand_in)

    def apply(self, days: Floats) -> Floats:
        """Return the dates with the stand-in for each gap, and a gap for each one that is later."""
        filled = days if self.stand_in is None else np.nan_to_num(days, nan=self.stand_in)
        return np.where(days > self.last, np.nan, filled)


def varying_date_parts(days: dict[int, Floats]) -> tuple[DatePart, ...]:
    """Return the parts that vary in these columns, each of which has some date."""
    parts = [
        DatePart(column, cycle)
        for column, dates in days.items()
        for cycle, span in _LEAST_SPANS.items()
        if np.nanmax(dates) - np.nanmin(dates) >= span
    ]
    parts += [DatePart(b, a) for a, b in combinations(list(days)[:_MOST_COMPARED], 2)]
    return tuple(part for part in parts if _varies(part.of(days)))


def _varies(values: Floats) -> bool:
    """Return whether there are at least two different values beside NaN."""
    return len(np.unique(values[~np.isnan(values)])) > 1
