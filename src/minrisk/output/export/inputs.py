"""A model's columns as a program reads them: numbers, gaps, spellings, bins and date parts."""

import math
import sys

import numpy as np

from minrisk.data.tables.columns import LARGEST_NUMBER, spelt_number
from minrisk.models.terms import Axis, Numbers
from minrisk.models.textbook.normal import LARGEST_TRANSFORMED
from minrisk.models.transforms.calendar import MILLISECOND
from minrisk.models.transforms.power import Power
from minrisk.output.export.cell_formats import (
    UNREADABLE_CODE,
    gap_numbers,
    number_format,
    spellings_of,
)
from minrisk.output.export.program import Arithmetic, Program, Value, where
from minrisk.predictor.predictor import Predictor

# The kinds of column for which `predict` refuses a negative number.
_COUNT_KINDS = "poisson", "multinomial"
# A power's exponent is clipped to this, which is far past any clipped value, and safe to square.
_LARGEST_EXPONENT = 300.0
# For x under this, exp(x) - 1 comes from its series, as the difference would lose its digits.
_SERIES_LIMIT = 1e-5
# The days between two dates are rounded to this many steps a day, as `DatePart` rounds them.
_STEPS_A_DAY = 1e7

# The Gregorian calendar repeats in eras of 400 years. Here they start on the 1st of March, so that
# a leap day is the last of its year, and the first of them starts in the year 0.
_DAYS_AN_ERA = 146_097
_DAYS_A_CENTURY = 36_524
_DAYS_IN_FOUR_COMMON_YEARS = 1460
_DAYS_BEFORE_1970 = 719_468
# From March on, the lengths of the months repeat after five months.
_DAYS_IN_FIVE_MONTHS = 153
# Counted from 0, March is month 2, and the 1st of January 1970, a Thursday, is weekday 3.
_MARCH = 2
_FIRST_WEEKDAY_OF_1970 = 3


def number_of(program: Arithmetic, predictor: Predictor, name: str) -> Value:
    """Return a column's number, with a gap for an unreadable cell and for a code such as 999."""
    cell = program.number(name, number_format(predictor, name))
    value = where(abs(cell) <= LARGEST_NUMBER, cell, math.nan).named(name)
    for gap in gap_numbers(predictor):
        # A program has no test of equality, so it tests from both sides.
        value = where(value <= gap, where(value >= gap, math.nan, value), value).named(name)
    return value


class Inputs:
    """Writes each input once, and notes the cells that cannot be read as `predict` reads them."""

    def __init__(self, program: Program, predictor: Predictor) -> None:
        self._program = program
        self._predictor = predictor
        self._plan = predictor.model.plan
        self._numbers: dict[int, Value] = {}
        self._codes: dict[object, Value] = {}
        self._unreadable: list[Value] = []

    def unreadable_cells(self) -> Value:
        """Return how many each row has, in the columns that were asked for so far."""
        counts = [where(is_unreadable, 1, 0) for is_unreadable in self._unreadable]
        return self._program.apply("sum", *counts, 0.0).named("unreadable")

    def code(self, axis: Axis) -> Value:
        """Return each row's code on the axis, as `Axis` defines it."""
        key = axis.column, axis.part, axis.edges, axis.levels
        if key not in self._codes:
            name = self._plan.name_of(axis.column)
            self._codes[key] = self._new_code(axis).named(f"{name} code")
        return self._codes[key]

    def values(self, inputs: Numbers) -> list[Value]:
        """Return a value for each of the columns, as `Numbers` defines it."""
        numbers = [self._number(column) for column in inputs.columns]
        if inputs.powers:
            return [_yeo_johnson(number, power) for number, power in zip(numbers, inputs.powers)]
        if inputs.presence:  # Multiplying by 0 keeps a gap.
            return [where(number <= 0, 0, number * 0 + 1).named("present") for number in numbers]
        return numbers

    def _number(self, column: int) -> Value:
        """Return the column's number, and note the cells that `predict` would refuse."""
        if column not in self._numbers:
            name = self._plan.name_of(column)
            cell = self._program.number(name, number_format(self._predictor, name))
            self._unreadable.append(abs(cell) >= math.nextafter(LARGEST_NUMBER, math.inf))
            number = number_of(self._program, self._predictor, name)
            if self._plan.kinds[column] in _COUNT_KINDS:
                self._unreadable.append(number <= -sys.float_info.min)
            self._numbers[column] = number
        return self._numbers[column]

    def _new_code(self, axis: Axis) -> Value:
        """Write the code of a bin, of a category's level, or of a number that is a level."""
        name = self._plan.name_of(axis.column)
        if axis.edges is not None:
            number = self._binned_number(axis).named(name)
            return where(number.is_gap(), 0, self._program.count_under(number, axis.edges) + 1)
        if self._plan.kinds[axis.column] == "categorical":
            code = self._program.level(name, spellings_of(self._predictor, axis)).named(name)
            self._unreadable.append(code <= UNREADABLE_CODE)
            return code.at_least(0)
        number = self._number(axis.column)
        levels = np.array([spelt_number(level) for level in axis.levels], float)
        keys, positions = np.unique(levels, return_index=True)
        unseen = len(axis.levels) + 1
        return where(number.is_gap(), 0, self._program.find(number, keys, positions + 1.0, unseen))

    def _binned_number(self, axis: Axis) -> Value:
        """Return what the axis bins: the number, a date within its horizon, or a date's part."""
        number = self._number(axis.column)
        if horizon := axis.horizon:
            is_later = number >= math.nextafter(horizon.last, math.inf)
            known = number if horizon.stand_in is None else number.filled(horizon.stand_in)
            return where(is_later, math.nan, known)
        if not axis.part:
            return number
        if isinstance(axis.part.measure, int):  # It is the column of another date.
            days_between = number - self._number(axis.part.measure)
            return (days_between * _STEPS_A_DAY + 0.5).floor() / _STEPS_A_DAY
        return _calendar_part(number, axis.part.measure)


