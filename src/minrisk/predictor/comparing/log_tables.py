"""Turn an event log into the labelled tables on which models of that log are compared."""

from collections.abc import Mapping, Sequence

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.data.history.apply_recipe import AsOf, rows_with_outcomes
from minrisk.data.history.periods import date_of, later
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.data.history.tables import Sources
from minrisk.data.reading.formats.frame import NamedFrame
from minrisk.predictor.history import predict_the_same
from minrisk.predictor.listener import Listener
from minrisk.predictor.predictor import Predictor


def tables_of_log(
    models: Mapping[str, Predictor],
    sources: Sources,
    as_of: AsOf,
    keep: Sequence[str],
    listener: Listener,
) -> dict[str, NamedFrame] | None:
    """Return each model's table of features and outcomes, or None if the data is not an event log.

    All tables have the same entities in the same order. A model that was trained on a table, such
    as one from `History.table`, gets the features of the first model that has a recipe.
    """
    recipes = {name: model.history for name, model in models.items() if model.history}
    if not recipes:
        sources.check_is_table(as_of)
        return None
    _check_same_outcome(recipes)
    tables = {}
    for name, recipe in recipes.items():
        rows = rows_with_outcomes(recipe, sources, as_of, listener.notify, keep)
        if rows is None:
            return None
        tables[name], day = rows
        _check_same_entities(recipes, name)
        _check_not_learnt(name, recipe, day)
    listener.inform(
        f"The models decide as of {date_of(day)}, and are judged by the events from that day to "
        f"{date_of(later(day, recipe.horizon) - 1)}."
    )
    first_table = next(iter(tables.values()))
    return {name: tables.get(name, first_table) for name in models}


def _check_same_outcome(recipes: Mapping[str, HistoryRecipe]) -> None:
    """Refuse a model whose outcome is not the first model's, on a log as on a table of features."""
    (first_name, first), *rivals = recipes.items()
    for name, recipe in rivals:
        if not predict_the_same(recipe, first):
            raise refusal(
                "{name!r} and {first!r} predict different things. Compare models that were trained "
                "with the same {--who}, {--when}, {--horizon} and {--outcome}.",
                name=name,
                first=first_name,
            )


def _check_same_entities(recipes: Mapping[str, HistoryRecipe], name: str) -> None:
    """Refuse a model that would make rows for other entities of the log than the first model."""
    first_name = next(iter(recipes))
    if recipes[name].active != recipes[first_name].active:
        raise refusal(
            "{name!r} and {first!r} take different entities to be active. Compare models that were "
            "trained with the same {--active}.",
            name=name,
            first=first_name,
        )


def _check_not_learnt(name: str, recipe: HistoryRecipe, day: int) -> None:
    """Refuse a model that has learnt from some of the events by which it would be judged."""
    if day < recipe.end:
        raise MinriskError(
            f"{quote(name)} has learnt from the events up to {date_of(recipe.end - 1)}, so it "
            f"cannot be judged as of {date_of(day)}. Compare as of {date_of(recipe.end)} or later, "
            f"on a log that reaches {date_of(later(recipe.end, recipe.horizon) - 1)}; or train "
            f"the model on the events before {date_of(day)}."
        )
