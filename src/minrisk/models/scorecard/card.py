"""What a fitted scorecard holds, and the points that it makes of its counts."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio, safe_log, tally
from minrisk.data.kernels.codes import add_lookups, count_codes
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.factor import Density, Factor, Smoothing
from minrisk.models.marginals import Marginals, coded_marginals
from minrisk.models.monotone import made_monotone
from minrisk.models.plans import Scale
from minrisk.models.summaries.counts import SlotCounts
from minrisk.models.terms import TableTerm, axes_of, coded_terms
from minrisk.models.transforms.coding import Coding

_SHRINKING_ROWS = 8.0  # part of the model file's format

_FEW_UNLISTED = 0.02  # of the rows


class Line(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One column's bins. Bin 0 is a gap's.

    A bin adds `weight` times its evidence, and its offset, to the second class's log-odds. With a
    `sign`, that is made monotone. The last bins are those of the `special` codes, which are no
    part of the scale, and so of no direction.
    """

    bin_of_code: tuple[int, ...]
    weight: float
    offsets: tuple[float, ...]
    sign: int = 0
    special: tuple[float, ...] = ()

    def counts(self, by_code: Floats) -> Floats:
        """[2, bins]"""
        return np.array(
            [tally(np.array(self.bin_of_code), row, len(self.offsets)) for row in by_code]
        )

    def log_odds(self, counts: Floats) -> Floats:
        own = self.weight * evidence_of(counts) + self.offsets
        if self.sign:
            scale = slice(len(own) - len(self.special))
            own[scale] = made_monotone(own[scale], counts.sum(axis=0)[scale], self.sign)
        return own


def evidence_of(counts: Floats) -> Floats:
    """log(p(bin | second class) / p(bin | first)), drawn toward 0 where rows are few."""
    shares = np.maximum(ratio(counts.sum(axis=1, keepdims=True), counts.sum()), 1e-9)
    logs = np.log(counts / shares + _SHRINKING_ROWS)
    return np.asarray(logs[1] - logs[0])


class Scorecard(Factor, frozen=True, tag="scorecard"):
    """`lines` follow the coding. `positive` is the position of the class that few points speak for.

    `unit` is the weight that smoothing takes for one row.
    """

    coding: Coding
    lines: tuple[Line, ...]
    intercept: float
    unit: float
    scale: Scale
    positive: int

    def __post_init__(self) -> None:
        fits = (
            tuple(sorted(self.coding.columns)) == self.columns
            and [len(line.bin_of_code) for line in self.lines] == self.coding.sizes
            and all(0 <= k < len(line.offsets) for line in self.lines for k in line.bin_of_code)
            and all(len(line.special) < len(line.offsets) for line in self.lines)
        )
        if not fits or not self.unit > 0 or self.positive not in (0, 1):
            raise ValueError("the card does not fit the columns")

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        rows = labels.codes, labels.weights, labels.n_classes
        return SlotCounts(count_codes(self.coding.codes(batch), self.coding.offsets, *rows))

    def known_levels(self, statistic: SlotCounts) -> Iterable[tuple[int, tuple[str, ...]]]:
        coding, counts = self.coding, statistic.counts.sum(axis=0)
        unlisted = counts[coding.offsets[len(coding.edges) + 1 :] - 1]
        # With a few more, a warning of many new levels is still true.
        are_few = unlisted <= _FEW_UNLISTED * counts[: coding.offsets[1]].sum()
        return compress(zip(coding.categories, coding.levels), are_few)

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        return coded_marginals(axes_of(self.coding), statistic.counts.sum(axis=0))

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> "Card":
        by_code = np.split(statistic.counts, self.coding.offsets[1:-1], axis=1)
        counts = [line.counts(own) for line, own in zip(self.lines, by_code)]
        prior = float(np.diff(safe_log(counts[0].sum(axis=1)))[0])
        # Points for each unit of the second class's log-odds, and at even odds.
        rate = self.scale.double / math.log(2) * (1 - 2 * self.positive)
        even = self.scale.points - self.scale.double * math.log2(self.scale.odds)
        points: list[Integers] = [
            np.rint(rate * line.log_odds(own / self.unit)).astype(np.int64)
            for line, own in zip(self.lines, counts)
        ]
        base = round(even + rate * (prior + self.intercept))
        by_bin = [own[list(line.bin_of_code)] for line, own in zip(self.lines, points)]
        # The probabilities are those of the whole points, with no hidden decimals.
        table = np.concatenate(by_bin) / rate + ((base - even) / rate - prior) / len(points)
        return Card(self, counts, points, base, np.stack([np.zeros(len(table)), table]))


@dataclass(frozen=True, eq=False)
class Card:
    """For each line, counts[2, bins] and points[bins]. `table` is the scores [2, all codes]."""

    factor: Scorecard
    counts: list[Floats]
    points: list[Integers]
    base: int
    table: Floats

    def points_of(self, batch: Table) -> dict[int, Integers]:
        """For each column, each row's."""
        coding = self.factor.coding
        lines = zip(coding.columns, self.factor.lines, self.points, coding.codes(batch))
        return {j: own[list(line.bin_of_code)][codes] for j, line, own, codes in lines}

    def terms(self) -> Iterator[TableTerm]:
        return coded_terms(axes_of(self.factor.coding), self.table)

    def add_to(self, batch: Table, scores: Floats) -> None:
        coding = self.factor.coding
        add_lookups(coding.codes(batch), coding.offsets, self.table, scores)

    def by_column(self, batch: Table) -> Floats:
        coding = self.factor.coding
        slots = coding.codes(batch).T + coding.offsets[:-1]
        return np.asarray(self.table[:, slots[:, np.argsort(coding.columns)]])


def card_of(densities: Sequence[Density]) -> Card | None:
    return densities[0] if isinstance(densities[0], Card) else None
