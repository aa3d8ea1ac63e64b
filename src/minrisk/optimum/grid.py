"""Sum or integrate over a problem of few dimensions."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from minrisk.arrays import Floats
from minrisk.optimum.laws import Axis, Mixture

_MOST_POINTS = 5_000_000
_TAIL = 1e-13
_CHUNK = 200_000

Grid = list[tuple[Floats, Floats]]
"""The nodes and weights of each axis."""


def grid_for(axes: list[Axis], fineness: float = 1.0) -> Grid | None:
    """All values of the discrete axes and quadrature on up to two others, if that is feasible."""
    smooth = sum(not axis.discrete for axis in axes)
    if smooth > 2 or not all(axis.marginals for axis in axes):
        return None
    spans = {j: _span(axis) for j, axis in enumerate(axes) if axis.discrete}
    values = math.prod(float(np.ptp(list(span))) + 1 for span in spans.values())
    nodes = min((_MOST_POINTS / values) ** (1 / max(smooth, 1)), 200_000)
    if not nodes >= (1000 if smooth else 1):
        return None
    return [
        _values(spans[j]) if axis.discrete else _quadrature(axis, int(nodes * fineness))
        for j, axis in enumerate(axes)
    ]


def joint_masses(classes: Mixture, grid: Grid) -> Iterator[Floats]:
    """The probability of each class and point, as [classes, some points] at a time."""
    shape = [len(nodes) for nodes, _ in grid]
    for start in range(0, math.prod(shape), _CHUNK):
        places = np.unravel_index(np.arange(start, min(start + _CHUNK, math.prod(shape))), shape)
        x = np.column_stack([nodes[at] for (nodes, _), at in zip(grid, places)])
        volume = math.prod(weights[at] for (_, weights), at in zip(grid, places))
        yield np.exp(np.minimum(classes.joint_logs(x), 700)) * volume


def _span(axis: Axis) -> set[tuple[float, float]]:
    return {(float(law.ppf(_TAIL)), float(law.isf(_TAIL))) for law in axis.marginals}


def _values(span: set[tuple[float, float]]) -> tuple[Floats, Floats]:
    values = np.unique(np.concatenate([np.arange(low, high + 1) for low, high in span]))
    return values, np.ones(len(values))


def _quadrature(axis: Axis, count: int) -> tuple[Floats, Floats]:
    """Two Gauss points a panel. Panels follow the marginals' quantiles, and end at their edges."""
    marginals = {tuple(law.ppf([0.01, 0.3, 0.5, 0.99])): law for law in axis.marginals}.values()
    panels = max(count // (2 * len(marginals)), 20)
    levels = special.ndtr(7.3 * np.sinh(np.linspace(-2, 2, panels)) / np.sinh(2))
    cuts = np.concatenate([[*law.ppf(levels), *law.support()] for law in marginals])
    cuts = np.unique(cuts[np.isfinite(cuts)])
    half, middle = np.diff(cuts) / 2, cuts[:-1] + np.diff(cuts) / 2
    return np.concatenate([middle - half / 3**0.5, middle + half / 3**0.5]), np.tile(half, 2)
