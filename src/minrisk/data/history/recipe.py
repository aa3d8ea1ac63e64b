"""The recipe by which a log becomes a table. A model file holds it."""

import re
from typing import Annotated

import msgspec

from minrisk.data.history.periods import YEAR, checked_duration, days_in, nearest_year
from minrisk.data.reading.rules import ReadingRules

CUTOFF = "cutoff"
"""The column of each row's cut-off."""
OUTCOME = "outcome"
"""The column that says whether the entity has an event within the horizon."""
YES = "yes"
NO = "no"

# The windows over which events are counted, in horizons.
_WINDOW_HORIZONS = 1, 3, 12
# Months and years can be this many days longer than they usually are.
_CALENDAR_SLACK = 3
_Day = Annotated[int, msgspec.Meta(ge=-700_000, le=2_900_000)]  # within Python's calendar


class CategoryColumn(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A column of categories in the log, and the features that are made of it.

    Attributes:
        has_last_value: Whether its last value is a feature.
        has_variety: Whether its number of different values is one.
        levels_with_share: The values whose share of the entity's events is one.
    """

    name: str
    has_last_value: bool
    has_variety: bool
    levels_with_share: tuple[str, ...]


class JoinedColumns(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The table that has one row for each entity.

    Attributes:
        kinds: The kind of each of its columns that is a feature.
        reading: How it was read, or None if training had no such table.
    """

    kinds: dict[str, str] = {}
    reading: ReadingRules | None = None

    def holds_dates(self, column: str) -> bool:
        """Return whether the column held dates."""
        return self.reading is not None and column in (self.reading.dates or ())

    def feature_of(self, column: str) -> str:
        """Return the name of the column's feature. A date becomes the days since then."""
        return f"days since {column}" if self.holds_dates(column) else column

    @property
    def feature_kinds(self) -> dict[str, str]:
        """The kind of each feature, by its name."""
        return {self.feature_of(column): kind for column, kind in self.kinds.items()}


class HistoryRecipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `History` with all that a log has settled: its columns' names, kinds and formats.

    Attributes:
        outcome: The column and the value of the events that are predicted, or None for any event.
        numbers: The log's columns of numbers.
        reading: How the log was read.
        needed_days: The days of history that the features had at the latest cut-off, and that a
            log to predict from must have too.
        start, end: The first day of the log, and the day after its last.
    """

    who: str
    when: str
    horizon: str
    active: str
    outcome: tuple[str, str] | None
    numbers: tuple[str, ...]
    categories: tuple[CategoryColumn, ...]
    reading: ReadingRules
    needed_days: Annotated[int, msgspec.Meta(ge=0)]
    start: _Day
    end: _Day
    joined: JoinedColumns = msgspec.field(default_factory=JoinedColumns)

    def __post_init__(self) -> None:
        """Refuse the durations of a damaged model file."""
        checked_duration(self.horizon, "horizon")
        checked_duration(self.active, "active")

    @property
    def predicted_event(self) -> str:
        """The kind of event that makes the outcome yes, in words."""
        if self.outcome is None:
            return "an event"
        column, value = self.outcome
        return f"an event with {column} = {value}"

    @property
    def horizon_days(self) -> int:
        """The usual length of the horizon in days."""
        return days_in(self.horizon)

    @property
    def windows(self) -> list[int]:
        """The days over which an entity's active days are counted."""
        return [nearest_year(horizons * self.horizon_days) for horizons in _WINDOW_HORIZONS]

    @property
    def lookback(self) -> int:
        """The days before a cut-off that any feature looks at. Older events change nothing."""
        return lookback_of(self.horizon, self.active)


def lookback_of(horizon: str, active: str) -> int:
    """Return the longest window in days: a year, the longest count's, or that of being active."""
    longest_active = days_in(active)
    if re.search("mo|q|y", active):
        longest_active += _CALENDAR_SLACK
    return max(YEAR, nearest_year(_WINDOW_HORIZONS[-1] * days_in(horizon)), longest_active)
