"""What a sample says of its table beyond the usual figures, and what more labels would bring."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.base import formatting
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.few_labels.stratified import StratifiedRows
from minrisk.evaluation.intervals.estimate import Estimate

# A forecast of the labels that are needed is good to about this many significant digits.
_FORECAST_DIGITS = 2


@dataclass(frozen=True, kw_only=True)
class SampleFigures:
    """The figures of a sample that was drawn to be labelled.

    Attributes:
        labelled: The number of rows that have a label.
        unlabelled: The number of the sample's rows that have none yet.
        prevalence: The share of the table's rows that are positive, if a class is.
        missed: The number of the table's positive rows that are not flagged, likewise.
        labels_to_halve: How many more labels would halve the interval of each main figure.
        decisions_follow_strata: Whether the sample was drawn for these decisions.
        are_flagged_labelled: Whether every flagged row of the table has a label.
        drawn_for: The threshold that the sample was drawn for, if another one is judged.
    """

    labelled: int
    unlabelled: int
    prevalence: Estimate | None
    missed: Estimate | None
    labels_to_halve: dict[str, int]
    decisions_follow_strata: bool
    are_flagged_labelled: bool
    drawn_for: float | None

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as `--json` prints them."""
        return {
            "labelled": self.labelled,
            "unlabelled": self.unlabelled,
            "missed": None if self.missed is None else self.missed.to_dict(),
            "labels_to_halve": self.labels_to_halve,
        }


def sample_figures(evaluation: Evaluation) -> SampleFigures | None:
    """Return the figures of an evaluation on all labelled rows of a sample, and else None."""
    design = evaluation.design
    if not isinstance(design, StratifiedRows) or not design.strata.is_for_table:
        return None
    if design.n_rows < design.strata.n_labels.sum():  # These rows are a segment.
        return None
    has_positive = evaluation.positive is not None
    has_missed = has_positive and evaluation.threshold_basis != "refused"
    cut = design.strata.cut
    drawn_for = None
    if cut and evaluation.threshold not in (None, cut.threshold):
        drawn_for = cut.threshold
    return SampleFigures(
        labelled=design.n_groups,
        unlabelled=int(np.count_nonzero(~design.strata.is_labelled)),
        prevalence=evaluation.prevalence if has_positive else None,
        missed=evaluation.missed if has_missed else None,
        labels_to_halve=_labels_to_halve(evaluation, design),
        decisions_follow_strata=design.decisions_follow_strata,
        are_flagged_labelled=_are_flagged_labelled(evaluation, design),
        drawn_for=drawn_for,
    )


def _are_flagged_labelled(evaluation: Evaluation, design: StratifiedRows) -> bool:
    """Return whether rows are flagged, and only in strata that are labelled in full."""
    if evaluation.positive is None or not design.decisions_follow_strata:
        return False
    is_flagged = evaluation.outcomes.predicted == evaluation.classes.index(evaluation.positive)
    assert evaluation.truth.groups is not None
    weights = design.strata.weights[evaluation.truth.groups[is_flagged]]
    return bool(is_flagged.any() and (weights == 1).all())


def _labels_to_halve(evaluation: Evaluation, design: StratifiedRows) -> dict[str, int]:
    """Return the further labels that would halve each main figure's interval, if it has one."""
    codes = evaluation.truth.codes
    predicted = evaluation.outcomes.predicted
    is_decided = predicted >= 0
    proportions = {"accuracy": (predicted == codes, is_decided)}
    if evaluation.positive is not None:
        position = evaluation.classes.index(evaluation.positive)
        is_positive = codes == position
        is_flagged = predicted == position
        every_row = np.ones(len(codes), bool)
        proportions = {
            "precision": (is_positive, is_flagged),
            "recall": (is_flagged, is_positive & is_decided),
            "prevalence": (is_positive, every_row),
            "missed": (is_positive & is_decided & ~is_flagged, every_row),
        }
    needed = {
        name: design.labels_to_halve(hits, counted)
        for name, (hits, counted) in proportions.items()
        if evaluation.truth.weights @ counted
    }
    n_left = int(design.strata.sizes.sum()) - design.n_groups
    return {
        name: min(int(formatting.round_to_digits(count, _FORECAST_DIGITS)), n_left)
        for name, count in needed.items()
        if count
    }
