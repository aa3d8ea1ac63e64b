"""Values that are probably one value typed in two ways."""

import unicodedata
from collections.abc import Iterable


def folded(text: str) -> str:
    """What is left without case, letter width and a closing full stop."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def look_alikes(values: Iterable[object]) -> tuple[str, str] | None:
    """The first such pair among distinct values. Single letters are codes, whose case counts.

    >>> look_alikes(["a", "A", "bad", "good", "Bad."])
    ('bad', 'Bad.')
    """
    seen: dict[str, str] = {}
    for value in values:
        if isinstance(value, str) and len(value) > 1:
            first = seen.setdefault(folded(value), value)
            if first != value:
                return first, value
    return None
