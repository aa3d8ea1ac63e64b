"""A file's cells as a model's input, with the kinds guessed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minrisk.base import formatting
from minrisk.base.arrays import Array
from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import Cells, is_filler, open_cells
from minrisk.data.reading.column_kinds import (
    IGNORE,
    identifier_reason,
    in_plain_words,
    is_named_id,
    look_alike_notice,
    resolve_kinds,
)
from minrisk.data.reading.dialect import Dialect, Expected
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.targets import read_labels
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Column, Strings, Table, holds_dates

TEXT_KINDS = ("categorical", "text")


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: str
    missing: int
    detail: str
    holds: str
    """What the column is in a user's words, such as "number" or "yes/no"."""


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    profiles: tuple[ColumnProfile, ...]

    @property
    def kinds(self) -> dict[str, str]:
        return {reading.name: reading.kind for reading in self.profiles}


def open_for_training(
    data: object, dialect: Dialect, target: str, kinds: Mapping[str, str], notify: Notify
) -> tuple[Cells, str, dict[str, str]]:
    """The cells, and the target and the kinds by the file's own names."""
    cells = open_cells(data, dialect, notify, Expected([target, *map(str, kinds)]))
    target = cells.find(target, "to take as the target")
    return cells, target, given_kinds(cells, kinds, target)


def given_kinds(
    cells: Cells, given: Mapping[str, str], target: str | None = None
) -> dict[str, str]:
    kinds = {cells.find(str(name), "to give a kind"): kind for name, kind in given.items()}
    if target in kinds:
        raise MinriskError(f"A kind is given for {quote(target)}, the target. Leave that out.")
    return kinds


def text_columns(kinds: Mapping[str, str]) -> set[str]:
    return {name for name, kind in kinds.items() if kind in TEXT_KINDS}


def read_training_rows(
    cells: Cells,
    target: str,
    given: Mapping[str, str],
    known: Collection[str],
    relations: Relations,
) -> tuple[Dataset, Labels, Relations]:
    """The rows that have a label, without the target column, and their labels and mean weight."""
    frame = cells.whole({target, *text_columns(given), *relations.text})
    labels, labelled = read_labels(frame.get_column(target), cells.reader)
    names = {*relations.columns.values(), *relations.carried.columns}
    related = pl.DataFrame([frame[name].filter(labelled) for name in names])
    relations = relations.scaled_to(related, cells.reader)
    labels = relations.attached(labels, related, cells.reader, np.flatnonzero(labelled))
    others = pl.DataFrame([series for series in frame if series.name != target])
    dataset = guess_columns(others, given, known, cells.reader)
    return dataset if labelled.all() else _only_rows(dataset, labelled), labels, relations


def _only_rows(dataset: Dataset, kept: pl.Series) -> Dataset:
    """Kinds are guessed on all rows, where a counter has no gaps, but described on these."""
    table, profiles = dataset.table[np.flatnonzero(kept)], list(dataset.profiles)
    for position, reading in enumerate(profiles):
        if reading.kind != IGNORE:
            dates = pl.Date() if reading.detail.startswith("dates") else None
            missing, detail = _describe(table.column(position), dates)
            profiles[position] = replace(reading, missing=missing, detail=detail)
    return Dataset(table, tuple(profiles))


def guess_columns(
    cells: pl.DataFrame,
    given: Mapping[str, str],
    known: Collection[str],
    reader: ValueReader,
    sampled_from: int = 0,
) -> Dataset:
    """Type every column, and leave out identifiers. A given kind overrides both guesses."""
    cells = pl.DataFrame([c for c in cells if c.name in given or not is_filler(c)])
    if not cells.width:
        raise MinriskError("There is no column beside the target. Add the columns to learn from.")
    heard: list[Notice] = []
    notify, reader = reader.notify, replace(reader, notify=heard.append)
    guessed = {series.name: reader.guess(series) for series in cells if series.name not in given}
    types = {name: series.dtype for name, series in guessed.items()}
    columns = [
        as_column(guessed.pop(c.name)) if c.name in guessed else read_as(c, given[c.name], reader)
        for c in cells
    ]
    table = Table(columns, cells.height, tuple(cells.columns))
    kinds = resolve_kinds(table, given, known)
    profiles = []
    for name, column, kind in zip(cells.columns, columns, kinds):
        is_evidence = name in given or kind == "text" or types[name].is_temporal()
        reason = None if is_evidence else identifier_reason(name, column, sampled_from)
        is_told = any(n.code == "mostly-numbers" and name in n.columns for n in heard)
        is_declared = name in given or types[name] in (pl.Categorical, pl.Enum)
        alike = None if is_told or is_declared else look_alike_notice(name, column)
        if alike and not (reason and is_named_id(name)):
            heard.append(alike)
        missing, detail = _describe(column, types.get(name))
        if missing == cells.height and name not in given:
            reason = "empty"
        if reason:
            heard.append(
                Notice("identifier" if reason != "empty" else "empty-column", name, reason=reason)
            )
        if name in given and kind == IGNORE:
            missing, reason = cells.get_column(name).null_count(), "as asked"
        kind = IGNORE if reason else kind
        _learn_words(name, column, kind, reader)
        profiles.append(ColumnProfile(name, kind, missing, reason or detail, _holds(column, kind)))
    for notice in heard:
        notify(notice)
    return Dataset(table, tuple(profiles))


