"""Fit, update and merge models: summarise rows under a plan, and add the summaries up.

The rows may be in memory or in the parts of a stream. Rows in memory are simply one part.
"""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.data.reading.column_kinds import Kinds, resolve_kinds
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Label, Labels, priors_by_class, shares_of
from minrisk.data.tables.sample import Reservoir, columns_by_name, draw_sample
from minrisk.data.tables.stream import Stream
from minrisk.data.tables.table import Columns, Table
from minrisk.models.factor import Smoothing
from minrisk.models.fitting.make_plan import make_plan
from minrisk.models.fitting.private_plan import few_valued_columns, private_plan
from minrisk.models.fitting.rare_values import (
    ColumnTallies,
    People,
    merge_tallies,
    private_summary,
    tally_columns,
)
from minrisk.models.model import Model
from minrisk.models.plans import Origin, Plan, Privacy, Recipe, Settings
from minrisk.models.summaries.summary import Summary
from minrisk.models.textbook.naive import FAMILIES, columns_of, plan_naive

T = TypeVar("T")

_NO_ROWS = "The table is empty: it has 0 rows. Give at least one row a class."


@dataclass(frozen=True)
class Options:
    """The arguments of one fit or update, before they are checked against the data.

    They are not stored. The model keeps only the `Recipe`, and the checked `Settings`.

    Attributes:
        recipe: The kind of model, and its settings that shape the plan.
        kinds: The columns' kinds, as far as the user gave them.
        priors, alpha, shrinkage: The estimators' arguments, as given. `settings` checks them.
        related: Says that a test design has already found which rows belong together.
        private: Whether a new plan keeps out the values that only one or two people had. Updates
            follow the model's `Origin.privacy` instead.
        people_are_known: Whether each row's person is known. If not, no value counts as common.
    """

    recipe: Recipe
    kinds: Kinds = None
    priors: Any = None
    alpha: object = 1.0
    shrinkage: object = "auto"
    related: Relatedness | None = None
    private: bool = False
    people_are_known: bool = True

    @classmethod
    def of(cls, model: Model) -> "Options":
        """Return the options that a model was fitted with."""
        plan = model.plan
        smoothing = model.settings.smoothing
        priors = model.settings.priors
        kinds = plan.kinds[0] if len(set(plan.kinds)) == 1 else dict(zip(plan.keys, plan.kinds))
        return cls(
            recipe=plan.recipe,
            kinds=kinds,
            priors=priors and dict(priors),
            alpha=smoothing.alpha,
            shrinkage="auto" if smoothing.shrinkage is None else smoothing.shrinkage,
            private=model.origin.privacy is not None,
        )

    def features(self, table: Table) -> Columns:
        """Return the positions of the table's columns that are not left out."""
        return columns_of(resolve_kinds(table, self.kinds, FAMILIES), FAMILIES)

    def people(
        self, table: Table, labels: Labels, privacy: Privacy | None = None, part: int = 0
    ) -> People:
        """Return the people of the rows, which may be the stream's part with the number `part`."""
        return People(
            table=table,
            labels=labels,
            features=self.features(table),
            id_column=self.related.id_column if self.related else None,
            privacy=privacy,
            part=part,
        )

    def settings(self, classes: tuple[Label, ...]) -> Settings:
        """Return the smoothing and the priors for these classes, and refuse wrong ones."""
        if not isinstance(self.alpha, numbers.Real) or not 0 <= float(self.alpha) < math.inf:
            raise MinriskError(f"alpha is {quote(self.alpha)}. Give a number that is 0 or more.")
        shrinkage = None
        if isinstance(self.shrinkage, numbers.Real) and 0 <= float(self.shrinkage) <= 1:
            shrinkage = float(self.shrinkage)
        elif self.shrinkage != "auto":
            raise MinriskError(
                f"shrinkage is {quote(self.shrinkage)}. Give 'auto', or a number from 0 to 1."
            )
        smoothing = Smoothing(float(self.alpha), shrinkage)
        if self.priors is None:
            return Settings(smoothing)
        return Settings(smoothing, tuple(priors_by_class(self.priors, classes).items()))

    def check_classes(self, classes: tuple[Label, ...]) -> None:
        """Refuse a whole table that has one class, or that lacks a class with a prior."""
        require_two_classes(classes)
        if self.priors is not None:
            shares_of(self.priors, classes)


