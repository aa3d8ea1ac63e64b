"""Each column's evidence for each row."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import run_all
from minrisk.data.tables.labels import Label, position_of
from minrisk.data.tables.table import Table
from minrisk.models.model import Model

MOST_CELLS = 500_000_000
_RANKED_CELLS = 4_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `workflows.explanation.Explanation` offers, without the ways to show it."""

    classes: tuple[Label, ...]
    columns: tuple[str, ...]
    prior: Floats
    evidence: Floats

    def log_odds(self, of: Label, against: Label) -> tuple[float, Floats]:
        """The prior's and each column's [rows, columns] part in log(p(of) / p(against)).

        >>> import minrisk
        >>> model = minrisk.NaiveBayes().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> prior, evidence = model.explain([[2]]).log_odds("b", against="a")
        >>> prior, evidence.round(6)
        (0.0, array([[-4.]]))
        """
        first, second = position_of(of, self.classes), position_of(against, self.classes)
        prior = float(self.prior[first]) - float(self.prior[second])
        return prior, self.evidence[:, :, first] - self.evidence[:, :, second]

    def __repr__(self) -> str:
        rows, columns, _ = self.evidence.shape
        return f"<Explanation of {rows:,} rows by {columns:,} columns, classes {self.classes}>"


def with_column_evidence(model: Model, table: Table, most_rows: int) -> Model:
    """Note how far each column moves the log-odds: the mean, over some of the table's rows, of
    its evidence for the class that it favours most against the one that it favours least.
    """
    cells = len(model.plan.used_columns) * len(model.classes)
    count = min(table.n_rows, max(min(_RANKED_CELLS // cells, most_rows), 1))
    rows = np.random.default_rng(0).choice(table.n_rows, count, replace=False)
    spans = np.ptp(explain(model, table[rows]).evidence, axis=2).mean(axis=0)
    return replace(
        model, origin=msgspec.structs.replace(model.origin, evidence=tuple(spans.tolist()))
    )


def explain(model: Model, table: Table, priors: Any = None) -> Explanation:
    used = model.plan.used_columns
    shape = table.n_rows, len(used), len(model.classes)
    width = shape[1] * shape[2]
    if table.n_rows * width > MOST_CELLS:
        raise MinriskError(
            f"Explaining {shape[0]:,} rows by {shape[1]:,} columns and {shape[2]} classes would "
            f"take over 4 GB. Explain at most {MOST_CELLS // width:,} rows at a time."
        )
    evidence = np.zeros(shape)
    places = [np.searchsorted(used, factor.columns) for factor in model.plan.factors]
    densities = model.densities

    def explain_batch(rows: slice) -> None:
        for place, density in zip(places, densities):
            shares = density.by_column(table[rows])
            evidence[rows, place] += (shares - shares.mean(axis=0)).transpose(1, 2, 0)

    with job_of(table.size):
        run_all(explain_batch, table.batches(width))
    names = tuple(map(model.plan.name_of, used))
    return Explanation(model.classes, names, model.log_prior(priors), evidence)
