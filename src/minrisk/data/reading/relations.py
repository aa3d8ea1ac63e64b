"""The columns that say how rows are related: whose each is, when it was, and what it weighs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal, sentence_of
from minrisk.base.notices import Notice
from minrisk.data.reading.amounts import checked_amounts, find_amounts
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.dates import has_percents, is_dated, read_days
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.groups import group_hashes
from minrisk.data.tables.labels import Labels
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


# Each way to write a month or a quarter, and its first day.
_QUARTER = r"^(\d{4})[ -]?[Qq]#$|^[Qq]#[ /-](\d{4})$"
_PERIODS = {
    r"^(\d{4})[-/M](\d\d?)$": "$1-$2-1",
    r"^(\d\d?)[-/](\d{4})$": "$2-$1-1",
    r"^(\pL{3,9})[ -](\d{4})$": "1 $1 $2",
    **{_QUARTER.replace("#", str(q)): f"$1$2-{3 * q - 2}-1" for q in range(1, 5)},
}
_DOTTED_MONTH = r"^(0?[1-9]|1[0-2])\.((?:19|20)\d\d)$"
_WEEK = r"^(\d{4})[ -]?[Ww](\d\d?)$"
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_PROBED_LEVELS = 5


@dataclass(frozen=True)
class Relations:
    """Column names. Weights are divided by `mean_weight`, so that a row counts about once."""

    group: str | None = None
    time: str | None = None
    weight: str | None = None
    mean_weight: float = 1.0
    carried: Carried = field(default_factory=Carried)

    @property
    def columns(self) -> dict[str, str]:
        roles = {"group": self.group, "time": self.time, "weight": self.weight}
        return {role: name for role, name in roles.items() if name is not None}

    @property
    def text(self) -> set[str]:
        return set(filter(None, (self.group, self.time, self.carried.by)))

    def found_in(self, cells: Cells, target: str) -> "Relations":
        """By the cells' own names."""
        own = {
            role: cells.find(name, f"in {cells.name} to take as the {role}")
            for role, name in self.columns.items()
        }
        if len({*own.values(), target}) <= len(own):
            raise refusal(
                "One column is given for two of {--target}, {--group}, {--time} and {--weight}. "
                "Give each its own."
            )
        names = own.get("group"), own.get("time"), own.get("weight")
        return Relations(*names, self.mean_weight, self.carried.found_in(cells, target))

    def with_kinds(self, kinds: Mapping[str, str]) -> dict[str, str]:
        """The given kinds, with the group and the weight left out of the model."""
        left_out = dict.fromkeys(filter(None, (self.group, self.weight)), IGNORE)
        if clashing := [name for name in left_out if kinds.get(name, IGNORE) != IGNORE]:
            raise MinriskError(
                f"A kind is given for {quote(clashing[0])}, but a group or weight is no feature. "
                "Leave the kind out."
            )
        return {**kinds, **left_out}

    def scaled_to(self, cells: pl.DataFrame, reader: ValueReader) -> "Relations":
        if self.weight is None:
            return self
        if not (mean := float(read_weights(cells[self.weight], reader).mean())):
            raise MinriskError(f"All weights in {quote(self.weight)} are 0. Give some above 0.")
        return replace(self, mean_weight=mean)

    def attached(
        self, labels: Labels, cells: pl.DataFrame, reader: ValueReader, rows: Integers
    ) -> Labels:
        """`cells` has the same rows as the labels, and `rows` their positions in the table."""
        if self.group:
            labels = replace(labels, groups=read_groups(cells[self.group], reader))
        if self.time:
            times = as_column(read_times(cells[self.time], reader))
            labels = replace(labels, times=np.asarray(times, np.float64))
        if self.weight:
            weights = read_weights(cells[self.weight], reader) / self.mean_weight
            labels = replace(labels, given_weights=weights)
        return replace(labels, carried=self.carried.table_of(cells, reader, rows))


def read_groups(cells: pl.Series, reader: ValueReader) -> Array:
    text = without_gaps(
        cells.fill_nan(None).cast(str) if cells.dtype.is_float() else cells.cast(str),
        reader.dialect.missing,
        numbers=False,
    )
    if not reader.dialect.exact_text:
        text = text.str.to_lowercase().str.replace(r"^(\d+)[.,]0$", "$1")
    return group_hashes(as_column(text), f"Column {quote(cells.name)}")


def read_times(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Dates or numbers. A week, a month or a quarter is its first day."""
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        cells = first_days(cells.cast(str).str.strip_chars())
    return _complete(cells, reader, "a time, such as 2024-06-13, 2024-06 or a period's number")


def first_days(text: pl.Series) -> pl.Series:
    """Each period written as its first day, and any other text as it is."""
    if text.str.contains(_DOTTED_MONTH).all():  # among other decimals, it is one too
        return text.str.replace(_DOTTED_MONTH, "$2-$1-1")
    if text.str.contains(_WEEK).all():
        mondays = text.str.replace(_WEEK, "$1-$2-1").str.to_date("%G-%V-%u", strict=False)
        return mondays.cast(str).fill_null(text)
    for pattern, day in _PERIODS.items():
        text = text.str.replace(pattern, day)
    return text


def times_in(column: Column) -> Floats:
    """Return a column that has been read as times, with NaN for each cell that is none.

    A category counts only if its levels are weeks, months or quarters.
    """
    if not isinstance(column, Strings):
        return np.asarray(column, np.float64)
    if not any(re.search(_YEAR, level) for level in column.levels[:_PROBED_LEVELS]):
        return np.full(len(column.codes), np.nan)
    levels = pl.Series(column.levels, dtype=pl.String)
    written = first_days(levels)
    days = read_days(written.set(written == levels, None)).days.cast(pl.Float64).to_numpy()
    return np.asarray(np.append(days, np.nan)[column.codes])


def read_weights(cells: pl.Series, reader: ValueReader) -> Floats:
    values = _complete(cells, reader, "a weight")
    if not values.dtype.is_numeric() or (values < 0).any():
        wrong = values.filter(values < 0)[0] if values.dtype.is_numeric() else values[0]
        raise MinriskError(
            f"Column {quote(cells.name)} holds the weights, but has {wrong}. Weights are numbers "
            "and never negative: correct it, or leave that row out."
        )
    return np.asarray(values.cast(pl.Float64).to_numpy())


def _complete(cells: pl.Series, reader: ValueReader, wanted: str) -> pl.Series:
    plain = replace(reader.quietly(), usual_dates=None, usual_percents=None, date_columns=set())
    if cells.name not in reader.habits:
        plain = replace(plain, habits={}, settled=False)
    try:
        values = plain.numbers(cells)
    except MinriskError as error:
        if sentence_of(error).facts.get("cells") is None:  # an open question, not stray words
            raise
        values = cells
    usable = values.dtype.is_numeric() or is_dated(values)
    bad = ~values.to_physical().cast(pl.Float64).is_finite().fill_null(False) if usable else None
    if bad is None or bad.any():
        examples = cells if bad is None else cells.filter(bad)
        raise MinriskError(
            f"Column {quote(cells.name)} has {len(examples):,} cell(s) that are empty or cannot be "
            f"read, such as {quote(examples[0])}. Give each {wanted}, or leave those rows out."
        )
    return values
