"""Give the default model's numbers round cuts, and merge each bin of one or two rows.

This follows the learning, so that it moves a few rows and changes none of the model's choices.
"""

from collections.abc import Collection, Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from minrisk.base.arrays import Floats, Integers
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.sample import Sample
from minrisk.models.default.group_terms import ColumnGroup
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.default.tree_terms import Corrections
from minrisk.models.kernels.regression_trees import CODES
from minrisk.models.transforms.bins import Edges
from minrisk.models.transforms.blurring import LEAST_DAYS, Blurred, rounded_outward
from minrisk.models.transforms.calendar import Horizon
from minrisk.models.transforms.coding import measures

T = TypeVar("T")


def with_blurred_bins(factor: Tabular, sample: Sample, few_valued: Collection[int]) -> Tabular:
    """Return the same terms on bins that give away no single row's number."""
    coding, holders = factor.coding, sample.holders
    if not coding.numbers:
        return factor
    x = measures(sample.table, coding.numbers, coding.parts, coding.horizons)
    edges, singles = list(coding.edges), list(factor.singles)
    old_codes = [np.arange(size) for size in coding.sizes]  # for each new code
    for k, single in enumerate(factor.singles):
        if edges[k] == (0.0,):  # a flag
            continue
        blurred = Blurred.of(edges[k], x[:, k], holders, depths=single.depths)
        edges[k], old_codes[k] = blurred.edges, np.append(0, 1 + blurred.old_bins)
        singles[k] = replace(single, depths=_taken(single.depths, blurred.old_edges))
    horizons = list(coding.horizons)
    for number, horizon in enumerate(horizons):
        if horizon.column not in few_valued:
            k, days = (
                coding.numbers.index(horizon.column),
                numbers_of(sample.table, (horizon.column,)),
            )
            horizons[number], edges[k] = _blurred_dates(horizon, edges[k], days[~np.isnan(days)])
    return replace(
        factor,
        coding=replace(coding, edges=tuple(edges), horizons=tuple(horizons)),
        singles=tuple(singles),
        groups=tuple(_recoded_group(each, old_codes[each.column]) for each in factor.groups),
        features=tuple(
            replace(each, values=_taken(each.values, old_codes[each.column]))
            for each in factor.features
        ),
        trends=tuple(
            replace(each, scores=_taken(each.scores, old_codes[each.column]))
            for each in factor.trends
        ),
        corrections=_recoded_corrections(factor.corrections, old_codes),
    )


def _taken(values: Sequence[T], positions: Integers) -> tuple[T, ...]:
    return tuple(values[k] for k in positions.tolist())


def _blurred_dates(horizon: Horizon, edges: Edges, days: Floats) -> tuple[Horizon, Edges]:
    """Move both ends outward. A cut between the gaps and the days moves with the gaps' stand-in."""
    earliest = float(days.min(initial=horizon.last))
    if earliest == horizon.last:
        return horizon, edges
    first, last = rounded_outward(earliest, horizon.last, 0.0 if (days % 1).any() else LEAST_DAYS)
    if horizon.stand_in is None:
        return replace(horizon, last=last), edges
    if edges and edges[0] < earliest:
        edges = (first - 0.5, *edges[1:])
    return replace(horizon, last=last, stand_in=first - 1), edges


def _recoded_group(group: ColumnGroup, old_codes: Integers) -> ColumnGroup:
    """The last code keeps its bin, as the group's cells are numbered by the count of bins."""
    bin_of_code = _taken(group.bin_of_code, old_codes)
    if max(bin_of_code) + 1 < group.bins:
        bin_of_code = (*bin_of_code[:-1], group.bins - 1)
    return replace(group, bin_of_code=bin_of_code)


def _recoded_corrections(corrections: Corrections, old_codes: Sequence[Integers]) -> Corrections:
    sources = np.tile(np.arange(CODES), (len(old_codes), 1))
    for own, codes in zip(sources, old_codes):
        own[: len(codes)] = codes
    trees = []
    for tree in corrections.trees:
        asked = np.frombuffer(tree.columns, "<i4")
        bits = np.unpackbits(np.frombuffer(tree.masks, np.uint8), bitorder="little")
        goes_right = np.take_along_axis(bits.reshape(-1, CODES), sources[asked[asked >= 0]], axis=1)
        trees.append(replace(tree, masks=np.packbits(goes_right, bitorder="little").tobytes()))
    silent = tuple(
        (column, int(code))
        for column, old in corrections.silent
        for code in np.flatnonzero(old_codes[column] == old)
    )
    return replace(corrections, trees=tuple(trees), silent=silent)
