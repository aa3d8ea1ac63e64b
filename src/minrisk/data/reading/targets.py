"""Read a file's labels, and the scores and decisions that are judged against them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.notices import Notice
from minrisk.data.reading.cells import find_column
from minrisk.data.reading.extra_rows import TOTAL
from minrisk.data.reading.formats.limits import MOST_CLASSES
from minrisk.data.reading.values.column_parser import NotNumbersError
from minrisk.data.reading.values.numerals import are_whole, has_percents, mixed_units, parse
from minrisk.data.reading.values.reader import SeenColumns, ValueReader, categories_as_text
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.labels import Label, Labels, as_labels
from minrisk.data.tables.levels import folded, label_of, look_alikes, spelling_matcher

_WHOLE_NUMBER = r"^-?(?:0|[1-9]\d{0,14})(?:[.,]00?)?$"
# This many classes are fine in any table. More need at least two rows each on average.
_FEW_CLASSES = 20
# Longer digits are cut before Python reads them as an integer, which it limits.
_MOST_DIGITS = 100


def label_values(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return the labels as text in one spelling, integers or booleans, with null for a gap."""
    values = reader.text(categories_as_text(cells))
    if values.dtype == pl.String:
        if values.count() and values.drop_nulls().unique().str.contains(_WHOLE_NUMBER).all():
            return values.str.replace(r"[.,].*", "").cast(pl.Int64)
        return values
    if values.dtype.is_float():
        values = values.fill_nan(None)
        return values.cast(pl.Int64 if are_whole(values) else pl.String)
    if values.dtype.is_integer() or values.dtype == pl.Boolean:
        return values
    as_column(values)  # This refuses lists and records.
    return values.cast(pl.String)


def read_labels(cells: pl.Series, reader: ValueReader) -> tuple[Labels, pl.Series]:
    """Return the labels of the rows that have one, and a mask of those rows."""
    values = label_values(cells, reader)
    check_classes(cells.name, values.drop_nulls().n_unique(), values.count())
    note_unlabelled(cells.name, values.null_count(), reader)
    labels = as_labels(values.drop_nulls())
    note_look_alikes(cells.name, labels.classes, reader)
    return labels, values.is_not_null()


def check_classes(target: str, n_classes: int, n_rows: int) -> None:
    """Refuse a target that is empty, or has too many different values to hold classes."""
    if not n_rows:
        raise MinriskError(f"The target {quote(target)} is empty. Choose the column of labels.")
    if n_classes > MOST_CLASSES or n_classes > max(_FEW_CLASSES, n_rows / 2):
        limit = f" (the limit is {MOST_CLASSES:,} classes)" if n_classes > MOST_CLASSES else ""
        raise MinriskError(
            f"The target {quote(target)} has {n_classes:,} different values in {n_rows:,} rows, "
            f"like a measurement or an ID{limit}. Choose a column of classes, or cut this one up."
        )


def note_look_alikes(target: str, classes: Sequence[Label], reader: ValueReader) -> None:
    """Tell of a class that looks like a row of totals, and of two that look like one."""
    if totals := [label for label in classes if TOTAL.fullmatch(str(label))]:
        reader.notify(Notice("total-class", target, word=totals[0]))
    if not reader.dialect.exact_text and (pair := look_alikes(classes)):
        reader.notify(Notice("alike-labels", target, first=pair[0], second=pair[1]))


def note_unlabelled(target: str, count: int, reader: ValueReader) -> None:
    """Tell how many rows have no label, if any."""
    if count:
        reader.notify(Notice("unlabelled", target, count=count))


def typed_label(given: Label, classes: Sequence[Label]) -> Label:
    """Return the class that a user's label means, in any spelling or type, or else that label."""
    meant = spelling_matcher({label_of(label): label for label in classes})(label_of(given))
    return given if meant is None else meant


def read_known_labels(cells: pl.Series, reader: ValueReader, classes: tuple[Label, ...]) -> Array:
    """Return each row's class, or None for an empty cell. An unknown class is refused."""
    written = label_values(cells, reader).to_list()
    labels = {cell: typed_label(cell, classes) for cell in set(written) - {None}}
    if unknown := [label for label in labels.values() if label not in classes]:
        raise MinriskError(
            f"Column {quote(cells.name)} has the label {quote(unknown[0])}, which the model does "
            "not know. Correct it, or leave the cell empty if the outcome is still open."
        )
    return np.array([labels.get(cell) for cell in written], object)


