"""Find the values that only one or two people had, and keep them out of counts and descriptions.

A person is a row. Copies of a row are one person, and so are the rows of a small group.
`private_plan` does the same for a plan, and docs/privacy.md says what this guarantees.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, count_distinct
from minrisk.data.kernels.hashes import scramble
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import ColumnProfile, describe_levels, describe_range
from minrisk.data.tables.columns import codes_of, words_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE, RARE, exempt_values
from minrisk.data.tables.sample import MOSTLY_DISTINCT, columns_by_name, hash_contents
from minrisk.data.tables.table import Columns, Sparse, Strings, Table, holds_dates
from minrisk.data.tables.tokens import hash_token, is_hashed
from minrisk.models.factor import Factor
from minrisk.models.model import Model
from minrisk.models.plans import Plan
from minrisk.models.summaries.counts import LevelCounts, PairCounts
from minrisk.models.summaries.moments import CoMoments, Moments
from minrisk.models.summaries.summary import Statistic, Summary
from minrisk.models.textbook.categorical import Categorical
from minrisk.models.textbook.text import Text
from minrisk.models.textbook.tree import Tree
from minrisk.models.transforms.blurring import LEAST_DAYS, coarse_step, rounded_outward

# The hash that fills a tally's places for which there is no person.
_NOBODY = np.iinfo(np.uint64).max
# A group of more rows than this is a place, such as a shop, and not a person.
_LARGEST_PERSON = 50
# A row's number has its position in its part in so many bits, and the part's number above them.
_ROW_BITS = 40


@dataclass(frozen=True, eq=False)
class Tally:
    """Values, and the lowest hashes of their distinct people, with shape [3, values].

    The lowest of the whole are among the lowest of its parts, so tallies merge exactly.
    """

    values: tuple[str, ...]
    lowest: Array

    @classmethod
    def of(cls, values: tuple[str, ...], codes: Integers, people: Array) -> "Tally":
        """Tally occurrences: `people[i]` had `values[codes[i]]`."""
        lowest = np.full((MIN_ROWS_PER_VALUE, len(values)), _NOBODY, np.uint64)
        for rank in lowest:
            np.minimum.at(rank, codes, people)
            people = np.where(people == rank[codes], _NOBODY, people)
        return cls(values, lowest)

    def merge(self, other: "Tally") -> "Tally":
        """Return the tally of both sets of rows."""
        places: dict[str, int] = {}
        codes = [places.setdefault(value, len(places)) for value in self.values + other.values]
        people = np.hstack([self.lowest, other.lowest]).ravel()
        return Tally.of(
            tuple(places), np.tile(np.array(codes, np.int64), MIN_ROWS_PER_VALUE), people
        )

    @property
    def present(self) -> set[str]:
        """Return the values that anyone had."""
        return set(compress(self.values, (self.lowest[0] != _NOBODY).tolist()))

    @property
    def common(self) -> set[str]:
        """Return the values that at least three people had."""
        return set(compress(self.values, (self.lowest[-1] != _NOBODY).tolist()))


ColumnTallies = Mapping[int, Tally]
"""For some columns, the tally of their levels or their words."""


def merge_tallies(first: ColumnTallies, second: ColumnTallies) -> ColumnTallies:
    """Return the tallies of both sets of rows, which have the same columns."""
    return {column: tally.merge(second[column]) for column, tally in first.items()}


@dataclass(frozen=True, eq=False)
class People:
    """Says whose each row is.

    Attributes:
        features: The columns by which rows are told apart.
        id_column: The feature that names the groups. Its values are counted by distinct rows, as
            each has only one group.
        part: The number of the stream's part that these rows are.
    """

    table: Table
    labels: Labels
    features: Columns
    id_column: int | None = None
    part: int = 0

    @cached_property
    def _row_hashes(self) -> Array:
        """Return a hash of each row's cells, label, group and time."""
        hashes = hash_contents(
            self.table, self.labels, columns_by_name(self.table, self.features), 0
        )[1]
        if (times := self.labels.times) is None:
            return hashes
        return np.asarray(scramble(hashes + np.asarray(times, np.float64).view(np.uint64)))

    @cached_property
    def _person_of_row(self) -> Array:
        """Return a number for each row, which is equal for the rows of one person."""
        people = self._row_hashes
        count = self.table.n_rows
        # Where equal rows are usual, as in a table of a few categories, each is its own person.
        if count_distinct(people) < MOSTLY_DISTINCT * count:
            people = np.arange(count, dtype=np.uint64) + np.uint64(self.part << _ROW_BITS)
        if (groups := self.labels.groups) is None:
            return people
        _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return np.where(sizes[members] <= _LARGEST_PERSON, groups.astype(np.uint64), people)

    def tally_levels(self, column: int) -> Tally:
        """Return who had each of the column's levels."""
        coded = codes_of(self.table, (column,))
        filled = np.flatnonzero(coded.codes[0])
        people = self._row_hashes if column == self.id_column else self._person_of_row
        return Tally.of(coded.levels[0], coded.codes[0, filled] - 1, people[filled])

    def tally_tokens(self, found: Sparse, vocabulary: tuple[str, ...]) -> Tally:
        """Tally what `tokens_of` has found in the table."""
        return Tally.of(vocabulary, found.columns, self._person_of_row[found.rows])


