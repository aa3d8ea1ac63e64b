"""The days that a log really covers, without stray dates at its ends, and the holes in it."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, safe_log

# A stray is an event dated far outside the rest of the log. At most this share of the events can be
# strays, or this number in a small log.
_STRAY_SHARE = 0.05
_FEW_STRAYS = 5
# The last days of a log, its tail, hold only strays if they are more than this many,
_FEWEST_TAIL_DAYS = 7
# if they have under this share of the events that the earlier rate predicts,
_THIN_SHARE = 0.15
# and if they fall short of that prediction by at least this many events.
_FEWEST_LACKING = 20
# The earlier rate is measured over at least this many days.
_REFERENCE_DAYS = 90
# A tail of up to this many days, in which the days with events are busy ones, is a holiday.
_LONGEST_HOLIDAY = 31
# A silence, which is a stretch without events, is a hole in the log if it exceeds this many days,
_FEWEST_HOLE_DAYS = 21
# and is this many times as long as this quantile of all silences.
_HOLE_RATIO = 4
_LONG_SILENCE_QUANTILE = 0.95


@dataclass(frozen=True)
class Span:
    """The days that a log covers: from `start` up to `end`, which is the day after its last event.

    Attributes:
        strays: The number of events after the end, such as slips of the year or advance orders.
        longest_silence: The most days from one day with events to the next, but for the holes.
        holes: The first and the last day of each stretch that is far too long to have no event.
    """

    start: int
    end: int
    strays: int = 0
    longest_silence: int = 1
    holes: tuple[tuple[int, int], ...] = ()

    @property
    def days(self) -> int:
        """The number of days that the log covers."""
        return self.end - self.start

    @classmethod
    def of(cls, days: Integers, counts: Integers) -> "Span":
        """Return the span of a log that has counts[days] events on these ascending days.

        >>> days = np.array([*range(40), *range(70, 130), 5000])
        >>> Span.of(days, np.full(101, 3))
        Span(start=0, end=130, strays=3, longest_silence=1, holes=((40, 69),))
        """
        stop = _days_before_strays(days, counts)
        # With time reversed, the strays at the start, such as 1900 for a gap, are at the end too.
        start = stop - _days_before_strays(-days[:stop][::-1], counts[:stop][::-1])
        covered = days[start:stop]
        silences = np.diff(covered, append=covered[-1] + 1)
        long_silence = np.quantile(silences, _LONG_SILENCE_QUANTILE, method="higher")
        is_hole = silences > max(_FEWEST_HOLE_DAYS, _HOLE_RATIO * long_silence)
        holes = zip(covered[is_hole].tolist(), silences[is_hole].tolist())
        return cls(
            start=int(covered[0]),
            end=int(covered[-1]) + 1,
            strays=int(counts[stop:].sum()),
            longest_silence=int(silences[~is_hole].max()),
            holes=tuple((day + 1, day + silence - 1) for day, silence in holes),
        )


def _days_before_strays(days: Integers, counts: Integers) -> int:
    """Return how many of the ascending days are left once every thin tail has been cut off."""
    n_events = int(counts.sum())
    most_strays = max(_STRAY_SHARE * n_events, min(_FEW_STRAYS, n_events // 10))
    fewest_kept = max(int(np.searchsorted(np.cumsum(counts), n_events - most_strays)) + 1, 2)
    stop = len(days)
    while (shorter := _start_of_thin_tail(days[:stop], counts[:stop], fewest_kept)) is not None:
        stop = shorter
    return stop


def _start_of_thin_tail(days: Integers, counts: Integers, earliest: int) -> int | None:
    """Return the position of the day from which the events are far too few, if there is one.

    Of all such days from the position `earliest` on, it is the likeliest change of a Poisson rate.
    """
    if earliest >= len(days):
        return None
    starts = np.arange(earliest, len(days))
    before = np.append(0, np.cumsum(counts))
    last_kept = days[starts - 1]
    tail_days = days[-1] - last_kept
    tail_events = before[-1] - before[starts]

    reference_days = np.maximum(tail_days, _REFERENCE_DAYS)
    first = np.searchsorted(days, last_kept - reference_days, "right")
    rates: Floats = (before[starts] - before[first]) / (
        last_kept - days[first] + np.median(np.diff(days))
    )
    expected = rates * tail_days
    is_thin = (tail_events < _THIN_SHARE * expected) & (expected - tail_events >= _FEWEST_LACKING)
    is_busy = tail_events / (len(days) - starts) > np.median(counts) / 2
    is_holiday = is_busy & (tail_days <= _LONGEST_HOLIDAY)
    candidates = np.flatnonzero(is_thin & ~is_holiday & (tail_days > _FEWEST_TAIL_DAYS))
    if not len(candidates):
        return None

    # One rate holds for all candidates, so that their log likelihood ratios can be compared.
    expected = np.median(rates[candidates]) * tail_days[candidates]
    observed = tail_events[candidates]
    log_ratios = expected - observed + observed * safe_log(observed / expected)
    return int(starts[candidates[log_ratios.argmax()]])
