"""Take the columns that a user names from `data`, and check that the others are of its rows."""

from typing import Any

import numpy as np

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.notices import warn
from minrisk.data.tables.frames import is_from
from minrisk.evaluation.few_labels.sample_sheet import (
    SAMPLE_MARK,
    check_label_column,
    column_of,
    is_label_sheet,
    names_in,
)

# A column with fewer different numbers than this may hold those of another by chance.
_FEWEST_TELLING_VALUES = 10
_GIVE_NAMES = "Give the columns by their names in data, or take them from the same frame."


def given_columns(data: object, *columns: Any, has_weights: bool) -> list[Any]:
    """Return the columns, each of which is None, a name in `data`, or a value for each row.

    The first is the truth. A sample's columns are refused if they show that its weights would be
    lost or misplaced.
    """
    names = names_in(data)
    if is_label_sheet(names):
        truth = columns[0]
        check_label_column(
            names, [truth if isinstance(truth, str) else getattr(truth, "name", "")], warn
        )
        for column in columns:
            _check_order(column, data, names)
    elif not has_weights and any(map(_is_of_sample, columns)):
        raise MinriskError(
            "These columns are of a sample to label, whose rows are not typical of its table. "
            "Give the sample as data=, so that they are weighted."
        )
    return [_named(data, names, each) if isinstance(each, str) else each for each in columns]


def _named(data: object, names: list[str], name: str) -> Any:
    """Return the data's column of this name."""
    if not names:
        raise MinriskError(
            f"{quote(name)} is taken for a column's name. Give a frame that has it as data=, or "
            "give a value for each row."
        )
    if name not in names:
        raise MinriskError(f"data has no column {quote(name)}. " + suggest(name, names))
    return column_of(data, name)


def _is_of_sample(column: Any) -> bool:
    """Return whether a column was taken from a pandas frame that `sample_to_label` returned."""
    return is_from(column, "pandas", "Series", "DataFrame") and SAMPLE_MARK in column.attrs


def _check_order(column: Any, data: Any, names: list[str]) -> None:
    """Refuse a column whose index or numbers are those of the data's rows, in another order."""
    if column is None or isinstance(column, str):
        return
    have_indexes = all(is_from(each, "pandas", "Series", "DataFrame") for each in (column, data))
    if (
        have_indexes
        and set(column.index) == set(data.index)
        and not column.index.equals(data.index)
    ):
        raise MinriskError(f"A column's index is in another order than data's. {_GIVE_NAMES}")
    values = np.asarray(column, object)
    if values.ndim != 1 or not all(isinstance(value, float | int) for value in values):
        return
    numbers = values.tolist()
    if len(set(numbers)) < _FEWEST_TELLING_VALUES:
        return
    own = {name: np.asarray(column_of(data, name), object).tolist() for name in names}
    alike = [name for name, cells in own.items() if _are_same_numbers(cells, numbers)]
    if alike and not any(own[name] == numbers for name in alike):
        raise MinriskError(
            f"A column has the numbers of data's {quote(alike[0])} in another order. {_GIVE_NAMES}"
        )


def _are_same_numbers(cells: list[Any], numbers: list[float]) -> bool:
    """Return whether the cells are these numbers, in any order."""
    are_numbers = all(isinstance(cell, float | int) for cell in cells)
    return are_numbers and sorted(cells) == sorted(numbers)
