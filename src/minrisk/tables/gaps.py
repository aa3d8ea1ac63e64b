"""Which cells mean that a value is missing."""

from collections.abc import Collection

import polars as pl

_ALWAYS = ["", "?", "null", "nan", "n/a", "\\n", "<na>", "(null)", "nat", "#n/a", "#na", "#nv"]
_ALWAYS += ["#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"]
# These can be categories, such as Namibia or no garage, but never numbers.
_AMONG_NUMBERS = ["na", "n.a.", "none", "-", "--", ".", "\u2013", "\u2014"]
_LONGEST = max(map(len, _ALWAYS))


def stripped(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")  # a Mac may store an accent apart from its letter
    return text


def without_gaps(text: pl.Series, given: Collection[str] | None, *, numbers: bool) -> pl.Series:
    """Stripped text, with null for a gap. `given` takes the place of the usual spellings."""
    text = stripped(text)
    if given is not None:
        return text.set(text.is_in(["", *given]).fill_null(False), None)
    short = text.filter(text.str.len_bytes() <= _LONGEST).unique()
    gaps = short.filter(short.str.to_lowercase().is_in(_ALWAYS + _AMONG_NUMBERS * numbers))
    return text.set(text.is_in(gaps.to_list()).fill_null(False), None) if len(gaps) else text


def is_na_a_category(others: Collection[str]) -> bool:
    """Where most of the other values are codes too, as among countries or continents.

    >>> is_na_a_category(["DE", "FR", "US"]), is_na_a_category(["red", "blue"])
    (True, False)
    """
    codes = sum(2 <= len(value) <= 5 and value.isalpha() and value.isupper() for value in others)
    truths = {"YES", "NO", "TRUE", "FALSE", "MALE"} & set(others)
    return codes * 2 > len(others) and not truths
