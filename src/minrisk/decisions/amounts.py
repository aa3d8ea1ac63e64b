"""An amount: a number, a column, or a sum of products of those. It is parsed, and never run."""

import math
import numbers
import re
from decimal import Decimal
from functools import lru_cache

from minrisk.errors import MinriskError, quote

Amount = float | str
Product = tuple[str, ...]
"""The columns that are multiplied, in sorted order. With none, it is 1."""

_FACTOR = re.compile(
    r"""\s*(?P<sign>[+-]?)\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
        | (?P<quoted>"(?:[^"]|"")+"|'(?:[^']|'')+')
        | (?P<bare>[^\W\d][\w.]*(?:\ \w[\w.]*)*)
    )\s*(?P<next>[*/+-]|\Z)""",
    re.VERBOSE,
)


def as_amount(given: object, subject: str) -> Amount:
    """A float, unless it names a column.

    >>> as_amount("2 * 3 - 1", ""), as_amount("0.6*amount + 40", "")
    (5.0, '0.6*amount + 40')
    """
    if isinstance(given, str):
        if not (products := products_of(given)):
            raise MinriskError(
                f"{subject} is {quote(given)}. Give a finite number, a column, or a sum of "
                'products such as 0.6*amount + 12*"Monthly Charges", with a point for decimals '
                "and no brackets. Only a number can divide."
            )
        return given.strip() if any(products) else products[()]
    if not isinstance(given, numbers.Real | Decimal) or not math.isfinite(given):
        raise MinriskError(f"{subject} is {quote(given)}. Give a finite number, or a column.")
    return float(given)


@lru_cache(maxsize=256)
def products_of(amount: Amount) -> dict[Product, float]:
    """Each product's factor; nothing for a text that is no amount.

    >>> products_of('12*"Monthly Charges" - rate*loan/2 + 40')
    {('Monthly Charges',): 12.0, ('loan', 'rate'): -0.5, (): 40.0}
    """
    if not isinstance(amount, str):
        return {(): amount}
    products: dict[Product, float] = {}
    position, operator, factor, columns = 0, "+", 1.0, list[str]()
    while operator:
        if not (found := _FACTOR.match(amount, position)):
            return {}
        if operator in "+-":
            factor, columns = float(f"{operator}1"), []
        number = float(found["sign"] + (found["number"] or "1"))
        if operator == "/" and not (found["number"] and number):
            return {}
        factor = factor / number if operator == "/" else factor * number
        if text := found["quoted"]:
            columns.append(text[1:-1].replace(2 * text[0], text[0]))
        columns += filter(None, [found["bare"]])
        position, operator = found.end(), found["next"]
        if operator not in ("*", "/"):
            product = tuple(sorted(columns))
            products[product] = products.get(product, 0.0) + factor
    return products if all(map(math.isfinite, products.values())) else {}


def columns_in(*amounts: Amount | None) -> dict[str, list[str]]:
    """For each amount that names columns, those."""
    texts = (each for each in amounts if isinstance(each, str))
    return {text: [name for product in products_of(text) for name in product] for text in texts}
