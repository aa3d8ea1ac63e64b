"""Numbers as people write them: with thousands separators, units and either decimal mark."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from minrisk.data.reading.dialect import DecimalMark
from minrisk.data.reading.values.units import split_units
from minrisk.data.tables.frames import EXACT_INTEGERS

_CURRENCIES = "USD|EUR|GBP|CHF"
_UNIT = rf"[\p{{Sc}}%]|{_CURRENCIES}"
_UNITS = rf"^([(+\u2212\u2013-]?)\s*(?:{_UNIT})\s*|\s*(?:{_UNIT})\s*([)-]?)$"
# Either 1234 or a little over 1.
THOUSANDS_OR_NOT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_CODE = r"^\s*(?:0\d+|9\d{18}|\d{20,})\s*$"
_LONG = r"^\s*-?[0-9]{16,}\s*$"
_CODED_SHARE = 0.05
LIKE_A_CODE = rf"{_CODE}|^[0-9]+[Ee][0-9]+$"
_DIGITS = (
    r"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}})"
    r"(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?$"
).replace(r"\d", "[0-9]")  # which compiles several times faster


def parse(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Numbers with this decimal mark, and any other sign between thousands. Null for the rest.

    >>> parse(pl.Series(["1.234,5 €", "(7)", "12%", "1.5"]), ",").to_list()
    [1234.5, -7.0, 12.0, None]
    """
    group = r"[,\s'\u2019]" if mark == "." else r"[.\s'\u2019]"
    cell = pl.first().str.normalize("NFKC").str.strip_chars().str.replace_all(_UNITS, "$1$2")
    cell = cell.str.replace("^[\u2212\u2013]", "-").str.replace(r"^([+-])\s+", "$1")
    cell = cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # an accountant's negatives
    pattern = _DIGITS.format(group=group, mark=f"[{mark}]") + r"|(?i)^[+-]?inf(?:inity)?$"
    digits = pl.first().str.replace_all(group, "").str.replace(mark, ".", literal=True)
    number = pl.when(pl.first().str.contains(pattern)).then(digits.cast(pl.Float64, strict=False))
    return text.to_frame().select(cell).select(number).to_series().alias(text.name)


def mixed_units(text: pl.Series) -> list[str]:
    """A cell for each unit, if there are several. A bare number is in any currency, but no percent.

    >>> mixed_units(pl.Series(["5%", "0", "0.07"])), mixed_units(pl.Series(["$5", "7"]))
    (['5%', '0.07'], [])
    """
    if not text.str.contains(_UNIT).any():
        return []
    text = text.filter(text.str.contains("[1-9]"))
    units = text.str.extract(f"({_UNIT})")
    counted = units.is_not_null() | (units == "%").any()
    examples = text.filter(units.is_first_distinct() & counted)
    return examples.to_list() if len(examples) > 1 else []


def are_codes(text: pl.Series) -> bool:
    """Whether digits are names: with a leading zero, too long, or like 2e11 among whole numbers."""
    if not text.str.contains(LIKE_A_CODE).any():
        return False
    if text.str.contains(_CODE).any():
        return True
    distinct = text.drop_nulls().unique()
    are_many = distinct.str.contains(LIKE_A_CODE).sum() > _CODED_SHARE * len(distinct)
    return are_many and not distinct.str.contains(r"[0-9][.,]|[Ee][+-]").any()


def plain_numbers(text: pl.Series, mark: DecimalMark | None) -> pl.Series | None:
    """The numbers by a quick cast, or None unless every cell is only digits and the mark."""
    if mark == ",":
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    for dtype in pl.Int64, pl.Float64:
        if text.head(20).cast(dtype, strict=False).count() == text.head(20).count():
            numbers = text.cast(dtype, strict=False)
            if numbers.count() == text.count():
                return numbers
    return None


