"""How an export tells which level, number or date a cell means, as `predict` does.

`NumberFormat` describes a column of numbers or dates, and `Spellings` one of levels.

`predict` folds a text by Unicode's rules, which no database has. An export brings the text to a
*normal form* by plain replacements, and looks that up. A text that it does not find is an unseen
level, unless it has a character that only Unicode's rules could turn into part of a level. Such a
cell is unreadable, and its row gets no decision.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import polars as pl

from minrisk.base.notices import ignore_notice
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.values.column_format import ColumnFormat, Moment
from minrisk.data.reading.values.gaps import (
    COMMON_GAPS,
    COMMON_NUMBER_GAPS,
    COMMON_ZERO_DATES,
    NA,
    NEWER_GAPS,
)
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.columns import spelt_number
from minrisk.data.tables.frames import EXACT_INTEGERS, as_column
from minrisk.data.tables.levels import TRUTHS, folded
from minrisk.explaining.typical import codes_on
from minrisk.models.terms import Axis
from minrisk.models.unseen import known_levels
from minrisk.predictor.predictor import Predictor

# The code of a cell whose level an export cannot be sure of.
UNREADABLE_CODE = -1
# The characters that Unicode counts as white space.
SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
NUMERAL = re.compile(r"-?[0-9]+(?:[.,][0-9]*)?")
# Patterns and their replacements, which drop a whole number's decimals, its leading zeros, and a
# decimal comma.
NUMERAL_RULES = (
    (r"^(-?[0-9]+)[.,]0?0?$", r"\1"),
    (r"^0+([0-9]+)$", r"\1"),
    (r"^(-?[0-9]+),([0-9]+)$", r"\1.\2"),
)
_SPACE_RUN = re.compile(f"[{SPACES}]+")
_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
# Unicode's normalisation and case folding change no character after this one.
_LAST_FOLDED_CHARACTER = 0x2FA1D
# A statement lists the gaps for each column, so it leaves out the rare ones, which are unreadable.
_COMMON_GAPS = COMMON_GAPS + COMMON_NUMBER_GAPS
_ANY_MOMENT = frozenset[Moment](["day", "local", "zoned"])

# Gives the code that `predict` would give to each of some cells.
_Coder = Callable[[pl.Series], list[int]]


@dataclass(frozen=True)
class Spellings:
    """The codes of a column's cells, as `Axis` defines them, or `UNREADABLE_CODE`.

    A text's normal form has single plain spaces, lower case for ASCII letters and for those of
    `cases`, and, with `has_numerals`, has been through `NUMERAL_RULES`.

    Attributes:
        levels: The codes of the levels as the model spells them. The next two cover these too.
        exact: The codes of trimmed texts whose normal form does not tell their meaning.
        loose: The codes of normal forms, for the texts that are not in `exact`.
        numbers: The codes of cells that have a number's type, whatever its scale.
        cases: The lower case of the other letters that occur in the levels.
        has_numerals: Whether any level is a number.
        doubtful: The characters that make a text unreadable if it is not listed.
        unseen: The code of any other cell.
    """

    levels: Mapping[str, int]
    exact: Mapping[str, int]
    loose: Mapping[str, int]
    numbers: Mapping[float, int]
    cases: Mapping[str, str]
    has_numerals: bool
    doubtful: str
    unseen: int


def spellings_of(predictor: Predictor, axis: Axis) -> Spellings:
    """Ask `predict`'s own reader for the code of each kind of spelling of the levels and gaps."""
    given_gaps = (predictor.reading and predictor.reading.missing) or ()
    coder = _coder_of(predictor, axis)
    unseen = len(axis.levels) + 1
    words = {NA, *COMMON_GAPS, *given_gaps, *TRUTHS, *axis.levels}
    texts = sorted({text for word in words if "\0" not in word for text in _variants(word)})
    codes = dict(zip(texts, coder(pl.Series(texts))))

    listed = [text for text, code in codes.items() if code != unseen]
    folded_levels = {folded(text) for text in listed if codes[text]}
    cases = _cases_of(folded_levels)
    has_numerals = any(map(NUMERAL.fullmatch, listed))
    exact, loose = _by_normal_form(codes, unseen, cases, has_numerals)

    gap_numbers = predictor.reading.missing_numbers if predictor.reading else []
    spelt = (spelt_number(text) for text in loose if re.search("[0-9]", text))
    numbers = _number_codes([*spelt, *gap_numbers], coder, unseen)
    if not predictor.reading or predictor.reading.missing is None:
        loose |= _rare_gaps(loose, cases)
    return Spellings(
        levels={level: codes[level] for level in axis.levels if level in codes},
        exact=exact,
        loose=loose,
        numbers=numbers,
        cases=cases,
        has_numerals=has_numerals,
        doubtful=_doubtful_characters(folded_levels, cases),
        unseen=unseen,
    )


