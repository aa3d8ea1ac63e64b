"""Make the table of a log: at all its cut-offs to learn from, or at one day to decide."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import polars as pl

from minrisk.base.errors import MinriskError, listed
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.history.entity_table import (
    EntityTable,
    check_overlap,
    learn_entity_table,
)
from minrisk.data.history.event_log import DAY, ENTITY, SPELLING, EventLog, kept_name
from minrisk.data.history.features import (
    feature_kinds,
    feature_names,
    rows_at,
    with_outcomes,
)
from minrisk.data.history.hindsight import has_survivorship_bias, hindsight_in_table
from minrisk.data.history.learn_recipe import LearntLog, Task, learn_recipe
from minrisk.data.history.periods import date_of, earlier
from minrisk.data.history.recipe import CUTOFF, OUTCOME, YES, HistoryRecipe
from minrisk.data.reading.cells import Cells, open_cells
from minrisk.data.reading.column_kinds import checked_kind
from minrisk.data.reading.dialect import Dialect, Expected

_HASHES = 2**64


@dataclass(frozen=True, eq=False)
class Sources:
    """A log as the user gave it, with any table of entities and the options for reading both."""

    log: object
    join: object
    dialect: Dialect

    @property
    def join_dialect(self) -> Dialect:
        """The options that hold for the joined table: those of values, and not of the layout."""
        given = self.dialect
        return Dialect(
            decimal=given.decimal,
            date_order=given.date_order,
            missing=given.missing,
            exact_text=given.exact_text,
        )

    def check_is_table(self, as_of: object) -> None:
        """Refuse the options of an event log, for a model that was trained on a table."""
        if as_of is not None or self.join is not None:
            raise refusal(
                "{--as-of} and {--join} are for a model of an event log, and this one was "
                "trained on a table. Leave them out."
            )


@dataclass(frozen=True, eq=False)
class OpenHistory:
    """A log that has been read, with its recipe and any table of entities.

    Attributes:
        cutoffs: The days whose outcomes the log holds, in ascending order.
        other_kinds: The kinds that the user gave for names that are not columns of either file.
        trusted: The files' columns that the user gave a kind, and so vouches for.
        kept: The columns that each row is to have as they were written. Of one of the log's,
            that is its last value.
    """

    log: EventLog
    recipe: HistoryRecipe
    entities: EntityTable | None
    cutoffs: Sequence[int] = ()
    other_kinds: Mapping[str, str] = field(default_factory=dict)
    trusted: Collection[str] = ()
    kept: tuple[str, ...] = ()

    def rows(
        self, cutoffs: Sequence[int], notify: Notify, *, labelled: bool, share: float = 1.0
    ) -> pl.DataFrame:
        """Return the rows of a random `share` of the entities, in order of cut-off and entity."""
        recipe = self.recipe
        self._check_names(labelled=labelled)
        joined_names = self.entities.values.columns if self.entities else []
        kept_of_log = tuple(name for name in self.kept if kept_name(name) not in joined_names)
        parts = []
        for events in self.log.buckets():
            if share < 1:
                events = events.filter(pl.col(ENTITY).hash(seed=1) < int(share * _HASHES))
            for cutoff in cutoffs:
                rows = rows_at(events, cutoff, recipe, kept_of_log)
                if self.entities:
                    rows = self.entities.joined_to(rows)
                parts.append(with_outcomes(rows, events, cutoff, recipe) if labelled else rows)
        # Shorter keys come first, so that IDs which are numbers are in their order.
        rows = pl.concat(parts, how="vertical_relaxed").sort(
            CUTOFF, pl.col(ENTITY).str.len_chars(), ENTITY
        )
        if self.entities and rows.height and (self.kept or recipe.joined.kinds):
            check_overlap(self.entities, rows, notify)
        names = {SPELLING: recipe.who} | {kept_name(name): name for name in self.kept}
        return _with_one_spelling(rows).drop(ENTITY).rename(names)

    def _check_names(self, *, labelled: bool) -> None:
        """Refuse a table in which two columns would have the same name."""
        names = [self.recipe.who, CUTOFF, *feature_names(self.recipe), *self.kept]
        if labelled:
            names.append(OUTCOME)
        names += map(self.recipe.joined.feature_of, self.recipe.joined.kinds)
        if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
            raise MinriskError(
                f"The table would have the column {listed(repeated, 3)} twice. Rename the column "
                "that it comes from."
            )


def _with_one_spelling(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with each entity spelt as at its first cut-off. Plain numbers are typed."""
    spellings = rows.select(pl.col(SPELLING).first().over(ENTITY)).to_series()
    if spellings.dtype == pl.String:
        spellings = spellings.str.strip_chars()
        numbers = spellings.cast(pl.Int64, strict=False)
        if (numbers.cast(pl.String).eq_missing(spellings)).all():
            spellings = numbers
    return rows.with_columns(spellings)


