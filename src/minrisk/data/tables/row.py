"""A table of one row as plain values. On so few cells, each call of NumPy is the whole cost."""

from math import isinf

from minrisk.data.tables.columns import LARGEST_NUMBER, codes_of, numbers_of
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Columns, Sparse, Strings, Table


def is_one_row(table: Table) -> bool:
    return table.n_rows == 1 and not isinstance(table.cells, Sparse)


def numbers_of_row(row: Table, columns: Columns) -> list[float]:
    found = []
    for cells in map(row.column, columns):
        if isinstance(cells, Strings) or abs(value := float(cells.item())) > LARGEST_NUMBER:
            return list(numbers_of(row, columns)[0].tolist())  # which parses it, or refuses it
        found.append(value)
    return found


def labels_of_row(row: Table, columns: Columns) -> list[str | None]:
    """None for a gap."""
    found: list[str | None] = []
    for column in columns:
        if isinstance(cells := row.column(column), Strings):
            found.append(None if (code := cells.codes.item()) < 0 else cells.levels[code])
        else:
            if isinf(value := cells[0]):
                codes_of(row, (column,))  # which refuses it
            found.append(label_of(value) if value == value else None)
    return found
