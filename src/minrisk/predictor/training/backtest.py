"""Training on an event log: its table, and the design that tests at the latest cut-off."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.history.features import feature_kinds, features_without, value_features
from minrisk.data.history.learn_recipe import Task
from minrisk.data.history.periods import date_of
from minrisk.data.history.recipe import CUTOFF, YES, HistoryRecipe
from minrisk.data.history.tables import Sources, check_outcomes, labelled_table, open_history
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.formats.frame import NamedFrame
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import Relations
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.design.design import (
    IDENTIFIES_ENTITY,
    Backtest,
    Design,
    RowGroups,
    TimeOrder,
)
from minrisk.predictor.design.row_samples import RowSample
from minrisk.predictor.training.leaks import Leak, find_leaks
from minrisk.predictor.training.request import Request

# A log whose table would have more cells is learnt from a random share of its entities.
_MOST_CELLS = 16_000_000
# A promise is tested on a third of the cut-offs, and on at least this many, to see how they differ.
_PROMISE_CUTOFFS = 2


@dataclass(frozen=True, eq=False)
class LogTable:
    """The table of an event log, and what training needs to know of it.

    Attributes:
        request: The user's request, for this table.
        design: The backtest.
        trusted: The files' columns that the user has vouched for.
    """

    rows: NamedFrame
    recipe: HistoryRecipe
    request: Request
    design: Design
    trusted: Collection[str]

    @classmethod
    def of(cls, sources: Sources, task: Task, request: Request, notify: Notify) -> "LogTable":
        """Read the log and make its table. Refuse one that leaves nothing to learn or to test."""
        history = open_history(sources, task, notify, request.kinds, list(FAMILIES))
        recipe = history.recipe
        cutoffs = history.cutoffs
        n_tested = max(len(cutoffs) // 3, _PROMISE_CUTOFFS) if request.promises else 1
        if n_tested >= len(cutoffs):
            raise refusal(
                "A promise is tested at two cut-offs, for which the log must cover four horizons. "
                "Give a longer log, or a shorter {--horizon}."
            )
        table = labelled_table(history, notify, _MOST_CELLS)
        if (n_days := cutoffs[-n_tested - 1] - recipe.start) < recipe.horizon_days:
            notify(Notice("short-log", days=n_days))
        first_tested = date_of(cutoffs[-n_tested])
        is_tested = pl.col(CUTOFF) >= first_tested
        check_outcomes(table.filter(~is_tested), recipe, f"before the cut-off of {first_tested}")
        check_outcomes(table.filter(is_tested), recipe, f"from the cut-off of {first_tested} on")

        backtest = Backtest(
            recipe,
            learnt=tuple(cutoffs[:-n_tested]),
            tested=tuple(cutoffs[-n_tested:]),
            n_events=history.log.count_events(),
            n_entities=history.log.count_entities(),
            n_rows=table.height,
        )
        horizon = LabelHorizon(recipe.horizon)
        design = Design(
            together=RowGroups("entity", (recipe.who,)),
            time=TimeOrder(CUTOFF, dated=True, declared=True, drifts=True, horizon=horizon),
            backtest=backtest,
        )
        request = replace(
            request,
            kinds=history.other_kinds,
            relations=Relations(group=recipe.who, time=CUTOFF),
            positive=YES if request.positive is None else request.positive,
        )
        return cls(
            rows=NamedFrame(history.log.name, table),
            recipe=recipe,
            request=request,
            design=design,
            trusted=history.trusted,
        )

    def kinds(self, given: Mapping[str, str]) -> dict[str, str]:
        """Return the kind of each column, unless the user has `given` another."""
        return {**feature_kinds(self.recipe), **given, self.recipe.who: IGNORE, CUTOFF: IGNORE}

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that are not features, each with the reason."""
        return {self.recipe.who: IDENTIFIES_ENTITY, CUTOFF: "is the date of each row"}

    def leaks(self, every_row: RowSample) -> dict[str, Leak]:
        """Return the files' columns that give the outcome away, each with its best feature.

        Only the latest cut-off is searched. A column that was overwritten with its current value,
        such as a status, gives away the latest outcomes most clearly. Counts of events are never
        suspected, because they use only the events before each cut-off.
        """
        suspects = value_features(self.recipe)
        kinds = tuple(
            kind if every_row.name_of(column) in suspects else IGNORE
            for column, kind in enumerate(every_row.kinds)
        )
        latest = at_latest_cutoff(every_row)
        found = find_leaks(latest.table, latest.labels, kinds)
        by_accuracy = sorted(found, key=lambda leak: leak.accuracy)
        return {suspects[every_row.name_of(leak.column)]: leak for leak in by_accuracy}

    def features_of(self, columns: Collection[str]) -> set[str]:
        """Return all the features that are made of these columns of the files."""
        return feature_kinds(self.recipe).keys() - features_without(self.recipe, columns)


def at_latest_cutoff(every_row: RowSample) -> RowSample:
    """Return the rows of a log's table that are of its latest cut-off."""
    times = every_row.labels.times
    assert times is not None
    latest = np.flatnonzero(times == times.max())
    return RowSample(every_row.table[latest], every_row.labels[latest], every_row.kinds)
