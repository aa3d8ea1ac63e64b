"""Two columns as a plane: the rows, each class's density, and what is decided where."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.tables.labels import Label
from minrisk.decisions.prices import UNDECIDED
from minrisk.evaluation.outcomes import Choices
from minrisk.output.report.plots import FAINT, INK, finish, new_axes, short

SIDE = 120  # points along each side
_LEVELS = 0.05, 0.3, 0.7  # of a density's peak


@dataclass(frozen=True, eq=False)
class Plane:
    """`grid` is [SIDE * SIDE, 2], and `densities` and `actions` have a value for each point."""

    names: tuple[str, str]
    grid: Floats
    classes: tuple[Label, ...]
    rows: Floats
    labels: Integers
    densities: Floats
    actions: Array


def grid_over(low: Floats, high: Floats) -> Floats:
    margin = np.where(high > low, (high - low) / 10, 0.5)
    sides = np.linspace(low - margin, high + margin, SIDE).T
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*sides)])


def draw_plane(plane: Plane, optimal: Array | None = None) -> Axes:
    """With the boundary of the `optimal` actions too, if those are known."""
    ax, (x, y) = new_axes(4.0), plane.grid.T.reshape(2, SIDE, SIDE)
    colours = {
        label: f"tab:{label}" if label in ("blue", "green") else f"C{k}"
        for k, label in enumerate(plane.classes)
    }
    legend, chosen = list[tuple[Any, str]](), Choices.of(plane.actions)
    for number, (label, density) in enumerate(zip(plane.classes, plane.densities)):
        dots = ax.plot(
            *plane.rows[plane.labels == number].T,
            "o",
            color=colours[label],
            markersize=2.5,
            markeredgewidth=0,
        )
        legend.append((dots[0], short(label, 16)))
        if np.ptp(density):
            levels = density.max() * np.array(_LEVELS)
            ax.contour(
                x, y, density.reshape(x.shape), levels, colors=colours[label], linewidths=0.7
            )
    for code, action in enumerate(chosen.actions):
        colour = colours.get(action, FAINT if action == UNDECIDED else f"C{len(colours) + code}")
        inside = (chosen.codes == code).reshape(x.shape) * 1.0
        ax.contourf(x, y, inside, [0.5, 1.5], colors=[colour], alpha=0.14)
        if action not in colours:
            legend.append((Patch(color=colour, alpha=0.3), short(action, 16)))
    if optimal is not None:
        codes = Choices.of(optimal).codes.reshape(x.shape)
        for code in np.unique(codes)[1:]:
            ax.contour(x, y, codes == code, [0.5], colors=INK, linewidths=1.3)
        legend.append((ax.plot([], [], color=INK)[0], "Optimal"))
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    finish(
        ax,
        short(plane.names[0]),
        short(plane.names[1]),
        legend,
        ncols=3,
        columnspacing=0.8,
        handlelength=1,
        markerscale=2.5,
    )
    ax.grid(visible=False)
    return ax
