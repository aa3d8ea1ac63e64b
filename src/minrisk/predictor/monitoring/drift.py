"""What a column looked like in training, in a few cells, and whether new rows fill them alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, count_outside, ratio, safe_log, tally
from minrisk.base.notices import Notice
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.levels import GAP, OTHER
from minrisk.data.tables.table import Strings, Table
from minrisk.explaining.typical import TypicalRows, codes_on
from minrisk.models.marginals import Marginal
from minrisk.models.terms import Axis
from minrisk.models.transforms.bins import Edges, bin_names, quantile_edges, upper_end

ChangeKind: TypeAlias = Literal["gaps", "new levels", "range", "distribution", "new words", "words"]

# A column's cells are its gaps, its outliers (new levels or far numbers), and then its usual
# values: this many quantile bins, or this many of the commonest levels and one for the rest.
_GAP_CELL = 0
_OUTLIER_CELL = 1
_FIRST_USUAL_CELL = 2
_BINS = 20
_MOST_LEVELS = 30
# A number is far if it lies beyond training's outermost bins by this many times their distance.
_FAR_SPANS = 3.0
# A model keeps no extremes, so at most this share of the training rows is taken to have been far.
_FAR_SHARE = 0.004
# An outermost bin that holds more than this share of the values hides where training's range ends.
_LARGEST_END_SHARE = 0.15

# The chance of a false alarm, for each kind of change, over all columns.
_FALSE_ALARM_RATE = 0.01
# The least change in a share of the rows that counts. `benchmarks/monitoring.py` measures the
# result. The last is for a distribution of which the model knows only an assumed density.
LEAST_GAP_CHANGE = 0.05
_LEAST_OUTLIER_CHANGE = 0.005
_LEAST_SHAPE_CHANGE = 0.1
_LEAST_ASSUMED_SHAPE_CHANGE = 0.6

# Over this share of a column's values, or of its surplus, is most of it.
_MOSTLY = 0.5

# `predict` tells of a wholly blank column if it has this many rows, and if training's share of
# gaps gives that less than this chance.
FEWEST_BLANK = 5
_BLANK_CHANCE = 1e-3
# It tells of a column out of range if this share of its values is far, or if it has this many
# values and this share of them is outside training's range.
_GROSS_FAR_SHARE = 0.25
_FEWEST_OUTSIDE = 30
_GROSS_OUTSIDE_SHARE = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    """One column's training rows, counted in cells that new rows can be counted in too.

    Attributes:
        marginal: The column's distribution in training.
        cells: The cell of each of the marginal's points.
        counts: Training's weight in each cell. That of the outliers is an allowance.
        labels: The name of each cell.
        edges: Those between the bins, or None for a column of levels.
        range: The lowest and the highest of the marginal's points that have any weight.
        has_true_shape: Whether the bins were counted, and are not those of an assumed density.
    """

    name: str
    marginal: Marginal
    cells: Integers
    counts: Floats
    labels: list[str]
    edges: Edges | None = None
    range: tuple[float, float] = (-np.inf, np.inf)
    is_date: bool = False
    has_true_shape: bool = True

    def cells_of(self, table: Table) -> Integers:
        """Return the cell of each of the table's rows."""
        column = self.marginal.column
        points = self.marginal.points
        if isinstance(points, Strings):
            codes = codes_on(Axis(column, None, points.levels), table.column(column))
            return np.asarray(np.append(self.cells, _OUTLIER_CELL)[codes])
        values = numbers_of(table, (column,))[:, 0]
        bins = _FIRST_USUAL_CELL + np.searchsorted(self.edges or (), values)
        cells = np.where(self.is_far(values), _OUTLIER_CELL, bins)
        return np.where(np.isnan(values), _GAP_CELL, cells)

    def is_far(self, values: Floats) -> Flags:
        """Return which of the numbers lie far outside training's range. No date does."""
        low, high = self.range
        margin = np.inf if self.is_date else _FAR_SPANS * (high - low)
        return (values < low - margin) | (values > high + margin)

    @cached_property
    def known_range(self) -> tuple[float, float]:
        """The `range`, but open at an end whose bin holds many values, such as a flag's zeros.

        One point stands for a whole bin, so all of that bin's values may lie beyond it.
        """
        weights = self.marginal.weights[1:]
        is_large = weights[weights > 0] > _LARGEST_END_SHARE * weights.sum()
        low, high = self.range
        if is_large[:1].any():
            low = -np.inf
        if is_large[-1:].any():
            high = np.inf
        return low, high

    def shares(self) -> Floats:
        """Return the share of the training rows in each cell, with no allowance for outliers."""
        return tally(self.cells, self.marginal.shares, len(self.counts))


