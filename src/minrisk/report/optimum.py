"""The report on a known problem: learning curves over the Bayes floor, and the boundaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from minrisk.arrays import Array, Floats
from minrisk.decisions.costs import Costs
from minrisk.evaluation.outcomes import Choices
from minrisk.optimum.gap import Gap
from minrisk.optimum.problem import Problem
from minrisk.report import plots
from minrisk.report.page import svg

_SIDE = 140  # points along each side of the plane on which boundaries are drawn


def plane_of(problem: Problem) -> Floats | None:
    """Points that fill a problem of two continuous dimensions, row by row; or None."""
    if problem.n_columns != 2 or any(axis.discrete for axis in problem._joint.axes):
        return None
    low, high = np.quantile(problem.sample(5000)[0], [0.003, 0.997], axis=0)
    sides = np.linspace(low - (high - low) / 10, high + (high - low) / 10, _SIDE).T
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*sides)])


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
            caption = "Thin lines are the classes' densities."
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
    ax, (x, y) = plots.new_axes(3.8), plane.T.reshape(2, _SIDE, _SIDE)
    legend = []
    densities = np.exp(problem._joint.joint_logs(plane[:, : len(problem._joint.axes)]).clip(max=50))
    for number, (label, density) in enumerate(zip(problem.classes, densities)):
        colour = f"tab:{label}" if label in ("blue", "green") else f"C{number}"
        if np.ptp(density):
            levels = density.max() * np.array([0.05, 0.3, 0.7])
            ax.contour(x, y, density.reshape(x.shape), levels, colors=colour, linewidths=0.8)
        legend.append((Line2D([], [], color=colour, linewidth=0.8), plots.short(label)))
    optimal = "Optimal", problem.predict(plane, costs), plots.INK, "solid"
    for name, actions, colour, style in optimal, ("Learnt", learnt, plots.POSITIVE, "dashed"):
        codes = Choices.of(actions).codes.reshape(x.shape)
        for code in np.unique(codes)[1:]:
            ax.contour(x, y, codes == code, [0.5], colors=colour, linestyles=style, linewidths=1.5)
        legend.append((Line2D([], [], color=colour, ls=style), name))
    plots.finish(ax, "x0", "x1", legend, ncols=4, columnspacing=1)
    return ax
