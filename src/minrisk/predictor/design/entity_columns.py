"""Find the column that identifies each row's entity, such as a customer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Integers, ratio
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.entities import FEWEST_ENTITIES, chance_of_match, pairs_of
from minrisk.data.tables.groups import value_codes
from minrisk.data.tables.table import Column, Strings, holds_dates
from minrisk.models.fitting.splits import FEWEST_GROUPS
from minrisk.predictor.design import column_names
from minrisk.predictor.design.row_samples import Agreement, RowSample, agreement_within

# These limits were set by the simulations of benchmarks/design.py.

# This many rows, and this share of all rows, must repeat an earlier row's value.
_FEWEST_REPEATS = 5
_LEAST_REPEATED_SHARE = 0.02
# No entity has a larger share of the rows. More is allowed if the column is named as an ID.
LARGEST_GROUP_SHARE = 0.15
_LARGEST_NAMED_SHARE = 0.5
# A value that a typical row shares with more rows than this is a category's.
LARGEST_ENTITY = 50

# An agreement is the labels' intraclass correlation. From this one on, a shuffled test flatters.
_LEAST_AGREEMENT = 0.06
# From this agreement on, even groups that are large or named like a category are entities.
STRONG_AGREEMENT = 0.7
# A measurement or a text that recurs needs this agreement, if it has no traits.
_MEASURED_AGREEMENT = 0.5
# An agreement must lie this many standard errors above 0. Fewer will do where there are traits.
_CLEAR_Z = 3.5
_CLEAR_Z_WITH_TRAITS = 2.0

# A trait is another column that is constant within a group, in at least this share of the pairs
# of rows. This many traits speak for an entity.
_TRAIT_AGREEMENT = 0.9
_FEWEST_TRAITS = 2
# Traits are looked for in about this many pairs of rows, which bounds the time.
_MOST_COMPARED_PAIRS = 2000
# Numbers that are codes stray from an even spread by at most this share of their range.
_EVEN_SPREAD = 0.05
# They are a count instead if a straight line explains this share of the variance of their labels'
# means. IDs that were given out in order can have a weaker trend.
_LEAST_TREND_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class _Values:
    """The `rows` of a sample that have a value in a column, and each one's value as a code."""

    rows: Integers
    codes: Integers
    sizes: Integers

    @classmethod
    def of(cls, cells: Column) -> "_Values":
        """Return the column's values. `sizes` has the number of rows of each."""
        codes = value_codes(cells)
        rows = np.flatnonzero(codes >= 0)
        return cls(rows, codes[rows], np.bincount(codes[rows]))

    def recur_enough(self, sample: RowSample, fewest_values: int, largest_share: float) -> bool:
        """Return whether enough values occur, enough of them recur, and none is too common."""
        repeats = len(self.rows) - len(self.sizes)
        return (
            len(self.sizes) >= fewest_values
            and repeats >= max(_FEWEST_REPEATS, _LEAST_REPEATED_SHARE * sample.table.n_rows)
            and self.sizes.max() <= largest_share * len(self.rows)
        )


@dataclass(frozen=True, order=True)
class SharedValue:
    """A column whose equal values go with equal labels. A better candidate compares greater."""

    is_name: bool
    has_traits: bool
    distinct_share: float
    column: int


def _typical_size(sizes: Integers, sample: RowSample) -> float:
    """Return how many rows of the whole table a typical row's group has."""
    mates = float(sizes @ (sizes - 1) / sizes.sum())
    return 1 + mates / sample.sampling_fraction


def is_named_entity(sample: RowSample, column: int) -> bool:
    """Return whether the column is named for an entity, such as a user, and its values recur."""
    name = sample.name_of(column)
    cells = sample.table.column(column)
    kind = sample.kinds[column]
    if not column_names.entities_named(name) or not (_is_name(cells, kind) or kind == "text"):
        return False
    values = _Values.of(cells)
    if column_names.says_identifier(name):
        return values.recur_enough(sample, FEWEST_GROUPS, _LARGEST_NAMED_SHARE)
    # A bare "device" or "account" may hold the kinds of device or account, and "subject" a text.
    if kind == "text" or not values.recur_enough(sample, FEWEST_ENTITIES, LARGEST_GROUP_SHARE):
        return False
    return _look_like_codes(cells) or _typical_size(values.sizes, sample) <= LARGEST_ENTITY


def choose_entity(candidates: Mapping[int, RowSample]) -> int:
    """Return which of several columns that are named for entities the test should go by.

    It is the one whose rows share their label most, or else a coarser one that contains it, as a
    household contains its members.
    """

    def label_agreement(column: int) -> float:
        sample = candidates[column]
        values = _Values.of(sample.table.column(column))
        found = agreement_within(values.codes, sample.labels.codes[values.rows], ordered=False)
        return found.share if found.z >= _CLEAR_Z_WITH_TRAITS else 0.0

    agreements = {column: label_agreement(column) for column in candidates}
    chosen = max(candidates, key=agreements.__getitem__)
    for column, sample in candidates.items():
        sizes = _Values.of(sample.table.column(column)).sizes
        is_small = _typical_size(sizes, sample) <= LARGEST_ENTITY
        matters = agreements[column] >= agreements[chosen] / 2 > 0
        if (is_small or matters) and _contains(sample, column, chosen):
            chosen = column
    return chosen


