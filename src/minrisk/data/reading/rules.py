"""What a model remembers of how its training file was read, and how it opens new rows by that."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, did_you_mean
from minrisk.base.files.file_kinds import RECENCY
from minrisk.base.messages import refusal
from minrisk.base.notices import Notify
from minrisk.data.reading.cells import Cells, open_cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import read_as, text_columns
from minrisk.data.reading.dialect import DateOrder, DecimalMark, Dialect, Expected
from minrisk.data.reading.formats.source import is_unicode
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.values.column_format import ColumnFormat
from minrisk.data.reading.values.numerals import numbers_among
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Column, Table


class ReadingRules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the training file was read, which a later file of one row could not show.

    The fields from `header` to `exact_text` are those of its `Dialect`.

    Attributes:
        columns: All columns of the file, in its order.
        dates: The columns that held dates.
        percents: The columns whose numbers had a percent sign.
        weight: The column of survey weights, which were divided by `mean_weight`.
        group: The column that said whose each row is, whether it was named or found.
        column_formats: The formats that differ from the default.
        encoding: The file's encoding, if that was none of Unicode's.
        finds_extra_rows: Whether further headers and notes are told from rows to predict.
        fixed: Whether the formats decide each cell, so that no other row has a say.
    """

    columns: tuple[str, ...]
    header: bool | None
    separator: str | None
    decimal: DecimalMark | None
    date_order: DateOrder | None
    missing: tuple[str, ...] | None
    exact_text: bool
    dates: tuple[str, ...] | None = None
    percents: tuple[str, ...] | None = None
    weight: str | None = None
    mean_weight: float = 1.0
    column_formats: dict[str, ColumnFormat] = msgspec.field(default_factory=dict, name="habits")
    encoding: str | None = None
    finds_extra_rows: bool = False
    fixed: bool = False
    group: str | None = None

    @property
    def missing_numbers(self) -> list[float]:
        """The numbers, such as -999, that the user gave as gaps."""
        return numbers_among(self.missing or (), self.decimal)

    @classmethod
    def of(cls, cells: Cells, relations: Relations, group: str | None) -> "ReadingRules":
        """Return what was learnt while the training cells were read."""
        reader = cells.reader
        dialect = reader.dialect
        column_formats = {
            name: each for name, each in sorted(reader.formats.items()) if each != ColumnFormat()
        }
        return cls(
            columns=tuple(cells.columns),
            header=dialect.header,
            separator=dialect.separator,
            decimal=dialect.decimal,
            date_order=reader.seen.date_order,
            missing=dialect.missing,
            exact_text=dialect.exact_text,
            dates=tuple(sorted(reader.seen.dates)),
            percents=tuple(sorted(reader.seen.percents)),
            weight=relations.weight,
            mean_weight=relations.mean_weight,
            column_formats=column_formats,
            encoding=None if is_unicode(dialect.encoding or "utf-8") else dialect.encoding,
            finds_extra_rows=True,
            fixed=True,
            group=group,
        )


@dataclass(frozen=True)
class ModelColumns:
    """A model's columns and their kinds.

    Attributes:
        levels: The categories that the model knows in each column.
        extra: The kinds by which to read some columns that the model ignores.
    """

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    levels: Mapping[str, Collection[str]]
    extra: Mapping[str, str] = field(default_factory=dict)

    @property
    def needed(self) -> list[str]:
        """The columns that new rows must have."""
        return [name for name, kind in zip(self.names, self.kinds) if kind != IGNORE]

    @property
    def text(self) -> set[str]:
        """The columns whose cells must stay as they were written."""
        return text_columns(dict(zip(self.names, self.kinds)) | dict(self.extra))

    def table_of(self, cells: pl.DataFrame, reader: ValueReader, *, every: bool = False) -> Table:
        """Return the typed table. Ignored columns are left empty, unless `every` one is wanted."""
        columns: list[Column] = []
        for name, kind in zip(self.names, self.kinds):
            if kind == IGNORE and not every and name not in self.extra:
                columns.append(np.broadcast_to(np.nan, cells.height))
            else:
                kind = self.extra.get(name, kind)
                columns.append(read_as(cells[name], kind, reader, self.levels.get(name)))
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
    """Return the cells under the model's names, and the file's own name for each that differs.

    `reading` is None for a model that was fitted as an estimator.
    """
    if reading:
        cells = open_as_trained(data, given, notify, wanted, reading, every_row=every_row)
    else:
        cells = open_cells(data, given, notify, Expected(wanted.needed), every_row=every_row)
    return with_model_names(cells, given, wanted, target, reading)