def references_of(typical: TypicalRows) -> list[Reference]:
    """Return a reference for each column that the model uses, but for the texts."""
    plan = typical.model.plan
    references = []
    for column in plan.used_columns:
        marginal = typical.of_column(column)
        if marginal is None:
            continue
        name = plan.name_of(column)
        if isinstance(marginal.points, Strings):
            references.append(_reference_of_levels(name, marginal, marginal.points.levels))
        else:
            references.append(_reference_of_numbers(name, marginal, typical.is_date(column)))
    return references


def _reference_of_levels(name: str, marginal: Marginal, levels: Sequence[str]) -> Reference:
    """Return the reference of a column of levels.

    New levels are expected as often as a training row had one of its own (Good, 1953).
    """
    weights = marginal.weights[1:]
    n_listed = min(int(np.count_nonzero(weights)), _MOST_LEVELS)
    commonest = np.argsort(-weights, kind="stable")[:n_listed]
    rest_cell = _FIRST_USUAL_CELL + n_listed
    level_cells = np.full(len(weights), rest_cell)
    level_cells[commonest] = _FIRST_USUAL_CELL + np.arange(n_listed)
    cells = np.append(_GAP_CELL, level_cells)

    counts = tally(cells, marginal.weights, rest_cell + 1)
    counts[_OUTLIER_CELL] = weights[weights <= 1].sum()
    if marginal.has_pool or levels[-1:] == (OTHER,):  # The levels that were pooled look new.
        counts[_OUTLIER_CELL] += weights[-1]
        counts[cells[-1]] -= weights[-1]
    labels = [GAP, "(new levels)", *(levels[k] for k in commonest), "(other levels)"]
    return Reference(name=name, marginal=marginal, cells=cells, counts=counts, labels=labels)


def _reference_of_numbers(name: str, marginal: Marginal, is_date: bool) -> Reference:
    """Return the reference of a column of numbers, whose bins join those of the marginal."""
    points = np.asarray(marginal.points)[1:]
    weights = marginal.weights[1:]
    used = np.flatnonzero(weights)
    if marginal.edges is None:
        fine_edges = (points[1:] + points[:-1]) / 2
    else:
        fine_edges = np.array(marginal.edges)

    edges: Edges = ()
    far_weight = 0.0
    if len(used):
        positions = quantile_edges(used.astype(np.float64), weights[used], _BINS)
        edges = tuple(fine_edges[positions.astype(int)].tolist())
        far_weight = min(weights[used[[0, -1]]].sum(), _FAR_SHARE * weights.sum())
    cells = np.append(_GAP_CELL, _FIRST_USUAL_CELL + np.searchsorted(edges, points))
    counts = tally(cells, marginal.weights, _FIRST_USUAL_CELL + len(edges) + 1)
    counts[_OUTLIER_CELL] = far_weight
    # One edge does not tell how far from it the values on its two sides lie.
    has_range = len(used) > 1 and len(fine_edges) > 1
    return Reference(
        name=name,
        marginal=marginal,
        cells=cells,
        counts=counts,
        labels=[GAP, "(far outside)", *bin_names(edges, is_date, digits=4)],
        edges=edges,
        range=(points[used[0]], points[used[-1]]) if has_range else (-np.inf, np.inf),
        is_date=is_date,
        has_true_shape=marginal.edges is not None,
    )


@dataclass(frozen=True)
class Change:
    """The share of the rows in a `cell` has gone from `before`, in training, to `after`.

    For "new words" and "words", they are shares of all the words in a text column.
    """

    kind: ChangeKind
    cell: str
    before: float
    after: float

    @property
    def suggests_fault(self) -> bool:
        """Whether it is a change of gaps, outliers or words, which is often a fault in the data."""
        return self.kind != "distribution"


@dataclass(frozen=True, eq=False)
class CellCounts:
    """The weight of the rows in some cells, which may overlap, out of a `total`."""

    hits: Floats
    total: float

    @property
    def shares(self) -> Floats:
        """Each cell's share of the total."""
        return ratio(self.hits, self.total)

    def scaled(self, factor: float) -> "CellCounts":
        """Return the counts with each weight multiplied by the factor."""
        return CellCounts(self.hits * factor, self.total * factor)

    def log_likelihood(self) -> Floats:
        """Return each cell's binomial log likelihood, at the share that fits it best."""
        misses = np.maximum(self.total - self.hits, 0)
        of_hits = self.hits * safe_log(ratio(self.hits, self.total))
        of_misses = misses * safe_log(ratio(misses, self.total))
        return np.asarray(of_hits + of_misses)


