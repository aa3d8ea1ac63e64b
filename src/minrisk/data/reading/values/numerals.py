"""Read numbers as people write them: with thousands separators, currencies and either mark."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal
from minrisk.data.reading.dialect import DecimalMark, Dialect
from minrisk.data.reading.values.units import split_units
from minrisk.data.tables.frames import EXACT_INTEGERS

THOUSANDS_OR_NOT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
"""A cell such as 1.234, which is either 1234 or a little over 1."""

_CURRENCY = r"\p{Sc}|USD|EUR|GBP|CHF"
_SYMBOL = rf"%|{_CURRENCY}"
# A symbol before or after a number, and in a group any sign or bracket outside it.
_OUTER_SYMBOL = rf"^([(+\u2212\u2013-]?)\s*(?:{_SYMBOL})\s*|\s*(?:{_SYMBOL})\s*([)-]?)$"
# A number, whose digits may be grouped by threes or in the Indian way. [0-9] compiles several
# times faster than \d.
_NUMBER = (
    r"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}})"
    r"(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?$"
).replace(r"\d", "[0-9]")
_INFINITY = r"(?i)^[+-]?inf(?:inity)?$"

# Digits with a leading zero, or too many for an integer, are surely a code. 2e11 may be one.
_SURE_CODE = r"^\s*(?:0\d+|9\d{18}|\d{20,})\s*$"
_POSSIBLE_CODE = rf"{_SURE_CODE}|^[0-9]+[Ee][0-9]+$"
# Whole numbers are codes if over this share of the different ones look like 2e11.
_CODED_SHARE = 0.05
_TOO_LONG_FOR_A_FLOAT = r"^\s*-?[0-9]{16,}\s*$"
# A cast is tried on this many cells before it is tried on all.
_TRIED_CELLS = 20
_PROBED_COLUMNS = 500

_CURRENCY_NAMES = {
    "$": "usd cad aud nzd sgd hkd twd mxn ars clp cop brl dollar peso",
    "€": "eur euro",
    "£": "gbp pound",
    "¥": "jpy cny rmb yen yuan 円 元",
    "₹": "inr rs",
    "₩": "krw 원",
    "₽": "rub",
    "₺": "try",
}
_SIGN_OF_NAME = {name: sign for sign, names in _CURRENCY_NAMES.items() for name in names.split()}


def parse(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Return the numbers that have this decimal mark, and null for any other cell.

    >>> parse(pl.Series(["1.234,5 €", "(7)", "12%", "1.5"]), ",").to_list()
    [1234.5, -7.0, 12.0, None]
    """
    cell = pl.first().str.normalize("NFKC").str.strip_chars()
    cell = cell.str.replace_all(_OUTER_SYMBOL, "$1$2")
    cell = cell.str.replace("^[\u2212\u2013]", "-")
    cell = cell.str.replace(r"^([+-])\s+", "$1")
    cell = cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # an accountant's negatives

    thousands_sign = r"[,\s'\u2019]" if mark == "." else r"[.\s'\u2019]"
    pattern = _NUMBER.format(group=thousands_sign, mark=f"[{mark}]") + "|" + _INFINITY
    digits = pl.first().str.replace_all(thousands_sign, "").str.replace(mark, ".", literal=True)
    number = pl.when(pl.first().str.contains(pattern)).then(digits.cast(pl.Float64, strict=False))
    return text.to_frame().select(cell).select(number).to_series().alias(text.name)


def parse_by_any_mark(text: pl.Series) -> pl.Series:
    """Return each number by the decimal point, or else by the comma."""
    return parse(text, ".").fill_null(parse(text, ","))


def plain_numbers(text: pl.Series, mark: DecimalMark | None) -> pl.Series | None:
    """Return the numbers by a quick cast, or None unless every cell is only digits and the mark."""
    if mark == ",":
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    start = text.head(_TRIED_CELLS)
    for dtype in pl.Int64, pl.Float64:
        if start.cast(dtype, strict=False).count() == start.count():
            numbers = text.cast(dtype, strict=False)
            if numbers.count() == text.count():
                return numbers
    return None


def whole_numbers(text: pl.Series, values: pl.Series) -> pl.Series:
    """Return the values as integers, with every digit, if each was written as a plain one."""
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.count() == values.count() > 0 else values


def are_whole(floats: pl.Series) -> bool:
    """Return whether all floats are whole, and within the 15 digits that a spreadsheet keeps."""
    return bool(((floats == floats.floor()) & (floats.abs() < 1e15)).all())


def numbers_among(texts: Collection[str], mark: DecimalMark | None) -> list[float]:
    """Return the texts that are numbers by the mark, or else by the point."""
    given = pl.Series(list(texts), dtype=pl.String)
    return parse(given, mark or ".").fill_null(parse(given, ".")).drop_nulls().to_list()


def without_given_gaps(cells: pl.Series, dialect: Dialect) -> pl.Series:
    """Return the cells with null for each number, such as -999, that the user calls a gap."""
    if not dialect.missing or not cells.dtype.is_numeric():
        return cells
    dtype = pl.Float32 if cells.dtype == pl.Float32 else pl.Float64
    gaps = pl.Series(numbers_among(dialect.missing, dialect.decimal), dtype=dtype)
    is_gap = cells.cast(dtype).is_in(gaps.implode()).fill_null(False)
    return cells.set(is_gap, None)


