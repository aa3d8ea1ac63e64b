"""Find rows that are far nearer to each other than to any other row, and that share their label.

They are an entity's rows without an ID, or copies with a little noise. Some random rows are
examined, the *probes*. A probe's *mates* are its nearest rows, up to a jump in distance.
"""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.entities import FEWEST_ENTITIES, columns_that_recur_together, components
from minrisk.data.tables.groups import value_codes
from minrisk.data.tables.sample import hash_cells
from minrisk.data.tables.table import Columns, Table
from minrisk.predictor.design import column_names
from minrisk.predictor.design.entity_columns import (
    LARGEST_ENTITY,
    LARGEST_GROUP_SHARE,
    STRONG_AGREEMENT,
)
from minrisk.predictor.design.row_keys import (
    NearRow,
    RankSpace,
    RowKey,
    SameCells,
    SameRegion,
    nearest_others,
)
from minrisk.predictor.design.row_samples import RowSample, agreement_beyond

# These limits were set by the simulations of benchmarks/design.py.

# The search needs this many rows, and it looks at no more rows, cells and columns than these.
_FEWEST_ROWS = 40
_MOST_ROWS = 100_000
_MOST_CELLS = 2_000_000
_MOST_COLUMNS = 100
# The rows of a second, thinner sample, in which larger entities show.
_THINNED_ROWS = 800
# As many rows are probed as the budget of distances allows, within these bounds.
_MOST_DISTANCES = 10_000_000
_FEWEST_PROBES = 300
_MOST_PROBES = 1000

# A row has at most this many mates.
_MOST_MATES = 60
# A jump is where the next row is this many times as far away as the last mate.
_JUMP = 1.7
# The mates are compared with the first few rows after the jump, and those with the further ones.
_COMPARED_NEIGHBOURS = 4
_FURTHER_NEIGHBOURS = 16
# Near copies matter if this share of the rows has mates,
_LEAST_MATED_SHARE = 0.05
# and their labels have this agreement, by this many standard errors.
_LEAST_AGREEMENT = 0.12
_CLEAR_Z = 3.5
# A category explains the groups if it has this many values for each.
_CATEGORY_SHARE = 0.5
# With fewer groups for each class, the groups are just the shape of the classes.
_FEWEST_GROUPS_A_CLASS = 5

# If this share of the probes equal their mates, only equal rows are grouped.
_EXACT_SHARE = 0.9
# Otherwise up to this many rows are each linked to a few of their nearest.
_MOST_LINKED_ROWS = 15_000
_MOST_LINKS = 16
# The radius of a link grows by this factor a step, until the groups are this many times larger.
_RADIUS_GROWTH = 1.15
_MOST_GROWTH_STEPS = 8
_SIZE_GROWTH = 4.0
# More rows than can be linked are divided among at most this many regions.
_MOST_REGIONS = 2000


@dataclass(frozen=True, eq=False)
class NearCopies:
    """The columns in which near copies are alike, their key, and the sample that shows them."""

    columns: Columns
    key: RowKey
    sample: RowSample


@dataclass(frozen=True, eq=False)
class _Mates:
    """What the probes show of their mates.

    Attributes:
        mean_count: The mean number of mates of all probes.
        inner: For each probe that has mates, the distance to its last mate.
        outer: For each of those, the distance to the next row.
        agreement: How much more often mates share their label than mere neighbours do.
    """

    mean_count: float
    inner: Floats
    outer: Floats
    agreement: float


