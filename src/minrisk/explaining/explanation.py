"""The estimators' `explain`: each row's scores, split into a start and a part for each column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import run_all
from minrisk.base.user_text import unused_name
from minrisk.data.tables.frames import is_from
from minrisk.data.tables.labels import Label, position_of
from minrisk.data.tables.table import Table
from minrisk.explaining.shapley import Shapley, pair_contrast
from minrisk.explaining.typical import TypicalRows
from minrisk.models.model import Model

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from matplotlib.axes import Axes

# The most numbers in one explanation. At 8 bytes each, they take 4 GB.
MOST_CELLS = 500_000_000


class _TextbookDensity(Protocol):
    """The densities of the textbook models and of the scorecard, which split by column."""

    def by_column(self, batch: Table) -> Floats:
        """Return each column's log-likelihood, as [classes, rows, columns]."""


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The parts of a model's scores: `softmax(prior + evidence.sum(axis=1))` is the posterior.

    Attributes:
        classes: The classes, in the order of the last axis.
        columns: The names of the columns that the model uses.
        prior: [classes], where every row starts. That is the log prior, or for the default model
            the log probabilities at the mean scores of typical training rows.
        evidence: [rows, columns, classes], natural logarithms, with a mean of 0 over the classes.
            They are each column's log-likelihood, or for the default model its Shapley value.
    """

    classes: tuple[Label, ...]
    columns: tuple[str, ...]
    prior: Floats
    evidence: Floats
    _start_name: str = "Prior"
    _empty_frame: Any = None
    """The explained pandas frame or Arrow table without its columns, if it was one."""

    def log_odds(self, of: Label, against: Label) -> tuple[float, Floats]:
        """Return the prior's and each column's [rows, columns] part in log(p(of) / p(against)).

        >>> import minrisk
        >>> model = minrisk.NaiveBayes().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> prior, evidence = model.explain([[2]]).log_odds("b", against="a")
        >>> prior, evidence.round(6)
        (0.0, array([[-4.]]))
        """
        first = position_of(of, self.classes)
        second = position_of(against, self.classes)
        prior = float(self.prior[first]) - float(self.prior[second])
        return prior, self.evidence[:, :, first] - self.evidence[:, :, second]

    def to_frame(
        self, of: Label | None = None, against: Label | None = None
    ) -> pl.DataFrame | pd.DataFrame | pa.Table:
        """Return each column's part in log(p(of) / p(against)), and then the `prior`'s.

        By default `of` is the last class of two, or else each row's likeliest; and `against` is
        the likeliest other. The frame is of the explained one's library, or else Polars.

        >>> import minrisk
        >>> model = minrisk.NaiveBayes().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.explain([[2]]).to_frame().columns
        ['x0', 'prior']
        """
        import polars as pl

        first, second = self._compared_classes(of, against)
        columns = dict(zip(self.columns, self._parts(first, second).T))
        columns[unused_name("prior", self.columns)] = self.prior[first] - self.prior[second]
        if is_from(self._empty_frame, "pandas", "DataFrame"):
            return type(self._empty_frame)(columns, index=self._empty_frame.index)
        frame = pl.DataFrame(columns)
        return frame if self._empty_frame is None else frame.to_arrow()

    def plot(
        self,
        row: int | None = None,
        of: Label | None = None,
        against: Label | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw one row's waterfall on Matplotlib axes, or for all rows each column's mean size.

        `row` is a position, and is not needed for a single one. `to_frame` has the classes.
        """
        from minrisk.output.report.model_plots import draw_importance, draw_waterfall
        from minrisk.output.report.plots import short

        first, second = self._compared_classes(of, against)
        parts = self._parts(first, second)
        if row is None and len(parts) != 1:
            return draw_importance(dict(zip(self.columns, np.abs(parts).mean(axis=0))), ax)
        row = row or 0
        if row not in range(-len(parts), len(parts)):
            raise MinriskError(
                f"There is no row {quote(row)}. Give a position under {len(parts):,}."
            )
        own = first[row]
        other = second[row]
        title = f"Log-odds of {short(self.classes[own])} against {short(self.classes[other])}"
        start = self.prior[own] - self.prior[other]
        return draw_waterfall(self.columns, parts[row], (self._start_name, start), title, ax)

    def __repr__(self) -> str:
        rows, columns, _ = self.evidence.shape
        return f"<Explanation of {rows:,} rows by {columns:,} columns, classes {self.classes}>"

    def _compared_classes(
        self, of: Label | None, against: Label | None
    ) -> tuple[Integers, Integers]:
        """Return the positions [rows] of each row's two classes, as `to_frame` describes them."""
        preference = self.prior + self.evidence.sum(axis=1)
        n_rows, n_classes = preference.shape
        if n_classes == 2:
            preference = np.broadcast_to([0.0, 1.0], preference.shape)

        def everywhere(label: Label) -> Integers:
            return np.full(n_rows, position_of(label, self.classes))

        def best_but(excluded: Integers) -> Integers:
            is_excluded = np.arange(n_classes) == excluded[:, None]
            return np.asarray(np.where(is_excluded, -np.inf, preference).argmax(axis=1))

        if of is not None:
            first = everywhere(of)
        elif against is not None:
            first = best_but(everywhere(against))
        else:
            first = preference.argmax(axis=1)
        second = best_but(first) if against is None else everywhere(against)
        return first, second

    def _parts(self, first: Integers, second: Integers) -> Floats:
        """Return the columns' parts [rows, columns] in the log-odds of each row's two classes."""
        rows = np.arange(len(first))
        return self.evidence[rows, :, first] - self.evidence[rows, :, second]


