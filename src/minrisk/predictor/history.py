"""`History`, which says what to predict from an event log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack, cast

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.data.history.apply_recipe import AsOf, check_day, day_given
from minrisk.data.history.learn_recipe import Task
from minrisk.data.history.periods import checked_duration, days_in, nearest_year
from minrisk.data.history.tables import Sources, labelled_table, open_history, table_as_of
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import folded, label_of
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.listener import listening
from minrisk.predictor.user_frames import dialect_given, kinds_given, name_given, new_frame_like

if TYPE_CHECKING:
    from collections.abc import Mapping

    from minrisk.data.history.recipe import HistoryRecipe
    from minrisk.predictor.user_frames import Data, FrameT, NonFrame, ReadingOptions

# By default an entity stays active for this many horizons after an event,
_ACTIVE_HORIZONS = 4
# and for at least this many days.
_FEWEST_ACTIVE_DAYS = 28


@dataclass(frozen=True, init=False)
class History(Task):
    """What to predict from an event log: whether each active entity has an event within a horizon.

    Give it to `train` in place of a target. The classes are "yes" and "no".

    Args:
        who: The column that identifies each event's entity, such as a customer ID.
        when: The column of each event's date or time.
        horizon: How far to look ahead, such as "90d", "12w" or "6mo".
        active: An entity is active on a day, and so gets a row, if it had an event within this time
            before that day. The default is four horizons, and at least 28 days.
        outcome: A column and a value, such as `("status", "cancelled")`. Only events of that kind
            then make the outcome "yes".

    >>> History(who="customer", when="date", horizon="90 days")
    History(who='customer', when='date', horizon='90d', active='365d', outcome=None)
    """

    def __init__(
        self,
        who: str,
        when: str,
        horizon: str,
        active: str | None = None,
        outcome: tuple[str, Label] | None = None,
    ) -> None:
        horizon = checked_duration(horizon, "horizon")
        vars(self).update(
            who=name_given(who),
            when=name_given(when),
            horizon=horizon,
            active=_usual_active(horizon) if active is None else checked_duration(active, "active"),
            outcome=_checked_outcome(outcome),
        )

    def asks_the_same_as(self, recipe: HistoryRecipe) -> bool:
        """Return whether a model with that recipe predicts the same outcome. :meta private:"""
        return predict_the_same(self, recipe)

    def table(
        self,
        log: FrameT | NonFrame,
        *,
        join: Data | None = None,
        as_of: AsOf = None,
        kinds: Mapping[str, str] | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> FrameT:
        """Return a row for each active entity at each cut-off, as `minrisk history` writes it.

        Its columns are `who`, `cutoff`, the features and `outcome`. It comes in the log's own
        library, and in Polars for a path or dicts.

        Args:
            log: A row for each event, in any order, and in any form that `train` takes.
            join: A table with one row for each entity, whose columns are added.
            as_of: Give only the rows of this day, without an outcome.
            kinds: As for `train`, for the columns of the log and of the joined table.
            reading: Any options of `read_table`.

        >>> days = {"ann": [1, 3, 4, 6, 8], "bob": [2, 4]}
        >>> log = [{"who": who, "day": f"2024-01-0{d}"} for who in days for d in days[who]]
        >>> table = History("who", "day", horizon="2d").table(log)
        >>> table.select("who", "days since the last event", "outcome").rows()[-2:]
        [('ann', 1, 'yes'), ('bob', 3, 'no')]
        """
        day = day_given(as_of)
        sources = Sources(log, join, dialect_given(self.table, reading))
        with listening() as listener:
            notify = listener.notify
            history = open_history(sources, self, notify, kinds_given(kinds), list(FAMILIES), day)
            if unknown := list(history.other_kinds):
                raise MinriskError(
                    f"A kind is given for {quote(unknown[0])}, but there is no such column. Name "
                    "one of the log, or of the joined table."
                )
            if day is None:
                rows = labelled_table(history, notify)
            else:
                check_day(history.log, day, history.recipe, notify)
                rows = table_as_of(history, day, notify, labelled=False)
        return cast("FrameT", new_frame_like(log, rows))


def predict_the_same(first: Task | HistoryRecipe, second: Task | HistoryRecipe) -> bool:
    """Return whether the two define an entity's outcome in the same way.

    `active` plays no part, as it only decides which entities get a row.
    """

    def definition(task: Task | HistoryRecipe) -> list[str]:
        return [folded(each) for each in (task.who, task.when, task.horizon, *(task.outcome or ()))]

    return definition(first) == definition(second)


def _usual_active(horizon: str) -> str:
    """Return the default time for which an event keeps its entity active."""
    days = max(_ACTIVE_HORIZONS * days_in(horizon), _FEWEST_ACTIVE_DAYS)
    return f"{nearest_year(days)}d"


def _checked_outcome(outcome: object) -> tuple[str, str] | None:
    """Return the outcome's column and value as text, and refuse anything but such a pair."""
    if outcome is None:
        return None
    if not isinstance(outcome, tuple | list) or len(outcome) != 2:
        raise refusal(
            "{--outcome} is {given}. Give a column and a value, such as ('status', 'cancelled').",
            given=quote(outcome),
        )
    column, value = outcome
    return name_given(column), label_of(value)
