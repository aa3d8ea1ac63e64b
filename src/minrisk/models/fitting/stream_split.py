"""Split a stream into the rows that are learnt and a bounded number of test rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import TypeVar

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.data.tables.groups import uniform_draws
from minrisk.data.tables.joining import joined_labels, joined_tables
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.sample import reservoir_capacity
from minrisk.data.tables.stream import Stream
from minrisk.data.tables.table import Table
from minrisk.models.fitting.fit import InMemory, InParts, Rows
from minrisk.models.fitting.holdout import (
    FOLDS,
    MOST_TESTED_CELLS,
    PROMISE_FOLDS,
    TestRows,
    TestSplit,
)
from minrisk.models.fitting.splits import (
    COUNTED_GROUPS,
    Holdout,
    SplitRule,
    check_test,
    group_share,
    lowest_group_draws,
    merge_lowest_draws,
)

T = TypeVar("T")

# A stream's test rows are held in memory, so they are bounded in rows and in cells.
_MOST_TEST_ROWS = 100_000
_MOST_TEST_CELLS = 2_000_000
_FEWEST_TEST_ROWS = 5000
# Where a sample has this many rows outside the commonest class, and leads one to expect as many
# among the test rows, the chance that the test gets none is under one in a million.
_SURE_MINORITY_ROWS = 30


@dataclass(frozen=True, eq=False)
class _SetAside:
    """The test rows of some parts of a stream, and the number of their rows that are learnt."""

    tables: list[Table]
    labels: list[Labels]
    n_learnt: int

    def merge(self, other: "_SetAside") -> "_SetAside":
        """Return what both runs of parts have set aside."""
        return _SetAside(
            tables=self.tables + other.tables,
            labels=self.labels + other.labels,
            n_learnt=self.n_learnt + other.n_learnt,
        )


@dataclass(frozen=True, eq=False)
class _PartSplitter:
    """Sets the same rows of a stream aside in every pass, however the parts are cut.

    Attributes:
        share: The share of all rows that is set aside. With a `rule`, it is at most that.
        starts: The number of rows before each part.
        rule: The split by groups or times, if there is one.
        rare: For each class that a random share would miss, the number of its rows in each part.
            Its first row is set aside, and every fifth after that.
    """

    share: float
    seed: int
    starts: Integers
    rule: SplitRule | None
    rare: Mapping[Label, Integers] = field(default_factory=dict)

    def sides(self, number: int, labels: Labels) -> tuple[Integers, Integers]:
        """Return the positions of the part's rows that are learnt, and of those that are tested."""
        draws = uniform_draws(self.starts[number] + np.arange(len(labels.codes)), self.seed)
        if self.rule:
            is_learnt, is_tested = self.rule.sides(labels)
            is_tested &= draws < self.share / self.rule.tested_share
        else:
            is_tested = draws < self.share
            for label, counts in self.rare.items():
                rows = np.flatnonzero(labels.codes == labels.classes.index(label))
                is_tested[rows] = (counts[:number].sum() + np.arange(len(rows))) % FOLDS == 0
            is_learnt = ~is_tested
        has_weight = labels.weights > 0
        return np.flatnonzero(is_learnt & has_weight), np.flatnonzero(is_tested & has_weight)

    def set_aside(self, number: int, table: Table, labels: Labels) -> _SetAside:
        """Return a copy of the part's test rows, which does not keep the part in memory."""
        learnt, tested = self.sides(number, labels)
        return _SetAside([joined_tables([table[tested]])], [labels[tested]], len(learnt))

    def on_learnt(
        self, work: Callable[[int, Table, Labels], T], number: int, table: Table, labels: Labels
    ) -> T:
        """Do the work on the part's rows that are learnt."""
        learnt = self.sides(number, labels)[0]
        return work(number, table[learnt], labels[learnt])

    def on_both(
        self, work: Callable[[int, Table, Labels], T], number: int, table: Table, labels: Labels
    ) -> tuple[T, _SetAside]:
        """Do the work on the part's rows that are learnt, and set its test rows aside."""
        return self.on_learnt(work, number, table, labels), self.set_aside(number, table, labels)

    def with_true_shares(self, tested: Labels) -> Labels:
        """Return the test rows' labels, with weights that give the rare classes their shares."""
        if not self.rare:
            return tested
        chances = np.full(tested.n_classes, self.share)
        for label, counts in self.rare.items():
            code = tested.classes.index(label)
            chances[code] = np.count_nonzero(tested.codes == code) / counts.sum()
        return replace(tested, given_weights=tested.weights * self.share / chances[tested.codes])


def _merge_both(
    merge: Callable[[T, T], T], first: tuple[T, _SetAside], second: tuple[T, _SetAside]
) -> tuple[T, _SetAside]:
    """Merge the results of the work on two runs of parts, and their test rows."""
    return merge(first[0], second[0]), first[1].merge(second[1])


