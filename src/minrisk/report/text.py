"""Figures as tables of text, for the terminal and the page alike."""

import math
from collections.abc import Iterable, Sequence

from minrisk.evaluation.estimate import figure
from minrisk.evaluation.figures import Figures
from minrisk.words import printable

# Each figure's name, and what it means.
MEANINGS = {
    "precision": ("Precision", "of the flagged rows, the share that is right"),
    "recall": ("Recall", "of the positive rows, the share that is found"),
    "f": ("F{beta:g}", "precision and recall in one number"),
    "specificity": ("Specificity", "of the other rows, the share that is left alone"),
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
_OF_CLASSES = "precision", "recall", "f", "specificity", "accuracy", "mcc", "coverage"
MOST_MATRIX_CLASSES = 20
_WEAKEST = 10
_THRESHOLD_NOTES = {
    "cross-validated": "The decisions are cross-validated: each row is flagged by a threshold "
    "tuned without it.",
    "break-even": "The scores are no probabilities, so about as many rows are flagged as are "
    "positive.",
    "refused": "No threshold was set, so only the scores are judged.",
}


def count(value: float) -> str:
    if 0 < value < 1:  # weights that add up to 1 would all read 0.0
        return f"{value:.2g}"
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:,.1f}"


def percent(share: float) -> str:
    """A share as a percentage, never rounded to all or nothing."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.02 or 0.98 < share < 1 else f"{share:.0%}"


def money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"


def names_classes(figures: Figures) -> bool:
    """Whether any action is a class, without which there is no right or wrong decision."""
    if figures["threshold_basis"] == "refused":
        return False
    return not set(figures["actions"]).isdisjoint(figures["classes"])


def rows_in_words(figures: Figures) -> str:
    """A survey's weights add up to what its rows stand for, and not to the rows."""
    if "survey_rows" in figures:
        return f"{figures['survey_rows']:,} rows of a survey"
    return f"{count(figures['rows'])} rows"


def method_notes(figures: Figures) -> list[str]:
    """How the decisions and the counts came about, where the reader did not say."""
    notes = []
    if basis := figures["threshold_basis"]:
        notes.append(_THRESHOLD_NOTES[basis])
    if "survey_rows" in figures and figures["survey_rows"] != round(figures["rows"]):
        notes.append(
            f"The counts are weighted, and add up to {count(figures['rows'])}. The intervals rest "
            f"on the {rows_in_words(figures)}."
        )
    return notes


def bounds(estimate: Figures) -> str:
    if estimate["value"] is None:
        return str(estimate["undefined"])
    return f"{figure(estimate['low'])} to {figure(estimate['high'])}"


def value(estimate: Figures) -> str:
    return "undefined" if estimate["value"] is None else figure(estimate["value"])


def with_bounds(estimate: Figures) -> str:
    return "undefined" if estimate["value"] is None else f"{value(estimate)} ({bounds(estimate)})"


def shown_figures(figures: Figures) -> list[tuple[str, str]]:
    """The keys and names of the overall figures. Without costs, the cost is just the error."""
    keys = [key for key in MEANINGS if key in figures and (key != "cost" or figures["has_costs"])]
    keys = [key for key in keys if names_classes(figures) or key not in _OF_CLASSES]
    return [(key, MEANINGS[key][0].format(beta=figures["beta"])) for key in keys]


def class_table(figures: Figures, *, brief: bool = False) -> list[list[str]]:
    """A header, a row for each class or in `brief` the weakest, and a row for each mean."""
    keys = [key for key in MEANINGS if key in figures["by_class"][0]]
    rows = [(str(row["class"]), row) for row in figures["by_class"]]
    brief = brief and len(rows) > MOST_MATRIX_CLASSES
    if brief:
        strengths = list(map(_strength, figures["by_class"], figures["confusion"]))
        rows = [rows[k] for k in sorted(range(len(rows)), key=strengths.__getitem__)[:_WEAKEST]]
    means = [kind for kind in ("macro", "micro", "weighted") if kind in figures]
    rows += [(f"{kind} mean", figures[kind]) for kind in means]
    header = [
        "Weakest classes" if brief else "Class",
        *(MEANINGS[key][0].format(beta=figures["beta"]) for key in keys),
    ]
    body = [[name, *(with_bounds(row[k]) if k in row else "" for k in keys)] for name, row in rows]
    return [header, *body]


def _strength(of_class: Figures, confusion_row: Sequence[float]) -> float:
    """A class's F. One whose rows are all rejected is weakest, and one without rows is not weak."""
    if of_class["recall"]["value"] is None and any(confusion_row):
        return -1.0
    return math.inf if of_class["f"]["value"] is None else float(of_class["f"]["value"])


def period_table(periods: Sequence[Figures]) -> list[list[str]]:
    """A header, and a row for each period."""
    keys: tuple[str, ...] = (
        ("accuracy", "auc", "log_loss", "cost")
        if periods[0]["positive"] is None
        else ("precision", "recall", "auc", "log_loss", "cost")
    )
    keys = tuple(key for key in keys if key in dict(shown_figures(periods[0])))
    rows = [["Period", "Rows", *(MEANINGS[key][0] for key in keys)]]
    for each in periods:
        span = " to ".join(dict.fromkeys((each["start"], each["end"])))
        rows.append([span, count(each["rows"]), *(with_bounds(each[key]) for key in keys)])
    return rows


def commonest_errors(figures: Figures, most: int = 10) -> list[tuple[float, object, object]]:
    cells = [
        (cell, true, action)
        for true, row in zip(figures["classes"], figures["confusion"])
        for action, cell in zip(figures["actions"], row)
        if cell and action != true and action in figures["classes"]
    ]
    return sorted(cells, key=lambda cell: -cell[0])[:most]


def table_lines(rows: Iterable[Sequence[object]], align: str) -> list[str]:
    """Aligned columns that never wrap or cut a figure. `align` has a < or > for each column."""
    from rich.cells import cell_len

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]

    def padded(cell: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if side == "<" else gap + cell

    return [f"  {'  '.join(map(padded, row, widths, align))}".rstrip() for row in cells]


def evaluation_lines(figures: Figures) -> list[str]:
    actions = figures["actions"]
    lines = []
    if names_classes(figures) and len(actions) <= MOST_MATRIX_CLASSES:
        by_class = zip(figures["classes"], figures["confusion"])
        rows = [[true, *map(count, row)] for true, row in by_class]
        lines = table_lines([["true \\ decided", *actions], *rows], "<" + ">" * len(actions))
    elif names_classes(figures):
        errors = [[true, action, count(cell)] for cell, true, action in commonest_errors(figures)]
        lines = table_lines([["true", "most often taken for", "rows"], *errors], "<<>")
    if lines:
        lines += ["", *table_lines(class_table(figures, brief=True), "<<<<<"), ""]
    subject = "Overall" if figures["positive"] is None else f"Finding {figures['positive']}"
    header = [subject, "", f"{100 * figures['confidence']:g}% interval"]
    shown = shown_figures(figures)
    overall = [[name, value(figures[key]), bounds(figures[key])] for key, name in shown]
    lines += table_lines([header, *overall], "<><")
    for note in method_notes(figures):
        lines += ["", f"  {note}"]
    if raters := figures.get("raters"):
        agreement, kappa = with_bounds(raters["agreement"]), with_bounds(raters["kappa"])
        lines += ["", f"  Two raters agree on {agreement} of rows; kappa is {kappa}."]
        if disputed := ", ".join(str(row["row"]) for row in raters["disputed"]):
            lines += [f"  The figures are against their votes. Most in dispute: rows {disputed}."]
    return lines
