"""Decide which rows are learnt and which are tested, by their classes, groups and times."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio
from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.tables.groups import stratified_folds, uniform_draws
from minrisk.data.tables.labels import Labels

# With fewer groups than this, a test cannot tell how new groups would go.
FEWEST_GROUPS = 5
# With fewer groups than this, one fold has too few of them, and folds are balanced with care.
MANY_GROUPS = 2000
# Up to this many groups are counted exactly. Of more, a random share is close enough to its aim.
COUNTED_GROUPS = 1000
# A test by time takes this share of the rows: enough for several periods, while most are learnt.
LATER_SHARE = 1 / 3
# Where the rows drift, the least of these shares is tested that has this many rows in all, and this
# many outside the commonest class.
_LATEST_SHARES = 0.1, 0.15, 0.2, 0.25
_FEWEST_LATEST_ROWS = 300
_FEWEST_LATEST_MINORITY_ROWS = 100


@dataclass(frozen=True)
class Holdout:
    """How test rows are to be held out. The labels carry the groups and the times.

    Attributes:
        seed: The seed of every random draw.
        never_learn_test_rows: Whether even the final model leaves them out, as for a promise.
        later_share: For a test by time, about what share of the rows is tested.
        first_tested: The time from which rows are tested, if that is settled already.
        new_groups: Whether a test by time is also of groups that were not learnt.
        horizon: How long a label takes to be known.
    """

    seed: int = 0
    never_learn_test_rows: bool = False
    later_share: float | None = None
    first_tested: float | None = None
    new_groups: bool = True
    horizon: LabelHorizon | None = None


@dataclass(frozen=True)
class SplitRule:
    """Tests the rows from the time `first_tested` on, and those of a random share of the groups.

    With both, a row that is only one of the two is neither learnt nor tested. Nor is a row whose
    label is still unknown at `first_tested`, or that has no time. A row's side depends on no other
    row, so the parts of a stream agree.
    """

    holdout: Holdout
    first_tested: float | None
    group_share: float | None

    @classmethod
    def of(cls, holdout: Holdout, times: Floats | None, group_share: float | None) -> "SplitRule":
        """Return the rule for rows whose times are like these."""
        first_tested = holdout.first_tested
        if first_tested is None and times is not None and holdout.later_share is not None:
            first_tested = first_later_time(times, holdout.horizon, holdout.later_share)
        return cls(holdout, first_tested, group_share)

    @property
    def tested_share(self) -> float:
        """Return about what share of the rows is tested."""
        return (self.group_share or 1.0) * (self.holdout.later_share or 1.0)

    def sides(self, labels: Labels) -> tuple[Flags, Flags]:
        """Return whether each row is learnt, and whether it is tested."""
        is_learnt = np.ones(len(labels.codes), bool)
        is_tested = np.ones(len(labels.codes), bool)
        if self.first_tested is not None and labels.times is not None:
            is_tested &= labels.times >= self.first_tested
            is_learnt &= are_known_by(labels.times, self.first_tested, self.holdout.horizon)
        if self.group_share and labels.groups is not None:
            is_drawn = uniform_draws(labels.groups, self.holdout.seed) < self.group_share
            is_tested &= is_drawn
            is_learnt &= ~is_drawn
        return is_learnt, is_tested


def has_few_groups(labels: Labels) -> bool:
    """Return whether the rows have groups, and too few for one fold to be a sound test."""
    return labels.groups is not None and len(np.unique(labels.groups)) < MANY_GROUPS


def assign_folds(labels: Labels, count: int, seed: int) -> Integers:
    """Return each row's fold. The folds have about the same number of rows of each class."""
    random = np.random.default_rng(seed)
    if has_few_groups(labels):
        return _balanced_folds(labels, count, random)
    return stratified_folds(labels, count, random.permutation(len(labels.codes)))