def open_history(
    sources: Sources,
    task: Task,
    notify: Notify,
    kinds: Mapping[str, str],
    known_kinds: Sequence[str],
    as_of: int | None = None,
) -> OpenHistory:
    """Read a log for the first time.

    `kinds` may name its columns, joined ones, or features. Each must be one of the `known_kinds`.
    With a day `as_of`, the log is taken to end before it.
    """
    for kind in kinds.values():
        checked_kind(kind, known_kinds)
    cells = open_cells(sources.log, sources.dialect, notify, Expected([task.who, task.when]))
    files = [cells]
    learnt = learn_recipe(cells, task, _kinds_for(cells, kinds), notify, as_of)
    recipe = learnt.recipe
    entities = None
    if sources.join is not None:
        cells = open_cells(sources.join, sources.join_dialect, notify, Expected([recipe.who]))
        files.append(cells)
        joined_kinds = _kinds_for(cells, kinds)
        entities = learn_entity_table(cells, recipe.who, joined_kinds, known_kinds)
        entities = _without_hindsight(entities, learnt, joined_kinds, notify)
        recipe = msgspec.structs.replace(recipe, joined=entities.columns)
    return OpenHistory(
        log=learnt.log,
        recipe=recipe,
        entities=entities,
        cutoffs=learnt.cutoffs,
        other_kinds={
            name: kind
            for name, kind in kinds.items()
            if not any(file.own_name(str(name)) for file in files)
        },
        trusted=[name for file in files for name in _kinds_for(file, kinds)],
    )


def _kinds_for(cells: Cells, kinds: Mapping[str, str]) -> dict[str, str]:
    """Return the kinds that are given for the table's columns, by its own names."""
    return {own: kind for name, kind in kinds.items() if (own := cells.own_name(str(name)))}


def _without_hindsight(
    entities: EntityTable, learnt: LearntLog, given: Collection[str], notify: Notify
) -> EntityTable:
    """Leave out the columns that plainly know of later events, unless they were `given` a kind."""
    if not learnt.cutoffs:
        return entities
    if has_survivorship_bias(entities, learnt.log, learnt.cutoffs[-1], learnt.recipe.active):
        if names := [name for name in entities.columns.kinds if name not in given]:
            notify(Notice("only-survivors", *names, source=entities.name))
        return entities.without(names)
    found = hindsight_in_table(entities, learnt.log, learnt.recipe.numbers, learnt.cutoffs)
    names = [name for name in found if name not in given]
    for name in names:
        notify(Notice("hindsight", name, source=entities.name))
    return entities.without(names)


def labelled_table(
    history: OpenHistory, notify: Notify, most_cells: float | None = None
) -> pl.DataFrame:
    """Return the rows at all cut-offs, with their outcomes.

    If they would have over `most_cells`, a random share of the entities is taken.
    """
    recipe = history.recipe
    n_recurring, n_rows = _count_rows(history)
    if not n_recurring:
        raise refusal(
            "No {column} has events on two different days, so there is no history to learn from. "
            "Give {--who} the column that names the customer, and not the order.",
            column=recipe.who,
        )
    if _is_monthly(history.log) and re.fullmatch(r"2[89]d|3[01]d|4w", recipe.horizon):
        notify(Notice("monthly-events", horizon=recipe.horizon))
    n_cells = n_rows * len(feature_kinds(recipe))
    share = 1.0 if most_cells is None else min(most_cells / max(n_cells, 1), 1.0)
    if share < 1:
        notify(Notice("sampled-entities", rows=n_rows, share=share))
    table = history.rows(history.cutoffs, notify, labelled=True, share=share)
    check_outcomes(table, recipe, "at any cut-off")
    return table


def _is_monthly(log: EventLog) -> bool:
    """Return whether most days with an event come a month after the entity's last one."""
    gaps = next(log.buckets()).select(pl.col(DAY).diff().over(ENTITY)).to_series()
    return bool(gaps.is_between(28, 31).sum() > (gaps > 0).sum() / 2)


def _count_rows(history: OpenHistory) -> tuple[int, int]:
    """Return the number of entities with events on several days, and that of the table's rows."""
    n_recurring = 0
    n_rows = 0
    for events in history.log.buckets():
        visits = events.select(ENTITY, DAY).unique()
        n_recurring += visits.filter(pl.col(ENTITY).is_duplicated())[ENTITY].n_unique()
        for cutoff in history.cutoffs:
            is_active = pl.col(DAY).is_between(earlier(cutoff, history.recipe.active), cutoff - 1)
            n_rows += visits.filter(is_active)[ENTITY].n_unique()
    return n_recurring, n_rows


def check_outcomes(rows: pl.DataFrame, recipe: HistoryRecipe, where: str) -> None:
    """Refuse rows that all have the same outcome. `where` says at which cut-offs they are."""
    n_yes = (rows[OUTCOME] == YES).sum()
    if not rows.height:
        template = "No entity is active {where}. Give a longer {--active}."
    elif not n_yes:
        template = (
            "The outcome never happens {where}: no active entity has {event} within {horizon}. "
            "Give a longer {--horizon}, or a log with more such events."
        )
    elif n_yes == rows.height:
        template = (
            "The outcome always happens {where}: every active entity has {event} within "
            "{horizon}. Give a shorter {--horizon}, or a log that has the lost entities too."
        )
    else:
        return
    raise refusal(template, where=where, event=recipe.predicted_event, horizon=recipe.horizon)


def table_as_of(history: OpenHistory, day: int, notify: Notify, *, labelled: bool) -> pl.DataFrame:
    """Return a row for each entity that is active on that day, and refuse a day without any."""
    table = history.rows([day], notify, labelled=labelled)
    if not table.height:
        raise refusal(
            "No entity of {source} has an event in the {active} before {day}. Give another "
            "{--as-of}.",
            source=history.log.name,
            active=history.recipe.active,
            day=date_of(day),
        )
    return table
