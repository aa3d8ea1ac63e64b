"""Sum or integrate over a problem of few dimensions.

A discrete dimension is enumerated. A continuous one is cut into panels, each of which is
integrated by the two-point Gauss-Legendre rule. A *cell* is one value or panel of each dimension.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special, stats

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.evaluation.optimum.distributions import Dimension, Mixture

# The size of a grid is bounded, so that an integral takes seconds.
_MOST_POINTS = 5_000_000
_MOST_CONTINUOUS_DIMENSIONS = 2
# The points of one continuous dimension. With fewer, an integral would not be exact.
_FEWEST_NODES = 1000
_MOST_NODES = 200_000
# The panels that follow each marginal distribution, however many marginals there are.
_FEWEST_PANELS = 20
# The probability that is left out in each tail, and its distance in standard deviations.
_TAIL_MASS = 1e-13
_TAIL_DEVIATIONS = 7.3
# The cells that are held in memory at a time.
_CHUNK_CELLS = 50_000
# Where a cell is evaluated, in half widths from its middle. A density may jump at the very corner.
_GAUSS_POINT = 3**-0.5
_NEAR_CORNER = 1 - 1e-6
# A cell is split while one choice for all of it loses this share of the range of the costs.
_NEGLIGIBLE_REGRET = 1e-10
# The exponential of a larger number would be close to overflow.
_HIGHEST_LOG_DENSITY = 700


class Cells(NamedTuple):
    """Intervals or boxes, by their middles and half widths. A discrete value has no width."""

    middles: Floats
    half_widths: Floats


Grid: TypeAlias = list[Cells]
"""The values or panels of each dimension."""


def grid_for(dimensions: list[Dimension], fineness: float = 1.0) -> Grid | None:
    """Return a grid over the dimensions, or None if it would be too large.

    `fineness` is the share of the most nodes that each continuous dimension gets.
    """
    n_continuous = sum(not dimension.discrete for dimension in dimensions)
    has_marginals = all(dimension.marginals for dimension in dimensions)
    if n_continuous > _MOST_CONTINUOUS_DIMENSIONS or not has_marginals:
        return None
    enumerated = {}
    combinations = 1
    for column, dimension in enumerate(dimensions):
        if not dimension.discrete:
            continue
        values = _support(dimension)
        if values is None:
            return None
        combinations *= len(values)
        if combinations > _MOST_POINTS:
            return None
        enumerated[column] = Cells(values, half_widths=np.zeros(len(values)))
    nodes = min((_MOST_POINTS / combinations) ** (1 / max(n_continuous, 1)), _MOST_NODES)
    if n_continuous and nodes < _FEWEST_NODES:
        return None
    return [
        enumerated[column] if dimension.discrete else _panels(dimension, int(nodes * fineness))
        for column, dimension in enumerate(dimensions)
    ]


def joint_masses(classes: Mixture, grid: Grid) -> Floats:
    """Return the joint probability of each class and point of the grid, [classes, points]."""
    chunks = (_masses(classes, cells, _GAUSS_POINT) for cells in _cells_of(grid))
    return np.hstack([chunk.reshape(len(classes.components), -1) for chunk in chunks])


def integrate_least_risk(classes: Mixture, grid: Grid, costs: Floats) -> tuple[float, float]:
    """Return the integral of the least risk under costs[classes, choices], and the mass found.

    The integrand has a kink where the best choice changes, so only those cells are split further.
    """
    integral = total_mass = 0.0
    directions = _corner_directions(classes)
    for chunk in _cells_of(grid):
        pending = [chunk]
        while pending:
            cells = pending.pop()
            masses = _masses(classes, cells, _GAUSS_POINT)
            risks = np.tensordot(costs.T, masses, 1)
            has_kink = _has_kink(classes, cells, risks, costs)
            integral += float(risks[..., ~has_kink].min(axis=0).sum())
            total_mass += float(masses[..., ~has_kink].sum())
            pending += _split(cells, has_kink, directions)
    return integral, total_mass


def _has_kink(classes: Mixture, cells: Cells, risks: Floats, costs: Floats) -> Flags:
    """Return whether the best choice changes within each cell, and the cell can still be split.

    `risks` is [choices, corners, cells], at the Gauss points.
    """
    is_continuous = np.array([not dimension.discrete for dimension in classes.dimensions])
    if not is_continuous.any():
        return np.zeros(len(cells.middles), bool)
    corner_risks = np.tensordot(costs.T, _masses(classes, cells, _NEAR_CORNER), 1)
    probed = np.concatenate([risks, corner_risks], axis=1)
    regret = (probed - probed.min(axis=0)).sum(axis=1).min(axis=0)
    # A cell as narrow as the spacing of the floats around it has no halves.
    is_wide = cells.half_widths > 1e-14 * np.abs(cells.middles) + 1e-290
    can_split = (is_wide == is_continuous).all(axis=1)
    return np.asarray(can_split & (regret > _NEGLIGIBLE_REGRET * np.ptp(costs)))


def _split(cells: Cells, chosen: Flags, directions: Floats) -> Iterator[Cells]:
    """Halve the chosen cells in each continuous dimension, and yield the parts in chunks."""
    middles = cells.middles[chosen]
    quarter_widths = cells.half_widths[chosen] / 2
    for rows in _chunks(len(middles), _CHUNK_CELLS // len(directions)):
        parts = [middles[rows] + direction * quarter_widths[rows] for direction in directions]
        yield Cells(np.vstack(parts), np.tile(quarter_widths[rows], (len(directions), 1)))


def _chunks(count: int, size: int) -> Iterator[Integers]:
    """Yield the numbers from 0 to under `count`, in runs of at most `size`."""
    for start in range(0, count, size):
        yield np.arange(start, min(start + size, count))


def _cells_of(grid: Grid) -> Iterator[Cells]:
    """Yield all cells of the grid, in chunks of [cells, dimensions]."""
    shape = [len(side.middles) for side in grid]
    for numbers in _chunks(math.prod(shape), _CHUNK_CELLS):
        indices = np.unravel_index(numbers, shape)
        middles = [side.middles[index] for side, index in zip(grid, indices)]
        half_widths = [side.half_widths[index] for side, index in zip(grid, indices)]
        yield Cells(np.column_stack(middles), np.column_stack(half_widths))


def _corner_directions(classes: Mixture) -> Floats:
    """Return the signs that lead from a cell's middle to its corners, [corners, dimensions]."""
    signs = [(0.0,) if dimension.discrete else (-1.0, 1.0) for dimension in classes.dimensions]
    return np.array(list(product(*signs)))


