"""The terms of column groups: class counts in the cells that the columns' bins form together.

A column group is a smaller one, its parent, and one more column. Its counts are shrunk toward the
parent's. So its evidence is a chain, log p(x1 | c) + log p(x2 | x1, c) + ..., with a link for each
column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, offsets_of
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.kernels.column_groups import follow_groups
from minrisk.models.terms import Axis, TableTerm

# The parent of a column group that has a single column.
NO_PARENT = -1
# The model file's format allows a column this many bins in a column group.
_MAX_BINS = 20


class ColumnGroup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A parent column group and one more column in coarse bins.

    Attributes:
        parent: The parent's position among the column groups, or `NO_PARENT`.
        column: The column's position in the coding.
        bin_of_code: The coarse bin of each of the column's codes.
        cells: The key, parent's cell * bins + bin, of each cell that the sample had. They are
            numbered from 1. Any other combination is cell 0, which ends the chain and adds nothing.
        weight: The weight of the whole chain that ends here.
    """

    parent: int
    column: int
    bin_of_code: tuple[int, ...]
    cells: tuple[int, ...]
    weight: float

    @property
    def bins(self) -> int:
        """Return the number of coarse bins."""
        return max(self.bin_of_code) + 1


def check_groups(groups: Sequence[ColumnGroup], sizes: list[int]) -> None:
    """Raise a ValueError unless the column groups fit columns with these numbers of codes.

    The kernels check no bounds, so this guards them against a damaged model file.
    """
    for number, group in enumerate(groups):
        if not (NO_PARENT <= group.parent < number and 0 <= group.column < len(sizes)):
            raise ValueError("a group refers to nothing")
        if (
            len(group.bin_of_code) != sizes[group.column]
            or min(group.bin_of_code) < 0
            or group.bins > _MAX_BINS
        ):
            raise ValueError("a group's bins do not fit its column")
        n_keys = _key_count(groups, group)
        if not group.cells or min(group.cells) < group.bins or max(group.cells) >= n_keys:
            raise ValueError("a group's cells do not fit its parent")


def _key_count(groups: Sequence[ColumnGroup], group: ColumnGroup) -> int:
    """Return the number of pairs of a parent's cell, with its cell 0, and one of the bins."""
    parent_cells = 1 if group.parent == NO_PARENT else len(groups[group.parent].cells)
    return (parent_cells + 1) * group.bins


@dataclass(frozen=True, eq=False)
class GroupIndex:
    """The column groups as the flat arrays that the kernel follows.

    Attributes:
        groups: The column groups, each after its parent.
        links: Each one's parent, column, start in `binnings`, bins, and start in `cells`.
        binnings: Their bins of each code, end to end.
        cells: Their cell of each key, end to end.
        offsets: Where each one's cells start in a table of counts, [groups + 1].
    """

    groups: Sequence[ColumnGroup]
    links: Integers
    binnings: Integers
    cells: Integers
    offsets: Integers

    @classmethod
    def of(cls, groups: Sequence[ColumnGroup]) -> "GroupIndex":
        """Return the index of these column groups."""
        first_bins = offsets_of([len(group.bin_of_code) for group in groups])
        starts = offsets_of([_key_count(groups, group) for group in groups])
        cells = np.zeros(starts[-1], np.int32)
        links = np.zeros((len(groups), 5), np.int64)
        for link, group, first_bin, start in zip(links, groups, first_bins, starts):
            link[:] = group.parent, group.column, first_bin, group.bins, start
            cells[start + np.array(group.cells)] = np.arange(1, len(group.cells) + 1)
        binnings = np.array([bin_ for group in groups for bin_ in group.bin_of_code], np.int32)
        offsets = offsets_of([len(group.cells) + 1 for group in groups])
        return cls(groups=groups, links=links, binnings=binnings, cells=cells, offsets=offsets)

    def follow(self, codes: Integers) -> Integers:
        """Return the cells [groups, rows] of the rows with codes[columns, rows]."""
        return follow_groups(codes, self.links, self.binnings, self.cells)

    def evidence(self, counts: Floats, totals: Floats, unit: float, tuning: Tuning) -> Floats:
        """Return what each cell adds to its parent's evidence, for counts[classes, cells].

        That is multiplied by the weight of all chains through the cell. The prior comes from
        totals[classes], and the result has the shape of the counts.
        """
        chain_weights = [group.weight for group in self.groups]
        for number, group in reversed(list(enumerate(self.groups))):
            if group.parent != NO_PARENT:
                chain_weights[group.parent] += chain_weights[number]

        evidence = np.zeros_like(counts)
        posteriors = {NO_PARENT: tuning.class_shares(totals)}
        for number, group in enumerate(self.groups):
            cells = self._known_cells(number)
            parent_cells = np.array(group.cells) // group.bins
            parent = posteriors[group.parent][:, parent_cells - 1]
            posterior = tuning.smoothed_posterior(counts[:, cells], parent, tuning.strength * unit)
            evidence[:, cells] = chain_weights[number] * np.log(posterior / parent)
            posteriors[number] = posterior
        return evidence

    def terms(self, axes: Sequence[Axis], evidence: Floats) -> Iterator[TableTerm]:
        """Yield each column group's evidence[classes, cells] as a table over its whole chain."""
        chain_axes: dict[int, tuple[Axis, ...]] = {NO_PARENT: ()}
        chain_bins = {NO_PARENT: np.zeros((1, 0), np.int64)}
        for number, group in enumerate(self.groups):
            axis = replace(axes[group.column], slots=np.array(group.bin_of_code))
            parent_cells, bins = np.divmod(group.cells, group.bins)
            parent_bins = chain_bins[group.parent][parent_cells - 1]
            chain_axes[number] = (*chain_axes[group.parent], axis)
            chain_bins[number] = np.column_stack([parent_bins, bins])
            scores = evidence[:, self._known_cells(number)]
            yield TableTerm(axes=chain_axes[number], cells=chain_bins[number], scores=scores)

    def _known_cells(self, number: int) -> slice:
        """Return where a column group's cells, without its cell 0, are in a table of counts."""
        return slice(self.offsets[number] + 1, self.offsets[number + 1])
