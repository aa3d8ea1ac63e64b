"""A column of dates is days since 1970. Its dtype remembers that they are dates."""

import numpy as np

from minrisk.arrays import Array

DAYS = np.dtype(np.float64, metadata={"dates": True})


def as_dated(days: Array) -> Array:
    return np.asarray(days, np.float64).view(DAYS)


def holds_dates(column: object) -> bool:
    return isinstance(column, np.ndarray) and "dates" in (column.dtype.metadata or ())


def day_text(days: float) -> str:
    return str(np.datetime64(round(days * 86_400), "s")).removesuffix("T00:00:00").replace("T", " ")
