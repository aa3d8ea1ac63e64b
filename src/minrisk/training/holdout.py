"""Probabilities for rows that the model did not see."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.errors import MinriskError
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
) -> Tested:
    """A promise holds only for the very model that was tested, so its rows are kept apart."""
    if keep_apart:
        apart = stratified_folds(labels, max(3, table.n_rows // _MOST_PROMISE_ROWS), seed) == 1
        learn, test = np.flatnonzero(~apart), np.flatnonzero(apart)
        model = update(None, table[learn], labels[learn].compact(), options, labels.classes)
        return Tested(model, labels[test], model.probabilities(table[test]), False, table, labels)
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
    folds, count = stratified_folds(labels, FOLDS, seed), tested_folds(table.n_rows)
    probabilities = np.zeros((table.n_rows, labels.n_classes))
    for fold in range(count):
        learn, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = update(None, table[learn], labels[learn].compact(), options, labels.classes)
        probabilities[test] = model.probabilities(table[test])
        on_fold()
    rows = np.flatnonzero(folds < count)
    return HeldOut(rows, probabilities[rows], count > 1)
