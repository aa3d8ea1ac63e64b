"""A file's cells as a model's input: guessed for training, and by the plan for prediction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.tables.delimited import Notify
from minrisk.tables.frames import as_column
from minrisk.tables.identifiers import identifier_reason
from minrisk.tables.kinds import IGNORE, resolve_kinds
from minrisk.tables.labels import Labels, as_labels
from minrisk.tables.read import find_column, read_cells
from minrisk.tables.rows import without_summaries
from minrisk.tables.spellings import look_alikes
from minrisk.tables.table import Column, Strings, Table
from minrisk.tables.values import DecimalMark, ValueReader, as_text
from minrisk.tables.views import as_strings

MOST_CLASSES = 1000
_TEXT_KINDS = ("categorical", "text")


@dataclass(frozen=True)
class ColumnReading:
    name: str
    kind: str
    missing: int
    detail: str


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    readings: tuple[ColumnReading, ...]

    @property
    def kinds(self) -> dict[str, str]:
        return {reading.name: reading.kind for reading in self.readings}


def read_training_file(
    path: Path,
    target: str,
    given: Mapping[str, str],
    known: Collection[str],
    mark: DecimalMark | None,
    notify: Notify,
) -> tuple[Dataset, Labels]:
    """The rows that have a label, without the target column, and their labels."""
    if target in given:
        raise MinriskError(f"A kind is given for {quote(target)}, the target. Leave that out.")
    cells = without_summaries(read_cells(path, notify), notify)
    reader = ValueReader.of(cells, mark, notify)
    labels, labelled = read_labels(cells, target, notify)
    others = pl.DataFrame([series for series in cells if series.name != target])
    dataset = guess_columns(others, given, known, reader)
    if not labelled.all():
        dataset = _only_rows(dataset, labelled)
    return dataset, labels


def _only_rows(dataset: Dataset, kept: pl.Series) -> Dataset:
    """Kinds are guessed on all rows, where a counter has no gaps, but described on these."""
    table, readings = dataset.table[np.flatnonzero(kept)], list(dataset.readings)
    for position, reading in enumerate(readings):
        if reading.kind != IGNORE:
            missing, detail = _describe(table.column(position))
            readings[position] = replace(reading, missing=missing, detail=detail)
    return Dataset(table, tuple(readings))


def guess_columns(
    cells: pl.DataFrame, given: Mapping[str, str], known: Collection[str], reader: ValueReader
) -> Dataset:
    """Type every column, and leave out identifiers. A given kind overrides both guesses."""
    if not cells.width:
        raise MinriskError(
            "The file has no column beside the target. Add the columns to learn from."
        )
    columns = [_read_as(series, given.get(series.name), reader) for series in cells]
    table = Table(columns, cells.height, tuple(cells.columns))
    kinds = resolve_kinds(table, given, known)
    readings = []
    for name, column, kind in zip(cells.columns, columns, kinds):
        reason = None if name in given or kind == "text" else identifier_reason(name, column)
        if reason:
            reader.notify(
                f"Column {quote(name)} is left out as {reason}. To use it, give it a --kind."
            )
        elif kind == "categorical" and isinstance(column, Strings):
            _note_look_alikes(name, column.levels, reader.notify)
        missing, detail = _describe(column)
        if name in given and kind == IGNORE:
            missing, reason = cells.get_column(name).null_count(), "as asked"
        readings.append(ColumnReading(name, IGNORE if reason else kind, missing, reason or detail))
    return Dataset(table, tuple(readings))


def planned_columns(
    cells: pl.DataFrame, names: tuple[str, ...], kinds: tuple[str, ...], reader: ValueReader
) -> Table:
    """A model's columns, found by name and read by their kind. Nothing is guessed again."""
    needed = [name for name, kind in zip(names, kinds) if kind != IGNORE]
    if lacking := [name for name in needed if name not in cells.columns]:
        spare = [name for name in cells.columns if name not in names]
        hint = suggest(lacking[0], spare) if spare else ""
        raise MinriskError(
            f"The file lacks {len(lacking)} column(s) that the model needs: {listed(lacking)}. "
            + (f"{hint} " if hint.startswith("Did") else "")
            + "Add or rename them; their cells may be empty."
        )
    blank = np.full(cells.height, np.nan)
    columns = [
        blank if kind == IGNORE else _read_as(cells.get_column(name), kind, reader)
        for name, kind in zip(names, kinds)
    ]
    return Table(columns, cells.height, names)


def read_labels(cells: pl.DataFrame, target: str, notify: Notify) -> tuple[Labels, pl.Series]:
    """The labels of the rows that have one, and which rows those are."""
    values = as_text(find_column(cells, target, "to take as the target"))
    if values.dtype == pl.String:
        real = values.set((values.str.to_lowercase().is_in(["na", "n/a"])).fill_null(False), None)
        spelt_whole = real.str.contains(r"^-?(?:0|[1-9]\d{0,14})(?:[.,]00?)?$")
        if real.count() and spelt_whole.all():
            values = real.str.replace(r"[.,].*", "").cast(pl.Int64)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
        whole = ((values == values.floor()) & (values.abs() < 1e15)).all()
        values = values.cast(pl.Int64 if whole else pl.String)
    elif not values.dtype.is_integer() and values.dtype != pl.Boolean:
        as_column(values)  # refuses lists and records
        values = values.cast(pl.String)
    if not values.count():
        raise MinriskError(f"The target {quote(target)} is empty. Choose the column of labels.")
    classes = values.drop_nulls().n_unique()
    if classes > MOST_CLASSES or classes > max(20, values.count() / 2):
        raise MinriskError(
            f"The target {quote(target)} has {classes:,} different values in {values.count():,} "
            "rows, like a measurement or an ID. Choose a column of classes, or cut this one up."
        )
    if values.null_count():
        notify(f"{values.null_count():,} row(s) have no {quote(target)} and are left out.")
    labels = as_labels(values.drop_nulls())
    _note_look_alikes(target, labels.classes, notify)
    return labels, values.is_not_null()


def _note_look_alikes(name: str, values: Collection[object], notify: Notify) -> None:
    if len(values) <= MOST_CLASSES and (pair := look_alikes(values)):
        notify(
            f"Column {quote(name)} holds both {quote(pair[0])} and {quote(pair[1])}, which count "
            "as different. If they mean the same, spell them alike."
        )


def _read_as(cells: pl.Series, kind: str | None, reader: ValueReader) -> Column:
    if kind is None:
        return as_column(reader.guess(cells))
    if kind == IGNORE:
        return np.full(len(cells), np.nan)
    if kind in _TEXT_KINDS:
        return as_strings(as_column(as_text(cells)))
    return as_column(reader.numbers(cells))


def _describe(column: Column) -> tuple[int, str]:
    """How many cells are missing, and what the others hold."""
    if isinstance(column, Strings):
        counts = np.bincount(column.codes.astype(np.int64) + 1, minlength=len(column.levels) + 1)
        missing, distinct = int(counts[0]), np.count_nonzero(counts[1:])
        order = np.argsort(-counts[1:], kind="stable")[: min(distinct, 3)]
        common = [column.levels[k] for k in order]
        shown = ", ".join(quote(text if len(text) <= 20 else f"{text[:17]}...") for text in common)
        more = ", ..." if distinct > 3 else ""
        return missing, f"{distinct:,} values: {shown}{more}" if common else "empty"
    values = column[~np.isnan(column)]
    detail = f"{values.min():.6g} to {values.max():.6g}" if len(values) else "empty"
    return len(column) - len(values), detail
