"""Numbers with a unit in letters, such as 12 kg or R$ 3,50; and times of day."""

import datetime as dt

import polars as pl

from minrisk.data.reading.values.column_format import CLOCK

_PARTS = r"(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_FORMS = (
    rf"(?P<hour>[0-9]{{1,2}}):{_PARTS} ?(?P<half>[ap])\.?m\.?",
    rf"(?P<sign>-)?(?P<hour>[0-9]{{1,7}}):{_PARTS}",
    # In Python, pandas and PostgreSQL, the days have a sign of their own.
    rf"(?P<day>-?[0-9]+) days?(?:,? (?P<back>[+-])?(?P<hour>[0-9]{{1,7}}):{_PARTS})?",
    rf"(?P<sign>-)?(?P<day>[0-9]+)\.(?P<hour>[0-9]{{2}}):{_PARTS}",  # .NET
    rf"(?P<sign>-)?P(?:(?P<day>{_AMOUNT})D)?T(?:(?P<hour>{_AMOUNT})H)?(?:(?P<minute>{_AMOUNT})M)?"
    rf"(?:(?P<second>{_AMOUNT})S)?",
    rf"(?P<sign>-)?P(?P<day>{_AMOUNT})D",
)
_LIKE_A_TIME = r"(?i)^-?[0-9.]+:[0-9]|^-?[0-9]+ day|^-?PT?[0-9]"
_SECONDS_IN = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_SECONDS_IN |= {"week": 604_800, "d": 86_400, "h": 3600, "hr": 3600, "min": 60, "minut": 60}
_SECONDS_IN |= {"sec": 1, "s": 1}
_STEPS_AN_HOUR = 10**9  # to which every form is rounded, so that all give the same number


def steps_of(text: pl.Series) -> pl.Series:
    """Return each time or duration in billionths of an hour, and null for any other cell.

    >>> cells = pl.Series(["1:30 PM", "100:30:00", "4 days, 4:30:00", "P4DT4H30M", "-0:30", "7"])
    >>> (steps_of(cells) // 10**8).to_list()
    [135, 1005, 1005, 1005, -5, None]
    """
    seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    alike = text.str.contains(_LIKE_A_TIME).sum()
    for form in _FORMS:
        if seconds.count() >= alike:
            break
        parts = text.str.extract_groups(f"(?i)^{form}$").struct.unnest()
        seconds = seconds.fill_null(parts.select(_seconds(parts.columns)).to_series())
    return _as_steps(seconds).alias(text.name)


def _seconds(names: list[str]) -> pl.Expr:
    """Return the sum of the parts that a form has, or null where it found none."""

    def amount(name: str) -> pl.Expr:
        own = pl.col(name).str.replace(",", ".").cast(pl.Float64) if name in names else pl.lit(0.0)
        return own.fill_null(0)

    def sign(name: str) -> pl.Expr:
        return 1 - 2 * pl.col(name).eq_missing("-").cast(pl.Int64) if name in names else pl.lit(1)

    hours = amount("hour")
    if "half" in names:
        hours = hours % 12 + 12 * (pl.col("half").str.to_lowercase() == "p").cast(pl.Int64)
    clock = hours * 3600 + amount("minute") * 60 + amount("second")
    total = sign("sign") * (amount("day") * 86_400 + sign("back") * clock)
    is_found = pl.any_horizontal(pl.col(name).is_not_null() for name in names if name != "sign")
    return pl.when(is_found).then(total)


def _as_steps(seconds: pl.Series) -> pl.Series:
    return (seconds / 3600 * _STEPS_AN_HOUR).round().cast(pl.Int64, strict=False)


def written_hours(text: pl.Series) -> pl.Series:
    """Return times and durations as hours, in any decimal mark's terms. Other cells stay."""
    return (steps_of(text).cast(pl.String) + "e-9").fill_null(text)


def written_days(text: pl.Series) -> pl.Series:
    """Return a column of nothing but durations as days, and any other column as it is."""
    steps = steps_of(text)
    if not steps.count() or steps.count() < text.count():
        return text
    days = steps.cast(pl.Float64).to_numpy() / (24 * _STEPS_AN_HOUR)
    return pl.Series(text.name, days, nan_to_null=True)