def _contains(sample: RowSample, coarse: int, fine: int) -> bool:
    """Return whether rows with the same value in `fine` nearly always share that of `coarse`."""
    values = _Values.of(sample.table.column(fine))
    first, second = (values.rows[side] for side in pairs_of(values.codes))
    codes = value_codes(sample.table.column(coarse))
    agreeing = np.count_nonzero((codes[first] == codes[second]) & (codes[first] >= 0))
    return bool(agreeing > _TRAIT_AGREEMENT * len(first))


def shared_value(sample: RowSample, column: int) -> SharedValue | None:
    """Return the finding, if the rows that share a value of the column look like one entity's."""
    name = sample.name_of(column)
    cells = sample.table.column(column)
    kind = sample.kinds[column]
    values = _Values.of(cells)
    if not values.recur_enough(sample, FEWEST_ENTITIES, LARGEST_GROUP_SHARE):
        return None
    is_number = not isinstance(cells, Strings) and kind != IGNORE
    agreement = agreement_within(values.codes, sample.labels.codes[values.rows], ordered=is_number)
    if agreement.share < _LEAST_AGREEMENT or agreement.z < _CLEAR_Z_WITH_TRAITS:
        return None
    has_traits = _count_traits(sample, column, values) >= _FEWEST_TRAITS
    is_name = _is_name(cells, kind)
    is_id = is_name and (_look_like_codes(cells) or column_names.says_identifier(name))
    is_large = _typical_size(values.sizes, sample) > LARGEST_ENTITY
    if column_names.says_category(name) or is_large:
        # A class's own categories are few. And no ID is both named and used like a category.
        is_plausible = has_traits or (is_id and not (is_large and column_names.says_category(name)))
        are_many = len(values.sizes) >= FEWEST_GROUPS * sample.labels.n_classes
        is_entity = is_plausible and are_many and agreement.share >= STRONG_AGREEMENT
    elif has_traits:
        is_entity = agreement.z >= (_CLEAR_Z if is_number else _CLEAR_Z_WITH_TRAITS)
    elif is_id and is_number and not column_names.says_identifier(name):
        is_entity = agreement.z >= _CLEAR_Z and not _acts_as_a_count(sample, values, agreement)
    elif is_id:
        is_entity = agreement.z >= _CLEAR_Z
    elif is_name and not is_number:  # plain words, which are a category's
        is_entity = False
    else:
        is_entity = agreement.share >= _MEASURED_AGREEMENT and agreement.z >= _CLEAR_Z
    if not is_entity:
        return None
    return SharedValue(
        is_name=is_name and (not is_number or column_names.says_identifier(name)),
        has_traits=has_traits,
        distinct_share=len(values.sizes) / sample.table.n_rows,
        column=column,
    )


def _acts_as_a_count(sample: RowSample, values: _Values, agreement: Agreement) -> bool:
    """Return whether whole numbers that look like codes are a count, such as months in service.

    The rows of a count agree through a trend, which neighbouring values share, or through one
    special value, such as the first month. `agreement` is what remains without the trend.
    """
    labels = sample.labels.codes[values.rows]
    with_trend = agreement_within(values.codes, labels, ordered=False)
    if agreement.share <= with_trend.share / 2:
        return True
    if agreement.share < _MEASURED_AGREEMENT and _has_monotone_trend(values, labels):
        return True
    is_other = values.codes != values.sizes.argmax()
    return agreement_within(values.codes[is_other], labels[is_other], ordered=True).z < _CLEAR_Z


def _has_monotone_trend(values: _Values, labels: Integers) -> bool:
    """Return whether the commonest class's share clearly rises or falls with the number."""
    is_commonest = labels == np.bincount(labels).argmax()
    shares = np.bincount(values.codes, is_commonest) / values.sizes
    ranks = np.arange(len(shares))
    covariance = np.cov(ranks, shares, aweights=values.sizes)
    explained = float(ratio(covariance[0, 1] ** 2, covariance[0, 0] * covariance[1, 1]))
    return explained >= max(_LEAST_TREND_SHARE, _CLEAR_Z**2 / len(shares))


def _is_name(cells: Column, kind: str) -> bool:
    """Return whether the cells are short texts or whole numbers, as names and IDs are."""
    if isinstance(cells, Strings):
        return kind != "text"
    return not holds_dates(cells) and not np.nan_to_num(cells % 1).any()


def _look_like_codes(cells: Column) -> bool:
    """Return whether texts mostly have a digit, or numbers are spread evenly over their range.

    Serial and random numbers are spread so, while prices and counts crowd at one end.
    """
    if not isinstance(cells, Strings):
        distinct = np.unique(cells[np.isfinite(cells)]).astype(np.float64)
        even = np.linspace(distinct[0], distinct[-1], len(distinct))
        leeway = _EVEN_SPREAD + 1.5 / np.sqrt(len(distinct))
        return bool(np.abs(distinct - even).max() <= leeway * np.ptp(distinct))
    some = cells.levels[:: len(cells.levels) // 100 + 1]
    return sum(any(map(str.isdigit, level)) for level in some) > len(some) / 2


def _count_traits(sample: RowSample, column: int, values: _Values) -> int:
    """Return how many other features vary between the groups, but hardly within them."""
    first, second = (values.rows[side] for side in pairs_of(values.codes))
    step = len(first) // _MOST_COMPARED_PAIRS + 1
    pairs = sample.table[np.concatenate([first[::step], second[::step]])]
    traits = 0
    for other in sample.features:
        codes = value_codes(pairs.column(other)) + 1
        chance = chance_of_match(codes)
        excess = np.equal(*codes.reshape(2, -1)).mean() - chance
        if other != column and chance < _TRAIT_AGREEMENT:
            traits += bool(excess > _TRAIT_AGREEMENT * (1 - chance))
    return traits
