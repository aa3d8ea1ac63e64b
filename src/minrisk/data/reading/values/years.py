"""What a column's two-digit years mean: which field they are, and of which century."""

import datetime as dt
import re

import numpy as np
import polars as pl

from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import DateOrder
from minrisk.data.reading.values.dates import as_dates, in_one_spelling, read_days
from minrisk.data.reading.values.habits import USUAL_LAST_YEAR, Habit

_SHORT_YEAR = r"^[0-9]{1,2}(?:[-/.][0-9]{1,2}[-/.]| [a-z]{3} )[0-9]{2}(?:[^0-9]|$)"
_THREE_FIELDS = r"^([0-9]{2})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?:[^0-9]|$)"
_OF_BIRTH = re.compile(
    r"(?i)(?<!expected.)birth|(?<![a-z])(?:born|dob|bday|naci|nasci)|geburt|gebo+r|naissance"
)
_STRAY_SHARE = 0.05
_PLANNED_YEARS = 10  # a date may lie this far ahead without a doubt
_FEW_YEARS, _MANY_DATES = 5, 6


def year_habit(text: pl.Series, order: DateOrder | None, notify: Notify) -> Habit:
    """The order is only guessed where none is given."""
    short = in_one_spelling(text.drop_nulls().unique(maintain_order=True))
    if not len(short := short.filter(short.str.contains(_SHORT_YEAR))):
        return Habit(year_first=order == "ymd")
    year_first = order == "ymd" or (order is None and _needs_year_first(short, notify))
    days = read_days(short, "ymd" if year_first else order).days.drop_nulls()
    years, now = as_dates(days).dt.year().to_numpy(), dt.date.today().year
    if not len(years):
        return Habit(year_first=year_first)
    lasts = np.arange(min(now, USUAL_LAST_YEAR), USUAL_LAST_YEAR + 1)
    distinct = np.unique(years)
    spans = np.ptp(distinct - 100 * (distinct > lasts[:, None]), axis=1)
    fitting = lasts[spans == spans.min()]
    if _OF_BIRTH.search(text.name):
        fitting = lasts[lasts < min(distinct[distinct > now], default=USUAL_LAST_YEAR)]
    # Midway through the years that the column lacks: later rows may come nearer from both ends.
    last = (
        int(np.median(fitting))
        if len(fitting) and fitting[-1] < USUAL_LAST_YEAR
        else USUAL_LAST_YEAR
    )
    if (latest := int(years.max())) > min(last, now + _PLANNED_YEARS):
        year = latest - 100 * (latest > last)
        notify(Notice("century", text.name, digits=f"{latest % 100:02}", year=year))
    return Habit(last_year=last, year_first=year_first)


def habit_of_days(days: pl.Series) -> Habit:
    """For a column of whole years, in case that a later file writes only two digits."""
    years = as_dates(days.drop_nulls()).dt.year().to_numpy()
    if not len(years) or years.min() > USUAL_LAST_YEAR - 100:
        return Habit()
    midway = (int(years.max()) + int(years.min()) + 99) // 2
    return Habit(
        last_year=min(max(midway, dt.date.today().year + 1, int(years.max())), USUAL_LAST_YEAR)
    )


def _needs_year_first(short: pl.Series, notify: Notify) -> bool:
    """Whether only that reads the cells, but for strays. If it is merely likelier, that is told."""
    fields = short.str.extract_groups(_THREE_FIELDS).struct.unnest().drop_nulls().cast(pl.Int64)
    counts = [read_days(short, order).days.count() for order in ("ymd", "dmy", "mdy")]
    if not fields.height or counts[0] < max(counts):
        return False
    if counts[0] - max(counts[1:]) > max(_STRAY_SHARE * len(short), 1) or counts[0] > 0 == max(
        counts[1:]
    ):
        notify(Notice("year-first", short.name, cell=short[0]))
        return True
    first, month, last = fields.to_numpy().T
    is_narrow = np.ptp(first) <= max(np.ptp(last), _FEW_YEARS) and len(first) >= _MANY_DATES
    if (
        is_narrow
        and 2000 + first.max() <= dt.date.today().year + 1
        and np.ptp(month) + np.ptp(last)
    ):
        notify(Notice("maybe-year-first", short.name, cell=short[0]))
    return False
