"""What a model remembers of how its training file was read."""

import codecs
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, did_you_mean
from minrisk.base.messages import refusal
from minrisk.base.notices import Notify
from minrisk.data.reading.cells import Cells, open_cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import read_as, text_columns
from minrisk.data.reading.dialect import DateOrder, DecimalMark, Dialect, Expected
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.values.column_format import ColumnFormat
from minrisk.data.reading.values.dates import has_locale
from minrisk.data.reading.values.numerals import numbers_among
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Table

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
    habits: dict[str, ColumnFormat] = {}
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


@dataclass(frozen=True)
class ModelColumns:
    """A model's columns, and the categories that it knows in each.

    `extra` has the kinds by which to read some columns that the model ignores.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    levels: Mapping[str, Collection[str]]
    extra: Mapping[str, str] = field(default_factory=dict)

    @property
    def needed(self) -> list[str]:
        return [name for name, kind in zip(self.names, self.kinds) if kind != IGNORE]

    @property
    def text(self) -> set[str]:
        return text_columns(dict(zip(self.names, self.kinds)) | dict(self.extra))

    def table_of(self, cells: pl.DataFrame, reader: ValueReader, *, every: bool = False) -> Table:
        """Columns that the model ignores are left empty, unless `every` one is wanted."""
        columns = [
            np.broadcast_to(np.nan, cells.height)
            if kind == IGNORE and not every and name not in self.extra
            else read_as(cells[name], self.extra.get(name, kind), reader, self.levels.get(name))
            for name, kind in zip(self.names, self.kinds)
        ]
        return Table(columns, cells.height, self.names)


def open_for_model(
    data: object,
    given: Dialect,
    notify: Notify,
    wanted: ModelColumns,
    target: str | None,
    reading: ReadingRules | None,
    *,
    every_row: bool,
) -> tuple[Cells, dict[str, str]]:
    """The cells under the model's names, and the file's own name for each that it changed."""
    expected, usual = Expected(wanted.needed), None
    if reading:
        expected = Expected(wanted.needed, reading.header, reading.separator, reading.encoding)
        usual = Dialect(
            separator=reading.separator, decimal=reading.decimal, date_order=reading.date_order
        )
        missing = reading.missing if given.missing is None else given.missing
        given = replace(given, missing=missing, exact_text=given.exact_text or reading.exact_text)
        if every_row and not reading.finds_extra_rows:
            given = replace(given, keep_totals=True)
    fixed = reading is not None and reading.fixed
    cells = open_cells(data, given, notify, expected, every_row=every_row, usual=usual, fixed=fixed)
    reader = replace(cells.reader, counts_days=not fixed)
    if reading:
        reader = replace(reader, usual_dates=reading.dates, usual_percents=reading.percents)
        reader = replace(reader, habits=_habits_for(reader.dialect, given, reading), settled=True)
    cells = replace(cells, reader=reader)
    by_place = given.header is False or (reading is not None and reading.header is False)
    if cells.reader.dialect.header is False and by_place:
        names = _by_position(cells, reading.columns if reading else wanted.names, target)
    else:
        names = _by_name(cells, wanted, target)
    changed = {own: name for own, name in names.items() if own != name}
    by_comma = {name for name, habit in reader.habits.items() if habit.decimal == ","}
    cells = cells.renamed(changed).as_written(by_comma)
    return cells, {name: own for own, name in changed.items()}


def _habits_for(found: Dialect, given: Dialect, reading: ReadingRules) -> dict[str, ColumnFormat]:
    """Return training's habits, without those that a file saved in another way does not share."""
    is_saved_alike = not has_locale(found) or found.separator == reading.separator
    dropped = {} if is_saved_alike else {"order": None, "decimal": None}
    if given.decimal or (reading.decimal and found.decimal != reading.decimal):
        dropped["decimal"] = None
    return {name: msgspec.structs.replace(own, **dropped) for name, own in reading.habits.items()}


def _by_position(cells: Cells, trained: Sequence[str], target: str | None) -> dict[str, str]:
    for names in trained, [name for name in trained if name != target]:
        if len(names) == len(cells.columns):
            return dict(zip(cells.columns, names))
    raise MinriskError(
        f"{cells.name} has no header and {len(cells.columns):,} columns, where training had "
        f"{len(trained):,}. Give the same columns, with or without the target, or add a header."
    )


def _by_name(cells: Cells, wanted: ModelColumns, target: str | None) -> dict[str, str]:
    present, modelled = set(cells.columns), {*wanted.names, target}
    spare = [name for name in cells.columns if name not in modelled]
    find, names = spelling_matcher(dict(zip(spare, spare))), {}
    for name in wanted.needed:
        if own := name if name in present else find(name):
            names[own] = name
    found = set(names.values())
    if lacking := [name for name in wanted.needed if name not in found]:
        remedy = "Add or rename them; their cells may be empty."
        if cells.reader.dialect.header is False:
            remedy = "Add a header, or give {--no-header} to take the columns in training's order."
        raise refusal(
            "{source} lacks {count:,} column(s) that the model needs: {lacking}.{hint} " + remedy,
            source=cells.name,
            count=len(lacking),
            lacking=tuple(lacking),
            hint=did_you_mean(lacking[0], spare),
        )
    return names
