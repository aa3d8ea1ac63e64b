"""Which columns have drifted. A change must be both beyond chance and large enough to matter."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Floats, ratio, safe_log, tally
from minrisk.base.notices import Notice
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.table import Strings, Table
from minrisk.models.transforms.bins import upper_end
from minrisk.predictor.monitoring.reference import Reference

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
