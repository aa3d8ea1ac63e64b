"""Names of columns, as a Python caller gives them."""

import numbers
from collections.abc import Sequence

from minrisk.base.errors import MinriskError


def name_given(column: object) -> str:
    if not isinstance(column, str | numbers.Integral):
        raise MinriskError(
            f"A {type(column).__name__} names no column. Give the name of one in the data."
        )
    return str(column)


def names_given(given: str | Sequence[str] | None) -> list[str]:
    return list(
        map(name_given, [given] if isinstance(given, str | int) else () if given is None else given)
    )
