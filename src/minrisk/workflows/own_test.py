"""Test a model on a table of the user's own."""

from functools import partial
from operator import add

import numpy as np

from minrisk.arrays import Floats
from minrisk.errors import MinriskError, quote
from minrisk.models.model import Model
from minrisk.reading.dialect import Dialect
from minrisk.reading.first_pass import stream_for_model
from minrisk.reading.relations import Relations
from minrisk.storage.model_file import Saved
from minrisk.tables.joining import joined_labels
from minrisk.tables.labels import Labels
from minrisk.tables.table import Table
from minrisk.training.holdout import MOST_TESTED_CELLS
from minrisk.training.splits import check_test
from minrisk.wording import refusal
from minrisk.workflows.listener import Listener
from minrisk.workflows.predict import open_rows

_MOST_ROWS = 1_000_000  # of a larger table, a random share is tested


def score_table(
    data: object,
    saved: Saved,
    dialect: Dialect,
    relations: Relations,
    seed: int,
    listener: Listener,
    scheduler: str | None,
) -> tuple[Labels, Floats, str]:
    """The table's labels and posteriors, and its name."""
    model = saved.model
    cells, wanted, _ = open_rows(saved, data, dialect, listener.notify, every_row=False)
    target = cells.find(str(saved.target), f"in {cells.name} to take as the truth")
    with listener.running("Testing", cells, 2, scheduler) as runner:
        found = stream_for_model(cells, target, wanted, model.classes, runner, relations)
        if new := [label for label in found.classes if label not in model.classes]:
            raise MinriskError(
                f"{cells.name} has the label {quote(new[0])}, which no training row has. Correct "
                "it, leave those rows out, or add some to the training table."
            )
        share = min(_MOST_ROWS, MOST_TESTED_CELLS / len(model.classes)) / found.rows
        parts = found.stream.fold(partial(_scored, model, share, seed), add)
    for notice in found.stream.notices:
        listener.notify(notice)
    labels, posteriors = zip(*parts)
    check_test(truth := joined_labels(labels).among(model.classes))
    return truth, np.concatenate(posteriors), cells.name


def _scored(
    model: Model, share: float, seed: int, number: int, table: Table, labels: Labels
) -> list[tuple[Labels, Floats]]:
    drawn = np.random.default_rng([seed, number]).random(table.n_rows) < share
    rows = np.flatnonzero(drawn & (labels.weights > 0))
    return [(labels[rows], model.probabilities(table[rows]))]


def check_apart(truth: Labels, _: int, __: Table, learnt: Labels) -> None:
    """Refuse training rows of the test's groups, or of its time."""
    if truth.groups is not None and np.isin(np.asarray(learnt.groups), truth.groups).any():
        raise refusal(
            "Some groups have rows in both the training and the {--test} table, so it is no test "
            "of new groups. Keep each in one of them, or leave {--group} out if the model is for "
            "known ones."
        )
    if truth.times is not None and (np.asarray(learnt.times) >= truth.times.min()).any():
        raise refusal(
            "Some rows of the {--test} table are no later than training rows, so it is no test "
            "of later rows. Give only later ones, or leave {--time} out."
        )
