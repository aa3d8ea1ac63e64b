"""Turn a table's cells into a model's input, with each column's kind guessed and described."""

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
    level_counts,
    look_alike_notice,
    resolve_kinds,
)
from minrisk.data.reading.dialect import Dialect, Expected
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.targets import read_labels
from minrisk.data.reading.values.gaps import NA
from minrisk.data.reading.values.reader import ValueReader, categories_as_text
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import EXACT_INTEGERS, as_column
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Column, Strings, Table, holds_dates

TEXT_KINDS = ("categorical", "text")
# A profile names this many of a column's values, each cut to this many characters.
_SHOWN_LEVELS = 3
_LONGEST_SHOWN_LEVEL = 20
# A hash loses this many of its 64 bits, so that a float holds it exactly.
_DROPPED_HASH_BITS = 11


@dataclass(frozen=True)
class ColumnProfile:
    """What a user is shown of one column. `detail` and `holds` are only ever displayed.

    Attributes:
        kind: The family that models the column, or "ignore".
        missing: The number of gaps.
        detail: Its range or its commonest values, or else why it is left out.
        holds: What the column is in a user's words, such as "number" or "yes/no".
    """

    name: str
    kind: str
    missing: int
    detail: str
    holds: str


@dataclass(frozen=True, eq=False)
class Dataset:
    """A typed table, and a profile of each of its columns."""

    table: Table
    profiles: tuple[ColumnProfile, ...]

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each column, by name."""
        return {profile.name: profile.kind for profile in self.profiles}


def open_for_training(
    data: object, dialect: Dialect, target: str, kinds: Mapping[str, str], notify: Notify
) -> tuple[Cells, str, dict[str, str]]:
    """Return the cells, and the target and the given kinds by the file's own names."""
    cells = open_cells(data, dialect, notify, Expected([target, *map(str, kinds)]))
    target = cells.find(target, "to take as the target")
    return cells, target, given_kinds(cells, kinds, target)


def given_kinds(
    cells: Cells, given: Mapping[str, str], target: str | None = None
) -> dict[str, str]:
    """Return the given kinds by the table's own names, and refuse one for the target."""
    kinds = {cells.find(str(name), "to give a kind"): kind for name, kind in given.items()}
    if target in kinds:
        raise MinriskError(f"A kind is given for {quote(target)}, the target. Leave that out.")
    return kinds


def text_columns(kinds: Mapping[str, str]) -> set[str]:
    """Return the columns whose cells must stay as they were written."""
    return {name for name, kind in kinds.items() if kind in TEXT_KINDS}


def read_training_rows(
    cells: Cells,
    target: str,
    given: Mapping[str, str],
    known: Collection[str],
    relations: Relations,
) -> tuple[Dataset, Labels, Relations]:
    """Return the rows that have a label, their labels, and the relations with their mean weight."""
    frame = cells.whole({target, *text_columns(given), *relations.text})
    labels, is_labelled = read_labels(frame.get_column(target), cells.reader)
    labelled_rows = np.flatnonzero(is_labelled)

    related_names = {*relations.columns.values(), *relations.carried.columns}
    related = pl.DataFrame([frame[name].filter(is_labelled) for name in related_names])
    relations = relations.scaled_to(related, cells.reader)
    labels = relations.attached(labels, related, cells.reader, labelled_rows)

    # The kinds are guessed on all rows, among which a row counter skips no number.
    features = pl.DataFrame([column for column in frame if column.name != target])
    dataset = guess_columns(features, given, known, cells.reader)
    if not is_labelled.all():
        dataset = _described_again(dataset.table[labelled_rows], dataset.profiles)
    return dataset, labels, relations


def _described_again(table: Table, profiles: tuple[ColumnProfile, ...]) -> Dataset:
    """Return a subset of the rows, with the profiles of the used columns describing only those."""
    described = []
    for position, profile in enumerate(profiles):
        if profile.kind != IGNORE:
            column = table.column(position)
            profile = replace(profile, missing=_count_gaps(column), detail=_describe(column))
        described.append(profile)
    return Dataset(table, tuple(described))


def guess_columns(
    cells: pl.DataFrame,
    given: Mapping[str, str],
    known: Collection[str],
    reader: ValueReader,
    sampled_from: int = 0,
) -> Dataset:
    """Type every column, and leave out identifiers. A given kind overrides both guesses.

    For a sample, `sampled_from` is the number of values in the whole column.
    """
    cells = pl.DataFrame([each for each in cells if each.name in given or not is_filler(each)])
    if not cells.width:
        raise MinriskError("There is no column beside the target. Add the columns to learn from.")
    notices: list[Notice] = []
    collecting = replace(reader, notify=notices.append)

    dtypes: dict[str, pl.DataType] = {}
    columns = []
    for written in cells:
        if written.name in given:
            columns.append(read_as(written, given[written.name], collecting))
        else:
            values = collecting.guess(written)
            dtypes[written.name] = values.dtype
            columns.append(as_column(values))
    table = Table(columns, cells.height, tuple(cells.columns))

    profiles = []
    for name, column, kind in zip(cells.columns, columns, resolve_kinds(table, given, known)):
        if name not in given:
            profile = _guessed_profile(name, column, kind, dtypes[name], sampled_from, notices)
        elif kind == IGNORE:
            profile = _left_out(name, cells.get_column(name).null_count(), "as asked")
        else:
            profile = _profile(name, column, kind)
        _learn_words(name, column, profile.kind, reader)
        profiles.append(profile)
    for notice in notices:
        reader.notify(notice)
    return Dataset(table, tuple(profiles))


