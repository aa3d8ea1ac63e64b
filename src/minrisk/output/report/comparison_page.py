"""A comparison of models: in sentences and tables, and as a page whose plots draw them all."""

import os
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from minrisk.base import formatting
from minrisk.base.user_text import printable
from minrisk.evaluation.comparing.changes import Changes
from minrisk.evaluation.comparing.verdict import FIGURE_NAMES, ModelComparison, Standing
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.metrics.ranking import with_none_flagged
from minrisk.output.report import plots
from minrisk.output.report.details_text import further_figures
from minrisk.output.report.figure_words import (
    method_notes,
    overall_names,
    rows_in_words,
    with_bounds,
)
from minrisk.output.report.lettering import told_apart
from minrisk.output.report.page import CAPTIONS, Picture, render, svg
from minrisk.output.report.plots import FAINT, INK, NEGATIVE, POSITIVE, finish, new_axes
from minrisk.output.report.sweep import has_curve, thinned
from minrisk.output.report.table_layout import Section, section_lines

# The first model has the first colour. Further models than these get Matplotlib's.
_COLOURS = (NEGATIVE, POSITIVE, "#2e8b57", "#7b4fa3", "#b8860b", "#c2408a")

# The models' lines differ too, so that one shows through another that is equal to it.
_LINE_STYLES: tuple[Literal["-", "--", "-.", ":"], ...] = ("-", "--", "-.", ":")

# Each model's name, its evaluation for the class in focus, and its colour.
_Drawn: TypeAlias = Sequence[tuple[str, Evaluation, str]]


def compared_rows(comparison: ModelComparison) -> str:
    """Return which rows the models were compared on, such as "500 rows in 90 groups"."""
    figures = comparison[comparison.first].evaluation.figures
    words = rows_in_words(figures)
    if figures.groups:
        words += f" in {figures.groups:,} groups"
    if comparison.left_out:
        words += f", without {comparison.left_out:,} that may have been trained on"
    return words


def comparison_sections(comparison: ModelComparison) -> list[Section]:
    """Return the table of the models, and one for each rival on where its decisions differ."""
    differing = [_changes(comparison, standing) for standing in comparison.models]
    return [_standings(comparison), *filter(None, differing)]


def comparison_text(comparison: ModelComparison) -> str:
    """Return a comparison as Python prints it: its tables, and then the verdict."""
    lines = []
    for section in comparison_sections(comparison):
        lines += [*section_lines(section), ""]
    return "\n".join([*lines, printable(comparison.summary)])


def side_by_side(comparison: ModelComparison) -> Section:
    """Return the figures that all the models have, with a column for each model."""
    figures = [standing.evaluation.figures for standing in comparison.models]
    shown = [overall_names(each) for each in figures]
    rows = [["Figure", *(standing.name for standing in comparison.models)]]
    for key, name in shown[0].items():
        if all(key in names for names in shown):
            as_text = _money_with_bounds if key == "cost" else with_bounds
            rows.append([name, *(as_text(each.overall[key]) for each in figures)])
    further = [further_figures(standing.evaluation) for standing in comparison.models]
    for name in further[0]:
        if all(name in each for each in further):
            rows.append([name, *(with_bounds(each[name]) for each in further)])
    return Section("The figures side by side", rows, "<" * len(rows[0]))


def _money(amount: float) -> str:
    """Return an amount with its closing zeros, so that 23.0 stands beside 24.3."""
    return f"{amount:#.3g}" if 0 < abs(amount) < 99.95 else formatting.money(amount)


def _money_with_bounds(estimate: Estimate) -> str:
    """Return an amount with its interval in brackets."""
    return f"{_money(estimate.value)} ({_money(estimate.low)} to {_money(estimate.high)})"


def _standings(comparison: ModelComparison) -> Section:
    """Return each model's figure and its difference from the first, best first."""
    as_text = _money if comparison.figure == "cost" else formatting.figure

    def interval(estimate: Estimate) -> str:
        return f"{as_text(estimate.low)} to {as_text(estimate.high)}"

    name = FIGURE_NAMES[comparison.figure]
    level = formatting.confidence_level(comparison.confidence)
    paired_level = formatting.confidence_level(round(comparison.interval_level, 3))
    header = ["Model", name[0].upper() + name[1:], f"{level} interval"]
    rows = [[*header, "Difference", f"{paired_level} interval"]]
    for standing in comparison.models:
        row = [standing.name, as_text(standing.value.value), interval(standing.value)]
        if standing.difference is None:
            row += ["in use", ""]
        else:
            row += [as_text(standing.difference.value), interval(standing.difference)]
        rows.append(row)
    note = (
        f"A difference is from {comparison.first} on the same rows, so it can be clear where the "
        f"models' own intervals overlap. Its {paired_level} interval keeps the risk of a wrong "
        f"“replace” under {formatting.confidence_level(1 - comparison.confidence)}."
    )
    return Section(f"The models by {name}, best first", rows, "<><><", [note])


def _changes(comparison: ModelComparison, rival: Standing) -> Section | None:
    """Return how many of the rival's decisions differ from the first model's, and who is right."""
    if rival.changes is None:
        return None

    has_costs = comparison.figure == "cost"

    def table_row(changes: Changes) -> list[str]:
        name = "all rows" if changes.segment is None else changes.segment
        if changes.column is not None:
            name = f"{changes.column}: {name}"
        share = formatting.percent(changes.changed / changes.rows) if changes.rows else ""
        sizes = map(formatting.count, (changes.rows, changes.changed))
        wins = map(formatting.count, (changes.better, changes.worse))
        excess = [formatting.money(changes.excess)] if has_costs else []
        return [name, *sizes, share, *wins, *excess]

    wins = "is cheaper" if has_costs else "is right"
    header = ["Where", "Rows", "Changed", "Share", f"{rival.name} {wins}"]
    rows = [[*header, f"{comparison.first} {wins}", *(["Cost change"] if has_costs else [])]]
    rows += map(table_row, (rival.changes, *rival.segments))
    title = f"Where {rival.name} decides otherwise than {comparison.first}"
    return Section(title, rows, "<".ljust(len(rows[0]), ">"))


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
