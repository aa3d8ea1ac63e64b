"""The case page's form: a field that suits each column, and the remark on a typed value.

The sentences are for a person at a form, so they name no flag and no Python argument.
"""

import datetime as dt
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from minrisk.base import formatting
from minrisk.base.errors import did_you_mean
from minrisk.data.reading.values.column_format import CLOCK, ColumnFormat
from minrisk.data.tables.levels import BOOLEANS, folded
from minrisk.data.tables.table import Strings, day_text
from minrisk.predictor.columns import ValueType
from minrisk.predictor.predicting.case import Reading
from minrisk.predictor.predictor import Predictor

# Up to this many levels are a menu. More are suggested while one types, up to the second number.
_MOST_IN_A_MENU = 20
_MOST_SUGGESTED = 2000
# The usual range lies between these quantiles of the training rows.
_USUAL_QUANTILES = (0.05, 0.95)
_FLAG_LEVELS = BOOLEANS | {"1": True, "0": False}
_OTHER_LEVEL = "(something else)"
_SECONDS_AN_HOUR = 3600


@dataclass(frozen=True)
class Choice:
    """One entry of a menu: the `value` that is sent, and the `label` that is shown."""

    value: str
    label: str


@dataclass(frozen=True, kw_only=True)
class Field:
    """One field of the form. The `choices` of a line are only suggestions."""

    name: str
    control: Literal["line", "menu", "box"]
    choices: list[Choice]
    hint: str
    required: bool


@dataclass(frozen=True)
class Mark:
    """A remark that is shown under a field. A case with an error is not decided."""

    level: Literal["error", "warning", "note"]
    text: str


@dataclass(frozen=True, kw_only=True)
class FormColumn:
    """A column that the model needs, with the format that its values had in training.

    Attributes:
        unit: What stands after a number, with its space, or "".
        usual: The range of most training values, if the model knows it.
    """

    name: str
    value_type: ValueType
    format: ColumnFormat
    has_decimal_comma: bool
    unit: str
    levels: tuple[str, ...]
    usual: tuple[float, float] | None
    required: bool

    def field(self) -> Field:
        """Return the field for this column."""
        control: Literal["line", "menu", "box"] = "line"
        choices = [Choice(level, level) for level in sorted(self.levels, key=_natural_order)]
        hint = ""
        if yes_and_no := self._yes_and_no():
            control = "menu"
            choices = yes_and_no
        elif self.value_type == "text":
            control = "box"
        elif self.value_type != "category" or self.required:
            hint = self._hint()
        elif 0 < len(choices) <= _MOST_IN_A_MENU:
            control = "menu"
            choices.append(Choice(_OTHER_LEVEL, _OTHER_LEVEL))
        elif choices:
            hint = f"Type to search {len(choices):,} known values"
        return Field(
            name=self.name,
            control=control,
            choices=choices[:_MOST_SUGGESTED],
            hint=hint,
            required=self.required,
        )

    def mark(self, typed: str, reading: Reading) -> Mark | None:
        """Return what to say of a typed value, or None if it was read just as it stands."""
        if reading.fault:
            return Mark("error", self._error(reading))
        if reading.value is None:
            return Mark("note", "Read as not known.") if typed.strip() else None
        notice_codes = {notice.code for notice in reading.notices}
        if reading.is_unknown and self.value_type == "text":
            return Mark("warning", "The model knows none of these words.")
        if reading.is_unknown:
            hint = (
                ""
                if typed == _OTHER_LEVEL
                else did_you_mean(reading.value, self.levels[:_MOST_SUGGESTED])
            )
            return Mark("warning", f"The model does not know this value.{hint}")
        if self.value_type == "text" or self._yes_and_no():
            return None

        read = reading.value if isinstance(reading.value, str) else self._written(reading.value)
        if "out-of-range" in notice_codes:
            return Mark("warning", f"Read as {read}, which is far outside the usual range.")
        if self.value_type == "number" and self.usual and float(reading.value) < 0 <= self.usual[0]:
            return Mark("warning", f"Read as {read}, though the usual values are not negative.")
        if "new-percents" in notice_codes:
            return Mark("warning", f"Read as {read}. The model learnt this without percent signs.")
        return None if read == typed.strip() else Mark("note", f"Read as {read}.")

    def _yes_and_no(self) -> list[Choice]:
        """Return the two choices of a column of 0 and 1, or of true and false, and else none."""
        if self.value_type == "number" and self.format.is_flag:
            return [Choice("1", "Yes"), Choice("0", "No")]
        by_truth = {_FLAG_LEVELS.get(folded(level)): level for level in self.levels}
        if len(self.levels) == 2 and by_truth.keys() == {True, False}:
            return [Choice(by_truth[True], "Yes"), Choice(by_truth[False], "No")]
        return []

    def _hint(self) -> str:
        """Return the usual range, in the way that a value may be typed."""
        if self.value_type == "date":
            return f"Such as {self._example_date()}"
        if self.usual is None:
            return "A time, such as 07:45" if self.format.unit == CLOCK else "A number"
        low, high = self.usual
        if low == high:
            return f"Usually {self._written(low)}"
        if self.format.unit == CLOCK:
            low, high = (round(60 * hours) / 60 for hours in self.usual)
        else:
            decimals = 1 - math.floor(math.log10(high - low))
            low, high = (round(end, decimals) for end in self.usual)
        return f"Usually {self._written(low)} to {self._written(high)}"

    def _error(self, reading: Reading) -> str:
        """Return what is wrong with a value, and how to mend it."""
        if reading.fault == "required":
            return "Fill this in, as the costs depend on it."
        if reading.fault == "impossible":
            if isinstance(reading.value, float) and reading.value < 0:
                return "This cannot be negative."
            return "The model cannot take this value. Correct it, or leave it empty."
        if reading.fault == "other units":
            usual = [each.facts["usual"] for each in reading.notices if "usual" in each.facts]
            if currency := [sign for sign in usual if sign not in (".", ",")]:
                return f"This is another currency. Give the amount in {currency[0]}."
            return "This seems to be in other units than the model learnt. Convert it."
        if self.value_type == "date":
            return f"This cannot be read as a date. Write it like {self._example_date()}."
        if self.format.unit == CLOCK:
            return "This cannot be read as a time. Write it like 07:45."
        example = self._written(1200.5)
        if reading.fault == "unclear mark":
            return f"The separator could mark decimals or thousands. Write it like {example}."
        return f"This cannot be read as a number. Write it like {example}."

    def _example_date(self) -> str:
        """Return a date in a form that the column takes."""
        day = day_text(math.floor(self.usual[1])) if self.usual else "2024-06-13"
        if "zoned" in self.format.moments:
            return f"{day} 15:00+02:00"
        return f"{day} 15:00" if "local" in self.format.moments else day

    def _written(self, value: float) -> str:
        """Return a value so that it can be taken in only one way."""
        if self.value_type == "date":
            moment = dt.datetime.fromisoformat(day_text(value))
            clock = f", {moment:%H:%M}" if moment.time() != dt.time() else ""
            zone = " UTC" if clock and "zoned" in self.format.moments else ""
            return f"{moment.day} {moment:%B} {moment.year}{clock}{zone}"
        if self.format.unit == CLOCK:
            minutes, seconds = divmod(round(abs(value) * _SECONDS_AN_HOUR), 60)
            clock = f"{'-' if value < 0 else ''}{minutes // 60:02}:{minutes % 60:02}"
            return f"{clock}:{seconds:02}" if seconds else clock
        digits = f"{value + 0.0:.{formatting.EXACT_DIGITS}g}"  # The sum turns -0 into 0.
        return (digits.replace(".", ",") if self.has_decimal_comma else digits) + self.unit


