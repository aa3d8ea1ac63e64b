"""A frame's columns go to kernels four at a time, which spares copying them into a block."""

from collections.abc import Iterable

from minrisk.arrays import Array


def in_fours(columns: Iterable[Array]) -> list[tuple[Array, ...]]:
    """Group contiguous columns of one type by four. Repeats of the first fill the last group."""
    frozen = [column.view() for column in columns]
    for column in frozen:  # or each mix of writable and read-only would be compiled anew
        column.flags.writeable = False
    frozen += frozen[:1] * (-len(frozen) % 4)
    return [tuple(frozen[start : start + 4]) for start in range(0, len(frozen), 4)]
