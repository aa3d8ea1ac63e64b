"""The one error that bad input raises, and the ways in which a message shows users' values."""

from collections.abc import Iterable
from typing import Any

# A message lists this many values, and counts the rest.
MOST_LISTED = 8
# A quoted value is shortened to this many characters.
_LONGEST_QUOTE = 60


class MinriskError(ValueError):
    """The error for bad input. Its message names the cause and the remedy.

    >>> import minrisk
    >>> minrisk.Costs({("bad", "good"): 5}).matrix(["Bad", "good"])
    Traceback (most recent call last):
    minrisk.base.errors.MinriskError: The costs name 'bad', which is no class here. Did you ...
    """


def listed(values: Iterable[object], most: int = MOST_LISTED) -> str:
    """Return the first few values in quotes, and the number of the rest.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [quote(value) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def quote(value: object) -> str:
    """Return a user's value as a message shows it: short, and with control characters escaped."""
    if hasattr(value, "item") and not hasattr(value, "__iter__"):  # a NumPy scalar
        value = value.item()
    text = repr(value)
    if len(text) <= _LONGEST_QUOTE:
        return text
    ending = f"...{text[-1]}"
    return text[: _LONGEST_QUOTE - len(ending)] + ending


def suggest(name: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the nearest choice, or else lists the choices.

    >>> suggest("churn", ["id", "Churn"])
    "Did you mean 'Churn'?"
    """
    choices = list(choices)
    return did_you_mean(name, choices).strip() or f"Choose from {listed(choices)}."


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """Return a space and a question that offers the nearest choice, or "" if none is near."""
    from difflib import get_close_matches

    folded = {str(choice).casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    return f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""


def unique_mapping(pairs: Iterable[tuple[Any, Any]], option: str) -> dict[Any, Any]:
    """Return the pairs as a mapping, and refuse a key that the `option` gives two values."""
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if mapping.setdefault(key, value) is not value and mapping[key] != value:
            raise MinriskError(f"{option} is given twice for {quote(key)}. Keep one.")
    return mapping
