"""A frame's own labels outrank the order of its rows and columns."""

from collections.abc import Iterable, Sequence
from typing import Any

from minrisk.arrays import Array


def in_order(cells: Array, labels: Any, wanted: Sequence[Any], axis: int) -> Array:
    """The cells with `axis` in the wanted order, if its labels are just the wanted ones."""
    # pandas numbers an axis that has no labels, and a list's `index` is a method.
    if not isinstance(labels, Iterable) or type(labels).__name__ == "RangeIndex":
        return cells
    found, names = list(map(str, labels)), list(map(str, wanted))
    if found == names or sorted(found) != sorted(set(names)):
        return cells
    return cells.take([found.index(name) for name in names], axis)