class Rows(ABC):
    """Labelled rows in one part or several. A row of weight 0 counts as no row."""

    @abstractmethod
    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        """Call `work(number, table, labels)` on each part, and merge the results in order."""

    @abstractmethod
    def for_planning(self, options: Options) -> tuple[Table, Labels]:
        """Return the rows that a plan is learnt on: all, or as many as memory allows."""


@dataclass(frozen=True, eq=False)
class InMemory(Rows):
    """Rows that are all in one table."""

    table: Table
    labels: Labels

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        return work(0, self.table, self.labels)

    def for_planning(self, options: Options) -> tuple[Table, Labels]:
        require_rows(self.table.n_rows)
        return without_zero_weights(self.table, self.labels)


@dataclass(frozen=True, eq=False)
class InParts(Rows):
    """Rows that a stream loads part by part, on this machine or on a cluster."""

    stream: Stream

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        return self.stream.fold(work, merge)

    def for_planning(self, options: Options) -> tuple[Table, Labels]:
        reservoir = self.fold(partial(_sample_part, options), Reservoir.merge)
        require_rows(len(reservoir.shards))
        return reservoir.rows()


def _sample_part(options: Options, _: int, table: Table, labels: Labels) -> Reservoir:
    """Return the rows of a part that the plan's sample could be drawn from."""
    table, labels = without_zero_weights(table, labels)
    return Reservoir.of(table, labels.compact(), options.features(table[:0]), options.recipe.seed)


def fit(rows: Rows, options: Options) -> Model:
    """Return a model of a whole table, which must have at least two classes."""
    table, labels = rows.for_planning(options)
    options.check_classes(labels.classes)
    return _add_rows(_new_plan(table, labels, rows, options), rows, options)


def update(
    model: Model | None, rows: Rows, options: Options, more_classes: Iterable[Label] = ()
) -> Model:
    """Return the model with the rows added, and with `more_classes` even if they have no row.

    Without a model, the plan is learnt on these rows, which may be of one class.
    """
    if model is None:
        table, labels = rows.for_planning(options)
        return _add_rows(_new_plan(table, labels, rows, options), rows, options, more_classes)
    return _add_rows(_Start(model.plan, model.origin, model), rows, options, more_classes)


def fit_to_describe(rows: InMemory, options: Options, classes: tuple[Label, ...]) -> Model:
    """Return a private naive Bayes model that keeps every feature, even one of no use to it.

    Its summary describes the rows for a model that keeps no counts of its own.
    """
    table = rows.table
    kinds = resolve_kinds(table, options.kinds, FAMILIES)
    features = options.features(table)
    sample = cache(partial(draw_sample, table, rows.labels, columns_by_name(table, features)))
    few_valued = few_valued_columns(table, features)
    people = options.people(table, rows.labels)
    privacy = Privacy(few_valued, people.equal_rows_are_usual)
    plan = Plan(options.recipe, table.names, kinds, tuple(plan_naive(kinds, sample)))
    plan = private_plan(plan, people, sample, few_valued)
    origin = Origin(float(rows.labels.totals().sum()), len(classes), privacy=privacy)
    return _add_rows(_Start(plan, origin), rows, options, classes)


@dataclass(frozen=True, eq=False)
class _Start:
    """What rows are added to: a plan, its origin, and any model that has counted under it."""

    plan: Plan
    origin: Origin
    model: Model | None = None


