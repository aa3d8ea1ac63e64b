"""A file's column of labels."""

from collections.abc import Sequence

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notice
from minrisk.data.reading.extra_rows import TOTAL
from minrisk.data.reading.formats.limits import MOST_CLASSES
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.labels import Label, Labels, as_labels
from minrisk.data.tables.levels import label_of, look_alikes, spelling_matcher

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
