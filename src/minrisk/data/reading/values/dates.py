"""Dates as people write them, as days since 1970: the scale of a frame's dates."""

import datetime as dt
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import DateOrder, Dialect
from minrisk.data.reading.values.column_format import USUAL_LAST_YEAR, ColumnFormat

_CLOCK = (
    r"(?:(?:T|,? |:)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[APap][Mm])?) ?"
    r"(?:UTC|GMT)?(Z|[+-][0-9:]{2,5})?)?$"
)
# For each way of writing a day: its pattern, and the formats that can read it.
_PLAIN = (
    (r"\d{4}[-/.]\d\d?[-/.]\d\d?", ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")),
    (r"\d\d? [a-z]{3} \d{4}", ("%d %b %Y",)),
    (r"\d\d? [a-z]{3} \d\d", ("%d %b %y",)),
)
_EITHER = {r"\d\d?[/-]\d\d?[/-]\d{4}": "%Y", r"\d\d?/\d\d?/\d\d|\d\d-\d\d-\d\d": "%y"}
_DOTTED = {r"\d\d?\.\d\d?\.\d{4}": "%Y", r"\d\d\.\d\d\.\d\d": "%y"}
_SHORT = r"\d\d(?:[-/.]\d\d?[-/.]| [a-z]{3} )\d\d?"
# Unicode's classes of digits and letters would take milliseconds to compile.
_LIKE_A_DATE = (
    r"[0-9]([-/.][0-9]{1,2}[-/.]|[^0-9]{3,16}|,? [0-9]{3}|[年년])[0-9]"
    r"|^[^0-9]{3,}[0-9]{1,2}[-/ ,]+[0-9]"
)
# The months in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = {
    "jan": "january januar jänner janvier enero gennaio janeiro januari",
    "feb": "february februar feber février fevrier febrero febbraio fevereiro februari",
    "mar": "march märz marz maerz mrz mars marzo março marco maart mrt",
    "apr": "april avril abril aprile",
    "may": "may mai mayo maggio maio mei",
    "jun": "june juni juin junio giugno junho",
    "jul": "july juli juillet julio luglio julho",
    "aug": "august août aout agosto augustus",
    "sep": "september septembre septiembre setiembre settembre setembro",
    "oct": "october oktober octobre octubre ottobre outubro",
    "nov": "november novembre noviembre novembro",
    "dec": "december dezember décembre decembre diciembre dicembre dezembro",
}
_WEEKDAYS = (
    "monday tuesday wednesday weds thursday friday saturday sunday "
    "montag dienstag mittwoch donnerstag freitag samstag sonnabend sonntag"
)


def _shortenings(names: str) -> list[str]:
    """Return the names, and their first three, four and five letters."""
    return [name[:length] for name in names.split() for length in (3, 4, 5, None)]


_MONTH_OF = {word: month for month, names in _MONTHS.items() for word in _shortenings(names)}
del _MONTH_OF["jui"]  # which starts both juin and juillet
_MONTH = rf"(?P<m>{'|'.join(_MONTH_OF)})\.?"
_OF_MONTH, _BETWEEN = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th|er)?", "(?:[-/., ]{0,2}| de | of )"
_YEAR, _LONG_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})", "(?P<y>[0-9]{4})"
_WORDED = [
    rf"^{form}(?P<rest>[ ,T:t].*)?$"
    for form in (
        _BETWEEN.join([_OF_MONTH, _MONTH, _YEAR]),
        rf"{_MONTH}{_BETWEEN}{_OF_MONTH}[-/., ]{{1,2}}{_YEAR}",
        _BETWEEN.join([_LONG_YEAR, _MONTH, _OF_MONTH]),
    )
]
_WEEKDAY = rf"(?i)^(?:{'|'.join(_shortenings(_WEEKDAYS))}|mo|di|mi|do|fr|sa|so)\.?,? +"
_LOG_STAMP = (
    r"^([A-Za-z]{3}) +([0-9]{1,2}) ([0-9:]{8})(?: (?:UTC|GMT))?( [+-][0-9]{4})? ([0-9]{4})$"
)
_DAY = 86_400e6  # in microseconds


