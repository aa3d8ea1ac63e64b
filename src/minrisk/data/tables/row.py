"""Read a table of one row as plain Python values, for the shortcut in `default/row_scorer.py`.

On so few cells, the fixed cost of each call of NumPy is nearly all the time.
"""

import math

from minrisk.data.tables.columns import LARGEST_NUMBER, codes_of, numbers_of
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Columns, Sparse, Strings, Table


def is_one_row(table: Table) -> bool:
    """Return whether the table is one dense row, which the functions below can read."""
    return table.n_rows == 1 and not isinstance(table.cells, Sparse)


def numbers_of_row(row: Table, columns: Columns) -> list[float]:
    """Return the row's number in each of the columns, as `numbers_of` does."""
    numbers = []
    for cells in map(row.column, columns):
        if isinstance(cells, Strings) or abs(number := float(cells.item())) > LARGEST_NUMBER:
            # The usual route parses such a cell, or refuses it.
            return list(numbers_of(row, columns)[0].tolist())
        numbers.append(number)
    return numbers


def labels_of_row(row: Table, columns: Columns) -> list[str | None]:
    """Return the row's level in each of the columns, and None for a gap."""
    labels: list[str | None] = []
    for column in columns:
        cells = row.column(column)
        if isinstance(cells, Strings):
            code = cells.codes.item()
            labels.append(None if code < 0 else cells.levels[code])
            continue
        number = cells[0]
        if math.isinf(number):
            codes_of(row, (column,))  # This refuses it.
        labels.append(None if math.isnan(number) else label_of(number))
    return labels
