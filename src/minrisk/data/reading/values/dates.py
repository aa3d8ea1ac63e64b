"""Read dates and times as people write them, and keep those with a zone apart from those without.

They become days since 1970, which is the scale of a frame's dates.
"""

import datetime as dt
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from minrisk.base.arrays import Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import PLAIN_EVIDENCE, DateOrder, Dialect
from minrisk.data.reading.values.column_format import USUAL_LAST_YEAR, ColumnFormat, Moment

MILLISECONDS_A_DAY = 86_400_000
_MICROSECONDS_A_DAY = 86_400e6
_MICROSECONDS_A_MINUTE = 60_000_000

# What may follow a day: a time and a zone, each in a group.
_TIME_AND_ZONE = (
    r"(?:(?:T|,? |:)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[APap][Mm])?) ?"
    r"(?:UTC|GMT)?(Z|[+-][0-9:]{2,5})?)?$"
)
_TIME_FORMATS = ("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%p")
# The ways to write a day that leave no doubt: each pattern, and the formats that can read it.
_UNAMBIGUOUS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
    r"\d\d? [a-z]{3} \d{4}": ("%d %b %Y",),
    r"\d\d? [a-z]{3} \d\d": ("%d %b %y",),
}
# The ways that may start with the day or the month: each pattern, and the format of its year.
_SLASHED = {r"\d\d?[/-]\d\d?[/-]\d{4}": "%Y", r"\d\d?/\d\d?/\d\d|\d\d-\d\d-\d\d": "%y"}
_DOTTED = {r"\d\d?\.\d\d?\.\d{4}": "%Y", r"\d\d\.\d\d\.\d\d": "%y"}
# A field of one digit, in a date with dots or dashes that ends in a year of two digits.
_ONE_DIGIT_FIRST = r"^([0-9][.-][0-9]{1,2}[.-][0-9]{2}(?:[ ,T]|$))"
_ONE_DIGIT_SECOND = r"^([0-9]{2}[.-])([0-9][.-][0-9]{2}(?:[ ,T]|$))"
# A day that starts with a year of two digits.
_YEAR_FIRST = r"\d\d(?:[-/.]\d\d?[-/.]| [a-z]{3} )\d\d?"
_YEAR_FIRST_FORMATS = ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d", "%y %b %d")
# A quick first test. Unicode's classes of digits and letters would take milliseconds to compile.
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

_CLOCK = r"([0-9]:[0-9]{2}(?:\.[0-9]+)?(?: ?[APap][Mm])?)"
_OFFSET = r"[+-][0-9:]{2,5}"
_ZONED = rf"{_CLOCK} ?(?:(?:UTC|GMT)(?:Z| ?{_OFFSET})?|Z|{_OFFSET})"
# A time in a zone that is not UTC.
_SHIFTED = rf"{_CLOCK} ?(?:UTC|GMT)? ?[+-][0:]*[1-9]"
# A zone that is named, such as EST or Europe/Berlin, or whose offset has one digit, as in GMT+2.
_ZONE_NAME = (
    r"(?:UTC|GMT) ?[+-][0-9](?::[0-9]{2})?|[A-Z]{1,4}T|MESZ|MEZ|MSK|[A-Z][a-z]+(?:/[A-Z][\w-]+)+"
    r"|(?:[A-Z][a-z]+ )+Time"
)
_NAMED = rf"{_CLOCK} ?(?:{_OFFSET} ?)?[(\[]?(?:{_ZONE_NAME})[)\]]?( [0-9]{{4}})?$"

Examples = dict[Moment, str]
"""A cell of each form that a column has."""


def _shortenings(names: str) -> list[str]:
    """Return the names, and their first three, four and five letters."""
    return [name[:length] for name in names.split() for length in (3, 4, 5, None)]


