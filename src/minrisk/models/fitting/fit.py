"""Fit, update and merge are one path: summarise batches under a plan, and merge the summaries."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.reading.column_kinds import Kinds, resolve_kinds
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Label, Labels, priors_by_class, shares_of
from minrisk.data.tables.table import Table
from minrisk.models.factor import Smoothing
from minrisk.models.fitting.make_plan import make_plan
from minrisk.models.fitting.rare_values import Census, Holders, census_of, concealed, merged_census
from minrisk.models.model import Model
from minrisk.models.plans import Origin, Plan, Recipe, Settings
from minrisk.models.summaries.summary import Summary
from minrisk.models.textbook.naive import FAMILIES, columns_of


@dataclass(frozen=True)
class Options:
    """A user's choices, not yet checked against the data, and what a test design has settled.

    A `private` model keeps no value that only one or two rows had, now or after an update.
    """

    recipe: Recipe
    kinds: Kinds = None
    priors: Any = None
    alpha: Any = 1.0
    shrinkage: Any = "auto"
    related: Relatedness | None = None
    private: bool = False

    @classmethod
    def of(cls, model: Model) -> "Options":
        plan, smoothing, priors = model.plan, model.settings.smoothing, model.settings.priors
        kinds = plan.kinds[0] if len(set(plan.kinds)) == 1 else dict(zip(plan.keys, plan.kinds))
        shrinkage = "auto" if smoothing.shrinkage is None else smoothing.shrinkage
        return cls(plan.recipe, kinds, priors and dict(priors), smoothing.alpha, shrinkage)

    def plan(self, table: Table, labels: Labels) -> tuple[Plan, Origin]:
        return make_plan(table, labels, self.recipe, self.kinds, self.related, private=self.private)

    def holders(self, table: Table, labels: Labels, part: int = 0) -> Holders:
        """Return whose the rows are, which may be a `part` of a stream."""
        features = columns_of(resolve_kinds(table, self.kinds, FAMILIES), FAMILIES)
        id_column = self.related.id_column if self.related else None
        return Holders(table, labels, features, id_column, part)

    def settings(self, classes: tuple[Label, ...]) -> Settings:
        if not isinstance(self.alpha, numbers.Real) or not 0 <= float(self.alpha) < math.inf:
            raise MinriskError(f"alpha is {quote(self.alpha)}. Give a number that is 0 or more.")
        share = isinstance(self.shrinkage, numbers.Real) and 0 <= float(self.shrinkage) <= 1
        if not share and self.shrinkage != "auto":
            raise MinriskError(
                f"shrinkage is {quote(self.shrinkage)}. Give 'auto', or a number from 0 to 1."
            )
        smoothing = Smoothing(float(self.alpha), float(self.shrinkage) if share else None)
        if self.priors is None:
            return Settings(smoothing)
        return Settings(smoothing, tuple(priors_by_class(self.priors, classes).items()))


def fit(table: Table, labels: Labels, options: Options) -> Model:
    """A model of the whole table, which has at least two classes."""
    require_rows(table.n_rows)
    table, labels = weighty_rows(table, labels)
    check_whole(labels.classes, options)
    return update(None, table, labels, options)


def check_whole(classes: tuple[Label, ...], options: Options) -> None:
    """What all rows must meet, and a first batch need not: two classes, and priors for no other."""
    require_two_classes(classes)
    if options.priors is not None:
        shares_of(options.priors, classes)


def require_rows(count: int) -> None:
    if not count:
        raise MinriskError("The table is empty: it has 0 rows. Give at least one row a class.")


def require_two_classes(classes: tuple[Label, ...]) -> None:
    if len(classes) == 1:
        raise MinriskError(
            f"There is only one class, {quote(classes[0])}, so there is nothing to tell "
            "apart. Add rows of another class, or check which column holds the labels."
        )


def update(
    model: Model | None,
    table: Table,
    labels: Labels,
    options: Options,
    more_classes: Iterable[Label] = (),
) -> Model:
    """Add rows to a model. Without one, these rows freeze the plan, and may be of one class."""
    require_rows(table.n_rows)
    table, labels = weighty_rows(table, labels)
    if model:
        plan, origin = model.plan, model.origin
    else:
        plan, origin = options.plan(table, labels)
    counted = Counted.of(plan, origin, options, table, labels)
    return counted.added_to(model, plan, origin, options, more_classes)


@dataclass(frozen=True, eq=False)
class Counted:
    """The summary of some rows, and for a private model who had each of their values."""

    summary: Summary
    census: Census

    @classmethod
    def of(
        cls,
        plan: Plan,
        origin: Origin,
        options: Options,
        table: Table,
        labels: Labels,
        part: int = 0,
    ) -> "Counted":
        summary = summarise(plan, table, labels)
        if origin.few_valued is None:
            return cls(summary, {})
        return cls(summary, census_of(plan, options.holders(table, labels, part)))

    def merge(self, other: "Counted") -> "Counted":
        return Counted(self.summary.merge(other.summary), merged_census(self.census, other.census))

    def added_to(
        self,
        model: Model | None,
        plan: Plan,
        origin: Origin,
        options: Options,
        more_classes: Iterable[Label] = (),
    ) -> Model:
        """Return the model of these rows, and of those of any earlier `model` of the plan."""
        summary = self.summary.with_classes(more_classes)
        if model:
            summary = model.summary.merge(summary)
        summary = summary.tidy()
        if origin.few_valued is not None:
            earlier = [model] if model else []
            summary = concealed(plan, summary, origin.few_valued, self.census, earlier)
        return Model(plan, summary, options.settings(summary.classes), origin)


def merge(first: Model, second: Model) -> Model:
    """The model of both models' rows."""
    if difference := first.plan.difference_from(second.plan):
        raise refusal(
            "These models cannot be merged: {difference}. Start each shard from one model's "
            "empty_copy(), or update that with {--empty-copy}, so that all count under one plan.",
            difference=difference,
        )
    summary = first.summary.merge(second.summary).tidy()
    ours, theirs = first.settings, second.settings
    if (ours.smoothing, dict(ours.priors or ())) != (theirs.smoothing, dict(theirs.priors or ())):
        raise MinriskError(
            "These models cannot be merged: their smoothing or priors differ. Give both the same."
        )
    if ours.priors is not None:
        priors_by_class(dict(ours.priors), summary.classes)
    if (few_valued := first.origin.few_valued) is not None:  # one may spell what the other hashed
        summary = concealed(first.plan, summary, few_valued, {}, [first, second])
    return replace(first, summary=summary)


def emptied(model: Model) -> Model:
    """The same plan and classes with nothing counted."""
    return replace(model, summary=model.plan.empty_summary(model.classes))


def summarise(plan: Plan, table: Table, labels: Labels) -> Summary:
    """Batches depend on the table alone and merge in order, so threads change no bit."""
    width = plan.width(table)
    in_place = table.is_by_column and all(factor.counts_in_place() for factor in plan.factors)
    batches = table.batches(width / 3 if in_place else width)
    with job_of(table.n_rows * width):
        parts = map_in_order(lambda rows: plan.summarise(table[rows], labels[rows]), batches)
        return reduce(Summary.merge, parts)


def weighty_rows(table: Table, labels: Labels) -> tuple[Table, Labels]:
    """A row of weight zero is no row: it brings no class, category or bin."""
    if labels.given_weights is None or labels.given_weights.all():
        return table, labels
    kept = np.flatnonzero(labels.given_weights)
    return table[kept], labels[kept].compact()
