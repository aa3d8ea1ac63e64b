"""The report's plots, each on axes of its own. No pyplot state is touched."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import PercentFormatter

from minrisk.arrays import Floats
from minrisk.errors import MinriskError, quote, suggest
from minrisk.evaluation.confusion import f_score
from minrisk.evaluation.gains import savings
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.thresholds import by_flagging
from minrisk.evaluation.tuning import mean_costs, with_none_flagged
from minrisk.report.sweep import as_given, can_slide, dots_of, has_curve, operating_score, thinned
from minrisk.report.text import money
from minrisk.words import printable

POSITIVE, NEGATIVE, INK, FAINT = "#c8501e", "#2a6fb0", "#1f2933", "#9aa5b1"
MOST_CURVES = 10
_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}


def new_axes(height: float = 3.2) -> Axes:
    return Figure(figsize=(4.4, height), layout="constrained").subplots()


def draw(e: Metrics, name: str, ax: Axes | None = None) -> Axes:
    if name not in PLOTS:
        raise MinriskError(f"There is no plot {quote(name)}. {suggest(name, PLOTS)}")
    ax = new_axes() if ax is None else ax
    PLOTS[name](e, ax)
    return ax


def short(label: object, most: int = 28) -> str:
    """Long names often differ only at their end, so the middle is cut."""
    text = printable(str(label))
    return text if len(text) <= most else f"{text[: most - 7]}…{text[-6:]}"


def finish(
    ax: Axes, x: str, y: str, legend: Sequence[tuple[Any, str]] = (), **options: Any
) -> None:
    """Label the axes. Without a `loc`, the legend is a row above them. No text is a formula."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(color=FAINT, labelsize=9)
    ax.grid(color="#e9edf1", linewidth=0.7)
    ax.set_axisbelow(True)
    if legend:
        if "loc" not in options:
            options = _ABOVE | {"ncols": len(legend)} | options
        handles = [handle for handle, _ in legend]
        box = ax.legend(handles, ["x"] * len(legend), frameon=False, fontsize=9, **options)
        for text, (_, label) in zip(box.get_texts(), legend):
            text.set(text=label, parse_math=False)


def others_name(e: Metrics) -> str:
    others = [label for label in e.classes if label != e.positive]
    return str(others[0]) if len(others) == 1 else f"not {e.positive}"


def _dots(e: Metrics, ax: Axes) -> None:
    dots, flagged = dots_of(e)
    inside = np.arange(len(dots.x)) < flagged
    ax.add_patch(Circle((0, 0), float(dots.radius(np.array(flagged))), fc="#fdf3d7", ec=INK))
    halves = (True, POSITIVE, e.positive, -0.6), (False, NEGATIVE, others_name(e), 0.6)
    for side, colour, name, x in halves:
        own = dots.positive == side
        fill = np.where(inside[own], colour, "white")
        ax.scatter(dots.x[own], dots.y[own], s=14, c=fill, edgecolors=colour, linewidths=0.8)
        ax.text(x, 1.08, short(name), color=colour, ha="center", parse_math=False)
    ax.axvline(0, color=FAINT, linewidth=0.8)
    ax.set(aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.2))
    ax.set_axis_off()


def _mark_threshold(e: Metrics, ax: Axes) -> None:
    if not can_slide(e):
        return
    scores = as_given(e, e._ranking.scores)
    mark = as_given(e, np.array([operating_score(e)]))[0] if e.threshold is None else e.threshold
    if scores.min() <= mark <= scores.max():
        ax.axvline(mark, color=INK, linewidth=0.9, linestyle="--")


def _scores(e: Metrics, ax: Axes) -> None:
    ranking, legend = e._ranking, []
    scores = as_given(e, ranking.scores)
    low, high = scores.min(), scores.max()
    # Scores that differ only in their last bits leave no room for the bins.
    margin = (abs(high) or 1) / 2 if high - low <= 1e-12 * abs(high) else 0
    edges = np.linspace(low - margin, high + margin, 31)
    sides = (ranking.negatives, NEGATIVE, others_name(e)), (ranking.positives, POSITIVE, e.positive)
    for mass, colour, name in sides:
        shares = np.histogram(scores, edges, weights=mass)[0] / (mass.sum() or 1)
        legend.append((ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5), short(name)))
    _mark_threshold(e, ax)
    finish(ax, "Score", "Share of the class", legend[::-1])


def _thresholds(e: Metrics, ax: Axes) -> None:
    curve = thinned(e)
    f = f_score(curve.tp, curve.tp + curve.fp, curve.tp[-1], e._beta)
    lines = {"Precision": curve.precision, "Recall": curve.recall, f"F{e._beta:g}": f}
    thresholds = as_given(e, curve.thresholds)
    legend = []
    for (name, y), colour in zip(lines.items(), (POSITIVE, NEGATIVE, INK)):
        legend.append((ax.step(thresholds, y, where="post", color=colour)[0], name))
    _mark_threshold(e, ax)
    ax.set_ylim(0, 1.02)
    finish(ax, "Threshold", "", legend)


