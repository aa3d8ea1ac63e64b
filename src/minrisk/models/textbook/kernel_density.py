"""The column kind "kernel": each class's bin counts, smoothed by a normal curve."""

from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from minrisk.base.arrays import Floats, Integers, offsets_of, ratio, tally
from minrisk.data.kernels.codes import bin_codes, count_codes
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import MIN_ROWS_PER_VALUE
from minrisk.data.tables.table import Columns, Table
from minrisk.models.factor import DrawSample, Factor, Smoothing
from minrisk.models.marginals import Marginals, marginal_of_bins
from minrisk.models.summaries.counts import SlotCounts
from minrisk.models.terms import Axis
from minrisk.models.textbook.lookup import Located, Lookup, log_table, smoothed_shares
from minrisk.models.transforms.bins import (
    Edges,
    check_edges,
    distinct_values,
    padded_edges,
    quantile_edges,
)
from minrisk.models.transforms.blurring import blurred_edges, rounded_outward

_EVEN_EDGES, _QUANTILE_BINS = 190, 64  # together, a column's codes number under 256


class KernelDensity(Factor, frozen=True, tag="kernel"):
    """The family of numbers of any shape: a smoothed histogram over fixed `edges`."""

    edges: tuple[Edges, ...]

    def __post_init__(self) -> None:
        check_edges(self.edges, len(self.columns))

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        rows = sample()
        values = numbers_of(rows.table, columns).T
        return [cls(columns, tuple(_grid(column, rows.represents) for column in values))]

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        codes = bin_codes(numbers_of(batch, self.columns), padded_edges(self.edges))
        offsets = self._offsets()
        counts = count_codes(codes, offsets, labels.codes, labels.weights, labels.n_classes)
        return SlotCounts(counts)

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Lookup:
        counts = [statistic.counts[:, a + 1 : b] for a, b in pairwise(self._offsets())]
        shares = [_shares(np.array(e), c, smoothing.alpha) for e, c in zip(self.edges, counts)]
        axes = list(map(Axis, self.columns, self.edges))
        return Lookup(axes, log_table(shares), partial(self._locate, padded_edges(self.edges)))

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        counts = np.split(statistic.counts.sum(axis=0), self._offsets()[1:-1])
        return list(map(marginal_of_bins, self.columns, self.edges, counts))

    def _offsets(self) -> Integers:
        return offsets_of([len(edges) + 2 for edges in self.edges])

    def _locate(self, edges: Floats, table: Floats, batch: Table) -> Located:
        return bin_codes(numbers_of(batch, self.columns), edges), self._offsets(), table


def _grid(values: Floats, weights: Floats) -> Edges:
    """Even bins somewhat past the data's range, and quantile bins where the data crowd."""
    distinct, mass = distinct_values(values, weights)
    low, high = (distinct[0], distinct[-1]) if len(distinct) else (0.0, 0.0)
    margin = (high - low) / 4 or 4 * max(abs(low), 1.0)
    even = np.linspace(low - margin, high + margin, _EVEN_EDGES)
    return tuple(np.union1d(even, quantile_edges(distinct, mass, _QUANTILE_BINS)).tolist())


def blurred_grid(values: Floats, weights: Floats, rows: Floats) -> Edges:
    """Return a grid that gives away neither the extremes nor the number of a lone row.

    Each value stands for so many `rows`.
    """
    distinct, mass = distinct_values(values, weights)
    if len(distinct) < 2:
        return _grid(values, weights)
    low, high = rounded_outward(distinct[0], distinct[-1])
    margin = (high - low) / 4
    even = np.linspace(low - margin, high + margin, _EVEN_EDGES)
    crowded = tuple(quantile_edges(distinct, mass, _QUANTILE_BINS).tolist())
    edges = np.union1d(even, blurred_edges(crowded, values, rows))
    known = ~np.isnan(values)
    counts = tally(np.searchsorted(edges, values[known]), rows[known], len(edges) + 1)
    is_thin = (counts > 0) & (counts < MIN_ROWS_PER_VALUE)
    return tuple(edges[~(is_thin[:-1] | is_thin[1:])].tolist())


def _shares(edges: Floats, counts: Floats, alpha: float) -> Floats:
    """Each class's share of each bin, with `alpha` rows spread like all classes together."""
    widths = np.diff(edges)
    widths = np.concatenate([widths[:1], widths, widths[-1:]])
    centres = np.append(edges, edges[-1] + widths[-1]) - widths / 2
    spread = np.stack([_spread(centres, widths, row) for row in counts])
    overall = smoothed_shares(spread.sum(axis=0), 1e-6)
    return ratio(spread + alpha * overall, counts.sum(axis=1)[:, None] + alpha, otherwise=overall)


def _spread(centres: Floats, widths: Floats, counts: Floats) -> Floats:
    """Smooth by Silverman's bandwidth, 0.9 min(sd, IQR / 1.34) n^(-1/5)."""
    total, used = counts.sum(), counts > 0
    if not total:
        return counts
    deviation = np.sqrt(counts @ (centres - counts @ centres / total) ** 2 / total)
    lower, upper = np.searchsorted(np.cumsum(counts), [total * 0.2500001, total * 0.7500001])
    scale = min(deviation, (centres[upper] - centres[lower]) / 1.34 or deviation)
    bandwidth = max(0.9 * scale * total**-0.2, widths[used].min() / 2)
    reach = np.exp(-0.5 * ((centres - centres[used, None]) / bandwidth) ** 2) * widths
    return np.asarray(counts[used] @ (reach / reach.sum(axis=1, keepdims=True)))
