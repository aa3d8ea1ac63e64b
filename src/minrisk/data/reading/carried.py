"""The columns that travel with the labels to the test: the costs' amounts, and the segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.notices import Notice
from minrisk.base.wording import refusal
from minrisk.data.reading.amounts import checked_amounts, find_amounts
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.results import plain_floats
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.reading.values.scales import has_percents
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.table import Column, Strings, Table

_SEGMENTS = "\0segments"


@dataclass(frozen=True)
class Carried:
    """`texts` has the columns that each cost names, and `amounts` the table's name for each."""

    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    by: str | None = None
    amounts: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [*self.amounts.values(), *filter(None, [self.by])]

    def found_in(self, cells: Cells, target: str | None) -> "Carried":
        amounts = find_amounts(cells.columns, self.texts)
        by = None if self.by is None else cells.find(self.by, f"in {cells.name} to split by")
        if target in (found := Carried(self.texts, by, amounts)).columns:
            raise refusal(
                "The target {column} is not known when a row is decided, so neither a cost nor "
                "{--by} can name it. Name another column.",
                column=target,
            )
        return found

    def amounts_of(
        self, cells: pl.DataFrame, reader: ValueReader, rows: Integers
    ) -> dict[str, Floats]:
        """`rows` has the cells' positions in the whole table."""
        return {name: _amounts(cells[own], reader, rows) for name, own in self.amounts.items()}

    def table_of(self, cells: pl.DataFrame, reader: ValueReader, rows: Integers) -> Table | None:
        columns: dict[str, Column] = {**self.amounts_of(cells, reader, rows)}
        if self.by:
            columns[_SEGMENTS] = as_column(cells[self.by])
        return Table(list(columns.values()), cells.height, tuple(columns)) if columns else None

    def as_arguments(
        self, table: Table | None, reader: ValueReader, kind: str = ""
    ) -> dict[str, Any]:
        """The `data` and `by` of `evaluate`. `kind` is what the user has said of the latter."""
        by = self._typed(table.column(-1), reader, kind) if table and self.by else None
        return {"data": table if self.amounts else None, "by": by}

    def _typed(self, cells: Column, reader: ValueReader, kind: str) -> Column:
        """Text is typed only once all parts are together."""
        if not isinstance(cells, Strings):
            return as_strings(cells) if kind == "categorical" else cells
        text = pl.Series(self.by, [*cells.levels, None], pl.String).gather(
            cells.codes % (len(cells.levels) + 1)
        )
        read = reader.quietly().text if kind == "categorical" else reader.quietly().guess
        return as_column(read(text))


def _amounts(cells: pl.Series, reader: ValueReader, rows: Integers) -> Floats:
    if has_percents(cells, values := plain_floats(cells, reader)):
        reader.notify(Notice("percent-amounts", cells.name))
    return checked_amounts(cells.name, values.to_numpy(), cells, rows)
