"""Two columns as a plane: the rows, each class's density, and what is decided where."""

from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.tables.labels import Label
from minrisk.decisions.prices import UNDECIDED
from minrisk.evaluation.outcomes import Choices
from minrisk.output.report.plots import FAINT, INK, finish, new_axes, short

# A plane's grid has so many points along each side.
SIDE = 120
# A density's contour lines are at these shares of its peak.
_CONTOUR_LEVELS = np.array([0.05, 0.3, 0.7])
# A name in the legend has at most so many characters, so that three fit side by side.
_LEGEND_CHARACTERS = 16


@dataclass(frozen=True, eq=False)
class Plane:
    """What there is to draw of two columns.

    Attributes:
        names: The two columns.
        grid: [SIDE * SIDE, 2], from `grid_over`.
        classes: The classes' labels.
        rows: [rows, 2], some rows to draw as dots.
        labels: [rows], their positions in `classes`.
        densities: [classes, SIDE * SIDE], at each point of the grid.
        actions: [SIDE * SIDE], what is decided there.
    """

    names: tuple[str, str]
    grid: Floats
    classes: tuple[Label, ...]
    rows: Floats
    labels: Integers
    densities: Floats
    actions: Array


def grid_over(low: Floats, high: Floats) -> Floats:
    """Return points [SIDE * SIDE, 2] that cover the box between two corners, with a margin."""
    margin = np.where(high > low, (high - low) / 10, 0.5)
    sides = np.linspace(low - margin, high + margin, SIDE).T
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*sides)])


def draw_plane(plane: Plane, optimal: Array | None = None) -> Axes:
    """Draw the plane, with the boundary of the `optimal` actions if those are known."""
    ax = new_axes(4.0)
    x, y = plane.grid.T.reshape(2, SIDE, SIDE)
    # A class that is named for a colour gets that one, as any other would confuse.
    colours = {
        label: f"tab:{label}" if label in ("blue", "green") else f"C{k}"
        for k, label in enumerate(plane.classes)
    }
    legend: list[tuple[Artist, str]] = []

    for k, (label, density) in enumerate(zip(plane.classes, plane.densities)):
        colour = colours[label]
        rows = plane.rows[plane.labels == k]
        (dots,) = ax.plot(*rows.T, "o", color=colour, markersize=2.5, markeredgewidth=0)
        legend.append((dots, short(label, _LEGEND_CHARACTERS)))
        if np.ptp(density):
            levels = density.max() * _CONTOUR_LEVELS
            ax.contour(x, y, density.reshape(x.shape), levels, colors=colour, linewidths=0.7)

    decided = Choices.of(plane.actions)
    for code, action in enumerate(decided.actions):
        if action in colours:
            colour = colours[action]
        else:
            colour = FAINT if action == UNDECIDED else f"C{len(colours) + code}"
            legend.append((Patch(color=colour, alpha=0.3), short(action, _LEGEND_CHARACTERS)))
        region = (decided.codes == code).reshape(x.shape).astype(float)
        ax.contourf(x, y, region, [0.5, 1.5], colors=[colour], alpha=0.14)

    if optimal is not None:
        codes = Choices.of(optimal).codes.reshape(x.shape)
        for code in np.unique(codes)[1:]:
            ax.contour(x, y, codes == code, [0.5], colors=INK, linewidths=1.3)
        (sample_line,) = ax.plot([], [], color=INK)
        legend.append((sample_line, "Optimal"))

    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    x_title, y_title = map(short, plane.names)
    finish(
        ax, x_title, y_title, legend, ncols=3, columnspacing=0.8, handlelength=1, markerscale=2.5
    )
    ax.grid(visible=False)
    return ax
