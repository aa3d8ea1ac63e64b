"""Typical training rows, drawn from each column's marginal distribution.

A model holds no real row. So these stand in as the background of Shapley values and of effects.
"""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Floats, Integers, tally
from minrisk.data.tables.columns import codes_of, numbers_of, recode
from minrisk.data.tables.levels import LevelIndex
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.models.marginals import Marginal, Marginals, WordMarginal
from minrisk.models.model import FittedModel
from minrisk.models.terms import Axis, code_count
from minrisk.models.transforms.coding import Derived

# A made-up text has at most this many words, which bounds the time to score it.
_LONGEST_TEXT = 200
_KINDS_OF_COUNTS = "poisson", "multinomial"


class Player(NamedTuple):
    """What gets a Shapley value: a column's number, level, words or meaning, or a derived one."""

    column: int
    part: Derived | None = None
    by_level: bool = False
    by_meaning: bool = False

    @classmethod
    def of(cls, axis: Axis) -> "Player":
        """Return the player that a term reads on this axis."""
        return cls(axis.column, axis.part, by_level=axis.edges is None)

    @property
    def columns(self) -> list[int]:
        """The columns that it is read from. A difference or a ratio belongs to both."""
        return list(self.part.columns) if self.part else [self.column]


@dataclass(frozen=True, eq=False)
class TypicalRows:
    """The marginal distributions of a model's columns, and rows that are drawn from them.

    Attributes:
        model: Its summaries give the marginals.
        histograms: Truer marginals of some numeric columns than those summaries give.
        dates: The names of the columns that hold dates.
    """

    model: FittedModel
    histograms: Mapping[int, Marginal] = field(default_factory=dict)
    dates: Collection[str] = ()

    @cached_property
    def marginals(self) -> dict[Player, Marginal]:
        """Each player's marginal. Of two factors that count the same levels, the later has all."""
        return {
            Player(each.column, each.part, by_level=isinstance(each.points, Strings)): each
            for each in self._of_all_factors
            if isinstance(each, Marginal)
        }

    @cached_property
    def words(self) -> dict[tuple[int, str], WordMarginal]:
        """The counts of each text's tokens, by the column and the kind of token."""
        return {
            (each.inputs.column, each.inputs.tokens): each
            for each in self._of_all_factors
            if isinstance(each, WordMarginal)
        }

    def of_column(self, column: int) -> Marginal | None:
        """Return the marginal of a column's numbers, or else of its levels. A text has none."""
        of_numbers = self.histograms.get(column) or self.marginals.get(Player(column))
        if of_numbers and self.model.plan.kinds[column] in _KINDS_OF_COUNTS:
            # The middle of the open lowest bin may be negative, which no count is.
            return replace(of_numbers, points=np.maximum(np.asarray(of_numbers.points), 0))
        return of_numbers or self.marginals.get(Player(column, by_level=True))

    def is_date(self, column: int) -> bool:
        """Return whether the column holds dates."""
        return self.model.plan.name_of(column) in self.dates

    def code_shares(self, axis: Axis) -> Floats:
        """Return the share of the training rows that has each of the axis's codes."""
        marginal = self.marginals[Player.of(axis)]
        return tally(codes_on(axis, marginal.points), marginal.shares, code_count(axis))

    def rows(self, count: int) -> Table:
        """Return `count` rows, always the same, in which each column is drawn independently."""
        plan = self.model.plan
        columns = [self._column(column, count) for column in range(len(plan.kinds))]
        return Table(columns, count, plan.names)

    def scorable(self, column: int, points: Column) -> Column:
        """Return the cells by which the model scores a marginal's points. Ours take any."""
        return points

    @cached_property
    def _of_all_factors(self) -> Marginals:
        """The marginals that the model's factors give, in their order."""
        summary = self.model.summary
        total = float(summary.totals.sum())
        return [
            marginal
            for factor, statistic in zip(self.model.plan.factors, summary.statistics)
            for marginal in factor.marginals(statistic, total)
        ]

    def _column(self, column: int, count: int) -> Column:
        """Return `count` values of a column. One that the model does not use is all gaps."""
        if marginal := self.of_column(column):
            return marginal.points[marginal.drawn(self._quantiles(column, count))]
        if words := self.words.get((column, "words")):
            return Strings(np.arange(count), tuple(self._texts(words, count)))
        return np.full(count, np.nan)

    def _quantiles(self, column: int, count: int) -> Floats:
        """Return evenly spaced numbers in [0, 1), shuffled by the column's name, not its place."""
        seed = zlib.crc32(self.model.plan.name_of(column).encode(errors="replace"))
        return (np.random.default_rng(seed).permutation(count) + 0.5) / count

    def _texts(self, words: WordMarginal, count: int) -> Iterator[str]:
        """Yield texts that each have the words of one class, as many as is usual there."""
        totals = self.model.summary.totals
        random = np.random.default_rng(0)
        vocabulary, counts = words.spelt_out()
        quantiles = self._quantiles(words.inputs.column, count)
        for label in np.searchsorted(np.cumsum(totals), quantiles * totals.sum()):
            cumulative = np.cumsum(np.append(0, counts[label]))
            length = 0
            if cumulative[-1]:
                length = min(round(words.counts[label].sum() / totals[label]), _LONGEST_TEXT)
            drawn = np.searchsorted(cumulative, random.random(length) * cumulative[-1], "right") - 1
            yield " ".join(vocabulary[word] for word in drawn)


def measures_on(axis: Axis, batch: Table) -> Column:
    """Return what the axis reads of each row: a level, a number, or a part of a date."""
    if axis.edges is None:
        return batch.column(axis.column)
    return numbers_for(Player.of(axis), batch)


def numbers_for(player: Player, batch: Table) -> Floats:
    """Return a numeric player's value in each row, with NaN for a gap."""
    numbers = {column: numbers_of(batch, (column,))[:, 0] for column in player.columns}
    return player.part.of(numbers) if player.part else numbers[player.column]


def codes_on(axis: Axis, measures: Column) -> Integers:
    """Return the code of each measure, as `Axis` defines them."""
    if axis.edges is None:
        n_rows = len(measures.codes if isinstance(measures, Strings) else measures)
        codes = codes_of(Table([measures], n_rows), (0,))
        known = LevelIndex((axis.levels,), aliases=True)
        return np.asarray(recode(codes, known, mark_unseen=True)[0])
    assert not isinstance(measures, Strings)
    x = axis.horizon.apply(measures) if axis.horizon else measures
    return np.where(np.isnan(x), 0, np.searchsorted(axis.edges, x) + 1).astype(np.int32)


def slots_on(axis: Axis) -> Integers:
    """Return the slot of each of the axis's codes."""
    return np.arange(code_count(axis)) if axis.slots is None else axis.slots
