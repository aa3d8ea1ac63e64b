"""Decision rules: costs, a threshold with what it promises, or the most probable class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import msgspec
import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import RiskTable


class Proviso(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The rows that a promise is for. `str()` gives the clauses that follow the promise.

    Attributes:
        new_groups: What the groups are called, such as "customers", if it was tested on new ones.
        group_column: The column that tells those groups apart, if one does.
        later_rows: "changing" if it allows for a trend to go on, and "stable" if it assumes none.
        earlier_wording: The clauses of a promise made by release 0.2.0, which stored only words.
    """

    new_groups: str | None = None
    group_column: str | None = None
    later_rows: Literal["changing", "stable"] | None = None
    earlier_wording: str = ""

    def __str__(self) -> str:
        words = self.earlier_wording
        if self.new_groups:
            words += f", on new {self.new_groups}"
        if self.group_column:
            words += f" (column {self.group_column})"
        if self.later_rows == "changing":
            words += ", allowing for the next rows to go on changing as the tested ones did"
        elif self.later_rows == "stable":
            words += ", assuming that later rows stay like those of the tested period"
        return words


class Promise(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A lower confidence bound on a threshold's precision or recall on new rows.

    >>> print(Promise(figure="recall", target=0.8, confidence=0.95))
    a recall of at least 0.8, at 95% confidence
    """

    figure: Literal["precision", "recall"]
    target: float
    confidence: float
    proviso: Proviso = Proviso()

    def __str__(self) -> str:
        bound = f"a {self.figure} of at least {formatting.number(self.target)}"
        return (
            f"{bound}, at {formatting.confidence_level(self.confidence)} confidence{self.proviso}"
        )


class Cutoff(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="threshold"):
    """The rule that flags `positive` where its probability is at least `threshold`."""

    positive: Label
    threshold: float
    promise: Promise | None = None

    def __str__(self) -> str:
        return cutoff_in_words(self.positive, self.threshold, self.promise)

    def to_dict(self) -> dict[str, Label | None]:
        """Return the rule as `--json` prints it, with the promise in words."""
        promise = str(self.promise) if self.promise else None
        return {"positive": self.positive, "threshold": self.threshold, "promise": promise}

    def check(self, classes: Sequence[Label]) -> None:
        """Refuse a positive class that is not among these, or a threshold outside 0 to 1."""
        if self.positive not in classes:
            raise MinriskError(
                f"The threshold's positive class, {quote(self.positive)}, is not a class. "
                + suggest(self.positive, classes)
            )
        if not isinstance(self.threshold, int | float) or not 0 <= self.threshold <= 1:
            raise MinriskError(f"The threshold is {quote(self.threshold)}. Give a probability.")

    def apply(self, posterior: Floats, classes: Sequence[Label]) -> RiskTable:
        """Return each row's choice, with its risks under the 0-1 loss.

        A row that is not flagged gets the most probable of the other classes.
        """
        self.check(classes)
        position = list(classes).index(self.positive)
        is_positive = np.arange(len(classes)) == position
        best_other = np.where(is_positive, -1, posterior).argmax(axis=1)
        is_flagged = posterior[:, position] >= self.threshold
        chosen = np.where(is_flagged, position, best_other)
        return replace(RiskTable.of(posterior, classes, Costs(), amounts={}), chosen=chosen)


Rule: TypeAlias = Costs | Cutoff | None
"""How a posterior becomes a decision. None takes the most probable class."""


def apply_rule(
    posterior: Floats, classes: Sequence[Label], rule: Rule, amounts: Mapping[str, Floats]
) -> RiskTable:
    """Return each row's choice and risks. `amounts` has the columns that any costs name."""
    if isinstance(rule, Cutoff):
        return rule.apply(posterior, classes)
    return RiskTable.of(posterior, classes, as_costs(rule), amounts)


def cutoff_in_words(positive: Label, threshold: float, promise: Promise | str | None) -> str:
    """Return the sentences that state a threshold and its promise."""
    number = repr(float(threshold)).removesuffix(".0")
    sentence = f"{positive} is flagged from a probability of {number}."
    return f"{sentence} That promises {promise}." if promise else sentence
