"""An evaluation's figures as tables of text, for the terminal and the page alike."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minrisk.base import formatting
from minrisk.base.user_text import printable
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import UNDECIDED, Amount
from minrisk.evaluation.few_labels.sample_figures import SampleFigures
from minrisk.evaluation.figures import (
    Estimates,
    Figures,
    FocusFigures,
    PeriodFigures,
    RaterFigures,
    SegmentFigures,
)
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.segment_differences import Difference
from minrisk.output.report.table_layout import fits, table_lines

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
    "cost": ("Cost a row", "the mean cost of the decisions"),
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
# A confusion matrix of more classes than this is too wide, so its commonest errors are shown.
MOST_MATRIX_CLASSES = 20
_SEGMENTS_TITLE = "Segment by segment"
_MATRIX_CORNER = "true \\ decided"
# Of so many classes, the terminal lists this many: the weakest.
_N_WEAKEST = 10
# The short form of the figures has a matrix of at most so many classes, or else so many errors.
_MOST_BRIEF_CLASSES = 15
_N_BRIEF_ERRORS = 5
# It has these figures, where they apply,
_MAIN_FIGURES = ("precision", "recall", "accuracy", "top_3_accuracy", "coverage", "cost", "auc")
# and a table of at most so many segments.
_MOST_BRIEF_SEGMENTS = 5
_THRESHOLD_NOTES = {
    "cross-validated": "The decisions are cross-validated: each row is flagged by a threshold "
    "tuned without it.",
    "break-even": "The scores are no probabilities, so as many rows are flagged as are positive, "
    "as nearly as tied scores allow.",
    "refused": "No threshold was set, so only the scores are judged.",
}
_DIFFERENCES = {
    "accuracy": "{value} of its decisions are right (accuracy), against {others} elsewhere",
    "flagged": "{value} of its rows {get_action}, against {others} elsewhere",
    "found": "{value} of its rows with {the_class} {get_action} (recall), against {others} "
    "elsewhere",
    "precision": "{value} of its rows that {get_action} have {the_class} (precision), against "
    "{others} elsewhere",
    "false_alarms": "{value} of its rows without {the_class} {get_action} (false positive rate), "
    "against {others} elsewhere",
}
# The table of the money saved has the points nearest to acting on these shares of the rows.
_SHOWN_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
# The tables of gains and of segments have many columns, so their figures get this many decimals.
_DECIMALS = 2


@dataclass(frozen=True)
class Section:
    """A titled table. The first row is the header, and `align` has a < or > for each column."""

    title: str
    rows: list[list[str]]
    align: str
    notes: Sequence[str] = ()


class Mistake(NamedTuple):
    """So many rows of the `true` class were taken for the `predicted` one."""

    rows: float
    true: Label
    predicted: Label


def class_words(label: Label, target: str | None) -> str:
    """Return a class in words that cannot be taken for an action.

    >>> class_words("Yes", "Churn"), class_words("Yes", None)
    ('Churn = Yes', 'the class “Yes”')
    """
    return f"{target} = {label}" if target else f"the class “{label}”"


def policy_words(action: Label, figures: Figures) -> str:
    """Return the policy of taking one action on every row, in words."""
    if action == UNDECIDED:
        return "leaving every row undecided"
    if figures.focus and figures.focus.action == figures.focus.label:
        if action == figures.focus.action:
            return "flagging every row"
        if action in figures.classes and len(figures.classes) == 2:
            return "flagging no row"
    return f"always choosing “{action}”"


def amount_text(cost: Amount) -> str:
    """Return a cost as the user gave it: a formula, or a number with all its digits."""
    return cost if isinstance(cost, str) else formatting.number(cost, digits=10)


def bounds(estimate: Estimate) -> str:
    """Return a figure's interval as text, or the reason why it is undefined."""
    if estimate.undefined:
        return estimate.undefined
    return f"{formatting.figure(estimate.low)} to {formatting.figure(estimate.high)}"


