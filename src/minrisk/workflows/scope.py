"""What the figures of a test stand for: new rows, new groups, or later rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.arrays import Floats, Integers
from minrisk.errors import quote
from minrisk.evaluation.estimate import run_starts
from minrisk.notices import Notice
from minrisk.reading.relations import Relations
from minrisk.reading.values.dates import as_dates
from minrisk.tables.levels import label_of
from minrisk.workflows.evaluation import Evaluation

_MOST_PERIODS, _USUAL_PERIODS = 12, 6
_PROVISOS = {
    "repeated-entity": ", but only for further rows of the same {column}",
    "near-copies": ", but only for further near copies of these rows",
    "later-rows-worse": ", but not for rows that are later by {column}",
}


@dataclass(frozen=True, eq=False)
class Period:
    """The test's rows from `start` to `end`, which are times as text, and their figures."""

    start: str
    end: str
    evaluation: Evaluation


@dataclass(frozen=True)
class Scope:
    """`test` names the user's own test table, and `caveats` belong next to the figures."""

    relations: Relations
    test: str | None
    cross_validated: bool
    dated: bool
    caveats: tuple[Notice, ...]

    @property
    def sentence(self) -> str:
        group, time, weight = self.relations.group, self.relations.time, self.relations.weight
        parts = [f"new groups, of which no {quote(group)} was learnt"] * bool(group)
        parts += [f"later rows, by {quote(time)}, than any that were learnt"] * bool(time)
        rows = ", and for ".join(parts) or "new rows"
        like = f", like those of {self.test}" if self.test else ", drawn like these" * (not parts)
        weighted = f", weighted by {quote(weight)}" * bool(weight)
        return f"The figures stand for {rows}{like}{weighted}."

    @property
    def proviso(self) -> str:
        """What a promise must add."""
        group = f", on new groups of {quote(self.relations.group)}" * bool(self.relations.group)
        time = ", assuming that later rows stay like those of the tested period"
        doubts = (
            _PROVISOS[each.code].format(column=quote(each.columns[0]))
            for each in self.caveats
            if each.code in _PROVISOS
        )
        return group + time * bool(self.relations.time) + "".join(doubts)

    def periods(self, e: Evaluation) -> list[Period]:
        if (times := e._scored()[0].times) is None:
            return []
        return [Period(a, b, e._within(rows)) for a, b, rows in periods_of(times, self.dated)]


def periods_of(times: Floats, dated: bool) -> Iterator[tuple[str, str, Integers]]:
    """The start, end and rows of each of a few times, or else of runs of about as many rows."""

    def text(time: float) -> str:
        return str(as_dates(pl.Series([time]))[0]) if dated else label_of(time)

    starts, counts = np.unique(times, return_counts=True)
    if len(starts) > _MOST_PERIODS:
        starts = starts[run_starts(counts.astype(np.float64), _USUAL_PERIODS, exact_ends=0)]
    owners = np.searchsorted(starts, times, "right") - 1
    for number, start in enumerate(starts):
        rows = np.flatnonzero(owners == number)
        yield text(start), text(times[rows].max()), rows
