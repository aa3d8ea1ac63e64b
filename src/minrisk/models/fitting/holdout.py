"""Test a learner on rows that it did not see.

A `TestSplit` says which rows each fold learns and which it tests, for a table in memory or for a
stream. `fit_and_test` then does the same for both, and for any `Learner`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Literal, Protocol, TypeVar

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.base.runtime.second_process import dismiss, map_shared
from minrisk.data.tables.groups import uniform_draws
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.table import Table
from minrisk.models.fitting.fit import InMemory, Options, Rows, update
from minrisk.models.fitting.splits import (
    Holdout,
    SplitRule,
    assign_folds,
    check_groups,
    check_test,
    group_share,
    has_few_groups,
    lowest_group_draws,
)
from minrisk.models.model import Model

# The usual number of folds. One fold of a promise or of a test by time is a third of the groups.
FOLDS = 5
PROMISE_FOLDS = 3
# From this many rows on, one fold is enough to judge by.
LARGE_TABLE = 25_000
# A promise keeps a third of the rows out of the model, but no more than about this many.
_MOST_PROMISE_ROWS = 50_000
# Over this many cells, each fit keeps the cores busy by itself, and two would double the memory.
_MOST_SHARED_CELLS = 1_000_000
# The most test rows times classes, which bounds the memory that the figures need.
MOST_TESTED_CELLS = 20_000_000


class Classifier(Protocol):
    """A fitted model, as far as a test needs to know it."""

    def probabilities(self, table: Table) -> Floats:
        """Return the posterior of each row, with shape [rows, classes]."""


M = TypeVar("M", bound=Classifier)
N = TypeVar("N", bound=Classifier)


class Learner(Protocol[M]):
    """Makes the classifiers that a test scores."""

    def fit(self, rows: Rows, classes: tuple[Label, ...]) -> M:
        """Return a classifier of the rows. It knows all the `classes`, even those without a row."""

    def update(self, model: M, rows: Rows) -> M:
        """Return the classifier with more rows added. Only the test of a large file asks this."""


@dataclass(frozen=True)
class ModelLearner:
    """The learner of minrisk's own models."""

    options: Options

    @property
    def is_portable(self) -> bool:
        """Whether another process can fit as quickly. It would have to embed each text again."""
        return self.options.recipe.encoder is None

    def fit(self, rows: Rows, classes: tuple[Label, ...]) -> Model:
        return update(None, rows, self.options, classes)

    def update(self, model: Model, rows: Rows) -> Model:
        return update(model, rows, self.options)


@dataclass(frozen=True, eq=False)
class Tested(Generic[M]):
    """A model, and the result of its test.

    Attributes:
        model: The model that training returns.
        truth: The labels of the test rows.
        posterior: For each test row, the probabilities of a model that did not see it.
        cross_validated: Whether there were several folds.
        fitted_rows: The number of rows that `model` has learnt.
    """

    model: M
    truth: Labels
    posterior: Floats
    cross_validated: bool
    fitted_rows: int

    def with_model(self, model: N) -> "Tested[N]":
        """Return the same test, with another form of the model."""
        return Tested(model, self.truth, self.posterior, self.cross_validated, self.fitted_rows)


@dataclass(frozen=True, eq=False)
class TestRows:
    """All the rows that are tested, with the number of the fold that tests each."""

    table: Table
    labels: Labels
    positions: Integers
    folds: Integers

    def of_fold(self, fold: int) -> Table:
        """Return the rows that the fold tests. They lie at `positions` in the table."""
        return self.table[self.positions[self.folds == fold]]


class TestSplit(ABC):
    """Divides rows into those that each fold learns, and those that it tests.

    Attributes:
        rows: All the rows, of which there are `n_rows`.
        final_model: Which model is returned: the one that was "tested", that one "updated" with
            the test rows, or one that is "refitted" to all the rows.
        is_small: Whether the rows are few enough to be copied to a second process.
    """

    rows: Rows
    n_rows: int
    classes: tuple[Label, ...]
    n_folds: int = 1
    is_small: bool = False
    final_model: Literal["tested", "updated", "refitted"]

    @property
    def n_fits(self) -> int:
        """Return how many models `fit_and_test` fits."""
        return self.n_folds + 1 if self.final_model == "refitted" else self.n_folds

    @abstractmethod
    def learnt(self, fold: int) -> Rows:
        """Return the rows that the fold's model learns."""

    @abstractmethod
    def count_learnt(self) -> int:
        """Return the number of rows that the first fold learns."""

    @abstractmethod
    def tested(self) -> TestRows:
        """Return the test rows of all folds."""

    def truth(self) -> Labels:
        """Return the test rows' labels, weighted so that they stand for the whole table."""
        return self.tested().labels


