"""Densities that are a table with one log probability for each slot."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio, safe_log
from minrisk.data.kernels.codes import add_lookups
from minrisk.data.tables.table import Table
from minrisk.models.terms import Axis, TableTerm

Located = tuple[Integers, Integers, Floats]
"""A batch's codes [d, n], where each column's slots start, and a table [classes, slots]."""


def smoothed_shares(counts: Floats, alpha: float) -> Floats:
    """Return (n_k + alpha) / (n + alpha K) along the last axis, or even shares for no counts."""
    levels = counts.shape[-1]
    totals = counts.sum(axis=-1, keepdims=True)
    return ratio(counts + alpha, totals + alpha * levels, otherwise=1 / max(levels, 1))


def log_table(shares: list[Floats]) -> Floats:
    """Return the logs of the columns' shares[classes, levels] end to end, each after a gap's 0."""
    missing = np.ones((len(shares[0]), 1))
    return safe_log(np.hstack([part for column in shares for part in (missing, column)]))


def column_terms(axes: Iterable[Axis], table: Floats) -> Iterator[TableTerm]:
    """Yield a term for each column of table[classes, slots]. An unseen level has no slot there."""
    start = 0
    for axis in axes:
        size = len(axis.levels) + 1 if axis.edges is None else len(axis.edges) + 2
        yield TableTerm((axis,), np.arange(size)[:, None], table[:, start : start + size])
        start += size


@dataclass(frozen=True, eq=False)
class Lookup:
    """A density that looks codes up in table[classes, slots], which has each axis in turn.

    `locate` gives a batch's codes[d, n], their offsets, and the table in those codes.
    """

    axes: list[Axis]
    table: Floats
    locate: Callable[[Floats, Table], Located]

    def terms(self) -> Iterator[TableTerm]:
        """Yield a term for each column."""
        return column_terms(self.axes, self.table)

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""
        codes, offsets, table = self.locate(self.table, batch)
        add_lookups(codes, offsets, table, scores)

    def by_column(self, batch: Table) -> Floats:
        """Return each column's log density, as [classes, n, columns]."""
        codes, offsets, table = self.locate(self.table, batch)
        return table[:, codes.T + offsets[:-1]]