def with_bounds(estimate: Estimate) -> str:
    """Return a figure with its interval in brackets, or just "undefined"."""
    return "undefined" if estimate.undefined else str(estimate)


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
        needs = ", ".join(f"{name} {count:,}" for name, count in sample.labels_to_halve.items())
        notes.append(f"More labels that would halve each interval: {needs}.")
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
    return {key: _name(key, figures) for key in keys}


def overall_names(figures: Figures) -> dict[str, str]:
    """Return the same, with any other name of a figure in brackets."""
    return {
        key: f"{name} ({_OTHER_NAMES[key]})" if key in _OTHER_NAMES else name
        for key, name in shown_figures(figures).items()
    }


def _name(key: str, figures: Figures) -> str:
    """Return the name of the figure with this key."""
    name, _meaning = MEANINGS[key]
    return name.format(beta=formatting.number(figures.beta))


def class_table(figures: Figures, *, brief: bool = False) -> list[list[str]]:
    """Return a header, a row for each class, and one for each average.

    With `brief`, only the weakest of many classes get a row.
    """
    title = "Class"
    labels = list(figures.classes)
    keys = [key for key in MEANINGS if key in figures.by_class[labels[0]]]
    if brief and len(labels) > MOST_MATRIX_CLASSES:
        title = "Weakest classes"
        strengths = {
            label: _strength(figures.by_class[label], has_rows=any(row))
            for label, row in zip(labels, figures.confusion)
        }
        labels = sorted(labels, key=lambda label: strengths[label])[:_N_WEAKEST]

    def table_row(name: str, estimates: Estimates) -> list[str]:
        return [name, *(with_bounds(estimates[key]) if key in estimates else "" for key in keys)]

    rows = [[title, *(_name(key, figures) for key in keys)]]
    rows += [table_row(str(label), figures.by_class[label]) for label in labels]
    rows += [table_row(f"{kind} mean", average) for kind, average in figures.averages.items()]
    return rows


def _strength(of_class: Estimates, *, has_rows: bool) -> float:
    """Return a class's F. One whose rows are all rejected is weakest, and one without rows last."""
    if has_rows and of_class["recall"].undefined:
        return -1.0
    return math.inf if of_class["f"].undefined else of_class["f"].value


def period_table(periods: Sequence[PeriodFigures]) -> list[list[str]]:
    """Return a header, and a row for each period."""
    first = periods[0].figures
    shown = shown_figures(first)
    of_decisions = ["accuracy"] if first.positive is None else ["precision", "recall"]
    keys = [key for key in (*of_decisions, "auc", "log_loss", "cost") if key in shown]
    rows = [["Period", "Rows", *(shown[key] for key in keys)]]
    for period in periods:
        span = period.start if period.start == period.end else f"{period.start} to {period.end}"
        cells = [with_bounds(period.figures.overall[key]) for key in keys]
        rows.append([span, formatting.count(period.figures.rows), *cells])
    return rows


def commonest_errors(figures: Figures, most: int = 10) -> list[Mistake]:
    """Return the largest cells off the confusion matrix's diagonal, the largest first."""
    classes = set(figures.classes)
    mistakes = [
        Mistake(cell, true, action)
        for true, row in zip(figures.classes, figures.confusion)
        for action, cell in zip(figures.actions, row)
        if cell and action != true and action in classes
    ]
    return sorted(mistakes, key=lambda mistake: -mistake.rows)[:most]


def evaluation_lines(figures: Figures, target: str | None = None) -> list[str]:
    """Return the confusion matrix, the classes' figures and the overall ones, for a terminal."""
    lines = []
    if figures.decides_classes:
        lines += [*_confusion_lines(figures, target), ""]
        lines += [*table_lines(class_table(figures, brief=True), "<<<<<"), ""]
    lines += _figure_lines(figures, overall_names(figures), target)
    if figures.raters:
        lines += ["", *_rater_lines(figures.raters)]
    return lines


def brief_evaluation_lines(figures: Figures, target: str | None) -> list[str]:
    """Return just the confusion matrix and the main figures."""
    lines = [*_confusion_lines(figures, target, brief=True), ""]
    names = {key: name for key, name in overall_names(figures).items() if key in _MAIN_FIGURES}
    return lines + _figure_lines(figures, names, target)


