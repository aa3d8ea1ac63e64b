"""Learn a model's plan: everything about it that is fixed before the rows are counted."""

from functools import cache

from minrisk.base.errors import MinriskError, quote
from minrisk.base.runtime.engine import job_of
from minrisk.data.reading.column_kinds import IGNORE, Kinds, resolve_kinds
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample, columns_by_name, draw_sample
from minrisk.data.tables.stream import PassOverRows
from minrisk.data.tables.table import Table, has_times_of_day, holds_dates, holds_zoned
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.default.learn_plan import plan_weighted
from minrisk.models.factor import DrawSample, Factor
from minrisk.models.fitting.private_plan import (
    few_valued_columns,
    private_plan,
    with_rare_levels_pooled,
    with_repeats_restored,
    without_all_rare,
    without_unused_columns,
)
from minrisk.models.fitting.rare_values import People
from minrisk.models.plans import Origin, Plan, Privacy, Recipe
from minrisk.models.scorecard.learn_card import plan_scorecard
from minrisk.models.textbook.discriminant import plan_gaussian
from minrisk.models.textbook.naive import FAMILIES, columns_of, plan_naive
from minrisk.models.textbook.normal import Numeric
from minrisk.models.textbook.tree import plan_tree

# A textbook model's bins or powers are sound once they were learnt on this many rows.
_ENOUGH_FOR_BINS = 100


def make_plan(
    table: Table,
    labels: Labels,
    recipe: Recipe,
    given: Kinds,
    related: Relatedness | None,
    pass_over: PassOverRows,
    *,
    private: bool = False,
) -> tuple[Plan, Origin]:
    """Return the plan that the recipe learns on these rows, and a record of what they were like.

    They may be a sample of a stream, all of whose rows `pass_over` reaches.
    A `private` plan holds no value that only one or two rows had, and no unused column.
    """
    if recipe.transform not in (None, "yeo-johnson"):
        raise MinriskError(f"transform is {quote(recipe.transform)}. Give 'yeo-johnson' or None.")
    recipe.check_classes(labels.classes)
    kinds = _usable_kinds(table, given, recipe)
    privacy = None
    if private:
        features = columns_of(kinds, FAMILIES)
        id_column = related.id_column if related else None
        people = with_repeats_restored(People(table, labels, features, id_column))
        privacy = Privacy(few_valued_columns(table, features), people.equal_rows_are_usual)
        table = with_rare_levels_pooled(table, kinds, people)
        kinds = without_all_rare(table, kinds, recipe)

    @cache
    def sample() -> Sample:
        return draw_sample(table, labels, columns_by_name(table, columns_of(kinds, FAMILIES)))

    with job_of(table.size):
        factors = _plan_factors(table, labels, kinds, recipe, related, sample, pass_over)
    if recipe.model in ("auto", "scorecard"):
        enough_rows = SAMPLING.max_rows
    elif sample.cache_info().currsize:  # some factor has learnt from the sample
        enough_rows = _ENOUGH_FOR_BINS
    else:
        enough_rows = 0
    plan = Plan(recipe, table.names, kinds, tuple(factors))
    if privacy:
        plan = private_plan(without_unused_columns(plan, table), people, sample, privacy.few_valued)
    return plan, _origin(table, labels, enough_rows, privacy)


def _usable_kinds(table: Table, given: Kinds, recipe: Recipe) -> tuple[str, ...]:
    """Return each column's kind, and refuse a table in which the model can use none."""
    kinds = resolve_kinds(table, given, FAMILIES)
    if recipe.scale:  # a scorecard's table of points cannot hold a text
        kinds = tuple(IGNORE if kind == "text" else kind for kind in kinds)
    if FAMILIES.keys().isdisjoint(kinds):
        raise MinriskError(
            "Every column is left out. Give at least one a kind other than 'ignore'."
        )
    return kinds


def _plan_factors(
    table: Table,
    labels: Labels,
    kinds: tuple[str, ...],
    recipe: Recipe,
    related: Relatedness | None,
    sample: DrawSample,
    pass_over: PassOverRows,
) -> list[Factor]:
    """Return the factors of the recipe's model."""
    match recipe.model:
        case "auto":
            factors = plan_weighted(table, labels, kinds, recipe, related, pass_over)
        case "scorecard":
            factors = [plan_scorecard(table, labels, kinds, recipe)]
        case "naive":
            factors = plan_naive(kinds, sample)
        case "tan":
            factors = plan_tree(table, kinds, sample)
        case "lda" | "qda":
            factors = plan_gaussian(kinds, sample, shared=recipe.model == "lda")
    if recipe.transform:
        factors = [f.with_powers(sample) if isinstance(f, Numeric) else f for f in factors]
    return factors


def _origin(table: Table, labels: Labels, enough_rows: int, privacy: Privacy | None) -> Origin:
    """Return what later rows are checked against: these rows' number, classes and dates."""
    columns = table.cells if isinstance(table.cells, list) else ()
    dates = tuple(j for j, column in enumerate(columns) if holds_dates(column))
    with_times = [j for j in dates if has_times_of_day(columns[j])]
    zoned = tuple(j for j in with_times if holds_zoned(columns[j]))
    local = tuple(j for j in with_times if j not in zoned)
    rows = float((labels.totals() * labels.expansion_factors()).sum())
    return Origin(
        rows,
        labels.n_classes,
        enough_rows,
        dates=dates,
        zoned=zoned,
        local=local,
        privacy=privacy,
    )
