"""The rows on which a test design is found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Array, Integers
from minrisk.data.reading.kinds import IGNORE
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import by_name, hash_cells
from minrisk.data.tables.table import Columns, Table


def originals(keys: Array, labels: Labels) -> Integers:
    """Return, in order, the first of each set of rows that have the same key and label."""
    keys_with_labels = keys + labels.codes.astype(np.uint64)
    return np.sort(np.unique(keys_with_labels, return_index=True)[1])


@dataclass(frozen=True, eq=False)
class RowSample:
    """Some or all of the training rows, with every column and its kind.

    `sampling_fraction` is the chance that a row which belongs with one of these is here too.
    """

    table: Table
    labels: Labels
    kinds: tuple[str, ...]
    sampling_fraction: float = 1.0

    def name_of(self, column: int) -> str:
        return self.table.names[column] if self.table.names else f"x{column}"

    @cached_property
    def features(self) -> Columns:
        """The columns that the model may use, in an order that does not depend on the file's."""
        return by_name(self.table, tuple(j for j, kind in enumerate(self.kinds) if kind != IGNORE))

    @cached_property
    def contents(self) -> Array:
        """A hash of each row's features."""
        return hash_cells(self.table, self.features)

    def at_most(self, count: int) -> "RowSample":
        """Return so many of the rows, drawn at random."""
        if self.table.n_rows <= count:
            return self
        rows = np.sort(np.random.default_rng(0).choice(self.table.n_rows, count, replace=False))
        share = self.sampling_fraction * count / self.table.n_rows
        return RowSample(self.table[rows], self.labels[rows], self.kinds, share)

    def without_copies(self) -> "RowSample":
        """Return the first of each set of rows that have the same features and label."""
        rows = originals(self.contents, self.labels)
        if len(rows) == self.table.n_rows:
            return self
        return replace(self, table=self.table[rows], labels=self.labels[rows])


@dataclass(frozen=True, eq=False)
class Samples:
    """Samples of a table of `n_rows` rows. For a table in memory, `random` is all of it.

    A random sample of a large file seldom holds two rows of one entity. So `whole_values` has, for
    some columns, all the rows of a few of their values. Under None, it has all the rows of a few
    combinations of the other columns' values.
    """

    random: RowSample
    n_rows: int
    whole_values: Mapping[int | None, RowSample] = field(default_factory=dict)