def as_clock(durations: pl.Series) -> pl.Series:
    """Write a column that has the type of durations as a spreadsheet shows it.

    >>> as_clock(pl.Series([361_800_000, -1500], dtype=pl.Duration("ms"))).to_list()
    ['100:30:00', '-00:00:01.500']
    """
    micros = pl.first().dt.total_microseconds()
    size = micros.abs()
    hours = (size // 3_600_000_000).cast(pl.String).str.zfill(2)
    rest = (size % 3_600_000_000 * 1000).cast(pl.Time).dt.to_string("%M:%S%.f")
    sign = pl.when(micros < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return durations.to_frame().select(sign + hours + ":" + rest).to_series().alias(durations.name)


def in_unit(durations: pl.Series, unit: str | None) -> pl.Series | None:
    """Return a column that has the type of durations as numbers of a unit, if that is of time."""
    if not (seconds := _SECONDS_IN.get(unit or "")):
        return None
    micros = durations.dt.total_microseconds().cast(pl.Float64).to_numpy()
    return pl.Series(durations.name, micros / (seconds * 1e6), nan_to_null=True)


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
_BEFORE = rf"^([-+]?)([A-Z]{{1,3}}\p{{Sc}}|(?i:{_CURRENCIES})\.?\s)\s*({_NUMBER})(?:[,.]-)?$"
_AFTER = rf"^({_NUMBER})(?:[,.]-)?(?:\s*({_ATTACHED})|\s+({_SPACED}))$"
_SHEET_DAY = dt.date(1899, 12, 31)  # a workbook's time without a day
_NO_UNITS = "am", "pm", "a.m", "p.m", "uhr"
_MEASURE = rf"[0-9][0-9.,]* ?(?:{_ATTACHED})\b"
_COMPOUND = rf"^{_MEASURE}(?:,? {_MEASURE})+$"
_AROUND_A_UNIT = "0123456789.,'()+- \xa0"
_SHARED, _FEW_UNITS = 0.5, 4


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number as text, and its unit in one spelling. Null where there is no unit.

    >>> [part.to_list() for part in split_units(pl.Series(["2 Years", "R$ 3,50", "12A"]))]
    [['2', '3,50', None], ['year', 'r$', None]]
    """
    sign, before, first = text.str.extract_groups(_BEFORE).struct.unnest()
    second, attached, spaced = text.str.extract_groups(_AFTER).struct.unnest()
    unit = before.fill_null(attached).fill_null(spaced).str.strip_chars(" .\xa0")
    unit = unit.str.replace("^M([WH])", "mega$1").str.to_lowercase()
    number = (sign + first).fill_null(second).alias(text.name)
    return number, unit.str.replace(r"^(.{3,}?|lb|hr|yr|kg|km)(?:e[sn]?|s)$", "$1")


def shared_unit(text: pl.Series) -> str | None:
    """The unit of most cells, if they have one."""
    cells = text.drop_nulls()
    # Where all are like "4 days", that is a unit as any other.
    if cells.str.contains(":|^-?P").any() and steps_of(cells).count() > _SHARED * len(cells):
        # 59:33 beside 1:19:10 counts minutes where the other counts hours.
        is_mixed = all(
            cells.str.contains(each).any() for each in (r"^(2[5-9]|[3-9]\d):\d\d$", ":.*:")
        )
        return None if is_mixed else CLOCK
    if cells.str.contains(r"[^ -@]").sum() <= _SHARED * len(cells):
        return None
    units = split_units(cells)[1].drop_nulls()
    unit: str | None = min(units.mode(), default=None)
    return (
        unit
        if unit and unit not in _NO_UNITS and (units == unit).sum() > _SHARED * len(cells)
        else None
    )


def without_unit(text: pl.Series, unit: str | None) -> pl.Series:
    """Cells with another unit stay as they are. Times become hours, in any decimal mark's terms."""
    if unit is None:
        return text
    if unit != CLOCK:
        number, found = split_units(text)
        return number.zip_with((found == unit).fill_null(False), text)
    return written_hours(text)


def several_units(text: pl.Series) -> tuple[str, ...]:
    """Return the units as they are written, if most cells are measures and not all in one unit.

    >>> several_units(pl.Series(["3 oz", "2 lb", "4 oz", "1 lb 2 oz"]))
    ('oz', 'lb')
    """
    cells = text.drop_nulls()
    if cells.str.contains(r"[^ -@]").sum() <= _SHARED * len(cells):
        return ()
    is_compound = cells.str.contains(_COMPOUND)
    compound = cells.filter(is_compound).str.extract_all(_MEASURE).to_list()
    measures = pl.Series([each for own in compound for each in own], dtype=pl.String)
    measures = pl.concat([cells.filter(~is_compound), measures])
    units = split_units(measures)[1]
    is_unit = units.is_not_null() & ~units.is_in(_NO_UNITS)
    written = measures.filter(is_unit & units.is_first_distinct())
    if is_unit.sum() <= _SHARED * len(measures) or len(written) < 2:
        return ()
    # Many different words after a number are rather streets or products, unless they are known.
    if len(written) > _FEW_UNITS and not written.str.contains(f"^{_MEASURE}$").any():
        return ()
    return tuple(written.str.strip_chars(_AROUND_A_UNIT))


def is_time_of_day(cells: pl.Series) -> bool:
    """Whether a typed column holds times without a day."""
    if cells.dtype == pl.Datetime and cells.count():
        return bool((cells.dt.date() == _SHEET_DAY).all())
    return cells.dtype == pl.Time
