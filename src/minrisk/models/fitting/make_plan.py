"""Look at the first rows, and freeze a plan."""

from functools import cache

from minrisk.base.errors import MinriskError, quote
from minrisk.base.runtime.engine import job_of
from minrisk.data.reading.column_kinds import IGNORE, Kinds, resolve_kinds
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample, columns_by_name, draw_sample
from minrisk.data.tables.table import Table, has_times_of_day, holds_dates, holds_zoned
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.default.learn_plan import plan_weighted
from minrisk.models.fitting.private_plan import (
    concealed_plan,
    few_valued_columns,
    with_rare_levels_pooled,
    with_repeats_restored,
    without_all_rare,
)
from minrisk.models.fitting.rare_values import Holders
from minrisk.models.fitting.unused_columns import without_unused_columns
from minrisk.models.plans import Origin, Plan, Recipe
from minrisk.models.scorecard.learn_card import plan_scorecard
from minrisk.models.textbook.discriminant import plan_gaussian
from minrisk.models.textbook.naive import FAMILIES, columns_of, plan_naive
from minrisk.models.textbook.normal import Numeric
from minrisk.models.textbook.tree import plan_tree

_ENOUGH_FOR_BINS = 100


def make_plan(
    table: Table,
    labels: Labels,
    recipe: Recipe,
    given: Kinds,
    related: Relatedness | None = None,
    *,
    private: bool = False,
) -> tuple[Plan, Origin]:
    """A `private` plan holds no value that only one or two rows had, and no unused column."""
    if recipe.transform not in (None, "yeo-johnson"):
        raise MinriskError(f"transform is {quote(recipe.transform)}. Give 'yeo-johnson' or None.")
    recipe.check_classes(labels.classes)
    kinds = resolve_kinds(table, given, FAMILIES)
    if recipe.scale:  # no small table holds a text
        kinds = tuple(IGNORE if kind == "text" else kind for kind in kinds)
    if FAMILIES.keys().isdisjoint(kinds):
        raise MinriskError(
            "Every column is left out. Give at least one a kind other than 'ignore'."
        )
    few_valued = None
    if private:
        features = columns_of(kinds, FAMILIES)
        few_valued = few_valued_columns(table, features)
        id_column = related.id_column if related else None
        holders = with_repeats_restored(Holders(table, labels, features, id_column))
        table = with_rare_levels_pooled(table, kinds, holders)
        kinds = without_all_rare(table, kinds, recipe)

    @cache
    def sample() -> Sample:
        return draw_sample(table, labels, columns_by_name(table, columns_of(kinds, FAMILIES)))

    with job_of(table.size):
        match recipe.model:
            case "auto":
                factors = plan_weighted(table, labels, kinds, recipe, related)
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
    sampled = _ENOUGH_FOR_BINS if sample.cache_info().currsize else 0
    enough = SAMPLING.max_rows if recipe.model in ("auto", "scorecard") else sampled
    rows = float((labels.totals() * labels.growth()).sum())
    columns = table.cells if isinstance(table.cells, list) else ()
    dates = tuple(j for j, column in enumerate(columns) if holds_dates(column))
    timed = [j for j in dates if has_times_of_day(columns[j])]
    zoned = tuple(j for j in timed if holds_zoned(columns[j]))
    local = tuple(j for j in timed if j not in zoned)
    plan = Plan(recipe, table.names, kinds, tuple(factors))
    if few_valued is not None:
        plan = concealed_plan(without_unused_columns(plan, table), holders, sample, few_valued)
    return plan, Origin(
        rows, labels.n_classes, enough, dates=dates, zoned=zoned, local=local, few_valued=few_valued
    )