def _figure_lines(figures: Figures, names: dict[str, str], target: str | None) -> list[str]:
    """Return the table of the named figures, and the notes on how they came about."""
    subject = "Overall"
    if figures.positive is not None:
        subject = f"Finding {class_words(figures.positive, target)}"
    rows = [[subject, "", f"{formatting.confidence_level(figures.confidence)} interval"]]
    for key, name in names.items():
        estimate = figures.overall[key]
        rows.append([name, formatting.figure(estimate.value), bounds(estimate)])
    lines = table_lines(rows, "<><")
    for note in method_notes(figures):
        lines += ["", *table_lines([[note]], "<")]
    return lines


def _confusion_lines(figures: Figures, target: str | None, *, brief: bool = False) -> list[str]:
    """Return the confusion matrix, or its commonest errors if it is too large."""
    size = max(len(figures.actions), len(figures.classes))
    align = "<" + ">" * len(figures.actions)
    if size <= (_MOST_BRIEF_CLASSES if brief else MOST_MATRIX_CLASSES):
        named = _named_matrix(figures, target)
        for matrix in named, _numbered_matrix(figures):
            if fits(matrix):
                return table_lines(matrix, align)
        if size <= _N_BRIEF_ERRORS:
            return table_lines(named, align)
    if not figures.decides_classes:
        totals = zip(figures.actions, map(sum, zip(*figures.confusion)))
        rows = [[action, formatting.count(total)] for action, total in totals]
        return table_lines([["action", "rows"], *rows], "<>")
    mistakes = commonest_errors(figures, _N_BRIEF_ERRORS) if brief else commonest_errors(figures)
    errors = [[each.true, each.predicted, formatting.count(each.rows)] for each in mistakes]
    return table_lines([["true class", "most often taken for", "rows"], *errors], "<<>")


def _named_matrix(figures: Figures, target: str | None) -> list[list[str]]:
    """Return the confusion matrix. Of two classes, the decisions are called flagged or not."""
    classes = list(map(str, figures.classes))
    actions = list(map(str, figures.actions))
    if len(classes) == 2 and target:
        classes = [class_words(label, target) for label in figures.classes]
    if len(classes) == 2 and figures.positive in figures.actions:
        names = dict.fromkeys(figures.classes, "not flagged") | {figures.positive: "flagged"}
        actions = [names.get(action, str(action)) for action in figures.actions]
    rows = [[name, *map(formatting.count, row)] for name, row in zip(classes, figures.confusion)]
    return [[_MATRIX_CORNER, *actions], *rows]


def _numbered_matrix(figures: Figures) -> list[list[str]]:
    """Return the confusion matrix with the classes numbered, so that its columns are narrow."""
    numbers = {label: f"#{number}" for number, label in enumerate(figures.classes, 1)}
    rows = [
        [f"{numbers[label]} {label}", *map(formatting.count, row)]
        for label, row in zip(figures.classes, figures.confusion)
    ]
    return [[_MATRIX_CORNER, *(numbers.get(each, str(each)) for each in figures.actions)], *rows]


def _rater_lines(raters: RaterFigures) -> list[str]:
    """Return sentences on how far the raters agree."""
    agreement = with_bounds(raters.agreement)
    lines = [f"  Two raters agree on {agreement} of rows; kappa is {with_bounds(raters.kappa)}."]
    if raters.disputed:
        rows = ", ".join(str(disputed.row) for disputed in raters.disputed)
        lines.append(f"  The figures are against their votes. Most in dispute: rows {rows}.")
    return lines


def business_sections(figures: Figures, target: str | None = None) -> dict[str, Section]:
    """Return those of the sections "actions", "savings", "gains" and "segments" that apply."""
    sections = {
        "actions": _actions(figures),
        "savings": _savings(figures),
        "gains": _gains(figures, target),
        "segments": _segments(figures, target),
    }
    return {name: section for name, section in sections.items() if section}


def evaluation_text(figures: Figures) -> str:
    """Return an evaluation as Python prints it: its figures, actions and segments."""
    lines = evaluation_lines(figures)
    for section in _actions(figures), _segments(figures, None):
        if section:
            lines += ["", *table_lines(section.rows, section.align)]
            lines += map(printable, section.notes)
    return "\n".join(lines)