def _calendar_part(days: Value, part: str) -> Value:
    """Return the hour, weekday, month or day of the month, from 0, as `DatePart` does."""

    def quotient(value: Value, divisor: int) -> Value:
        return (value / divisor).floor()

    def remainder(value: Value, divisor: int) -> Value:
        value = value.named("days")
        return (value - quotient(value, divisor) * divisor).named(part)

    hours = ((days + MILLISECOND / 2) * 24).floor()
    if part == "hour":
        return remainder(hours, 24)
    whole_days = quotient(hours, 24)
    if part == "weekday":
        return remainder(whole_days + _FIRST_WEEKDAY_OF_1970, 7)

    day_of_era = remainder(whole_days + _DAYS_BEFORE_1970, _DAYS_AN_ERA)
    without_leap_days = (
        day_of_era
        - quotient(day_of_era, _DAYS_IN_FOUR_COMMON_YEARS)
        + quotient(day_of_era, _DAYS_A_CENTURY)
        - quotient(day_of_era, _DAYS_AN_ERA - 1)
    )
    year = quotient(without_leap_days, 365).named("year")
    days_before_year = year * 365 + quotient(year, 4) - quotient(year, 100)
    day_of_year = (day_of_era - days_before_year).named("day")
    months_since_march = quotient(day_of_year * 5 + 2, _DAYS_IN_FIVE_MONTHS).named("month")
    if part == "month":
        return remainder(months_since_march + _MARCH, 12)
    days_before_month = quotient(months_since_march * _DAYS_IN_FIVE_MONTHS + 2, 5)
    return day_of_year - days_before_month


def _yeo_johnson(number: Value, power: Power) -> Value:
    """Return the transformed and standardised number, as `Power.apply` does."""
    sign, exponent, anchor, far_scale = power.mirrored()
    near_side = _box_cox(((number * sign).at_least(0) + 1) / (1 + anchor), exponent)
    far_side = _box_cox((number * -sign).at_least(0) + 1, 2 - exponent)
    scaled = ((near_side - far_side * far_scale) * sign - power.shift) / power.scale
    return scaled.at_least(-LARGEST_TRANSFORMED).at_most(LARGEST_TRANSFORMED).named("transformed")


def _box_cox(base: Value, exponent: float) -> Value:
    """Return (base^exponent - 1) / exponent, which is the logarithm for an exponent of 0."""
    log_base = base.log().named("log")
    if not exponent:
        return log_base
    log_power = log_base * exponent
    log_power = log_power.at_least(-_LARGEST_EXPONENT).at_most(_LARGEST_EXPONENT).named("power")
    by_series = log_base * (log_power * (log_power / 6 + 0.5) + 1)
    direct = (log_power.exp() - 1) / exponent
    is_under_limit = log_power <= _SERIES_LIMIT
    return where(is_under_limit, where(log_power >= -_SERIES_LIMIT, by_series, direct), direct)