def _balanced_folds(labels: Labels, count: int, random: np.random.Generator) -> Integers:
    """Give each group, the largest first, to the fold that has the fewest rows of its classes.

    If the folds differed in their class mix, each would be scored by a model whose mix differs the
    other way, and the pooled figures would be too poor.
    """
    assert labels.groups is not None
    group_of_row = np.unique(labels.groups, return_inverse=True)[1]
    weights = np.zeros((group_of_row.max() + 1, labels.n_classes))
    np.add.at(weights, (group_of_row, labels.codes), labels.weights)
    group_shares = ratio(weights, weights.sum(axis=0))
    shuffled = random.permutation(len(group_shares))
    largest_first = shuffled[np.argsort(-group_shares[shuffled].max(axis=1), kind="stable")]
    fold_of_group = np.empty(len(group_shares), np.int64)
    fold_shares = np.zeros((count, labels.n_classes))
    for group in largest_first:
        # Among folds that have as few of its classes, the emptiest takes the group.
        fold = np.lexsort((fold_shares.sum(axis=1), fold_shares @ group_shares[group]))[0]
        fold_of_group[group] = fold
        fold_shares[fold] += group_shares[group]
    return fold_of_group[group_of_row]


def lowest_group_draws(labels: Labels, seed: int) -> Floats:
    """Return the lowest of the groups' uniform draws, in order. Each group has one."""
    if labels.groups is None:
        return np.zeros(0)
    return merge_lowest_draws(uniform_draws(labels.groups, seed))


def merge_lowest_draws(*draws: Floats) -> Floats:
    """Return the lowest distinct draws of several parts, in order."""
    return np.unique(np.concatenate(draws))[:COUNTED_GROUPS]


def group_share(lowest_draws: Floats, share: float) -> float:
    """Return the uniform draw under which that share of the groups lie.

    Of a few groups, chance could put too few under the share itself, so they are counted.
    """
    if len(lowest_draws) in (0, COUNTED_GROUPS):
        return share
    _check_group_count(len(lowest_draws), FEWEST_GROUPS, "The rows")
    return float(lowest_draws[max(round(share * len(lowest_draws)), 2)])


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
    starts = distinct[1:]
    earlier = np.cumsum(counts)[:-1]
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
    """Return the least share of this many rows that makes a sound test. `labels` is a sample.

    Where the rows drift, the latest ones are most like those to come.
    """
    assert labels.times is not None
    known = np.flatnonzero(np.isfinite(labels.times))
    latest_first = labels.codes[known[np.argsort(-labels.times[known], kind="stable")]]
    for share in _LATEST_SHARES:
        sampled = np.bincount(latest_first[: int(share * len(known))], minlength=2)
        counts = np.sort(sampled) * rows / len(labels.codes)
        if (
            counts.sum() >= _FEWEST_LATEST_ROWS
            and counts[:-1].sum() >= _FEWEST_LATEST_MINORITY_ROWS
        ):
            return share
    return LATER_SHARE


def check_groups(labels: Labels, least: int = FEWEST_GROUPS, rows: str = "The rows") -> None:
    """Refuse rows of fewer than `least` groups. The message calls them `rows`."""
    if labels.groups is not None:
        _check_group_count(len(np.unique(labels.groups)), least, rows)


def _check_group_count(count: int, least: int, rows: str) -> None:
    """Refuse a count of groups that is under `least`."""
    if count < least:
        raise refusal(
            "{rows} are of only {count} group(s), too few to tell how new groups would go. Give "
            "more groups, or choose a finer column for {--group}.",
            rows=rows,
            count=count,
        )


def check_test(truth: Labels) -> None:
    """Refuse test rows that are all of one group, or of one class."""
    check_groups(truth, 2, "The test rows")
    if truth.compact().n_classes < 2:
        raise MinriskError(
            "The test rows hold only one class, or none. Give more rows of the others, and in "
            "more groups and at later times if those are given."
        )