def explain(model: Model, table: Table, log_prior: Floats, source: object) -> Explanation:
    """Return the explanation of the table's rows. `source` is the table as the user gave it.

    The default model's terms span several columns, so it is split by Shapley values. Any other
    model has a log-likelihood for each column.
    """
    _check_size(model, table)
    if model.plan.recipe.model == "auto":
        shapley = Shapley(TypicalRows(model))
        evidence = _shapley_values(shapley, table)
        scores = log_prior + shapley.mean_evidence
        prior = scores - np.logaddexp.reduce(scores)
        start_name = "A typical row"
    else:
        evidence = _log_likelihoods(model, table)
        prior = log_prior
        start_name = "Prior"
    return Explanation(
        classes=model.classes,
        columns=tuple(map(model.plan.name_of, model.plan.used_columns)),
        prior=prior,
        evidence=evidence,
        _start_name=start_name,
        _empty_frame=_without_columns(source),
    )


def _check_size(model: Model, table: Table) -> None:
    """Refuse a table whose explanation would not fit in memory."""
    n_columns = len(model.plan.used_columns)
    n_classes = len(model.classes)
    cells_per_row = n_columns * n_classes
    if table.n_rows * cells_per_row > MOST_CELLS:
        raise MinriskError(
            f"Explaining {table.n_rows:,} rows by {n_columns:,} columns and {n_classes} classes "
            f"would take over 4 GB. Explain at most {MOST_CELLS // cells_per_row:,} rows at a time."
        )


def _shapley_values(shapley: Shapley, table: Table) -> Floats:
    """Return the Shapley values [rows, columns, classes], with a mean of 0 over the classes."""
    n_classes = len(shapley.model.classes)
    values = np.zeros((table.n_rows, len(shapley.model.plan.used_columns), n_classes))
    # Only differences between classes count, so each is measured against the first.
    first_class = np.zeros(table.n_rows, int)
    for position in range(1, n_classes):
        contrast = pair_contrast(n_classes, np.full(table.n_rows, position), first_class)
        values[:, :, position] = shapley.of(table, contrast).values
    values -= values.mean(axis=2, keepdims=True)
    return values


def _log_likelihoods(model: Model, table: Table) -> Floats:
    """Return the log-likelihoods [rows, columns, classes], with a mean of 0 over the classes."""
    used = model.plan.used_columns
    values = np.zeros((table.n_rows, len(used), len(model.classes)))
    positions = [np.searchsorted(used, factor.columns) for factor in model.plan.factors]
    densities = model.densities

    def explain_batch(rows: slice) -> None:
        for columns, density in zip(positions, densities):
            logs = cast(_TextbookDensity, density).by_column(table[rows])
            values[rows, columns] += (logs - logs.mean(axis=0)).transpose(1, 2, 0)

    with job_of(table.size):
        run_all(explain_batch, table.batches(len(used) * len(model.classes)))
    return values


def _without_columns(source: Any) -> object:
    """Return a pandas frame or an Arrow table without its columns, and None for anything else."""
    if is_from(source, "pandas", "DataFrame"):
        return source.iloc[:, :0]
    if is_from(source, "pyarrow", "Table", "RecordBatch"):
        return source.select([])
    return None
