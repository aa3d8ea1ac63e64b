"""Fit to rows that come in parts: the same summarise and merge, wherever the parts are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.densities.families import FAMILIES
from minrisk.errors import MinriskError
from minrisk.models.model import Model
from minrisk.models.naive import columns_of
from minrisk.models.origin import Origin
from minrisk.models.plan import Plan
from minrisk.reading.kinds import resolve_kinds
from minrisk.summaries.summary import Summary
from minrisk.tables.joining import joined_labels, joined_tables
from minrisk.tables.labels import Label, Labels
from minrisk.tables.pool import Pool
from minrisk.tables.stream import Stream
from minrisk.tables.table import Table
from minrisk.training import fitting
from minrisk.training.fitting import Options
from minrisk.training.holdout import FOLDS, Tested
from minrisk.training.planning import make_plan

_MOST_TEST_ROWS, _MOST_TEST_CELLS = 100_000, 2_000_000
_FEWEST_TEST_ROWS = 5000

Rows = tuple[Table, Labels]


@dataclass(frozen=True)
class _Split:
    """Sets the same rows of each part aside in every pass.

    Of a `rare` class, given with its rows in each part, that is the first and every fifth after it.
    """

    share: float = 0.0
    seed: int = 0
    rare: Mapping[Label, Integers] = field(default_factory=dict)

    def weights(self, aside: Labels) -> Floats:
        """These give the rare classes their true shares again."""
        chances = np.full(aside.n_classes, self.share)
        for label, counts in self.rare.items():
            code = aside.classes.index(label)
            chances[code] = aside.totals()[code] / counts.sum()
        return np.asarray(self.share / chances[aside.codes])

    def __call__(self, number: int, table: Table, labels: Labels) -> tuple[Rows, list[Rows]]:
        table, labels = fitting.weighty_rows(table, labels)
        if not self.share:
            return (table, labels), []
        aside = np.random.default_rng([self.seed, number]).random(table.n_rows) < self.share
        for label, counts in self.rare.items():
            rows = np.flatnonzero(labels.codes == labels.classes.index(label))
            aside[rows] = (counts[:number].sum() + np.arange(len(rows))) % FOLDS == 0
        learn, test = np.flatnonzero(~aside), np.flatnonzero(aside)
        return (table[learn], labels[learn]), [(joined_tables([table[test]]), labels[test])]


def fit_stream(stream: Stream, options: Options) -> Model:
    model = _fit(stream, options, _Split())[0]
    fitting.check_whole(model.classes, options)
    return model


def update_stream(
    model: Model | None, stream: Stream, options: Options, more_classes: Iterable[Label] = ()
) -> Model:
    """As `fitting.update`."""
    if model is None:
        return _fit(stream, options, _Split(), more_classes)[0]
    added = _summary_of(stream, model.plan, _Split())
    summary = model.summary.merge(added).with_classes(more_classes).tidy()
    return replace(model, summary=summary, settings=options.settings(summary.classes))


def fit_and_test_stream(
    stream: Stream, options: Options, rows: int, seed: int, *, keep_apart: bool, replan: bool
) -> Tested:
    """Unless they are kept apart, the test rows are then added; `replan` starts anew with them."""
    width = len(options.kinds or "1")
    share = min(
        1 / (3 if keep_apart else FOLDS),
        max(min(_MOST_TEST_ROWS, _MOST_TEST_CELLS / width), _FEWEST_TEST_ROWS) / rows,
    )
    split = _Split(share, seed)
    model, table, truth = _fit_apart(stream, options, split)
    if truth.compact().n_classes < 2 and not keep_apart:
        counts = zip(truth.classes, truth.totals(), np.transpose(stream.fold(_count_classes, add)))
        rare = {label: rows for label, tested, rows in counts if not tested and rows.sum() > 1}
        split = replace(split, rare=rare)
        model, table, truth = _fit_apart(stream, options, split)
    if truth.compact().n_classes < 2:
        raise MinriskError("The test rows hold only one class. Give more rows of the others.")
    posterior = model.probabilities(table)
    if not keep_apart:
        model = (
            fit_stream(stream, options) if replan else fitting.update(model, table, truth, options)
        )
    if split.rare:
        truth = replace(truth, given_weights=split.weights(truth))
    return Tested(model, truth, posterior, False, table, truth)


def _count_classes(_: int, table: Table, labels: Labels) -> list[Integers]:
    return [np.bincount(labels.codes, minlength=labels.n_classes)]


def _fit_apart(stream: Stream, options: Options, split: _Split) -> tuple[Model, Table, Labels]:
    model, aside = _fit(stream, options, split)
    tables, labels = zip(*aside)
    return model, joined_tables(tables), joined_labels(labels)


def _fit(
    stream: Stream, options: Options, split: _Split, more_classes: Iterable[Label] = ()
) -> tuple[Model, list[Rows]]:
    pool, aside = stream.fold(partial(_gather, options, split), _merge_gathered)
    plan, origin = _plan_from(pool, options)
    summary = _summary_of(stream, plan, split).with_classes(more_classes).tidy()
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


def _summary_of(stream: Stream, plan: Plan, split: _Split) -> Summary:
    summary = stream.fold(partial(_summarise, plan, split), _merge_summaries)
    fitting.require_rows(summary is not None)
    assert summary is not None
    return summary


def _summarise(
    plan: Plan, split: _Split, number: int, table: Table, labels: Labels
) -> Summary | None:
    table, labels = split(number, table, labels)[0]
    return fitting.summarise(plan, table, labels) if table.n_rows else None


def _merge_summaries(first: Summary | None, second: Summary | None) -> Summary | None:
    if first is None or second is None:
        return second if first is None else first
    return first.merge(second)
