"""Apply a stored recipe to a later log, to decide each active entity as of one day."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.history.entity_table import EntityTable, read_entity_table
from minrisk.data.history.event_log import (
    CATEGORY,
    NUMBER,
    EventLog,
    note_holes,
    note_strays,
    read_log,
)
from minrisk.data.history.features import feature_kinds, feature_names
from minrisk.data.history.periods import date_of, day_of, earlier, later
from minrisk.data.history.recipe import CUTOFF, HistoryRecipe
from minrisk.data.history.tables import OpenHistory, Sources, table_as_of
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.formats.frame import NamedFrame
from minrisk.data.reading.rules import (
    ModelColumns,
    open_as_trained,
    open_for_model,
    with_model_names,
)
from minrisk.data.tables.levels import spelling_matcher

AsOf = str | dt.date | None
"""The day on which entities are decided, as a date or as text such as "2024-07-01"."""


def day_given(as_of: AsOf) -> int | None:
    """Return the day that the user has named, if any."""
    if as_of is None:
        return None
    try:
        moment = dt.datetime.fromisoformat(str(as_of).strip())
    except ValueError:
        moment = None
    if moment is None or moment.time() != dt.time() or moment.year > 9000:
        raise refusal("{--as-of} is {given!r}. Give a day, such as 2024-07-01.", given=str(as_of))
    return day_of(moment.date())


@dataclass(frozen=True, eq=False)
class EntityRows:
    """The data that a model of a log was given, as the rows to decide.

    Attributes:
        made: The rows that were made of a log, or None if the data holds the features already.
        day: The cut-off of those that were made.
        names_entities: Whether the rows have the column of entities.
    """

    made: NamedFrame | None
    day: int | None = None
    names_entities: bool = True


def entity_rows(
    recipe: HistoryRecipe,
    sources: Sources,
    as_of: AsOf,
    notify: Notify,
    *,
    keep: Sequence[str] = (),
    with_outcomes: bool = False,
) -> EntityRows:
    """Return the features of each active entity, as of a day or else of the end of the log.

    The rows also have the columns to `keep` that either file has, and `with_outcomes` their
    outcomes if the log holds them.
    """
    day = day_given(as_of)
    opened = _open(recipe, sources, day, keep, notify)
    if isinstance(opened, Cells):
        return EntityRows(made=None, names_entities=opened.own_name(recipe.who) is not None)
    log = opened.log
    if day is None:
        note_strays(log, notify)
        day = log.span.end
    check_day(log, day, recipe, notify)
    _check_reach(log, day, recipe)
    note_holes(log, day - recipe.lookback, day, notify)

    labelled = with_outcomes and later(day, recipe.horizon) <= log.span.end
    if labelled and day < recipe.end:
        notify(Notice("learnt-outcomes", day=date_of(day), until=date_of(recipe.end)))
        labelled = False
    rows = table_as_of(opened, day, notify, labelled=labelled)
    return EntityRows(made=NamedFrame(log.name, rows), day=day)


def rows_with_outcomes(
    recipe: HistoryRecipe, sources: Sources, as_of: AsOf, notify: Notify, keep: Sequence[str]
) -> tuple[NamedFrame, int] | None:
    """Return each active entity's features and outcome as of a day, and that day.

    By default it is the latest day whose outcomes the log holds. The result is None if the data is
    no log, but holds the features already.
    """
    day = day_given(as_of)
    opened = _open(recipe, sources, day, keep, notify)
    if isinstance(opened, Cells):
        return None
    log = opened.log
    latest = earlier(log.span.end, recipe.horizon)
    if day is None:
        note_strays(log, notify)
        day = latest
    if later(day, recipe.horizon) > log.span.end:
        raise refusal(
            "{source} ends on {last}, so it lacks the outcomes of the {horizon} from {day} on. "
            "Give a newer log, or an {--as-of} of {latest} or earlier.",
            source=log.name,
            last=date_of(log.span.end - 1),
            horizon=recipe.horizon,
            day=date_of(day),
            latest=date_of(latest),
        )
    _check_reach(log, day, recipe)
    note_holes(log, day - recipe.lookback, later(day, recipe.horizon), notify)
    return NamedFrame(log.name, table_as_of(opened, day, notify, labelled=True)), day


def _open(
    recipe: HistoryRecipe, sources: Sources, day: int | None, keep: Sequence[str], notify: Notify
) -> OpenHistory | Cells:
    """Return the log as the recipe reads it, or the cells of a table that holds the features."""
    keys = ModelColumns((recipe.who, recipe.when), (CATEGORY, NUMBER), levels={})
    notices: list[Notice] = []  # A table of features is opened again, and gets its notices then.
    cells = open_as_trained(
        sources.log, sources.dialect, notices.append, keys, recipe.reading, every_row=False
    )
    if _holds_features(cells, recipe):
        _refuse_options_of_a_log(cells, sources, day)
        return cells
    history = _read_by_recipe(cells, keys, recipe, sources, keep, notify)
    for notice in notices:
        notify(notice)
    return history


def _holds_features(cells: Cells, recipe: HistoryRecipe) -> bool:
    """Return whether the data is a table of features without a column of times, and not a log."""
    has_feature = any(map(cells.own_name, feature_names(recipe)))
    return has_feature and (recipe.when == CUTOFF or cells.own_name(recipe.when) is None)


def _read_by_recipe(
    cells: Cells,
    keys: ModelColumns,
    recipe: HistoryRecipe,
    sources: Sources,
    keep: Sequence[str],
    notify: Notify,
) -> OpenHistory:
    """Read the log, whose entities and times are in the `keys`, and any table of entities.

    A name to `keep` is first that of a feature, then of a joined column, and then of the log's.
    """
    used = _log_columns(recipe)
    needed = ModelColumns(keys.names + used.names, keys.kinds + used.kinds, used.levels)
    cells, _ = with_model_names(cells, sources.dialect, needed, None, recipe.reading)
    keep = _not_among(keep, [recipe.who, CUTOFF, *feature_kinds(recipe)])
    entities, kept_of_entities = _entities(recipe, sources, keep, notify)
    kept_of_log = _found_in(cells, _not_among(keep, kept_of_entities))
    log = read_log(cells, recipe.who, recipe.when, used, kept_of_log)
    return OpenHistory(log, recipe, entities, kept=(*kept_of_entities, *kept_of_log))


def _not_among(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Return the names that are not a spelling of any of the others."""
    find = spelling_matcher(dict(zip(others, others)))
    return [name for name in names if not find(name)]


