"""What a model remembers of how its training file was read."""

import codecs
from typing import TYPE_CHECKING

import msgspec

from minrisk.data.reading.dialect import DateOrder, DecimalMark
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.values.habits import Habit
from minrisk.data.reading.values.numerals import numbers_among

if TYPE_CHECKING:
    from minrisk.data.reading.cells import Cells


class ReadingRules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A file of one row may leave these unclear."""

    columns: tuple[str, ...]
    header: bool | None
    separator: str | None
    decimal: DecimalMark | None
    date_order: DateOrder | None
    missing: tuple[str, ...] | None
    exact_text: bool
    dates: tuple[str, ...] | None = None
    """The columns that held dates."""
    percents: tuple[str, ...] | None = None
    """The columns whose numbers had a percent sign."""
    weight: str | None = None
    """The column of survey weights, which were divided by `mean_weight`."""
    mean_weight: float = 1.0
    habits: dict[str, Habit] = {}
    encoding: str | None = None
    """Training's, if that was none of Unicode's."""
    finds_extra_rows: bool = False
    """Whether further headers and notes are told from rows to predict."""
    fixed: bool = False
    """Whether the habits settle how each cell is read, so that no other row has a say."""

    @property
    def missing_numbers(self) -> list[float]:
        return numbers_among(self.missing or (), self.decimal)

    @classmethod
    def of(cls, cells: "Cells", relations: Relations) -> "ReadingRules":
        dialect = cells.reader.dialect
        return cls(
            tuple(cells.columns),
            dialect.header,
            dialect.separator,
            dialect.decimal,
            cells.reader.settled_order,
            dialect.missing,
            dialect.exact_text,
            tuple(sorted(cells.reader.date_columns)),
            tuple(sorted(cells.reader.percent_columns)),
            relations.weight,
            relations.mean_weight,
            dict(sorted(cells.reader.habits.items())),
            None
            if codecs.lookup(dialect.encoding or "utf-8").name.startswith("utf")
            else dialect.encoding,
            finds_extra_rows=True,
            fixed=True,
        )
