"""Read the columns that say how rows are related: whose each is, when it was, what it weighs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.data.reading.amounts import checked_amounts, find_amounts
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.column_format import ColumnFormat
from minrisk.data.reading.values.column_parser import NotNumbersError
from minrisk.data.reading.values.dates import is_dated, read_days
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.reading.values.numerals import has_percents
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.groups import group_hashes
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Column, Strings, Table

# The name of the `by` column among the carried ones. No column of a user's can have it.
_SEGMENTS = "\0segments"
# The group of the rows that name none. No group of a user's can have it.
_UNKNOWN_GROUP = "\0unknown"

# Each way to write a month or a quarter, and its first day.
_QUARTER = r"^(\d{4})[ -]?[Qq]#$|^[Qq]#[ /-](\d{4})$"
_PERIODS = {
    r"^(\d{4})[-/M](\d\d?)$": "$1-$2-1",
    r"^(\d\d?)[-/](\d{4})$": "$2-$1-1",
    r"^(\pL{3,9})[ -](\d{4})$": "1 $1 $2",
    **{_QUARTER.replace("#", str(quarter)): f"$1$2-{3 * quarter - 2}-1" for quarter in range(1, 5)},
}
_DOTTED_MONTH = r"^(0?[1-9]|1[0-2])\.((?:19|20)\d\d)$"
_WEEK = r"^(\d{4})[ -]?[Ww](\d\d?)$"
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
# Categories may be periods only if one of the first few has a year in it.
_PROBED_LEVELS = 5


@dataclass(frozen=True)
class Carried:
    """The columns that travel with the labels, because the costs or the evaluation need them.

    Attributes:
        texts: For each cost as it is written, the names in it.
        by: The column whose values split the evaluation into segments.
        amounts: The table's name for each of the names in the costs.
    """

    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    by: str | None = None
    amounts: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The table's names of all carried columns."""
        names = list(self.amounts.values())
        return [*names, self.by] if self.by else names

    def found_in(self, cells: Cells, target: str | None) -> "Carried":
        """Return the same columns by the table's own names, and refuse the target among them."""
        amounts = find_amounts(cells.columns, self.texts)
        by = None if self.by is None else cells.find(self.by, f"in {cells.name} to split by")
        found = Carried(texts=self.texts, by=by, amounts=amounts)
        if target in found.columns:
            raise refusal(
                "The target {column} is not known when a row is decided, so neither a cost nor "
                "{--by} can name it. Name another column.",
                column=target,
            )
        return found

    def amounts_of(
        self, cells: pl.DataFrame, reader: ValueReader, rows: Integers
    ) -> dict[str, Floats]:
        """Return each amount with shape [rows]. `rows` has their positions in the whole table."""
        return {name: _read_amounts(cells[own], reader, rows) for name, own in self.amounts.items()}

    def table_of(self, cells: pl.DataFrame, reader: ValueReader, rows: Integers) -> Table | None:
        """Return the amounts and then the `by` column, still unparsed, or None without either."""
        columns: dict[str, Column] = {**self.amounts_of(cells, reader, rows)}
        if self.by:
            columns[_SEGMENTS] = as_column(cells[self.by])
        return Table(list(columns.values()), cells.height, tuple(columns)) if columns else None

    def as_arguments(
        self, table: Table | None, reader: ValueReader, kind: str = ""
    ) -> dict[str, Any]:
        """Return the `data` and `by` of `evaluate`. `kind` is the user's kind for the latter."""
        by = self._segments(table.column(-1), reader, kind) if table and self.by else None
        return {"data": table if self.amounts else None, "by": by}

    def _segments(self, cells: Column, reader: ValueReader, kind: str) -> Column:
        """Return the `by` column with its type. Its text is parsed once, for all parts."""
        if not isinstance(cells, Strings):
            return as_strings(cells) if kind == "categorical" else cells
        levels = pl.Series(self.by, [*cells.levels, None], pl.String)
        written = levels.gather(cells.codes % len(levels))
        reader = reader.quietly()
        return as_column(reader.text(written) if kind == "categorical" else reader.guess(written))


