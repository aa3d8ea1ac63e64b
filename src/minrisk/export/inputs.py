"""A model's columns as a program reads them: numbers, gaps, spellings, bins and date parts."""

import math
import unicodedata
from collections import defaultdict
from functools import cache
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import polars as pl

from minrisk.densities.numeric import FARTHEST
from minrisk.densities.terms import Axis, Numbers
from minrisk.explaining.typical import codes_on
from minrisk.export.program import Arithmetic, Program, Spellings, Value
from minrisk.models.unseen import known_levels
from minrisk.notices import unheard
from minrisk.reading.dialect import Dialect
from minrisk.reading.values.gaps import USUAL_GAPS
from minrisk.reading.values.reader import ValueReader
from minrisk.storage.model_file import Saved
from minrisk.tables.columns import spelt_number
from minrisk.tables.frames import as_column
from minrisk.tables.spellings import TRUTHS, folded
from minrisk.transforms.calendar import MILLISECOND
from minrisk.transforms.power import Power

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_LARGEST_EXPONENT = 300.0  # far past any clipped value, and safe to square
_TINY = 1e-5  # under this, exp(x) - 1 comes from its series


def number_of(program: Arithmetic, saved: Saved, name: str) -> Value:
    """With the numbers that training was told mean a gap, such as 999."""
    value = program.number(name, name in saved.dates)
    for gap in saved.reading.missing_numbers if saved.reading else ():
        value = (value <= gap).then((value >= gap).then(math.nan, value), value).named(name)
    return value


def spellings_of(saved: Saved, axis: Axis) -> Spellings:
    """Likely ways to write each level or a gap, with the codes that `predict` gives them."""
    rules, known = saved.reading, known_levels(saved.model).get(axis.column, axis.levels)
    missing = rules.missing if rules else None
    tried = {"", "NA", "na", *USUAL_GAPS, *(missing or ()), *TRUTHS, "1.0", "0.0"}
    for level in axis.levels:
        tried |= {level, level.upper(), level.title(), folded(level), level.lstrip("0") or level}
        tried |= {unicodedata.normalize("NFD", level), level + ".0" * level.lstrip("-").isdecimal()}
    texts = sorted({text.strip() for text in tried if "\0" not in text})
    dialect = Dialect(missing=missing, exact_text=bool(rules and rules.exact_text))
    reader = ValueReader(dialect, unheard)
    codes = codes_on(axis, as_column(reader.text(pl.Series("level", texts), known))).tolist()
    return _by_case(dict(zip(texts, codes)), len(axis.levels) + 1)


def _by_case(codes: dict[str, int], unseen: int) -> Spellings:
    """Texts that differ only in case must match exactly if they mean different things."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for text in codes:
        alike[text.casefold()].append(text)
    exact, loose = {}, {}
    for texts in alike.values():
        is_one = len({codes[text] for text in texts}) == 1
        for text in (text for text in texts if codes[text] != unseen):
            if is_one:  # engines differ on the case of other letters
                loose[text.lower()] = loose[text.translate(_ASCII_LOWER)] = codes[text]
            else:
                exact[text] = codes[text]
    return Spellings(exact, loose, unseen)


class Inputs:
    """Each is written once."""

    def __init__(self, program: Program, saved: Saved) -> None:
        self._program, self._saved, self._name = program, saved, saved.model.plan.name_of
        self.number = cache(lambda column: number_of(program, saved, self._name(column)))
        self._codes: dict[object, Value] = {}

    def code(self, axis: Axis) -> Value:
        if (key := (axis.column, axis.part, axis.edges, axis.levels)) not in self._codes:
            self._codes[key] = self._coded(axis).named(f"{self._name(axis.column)} code")
        return self._codes[key]

    def _coded(self, axis: Axis) -> Value:
        if axis.edges is not None:
            x = self._measure(axis).named(self._name(axis.column))
            return x.through("is_gap").then(0, self._program.count_under(x, axis.edges) + 1)
        if self._saved.model.plan.kinds[axis.column] == "categorical":
            return self._program.level(self._name(axis.column), spellings_of(self._saved, axis))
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
    return scaled.at_least(-FARTHEST).at_most(FARTHEST).named("transformed")
