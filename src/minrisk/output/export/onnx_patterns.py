"""A column's spellings as regular expressions, in the syntax of RE2 that ONNX takes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from string import ascii_lowercase, ascii_uppercase

from minrisk.output.export.spellings import SPACES, Spellings, character_class

_SPACE = character_class(SPACES)


def whole(patterns: Iterable[str]) -> str:
    """Return the pattern of a text that matches any of these once it is trimmed."""
    return f"{_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*"


def exact_patterns(spellings: Spellings) -> dict[str, int]:
    return {"".join(map(_escaped, text)): code for text, code in spellings.exact.items()}


def loose_patterns(spellings: Spellings) -> dict[str, int]:
    """Return for each normal form the pattern of just the texts that have it, with its code."""
    others: defaultdict[str, str] = defaultdict(str, zip(ascii_lowercase, ascii_uppercase))
    for letter, lower in spellings.cases.items():
        others[lower] += letter
    classes = {lower: f"[{lower}{letters}]" for lower, letters in others.items()}
    classes[" "] = f"{_SPACE}+"

    def pattern_of(form: str) -> str:
        if spellings.has_numerals and re.fullmatch("-?[0-9]+", form):
            zeros = "" if form.startswith("-") else "0*"
            return f"{zeros}{form}(?:[.,]0?0?)?"
        if spellings.has_numerals and re.fullmatch(r"-?[0-9]+\.[0-9]+", form):
            return form.replace(".", "[.,]")
        return "".join(classes.get(each) or _escaped(each) for each in form)

    return {pattern_of(form): code for form, code in spellings.loose.items()}


def doubtful_pattern(spellings: Spellings) -> str:
    return f"(?s).*{character_class(spellings.doubtful)}.*"


def _escaped(character: str) -> str:
    is_sign = character.isascii() and not character.isalnum()
    return rf"\x{ord(character):02x}" if is_sign else character
