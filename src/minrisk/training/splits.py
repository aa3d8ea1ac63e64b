"""Which rows are learnt and which are tested, where they have groups or times."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.errors import MinriskError
from minrisk.tables.groups import luck_of
from minrisk.tables.labels import Labels
from minrisk.wording import refusal

FEWEST_GROUPS = 5
_COUNTED_GROUPS = 1000
_LATER_SHARE = 1 / 3  # of the rows: enough for several periods, and most are still learnt


@dataclass(frozen=True)
class Split:
    """The test is of the rows from `first_tested` on, and of a share of the groups.

    With both, a row that is only one of the two is neither learnt nor tested. A row's side depends
    on no other row, so the parts of a stream agree.
    """

    seed: int
    first_tested: float | None
    group_share: float | None

    @property
    def share(self) -> float:
        """About how many of the rows are tested."""
        return (self.group_share or 1.0) * (1.0 if self.first_tested is None else _LATER_SHARE)

    def sides(self, labels: Labels) -> tuple[Flags, Flags]:
        """Whether each row is learnt, and whether it is tested."""
        apart = []
        if self.first_tested is not None and labels.times is not None:
            apart.append(labels.times >= self.first_tested)
        if self.group_share and labels.groups is not None:
            apart.append(luck_of(labels.groups, self.seed) < self.group_share)
        return ~np.logical_or.reduce(apart), np.logical_and.reduce(apart)


def first_later_time(times: Floats) -> float:
    """The time from which about the last third of the rows are; never the first."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise refusal(
            "All rows have the same time, so none is later than the others. Give rows of several "
            "times, or leave {--time} out."
        )
    later = 1 - np.cumsum(counts)[:-1] / len(times)
    return float(distinct[1 + np.abs(later - _LATER_SHARE).argmin()])


def check_groups(labels: Labels, least: int = FEWEST_GROUPS, rows: str = "The rows") -> None:
    if labels.groups is not None:
        _check_count(len(np.unique(labels.groups)), least, rows)


def _check_count(count: int, least: int, rows: str) -> None:
    if count < least:
        raise refusal(
            "{rows} are of only {count} group(s), too few to tell how new groups would go. Give "
            "more groups, or choose a finer column for {--group}.",
            rows=rows,
            count=count,
        )


def luckiest_groups(labels: Labels, seed: int) -> Floats:
    """The lowest lucks of the rows' groups. Parts of a stream join theirs by `lowest_of`."""
    return lowest_of(luck_of(np.asarray([] if labels.groups is None else labels.groups), seed))


def lowest_of(*lucks: Floats) -> Floats:
    return np.unique(np.concatenate(lucks))[:_COUNTED_GROUPS]


def group_share(lowest: Floats, share: float) -> float:
    """The luck under which that share of the groups are. Of a few, chance would give too few."""
    if len(lowest) in (0, _COUNTED_GROUPS):
        return share
    _check_count(len(lowest), FEWEST_GROUPS, "The rows")
    return float(lowest[max(round(share * len(lowest)), 2)])


def check_test(truth: Labels) -> None:
    check_groups(truth, 2, "The test rows")
    if truth.compact().n_classes < 2:
        raise MinriskError(
            "The test rows hold only one class, or none. Give more rows of the others, and in "
            "more groups and at later times if those are given."
        )