def _read_amounts(cells: pl.Series, reader: ValueReader, rows: Integers) -> Floats:
    """Return a column that has a number in every row, and tell if those are percentages."""
    values = plain_floats(cells, reader)
    if has_percents(cells.filter(values.is_not_null())):
        reader.notify(Notice("percent-amounts", cells.name))
    return checked_amounts(cells.name, values.to_numpy(), cells, rows)


@dataclass(frozen=True)
class Relations:
    """The names of the columns that relate rows to each other.

    Attributes:
        mean_weight: What the weights are divided by, so that a row counts about once.
        allows_group_gaps: Whether rows without a group are taken for one group, and not refused.
        time_format: How the times are written, once a sample has shown that for all parts.
    """

    group: str | None = None
    time: str | None = None
    weight: str | None = None
    mean_weight: float = 1.0
    carried: Carried = field(default_factory=Carried)
    allows_group_gaps: bool = False
    time_format: ColumnFormat | None = None

    @property
    def columns(self) -> dict[str, str]:
        """The name of the column in each role that has one."""
        roles = {"group": self.group, "time": self.time, "weight": self.weight}
        return {role: name for role, name in roles.items() if name is not None}

    @property
    def text(self) -> set[str]:
        """The columns whose cells must stay as they were written."""
        return {name for name in (self.group, self.time, self.carried.by) if name}

    def found_in(self, cells: Cells, target: str) -> "Relations":
        """Return the same relations by the table's own names, and refuse a column in two roles."""
        names = {
            role: cells.find(name, f"in {cells.name} to take as the {role}")
            for role, name in self.columns.items()
        }
        if len({*names.values(), target}) <= len(names):
            raise refusal(
                "One column is given for two of {--target}, {--group}, {--time} and {--weight}. "
                "Give each its own."
            )
        return Relations(
            group=names.get("group"),
            time=names.get("time"),
            weight=names.get("weight"),
            mean_weight=self.mean_weight,
            carried=self.carried.found_in(cells, target),
            allows_group_gaps=self.allows_group_gaps,
        )

    def with_kinds(self, kinds: Mapping[str, str]) -> dict[str, str]:
        """Return the given kinds, with the group and the weight left out of the model."""
        left_out = {name: IGNORE for name in (self.group, self.weight) if name}
        if clashing := [name for name in left_out if kinds.get(name, IGNORE) != IGNORE]:
            raise MinriskError(
                f"A kind is given for {quote(clashing[0])}, but a group or weight is not a "
                "feature. Leave the kind out."
            )
        return {**kinds, **left_out}

    def scaled_to(self, cells: pl.DataFrame, reader: ValueReader) -> "Relations":
        """Return the relations with the mean weight of these rows."""
        if self.weight is None:
            return self
        mean_weight = float(read_weights(cells[self.weight], reader).mean())
        if not mean_weight:
            raise MinriskError(f"All weights in {quote(self.weight)} are 0. Give some above 0.")
        return replace(self, mean_weight=mean_weight)

    def with_time_format(self, sample: pl.DataFrame, reader: ValueReader) -> "Relations":
        """Return the relations with the format of the sample's times, for all parts to share."""
        if self.time is None:
            return self
        learner = reader.for_side_column(self.time)
        _read_times(sample[self.time], learner)
        return replace(self, time_format=learner.format_of(self.time))

    def attached(
        self, labels: Labels, cells: pl.DataFrame, reader: ValueReader, rows: Integers
    ) -> Labels:
        """Return the labels with each row's group, time, weight and carried columns.

        `cells` has the same rows as the labels, and `rows` has their positions in the table.
        """
        if self.group:
            groups = read_groups(cells[self.group], reader, allows_gaps=self.allows_group_gaps)
            labels = replace(labels, groups=groups)
        if self.time:
            time_reader = reader.for_side_column(self.time, self.time_format)
            times = as_column(_read_times(cells[self.time], time_reader))
            labels = replace(labels, times=np.asarray(times, np.float64))
        if self.weight:
            weights = read_weights(cells[self.weight], reader) / self.mean_weight
            labels = replace(labels, given_weights=weights)
        return replace(labels, carried=self.carried.table_of(cells, reader, rows))


