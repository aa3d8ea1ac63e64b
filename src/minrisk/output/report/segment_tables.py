"""The table of the segments' figures, and the sentences on segments that clearly differ."""

from collections.abc import Callable, Iterator, Sequence

from minrisk.base import formatting
from minrisk.evaluation.figures import Figures, FocusFigures, SegmentFigures
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.segment_differences import Difference
from minrisk.output.report.action_words import class_words
from minrisk.output.report.figure_words import money_bounds, shown_figures
from minrisk.output.report.table_layout import Section

_SEGMENTS_TITLE = "Segment by segment"
# The short form of the table has at most this many segments.
_MOST_BRIEF_SEGMENTS = 5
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
# The table has many columns, so its figures get this many decimals.
_DECIMALS = 2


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


def segments_section(figures: Figures, target: str | None) -> Section | None:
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
