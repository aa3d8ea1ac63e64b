"""The calendar of a log: its durations and its cut-offs.

A day is a whole number of days since 1970. A cut-off is the midnight with which a day begins, so
the events of that day come after it.
"""

import datetime as dt
import re

import polars as pl

from minrisk.base.messages import option, refusal
from minrisk.data.history.span import Span
from minrisk.data.reading.horizon import polars_spelling

YEAR = 365
"""The days of a window that is called a year."""

# This many days more or less than a year are rounded to one.
_NEARLY_A_YEAR = 15
_EPOCH = dt.date(1970, 1, 1)
_DURATION = re.compile(r"(?:\d{1,5}(?:y|q|mo|w|d)){1,5}")
_DURATION_PART = re.compile(r"(\d+)(\D+)")
_LONGEST_YEARS = 100
_UNIT_NAMES = {"y": "year", "q": "quarter", "mo": "month", "w": "week", "d": "day"}
_DAYS_IN_UNIT = {"y": YEAR, "q": YEAR / 4, "mo": YEAR / 12, "w": 7, "d": 1}

# There are at most this many cut-offs. On real logs, more or closer ones gave no better model.
_MOST_CUTOFFS = 12


def date_of(day: int) -> dt.date:
    """Return the date of a day since 1970."""
    return _EPOCH + dt.timedelta(days=day)


def day_of(date: dt.date) -> int:
    """Return the days from 1970 to the date."""
    return date.toordinal() - _EPOCH.toordinal()


def checked_duration(given: object, name: str) -> str:
    """Return a duration of whole days as Polars spells it. `name` is the argument that gave it."""
    text = polars_spelling(given)
    if not _DURATION.fullmatch(text) or not days_in(text):
        raise refusal(
            "{name} is {given!r}. Give a day or more, with its unit: such as 90d, 12w, 6mo or 1y.",
            name=option(name),
            given=given,
        )
    if days_in(text) > _LONGEST_YEARS * YEAR:
        raise refusal(
            "{name} comes to over {years} years. Give less.",
            name=option(name),
            years=_LONGEST_YEARS,
        )
    return text


def days_in(duration: str) -> int:
    """Return the usual length of a duration in days.

    >>> days_in("12w"), days_in("6mo"), days_in("1y")
    (84, 182, 365)
    """
    parts = _DURATION_PART.findall(duration)
    return round(sum(int(count) * _DAYS_IN_UNIT[unit] for count, unit in parts))


def in_words(duration: str) -> str:
    """Return a duration as a sentence has it.

    >>> in_words("90d"), in_words("1y6mo")
    ('90 days', '1 year and 6 months')
    """
    words = []
    for count, unit in _DURATION_PART.findall(duration):
        plural = "" if int(count) == 1 else "s"
        words.append(f"{count} {_UNIT_NAMES[unit]}{plural}")
    return " and ".join(words)


def nearest_year(days: int) -> int:
    """Return a year in place of nearly as many days, such as twelve times 30."""
    return YEAR if abs(days - YEAR) <= _NEARLY_A_YEAR else days


def later(day: int, duration: str) -> int:
    """Return the day that is the duration after this one, by the calendar."""
    return _shifted(day, duration)


def earlier(day: int, duration: str) -> int:
    """Return the day that is the duration before this one, by the calendar."""
    return _shifted(day, f"-{duration}")


def _shifted(day: int, offset: str) -> int:
    """Return the day after one of Polars' offsets."""
    return int(pl.Series([day]).cast(pl.Date).dt.offset_by(offset).to_physical().item())


def cutoffs_of(span: Span, horizon: str) -> list[int]:
    """Return the cut-offs in ascending order, or none if the log is no longer than two horizons.

    They are a horizon apart, and the horizon of the latest one ends with the log. All but the last
    two, which a backtest needs, have at least a horizon of history.

    >>> cutoffs_of(Span(start=0, end=55), "10d")
    [15, 25, 35, 45]
    """
    latest = earlier(span.end, horizon)
    latest_first = [latest, earlier(latest, horizon)]
    if latest_first[-1] <= span.start:
        return []
    while len(latest_first) < _MOST_CUTOFFS:
        cutoff = earlier(latest_first[-1], horizon)
        if earlier(cutoff, horizon) < span.start:
            break
        latest_first.append(cutoff)
    return latest_first[::-1]
