"""How long a label takes to be known."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.arrays import Floats
from minrisk.wording import refusal

_DURATION = re.compile(r"(?:\d{1,6}(?:y|q|mo|w|d|h))+")
_NUMBER = re.compile(r"\d{1,15}(?:\.\d+)?")
_UNITS = {"y": "years?|yrs?", "q": "quarters?", "mo": "months?", "w": "weeks?", "d": "days?"}
_UNITS |= {"h": "hours?"}
_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class LabelHorizon:
    """A duration as Polars spells it, such as "6mo"; or a number, for times that are numbers.

    >>> july = np.array([np.datetime64("2024-07-01").astype(float)])
    >>> LabelHorizon.of("6 months").before(july).astype("datetime64[D]").astype(str).tolist()
    ['2024-01-01']
    """

    text: str

    @classmethod
    def of(cls, given: object) -> "LabelHorizon":
        text = str(given).lower().replace(" ", "")
        for unit, words in _UNITS.items():
            text = re.sub(words, unit, text)
        if not (_DURATION.fullmatch(text) or _NUMBER.fullmatch(text)):
            raise refusal(
                "{--horizon} is {given!r}. Give a duration such as 90d, 12w, 6mo or 1y; or a plain "
                "number, if the times are numbers.",
                given=given,
            )
        return cls(text)

    def check_fits(self, column: str, *, dated: bool) -> None:
        """Refuse a duration for times that are plain numbers, and a plain number for dates."""
        if dated and _NUMBER.fullmatch(self.text):
            raise refusal(
                "Column {column} holds dates, so {--horizon} needs a unit: such as {n}d, {n}w or "
                "{n}mo.",
                column=column,
                n=self.text,
            )
        if not dated and not _NUMBER.fullmatch(self.text):
            raise refusal(
                "Column {column} holds plain numbers, whose unit is unknown. Give {--horizon} as "
                "a number in that unit, such as 6, or write the times as dates.",
                column=column,
            )

    def before(self, times: Floats) -> Floats:
        """Return, for each time, the latest time whose label is known by then."""
        if _NUMBER.fullmatch(self.text):
            return times - float(self.text)
        moments = pl.Series(np.rint(times * _MILLISECONDS_A_DAY)).cast(pl.Int64)
        earlier = moments.cast(pl.Datetime("ms")).dt.offset_by(f"-{self.text}")
        return np.asarray(earlier.cast(pl.Int64).to_numpy() / _MILLISECONDS_A_DAY)