_MONTH_OF = {word: month for month, names in _MONTHS.items() for word in _shortenings(names)}
del _MONTH_OF["jui"]  # which starts both juin and juillet
_MONTH = rf"(?P<m>{'|'.join(_MONTH_OF)})\.?"
_DAY_OF_MONTH = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th|er)?"
_BETWEEN = "(?:[-/., ]{0,2}| de | of )"
_YEAR = "(?P<y>[0-9]{4}|[0-9]{2})"
_LONG_YEAR = "(?P<y>[0-9]{4})"
# Dates with a month's name, which start with the day, the month or the year.
_WORDED = [
    rf"^{form}(?P<rest>[ ,T:t].*)?$"
    for form in (
        _BETWEEN.join([_DAY_OF_MONTH, _MONTH, _YEAR]),
        rf"{_MONTH}{_BETWEEN}{_DAY_OF_MONTH}[-/., ]{{1,2}}{_YEAR}",
        _BETWEEN.join([_LONG_YEAR, _MONTH, _DAY_OF_MONTH]),
    )
]
_WEEKDAY = rf"(?i)^(?:{'|'.join(_shortenings(_WEEKDAYS))}|mo|di|mi|do|fr|sa|so)\.?,? +"
# As in Jun 13 08:00:00 UTC 2024.
_LOG_STAMP = (
    r"^([A-Za-z]{3}) +([0-9]{1,2}) ([0-9:]{8})(?: (?:UTC|GMT))?( [+-][0-9]{4})? ([0-9]{4})$"
)
_EAST_ASIAN = r"^([0-9]{4})[年년] ?([0-9]+)[月월] ?([0-9]+)[日일]"

_HAS_SHORT_YEAR = r"^[0-9]{1,2}(?:[-/.][0-9]{1,2}[-/.]| [a-z]{3} )[0-9]{2}(?:[^0-9]|$)"
_THREE_FIELDS = r"^([0-9]{2})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?:[^0-9]|$)"
# The names of columns of birthdays, which never lie ahead.
_OF_BIRTH = re.compile(
    r"(?i)(?<!expected.)birth|(?<![a-z])(?:born|dob|bday|naci|nasci)|geburt|gebo+r|naissance"
)
# The year comes first if that reads more cells than any other order, by over this share of them.
_STRAY_SHARE = 0.05
# A date may lie this many years ahead without raising a doubt about its century.
_PLANNED_YEARS = 10
# The year may come first if the first field spans only this many values,
_FEW_YEARS = 5
# although the column has at least this many dates.
_MANY_DATES = 6


class Days(NamedTuple):
    """A column that has been read as dates.

    Attributes:
        days: The days since 1970, with null where a cell is not a date.
        order: The order of day and month that the column settled.
        doubt: A cell whose day and month cannot be told apart.
    """

    days: pl.Series
    order: DateOrder | None = None
    doubt: str | None = None


def is_dated(cells: pl.Series) -> bool:
    """Return whether a column has the type of dates, with or without a time."""
    return cells.dtype in (pl.Date, pl.Datetime)


def as_dates(days: pl.Series) -> pl.Series:
    """Return days since 1970 as dates, or as moments to the millisecond if any has a time."""
    if (days == days.floor()).all():
        return days.cast(pl.Int32, strict=False).cast(pl.Date)
    milliseconds = (days * MILLISECONDS_A_DAY).round().cast(pl.Int64, strict=False)
    return milliseconds.cast(pl.Datetime("ms"))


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
    days = _no_days(text)
    if not text.str.contains(_LIKE_A_DATE).any():
        return Days(days)
    text = _in_one_spelling(text)

    if order == "ymd":
        days = _days_in(text, _YEAR_FIRST, _YEAR_FIRST_FORMATS, last_year)
        is_read = text.str.contains(f"^{_YEAR_FIRST}{_TIME_AND_ZONE}").fill_null(False)
        text = text.set(is_read, None)
        order = None
        if not text.count():
            return Days(days)
    for pattern, formats in _UNAMBIGUOUS.items():
        days = days.fill_null(_days_in(text, pattern, formats, last_year))
        if not days.filter(text.is_not_null()).has_nulls():
            return Days(days)

    day_first = _days_in_order(text, _DOTTED, "dmy", last_year)
    if day_first.count() == text.count() and order != "mdy" and not doubt_dots:
        return Days(days.fill_null(day_first))
    month_first = _days_in_order(text, _DOTTED, "mdy", last_year)
    dotted_order: DateOrder | None = order
    if not strict:
        default: DateOrder | None = None if doubt_dots else "dmy"
        dotted_order = _needed_order(day_first, month_first) or order or default
    dotted = _choose_order(text, day_first, month_first, dotted_order)

    day_first = _days_in_order(text, _SLASHED, "dmy", last_year)
    month_first = _days_in_order(text, _SLASHED, "mdy", last_year)
    slashed_order = order or _needed_order(day_first, month_first)
    slashed = _choose_order(text, day_first, month_first, slashed_order)

    # Dots with the day first are so usual that they say nothing about the file's other columns.
    settled = slashed.order or ("mdy" if dotted.order == "mdy" else None)
    days = days.fill_null(dotted.days).fill_null(slashed.days)
    return Days(days, order=settled, doubt=slashed.doubt or dotted.doubt)


