"""The plots of an evaluation, each on axes of its own. No pyplot state is touched."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import PercentFormatter
from rich.cells import cell_len

from minrisk.base import formatting
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.user_text import printable
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.metrics.calibration import CalibrationCurve
from minrisk.evaluation.metrics.gains import savings_curve
from minrisk.evaluation.metrics.ranking import with_none_flagged
from minrisk.evaluation.threshold_tuning import f_scores, mean_costs
from minrisk.output.report.action_words import ActionWords
from minrisk.output.report.lettering import told_apart, use_installed_fonts, wrapped
from minrisk.output.report.sweep import (
    as_given,
    can_slide,
    dots_of,
    has_curve,
    operating_score,
    thinned,
    threshold_costs,
)
from minrisk.output.report.table_layout import shortened

# The colours of the positive class, of the others, of text and main lines, and of guide lines.
POSITIVE = "#c8501e"
NEGATIVE = "#2a6fb0"
INK = "#1f2933"
FAINT = "#9aa5b1"
# At most this many classes get a curve, as Matplotlib's cycle has no more colours.
_MOST_CURVES = 10
# The histogram of the scores has this many bins.
_SCORE_BINS = 30
# A decision curve is drawn up to the threshold that is this many times the prevalence.
_DECISION_CURVE_REACH = 20

# A figure with this label is ours, and may grow to hold its text. A user's figure keeps its size.
_OWN_FIGURE = "minrisk"
# The height of a line of text, and what a bar plot's axis and margins take, in inches.
_LINE_INCHES = 0.155
_MARGIN_INCHES = 0.7
# This many cells of an axis's title fit in an inch, and this many in a line under the plot.
_TITLE_CELLS_AN_INCH = 11
_TITLE_CELLS = 46
# A row of the legend holds this many cells, of which each entry's sample and gaps take some.
_LEGEND_CELLS = 54
_SAMPLE_CELLS = 7
# A legend inside the axes is at most this wide. A name in a legend is cut to fit a row alone.
_CORNER_CELLS = 36
LEGEND_NAME_CELLS = 46
# A bar's name has lines of this many cells, which leaves half of the width to the bars.
_NAME_LINE_CELLS = 27
# A bar's name is cut to this many cells, which is about three lines.
NAME_CELLS = 72

Legend: TypeAlias = Sequence[tuple[Artist | Container, str]]


def new_axes(height: float = 3.2) -> Axes:
    """Return axes on a new figure, which is as wide as a column of the page."""
    return Figure(figsize=(4.4, height), layout="constrained", label=_OWN_FIGURE).subplots()


def draw(evaluation: Evaluation, name: str, ax: Axes | None = None) -> Axes:
    """Draw the plot with this name on the axes, or on new ones, and return them."""
    if name not in PLOTS:
        raise MinriskError(f"There is no plot {quote(name)}. {suggest(name, PLOTS)}")
    if ax is None:
        ax = new_axes()
    PLOTS[name](evaluation, ax)
    return ax


def short(label: object, most: int = 28) -> str:
    """Return a label in at most the width of `most` Latin letters."""
    return shortened(printable(str(label)), most)


def name_bars(ax: Axes, labels: Sequence[str]) -> None:
    """Label horizontal bars, with the first at the top. A long label runs over several lines."""
    names = [wrapped(label, _NAME_LINE_CELLS) for label in labels]
    ax.set_yticks(range(len(names)), names, parse_math=False, linespacing=1.05)
    ax.grid(axis="y", visible=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    # The bars are evenly spaced, so the two neighbours with the most lines set the distance.
    n_lines = np.array([1, *(name.count("\n") + 1 for name in names)])
    distance = _LINE_INCHES * (np.max(n_lines[1:] + n_lines[:-1], initial=2) / 2 + 0.3)
    legend_inches = 0 if ax.get_legend() is None else 2 * _LINE_INCHES
    _grow(ax, _MARGIN_INCHES + legend_inches + distance * len(names) - _height(ax))
    if cell_len(ax.get_xlabel()) > _NAME_LINE_CELLS:  # Under the bars alone there is no room.
        ax.set_xlabel(ax.get_xlabel(), loc="right", parse_math=False)
    use_installed_fonts(ax)


def _height(ax: Axes) -> float:
    """Return the height of the axes' figure in inches."""
    return float(ax.figure.bbox.height / ax.figure.dpi)


