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
from minrisk.decisions.costs import UNDECIDED, Costs, as_costs
from minrisk.decisions.decide import RiskTable

PromisedFigure: TypeAlias = Literal["precision", "recall", "accuracy"]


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

    The "accuracy" is that of the rows which a threshold on the highest probability decides.

    >>> print(Promise(figure="recall", target=0.8, confidence=0.95))
    a recall of at least 0.8, at 95% confidence
    """

    figure: PromisedFigure
    target: float
    confidence: float
    proviso: Proviso = Proviso()

    def __str__(self) -> str:
        bound = bound_in_words(self.figure, self.target)
        return (
            f"{bound}, at {formatting.confidence_level(self.confidence)} confidence{self.proviso}"
        )


class Cutoff(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="threshold"):
    """The rule that flags `positive` where its probability is at least `threshold`.

    Without a positive class it is Chow's reject option: a row gets its likeliest class where that
    is at least so probable, and is otherwise left undecided.
    """

    positive: Label | None
    threshold: float
    promise: Promise | None = None

    def __str__(self) -> str:
        number = repr(float(self.threshold)).removesuffix(".0")
        if self.positive is None:
            sentence = (
                f"A row gets its likeliest class when the probability of that class is at least "
                f"{number}, and is otherwise left {UNDECIDED}."
            )
        else:
            sentence = (
                f"A row is flagged when its probability of the class “{self.positive}” is at "
                f"least {number}."
            )
        return f"{sentence} That promises {self.promise}." if self.promise else sentence

    def to_dict(self) -> dict[str, Label | None]:
        """Return the rule as `--json` prints it, with the promise in words."""
        promise = str(self.promise) if self.promise else None
        return {"positive": self.positive, "threshold": self.threshold, "promise": promise}

    def check(self, classes: Sequence[Label]) -> None:
        """Refuse a positive class that is not among these, or a threshold outside 0 to 1."""
        if self.positive is not None and self.positive not in classes:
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
        if self.positive is None:
            return self._with_rejection(posterior, classes)
        position = list(classes).index(self.positive)
        is_positive = np.arange(len(classes)) == position
        best_other = np.where(is_positive, -1, posterior).argmax(axis=1)
        is_flagged = posterior[:, position] >= self.threshold
        chosen = np.where(is_flagged, position, best_other)
        return replace(RiskTable.of(posterior, classes, Costs(), amounts={}), chosen=chosen)

    def _with_rejection(self, posterior: Floats, classes: Sequence[Label]) -> RiskTable:
        """Return each row's choice, with the risks at the reject cost that the rule implies."""
        costs = Costs(reject=1 - self.threshold)
        is_decided = posterior.max(axis=1) >= self.threshold
        chosen = np.where(is_decided, posterior.argmax(axis=1), len(classes))
        return replace(RiskTable.of(posterior, classes, costs, amounts={}), chosen=chosen)


Rule: TypeAlias = Costs | Cutoff | None
"""How a posterior becomes a decision. None takes the most probable class."""


def apply_rule(
    posterior: Floats, classes: Sequence[Label], rule: Rule, amounts: Mapping[str, Floats]
) -> RiskTable:
    """Return each row's choice and risks. `amounts` has the columns that any costs name."""
    if isinstance(rule, Cutoff):
        return rule.apply(posterior, classes)
    return RiskTable.of(posterior, classes, as_costs(rule), amounts)


def bound_in_words(figure: PromisedFigure, target: float) -> str:
    """Return what is promised, such as "a recall of at least 0.8"."""
    if figure == "accuracy":
        return f"an accuracy of at least {formatting.number(target)} on the decided rows"
    return f"a {figure} of at least {formatting.number(target)}"
