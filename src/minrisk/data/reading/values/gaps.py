"""The spellings of a gap, which is a cell whose value is missing. They are listed only here."""

from collections.abc import Collection
from functools import cache
from itertools import product

import polars as pl

COMMON_GAPS = (
    *("", "?", "null", "nan", "n/a", "\\n", "<na>", "(null)", "nat"),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"),
)
"""What databases, data frames and spreadsheets usually write. Case never matters."""

# Excel's further errors in English, German, French, Spanish, Italian, Portuguese and Dutch, and
# LibreOffice's own.
_SPREADSHEET_ERRORS = (
    "#spill! #calc! #getting_data #field! "
    "#blocked! #connect! #busy! #unknown! #python! #external! #timeout! #error! "
    "#bezug! #zahl! #überlauf! #kalk! #valeur! #nom? #nombre! #nul! #propagation! "
    "#n/d #¡div/0! #¡valor! #¡ref! #¡num! #¿nombre? #¡nulo! #¡desbordamiento! "
    "#valore! #rif! #nome? #nullo! #espansione! #valor! #núm! #nulo! #despejar! "
    "#n/b #deel/0! #delen.door.0! #waarde! #verw! #getal! #naam? #leeg! #overloop! "
    "err:502 err:503 err:504 err:508 err:509 err:510 err:511 err:522 err:523"
)

COMMON_ZERO_DATES = ("0000-00-00", "0000-00-00 00:00:00")
"""What MySQL writes for no date. SAP and others write it in the further ways below."""

_ZERO_DAYS = ("0000-00-00", "0000/00/00", "00/00/0000", "00.00.0000", "00-00-0000")
_ZERO_CLOCKS = ("", " 00:00", " 00:00:00")
_ISO_ZERO_CLOCKS = (
    " 00:00:00.000",
    " 00:00:00.000000",
    "t00:00:00",
    "t00:00:00z",
    "t00:00:00.000z",
)
_ZERO_DATES = (
    *(day + clock for day in _ZERO_DAYS for clock in _ZERO_CLOCKS),
    *("0000-00-00" + clock for clock in _ISO_ZERO_CLOCKS),
)

NEWER_GAPS = (*_SPREADSHEET_ERRORS.split(), *_ZERO_DATES)
"""The rarer spellings. A model of format 1 or 2 may have learnt these as levels."""

USUAL_GAPS = (*COMMON_GAPS, *NEWER_GAPS)
"""Every spelling that is a gap in any column, unless the user gives others."""

COMMON_NUMBER_GAPS = ("na", "none", "-")
NUMBER_GAPS = (*COMMON_NUMBER_GAPS, "n.a.", "--", ".", "\u2013", "\u2014")
"""The further gaps among numbers. Elsewhere they can be categories, as Namibia or no garage are."""

NA = "NA"
"""The one spelling that is a gap in some columns of text and a category in others."""

# While the layout is guessed, no column has a type. Nat may then be a name.
_GAPS_IN_ANY_CELL = frozenset({*USUAL_GAPS, *COMMON_NUMBER_GAPS, "."} - {"nat"})
# For a spelling of up to this many characters, every mix of upper and lower case is listed.
_LONGEST_IN_ALL_CASES = 7


def is_gap(cell: str) -> bool:
    """Return whether a cell of a column whose type is still unknown looks like a gap."""
    return cell.strip().lower() in _GAPS_IN_ANY_CELL


def stripped(text: pl.Series) -> pl.Series:
    """Return the cells without padding, and with each accent joined to its letter."""
    text = text.str.strip_chars()
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize("NFC")


def without_gaps(text: pl.Series, given: Collection[str] | None, *, numbers: bool) -> pl.Series:
    """Return the stripped cells, with null for each gap.

    The `given` spellings take the place of the usual ones. `numbers` adds `NUMBER_GAPS` to those.

    >>> without_gaps(pl.Series([" 7", "N/A", "-"]), None, numbers=False).to_list()
    ['7', None, '-']
    """
    text = stripped(text)
    spellings = _usual_spellings(numbers) if given is None else ["", *given]
    is_missing = text.is_in(spellings).fill_null(False)
    return text.set(is_missing, None) if is_missing.any() else text


@cache
def _usual_spellings(numbers: bool) -> pl.Series:
    """Return the gaps in their mixes of cases, since a look-up is far faster than lowering."""
    words = USUAL_GAPS + NUMBER_GAPS if numbers else USUAL_GAPS
    spellings = []
    for word in words:
        spellings += [word, word.upper(), word.title()]
        if len(word) <= _LONGEST_IN_ALL_CASES:
            cases = [{character, character.upper()} for character in word]
            spellings += map("".join, product(*cases))
    return pl.Series(spellings).implode()


def is_na_a_category(others: Collection[str]) -> bool:
    """Return whether NA is a value, which it is if most other cells are codes, as countries are.

    >>> is_na_a_category(["DE", "FR", "US"]), is_na_a_category(["red", "blue"])
    (True, False)
    """
    n_codes = sum(2 <= len(value) <= 5 and value.isalpha() and value.isupper() for value in others)
    has_answers = not {"YES", "NO", "TRUE", "FALSE", "MALE"}.isdisjoint(others)
    return n_codes > len(others) / 2 and not has_answers
