"""Cut rows into periods of time, so that each period can get its own figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.data.reading.values.dates import as_dates
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE, label_of
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.metrics.ranking import run_starts
from minrisk.models.transforms.bins import LEAST_DAYS, coarse_step

# Up to this many distinct times are each a period. More are cut into the usual number of periods.
_MOST_PERIODS = 12
_USUAL_PERIODS = 6


@dataclass(frozen=True, eq=False)
class Period:
    """The test's rows from `start` to `end`, which are times as text, and their figures."""

    start: str
    end: str
    evaluation: Evaluation


def evaluated_periods(evaluation: Evaluation, times: Floats, dated: bool) -> list[Period]:
    """Return each period of the evaluated rows' times[rows], with its figures.

    A time that only one or two rows have could identify them, so such bounds are rounded.
    """
    starts, ends = _bounds(times)
    if _has_rare_bound(times, np.append(starts, ends)):
        starts, ends = _round_bounds(times, starts, dated)
    return [
        Period(start, end, evaluation.for_rows(rows))
        for start, end, rows in _periods_between(times, starts, ends, dated)
    ]


def periods_of(times: Floats, dated: bool) -> Iterator[tuple[str, str, Integers]]:
    """Yield the first time, the last time and the rows of each period, with the times as text."""
    starts, ends = _bounds(times)
    return _periods_between(times, starts, ends, dated)


def _bounds(times: Floats) -> tuple[Floats, Floats]:
    """Return each period's first and last time.

    Each of a few distinct times is a period. Otherwise the periods have about as many rows.
    """
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) <= _MOST_PERIODS:
        return distinct, distinct
    firsts = np.asarray(run_starts(counts.astype(np.float64), _USUAL_PERIODS, exact_ends=0))
    lasts = np.append(firsts[1:], len(distinct)) - 1
    return distinct[firsts], distinct[lasts]


def _has_rare_bound(times: Floats, bounds: Floats) -> bool:
    """Return whether the times are many, and only one or two rows have one of the bounds."""
    distinct, counts = np.unique(times, return_counts=True)
    fewest = counts[np.isin(distinct, bounds)].min()
    return len(distinct) > FEW_VALUES and bool(fewest < MIN_ROWS_PER_VALUE)


def _round_bounds(times: Floats, starts: Floats, dated: bool) -> tuple[Floats, Floats]:
    """Return the starts and ends of periods that begin on a coarse grid, near these starts."""
    step = coarse_step(float(np.ptp(times)))
    are_whole = not (times % 1).any()
    if are_whole:
        step = max(step, LEAST_DAYS if dated else 1.0)
    starts = np.unique(starts // step) * step
    ends = np.append(starts[1:], (times.max() // step + 1) * step)
    return starts, ends - 1 if are_whole else ends


def _periods_between(
    times: Floats, starts: Floats, ends: Floats, dated: bool
) -> Iterator[tuple[str, str, Integers]]:
    """Yield each start and end as text, with the rows from that start up to the next."""

    def text(time: float) -> str:
        return str(as_dates(pl.Series([time]))[0]) if dated else label_of(time)

    period_of_row = np.searchsorted(starts, times, "right") - 1
    for number, (start, end) in enumerate(zip(starts, ends)):
        yield text(start), text(end), np.flatnonzero(period_of_row == number)