class Days(NamedTuple):
    """A column as days since 1970, and the order of day and month that it settled.

    Null where a cell is no date. `doubt` is a cell whose day and month cannot be told apart.
    """

    days: pl.Series
    order: DateOrder | None = None
    doubt: str | None = None


def read_days(
    text: pl.Series,
    order: DateOrder | None = None,
    *,
    doubt_dots: bool = False,
    strict: bool = False,
    last_year: int = USUAL_LAST_YEAR,
) -> Days:
    """Read a column of dates. It has one order, so 13/06/2024 settles 01/06/2024.

    With dots the day is first, unless a cell or `order` says otherwise, or one is to `doubt_dots`.
    If `strict`, no cell overrules `order`.
    A year of two digits is one of the hundred up to `last_year`.

    >>> read_days(pl.Series(["Sat, 03JAN1970", "jan-3rd-70", "3 de enero de 1970"])).days.to_list()
    [2.0, 2.0, 2.0]
    """
    days = pl.repeat(None, len(text), dtype=pl.Float64, eager=True).alias(text.name)
    if not text.str.contains(_LIKE_A_DATE).any():
        return Days(days)
    text = in_one_spelling(text)
    read, in_order = partial(_days_in, last_year), partial(_days_in_order, last_year)
    if order == "ymd":
        days, order = (
            read(text, _SHORT, ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d", "%y %b %d")).alias(text.name),
            None,
        )
        text = text.set(text.str.contains(f"^{_SHORT}{_CLOCK}").fill_null(False), None)
        if not text.count():
            return Days(days)
    for pattern, formats in _PLAIN:
        if (days := days.fill_null(read(text, pattern, formats))).filter(
            text.is_not_null()
        ).null_count() == 0:
            return Days(days)
    by_day = in_order(text, "%d", "%m", _DOTTED)
    if by_day.count() == text.count() and order != "mdy" and not doubt_dots:
        return Days(days.fill_null(by_day))
    by_month = in_order(text, "%m", "%d", _DOTTED)
    dotted = _needed_order(by_day, by_month) or order or (None if doubt_dots else "dmy")
    dotted = order if strict else dotted
    found = _either_way(text, by_day, by_month, dotted)
    days = days.fill_null(found.days)
    by_day, by_month = in_order(text, "%d", "%m", _EITHER), in_order(text, "%m", "%d", _EITHER)
    rest = _either_way(text, by_day, by_month, order or _needed_order(by_day, by_month))
    settled = rest.order or ("mdy" if found.order == "mdy" else None)
    return Days(days.fill_null(rest.days), settled, rest.doubt or found.doubt)


def in_one_spelling(text: pl.Series) -> pl.Series:
    """Without weekdays, and with a month's name as in 13 mar 2024."""
    if not text.str.contains(r"[^ -@]{2}|[年년]").any():
        return text
    text = text.str.replace(r"^([0-9]{4})[年년] ?([0-9]+)[月월] ?([0-9]+)[日일]", "$1-$2-$3")
    text = text.str.replace(_WEEKDAY, "").str.replace(_LOG_STAMP, "$1 $2 $5 $3$4")
    for pattern in _WORDED:
        parts = text.str.extract_groups(f"(?i){pattern}").struct.unnest()
        month = pl.col("m").str.to_lowercase().replace(_MONTH_OF)
        plain = pl.format("{} {} {}{}", "d", month, "y", pl.col("rest").fill_null(""))
        text = parts.select(plain).to_series().fill_null(text).alias(text.name)
    return text


def _needed_order(by_day: pl.Series, by_month: pl.Series) -> DateOrder | None:
    needs_day = (by_day.is_not_null() & by_month.is_null()).any()
    needs_month = (by_month.is_not_null() & by_day.is_null()).any()
    return None if needs_day == needs_month else "dmy" if needs_day else "mdy"


def _either_way(
    text: pl.Series, by_day: pl.Series, by_month: pl.Series, order: DateOrder | None
) -> Days:
    if order:
        return Days(by_day if order == "dmy" else by_month, order)
    differing = text.filter((by_day != by_month).fill_null(False))
    return Days(by_day.fill_null(by_month), None, next(iter(differing), None))


def as_dates(days: pl.Series) -> pl.Series:
    """Dates, or moments in UTC to the millisecond."""
    if (days == days.floor()).all():
        return days.cast(pl.Int32, strict=False).cast(pl.Date)
    return (days * (_DAY / 1000)).round().cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))


