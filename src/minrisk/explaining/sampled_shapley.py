"""Shapley values of any model, sampled through its probabilities alone.

A walk goes from a typical row to the explained one, and changes one column at each step. A column's
value is the mean over the walks of what its step changes. Each random order of the columns is also
walked backwards, which is exact for columns that interact only in pairs. All rows take the same
walks, so a row's values depend on no other row, and add up to its distance from the base.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.explaining.shapley import Shapley, ShapleyCalculator
from minrisk.explaining.typical import Player, TypicalRows
from minrisk.models.external.external_model import ExternalModel

# One row's values take about this many predictions. A wide table takes more, as it needs the fewest
# typical rows to start from, and a narrow one has no use for more than the most.
_PREDICTIONS_PER_ROW = 1000
_FEWEST_STARTS = 4
_MOST_STARTS = 100
# The model is asked for about this many cells at a time, which bounds the memory.
_BATCH_CELLS = 2_000_000


def calculator_for(typical: TypicalRows) -> ShapleyCalculator:
    """Return the calculator for the rows' model, which samples only if it cannot read terms."""
    if isinstance(typical.model, ExternalModel):
        return SampledShapley(typical, typical.model.background)
    return Shapley(typical)


@dataclass(frozen=True, eq=False, kw_only=True)
class _SampledRows(TypicalRows):
    """Typical rows that hold only real values, from a `sample` in which each column is sorted."""

    sample: Table

    def scorable(self, column: int, points: Column) -> Column:
        """Return the sample's nearest number for each point, and a real cell for any other."""
        real = self.sample.column(column)
        marginal = self.of_column(column)
        assert marginal is not None
        has_gaps = bool(marginal.shares[0])
        if isinstance(points, Strings):
            assert isinstance(real, Strings)
            return _real_levels(points, real, has_gaps=has_gaps)
        assert not isinstance(real, Strings)
        numbers = np.unique(real[~np.isnan(real)])
        if not len(numbers):
            return points
        nearest = numbers[np.searchsorted((numbers[:-1] + numbers[1:]) / 2, points)]
        return np.where(np.isnan(points), np.nan, nearest) if has_gaps else nearest

    def _column(self, column: int, count: int) -> Column:
        """Return `count` evenly spaced quantiles of a column, shuffled."""
        positions = self._quantiles(column, count) * self.sample.n_rows
        return self.sample.column(column)[positions.astype(np.int64)]


def _real_levels(points: Strings, real: Strings, *, has_gaps: bool) -> Strings:
    """Return the points in the codes of the real column, which has all the levels of training.

    Its rarest level stands for the pool of rare ones, and for a gap that training never had.
    """
    rarest = int(np.bincount(real.codes + 1, minlength=len(real.levels) + 1)[1:].argmin())
    code_of = {level: code for code, level in enumerate(real.levels)}
    codes = [code_of.get(level, rarest) for level in points.levels]
    return Strings(np.array([*codes, -1 if has_gaps else rarest])[points.codes], real.levels)


class SampledShapley(ShapleyCalculator):
    """The calculator for the user's own estimator, whose columns' real values are in `sample`."""

    importance_rows = 100  # Each takes a thousand predictions.

    def __init__(self, typical: TypicalRows, sample: Table) -> None:
        model = typical.model
        super().__init__(_SampledRows(model, typical.histograms, typical.dates, sample=sample))
        self._columns = model.plan.used_columns
        affordable = _PREDICTIONS_PER_ROW // (2 * len(self._columns))
        n_starts = min(max(affordable, _FEWEST_STARTS), _MOST_STARTS)
        self._starts = self.typical.rows(n_starts)
        random = np.random.default_rng(0)
        forwards = np.array([random.permutation(len(self._columns)) for _ in range(n_starts)])
        # At which step [walks, columns] each column changes, and from which row each walk starts.
        self._steps = np.concatenate([forwards, len(self._columns) - 1 - forwards])
        self._start_of_walk = np.tile(np.arange(n_starts), 2)

    @cached_property
    def _start_scores(self) -> Floats:
        """The log probabilities [starts, classes] of the rows that the walks start from."""
        return self.model.log_probabilities(self._starts)

    @property
    def base(self) -> Floats:
        """The mean log probability [classes] of the rows that the walks start from."""
        return np.asarray(self._start_scores.mean(axis=0))

    def word_scores(self, column: int, words: tuple[str, ...]) -> Floats:
        """Return how a text of each word alone scores against an empty one, [classes, words]."""
        texts = Strings(np.arange(-1, len(words)), words)
        rows = self.typical.rows(1)[np.zeros(len(words) + 1, np.int64)].with_column(column, texts)
        scores = self.model.log_probabilities(rows)
        return np.asarray((scores[1:] - scores[0]).T)

    def _by_player(self, table: Table, contrast: Floats) -> dict[Player, Floats]:
        """Return each column's values [rows], which are worked out a few rows at a time."""
        width = len(self._columns) + len(self.model.classes)
        size = max(_BATCH_CELLS // (self._steps.size * width), 1)
        values = np.zeros((table.n_rows, len(self._columns)))
        for start in range(0, table.n_rows, size):
            rows = slice(start, start + size)
            values[rows] = self._values_of(table[rows], contrast[:, rows])
        kinds = self.model.plan.kinds
        return {
            Player(column, by_level=kinds[column] == "categorical"): of_column
            for column, of_column in zip(self._columns, values.T)
        }

    def _values_of(self, batch: Table, contrast: Floats) -> Floats:
        """Return the values [rows, used columns] of a few rows."""
        n_walks, n_steps = self._steps.shape
        both = joined_tables([self._starts, batch])
        columns: list[Column] = [np.broadcast_to(np.nan, batch.n_rows * self._steps.size)]
        columns *= batch.n_columns
        for position, column in enumerate(self._columns):
            columns[column] = both.column(column)[self._sources(position, batch.n_rows)]
        walked = Table(columns, batch.n_rows * self._steps.size, batch.names)
        scores = self.model.log_probabilities(walked).reshape(batch.n_rows, n_walks, n_steps, -1)
        after_steps = np.einsum("rwsc,cr->rws", scores, contrast)
        at_starts = contrast.T @ self._start_scores[self._start_of_walk].T
        changes = np.diff(after_steps, axis=2, prepend=at_starts[:, :, None])
        return np.asarray(np.take_along_axis(changes, self._steps[None], axis=2).mean(axis=1))

    def _sources(self, position: int, n_rows: int) -> Integers:
        """Return which row gives a used column its cell, for each row, walk and step in turn.

        The starts are numbered first, and then the explained rows.
        """
        has_changed = np.arange(len(self._columns)) >= self._steps[:, position, None]
        explained = self._starts.n_rows + np.arange(n_rows)[:, None, None]
        return np.where(has_changed, explained, self._start_of_walk[:, None]).ravel()
