"""What a column looked like in training, in a few cells that new rows can be counted in."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio, tally
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.levels import GAP, OTHER
from minrisk.data.tables.table import Strings, Table
from minrisk.explaining.typical import Typical, codes_on
from minrisk.models.densities.spread import Spread
from minrisk.models.densities.terms import Axis
from minrisk.models.model import Model
from minrisk.models.transforms.bins import (
    Edges,
    bin_names,
    check_edges,
    distinct_values,
    quantile_edges,
)
from minrisk.models.transforms.blurring import blurred_edges
from minrisk.predictor.monitoring.calibration import BANDS, Calibration
from minrisk.predictor.monitoring.fingerprint import Fingerprint

_STORED_BINS, _BINS, _MOST_LEVELS, _MOST_ROWS = 100, 20, 30, 100_000
_FAR_SPANS = 3.0  # beyond the outermost bins, in widths of all the others
_FAR_SHARE = 0.004  # of the training rows, at most, are taken to have lain so far


class Histogram(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`counts` has a gap's, and then each bin's."""

    column: int
    edges: Edges
    counts: tuple[float, ...]

    def __post_init__(self) -> None:
        check_edges([self.edges], 1)
        if len(self.counts) != len(self.edges) + 2 or min(self.counts) < 0:
            raise ValueError("a histogram's counts do not fit its edges")


class Baseline(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `train` notes for `monitor`.

    `figures` has the test's value, low and high. `histograms` are of the numbers whose shape the
    model does not keep by itself. `worth` is the number of independent cases for each unit of
    weight, which is under 1 with groups or survey weights. `group` is a declared group column.
    The `fingerprint` recognises the training table.
    """

    figures: dict[str, tuple[float, float, float]] = {}
    histograms: tuple[Histogram, ...] = ()
    calibration: Calibration = ()
    group: str | None = None
    worth: float = 1.0
    fingerprint: Fingerprint | None = None

    def __post_init__(self) -> None:
        if any(len(shares) != BANDS for shares in self.calibration):
            raise ValueError("the calibration does not fit its bands")


def worth_of(weights: Floats, groups: Array | None) -> float:
    """Kish's effective number of cases over the total weight, with each group as one case."""
    if groups is not None:
        distinct, codes = np.unique(groups, return_inverse=True)
        weights = tally(codes, weights, len(distinct))
    return float(ratio(weights.sum(), weights @ weights))


def histograms_of(model: Model, table: Table, weights: Floats) -> tuple[Histogram, ...]:
    found, plan = [], model.plan
    some = np.arange(0, table.n_rows, table.n_rows // _MOST_ROWS + 1)
    table, weights = table[some], weights[some]
    for column in plan.used_columns:
        if plan.kinds[column] in ("categorical", "text") or plan.recipe.model == "auto":
            continue
        x = numbers_of(table, (column,))[:, 0]
        edges = tuple(quantile_edges(*distinct_values(x, weights), _STORED_BINS).tolist())
        edges = blurred_edges(edges, x, np.ones(len(x)))
        counts = tally(codes_on(Axis(column, edges), x), weights, len(edges) + 2)
        found.append(Histogram(column, edges, tuple(counts.tolist())))
    return tuple(found)


@dataclass(frozen=True, eq=False)
class Reference:
    """The cells are a gap; what is strange, as a new level or a far number is; and then the bins or
    the levels. `counts` has training's in each, and `cells` the cell of each point of the spread.

    Where `is_shaped` is false, the bins' counts are only those of an assumed density.
    """

    name: str
    spread: Spread
    cells: Integers
    counts: Floats
    labels: list[str]
    edges: Edges | None = None
    range: tuple[float, float] = (-np.inf, np.inf)
    is_date: bool = False
    is_shaped: bool = True

    def cells_of(self, table: Table) -> Integers:
        spread, values = self.spread, table.column(self.spread.column)
        if isinstance(spread.points, Strings):
            codes = codes_on(Axis(spread.column, None, spread.points.levels), values)
            return np.asarray(np.append(self.cells, 1)[codes])
        x = numbers_of(table, (spread.column,))[:, 0]
        return np.where(
            np.isnan(x), 0, np.where(self.is_far(x), 1, 2 + np.searchsorted(self.edges or (), x))
        )

    def is_far(self, x: Floats) -> Flags:
        low, high = self.range
        reach = np.inf if self.is_date else _FAR_SPANS * (high - low)
        return (x < low - reach) | (x > high + reach)


def references_of(typical: Typical) -> list[Reference]:
    """For each column but the texts."""
    plan = typical.model.plan
    return [
        _of_levels(plan.name_of(each.column), each)
        if isinstance(each.points, Strings)
        else _of_numbers(plan.name_of(each.column), each, typical.is_date(each.column))
        for each in filter(None, map(typical.of_column, plan.used_columns))
    ]


def _of_levels(name: str, spread: Spread) -> Reference:
    """New levels are expected as often as a training row had one of its own (Good, 1953)."""
    assert isinstance(spread.points, Strings)
    weights = spread.weights[1:]
    order = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), _MOST_LEVELS)]
    cells = np.full(len(weights), 2 + len(order))
    cells[order] = 2 + np.arange(len(order))
    counts = tally(cells := np.append(0, cells), spread.weights, len(order) + 3)
    counts[1] = weights[weights <= 1].sum()
    labels = [GAP, "(new levels)", *(spread.points.levels[k] for k in order), "(other levels)"]
    if spread.has_pool or spread.points.levels[-1:] == (OTHER,):  # unlisted levels look new
        counts[1], counts[cells[-1]] = counts[1] + weights[-1], counts[cells[-1]] - weights[-1]
    return Reference(name, spread, cells, counts, labels)


def _of_numbers(name: str, spread: Spread, is_date: bool) -> Reference:
    points, weights = np.asarray(spread.points)[1:], spread.weights[1:]
    used = np.flatnonzero(weights)
    fine = (points[1:] + points[:-1]) / 2 if spread.edges is None else np.array(spread.edges)
    ranks = (
        quantile_edges(used.astype(np.float64), weights[used], _BINS) if len(used) else np.zeros(0)
    )
    edges = tuple(fine[ranks.astype(int)].tolist())
    cells = np.append(0, 2 + np.searchsorted(edges, points))
    counts = tally(cells, spread.weights, len(edges) + 3)
    counts[1] = min(weights[used[[0, -1]]].sum(), _FAR_SHARE * weights.sum()) if len(used) else 0
    labels = [GAP, "(far outside)", *bin_names(edges, is_date, digits=4)]
    found = Reference(
        name,
        spread,
        cells,
        counts,
        labels,
        edges,
        is_date=is_date,
        is_shaped=spread.edges is not None,
    )
    return replace(found, range=(points[used[0]], points[used[-1]])) if len(used) > 1 else found