def are_codes(text: pl.Series) -> bool:
    """Return whether digits are names: with a leading zero, too long, or like 2e11 among others."""
    if not text.str.contains(_POSSIBLE_CODE).any():
        return False
    if text.str.contains(_SURE_CODE).any():
        return True
    distinct = text.drop_nulls().unique()
    are_many = distinct.str.contains(_POSSIBLE_CODE).sum() > _CODED_SHARE * len(distinct)
    has_fractions = distinct.str.contains(r"[0-9][.,]|[Ee][+-]").any()
    return are_many and not has_fractions


def would_lose_digits(text: pl.Series) -> bool:
    """Return whether whole numbers too long for a float stand beside numbers that need one."""
    if not text.str.contains(_TOO_LONG_FOR_A_FLOAT).any():
        return False
    integers = text.str.strip_chars().cast(pl.Int64, strict=False)
    numbers = parse_by_any_mark(text)
    most_are_long = (numbers.abs() >= EXACT_INTEGERS).sum() > numbers.count() / 2
    return most_are_long and numbers.count() > integers.count()


class MarkEvidence(NamedTuple):
    """What a file's cells show of its decimal mark.

    Attributes:
        mark: The mark that most unambiguous numbers have.
        votes: How many different numbers have it.
        unclear: A cell whose point could mark decimals or thousands.
    """

    mark: DecimalMark | None
    votes: int
    unclear: str | None


def mark_evidence(cells: pl.DataFrame) -> MarkEvidence:
    """Return what the columns of text show of their decimal mark."""
    columns = [column for column in cells if column.dtype == pl.String][:_PROBED_COLUMNS]
    text = pl.concat([pl.Series([], dtype=pl.String), *columns])
    text = text.filter(text.str.contains(r"^\D{0,5}[.,\d]*[.,]\d")).unique(maintain_order=True)
    if text.str.contains("[^ -@]").any():
        without_units, _ = split_units(text)
        text = without_units.fill_null(text)

    fits_point = text.str.contains(r"^-?[0-9]+\.[0-9]+$")
    if fits_point.all():  # as in most files, and far faster than parsing
        fits_comma = text.str.contains(THOUSANDS_OR_NOT)
    else:
        fits_point = parse(text, ".").is_not_null()
        fits_comma = parse(text, ",").is_not_null()
    point_votes = int((fits_point & ~fits_comma).sum())
    comma_votes = int((fits_comma & ~fits_point).sum())

    mark: DecimalMark | None = None
    if point_votes != comma_votes:
        mark = "." if point_votes > comma_votes else ","
    unclear = text.filter(fits_point & fits_comma & text.str.contains(".", literal=True))
    return MarkEvidence(
        mark=mark, votes=max(point_votes, comma_votes), unclear=next(iter(unclear), None)
    )


class UnclearMarkError(MinriskError):
    """The error for a number such as `1,200`, which can be read in two ways."""


def unclear_mark(place: str, cell: str) -> MinriskError:
    """Return the error for a cell whose sign could mark decimals or thousands."""
    return refusal(
        "{place} holds {cell!r}, whose {sign} could mark decimals or thousands. Say which sign "
        "marks decimals: {--decimal ,} or {--decimal .}",
        UnclearMarkError,
        place=place,
        cell=cell,
        sign="comma" if "," in cell else "point",
    )


def has_percents(cells: pl.Series) -> bool:
    """Return whether any cell is text with a percent sign."""
    return cells.dtype == pl.String and bool(cells.str.contains("%", literal=True).any())


def mixed_units(text: pl.Series) -> list[str]:
    """Return a cell for each currency or percent sign, if there are several.

    A bare number may be in any currency, but is not a percentage.

    >>> mixed_units(pl.Series(["5%", "0", "0.07"])), mixed_units(pl.Series(["$5", "7"]))
    (['5%', '0.07'], [])
    """
    if not text.str.contains(_SYMBOL).any():
        return []
    nonzero = text.filter(text.str.contains("[1-9]"))
    symbols = nonzero.str.extract(f"({_SYMBOL})")
    counts_as_unit = symbols.is_not_null() | (symbols == "%").any()
    examples = nonzero.filter(symbols.is_first_distinct() & counts_as_unit)
    return examples.to_list() if len(examples) > 1 else []


def currency_of(unit: str) -> str:
    """Return one spelling for a currency's sign, code or name.

    >>> [currency_of(unit) for unit in ("EUR", "€", "us$", "kr")]
    ['€', '€', '$', 'kr']
    """
    return "$" if unit.endswith("$") else _SIGN_OF_NAME.get(unit.lower(), unit.lower())


def currencies_in(text: pl.Series) -> pl.Series:
    """Return each cell's currency, or null where it has no sign."""
    signs = text.str.extract(f"({_CURRENCY})").str.normalize("NFKC")
    return signs.replace({sign: currency_of(sign) for sign in signs.drop_nulls().unique()})


def foreign_cell(text: pl.Series, usual: Collection[str]) -> str | None:
    """Return a cell in another currency than the usual ones, if most cells are in one.

    >>> foreign_cell(pl.Series(["¥900", "¥80", "5 EUR"]), ["€"])
    '¥900'
    """
    found = currencies_in(text)
    foreign = text.filter(found.is_not_null() & ~found.is_in(list(usual)))
    return str(foreign[0]) if len(foreign) > text.count() / 2 else None
