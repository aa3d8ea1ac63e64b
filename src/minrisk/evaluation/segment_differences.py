"""Find the figures in which a segment clearly differs from all the other rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Flags, ratio
from minrisk.data.tables.table import Strings
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.intervals.sampling import SamplingDesign

ComparedFigure: TypeAlias = Literal[
    "accuracy", "flagged", "found", "false_alarms", "precision", "calibration"
]


@dataclass(frozen=True)
class Difference:
    """A figure whose `value` in a segment clearly differs from that of all the `others`."""

    figure: ComparedFigure
    value: float
    others: float


@dataclass(frozen=True, eq=False)
class _RowMean:
    """A figure as the mean of values[rows] over the rows that are counted."""

    figure: ComparedFigure
    values: Array
    is_counted: Flags


@dataclass(frozen=True)
class _Contrast:
    """A segment's mean beside that of the other rows.

    `evidence` is -log of the chance of so large a gap, and `size` is the segment's weight.
    """

    evidence: float = 0.0
    size: float = 0.0
    value: float = 0.0
    others: float = 0.0

    @property
    def is_higher(self) -> bool:
        return self.value > self.others


def segment_differences(evaluation: Evaluation) -> list[list[Difference]]:
    """Return for each segment the figures that differ from those of all the other rows.

    By Bonferroni's bound, segments that are alike are named in at most 1 - confidence of tables.
    """
    segments = evaluation.segment_of_row
    if segments is None:
        return []
    design = evaluation.design
    means = _row_means(evaluation)
    n_tests = len(means) * len(segments.levels)
    least_evidence = math.log(n_tests / design.intervals.tail)
    found: list[list[Difference]] = [[] for _ in segments.levels]
    for mean in means:
        for segment, contrast in _differing_segments(design, mean, segments, least_evidence):
            found[segment].append(Difference(mean.figure, contrast.value, contrast.others))
    return found


def _differing_segments(
    design: SamplingDesign, mean: _RowMean, segments: Strings, least_evidence: float
) -> Iterator[tuple[int, _Contrast]]:
    """Yield each segment that differs in one figure, and its contrast with all the other rows.

    One odd segment makes all the others differ from their rest too. So a further one is named
    only if it still differs, in the same direction, once those named are set aside.
    """

    def is_clear(contrast: _Contrast) -> bool:
        if mean.figure == "calibration" and abs(contrast.value) <= abs(contrast.others):
            return False  # Only a segment that is further off than the others is at fault.
        return contrast.evidence > least_evidence

    is_counted = mean.is_counted
    overall = [
        _contrast(design, mean.values, is_counted, segments.codes == k)
        for k in range(len(segments.levels))
    ]
    candidates = {k: contrast for k, contrast in enumerate(overall) if is_clear(contrast)}
    while candidates:
        clearest = max(candidates, key=lambda k: (candidates[k].evidence, -candidates[k].size))
        yield clearest, overall[clearest]
        is_counted = is_counted & (segments.codes != clearest)
        remaining = {
            k: _contrast(design, mean.values, is_counted, segments.codes == k)
            for k in candidates
            if k != clearest
        }
        candidates = {
            k: contrast
            for k, contrast in remaining.items()
            if is_clear(contrast) and contrast.is_higher == overall[k].is_higher
        }


def _row_means(evaluation: Evaluation) -> list[_RowMean]:
    """Return the figures by which this evaluation's segments are compared."""
    codes = evaluation.truth.codes
    outcomes = evaluation.outcomes
    all_rows = np.ones(len(codes), bool)
    means = [_RowMean("accuracy", outcomes.predicted == codes, outcomes.predicted >= 0)]
    if focus := evaluation.focus:
        is_flagged = outcomes.taken == focus.action
        is_positive = codes == evaluation.classes.index(focus.label)
        means += [
            _RowMean("flagged", is_flagged, is_counted=all_rows),
            _RowMean("found", is_flagged, is_counted=is_positive),
            _RowMean("false_alarms", is_flagged, is_counted=~is_positive),
            _RowMean("precision", is_positive, is_counted=is_flagged),
        ]
    if stated := evaluation.stated_probabilities():
        means.append(_RowMean("calibration", stated.is_positive - stated.scores, all_rows))
    return means


def _contrast(
    design: SamplingDesign, values: Array, is_counted: Flags, is_inside: Flags
) -> _Contrast:
    """Return the contrast of the counted rows inside a segment with those outside it.

    The chance is by Bernstein's bound, which unlike the normal one holds for rare events too.
    """
    weights = np.where(is_counted, design.case_weights, 0.0)
    inside = float(weights @ is_inside)
    outside = float(weights @ ~is_inside)
    if not inside or not outside:
        return _Contrast()
    total = inside + outside
    centred_values = values - weights @ values / total
    centred_membership = is_inside - inside / total
    terms = centred_values * centred_membership

    # The variance is the pooled one or the one that these rows show, whichever is larger.
    pooled = (weights @ centred_values**2) * (weights @ centred_membership**2) / total
    variance = max(float(pooled), float(weights @ terms**2))
    design_effect = design.variance_ratio(weights * terms, variance)
    excess = abs(weights @ terms)
    largest_term = np.abs(centred_values[is_counted]).max() * np.abs(centred_membership).max()
    evidence = ratio(excess**2, 2 * design_effect * (variance + largest_term * excess / 3))
    return _Contrast(
        # This is rounded so that two segments tie, and the smaller is the one that differs.
        evidence=round(float(evidence), 6),
        size=inside,
        value=float(np.where(is_inside, weights, 0.0) @ values / inside),
        others=float(np.where(is_inside, 0.0, weights) @ values / outside),
    )