def _masses(classes: Mixture, cells: Cells, offset: float) -> Floats:
    """Return the mass that a point toward each corner stands for, [classes, corners, cells].

    The points lie `offset` half widths from the middle.
    """
    directions = _corner_directions(classes)
    points = [cells.middles + direction * offset * cells.half_widths for direction in directions]
    logs = classes.joint_log_densities(np.vstack(points))
    densities = np.exp(np.minimum(logs, _HIGHEST_LOG_DENSITY))
    volumes = cells.half_widths[:, directions.any(axis=0)].prod(axis=1)
    return np.asarray(densities.reshape(-1, len(directions), len(cells.middles)) * volumes)


def _support(dimension: Dimension) -> Floats | None:
    """Return the values of a discrete dimension, or None if a tail is too heavy to list."""
    supports = []
    for marginal in dimension.marginals:
        if hasattr(marginal, "xk"):
            supports.append(marginal.xk)
            continue
        # SciPy may look for a heavy tail's end by adding up every mass before it.
        low = float(marginal.ppf(_TAIL_MASS))
        if not any(marginal.sf(low + width) <= _TAIL_MASS for width in (1000, _MOST_POINTS)):
            return None
        supports.append(np.arange(low, marginal.isf(_TAIL_MASS) + 1))
    return np.asarray(np.unique(np.concatenate(supports)), np.float64)


def _panels(dimension: Dimension, nodes: int) -> Cells:
    """Return panels that follow the marginals' quantiles, and end where their supports do."""
    distinct = {tuple(each.ppf([0.01, 0.3, 0.5, 0.99])): each for each in dimension.marginals}
    count = max(nodes // (2 * len(distinct)), _FEWEST_PANELS)
    edges = np.concatenate(
        [[*_panel_edges(marginal, count), *marginal.support()] for marginal in distinct.values()]
    )
    edges = np.unique(edges[np.isfinite(edges)])
    half_widths = np.diff(edges) / 2
    return Cells(edges[:-1] + half_widths, half_widths)


def _panel_edges(marginal: Any, count: int) -> Floats:
    """Return points that lie close together in the bulk, and reach far into both tails."""
    steps = np.linspace(-1, 1, count)
    # `_ppf` is the documented method that a SciPy family overrides with its formula.
    if type(marginal.dist)._ppf is not stats.rv_continuous._ppf:
        z = _TAIL_DEVIATIONS * np.sinh(2 * steps) / np.sinh(2)
        return np.asarray(marginal.ppf(special.ndtr(z)))
    # Without a formula SciPy searches for each quantile, slowly, and fails in the far tails.
    low, median, high = marginal.ppf([0.3, 0.5, 0.7])
    return np.asarray(np.clip(median + (high - low) * np.sinh(9 * steps), *marginal.support()))