def money_bounds(estimate: Estimate) -> str:
    """Return the interval of an amount of money as text."""
    return f"{formatting.money(estimate.low)} to {formatting.money(estimate.high)}"


def _actions(figures: Figures) -> Section | None:
    """Return each action's rows and cost, if there are actions other than the classes."""
    if not figures.has_costs or set(figures.actions) <= set(figures.classes):
        return None
    classes = figures.classes[:MOST_MATRIX_CLASSES]
    rows = [["Action", "Rows", *map(str, classes), "Cost"]]
    for totals in figures.by_action:
        counts = map(formatting.count, [sum(totals.rows), *totals.rows[: len(classes)]])
        rows.append([str(totals.action), *counts, formatting.money(totals.cost)])
    return Section("Each action's rows by their true class", rows, "<" + ">" * (len(classes) + 2))


def _savings(figures: Figures) -> Section | None:
    """Return a few points of the curve of the money saved."""
    curve = figures.savings
    if curve is None:
        return None
    last = len(curve.points) - 1
    shown = {0, last}
    for share in _SHOWN_SHARES:
        distances = [abs(point.rows - figures.rows * share) for point in curve.points]
        shown.add(distances.index(min(distances)))
    notes = []
    if curve.expected_best is not None:
        shown.add(curve.expected_best)
        notes.append("* Just the rows that are expected to gain.")

    level = formatting.confidence_level(figures.confidence)
    rows = [["Rows", "Cost", "Saved", f"{level} interval"]]
    for index in sorted(shown):
        point = curve.points[index]
        name = formatting.count(point.rows)
        cost = curve.cost_on_none - point.saved.value
        interval = money_bounds(point.saved)
        if index == 0:
            name = "act on none"
            interval = ""
        if index == last:
            name = "act on all"
            cost = curve.cost_on_all
        if index == curve.expected_best:
            name = f"* {name}"
        rows.append([name, formatting.money(cost), formatting.money(point.saved.value), interval])
    is_flag = figures.focus is not None and curve.action == figures.focus.label
    acting = "flagging" if is_flag else f"“{curve.action}” on"
    title = f"Money saved by {acting} the rows that gain most"
    return Section(title, rows, ">>><", notes)


def _gains(figures: Figures, target: str | None) -> Section | None:
    """Return the gains and the lift by decile."""
    if figures.gains is None or figures.focus is None:
        return None
    rows = [["Top", "Rows", "Found", "Gain", "Lift", "Own rate"]]
    for decile in figures.gains:
        decimals = 0 if decile.rows >= 10 else 1
        rows.append(
            [
                formatting.percent(decile.decile / 10),
                formatting.count(round(decile.rows, decimals)),
                formatting.count(round(decile.found, decimals)),
                formatting.percent(decile.gain),
                formatting.figure(decile.lift, _DECIMALS),
                formatting.percent(decile.rate),
            ]
        )
    title = f"Gains and lift for {class_words(figures.focus.label, target)}, by decile"
    return Section(title, rows, ">" * 6)


def brief_segments(figures: Figures) -> Section | None:
    """Return a few segments' figures without their intervals. Any that differ come first."""
    if not figures.segments:
        return None
    ranked = sorted(figures.segments, key=lambda each: (not each.differences, -each.figures.rows))
    rows = _segment_rows(figures, ranked[:_MOST_BRIEF_SEGMENTS], _value)
    title = _SEGMENTS_TITLE
    if len(ranked) > _MOST_BRIEF_SEGMENTS:
        title += f": {_MOST_BRIEF_SEGMENTS} of {len(ranked):,}"
    if ranked[0].differences:
        title += " (* clearly differs)"
    return Section(title, rows, "<" + ">" * len(rows[0]))


def _segments(figures: Figures, target: str | None) -> Section | None:
    """Return the main figures of each segment, with notes on those that clearly differ."""
    if not figures.segments:
        return None
    rows = _segment_rows(figures, figures.segments, _brief)
    notes = _segment_notes(figures, target)
    return Section(_SEGMENTS_TITLE, rows, "<>" + "<" * len(rows[0]), notes)


