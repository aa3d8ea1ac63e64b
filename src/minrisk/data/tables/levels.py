"""The levels of categories, which are matched by label and never by one batch's codes."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from minrisk.base.arrays import Integers, offsets_of

T = TypeVar("T")

# What spreadsheets and databases write for a boolean.
BOOLEANS = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero", "waar"], True)
BOOLEANS |= dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], False)
TRUTHS = BOOLEANS | dict.fromkeys(["yes", "y", "t", "ja", "j", "oui", "si", "sí", "on", "1"], True)
TRUTHS |= dict.fromkeys(["no", "n", "f", "nein", "nee", "non", "off", "0"], False)

_WHOLE = re.compile(r"(-?\d+)[.,]0{0,2}")


@lru_cache(maxsize=20_000)
def folded(text: str) -> str:
    """Return the text without case, extra spaces and Unicode form, and with 1 for 1.0.

    >>> folded(" Stra\\u00dfe  \\uff21"), folded("1.0")
    ('strasse a', '1')
    """
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def truth_of(text: str) -> bool | None:
    """Return whether the text means yes or no, or None if it means neither."""
    return TRUTHS.get(folded(text))


@lru_cache(maxsize=20_000)
def _loosely_folded(text: str) -> str:
    """Return the `folded` text without leading zeros, and with a point for a decimal comma.

    A spreadsheet drops a code's leading zeros, and may write its point as a comma.
    """
    text = folded(text)
    if text.isdecimal():
        return text.lstrip("0")
    text = re.sub(r"^(-?\d{1,3}\.\d{3})0$", r"\1", text)  # a stored number among text
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)


def spelling_matcher(known: Mapping[str, T]) -> Callable[[str], T | None]:
    """Return a function that finds the known value which a spelling means, if just one fits.

    >>> find = spelling_matcher({"Yes": 1, "No": 2})
    >>> find("YES"), find("false"), find("maybe"), spelling_matcher({"f": 1, "m": 2})("no")
    (1, 2, None, None)
    """
    keys: list[Callable[[str], object]] = [folded, _loosely_folded]
    if all(truth_of(text) is not None for text in known):
        keys.append(truth_of)
    # Each table is by one key, from the strictest on. A key that two values share gives None.
    tables: list[dict[object, T | None]] = [{} for _ in keys]
    for key, table in zip(keys, tables):
        for spelt, value in zip(map(key, known), known.values()):
            table[spelt] = None if spelt in table else value

    def find(text: str) -> T | None:
        if text in known:
            return known[text]
        found = (table.get(key(text)) for key, table in zip(keys, tables))
        return next((value for value in found if value is not None), None)

    return find


def unify_spellings(by_frequency: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """Return the spelling that each value takes: a known one, or else the first of its kind.

    >>> unify_spellings(["yes", "No", "Y", "NO"])
    {'yes': 'yes', 'No': 'No', 'Y': 'yes', 'NO': 'No'}
    """
    values = list(by_frequency)
    known = set(known)
    meanings = set(map(folded, known or values))
    are_codes = not known and all(len(text) == 1 for text in meanings)  # such as F, N and T
    are_truths = TRUTHS.keys() >= meanings and not are_codes
    key = _truth_or_folded if are_truths else folded
    chosen = {} if known.issuperset(values) else {key(text): text for text in sorted(known)}
    return {text: text if text in known else chosen.setdefault(key(text), text) for text in values}


def _truth_or_folded(text: str) -> object:
    """Return True or False for a text that means yes or no, and else the `folded` text."""
    return TRUTHS.get(folded(text), folded(text))


def look_alikes(values: Iterable[object]) -> tuple[str, str] | None:
    """Return the first two values that differ only by a closing full stop, or until `folded`.

    >>> look_alikes(["bad", "good", "Bad."])
    ('bad', 'Bad.')
    """
    seen: dict[str, str] = {}
    for value in values:
        if isinstance(value, str):
            first = seen.setdefault(folded(value).removesuffix("."), value)
            if first != value:
                return first, value
    return None


Levels = tuple[tuple[str, ...], ...]
"""The labels of each of several columns. Each column has slot 0 for missing, then one a label."""

UNSEEN = -1
"""The slot of a level that an index does not have."""

# What a gap, and the levels that are not listed, are called among bins and segments.
GAP = "(missing)"
OTHER = "(other)"

RARE = "\0rare"
"""The level that rare ones are pooled in. It is counted, but says as little as an unseen one."""

MIN_ROWS_PER_VALUE = 3  # a value that fewer rows had is rare
FEW_VALUES = 20  # a column with no more has options, which are not personal however rare
# A value of more characters than this may be a remark about someone, even in a small column.
_LONGEST_EXEMPT = 30


def exempt_values(values: Collection[str]) -> set[str]:
    """Return the short values, if the column has few. Those are options, and not people."""
    if len(values) > FEW_VALUES or RARE in values:
        return set()
    return {value for value in values if len(value) <= _LONGEST_EXEMPT}


def label_of(value: object) -> str:
    """Return the one spelling that a value has as a category.

    >>> label_of(1), label_of(1.0), label_of(0.5), label_of(True)
    ('1', '1', '0.5', 'true')
    """
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else str(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def slot_offsets(levels: Sequence[Sequence[str]]) -> Integers:
    """Return where each column's slots start, and where the last one's end."""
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


def union_of_levels(first: Levels, second: Levels) -> Levels:
    """Return the sorted levels that each column has in either."""
    return tuple(tuple(sorted({*ours, *theirs})) for ours, theirs in zip(first, second))


class LevelIndex:
    """An index that finds the slots which another batch's levels have among ours.

    With `aliases`, it also finds a level by another spelling, as `spelling_matcher` does.
    """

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
        """Return whether any column has a level that is spelt exactly so."""
        return any(label in slots for slots in self._slots)

    def slots_of(self, levels: Levels) -> Integers:
        """Return our slot, or UNSEEN, for each slot of the given levels."""
        last = self._last
        if last is None or last[0] != levels:  # batches of one table mostly share their levels
            our_slots: list[int] = []
            for column, (labels, slots) in enumerate(zip(levels, self._slots)):
                our_slots.append(self._starts[column])
                our_slots += [slots.get(label) or self._by_alias(column, label) for label in labels]
            last = self._last = levels, np.array(our_slots, np.int64)
        return last[1]

    def slots_of_row(self, labels: Sequence[str | None]) -> list[int]:
        """Return our slot, or UNSEEN, for each column's label or gap."""
        return [
            start if label is None else slots.get(label) or self._by_alias(column, label)
            for column, (label, slots, start) in enumerate(zip(labels, self._slots, self._starts))
        ]

    def _by_alias(self, column: int, label: str) -> int:
        """Return the slot of the level that the label is another spelling of, or UNSEEN."""
        if not self._with_aliases:
            return UNSEEN
        if column not in self._aliases:
            self._aliases[column] = spelling_matcher(self._slots[column])
        return self._aliases[column](label) or UNSEEN
