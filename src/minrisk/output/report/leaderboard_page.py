"""Show classifiers beside the optimum of a known problem: in sentences, a table and a page."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from minrisk.base import formatting
from minrisk.base.arrays import Array, Floats
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import as_costs
from minrisk.evaluation.optimum.leaderboard import Leaderboard
from minrisk.evaluation.optimum.problem import Problem, is_continuous, joint_log_densities
from minrisk.evaluation.optimum.risk import cost_matrix
from minrisk.output.report import plots
from minrisk.output.report.lettering import told_apart
from minrisk.output.report.page import Picture, render, svg
from minrisk.output.report.planes import Plane, draw_plane, grid_over
from minrisk.output.report.table_layout import Section

# The plane spans these quantiles of a sample of this many rows, and shows some rows as points.
_PLANE_QUANTILES = (0.003, 0.997)
_SPANNING_ROWS = 5000
_DRAWN_ROWS = 400
# A higher log density is a pole, which would leave no contour line for the rest.
_HIGHEST_LOG_DENSITY = 50
_PLOT_HEIGHT_INCHES = 3.6


def leaderboard_sentences(leaderboard: Leaderboard) -> list[str]:
    """Return sentences on the optimum, on the nearest classifier, and on any that failed."""
    optimum = leaderboard.optimum
    name, figure = _words_for_loss(leaderboard)
    precision = "exact"
    if optimum.method == "monte carlo":
        precision = f"standard error {formatting.number(optimum.standard_error, digits=1)}"
    value = formatting.figure(optimum.value, decimals=6)
    sentences = [
        f"The {name} is {value} ({optimum.method}, {precision}): no classifier "
        f"can have a lower mean {figure}."
    ]
    if leaderboard.gaps:
        nearest, gap = next(iter(leaderboard.gaps.items()))
        # The training rows behind a file of predictions are not known.
        rows = f"With {gap.n_train:,} training rows, " if gap.n_train else ""
        sentences.append(
            f"{rows}{nearest} comes nearest: its {figure} is {_figure(gap.value)} above the {name}."
        )
    sentences += [f"{failed} failed: {cause}" for failed, cause in leaderboard.failures.items()]
    return sentences


def leaderboard_section(leaderboard: Leaderboard) -> Section:
    """Return the table of the classifiers, with notes that define its names and its columns."""
    name, figure = _words_for_loss(leaderboard)
    rows = [["Classifier", figure.capitalize(), "Excess", "95% interval", "Disagrees", "Distance"]]
    for classifier, gap in leaderboard.gaps.items():
        row = [
            classifier,
            _figure(gap.error),
            _figure(gap.value),
            f"{_figure(gap.low)} to {_figure(gap.high)}",
            formatting.percent(gap.disagreement),
            "" if gap.distance is None else _figure(gap.distance),
        ]
        rows.append(row)
    notes = [
        "auto is the default model, naive is naive Bayes, tan is tree-augmented naive Bayes, and "
        "lda and qda are linear and quadratic discriminant analysis.",
        f"Excess is the {figure} minus the {name}, and the interval is that of the excess. "
        "Disagrees is the share of rows that do not get the optimal decision. Distance is how far "
        "the probabilities are from the true ones (total variation, from 0 to 1).",
    ]
    return Section("The classifiers, nearest to the optimum first", rows, "<>>>>>", notes)


def _words_for_loss(leaderboard: Leaderboard) -> tuple[str, str]:
    """Return the name of the optimum, and the name of what it is the least mean of."""
    return ("Bayes error", "error") if leaderboard.costs is None else ("Bayes risk", "cost")


def _problem_sentence(problem: Problem) -> str:
    """Return the sentence on the problem's columns and classes."""
    priors = [
        f"{label} ({formatting.percent(prior)})"
        for label, prior in zip(problem.classes, problem.priors)
    ]
    columns = "1 column" if problem.n_columns == 1 else f"{problem.n_columns:,} columns"
    return f"The problem has {columns}. Its classes, with their priors, are {', '.join(priors)}."


def _figure(value: float) -> str:
    """Return an error or a cost in four decimals, since good classifiers differ by little."""
    return formatting.figure(round(value, 4), decimals=4)


def plane_of(problem: Problem) -> Floats | None:
    """Return a grid [points, 2] over a problem of two continuous columns, and else None."""
    if problem.n_columns != 2 or not is_continuous(problem):
        return None
    X, _ = problem.sample(_SPANNING_ROWS)
    low, high = np.quantile(X, _PLANE_QUANTILES, axis=0)
    return grid_over(low, high)


