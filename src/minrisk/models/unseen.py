"""Categories in a table that a model never saw, and so skips."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Flags
from minrisk.base.errors import did_you_mean
from minrisk.base.notices import Notice
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.levels import UNSEEN, LevelIndex, label_of
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.models.marginals import Marginal
from minrisk.models.model import FittedModel
from minrisk.models.summaries.counts import LevelCounts, PairCounts

_NOTABLE_SHARE = 0.1  # of a column's values, which must be unseen to give a notice
_MOST_SEARCHED = 1000  # known levels, for a near spelling


def known_levels(model: FittedModel) -> dict[int, tuple[str, ...]]:
    """Return the levels that the model knows of each categorical column, by its position."""
    return {column: known for column, (known, _) in model.categories.items()}


def is_unknown_level(model: FittedModel, table: Table, column: int) -> Flags:
    """Return which rows have a level in this column that the model does not know, [rows].

    A level that was too rare to be stored is unknown too. A gap is not, and nor is any value of a
    column that is not a category.
    """
    if column not in model.categories:
        return np.zeros(table.n_rows, bool)
    _, index = model.categories[column]
    values = as_strings(table.column(column))
    return np.asarray(_is_unknown_slot(index, values)[values.codes + 1])


def _is_unknown_slot(index: LevelIndex, values: Strings) -> Flags:
    """Return whether the index lacks a gap, which it never does, and then each of the levels."""
    return np.asarray(index.slots_of((values.levels,)) == UNSEEN)


class Unseen:
    """A count of the unseen levels in each categorical column, which grows batch by batch."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._known = known_levels(model)
        self._indexes = {column: index for column, (_, index) in model.categories.items()}
        self._n_filled = Counter[int]()
        self._n_unseen = Counter[int]()
        self._examples: dict[int, list[str]] = {}

    @cached_property
    def _rare_shares(self) -> dict[int, float]:
        """The share of each column's training values that were pooled, and so look new too."""
        shares = {}
        for factor, statistic in zip(self._model.plan.factors, self._model.summary.statistics):
            if isinstance(statistic, LevelCounts | PairCounts):
                for marginal in factor.marginals(statistic, 0.0):
                    if isinstance(marginal, Marginal) and marginal.has_pool:
                        filled = marginal.weights[1:]
                        shares[marginal.column] = filled[-1] / filled.sum()
        return shares

    def are_known(self, table: Table) -> bool:
        """Return whether each column has a value that training spelt just so. This is quick."""
        return all(
            any(map(index.holds, _labels(table.column(column))))
            for column, index in self._indexes.items()
        )

    def count(self, table: Table) -> None:
        """Add a batch's filled cells and unseen levels to the counts."""
        for column, index in self._indexes.items():
            values = as_strings(table.column(column))
            is_new = _is_unknown_slot(index, values)[1:]
            counts = np.bincount(values.codes + 1, minlength=len(is_new) + 1)[1:]
            self._n_filled[column] += int(counts.sum())
            self._n_unseen[column] += int(counts[is_new].sum())
            if is_new.any() and column not in self._examples:
                self._examples[column] = [values.levels[at] for at in np.flatnonzero(is_new)]

    def notices(self) -> Iterator[Notice]:
        """Yield a notice for each column with many unseen cells, which may be spelt otherwise."""
        for column, examples in self._examples.items():
            notable_share = _NOTABLE_SHARE + self._rare_shares.get(column, 0.0)
            if self._n_unseen[column] > notable_share * self._n_filled[column]:
                yield Notice(
                    "unseen-levels",
                    self._model.plan.name_of(column),
                    count=self._n_unseen[column],
                    filled=self._n_filled[column],
                    levels=tuple(examples),
                    hint=did_you_mean(examples[0], self._known[column][:_MOST_SEARCHED]),
                )


def _labels(column: Column) -> Iterator[str]:
    """Yield the label of each of the column's cells, one at a time."""
    if isinstance(column, Strings):
        return (column.levels[code] for code in column.codes.tolist() if code >= 0)
    return map(label_of, column.tolist())
