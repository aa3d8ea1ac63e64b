"""Numbers with a unit in letters, such as 12 kg or R$ 3,50; and times of day."""

import datetime as dt

import polars as pl

from minrisk.reading.values.habits import CLOCK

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
_TIME = r"(?i)^([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?(?:([ap])\.?m\.?)?$"
_SHEET_DAY = dt.date(1899, 12, 31)  # a workbook's time without a day
_NO_UNITS = "am", "pm", "a.m", "p.m", "uhr"
_SHARED = 0.5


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
    if cells.str.contains(_TIME).sum() > _SHARED * len(cells):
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
    hour, minute, second, half = text.str.extract_groups(_TIME).struct.unnest()
    hours, noon = hour.cast(float), half.str.to_lowercase() == "p"
    hours = (hours % 12 + 12 * noon.cast(float)).fill_null(hours)
    hours += minute.cast(float) / 60 + second.cast(float).fill_null(0) / 3600
    return (
        ((hours * 1e9).round().cast(pl.Int64).cast(pl.String) + "e-9")
        .fill_null(text)
        .alias(text.name)
    )


def is_time_of_day(cells: pl.Series) -> bool:
    """Whether a typed column holds times without a day."""
    if cells.dtype == pl.Datetime and cells.count():
        return bool((cells.dt.date() == _SHEET_DAY).all())
    return cells.dtype == pl.Time
