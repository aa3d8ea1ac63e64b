"""Pairs of numeric columns as planes: the rows, each class's density, and what is decided where."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.reading.amounts import amounts_in
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.labels import Label, Labels, label_array
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Columns, Table
from minrisk.decisions.costs import UNDECIDED, row_amounts
from minrisk.decisions.rule import apply_rule
from minrisk.evaluation.metrics.outcomes import Choices
from minrisk.models.model import Model
from minrisk.models.terms import QuadraticTerm
from minrisk.models.transforms.bins import blurred_points
from minrisk.output.report.lettering import told_apart
from minrisk.output.report.plots import (
    FAINT,
    INK,
    LEGEND_NAME_CELLS,
    NAME_CELLS,
    finish,
    new_axes,
    short,
)
from minrisk.predictor.predictor import Predictor

# A plane's grid has this many points along each side.
SIDE = 120
# A density's contour lines are at these shares of its peak.
_CONTOUR_LEVELS = np.array([0.05, 0.3, 0.7])

# With more columns there are too many planes, and with more classes too many colours.
_MOST_COLUMNS = 4
_MOST_CLASSES = 10
_NUMERIC_KINDS = ("gaussian", "kernel", "poisson")
# A plane spans these quantiles of the rows, so that outliers do not squeeze the rest.
_SPANNED_QUANTILES = (0.005, 0.995)
# Scott's rule gives the bandwidth as the deviation times the rows to this power, in two dimensions.
_SCOTT_EXPONENT = -1 / 6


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


def draw_plane(plane: Plane, true_risks: Floats | None = None) -> Axes:
    """Draw the plane, and the optimal boundary if the `true_risks` [points, actions] are known."""
    ax = new_axes(4.0)
    x, y = plane.grid.T.reshape(2, SIDE, SIDE)
    # A class that is named for a colour gets that one, as any other would confuse.
    colours = {
        label: f"tab:{label}" if label in ("blue", "green") else f"C{k}"
        for k, label in enumerate(plane.classes)
    }
    names = told_apart(plane.classes, LEGEND_NAME_CELLS)
    legend: list[tuple[Artist, str]] = []

    for k, (label, density) in enumerate(zip(plane.classes, plane.densities)):
        colour = colours[label]
        rows = plane.rows[plane.labels == k]
        (dots,) = ax.plot(*rows.T, "o", color=colour, markersize=2.5, markeredgewidth=0)
        legend.append((dots, names[k]))
        if np.ptp(density):
            levels = density.max() * _CONTOUR_LEVELS
            ax.contour(x, y, density.reshape(x.shape), levels, colors=colour, linewidths=0.7)

    decided = Choices.of(plane.actions)
    for code, action in enumerate(decided.actions):
        if action in colours:
            colour = colours[action]
        else:
            colour = FAINT if action == UNDECIDED else f"C{len(colours) + code}"
            legend.append((Patch(color=colour, alpha=0.3), short(action)))
        region = (decided.codes == code).reshape(x.shape).astype(float)
        ax.contourf(x, y, region, [0.5, 1.5], colors=[colour], alpha=0.14)

    if true_risks is not None:
        # An action's region ends where its lead over the best other action falls to 0.
        for best in np.unique(true_risks.argmin(axis=1))[1:]:
            lead = np.delete(true_risks, best, axis=1).min(axis=1) - true_risks[:, best]
            ax.contour(x, y, lead.reshape(x.shape), [0], colors=INK, linewidths=1.3)
        (sample_line,) = ax.plot([], [], color=INK)
        legend.append((sample_line, "Optimal"))

    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    x_title, y_title = (short(name, NAME_CELLS) for name in plane.names)
    finish(
        ax, x_title, y_title, legend, ncols=3, columnspacing=0.8, handlelength=1, markerscale=2.5
    )
    ax.grid(visible=False)
    return ax


def planes_of(predictor: Predictor, table: Table, labels: Labels) -> Iterator[Plane]:
    """Yield a plane for each pair of columns, with these rows on it, if the model suits that."""
    model = predictor.model
    used = model.plan.used_columns
    are_numeric = all(model.plan.kinds[column] in _NUMERIC_KINDS for column in used)
    if not are_numeric or len(used) > _MOST_COLUMNS or len(model.classes) > _MOST_CLASSES:
        return
    if len(used) > 2 and not isinstance(model, Model):  # Only ours can leave a column out.
        return
    codes = labels.among(model.classes).codes
    amounts = amounts_in(labels.carried, row_amounts(predictor.costs), len(codes))
    for pair in combinations(used, 2):
        values = numbers_of(table, pair)
        is_complete = ~np.isnan(values).any(axis=1)
        if not is_complete.any():
            continue
        points = np.column_stack([blurred_points(column) for column in values[is_complete].T])
        point_codes = codes[is_complete]
        low, high = np.quantile(points, _SPANNED_QUANTILES, axis=0)
        grid = grid_over(low, high)
        densities = _normal_densities(model, pair, grid) if isinstance(model, Model) else None
        if densities is None:
            by_class = [points[point_codes == code] for code in range(len(model.classes))]
            densities = np.array([_kernel_density(own, grid) for own in by_class])
        yield Plane(
            names=(model.plan.name_of(pair[0]), model.plan.name_of(pair[1])),
            grid=grid,
            classes=model.classes,
            rows=points,
            labels=point_codes,
            densities=densities,
            actions=_actions_on(predictor, pair, grid, amounts),
        )


def _actions_on(
    predictor: Predictor, pair: Columns, grid: Floats, amounts: Mapping[str, Floats]
) -> Array:
    """Return the action at each point of the grid [points, 2], where the other columns are gaps.

    A column that the costs name, and that is not an axis, is at the median of its `amounts`.
    """
    plan = predictor.model.plan
    cells = np.full((len(grid), len(plan.kinds)), np.nan)
    is_count = [plan.kinds[column] == "poisson" for column in pair]
    cells[:, pair] = np.where(is_count, np.maximum(grid, 0), grid)
    # The axes are numbered from 1, so that no match is false.
    axis_of = spelling_matcher({plan.name_of(column): axis for axis, column in enumerate(pair, 1)})
    grid_amounts = {}
    for name, values in amounts.items():
        axis = axis_of(name)
        grid_amounts[name] = grid[:, axis - 1] if axis else np.full(len(grid), np.median(values))
    posterior = predictor.posterior(Table(cells, len(grid), plan.names))
    risks = apply_rule(posterior, predictor.classes, predictor.rule, grid_amounts)
    return label_array(risks.prices.choices)[risks.chosen]


def _normal_densities(model: Model, pair: Columns, grid: Floats) -> Floats | None:
    """Return unscaled densities [classes, points] if the model takes both columns for normal."""
    n_classes = len(model.classes)
    n_columns = len(model.plan.kinds)
    mean = np.full((n_classes, n_columns), np.nan)
    covariance = np.zeros((n_classes, n_columns, n_columns))
    transformed = grid.copy()
    for term in model.terms():
        if not isinstance(term, QuadraticTerm):
            continue
        columns = np.array(term.inputs.columns, int)
        mean[:, columns] = term.centre + term.mean
        term_precision = term.whitening.swapaxes(1, 2) @ term.whitening
        covariance[:, columns[:, None], columns] = np.linalg.pinv(term_precision)
        for column, power in zip(columns, term.inputs.powers or ()):
            if column in pair:
                axis = pair.index(column)
                transformed[:, axis] = power.apply(grid[:, axis])
    if np.isnan(mean[:, pair]).any():
        return None
    offsets = transformed - mean[:, None, pair]
    precision = np.linalg.pinv(covariance[:, pair][:, :, pair])
    squared_distances = ((offsets @ precision) * offsets).sum(axis=2)
    return np.asarray(np.exp(-squared_distances / 2))


def _kernel_density(rows: Floats, grid: Floats) -> Floats:
    """Return the unscaled kernel density of rows[rows, 2] at each point of the grid."""
    if not len(rows):
        return np.zeros(len(grid))
    grid_step = np.ptp(grid, axis=0) / SIDE
    bandwidths = rows.std(axis=0) * len(rows) ** _SCOTT_EXPONENT + grid_step
    squared_distances = (((grid[:, None] - rows) / bandwidths) ** 2).sum(axis=2)
    return np.asarray(np.exp(-squared_distances / 2).sum(axis=1))
