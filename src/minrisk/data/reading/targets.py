"""A file's column of labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import sentence_of
from minrisk.base.notices import Notice, ignore_notice
from minrisk.data.reading.cells import find_column
from minrisk.data.reading.extra_rows import TOTAL
from minrisk.data.reading.formats.limits import MOST_CLASSES
from minrisk.data.reading.values.dates import has_percents
from minrisk.data.reading.values.numerals import mixed_units, parse
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.labels import Label, Labels, as_labels
from minrisk.data.tables.levels import folded, label_of, look_alikes, spelling_matcher

_WHOLE = r"^-?(?:0|[1-9]\d{0,14})(?:[.,]00?)?$"


def label_values(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Text in one spelling, whole numbers or booleans; null where a row has no label."""
    values = reader.text(
        cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells
    )
    if values.dtype == pl.String:
        if values.count() and values.drop_nulls().unique().str.contains(_WHOLE).all():
            return values.str.replace(r"[.,].*", "").cast(pl.Int64)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
        whole = ((values == values.floor()) & (values.abs() < 1e15)).all()
        return values.cast(pl.Int64 if whole else pl.String)
    elif not values.dtype.is_integer() and values.dtype != pl.Boolean:
        as_column(values)  # refuses lists and records
        return values.cast(pl.String)
    return values


def check_classes(target: str, classes: int, rows: int) -> None:
    if not rows:
        raise MinriskError(f"The target {quote(target)} is empty. Choose the column of labels.")
    if classes > MOST_CLASSES or classes > max(20, rows / 2):
        limit = f" (the limit is {MOST_CLASSES:,} classes)" * (classes > MOST_CLASSES)
        raise MinriskError(
            f"The target {quote(target)} has {classes:,} different values in {rows:,} rows, like "
            f"a measurement or an ID{limit}. Choose a column of classes, or cut this one up."
        )


def read_labels(cells: pl.Series, reader: ValueReader) -> tuple[Labels, pl.Series]:
    """The labels of the rows that have one, and which rows those are."""
    values = label_values(cells, reader)
    check_classes(cells.name, values.drop_nulls().n_unique(), values.count())
    note_unlabelled(cells.name, values.null_count(), reader)
    labels = as_labels(values.drop_nulls())
    note_look_alikes(cells.name, labels.classes, reader)
    return labels, values.is_not_null()


def note_look_alikes(target: str, classes: Sequence[Label], reader: ValueReader) -> None:
    if totals := [label for label in classes if TOTAL.fullmatch(str(label))]:
        reader.notify(Notice("total-class", target, word=totals[0]))
    if not reader.dialect.exact_text and (pair := look_alikes(classes)):
        reader.notify(Notice("alike-labels", target, first=pair[0], second=pair[1]))


def note_unlabelled(target: str, count: int, reader: ValueReader) -> None:
    if count:
        reader.notify(Notice("unlabelled", target, count=count))


def typed_label(given: Label, classes: Sequence[Label]) -> Label:
    """The class that a user's label means, in any spelling or type; or else that label itself."""
    meant = spelling_matcher({label_of(label): label for label in classes})(label_of(given))
    return given if meant is None else meant


def read_votes(
    cells: pl.DataFrame, names: Sequence[str], reader: ValueReader
) -> tuple[Array, tuple[Label, ...]]:
    """[rows, raters] labels with None for a gap, and the classes. All columns are read alike."""
    columns = [find_column(cells, name, "to take as the truth") for name in names]
    if len({column.dtype for column in columns}) > 1:
        columns = [column.cast(pl.String) for column in columns]
    joined = pl.concat(columns)
    labels, given = read_labels(joined, reader if len(names) == 1 else reader.quietly())
    votes = np.full(len(given), None, object)
    votes[given.to_numpy()] = np.array(labels.classes, object)[labels.codes]
    return votes.reshape(len(names), -1).T, labels.classes


def plain_floats(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Null where a cell is no number, for a caller that refuses those in its own words."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric() and cells.dtype != pl.Boolean:
        cells = cells.cast(pl.String, strict=False)
    plain = ValueReader(
        reader.dialect,
        ignore_notice,
        usual_dates=(),
        habits=dict(reader.habits),
        settled=reader.settled and cells.name in reader.habits,
        fixed=reader.fixed and cells.dtype != pl.Boolean,
        is_mark_contradicted=reader.is_mark_contradicted,
    )
    try:
        return plain.numbers(cells).cast(pl.Float64)
    except MinriskError as error:
        if "cells" not in sentence_of(error).facts:  # an open question, not stray words
            raise
        return parse(cells, reader.dialect.decimal or ".")


def read_numbers(
    cells: pl.DataFrame, name: str, purpose: str, reader: ValueReader, kept: Array
) -> Floats:
    """A column that has a number in every kept row."""
    column = find_column(cells, name, f"to take as {purpose}")
    values = plain_floats(column, reader).to_numpy()
    if len(bad := np.flatnonzero(~np.isfinite(values) & kept)):
        raise MinriskError(
            f"Column {quote(name)} has {len(bad):,} cell(s) that are missing (NaN) or no finite "
            f"number, the first in row {bad[0] + 1:,}: {quote(column[int(bad[0])])}. Give each a "
            "number, or leave those rows out."
        )
    return np.asarray(values[kept])


def is_in_percent(cells: pl.DataFrame, name: str) -> bool:
    """Whether the numbers have a percent sign. A mix with fractions is refused."""
    text = find_column(cells, name, "to take as numbers")
    if text.dtype != pl.String or not has_percents(text, text):
        return False
    if mixed := mixed_units(text):
        raise MinriskError(f"Column {quote(name)} holds both {listed(mixed)}. Write all alike.")
    return True


def read_decisions(
    cells: pl.DataFrame, name: str, classes: Sequence[Label], reader: ValueReader, kept: Array
) -> Array:
    """Each kept row's decision: a class where the cell spells one, and else its text."""
    written = find_column(cells, name, "to take as the decisions").cast(pl.String)
    text = reader.quietly().text(written, list(map(str, classes))).filter(kept)
    if text.null_count():
        raise MinriskError(
            f"Column {quote(name)} is empty in {text.null_count():,} row(s). Give each a decision, "
            "or 'undecided' for a rejection."
        )
    numbered = all(type(label) is int for label in classes)

    def read(cell: str) -> Label:
        if cell[:1] == "'" and cell[1:] in classes:  # as `predict` guards it
            cell = cell[1:]
        if numbered and (digits := folded(cell)).removeprefix("-").isdecimal():
            return int(digits[:100])
        return typed_label(cell, classes)

    known = {cell: read(cell) for cell in text.unique()}
    return np.array([known[cell] for cell in text.to_list()], object)
