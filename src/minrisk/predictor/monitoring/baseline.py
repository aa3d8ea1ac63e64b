"""What `train` notes for `monitor`: its figures, its numbers' shapes and its calibration."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio, tally
from minrisk.data.tables.columns import numbers_of, words_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.explaining.effects.observed import Observed
from minrisk.explaining.typical import codes_on
from minrisk.models.fitting.rare_values import People
from minrisk.models.marginals import Marginal, marginal_of_bins
from minrisk.models.model import FittedModel
from minrisk.models.terms import Axis
from minrisk.models.transforms.bins import (
    Edges,
    blurred_edges,
    check_edges,
    distinct_values,
    quantile_edges,
)
from minrisk.predictor.monitoring.fingerprint import Fingerprint

if TYPE_CHECKING:
    from minrisk.evaluation.evaluation import Evaluation
    from minrisk.evaluation.intervals.estimate import Estimate

# A histogram has this many quantile bins, which are counted on at most this many rows.
_HISTOGRAM_BINS = 100
_MOST_ROWS = 100_000
# Blank texts are counted on at most this many rows, which gives their share to half a point.
_MOST_TEXTS = 10_000

Calibration = tuple[tuple[float, ...], ...]
"""For each class, how often it was the true one in each band of its log-odds."""

CALIBRATED = "auto", "scorecard"
"""The models whose probabilities need no correction."""

# The log-odds between the bands. They reach far out, as a textbook model is often overconfident.
_POSITIVE_EDGES = np.array([0.5, 1, 2, 3, 4, 6, 9, 14, 24])
_BAND_EDGES = np.concatenate([-_POSITIVE_EDGES[::-1], [0], _POSITIVE_EDGES])
_BANDS = len(_BAND_EDGES) + 1


class Histogram(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The training rows of a column of numbers. `counts` has the gaps, and then each bin."""

    column: int
    edges: Edges
    counts: tuple[float, ...]

    def __post_init__(self) -> None:
        check_edges([self.edges], 1)
        if len(self.counts) != len(self.edges) + 2 or min(self.counts) < 0:
            raise ValueError("a histogram's counts do not fit its edges")


