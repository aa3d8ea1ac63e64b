"""What a fitted scorecard holds, the points that it makes of its counts, and its description."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import msgspec
import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers, ratio, safe_log, tally
from minrisk.data.kernels.codes import add_lookups, count_codes
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import Table, day_text
from minrisk.models.factor import Density, Factor, Smoothing
from minrisk.models.marginals import Marginals, coded_marginals
from minrisk.models.model import Model
from minrisk.models.monotone import made_monotone
from minrisk.models.plans import Scale
from minrisk.models.summaries.counts import SlotCounts
from minrisk.models.terms import Axis, TableTerm, axes_of, coded_terms
from minrisk.models.transforms.bins import Edges, bin_names
from minrisk.models.transforms.coding import Coding

# A bin's evidence is shrunk toward 0 by this many rows. The model file's format fixes it.
_PSEUDO_COUNT = 8.0
# A column's levels count as known if at most this share of the rows had a level that is not listed.
_MAX_UNLISTED_SHARE = 0.02


class Line(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One column's bins on the card. Bin 0 is that of a gap.

    Attributes:
        bin_of_code: The bin of each of the column's codes.
        weight: The factor on each bin's weight of evidence, in the second class's log odds.
        offsets: What each bin adds to those log odds beside that.
        sign: 1 or -1 if the log odds may only rise or fall along the scale, and otherwise 0.
        special: The special values, such as 999. They have the last bins, and no direction.
    """

    bin_of_code: tuple[int, ...]
    weight: float
    offsets: tuple[float, ...]
    sign: int = 0
    special: tuple[float, ...] = ()

    def counts(self, by_code: Floats) -> Floats:
        """Return the counts by_code[2, codes] summed into the bins, [2, bins]."""
        bins = np.array(self.bin_of_code)
        return np.array([tally(bins, class_counts, len(self.offsets)) for class_counts in by_code])

    def log_odds(self, counts: Floats) -> Floats:
        """Return what each bin adds to the second class's log odds, for counts[2, bins]."""
        log_odds = self.weight * evidence_of(counts) + self.offsets
        if self.sign:
            ordinary = slice(len(log_odds) - len(self.special))
            totals = counts.sum(axis=0)
            log_odds[ordinary] = made_monotone(log_odds[ordinary], totals[ordinary], self.sign)
        return log_odds


def evidence_of(counts: Floats) -> Floats:
    """Return the shrunk log(p(bin | second class) / p(bin | first)) for counts[2, bins]."""
    shares = np.maximum(ratio(counts.sum(axis=1, keepdims=True), counts.sum()), 1e-9)
    logs = np.log(counts / shares + _PSEUDO_COUNT)
    return np.asarray(logs[1] - logs[0])


