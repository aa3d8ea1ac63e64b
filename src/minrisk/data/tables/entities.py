"""Guess which rows are of one entity, such as a customer.

Such rows share many cells, and their label, more often than chance explains. The limits here were
set on simulated customers, and checked on the real tables of the benchmarks.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, offsets_of, ratio
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.kernels.hashes import salt_of, scramble
from minrisk.data.tables.groups import hash_texts
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Columns, Strings, Table

# What a key must show to count as naming entities.
FEWEST_ENTITIES = 15
_FEWEST_PAIRS = 20  # of rows that share a key
_LARGEST_ENTITY_SHARE = 0.15  # of the rows
_LEAST_AGREEMENT = 0.08  # as `Entities.agreement` measures it
_Z_THRESHOLD = 4.0  # in standard errors; it is high because the best of many columns is taken

# A column is a plain category if it has few values, many rows for each, and a low agreement.
_CATEGORY_MOST_VALUES = 100
_CATEGORY_FEWEST_ROWS_PER_VALUE = 50
_CATEGORY_MOST_AGREEMENT = 0.7

# Columns with this share of the best agreement count as tied with the best.
_TIED_AGREEMENT_SHARE = 0.8

# The search for near copies among the rows.
_MOST_COLUMNS = 100
_BINS = 16  # near copies of a measurement lie in the same bin, or the next
_SEARCHES_PER_ROUND = 15  # random sets of columns, to find which columns belong to entities
_LINKING_SEARCHES = 6  # random sets of those columns, to link the rows
_MOST_PAIRS_PER_SEARCH = 1000
_NEARLY_CONSTANT = 0.9  # a column is skipped if two random rows agree in it this often
_MOST_CHANCE_MATCHES = 0.5  # a set of columns is enough if chance gives a row so few equal ones
_KEPT_SHARES = 0.25, 0.5  # of the best column's excess agreement, to stay in after each round
_EXACT_COPY_SHARE = 0.9  # of the copies, which must have a measurement to the last digit
_LEAST_LINKED_SHARE = 0.4  # of the rows, which must have an earlier near copy

# The low bits of a sorted key that hold the row's number. They allow 16 million rows.
_ROW_BITS = np.uint64(24)


@dataclass(frozen=True, eq=False)
class Entities:
    """Rows are of one entity if `key` is equal, as their cells in `columns` then are, or nearly.

    `agreement` is how far two rows of one share their label: 0 by chance, and 1 always.
    `exact` says that they share several measurements to the last digit.
    """

    columns: Columns
    key: Integers
    agreement: float
    exact: bool = False

    def is_name(self, table: Table) -> bool:
        """Return whether the key is one column of names or whole numbers."""
        cells = table.column(self.columns[0])
        is_code = isinstance(cells, Strings) or not np.nan_to_num(cells % 1).any()
        return len(self.columns) == 1 and is_code

    @property
    def groups(self) -> Array:
        """A hash [n] of each row's entity, as `Labels.groups` holds it."""
        return scramble(self.key.astype(np.uint64) + np.uint64(1))


def find_entities(table: Table, labels: Labels, columns: Columns) -> list[Entities]:
    """Return the entities that the best single column names, and those that near copies form.

    Either is left out if the labels do not bear it out.
    """
    columns = columns[:_MOST_COLUMNS]
    if not columns or table.n_rows < FEWEST_ENTITIES + _FEWEST_PAIRS:
        return []
    singles, bins, is_fine = zip(*map_in_order(partial(_examine_column, table, labels), columns))
    best_single = _best_of([each for each in singles if each and not _is_category(each)], table)
    joint = _entities_of_near_copies(table, labels, columns, np.stack(bins), np.array(is_fine))
    return [each for each in (best_single, joint) if each]


def _best_of(candidates: list[Entities], table: Table) -> Entities | None:
    """Return the candidate that most likely names the entities, or None if there is none.

    An entity's traits agree about as well as its name. So among the best, a column of names wins,
    and then the one with the most values.
    """
    if not candidates:
        return None
    least_tied = _TIED_AGREEMENT_SHARE * max(each.agreement for each in candidates)

    def rank(each: Entities) -> tuple[bool, bool, int]:
        return each.agreement > least_tied, each.is_name(table), int(each.key.max())

    return sorted(candidates, key=rank)[-1]


def _entities_of_near_copies(
    table: Table, labels: Labels, columns: Columns, bins: Integers, is_fine: Flags
) -> Entities | None:
    """Return the entities that rows with nearly equal bins[columns, n] form, if they form any."""
    positions, key = _link_near_copies(bins, is_fine)
    n_linked = len(key) - key.max()
    if len(positions) < 2 or n_linked <= _LEAST_LINKED_SHARE * len(key):
        return None
    entities = _tested_key(tuple(columns[j] for j in positions), key, labels)
    if entities is None:
        return None
    first, second = pairs_of(key)
    measurements = (np.asarray(table.column(columns[j])) for j in positions if is_fine[j])
    n_exact = sum(np.mean(each[first] == each[second]) > _EXACT_COPY_SHARE for each in measurements)
    return replace(entities, exact=n_exact > 1)


