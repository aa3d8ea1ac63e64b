"""What a predictor knows about its columns: which ones it needs, and what they hold."""

from collections.abc import Collection, Iterable
from typing import Literal, TypeAlias

from minrisk.data.history.features import feature_kinds, value_features
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.data.reading.rules import ReadingRules
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.plans import Plan

ValueType: TypeAlias = Literal["number", "date", "category", "text"]


def date_columns(plan: Plan, reading: ReadingRules | None) -> frozenset[str]:
    """Return the names of the columns that held dates in training."""
    names = set(reading.dates or ()) if reading else set()
    # An estimator's model has no reading rules, but the default model notes its dates itself.
    for factor in plan.factors:
        if isinstance(factor, Tabular):
            names.update(plan.name_of(each.column) for each in factor.coding.horizons)
    return frozenset(names)


def needed_columns(
    plan: Plan, cost_columns: Iterable[str], dates: Collection[str]
) -> dict[str, ValueType]:
    """Return the columns that the model or the costs read, each with the type of its values."""
    types: dict[str, ValueType] = {}
    for column in plan.used_columns:
        name = plan.name_of(column)
        if plan.kinds[column] == "categorical":
            types[name] = "category"
        elif plan.kinds[column] == "text":
            types[name] = "text"
        else:
            types[name] = "date" if name in dates else "number"
    for name in cost_columns:
        types.setdefault(name, "date" if name in dates else "number")
    return types


def cumulative_features(recipe: HistoryRecipe) -> set[str]:
    """Return the features that count a log's days or add up its events.

    They grow as the log gets longer, so their growth is not a sign of drift or of other units.
    """
    columns = value_features(recipe)
    steady = {name for name in columns if not recipe.joined.holds_dates(columns[name])}
    return feature_kinds(recipe).keys() - steady
