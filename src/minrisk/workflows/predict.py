"""Predict: a decision, the probabilities and the reasons for each row."""

import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from minrisk.arrays import Array, Floats
from minrisk.decisions.decide import UNDECIDED
from minrisk.decisions.rule import decide_by_rule
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.models.model import Model
from minrisk.models.reasons import reasons
from minrisk.models.unseen import Unseen, known_levels
from minrisk.notices import NoticeTally, Notify
from minrisk.reading.cells import Cells, joined
from minrisk.reading.dialect import Dialect
from minrisk.reading.for_model import ModelColumns, open_for_model
from minrisk.reading.targets import typed_label
from minrisk.reading.values.gaps import stripped
from minrisk.storage.model_file import Saved
from minrisk.tables.labels import Label
from minrisk.tables.table import Strings, Table
from minrisk.wording import refusal
from minrisk.workflows.choices import given_priors
from minrisk.workflows.listener import Listener

ROW = "\0row"
"""The column of each row's position in the data. No table has this name."""
MOST_REASONS = 1000


def open_rows(
    saved: Saved, data: object, dialect: Dialect, notify: Notify, *, every_row: bool
) -> tuple[Cells, ModelColumns, dict[str, str]]:
    """The cells under the model's names, its columns, and the data's own name for each renamed."""
    plan = saved.model.plan
    if plan.names is None:
        raise MinriskError(
            "The model was fitted on columns without names, so a table's columns cannot be matched "
            "to it. Fit it on a frame whose names are text, or use minrisk.load."
        )
    levels = {plan.name_of(column): known for column, known in known_levels(saved.model).items()}
    wanted = ModelColumns(plan.names, plan.kinds, levels)
    cells, own_names = open_for_model(
        data, dialect, notify, wanted, saved.target, saved.reading, every_row=every_row
    )
    return cells, wanted, own_names


def predictions(
    saved: Saved,
    data: object,
    dialect: Dialect,
    listener: Listener,
    *,
    keep: Sequence[str],
    explain: int,
    only: Label | None,
    priors: Any,
) -> Iterator[pl.DataFrame]:
    """The result in runs of rows, each with the column `ROW`. `Predictor.predict` has the rest."""
    if not isinstance(explain, numbers.Integral) or not 0 <= explain <= MOST_REASONS:
        raise MinriskError(
            f"explain is {quote(explain)}. Give the number of reasons a row, such as 3."
        )
    if priors is not None and saved.cutoff:
        raise refusal(
            "The model's threshold was set for training's class mix. Leave {--prior} out."
        )
    priors, unseen = given_priors(priors, saved.model.classes), Unseen(saved.model)
    action = None if only is None else _only_action(saved, only)
    cells, wanted, own_names = open_rows(saved, data, dialect, listener.notify, every_row=True)
    kept = list(dict.fromkeys(cells.find(name, "to keep") for name in keep))

    def decided() -> Iterator[pl.DataFrame]:
        notices, start = NoticeTally(), 0
        with listener.progress("Predicting", len(cells.parts)) as advance:
            for chunk in cells.chunks(text={*kept, *wanted.text}):
                table = wanted.table_of(chunk, replace(cells.reader, notify=notices.add))
                unseen.count(table)
                added = _added_columns(saved, table, chunk, priors, explain)
                copied = [chunk[name].alias(own_names.get(name, name)) for name in kept]
                if clashing := {c.name for c in added} & {c.name for c in copied}:
                    raise MinriskError(
                        f"The output has its own column {listed(clashing)}. Rename the kept one."
                    )
                positions = pl.Series(ROW, np.arange(chunk.height) + start)
                yield pl.DataFrame([*copied, *added, positions])
                start += chunk.height
                advance()
        for notice in *notices, *unseen.notices():
            listener.notify(notice)

    return decided() if action is None else _ranked(decided(), action)


def _added_columns(
    saved: Saved, table: Table, cells: pl.DataFrame, priors: Any, explain: int
) -> list[pl.Series]:
    model = saved.model
    posterior = model.probabilities(table, priors)
    decision = decide_by_rule(posterior, model.classes, saved.rule)
    actions = decision.action.tolist()
    mixed = decision.action.dtype == object
    columns = [pl.Series("prediction", list(map(str, actions)) if mixed else actions)]
    columns += [pl.Series(f"p_{label}", p) for label, p in zip(model.classes, posterior.T)]
    if explain:
        columns += _reason_columns(model, table, cells, posterior, decision.action, explain)
    return columns


def _only_action(saved: Saved, text: Label) -> str:
    """The prediction that a user's text means, as text."""
    actions = saved.costs.matrix(saved.model.classes)[0] if saved.costs else saved.model.classes
    if saved.costs and saved.costs.reject is not None:
        actions = (*actions, UNDECIDED)
    if (action := typed_label(text, actions)) not in actions:
        raise MinriskError(f"The model never predicts {quote(text)}. {suggest(text, actions)}")
    return str(action)


def _ranked(chunks: Iterable[pl.DataFrame], action: str) -> Iterator[pl.DataFrame]:
    """The rows with this prediction; if it is a class, by its probability."""
    found = []
    for chunk in chunks:
        alike = [each for each in chunk["prediction"].unique() if str(each) == action]
        found.append(chunk.filter(pl.col("prediction").is_in(alike)))
    rows, by = joined(found), f"p_{action}"
    yield rows.sort(rows[by], descending=True, maintain_order=True) if by in rows.columns else rows


def _reason_columns(
    model: Model, table: Table, cells: pl.DataFrame, posterior: Floats, actions: Array, count: int
) -> list[pl.Series]:
    """Reasons for the decided class, or the likeliest if none was, against its nearest rival."""
    chosen = posterior.argmax(axis=1)
    for position, label in enumerate(model.classes):
        chosen[actions == label] = position
    rival = np.where(np.arange(len(model.classes)) == chosen[:, None], -1, posterior).argmax(axis=1)
    written = {j: _shown(cells[model.plan.name_of(j)], table, j) for j in model.plan.used_columns}
    rows = reasons(model, table, chosen, rival, count, lambda row, column: written[column][row])
    ranks = ([row[k] if k < len(row) else None for row in rows] for k in range(count))
    return [pl.Series(f"reason_{k}", texts, pl.String) for k, texts in enumerate(ranks, 1)]


def _shown(cells: pl.Series, table: Table, column: int) -> list[str | None]:
    """A column's cells much as they were written, and None where the model saw a gap."""
    values = table.column(column)
    missing = values.codes < 0 if isinstance(values, Strings) else np.isnan(values)
    if cells.dtype == pl.Duration:
        text = cells.dt.to_string("polars")
    elif cells.dtype.is_float():
        text = cells.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
    else:
        text = stripped(cells.cast(pl.String, strict=False))
    return text.set(pl.Series(missing), None).to_list()
