"""A coding's columns as the axes of terms, and what is laid out by their codes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.words import unused_name
from minrisk.data.tables.dates import as_dated
from minrisk.data.tables.levels import OTHER
from minrisk.models.densities.spread import Spread, Spreads, of_bins, of_levels
from minrisk.models.densities.terms import Axis, TableTerm
from minrisk.models.transforms.coding import Coding


def axes_of(coding: Coding) -> list[Axis]:
    horizons, edges = {each.column: each for each in coding.horizons}, iter(coding.edges)
    axes = [Axis(j, next(edges), horizon=horizons.get(j)) for j in coding.numbers]
    axes += [Axis(part.column, next(edges), part=part) for part in coding.parts]
    return axes + [Axis(j, None, known) for j, known in zip(coding.categories, coding.levels)]


def code_count(axis: Axis) -> int:
    return len(axis.levels if axis.edges is None else axis.edges) + 2


def _by_axis(axes: list[Axis], values: Floats) -> Iterator[tuple[Axis, Floats]]:
    return zip(axes, np.split(values, np.cumsum(list(map(code_count, axes))), axis=-1))


def coded_terms(axes: list[Axis], scores: Floats) -> Iterator[TableTerm]:
    """A table for each axis, from scores[classes, all codes]."""
    for axis, own in _by_axis(axes, scores):
        yield TableTerm((axis,), np.arange(own.shape[1])[:, None], own)


def coded_spreads(axes: list[Axis], counts: Floats) -> Spreads:
    return [_spread(axis, own) for axis, own in _by_axis(axes, counts)]


def _spread(axis: Axis, counts: Floats) -> Spread:
    if axis.edges is None:
        return of_levels(axis.column, (*axis.levels, unused_name(OTHER, axis.levels)), counts)
    spread = of_bins(axis.column, axis.edges, counts, axis.part)
    if not (horizon := axis.horizon):
        return spread
    if horizon.stand_in is not None and min(axis.edges, default=0) < horizon.stand_in + 1:
        counts = np.r_[counts[:2].sum(), 0, counts[2:]]  # the first bin is the gaps'
    points = as_dated(np.minimum(np.asarray(spread.points), horizon.last))
    return replace(spread, points=points, weights=counts)
