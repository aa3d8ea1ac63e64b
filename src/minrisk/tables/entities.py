"""Guess which rows are of one entity: those that share many cells, and their label, past chance."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from minrisk.arrays import Array, Flags, Integers, offsets_of, ratio
from minrisk.kernels.scan import salt_of, scramble
from minrisk.runtime.threads import map_in_order
from minrisk.tables.groups import hash_texts
from minrisk.tables.labels import Labels
from minrisk.tables.table import Columns, Strings, Table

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
        first, second = _pairs(key)
        fine = (np.asarray(table.column(columns[j])) for j in own if reach[j])
        exact = sum(np.mean(each[first] == each[second]) > _EXACT for each in fine) > 1
        if joint := _judged(tuple(columns[j] for j in own), key, labels):
            found.append(replace(joint, exact=exact))
    return found


def _by_itself(table: Table, labels: Labels, column: int) -> tuple[Entities | None, Integers, bool]:
    """The column's entities, its coarse bins, and whether a near copy may lie in the next bin."""
    cells, found = table.column(column), None
    is_number = not isinstance(cells, Strings)
    if isinstance(cells, Strings):  # by hashes, which no order of the rows changes
        cells = np.append(hash_texts(cells.levels), np.uint64(0)).argsort().argsort()[cells.codes]
    values = np.ascontiguousarray(cells)
    ordered = np.sort(values)
    distinct = ordered[np.append(True, (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]))]
    if FEWEST_ENTITIES <= len(distinct) <= len(values) - _FEWEST_PAIRS:
        found = _judged((column,), np.searchsorted(distinct, values), labels, ordered=is_number)
    is_fine, step = is_number and len(distinct) > 2 * _BINS, len(values) // _BINS
    return found, np.searchsorted(ordered[step::step] if is_fine else distinct, values), is_fine


def _is_category(found: Entities) -> bool:
    few = found.key.max() < min(_MANY_ENTITIES, len(found.key) / _MANY_ROWS)
    return bool(few) and found.agreement < _BINDING


def _pairs(key: Array) -> tuple[Integers, Integers]:
    """Each row that has a later one of the same key, and the next such."""
    # Sorting values is far faster than sorting positions, so each carries its row.
    both = np.sort(key.astype(np.uint64) << _ROW_BITS | np.arange(len(key), dtype=np.uint64))
    same = np.flatnonzero(np.diff(both >> _ROW_BITS) == 0)
    rows = (both & (np.uint64(1) << _ROW_BITS) - np.uint64(1)).astype(np.int64)
    return rows[same], rows[same + 1]


def _chance(codes: Integers) -> float:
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
    (first, second), chance = _pairs(key), _chance(y)
    agreement = float(np.mean(y[first] == y[second]))
    error = np.sqrt(chance * (1 - chance) / len(first))
    if ordered and agreement > chance + _CLEAR * error:
        order, next_key = np.argsort(key, kind="stable"), np.minimum(key[first] + 1, len(sizes) - 1)
        mates = order[offsets_of(sizes)[next_key] + first % sizes[next_key]]
        chance = max(chance, float(np.mean(y[first] == y[mates])))
    if agreement - chance <= max(_CLEAR * error, _LEAST_AGREEMENT * (1 - chance)):
        return None
    return Entities(columns, key, (agreement - chance) / (1 - chance))


def _near_copies(codes: Integers, reach: Flags) -> tuple[Integers, Integers]:
    """Which of the codes[columns, n] belong to entities, and each row's entity.

    Rows that are equal in a few random columns are often copies, and then agree in the entity's
    other columns too. Twice over, that narrows the columns down. Pairs that are near in all that
    are left, within their `reach`, are then linked.
    """
    n, chances = codes.shape[1], np.array(list(map(_chance, codes)))
    random, salts = np.random.default_rng(0), scramble(salt_of(np.arange(len(codes))))
    by_row, own = (
        np.ascontiguousarray(codes.T, np.int32),
        np.flatnonzero(chances < _NEARLY_CONSTANT),
    )

    salted = salts[:, None] * codes.astype(np.uint64)

    def some_columns(spare: int) -> Integers:
        order = random.permutation(own)[spare:]
        return order[: 1 + np.count_nonzero(np.cumprod(chances[order]) * n > _CHANCE_MATES)]

    def equal_in(some: Integers) -> Integers:
        return np.stack(_pairs(scramble(salted[some].sum(axis=0))))

    for share in _SHARED:
        if len(own) < 2:
            return own, np.arange(n)
        hits, trials = np.zeros((2, len(codes)))
        searches = [some_columns(1 + k % 3 * len(own) // 4) for k in range(_SEARCHES)]
        for some, pairs in zip(searches, map_in_order(equal_in, searches)):
            step = pairs.shape[1] // _MOST_COMPARED + 1
            open_ = ~np.isin(np.arange(len(codes)), some)
            hits += open_ * np.equal(*by_row[pairs[:, ::step]]).sum(axis=0)
            trials += open_ * len(pairs[0, ::step])
        excess = ratio(hits - trials * chances, trials * (1 - chances))
        clear = excess * np.sqrt(trials * (1 - chances)) > _CLEAR * np.sqrt(chances)
        own = own[(clear & (excess > share * excess[own].max()))[own]]
    if len(own) < 2:
        return own, np.arange(n)
    searches, cells = [some_columns(0) for _ in range(_LINKINGS)], by_row[:, own]
    pairs = np.hstack(list(map_in_order(equal_in, searches)))
    near = (np.abs(np.subtract(*cells[pairs])) <= reach[own]).all(axis=1)
    return own, np.unique(_components(n, *pairs[:, near]), return_inverse=True)[1]


def _components(n: int, first: Integers, second: Integers) -> Integers:
    """For each of n rows, the lowest one that links lead to. SciPy's takes longer to import."""
    owner = np.arange(n)
    while (apart := owner[first] != owner[second]).any():
        ends = owner[first[apart]], owner[second[apart]]
        owner[np.maximum(*ends)] = np.minimum(*ends)
        while (owner != (above := owner[owner])).any():
            owner = above
    return owner
