"""Contributions: each column's part in each row's log-odds, as a table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import NoticeTally, Notify
from minrisk.base.user_text import unused_name
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.labels import Label, position_of
from minrisk.explaining.shapley import pair_contrast, rest_contrast
from minrisk.models.unseen import Unseen
from minrisk.predictor.frames import ROW
from minrisk.predictor.predict import open_rows
from minrisk.predictor.predictor import Predictor


def contributions(
    predictor: Predictor,
    data: object,
    dialect: Dialect,
    notify: Notify,
    of: Label | None,
    against: Label | None,
) -> Iterator[pl.DataFrame]:
    """In runs of rows, each with the column `ROW`. `Predictor.contributions` has the rest."""
    model, classes = predictor.model, predictor.model.classes
    own = position_of(default_class(predictor) if of is None else typed_label(of, classes), classes)
    other = None if against is None else position_of(typed_label(against, classes), classes)
    if other == own:
        raise MinriskError("A class has no odds against itself. Name another one as against.")
    other = 1 - own if len(classes) == 2 else other
    cells, wanted, _ = open_rows(predictor, data, dialect, notify, every_row=True)
    names, start = list(map(model.plan.name_of, model.plan.used_columns)), 0
    shapley, notices, unseen = predictor.shapley, NoticeTally(), Unseen(model)
    for chunk in cells.chunks(text=wanted.text):
        unseen.count(table := wanted.table_of(chunk, replace(cells.reader, notify=notices.add)))
        if other is None:
            contrast, base = rest_contrast(model.log_probabilities(table).T, shapley.base(), own)
            found = replace(shapley.of(table, contrast), base=np.full(table.n_rows, base))
        else:
            sides = np.full(table.n_rows, own), np.full(table.n_rows, other)
            found = shapley.of(table, pair_contrast(len(classes), *sides))
        rest = {unused_name("base", names): found.base, ROW: start + np.arange(chunk.height)}
        yield pl.DataFrame(dict(zip(names, found.values.T)) | rest)
        start += chunk.height
    for notice in *notices, *unseen.notices():
        notify(notice)


def default_class(predictor: Predictor) -> Label:
    """The positive class, or else the rarer of two."""
    model = predictor.model
    if (positive := predictor.positive_class) is not None:
        return positive
    if len(model.classes) > 2:
        raise MinriskError(f"Name the class whose odds are wanted: one of {listed(model.classes)}.")
    return model.classes[int(model.summary.totals.argmin())]
