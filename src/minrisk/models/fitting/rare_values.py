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

from minrisk.base.arrays import Array, Flags, Floats, Integers, count_distinct, ratio
from minrisk.data.kernels.hashes import scramble
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import ColumnProfile, describe_levels, describe_range
from minrisk.data.tables.columns import codes_of, hash_token, is_hashed, numbers_of, words_of
from minrisk.data.tables.groups import once_for_each_person, people_in_groups
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE, RARE, exempt_values, label_of
from minrisk.data.tables.sample import MOSTLY_DISTINCT, columns_by_name, hash_contents
from minrisk.data.tables.table import Columns, Sparse, Strings, Table, holds_dates
from minrisk.models.factor import Factor
from minrisk.models.model import Model
from minrisk.models.plans import Plan, Privacy
from minrisk.models.summaries.counts import LevelCounts, PairCounts, SlotCounts
from minrisk.models.summaries.moments import CoMoments, Moments
from minrisk.models.summaries.summary import Statistic, Summary
from minrisk.models.textbook.categorical import Categorical
from minrisk.models.textbook.count_families import Poisson
from minrisk.models.textbook.normal import Numeric
from minrisk.models.textbook.text import Text
from minrisk.models.textbook.tree import Tree
from minrisk.models.transforms.bins import LEAST_DAYS, coarse_step, rounded_outward

# The hash that fills a tally's places for which there is no person.
_NOBODY = np.iinfo(np.uint64).max
# A row's number has its position in its part in this many bits, and the part's number above them.
_ROW_BITS = 40
# A column's values span about this many standard deviations.
_DEVIATIONS_A_SPAN = 8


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
"""For some columns, the tally of their levels, their words, or the classes that have a number."""


def merge_tallies(first: ColumnTallies, second: ColumnTallies) -> ColumnTallies:
    """Return the tallies of both sets of rows, which have the same columns."""
    return {column: tally.merge(second[column]) for column, tally in first.items()}


@dataclass(frozen=True, eq=False)
class People:
    """Tells which person each row belongs to.

    Attributes:
        features: The columns by which rows are told apart.
        id_column: The feature that names the groups. Its values are counted by distinct rows, as
            each has only one group.
        privacy: What training has found out, if these rows are counted under its plan.
        part: The number of the stream's part that these rows are.
    """

    table: Table
    labels: Labels
    features: Columns
    id_column: int | None = None
    privacy: Privacy | None = None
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

    @property
    def equal_rows_are_usual(self) -> bool:
        """Whether equal rows are different people, as in a table of a few categories.

        Training decides this once, since a small batch could not show it.
        """
        if self.privacy:
            return self.privacy.equal_rows_are_usual
        return count_distinct(self._row_hashes) < MOSTLY_DISTINCT * self.table.n_rows

    @cached_property
    def _person_of_row(self) -> Array:
        """Return a number for each row, which is equal for the rows of one person."""
        if self.equal_rows_are_usual:
            first_row = np.uint64(self.part << _ROW_BITS)
            people = first_row + np.arange(self.table.n_rows, dtype=np.uint64)
        else:
            people = self._row_hashes
        groups = self.labels.groups
        return people if groups is None else people_in_groups(groups, people)

    def count_among(self, rows: Flags) -> int:
        """Return how many people these rows are."""
        return count_distinct(self._person_of_row[rows])

    def once_each(self, values: Floats, rows: Integers) -> Floats:
        """Return 1 for each of the rows' `values`, but 0 where its person has had it before."""
        return once_for_each_person(self._person_of_row[rows], values)

    def tally_classes(self, column: int) -> Tally:
        """Return who had a number in the column, in each class."""
        is_filled = ~np.isnan(numbers_of(self.table, (column,))[:, 0])
        return self._all_by_class if is_filled.all() else self._by_class(is_filled)

    @cached_property
    def _all_by_class(self) -> Tally:
        """Return who is in each class. All columns without gaps share this."""
        return self._by_class(slice(None))

    def _by_class(self, rows: Flags | slice) -> Tally:
        """Return who is in each class, among these rows."""
        classes = tuple(map(label_of, self.labels.classes))
        return Tally.of(classes, self.labels.codes[rows], self._person_of_row[rows])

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
    """Tally every column whose levels, words or means the plan's summary lists."""
    tallies = {}
    for factor in plan.factors:
        if isinstance(factor, Text):
            (column,) = factor.columns
            tallies[column] = people.tally_tokens(*words_of(people.table, column))
        elif isinstance(factor, Numeric | Poisson):
            tallies |= {column: people.tally_classes(column) for column in factor.columns}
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
        before = [model.summary.statistics[number] for model in earlier]
        if isinstance(statistic, LevelCounts | PairCounts):
            names = _new_names(plan, factor, statistic, few_valued, tallies, before)
            statistic = statistic.renamed(tuple(names))
        elif isinstance(factor, Numeric | Poisson):
            is_thin = _has_few_people(factor, number, summary.classes, tallies, earlier)
            is_exempt = np.isin(factor.columns, list(few_valued))
            if isinstance(statistic, Moments | CoMoments):
                statistic = _with_rounded_moments(statistic, is_thin, is_exempt)
            elif isinstance(statistic, SlotCounts):
                statistic = _with_rounded_rates(statistic, is_thin & ~is_exempt)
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


