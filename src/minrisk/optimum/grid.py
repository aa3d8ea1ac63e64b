"""Sum or integrate over a problem of few dimensions."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import special, stats

from minrisk.arrays import Floats
from minrisk.optimum.laws import Axis, MixtureLaw

_MOST_POINTS = 5_000_000
_TAIL = 1e-13
_CHUNK = 50_000
_GAUSS, _CORNER = 3**-0.5, 1 - 1e-6  # in half widths; a density may jump at the very corner
_NEGLIGIBLE = 1e-10

Grid = list[tuple[Floats, Floats]]
"""The middles and half widths of each axis's panels. A discrete value has no width."""


def grid_for(axes: list[Axis], fineness: float = 1.0) -> Grid | None:
    """All values of the discrete axes and panels on up to two others, if that is feasible."""
    smooth = sum(not axis.discrete for axis in axes)
    if smooth > 2 or not all(axis.marginals for axis in axes):
        return None
    values, count = {}, 1
    for j, axis in enumerate(axes):
        if axis.discrete:
            if (own := _values(axis)) is None or (count := count * len(own)) > _MOST_POINTS:
                return None
            values[j] = own, np.zeros(len(own))
    nodes = min((_MOST_POINTS / count) ** (1 / max(smooth, 1)), 200_000)
    if smooth and nodes < 1000:
        return None
    return [values.get(j) or _panels(axis, int(nodes * fineness)) for j, axis in enumerate(axes)]


def joint_masses(classes: MixtureLaw, grid: Grid) -> Iterator[Floats]:
    """The probability of each class and point, as [classes, some points] at a time."""
    for middles, halves in _cells(grid):
        yield _masses(classes, middles, halves, _GAUSS).reshape(len(classes.parts), -1)


def least_risk(classes: MixtureLaw, grid: Grid, amounts: Floats) -> tuple[float, float]:
    """The integral of the least risk, and the mass found.

    The integrand has a kink where the best choice changes, so only those cells are split further.
    """
    value = mass = 0.0
    signs = _signs(classes)
    for cells in _cells(grid):
        pending = [cells]
        while pending:
            middles, halves = pending.pop()
            masses = _masses(classes, middles, halves, _GAUSS)
            risks = np.tensordot(amounts.T, masses, 1)
            crossed = np.zeros(len(middles), bool)
            if len(signs) > 1:
                corners = np.tensordot(amounts.T, _masses(classes, middles, halves, _CORNER), 1)
                both = np.concatenate([risks, corners], axis=1)
                regret = (both - both.min(axis=0)).sum(axis=1).min(axis=0)
                # A cell as narrow as the floats around it has no halves.
                wide = ((halves > 1e-14 * np.abs(middles) + 1e-290) == signs.any(axis=0)).all(1)
                crossed = wide & (regret > _NEGLIGIBLE * np.ptp(amounts))
            value += float(risks[..., ~crossed].min(axis=0).sum())
            mass += float(masses[..., ~crossed].sum())
            for at in _chunks(int(crossed.sum()), _CHUNK // len(signs)):
                middle, quarter = middles[crossed][at], halves[crossed][at] / 2
                parts = np.vstack([middle + sign * quarter for sign in signs])
                pending.append((parts, np.tile(quarter, (len(signs), 1))))
    return value, mass


def _chunks(count: int, size: int) -> Iterator[Any]:
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def _cells(grid: Grid) -> Iterator[tuple[Floats, Floats]]:
    """Middles and half widths, as [some cells, axes] at a time."""
    shape = [len(middles) for middles, _ in grid]
    for numbers in _chunks(math.prod(shape), _CHUNK):
        places = np.unravel_index(numbers, shape)
        middles, halves = zip(*((m[at], h[at]) for (m, h), at in zip(grid, places)))
        yield np.column_stack(middles), np.column_stack(halves)


def _signs(classes: MixtureLaw) -> Floats:
    """[corners, axes]: the ways from a cell's middle to its corners."""
    return np.array(list(product(*((0.0,) if a.discrete else (-1.0, 1.0) for a in classes.axes))))


def _masses(classes: MixtureLaw, middles: Floats, halves: Floats, reach: float) -> Floats:
    """[classes, corners, cells]: the mass that a point toward each corner stands for."""
    signs = _signs(classes)
    x = np.vstack([middles + sign * reach * halves for sign in signs])
    densities = np.exp(np.minimum(classes.joint_logs(x), 700))
    volumes = halves[:, signs.any(axis=0)].prod(axis=1)
    return np.asarray(densities.reshape(-1, len(signs), len(middles)) * volumes)


def _values(axis: Axis) -> Floats | None:
    spans = []
    for law in axis.marginals:
        if hasattr(law, "xk"):
            spans.append(law.xk)
            continue
        # SciPy may look for a heavy tail's end by adding up every mass before it.
        low = float(law.ppf(_TAIL))
        if not any(law.sf(low + width) <= _TAIL for width in (1000, _MOST_POINTS)):
            return None
        spans.append(np.arange(low, law.isf(_TAIL) + 1))
    return np.asarray(np.unique(np.concatenate(spans)), np.float64)


def _panels(axis: Axis, count: int) -> tuple[Floats, Floats]:
    """Two Gauss points a panel. Panels follow the marginals' quantiles, and end at their edges."""
    marginals = {tuple(law.ppf([0.01, 0.3, 0.5, 0.99])): law for law in axis.marginals}.values()
    panels = max(count // (2 * len(marginals)), 20)
    cuts = np.concatenate([[*_quantiles(law, panels), *law.support()] for law in marginals])
    cuts = np.unique(cuts[np.isfinite(cuts)])
    return cuts[:-1] + np.diff(cuts) / 2, np.diff(cuts) / 2


def _quantiles(law: Any, count: int) -> Floats:
    steps = np.linspace(-1, 1, count)
    if type(law.dist)._ppf is not stats.rv_continuous._ppf:
        return np.asarray(law.ppf(special.ndtr(7.3 * np.sinh(2 * steps) / np.sinh(2))))
    # Without a formula SciPy searches for each quantile, slowly, and fails in the far tails.
    low, middle, high = law.ppf([0.3, 0.5, 0.7])
    return np.asarray(np.clip(middle + (high - low) * np.sinh(9 * steps), *law.support()))
