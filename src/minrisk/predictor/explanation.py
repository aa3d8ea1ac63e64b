"""The result of `explain`: its numbers, and the ways to show them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.words import unused_name
from minrisk.data.tables.frames import is_from
from minrisk.data.tables.labels import Label, position_of
from minrisk.models import explanation

_MOST_BARS = 15


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(explanation.Explanation):
    """The parts of a model's scores: `softmax(prior + evidence.sum(axis=1))` is the posterior.

    Attributes:
        classes: The classes, in the order of the last axis.
        columns: The names of the columns that the model uses.
        prior: [classes], the log prior.
        evidence: [rows, columns, classes], natural logarithms, with a mean of 0 over the classes.
    """

    _layout: Any = None
    """The explained frame without its columns, if it was one."""

    def to_frame(self, of: Label | None = None, against: Label | None = None) -> Any:
        """Each column's part in log(p(of) / p(against)), and the `prior`'s: [rows, columns + 1].

        By default `of` is the last class of two, or else each row's likeliest; and `against` is
        the likeliest other. The frame is of the explained one's library, or else Polars.

        >>> import minrisk
        >>> model = minrisk.NaiveBayes().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.explain([[2]]).to_frame().columns
        ['x0', 'prior']
        """
        import polars as pl

        from minrisk.predictor.frames import ROW, in_library_of

        first, second, parts = self._sides(of, against)
        rows, prior = np.arange(len(first)), self.prior[first] - self.prior[second]
        rest = {unused_name("prior", self.columns): prior, ROW: rows}
        return in_library_of(self._layout, pl.DataFrame(dict(zip(self.columns, parts.T)) | rest))

    def plot(
        self,
        row: int | None = None,
        of: Label | None = None,
        against: Label | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw one row's waterfall on Matplotlib axes, or for all rows each column's mean size.

        `row` is a position, and is not needed for a single one. `to_frame` has the classes.
        """
        from minrisk.output.report.model_plots import (  # Matplotlib is slow to import
            draw_bars,
            draw_waterfall,
        )
        from minrisk.output.report.plots import short

        first, second, parts = self._sides(of, against)
        if row is None and len(parts) != 1:
            order = np.argsort(-(sizes := np.abs(parts).mean(axis=0)))[:_MOST_BARS]
            return draw_bars(
                [self.columns[k] for k in order], sizes[order], "Mean shift of the log-odds", ax
            )
        if (row := row or 0) not in range(-len(parts), len(parts)):
            raise MinriskError(
                f"There is no row {quote(row)}. Give a position under {len(parts):,}."
            )
        a, b = first[row], second[row]
        title = f"Log-odds of {short(self.classes[a])} against {short(self.classes[b])}"
        return draw_waterfall(
            self.columns, parts[row], ("Prior", self.prior[a] - self.prior[b]), title, ax
        )

    def _sides(self, of: Label | None, against: Label | None) -> tuple[Integers, Integers, Floats]:
        """Each row's two classes, and the columns' parts in their log-odds."""
        scores, positions = self.prior + self.evidence.sum(axis=1), np.arange(len(self.classes))
        if len(positions) == 2:
            scores = np.broadcast_to(positions * 1.0, scores.shape)

        def chosen(label: Label | None, but: Integers | int) -> Integers:
            if label is not None:
                return np.full(len(scores), position_of(label, self.classes))
            return np.asarray(
                np.where(positions == np.reshape(but, (-1, 1)), -np.inf, scores).argmax(axis=1)
            )

        first = chosen(of, -1 if against is None else position_of(against, self.classes))
        second, rows = chosen(against, first), np.arange(len(first))
        return first, second, self.evidence[rows, :, first] - self.evidence[rows, :, second]


def shown(found: explanation.Explanation, X: Any) -> Explanation:
    is_arrow = is_from(X, "pyarrow", "Table", "RecordBatch")
    layout = (
        X.iloc[:, :0] if is_from(X, "pandas", "DataFrame") else X.select([]) if is_arrow else None
    )
    return Explanation(found.classes, found.columns, found.prior, found.evidence, layout)
