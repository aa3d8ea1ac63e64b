"""Actions, money, gains and segments as tables of text, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minrisk.evaluation.figures import Figures
from minrisk.report.text import MOST_MATRIX_CLASSES, count, money, percent, shown_figures

_DIFFERENCES = {
    "accuracy": "{value} of its decisions are right, against {others} elsewhere",
    "flagged": "{value} of its rows get “{action}”, against {others} elsewhere",
    "found": "{value} of its “{class}” rows get “{action}”, against {others} elsewhere",
    "precision": "{value} of its rows for “{action}” are “{class}”, against {others} elsewhere",
    "false_alarms": "{value} of its rows that are not “{class}” get “{action}”, against {others} "
    "elsewhere",
}


@dataclass(frozen=True)
class Section:
    """The first of `rows` is the header, and `align` has a < or > for each column."""

    title: str
    rows: list[list[str]]
    align: str
    notes: Sequence[str] = ()


def business_sections(figures: Figures) -> dict[str, Section]:
    makers = {"actions": _actions, "savings": _savings, "gains": _gains, "segments": _segments}
    return {name: section for name, make in makers.items() if (section := make(figures))}


def _actions(figures: Figures) -> Section | None:
    if not figures["has_costs"] or set(figures["actions"]) <= set(figures["classes"]):
        return None
    shown = figures["classes"][:MOST_MATRIX_CLASSES]
    rows = [["Action", "Rows", *map(str, shown), "Cost"]]
    for each in figures["by_action"]:
        counts = map(count, [sum(each["rows"]), *each["rows"][: len(shown)]])
        rows.append([str(each["action"]), *counts, money(each["cost"])])
    return Section("Each action's rows by their true class", rows, "<" + ">" * (len(shown) + 2))


def money_bounds(estimate: Figures) -> str:
    return f"{money(estimate['low'])} to {money(estimate['high'])}"


def _savings(figures: Figures) -> Section | None:
    if not (curve := figures.get("savings")):
        return None
    points, best, total = curve["points"], curve["expected_best"], figures["rows"]
    marks = (total * share for share in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5))
    shown = {min(range(len(points)), key=lambda k: abs(points[k]["rows"] - n)) for n in marks}
    names = {0: "act on none", len(points) - 1: "act on all"}
    rows = [["Rows", "Cost", "Saved", f"{100 * figures['confidence']:g}% interval"]]
    for k in sorted((shown | names.keys() | {best}) - {None}):
        saved, name = points[k]["saved"], names.get(k, count(points[k]["rows"]))
        cost = (
            curve["cost_on_all"] if k == len(points) - 1 else curve["cost_on_none"] - saved["value"]
        )
        amounts = map(money, (cost, saved["value"]))
        rows.append(["* " * (k == best) + name, *amounts, money_bounds(saved) if k else ""])
    notes = ["* Just the rows that are expected to gain."] * (best is not None)
    return Section(
        f"Money saved by “{curve['action']}” on the rows that gain most", rows, ">>><", notes
    )


def _gains(figures: Figures) -> Section | None:
    if not (deciles := figures.get("gains")):
        return None
    rows = [["Top", "Rows", "Found", "Gain", "Lift", "Own rate"]]
    for each in deciles:
        counts = (
            count(round(each[key], 0 if each["rows"] >= 10 else 1)) for key in ("rows", "found")
        )
        shares = percent(each["gain"]), f"{each['lift']:.2f}", percent(each["rate"])
        rows.append([f"{10 * each['decile']}%", *counts, *shares])
    return Section(f"Gains and lift for “{figures['focus']['class']}”, by decile", rows, ">" * 6)


def _segments(figures: Figures) -> Section | None:
    if not (segments := figures.get("segments")):
        return None
    shown = dict(shown_figures(figures))
    wanted = ["precision", "recall"] if "recall" in shown else ["accuracy"]
    can_flag = "flagged" in figures and figures["threshold_basis"] != "refused"
    names = {"flagged": "Flagged"} if can_flag else {}
    names |= {key: shown[key] for key in (*wanted, "auc", "cost") if key in shown}
    calibrated = ["Predicted", "Observed"] * bool(figures["calibration"])
    rows = [["Segment", "Rows", *names.values(), *calibrated]]
    for each in segments:
        row = [each["segment"] + " *" * bool(each["differs"]), count(each["rows"])]
        row += [_brief(each[key]) for key in names]
        if calibrated:
            row += [
                f"{each['calibration']['predicted']:.2f}",
                _brief(each["calibration"]["observed"]),
            ]
        rows.append(row)
    notes = [f"* {sentence}" for sentence in segment_warnings(figures)]
    alike = "No segment clearly differs in who is flagged, in its errors, or in its calibration."
    alone = "All rows are in one segment, so there is nothing to compare."
    notes = notes or [alike if len(segments) > 1 else alone]
    if calibrated:
        subject = (
            f"“{figures['focus']['class']}”" if "focus" in figures else "each row's likeliest class"
        )
        notes.append(f"Predicted is the mean probability of {subject}, and observed is its share.")
    return Section("Segment by segment", rows, "<>" + "<" * len(rows[0]), notes)


def _brief(estimate: Figures) -> str:
    if estimate["value"] is None:
        return "undefined"
    show = money if max(abs(estimate["low"]), abs(estimate["high"])) > 10 else "{:.2f}".format
    return f"{show(estimate['value'])} ({show(estimate['low'])} to {show(estimate['high'])})"


def segment_warnings(figures: Figures) -> Iterator[str]:
    for each in figures.get("segments", ()):
        if words := [_difference(found, figures.get("focus", {})) for found in each["differs"]]:
            yield f"Segment “{each['segment']}” clearly differs: {'; '.join(words)}."


def _difference(found: Figures, focus: Figures) -> str:
    if found["figure"] == "calibration":
        gap, side = abs(100 * found["value"]), "low" if found["value"] > 0 else "high"
        rest = abs(100 * found["others"])
        return f"its probabilities are {gap:.0f} points too {side}, and {rest:.0f} off elsewhere"
    shares = {key: percent(found[key]) for key in ("value", "others")}
    return _DIFFERENCES[found["figure"]].format(**shares, **focus)
