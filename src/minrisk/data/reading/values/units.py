"""Read numbers with a unit in letters, such as 12 kg or R$ 3,50, and times and durations."""

import datetime as dt
import re

import polars as pl

from minrisk.data.reading.values.column_format import CLOCK

_AFTER_HOUR = r"(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
# The ways to write a time of day or a duration.
_TIME_FORMS = (
    rf"(?P<hour>[0-9]{{1,2}}):{_AFTER_HOUR} ?(?P<half>[ap])\.?m\.?",
    rf"(?P<sign>-)?(?P<hour>[0-9]{{1,7}}):{_AFTER_HOUR}",
    # In Python, pandas and PostgreSQL, the days have a sign of their own.
    rf"(?P<day>-?[0-9]+) days?(?:,? (?P<clock_sign>[+-])?(?P<hour>[0-9]{{1,7}}):{_AFTER_HOUR})?",
    rf"(?P<sign>-)?(?P<day>[0-9]+)\.(?P<hour>[0-9]{{2}}):{_AFTER_HOUR}",  # .NET
    rf"(?P<sign>-)?P(?:(?P<day>{_AMOUNT})D)?T(?:(?P<hour>{_AMOUNT})H)?(?:(?P<minute>{_AMOUNT})M)?"
    rf"(?:(?P<second>{_AMOUNT})S)?",
    rf"(?P<sign>-)?P(?P<day>{_AMOUNT})D",
)
_LIKE_A_TIME = r"(?i)^-?[0-9.]+:[0-9]|^-?[0-9]+ day|^-?PT?[0-9]"
_MINUTES_FIRST = r"^(2[5-9]|[3-9]\d):\d\d$"
_SECONDS_IN = {
    "week": 604_800,
    **dict.fromkeys(["day", "d"], 86_400),
    **dict.fromkeys(["hour", "hr", "h"], 3600),
    **dict.fromkeys(["minute", "minut", "min"], 60),
    **dict.fromkeys(["second", "sec", "s"], 1),
}
# Every time is rounded to a billionth of an hour, so that all its forms give the same number.
_STEPS_AN_HOUR = 10**9
_MICROSECONDS_AN_HOUR = 3_600_000_000
# The day that a workbook gives to a time without one.
_SHEET_DAY = dt.date(1899, 12, 31)

_CURRENCIES = (
    "kr|kč|zł|lei|fr\\.|sfr|rs|rp|s/|usd|eur|gbp|chf|sek|nok|dkk|isk|pln|czk|huf"
    "|ron|bgn|rub|uah|try|cad|aud|nzd|jpy|cny|rmb|inr|krw|brl|mxn|ars|clp|cop|zar|ngn|kes|aed|sar"
    "|ils|sgd|hkd|twd|thb|idr|myr|php|vnd"
)
# Any word may follow after a space. Without one, 12A and 3rd are codes, so only these count.
_ATTACHED = (
    "[kmµ]?[gml]|[KM]G|[Kk]g|[CKM]M|cm|[cd]l|[md]L|lbs?|oz|ft|in|mi|ha|[km]?m[²³23]|ms|sec|min|hrs?"
    "|yrs?|mph|km/h|[kMG]?Wh|[kM]W|[kMG]?Hz|[kKMGT]B|kcal|hp|cc|px|°[CF]?|kr|zł|Kč|円|元|원"
)
_SPACED = r"[\p{Ll}°µ][\pL°²³/.$]{0,14}[23]?|\p{Lu}[\pL²³/.$]{1,14}|[LVWK]|\p{Lo}{1,3}"
_NUMBER = r"[-+\u2212(]?[0-9.,](?:[0-9.,'\u2019\s]*[0-9])?\)?"
_UNIT_BEFORE = rf"^([-+]?)([A-Z]{{1,3}}\p{{Sc}}|(?i:{_CURRENCIES})\.?\s)\s*({_NUMBER})(?:[,.]-)?$"
_UNIT_AFTER = rf"^({_NUMBER})(?:[,.]-)?(?:\s*({_ATTACHED})|\s+({_SPACED}))$"
_PLURAL = r"^(.{3,}?|lb|hr|yr|kg|km)(?:e[sn]?|s)$"
_NOT_UNITS = ("am", "pm", "a.m", "p.m", "uhr")
_MEASURE = rf"[0-9][0-9.,]* ?(?:{_ATTACHED})\b"
# As in 1 lb 2 oz.
_COMPOUND_MEASURE = rf"^{_MEASURE}(?:,? {_MEASURE})+$"
_AROUND_A_UNIT = "0123456789.,'()+- \xa0"
_HAS_LETTER = r"[^ -@]"
# More different words after a number than this are rather streets or products than units.
_MOST_UNITS = 4


