"""A column of dates is days since 1970, and one of durations is days. Its dtype remembers which."""

import numpy as np

from minrisk.base.arrays import Array

DAYS = np.dtype(np.float64, metadata={"dates": True})
_DAYS_IN_UTC = np.dtype(np.float64, metadata={"dates": True, "zoned": True})
_DURATIONS = np.dtype(np.float64, metadata={"durations": True})


def as_dated(days: Array, *, zoned: bool = False) -> Array:
    return np.asarray(days, np.float64).view(_DAYS_IN_UTC if zoned else DAYS)


def as_durations(days: Array) -> Array:
    return np.asarray(days, np.float64).view(_DURATIONS)


def holds_dates(column: object) -> bool:
    return _is_marked(column, "dates")


def holds_zoned(column: object) -> bool:
    """Whether the column holds moments that had a time zone, and so count in UTC."""
    return _is_marked(column, "zoned")


def holds_durations(column: object) -> bool:
    return _is_marked(column, "durations")


def has_times_of_day(column: object) -> bool:
    """Whether the column holds dates, and some are not at midnight."""
    return holds_dates(column) and bool(np.nan_to_num(np.asarray(column) % 1).any())


def _is_marked(column: object, mark: str) -> bool:
    return isinstance(column, np.ndarray) and mark in (column.dtype.metadata or ())


def day_text(days: float) -> str:
    return str(np.datetime64(round(days * 86_400), "s")).removesuffix("T00:00:00").replace("T", " ")