def read_votes(
    cells: pl.DataFrame, names: Sequence[str], reader: ValueReader
) -> tuple[Array, tuple[Label, ...]]:
    """Return the labels with shape [rows, raters] and None for a gap, and the classes.

    All the named columns are read as one, so that they share their spellings.
    """
    columns = [find_column(cells, name, "to take as the truth") for name in names]
    if len({column.dtype for column in columns}) > 1:
        columns = [column.cast(pl.String) for column in columns]
    if len(names) > 1:
        reader = reader.quietly()
    labels, is_labelled = read_labels(pl.concat(columns), reader)
    votes = np.full(len(is_labelled), None, object)
    votes[is_labelled.to_numpy()] = np.array(labels.classes, object)[labels.codes]
    return votes.reshape(len(names), -1).T, labels.classes


def plain_floats(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return floats, with null for a cell that is not a number, which the caller then refuses."""
    is_boolean = cells.dtype == pl.Boolean
    if cells.dtype != pl.String and not cells.dtype.is_numeric() and not is_boolean:
        cells = cells.cast(pl.String, strict=False)
    conventions = replace(
        reader.conventions,
        is_strict=reader.conventions.is_strict and not is_boolean,
        counts_days=False,
    )
    side_reader = replace(
        reader.for_side_column(cells.name),
        conventions=conventions,
        expected_dates=(),
        seen=SeenColumns(),
    )
    try:
        return side_reader.numbers(cells).cast(pl.Float64)
    except NotNumbersError:
        return parse(cells, reader.dialect.decimal or ".")


def read_numbers(
    cells: pl.DataFrame, name: str, purpose: str, reader: ValueReader, kept: Array
) -> Floats:
    """Return a column's numbers in the `kept` rows, and refuse such a row that has none."""
    column = find_column(cells, name, f"to take as {purpose}")
    values = plain_floats(column, reader).to_numpy()
    unusable = np.flatnonzero(~np.isfinite(values) & kept)
    if len(unusable):
        first = int(unusable[0])
        raise MinriskError(
            f"Column {quote(name)} has {len(unusable):,} cell(s) that are missing (NaN) or no "
            f"finite number, the first in row {first + 1:,}: {quote(column[first])}. Give each a "
            "number, or leave those rows out."
        )
    return np.asarray(values[kept])


def is_in_percent(cells: pl.DataFrame, name: str) -> bool:
    """Return whether a column's numbers have a percent sign, and refuse a mix with fractions."""
    column = find_column(cells, name, "to take as numbers")
    if not has_percents(column):
        return False
    if mixed := mixed_units(column):
        raise MinriskError(f"Column {quote(name)} holds both {listed(mixed)}. Write all alike.")
    return True


def read_decisions(
    cells: pl.DataFrame, name: str, classes: Sequence[Label], reader: ValueReader, kept: Array
) -> Array:
    """Return each kept row's decision: a class where the cell spells one, and else its text."""
    written = find_column(cells, name, "to take as the decisions").cast(pl.String)
    text = reader.quietly().text(written, list(map(str, classes))).filter(kept)
    if text.null_count():
        raise MinriskError(
            f"Column {quote(name)} is empty in {text.null_count():,} row(s). Give each a decision, "
            "or 'undecided' for a rejection."
        )
    decision_of = {cell: _decision(cell, classes) for cell in text.unique()}
    return np.array([decision_of[cell] for cell in text.to_list()], object)


def _decision(cell: str, classes: Sequence[Label]) -> Label:
    """Return the class or the further action that a cell names."""
    if cell.startswith("'") and cell[1:] in classes:  # `predict` guards a formula in this way.
        cell = cell[1:]
    digits = folded(cell)
    if all(type(label) is int for label in classes) and digits.removeprefix("-").isdecimal():
        return int(digits[:_MOST_DIGITS])
    return typed_label(cell, classes)