def _has_few_people(
    factor: Factor,
    number: int,
    classes: tuple[Label, ...],
    tallies: ColumnTallies,
    earlier: Sequence[Model],
) -> Flags:
    """Return where under three people had a number, with shape [classes, the factor's columns].

    The factor is the plan's with this `number`. The `earlier` models have rounded what they had
    to, and know their people no more, so their weight stands for those.
    """
    earlier_weights = np.zeros((len(classes), len(factor.columns)))
    for model in earlier:
        positions = [classes.index(label) for label in model.classes]
        earlier_weights[positions] += _filled_weights(model.summary.statistics[number])
    is_thin = earlier_weights < MIN_ROWS_PER_VALUE
    names = [label_of(label) for label in classes]
    for position, column in enumerate(factor.columns):
        if column in tallies:
            is_thin[np.isin(names, list(tallies[column].common)), position] = False
    return is_thin


def _filled_weights(statistic: Statistic) -> Floats:
    """Return the weight of the rows that have a number, with shape [classes, columns]."""
    if isinstance(statistic, SlotCounts):
        return statistic.counts[:, 1]
    assert isinstance(statistic, Moments | CoMoments)
    return (statistic if isinstance(statistic, Moments) else statistic.singles()).counts


def _with_rounded_moments(
    statistic: Moments | CoMoments, is_thin: Flags, is_exempt: Flags
) -> Statistic:
    """Round the moments where `is_thin[classes, columns]`, but not of a column that `is_exempt`.

    A mean is rounded to about a quarter of its column's deviation, and a deviation to a power of 2.
    """
    if isinstance(statistic, CoMoments) and statistic.counts.shape[2] > 1:
        # With gaps, each pair of columns has rows of its own, which may be fewer still.
        is_pair = ~np.eye(len(is_exempt), dtype=bool)
        is_light = is_pair & (statistic.counts < MIN_ROWS_PER_VALUE)
        is_thin = is_thin[:, :, None] | is_thin[:, None, :] | is_light
    is_thin = is_thin.reshape(statistic.counts.shape) & (statistic.counts > 0)
    is_thin[:, is_exempt] = False
    if not is_thin.any():
        return statistic

    singles = statistic if isinstance(statistic, Moments) else statistic.singles()
    centres, variances = singles.pooled()
    means = statistic.mean.copy()
    for position, (centre, variance) in enumerate(zip(centres, variances)):
        rounded = _rounded_means(means[:, position], math.sqrt(variance), centre)
        means[:, position] = np.where(is_thin[:, position], rounded, means[:, position])

    deviations = np.sqrt(ratio(statistic.squares, statistic.counts))
    deviations = np.where(is_thin & (deviations > 0), deviations, 1.0)
    stretches = 2.0 ** np.rint(np.log2(deviations)) / deviations
    changes = {"mean": means, "squares": statistic.squares * stretches**2}
    if isinstance(statistic, CoMoments):
        changes["products"] = statistic.products * stretches * stretches.swapaxes(1, 2)
    return msgspec.structs.replace(statistic, **changes)


def _with_rounded_rates(statistic: SlotCounts, is_thin: Flags) -> SlotCounts:
    """Round a Poisson factor's mean counts where `is_thin[classes, columns]`."""
    counts = statistic.counts.copy()
    sums = counts[:, 0]
    filled = counts[:, 1]
    overall = ratio(sums.sum(axis=0), filled.sum(axis=0))
    for position, rate in enumerate(overall):
        means = ratio(sums[:, position], filled[:, position])
        rounded = _rounded_means(means, math.sqrt(rate), rate) * filled[:, position]
        sums[:, position] = np.where(is_thin[:, position], rounded, sums[:, position])
    return msgspec.structs.replace(statistic, counts=counts)


def _rounded_means(means: Floats, deviation: float, centre: float) -> Floats:
    """Return the middle of each mean's coarse cell, in a column of this deviation and centre."""
    span = _DEVIATIONS_A_SPAN * deviation or abs(centre)
    if not span:
        return means
    step = coarse_step(span)
    return np.asarray((means // step + 0.5) * step)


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
        elif len(np.unique(values[~np.isnan(values)])) > FEW_VALUES:
            is_date = holds_dates(values)
            low, high = _bounds(values, people, is_date)
            yield replace(profile, detail=describe_range(low, high, is_date))
        else:
            yield profile


def _bounds(values: Floats, people: People, is_date: bool) -> tuple[float, float]:
    """Return the lowest and the highest value, or a round bound for one that is rare."""
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    if is_date:
        under, over = rounded_outward(low, high, LEAST_DAYS)
    else:
        step = 10.0 ** math.floor(math.log10(high - low) - 0.5)
        under = (math.ceil(low / step) - 1) * step
        over = (math.floor(high / step) + 1) * step
    if low >= 0:
        under = max(under, 0.0)
    if people.count_among(values == low) >= MIN_ROWS_PER_VALUE:
        under = low
    if people.count_among(values == high) >= MIN_ROWS_PER_VALUE:
        over = high
    return under, over
