"""Categories are known by their label, never by one batch's codes."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from minrisk.arrays import Integers, offsets_of

Levels = tuple[tuple[str, ...], ...]
"""The labels of each of several columns. Each column has slot 0 for missing, then one a label."""

UNSEEN = -1
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0*")
_TRUTH = {"true": "1", "false": "0"}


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


def unite(first: Levels, second: Levels) -> Levels:
    return tuple(tuple(sorted({*ours, *theirs})) for ours, theirs in zip(first, second))


def alias_of(label: str) -> str:
    """What 1, 1.0 and True have in common: frames turn one into another without asking."""
    label = unicodedata.normalize("NFC", label.strip())  # as the commands read a cell
    whole = _WHOLE.fullmatch(label)
    return whole[1] if whole else _TRUTH.get(label.lower(), label)


class LevelIndex:
    """Finds the slots that another batch's levels have among ours."""

    def __init__(self, levels: Levels, *, aliases: bool = False) -> None:
        self.offsets = slot_offsets(levels)
        self._starts = self.offsets.tolist()
        self._slots = [
            {label: slot for slot, label in enumerate(labels, start + 1)}
            for labels, start in zip(levels, self._starts)
        ]
        self._aliases = [
            {alias_of(label): slot for label, slot in slots.items()} if aliases else {}
            for slots in self._slots
        ]
        self._last: tuple[Levels, Integers] | None = None

    def slots_of(self, levels: Levels) -> Integers:
        """Our slot for each of theirs, or UNSEEN."""
        last = self._last
        if last is None or last[0] != levels:  # batches of one table mostly share their levels
            found: list[int] = []
            for labels, start, slots, aliases in zip(
                levels, self._starts, self._slots, self._aliases
            ):
                found.append(start)
                found += [
                    slots.get(label)
                    or (aliases.get(alias_of(label), UNSEEN) if aliases else UNSEEN)
                    for label in labels
                ]
            last = self._last = levels, np.array(found, np.int64)
        return last[1]
