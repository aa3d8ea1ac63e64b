"""Groups of dependent columns: class counts in the cells that their bins form together.

A group is a smaller group and one more column, and its counts are shrunk toward that group's. So
its evidence is a chain, log p(x1 | c) + log p(x2 | x1, c) + ..., with a link for each column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, offsets_of
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.kernels.column_groups import follow_groups
from minrisk.models.terms import Axis, TableTerm

NO_PARENT = -1
MOST_BINS = 20


class ColumnGroup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `parent` group and one more column, in the coarse bins of `bin_of_code`.

    `cells` lists parent's cell * bins + bin for the cells that the sample had; they are numbered
    from 1. Any other combination is cell 0, where the chain ends and adds no more evidence.
    """

    parent: int
    column: int
    bin_of_code: tuple[int, ...]
    cells: tuple[int, ...]
    weight: float

    @property
    def bins(self) -> int:
        return max(self.bin_of_code) + 1


def check_groups(groups: Sequence[ColumnGroup], sizes: list[int]) -> None:
    """Guard the kernels against a damaged model file."""
    for number, group in enumerate(groups):
        if not (NO_PARENT <= group.parent < number and 0 <= group.column < len(sizes)):
            raise ValueError("a group refers to nothing")
        if (
            len(group.bin_of_code) != sizes[group.column]
            or min(group.bin_of_code) < 0
            or group.bins > MOST_BINS
        ):
            raise ValueError("a group's bins do not fit its column")
        room = _parent_cells(groups, group) * group.bins
        if not group.cells or min(group.cells) < group.bins or max(group.cells) >= room:
            raise ValueError("a group's cells do not fit its parent")


def _parent_cells(groups: Sequence[ColumnGroup], group: ColumnGroup) -> int:
    return 2 if group.parent == NO_PARENT else len(groups[group.parent].cells) + 1


@dataclass(frozen=True, eq=False)
class GroupIndex:
    """The groups as the flat arrays that the kernel follows."""

    groups: Sequence[ColumnGroup]
    links: Integers
    binnings: Integers
    cells: Integers
    offsets: Integers

    @classmethod
    def of(cls, groups: Sequence[ColumnGroup]) -> "GroupIndex":
        first_bins = offsets_of([len(group.bin_of_code) for group in groups])
        starts = offsets_of([_parent_cells(groups, group) * group.bins for group in groups])
        cells = np.zeros(starts[-1], np.int32)
        links = np.zeros((len(groups), 5), np.int64)
        for link, group, first_bin, start in zip(links, groups, first_bins, starts):
            link[:] = group.parent, group.column, first_bin, group.bins, start
            cells[start + np.array(group.cells)] = np.arange(1, len(group.cells) + 1)
        binnings = np.array([bin_ for group in groups for bin_ in group.bin_of_code], np.int32)
        offsets = offsets_of([len(group.cells) + 1 for group in groups])
        return cls(groups, links, binnings, cells, offsets)

    def follow(self, codes: Integers) -> Integers:
        return follow_groups(codes, self.links, self.binnings, self.cells)

    def evidence(self, counts: Floats, totals: Floats, unit: float, tuning: Tuning) -> Floats:
        """What each cell adds to its parent's, times the weight of all chains through it."""
        through = [group.weight for group in self.groups]
        for number, group in reversed(list(enumerate(self.groups))):
            if group.parent != NO_PARENT:
                through[group.parent] += through[number]
        table = np.zeros_like(counts)
        posteriors = {NO_PARENT: tuning.class_shares(totals)}
        for number, group in enumerate(self.groups):
            own = slice(self.offsets[number] + 1, self.offsets[number + 1])
            above = posteriors[group.parent][:, np.array(group.cells) // group.bins - 1]
            posteriors[number] = tuning.smoothed_posterior(
                counts[:, own], above, tuning.strength * unit
            )
            table[:, own] = through[number] * np.log(posteriors[number] / above)
        return table

    def terms(self, axes: Sequence[Axis], evidence: Floats) -> Iterator[TableTerm]:
        """Each group as a table over all the columns of its chain."""
        chains: dict[int, tuple[tuple[Axis, ...], Integers]] = {}
        for number, group in enumerate(self.groups):
            earlier, cells = chains.get(group.parent, ((), np.zeros((1, 0), np.int64)))
            above, bins = np.divmod(group.cells, group.bins)
            last = replace(axes[group.column], slots=np.array(group.bin_of_code))
            chains[number] = (*earlier, last), np.column_stack([cells[above - 1], bins])
            start, stop = self.offsets[number : number + 2]
            yield TableTerm(*chains[number], evidence[:, start + 1 : stop])
