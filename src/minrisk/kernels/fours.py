"""A frame's columns go to kernels four at a time, which spares copying them into a block."""

from collections.abc import Iterable

from minrisk.arrays import Array


def in_fours(columns: Iterable[Array]) -> list[tuple[Array, ...]]:
    """Contiguous columns of one type. Repeats of the first fill the last group."""
    views = [column.view() for column in columns]
    for view in views:  # or each mix of writable and read-only would be compiled anew
        view.flags.writeable = False
    views += views[:1] * (-len(views) % 4)
    return [tuple(views[start : start + 4]) for start in range(0, len(views), 4)]
