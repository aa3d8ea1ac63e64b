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
    blurred_edges,
    check_edges,
    distinct_values,
    padded_edges,
    quantile_edges,
    rounded_outward,
)

# With both, a column's codes number under 256.
_EVEN_EDGES = 190
_QUANTILE_BINS = 64
# The pseudo-count that keeps every bin's overall share above zero.
_OVERALL_ALPHA = 1e-6


class KernelDensity(Factor, frozen=True, tag="kernel"):
    """The family of numbers of any shape: a smoothed histogram over fixed `edges`."""

    edges: tuple[Edges, ...]

    def __post_init__(self) -> None:
        check_edges(self.edges, len(self.columns))

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        """Return one factor, with a grid for each column that is learnt on the sample."""
        rows = sample()
        values = numbers_of(rows.table, columns).T
        return [cls(columns, tuple(_grid(column, rows.sampling_weights) for column in values))]

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return the weight of each bin in each class."""
        codes = bin_codes(numbers_of(batch, self.columns), padded_edges(self.edges))
        offsets = self._offsets()
        counts = count_codes(codes, offsets, labels.codes, labels.weights, labels.n_classes)
        return SlotCounts(counts)

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> Lookup:
        """Return the table of each bin's smoothed log share in each class."""
        shares = [
            _bin_shares(np.array(edges), statistic.counts[:, start + 1 : stop], smoothing.alpha)
            for edges, (start, stop) in zip(self.edges, pairwise(self._offsets()))
        ]
        return Lookup(
            axes=list(map(Axis, self.columns, self.edges)),
            table=log_table(shares),
            locate=partial(self._locate, padded_edges(self.edges)),
        )

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return the weight of each column's bins over all classes."""
        counts = np.split(statistic.counts.sum(axis=0), self._offsets()[1:-1])
        return list(map(marginal_of_bins, self.columns, self.edges, counts))

    def _offsets(self) -> Integers:
        """Return where each column's slots start, and where the last one's end."""
        return offsets_of([len(edges) + 2 for edges in self.edges])

    def _locate(self, edges: Floats, table: Floats, batch: Table) -> Located:
        """Return the batch's bins as codes, their offsets, and the table as it is."""
        return bin_codes(numbers_of(batch, self.columns), edges), self._offsets(), table


def _grid(values: Floats, weights: Floats) -> Edges:
    """Return edges that are even to somewhat past the data, and at quantiles where they crowd."""
    distinct, mass = distinct_values(values, weights)
    low, high = (distinct[0], distinct[-1]) if len(distinct) else (0.0, 0.0)
    margin = (high - low) / 4 or 4 * max(abs(low), 1.0)
    even = np.linspace(low - margin, high + margin, _EVEN_EDGES)
    return tuple(np.union1d(even, quantile_edges(distinct, mass, _QUANTILE_BINS)).tolist())


def blurred_grid(values: Floats, weights: Floats, rows: Floats) -> Edges:
    """Return a grid that gives away neither the extremes nor the number of a lone row.

    `rows` says how many rows each value stands for.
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


def _bin_shares(edges: Floats, counts: Floats, alpha: float) -> Floats:
    """Return the shares [classes, bins], with `alpha` rows spread like all classes together."""
    widths = np.diff(edges)
    widths = np.concatenate([widths[:1], widths, widths[-1:]])
    centres = np.append(edges, edges[-1] + widths[-1]) - widths / 2
    smoothed = np.stack([_kernel_smoothed(centres, widths, row) for row in counts])
    overall = smoothed_shares(smoothed.sum(axis=0), _OVERALL_ALPHA)
    return ratio(smoothed + alpha * overall, counts.sum(axis=1)[:, None] + alpha, otherwise=overall)


def _kernel_smoothed(centres: Floats, widths: Floats, counts: Floats) -> Floats:
    """Return the bins' counts smoothed by a normal kernel.

    Its bandwidth is Silverman's: 0.9 min(sd, IQR / 1.34) n^(-1/5).
    """
    total = counts.sum()
    used = counts > 0
    if not total:
        return counts
    deviation = np.sqrt(counts @ (centres - counts @ centres / total) ** 2 / total)
    # Just past each quartile, so that rounding cannot decide which bin it falls in.
    lower, upper = np.searchsorted(np.cumsum(counts), [total * 0.2500001, total * 0.7500001])
    scale = min(deviation, (centres[upper] - centres[lower]) / 1.34 or deviation)
    bandwidth = max(0.9 * scale * total**-0.2, widths[used].min() / 2)
    kernels = np.exp(-0.5 * ((centres - centres[used, None]) / bandwidth) ** 2) * widths
    return np.asarray(counts[used] @ (kernels / kernels.sum(axis=1, keepdims=True)))
