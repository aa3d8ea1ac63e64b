"""Typical training rows, made up from each column's spread. The model holds no real one."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Floats, Integers, tally
from minrisk.data.tables.columns import codes_of, numbers_of, recode
from minrisk.data.tables.levels import LevelIndex
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.models.marginals import Marginal, Marginals, WordMarginal
from minrisk.models.model import Model
from minrisk.models.terms import Axis, code_count
from minrisk.models.transforms.calendar import DatePart

_LONGEST_TEXT = 200  # words


class Aspect(NamedTuple):
    """What a term sees of a column: its number, a part of its date, or its level."""

    column: int
    part: DatePart | None = None
    by_level: bool = False

    @classmethod
    def of(cls, axis: Axis) -> "Aspect":
        return cls(axis.column, axis.part, axis.edges is None)


@dataclass(frozen=True, eq=False)
class TypicalRows:
    """`histograms` are truer spreads of some numbers than the model's own summaries give."""

    model: Model
    histograms: Mapping[int, Marginal] = field(default_factory=dict)
    dates: Collection[str] = ()

    @cached_property
    def _every(self) -> Marginals:
        plan, summary = self.model.plan, self.model.summary
        parts, total = zip(plan.factors, summary.statistics), float(summary.totals.sum())
        return [spread for factor, own in parts for spread in factor.marginals(own, total)]

    @cached_property
    def marginals(self) -> dict[Aspect, Marginal]:
        """Where two factors count a column's levels, the later has all of them."""
        return {
            Aspect(each.column, each.part, isinstance(each.points, Strings)): each
            for each in self._every
            if isinstance(each, Marginal)
        }

    @cached_property
    def words(self) -> dict[tuple[int, str], WordMarginal]:
        """By the column and the kind of token."""
        texts = (each for each in self._every if isinstance(each, WordMarginal))
        return {(each.inputs.column, each.inputs.tokens): each for each in texts}

    def of_column(self, column: int) -> Marginal | None:
        number = self.histograms.get(column) or self.marginals.get(Aspect(column))
        return number or self.marginals.get(Aspect(column, None, True))

    def is_date(self, column: int) -> bool:
        return self.model.plan.name_of(column) in self.dates

    def chances(self, axis: Axis) -> Floats:
        """The share of the rows that has each code."""
        spread = self.marginals[Aspect.of(axis)]
        return tally(codes_on(axis, spread.points), spread.shares, code_count(axis))

    def _quantiles(self, column: int, count: int) -> Floats:
        """Evenly spaced numbers in [0, 1), shuffled by the column's name, whatever its place."""
        name = zlib.crc32(self.model.plan.name_of(column).encode(errors="replace"))
        return (np.random.default_rng(name).permutation(count) + 0.5) / count

    def rows(self, count: int) -> Table:
        plan, columns = self.model.plan, list[Column]()
        for column in range(len(plan.kinds)):
            if spread := self.of_column(column):
                columns.append(spread.points[spread.drawn(self._quantiles(column, count))])
            elif words := self.words.get((column, "words")):
                columns.append(Strings(np.arange(count), tuple(self._texts(words, count))))
            else:
                columns.append(np.full(count, np.nan))
        return Table(columns, count, plan.names)

    def _texts(self, words: WordMarginal, count: int) -> Iterator[str]:
        """Each has the words of one class, as many as is usual there."""
        totals, random = self.model.summary.totals, np.random.default_rng(0)
        vocabulary, counts = words.spelt_out()
        for label in np.searchsorted(
            np.cumsum(totals), self._quantiles(words.inputs.column, count) * totals.sum()
        ):
            running = np.cumsum(np.append(0, counts[label]))
            length = round(words.counts[label].sum() / totals[label]) if running[-1] else 0
            length = min(length, _LONGEST_TEXT)
            drawn = np.searchsorted(running, random.random(length) * running[-1], "right") - 1
            yield " ".join(vocabulary[k] for k in drawn)


def measures_on(axis: Axis, batch: Table) -> Column:
    if axis.edges is None:
        return batch.column(axis.column)
    part = axis.part
    needed = [axis.column, *(j for j in [part and part.measure] if isinstance(j, int))]
    days = {j: numbers_of(batch, (j,))[:, 0] for j in needed}
    return part.of(days) if part else days[axis.column]


def codes_on(axis: Axis, measures: Column) -> Integers:
    """As `Axis` defines them."""
    if axis.edges is None:
        count = len(measures.codes if isinstance(measures, Strings) else measures)
        own = codes_of(Table([measures], count), (0,))
        return np.asarray(
            recode(own, LevelIndex((axis.levels,), aliases=True), mark_unseen=True)[0]
        )
    assert not isinstance(measures, Strings)
    x = axis.horizon.apply(measures) if axis.horizon else measures
    return np.where(np.isnan(x), 0, np.searchsorted(axis.edges, x) + 1).astype(np.int32)


def slots_on(axis: Axis) -> Integers:
    """For each code."""
    return np.arange(code_count(axis)) if axis.slots is None else axis.slots
