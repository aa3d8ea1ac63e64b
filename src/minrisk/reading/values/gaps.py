"""Which cells mean that a value is missing."""

from collections.abc import Collection
from functools import cache
from itertools import product

import polars as pl

USUAL_GAPS = ["", "?", "null", "nan", "n/a", "\\n", "<na>", "(null)", "nat", "#n/a", "#na", "#nv"]
USUAL_GAPS += ["#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"]
# These can be categories, such as Namibia or no garage, but never numbers.
_AMONG_NUMBERS = ["na", "n.a.", "none", "-", "--", ".", "\u2013", "\u2014"]


def stripped(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")  # a Mac may store an accent apart from its letter
    return text


def without_gaps(text: pl.Series, given: Collection[str] | None, *, numbers: bool) -> pl.Series:
    """Stripped text, with null for a gap. `given` takes the place of the usual spellings."""
    text = stripped(text)
    gaps = text.is_in(_usual_gaps(numbers) if given is None else ["", *given]).fill_null(False)
    return text.set(gaps, None) if gaps.any() else text


@cache
def _usual_gaps(numbers: bool) -> pl.Series:
    """The spellings of a gap in every mix of cases: a look-up is far faster than lowering."""
    words = USUAL_GAPS + _AMONG_NUMBERS * numbers
    cases = (product(*({sign, sign.upper()} for sign in word)) for word in words)
    return pl.Series(["".join(signs) for each in cases for signs in each]).implode()


def is_na_a_category(others: Collection[str]) -> bool:
    """Whether NA is a value: it is if most others are codes too, as among countries.

    >>> is_na_a_category(["DE", "FR", "US"]), is_na_a_category(["red", "blue"])
    (True, False)
    """
    codes = sum(2 <= len(value) <= 5 and value.isalpha() and value.isupper() for value in others)
    truths = {"YES", "NO", "TRUE", "FALSE", "MALE"} & set(others)
    return codes * 2 > len(others) and not truths
