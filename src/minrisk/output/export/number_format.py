"""Which cells of a column of numbers or dates an export may read, as training settled it."""

from dataclasses import dataclass

from minrisk.data.reading.values.gaps import NEWER_GAPS, USUAL_GAPS
from minrisk.data.reading.values.habits import Habit, Moment
from minrisk.output.export.spellings import with_single_twin
from minrisk.predictor.predictor import Predictor

# A statement lists the gaps for each column, so it leaves out the rare ones, which are unreadable.
_COMMON_GAPS = *(text for text in USUAL_GAPS if text not in NEWER_GAPS), "na", "none", "-"
_ZERO_DATES = "0000-00-00", "0000-00-00 00:00:00"
_ANY_MOMENT = frozenset[Moment](["day", "local", "zoned"])


@dataclass(frozen=True)
class NumberFormat:
    """How `predict` reads the cells of a column of numbers or dates.

    Attributes:
        is_date: Whether they are dates, which count as days since 1970.
        gaps: Texts that mean a gap, in any ASCII case.
        has_decimal_comma: Whether a point in a text may stand between thousands.
        reads_booleans: Whether a boolean counts as 1 or 0.
        reads_yes_and_no: Whether those words do too.
        moments: The forms of a date that are on training's clock.
        reads_utc_midnight: Whether a zoned moment is read if it is a whole day in UTC, even though
            others are not.
    """

    is_date: bool
    gaps: tuple[str, ...]
    has_decimal_comma: bool
    reads_booleans: bool
    reads_yes_and_no: bool
    moments: frozenset[Moment]
    reads_utc_midnight: bool


def number_format(predictor: Predictor, name: str) -> NumberFormat:
    rules, is_date = predictor.reading, name in predictor.dates
    habit = rules.habits.get(name, Habit()) if rules else Habit()
    given_gaps = [text.lower() for text in (rules and rules.missing) or ()]
    decimal_mark = habit.decimal or (rules and rules.decimal)
    return NumberFormat(
        is_date=is_date,
        gaps=tuple(dict.fromkeys([*_COMMON_GAPS, *_ZERO_DATES * is_date, *given_gaps])),
        has_decimal_comma=decimal_mark == ",",
        reads_booleans=habit.is_flag or not (rules and rules.fixed),
        reads_yes_and_no=habit.is_flag,
        moments=_readable_moments(habit.moments),
        reads_utc_midnight=habit.moments == ("day",),
    )


def _readable_moments(trained: tuple[Moment, ...]) -> frozenset[Moment]:
    """A zone on one side only leaves the clock unknown. An older model has no record of it."""
    if not trained:
        return _ANY_MOMENT
    return frozenset(trained) if "zoned" in trained else _ANY_MOMENT - {"zoned"}


def gap_numbers(predictor: Predictor) -> list[float]:
    """Return the numbers that training was told mean a gap."""
    given = predictor.reading.missing_numbers if predictor.reading else ()
    return [twin for gap in given for twin in with_single_twin(gap)]