def read_groups(cells: pl.Series, reader: ValueReader, *, allows_gaps: bool = False) -> Array:
    """Return a hash of each row's group, which is the same for "A7" and "a7", and 7 and 7.0."""
    text = _group_names(cells, reader)
    if allows_gaps:
        text = text.fill_null(_UNKNOWN_GROUP)
    return group_hashes(as_column(text), f"Column {quote(cells.name)}")


def read_partial_groups(cells: pl.Series, reader: ValueReader) -> Array:
    """Return the hashes of `read_groups`, where each row with a gap is a group of its own."""
    own_group = pl.lit(_UNKNOWN_GROUP) + pl.int_range(len(cells)).cast(pl.String)
    text = _group_names(cells, reader).fill_null(own_group)
    return group_hashes(as_column(text), f"Column {quote(cells.name)}")


def _group_names(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return each row's group as text in one spelling, and null for a gap."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    text = without_gaps(cells.cast(pl.String), reader.dialect.missing, numbers=False)
    if not reader.dialect.exact_text:
        text = text.str.to_lowercase().str.replace(r"^(\d+)[.,]0$", "$1")
    return text


def read_times(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return each row's time as a date or a number. A week, month or quarter is its first day."""
    return _read_times(cells, reader.for_side_column(cells.name))


def _read_times(cells: pl.Series, side_reader: ValueReader) -> pl.Series:
    """Return the times as a reader for that one column reads them."""
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        cells = first_days(cells.cast(pl.String).str.strip_chars())
    wanted = "a time, such as 2024-06-13, 2024-06 or a period's number"
    return _read_every_cell(cells, side_reader, wanted)


def first_days(text: pl.Series) -> pl.Series:
    """Return each period written as its first day, and any other text as it is."""
    if text.str.contains(_DOTTED_MONTH).all():  # Among other decimals, 6.2024 is one too.
        return text.str.replace(_DOTTED_MONTH, "$2-$1-1")
    if text.str.contains(_WEEK).all():
        mondays = text.str.replace(_WEEK, "$1-$2-1").str.to_date("%G-%V-%u", strict=False)
        return mondays.cast(pl.String).fill_null(text)
    for pattern, first_day in _PERIODS.items():
        text = text.str.replace(pattern, first_day)
    return text


def times_in(column: Column) -> Floats:
    """Return a typed column as times, with shape [rows] and NaN for each cell that is none.

    Categories count only if their levels are weeks, months or quarters.
    """
    if not isinstance(column, Strings):
        return np.asarray(column, np.float64)
    if not any(re.search(_YEAR, level) for level in column.levels[:_PROBED_LEVELS]):
        return np.full(len(column.codes), np.nan)
    levels = pl.Series(column.levels, dtype=pl.String)
    starts = first_days(levels)
    periods = starts.set(starts == levels, None)
    day_of_level = read_days(periods).days.cast(pl.Float64).to_numpy()
    return np.asarray(np.append(day_of_level, np.nan)[column.codes])


def read_weights(cells: pl.Series, reader: ValueReader) -> Floats:
    """Return each row's weight, and refuse a gap or a negative one."""
    values = _read_every_cell(cells, reader.for_side_column(cells.name), "a weight")
    wrong = values.filter(values < 0) if values.dtype.is_numeric() else values
    if len(wrong):
        raise MinriskError(
            f"Column {quote(cells.name)} holds the weights, but has {wrong[0]}. Weights are "
            "numbers and never negative: correct it, or leave that row out."
        )
    return np.asarray(values.cast(pl.Float64).to_numpy())


def _read_every_cell(cells: pl.Series, side_reader: ValueReader, wanted: str) -> pl.Series:
    """Return numbers or dates, and refuse any cell that gives none. `wanted` says what belongs."""
    try:
        values = side_reader.numbers(cells)
    except NotNumbersError:
        values = cells
    unreadable = cells
    if values.dtype.is_numeric() or is_dated(values):
        is_read = values.to_physical().cast(pl.Float64).is_finite().fill_null(False)
        unreadable = cells.filter(~is_read)
    if len(unreadable):
        raise MinriskError(
            f"Column {quote(cells.name)} has {len(unreadable):,} cell(s) that are empty or cannot "
            f"be read, such as {quote(unreadable[0])}. Give each {wanted}, or leave those rows out."
        )
    return values
