"""Which class each column of scores is for, by its name: `dog`, `prob_dog` or `P(dog)`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from minrisk.arrays import Floats
from minrisk.errors import MinriskError, listed, quote
from minrisk.tables.labels import Label, sorted_classes
from minrisk.tables.levels import label_of
from minrisk.tables.spellings import matcher

_LONGEST_AFFIX = 40


def column_names_of(frame: Any) -> list[str]:
    return list(map(str, getattr(frame, "column_names", getattr(frame, "columns", ()))))


def named_classes(names: Sequence[str], classes: Sequence[Label]) -> list[Label] | None:
    """Each column's class, if the names differ only in that. They may name further classes.

    >>> named_classes(["P(Sea lion)", "P(cat)", "P(dog)"], ["cat", "sea_lion"])
    ['sea_lion', 'cat', 'dog']
    """
    exact = {label_of(label): label for label in classes}
    find = matcher({_spaced(text): label for text, label in exact.items()})
    for middles in _middles(names):
        found = [exact.get(text, find(_spaced(text))) for text in middles]
        known = [label for label in found if label is not None]
        if not len(known) == len(set(known)) == len(classes):
            continue
        if len(known) == len(names):
            return known
        is_numbered = not isinstance(classes[0], str)
        if is_numbered and not all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in middles):
            continue
        if middles != list(map(str, range(len(names)))) or names[0][:1] in "pP":  # else positions
            new = int if is_numbered else str
            return [new(text) if label is None else label for text, label in zip(middles, found)]
    return None


def class_of_probability(name: str, classes: Sequence[Label]) -> Label | None:
    """Return the class whose probability a single column holds, if its name plainly says so.

    >>> [class_of_probability(name, ["bad", "good"]) for name in ("p_bad", "P(Good)", "goods")]
    ['bad', 'good', None]
    """
    found = re.fullmatch(r"(?:p|prob|proba|probability)(?:[_. ](.+)|\((.+)\))", name, re.I)
    if not found:
        return None
    text = found[1] or found[2]
    exact = {label_of(label): label for label in classes}
    return exact.get(text, matcher(exact)(text))


def _spaced(text: str) -> str:
    return re.sub(r"(?<=\w)[_.-](?=\w)", " ", text)


def _middles(names: Sequence[str]) -> Iterator[list[str]]:
    """The names without each start and end that they share; first without the longest."""

    def shared(texts: Sequence[str]) -> range:
        sizes = range(min(*map(len, texts), _LONGEST_AFFIX) + 1)
        return range(max(n for n in sizes if len({text[:n] for text in texts}) == 1), -1, -1)

    def is_between_numbers(text: str, at: int) -> bool:
        return not (0 < at < len(text) and text[at - 1 : at + 1].isdecimal())

    for start in shared(names) if names else ():
        for end in shared([name[start:][::-1] for name in names]):
            if all(is_between_numbers(n, at) for n in names for at in (start, len(n) - end)):
                yield [name[start : len(name) - end] for name in names]


def by_class(
    names: Sequence[str], scores: Floats, classes: Sequence[Label]
) -> tuple[tuple[Label, ...] | None, Floats]:
    """The sorted classes and their columns; or None, for columns that go by position."""
    if found := named_classes(names, classes):
        ordered = sorted_classes(set(found))
        return ordered, scores[:, list(map(found.index, ordered))]
    words = {c.casefold(): c for c in classes if isinstance(c, str) and len(c) > 1}
    for name, own in zip(names, classes):
        meant = [
            label
            for word, label in words.items()
            if re.search(rf"(?<![a-z]){re.escape(word)}", name.casefold())
        ]
        if meant and own not in meant and str(own).casefold() not in name.casefold():
            raise MinriskError(
                f"Column {quote(name)} stands where the scores of {quote(own)} belong. Name the "
                f"columns alike, such as p_{own}, or put them in the order {listed(classes)}."
            )
    return None, scores