def with_padded_dates(text: pl.Series) -> pl.Series:
    """Return the cells with two digits for each day and month that come before a two-digit year.

    `read_days` takes 5.3.24 for no date, since it may be a version number. This is for a column
    that is known to hold dates.

    >>> with_padded_dates(pl.Series(["5.3.24", "15-3-24 8:00", "5.3.2024", "5.3"])).to_list()
    ['05.03.24', '15-03-24 8:00', '5.3.2024', '5.3']
    """
    text = text.str.replace(_ONE_DIGIT_FIRST, "0$1")
    return text.str.replace(_ONE_DIGIT_SECOND, "${1}0$2")


def _no_days(text: pl.Series) -> pl.Series:
    """Return a null for each cell."""
    return pl.repeat(None, len(text), dtype=pl.Float64, eager=True).alias(text.name)


def _in_one_spelling(text: pl.Series) -> pl.Series:
    """Return the cells without weekdays, and with a month's name written as in 13 mar 2024."""
    if not text.str.contains(r"[^ -@]{2}|[年년]").any():
        return text
    text = text.str.replace(_EAST_ASIAN, "$1-$2-$3")
    text = text.str.replace(_WEEKDAY, "")
    text = text.str.replace(_LOG_STAMP, "$1 $2 $5 $3$4")
    month = pl.col("m").str.to_lowercase().replace(_MONTH_OF)
    plain = pl.format("{} {} {}{}", "d", month, "y", pl.col("rest").fill_null(""))
    for pattern in _WORDED:
        parts = text.str.extract_groups(f"(?i){pattern}").struct.unnest()
        text = parts.select(plain).to_series().fill_null(text).alias(text.name)
    return text


def _needed_order(day_first: pl.Series, month_first: pl.Series) -> DateOrder | None:
    """Return the order that some cell needs, or None if no cell does or the cells disagree."""
    needs_day_first = (day_first.is_not_null() & month_first.is_null()).any()
    needs_month_first = (month_first.is_not_null() & day_first.is_null()).any()
    if needs_day_first == needs_month_first:
        return None
    return "dmy" if needs_day_first else "mdy"


def _choose_order(
    text: pl.Series, day_first: pl.Series, month_first: pl.Series, order: DateOrder | None
) -> Days:
    """Return the reading in the order. Without one, a cell that reads in two ways is a doubt."""
    if order:
        return Days(day_first if order == "dmy" else month_first, order=order)
    ambiguous = text.filter((day_first != month_first).fill_null(False))
    return Days(day_first.fill_null(month_first), doubt=next(iter(ambiguous), None))


def _days_in_order(
    text: pl.Series, year_formats: dict[str, str], order: DateOrder, last_year: int
) -> pl.Series:
    """Return the days of the cells that fit one of the patterns, with the year last."""
    start = ["%d", "%m"] if order == "dmy" else ["%m", "%d"]
    days = _no_days(text)
    for pattern, year in year_formats.items():
        formats = tuple(sign.join([*start, year]) for sign in "/-.")
        days = days.fill_null(_days_in(text, pattern, formats, last_year))
    return days


def _days_in(text: pl.Series, pattern: str, formats: tuple[str, ...], last_year: int) -> pl.Series:
    """Return the days, in UTC, of the cells whose day fits the pattern and one of the formats."""
    pattern = f"^({pattern}){_TIME_AND_ZONE}"
    if not text.str.contains(pattern).any():
        return _no_days(text)
    parts = text.str.extract_groups(pattern).struct.unnest()
    day, clock, zone = map(pl.col, parts.columns)

    date = pl.coalesce(day.str.to_date(form, strict=False) for form in formats)
    if "%y" in formats[0] and last_year != USUAL_LAST_YEAR:
        date = pl.when(date.dt.year() > last_year).then(date.dt.offset_by("-100y")).otherwise(date)
    clock = clock.fill_null("0:00").str.replace(" ", "")
    time = pl.coalesce(clock.str.to_time(form, strict=False) for form in _TIME_FORMATS)

    zone_hours = zone.str.extract(r"^.(\d\d)").cast(pl.Int64).fill_null(0)
    zone_minutes = zone.str.extract(r"^.\d\d:?(\d\d)").cast(pl.Int64).fill_null(0)
    zone_sign = pl.when(zone.str.starts_with("-")).then(-1).otherwise(1)
    offset = zone_sign * (zone_hours * 60 + zone_minutes) * _MICROSECONDS_A_MINUTE
    microseconds = date.dt.combine(time, "us").dt.epoch("us") - offset
    return parts.select(microseconds / _MICROSECONDS_A_DAY).to_series().alias(text.name)


