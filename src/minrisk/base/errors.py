"""The one error that bad input raises, and help with wording it."""

from collections.abc import Iterable
from typing import Any


class MinriskError(ValueError):
    """Bad input. The message names the cause and the remedy.

    >>> import minrisk
    >>> minrisk.Costs({("bad", "good"): 5}).matrix(["Bad", "good"])
    Traceback (most recent call last):
    minrisk.base.errors.MinriskError: The costs name 'bad', which is no class here. Did you ...
    """


def listed(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [quote(value) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def quote(value: object) -> str:
    """A user's value as a message shows it: short, and with control characters escaped."""
    text = repr(
        value.item() if hasattr(value, "item") and not hasattr(value, "__iter__") else value
    )
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def suggest(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else lists them.

    >>> suggest("churn", ["id", "Churn"])
    "Did you mean 'Churn'?"
    """
    choices = list(choices)
    return did_you_mean(name, choices).strip() or f"Choose from {listed(choices)}."


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """A space and that question, if a choice is near; else nothing."""
    from difflib import get_close_matches

    folded = {str(choice).casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    return f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""


def unique_mapping(pairs: Iterable[tuple[Any, Any]], option: str) -> dict[Any, Any]:
    """A mapping of the pairs, in which no later one silently overrides an earlier one."""
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if mapping.setdefault(key, value) is not value and mapping[key] != value:
            raise MinriskError(f"{option} is given twice for {quote(key)}. Keep one.")
    return mapping