def _guessed_profile(
    name: str,
    column: Column,
    kind: str,
    dtype: pl.DataType,
    sampled_from: int,
    notices: list[Notice],
) -> ColumnProfile:
    """Return the profile of a column without a given kind, and add its notices to the list."""
    identifier = None
    if kind != "text" and not dtype.is_temporal():
        identifier = identifier_reason(name, column, sampled_from)

    is_reported = any(each.code == "mostly-numbers" and name in each.columns for each in notices)
    is_declared = dtype in (pl.Categorical, pl.Enum) or (identifier and is_named_id(name))
    if not is_reported and not is_declared and (notice := look_alike_notice(name, column)):
        notices.append(notice)

    n_gaps = _count_gaps(column)
    if n_gaps == len(column.codes if isinstance(column, Strings) else column):
        notices.append(Notice("empty-column", name))
        return _left_out(name, n_gaps, "empty")
    if identifier:
        notices.append(Notice("identifier", name, reason=identifier.value))
        return _left_out(name, n_gaps, identifier.value)
    return _profile(name, column, kind)


def _profile(name: str, column: Column, kind: str) -> ColumnProfile:
    """Return the profile of a column that the model uses."""
    return ColumnProfile(
        name=name,
        kind=kind,
        missing=_count_gaps(column),
        detail=_describe(column),
        holds=_in_users_words(column, kind),
    )


def _left_out(name: str, n_gaps: int, reason: str) -> ColumnProfile:
    """Return the profile of a column that the model leaves out."""
    return ColumnProfile(
        name=name, kind=IGNORE, missing=n_gaps, detail=reason, holds=in_plain_words(IGNORE)
    )


def _learn_words(name: str, column: Column, kind: str, reader: ValueReader) -> None:
    """Settle what NA, yes and no mean in the column, so that no later batch has to show it."""
    if kind in TEXT_KINDS:
        reader.learn_words(name, keeps_na=isinstance(column, Strings) and NA in column.levels)
    elif kind != IGNORE:
        reader.learn_words(name, is_flag=isinstance(column, Strings) or _are_bits(column))


def _are_bits(values: Array) -> bool:
    """Return whether every value is 0, 1 or missing. The first few settle most columns quickly."""
    return all(
        ((some == 0) | (some == 1) | np.isnan(some)).all() for some in (values[:100], values)
    )


def _in_users_words(column: Column, kind: str) -> str:
    """Return what a user would call the column."""
    if isinstance(column, Strings):
        return "yes/no" if column.levels == ("false", "true") else in_plain_words(kind)
    if kind == "gaussian" and holds_dates(column):
        return "date"
    if kind == "gaussian" and _are_bits(column) and (column == 1).any():
        return "0 or 1"
    return in_plain_words(kind)


def read_as(
    cells: pl.Series, kind: str, reader: ValueReader, known: Collection[str] | None = None
) -> Column:
    """Return the cells as a column of the kind. `known` are the categories that a model has."""
    if kind == IGNORE:
        # Only which cells are equal is kept, as it may show that rows are of one entity.
        return _hashed(cells)
    if kind not in TEXT_KINDS:
        return as_column(reader.numbers(cells))
    if known is None and reader.conventions.is_strict:
        known = ()
    return as_strings(as_column(reader.text(cells, known)))


def _hashed(cells: pl.Series) -> Column:
    """Return a number for each cell that is equal for equal cells, and NaN for an empty one."""
    if cells.dtype.is_numeric():  # A part with a gap may hold the same whole numbers as floats.
        numbers = cells.cast(pl.Float64).to_numpy()
        if cells.dtype.is_float() or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return np.asarray(numbers)
    hashes = (categories_as_text(cells).hash() // 2**_DROPPED_HASH_BITS).cast(pl.Float64)
    return np.where(cells.is_null().to_numpy(), np.nan, hashes.to_numpy())


def _count_gaps(column: Column) -> int:
    """Return the number of cells without a value."""
    is_gap = column.codes < 0 if isinstance(column, Strings) else np.isnan(column)
    return int(np.count_nonzero(is_gap))


def _describe(column: Column) -> str:
    """Return the column's commonest values or its range, in words."""
    if isinstance(column, Strings):
        return describe_levels(column)
    values = column[~np.isnan(column)]
    if not len(values):
        return "empty"
    return describe_range(values.min(), values.max(), holds_dates(column))


def describe_levels(column: Strings, allowed: Collection[str] | None = None) -> str:
    """Say how many levels there are, and name the commonest of those that are `allowed`."""
    counts = level_counts(column)
    n_distinct = np.count_nonzero(counts)
    if not n_distinct:
        return "empty"
    commonest = np.argsort(-counts, kind="stable")[: min(n_distinct, _SHOWN_LEVELS)]
    levels = [column.levels[code] for code in commonest]
    shown = [quote(_shortened(level)) for level in levels if allowed is None or level in allowed]
    if not shown:
        return f"{n_distinct:,} values"
    if n_distinct > len(shown):
        shown.append("...")
    return f"{n_distinct:,} values: {', '.join(shown)}"


def _shortened(level: str) -> str:
    """Return a level that is short enough to show."""
    if len(level) <= _LONGEST_SHOWN_LEVEL:
        return level
    return level[: _LONGEST_SHOWN_LEVEL - 3] + "..."


def describe_range(low: float, high: float, is_date: bool) -> str:
    """Return a range of numbers, or of days since 1970, in words."""
    if not is_date:
        return f"{formatting.number(low)} to {formatting.number(high)}"
    first, last = np.array([low, high], np.int64).astype("datetime64[D]")
    return f"dates, {first} to {last}"
