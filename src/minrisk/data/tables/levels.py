"""The levels of categories, which are matched by label and never by one batch's codes."""

from collections.abc import Callable, Sequence

import numpy as np

from minrisk.base.arrays import Integers, offsets_of
from minrisk.data.tables.spellings import matcher

Levels = tuple[tuple[str, ...], ...]
"""The labels of each of several columns. Each column has slot 0 for missing, then one a label."""

UNSEEN = -1
# What a gap, and the levels that are not listed, are called among bins and segments.
GAP, OTHER = "(missing)", "(other)"
RARE = "\0rare"
"""The level that rare ones are pooled in. It is counted, but says as little as an unseen one."""

FEWEST_HOLDERS = 3  # a value that fewer rows had is rare
FEW_VALUES = 20  # a column with no more has options, which are not personal however rare


def label_of(value: object) -> str:
    """The one spelling of a category.

    >>> label_of(1), label_of(1.0), label_of(0.5), label_of(True)
    ('1', '1', '0.5', 'true')
    """
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else str(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def slot_offsets(levels: Sequence[Sequence[str]]) -> Integers:
    """Where each column's slots start, and where the last one's end."""
    return offsets_of([len(labels) + 1 for labels in levels])


def slots_without_rare(levels: Levels) -> tuple[Levels, Integers]:
    """Return the levels other than `RARE`, and the slots that they and the gaps had."""
    is_kept = [label != RARE for labels in levels for label in ("", *labels)]
    named = tuple(tuple(label for label in labels if label != RARE) for labels in levels)
    return named, np.flatnonzero(is_kept)


def distinct_levels(names: Levels) -> tuple[Levels, Integers]:
    """Return each column's distinct names in order, and the new slot of each old one."""
    levels = tuple(tuple(sorted(set(own))) for own in names)
    return levels, LevelIndex(levels).slots_of(names)


def unite(first: Levels, second: Levels) -> Levels:
    return tuple(tuple(sorted({*ours, *theirs})) for ours, theirs in zip(first, second))


class LevelIndex:
    """Finds the slots that another batch's levels have among ours."""

    def __init__(self, levels: Levels, *, aliases: bool = False) -> None:
        self.offsets = slot_offsets(levels)
        self._starts = self.offsets.tolist()
        self._slots = [
            {label: slot for slot, label in enumerate(labels, start + 1)}
            for labels, start in zip(levels, self._starts)
        ]
        self._with_aliases = aliases
        self._aliases: dict[int, Callable[[str], int | None]] = {}
        self._last: tuple[Levels, Integers] | None = None

    def holds(self, label: str) -> bool:
        return any(label in slots for slots in self._slots)

    def slots_of(self, levels: Levels) -> Integers:
        """Our slot for each of theirs, or UNSEEN."""
        last = self._last
        if last is None or last[0] != levels:  # batches of one table mostly share their levels
            found: list[int] = []
            for column, (labels, slots) in enumerate(zip(levels, self._slots)):
                found.append(self._starts[column])
                found += [slots.get(label) or self._by_alias(column, label) for label in labels]
            last = self._last = levels, np.array(found, np.int64)
        return last[1]

    def slots_of_row(self, labels: Sequence[str | None]) -> list[int]:
        """Our slot for each column's label or gap, or UNSEEN."""
        return [
            start if label is None else slots.get(label) or self._by_alias(column, label)
            for column, (label, slots, start) in enumerate(zip(labels, self._slots, self._starts))
        ]

    def _by_alias(self, column: int, label: str) -> int:
        if not self._with_aliases:
            return UNSEEN
        if column not in self._aliases:
            self._aliases[column] = matcher(self._slots[column])
        return self._aliases[column](label) or UNSEEN
