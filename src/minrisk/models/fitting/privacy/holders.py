"""Count how many people had each value, as far as that matters: up to three.

A holder is a row. Copies of a row are one holder, and so are the rows of a small group.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from minrisk.base.arrays import Array, Integers
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.columns import codes_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import FEWEST_HOLDERS
from minrisk.data.tables.sample import MOSTLY_DISTINCT, by_name, hash_contents
from minrisk.data.tables.sparse import Sparse
from minrisk.data.tables.table import Columns, Table

_NOBODY = np.iinfo(np.uint64).max
_LARGEST_PERSON = 50  # rows; a larger group is a place, such as a shop, and not a person
_ROW_BITS = 40  # of a row's number in its part


@dataclass(frozen=True, eq=False)
class Tally:
    """Values, and the lowest hashes of their distinct holders, with shape [3, values].

    The lowest of the whole are among the lowest of its parts, so tallies merge exactly.
    """

    values: tuple[str, ...]
    lowest: Array

    @classmethod
    def of(cls, values: tuple[str, ...], codes: Integers, holders: Array) -> "Tally":
        """Tally occurrences: `holders[i]` had `values[codes[i]]`."""
        lowest = np.full((FEWEST_HOLDERS, len(values)), _NOBODY, np.uint64)
        for rank in lowest:
            np.minimum.at(rank, codes, holders)
            holders = np.where(holders == rank[codes], _NOBODY, holders)
        return cls(values, lowest)

    def merge(self, other: "Tally") -> "Tally":
        places: dict[str, int] = {}
        codes = [places.setdefault(value, len(places)) for value in self.values + other.values]
        holders = np.hstack([self.lowest, other.lowest]).ravel()
        return Tally.of(tuple(places), np.tile(np.array(codes, np.int64), FEWEST_HOLDERS), holders)

    @property
    def present(self) -> set[str]:
        return set(compress(self.values, (self.lowest[0] != _NOBODY).tolist()))

    @property
    def common(self) -> set[str]:
        """The values that had at least three holders."""
        return set(compress(self.values, (self.lowest[-1] != _NOBODY).tolist()))


Census = Mapping[int, Tally]
"""For some columns, the tally of their levels or their words."""


def merged_census(first: Census, second: Census) -> Census:
    """Return the census of both sets of rows, which have the same columns."""
    return {column: tally.merge(second[column]) for column, tally in first.items()}


@dataclass(frozen=True, eq=False)
class Holders:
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
    def _contents(self) -> Array:
        """A hash of each row's cells, label, group and time."""
        hashes = hash_contents(self.table, self.labels, by_name(self.table, self.features), 0)[1]
        if (times := self.labels.times) is None:
            return hashes
        return np.asarray(scramble(hashes + np.asarray(times, np.float64).view(np.uint64)))

    @cached_property
    def _of_rows(self) -> Array:
        holders, count = self._contents, self.table.n_rows
        if len(np.unique(holders)) < MOSTLY_DISTINCT * count:
            holders = np.arange(count, dtype=np.uint64) + np.uint64(self.part << _ROW_BITS)
        if (groups := self.labels.groups) is None:
            return holders
        _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return np.where(sizes[members] <= _LARGEST_PERSON, groups.astype(np.uint64), holders)

    def of_levels(self, column: int) -> Tally:
        coded = codes_of(self.table, (column,))
        filled = np.flatnonzero(coded.codes[0])
        holders = self._contents if column == self.id_column else self._of_rows
        return Tally.of(coded.levels[0], coded.codes[0, filled] - 1, holders[filled])

    def of_tokens(self, found: Sparse, vocabulary: tuple[str, ...]) -> Tally:
        """Tally what `tokens_of` has found in the table."""
        return Tally.of(vocabulary, found.columns, self._of_rows[found.rows])