@dataclass(frozen=True, kw_only=True)
class DriftTest:
    """The likelihood-ratio test of two shares, with Bonferroni's correction.

    Attributes:
        n_columns: How many columns are tested.
        trained_size_ratio: How many independent cases a unit of weight stood for in training.
        new_size_ratio: How many it stands for now.
    """

    n_columns: int
    trained_size_ratio: float
    new_size_ratio: float

    def changes(self, reference: Reference, counts: Floats) -> tuple[Change, ...]:
        """Return the clearest change of each kind, given the new rows' counts[cells]."""
        found = [self._of_gaps(reference, counts)]
        if not reference.is_date:  # Later dates are not drift.
            found.append(self._of_outliers(reference, counts))
            found.append(self._of_distribution(reference, counts))
        return tuple(change for change in found if change)

    def _of_gaps(self, reference: Reference, counts: Floats) -> Change | None:
        """Return any change in the share of gaps."""
        trained_total = reference.marginal.weights[1:].sum() + reference.counts[_GAP_CELL]
        trained = CellCounts(reference.counts[[_GAP_CELL]], trained_total)
        new = CellCounts(counts[[_GAP_CELL]], counts.sum())
        labels = [reference.labels[_GAP_CELL]]
        return self.clearest("gaps", labels, trained, new, LEAST_GAP_CHANGE)

    def _of_outliers(self, reference: Reference, counts: Floats) -> Change | None:
        """Return any rise in the share of new levels or far numbers, among the filled cells."""
        trained = CellCounts(
            reference.counts[[_OUTLIER_CELL]], reference.marginal.weights[1:].sum()
        )
        new = CellCounts(counts[[_OUTLIER_CELL]], counts[_OUTLIER_CELL:].sum())
        kind: ChangeKind = "new levels" if reference.edges is None else "range"
        labels = [reference.labels[_OUTLIER_CELL]]
        change = self.clearest(kind, labels, trained, new, _LEAST_OUTLIER_CHANGE)
        return change if change and change.after > change.before else None

    def _of_distribution(self, reference: Reference, counts: Floats) -> Change | None:
        """Return any change in the share of a level, or of the numbers up to an edge."""

        def usual(every: Floats) -> CellCounts:
            own = every[_FIRST_USUAL_CELL:]
            hits = own if reference.edges is None else np.cumsum(own)[:-1]
            return CellCounts(hits, own.sum())

        labels = reference.labels[_FIRST_USUAL_CELL:]
        if reference.edges is not None:
            labels = [upper_end(label) for label in labels]
        least = _LEAST_SHAPE_CHANGE if reference.has_true_shape else _LEAST_ASSUMED_SHAPE_CHANGE
        return self.clearest("distribution", labels, usual(reference.counts), usual(counts), least)

    def clearest(
        self,
        kind: ChangeKind,
        labels: Sequence[str],
        trained: CellCounts,
        new: CellCounts,
        least: float,
    ) -> Change | None:
        """Return the clearest of the changes that are beyond chance and at least `least`."""
        if not len(trained.hits) or not trained.total or not new.total:
            return None
        before = trained.shares
        after = new.shares
        evidence = np.where(np.abs(after - before) >= least, self.evidence(trained, new), 0.0)
        clearest = int(evidence.argmax())
        if evidence[clearest] > self.needed_evidence(len(evidence)):
            return Change(kind, labels[clearest], float(before[clearest]), float(after[clearest]))
        return None

    def evidence(self, trained: CellCounts, new: CellCounts) -> Floats:
        """Return the log likelihood ratio for a change in each cell's share."""
        return _log_likelihood_ratio(
            trained.scaled(self.trained_size_ratio), new.scaled(self.new_size_ratio)
        )

    def needed_evidence(self, n_cells: int) -> float:
        """Return the evidence beyond chance, where this many cells of a column are tested."""
        return math.log(n_cells * self.n_columns / _FALSE_ALARM_RATE)


def _log_likelihood_ratio(first: CellCounts, second: CellCounts) -> Floats:
    """Return that of two shares against one, for each cell. By chance it passes x with exp(-x)."""
    pooled = CellCounts(first.hits + second.hits, first.total + second.total)
    return first.log_likelihood() + second.log_likelihood() - pooled.log_likelihood()


def undrifted(reference: Reference, table: Table, changes: Sequence[Change]) -> Table:
    """Return the rows with this column, which has these `changes`, distributed as in training."""
    if reference.edges is not None and _has_shifted(reference, table, changes):
        table = _at_training_quantiles(reference.marginal, table)
    return _with_surplus_replaced(reference, table)