class Scorecard(Factor, frozen=True, tag="scorecard"):
    """The plan of a scorecard.

    Attributes:
        coding: The edges and the listed levels.
        lines: The bins of each column, in the coding's order.
        intercept: What is added to the second class's prior log odds.
        unit: The weight that smoothing counts as one row.
        scale: How log odds become points.
        positive: The position of the class that few points speak for.
    """

    coding: Coding
    lines: tuple[Line, ...]
    intercept: float
    unit: float
    scale: Scale
    positive: int

    def __post_init__(self) -> None:
        """Refuse the fields of a damaged model file."""
        fits = (
            tuple(sorted(self.coding.columns)) == self.columns
            and [len(line.bin_of_code) for line in self.lines] == self.coding.sizes
            and all(0 <= k < len(line.offsets) for line in self.lines for k in line.bin_of_code)
            and all(len(line.special) < len(line.offsets) for line in self.lines)
        )
        if not fits or not self.unit > 0 or self.positive not in (0, 1):
            raise ValueError("the card does not fit the columns")

    def summarise(self, batch: Table, labels: Labels) -> SlotCounts:
        """Return each class's counts of the codes."""
        codes = self.coding.codes(batch)
        offsets = self.coding.offsets
        return SlotCounts(
            count_codes(codes, offsets, labels.codes, labels.weights, labels.n_classes)
        )

    def known_levels(self, statistic: SlotCounts) -> Iterable[tuple[int, tuple[str, ...]]]:
        """Return each category with its levels, if nearly all of training's rows had one of them.

        With a few unlisted rows, a warning of many new levels is still true.
        """
        coding = self.coding
        counts = statistic.counts.sum(axis=0)
        n_rows = counts[: coding.offsets[1]].sum()
        unlisted_codes = coding.offsets[len(coding.edges) + 1 :] - 1
        is_known = counts[unlisted_codes] <= _MAX_UNLISTED_SHARE * n_rows
        return compress(zip(coding.categories, coding.levels), is_known)

    def marginals(self, statistic: SlotCounts, total: float) -> Marginals:
        """Return each column's distribution over both classes."""
        return coded_marginals(axes_of(self.coding), statistic.counts.sum(axis=0))

    def estimate(self, statistic: SlotCounts, smoothing: Smoothing) -> "Card":
        """Return the card of whole points that these counts give. It has its own smoothing."""
        by_code = np.split(statistic.counts, self.coding.offsets[1:-1], axis=1)
        counts = [line.counts(line_counts) for line, line_counts in zip(self.lines, by_code)]
        prior_log_odds = float(np.diff(safe_log(counts[0].sum(axis=1)))[0])

        points_per_nat = self.scale.double / math.log(2)
        if self.positive == 1:  # The log odds are the second class's, and points speak against it.
            points_per_nat = -points_per_nat
        even_odds_points = self.scale.points - self.scale.double * math.log2(self.scale.odds)
        base = round(even_odds_points + points_per_nat * (prior_log_odds + self.intercept))
        points: list[Integers] = [
            np.rint(points_per_nat * line.log_odds(line_counts / self.unit)).astype(np.int64)
            for line, line_counts in zip(self.lines, counts)
        ]

        # The probabilities are those of the whole points, with no hidden decimals.
        points_by_code = [
            by_bin[list(line.bin_of_code)] for line, by_bin in zip(self.lines, points)
        ]
        intercept = (base - even_odds_points) / points_per_nat - prior_log_odds
        log_odds = np.concatenate(points_by_code) / points_per_nat + intercept / len(self.lines)
        table = np.stack([np.zeros(len(log_odds)), log_odds])
        return Card(factor=self, counts=counts, points=points, base=base, table=table)


@dataclass(frozen=True, eq=False)
class Card:
    """A fitted scorecard.

    Attributes:
        factor: Its plan.
        counts: Each line's counts, [2, bins].
        points: Each line's points, [bins].
        base: The points that every row starts from.
        table: The evidence that those points stand for, [2, all codes].
    """

    factor: Scorecard
    counts: list[Floats]
    points: list[Integers]
    base: int
    table: Floats

    def points_of(self, batch: Table) -> dict[int, Integers]:
        """Return the points [rows] that each of the table's columns gives the batch."""
        coding = self.factor.coding
        lines = zip(coding.columns, self.factor.lines, self.points, coding.codes(batch))
        return {
            column: points[list(line.bin_of_code)][codes] for column, line, points, codes in lines
        }

    def terms(self) -> Iterator[TableTerm]:
        """Return the evidence as one table for each column."""
        return coded_terms(axes_of(self.factor.coding), self.table)

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the batch's evidence to scores[classes, rows]."""
        coding = self.factor.coding
        add_lookups(coding.codes(batch), coding.offsets, self.table, scores)

    def by_column(self, batch: Table) -> Floats:
        """Return each column's evidence in the table's order, [classes, rows, columns]."""
        coding = self.factor.coding
        slots = coding.codes(batch).T + coding.offsets[:-1]
        return np.asarray(self.table[:, slots[:, np.argsort(coding.columns)]])


def card_of(densities: Sequence[Density]) -> Card | None:
    """Return the card among a model's fitted factors, or None if it is not a scorecard."""
    return densities[0] if isinstance(densities[0], Card) else None


