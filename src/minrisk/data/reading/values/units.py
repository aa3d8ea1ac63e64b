"""Numbers with a unit in letters, such as 12 kg or R$ 3,50; and times of day."""

import datetime as dt

import polars as pl

from minrisk.data.reading.values.durations import steps_of, written_hours
from minrisk.data.reading.values.habits import CLOCK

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
