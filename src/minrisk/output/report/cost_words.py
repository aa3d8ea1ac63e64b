"""One row's actions and expected costs in words, for the worked calculation and the case page."""

from collections.abc import Iterable, Sequence

from minrisk.base import formatting
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import UNDECIDED
from minrisk.output.report.action_words import class_words


def action_words(action: Label, classes: Sequence[Label], target: str | None) -> str:
    """Return an action as something to do, so that it cannot be taken for the row's true class.

    >>> [action_words(action, ["No", "Yes"], "Churn") for action in ("Yes", "call", UNDECIDED)]
    ['predict Churn = Yes', 'choose “call”', 'leave it undecided']
    """
    if action == UNDECIDED:
        return "leave it undecided"
    return f"predict {class_words(action, target)}" if action in classes else f"choose “{action}”"


def expected_cost_terms(
    costs: Iterable[float],
    probabilities: Iterable[str],
    classes: Sequence[Label],
    target: str | None,
) -> list[str]:
    """Return the terms whose sum is an action's expected cost. A cost of 0 has no term.

    Args:
        costs: [classes], what the action costs if the row is of each class.
        probabilities: [classes], already written with the digits that the reader needs.
        classes: The classes' labels.
        target: The name of the column of labels, if it is known.

    >>> expected_cost_terms([0, 5], ["80%", "20%"], ["No", "Yes"], "Churn")
    ['5 x 20% (Churn = Yes)']
    """
    return [
        f"{formatting.number(cost)} x {probability} ({class_words(label, target)})"
        for cost, probability, label in zip(costs, probabilities, classes, strict=True)
        if cost
    ]
