"""Keep times that have a zone apart from those that have none, since they share no clock."""

from collections.abc import Collection

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.data.reading.values.column_format import Moment
from minrisk.data.reading.values.dates import MILLISECONDS_A_DAY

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
