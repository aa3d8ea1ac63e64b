"""Currency signs beside numbers. The signs are dropped, so new rows must have training's."""

from collections.abc import Collection

import polars as pl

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
