"""Probabilities for rows that the model did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.errors import MinriskError
from minrisk.kernels.helper import Helper, shared_with
from minrisk.models.model import Model
from minrisk.tables.labels import Labels
from minrisk.tables.table import Table
from minrisk.training.fitting import Options, fit, update

FOLDS = 5
# From here on, one fold is enough rows to judge by.
LARGE_TABLE = 25_000
# A promise keeps a third of the rows out of the model, but no more than about this many.
_MOST_PROMISE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`probabilities[i]` is for row `rows[i]`, from a model fitted without that row's fold."""

    rows: Integers
    probabilities: Floats
    cross_validated: bool


@dataclass(frozen=True, eq=False)
class Tested:
    """A model, the labels and posteriors of its test, and some rows to look at its columns in."""

    model: Model
    truth: Labels
    posterior: Floats
    cross_validated: bool
    table: Table
    labels: Labels


def fit_and_test(
    table: Table,
    labels: Labels,
    options: Options,
    seed: int,
    on_fit: Callable[[], None],
    *,
    keep_apart: bool,
    helper: "Helper | None" = None,
) -> Tested:
    """A promise holds only for the very model that was tested, so its rows are kept apart."""
    if keep_apart:
        apart = stratified_folds(labels, max(3, table.n_rows // _MOST_PROMISE_ROWS), seed) == 1
        learn, test = np.flatnonzero(~apart), np.flatnonzero(apart)
        model = update(None, table[learn], labels[learn].compact(), options, labels.classes)
        return Tested(model, labels[test], model.probabilities(table[test]), False, table, labels)
    if helper and FOLDS <= table.n_rows < LARGE_TABLE:
        folds = _Folds(table, labels, options, stratified_folds(labels, FOLDS, seed))
        model, held = _share_fits(folds, helper, on_fit)
    else:
        model = fit(table, labels, options)
        on_fit()
        held = hold_out(table, labels, options, seed, on_fit)
    return Tested(model, labels[held.rows], held.probabilities, held.cross_validated, table, labels)


def stratified_folds(labels: Labels, count: int, seed: int) -> Integers:
    """Deal each class's rows to the folds in turn, in a seeded random order."""
    order = np.random.default_rng(seed).permutation(len(labels.codes))
    order = order[np.argsort(labels.codes[order], kind="stable")]
    folds = np.empty(len(order), np.int64)
    folds[order] = np.arange(len(order)) % count
    return folds


def tested_folds(n_rows: int) -> int:
    return 1 if n_rows >= LARGE_TABLE else min(FOLDS, n_rows)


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
    folds = _Folds(table, labels, options, stratified_folds(labels, FOLDS, seed))
    return folds.held_out(folds.judge(range(tested_folds(table.n_rows)), on_fold))


@dataclass(frozen=True, eq=False)
class _Folds:
    table: Table
    labels: Labels
    options: Options
    of_row: Integers

    def judge(self, folds: range, on_fold: Callable[[], None] = lambda: None) -> list[Floats]:
        """For each of the folds, its rows' probabilities from a model of all other rows."""
        table, labels, judged = self.table, self.labels, []
        for fold in folds:
            learn, test = np.flatnonzero(self.of_row != fold), np.flatnonzero(self.of_row == fold)
            known = labels[learn].compact()
            model = update(None, table[learn], known, self.options, labels.classes)
            judged.append(model.probabilities(table[test]))
            on_fold()
        return judged

    def held_out(self, judged: list[Floats]) -> HeldOut:
        """From the probabilities of the first folds."""
        probabilities = np.zeros((self.table.n_rows, self.labels.n_classes))
        for fold, found in enumerate(judged):
            probabilities[self.of_row == fold] = found
        rows = np.flatnonzero(self.of_row < len(judged))
        return HeldOut(rows, probabilities[rows], len(judged) > 1)


def _share_fits(folds: _Folds, helper: Helper, on_fit: Callable[[], None]) -> tuple[Model, HeldOut]:
    """The model of all rows and two folds here, and three folds there."""

    def on_each_side() -> None:
        on_fit()
        on_fit()

    with shared_with(helper, partial(folds.judge, range(FOLDS // 2, FOLDS))) as other_folds:
        model = fit(folds.table, folds.labels, folds.options)
        on_each_side()
        judged = folds.judge(range(FOLDS // 2), on_each_side)
        return model, folds.held_out(judged + other_folds())
