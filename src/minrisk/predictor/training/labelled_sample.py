"""Train on a sample that was drawn to be labelled, so that the model is one for its whole table."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from minrisk.base.messages import refusal
from minrisk.base.notices import Notify
from minrisk.data.reading.cells import Cells, Part
from minrisk.data.reading.dialect import NumberColumns
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.targets import label_values, plain_floats
from minrisk.evaluation.sample_sheet import STRATUM, WEIGHT, as_meant, read_strata, sample_columns


def weighted_sample(cells: Cells, target: str, relations: Relations) -> tuple[Cells, Relations]:
    """Return a sample's cells without the strata, and the relations with its weights.

    The labels get one spelling, and the labelled rows take over the weight of the others.
    """
    our_names = sample_columns(cells.columns)
    if relations.weight and our_names.get(relations.weight) != WEIGHT:
        raise refusal("A sample to label has its own weights. Leave {--weight} out.")
    reader = cells.reader
    rows = cells.whole(cells.columns).rename(our_names)
    weights = plain_floats(rows[WEIGHT], reader).to_numpy()
    strata = read_strata(rows[STRATUM].to_numpy(), weights, reader.notify)
    labels = as_meant(np.array(label_values(rows[target], reader).to_list(), object))
    strata = strata.labelled(np.not_equal(labels, np.array(None)))
    rows = rows.drop(STRATUM).with_columns(
        pl.Series(target, labels.tolist()), pl.Series(WEIGHT, strata.weights)
    )
    part = Part(
        read_chunk=partial(_given_rows, rows),
        number_columns={},
        names=dict(zip(rows.columns, rows.columns)),
        every_row=True,
        further_headers=0,
        may_have_totals=False,
    )
    return replace(cells, columns=rows.columns, parts=[part]), replace(relations, weight=WEIGHT)


def _given_rows(rows: pl.DataFrame, _: NumberColumns, __: Notify) -> pl.DataFrame:
    """Return rows that were read already, as the reader of a chunk does."""
    return rows
