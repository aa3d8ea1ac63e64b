"""Which cells mean that a value is missing."""

from collections.abc import Collection
from functools import cache
from itertools import product

import polars as pl

_WORDS = ["", "?", "null", "nan", "n/a", "\\n", "<na>", "(null)", "nat"]
_WORDS += ["#n/a", "#na", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?"]
_WORDS += ["#null!"]
# Excel's further errors in English, German, French, Spanish, Italian, Portuguese and Dutch.
_ERRORS = (
    "#spill! #calc! #getting_data #field! "
    "#blocked! #connect! #busy! #unknown! #python! #external! #timeout! #error! "
    "#bezug! #zahl! #überlauf! #kalk! #valeur! #nom? #nombre! #nul! #propagation! "
    "#n/d #¡div/0! #¡valor! #¡ref! #¡num! #¿nombre? #¡nulo! #¡desbordamiento! "
    "#valore! #rif! #nome? #nullo! #espansione! #valor! #núm! #nulo! #despejar! "
    "#n/b #deel/0! #delen.door.0! #waarde! #verw! #getal! #naam? #leeg! #overloop! "
    "err:502 err:503 err:504 err:508 err:509 err:510 err:511 err:522 err:523"  # LibreOffice's own
)
# What MySQL, SAP and others write for no date.
_ZERO_DAYS = ["0000-00-00", "0000/00/00", "00/00/0000", "00.00.0000", "00-00-0000"]
_ZERO_CLOCKS = ["", " 00:00", " 00:00:00", " 00:00:00.000", " 00:00:00.000000"]
_ZERO_CLOCKS += ["t00:00:00", "t00:00:00z", "t00:00:00.000z"]
_ZERO_DATES = [day + clock for day in _ZERO_DAYS for clock in _ZERO_CLOCKS[:3]]
_ZERO_DATES += [_ZERO_DAYS[0] + clock for clock in _ZERO_CLOCKS[3:]]
NEWER_GAPS = (*_ERRORS.split(), *_ZERO_DATES)
"""A model of format 1 or 2 may have learnt these as levels."""
USUAL_GAPS = [*_WORDS, *NEWER_GAPS]
_SHORT_GAP = 7  # letters, up to which every mix of cases is listed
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
    """The spellings of a gap in their mixes of cases: a look-up is far faster than lowering."""
    spellings = []
    for word in USUAL_GAPS + _AMONG_NUMBERS * numbers:
        spellings += [word, word.upper(), word.title()]
        if len(word) <= _SHORT_GAP:
            spellings += map("".join, product(*({sign, sign.upper()} for sign in word)))
    return pl.Series(spellings).implode()


def is_na_a_category(others: Collection[str]) -> bool:
    """Whether NA is a value: it is if most others are codes too, as among countries.

    >>> is_na_a_category(["DE", "FR", "US"]), is_na_a_category(["red", "blue"])
    (True, False)
    """
    codes = sum(2 <= len(value) <= 5 and value.isalpha() and value.isupper() for value in others)
    truths = {"YES", "NO", "TRUE", "FALSE", "MALE"} & set(others)
    return codes * 2 > len(others) and not truths