class Baseline(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `train` notes for `monitor`, and for the effects.

    Attributes:
        figures: The value, and the interval's two ends, of each of the test's main figures.
        histograms: Those of the numbers whose shape the model does not keep by itself.
        blank_texts: The share of the rows without any word, by the name of each text column
            for which the model does not count that by itself.
        calibration: How to correct the probabilities, where they need it.
        effective_size_ratio: The number of independent cases for each unit of weight, which is
            under 1 with groups or survey weights.
        mean_group_size: The mean number of rows in a group, if training had groups.
        fingerprint: Recognises the training table.
        observed: What the effects need to know of real rows.
    """

    figures: dict[str, tuple[float, float, float]] = {}
    histograms: tuple[Histogram, ...] = ()
    blank_texts: dict[str, float] = {}
    calibration: Calibration = ()
    effective_size_ratio: float = msgspec.field(name="worth", default=1.0)
    mean_group_size: Annotated[float, msgspec.Meta(ge=1)] | None = None
    fingerprint: Fingerprint | None = None
    observed: Observed | None = None

    def __post_init__(self) -> None:
        if any(len(shares) != _BANDS for shares in self.calibration):
            raise ValueError("the calibration does not fit its bands")
        if not all(0 <= share <= 1 for share in self.blank_texts.values()):
            raise ValueError("a share of blank texts is not from 0 to 1")

    def size_ratio_of_batch(self, share: float) -> float:
        """Return the effective size ratio of new rows whose groups are unknown, but as in training.

        The new rows are `share` times as many as training's. A few huge groups can make most of
        training's design effect, and a small batch seldom holds one. So the design effect is taken
        to grow with the batch, from the mean size of a group to that of training.

        >>> baseline = Baseline(effective_size_ratio=1 / 20, mean_group_size=2)
        >>> [round(1 / baseline.size_ratio_of_batch(share)) for share in (0, 0.5, 1, 3)]
        [2, 11, 20, 20]
        """
        if self.mean_group_size is None:
            return self.effective_size_ratio
        largest = 1 / self.effective_size_ratio
        smallest = min(self.mean_group_size, largest)
        return 1 / (smallest + (largest - smallest) * min(share, 1))

    def marginals(self) -> dict[int, Marginal]:
        """Return the histograms as marginal distributions, by their columns' positions."""
        return {
            each.column: marginal_of_bins(each.column, each.edges, np.array(each.counts))
            for each in self.histograms
        }


def effective_size_ratio(weights: Floats, groups: Array | None) -> float:
    """Return Kish's effective sample size over the total weight, with each group as one case."""
    if groups is not None:
        distinct, codes = np.unique(groups, return_inverse=True)
        weights = tally(codes, weights, len(distinct))
    return float(ratio(weights.sum(), weights @ weights))


def mean_group_size(groups: Array | None) -> float | None:
    """Return the mean number of rows that share a key of groups[rows], or None without groups."""
    return None if groups is None else len(groups) / len(np.unique(groups))


def histograms_of(model: FittedModel, people: People) -> tuple[Histogram, ...]:
    """Return a histogram of each column of numbers."""
    plan = model.plan
    n_rows = people.table.n_rows
    evenly_spaced = np.arange(0, n_rows, n_rows // _MOST_ROWS + 1)
    table = people.table[evenly_spaced]
    weights = people.labels.weights[evenly_spaced]
    histograms = []
    for column in plan.used_columns:
        if plan.kinds[column] in ("categorical", "text"):
            continue
        values = numbers_of(table, (column,))[:, 0]
        distinct, distinct_weights = distinct_values(values, weights)
        edges = tuple(quantile_edges(distinct, distinct_weights, _HISTOGRAM_BINS).tolist())
        edges = blurred_edges(edges, values, people.once_each(values, evenly_spaced))
        counts = tally(codes_on(Axis(column, edges), distinct), distinct_weights, len(edges) + 2)
        counts[0] = weights[np.isnan(values)].sum()
        histograms.append(Histogram(column, edges, tuple(counts.tolist())))
    return tuple(histograms)


def blank_texts_of(model: FittedModel, table: Table, weights: Floats) -> dict[str, float]:
    """Return each text column's share of rows without any word. The default model has its own."""
    plan = model.plan
    texts = [column for column in plan.used_columns if plan.kinds[column] == "text"]
    if plan.recipe.model == "auto" or not texts:
        return {}
    drawn = np.random.default_rng(0).permutation(table.n_rows)[:_MOST_TEXTS]
    table = table[drawn]
    shares = {}
    for column in texts:
        words, _ = words_of(table, column)
        is_blank = np.diff(words.starts) == 0
        shares[plan.name_of(column)] = float(np.average(is_blank, weights=weights[drawn]))
    return shares


def main_figures(evaluation: Evaluation) -> dict[str, Estimate]:
    """Return the figures that a model file keeps of its test, where they are defined."""
    figures = {
        "accuracy": evaluation.accuracy,
        "cost": evaluation.cost,
        "log_loss": evaluation.log_loss,
    }
    if evaluation.focus:
        of_class = evaluation.in_focus
        figures |= {"precision": of_class.precision, "recall": of_class.recall, "auc": of_class.auc}
    return {name: estimate for name, estimate in figures.items() if not estimate.undefined}


def _bands_of(probabilities: Floats) -> Integers:
    """Return the band of each probability."""
    return np.searchsorted(1 / (1 + np.exp(-_BAND_EDGES)), probabilities)


def calibration_of(posterior: Floats, truth: Labels) -> Calibration:
    """Return the calibration of a test's posterior[rows, classes].

    Each share is smoothed by one more row, which has its band's share over all classes. That
    share is smoothed in turn, by the probability at the band's lower edge.
    """
    weights = truth.weights / truth.weights.mean()
    totals = np.zeros((posterior.shape[1], _BANDS))
    hits = np.zeros_like(totals)
    for code, bands in enumerate(_bands_of(posterior).T):
        totals[code] = tally(bands, weights, _BANDS)
        hits[code] = tally(bands, np.where(truth.codes == code, weights, 0.0), _BANDS)
    lower_edges = np.append(_BAND_EDGES[0], _BAND_EDGES)
    stated = 1 / (1 + np.exp(-lower_edges))
    pooled = (hits.sum(axis=0) + stated) / (totals.sum(axis=0) + 1)
    shares = (hits + pooled) / (totals + 1)
    return tuple(tuple(of_class) for of_class in shares.tolist())


def calibrated(posterior: Floats, calibration: Calibration) -> Floats:
    """Return the corrected posterior[rows, classes].

    It is unchanged if there is no calibration, or if the model has since learnt another class.
    """
    if len(calibration) != posterior.shape[1]:
        return posterior
    shares = np.array(calibration)[np.arange(len(calibration)), _bands_of(posterior)]
    return ratio(shares, shares.sum(axis=1, keepdims=True))
