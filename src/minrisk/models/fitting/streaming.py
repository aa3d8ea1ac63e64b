"""Fit to rows that come in parts: the same summarise and merge, wherever the parts are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.data.reading.column_kinds import resolve_kinds
from minrisk.data.reading.first_pass import StreamedRows
from minrisk.data.tables.groups import uniform_draws
from minrisk.data.tables.joining import joined_labels, joined_tables
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.sample import Reservoir
from minrisk.data.tables.stream import Stream
from minrisk.data.tables.table import Table
from minrisk.models.fitting import fit as fitting
from minrisk.models.fitting.fit import Counted, Options
from minrisk.models.fitting.holdout import FOLDS, MOST_TESTED_CELLS, PROMISE_FOLDS, Tested
from minrisk.models.fitting.splits import (
    COUNTED_GROUPS,
    Holdout,
    Split,
    check_test,
    group_share,
    lowest_of,
    luckiest_groups,
)
from minrisk.models.model import Model
from minrisk.models.plans import Origin, Plan
from minrisk.models.textbook.naive import FAMILIES, columns_of

_MOST_TEST_ROWS, _MOST_TEST_CELLS = 100_000, 2_000_000
_FEWEST_TEST_ROWS = 5000

Labelled = tuple[Table, Labels]
_Gathered = tuple[Reservoir, list[Labelled], int]


@dataclass(frozen=True)
class _Aside:
    """Sets the same rows aside in every pass, however the parts are cut: a `share` of them, or at
    most that of those which the `related` split tests.

    Of a `rare` class, given with its rows in each part, that is the first and every fifth after it.
    """

    share: float = 0.0
    seed: int = 0
    starts: Integers | None = None
    related: Split | None = None
    rare: Mapping[Label, Integers] = field(default_factory=dict)

    def weights(self, aside: Labels) -> Floats:
        """These give the rare classes their true shares again."""
        chances = np.full(aside.n_classes, self.share)
        for label, counts in self.rare.items():
            code = aside.classes.index(label)
            chances[code] = np.count_nonzero(aside.codes == code) / counts.sum()
        return np.asarray(aside.weights * self.share / chances[aside.codes])

    def __call__(
        self, number: int, table: Table, labels: Labels
    ) -> tuple[Labelled, list[Labelled]]:
        if self.starts is None:
            return fitting.weighty_rows(table, labels), []
        luck = uniform_draws(self.starts[number] + np.arange(table.n_rows), self.seed)
        aside = luck < self.share
        for label, counts in self.rare.items():
            rows = np.flatnonzero(labels.codes == labels.classes.index(label))
            aside[rows] = (counts[:number].sum() + np.arange(len(rows))) % FOLDS == 0
        learnt = ~aside
        if self.related:
            learnt, aside = self.related.sides(labels)
            aside &= luck < self.share / self.related.share
        learn, test = (np.flatnonzero(side & (labels.weights > 0)) for side in (learnt, aside))
        return (table[learn], labels[learn]), [(joined_tables([table[test]]), labels[test])]


def fit_stream(stream: Stream, options: Options) -> Model:
    model = _fit(stream, options, _Aside())[0]
    fitting.check_whole(model.classes, options)
    return model


def update_stream(
    model: Model | None, stream: Stream, options: Options, more_classes: Iterable[Label] = ()
) -> Model:
    """As `fitting.update`."""
    if model is None:
        return _fit(stream, options, _Aside(), more_classes)[0]
    counted = _count(stream, model.plan, model.origin, options, _Aside())
    return counted.added_to(model, model.plan, model.origin, options, more_classes)


def fit_and_test_stream(
    found: StreamedRows, options: Options, holdout: Holdout, *, replan: bool
) -> Tested:
    """Unless they are kept apart, the test rows are then added; `replan` starts anew with them."""
    assert found.sample is not None
    stream, sampled = found.stream, found.sample[1]
    seed, keep_apart = holdout.seed, holdout.keep_apart
    fold = 1 / (PROMISE_FOLDS if keep_apart or holdout.later_share else FOLDS)
    share, related = _sampled_share(found, len(options.kinds or "1")), None
    if sampled.groups is not None or holdout.later_share:
        tested_groups = None
        if sampled.groups is not None and holdout.new_groups:
            tested_groups = group_share(_lowest_lucks(stream, sampled, seed), fold)
        related = Split.of(holdout, sampled.times, tested_groups)
    split = _Aside(share if related else min(fold, share), seed, stream.starts, related)
    model, table, truth, rows = _fit_apart(stream, options, split)
    if truth.compact().n_classes < 2 and not keep_apart and not related:
        counts = zip(truth.classes, truth.totals(), np.transpose(stream.fold(_count_classes, add)))
        rare = {label: rows for label, tested, rows in counts if not tested and rows.sum() > 1}
        split = replace(split, rare=rare)
        model, table, truth, rows = _fit_apart(stream, options, split)
    check_test(truth)
    posterior = model.probabilities(table)
    if not keep_apart:
        anew, rows = replan or related, found.rows
        model = (
            fit_stream(stream, options) if anew else fitting.update(model, table, truth, options)
        )
    if split.rare:
        truth = replace(truth, given_weights=split.weights(truth))
    return Tested(model, truth, posterior, False, rows)


def _lowest_lucks(stream: Stream, sampled: Labels, seed: int) -> Floats:
    """The groups need counting, in a pass of its own, only if the sample shows few of them."""
    lucks = luckiest_groups(sampled, seed)
    return (
        lucks if len(lucks) == COUNTED_GROUPS else stream.fold(partial(_luckiest, seed), lowest_of)
    )


def _luckiest(seed: int, _: int, __: Table, labels: Labels) -> Floats:
    return luckiest_groups(labels, seed)


def _sampled_share(found: StreamedRows, width: int) -> float:
    """The share of the rows that may be held to test on."""
    most = max(min(_MOST_TEST_ROWS, _MOST_TEST_CELLS / width), _FEWEST_TEST_ROWS)
    return min(most, MOST_TESTED_CELLS / len(found.classes)) / found.rows


def _joined(parts: list[Labelled]) -> Labelled:
    tables, labels = zip(*parts)
    return joined_tables(tables), joined_labels(labels)


def _count_classes(_: int, table: Table, labels: Labels) -> list[Integers]:
    return [np.bincount(labels.codes, minlength=labels.n_classes)]


def _fit_apart(stream: Stream, options: Options, split: _Aside) -> tuple[Model, Table, Labels, int]:
    model, aside, rows = _fit(stream, options, split)
    return model, *_joined(aside), rows


def _fit(
    stream: Stream, options: Options, split: _Aside, more_classes: Iterable[Label] = ()
) -> tuple[Model, list[Labelled], int]:
    """Also the rows that were set aside, and the number of those that were learnt."""
    pool, aside, rows = stream.fold(partial(_gather, options, split), _merge_gathered)
    plan, origin = _plan_from(pool, options)
    counted = _count(stream, plan, origin, options, split)
    return counted.added_to(None, plan, origin, options, more_classes), aside, rows


def _plan_from(pool: Reservoir, options: Options) -> tuple[Plan, Origin]:
    fitting.require_rows(len(pool.shards))
    return options.plan(*pool.rows())


def _gather(
    options: Options, split: _Aside, number: int, table: Table, labels: Labels
) -> _Gathered:
    (table, labels), aside = split(number, table, labels)
    used = columns_of(resolve_kinds(table[:0], options.kinds, FAMILIES), FAMILIES)
    return Reservoir.of(table, labels.compact(), used, options.recipe.seed), aside, table.n_rows


def _merge_gathered(first: _Gathered, second: _Gathered) -> _Gathered:
    return first[0].merge(second[0]), first[1] + second[1], first[2] + second[2]


def _count(stream: Stream, plan: Plan, origin: Origin, options: Options, split: _Aside) -> Counted:
    counted = stream.fold(partial(_count_part, plan, origin, options, split), _merge_counted)
    fitting.require_rows(counted is not None)
    assert counted is not None
    return counted


def _count_part(
    plan: Plan,
    origin: Origin,
    options: Options,
    split: _Aside,
    number: int,
    table: Table,
    labels: Labels,
) -> Counted | None:
    table, labels = split(number, table, labels)[0]
    return Counted.of(plan, origin, options, table, labels, number) if table.n_rows else None


def _merge_counted(first: Counted | None, second: Counted | None) -> Counted | None:
    if first is None or second is None:
        return second if first is None else first
    return first.merge(second)