@dataclass(frozen=True)
class CardBin:
    """One bin of a scorecard. Its `rate` is the positive class's share of its rows, if any."""

    bin: str
    rows: float
    rate: float | None
    weight_of_evidence: float
    points: int


@dataclass(frozen=True)
class CardColumn:
    """One column of a scorecard, with the bin of the gaps last."""

    name: str
    information_value: float
    bins: list[CardBin]


@dataclass(frozen=True)
class CardScale:
    """`points` stand for `odds` against the positive class, which `double` more points double."""

    points: float
    odds: float
    double: float


@dataclass(frozen=True)
class CardDescription:
    """A scorecard, with its columns by their information value."""

    positive: Label
    scale: CardScale
    base_points: int
    columns: list[CardColumn]


def describe_card(model: Model, dates: Collection[str]) -> CardDescription | None:
    """Return the description of a fitted scorecard, or None for any other model.

    `dates` names the columns that hold dates.
    """
    card = card_of(model.densities) if model.summary.totals.any() else None
    if card is None:
        return None
    factor = card.factor
    columns = []
    lines = zip(axes_of(factor.coding), factor.lines, card.counts, card.points)
    for axis, line, counts, points in lines:
        name = model.plan.name_of(axis.column)
        labels = bin_labels(axis, line, is_date=name in dates)
        columns.append(_describe_column(factor, name, labels, counts, points))
    scale = factor.scale
    return CardDescription(
        positive=model.classes[factor.positive],
        scale=CardScale(points=scale.points, odds=scale.odds, double=scale.double),
        base_points=card.base,
        columns=sorted(columns, key=lambda column: -column.information_value),
    )


def _describe_column(
    factor: Scorecard, name: str, labels: list[str], counts: Floats, points: Integers
) -> CardColumn:
    """Return the textbook figures of a column with counts[2, bins] and points[bins]."""
    rows = counts.sum(axis=0)
    positives = counts[factor.positive]
    negatives = counts[1 - factor.positive]
    # Half a row of each class keeps the evidence of a bin of one class finite.
    pseudo_counts = np.where((positives == 0) | (negatives == 0), factor.unit / 2, 0.0)
    positive_shares = ratio(positives + pseudo_counts, positives.sum(), 1.0)
    negative_shares = ratio(negatives + pseudo_counts, negatives.sum(), 1.0)
    evidence = np.where(rows > 0, np.log(negative_shares / positive_shares), 0.0)
    gap_bin, *other_bins = (
        CardBin(
            bin=label,
            rows=float(rows[k]),
            rate=float(positives[k] / rows[k]) if rows[k] else None,
            weight_of_evidence=float(evidence[k]),
            points=int(points[k]),
        )
        for k, label in enumerate(labels)
    )
    return CardColumn(
        name=name,
        information_value=float((negative_shares - positive_shares) @ evidence),
        bins=[*other_bins, gap_bin],
    )


def scale_edges(edges: Edges, line: Line) -> Edges:
    """Return the edges at which the scale's bins end, without those around a special value."""
    last_scale_bin = len(line.offsets) - len(line.special) - 1
    upper_edges = {}
    for number, edge in zip(line.bin_of_code[1:], edges):
        if number < last_scale_bin:
            upper_edges[number] = edge
    return tuple(upper_edges.values())


def bin_labels(axis: Axis, line: Line, is_date: bool) -> list[str]:
    """Return the name of each of a line's bins, starting with that of a gap."""
    if axis.edges is not None:
        labels = [GAP, *bin_names(scale_edges(axis.edges, line), is_date)]
        for value in line.special:
            text = day_text(value) if is_date else formatting.number(value, formatting.EXACT_DIGITS)
            labels.append(f"exactly {text}")
        return labels
    levels_by_bin: list[list[str]] = [[] for _ in line.offsets]
    for level, number in zip((*axis.levels, "(any other)"), line.bin_of_code[1:]):
        levels_by_bin[number].append(level)
    return [GAP, *(", ".join(levels) for levels in levels_by_bin[1:])]
