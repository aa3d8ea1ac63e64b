"""The further figures that a journal expects, as tables for `--details` and the page."""

import numpy as np

from minrisk.base import formatting
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.metrics.net_benefit import DecisionCurve
from minrisk.output.report.figure_words import bounds
from minrisk.output.report.table_layout import Section

# Each figure's name, and what it means, by its key in `Details.estimates`.
_MEANINGS = {
    "prevalence": ("Prevalence", "the share of rows that are positive"),
    "npv": ("NPV", "of the unflagged rows, the share that is negative"),
    "positive_likelihood_ratio": ("Positive likelihood ratio", "a flag multiplies the odds by it"),
    "negative_likelihood_ratio": ("Negative likelihood ratio", "no flag multiplies the odds by it"),
    "kappa": ("Cohen's kappa", "agreement with the truth; 0 is chance"),
    "calibration_slope": ("Calibration slope", "1 is right; under 1, the model is too sure"),
    "calibration_intercept": (
        "Calibration intercept",
        "0 is right; under 0, probabilities are too high",
    ),
    "observed_to_expected": (
        "Observed to expected",
        "1 is right; under 1, probabilities are too high",
    ),
    "net_benefit": ("Net benefit at {threshold}", "true positives a row, net of false ones"),
}
# The table of the net benefit has these thresholds, and the low ones too for a class this rare.
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5)
_LOW_THRESHOLDS = (0.005, 0.01, 0.02)
_RARE_PREVALENCE = 0.05


def details_sections(evaluation: Evaluation) -> list[Section]:
    """Return the table of the further figures, and that of the net benefit, where they apply."""
    details = evaluation.details
    if not details.estimates:
        return []
    level = formatting.confidence_level(evaluation.confidence)
    threshold = formatting.number(details.net_benefit_threshold or 0)
    rows = [["Figure", "Value", f"{level} interval", "Meaning"]]
    for key, estimate in details.estimates.items():
        name, meaning = _MEANINGS[key]
        value = formatting.figure(estimate.value)
        rows.append([name.format(threshold=threshold), value, bounds(estimate), meaning])

    positive = evaluation.in_focus.positive
    title = "Further figures" if positive is None else f"Further figures for the class “{positive}”"
    notes = []
    if positive is None and evaluation.has_probabilities:
        notes.append("The calibration is that of each row's likeliest class.")
    sample = evaluation.figures.sample
    if sample and evaluation.has_probabilities and sample.labelled < round(evaluation.figures.rows):
        notes.append(
            "A few positives that the sample missed among the lowest scores would flatten the "
            "calibration and lower the AUC. The intervals and the band allow for those, so they "
            "reach far on that side. More labels narrow them."
        )
    sections = [Section(title, rows, "<><<", notes)]
    if details.decision_curve:
        prevalence = details.estimates["prevalence"].value
        sections.append(_net_benefits(details.decision_curve, prevalence, level))
    return sections


def further_figures(evaluation: Evaluation) -> dict[str, Estimate]:
    """Return the further figures by their names."""
    details = evaluation.details
    threshold = formatting.number(details.net_benefit_threshold or 0)
    return {
        _MEANINGS[key][0].format(threshold=threshold): estimate
        for key, estimate in details.estimates.items()
    }


def _net_benefits(curve: DecisionCurve, prevalence: float, level: str) -> Section:
    """Return a few points of the decision curve."""
    thresholds: tuple[float, ...] = _THRESHOLDS
    if prevalence < _RARE_PREVALENCE:
        thresholds = _LOW_THRESHOLDS + _THRESHOLDS
    rows = [["Threshold", "Net benefit", f"{level} interval", "Flag all", "Flag none"]]
    for threshold in thresholds:
        point = np.abs(curve.thresholds - threshold).argmin()
        columns = (curve.net_benefit, curve.low, curve.high, curve.treat_all)
        value, low, high, treat_all = (formatting.figure(column[point]) for column in columns)
        rows.append([formatting.number(threshold), value, f"{low} to {high}", treat_all, "0"])
    note = (
        "“Flag all” is the net benefit of flagging every row without a model, also called “treat "
        "all”. The model helps at the thresholds where it beats both that and flagging no row."
    )
    return Section("Net benefit of flagging from each probability", rows, ">><>>", [note])
