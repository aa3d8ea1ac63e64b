"""Parse and check an *amount*: a number, or a formula such as `0.6*amount + 40`.

A formula is a sum of products of numbers and columns. It is parsed, and never run as code.
"""

import math
import numbers
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TypeAlias

from minrisk.base.errors import MinriskError, quote

Amount: TypeAlias = float | str
"""A number, or the text of a formula that names columns."""

Product: TypeAlias = tuple[str, ...]
"""The columns that are multiplied, in sorted order. The empty product is 1."""

# One factor of a formula, which is a number or a column, and the operator that follows it.
_FACTOR = re.compile(
    r"""\s*(?P<sign>[+-]?)\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
        | (?P<quoted>"(?:[^"]|"")+"|'(?:[^']|'')+')
        | (?P<bare>[^\W\d][\w.]*(?:\ \w[\w.]*)*)
    )\s*(?P<next>[*/+-]|\Z)""",
    re.VERBOSE,
)


def as_amount(given: object, subject: str) -> Amount:
    """Return the checked amount, as a float unless it names a column. An error names `subject`.

    >>> as_amount("2 * 3 - 1", ""), as_amount("0.6*amount + 40", "")
    (5.0, '0.6*amount + 40')
    """
    if isinstance(given, str):
        products = products_of(given)
        if not products:
            raise MinriskError(
                f"{subject} is {quote(given)}. Give a finite number, a column, or a sum of "
                'products such as 0.6*amount + 12*"Monthly Charges", with a point for decimals '
                "and no brackets. Only a number can divide."
            )
        names_a_column = any(products)
        return given.strip() if names_a_column else products[()]
    if not isinstance(given, numbers.Real | Decimal) or not math.isfinite(given):
        raise MinriskError(f"{subject} is {quote(given)}. Give a finite number, or a column.")
    return float(given)


def distinct_products(table: Sequence[Sequence[Amount]]) -> list[Product]:
    """Return the products of columns in a cost matrix, in the order in which `Prices` has them."""
    amounts = (amount for row in table for amount in row)
    products = (product for amount in amounts for product in products_of(amount))
    return list(dict.fromkeys(products))


@lru_cache(maxsize=256)
def products_of(amount: Amount) -> dict[Product, float]:
    """Return the coefficient of each product in an amount, or nothing if it cannot be parsed.

    >>> products_of('12*"Monthly Charges" - rate*loan/2 + 40')
    {('Monthly Charges',): 12.0, ('loan', 'rate'): -0.5, (): 40.0}
    """
    if not isinstance(amount, str):
        return {(): amount}
    coefficients: dict[Product, float] = {}
    columns: list[str] = []
    coefficient = 1.0
    position = 0
    operator = "+"
    while operator:
        factor = _FACTOR.match(amount, position)
        if not factor:
            return {}
        if operator in ("+", "-"):
            coefficient = -1.0 if operator == "-" else 1.0
            columns = []
        number = float(factor["sign"] + (factor["number"] or "1"))
        if operator != "/":
            coefficient *= number
        elif factor["number"] and number:
            coefficient /= number
        else:
            return {}
        if factor["quoted"]:
            columns.append(_unquoted(factor["quoted"]))
        elif factor["bare"]:
            columns.append(factor["bare"])
        position = factor.end()
        operator = factor["next"]
        if operator not in ("*", "/"):
            finished = tuple(sorted(columns))
            coefficients[finished] = coefficients.get(finished, 0.0) + coefficient
    return coefficients if all(map(math.isfinite, coefficients.values())) else {}


def columns_in(*amounts: Amount | None) -> dict[str, list[str]]:
    """Return the columns of each amount that is a formula."""
    return {
        formula: [name for columns in products_of(formula) for name in columns]
        for formula in amounts
        if isinstance(formula, str)
    }


def _unquoted(name: str) -> str:
    """Return a name without its quotes. Inside them, a doubled quote stands for one."""
    mark = name[0]
    return name[1:-1].replace(2 * mark, mark)
