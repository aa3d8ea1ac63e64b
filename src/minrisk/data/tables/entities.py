"""Guess which rows are of one entity: those that share many cells, and their label, past chance."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from minrisk.base.arrays import Array, Flags, Integers, offsets_of, ratio
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.kernels.hashes import salt_of, scramble
from minrisk.data.tables.groups import hash_texts
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Columns, Strings, Table

FEWEST_ENTITIES = 15
# These limits were set on simulated customers, and checked on the real tables of the benchmarks.
_LARGEST_SHARE = 0.15  # of the rows, for any one entity
_FEWEST_PAIRS = 20
_LEAST_AGREEMENT = 0.08  # as a share of what chance leaves open
_CLEAR = 4.0  # standard errors, for the best of many columns
_MANY_ENTITIES, _MANY_ROWS, _BINDING = 100, 50, 0.7  # fewer, larger and looser is a category
_NEARLY_BEST = 0.8
_MOST_COLUMNS = 100
_BINS = 16  # near copies of a measurement lie in the same one, or the next
_SEARCHES, _LINKINGS = 15, 6  # random sets of columns
_MOST_COMPARED = 1000  # pairs from each
_NEARLY_CONSTANT = 0.9  # the chance that two rows agree
_CHANCE_MATES = 0.5  # a set of columns is enough when a row has this many equal ones by chance
_SHARED = 0.25, 0.5  # the agreement, against the best, that keeps a column in each round
_EXACT = 0.9  # the share of copies that have a measurement to the last digit
_LEAST_LINKED = 0.4  # the share of rows that must have an earlier near copy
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
        """Whether the key is one column of names or whole numbers."""
        cells = table.column(self.columns[0])
        is_code = isinstance(cells, Strings) or not np.nan_to_num(cells % 1).any()
        return len(self.columns) == 1 and is_code

    @property
    def groups(self) -> Array:
        return scramble(self.key.astype(np.uint64) + np.uint64(1))


def find_entities(table: Table, labels: Labels, columns: Columns) -> list[Entities]:
    """The best single column, and the best sets of columns that move together, if any."""
    if not (columns := columns[:_MOST_COLUMNS]) or table.n_rows < FEWEST_ENTITIES + _FEWEST_PAIRS:
        return []
    singles, binned, reach = zip(*map_in_order(partial(_by_itself, table, labels), columns))
    found = [each for each in singles if each and not _is_category(each)]
    # An entity's traits agree about as well as its name.
    bar = _NEARLY_BEST * max((each.agreement for each in found), default=0)
    found = sorted(found, key=lambda e: (e.agreement > bar, e.is_name(table), e.key.max()))[-1:]
    own, key = _near_copies(np.stack(binned), np.array(reach))
    if len(own) > 1 and len(key) - key.max() > _LEAST_LINKED * len(key):
        first, second = pairs_of(key)
        fine = (np.asarray(table.column(columns[j])) for j in own if reach[j])
        exact = sum(np.mean(each[first] == each[second]) > _EXACT for each in fine) > 1
        if joint := _judged(tuple(columns[j] for j in own), key, labels):
            found.append(replace(joint, exact=exact))
    return found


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
    cells = table.column(column)
    is_number = not isinstance(cells, Strings)
    if isinstance(cells, Strings):  # by hashes, which no order of the rows changes
        cells = np.append(hash_texts(cells.levels), np.uint64(0)).argsort().argsort()[cells.codes]
    values = np.ascontiguousarray(cells)
    ordered = np.sort(values)
    distinct = ordered[np.append(True, (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]))]
    is_fine = is_number and len(distinct) > 2 * _BINS
    step = len(values) // _BINS
    bins = np.searchsorted(ordered[step::step] if is_fine else distinct, values)
    return _Binned(values, distinct, bins, is_fine)


def _by_itself(table: Table, labels: Labels, column: int) -> tuple[Entities | None, Integers, bool]:
    """The column's entities, its coarse bins, and whether a near copy may lie in the next bin."""
    binned, found = _binned(table, column), None
    if FEWEST_ENTITIES <= len(binned.distinct) <= table.n_rows - _FEWEST_PAIRS:
        key = np.searchsorted(binned.distinct, binned.values)
        is_number = not isinstance(table.column(column), Strings)
        found = _judged((column,), key, labels, ordered=is_number)
    return found, binned.bins, binned.is_fine


def _is_category(found: Entities) -> bool:
    few = found.key.max() < min(_MANY_ENTITIES, len(found.key) / _MANY_ROWS)
    return bool(few) and found.agreement < _BINDING


def pairs_of(key: Array) -> tuple[Integers, Integers]:
    """Each row that has a later one of the same key, and the next such."""
    # Sorting values is far faster than sorting positions, so each carries its row.
    both = np.sort(key.astype(np.uint64) << _ROW_BITS | np.arange(len(key), dtype=np.uint64))
    same = np.flatnonzero(np.diff(both >> _ROW_BITS) == 0)
    rows = (both & (np.uint64(1) << _ROW_BITS) - np.uint64(1)).astype(np.int64)
    return rows[same], rows[same + 1]