def _coder_of(predictor: Predictor, axis: Axis) -> _Coder:
    """Return the function that reads cells of the axis's column as `predict` does."""
    rules = predictor.reading
    known = known_levels(predictor.model).get(axis.column, axis.levels)
    dialect = Dialect()
    if rules:
        dialect = Dialect(missing=rules.missing, exact_text=rules.exact_text, decimal=rules.decimal)
    reader = ValueReader(
        dialect, ignore_notice, formats=rules.column_formats if rules else {}, is_trained=True
    )
    name = predictor.model.plan.name_of(axis.column)

    def codes_of(cells: pl.Series) -> list[int]:
        return list(codes_on(axis, as_column(reader.text(cells.alias(name), known))).tolist())

    return codes_of


def _variants(text: str) -> set[str]:
    """Return the text as it is, and changed in each way that a normal form might hide."""
    plain = folded(text)
    variants = {text, plain, text.lower(), text.upper(), text.title(), text.title().swapcase()}
    variants |= {unicodedata.normalize("NFD", text), text.replace(" ", "  ")}
    if NUMERAL.fullmatch(plain):
        variants |= {plain.replace(",", "."), plain.replace(".", ",")}
    if re.fullmatch("-?[0-9]+", plain):
        variants |= {f"{plain}.0", f"{plain},0"}
    if re.fullmatch("[0-9]+", plain):
        variants |= {f"0{plain}", plain.lstrip("0") or "0"}
    return {each.strip(SPACES) for each in variants}


def _by_normal_form(
    codes: Mapping[str, int], unseen: int, cases: Mapping[str, str], has_numerals: bool
) -> tuple[dict[str, int], dict[str, int]]:
    """Return `exact` and `loose`. Texts of one normal form but several meanings are exact."""
    lower = _lowering(cases)
    alike: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for text, code in codes.items():
        form = _SPACE_RUN.sub(" ", text).translate(lower)
        if has_numerals and NUMERAL.fullmatch(form):
            for pattern, replacement in NUMERAL_RULES:
                form = re.sub(pattern, replacement, form)
        alike[form][text] = code

    exact: dict[str, int] = {}
    loose: dict[str, int] = {}
    for form, members in alike.items():
        meanings = set(members.values())
        if len(meanings) > 1:
            exact.update(members)
            loose[form] = UNREADABLE_CODE
        elif meanings != {unseen}:
            loose[form] = meanings.pop()
    return exact, loose


def _rare_gaps(loose: Mapping[str, int], cases: Mapping[str, str]) -> dict[str, int]:
    """Return the normal forms of gaps whose meaning depends on their case, as unreadable ones.

    These are many, such as Excel's errors in each language, so their spellings are not listed.
    """
    spellings = sorted({*NEWER_GAPS, *map(str.upper, NEWER_GAPS)})
    forms = (text.translate(_lowering(cases)) for text in spellings)
    return {form: UNREADABLE_CODE for form in forms if form not in loose}


def _lowering(cases: Mapping[str, str]) -> dict[int, int | str]:
    """Return the table with which `str.translate` gives a normal form its lower case."""
    return {**_ASCII_LOWER, **str.maketrans(dict(cases))}


def _number_codes(numbers: Iterable[float | None], coder: _Coder, unseen: int) -> dict[float, int]:
    """Return the codes by ascending number. A double cannot tell long whole numbers apart."""
    finite = sorted({x for x in numbers if x is not None and math.isfinite(x)})
    if not finite:
        return {}
    codes = dict(zip(finite, coder(pl.Series(finite, dtype=pl.Float64))))
    codes |= {x: UNREADABLE_CODE for x in finite if abs(x) >= EXACT_INTEGERS}
    listed = {x: code for x, code in codes.items() if code != unseen}
    twins = {twin: code for x, code in listed.items() for twin in with_single_twin(x)}
    return dict(sorted((twins | listed).items()))


def with_single_twin(number: float) -> list[float]:
    """Return the number, and what a 32-bit float makes of it if that is spelt the same.

    >>> with_single_twin(0.1), with_single_twin(999.0)
    ([0.1, 0.10000000149011612], [999.0])
    """
    if number.is_integer():
        return [number]
    single = np.float32(number)
    return sorted({number, float(single)}) if float(str(single)) == number else [number]


@cache
def _folds() -> dict[str, str]:
    """Return what becomes of each character that folding changes, but for spaces and A to Z."""
    changed = (
        character
        for character in map(chr, range(_LAST_FOLDED_CHARACTER + 1))
        if character.isspace() or unicodedata.normalize("NFKC", character).casefold() != character
    )
    return {each: folded(each) for each in changed if each not in SPACES + ascii_uppercase}


