"""A header of two rows: headings over groups of columns, and each column's own name below."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

from minrisk.data.reading.formats.cell_shapes import is_gap, is_numeric
from minrisk.data.reading.formats.records import Record
from minrisk.data.tables.levels import folded

_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(r"\d{4}[-/]\d\d.*|\d\d?[-/.]\d\d?[-/.]\d\d.*|\d\d?/\d{4}")
_MIDNIGHT = " 00:00:00"  # which a workbook's reader adds to a date
_PLAIN_SHARE = 0.8  # of a column's cells, which makes their shape the column's
_ROWS_A_LEVEL = 5


def joined_header(rows: Sequence[Record], wanted: Collection[str]) -> Record | None:
    """Return the first two rows as one header, if they plainly are one.

    A column is called by its heading and its name, unless only one of those is `wanted`.

    >>> table = [["ID", "Spend", ""], ["", "2023", "2024"], ["a", "5", "7"], ["b", "6", "8"]]
    >>> joined_header([Record(k, k, cells) for k, cells in enumerate(table)], ()).cells
    ['ID', 'Spend 2023', 'Spend 2024']
    """
    if len(rows) < 3 or len(rows[0].cells) > len(rows[1].cells):
        return None
    lower = [cell.strip().removesuffix(_MIDNIGHT) for cell in rows[1].cells]
    upper = [cell.strip().removesuffix(_MIDNIGHT) for cell in rows[0].cells]
    upper += [""] * (len(lower) - len(upper))
    headings = _spread_headings(upper, lower)
    runs = [list(run) for _, run in groupby(range(len(lower)), headings.__getitem__)]
    groups = [run for run in runs if len(run) > 1 and headings[run[0]]]
    body = [row.cells for row in rows[2:] if len(row.cells) == len(lower)]
    columns = [[cell.strip() for cell in own if not is_gap(cell)] for own in zip(*body)]
    if not groups or not body or not _are_names(lower, groups, columns):
        return None
    used = [cell for cell, heading, own in zip(lower, upper, columns) if cell or heading or own]
    if _is_data(upper, columns) or (all(used) and _stand_alone(used, groups)):
        return None
    names = _names(headings, lower, set(map(folded, wanted)))
    return Record(rows[0].line, rows[1].last_line, names)


def _spread_headings(upper: list[str], lower: list[str]) -> list[str]:
    """A merged heading is stored in its first column, and holds for the named ones after it.

    It ends early once it has the same names as the heading before it.
    """
    headings, previous, start = list(upper), list[str](), 0
    for j in range(1, len(upper)):
        is_complete = len(previous) > 1 and lower[start:j] == previous
        if not upper[j] and lower[j] and lower[j - 1] and not is_complete:
            headings[j] = headings[j - 1]
        else:
            previous, start = lower[start:j], j
    return headings


def _stand_alone(lower: list[str], groups: list[list[int]]) -> bool:
    """Whether a full row needs no headings: its names are distinct words, or it has a title."""
    is_title = len(groups) == 1 and len(groups[0]) == len(lower)
    return is_title or (len(set(lower)) == len(lower) and not any(map(is_numeric, lower)))


def _is_data(upper: list[str], columns: list[list[str]]) -> bool:
    """Whether a supposed heading is a value, as its column has them."""
    pairs = [(cell, values) for cell, values in zip(upper, columns) if cell]
    return any(
        cell in values or (is_numeric(cell) and not _is_unlike(cell, values))
        for cell, values in pairs
    )


def _are_names(lower: list[str], groups: list[list[int]], columns: list[list[str]]) -> bool:
    """Whether the cells under the headings name their columns, rather than start them."""
    grouped = {j for group in groups for j in group}
    names = [[lower[j] for j in group] for group in groups]
    if any(any(map(is_gap, own)) or len(set(own)) < len(own) for own in names):
        return False
    others = [j for j, cell in enumerate(lower) if cell and j not in grouped]
    if any(lower[j] in columns[j] or is_numeric(lower[j]) for j in others):
        return False
    are_counted = all(own == [str(k + 1) for k in range(len(own))] for own in names)
    if are_counted and not others and len(grouped) < len(lower):
        return True
    if any(lower[j] in columns[j] and not _YEAR.fullmatch(lower[j]) for j in grouped):
        return False
    unlike = {j for j in grouped if _is_unlike(lower[j], columns[j])}
    return bool(unlike) and not any(is_numeric(lower[j]) for j in grouped - unlike)


def _is_unlike(cell: str, values: list[str]) -> bool:
    """Whether the cell has another shape than the values, or is none of their few levels."""
    shapes = Counter(map(_shape, values))
    if not values or shapes[_shape(cell)] <= (1 - _PLAIN_SHARE) * len(values):
        return bool(values)
    return not is_numeric(cell) and len(set(values)) * _ROWS_A_LEVEL <= len(values)


def _shape(cell: str) -> str:
    if _YEAR.fullmatch(cell):
        return "year"
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if is_numeric(cell) else "word"


def _names(headings: list[str], lower: list[str], wanted: set[str]) -> list[str]:
    counts = Counter(map(folded, headings + lower))
    names = []
    for parts in zip(headings, lower):
        whole = " ".join(dict.fromkeys(filter(None, parts)))
        asked = [part for part in parts if folded(part) in wanted and counts[folded(part)] == 1]
        names.append(asked[0] if asked and folded(whole) not in wanted else whole)
    return names
