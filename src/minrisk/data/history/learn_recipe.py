"""Read a log for the first time, and settle its recipe and its cut-offs."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.history.event_log import (
    CATEGORY,
    DAY,
    ENTITY,
    NUMBER,
    EventLog,
    learn_columns,
    note_holes,
    note_strays,
    read_log,
)
from minrisk.data.history.hindsight import hindsight_in_log
from minrisk.data.history.periods import cutoffs_of, date_of
from minrisk.data.history.recipe import CategoryColumn, HistoryRecipe, lookback_of
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.rules import ModelColumns, ReadingRules
from minrisk.data.tables.levels import spelling_matcher

# The column of a value's number of events. No column of a user's can have this name.
_COUNT = "\0count"
# A category varies if more than this share of the entities with several events have several values.
_VARYING_SHARE = 0.05
# A category's last value is a feature if it has this few values, or this many entities per value.
_FEW_VALUES = 20
_ENTITIES_A_VALUE = 10
# This many of its commonest values get a share, if each is in at least this share of the events.
_SHARED_LEVELS = 3
_LEAST_LEVEL_SHARE = 0.05


@dataclass(frozen=True)
class Task:
    """What is to be predicted from a log. Its public subclass `History` checks the fields."""

    who: str
    when: str
    horizon: str
    active: str
    outcome: tuple[str, str] | None


@dataclass(frozen=True, eq=False)
class LearntLog:
    """A log with its recipe, and the cut-offs whose outcomes it holds in ascending order."""

    log: EventLog
    recipe: HistoryRecipe
    cutoffs: list[int]


def learn_recipe(
    cells: Cells, task: Task, kinds: Mapping[str, str], notify: Notify, as_of: int | None = None
) -> LearntLog:
    """Read the log, and choose its cut-offs and features. `kinds` are given for its columns.

    A category's features are chosen by the events before the first cut-off, so that no outcome
    has a say. With a day `as_of`, the log is taken to end before it, and may have no cut-off.
    """
    who = cells.find(task.who, f"in {cells.name} to take the entities from")
    when = cells.find(task.when, f"in {cells.name} to take the dates from")
    outcome_column = task.outcome and cells.find(task.outcome[0], "to take the outcome from")
    if len({who, when, outcome_column}) < 3:
        raise refusal(
            "One column is given for two of {--who}, {--when} and {--outcome}. Give each its own."
        )
    if outcome_column:
        kinds = {**kinds, outcome_column: CATEGORY}
    columns = learn_columns(cells, who, when, kinds)
    log = read_log(cells, who, when, columns)
    if as_of is None:
        note_strays(log, notify)
    else:
        log = log.before(as_of)

    cutoffs = cutoffs_of(log.span, task.horizon)
    if not cutoffs and as_of is None:
        raise refusal(
            "{source} covers {days:days}, from {first} to {last}, which is no more than two "
            "horizons of {horizon}: one is needed to learn from, and one to test on. Give a "
            "longer log, or a shorter {--horizon}.",
            source=log.name,
            days=log.span.days,
            first=date_of(log.span.start),
            last=date_of(log.span.end - 1),
            horizon=task.horizon,
        )
    note_holes(log, log.span.start, log.span.end, notify)
    numbers = _of_kind(columns, NUMBER)
    for name in hindsight_in_log(log, numbers, cutoffs) if cutoffs else ():
        if name not in kinds:
            notify(Notice("hindsight", name, source=log.name))
            numbers = tuple(other for other in numbers if other != name)
    outcome = None
    if task.outcome and outcome_column:
        outcome = outcome_column, _outcome_value(log, outcome_column, task.outcome[1])
    first_cutoff = min(cutoffs, default=log.span.end)
    latest_cutoff = max(cutoffs, default=log.span.end)
    category_names = _of_kind(columns, CATEGORY)
    categories = _categories(log, category_names, first_cutoff)
    used = {outcome_column, *(each.name for each in categories)}
    if unused := [name for name in category_names if name not in used]:
        notify(Notice("too-many-values", *unused))
    recipe = HistoryRecipe(
        who=who,
        when=when,
        horizon=task.horizon,
        active=task.active,
        outcome=outcome,
        numbers=numbers,
        categories=categories,
        reading=ReadingRules.of(cells, Relations(), None),
        needed_days=min(lookback_of(task.horizon, task.active), latest_cutoff - log.span.start),
        start=log.span.start,
        end=log.span.end,
    )
    return LearntLog(log, recipe, cutoffs)


def _of_kind(columns: ModelColumns, kind: str) -> tuple[str, ...]:
    """Return the names of the columns of this kind."""
    return tuple(name for name, own in zip(columns.names, columns.kinds) if own == kind)


def _outcome_value(log: EventLog, column: str, given: str) -> str:
    """Return the log's own spelling of the value that the user has named."""
    values: list[str] = sorted(
        {value for events in log.buckets() for value in events[column].drop_nulls().unique()}
    )
    if (found := spelling_matcher(dict(zip(values, values)))(given)) is None:
        remedy = suggest(given, values) if values else "Name another column."
        raise MinriskError(
            f"No event has {quote(given)} in column {quote(column)}, so the outcome never happens. "
            f"{remedy}"
        )
    return found


def _categories(log: EventLog, names: tuple[str, ...], cutoff: int) -> tuple[CategoryColumn, ...]:
    """Return the features of each category, by its values before the cut-off.

    The first bucket with such events is a random sample of whole entities.
    """
    if not names:
        return ()
    early = (events.filter(pl.col(DAY) < cutoff) for events in log.buckets())
    events = next(each for each in early if each.height)
    described = (_category(events.select(ENTITY, name).drop_nulls(), name) for name in names)
    return tuple(
        each
        for each in described
        if each.has_last_value or each.has_variety or each.levels_with_share
    )


def _category(events: pl.DataFrame, name: str) -> CategoryColumn:
    """Return the features that suit one category, from the events that have a value in it."""
    counts = (
        events.group_by(name)
        .agg(pl.len().alias(_COUNT))
        .sort(_COUNT, name, descending=[True, False])
    )
    by_entity = events.group_by(ENTITY).agg(
        is_repeated=pl.len() > 1, varies=pl.col(name).n_unique() > 1
    )
    varies = (
        by_entity.filter("varies").height > _VARYING_SHARE * by_entity.filter("is_repeated").height
    )
    n_values = counts.height
    # The last share of a few values would follow from the others.
    commonest = counts.head(min(_SHARED_LEVELS, max(n_values - 1, 0)))
    common = commonest.filter(pl.col(_COUNT) >= _LEAST_LEVEL_SHARE * events.height)
    return CategoryColumn(
        name=name,
        has_last_value=n_values <= max(_FEW_VALUES, by_entity.height / _ENTITIES_A_VALUE),
        has_variety=varies and n_values > _SHARED_LEVELS + 1,
        levels_with_share=tuple(common[name]) if varies else (),
    )