def chance_of_match(codes: Integers) -> float:
    """That two rows have the same code."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / (len(codes) * (len(codes) - 1)))


def _judged(
    columns: Columns, key: Integers, labels: Labels, ordered: bool = False
) -> Entities | None:
    """A number must do better than its next values, which any trend makes agree too."""
    sizes, y = np.bincount(key), labels.codes
    if len(sizes) < FEWEST_ENTITIES or len(key) - len(sizes) < _FEWEST_PAIRS:
        return None
    if sizes.max() > _LARGEST_SHARE * len(key):
        return None
    (first, second), chance = pairs_of(key), chance_of_match(y)
    agreement = float(np.mean(y[first] == y[second]))
    error = np.sqrt(chance * (1 - chance) / len(first))
    if ordered and agreement > chance + _CLEAR * error:
        order, next_key = np.argsort(key, kind="stable"), np.minimum(key[first] + 1, len(sizes) - 1)
        mates = order[offsets_of(sizes)[next_key] + first % sizes[next_key]]
        chance = max(chance, float(np.mean(y[first] == y[mates])))
    if agreement - chance <= max(_CLEAR * error, _LEAST_AGREEMENT * (1 - chance)):
        return None
    return Entities(columns, key, (agreement - chance) / (1 - chance))


class _Matcher:
    """Finds pairs of rows that are equal in a few random columns of codes[columns, n]."""

    def __init__(self, codes: Integers) -> None:
        self.n_rows = codes.shape[1]
        self.by_row = np.ascontiguousarray(codes.T, np.int32)
        self._chances = np.array(list(map(chance_of_match, codes)))
        self._salted = scramble(salt_of(np.arange(len(codes))))[:, None] * codes.astype(np.uint64)
        self._random = np.random.default_rng(0)

    def some_of(self, columns: Integers, spare: int) -> Integers:
        """Draw enough columns that few rows are equal in them by chance, but `spare` some."""
        order = self._random.permutation(columns)[spare:]
        mates = np.cumprod(self._chances[order]) * self.n_rows
        return order[: 1 + np.count_nonzero(mates > _CHANCE_MATES)]

    def equal_in(self, columns: Integers) -> Integers:
        """Return pairs [2, pairs] of rows that are equal in the columns."""
        return np.stack(pairs_of(scramble(self._salted[columns].sum(axis=0))))

    def recurring_columns(self) -> Integers:
        """Return the columns that belong to entities.

        Rows that are equal in a few random columns are often copies, and then agree in the entity's
        other columns too. Twice over, that narrows the columns down.
        """
        chances = self._chances
        own = np.flatnonzero(chances < _NEARLY_CONSTANT)
        for share in _SHARED:
            if len(own) < 2:
                break
            hits, trials = np.zeros((2, len(chances)))
            searches = [self.some_of(own, 1 + k % 3 * len(own) // 4) for k in range(_SEARCHES)]
            for some, pairs in zip(searches, map_in_order(self.equal_in, searches)):
                step = pairs.shape[1] // _MOST_COMPARED + 1
                is_open = ~np.isin(np.arange(len(chances)), some)
                hits += is_open * np.equal(*self.by_row[pairs[:, ::step]]).sum(axis=0)
                trials += is_open * len(pairs[0, ::step])
            excess = ratio(hits - trials * chances, trials * (1 - chances))
            clear = excess * np.sqrt(trials * (1 - chances)) > _CLEAR * np.sqrt(chances)
            own = own[(clear & (excess > share * excess[own].max()))[own]]
        return own


def _near_copies(codes: Integers, reach: Flags) -> tuple[Integers, Integers]:
    """Which of the codes[columns, n] belong to entities, and each row's entity.

    Pairs that are near in all of those columns, within their `reach`, are linked.
    """
    matcher = _Matcher(codes)
    own = matcher.recurring_columns()
    if len(own) < 2:
        return own, np.arange(matcher.n_rows)
    searches = [matcher.some_of(own, 0) for _ in range(_LINKINGS)]
    pairs = np.hstack(list(map_in_order(matcher.equal_in, searches)))
    near = (np.abs(np.subtract(*matcher.by_row[:, own][pairs])) <= reach[own]).all(axis=1)
    return own, np.unique(components(matcher.n_rows, *pairs[:, near]), return_inverse=True)[1]


def components(n: int, first: Integers, second: Integers) -> Integers:
    """For each of n rows, the lowest one that links lead to. SciPy's takes longer to import."""
    owner = np.arange(n)
    while (apart := owner[first] != owner[second]).any():
        ends = owner[first[apart]], owner[second[apart]]
        owner[np.maximum(*ends)] = np.minimum(*ends)
        while (owner != (above := owner[owner])).any():
            owner = above
    return owner
