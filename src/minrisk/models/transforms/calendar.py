"""What a date says beside its place in time: its weekday, month, day, hour, and distances."""

from itertools import combinations
from typing import Literal

import msgspec
import numpy as np

from minrisk.base.arrays import Floats

Cycle = Literal["weekday", "month", "day", "hour"]

# The days that training must span. In fewer, a cycle is only the date by another name.
_LEAST_SPANS: dict[Cycle, int] = {"weekday": 14, "month": 400, "day": 60, "hour": 2}
_NAMES: dict[object, list[str]] = {
    "weekday": [f"{day}day" for day in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")],
    "month": ["January", "February", "March", "April", "May", "June", "July", "August"],
}
_NAMES["month"] += ["September", "October", "November", "December"]
_MOST_COMPARED = 6  # columns, whose pairs are tried
_FARTHEST = 1e8  # days
MILLISECOND = 1 / 86_400_000  # a float of days can fall this short of the full hour


class DatePart(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A cycle of a column's dates, or with a column's position the days since that one's.

    Monday, January, the 1st and midnight are 0. A moment with a time zone counts in UTC.
    """

    column: int
    measure: Cycle | int

    def in_words(self, value: int) -> str:
        """A cycle's value. The names are not the locale's, as the sentences around them are not."""
        if self.measure in _NAMES:
            return _NAMES[self.measure][value]
        return f"{value:02}:00" if self.measure == "hour" else f"day {value + 1} of the month"

    def of(self, days: dict[int, Floats]) -> Floats:
        own = days[self.column]
        if isinstance(self.measure, int):
            return np.round(own - days[self.measure], 7)
        hours = np.floor(
            (np.clip(np.nan_to_num(own), -_FARTHEST, _FARTHEST) + MILLISECOND / 2) * 24
        )
        whole = hours.astype(np.int64) // 24
        if self.measure in ("hour", "weekday"):
            part = hours % 24 if self.measure == "hour" else (whole + 3) % 7
        else:
            months = whole.astype("M8[D]").astype("M8[M]")
            first = months.astype("M8[D]").astype(np.int64)
            part = months.astype(np.int64) % 12 if self.measure == "month" else whole - first
        return np.where(np.isnan(own), np.nan, part)


class Horizon(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A date after `last` counts as a gap, and a real gap as `stand_in` if there is one."""

    column: int
    last: float
    stand_in: float | None

    @classmethod
    def of(cls, column: int, days: Floats) -> "Horizon":
        """Training's gaps become a day before all others, so that a gap's code says nothing."""
        known = days[~np.isnan(days)]
        whole = len(known) == len(days)
        return cls(column, float(known.max()), None if whole else float(known.min()) - 1)

    def apply(self, days: Floats) -> Floats:
        filled = days if self.stand_in is None else np.nan_to_num(days, nan=self.stand_in)
        return np.where(days > self.last, np.nan, filled)


def varying_date_parts(days: dict[int, Floats]) -> tuple[DatePart, ...]:
    """The parts that vary in these columns, each of which has some date."""
    parts = [
        DatePart(column, cycle)
        for column, own in days.items()
        for cycle, span in _LEAST_SPANS.items()
        if np.nanmax(own) - np.nanmin(own) >= span
    ]
    parts += [DatePart(b, a) for a, b in combinations(list(days)[:_MOST_COMPARED], 2)]
    return tuple(part for part in parts if _varies(part.of(days)))


def _varies(values: Floats) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1
