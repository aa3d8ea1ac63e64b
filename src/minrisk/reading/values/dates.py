"""Dates as people write them, as days since 1970: the scale of a frame's dates."""

from typing import NamedTuple

import polars as pl

from minrisk.reading.dialect import DateOrder

_CLOCK = (
    r"(?:(?:T|,? )(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[APap][Mm])?) ?(Z|UTC|[+-][0-9:]{2,5})?)?$"
)
# For each way of writing a day: its pattern, and the formats that can read it.
_PLAIN = (
    (r"\d{4}[-/.]\d\d?[-/.]\d\d?", ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")),
    (r"\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}", ("%d %B %Y", "%d-%B-%Y")),
    (r"\d\d?[ -][A-Za-z]{3}[ -]\d\d", ("%d %b %y", "%d-%b-%y")),
    (r"[A-Za-z]{3,9} \d\d?,? \d{4}", ("%B %d, %Y", "%B %d %Y")),
)
_EITHER = {r"\d\d?[/-]\d\d?[/-]\d{4}": "%Y", r"\d\d?/\d\d?/\d\d": "%y"}
_DOTTED = {r"\d\d?\.\d\d?\.\d{4}": "%Y", r"\d\d\.\d\d\.\d\d": "%y"}
# Unicode's classes of digits and letters would take milliseconds to compile.
_LIKE_A_DATE = r"[0-9]([-/.][0-9]{1,2}[-/.]|\.?[ -][^0-9 ]{3,10}[ -]|,? [0-9]{3})[0-9]"
_GERMAN = {"Mär": "Mar", "Mrz": "Mar", "Mai": "May", "Okt": "Oct", "Dez": "Dec"}
_ENDINGS = "uar|ruar|z|il|i|ust|t|tember|ober|ember"
_DAY = 86_400e6  # in microseconds


class Days(NamedTuple):
    """A column as days since 1970, and the order of day and month that it settled.

    Null where a cell is no date. `doubt` is a cell whose day and month cannot be told apart.
    """

    days: pl.Series
    order: DateOrder | None = None
    doubt: str | None = None


def read_days(text: pl.Series, order: DateOrder | None = None, *, doubt_dots: bool = False) -> Days:
    """Read a column of dates. It has one order, so 13/06/2024 settles 01/06/2024.

    With dots the day is first, unless a cell or `order` says otherwise, or one is to `doubt_dots`.
    """
    days = pl.repeat(None, len(text), dtype=pl.Float64, eager=True).alias(text.name)
    if not text.str.contains(_LIKE_A_DATE).any():
        return Days(days)
    text = _in_english(text)
    for pattern, formats in _PLAIN:
        if (days := days.fill_null(_read(text, pattern, formats))).count() == text.count():
            return Days(days)
    by_day = _in_order(text, "%d", "%m", _DOTTED)
    if by_day.count() == text.count() and order != "mdy" and not doubt_dots:
        return Days(by_day)
    by_month = _in_order(text, "%m", "%d", _DOTTED)
    dotted = _needed_order(by_day, by_month) or order or (None if doubt_dots else "dmy")
    found = _either_way(text, by_day, by_month, dotted)
    days = days.fill_null(found.days)
    by_day, by_month = _in_order(text, "%d", "%m", _EITHER), _in_order(text, "%m", "%d", _EITHER)
    rest = _either_way(text, by_day, by_month, order or _needed_order(by_day, by_month))
    settled = rest.order or ("mdy" if found.order == "mdy" else None)
    return Days(days.fill_null(rest.days), settled, rest.doubt or found.doubt)


def _in_english(text: pl.Series) -> pl.Series:
    """Respell German months: 13 Mar 2024 for 13. März 2024."""
    if not text.str.contains(r"^\d\d?\.?[ -]\pL").any():
        return text
    text = text.str.replace(rf"^(\d\d?)\.?([ -])(\pL{{3}})(?:{_ENDINGS})?\.?([ -])", "$1$2$3$4")
    return text.str.replace_many(_GERMAN)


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


def _in_order(text: pl.Series, first: str, second: str, years: dict[str, str]) -> pl.Series:
    long, short = (
        _read(text, pattern, tuple(sign.join((first, second, year)) for sign in "/-."))
        for pattern, year in years.items()
    )
    return long.fill_null(short)


def _read(text: pl.Series, pattern: str, formats: tuple[str, ...]) -> pl.Series:
    pattern = f"^({pattern}){_CLOCK}"
    if not text.str.contains(pattern).any():
        return pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    parts = text.str.extract_groups(pattern).struct.unnest()
    day, clock, zone = map(pl.col, parts.columns)
    date = pl.coalesce(day.str.to_date(form, strict=False) for form in formats)
    time = pl.coalesce(
        clock.fill_null("0:00").str.replace(" ", "").str.to_time(form, strict=False)
        for form in ("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%p")
    )
    hours = zone.str.extract(r"^.(\d\d)").cast(pl.Int64).fill_null(0)
    minutes = zone.str.extract(r"^.\d\d:?(\d\d)").cast(pl.Int64).fill_null(0)
    sign = pl.when(zone.str.starts_with("-")).then(-1).otherwise(1)
    stamp = date.dt.combine(time, "us").dt.epoch("us") - sign * (hours * 60 + minutes) * 60_000_000
    return parts.select(stamp / _DAY).to_series()