def _learn_words(name: str, column: Column, kind: str, reader: ValueReader) -> None:
    """Settle what NA, yes and no mean in the column, so that no later batch has to show it."""
    if kind in TEXT_KINDS:
        reader.learn(name, keeps_na=isinstance(column, Strings) and "NA" in column.levels)
    elif kind != IGNORE:
        is_flag = isinstance(column, Strings) or all(map(_are_bits, (column[:100], column)))
        reader.learn(name, is_flag=is_flag)


def _are_bits(values: Array) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _holds(column: Column, kind: str) -> str:
    if isinstance(column, Strings) or kind != "gaussian":
        is_flag = isinstance(column, Strings) and column.levels == ("false", "true")
        return "yes/no" if is_flag and kind != IGNORE else in_plain_words(kind)
    if holds_dates(column):
        return "date"
    is_flag = _are_bits(column) and (column == 1).any()
    return "0 or 1" if is_flag else in_plain_words(kind)


def read_as(
    cells: pl.Series, kind: str, reader: ValueReader, known: Collection[str] | None = None
) -> Column:
    if kind == IGNORE:
        # Only which cells are equal is kept, as it may show that rows are of one entity.
        return _hashed(cells)
    if kind in TEXT_KINDS:
        known = () if known is None and reader.fixed else known
        return as_strings(as_column(reader.text(cells, known)))
    return as_column(reader.numbers(cells))


def _hashed(cells: pl.Series) -> Column:
    """Return a number for each cell that is equal for equal cells, and NaN for an empty one."""
    if cells.dtype.is_numeric():  # a part with a gap may hold the same whole numbers as floats
        numbers = cells.cast(pl.Float64).to_numpy()
        if cells.dtype.is_float() or not (np.abs(numbers) >= 2**53).any():
            return np.asarray(numbers)
    cells = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
    hashes = (cells.hash() // 2**11).cast(pl.Float64)
    return np.where(cells.is_null().to_numpy(), np.nan, hashes.to_numpy())


def _describe(column: Column, dtype: pl.DataType | None = None) -> tuple[int, str]:
    """How many cells are missing, and what the others hold."""
    if isinstance(column, Strings):
        return int(np.count_nonzero(column.codes < 0)), describe_levels(column)
    values = column[~np.isnan(column)]
    if not len(values):
        return len(column), "empty"
    is_date = dtype in (pl.Date, pl.Datetime)
    return len(column) - len(values), describe_range(values.min(), values.max(), is_date)


def describe_levels(column: Strings, allowed: Collection[str] | None = None) -> str:
    """Say how many levels there are, and name the commonest of those that are `allowed`."""
    counts = np.bincount(column.codes.astype(np.int64) + 1, minlength=len(column.levels) + 1)[1:]
    if not (distinct := np.count_nonzero(counts)):
        return "empty"
    commonest = [column.levels[k] for k in np.argsort(-counts, kind="stable")[: min(distinct, 3)]]
    named = [text for text in commonest if allowed is None or text in allowed]
    if not named:
        return f"{distinct:,} values"
    shown = ", ".join(quote(text if len(text) <= 20 else f"{text[:17]}...") for text in named)
    more = ", ..." if distinct > len(named) else ""
    return f"{distinct:,} values: {shown}{more}"


def describe_range(low: float, high: float, is_date: bool) -> str:
    if not is_date:
        return f"{formatting.number(low)} to {formatting.number(high)}"
    first, last = np.array([low, high], np.int64).astype("datetime64[D]")
    return f"dates, {first} to {last}"