def find_near_copies(sample: RowSample) -> NearCopies | None:
    """Return the near copies in a sample that has no exact ones, if there are any that matter."""
    candidates = tuple(j for j in sample.features if sample.kinds[j] != "text")[:_MOST_COLUMNS]
    if len(candidates) < 2 or sample.table.n_rows < _FEWEST_ROWS:
        return None
    sample = sample.at_most(min(_MOST_ROWS, _MOST_CELLS // len(candidates)))
    columns = columns_that_recur_together(sample.table, candidates)
    if len(columns) < 2:
        return None
    space = RankSpace.of(sample.table, columns)
    # An entity with more rows than a probe looks at shows only in a thinner sample.
    for probed in dict.fromkeys([sample, sample.at_most(_THINNED_ROWS)]):
        mates = _mates_that_share_labels(space.points(probed.table), probed.labels.codes)
        if mates and not _are_a_category(probed, columns, mates):
            return _with_key(sample, space, mates)
    return None


def _with_key(sample: RowSample, space: RankSpace, mates: _Mates) -> NearCopies | None:
    """Return the finding with the key that suits it, unless that makes too few or uneven groups."""
    key: RowKey
    if np.mean(mates.inner == 0) >= _EXACT_SHARE:
        key = SameCells(space.columns, np.zeros(0, np.uint64))
    elif sample.sampling_fraction == 1 and sample.table.n_rows <= _MOST_LINKED_ROWS:
        radius = min(np.quantile(mates.inner, 0.95), np.median(mates.outer) / np.sqrt(_JUMP))
        key = _linked(space, sample.table, float(radius))
    else:
        key = _regions(space, sample, float(np.median(mates.outer)) / np.sqrt(_JUMP))
    sizes = np.unique(key(sample.at_most(_MOST_LINKED_ROWS).table, 0), return_counts=True)[1]
    if len(sizes) < FEWEST_ENTITIES or sizes.max() > LARGEST_GROUP_SHARE * sizes.sum():
        return None
    return NearCopies(space.columns, key, sample)


def _mates_that_share_labels(points: Floats, classes: Integers) -> _Mates | None:
    """Return the mates of some probes, if enough have any and they share their labels.

    Near rows share their label wherever the columns tell something. So the mates are compared with
    the rows just after the jump, and not with chance.
    """
    count = int(np.clip(_MOST_DISTANCES // len(points), _FEWEST_PROBES, _MOST_PROBES))
    probes = np.random.default_rng(0).permutation(len(points))[:count]
    nearest, distances = nearest_others(points, probes, _MOST_MATES + _FURTHER_NEIGHBOURS)
    inner = distances[:, :-_FURTHER_NEIGHBOURS]
    outer = distances[:, 1 : 1 - _FURTHER_NEIGHBOURS]
    widths = np.where(outer > _JUMP * inner, outer - inner, 0.0)
    mated = np.flatnonzero(widths.any(axis=1))
    if len(mated) < max(_LEAST_MATED_SHARE * len(probes), FEWEST_ENTITIES):
        return None
    last_mate = widths[mated].argmax(axis=1)
    agrees = classes[nearest[mated]] == classes[probes[mated], None]
    beyond = np.arange(agrees.shape[1]) - last_mate[:, None]
    with_mates = np.mean(agrees, axis=1, where=beyond <= 0)
    with_neighbours = np.mean(agrees, axis=1, where=(beyond > 0) & (beyond <= _COMPARED_NEIGHBOURS))
    if np.median(inner[mated, last_mate]) == 0:
        # Coarse cells are equal by chance too. Then labels agree ever more as rows get nearer, and
        # equal rows merely continue that rise.
        is_further = (beyond > _COMPARED_NEIGHBOURS) & (beyond <= _FURTHER_NEIGHBOURS)
        with_neighbours += max(with_neighbours.mean() - agrees[is_further].mean(), 0.0)
    # Probes that are each other's mates share their label, but each has neighbours of its own. So
    # the number of independent cases is taken as the geometric mean of groups and probes.
    is_probed_mate = np.isin(nearest[mated], probes) & (beyond <= 0)
    groups = float((1 / (1 + is_probed_mate.sum(axis=1))).sum())
    found = agreement_beyond(with_mates, with_neighbours, np.sqrt(groups * len(mated)))
    if found.share < _LEAST_AGREEMENT or found.z < _CLEAR_Z:
        return None
    return _Mates(
        mean_count=float((last_mate + 1).sum() / len(probes)),
        inner=inner[mated, last_mate],
        outer=outer[mated, last_mate],
        agreement=found.share,
    )


def _linked(space: RankSpace, table: Table, radius: float) -> NearRow:
    """Return the key under which rows within a radius of each other are of one group.

    A missed link flatters the test, while a false one does little harm. So the radius grows until
    the groups begin to run into each other.
    """
    hashes, first = np.unique(hash_cells(table, space.columns), return_index=True)
    points = space.points(table[first])
    nearest, distances = nearest_others(points, np.arange(len(points)), _MOST_LINKS)

    def owners_within(distance: float) -> Integers:
        rows, places = np.nonzero(distances <= distance)
        return components(len(points), rows, nearest[rows, places])

    def typical_size(owners: Integers) -> float:
        return float(np.bincount(owners)[owners].mean())

    owners = owners_within(radius)
    largest = min(_SIZE_GROWTH * typical_size(owners), len(points) / (2 * FEWEST_ENTITIES))
    for _ in range(_MOST_GROWTH_STEPS):
        wider = owners_within(radius * _RADIUS_GROWTH)
        if typical_size(wider) > largest:
            break
        owners = wider
        radius *= _RADIUS_GROWTH
    groups = scramble(owners.astype(np.uint64) + np.uint64(1))
    return NearRow(space=space, hashes=hashes, points=points, groups=groups, radius=radius)


def _regions(space: RankSpace, sample: RowSample, radius: float) -> SameRegion:
    """Return regions around random rows, of which no two are near copies of each other."""
    centres = space.points(sample.at_most(_MOST_REGIONS).table)
    nearest, distances = nearest_others(centres, np.arange(len(centres)), _MOST_LINKS)
    rows, places = np.nonzero(distances <= radius)
    owners = components(len(centres), rows, nearest[rows, places])
    return SameRegion(space, centres[np.unique(owners)])


def _are_a_category(sample: RowSample, columns: Columns, mates: _Mates) -> bool:
    """Return whether the groups are those of a category or a class, which new rows will share."""
    size = 1 + mates.mean_count / sample.sampling_fraction
    groups = sample.table.n_rows / sample.sampling_fraction / size
    if groups < _FEWEST_GROUPS_A_CLASS * sample.labels.n_classes:
        return True
    if size > LARGEST_ENTITY and mates.agreement < STRONG_AGREEMENT:
        return True
    return any(
        value_codes(sample.table.column(column)).max()
        > _CATEGORY_SHARE * min(groups, sample.table.n_rows)
        for column in columns
        if column_names.says_category(sample.name_of(column))
    )
