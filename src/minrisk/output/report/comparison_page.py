"""The page on a comparison of models, whose plots draw all the models together."""

import os
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from minrisk.base import formatting
from minrisk.evaluation.comparing.verdict import FIGURE_NAMES, ModelComparison
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.metrics.ranking import with_none_flagged
from minrisk.output.report import plots
from minrisk.output.report.comparison_tables import compared_rows, comparison_sections, side_by_side
from minrisk.output.report.figure_words import method_notes
from minrisk.output.report.lettering import told_apart
from minrisk.output.report.page import CAPTIONS, Picture, render, svg
from minrisk.output.report.plots import FAINT, INK, NEGATIVE, POSITIVE, finish, new_axes
from minrisk.output.report.sweep import has_curve, thinned
from minrisk.output.report.table_layout import Section

# The first model has the first colour. Further models than these get Matplotlib's.
_COLOURS = (NEGATIVE, POSITIVE, "#2e8b57", "#7b4fa3", "#b8860b", "#c2408a")

# The models' lines differ too, so that one shows through another that is equal to it.
_LINE_STYLES: tuple[Literal["-", "--", "-.", ":"], ...] = ("-", "--", "-.", ":")

# Each model's name, its evaluation for the class in focus, and its colour.
_Drawn: TypeAlias = Sequence[tuple[str, Evaluation, str]]


def render_comparison(
    comparison: ModelComparison,
    title: str,
    *,
    path: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> str:
    """Return the page on a comparison, which is also written to `path` if there is one."""
    return render(
        "comparison.html",
        path,
        force=force,
        title=title,
        subtitle=f"On {compared_rows(comparison)}.",
        sentences=[
            comparison.summary,
            *method_notes(comparison[comparison.first].evaluation.figures),
        ],
        confidence=comparison.confidence,
        compared=comparison_parts(comparison),
        plots=[],
    )


def comparison_parts(comparison: ModelComparison) -> tuple[list[Section], list[Picture]]:
    """Return the tables and the pictures of a comparison."""
    ax = new_axes()
    _differences(comparison, ax)
    caption = f"An interval that lies wholly to one side of {comparison.first} is a clear result."
    pictures = [Picture("Paired differences", caption, svg(ax, "differences"))]
    drawn = _models_to_draw(comparison)
    for name, draw in _curves_for(drawn).items():
        ax = new_axes()
        draw(drawn, ax)
        heading, caption = CAPTIONS[name]
        pictures.append(Picture(heading, caption, svg(ax, f"compared-{name}")))
    return [*comparison_sections(comparison), side_by_side(comparison)], pictures


def _styled(legend: list[tuple[Line2D, str]]) -> list[tuple[Line2D, str]]:
    """Give each model's line its own style, and return the legend, with names that fit."""
    for (line, _), style in zip(legend, cycle(_LINE_STYLES)):
        line.set_linestyle(style)
    names = told_apart([name for _, name in legend], plots.LEGEND_NAME_CELLS)
    return [(line, name) for (line, _), name in zip(legend, names)]


def _models_to_draw(comparison: ModelComparison) -> _Drawn:
    """Return all the models, the first one first."""
    standings = sorted(comparison.models, key=lambda standing: standing.name != comparison.first)
    return [
        (standing.name, standing.evaluation.in_focus, _COLOURS[k] if k < len(_COLOURS) else f"C{k}")
        for k, standing in enumerate(standings)
    ]


def _curves_for(drawn: _Drawn) -> dict[str, Callable[[_Drawn, Axes], None]]:
    """Return the plots for which all the models have the scores."""
    evaluations = [evaluation for _, evaluation, _ in drawn]
    curves: dict[str, Callable[[_Drawn, Axes], None]] = {}
    have_curves = all(map(has_curve, evaluations))
    if have_curves:
        curves |= {"roc": _roc, "precision_recall": _precision_recall}
    if all(each.has_probabilities for each in evaluations):
        if any(each.calibration_curve for each in evaluations):
            curves["calibration"] = _calibration
        if have_curves:
            curves["decision_curve"] = _decision_curves
    return curves


def _differences(comparison: ModelComparison, ax: Axes) -> None:
    """Draw each rival's difference from the first model, with its interval."""
    drawn = _models_to_draw(comparison)
    for row, (name, _, colour) in enumerate(drawn):
        difference = comparison[name].difference
        if difference is not None:
            ax.hlines(row, difference.low, difference.high, color=colour, linewidth=2)
        ax.plot(0 if difference is None else difference.value, row, "o", color=colour)
    ax.axvline(0, color=INK, linewidth=0.9, linestyle="--")
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(lambda value, _: formatting.number(round(value, 12)))
    better = "higher" if comparison.figure == "auc" else "lower"
    finish(ax, f"Difference in {FIGURE_NAMES[comparison.figure]} ({better} is better)", "")
    plots.name_bars(ax, told_apart([name for name, _, _ in drawn], plots.NAME_CELLS))


def _roc(drawn: _Drawn, ax: Axes) -> None:
    """Draw each model's recall against its false positive rate, with a dot at its decisions."""
    legend = []
    for name, evaluation, colour in drawn:
        curve = with_none_flagged(thinned(evaluation))
        (line,) = ax.plot(curve.false_positive_rate, curve.recall, color=colour)
        ax.plot(1 - evaluation.specificity.value, evaluation.recall.value, "o", color=colour)
        legend.append((line, name))
    ax.plot([0, 1], [0, 1], color=FAINT, linestyle=":")
    plots.finish_curves(ax, "False positive rate", "Recall", _styled(legend), corner="lower right")


def _precision_recall(drawn: _Drawn, ax: Axes) -> None:
    """Draw each model's precision against its recall, with a dot at its decisions."""
    legend = []
    for name, evaluation, colour in drawn:
        curve = thinned(evaluation)
        precision = np.append(curve.precision[0], curve.precision)
        (line,) = ax.step(np.append(0, curve.recall), precision, color=colour)
        ax.plot(evaluation.recall.value, evaluation.precision.value, "o", color=colour)
        legend.append((line, name))
    plots.finish_curves(ax, "Recall", "Precision", _styled(legend), corner="best")


def _calibration(drawn: _Drawn, ax: Axes) -> None:
    """Draw each model's smooth calibration curve, where it has one."""
    legend = [
        (plots.draw_calibration(curve, colour, ax), name)
        for name, evaluation, colour in drawn
        if (curve := evaluation.calibration_curve)
    ]
    plots.finish_calibration(drawn[0][1], ax, _styled(legend))


def _decision_curves(drawn: _Drawn, ax: Axes) -> None:
    """Draw each model's net benefit, beside that of treating all rows and none."""
    legend = []
    for name, evaluation, colour in drawn:
        curve = evaluation.decision_curve
        (line,) = ax.plot(curve.thresholds, curve.net_benefit, color=colour)
        legend.append((line, name))
    plots.finish_decision_curve(drawn[0][1], ax, _styled(legend))