def _cases_of(folded_levels: Collection[str]) -> dict[str, str]:
    """Return the lower case of each letter beyond ASCII whose lower case is in a level."""
    letters = {letter for level in folded_levels for letter in level if not letter.isascii()}
    return {
        character: fold
        for character, fold in _folds().items()
        if fold in letters and unicodedata.is_normalized("NFKC", character)
    }


def _doubtful_characters(folded_levels: Collection[str], cases: Mapping[str, str]) -> str:
    """Return the characters that folding, composing or reordering could make part of a level."""
    decomposed = unicodedata.normalize("NFD", "\n".join(folded_levels))
    alphabet = set(decomposed)
    doubtful = set()
    for character, fold in _folds().items():
        part = unicodedata.normalize("NFD", fold)
        if character not in cases and alphabet.issuperset(part) and part in decomposed:
            doubtful.add(character)
    for letter in {letter for level in folded_levels for letter in level}:
        doubtful.update(unicodedata.normalize("NFD", letter)[1:])
    for pair in set(pairwise(decomposed)):
        if all(map(unicodedata.combining, pair)):
            doubtful.update(pair)
    return "".join(sorted(doubtful))


def character_class(characters: str) -> str:
    """Return a class in brackets, as regular expressions and SQLite's GLOB both read it.

    The characters ascend, and none is ASCII punctuation. To keep the class short, a range may
    also take in styled copies of letters and digits, such as the mathematical ones.

    >>> character_class("abcx")
    '[a-cx]'
    """
    runs: list[list[str]] = []
    for character in characters:
        if runs and _are_neighbours(runs[-1][-1], character):
            runs[-1].append(character)
        else:
            runs.append([character])
    ranges = (f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)
    return f"[{''.join(ranges)}]"


def _are_neighbours(first: str, second: str) -> bool:
    """Return whether a range of characters may reach from the first to the second."""
    between = map(chr, range(ord(first) + 1, ord(second)))
    return all(map(_is_styled_or_unassigned, between))


def _is_styled_or_unassigned(character: str) -> bool:
    """Return whether the character is a styled copy of another, or an unused high code point."""
    is_styled = unicodedata.decomposition(character).startswith(("<font>", "<circle>"))
    return is_styled or (unicodedata.category(character) == "Cn" and character > "\uffff")


@dataclass(frozen=True)
class NumberFormat:
    """How `predict` reads the cells of a column of numbers or dates.

    Attributes:
        is_date: Whether they are dates, which count as days since 1970.
        gaps: Texts that mean a gap, in any ASCII case.
        has_decimal_comma: Whether a point in a text may stand between thousands.
        reads_booleans: Whether a boolean counts as 1 or 0.
        reads_yes_and_no: Whether those words do too.
        moments: The forms of a date that are on training's clock.
        reads_utc_midnight: Whether a zoned moment is read if it is a whole day in UTC, even though
            others are not.
    """

    is_date: bool
    gaps: tuple[str, ...]
    has_decimal_comma: bool
    reads_booleans: bool
    reads_yes_and_no: bool
    moments: frozenset[Moment]
    reads_utc_midnight: bool


def number_format(predictor: Predictor, name: str) -> NumberFormat:
    """Return how `predict` reads the column of numbers or dates that has this name."""
    rules = predictor.reading
    is_date = name in predictor.dates
    column_format = rules.column_formats.get(name, ColumnFormat()) if rules else ColumnFormat()
    given_gaps = [text.lower() for text in (rules and rules.missing) or ()]
    zero_dates = COMMON_ZERO_DATES if is_date else ()
    decimal_mark = column_format.decimal or (rules and rules.decimal)
    return NumberFormat(
        is_date=is_date,
        gaps=tuple(dict.fromkeys([*_COMMON_GAPS, *zero_dates, *given_gaps])),
        has_decimal_comma=decimal_mark == ",",
        reads_booleans=column_format.is_flag or not (rules and rules.fixed),
        reads_yes_and_no=column_format.is_flag,
        moments=_readable_moments(column_format.moments),
        reads_utc_midnight=column_format.moments == ("day",),
    )


def _readable_moments(trained: tuple[Moment, ...]) -> frozenset[Moment]:
    """Return the forms of a date that are on training's clock, given those that training had.

    A zone on one side only leaves the clock unknown. An older model has no record of its forms.
    """
    if not trained:
        return _ANY_MOMENT
    return frozenset(trained) if "zoned" in trained else _ANY_MOMENT - {"zoned"}


def gap_numbers(predictor: Predictor) -> list[float]:
    """Return the numbers that training was told mean a gap."""
    given = predictor.reading.missing_numbers if predictor.reading else ()
    return [twin for gap in given for twin in with_single_twin(gap)]
