"""The levels, or the bins of a number, at which a column's effect is given."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.tables.levels import OTHER
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.explaining.effects.result import Effect, point_labels
from minrisk.explaining.typical import TypicalRows, codes_on, measures_on
from minrisk.models.marginals import Marginal
from minrisk.models.terms import Axis
from minrisk.models.transforms.bins import Edges, quantile_edges

# An effect has at most this many bins of a number, or levels of a category.
MOST_BINS = 40
_MOST_LEVELS = 500


@dataclass(frozen=True, eq=False)
class Grid:
    """The points at which one column is tried. The fields are named as in `Effect`.

    `cells` is what a table holds for a gap, and then for each of the `values`.
    """

    marginal: Marginal
    name: str
    values: Array
    edges: Edges | None
    shares: Floats
    gap_share: float
    is_date: bool
    cells: Column
    n_left_out: int

    @property
    def column(self) -> int:
        """The column's position."""
        return self.marginal.column

    def codes_of(self, table: Table) -> Integers:
        """Return each row's point, counted from 1, with 0 for a gap and one more for any other."""
        points = self.marginal.points
        if not isinstance(points, Strings):
            axis = Axis(self.column, self.edges or ())
            return codes_on(axis, measures_on(axis, table))
        code_of = {level: code for code, level in enumerate(self.values, 1)}
        other = len(self.values) + 1
        codes = np.array([0, *(code_of.get(level, other) for level in points.levels), other])
        return np.asarray(codes[level_codes(self.marginal, table)])

    @property
    def labels(self) -> list[str]:
        """Each point in words."""
        return point_labels(self.values, self.edges, is_date=self.is_date)

    def effect(self, log_odds: Floats, gap: Floats | None = None) -> Effect:
        """Return the effect that has log_odds[points, classes] at these points."""
        return Effect(
            name=self.name,
            values=self.values,
            edges=self.edges,
            shares=self.shares,
            log_odds=log_odds,
            gap=gap,
            gap_share=self.gap_share,
            is_date=self.is_date,
            n_left_out=self.n_left_out,
        )


def grid_of(
    typical: TypicalRows,
    marginal: Marginal,
    most_points: int | None = None,
    given_edges: Edges | None = None,
) -> Grid:
    """Return a marginal's commonest levels, or the medians of bins of about equal weight.

    `given_edges` are those of an earlier grid of the same column, whose bins are then kept.
    """
    shares = marginal.shares[1:]  # The first point is the gap.
    occurring = np.flatnonzero(shares)
    edges = None
    n_left_out = 0
    if isinstance(marginal.points, Strings):
        commonest_first = occurring[np.argsort(-shares[occurring], kind="stable")]
        kept = commonest_first[: most_points or _MOST_LEVELS]
        n_left_out = len(occurring) - len(kept)
        values = np.array(marginal.points.levels, object)[kept]
        kept_shares = shares[kept]
    else:
        bin_starts = occurring[:1]
        if given_edges is not None and marginal.edges is not None:
            later_starts = np.flatnonzero(np.isin(marginal.edges, given_edges)) + 1
            bin_starts = np.append(bin_starts, later_starts)
        elif len(occurring) > 1:
            n_bins = most_points or MOST_BINS
            cuts = quantile_edges(occurring.astype(float), shares[occurring], n_bins)
            bin_starts = occurring[np.searchsorted(occurring, np.append(-1, cuts))]
        kept_shares = np.add.reduceat(shares, bin_starts)
        cumulative = np.cumsum(shares)
        before_bins = cumulative[bin_starts] - shares[bin_starts]
        kept = np.searchsorted(cumulative, before_bins + kept_shares / 2)
        values = np.asarray(marginal.points[1:][kept])
        if marginal.edges is not None:
            edges = tuple(marginal.edges[start - 1] for start in bin_starts[1:])
    return Grid(
        marginal=marginal,
        name=typical.model.plan.name_of(marginal.column),
        values=values,
        edges=edges,
        shares=kept_shares,
        gap_share=float(marginal.shares[0]),
        is_date=typical.is_date(marginal.column),
        cells=typical.scorable(marginal.column, marginal.points[np.append(0, kept + 1)]),
        n_left_out=n_left_out,
    )


def level_codes(marginal: Marginal, table: Table) -> Integers:
    """Return the position of each row's level among the marginal's points, with 0 for a gap.

    A level that the model does not know has the pool of rare ones, or else is one past the last.
    """
    assert isinstance(marginal.points, Strings)
    levels = marginal.points.levels
    codes = codes_on(Axis(marginal.column, None, levels), table.column(marginal.column))
    return np.minimum(codes, len(levels)) if _has_pool(marginal) else codes


def _has_pool(marginal: Marginal) -> bool:
    """Return whether the marginal's last level stands for all those that it does not name."""
    assert isinstance(marginal.points, Strings)
    return marginal.has_pool or marginal.points.levels[-1:] == (OTHER,)
