"""Probabilities for rows that the model did not see."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio
from minrisk.base.errors import MinriskError
from minrisk.data.tables.groups import stratified_folds, uniform_draws
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.fitting.fit import Options, fit, update, weighty_rows
from minrisk.models.fitting.splits import (
    Holdout,
    Split,
    check_groups,
    check_test,
    group_share,
    luckiest_groups,
)
from minrisk.models.model import Model

FOLDS, PROMISE_FOLDS = 5, 3
# From here on, one fold is enough rows to judge by.
LARGE_TABLE = 25_000
# A promise keeps a third of the rows out of the model, but no more than about this many.
_MOST_PROMISE_ROWS = 50_000


_MANY_GROUPS = 2000  # with fewer, one fold has too few of them
MOST_TESTED_CELLS = 20_000_000  # rows times classes, which bounds the memory of the figures


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`probabilities[i]` is for row `rows[i]`, from a model fitted without that row's fold."""

    rows: Integers
    probabilities: Floats
    cross_validated: bool


@dataclass(frozen=True, eq=False)
class Tested:
    """A model, the labels and posteriors of its test, and how many rows it has learnt."""

    model: Model
    truth: Labels
    posterior: Floats
    cross_validated: bool
    fitted_rows: int


def fit_and_test(
    table: Table,
    labels: Labels,
    options: Options,
    holdout: Holdout,
    on_fit: Callable[[], None],
) -> Tested:
    """A promise holds only for the very model that was tested, so its rows are kept apart."""
    seed, keep_apart = holdout.seed, holdout.keep_apart
    table, labels = weighty_rows(table, labels)
    check_groups(labels)
    if holdout.later_share:
        share = None
        if holdout.new_groups:
            share = group_share(luckiest_groups(labels, seed), 1 / PROMISE_FOLDS)
        learnt, tested = Split.of(holdout, labels.times, share).sides(labels)
    elif keep_apart:
        count = (
            PROMISE_FOLDS
            if labels.groups is not None
            else max(PROMISE_FOLDS, table.n_rows // _MOST_PROMISE_ROWS)
        )
        learnt = ~(tested := _folds(labels, count, seed) == 1)
    else:
        model = fit(table, labels, options)
        on_fit()
        held = hold_out(table, labels, options, seed, on_fit)
        truth = labels[held.rows]
        return Tested(model, truth, held.probabilities, held.cross_validated, table.n_rows)
    check_test(labels[test := _not_too_many(tested, labels, seed)])
    model = _fit_part(table, labels, options, learnt)
    on_fit()
    posterior, rows = model.probabilities(table[test]), int(learnt.sum())
    if not keep_apart:
        model, rows = fit(table, labels, options), table.n_rows
    return Tested(model, labels[test], posterior, False, rows)


def tested_folds(labels: Labels) -> int:
    few_groups = labels.groups is not None and len(np.unique(labels.groups)) < _MANY_GROUPS
    return min(FOLDS, len(labels.codes)) if len(labels.codes) < LARGE_TABLE or few_groups else 1


def hold_out(
    table: Table,
    labels: Labels,
    options: Options,
    seed: int = 0,
    on_fold: Callable[[], None] = lambda: None,
) -> HeldOut:
    """Cross-validate a small table, and test a large one on a fifth of its rows."""
    if table.n_rows < 2:
        raise MinriskError("One row cannot be both learnt and tested. Give more rows.")
    folds, count = _folds(labels, FOLDS, seed), tested_folds(labels)
    rows = _not_too_many(folds < count, labels, seed)
    probabilities = np.zeros((len(rows), labels.n_classes))
    for fold in range(count):
        model, own = _fit_part(table, labels, options, folds != fold), folds[rows] == fold
        probabilities[own] = model.probabilities(table[rows[own]])
        on_fold()
    return HeldOut(rows, probabilities, count > 1)


def _folds(labels: Labels, count: int, seed: int) -> Integers:
    """Return each row's fold. The folds have about the same number of rows of each class."""
    random = np.random.default_rng(seed)
    if labels.groups is not None and len(np.unique(labels.groups)) < _MANY_GROUPS:
        return _balanced_folds(labels, count, random)
    return stratified_folds(labels, count, random.permutation(len(labels.codes)))


def _balanced_folds(labels: Labels, count: int, random: np.random.Generator) -> Integers:
    """Give each group, the largest first, to the fold that has the fewest rows of its classes.

    If the folds differed in their class mix, each would be scored by a model whose mix differs the
    other way, and the pooled figures would be too poor.
    """
    assert labels.groups is not None
    members = np.unique(labels.groups, return_inverse=True)[1]
    shares = np.zeros((members.max() + 1, labels.n_classes))
    np.add.at(shares, (members, labels.codes), labels.weights)
    shares = ratio(shares, shares.sum(axis=0))
    shuffled = random.permutation(len(shares))
    folds = np.empty(len(shares), np.int64)
    held = np.zeros((count, labels.n_classes))
    for group in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        # Among folds that have as few of its classes, the emptiest takes the group.
        folds[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[folds[group]] += shares[group]
    return folds[members]


def _fit_part(table: Table, labels: Labels, options: Options, learnt: Flags) -> Model:
    rows = np.flatnonzero(learnt)
    return update(None, table[rows], labels[rows].compact(), options, labels.classes)


def _not_too_many(tested: Flags, labels: Labels, seed: int) -> Integers:
    rows = np.flatnonzero(tested)
    return rows[uniform_draws(rows, seed) * len(rows) * labels.n_classes < MOST_TESTED_CELLS]