def whole_numbers(text: pl.Series, values: pl.Series) -> pl.Series:
    """Return the values as integers, with every digit, if each was written as a plain one."""
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.count() == values.count() > 0 else values


def would_lose_digits(text: pl.Series) -> bool:
    """Whether whole numbers too long for a float stand beside numbers that need one."""
    if not text.str.contains(_LONG).any():
        return False
    integers = text.str.strip_chars().cast(pl.Int64, strict=False)
    numbers = parse(text, ".").fill_null(parse(text, ","))
    are_long = (numbers.abs() >= EXACT_INTEGERS).sum() * 2 > numbers.count()
    return are_long and numbers.count() > integers.count()


class MarkEvidence(NamedTuple):
    """The mark that most unambiguous numbers use, and how many different ones do.

    `unclear` is a cell whose point could mark decimals or thousands.
    """

    mark: DecimalMark | None
    votes: int
    unclear: str | None


def mark_of(cells: pl.DataFrame) -> MarkEvidence:
    texts = [column for column in cells if column.dtype == pl.String][:500]
    text = pl.concat([pl.Series([], dtype=pl.String), *texts])
    text = text.filter(text.str.contains(r"^\D{0,5}[.,\d]*[.,]\d")).unique(maintain_order=True)
    if text.str.contains("[^ -@]").any():
        text = split_units(text)[0].fill_null(text)
    point = text.str.contains(r"^-?[0-9]+\.[0-9]+$")
    if point.all():  # as in most files, and far faster than parsing
        comma = text.str.contains(THOUSANDS_OR_NOT)
    else:
        point, comma = (parse(text, mark).is_not_null() for mark in (".", ","))
    by_point, by_comma = (point & ~comma).sum(), (comma & ~point).sum()
    mark: DecimalMark | None = "." if by_point > by_comma else "," if by_comma > by_point else None
    unclear = text.filter(point & comma & text.str.contains(".", literal=True))
    return MarkEvidence(mark, int(max(by_point, by_comma)), next(iter(unclear), None))


def numbers_among(texts: Collection[str], mark: DecimalMark | None) -> list[float]:
    """Those that are numbers by the mark, or else by the point."""
    given = pl.Series(list(texts), dtype=pl.String)
    return parse(given, mark or ".").fill_null(parse(given, ".")).drop_nulls().to_list()


_SIGN = r"(\p{Sc}|USD|EUR|GBP|CHF)"
_NAMES = {
    "$": "usd cad aud nzd sgd hkd twd mxn ars clp cop brl dollar peso",
    "€": "eur euro",
    "£": "gbp pound",
    "¥": "jpy cny rmb yen yuan 円 元",
    "₹": "inr rs",
    "₩": "krw 원",
    "₽": "rub",
    "₺": "try",
}
_SIGN_OF_NAME = {name: sign for sign, names in _NAMES.items() for name in names.split()}


def currency_of(unit: str) -> str:
    """Return one spelling for a currency's sign, code or name.

    >>> [currency_of(unit) for unit in ("EUR", "€", "us$", "kr")]
    ['€', '€', '$', 'kr']
    """
    return "$" if unit.endswith("$") else _SIGN_OF_NAME.get(unit.lower(), unit.lower())


def currencies_in(text: pl.Series) -> pl.Series:
    """Return each cell's currency, or null where it has no sign."""
    signs = text.str.extract(_SIGN).str.normalize("NFKC")
    return signs.replace({sign: currency_of(sign) for sign in signs.drop_nulls().unique()})


def foreign_cell(text: pl.Series, usual: Collection[str]) -> str | None:
    """Return a cell in another currency than the usual ones, if most cells are in one.

    >>> foreign_cell(pl.Series(["¥900", "¥80", "5 EUR"]), ["€"])
    '¥900'
    """
    found = currencies_in(text)
    foreign = text.filter(found.is_not_null() & ~found.is_in(list(usual)))
    return str(foreign[0]) if 2 * len(foreign) > text.count() else None
