"""Columns that name or count rows. They say nothing of new rows, and can leak a file's order."""

import re

import numpy as np

from minrisk.data.tables.table import Column, Strings

_FEWEST_ROWS = 20
_NAMED_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|key|nr)$|^(?:row.?)?index$|^id[\W_]|^unnamed: 0$"
    r"|^row\.names$)|[a-z]Id$|ID$"
)
_WORD_IN_ID = re.compile(r"(?:PAID|VALID|LIPID|ACID|FLUID|LIQUID|SOLID|COVID|(?:^|[\W_])[AB]ID)$")
# A counter may have lost some rows. Chance never packs different numbers this closely.
_WIDEST_SPAN = 1.1
# The share of an ID's values that are distinct: if its name says so, and if only its text does.
_NAMED_SHARE, _TEXT_SHARE = 0.9, 0.95


def is_named_id(name: str) -> bool:
    return bool(_NAMED_ID.search(name)) and not _WORD_IN_ID.search(name)


def identifier_reason(name: str, column: Column, sampled_from: int = 0) -> str | None:
    """Why the column, or this sample of its rows, is an identifier; None if it is evidence."""
    if isinstance(column, Strings):
        values, whole = column.codes[column.codes >= 0], True
    else:
        values = column[~np.isnan(column)]
        whole = bool(np.isfinite(values).all() and (values == np.floor(values)).all())
    if len(values) < 2 or not whole:
        return None
    distinct, n = len(np.unique(values)), len(values)
    if is_named_id(name) and distinct >= _NAMED_SHARE * n:
        return "an ID"
    if n < _FEWEST_ROWS:
        return None
    if isinstance(column, Strings):
        return "an ID: nearly every value is different" if distinct >= _TEXT_SHARE * n else None
    span = float(values.max()) - float(values.min()) + 1
    counts = distinct == n and max(distinct, sampled_from) >= span / _WIDEST_SPAN
    return "a row counter" if counts else None