def _grow(ax: Axes, inches: float) -> None:
    """Make the axes' figure higher by `inches`, if it is ours."""
    figure = ax.figure
    if inches > 0 and isinstance(figure, Figure) and figure.get_label() == _OWN_FIGURE:
        figure.set_figheight(figure.get_figheight() + inches)


def finish(ax: Axes, x: str, y: str, legend: Legend = (), **options: Any) -> None:
    """Label and style the axes. No text is read as a formula.

    The `options` go to Matplotlib's legend. Without a `loc`, it is a row above the axes.
    """
    ax.set_xlabel(wrapped(x, _TITLE_CELLS), parse_math=False)
    y_cells = max(round(_TITLE_CELLS_AN_INCH * (_height(ax) - 0.4)), _NAME_LINE_CELLS)
    ax.set_ylabel(wrapped(y, y_cells), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelsize=9)
    ax.grid(color="#e9edf1", linewidth=0.7)
    ax.set_axisbelow(True)
    if legend:
        _add_legend(ax, legend, options)
    use_installed_fonts(ax)


def _add_legend(ax: Axes, legend: Legend, options: dict[str, Any]) -> None:
    """Add a legend in as many columns as fit. One too wide for its corner goes above the axes."""
    widths = [cell_len(label) + _SAMPLE_CELLS for _, label in legend]
    n_columns = options.get("ncols", 1 if "loc" in options else len(legend))
    room = _CORNER_CELLS if "loc" in options else _LEGEND_CELLS
    fits = sum(sorted(widths)[-n_columns:]) <= room
    while n_columns > 1 and sum(sorted(widths)[-n_columns:]) > _LEGEND_CELLS:
        n_columns -= 1
    if not fits or "loc" not in options:
        options = options | {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": n_columns}
        n_rows = math.ceil(len(legend) / n_columns)
        _grow(ax, 1.25 * _LINE_INCHES * (n_rows - 1))
    # The labels are set afterwards, since Matplotlib leaves out one that starts with "_".
    handles = [handle for handle, _ in legend]
    box = ax.legend(handles, ["x"] * len(legend), frameon=False, fontsize=9, **options)
    for text, (_, label) in zip(box.get_texts(), legend):
        text.set(text=label, parse_math=False)


def others_name(evaluation: Evaluation) -> str:
    """Return what to call the rows that are not of the positive class."""
    others = [label for label in evaluation.classes if label != evaluation.positive]
    return str(others[0]) if len(others) == 1 else f"not {evaluation.positive}"


def _dots(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the rows as dots, with the flagged ones inside a circle."""
    dots, n_flagged = dots_of(evaluation)
    is_flagged = np.arange(len(dots.x)) < n_flagged
    ax.add_patch(Circle((0, 0), float(dots.radius(n_flagged)), fc="#fdf3d7", ec=INK))
    halves = [
        (dots.positive, POSITIVE, evaluation.positive, -0.6),
        (~dots.positive, NEGATIVE, others_name(evaluation), 0.6),
    ]
    for in_half, colour, name, x in halves:
        fill = np.where(is_flagged[in_half], colour, "white")
        ax.scatter(
            dots.x[in_half], dots.y[in_half], s=14, c=fill, edgecolors=colour, linewidths=0.8
        )
        ax.text(x, 1.08, short(name, 18), color=colour, ha="center", parse_math=False)
    ax.axvline(0, color=FAINT, linewidth=0.8)
    ax.set(aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.2))
    ax.set_axis_off()
    use_installed_fonts(ax)


def _mark_threshold(evaluation: Evaluation, ax: Axes) -> None:
    """Draw a line at the threshold, if one made the decisions and it lies among the scores."""
    if not can_slide(evaluation):
        return
    threshold = evaluation.threshold
    if threshold is None:
        threshold = float(as_given(evaluation, np.array([operating_score(evaluation)]))[0])
    scores = as_given(evaluation, evaluation.scored_rows.ranking.scores)
    if scores.min() <= threshold <= scores.max():
        ax.axvline(threshold, color=INK, linewidth=0.9, linestyle="--")


def _scores(evaluation: Evaluation, ax: Axes) -> None:
    """Draw a histogram of the scores of the positive class, and one of the others'."""
    ranking = evaluation.scored_rows.ranking
    scores = as_given(evaluation, ranking.scores)
    low = scores.min()
    high = scores.max()
    margin = 0.0
    if high - low <= 1e-12 * abs(high):  # Scores that differ only in their last bits leave no room.
        margin = (abs(high) or 1) / 2
    edges = np.linspace(low - margin, high + margin, _SCORE_BINS + 1)
    sides = [
        (ranking.negatives, NEGATIVE, others_name(evaluation)),
        (ranking.positives, POSITIVE, evaluation.positive),
    ]
    legend = []
    for weights, colour, name in sides:
        shares = np.histogram(scores, edges, weights=weights)[0] / (weights.sum() or 1)
        bars = ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5)
        legend.append((bars, short(name)))
    _mark_threshold(evaluation, ax)
    finish(ax, "Score", "Share of the class", legend[::-1])


def _thresholds(evaluation: Evaluation, ax: Axes) -> None:
    """Draw precision, recall and F against the threshold."""
    curve = thinned(evaluation)
    thresholds = as_given(evaluation, curve.thresholds)
    lines = [
        ("Precision", curve.precision, POSITIVE),
        ("Recall", curve.recall, NEGATIVE),
        (f"F{formatting.number(evaluation.beta)}", f_scores(curve, evaluation.beta), INK),
    ]
    legend = []
    for name, values, colour in lines:
        (line,) = ax.step(thresholds, values, where="post", color=colour)
        legend.append((line, name))
    _mark_threshold(evaluation, ax)
    ax.set_ylim(0, 1.02)
    finish(ax, "Threshold", "", legend)


def _cost(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the mean cost against the threshold, and that of the best constant action."""
    costs = threshold_costs(evaluation)
    if costs is None:
        raise MinriskError(
            "Cost against the threshold needs two classes that are both actions, "
            "and the same costs for all rows."
        )
    curve = thinned(evaluation)
    thresholds = as_given(evaluation, curve.thresholds)
    ax.step(thresholds, mean_costs(curve, costs), where="post", color=INK)
    constant = evaluation.outcomes.best_constant()
    level = ax.axhline(constant.cost, color=FAINT, linestyle=":")
    _mark_threshold(evaluation, ax)
    ax.set_ylim(bottom=min(0.0, ax.get_ylim()[0]))
    y = "Cost per row" if evaluation.has_costs else "Share of wrong decisions"
    finish(ax, "Threshold", y, [(level, f"Always {short(constant.action)}")], loc="best")


def _classes_with_curves(evaluation: Evaluation) -> list[tuple[Evaluation, str]]:
    """Return the evaluation and the colour of the positive class, or else of the largest ones."""
    if evaluation.positive is not None:
        return [(evaluation, POSITIVE)]
    n_classes = evaluation.required_scores.shape[1]
    by_size = sorted(range(n_classes), key=lambda k: -evaluation.outcomes.class_totals[k])
    largest = [evaluation.by_class[evaluation.classes[k]] for k in sorted(by_size[:_MOST_CURVES])]
    return [(of_class, f"C{k}") for k, of_class in enumerate(filter(has_curve, largest))]


def _class_names(evaluation: Evaluation) -> dict[object, str]:
    """Return each class's name for a legend."""
    return dict(zip(evaluation.classes, told_apart(evaluation.classes, LEGEND_NAME_CELLS)))


def _roc(evaluation: Evaluation, ax: Axes) -> None:
    """Draw recall against the false positive rate."""
    names = _class_names(evaluation)
    lines = []
    for of_class, colour in _classes_with_curves(evaluation):
        curve = with_none_flagged(thinned(of_class))
        (line,) = ax.plot(curve.false_positive_rate, curve.recall, color=colour)
        lines.append((line, names[of_class.positive]))
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    legend: Legend = lines
    if evaluation.positive is not None:
        false_positive_rate = 1 - evaluation.specificity.value
        legend = _mark_decisions(evaluation, ax, x=false_positive_rate, y=evaluation.recall.value)
    finish_curves(ax, "False positive rate", "Recall", legend, corner="lower right")


def _precision_recall(evaluation: Evaluation, ax: Axes) -> None:
    """Draw precision against recall."""
    names = _class_names(evaluation)
    lines = []
    for of_class, colour in _classes_with_curves(evaluation):
        curve = thinned(of_class)
        recall = np.append(0, curve.recall)
        (line,) = ax.step(recall, np.append(curve.precision[0], curve.precision), color=colour)
        lines.append((line, names[of_class.positive]))
    legend: Legend = lines
    if evaluation.positive is not None:
        prevalence = evaluation.scored_rows.ranking.curve.precision[-1]
        ax.axhline(prevalence, color=FAINT, linestyle=":")
        precision = evaluation.precision.value
        legend = _mark_decisions(evaluation, ax, x=evaluation.recall.value, y=precision)
    finish_curves(ax, "Recall", "Precision", legend, corner="lower left")


def _mark_decisions(evaluation: Evaluation, ax: Axes, *, x: float, y: float) -> Legend:
    """Draw the point of the evaluation's own decisions, and return its legend if it is defined."""
    (marker,) = ax.plot(x, y, "o", color=INK)
    if np.isnan(x) or np.isnan(y):
        return []
    if evaluation.threshold_basis == "cross-validated":
        return [(marker, "Cross-validated decisions")]
    return [(marker, "These decisions")]


def finish_curves(ax: Axes, x: str, y: str, legend: Legend, *, corner: str) -> None:
    """Give axes of two shares their limits and titles, and put the legend in a corner."""
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    finish(ax, x, y, legend, loc=corner, ncols=2 if len(legend) > 5 else 1)


def _reliability(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the observed share, with its interval, against the stated probability."""
    bins = evaluation.reliability
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    ax.vlines(bins.predicted, bins.low, bins.high, color=POSITIVE, linewidth=1)
    ax.plot(bins.predicted, bins.observed, "o-", color=POSITIVE, markersize=4)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if evaluation.positive is None:
        finish(ax, "Probability of the likeliest class", "Share that is right")
    else:
        finish(ax, "Stated probability", "Observed share")


def _calibration(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the smoothed observed share, with its band, against the stated probability."""
    curve = evaluation.calibration_curve
    if curve is None:
        reason = evaluation.calibration_slope.undefined
        raise MinriskError(f"There is no calibration curve, as {reason}.")
    draw_calibration(curve, POSITIVE, ax)
    finish_calibration(evaluation.in_focus, ax)


def draw_calibration(curve: CalibrationCurve, colour: str, ax: Axes) -> Line2D:
    """Draw one calibration curve with its band, and return its line."""
    ax.fill_between(curve.predicted, curve.low, curve.high, color=colour, alpha=0.15, linewidth=0)
    return ax.plot(curve.predicted, curve.observed, color=colour)[0]


def finish_calibration(in_focus: Evaluation, ax: Axes, legend: Legend = ()) -> None:
    """Add the diagonal and the titles. The axes end with the curves, for a rare class's sake."""
    end = min(1.05 * max(ax.dataLim.x1, ax.dataLim.y1), 1.0)
    ax.plot([0, end], [0, end], color=FAINT, linestyle=":")
    limits = (-0.02 * end, 1.02 * end)
    ax.set(xlim=limits, ylim=limits)
    if in_focus.positive is None:
        titles = ("Probability of the likeliest class", "Share that is right")
    else:
        titles = (f"Stated probability of {short(in_focus.positive)}", "Observed share")
    finish(ax, *titles, legend)


def _decision_curve(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the net benefit, with its band, beside that of treating all rows and none."""
    curve = evaluation.decision_curve
    ax.fill_between(
        curve.thresholds, curve.low, curve.high, color=POSITIVE, alpha=0.15, linewidth=0
    )
    (line,) = ax.plot(curve.thresholds, curve.net_benefit, color=POSITIVE)
    finish_decision_curve(evaluation.in_focus, ax, [(line, "Model")])


def finish_decision_curve(in_focus: Evaluation, ax: Axes, legend: Legend) -> None:
    """Add the lines of treating all rows and none, and show the range in which a model can help."""
    curve = in_focus.decision_curve
    (treat_all,) = ax.plot(curve.thresholds, curve.treat_all, color=FAINT, linestyle="--")
    treat_none = ax.axhline(0, color=INK, linestyle=":", linewidth=1)
    prevalence = in_focus.prevalence.value or 1.0  # No model's net benefit is higher.
    last_threshold = min(max(_DECISION_CURVE_REACH * prevalence, 0.1), curve.thresholds[-1])
    ax.set(xlim=(0, last_threshold), ylim=(-0.2 * prevalence, 1.2 * prevalence))
    legend = [*legend, (treat_all, "Flag all rows"), (treat_none, "Flag no row")]
    x = f"Threshold on the probability of {short(in_focus.positive, 14)}"
    finish(ax, x, "Net benefit", legend, loc="upper right")


def _gains(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the share of the positives that is found against the share of the rows taken."""
    in_focus = evaluation.in_focus
    curve = with_none_flagged(thinned(in_focus))
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    ax.plot(curve.flagged / curve.flagged[-1], curve.recall, color=POSITIVE)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    first = "lowest" if evaluation.reversal else "highest"
    y = f"Share of {short(in_focus.positive)} found"
    finish(ax, f"Rows taken, the {first} scores first", y)


def _savings(evaluation: Evaluation, ax: Axes) -> None:
    """Draw the money saved, with its interval, against the number of rows that are acted on."""
    curve = savings_curve(evaluation)
    if curve is None:
        raise MinriskError("Money saved needs costs, probabilities and a positive class.")
    rows = [point.rows for point in curve.points]
    saved = [point.saved.value for point in curve.points]
    low = [point.saved.low for point in curve.points]
    high = [point.saved.high for point in curve.points]
    ax.fill_between(rows, low, high, color=POSITIVE, alpha=0.15, linewidth=0)
    legend = [
        (ax.plot(rows, saved, color=POSITIVE)[0], "Best first"),
        (ax.axhline(saved[-1], color=NEGATIVE, linestyle="--", linewidth=1), "Act on all"),
        (ax.axhline(0, color=INK, linestyle=":", linewidth=1), "Act on none"),
    ]
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda value, _: formatting.money(value))
    ax.locator_params(axis="x", nbins=4)
    is_flag = ActionWords.of(evaluation.figures).is_flag(curve.action)
    rows_title = "Rows flagged" if is_flag else f"Rows that get “{short(curve.action)}”"
    finish(ax, rows_title, "Money saved", legend)


PLOTS: dict[str, Callable[[Evaluation, Axes], None]] = {
    "dots": _dots,
    "scores": _scores,
    "thresholds": _thresholds,
    "cost": _cost,
    "precision_recall": _precision_recall,
    "roc": _roc,
    "reliability": _reliability,
    "calibration": _calibration,
    "decision_curve": _decision_curve,
    "gains": _gains,
    "savings": _savings,
}