def form_columns(predictor: Predictor) -> list[FormColumn]:
    """Return the columns that a decision needs, in the order of the training table."""
    rules = predictor.reading
    usual_ranges = _usual_ranges(predictor)
    columns = []
    for name in filter(predictor.needed.__contains__, predictor.columns):
        own_format = rules.column_formats.get(name, ColumnFormat()) if rules else ColumnFormat()
        unit = f" {own_format.unit}" if own_format.unit else ""
        if rules and name in (rules.percents or ()):
            unit = "%"
        column = FormColumn(
            name=name,
            value_type=predictor.needed[name],
            format=own_format,
            has_decimal_comma=(own_format.decimal or (rules and rules.decimal)) == ",",
            unit=unit,
            levels=predictor.levels.get(name, ()),
            usual=usual_ranges.get(name),
            required=name in predictor.amounts.values(),
        )
        columns.append(column)
    return columns


def _usual_ranges(predictor: Predictor) -> dict[str, tuple[float, float]]:
    """Return the range of most training values, for each column of numbers or dates."""
    ranges = {}
    for reference in predictor.references:
        marginal = reference.marginal
        cumulative = np.cumsum(marginal.weights[1:])
        if isinstance(marginal.points, Strings) or not cumulative.any():
            continue
        positions = np.searchsorted(cumulative / cumulative[-1], _USUAL_QUANTILES)
        low, high = marginal.points[1:][positions].tolist()
        ranges[reference.name] = low, high
    return ranges


def _natural_order(level: str) -> tuple[float, str]:
    """Return a key that puts whole numbers first, by their size, and then the words."""
    return float(level) if level.isdecimal() else math.inf, level.casefold()
