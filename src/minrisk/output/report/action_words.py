"""The words for classes, actions and costs, which all output shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from minrisk.base import formatting
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import UNDECIDED
from minrisk.decisions.formulas import Amount
from minrisk.evaluation.figures import Figures


def class_words(label: Label, target: str | None) -> str:
    """Return a class in words that cannot be taken for an action.

    >>> class_words("Yes", "Churn"), class_words("Yes", None)
    ('Churn = Yes', 'the class “Yes”')
    """
    return f"{target} = {label}" if target else f"the class “{label}”"


def amount_text(cost: Amount) -> str:
    """Return a cost as the user gave it: a formula, or a number with all its digits."""
    return cost if isinstance(cost, str) else formatting.number(cost, digits=10)


@dataclass(frozen=True)
class ActionWords:
    """The words that tell a row's class, which is a fact, from the action that is taken on it.

    Attributes:
        target: The name of the column of labels, if it is known.
        flagged_class: The class of interest. To decide for this class is called flagging. It is
            None if there is no such class, or if that class is not one of the actions.
        subject: What is decided on, such as "a row" or "this case".

    >>> words = ActionWords("Churn", ["No", "Yes"], flagged_class="Yes")
    >>> [words.of_action(action) for action in ("Yes", "No", "call")]
    ['flagging', 'not flagging', '“call”']
    """

    target: str | None
    classes: Sequence[Label]
    flagged_class: Label | None = None
    subject: str = "a row"

    @classmethod
    def of(cls, figures: Figures, target: str | None = None) -> "ActionWords":
        """Return the words for the decisions that these figures judge."""
        focus = figures.focus
        flagged_class = focus.label if focus and focus.action == focus.label else None
        return cls(target, figures.classes, flagged_class)

    def of_class(self, label: Label) -> str:
        """Return a class in words, such as "Churn = Yes"."""
        return class_words(label, self.target)

    def is_flag(self, action: Label) -> bool:
        """Return whether the action is to flag a row as being of the class of interest."""
        return action == self.flagged_class

    def is_no_flag(self, action: Label) -> bool:
        """Return whether the action is the other of two classes, of which one is flagged."""
        is_two_way = len(self.classes) == 2 and self.flagged_class is not None
        return is_two_way and action in self.classes and not self.is_flag(action)

    def of_action(self, action: Label) -> str:
        """Return an action as a noun, such as "flagging" or "“call”"."""
        if action == UNDECIDED:
            return f"leaving {self.subject} undecided"
        if action not in self.classes:
            return f"“{action}”"
        if self.is_flag(action):
            return "flagging"
        if self.is_no_flag(action):
            return "not flagging"
        return f"deciding “{action}”"

    def order(self, action: Label) -> str:
        """Return an action as an order, such as "flag a row" or "choose “call”"."""
        if action == UNDECIDED:
            return f"leave {self.subject} undecided"
        if self.is_flag(action):
            return f"flag {self.subject}"
        return f"choose “{action}”"

    def decision(self, action: Label) -> str:
        """Return the action that is taken on one case, such as "flag as Churn = Yes"."""
        if action == UNDECIDED:
            return "leave undecided"
        if self.flagged_class is not None and self.is_no_flag(action):
            return f"do not flag as {self.of_class(self.flagged_class)}"
        if self.is_flag(action):
            return f"flag as {self.of_class(action)}"
        return f"choose “{action}”"

    def cost_terms(self, costs: Iterable[float], probabilities: Iterable[str]) -> list[str]:
        """Return the terms whose sum is one action's expected cost. A cost of 0 has no term.

        Both arguments have one value for each class. The probabilities are already written, with
        the digits that the reader needs.

        >>> ActionWords("Churn", ["No", "Yes"]).cost_terms([0, 5], ["80%", "20%"])
        ['5 x 20% (Churn = Yes)']
        """
        return [
            f"{formatting.number(cost)} x {probability} ({self.of_class(label)})"
            for cost, probability, label in zip(costs, probabilities, self.classes, strict=True)
            if cost
        ]

    def policy(self, action: Label) -> str:
        """Return the policy of taking one action on every row, such as "flagging every row"."""
        if action == UNDECIDED:
            return "leaving every row undecided"
        if self.is_flag(action):
            return "flagging every row"
        if self.is_no_flag(action):
            return "flagging no row"
        return f"always choosing “{action}”"