def _has_shifted(reference: Reference, table: Table, changes: Sequence[Change]) -> bool:
    """Return whether a column's numbers have moved together, as after a rise in prices.

    They have not if only some are far out, or if one value, such as a default, is the surplus.
    """
    values = numbers_of(table, (reference.marginal.column,))[:, 0]
    is_filled = ~np.isnan(values)
    values = values[is_filled]
    if not len(values) or not reference.marginal.weights[1:].any():
        return False
    is_mostly_far = reference.is_far(values).mean() > _MOSTLY
    if not is_mostly_far and all(change.kind != "distribution" for change in changes):
        return False
    cells = reference.cells_of(table)[is_filled]
    before = reference.shares() / reference.marginal.shares[1:].sum()
    surplus = np.maximum(np.bincount(cells, minlength=len(before)) / len(cells) - before, 0)
    _, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    of_one_value = np.minimum(counts / len(values), surplus[cells[firsts]]).max()
    return bool(of_one_value <= _MOSTLY * surplus.sum())


def _at_training_quantiles(marginal: Marginal, table: Table) -> Table:
    """Return the rows with each number at training's quantile of its rank. Gaps stay."""
    values = numbers_of(table, (marginal.column,))[:, 0].astype(np.float64)
    n_filled = np.count_nonzero(~np.isnan(values))
    ascending = np.argsort(values, kind="stable")[:n_filled]
    of_filled = replace(marginal, weights=np.append(0.0, marginal.weights[1:]))
    quantiles = (np.arange(n_filled) + 0.5) / n_filled
    values[ascending] = np.asarray(marginal.points)[of_filled.drawn(quantiles)]
    return table.with_column(marginal.column, values)


def _with_surplus_replaced(reference: Reference, table: Table) -> Table:
    """Return the rows after each cell with too many has given them to those with too few."""
    marginal = reference.marginal
    n_rows = table.n_rows
    cells = reference.cells_of(table)
    before = reference.shares()
    after = np.bincount(cells, minlength=len(before)) / n_rows
    value_draws, row_draws = np.random.default_rng(0).random((2, n_rows))

    deficits = marginal.shares * np.maximum(1 - ratio(after, before), 0)[reference.cells]
    replacements = marginal.points[replace(marginal, weights=deficits).drawn(value_draws)]
    is_replaced = row_draws > ratio(before, after)[cells]

    # Stacking the two columns gives their levels common codes.
    originals = table.column(marginal.column)
    stacked = joined_tables([Table([originals], n_rows), Table([replacements], n_rows)]).column(0)
    positions = np.arange(n_rows) + np.where(is_replaced, n_rows, 0)
    return table.with_column(marginal.column, stacked[positions])


@dataclass
class _ValueCounts:
    """How many of a column's cells are filled, far from training's range, and outside it."""

    filled: int = 0
    far: int = 0
    outside: int = 0


class GrossChanges:
    """Counts, batch by batch, what is so far off that `predict` itself should say so."""

    def __init__(self, references: Sequence[Reference]) -> None:
        self._counts = {reference: _ValueCounts() for reference in references}
        self._rows = 0

    def count(self, table: Table) -> None:
        """Add one batch of rows to the counts."""
        self._rows += table.n_rows
        for reference, counts in self._counts.items():
            values = table.column(reference.marginal.column)
            if isinstance(values, Strings):
                counts.filled += int(np.count_nonzero(values.codes >= 0))
                continue
            low, high = reference.known_range
            counts.filled += int(np.count_nonzero(~np.isnan(values)))
            counts.far += int(np.count_nonzero(reference.is_far(values)))
            counts.outside += count_outside(values, low, high)

    def notices(self) -> Iterator[Notice]:
        """Yield a notice for each column that is wholly blank, or largely out of range."""
        for reference, counts in self._counts.items():
            is_blank = not counts.filled and self._rows >= FEWEST_BLANK
            if is_blank and reference.marginal.shares[0] ** self._rows < _BLANK_CHANCE:
                yield Notice("wholly-blank", reference.name, rows=self._rows)
            is_far = counts.far > _GROSS_FAR_SHARE * counts.filled
            is_outside = (
                counts.filled >= _FEWEST_OUTSIDE
                and counts.outside > _GROSS_OUTSIDE_SHARE * counts.filled
            )
            if (is_far or is_outside) and not reference.is_date:
                low, high = reference.range
                yield Notice(
                    "out-of-range",
                    reference.name,
                    count=max(counts.far, counts.outside),
                    filled=counts.filled,
                    low=low,
                    high=high,
                )
