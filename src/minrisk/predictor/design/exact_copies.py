"""Tell exact copies from rows that are equal by chance, and find classes that were oversampled."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, count_distinct, ratio
from minrisk.data.tables.groups import value_hashes
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.sample import hash_cells
from minrisk.data.tables.table import Columns, Table
from minrisk.predictor.design.row_keys import RankSpace, SameCells, nearest_others
from minrisk.predictor.design.row_samples import RowSample, Samples, agreement_beyond, originals

# These limits were set by the simulations of benchmarks/design.py.

# Copies matter from this many rows on, if they are also this share of any one class.
_FEWEST_COPIES = 5
_LEAST_COPIED_SHARE = 0.02
# A row is not a copy if chance gives it this many equal rows, or if it is this share of the table.
_COMMON_TWINS = 1.0
_COMMON_SHARE = 0.05
# Chance does not repeat a row with this many values that no other row has.
_FEWEST_OWN_VALUES = 2
# Coarser rows are copies only if there are this many times more equal rows than chance gives,
_LEAST_EXCESS = 2.0
# and if their labels have this agreement, by this many standard errors.
_LEAST_AGREEMENT = 0.5
_CLEAR_Z = 3.0
# For that agreement, each of some probed rows is compared with its nearest few among some others.
_MOST_PROBES = 500
_COMPARED_NEIGHBOURS = 3
_MOST_NEIGHBOURS = 20_000
# Values are counted in this many rows, which bounds the time.
_MOST_COUNTED_ROWS = 100_000

# A class is oversampled if this share of its rows are copies,
_OVERSAMPLED_SHARE = 0.2
# while another class has under this many times its rate of copies,
_UNCOPIED_RATIO = 0.1
# and would have had at least this many copies at the same rate.
_FEWEST_MISSING_COPIES = 15


@dataclass(frozen=True, eq=False)
class Copies:
    """The key that keeps exact copies together, and the sample that shows them."""

    key: SameCells
    sample: RowSample


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """How many of a sample's distinct rows have each value, by the values' sorted hashes.

    `n_rows` is the length of the whole table, and `is_text` says which features are free text.
    """

    features: Columns
    n_rows: int
    values: tuple[tuple[Array, Array], ...]
    is_text: Flags

    @classmethod
    def of(cls, samples: Samples) -> "ValueCounts":
        """Count the values of the random sample's features."""
        sample = samples.random.at_most(_MOST_COUNTED_ROWS)
        distinct = sample.table[np.unique(sample.contents, return_index=True)[1]]
        hashes = (value_hashes(distinct.column(j)) for j in sample.features)
        values = tuple(np.unique(each, return_counts=True) for each in hashes)
        is_text = np.array([sample.kinds[j] == "text" for j in sample.features])
        return cls(sample.features, samples.n_rows, values, is_text)

    def others_with(self, table: Table) -> Floats:
        """Return [features, rows]: how many other distinct rows have each cell's value."""
        others = np.empty((len(self.values), table.n_rows))
        for own, column, (known, counts) in zip(others, self.features, self.values):
            hashes = value_hashes(table.column(column))
            at = np.minimum(known.searchsorted(hashes), len(known) - 1)
            own[:] = np.where(known[at] == hashes, counts[at] - 1, 0)
        return others

    def expected_twins(self, table: Table) -> Floats:
        """Return how many equal rows each row would have, if the columns were independent."""
        distinct = self.values[0][1].sum()
        shares = (self.others_with(table) + 0.5) / distinct
        return np.asarray(self.n_rows * np.exp(np.log(shares).sum(axis=0)))

    def are_too_fine_for_chance(self, table: Table) -> Flags:
        """Return whether each row has a text, or two other values, that no other row has."""
        is_own = self.others_with(table) == 0
        has_own_text = is_own[self.is_text].any(axis=0)
        return np.asarray(has_own_text | (is_own.sum(axis=0) >= _FEWEST_OWN_VALUES))

    def are_rare(self, table: Table) -> Flags:
        """Return whether each row is one that chance would hardly repeat."""
        return (self.expected_twins(table) < _COMMON_TWINS) | self.are_too_fine_for_chance(table)


