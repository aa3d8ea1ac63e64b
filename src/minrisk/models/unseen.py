"""Categories in a table that a model never saw, and so skips."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from minrisk.base.errors import did_you_mean
from minrisk.base.notices import Notice
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.levels import UNSEEN, label_of
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.models.marginals import Marginal
from minrisk.models.model import Model
from minrisk.models.summaries.counts import LevelCounts, PairCounts

_NOTABLE_SHARE = 0.1
_MOST_SEARCHED = 1000  # known levels, for a near spelling


def known_levels(model: Model) -> dict[int, tuple[str, ...]]:
    """For each categorical column."""
    return {column: known for column, (known, _) in model.categories.items()}


class Unseen:
    """Counts them, batch by batch."""

    def __init__(self, model: Model) -> None:
        self._name_of, self._known = model.plan.name_of, known_levels(model)
        self._indexes = {j: index for j, (_, index) in model.categories.items()}
        self._model = model
        self._filled, self._new = Counter[int](), Counter[int]()
        self._examples: dict[int, list[str]] = {}

    @cached_property
    def _rare(self) -> dict[int, float]:
        """The share of each column's training values that were pooled, and so look new too."""
        shares = {}
        for factor, statistic in zip(self._model.plan.factors, self._model.summary.statistics):
            if isinstance(statistic, LevelCounts | PairCounts):
                for spread in factor.marginals(statistic, 0.0):
                    if isinstance(spread, Marginal) and spread.has_pool:
                        shares[spread.column] = spread.weights[-1] / spread.weights[1:].sum()
        return shares

    def are_known(self, table: Table) -> bool:
        """A quick look: whether each column has a value that training spelt just so."""
        return all(
            any(map(index.holds, _labels(table.column(column))))
            for column, index in self._indexes.items()
        )

    def count(self, table: Table) -> None:
        for column, index in self._indexes.items():
            values = as_strings(table.column(column))
            is_new = index.slots_of((values.levels,))[1:] == UNSEEN
            counts = np.bincount(values.codes + 1, minlength=len(is_new) + 1)[1:]
            self._filled[column] += int(counts.sum())
            self._new[column] += int(counts[is_new].sum())
            if is_new.any() and column not in self._examples:
                self._examples[column] = [values.levels[at] for at in np.flatnonzero(is_new)]

    def notices(self) -> Iterator[Notice]:
        """One for each column where many cells are new: often a sign of another spelling."""
        for column, new in self._examples.items():
            count, filled = self._new[column], self._filled[column]
            if count > (_NOTABLE_SHARE + self._rare.get(column, 0.0)) * filled:
                facts = {
                    "levels": tuple(new),
                    "hint": did_you_mean(new[0], self._known[column][:_MOST_SEARCHED]),
                }
                yield Notice(
                    "unseen-levels", self._name_of(column), count=count, filled=filled, **facts
                )


def _labels(column: Column) -> Iterator[str]:
    if isinstance(column, Strings):
        return (column.levels[code] for code in column.codes.tolist() if code >= 0)
    return map(label_of, column.tolist())