def _days_in_order(
    last_year: int, text: pl.Series, first: str, second: str, years: dict[str, str]
) -> pl.Series:
    long, short = (
        _days_in(
            last_year, text, pattern, tuple(sign.join((first, second, year)) for sign in "/-.")
        )
        for pattern, year in years.items()
    )
    return long.fill_null(short)


def _days_in(last_year: int, text: pl.Series, pattern: str, formats: tuple[str, ...]) -> pl.Series:
    pattern = f"^({pattern}){_CLOCK}"
    if not text.str.contains(pattern).any():
        return pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    parts = text.str.extract_groups(pattern).struct.unnest()
    day, clock, zone = map(pl.col, parts.columns)
    date = pl.coalesce(day.str.to_date(form, strict=False) for form in formats)
    if "%y" in formats[0] and last_year != USUAL_LAST_YEAR:
        date = pl.when(date.dt.year() > last_year).then(date.dt.offset_by("-100y")).otherwise(date)
    time = pl.coalesce(
        clock.fill_null("0:00").str.replace(" ", "").str.to_time(form, strict=False)
        for form in ("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%p")
    )
    hours = zone.str.extract(r"^.(\d\d)").cast(pl.Int64).fill_null(0)
    minutes = zone.str.extract(r"^.\d\d:?(\d\d)").cast(pl.Int64).fill_null(0)
    sign = pl.when(zone.str.starts_with("-")).then(-1).otherwise(1)
    stamp = date.dt.combine(time, "us").dt.epoch("us") - sign * (hours * 60 + minutes) * 60_000_000
    return parts.select(stamp / _DAY).to_series()


_SHORT_YEAR = r"^[0-9]{1,2}(?:[-/.][0-9]{1,2}[-/.]| [a-z]{3} )[0-9]{2}(?:[^0-9]|$)"
_THREE_FIELDS = r"^([0-9]{2})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?:[^0-9]|$)"
_OF_BIRTH = re.compile(
    r"(?i)(?<!expected.)birth|(?<![a-z])(?:born|dob|bday|naci|nasci)|geburt|gebo+r|naissance"
)
_STRAY_SHARE = 0.05
_PLANNED_YEARS = 10  # a date may lie this far ahead without a doubt
_FEW_YEARS, _MANY_DATES = 5, 6


def year_habit(text: pl.Series, order: DateOrder | None, notify: Notify) -> ColumnFormat:
    """The order is only guessed where none is given."""
    short = in_one_spelling(text.drop_nulls().unique(maintain_order=True))
    if not len(short := short.filter(short.str.contains(_SHORT_YEAR))):
        return ColumnFormat(year_first=order == "ymd")
    year_first = order == "ymd" or (order is None and _needs_year_first(short, notify))
    days = read_days(short, "ymd" if year_first else order).days.drop_nulls()
    years, now = as_dates(days).dt.year().to_numpy(), dt.date.today().year
    if not len(years):
        return ColumnFormat(year_first=year_first)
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
    return ColumnFormat(last_year=last, year_first=year_first)


def habit_of_days(days: pl.Series) -> ColumnFormat:
    """For a column of whole years, in case that a later file writes only two digits."""
    years = as_dates(days.drop_nulls()).dt.year().to_numpy()
    if not len(years) or years.min() > USUAL_LAST_YEAR - 100:
        return ColumnFormat()
    midway = (int(years.max()) + int(years.min()) + 99) // 2
    return ColumnFormat(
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
