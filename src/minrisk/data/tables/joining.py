"""Lay the rows of several tables end to end. Classes and categories are matched by label."""

from collections.abc import Sequence

import numpy as np

from minrisk.base.arrays import Array
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import exceeds_float_precision
from minrisk.data.tables.labels import Labels, sorted_classes
from minrisk.data.tables.table import Column, Strings, Table, as_dated, holds_dates, holds_zoned


def joined_tables(tables: Sequence[Table]) -> Table:
    """Return one table with the rows of all the tables, which have the same columns."""
    columns = [_joined([table.column(j) for table in tables]) for j in range(tables[0].n_columns)]
    return Table(columns, sum(table.n_rows for table in tables), tables[0].names)


def _joined(parts: list[Column]) -> Column:
    """Return a column's parts as one. It is text if any part is, or if digits would be lost."""
    numbers = [part for part in parts if not isinstance(part, Strings)]
    would_round = len({part.dtype for part in numbers}) > 1 and any(
        part.dtype.kind in "iu" and exceeds_float_precision(part) for part in numbers
    )
    if len(numbers) == len(parts) and not would_round:
        joined = np.concatenate(numbers)
        is_zoned = any(map(holds_zoned, parts))
        return as_dated(joined, zoned=is_zoned) if any(map(holds_dates, parts)) else joined
    levels: dict[str, int] = {}
    codes = []
    for part in map(as_strings, parts):
        used = part.compact() if len(part.levels) > len(part.codes) else part
        new_codes = [levels.setdefault(level, len(levels)) for level in used.levels]
        codes.append(np.array([*new_codes, -1], np.int32)[used.codes])
    return Strings(np.concatenate(codes), tuple(levels))


def joined_labels(parts: Sequence[Labels]) -> Labels:
    """Return the labels of all the parts' rows, coded by all the parts' classes."""
    classes = sorted_classes({label for part in parts for label in part.classes})
    is_weighted = any(part.given_weights is not None for part in parts)
    carried = [part.carried for part in parts if part.carried]
    return Labels(
        classes=classes,
        codes=np.concatenate([part.among(classes).codes for part in parts]),
        given_weights=np.concatenate([part.weights for part in parts]) if is_weighted else None,
        groups=_joined_if_given([part.groups for part in parts]),
        times=_joined_if_given([part.times for part in parts]),
        carried=joined_tables(carried) if carried else None,
    )


def _joined_if_given(parts: list[Array | None]) -> Array | None:
    """Return the arrays end to end, or None if no part has one."""
    given = [part for part in parts if part is not None]
    return np.concatenate(given) if given else None
