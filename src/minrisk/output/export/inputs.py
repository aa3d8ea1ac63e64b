"""A model's columns as a program reads them: numbers, gaps, spellings, bins and date parts."""

import math
import sys
from functools import cache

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
from minrisk.output.export.program import Arithmetic, Program, Value
from minrisk.predictor.predictor import Predictor

_COUNT_KINDS = "poisson", "multinomial"
_LARGEST_EXPONENT = 300.0  # far past any clipped value, and safe to square
_TINY = 1e-5  # under this, exp(x) - 1 comes from its series


def number_of(program: Arithmetic, predictor: Predictor, name: str) -> Value:
    """Return a gap for an unreadable cell, and for a number that means a gap, such as 999."""
    cell = program.number(name, number_format(predictor, name))
    value = (cell.through("abs") <= LARGEST_NUMBER).then(cell, math.nan).named(name)
    for gap in gap_numbers(predictor):
        value = (value <= gap).then((value >= gap).then(math.nan, value), value).named(name)
    return value


class Inputs:
    """Writes each input once, and notes the cells that cannot be read as `predict` reads them."""

    def __init__(self, program: Program, predictor: Predictor) -> None:
        self._program, self._predictor, self._name = (
            program,
            predictor,
            predictor.model.plan.name_of,
        )
        self.number = cache(self._number)
        self._codes: dict[object, Value] = {}
        self._faults: list[Value] = []

    def unreadable_cells(self) -> Value:
        """Return how many each row has, in the columns that were asked for so far."""
        counts = (fault.then(1, 0) for fault in self._faults)
        return self._program.apply("sum", *counts, 0.0).named("unreadable")

    def _number(self, column: int) -> Value:
        name = self._name(column)
        cell = self._program.number(name, number_format(self._predictor, name))
        self._faults.append(cell.through("abs") >= math.nextafter(LARGEST_NUMBER, math.inf))
        value = number_of(self._program, self._predictor, name)
        if self._predictor.model.plan.kinds[column] in _COUNT_KINDS:
            self._faults.append(value <= -sys.float_info.min)
        return value

    def _level(self, axis: Axis) -> Value:
        name = self._name(axis.column)
        code = self._program.level(name, spellings_of(self._predictor, axis)).named(name)
        self._faults.append(code <= UNREADABLE_CODE)
        return code.at_least(0)

    def code(self, axis: Axis) -> Value:
        if (key := (axis.column, axis.part, axis.edges, axis.levels)) not in self._codes:
            self._codes[key] = self._coded(axis).named(f"{self._name(axis.column)} code")
        return self._codes[key]

    def _coded(self, axis: Axis) -> Value:
        if axis.edges is not None:
            x = self._measure(axis).named(self._name(axis.column))
            return x.through("is_gap").then(0, self._program.count_under(x, axis.edges) + 1)
        if self._predictor.model.plan.kinds[axis.column] == "categorical":
            return self._level(axis)
        x, keys = (
            self.number(axis.column),
            np.array([spelt_number(each) for each in axis.levels], float),
        )
        keys, first = np.unique(keys, return_index=True)
        return x.through("is_gap").then(
            0, self._program.find(x, keys, first + 1.0, len(axis.levels) + 1)
        )

    def _measure(self, axis: Axis) -> Value:
        days: Value = self.number(axis.column)
        if horizon := axis.horizon:
            later = days >= float(np.nextafter(horizon.last, math.inf))
            return later.then(
                math.nan, days if horizon.stand_in is None else days.filled(horizon.stand_in)
            )
        if not axis.part:
            return days
        if isinstance(axis.part.measure, int):
            return ((days - self.number(axis.part.measure)) * 1e7 + 0.5).through("floor") / 1e7
        return _cycle(days, axis.part.measure)

    def values(self, inputs: Numbers) -> list[Value]:
        found: list[Value] = list(map(self.number, inputs.columns))
        if inputs.powers:
            return [_powered(x, power) for x, power in zip(found, inputs.powers)]
        return (
            [(x <= 0).then(0, x * 0 + 1).named("present") for x in found]
            if inputs.presence
            else found
        )


def _cycle(days: Value, cycle: str) -> Value:
    """As `DatePart`. The calendar is by eras of 400 years, which start on the 1st of March."""

    def whole(value: Value, size: int) -> Value:
        return (value / size).through("floor")

    def rest(value: Value, size: int) -> Value:
        own = value.named("days")
        return (own - whole(own, size) * size).named(cycle)

    hours = ((days + MILLISECOND / 2) * 24).through("floor")
    if cycle in ("hour", "weekday"):
        return rest(hours, 24) if cycle == "hour" else rest(whole(hours, 24) + 3, 7)
    day = rest(whole(hours, 24) + 719_468, 146_097)
    year = whole(day - whole(day, 1460) + whole(day, 36_524) - whole(day, 146_096), 365).named(
        "year"
    )
    day = (day - (year * 365 + whole(year, 4) - whole(year, 100))).named("day")
    month = whole(day * 5 + 2, 153).named("month")
    return rest(month + 2, 12) if cycle == "month" else day - whole(month * 153 + 2, 5)


def _powered(x: Value, power: Power) -> Value:
    """As `Power.apply`."""

    def bent(exponent: float, base: Value) -> Value:
        logs = base.through("log").named("log")
        if not exponent:
            return logs
        y = (logs * exponent).at_least(-_LARGEST_EXPONENT).at_most(_LARGEST_EXPONENT).named("power")
        series, direct = logs * (y * (y / 6 + 0.5) + 1), (y.through("exp") - 1) / exponent
        return (y <= _TINY).then((y >= -_TINY).then(series, direct), direct)

    sign, exponent, anchor, far_scale = power.mirrored()
    near = bent(exponent, ((x * sign).at_least(0) + 1) / (1 + anchor))
    far = bent(2 - exponent, (x * -sign).at_least(0) + 1)
    scaled = ((near - far * far_scale) * sign - power.shift) / power.scale
    return scaled.at_least(-LARGEST_TRANSFORMED).at_most(LARGEST_TRANSFORMED).named("transformed")
