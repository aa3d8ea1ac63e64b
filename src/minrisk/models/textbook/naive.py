"""Naive Bayes: every column is independent of the others, given the class."""

from collections.abc import Iterable
from functools import lru_cache

from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.table import Columns
from minrisk.models.factor import DrawSample, Factor
from minrisk.models.textbook.categorical import Categorical
from minrisk.models.textbook.count_families import Bernoulli, Multinomial, Poisson
from minrisk.models.textbook.kernel_density import KernelDensity
from minrisk.models.textbook.normal import Gaussian
from minrisk.models.textbook.text import Text

_ALL = Gaussian, Categorical, Bernoulli, Poisson, Multinomial, KernelDensity, Text
FAMILIES: dict[str, type[Factor]] = {str(each.__struct_config__.tag): each for each in _ALL}
"""The family that models each kind of column."""


def kinds_in(kinds: tuple[str, ...]) -> set[str]:
    """Return the distinct kinds. This is quick for a sparse matrix's many columns of one kind."""
    if kinds and kinds.count(kinds[0]) == len(kinds):
        return {kinds[0]}
    return set(kinds)


@lru_cache(maxsize=1)
def _every_column(count: int) -> Columns:
    """Return the positions of `count` columns. The cache spares a wide matrix a loop."""
    return tuple(range(count))


def columns_of(kinds: tuple[str, ...], wanted: Iterable[str]) -> Columns:
    """Return the positions of the columns whose kind is among those `wanted`."""
    present = kinds_in(kinds)
    chosen = present.intersection(wanted)
    if chosen == present:
        return _every_column(len(kinds))
    return tuple(column for column, kind in enumerate(kinds) if kind in chosen) if chosen else ()


def plan_naive(kinds: tuple[str, ...], sample: DrawSample, without: Columns = ()) -> list[Factor]:
    """Return the factors for each kind that occurs, `without` the columns that others model."""
    if taken := set(without):
        kinds = tuple(IGNORE if column in taken else kind for column, kind in enumerate(kinds))
    present = kinds_in(kinds)
    factors: list[Factor] = []
    for kind, family in FAMILIES.items():
        if kind in present:
            factors += family.plan(columns_of(kinds, [kind]), sample)
    return factors