def tally_columns(plan: Plan, people: People) -> ColumnTallies:
    """Tally every column whose levels or words the plan's summary lists."""
    tallies = {}
    for factor in plan.factors:
        if isinstance(factor, Text):
            (column,) = factor.columns
            tallies[column] = people.tally_tokens(*words_of(people.table, column))
        else:
            tallies |= {
                column: people.tally_levels(column) for column in _columns_with_levels(factor)
            }
    return tallies


def _columns_with_levels(factor: Factor) -> list[int]:
    """Return the columns whose levels the factor counts by name."""
    if isinstance(factor, Tree):
        return [column for column, edges in zip(factor.columns, factor.edges) if edges is None]
    return list(factor.columns) if isinstance(factor, Categorical) else []


def private_summary(
    plan: Plan,
    summary: Summary,
    few_valued: Collection[int],
    tallies: ColumnTallies,
    earlier: Sequence[Model] = (),
) -> Summary:
    """Return the tidy summary without its rare values.

    The summary has the rows of the `tallies`, and those of any `earlier` models. What these name
    already is not rare. Only the `few_valued` columns can be exempt.
    """
    statistics = []
    for number, (factor, statistic) in enumerate(zip(plan.factors, summary.statistics)):
        if isinstance(statistic, LevelCounts | PairCounts):
            before = [model.summary.statistics[number] for model in earlier]
            names = _new_names(plan, factor, statistic, few_valued, tallies, before)
            statistic = statistic.renamed(tuple(names))
        elif isinstance(statistic, Moments | CoMoments):
            statistic = _with_rounded_means(statistic, np.isin(factor.columns, list(few_valued)))
        statistics.append(statistic)
    return Summary(summary.classes, summary.totals, tuple(statistics))


def _new_names(
    plan: Plan,
    factor: Factor,
    statistic: LevelCounts | PairCounts,
    few_valued: Collection[int],
    tallies: ColumnTallies,
    before: Sequence[Statistic],
) -> Iterator[tuple[str, ...]]:
    """Yield for each of the factor's columns what its levels are to be called."""
    for position, (column, levels) in enumerate(zip(factor.columns, statistic.levels)):
        if isinstance(factor, Tree) and factor.edges[position] is not None:
            yield levels  # the numbers of bins
            continue
        shown = tallies[column].common if column in tallies else set()
        for each in before:
            assert isinstance(each, LevelCounts | PairCounts)
            shown.update(each.levels[position])
        if isinstance(factor, Text):
            yield _with_hashes(levels, shown, factor.salt)
            continue
        shown.update(plan.listed_levels(column))
        if column in few_valued:
            shown |= exempt_values(levels)
        yield tuple(level if level in shown else RARE for level in levels)


def _with_hashes(words: tuple[str, ...], shown: set[str], salt: str | None) -> tuple[str, ...]:
    """Hash the words that are not shown. A hash whose word is now shown becomes that word."""
    assert salt is not None
    hashes = [word if is_hashed(word) else hash_token(word, salt) for word in words]
    are_spelt = [word in shown and not is_hashed(word) for word in words]
    word_of_hash = dict(compress(zip(hashes, words), are_spelt))
    return tuple(
        word if is_spelt else word_of_hash.get(digest, digest)
        for word, digest, is_spelt in zip(words, hashes, are_spelt)
    )


def _with_rounded_means(statistic: Moments | CoMoments, is_exempt: Flags) -> Statistic:
    """Round each mean of one or two values, to about a quarter of its column's deviation."""
    is_thin = (statistic.counts > 0) & (statistic.counts < MIN_ROWS_PER_VALUE)
    if not is_thin.any():
        return statistic
    singles = statistic if isinstance(statistic, Moments) else statistic.singles()
    centres, variances = singles.pooled()
    spans = np.where(variances > 0, 8 * np.sqrt(variances), np.abs(centres))
    means = statistic.mean.copy()
    for position in np.flatnonzero(~is_exempt & (spans > 0)):
        step = coarse_step(spans[position])
        exact = means[:, position]
        means[:, position] = np.where(is_thin[:, position], (exact // step + 0.5) * step, exact)
    return msgspec.structs.replace(statistic, mean=means)


def private_profiles(profiles: Sequence[ColumnProfile], people: People) -> Iterator[ColumnProfile]:
    """Yield the profiles without rare examples, and with a round bound for each rare extreme."""
    for profile, column in zip(profiles, range(people.table.n_columns), strict=True):
        values = people.table.column(column)
        if profile.kind == IGNORE:
            yield profile
        elif isinstance(values, Strings):
            tally = people.tally_levels(column)
            shown = tally.common | exempt_values(tally.present)
            yield replace(profile, detail=describe_levels(values, shown))
        elif len(np.unique(known := values[~np.isnan(values)])) > FEW_VALUES:
            is_date = holds_dates(values)
            yield replace(profile, detail=describe_range(*_bounds(known, is_date), is_date))
        else:
            yield profile


def _bounds(values: Floats, is_date: bool) -> tuple[float, float]:
    """Return the lowest and the highest value, or a round bound for one that is rare."""
    low = float(values.min())
    high = float(values.max())
    if is_date:
        under, over = rounded_outward(low, high, LEAST_DAYS)
    else:
        step = 10.0 ** math.floor(math.log10(high - low) - 0.5)
        under = (math.ceil(low / step) - 1) * step
        over = (math.floor(high / step) + 1) * step
    if low >= 0:
        under = max(under, 0.0)
    if np.count_nonzero(values == low) >= MIN_ROWS_PER_VALUE:
        under = low
    if np.count_nonzero(values == high) >= MIN_ROWS_PER_VALUE:
        over = high
    return under, over