def columns_that_recur_together(table: Table, columns: Columns) -> Columns:
    """Return the columns in which rows that are alike in some of them tend to be alike in all."""
    codes = np.stack([binned.bins for binned in map_in_order(partial(_binned, table), columns)])
    return tuple(columns[j] for j in _Matcher(codes).recurring_columns())


@dataclass(frozen=True, eq=False)
class _Binned:
    """A column's sortable `values`, the `distinct` ones, and its coarse `bins`.

    Where it `is_fine`, a near copy may lie in the next bin.
    """

    values: Array
    distinct: Array
    bins: Integers
    is_fine: bool


def _binned(table: Table, column: int) -> _Binned:
    """Return the column in coarse bins: quantiles if it has many numbers, else one a value."""
    cells = table.column(column)
    is_number = not isinstance(cells, Strings)
    if isinstance(cells, Strings):  # ranked by hashes, which no order of the rows changes
        hashes = np.append(hash_texts(cells.levels), np.uint64(0))
        cells = hashes.argsort().argsort()[cells.codes]
    values = np.ascontiguousarray(cells)
    ordered = np.sort(values)
    is_new = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    distinct = ordered[np.append(True, is_new)]
    is_fine = is_number and len(distinct) > 2 * _BINS
    step = len(values) // _BINS
    edges = ordered[step::step] if is_fine else distinct
    return _Binned(values, distinct, _count_edges_under(edges, values), is_fine)


def _count_edges_under(edges: Array, values: Array) -> Integers:
    """Return `np.searchsorted(edges, values)`. A few edges are faster compared one by one."""
    if len(edges) > 2 * _BINS:
        return np.searchsorted(edges, values)
    counts = np.zeros(len(values), np.uint8)
    for edge in edges[~np.isnan(edges)]:
        counts += ~(values <= edge)  # A gap comes after every number.
    return counts.astype(np.int64)


def _examine_column(
    table: Table, labels: Labels, column: int
) -> tuple[Entities | None, Integers, bool]:
    """Return the entities that the column names if any, its bins [n], and whether it is fine."""
    binned = _binned(table, column)
    entities = None
    if FEWEST_ENTITIES <= len(binned.distinct) <= table.n_rows - _FEWEST_PAIRS:
        key = np.searchsorted(binned.distinct, binned.values)
        is_number = not isinstance(table.column(column), Strings)
        entities = _tested_key((column,), key, labels, ordered=is_number)
    return entities, binned.bins, binned.is_fine


def _is_category(entities: Entities) -> bool:
    """Return whether the key's values are too few, large and loosely tied to be entities."""
    most_values = min(_CATEGORY_MOST_VALUES, len(entities.key) / _CATEGORY_FEWEST_ROWS_PER_VALUE)
    return bool(entities.key.max() < most_values) and entities.agreement < _CATEGORY_MOST_AGREEMENT


def pairs_of(key: Array) -> tuple[Integers, Integers]:
    """Return each row that has a later row of the same key, and the next such row for each."""
    # Sorting values is far faster than sorting positions, so each carries its row.
    packed = np.sort(key.astype(np.uint64) << _ROW_BITS | np.arange(len(key), dtype=np.uint64))
    has_next = np.flatnonzero(np.diff(packed >> _ROW_BITS) == 0)
    row_mask = (np.uint64(1) << _ROW_BITS) - np.uint64(1)
    rows = (packed & row_mask).astype(np.int64)
    return rows[has_next], rows[has_next + 1]