def days_as_trained(
    text: pl.Series, trained: DateOrder, last_year: int, dialect: Dialect
) -> pl.Series:
    """Return the days in training's order. A cell that fits only the other order is read by that.

    A file that plainly has the other order is read by it, and an unclear one is refused.
    """
    other: DateOrder = "mdy" if trained == "dmy" else "dmy"
    by_trained = read_days(text, trained, strict=True, last_year=last_year).days
    by_other = read_days(text, other, strict=True, last_year=last_year).days
    ambiguous = text.filter((by_trained != by_other).fill_null(False))
    agreeing = text.filter(by_trained.is_not_null() & by_other.is_null())
    contrary = text.filter(by_other.is_not_null() & by_trained.is_null())
    if len(ambiguous) and contrary.n_unique() > agreeing.n_unique():
        is_plain = contrary.n_unique() >= PLAIN_EVIDENCE
        if is_plain and dialect.has_locale:
            return by_other.fill_null(by_trained)
        if is_plain or dialect.has_locale:
            raise refusal(
                "Column {column} had its dates as {usual} in training, but {contrary!r} is in the "
                "other order, so {cell!r} could be in either. Say which: {--date-order dmy} or "
                "{--date-order mdy}.",
                column=text.name,
                usual=trained,
                contrary=contrary[0],
                cell=ambiguous[0],
            )
    return by_trained.fill_null(by_other)


def year_format(text: pl.Series, order: DateOrder | None, notify: Notify) -> ColumnFormat:
    """Return a format that says where a year of two digits stands, and which century it is in.

    Its place is guessed only if no `order` is given.
    """
    distinct = _in_one_spelling(text.drop_nulls().unique(maintain_order=True))
    short = distinct.filter(distinct.str.contains(_HAS_SHORT_YEAR))
    if not len(short):
        return ColumnFormat(year_first=order == "ymd")
    year_first = order == "ymd" or (order is None and _needs_year_first(short, notify))
    years = _years_of(read_days(short, "ymd" if year_first else order).days)
    if not len(years):
        return ColumnFormat(year_first=year_first)

    this_year = dt.date.today().year
    last_year = _likeliest_last_year(years, this_year, are_births=bool(_OF_BIRTH.search(text.name)))
    latest = int(years.max())
    if latest > min(last_year, this_year + _PLANNED_YEARS):
        meant = latest - 100 if latest > last_year else latest
        notify(Notice("century", text.name, digits=f"{latest % 100:02}", year=meant))
    return ColumnFormat(last_year=last_year, year_first=year_first)


def _years_of(days: pl.Series) -> Integers:
    """Return the year of each day that is not null."""
    return as_dates(days.drop_nulls()).dt.year().to_numpy()


def _likeliest_last_year(years: Integers, this_year: int, *, are_births: bool) -> int:
    """Return the latest year that two digits should mean, such that the years lie closest together.

    It lies midway through the years that the column lacks, as later rows may near it from each end.
    """
    candidates = np.arange(min(this_year, USUAL_LAST_YEAR), USUAL_LAST_YEAR + 1)
    distinct = np.unique(years)
    if are_births:
        first_ahead = min(distinct[distinct > this_year], default=USUAL_LAST_YEAR)
        fitting = candidates[candidates < first_ahead]
    else:
        meant = np.where(distinct > candidates[:, None], distinct - 100, distinct)
        spans = np.ptp(meant, axis=1)
        fitting = candidates[spans == spans.min()]
    if len(fitting) and fitting[-1] < USUAL_LAST_YEAR:
        return int(np.median(fitting))
    return USUAL_LAST_YEAR


def last_year_of(days: pl.Series) -> int:
    """Return the latest year that two digits should mean, for a column that wrote all four."""
    years = _years_of(days)
    if not len(years) or years.min() > USUAL_LAST_YEAR - 100:
        return USUAL_LAST_YEAR
    latest = int(years.max())
    midway = (latest + int(years.min()) + 99) // 2
    return min(max(midway, dt.date.today().year + 1, latest), USUAL_LAST_YEAR)


