"""What a column looked like in training, in a few cells that new rows can be counted in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio, safe_log, tally
from minrisk.base.notices import Notice
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.levels import GAP, OTHER
from minrisk.data.tables.table import Strings, Table
from minrisk.explaining.typical import TypicalRows, codes_on
from minrisk.models.marginals import Marginal
from minrisk.models.terms import Axis
from minrisk.models.transforms.bins import (
    Edges,
    bin_names,
    quantile_edges,
    upper_end,
)

_STORED_BINS, _BINS, _MOST_LEVELS, _MOST_ROWS = 100, 20, 30, 100_000
_FAR_SPANS = 3.0  # beyond the outermost bins, in widths of all the others
_FAR_SHARE = 0.004  # of the training rows, at most, are taken to have lain so far


@dataclass(frozen=True, eq=False)
class Reference:
    """The cells are a gap; what is strange, as a new level or a far number is; and then the bins or
    the levels. `counts` has training's in each, and `cells` the cell of each point of the spread.

    Where `is_shaped` is false, the bins' counts are only those of an assumed density.
    """

    name: str
    spread: Marginal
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


def references_of(typical: TypicalRows) -> list[Reference]:
    """For each column but the texts."""
    plan = typical.model.plan
    return [
        _of_levels(plan.name_of(each.column), each)
        if isinstance(each.points, Strings)
        else _of_numbers(plan.name_of(each.column), each, typical.is_date(each.column))
        for each in filter(None, map(typical.of_column, plan.used_columns))
    ]


def _of_levels(name: str, spread: Marginal) -> Reference:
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


def _of_numbers(name: str, spread: Marginal, is_date: bool) -> Reference:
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


_FALSE_ALARMS = 0.01  # for each of the three kinds of change, over all columns
# The least change in a share of the rows that counts.
_OF_GAPS, _OF_STRANGE, _OF_SHAPE, _OF_ASSUMED_SHAPE = 0.05, 0.005, 0.1, 0.6
FEWEST_BLANK, _FEWEST_IN_TAILS = 5, 30
_GROSS_SHARE, _CROWDED_TAILS = 0.25, 0.9


@dataclass(frozen=True)
class Change:
    """`kind` is gaps, new levels, range or distribution. The shares are of the rows in `cell`."""

    kind: str
    cell: str
    before: float
    after: float


def changes(
    reference: Reference, counts: Floats, n_columns: int, worth: tuple[float, float]
) -> list[Change]:
    """`counts` has the new rows in each of the reference's cells. `worth` is how many independent
    cases a row stands for, in training and now.
    """
    before, labels, is_number = reference.counts, reference.labels, reference.edges is not None
    trained, filled = reference.spread.weights[1:].sum(), counts[1:].sum()

    def clearest(
        kind: str,
        names: Sequence[str],
        old: Floats,
        new: Floats,
        least: float,
        total: tuple[float, float],
    ) -> Iterator[Change]:
        shares = ratio(old, total[0]), ratio(new, total[1])
        surprise = _surprise(old * worth[0], new * worth[1], *np.multiply(total, worth))
        surprise *= np.abs(shares[1] - shares[0]) >= least
        if (
            len(old)
            and min(total)
            and surprise.max() > math.log(len(old) * n_columns / _FALSE_ALARMS)
        ):
            k = int(surprise.argmax())
            yield Change(kind, names[k], float(shares[0][k]), float(shares[1][k]))

    found = list(
        clearest(
            "gaps", labels, before[:1], counts[:1], _OF_GAPS, (trained + before[0], counts.sum())
        )
    )
    if reference.is_date:  # later dates are no drift
        return found
    kind, total = "range" if is_number else "new levels", (trained, filled)
    found += (
        c
        for c in clearest(kind, labels[1:], before[1:2], counts[1:2], _OF_STRANGE, total)
        if c.after > c.before
    )
    old, new, names = before[2:], counts[2:], labels[2:]
    if is_number:
        old, new = np.cumsum(old)[:-1], np.cumsum(new)[:-1]
        names = [upper_end(name) for name in names]
    least = _OF_SHAPE if reference.is_shaped else _OF_ASSUMED_SHAPE
    return [
        *found,
        *clearest("distribution", names, old, new, least, (before[2:].sum(), counts[2:].sum())),
    ]


def _surprise(old: Floats, new: Floats, old_total: float, new_total: float) -> Floats:
    """The log likelihood ratio of two shares against one. It passes x by a chance of exp(-x)."""

    def fit(hits: Floats, total: float) -> Floats:
        misses = np.maximum(total - hits, 0)
        return np.asarray(
            hits * safe_log(ratio(hits, total)) + misses * safe_log(ratio(misses, total))
        )

    return fit(old, old_total) + fit(new, new_total) - fit(old + new, old_total + new_total)


def undrifted(reference: Reference, table: Table) -> Table:
    """The same rows with this column spread as in training, and as few of its cells changed."""
    cells, spread = reference.cells_of(table), reference.spread
    after = np.bincount(cells, minlength=len(reference.counts)) / len(cells)
    before = tally(reference.cells, spread.shares, len(after))
    luck = np.random.default_rng(0).random((2, len(cells)))
    lacking = spread.shares * np.maximum(1 - ratio(after, before), 0)[reference.cells]
    drawn = replace(spread, weights=lacking).drawn(luck[0])
    both = joined_tables(
        [
            Table([table.column(spread.column)], len(cells)),
            Table([spread.points[drawn]], len(cells)),
        ]
    )
    mixed = both.column(0)[
        np.arange(len(cells)) + len(cells) * (luck[1] > ratio(before, after)[cells])
    ]
    return table.with_column(spread.column, mixed)


class GrossChanges:
    """Counts, batch by batch, what is so far off that `predict` itself should say so."""

    def __init__(self, references: Sequence[Reference]) -> None:
        self._references, self._rows = references, 0
        self._counts = np.zeros((len(references), 3), np.int64)

    def count(self, table: Table) -> None:
        self._rows += table.n_rows
        for reference, counts in zip(self._references, self._counts):
            values = table.column(reference.spread.column)
            if isinstance(values, Strings):
                counts[0] += np.count_nonzero(values.codes >= 0)
                continue
            outside = (values < reference.range[0]) | (values > reference.range[1])
            counts += [
                np.count_nonzero(each)
                for each in (values == values, reference.is_far(values), outside)
            ]

    def notices(self) -> Iterator[Notice]:
        for reference, (filled, far, outside) in zip(self._references, self._counts.tolist()):
            if (
                not filled
                and self._rows >= FEWEST_BLANK
                and reference.spread.shares[0] ** self._rows < 1e-3
            ):
                yield Notice("wholly-blank", reference.name, rows=self._rows)
            is_crowded = filled >= _FEWEST_IN_TAILS and outside > _CROWDED_TAILS * filled
            if (far > _GROSS_SHARE * filled or is_crowded) and not reference.is_date:
                low, high = reference.range
                yield Notice(
                    "out-of-range",
                    reference.name,
                    count=max(far, outside),
                    filled=filled,
                    low=low,
                    high=high,
                )