@dataclass(frozen=True, eq=False)
class _LearntParts(InParts):
    """The rows of a stream that are learnt.

    The first pass over them also gathers the test rows, which saves a pass for those.
    """

    splitter: _PartSplitter
    _gathered: list[_SetAside] = field(default_factory=list)

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        if self._gathered:
            return self.stream.fold(partial(self.splitter.on_learnt, work), merge)
        on_both = partial(self.splitter.on_both, work)
        both: tuple[T, _SetAside] = self.stream.fold(on_both, partial(_merge_both, merge))
        self._gathered.append(both[1])
        return both[0]

    def set_aside(self) -> _SetAside:
        """Return the test rows. If no pass has gathered them yet, this makes one."""
        if not self._gathered:
            self._gathered.append(self.stream.fold(self.splitter.set_aside, _SetAside.merge))
        return self._gathered[0]


class StreamSplit(TestSplit):
    """Splits a stream of `n_rows` rows once, and holds a bounded number of test rows in memory.

    `sample` is a random sample of the rows. If the stream `is_large`, shuffled test rows are later
    added to the tested model, which saves the two passes of another fit. That needs enough other
    rows to fill the plan's sample, or the plan would be poorer than one of all the rows.
    """

    def __init__(
        self, stream: Stream, sample: InMemory, n_rows: int, holdout: Holdout, *, is_large: bool
    ) -> None:
        assert stream.starts is not None
        self.rows = InParts(stream)
        self.n_rows = n_rows
        self.classes = sample.labels.classes
        fold_share = 1 / (
            PROMISE_FOLDS if holdout.never_learn_test_rows or holdout.later_share else FOLDS
        )
        rule = _stream_rule(stream, sample.labels, holdout, fold_share)
        share = _most_test_rows(sample.table.n_columns, len(self.classes)) / n_rows
        if rule is None:
            share = min(share, fold_share)
        self._learnt = _LearntParts(stream, _PartSplitter(share, holdout.seed, stream.starts, rule))
        self._tested: TestRows | None = None
        if holdout.never_learn_test_rows:
            self.final_model = "tested"
        else:
            fills_sample = (1 - share) * n_rows >= reservoir_capacity(sample.table)
            can_update = is_large and fills_sample and rule is None
            self.final_model = "updated" if can_update else "refitted"
            if rule is None and _may_miss_minority(sample.labels, share * n_rows):
                self._learnt = _with_rare_classes_tested(self._learnt)

    def learnt(self, fold: int) -> Rows:
        return self._learnt

    def count_learnt(self) -> int:
        return self._learnt.set_aside().n_learnt

    def tested(self) -> TestRows:
        if self._tested is None:
            parts = self._learnt.set_aside()
            labels = joined_labels(parts.labels)
            check_test(labels)
            positions = np.arange(len(labels.codes))
            folds = np.zeros_like(positions)
            self._tested = TestRows(joined_tables(parts.tables), labels, positions, folds)
        return self._tested

    def truth(self) -> Labels:
        return self._learnt.splitter.with_true_shares(self.tested().labels)


def _stream_rule(
    stream: Stream, sampled: Labels, holdout: Holdout, fold_share: float
) -> SplitRule | None:
    """Return the split by groups or by time, or None if the stream's rows are shuffled."""
    if sampled.groups is None and not holdout.later_share:
        return None
    share = None
    if sampled.groups is not None and holdout.new_groups:
        draws = lowest_group_draws(sampled, holdout.seed)
        if len(draws) < COUNTED_GROUPS:  # the sample shows few groups, so a pass counts them all
            draws = stream.fold(partial(_draws_of_part, holdout.seed), merge_lowest_draws)
        share = group_share(draws, fold_share)
    return SplitRule.of(holdout, sampled.times, share)


def _draws_of_part(seed: int, _: int, __: Table, labels: Labels) -> Floats:
    """Return the lowest draws of the groups in one part."""
    return lowest_group_draws(labels, seed)


def _most_test_rows(n_columns: int, n_classes: int) -> float:
    """Return how many of a stream's rows may be held in memory to test on."""
    rows = max(min(_MOST_TEST_ROWS, _MOST_TEST_CELLS / n_columns), _FEWEST_TEST_ROWS)
    return min(rows, MOST_TESTED_CELLS / n_classes)


def _may_miss_minority(sampled: Labels, n_tested: float) -> bool:
    """Return whether this many random rows might all be of one class, to judge by a sample."""
    counts = np.bincount(sampled.codes[sampled.weights > 0], minlength=1)
    minority = counts.sum() - counts.max()
    return bool(minority * min(n_tested / len(sampled.codes), 1.0) < _SURE_MINORITY_ROWS)


def _with_rare_classes_tested(learnt: _LearntParts) -> _LearntParts:
    """If the test rows are of one class, return a split that also tests the missing classes."""
    tested = joined_labels(learnt.set_aside().labels)
    if tested.compact().n_classes >= 2:
        return learnt
    counts_by_class = np.transpose(learnt.stream.fold(_count_classes, add))
    rare = {
        label: counts
        for label, total, counts in zip(tested.classes, tested.totals(), counts_by_class)
        if not total and counts.sum() > 1
    }
    return _LearntParts(learnt.stream, replace(learnt.splitter, rare=rare))


def _count_classes(_: int, __: Table, labels: Labels) -> list[Integers]:
    """Return the part's number of rows in each class, as a list of one array."""
    return [np.bincount(labels.codes, minlength=labels.n_classes)]
