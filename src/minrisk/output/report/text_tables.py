"""The confusion matrix and the tables of the figures, for the terminal and the page alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from minrisk.base import formatting
from minrisk.base.user_text import printable
from minrisk.data.tables.labels import Label
from minrisk.evaluation.figures import Estimates, Figures, PeriodFigures, RaterFigures
from minrisk.output.report.action_words import ActionWords, class_words
from minrisk.output.report.business_tables import actions_section
from minrisk.output.report.figure_words import (
    MEANINGS,
    bounds,
    figure_name,
    method_notes,
    overall_names,
    shown_figures,
    with_bounds,
)
from minrisk.output.report.segment_tables import segments_section
from minrisk.output.report.table_layout import fits, table_lines

# A confusion matrix of more classes than this is too wide, so its commonest errors are shown.
MOST_MATRIX_CLASSES = 20
_MATRIX_CORNER = "true \\ decided"
# Of so many classes, the terminal lists this many: the weakest.
_N_WEAKEST = 10
# The short form of the figures has a matrix of at most so many classes, or else so many errors.
_MOST_BRIEF_CLASSES = 15
_N_BRIEF_ERRORS = 5
# It has these figures, where they apply.
_MAIN_FIGURES = ("precision", "recall", "accuracy", "top_3_accuracy", "coverage", "cost", "auc")


class Mistake(NamedTuple):
    """So many rows of the `true` class were taken for the `predicted` one."""

    rows: float
    true: Label
    predicted: Label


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

    rows = [[title, *(figure_name(key, figures) for key in keys)]]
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


def matrix_titles(figures: Figures, target: str | None) -> tuple[list[str], list[str]]:
    """Return the titles of the confusion matrix's rows, and those of its columns.

    With two classes, the decisions are called flagged and not flagged.
    """
    classes = list(map(str, figures.classes))
    actions = list(map(str, figures.actions))
    if len(classes) == 2 and target:
        classes = [class_words(label, target) for label in figures.classes]
    flagged_class = ActionWords.of(figures).flagged_class
    if len(classes) == 2 and flagged_class is not None:
        names = dict.fromkeys(figures.classes, "not flagged") | {flagged_class: "flagged"}
        actions = [names.get(action, str(action)) for action in figures.actions]
    return classes, actions


def _named_matrix(figures: Figures, target: str | None) -> list[list[str]]:
    """Return the confusion matrix with its titles."""
    classes, actions = matrix_titles(figures, target)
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


def evaluation_text(figures: Figures) -> str:
    """Return an evaluation as Python prints it: its figures, actions and segments."""
    lines = evaluation_lines(figures)
    for section in actions_section(figures), segments_section(figures, None):
        if section:
            lines += ["", *table_lines(section.rows, section.align)]
            lines += map(printable, section.notes)
    return "\n".join(lines)
