"""Look at the first rows, and freeze a plan."""

from functools import cache

from minrisk.densities.families import FAMILIES
from minrisk.errors import MinriskError
from minrisk.models.naive import columns_of, plan_naive
from minrisk.models.plan import Plan, Recipe
from minrisk.tables.kinds import Kinds, resolve_kinds
from minrisk.tables.labels import Labels
from minrisk.tables.sample import Sample, draw_sample
from minrisk.tables.table import Table


def make_plan(table: Table, labels: Labels, recipe: Recipe, given: Kinds) -> Plan:
    kinds = resolve_kinds(table, given, FAMILIES)
    if FAMILIES.keys().isdisjoint(kinds):
        raise MinriskError(
            "Every column is left out. Give at least one a kind other than 'ignore'."
        )

    @cache
    def sample() -> Sample:
        return draw_sample(table, labels, columns_of(kinds, FAMILIES))

    return Plan(recipe, table.names, kinds, tuple(plan_naive(kinds, sample)))