def write_leaderboard(
    leaderboard: Leaderboard, regions: Mapping[str, Array], path: Path, *, force: bool
) -> None:
    """Write the page. `regions` has each classifier's actions on the problem's `plane_of`."""
    pictures = [
        Picture(heading, caption, svg(axes, f"plot{number}"))
        for number, (heading, caption, axes) in enumerate(_plots(leaderboard, regions))
    ]
    render(
        "optimum.html",
        path,
        force=force,
        title=f"The optimum of {Path(leaderboard.name).stem}",
        sentences=leaderboard_sentences(leaderboard),
        problem=_problem_sentence(leaderboard.problem),
        ranking=leaderboard_section(leaderboard),
        plots=pictures,
    )


def _plots(
    leaderboard: Leaderboard, regions: Mapping[str, Array]
) -> Iterator[tuple[str, str, Axes]]:
    """Yield the heading, the caption and the axes of each plot that suits the problem."""
    problem = leaderboard.problem
    if any(gap.curve for gap in leaderboard.gaps.values()):
        name, figure = _words_for_loss(leaderboard)
        caption = f"Each classifier's {figure}, with its 95% interval. None can beat the {name}."
        yield "Learning curves", caption, _plot_learning_curves(leaderboard)
    if len(problem.classes) == 2 and problem.priors.all():
        positive = "blue" if "blue" in problem.classes else problem.classes[1]
        caption = (
            f"The highest precision and the lowest false positive rate that any classifier can "
            f"reach at each recall of “{positive}”."
        )
        yield "The best possible curves", caption, _plot_optimal_curves(problem, positive)
    plane = plane_of(problem)
    if plane is not None:
        caption = (
            "The shading shows the classifier's decisions, and the thick line the optimal "
            "boundary. Thin lines are the true densities."
        )
        ranked = [name for name in leaderboard.gaps if name in regions]
        for name in ranked:
            yield f"Boundary of {name}", caption, _plot_boundary(leaderboard, plane, regions[name])


def _plot_learning_curves(leaderboard: Leaderboard) -> Axes:
    """Plot each classifier's error against its training rows, above the Bayes error."""
    ax = plots.new_axes(_PLOT_HEIGHT_INCHES)
    floor = leaderboard.optimum.value
    curves = {name: gap.curve for name, gap in leaderboard.gaps.items() if gap.curve}
    sizes = np.array([point.n_train for point in next(iter(curves.values()))])
    legend: list[tuple[Artist, str]] = []
    names = told_apart(list(curves), plots.LEGEND_NAME_CELLS)
    for number, curve in enumerate(curves.values()):
        colour = f"C{number}"
        lows = [floor + point.low for point in curve]
        highs = [floor + point.high for point in curve]
        ax.vlines(sizes, lows, highs, colour, alpha=0.3)
        (line,) = ax.plot(sizes, [point.error for point in curve], "o-", color=colour, markersize=3)
        legend.append((line, names[number]))
    floor_name, _ = _words_for_loss(leaderboard)
    legend.append((ax.axhline(floor, color=plots.INK, linestyle="--"), floor_name))
    worst = max(point.error for curve in curves.values() for point in curve)
    margin = (worst - floor) / 12 + 1e-4
    ax.set(xscale="log", ylim=(floor - margin, worst + margin))
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    figure = "Error" if leaderboard.costs is None else "Cost per row"
    plots.finish(ax, "Training rows", figure, legend, ncols=3)
    return ax


def _plot_optimal_curves(problem: Problem, positive: Label) -> Axes:
    """Plot the best precision and false positive rate that are possible at each recall."""
    ax = plots.new_axes(_PLOT_HEIGHT_INCHES)
    curve = problem.curve(positive)
    (precision,) = ax.plot(curve.recall, curve.precision, color=plots.POSITIVE)
    (alarms,) = ax.plot(curve.recall, curve.false_positive_rate, color=plots.NEGATIVE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    plots.finish(ax, "Recall", "", [(precision, "Precision"), (alarms, "False positive rate")])
    return ax


def _plot_boundary(leaderboard: Leaderboard, grid: Floats, actions: Array) -> Axes:
    """Plot a classifier's actions on the grid, with the Bayes boundary over them."""
    problem = leaderboard.problem
    rows, labels = problem.sample(_DRAWN_ROWS)
    plane = Plane(
        names=("First column, x0", "Second column, x1"),
        grid=grid,
        classes=problem.classes,
        rows=rows,
        labels=np.array([problem.classes.index(label) for label in labels.tolist()]),
        densities=np.exp(joint_log_densities(problem, grid).clip(max=_HIGHEST_LOG_DENSITY)),
        actions=actions,
    )
    costs = cost_matrix(as_costs(leaderboard.costs), problem.classes)
    return draw_plane(plane, true_risks=problem.posterior(grid) @ costs)