def fit_and_test(split: TestSplit, learner: Learner[M], on_fit: Callable[[], None]) -> Tested[M]:
    """Return the final model, and the result of its test. `on_fit` is called after each fit."""
    if split.final_model == "refitted":
        return _run_folds(split, learner, on_fit, refits=True)
    tested = run_test(split, learner, on_fit)
    if split.final_model == "tested":  # a promise holds only for the very model that was tested
        return tested
    test_rows = split.tested()
    model = learner.update(tested.model, InMemory(test_rows.of_fold(0), test_rows.labels))
    return replace(tested, model=model, fitted_rows=split.n_rows)


def run_test(split: TestSplit, learner: Learner[M], on_fit: Callable[[], None]) -> Tested[M]:
    """Fit each fold's model, and score its test rows. The result has the last fold's model."""
    return _run_folds(split, learner, on_fit, refits=False)


def _run_folds(
    split: TestSplit, learner: Learner[M], on_fit: Callable[[], None], *, refits: bool
) -> Tested[M]:
    """Return the test of all folds. If it `refits`, its model is one more, of all the rows."""
    folds: list[int | None] = [None, *range(split.n_folds)] if refits else [*range(split.n_folds)]
    fit_fold = partial(_fit_fold, split, learner, folds[0] if refits else folds[-1])
    by_fold = []
    final_model = None
    is_shared = isinstance(learner, ModelLearner) and learner.is_portable and split.is_small
    if not is_shared:
        dismiss()
    for model, scored in map_shared(fit_fold, folds):
        if scored is not None:
            by_fold.append(scored)
        if model is not None:
            final_model = model
        on_fit()
    assert final_model is not None
    in_fold_order = np.concatenate(by_fold)
    posterior = np.empty_like(in_fold_order)
    posterior[np.argsort(split.tested().folds, kind="stable")] = in_fold_order
    return Tested(
        model=final_model,
        truth=split.truth(),
        posterior=posterior,
        cross_validated=split.n_folds > 1,
        fitted_rows=split.n_rows if refits else split.count_learnt(),
    )


def _fit_fold(
    split: TestSplit, learner: Learner[M], kept_fold: int | None, fold: int | None
) -> tuple[M | None, Floats | None]:
    """Return the fold's model if it is the `kept_fold`, and the posterior of its test rows.

    The fold None learns all the rows, and tests none.
    """
    if fold is None:
        return learner.fit(split.rows, split.classes), None
    model = learner.fit(split.learnt(fold), split.classes)
    return model if fold == kept_fold else None, model.probabilities(split.tested().of_fold(fold))


def tested_folds(labels: Labels) -> int:
    """Return how many folds of shuffled rows are tested: all of a small table, or else one."""
    if len(labels.codes) < LARGE_TABLE or has_few_groups(labels):
        return min(FOLDS, len(labels.codes))
    return 1


class TableSplit(TestSplit):
    """Splits a table in memory: by time, once for a promise, or else into stratified folds."""

    def __init__(self, table: Table, labels: Labels, holdout: Holdout) -> None:
        check_groups(labels)
        self.rows = InMemory(table, labels)
        self.n_rows = table.n_rows
        self.classes = labels.classes
        self.final_model = "tested" if holdout.never_learn_test_rows else "refitted"
        self.is_small = table.size <= _MOST_SHARED_CELLS
        self._table = table
        self._labels = labels
        is_split_once = holdout.never_learn_test_rows or holdout.later_share is not None
        folds: Integers
        if is_split_once:
            is_learnt, is_tested = _split_once(labels, holdout)
            folds = np.zeros(table.n_rows, np.int64)
            self._is_learnt = [is_learnt]
        else:
            self.n_folds = tested_folds(labels)
            folds = assign_folds(labels, FOLDS, holdout.seed)
            is_tested = folds < self.n_folds
            self._is_learnt = [folds != fold for fold in range(self.n_folds)]
        positions = np.flatnonzero(is_tested)
        cells = len(positions) * labels.n_classes
        positions = positions[uniform_draws(positions, holdout.seed) * cells < MOST_TESTED_CELLS]
        self._tested = TestRows(table, labels[positions], positions, folds[positions])
        if is_split_once:
            check_test(self._tested.labels)

    def learnt(self, fold: int) -> Rows:
        rows = np.flatnonzero(self._is_learnt[fold])
        return InMemory(self._table[rows], self._labels[rows].compact())

    def count_learnt(self) -> int:
        return int(self._is_learnt[0].sum())

    def tested(self) -> TestRows:
        return self._tested


def _split_once(labels: Labels, holdout: Holdout) -> tuple[Flags, Flags]:
    """Return whether each row is learnt, and whether it is tested, by time or for a promise."""
    if holdout.later_share:
        share = None
        if holdout.new_groups:
            share = group_share(lowest_group_draws(labels, holdout.seed), 1 / PROMISE_FOLDS)
        return SplitRule.of(holdout, labels.times, share).sides(labels)
    count = PROMISE_FOLDS
    if labels.groups is None:
        count = max(count, len(labels.codes) // _MOST_PROMISE_ROWS)
    is_tested = assign_folds(labels, count, holdout.seed) == 1
    return ~is_tested, is_tested
