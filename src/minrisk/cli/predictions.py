"""The columns that `minrisk predict` adds."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from minrisk.arrays import Floats
from minrisk.decisions.cutoff import decide_by_rule
from minrisk.decisions.decide import UNDECIDED, Decision
from minrisk.errors import MinriskError, quote, suggest
from minrisk.models.model import Model
from minrisk.models.reasons import reasons
from minrisk.storage.model_file import Saved
from minrisk.tables.cells import joined
from minrisk.tables.gaps import stripped
from minrisk.tables.labels import Label
from minrisk.tables.table import Strings, Table
from minrisk.tables.targets import typed_label


def prediction_columns(
    saved: Saved, table: Table, cells: pl.DataFrame, priors: dict[Label, float] | None, explain: int
) -> list[pl.Series]:
    model = saved.model
    posterior = model.probabilities(table, priors)
    decision = decide_by_rule(posterior, model.classes, saved.costs, saved.cutoff)
    actions = decision.action.tolist()
    mixed = decision.action.dtype == object
    columns = [pl.Series("prediction", list(map(str, actions)) if mixed else actions)]
    columns += [pl.Series(f"p_{label}", p) for label, p in zip(model.classes, posterior.T)]
    if explain:
        columns += _reason_columns(model, table, cells, posterior, decision, explain)
    return columns


def only_action(saved: Saved, text: str) -> str:
    """The prediction that a user's text means, as text."""
    actions = saved.costs.matrix(saved.model.classes)[0] if saved.costs else saved.model.classes
    if saved.costs and saved.costs.reject is not None:
        actions = (*actions, UNDECIDED)
    if (action := typed_label(text, actions)) not in actions:
        raise MinriskError(f"The model never predicts {quote(text)}. {suggest(text, actions)}")
    return str(action)


def ranked(chunks: Iterable[pl.DataFrame], action: str) -> list[pl.DataFrame]:
    """The rows with this prediction; if it is a class, by its probability."""
    found = []
    for chunk in chunks:
        alike = [each for each in chunk["prediction"].unique() if str(each) == action]
        found.append(chunk.filter(pl.col("prediction").is_in(alike)))
    rows, by = joined(found), f"p_{action}"
    return [
        rows.sort(rows[by], descending=True, maintain_order=True) if by in rows.columns else rows
    ]


def _reason_columns(
    model: Model,
    table: Table,
    cells: pl.DataFrame,
    posterior: Floats,
    decision: Decision,
    count: int,
) -> list[pl.Series]:
    """Reasons for the decided class, or the likeliest if none was, against its nearest rival."""
    chosen = posterior.argmax(axis=1)
    for position, label in enumerate(model.classes):
        chosen[decision.action == label] = position
    rival = np.where(np.arange(len(model.classes)) == chosen[:, None], -1, posterior).argmax(axis=1)
    written = {j: _shown(cells[model.plan.name_of(j)], table, j) for j in model.plan.used_columns}
    rows = reasons(model, table, chosen, rival, count, lambda row, column: written[column][row])
    return [
        pl.Series(f"reason_{k + 1}", [row[k] if k < len(row) else None for row in rows], pl.String)
        for k in range(count)
    ]


def _shown(cells: pl.Series, table: Table, column: int) -> list[str | None]:
    """Much as they were written, and None where the model took them as missing."""
    values = table.column(column)
    missing = values.codes < 0 if isinstance(values, Strings) else np.isnan(values)
    if cells.dtype.is_float():
        text = cells.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
    else:
        text = stripped(cells.cast(pl.String, strict=False))
    return text.set(pl.Series(missing), None).to_list()