def find_copies(samples: Samples) -> Copies | None:
    """Return the exact copies, if there are enough of them that chance does not explain."""
    sample = max(_samples_with_whole_copies(samples), key=_share_of_repeats)
    _, first, pattern, sizes = np.unique(
        sample.contents, return_index=True, return_inverse=True, return_counts=True
    )
    follows_equal_row = first[pattern] != np.arange(len(pattern))
    if not _are_enough(sample.labels, follows_equal_row):
        return None
    counts = ValueCounts.of(samples)
    is_rare = counts.are_rare(sample.table[first])
    is_rare &= sizes <= max(_COMMON_SHARE * len(pattern), _FEWEST_COPIES)
    is_repeat = is_rare[pattern] & follows_equal_row
    if not _are_enough(sample.labels, is_repeat):
        return None
    repeated = np.flatnonzero(is_rare & (sizes > 1))
    if counts.are_too_fine_for_chance(sample.table[first[repeated]]).mean() < 0.5:
        by_chance = counts.expected_twins(sample.table[first[is_rare]]).sum()
        if np.count_nonzero(is_rare[pattern] & (sizes[pattern] > 1)) < _LEAST_EXCESS * by_chance:
            return None
        if not _share_labels(sample, first, pattern, repeated):
            return None
    random = samples.random.at_most(_MOST_COUNTED_ROWS)
    common = [random.contents[~counts.are_rare(random.table)], sample.contents[first[~is_rare]]]
    return Copies(SameCells(sample.features, np.unique(np.concatenate(common))), sample)


def share_with_twins(samples: Samples, features: Columns) -> float:
    """Return the share of the table's rows that have a row which is equal in these features."""
    shares = []
    for sample in _samples_with_whole_copies(samples):
        sizes = np.unique(hash_cells(sample.table, features), return_counts=True)[1]
        shares.append(float(sizes[sizes > 1].sum() / sizes.sum()))
    return max(shares)


def _samples_with_whole_copies(samples: Samples) -> list[RowSample]:
    """Return the random sample, and those that have all the copies of each of their rows."""
    features = {None, *samples.random.features}
    whole = [sample for column, sample in samples.whole_values.items() if column in features]
    return [samples.random, *whole]


def _share_of_repeats(sample: RowSample) -> float:
    """Return the share of the rows whose features equal an earlier row's."""
    return 1 - count_distinct(sample.contents) / sample.table.n_rows


def _are_enough(labels: Labels, is_repeat: Flags) -> bool:
    """Return whether the repeats are enough, in any one class or in all, to change a figure."""
    repeats = np.bincount(labels.codes, is_repeat)
    rows = np.bincount(labels.codes)
    least = np.maximum(_LEAST_COPIED_SHARE * np.append(rows, rows.sum()), _FEWEST_COPIES)
    return bool((np.append(repeats, repeats.sum()) >= least).any())


def _share_labels(sample: RowSample, first: Array, pattern: Array, repeated: Array) -> bool:
    """Return whether equal rows share their label far more often than nearly equal ones do.

    `first` has the first row of each distinct pattern, and `pattern` the pattern of each row.
    """
    random = np.random.default_rng(0)
    probes = random.permutation(repeated)[:_MOST_PROBES]
    others = np.setdiff1d(random.permutation(len(first))[:_MOST_NEIGHBOURS], probes)
    rows = first[np.concatenate([probes, others])]
    if len(rows) <= _COMPARED_NEIGHBOURS:
        return False
    distinct = sample.table[rows]
    classes = sample.labels.codes
    points = RankSpace.of(distinct, sample.features).points(distinct)
    nearest = nearest_others(points, np.arange(len(probes)), _COMPARED_NEIGHBOURS)[0]
    with_neighbours = (classes[rows[nearest]] == classes[first[probes], None]).mean(axis=1)
    agreeing = np.bincount(pattern, classes == classes[first[pattern]]) - 1
    with_mates = agreeing[probes] / (np.bincount(pattern)[probes] - 1)
    found = agreement_beyond(with_mates, with_neighbours, len(probes))
    return found.share >= _LEAST_AGREEMENT and found.z >= _CLEAR_Z


def oversampled_classes(groups: Array, labels: Labels) -> dict[Label, float]:
    """Return the rows per original of each class that has many copies, if another has almost none.

    Copies that arise naturally occur in every class, and new rows will have them too.
    """
    rows = np.bincount(labels.codes, minlength=labels.n_classes)
    distinct = np.bincount(labels.codes[originals(groups, labels)], minlength=labels.n_classes)
    rates = ratio(rows - distinct, rows)
    is_uncopied = rates < _UNCOPIED_RATIO * rates.max()
    is_oversampled = rates >= _OVERSAMPLED_SHARE
    if rows[is_uncopied].sum() * rates.max() < _FEWEST_MISSING_COPIES:
        return {}
    # Oversampling inflates the rarer classes. Copies of the commonest one are the data's own.
    if is_oversampled[distinct.argmax()]:
        return {}
    return {
        labels.classes[code]: float(rows[code] / distinct[code])
        for code in np.flatnonzero(is_oversampled)
    }
