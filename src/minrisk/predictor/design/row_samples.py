"""The rows on which a test design is found, and how far related rows agree in their labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import columns_by_name, hash_cells
from minrisk.data.tables.table import Columns, Table

# In a measure of agreement, any classes beyond this many of the largest count as one.
_MOST_CLASSES = 20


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
        """Return the column's name, or one such as "x0" in a table without names."""
        return self.table.names[column] if self.table.names else f"x{column}"

    @cached_property
    def features(self) -> Columns:
        """Return the columns that the model may use, in an order that is not the file's."""
        return columns_by_name(
            self.table, tuple(j for j, kind in enumerate(self.kinds) if kind != IGNORE)
        )

    @cached_property
    def contents(self) -> Array:
        """Return a hash of each row's features."""
        return hash_cells(self.table, self.features)

    def at_most(self, count: int) -> "RowSample":
        """Return at most `count` of the rows, drawn at random."""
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


@dataclass(frozen=True)
class Agreement:
    """How much more often related rows have the same label than other rows do.

    Attributes:
        share: It is 0 where related rows agree as others do, and 1 where they always agree.
        z: How many standard errors that lies above 0.
    """

    share: float
    z: float


def agreement_within(groups: Integers, classes: Integers, *, ordered: bool) -> Agreement:
    """Return the intraclass correlation of the labels, for groups that are numbered from 0.

    If the groups are the `ordered` values of a number, any trend makes their rows agree. The
    agreement between each value and the next is then taken off.
    """
    rank = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
    classes = np.minimum(rank[classes], _MOST_CLASSES)
    shares = np.bincount(classes) / len(classes)
    sizes = np.bincount(groups)
    cells = groups.astype(np.int64) * len(shares) + classes
    counts = np.bincount(cells, minlength=len(sizes) * len(shares)).reshape(len(sizes), -1)
    repeated = sizes > 1
    counts = counts[repeated]
    sizes = sizes[repeated]
    # A row's residual is its class as an indicator, less the classes' shares.
    residual_sums = counts - sizes[:, None] * shares
    own_squares = counts @ (1 - 2 * shares + shares @ shares)
    pair_means = ((residual_sums**2).sum(axis=1) - own_squares) / (sizes * (sizes - 1))
    covariance = np.diag(shares) - np.outer(shares, shares)
    weights = sizes - 1.0
    excess = float(weights @ pair_means)
    variance = float((covariance**2).sum() * (weights**2 @ (2 / (sizes * (sizes - 1)))))
    possible = float(np.trace(covariance) * weights.sum())
    if ordered and len(sizes) > 1:
        means = residual_sums / sizes[:, None]
        with_next = (means[1:] * means[:-1]).sum(axis=1)
        trend = max(float(weights[1:] @ with_next + weights[:-1] @ with_next) / 2, 0.0)
        excess -= trend
        possible -= trend
        variance *= 2
    return Agreement(float(ratio(excess, possible)), _z_score(excess, variance))


def agreement_beyond(with_mates: Floats, with_neighbours: Floats, cases: float) -> Agreement:
    """Compare how often some rows share their label with their mates, and with mere neighbours.

    `cases` is the number of independent cases that the rows amount to.
    """
    gains = with_mates - with_neighbours
    share = float(ratio(gains.mean(), 1 - with_neighbours.mean()))
    return Agreement(share, _z_score(gains.mean() * cases, gains.var() * cases))


def _z_score(total: float, variance: float) -> float:
    """Return the total as a number of standard errors.

    The term of Bernstein's inequality keeps a few pairs of a rare class from looking certain.
    """
    return float(ratio(total, np.sqrt(variance + abs(total) / 3)))
