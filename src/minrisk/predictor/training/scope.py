"""What the figures of a test stand for: new rows, new groups, or later rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import listed, quote
from minrisk.base.notices import Notice
from minrisk.data.reading.values.dates import as_dates
from minrisk.data.tables.levels import label_of
from minrisk.decisions.rule import Proviso
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.ranking import run_starts
from minrisk.predictor.design.column_names import entities_named
from minrisk.predictor.design.design import Design

_MOST_PERIODS, _USUAL_PERIODS = 12, 6


@dataclass(frozen=True, eq=False)
class Period:
    """The test's rows from `start` to `end`, which are times as text, and their figures."""

    start: str
    end: str
    evaluation: Evaluation


@dataclass(frozen=True)
class OwnTest:
    """The user's own test table.

    Attributes:
        is_later: Whether all of its rows are later than the training rows.
        known_share: The share of its tested rows that are of entities which were learnt, or
            None if that cannot be told.
    """

    name: str
    is_later: bool
    known_share: float | None


@dataclass(frozen=True)
class Scope:
    """How a model was tested. `caveats` belong next to the figures."""

    design: Design
    weight: str | None
    test: OwnTest | None
    cross_validated: bool
    caveats: tuple[Notice, ...] = ()

    @property
    def sentence(self) -> str:
        """What was found, and what the figures stand for, in plain words."""
        sentences = [self._own_test_sentence() if self.test else self._design_sentence()]
        if oversampling := self.design.oversampling:
            classes = listed(oversampling.rows_per_original)
            sentences.append(f"The rows of {classes} were oversampled, so their copies count once.")
        if self.weight:
            sentences.append(f"The rows are weighted by {quote(self.weight)}.")
        return " ".join(sentences)

    @property
    def groups(self) -> str:
        """What a sentence calls the groups, such as "customers"."""
        return entities_named(self.design.group_column or "") or "groups"

    def _design_sentence(self) -> str:
        together, time = self.design.together, self.design.time
        column = self.design.group_column
        if time:
            rows = f"later rows (column {time.column})"
            if self.design.copies_span_times:
                rows += " of which no copy was learnt"
            elif self.design.tests_new_groups:
                rows += f" of new {self.groups} (column {column})"
            why = ", as the rows change over time" if time.drifts and not time.declared else ""
            gap = f", with a gap of {time.horizon.text} before them" if time.horizon else ""
            whose = ""
            if column and not self.design.tests_new_groups:
                whose = f" of these {self.groups} (column {column})"
            return f"Tested on {rows}{gap}{why}. The figures stand for the future{whose}."
        if together is None:
            return "Tested on shuffled rows. The figures stand for new rows drawn like these."
        if column:
            return (
                f"Tested on new {self.groups} (column {column}), with each one's rows kept "
                f"together. The figures stand for {self.groups} that the model has not seen."
            )
        if together.reason == "copies":
            return (
                "Tested on new rows, with exact copies kept together. The figures stand for rows "
                "of which the model has seen no copy."
            )
        return (
            f"Tested on new cases, with near copies kept together (rows that are alike in "
            f"{listed(together.columns, 3)}). The figures stand for cases unlike any seen."
        )

    def _own_test_sentence(self) -> str:
        assert self.test is not None
        rows = "later rows" if self.test.is_later else "rows"
        column = self.design.group_column
        whose = ""
        if self.test.known_share is None:
            whose = f", which may be of {self.groups} that were learnt"
        elif self.test.known_share:
            whose = f", of which {self.test.known_share:.0%} are of {self.groups} that were learnt"
        elif column:
            whose = f", all of new {self.groups}"
        if whose and column:
            whose += f" (column {column})"
        name = self.test.name.replace("The table", "the test table")
        return f"Tested on the {rows} of {name}{whose}. The figures stand for such rows."

    @property
    def proviso(self) -> Proviso:
        """The rows that a promise on this test is for."""
        new_groups = group_column = None
        if self.design.tests_new_groups and (self.test is None or self.test.known_share == 0):
            group_column = self.design.group_column
            new_groups = self.groups if group_column else "cases"
        later_rows: Literal["changing", "stable"] | None = None
        if self.design.may_drift:
            later_rows = "changing"
        elif self.design.time:
            later_rows = "stable"
        return Proviso(new_groups=new_groups, group_column=group_column, later_rows=later_rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the design as `--json` prints it."""
        together, time, oversampling = (
            self.design.together,
            self.design.time,
            self.design.oversampling,
        )
        return {
            "together": together and together.reason,
            "columns": list(together.columns) if together else [],
            "time": time and time.column,
            "drifts": bool(time and time.drifts),
            "horizon": time and time.horizon and time.horizon.text,
            "oversampled": list(oversampling.rows_per_original) if oversampling else [],
        }

    def periods(self, e: Evaluation) -> list[Period]:
        if (times := e.truth.times) is None or self.design.time is None:
            return []
        found = periods_of(times, self.design.time.dated)
        return [Period(start, end, e.for_rows(rows)) for start, end, rows in found]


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