def _log_columns(recipe: HistoryRecipe) -> ModelColumns:
    """Return the log's columns that the features need, with the values that those name."""
    levels = {each.name: each.levels_with_share for each in recipe.categories}
    if recipe.outcome:
        column, value = recipe.outcome
        levels[column] = (*levels.get(column, ()), value)
    kinds = dict.fromkeys(recipe.numbers, NUMBER) | dict.fromkeys(levels, CATEGORY)
    return ModelColumns(tuple(kinds), tuple(kinds.values()), levels)


def _found_in(cells: Cells, names: Sequence[str]) -> list[str]:
    """Return the table's own name for each of these columns that it has."""
    return list(dict.fromkeys(filter(None, map(cells.own_name, names))))


def _refuse_options_of_a_log(cells: Cells, sources: Sources, day: int | None) -> None:
    """Refuse a day or a table to join, as the user has given the features in place of a log."""
    if day is not None or sources.join is not None:
        raise refusal(
            "{source} already holds the features, so {--as-of} and {--join} cannot change it. "
            "Leave them out, or give the log.",
            source=cells.name,
        )


def _entities(
    recipe: HistoryRecipe, sources: Sources, keep: Sequence[str], notify: Notify
) -> tuple[EntityTable | None, list[str]]:
    """Return any table of entities, and those of the columns to `keep` that it has."""
    columns = recipe.joined
    if sources.join is None:
        if columns.kinds:
            raise refusal(
                "The model also needs {columns:3} from the table of entities. Give it with "
                "{--join}.",
                columns=tuple(columns.kinds),
            )
        return None, []
    wanted = ModelColumns(tuple(columns.kinds), tuple(columns.kinds.values()), levels={})
    cells, _ = open_for_model(
        sources.join,
        sources.join_dialect,
        notify,
        wanted,
        None,
        columns.reading,
        every_row=False,
    )
    kept = _found_in(cells, keep)
    return read_entity_table(cells, recipe.who, columns, kept), kept


def check_day(log: EventLog, day: int, recipe: HistoryRecipe, notify: Notify) -> None:
    """Refuse a day long after the end of the log, on which every entity would seem to be lost."""
    silence = day - log.span.end
    last = date_of(log.span.end - 1)
    if silence > max(recipe.horizon_days, log.span.longest_silence):
        raise refusal(
            "{source} ends on {last}, long before {day}, so every entity would seem to be lost. "
            "Give a newer log, or leave {--as-of} out.",
            source=log.name,
            last=last,
            day=date_of(day),
        )
    if silence > log.span.longest_silence:
        notify(Notice("stale-log", source=log.name, last=last, days=silence))


def _check_reach(log: EventLog, day: int, recipe: HistoryRecipe) -> None:
    """Refuse a log that starts too late, so that its counts would be lower than in training."""
    n_days = max(day - log.span.start, 0)
    # An export that covers the whole time may still have no event on its first days.
    start = max(day - recipe.needed_days, recipe.start)
    if log.span.start - log.span.longest_silence > start:
        raise refusal(
            "{source} has {days:days} of events before {day}, and the model's windows need "
            "{needed:,}. Give the events from {start} on.",
            source=log.name,
            days=n_days,
            day=date_of(day),
            needed=max(day - start, 1),
            start=date_of(start),
        )
