"""Actions, money, gains and segments as tables of text, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minrisk.base.words import printable
from minrisk.evaluation import formatting
from minrisk.evaluation.estimate import Estimate
from minrisk.evaluation.figures import Figures, FocusFigures, SegmentFigures
from minrisk.evaluation.segment_differences import Difference
from minrisk.output.report.text_tables import (
    MOST_MATRIX_CLASSES,
    evaluation_lines,
    shown_figures,
    table_lines,
)

_DIFFERENCES = {
    "accuracy": "{value} of its decisions are right, against {others} elsewhere",
    "flagged": "{value} of its rows get “{action}”, against {others} elsewhere",
    "found": "{value} of its “{label}” rows get “{action}”, against {others} elsewhere",
    "precision": "{value} of its rows for “{action}” are “{label}”, against {others} elsewhere",
    "false_alarms": "{value} of its rows that are not “{label}” get “{action}”, against {others} "
    "elsewhere",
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


def business_sections(figures: Figures) -> dict[str, Section]:
    """Return those of the sections "actions", "savings", "gains" and "segments" that apply."""
    sections = {
        "actions": _actions(figures),
        "savings": _savings(figures),
        "gains": _gains(figures),
        "segments": _segments(figures),
    }
    return {name: section for name, section in sections.items() if section}


def evaluation_text(figures: Figures) -> str:
    """Return an evaluation as Python prints it: its figures, actions and segments."""
    lines = evaluation_lines(figures)
    for section in _actions(figures), _segments(figures):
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
    title = f"Money saved by “{curve.action}” on the rows that gain most"
    return Section(title, rows, ">>><", notes)


def _gains(figures: Figures) -> Section | None:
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
    return Section(f"Gains and lift for “{figures.focus.label}”, by decile", rows, ">" * 6)


def _segments(figures: Figures) -> Section | None:
    """Return the main figures of each segment, with notes on those that clearly differ."""
    if not figures.segments:
        return None
    shown = shown_figures(figures)
    of_decisions = ["precision", "recall"] if "recall" in shown else ["accuracy"]
    keys = [key for key in (*of_decisions, "auc", "cost") if key in shown]
    shows_flagged = figures.focus is not None and figures.threshold_basis != "refused"

    def table_row(segment: SegmentFigures) -> list[str]:
        part = segment.figures
        name = f"{segment.name} *" if segment.differences else segment.name
        row = [name, formatting.count(part.rows)]
        if shows_flagged and part.focus:
            row.append(_brief(part.focus.flagged))
        row += [_brief(part.overall[key]) for key in keys]
        if figures.calibration and part.calibration:
            row.append(formatting.figure(part.calibration.predicted, _DECIMALS))
            row.append(_brief(part.calibration.observed))
        return row

    header = ["Segment", "Rows"]
    if shows_flagged:
        header.append("Flagged")
    header += [shown[key] for key in keys]
    if figures.calibration:
        header += ["Predicted", "Observed"]
    rows = [header, *map(table_row, figures.segments)]
    return Section("Segment by segment", rows, "<>" + "<" * len(header), _segment_notes(figures))


def _segment_notes(figures: Figures) -> list[str]:
    notes = [f"* {sentence}" for sentence in segment_warnings(figures)]
    if len(figures.segments) == 1:
        notes.append("All rows are in one segment, so there is nothing to compare.")
    elif not notes:
        notes.append(
            "No segment clearly differs in who is flagged, in its errors, or in its calibration."
        )
    if figures.calibration:
        subject = f"“{figures.focus.label}”" if figures.focus else "each row's likeliest class"
        notes.append(f"Predicted is the mean probability of {subject}, and observed is its share.")
    return notes


def _brief(estimate: Estimate) -> str:
    """Return a figure and its interval in few digits. One that reaches over 10 is money."""
    if estimate.undefined:
        return "undefined"
    if max(abs(estimate.low), abs(estimate.high)) > 10:
        return f"{formatting.money(estimate.value)} ({money_bounds(estimate)})"
    numbers = (estimate.value, estimate.low, estimate.high)
    value, low, high = (formatting.figure(number, _DECIMALS) for number in numbers)
    return f"{value} ({low} to {high})"


def segment_warnings(figures: Figures) -> Iterator[str]:
    """Yield a sentence for each segment that clearly differs from the other rows."""
    for segment in figures.segments:
        clauses = [_in_words(difference, figures.focus) for difference in segment.differences]
        if clauses:
            yield f"Segment “{segment.name}” clearly differs: {'; '.join(clauses)}."


def _in_words(difference: Difference, focus: FocusFigures | None) -> str:
    if difference.figure == "calibration":
        side = "low" if difference.value > 0 else "high"
        points = round(abs(100 * difference.value))
        elsewhere = round(abs(100 * difference.others))
        return f"its probabilities are {points} points too {side}, and {elsewhere} off elsewhere"
    return _DIFFERENCES[difference.figure].format(
        value=formatting.percent(difference.value),
        others=formatting.percent(difference.others),
        label=focus.label if focus else "",
        action=focus.action if focus else "",
    )
