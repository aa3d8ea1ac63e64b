"""A scorecard as plain data: each bin's rows, rate, weight of evidence and points."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import day_text
from minrisk.models.model import Model
from minrisk.models.scorecard.card import Line, Scorecard, card_of
from minrisk.models.terms import Axis, axes_of
from minrisk.models.transforms.bins import Edges, bin_names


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
        bin_labels = _bin_labels(axis, line, is_date=name in dates)
        columns.append(_describe_column(factor, name, bin_labels, counts, points))
    scale = factor.scale
    return CardDescription(
        positive=model.classes[factor.positive],
        scale=CardScale(points=scale.points, odds=scale.odds, double=scale.double),
        base_points=card.base,
        columns=sorted(columns, key=lambda column: -column.information_value),
    )


def _describe_column(
    factor: Scorecard, name: str, bin_labels: list[str], counts: Floats, points: Integers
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
        for k, label in enumerate(bin_labels)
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


def _bin_labels(axis: Axis, line: Line, is_date: bool) -> list[str]:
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
