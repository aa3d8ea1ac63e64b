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


def kinds_in(kinds: tuple[str, ...]) -> set[str]:
    """This and `_every_column` spare a loop over a sparse matrix's many columns."""
    return set(kinds[:1] if kinds and kinds.count(kinds[0]) == len(kinds) else kinds)


@lru_cache(maxsize=1)
def _every_column(count: int) -> Columns:
    return tuple(range(count))


def columns_of(kinds: tuple[str, ...], wanted: Iterable[str]) -> Columns:
    present = kinds_in(kinds)
    chosen = present.intersection(wanted)
    if chosen == present:
        return _every_column(len(kinds))
    return tuple(column for column, kind in enumerate(kinds) if kind in chosen) if chosen else ()


def plan_naive(kinds: tuple[str, ...], sample: DrawSample, without: Columns = ()) -> list[Factor]:
    """One factor for each kind that occurs, leaving out the columns that others model."""
    if taken := set(without):
        kinds = tuple(IGNORE if column in taken else kind for column, kind in enumerate(kinds))
    present = kinds_in(kinds)
    plans = (FAMILIES[k].plan(columns_of(kinds, [k]), sample) for k in FAMILIES if k in present)
    return [factor for factors in plans for factor in factors]
