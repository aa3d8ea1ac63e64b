"""A scorecard as plain data: each bin's rows, rate, weight of evidence and points."""

from collections.abc import Collection
from typing import Any

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import ratio
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import day_text
from minrisk.models.model import Model
from minrisk.models.scorecard.card import Line, card_of
from minrisk.models.terms import Axis, axes_of
from minrisk.models.transforms.bins import Edges, bin_names


def describe_card(model: Model, dates: Collection[str]) -> dict[str, Any] | None:
    """The columns come by their information value. `dates` names those that hold dates."""
    if not model.summary.totals.any() or not (card := card_of(model.densities)):
        return None
    factor, columns = card.factor, []
    for axis, line, counts, points in zip(
        axes_of(factor.coding), factor.lines, card.counts, card.points
    ):
        name, rows = model.plan.name_of(axis.column), counts.sum(axis=0)
        bad, good = counts[factor.positive], counts[1 - factor.positive]
        # Half a row keeps a bin of one class finite.
        lacking = factor.unit / 2 * ((bad == 0) | (good == 0))
        bad_share, good_share = (ratio(own + lacking, own.sum(), 1.0) for own in (bad, good))
        evidence = np.where(rows > 0, np.log(good_share / bad_share), 0.0)
        bins = [
            {
                "bin": label,
                "rows": float(rows[k]),
                "rate": float(bad[k] / rows[k]) if rows[k] else None,
            }
            | {"weight_of_evidence": float(evidence[k]), "points": int(points[k])}
            for k, label in enumerate(_labels(axis, line, name in dates))
        ]
        value = float((good_share - bad_share) @ evidence)
        columns.append({"name": name, "information_value": value, "bins": bins[1:] + bins[:1]})
    return {
        "positive": model.classes[factor.positive],
        "scale": {key: getattr(factor.scale, key) for key in ("points", "odds", "double")},
        "base_points": card.base,
        "columns": sorted(columns, key=lambda column: -column["information_value"]),
    }


def scale_edges(edges: Edges, line: Line) -> Edges:
    """Return the edges at which the measured values' bins end, without those around a code."""
    bins, count = line.bin_of_code[1:], len(line.offsets) - len(line.special)
    last = {own: edge for own, edge in zip(bins, edges) if own < count - 1}
    return tuple(last.values())


def _labels(axis: Axis, line: Line, is_date: bool) -> list[str]:
    if axis.edges is not None:
        codes = [
            day_text(code) if is_date else formatting.number(code, formatting.EXACT_DIGITS)
            for code in line.special
        ]
        names = bin_names(scale_edges(axis.edges, line), is_date)
        return [GAP, *names, *(f"exactly {code}" for code in codes)]
    named = list(zip((*axis.levels, "(any other)"), line.bin_of_code[1:]))
    return [
        GAP,
        *(", ".join(x for x, own in named if own == k) for k in range(1, len(line.offsets))),
    ]
