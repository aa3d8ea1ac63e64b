"""What `train` notes for `monitor`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio, tally
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.explaining.typical import codes_on
from minrisk.models.model import Model
from minrisk.models.terms import Axis
from minrisk.models.transforms.bins import (
    Edges,
    check_edges,
    distinct_values,
    quantile_edges,
)
from minrisk.models.transforms.blurring import blurred_edges
from minrisk.predictor.monitoring.fingerprint import Fingerprint

if TYPE_CHECKING:
    from minrisk.evaluation.estimate import Estimate
    from minrisk.evaluation.evaluation import Evaluation

_STORED_BINS, _MOST_ROWS = 100, 100_000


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
    effective_size_ratio: float = msgspec.field(name="worth", default=1.0)
    fingerprint: Fingerprint | None = None

    def __post_init__(self) -> None:
        if any(len(shares) != BANDS for shares in self.calibration):
            raise ValueError("the calibration does not fit its bands")


def effective_size_ratio(weights: Floats, groups: Array | None) -> float:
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


def main_figures(e: Evaluation) -> dict[str, Estimate]:
    """Those that a model file keeps of its test, where they are defined."""
    figures = {"accuracy": e.accuracy, "cost": e.cost, "log_loss": e.log_loss}
    if e.focus:
        own = e.in_focus
        figures |= {"precision": own.precision, "recall": own.recall, "auc": own.auc}
    return {name: each for name, each in figures.items() if not each.undefined}


Calibration = tuple[tuple[float, ...], ...]
"""For each class, how often it was true in each band of its log-odds."""

CALIBRATED = "auto", "scorecard"  # the models that need none of this
_STEPS = np.array([0.5, 1, 2, 3, 4, 6, 9, 14, 24])
_EDGES = np.concatenate([-_STEPS[::-1], [0], _STEPS])
BANDS = len(_EDGES) + 1


def _bands(p: Floats) -> Integers:
    return np.searchsorted(1 / (1 + np.exp(-_EDGES)), p)


def calibration_of(posterior: Floats, truth: Labels) -> Calibration:
    """Each band has one more row, with the share of that band over all classes."""
    bands, weights = _bands(posterior).T, truth.weights / truth.weights.mean()
    rows = np.array([tally(own, weights, BANDS) for own in bands])
    hits = np.array([tally(b, weights * (truth.codes == k), BANDS) for k, b in enumerate(bands)])
    stated = 1 / (1 + np.exp(-np.append(_EDGES[0], _EDGES)))
    pooled = (hits.sum(axis=0) + stated) / (rows.sum(axis=0) + 1)
    return tuple(map(tuple, ((hits + pooled) / (rows + 1)).tolist()))


def calibrated(posterior: Floats, calibration: Calibration) -> Floats:
    """Unchanged if there is none, or the model has since learnt another class."""
    if len(calibration) != posterior.shape[1]:
        return posterior
    shares = np.array(calibration)[np.arange(len(calibration)), _bands(posterior)]
    return ratio(shares, shares.sum(axis=1, keepdims=True))
