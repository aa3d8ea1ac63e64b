"""Dates as people write them, as days since 1970: the scale of a frame's dates."""

from functools import partial
from typing import NamedTuple

import polars as pl

from minrisk.data.reading.dialect import DateOrder
from minrisk.data.reading.values.habits import USUAL_LAST_YEAR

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
