"""Read a sample to label from a table's cells. Every command that takes one reads it here."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from minrisk.base.messages import refusal
from minrisk.base.notices import Notify
from minrisk.data.reading.cells import Cells, Part
from minrisk.data.reading.dialect import NumberColumns
from minrisk.data.reading.targets import label_values, plain_floats
from minrisk.data.reading.values.reader import ValueReader
from minrisk.evaluation.few_labels.sample_sheet import (
    STRATUM,
    WEIGHT,
    Strata,
    check_label_column,
    is_label_sheet,
    read_strata,
    sample_columns,
)
from minrisk.evaluation.few_labels.typed_labels import normalised_labels, refuse_one_class_only

# A CSV sheet has an apostrophe before any text that a spreadsheet would run, which the table lacks.
_GUARDED_FORMULA = r"^'(\s*[=+\-@][\s\S])"


def strata_in(rows: pl.DataFrame, reader: ValueReader) -> Strata | None:
    """Return the strata, if the rows are a sample to label."""
    if not is_label_sheet(rows.columns):
        return None
    rows = rows.rename(sample_columns(rows.columns))
    weights = plain_floats(rows[WEIGHT], reader).to_numpy()
    return read_strata(rows[STRATUM].to_numpy(), weights, reader.notify)


def refuse_other_weights(column: str | None) -> None:
    """Refuse any column of weights for a sample but its own."""
    if column and sample_columns([column]).get(column) != WEIGHT:
        raise refusal("A sample to label has its own weights. Leave {--weight} out.")


def meant_labels(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return a sample's labels with one spelling for each class, and null where there is none."""
    labels = normalised_labels(np.array(label_values(cells, reader).to_list(), object))
    refuse_one_class_only(labels)
    return pl.Series(cells.name, labels.tolist())


def weighted_sample(cells: Cells, target: str | None, *, may_be_blank: bool = False) -> Cells:
    """Return a sample's cells without the strata, and with its weights in the column `WEIGHT`.

    The labelled rows take over the weight of the others. If the sample `may_be_blank` and has no
    label at all, every row keeps its own.
    """
    rows = _unguarded_rows(cells).rename(sample_columns(cells.columns))
    strata = strata_in(rows, cells.reader)
    assert strata is not None
    if target:
        check_label_column(rows.columns, [target], cells.reader.notify)
        labels = meant_labels(rows[target], cells.reader)
        if labels.count() or not may_be_blank:
            strata = strata.labelled(labels.is_not_null().to_numpy())
            rows = rows.with_columns(labels)
    rows = rows.drop(STRATUM).with_columns(pl.Series(WEIGHT, strata.weights))
    return _cells_holding(rows, cells)


def with_meant_labels(cells: Cells, target: str) -> Cells:
    """Return a sample's cells with one spelling for each class, for a job that needs no weights."""
    rows = _unguarded_rows(cells)
    check_label_column(rows.columns, [target], cells.reader.notify)
    return _cells_holding(rows.with_columns(meant_labels(rows[target], cells.reader)), cells)


def _unguarded_rows(cells: Cells) -> pl.DataFrame:
    """Return all of a sample's cells as they were in its table."""
    rows = cells.whole(cells.columns)
    return rows.with_columns(pl.col(pl.String).str.replace(_GUARDED_FORMULA, "${1}"))


def _cells_holding(rows: pl.DataFrame, cells: Cells) -> Cells:
    """Return the cells with these rows in place of their own."""
    part = Part(
        read_chunk=partial(_given_rows, rows),
        number_columns={},
        names=dict(zip(rows.columns, rows.columns)),
        every_row=True,
        further_headers=0,
        may_have_totals=False,
    )
    return replace(cells, columns=rows.columns, parts=[part])


def _given_rows(rows: pl.DataFrame, _: NumberColumns, __: Notify) -> pl.DataFrame:
    """Return rows that were read already, as the reader of a chunk does."""
    return rows
