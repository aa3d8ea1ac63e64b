"""The figures' names, their intervals as text, and the notes on how they were measured."""

import math

from minrisk.base import formatting
from minrisk.evaluation.few_labels.sample_figures import SampleFigures
from minrisk.evaluation.figures import Figures
from minrisk.evaluation.intervals.estimate import Estimate

# Each figure's name, and what it means, in the order in which tables show them.
MEANINGS = {
    "precision": ("Precision", "of the flagged rows, the share that has the positive class"),
    "recall": ("Recall", "of the rows with the positive class, the share that is flagged"),
    "f": ("F{beta}", "precision and recall in one number"),
    "specificity": ("Specificity", "of the other rows, the share that is not flagged"),
    "accuracy": ("Accuracy", "the share of decisions that is right"),
    "top_3_accuracy": ("Top-3 accuracy", "the share of rows whose class is among the likeliest 3"),
    "mcc": ("MCC", "agreement with the truth; 0 is chance, 1 is perfect"),
    "coverage": ("Coverage", "the share of rows given a class; the figures above are on these"),
    "cost": ("Cost per row", "the mean cost of the decisions"),
    "auc": ("AUC", "the chance that a positive row outscores another"),
    "ks": ("KS", "the widest gap between the classes' shares above any threshold"),
    "average_precision": ("Average precision", "precision, averaged over all levels of recall"),
    "log_loss": ("Log loss", "how surprising the truth is to the probabilities; lower is better"),
    "brier": ("Brier score", "the squared error of the probabilities; lower is better"),
}
# What medical journals call some of them, which the table of the overall figures adds.
_OTHER_NAMES = {"precision": "PPV", "recall": "sensitivity"}
# These figures say nothing unless some decisions are classes.
_OF_DECIDED_CLASSES = ("precision", "recall", "f", "specificity", "accuracy", "mcc", "coverage")
_THRESHOLD_NOTES = {
    "cross-validated": "The decisions are cross-validated: each row is flagged by a threshold "
    "tuned without it.",
    "break-even": "The scores are not probabilities, so as many rows are flagged as are positive, "
    "as nearly as tied scores allow.",
    "refused": "No threshold was set, so only the scores are judged.",
}


def bounds(estimate: Estimate) -> str:
    """Return a figure's interval as text, or the reason why it is undefined."""
    if estimate.undefined:
        return estimate.undefined
    return f"{formatting.figure(estimate.low)} to {formatting.figure(estimate.high)}"


def with_bounds(estimate: Estimate) -> str:
    """Return a figure with its interval in brackets, or just "undefined"."""
    return "undefined" if estimate.undefined else str(estimate)


def money_bounds(estimate: Estimate) -> str:
    """Return the interval of an amount of money as text."""
    return f"{formatting.money(estimate.low)} to {formatting.money(estimate.high)}"


def rows_in_words(figures: Figures) -> str:
    """Return how many rows there are. A survey's weights add up to something else."""
    if figures.sample:
        return f"{formatting.count(figures.rows)} rows ({figures.sample.labelled:,} labelled)"
    if figures.survey_rows is not None:
        return f"{formatting.count(figures.survey_rows)} rows of a survey"
    return f"{formatting.count(figures.rows)} rows"


def method_notes(figures: Figures) -> list[str]:
    """Return sentences on how the decisions and the counts came about, if the user did not say."""
    notes = []
    if figures.threshold_basis:
        notes.append(_THRESHOLD_NOTES[figures.threshold_basis])
    if figures.priors:
        shares = zip(figures.classes, figures.priors)
        mix = ", ".join(f"{formatting.number(100 * share)}% “{label}”" for label, share in shares)
        notes.append(f"The counts and figures are for a mix of {mix}, and not for the rows' own.")
        if "log_loss" in figures.overall:
            notes.append("The probabilities are judged as they stand, as if meant for that mix.")
    if figures.sample:
        notes += _sample_notes(figures, figures.sample)
    elif figures.survey_rows not in (None, round(figures.rows)):
        notes.append(
            f"The counts are weighted, and add up to {formatting.count(figures.rows)}. The "
            f"intervals rest on the {rows_in_words(figures)}."
        )
    return notes


def _sample_notes(figures: Figures, sample: SampleFigures) -> list[str]:
    """Return sentences on what a sample says of its table, and on what more labels would bring."""
    notes = [
        f"The counts are estimates for all {formatting.count(figures.rows)} rows, from a sample "
        f"of {sample.labelled:,} labels."
    ]
    if sample.unlabelled:
        notes[0] += f" Its other {sample.unlabelled:,} row(s) have none yet."
    if sample.labelled == round(figures.rows):
        notes = [f"All {sample.labelled:,} rows were labelled, so the table's figures are exact."]
    elif sample.are_flagged_labelled and figures.counts:
        n_flagged = formatting.count(figures.counts.tp + figures.counts.fp)
        notes.append(f"The precision is exact, as all {n_flagged} flagged rows were labelled.")
    if sample.missed is not None and sample.prevalence is not None:
        missed = sample.missed
        notes.append(
            f"The prevalence of the class “{figures.positive}” is {sample.prevalence}. About "
            f"{round(missed.value):,} such rows were missed ({math.floor(missed.low):,} to "
            f"{math.ceil(missed.high):,})."
        )
    if sample.labels_to_halve:
        needs = ", ".join(
            f"{count:,} for the {'missed rows' if name == 'missed' else name}"
            for name, count in sample.labels_to_halve.items()
        )
        notes.append(
            f"To halve the width of an interval, label about this many more rows: {needs}."
        )
    if not sample.decisions_follow_strata:
        notes.append("The sample was drawn for other decisions, so these intervals are wider.")
    if sample.drawn_for is not None:
        notes.append(
            f"The sample was drawn for the threshold {formatting.number(sample.drawn_for)}, and "
            "these figures are for another."
        )
    return notes


def shown_figures(figures: Figures) -> dict[str, str]:
    """Return the name of each overall figure that is worth showing, by its key."""
    hidden: set[str] = set()
    if not figures.has_costs:  # The cost is then just the error.
        hidden.add("cost")
    if not figures.decides_classes:
        hidden.update(_OF_DECIDED_CLASSES)
    keys = [key for key in MEANINGS if key in figures.overall and key not in hidden]
    return {key: figure_name(key, figures) for key in keys}


def overall_names(figures: Figures) -> dict[str, str]:
    """Return the same, with any other name of a figure in brackets."""
    return {
        key: f"{name} ({_OTHER_NAMES[key]})" if key in _OTHER_NAMES else name
        for key, name in shown_figures(figures).items()
    }


def figure_name(key: str, figures: Figures) -> str:
    """Return the name of the figure with this key."""
    name, _meaning = MEANINGS[key]
    return name.format(beta=formatting.number(figures.beta))
