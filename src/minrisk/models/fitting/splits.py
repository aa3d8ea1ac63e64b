"""Which rows are learnt and which are tested, where they have groups or times."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats
from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.tables.groups import uniform_draws
from minrisk.data.tables.labels import Labels

FEWEST_GROUPS = 5
COUNTED_GROUPS = 1000
LATER_SHARE = 1 / 3  # of the rows: enough for several periods, and most are still learnt
_LATER_SHARES = 0.1, 0.15, 0.2, 0.25  # that are tried first where the rows drift
_FEWEST_LATEST_ROWS = 300
_FEWEST_LATEST_OF_OTHERS = 100  # rows that are not of the commonest class


@dataclass(frozen=True)
class Holdout:
    """How test rows are held out. The labels carry the groups and the times.

    Attributes:
        keep_apart: Whether the test rows stay out of the final model too, as for a promise.
        later_share: For a test by time, about how many of the rows are tested.
        new_groups: Whether a test by time is also of groups that were not learnt.
        horizon: How long a label takes to be known.
    """

    seed: int = 0
    keep_apart: bool = False
    later_share: float | None = None
    new_groups: bool = True
    horizon: LabelHorizon | None = None


@dataclass(frozen=True)
class Split:
    """The test is of the rows from `first_tested` on, and of a share of the groups.

    With both, a row that is only one of the two is neither learnt nor tested. Nor is a row whose
    label is still unknown at `first_tested`, or that has no time. A row's side depends on no other
    row, so the parts of a stream agree.
    """

    seed: int
    first_tested: float | None
    group_share: float | None
    horizon: LabelHorizon | None = None
    later_share: float = LATER_SHARE

    @classmethod
    def of(cls, holdout: Holdout, times: Floats | None, group_share: float | None) -> "Split":
        """Return the split for rows whose times are like these."""
        if times is None or holdout.later_share is None:
            return cls(holdout.seed, None, group_share)
        first_tested = first_later_time(times, holdout.horizon, holdout.later_share)
        return cls(holdout.seed, first_tested, group_share, holdout.horizon, holdout.later_share)

    @property
    def share(self) -> float:
        """About how many of the rows are tested."""
        return (self.group_share or 1.0) * (1.0 if self.first_tested is None else self.later_share)

    def sides(self, labels: Labels) -> tuple[Flags, Flags]:
        """Whether each row is learnt, and whether it is tested."""
        learnt, tested = np.ones((2, len(labels.codes)), bool)
        if self.first_tested is not None and labels.times is not None:
            tested &= labels.times >= self.first_tested
            learnt &= are_known_by(labels.times, self.first_tested, self.horizon)
        if self.group_share and labels.groups is not None:
            is_drawn = uniform_draws(labels.groups, self.seed) < self.group_share
            tested &= is_drawn
            learnt &= ~is_drawn
        return learnt, tested


def are_known_by(times: Floats, moment: float, horizon: LabelHorizon | None) -> Flags:
    """Return whether each row is earlier than the moment, and its label is known by then."""
    last = horizon.before(np.array([moment]))[0] if horizon else moment
    return (times < moment) & (times <= last)


def first_later_time(
    times: Floats, horizon: LabelHorizon | None = None, share: float = LATER_SHARE
) -> float:
    """Return the time from which rows are tested, so that they are that share of the used ones."""
    times = times[np.isfinite(times)]
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise refusal(
            "All rows have the same time, so none is later than the others. Give rows of several "
            "times, or leave {--time} out."
        )
    starts, earlier = distinct[1:], np.cumsum(counts)[:-1]
    tested = len(times) - earlier
    learnt = earlier
    if horizon:
        known = np.searchsorted(np.sort(times), horizon.before(starts), "right")
        learnt = np.minimum(earlier, known)
        if not learnt.any():
            raise refusal(
                "With a {--horizon} of {horizon}, no row's label is known before the last rows, so "
                "nothing can be tested. Give rows of a longer time.",
                horizon=horizon.text,
            )
    imbalance = np.abs(tested / (tested + learnt) - share)
    return float(starts[np.where(learnt > 0, imbalance, np.inf).argmin()])


def latest_share(labels: Labels, rows: int) -> float:
    """Return the least share of so many rows that makes a sound test. `labels` is a sample.

    Where the rows drift, the latest ones are most like those to come.
    """
    assert labels.times is not None
    known = np.flatnonzero(np.isfinite(labels.times))
    latest_first = labels.codes[known[np.argsort(-labels.times[known], kind="stable")]]
    for share in _LATER_SHARES:
        sampled = np.bincount(latest_first[: int(share * len(known))], minlength=2)
        counts = np.sort(sampled) * rows / len(labels.codes)
        if counts.sum() >= _FEWEST_LATEST_ROWS and counts[:-1].sum() >= _FEWEST_LATEST_OF_OTHERS:
            return share
    return LATER_SHARE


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
    return lowest_of(
        uniform_draws(np.asarray([] if labels.groups is None else labels.groups), seed)
    )


def lowest_of(*lucks: Floats) -> Floats:
    return np.unique(np.concatenate(lucks))[:COUNTED_GROUPS]


def group_share(lowest: Floats, share: float) -> float:
    """The luck under which that share of the groups are. Of a few, chance would give too few."""
    if len(lowest) in (0, COUNTED_GROUPS):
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