def _needs_year_first(short: pl.Series, notify: Notify) -> bool:
    """Return whether only the year first reads the cells. If that is merely likelier, tell so."""
    fields = short.str.extract_groups(_THREE_FIELDS).struct.unnest().drop_nulls().cast(pl.Int64)
    n_year_first = read_days(short, "ymd").days.count()
    n_year_last = max(read_days(short, "dmy").days.count(), read_days(short, "mdy").days.count())
    if not fields.height or n_year_first < n_year_last:
        return False
    reads_far_more = n_year_first - n_year_last > max(_STRAY_SHARE * len(short), 1)
    if reads_far_more or (n_year_first and not n_year_last):
        notify(Notice("year-first", short.name, cell=short[0]))
        return True

    first, middle, last = fields.to_numpy().T
    is_narrow = np.ptp(first) <= max(np.ptp(last), _FEW_YEARS) and len(first) >= _MANY_DATES
    could_be_years = 2000 + first.max() <= dt.date.today().year + 1
    others_vary = np.ptp(middle) or np.ptp(last)
    if is_narrow and could_be_years and others_vary:
        notify(Notice("maybe-year-first", short.name, cell=short[0]))
    return False


def written_forms(text: pl.Series) -> Examples:
    """Return the forms of dates that are text.

    >>> written_forms(pl.Series(["2024-06-13", "2024-06-13 08:00+09:00"]))
    {'day': '2024-06-13', 'zoned': '2024-06-13 08:00+09:00'}
    """
    has_clock = text.str.contains(":", literal=True)
    is_zoned = text.str.contains(_ZONED)
    has_form: dict[Moment, pl.Series] = {
        "day": ~has_clock,
        "local": has_clock & ~is_zoned,
        "zoned": is_zoned,
    }
    return {form: text.filter(mask)[0] for form, mask in has_form.items() if mask.any()}


def typed_forms(dates: pl.Series) -> Examples:
    """Return the one form of a column that has a type of dates, unless it is empty."""
    if not dates.count():
        return {}
    form: Moment = "day"
    if isinstance(dates.dtype, pl.Datetime):
        form = "local" if dates.dtype.time_zone is None else "zoned"
    example = str(dates.drop_nulls().head(1).cast(pl.String)[0])
    return {form: example.replace(".000000", "")}


def are_whole_days(dates: pl.Series) -> bool:
    """Return whether all are at midnight, which for those with a zone is that of UTC."""
    if dates.dtype == pl.Date:
        return True
    return bool((dates.dt.epoch("ms") % MILLISECONDS_A_DAY == 0).all())


def check_one_clock(text: pl.Series, found: Examples) -> None:
    """Refuse a column in which only some times have a zone, unless that is UTC."""
    if "zoned" not in found:
        return
    shifted = text.filter(text.str.contains(_SHIFTED))
    if "local" in found and len(shifted):
        raise MinriskError(
            f"Column {quote(text.name)} has times with a time zone, such as {quote(shifted[0])}, "
            f"and times without, such as {quote(found['local'])}. Give all their zone, or none."
        )


def check_zones(name: str, found: Examples, usual: Collection[Moment]) -> None:
    """Refuse a zone on one side only: nothing says which clock the other side shows."""
    for form, cell in found.items():
        if form == "zoned" and form not in usual and "local" in usual:
            raise MinriskError(
                f"Column {quote(name)} has a time zone, as in {quote(cell)}, and in training its "
                "times had none. Give the time on training's clock, without a zone or offset; or "
                "train on times with their zone."
            )
        if form not in usual and "zoned" in usual:
            raise MinriskError(
                f"Column {quote(name)} has no time zone, as in {quote(cell)}, and in training its "
                "times had one. Add the zone or offset, as in 2024-06-13T08:00+02:00, or Z for UTC."
            )


def with_zone_names(unread: pl.Series) -> pl.Series:
    """Return the cells that name their zone, among some that could not be read."""
    return unread.filter(unread.str.contains(_NAMED))


def refuse_zone_names(unread: pl.Series) -> None:
    """Refuse times that name their zone. A name such as CST or IST stands for several."""
    if len(named := with_zone_names(unread)):
        raise MinriskError(
            f"Column {quote(unread.name)} names a time zone, as in {quote(named[0])}, and such a "
            "name can mean several. Write all its times with an offset, as in "
            "2024-06-13T08:00-05:00, or all on one clock without a zone, as training has them."
        )


def without_written_zones(text: pl.Series) -> pl.Series:
    """Return each time as its own clock shows it."""
    return text.str.replace(_NAMED, "$1$2").str.replace(_ZONED, "$1")


def local_days(dates: pl.Series) -> pl.Series:
    """Return zoned midnights as their days. Other hours are refused, as their day is unsure."""
    local = dates.dt.replace_time_zone(None)
    if not are_whole_days(local):
        check_zones(dates.name, typed_forms(dates), usual=["local"])
    return local
