"""The rows that a predictor is asked about: those of a table, or those that it makes of a log."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from minrisk.base.notices import Notify
from minrisk.data.history.apply_recipe import AsOf, entity_rows
from minrisk.data.history.periods import date_of
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.data.history.tables import Sources
from minrisk.data.reading.dialect import Dialect
from minrisk.predictor.user_frames import ROW, in_library_of, new_frame_like


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows to decide.

    Attributes:
        given: The data as the user gave it.
        data, dialect: The table of the rows, and how to read it.
        keep: The columns to copy to the result. The column of entities comes first.
        day: The cut-off, if the rows were made of a log.
    """

    given: object
    data: object
    dialect: Dialect
    keep: list[str]
    day: datetime.date | None = None

    @classmethod
    def of_table(cls, data: object) -> "NewRows":
        """Return the rows of data that holds the model's features, and so is never a log."""
        return cls(given=data, data=data, dialect=Dialect(), keep=[])

    @classmethod
    def of(
        cls,
        recipe: HistoryRecipe | None,
        sources: Sources,
        as_of: AsOf,
        notify: Notify,
        *,
        keep: Sequence[str] = (),
        with_outcomes: bool = False,
    ) -> "NewRows":
        """Return the rows of the data. `recipe` is the predictor's, if it was trained on a log."""
        rows = cls(given=sources.log, data=sources.log, dialect=sources.dialect, keep=list(keep))
        if recipe is None:
            sources.check_is_table(as_of)
            return rows
        found = entity_rows(recipe, sources, as_of, notify, keep=keep, with_outcomes=with_outcomes)
        if found.names_entities:
            rows = replace(rows, keep=[recipe.who, *keep])
        if found.day is None:
            return rows
        dialect = Dialect(keep_totals=True)
        return replace(rows, data=found.made, dialect=dialect, day=date_of(found.day))

    def result_frame(self, result: pl.DataFrame, kept_columns: int = 0) -> Any:
        """Return a result that has the column `ROW`, as a frame of the given data's library."""
        if self.day is None:
            return in_library_of(self.given, result, kept_columns)
        return new_frame_like(self.given, result.drop(ROW))
