"""Fit to rows that come in parts: the same summarise and merge, wherever the parts are."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from minrisk.densities.families import FAMILIES
from minrisk.errors import MinriskError
from minrisk.models.model import Model
from minrisk.models.naive import columns_of
from minrisk.models.origin import Origin
from minrisk.models.plan import Plan
from minrisk.summaries.summary import Summary
from minrisk.tables.joining import joined_labels, joined_tables
from minrisk.tables.kinds import resolve_kinds
from minrisk.tables.labels import Label, Labels
from minrisk.tables.pool import Pool
from minrisk.tables.stream import Stream
from minrisk.tables.table import Table
from minrisk.training import fitting
from minrisk.training.fitting import Options
from minrisk.training.planning import make_plan
from minrisk.training.testing import FOLDS, Tested

_MOST_TEST_ROWS, _MOST_TEST_CELLS = 100_000, 2_000_000

Rows = tuple[Table, Labels]


@dataclass(frozen=True)
class _Split:
    """Sets the same share of each part aside in every pass."""

    share: float = 0.0
    seed: int = 0

    def __call__(self, number: int, table: Table, labels: Labels) -> tuple[Rows, list[Rows]]:
        table, labels = fitting.weighty_rows(table, labels)
        if not self.share:
            return (table, labels), []
        aside = np.random.default_rng([self.seed, number]).random(table.n_rows) < self.share
        learn, test = np.flatnonzero(~aside), np.flatnonzero(aside)
        return (table[learn], labels[learn]), [(joined_tables([table[test]]), labels[test])]


def fit_stream(stream: Stream, options: Options) -> Model:
    model = _fit(stream, options, _Split())[0]
    fitting.require_two_classes(model.classes)
    return model


def update_stream(
    model: Model | None, stream: Stream, options: Options, more_classes: Iterable[Label] = ()
) -> Model:
    """As `fitting.update`."""
    if model is None:
        return _fit(stream, options, _Split(), more_classes)[0]
    added = stream.fold(partial(_summarise, model.plan, _Split()), Summary.merge)
    summary = model.summary.merge(added).with_classes(more_classes).tidy()
    return replace(model, summary=summary, settings=options.settings(summary.classes))


def fit_and_test_stream(
    stream: Stream, options: Options, rows: int, seed: int, *, keep_apart: bool, replan: bool
) -> Tested:
    """Unless they are kept apart, the test rows are then added; `replan` starts anew with them."""
    width = len(options.kinds or "1")
    share = min(
        1 / (3 if keep_apart else FOLDS),
        max(min(_MOST_TEST_ROWS, _MOST_TEST_CELLS / width), 5000) / rows,
    )
    model, aside = _fit(stream, options, _Split(share, seed))
    table, truth = (
        joined_tables([t for t, _ in aside]),
        joined_labels([labels for _, labels in aside]),
    )
    if truth.compact().n_classes < 2:
        raise MinriskError("The test rows hold only one class. Give more rows of the others.")
    posterior = model.probabilities(table)
    if not keep_apart:
        model = (
            fit_stream(stream, options) if replan else fitting.update(model, table, truth, options)
        )
    return Tested(model, truth, posterior, False, table, truth)


def _fit(
    stream: Stream, options: Options, split: _Split, more_classes: Iterable[Label] = ()
) -> tuple[Model, list[Rows]]:
    pool, aside = stream.fold(partial(_gather, options, split), _merge_gathered)
    plan, origin = _plan_from(pool, options)
    summary = stream.fold(partial(_summarise, plan, split), Summary.merge)
    summary = summary.with_classes(more_classes).tidy()
    return Model(plan, summary, options.settings(summary.classes), origin), aside


def _plan_from(pool: Pool, options: Options) -> tuple[Plan, Origin]:
    fitting.require_rows(len(pool.shards))
    table, labels = pool.rows()
    return make_plan(table, labels, options.recipe, options.kinds)


def _gather(
    options: Options, split: _Split, number: int, table: Table, labels: Labels
) -> tuple[Pool, list[Rows]]:
    (table, labels), aside = split(number, table, labels)
    used = columns_of(resolve_kinds(table[:0], options.kinds, FAMILIES), FAMILIES)
    return Pool.of(table, labels.compact(), used, options.recipe.seed), aside


def _merge_gathered(
    first: tuple[Pool, list[Rows]], second: tuple[Pool, list[Rows]]
) -> tuple[Pool, list[Rows]]:
    return first[0].merge(second[0]), first[1] + second[1]


def _summarise(plan: Plan, split: _Split, number: int, table: Table, labels: Labels) -> Summary:
    table, labels = split(number, table, labels)[0]
    return (
        fitting.summarise(plan, table, labels)
        if table.n_rows
        else plan.empty_summary(labels.classes)
    )