def _segment_rows(
    figures: Figures, segments: Sequence[SegmentFigures], as_text: Callable[[Estimate], str]
) -> list[list[str]]:
    """Return a header, and a row for each of these segments."""
    shown = shown_figures(figures)
    of_decisions = ["precision", "recall"] if "recall" in shown else ["accuracy"]
    keys = [key for key in (*of_decisions, "auc", "cost") if key in shown]
    shows_flagged = figures.focus is not None and figures.threshold_basis != "refused"

    def table_row(segment: SegmentFigures) -> list[str]:
        part = segment.figures
        name = f"{segment.name} *" if segment.differences else segment.name
        row = [name, formatting.count(part.rows)]
        if shows_flagged and part.focus:
            row.append(as_text(part.focus.flagged))
        row += [as_text(part.overall[key]) for key in keys]
        if figures.calibration and part.calibration:
            row.append(formatting.figure(part.calibration.predicted, _DECIMALS))
            row.append(as_text(part.calibration.observed))
        return row

    header = ["Segment", "Rows"]
    if shows_flagged and figures.focus:
        is_flag = figures.focus.action == figures.focus.label
        header.append("Flagged" if is_flag else f"Get “{figures.focus.action}”")
    header += [shown[key] for key in keys]
    if figures.calibration:
        header += ["Predicted", "Observed"]
    return [header, *map(table_row, segments)]


def _segment_notes(figures: Figures, target: str | None) -> list[str]:
    """Return the sentences under the table of the segments."""
    notes = [f"* {sentence}" for sentence in segment_warnings(figures, target)]
    if len(figures.segments) == 1:
        notes.append("All rows are in one segment, so there is nothing to compare.")
    elif not notes:
        notes.append(
            "No segment clearly differs in who is flagged, in its errors, or in its calibration."
        )
    if figures.calibration:
        subject = "each row's likeliest class"
        if figures.focus:
            subject = class_words(figures.focus.label, target)
        notes.append(f"Predicted is the mean probability of {subject}, and observed is its share.")
    return notes


def _value(estimate: Estimate) -> str:
    """Return a figure in few digits, without its interval."""
    return "undefined" if estimate.undefined else formatting.figure(estimate.value, _DECIMALS)


def _brief(estimate: Estimate) -> str:
    """Return a figure and its interval in few digits. One that reaches over 10 is money."""
    if estimate.undefined:
        return "undefined"
    if max(abs(estimate.low), abs(estimate.high)) > 10:
        return f"{formatting.money(estimate.value)} ({money_bounds(estimate)})"
    numbers = (estimate.value, estimate.low, estimate.high)
    value, low, high = (formatting.figure(number, _DECIMALS) for number in numbers)
    return f"{value} ({low} to {high})"


def segment_warnings(
    figures: Figures, target: str | None = None, most_clauses: int | None = None
) -> Iterator[str]:
    """Yield a sentence for each segment that clearly differs from the other rows."""
    for segment in figures.segments:
        differences = segment.differences[:most_clauses]
        clauses = [_in_words(difference, figures.focus, target) for difference in differences]
        if clauses:
            yield f"Segment “{segment.name}” clearly differs: {'; '.join(clauses)}."


def _in_words(difference: Difference, focus: FocusFigures | None, target: str | None) -> str:
    """Return a clause on how a segment differs from the other rows."""
    if difference.figure == "calibration":
        side = "low" if difference.value > 0 else "high"
        points = round(abs(100 * difference.value))
        elsewhere = round(abs(100 * difference.others))
        return f"its probabilities are {points} points too {side}, and {elsewhere} off elsewhere"
    get_action = "are flagged"
    if focus and focus.action != focus.label:
        get_action = f"get “{focus.action}”"
    return _DIFFERENCES[difference.figure].format(
        value=formatting.percent(difference.value),
        others=formatting.percent(difference.others),
        the_class=class_words(focus.label, target) if focus else "",
        get_action=get_action,
    )
