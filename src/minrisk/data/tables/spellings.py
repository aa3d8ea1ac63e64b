"""Values that are one value, typed in several ways."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

# What spreadsheets and databases write for a boolean.
BOOLEANS = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero", "waar"], True)
BOOLEANS |= dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], False)
TRUTHS = BOOLEANS | dict.fromkeys(["yes", "y", "t", "ja", "j", "oui", "si", "sí", "on", "1"], True)
TRUTHS |= dict.fromkeys(["no", "n", "f", "nein", "nee", "non", "off", "0"], False)

_WHOLE = re.compile(r"(-?\d+)[.,]0{0,2}")


@lru_cache(maxsize=20_000)
def folded(text: str) -> str:
    """The text without case, extra spaces and Unicode form; and 1 for 1.0.

    >>> folded(" Stra\\u00dfe  \\uff21"), folded("1.0")
    ('strasse a', '1')
    """
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def truth_of(text: str) -> bool | None:
    return TRUTHS.get(folded(text))


@lru_cache(maxsize=20_000)
def _loosely(text: str) -> str:
    """As `folded`, and also without leading zeros or a decimal comma.

    A spreadsheet drops a code's leading zeros, and may write its point as a comma.
    """
    text = folded(text)
    if text.isdecimal():
        return text.lstrip("0")
    text = re.sub(r"^(-?\d{1,3}\.\d{3})0$", r"\1", text)  # a stored number among text
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text)


def matcher(known: Mapping[str, T]) -> Callable[[str], T | None]:
    """Finds the known value that a new spelling means, if only one can be meant.

    >>> find = matcher({"Yes": 1, "No": 2})
    >>> find("YES"), find("false"), find("maybe"), matcher({"f": 1, "m": 2})("no")
    (1, 2, None, None)
    """
    keys: list[Callable[[str], object]] = [folded, _loosely]
    if all(truth_of(text) is not None for text in known):
        keys.append(truth_of)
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


def unify(by_frequency: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """The spelling that each value takes: a known one, or else the first of its kind.

    >>> unify(["yes", "No", "Y", "NO"])
    {'yes': 'yes', 'No': 'No', 'Y': 'yes', 'NO': 'No'}
    """
    values, known = list(by_frequency), set(known)
    spelt = set(map(folded, known or values))
    are_codes = not known and all(len(text) == 1 for text in spelt)  # such as F, N and T
    key = _truth_or_folded if TRUTHS.keys() >= spelt and not are_codes else folded
    chosen = {key(text): text for text in sorted(known)} if not known.issuperset(values) else {}
    return {text: text if text in known else chosen.setdefault(key(text), text) for text in values}


def _truth_or_folded(text: str) -> object:
    return TRUTHS.get(folded(text), folded(text))


def look_alikes(values: Iterable[object]) -> tuple[str, str] | None:
    """The first pair that differs by a closing full stop, or by what `folded` drops.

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
