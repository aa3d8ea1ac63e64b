"""Dates as people write them, as days since 1970: the scale of a frame's dates."""

import polars as pl

_CLOCK = r"(?:[T ](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?) ?(Z|UTC|[+-][0-9:]{2,5})?)?$"
# For each way of writing a day: its pattern, and the formats that can read it.
_PLAIN = (
    (r"\d{4}-\d\d?-\d\d?", ("%Y-%m-%d",)),
    (r"\d{4}/\d\d?/\d\d?", ("%Y/%m/%d",)),
    (r"\d\d?\.\d\d?\.\d{4}", ("%d.%m.%Y",)),
    (r"\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}", ("%d %B %Y", "%d-%B-%Y")),
    (r"[A-Za-z]{3,9} \d\d?,? \d{4}", ("%B %d, %Y", "%B %d %Y")),
)
_EITHER = r"\d\d?[/-]\d\d?[/-]\d{4}"
_DAY_FIRST = (_EITHER, ("%d/%m/%Y", "%d-%m-%Y"))
_MONTH_FIRST = (_EITHER, ("%m/%d/%Y", "%m-%d-%Y"))


def read_days(text: pl.Series) -> tuple[pl.Series, str | None]:
    """The dates, and null for the rest; and a cell whose day and month cannot be told apart.

    A column has one order, so 13/06/2024 settles 01/06/2024.
    """
    days = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    if not text.str.contains(r"\d{4}[-/]\d|[-/. ]\d{4}").any():
        return days, None
    for pattern, formats in _PLAIN:
        days = days.fill_null(_read(text, pattern, formats))
    by_day, by_month = _read(text, *_DAY_FIRST), _read(text, *_MONTH_FIRST)
    needs_day, needs_month = (
        (ours.is_not_null() & theirs.is_null()).any()
        for ours, theirs in ((by_day, by_month), (by_month, by_day))
    )
    differing = text.filter((by_day != by_month).fill_null(False))
    doubt = differing[0] if len(differing) and needs_day == needs_month else None
    first, second = (by_month, by_day) if needs_month else (by_day, by_month)
    return days.fill_null(first).fill_null(second), doubt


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
    return parts.select(stamp / 86_400e6).to_series()