def is_unit(cell: str) -> bool:
    """Return whether the cell is a unit and nothing else, as in a row of units under a header.

    >>> [is_unit(cell) for cell in ("kg", "%", "[years]", "(EUR)", "tall")]
    [True, True, True, True, False]
    """
    known = rf"[$€£¥%‰]|{_ATTACHED}|(?i:{_CURRENCIES})"
    return bool(re.fullmatch(rf"{known}|\((?:{known})\)|\[\D{{1,12}}\]", cell))


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return each cell's number as text, and its unit in one spelling. Both are null without one.

    >>> [part.to_list() for part in split_units(pl.Series(["2 Years", "R$ 3,50", "12A"]))]
    [['2', '3,50', None], ['year', 'r$', None]]
    """
    sign, before, number_after_unit = text.str.extract_groups(_UNIT_BEFORE).struct.unnest()
    number_before_unit, attached, spaced = text.str.extract_groups(_UNIT_AFTER).struct.unnest()
    number = (sign + number_after_unit).fill_null(number_before_unit).alias(text.name)
    unit = before.fill_null(attached).fill_null(spaced).str.strip_chars(" .\xa0")
    unit = unit.str.replace("^M([WH])", "mega$1").str.to_lowercase()
    return number, unit.str.replace(_PLURAL, "$1")


def shared_unit(text: pl.Series) -> str | None:
    """Return the unit that most cells have, which is `CLOCK` for times, or else None."""
    cells = text.drop_nulls()
    half = len(cells) / 2
    # Where all are like "4 days", that is a unit like any other.
    if cells.str.contains(":|^-?P").any() and _time_steps(cells).count() > half:
        # 59:33 beside 1:19:10 counts minutes where the other counts hours.
        is_mixed = cells.str.contains(_MINUTES_FIRST).any() and cells.str.contains(":.*:").any()
        return None if is_mixed else CLOCK
    if cells.str.contains(_HAS_LETTER).sum() <= half:
        return None
    _, units = split_units(cells)
    commonest: str | None = min(units.drop_nulls().mode(), default=None)
    if commonest and commonest not in _NOT_UNITS and (units == commonest).sum() > half:
        return commonest
    return None


def without_unit(text: pl.Series, unit: str | None) -> pl.Series:
    """Return the cells without the unit. Cells with another unit stay as they are.

    Times become hours, which are written with an exponent so that either decimal mark reads them.
    """
    if unit is None:
        return text
    if unit == CLOCK:
        return (_time_steps(text).cast(pl.String) + "e-9").fill_null(text)
    numbers, units = split_units(text)
    return numbers.zip_with((units == unit).fill_null(False), text)


def several_units(text: pl.Series) -> tuple[str, ...]:
    """Return the units as they are written, if most cells are measures and not all in one unit.

    >>> several_units(pl.Series(["3 oz", "2 lb", "4 oz", "1 lb 2 oz"]))
    ('oz', 'lb')
    """
    cells = text.drop_nulls()
    if cells.str.contains(_HAS_LETTER).sum() <= len(cells) / 2:
        return ()
    is_compound = cells.str.contains(_COMPOUND_MEASURE)
    compounds = cells.filter(is_compound).str.extract_all(_MEASURE).to_list()
    parts = pl.Series([part for compound in compounds for part in compound], dtype=pl.String)
    measures = pl.concat([cells.filter(~is_compound), parts])

    _, units = split_units(measures)
    has_unit = units.is_not_null() & ~units.is_in(_NOT_UNITS)
    examples = measures.filter(has_unit & units.is_first_distinct())
    if has_unit.sum() <= len(measures) / 2 or len(examples) < 2:
        return ()
    if len(examples) > _MOST_UNITS and not examples.str.contains(f"^{_MEASURE}$").any():
        return ()
    return tuple(examples.str.strip_chars(_AROUND_A_UNIT))


def _time_steps(text: pl.Series) -> pl.Series:
    """Return each time or duration in billionths of an hour, and null for any other cell.

    >>> cells = pl.Series(["1:30 PM", "100:30:00", "4 days, 4:30:00", "P4DT4H30M", "-0:30", "7"])
    >>> (_time_steps(cells) // 10**8).to_list()
    [135, 1005, 1005, 1005, -5, None]
    """
    seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    n_candidates = text.str.contains(_LIKE_A_TIME).sum()
    for form in _TIME_FORMS:
        if seconds.count() >= n_candidates:
            break
        parts = text.str.extract_groups(f"(?i)^{form}$").struct.unnest()
        seconds = seconds.fill_null(parts.select(_total_seconds(parts.columns)).to_series())
    steps = (seconds / 3600 * _STEPS_AN_HOUR).round()
    return steps.cast(pl.Int64, strict=False).alias(text.name)


def _total_seconds(groups: list[str]) -> pl.Expr:
    """Return the seconds that a form's groups add up to, or null where the form did not match."""

    def amount(group: str) -> pl.Expr:
        if group not in groups:
            return pl.lit(0.0)
        return pl.col(group).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    def sign(group: str) -> pl.Expr:
        if group not in groups:
            return pl.lit(1)
        return pl.when(pl.col(group) == "-").then(-1).otherwise(1)

    hours = amount("hour")
    if "half" in groups:
        is_afternoon = pl.col("half").str.to_lowercase() == "p"
        hours = hours % 12 + pl.when(is_afternoon).then(12).otherwise(0)
    clock = hours * 3600 + amount("minute") * 60 + amount("second")
    total = sign("sign") * (amount("day") * 86_400 + sign("clock_sign") * clock)
    matched = pl.any_horizontal(pl.col(group).is_not_null() for group in groups if group != "sign")
    return pl.when(matched).then(total)


def written_days(text: pl.Series) -> pl.Series:
    """Return a column of nothing but durations as days, and any other column as it is."""
    steps = _time_steps(text)
    if not steps.count() or steps.count() < text.count():
        return text
    days = steps.cast(pl.Float64).to_numpy() / (24 * _STEPS_AN_HOUR)
    return pl.Series(text.name, days, nan_to_null=True)


def times_as_text(cells: pl.Series) -> pl.Series:
    """Return typed times and durations as a file writes them, and other cells as they are."""
    if cells.dtype == pl.Duration:
        return as_clock(cells)
    is_sheet_time = (
        cells.dtype == pl.Datetime and cells.count() and (cells.dt.date() == _SHEET_DAY).all()
    )
    if is_sheet_time or cells.dtype == pl.Time:
        return cells.cast(pl.Time).dt.to_string("%H:%M:%S%.f")
    return cells


def as_clock(durations: pl.Series) -> pl.Series:
    """Return typed durations as the text that a spreadsheet shows.

    >>> as_clock(pl.Series([361_800_000, -1500], dtype=pl.Duration("ms"))).to_list()
    ['100:30:00', '-00:00:01.500']
    """
    microseconds = pl.first().dt.total_microseconds()
    length = microseconds.abs()
    hours = (length // _MICROSECONDS_AN_HOUR).cast(pl.String).str.zfill(2)
    rest = (length % _MICROSECONDS_AN_HOUR * 1000).cast(pl.Time).dt.to_string("%M:%S%.f")
    sign = pl.when(microseconds < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return durations.to_frame().select(sign + hours + ":" + rest).to_series().alias(durations.name)


def in_unit(durations: pl.Series, unit: str | None) -> pl.Series | None:
    """Return typed durations as numbers of a unit, or None if that is not a unit of time."""
    if unit not in _SECONDS_IN:
        return None
    microseconds = durations.dt.total_microseconds().cast(pl.Float64).to_numpy()
    return pl.Series(durations.name, microseconds / (_SECONDS_IN[unit] * 1e6), nan_to_null=True)