def cost_amounts(e: Metrics) -> Floats | None:
    """The costs as [truly positive, flagged], if the only choice is between two classes."""
    outcomes = e._outcomes
    if len(e.classes) != 2 or not set(e.classes) <= set(outcomes.actions):
        return None
    if outcomes.amounts is None:  # each row has its own threshold
        return None
    return by_flagging(outcomes.amounts, e.classes, outcomes.actions, e.positive)


def _cost(e: Metrics, ax: Axes) -> None:
    if (amounts := cost_amounts(e)) is None:
        raise MinriskError(
            "Cost against the threshold needs two classes that are both actions, "
            "and the same costs for all rows."
        )
    curve = thinned(e)
    ax.step(as_given(e, curve.thresholds), mean_costs(curve, amounts), where="post", color=INK)
    action, cost = e._outcomes.best_constant()
    level = ax.axhline(cost, color=FAINT, linestyle=":")
    _mark_threshold(e, ax)
    ax.set_ylim(bottom=min(0.0, ax.get_ylim()[0]))
    y = "Cost a row" if e._has_costs else "Share of wrong decisions"
    finish(ax, "Threshold", y, [(level, f"Always {short(action)}")], loc="best")


def curve_classes(e: Metrics) -> list[Metrics]:
    """The classes that get a curve: the positive one, or else the largest ones."""
    if e.positive is not None:
        return [e]
    largest = np.sort(np.argsort(-e._outcomes.counts.sum(axis=1), kind="stable")[:MOST_CURVES])
    e._scored()
    return [own for k in largest if has_curve(own := e.by_class[e.classes[k]])]


def _curves(e: Metrics, ax: Axes, roc: bool) -> None:
    legend = []
    for number, own in enumerate(curve_classes(e)):
        curve, colour = thinned(own), POSITIVE if own is e else f"C{number}"
        recall = np.append(0, curve.recall)
        if roc:
            line = ax.plot(np.append(0, curve.false_positive_rate), recall, color=colour)
        else:
            line = ax.step(recall, np.append(curve.precision[0], curve.precision), color=colour)
        legend.append((line[0], short(own.positive)))
    if roc:
        ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    if e.positive is not None:
        if not roc:
            ax.axhline(curve.precision[-1], color=FAINT, linestyle=":")
        found = e.recall.value
        point = (1 - e.specificity.value, found) if roc else (found, e.precision.value)
        is_tuned = e._threshold_basis == "cross-validated"
        name = "Cross-validated decisions" if is_tuned else "These decisions"
        marked = [(ax.plot(*point, "o", color=INK)[0], name)]
        legend = [] if np.isnan(point).any() else marked
    ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    names = ("False positive rate", "Recall") if roc else ("Recall", "Precision")
    corner = "lower right" if roc else "lower left"
    finish(ax, *names, legend, loc=corner, ncols=1 + (len(legend) > 5))


def _reliability(e: Metrics, ax: Axes) -> None:
    bins = e.reliability
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    ax.vlines(bins.predicted, bins.low, bins.high, color=POSITIVE, linewidth=1)
    ax.plot(bins.predicted, bins.observed, "o-", color=POSITIVE, markersize=4)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if e.positive is None:
        finish(ax, "Probability of the likeliest class", "Share that is right")
    else:
        finish(ax, "Stated probability", "Observed share")


def _gains(e: Metrics, ax: Axes) -> None:
    curve = with_none_flagged(thinned(own := e._in_focus))
    rows = curve.tp + curve.fp
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    ax.plot(rows / rows[-1], curve.recall, color=POSITIVE)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    first = "lowest" if e._reversal else "highest"
    finish(ax, f"Rows taken, the {first} scores first", f"Share of {short(own.positive)} found")


def _savings(e: Metrics, ax: Axes) -> None:
    if not (curve := savings(e)):
        raise MinriskError("Money saved needs costs, probabilities and a positive class.")
    rows = [point["rows"] for point in curve["points"]]
    saved, low, high = ([p["saved"][k] for p in curve["points"]] for k in ("value", "low", "high"))
    ax.fill_between(rows, low, high, color=POSITIVE, alpha=0.15, linewidth=0)
    legend = [
        (ax.plot(rows, saved, color=POSITIVE)[0], "Best first"),
        (ax.axhline(saved[-1], color=NEGATIVE, linestyle="--", linewidth=1), "Act on all"),
        (ax.axhline(0, color=INK, linestyle=":", linewidth=1), "Act on none"),
    ]
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda value, _: money(value))
    finish(ax, f"Rows that get {short(curve['action'])}", "Money saved", legend)


PLOTS: dict[str, Callable[[Metrics, Axes], None]] = {
    "dots": _dots,
    "scores": _scores,
    "thresholds": _thresholds,
    "cost": _cost,
    "precision_recall": lambda e, ax: _curves(e, ax, roc=False),
    "roc": lambda e, ax: _curves(e, ax, roc=True),
    "reliability": _reliability,
    "gains": _gains,
    "savings": _savings,
}
