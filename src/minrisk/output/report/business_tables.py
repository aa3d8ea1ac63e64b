"""The tables of each action's rows, of the money saved, and of the gains by decile."""

from minrisk.base import formatting
from minrisk.evaluation.figures import Figures
from minrisk.output.report.action_words import ActionWords, class_words
from minrisk.output.report.figure_words import money_bounds
from minrisk.output.report.segment_tables import segments_section
from minrisk.output.report.table_layout import Section

# The table of the money saved has the points nearest to acting on these shares of the rows.
_SHOWN_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
# The table of the actions has a column for at most this many classes.
_MOST_CLASSES = 20
_LIFT_DECIMALS = 2


def business_sections(figures: Figures, target: str | None = None) -> dict[str, Section]:
    """Return those of the sections "actions", "savings", "gains" and "segments" that apply."""
    sections = {
        "actions": actions_section(figures),
        "savings": _savings(figures),
        "gains": _gains(figures, target),
        "segments": segments_section(figures, target),
    }
    return {name: section for name, section in sections.items() if section}


def actions_section(figures: Figures) -> Section | None:
    """Return each action's rows and cost, if there are actions other than the classes."""
    if not figures.has_costs or set(figures.actions) <= set(figures.classes):
        return None
    classes = figures.classes[:_MOST_CLASSES]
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
        notes.append("* This is every row on which acting is expected to save money.")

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
    is_flag = ActionWords.of(figures).is_flag(curve.action)
    acting = "flagging" if is_flag else f"“{curve.action}” on"
    title = f"Money saved by {acting} the rows that gain most"
    return Section(title, rows, ">>>>", notes)


def _gains(figures: Figures, target: str | None) -> Section | None:
    """Return the gains and the lift by decile."""
    if figures.gains is None or figures.focus is None:
        return None
    rows = [["Top", "Rows", "Found", "Gain", "Lift", "Rate in this tenth"]]
    for decile in figures.gains:
        decimals = 0 if decile.rows >= 10 else 1
        rows.append(
            [
                formatting.percent(decile.decile / 10),
                formatting.count(round(decile.rows, decimals)),
                formatting.count(round(decile.found, decimals)),
                formatting.percent(decile.gain),
                formatting.figure(decile.lift, _LIFT_DECIMALS),
                formatting.percent(decile.rate),
            ]
        )
    title = f"Gains and lift for {class_words(figures.focus.label, target)}, by decile"
    return Section(title, rows, ">" * 6)
