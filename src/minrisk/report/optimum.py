"""The report on a known problem: learning curves over the Bayes floor, and the boundaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from minrisk.arrays import Array, Floats
from minrisk.decisions.costs import Costs
from minrisk.optimum.gap import Gap
from minrisk.optimum.problem import Problem
from minrisk.report import plots
from minrisk.report.page import svg
from minrisk.report.plane import Plane, draw_plane, grid_over

_DRAWN_ROWS = 400


def plane_of(problem: Problem) -> Floats | None:
    """Points that fill a problem of two continuous dimensions, row by row; or None."""
    if problem.n_columns != 2 or any(axis.discrete for axis in problem._joint.axes):
        return None
    return grid_over(*np.quantile(problem.sample(5000)[0], [0.003, 0.997], axis=0))


def optimum_plots(
    problem: Problem, costs: Costs | None, gaps: Mapping[str, Gap], regions: Mapping[str, Array]
) -> list[tuple[str, str, str]]:
    """The heading, caption and SVG of each plot on the page that ranks classifiers.

    `regions` has each classifier's actions on the problem's `plane_of`.
    """
    pictures: list[tuple[str, str, str]] = []
    if curves := {name: gap for name, gap in gaps.items() if gap.curve}:
        picture = svg(_learning(curves, costs), "plot0")
        pictures.append(("Learning curves", "No classifier can go under the floor.", picture))
    if len(problem.classes) == 2 and problem.priors.all():
        positive = "blue" if "blue" in problem.classes else problem.classes[1]
        caption = f"For finding “{positive}”. No classifier beats either."
        picture = svg(_best_curves(problem, positive), f"plot{len(pictures)}")
        pictures.append(("The best possible curves", caption, picture))
    if (plane := plane_of(problem)) is not None:
        for k, (name, actions) in enumerate(regions.items()):
            picture = svg(_boundaries(problem, costs, plane, actions), f"plane{k}")
            caption = "The shading is what it decides, and thin lines are the classes' densities."
            pictures.append((f"Boundary of {name}", caption, picture))
    return pictures


def _learning(gaps: Mapping[str, Gap], costs: Costs | None) -> Axes:
    ax = plots.new_axes(3.6)
    floor = next(iter(gaps.values())).optimum.value
    legend: list[tuple[Any, str]] = []
    for number, (name, gap) in enumerate(gaps.items()):
        sizes, errors, lows, highs = zip(*((g.n_train, g.error, g.low, g.high) for g in gap.curve))
        ax.vlines(sizes, floor + np.array(lows), floor + np.array(highs), f"C{number}", alpha=0.3)
        line = ax.plot(sizes, errors, "o-", color=f"C{number}", markersize=3)[0]
        legend.append((line, plots.short(name)))
    legend.append((ax.axhline(floor, color=plots.INK, linestyle="--"), "Bayes floor"))
    worst = max(point.error for gap in gaps.values() for point in gap.curve)
    margin = (worst - floor) / 12 + 1e-4
    ax.set(xscale="log", ylim=(floor - margin, worst + margin))
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    plots.finish(ax, "Training rows", "Error" if costs is None else "Cost a row", legend, ncols=3)
    return ax


def _best_curves(problem: Problem, positive: object) -> Axes:
    ax, curve = plots.new_axes(3.6), problem.curve(positive)
    precision = ax.plot(curve.recall, curve.precision, color=plots.POSITIVE)[0]
    alarms = ax.plot(curve.recall, curve.false_positive_rate, color=plots.NEGATIVE)[0]
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    plots.finish(ax, "Recall", "", [(precision, "Precision"), (alarms, "False positive rate")])
    return ax


def _boundaries(problem: Problem, costs: Costs | None, plane: Floats, learnt: Array) -> Axes:
    densities = np.exp(problem._joint.joint_logs(plane[:, : len(problem._joint.axes)]).clip(max=50))
    rows, labels = problem.sample(_DRAWN_ROWS)
    codes = np.array(list(map(problem.classes.index, labels.tolist())))
    drawn = Plane(
        ("First column, x0", "Second column, x1"),
        plane,
        problem.classes,
        rows,
        codes,
        densities,
        learnt,
    )
    return draw_plane(drawn, problem.predict(plane, costs))
