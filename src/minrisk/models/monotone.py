"""Columns with which the second class's probability may move only one way."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.data.reading.column_kinds import in_plain_words
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.plans import Direction, Recipe

_SIGNS = {"up": 1, "down": -1}
_NUMERIC_KINDS = "gaussian", "kernel", "poisson", "bernoulli"


def as_monotone(given: Any, *, flipped: bool = False) -> tuple[tuple[str | int, Direction], ...]:
    """Return a user's mapping of columns to directions, as a `Recipe` holds it.

    A recipe speaks of the second class. The mapping is `flipped` if it speaks of the first.
    """
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(d in list(_SIGNS) for d in given.values()):
        raise refusal("{--monotone} is {given!r}. Give each column up or down.", given=given)
    pairs = []
    for name, direction in given.items():
        key = int(name) if isinstance(name, numbers.Integral) else str(name)
        rises = direction == ("down" if flipped else "up")
        pairs.append((key, rises))
    return tuple((key, "up" if rises else "down") for key, rises in sorted(pairs, key=str))


def signs_of(recipe: Recipe, table: Table, kinds: tuple[str, ...]) -> dict[int, int]:
    """Return 1 (up) or -1 (down) for each monotone column, by the column's position."""
    signs: dict[int, int] = {}
    keys = table.names or range(table.n_columns)
    for key, direction in recipe.monotone:
        if key not in keys and key not in range(table.n_columns):
            raise MinriskError(
                f"There is no column {quote(key)} to be monotone. {suggest(key, keys)}"
            )
        column = key if isinstance(key, int) else list(keys).index(key)
        if kinds[column] not in _NUMERIC_KINDS or isinstance(table.cells, Sparse):
            raise refusal(
                "Only a number in a dense table has a direction, and {column} is read as: {kind}. "
                "Leave it out of {--monotone}, or if it holds numbers, give {--kind gaussian}.",
                column=keys[column],
                kind=in_plain_words(kinds[column]),
            )
        if signs.setdefault(column, _SIGNS[direction]) != _SIGNS[direction]:
            raise MinriskError(f"Column {quote(keys[column])} is to go both up and down. Keep one.")
    return signs


def made_monotone(values: Floats, weights: Floats, sign: int) -> Floats:
    """Return the values of a number's codes, made monotone by weighted isotonic regression.

    The first value is a gap's, and stays as it is.
    """
    from scipy.optimize import isotonic_regression  # slow to import

    positive_weights = weights[1:] + 1e-9 * weights.sum() + 1e-100  # SciPy refuses a weight of 0
    fitted = isotonic_regression(values[1:], weights=positive_weights, increasing=sign > 0).x
    return np.append(values[0], fitted)
