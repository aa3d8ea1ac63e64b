"""Contributions: each column's part in each row's log-odds, as a table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.base.arrays import Array
from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import NoticeTally, Notify
from minrisk.base.user_text import unused_name
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.labels import Label, position_of
from minrisk.data.tables.table import Table
from minrisk.explaining.shapley import (
    ShapleyCalculator,
    ShapleyValues,
    pair_contrast,
    rest_contrast,
)
from minrisk.models.unseen import Unseen
from minrisk.predictor.predicting.scoring import open_rows
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import ROW


def contributions(
    predictor: Predictor,
    data: object,
    dialect: Dialect,
    notify: Notify,
    of: Label | None,
    against: Label | None,
) -> Iterator[pl.DataFrame]:
    """Yield the frame of `Predictor.contributions` in batches, each with the column `ROW`."""
    model = predictor.model
    label, rival = _compared_classes(predictor, of, against)
    cells, wanted, _ = open_rows(predictor, data, dialect, notify, every_row=True)
    names = [model.plan.name_of(column) for column in model.plan.used_columns]
    notices = NoticeTally()
    reader = replace(cells.reader, notify=notices.add)
    unseen = Unseen(model)
    n_rows = 0
    for chunk in cells.chunks(text=wanted.text):
        table = wanted.table_of(chunk, reader)
        unseen.count(table)
        explained = _shapley_values(predictor.shapley, table, label, rival)
        columns: dict[str, Array] = dict(zip(names, explained.values.T))
        columns[unused_name("base", names)] = explained.base
        columns[ROW] = n_rows + np.arange(chunk.height)
        yield pl.DataFrame(columns)
        n_rows += chunk.height
    for notice in *notices, *unseen.notices():
        notify(notice)


def default_class(predictor: Predictor) -> Label:
    """Return the positive class, or else the rarer of two."""
    model = predictor.model
    if predictor.positive_class is not None:
        return predictor.positive_class
    if len(model.classes) > 2:
        raise MinriskError(f"Name the class whose odds are wanted: one of {listed(model.classes)}.")
    return model.classes[int(model.summary.totals.argmin())]


def _compared_classes(
    predictor: Predictor, of: Label | None, against: Label | None
) -> tuple[int, int | None]:
    """Return the positions of the two classes. The second is None for several others at once."""
    classes = predictor.classes
    named = default_class(predictor) if of is None else typed_label(of, classes)
    label = position_of(named, classes)
    if against is None:
        return label, 1 - label if len(classes) == 2 else None
    rival = position_of(typed_label(against, classes), classes)
    if rival == label:
        raise MinriskError("A class has no odds against itself. Name another one as against.")
    return label, rival


def _shapley_values(
    shapley: ShapleyCalculator, table: Table, label: int, rival: int | None
) -> ShapleyValues:
    """Return the Shapley values of the log-odds of one class against its rival, or all others."""
    model = shapley.model
    if rival is None:
        contrast, base = rest_contrast(model.log_probabilities(table).T, shapley.base, label)
        return replace(shapley.of(table, contrast), base=np.full(table.n_rows, base))
    first = np.full(table.n_rows, label)
    second = np.full(table.n_rows, rival)
    return shapley.of(table, pair_contrast(len(model.classes), first, second))