def with_model_names(
    cells: Cells,
    given: Dialect,
    wanted: ModelColumns,
    target: str | None,
    reading: ReadingRules | None,
) -> tuple[Cells, dict[str, str]]:
    """Return what `open_for_model` does, for cells that are already open."""
    conventions = cells.reader.conventions
    conventions = replace(conventions, counts_days=not conventions.is_strict)
    reader = replace(cells.reader, conventions=conventions)
    cells = replace(cells, reader=reader)

    expects_no_header = given.header is False or (reading is not None and reading.header is False)
    if reader.dialect.header is False and expects_no_header:
        names = _match_by_position(cells, reading.columns if reading else wanted.names, target)
    else:
        names = _match_by_name(cells, wanted, target)
    changed = {own: name for own, name in names.items() if own != name}
    with_commas = {name for name, each in reader.formats.items() if each.decimal == ","}
    cells = cells.renamed(changed).as_written(with_commas)
    return cells, {name: own for own, name in changed.items()}


def open_as_trained(
    data: object,
    given: Dialect,
    notify: Notify,
    wanted: ModelColumns,
    reading: ReadingRules,
    *,
    every_row: bool,
) -> Cells:
    """Return the cells with a reader that applies training's formats and learns none."""
    given = replace(
        given,
        missing=reading.missing if given.missing is None else given.missing,
        exact_text=given.exact_text or reading.exact_text,
        keep_totals=given.keep_totals or (every_row and not reading.finds_extra_rows),
    )
    expected = Expected(
        names=wanted.needed,
        header=reading.header,
        separator=reading.separator,
        encoding=reading.encoding,
    )
    trained = Dialect(
        separator=reading.separator, decimal=reading.decimal, date_order=reading.date_order
    )
    cells = open_cells(
        data, given, notify, expected, every_row=every_row, trained=trained, is_strict=reading.fixed
    )
    reader = replace(
        cells.reader,
        formats=_formats_that_hold(cells.reader.dialect, given, reading),
        is_trained=True,
        expected_dates=reading.dates,
        expected_percents=reading.percents,
    )
    return replace(cells, reader=reader)


def _formats_that_hold(
    found: Dialect, given: Dialect, reading: ReadingRules
) -> dict[str, ColumnFormat]:
    """Return training's formats, without what a file saved in another way does not share."""
    is_saved_alike = not found.has_locale or found.separator == reading.separator
    has_other_mark = given.decimal or (reading.decimal and found.decimal != reading.decimal)
    return {
        name: msgspec.structs.replace(
            trained,
            order=trained.order if is_saved_alike else None,
            decimal=trained.decimal if is_saved_alike and not has_other_mark else None,
        )
        for name, trained in reading.column_formats.items()
    }


def _match_by_position(cells: Cells, trained: Sequence[str], target: str | None) -> dict[str, str]:
    """Return training's name for each column of a file without a header."""
    for names in trained, [name for name in trained if name != target]:
        if len(names) == len(cells.columns):
            return dict(zip(cells.columns, names))
    raise MinriskError(
        f"{cells.name} has no header and {len(cells.columns):,} columns, where training had "
        f"{len(trained):,}. Give the same columns, with or without the target, or add a header."
    )


def _match_by_name(cells: Cells, wanted: ModelColumns, target: str | None) -> dict[str, str]:
    """Return training's name for each needed column, which the file may spell in another way."""
    present = set(cells.columns)
    trained = {*wanted.names, target}
    unknown = [name for name in cells.columns if name not in trained]
    find = spelling_matcher(dict(zip(unknown, unknown)))
    names = {}
    for name in wanted.needed:
        if own := name if name in present else find(name):
            names[own] = name

    found = set(names.values())
    if lacking := [name for name in wanted.needed if name not in found]:
        remedy = "Add or rename them; their cells may be empty."
        if RECENCY in lacking:
            remedy = (
                "They are the features of an event log. Make them from the log with minrisk "
                "history --model, or with Predictor.history_table."
            )
        elif cells.reader.dialect.header is False:
            remedy = "Add a header, or give {--no-header} to take the columns in training's order."
        raise refusal(
            "{source} lacks {count:,} column(s) that the model needs: {lacking}.{hint} " + remedy,
            source=cells.name,
            count=len(lacking),
            lacking=tuple(lacking),
            hint=did_you_mean(lacking[0], unknown),
        )
    return names