def _new_plan(table: Table, labels: Labels, rows: Rows, options: Options) -> _Start:
    """Return a plan for the rows, of which the table has all or a sample. Nothing is counted."""
    plan, origin = make_plan(
        table,
        labels,
        options.recipe,
        options.kinds,
        options.related,
        rows.fold,
        private=options.private,
    )
    return _Start(plan, origin)


@dataclass(frozen=True, eq=False)
class _Counts:
    """The summary of some rows and, for a private model, who had each of their values."""

    summary: Summary
    tallies: ColumnTallies


def _add_rows(
    start: _Start, rows: Rows, options: Options, more_classes: Iterable[Label] = ()
) -> Model:
    """Count the rows under the plan, and return the model of them and of any earlier rows."""
    plan = start.plan
    origin = start.origin
    counts = rows.fold(partial(_count_part, plan, origin, options), _merge_counts)
    if counts is None:
        raise MinriskError(_NO_ROWS)
    summary = counts.summary.with_classes(more_classes)
    if start.model:
        summary = start.model.summary.merge(summary)
    summary = summary.tidy()
    if origin.privacy:
        earlier = [start.model] if start.model else []
        summary = private_summary(plan, summary, origin.privacy.few_valued, counts.tallies, earlier)
    return Model(plan, summary, options.settings(summary.classes), origin)


def _count_part(
    plan: Plan, origin: Origin, options: Options, number: int, table: Table, labels: Labels
) -> _Counts | None:
    """Return the counts of one part, or None if it has no rows."""
    table, labels = without_zero_weights(table, labels)
    if not table.n_rows:
        return None
    summary = plan.summarise(table, labels)
    if not origin.privacy or not options.people_are_known:
        return _Counts(summary, {})
    people = options.people(table, labels, origin.privacy, number)
    return _Counts(summary, tally_columns(plan, people))


def _merge_counts(first: _Counts | None, second: _Counts | None) -> _Counts | None:
    """Return the counts of both runs of parts, either of which may have had no rows."""
    if first is None or second is None:
        return first or second
    summary = first.summary.merge(second.summary)
    return _Counts(summary, merge_tallies(first.tallies, second.tallies))


def merge(first: Model, second: Model) -> Model:
    """Return the model of both models' rows. They must have one plan and the same settings."""
    if difference := first.plan.difference_from(second.plan):
        raise refusal(
            "These models cannot be merged: {difference}. Start each shard from one model's "
            "empty_copy(), or update that with {--empty-copy}, so that all count under one plan.",
            difference=difference,
        )
    summary = first.summary.merge(second.summary).tidy()
    priors = dict(first.settings.priors or ())
    have_same_priors = priors == dict(second.settings.priors or ())
    if first.settings.smoothing != second.settings.smoothing or not have_same_priors:
        raise MinriskError(
            "These models cannot be merged: their smoothing or priors differ. Give both the same."
        )
    if priors:
        priors_by_class(priors, summary.classes)  # refuses a class that has no prior
    if privacy := first.origin.privacy:  # one model may spell a word that the other has hashed
        summary = private_summary(first.plan, summary, privacy.few_valued, {}, [first, second])
    return replace(first, summary=summary)


def require_rows(count: int) -> None:
    """Refuse a table without rows."""
    if not count:
        raise MinriskError(_NO_ROWS)


def require_two_classes(classes: tuple[Label, ...]) -> None:
    """Refuse a table that has only one class."""
    if len(classes) == 1:
        raise MinriskError(
            f"There is only one class, {quote(classes[0])}, so there is nothing to tell "
            "apart. Add rows of another class, or check which column holds the labels."
        )


def emptied(model: Model) -> Model:
    """Return a model with the same plan and classes, and nothing counted."""
    return replace(model, summary=model.plan.empty_summary(model.classes))


def without_zero_weights(table: Table, labels: Labels) -> tuple[Table, Labels]:
    """Return the rows whose weight is above 0. The others bring no class, category or bin."""
    if labels.given_weights is None or labels.given_weights.all():
        return table, labels
    kept = np.flatnonzero(labels.given_weights)
    return table[kept], labels[kept].compact()