def chance_of_match(codes: Integers) -> float:
    """Return the probability that two different random rows have the same code."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / (len(codes) * (len(codes) - 1)))


def _tested_key(
    columns: Columns, key: Integers, labels: Labels, ordered: bool = False
) -> Entities | None:
    """Return the key's entities, if rows that share it share their label more than by chance.

    A trend makes close values of an `ordered` key agree too. So there, rows of one value must
    agree better than they do with rows of the next value.
    """
    sizes = np.bincount(key)
    if len(sizes) < FEWEST_ENTITIES or len(key) - len(sizes) < _FEWEST_PAIRS:
        return None
    if sizes.max() > _LARGEST_ENTITY_SHARE * len(key):
        return None
    y = labels.codes
    first, second = pairs_of(key)
    observed = float(np.mean(y[first] == y[second]))
    expected = chance_of_match(y)
    standard_error = np.sqrt(expected * (1 - expected) / len(first))
    if ordered and observed > expected + _Z_THRESHOLD * standard_error:
        order = np.argsort(key, kind="stable")
        next_key = np.minimum(key[first] + 1, len(sizes) - 1)
        neighbours = order[offsets_of(sizes)[next_key] + first % sizes[next_key]]
        expected = max(expected, float(np.mean(y[first] == y[neighbours])))
    least_excess = max(_Z_THRESHOLD * standard_error, _LEAST_AGREEMENT * (1 - expected))
    if observed - expected <= least_excess:
        return None
    return Entities(columns, key, agreement=(observed - expected) / (1 - expected))


class _Matcher:
    """A search for pairs of rows that are equal in a few random columns of codes[columns, n]."""

    def __init__(self, codes: Integers) -> None:
        self.n_rows = codes.shape[1]
        self.by_row = np.ascontiguousarray(codes.T, np.int32)
        self._chances = np.array(list(map(chance_of_match, codes)))
        self._salted = scramble(salt_of(np.arange(len(codes))))[:, None] * codes.astype(np.uint64)
        self._random = np.random.default_rng(0)

    def draw_columns(self, columns: Integers, n_withheld: int) -> Integers:
        """Return enough random columns that few rows are equal in them by chance.

        At least `n_withheld` of the columns are not drawn, so that they can be tested.
        """
        order = self._random.permutation(columns)[n_withheld:]
        chance_matches = np.cumprod(self._chances[order]) * self.n_rows
        return order[: 1 + np.count_nonzero(chance_matches > _MOST_CHANCE_MATCHES)]

    def equal_in(self, columns: Integers) -> Integers:
        """Return pairs [2, pairs] of rows that are equal in the columns."""
        return np.stack(pairs_of(scramble(self._salted[columns].sum(axis=0))))

    def recurring_columns(self) -> Integers:
        """Return the columns that belong to entities.

        Rows that are equal in a few random columns are often copies, and then agree in the entity's
        other columns too. Twice over, that narrows the columns down.
        """
        chances = self._chances
        candidates = np.flatnonzero(chances < _NEARLY_CONSTANT)
        for kept_share in _KEPT_SHARES:
            if len(candidates) < 2:
                break
            matches, trials = self._count_matches(candidates)
            excess = ratio(matches - trials * chances, trials * (1 - chances))
            is_clear = excess * np.sqrt(trials * (1 - chances)) > _Z_THRESHOLD * np.sqrt(chances)
            is_large = excess > kept_share * excess[candidates].max()
            candidates = candidates[(is_clear & is_large)[candidates]]
        return candidates

    def _count_matches(self, candidates: Integers) -> tuple[Floats, Floats]:
        """Return how many pairs of rows agreed in each column, and how many were compared in it.

        The pairs are equal in some of the candidates, and are compared in all other columns.
        """
        n_columns = len(self._chances)
        matches = np.zeros(n_columns)
        trials = np.zeros(n_columns)
        # The searches withhold in turn one column, a quarter of them, and a half.
        searches = [
            self.draw_columns(candidates, n_withheld=1 + k % 3 * len(candidates) // 4)
            for k in range(_SEARCHES_PER_ROUND)
        ]
        for drawn, pairs in zip(searches, map_in_order(self.equal_in, searches)):
            step = pairs.shape[1] // _MOST_PAIRS_PER_SEARCH + 1
            first, second = self.by_row[pairs[:, ::step]]
            is_compared = ~np.isin(np.arange(n_columns), drawn)
            matches[is_compared] += (first == second).sum(axis=0)[is_compared]
            trials[is_compared] += len(first)
        return matches, trials


def _link_near_copies(bins: Integers, is_fine: Flags) -> tuple[Integers, Integers]:
    """Return which columns of bins[columns, n] belong to entities, and each row's entity [n].

    Two rows are linked if they share their bin in all those columns. In a fine column, the next
    bin will do.
    """
    matcher = _Matcher(bins)
    columns = matcher.recurring_columns()
    if len(columns) < 2:
        return columns, np.arange(matcher.n_rows)
    searches = [matcher.draw_columns(columns, n_withheld=0) for _ in range(_LINKING_SEARCHES)]
    pairs = np.hstack(list(map_in_order(matcher.equal_in, searches)))
    first_bins, second_bins = matcher.by_row[:, columns][pairs]
    tolerances = np.where(is_fine[columns], 1, 0)
    is_near = (np.abs(first_bins - second_bins) <= tolerances).all(axis=1)
    roots = components(matcher.n_rows, pairs[0, is_near], pairs[1, is_near])
    return columns, np.unique(roots, return_inverse=True)[1]


def components(n: int, first: Integers, second: Integers) -> Integers:
    """Return the lowest row of the connected component that each of n rows is in.

    Row `first[k]` is linked to `second[k]`. SciPy has this too, but takes longer to import.
    """
    roots = np.arange(n)
    while (is_apart := roots[first] != roots[second]).any():
        ends = roots[first[is_apart]], roots[second[is_apart]]
        roots[np.maximum(*ends)] = np.minimum(*ends)
        while (roots != (ancestors := roots[roots])).any():
            roots = ancestors
    return roots
