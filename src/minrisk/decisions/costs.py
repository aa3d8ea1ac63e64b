"""What each action costs when each class is true."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.decisions.amounts import Amount, as_amount, columns_in
from minrisk.decisions.axes import in_order
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.tables.labels import Label, plain


@dataclass(frozen=True, init=False)
class Costs:
    """The cost of each action for each true class.

    Args:
        amounts: `{(true class, action): cost}`. A cost is a number, or text that names a column or
            a sum of products, such as `'0.6*amount + 12*"Monthly Charges"'`. A gain is a negative
            cost. Where an action is a class, a pair that is left out costs 0 if it is right and 1
            if it is wrong. Any other action, such as "inspect", needs a cost for every class.
        reject: The cost of handing a row to a person. Rows on which every action is expected to
            cost more than this are left undecided.
        actions: The actions to choose from. By default these are the classes and any others in
            `amounts`; but if that names several actions and no class among them, just those.

    >>> Costs({("bad", "good"): 5}).matrix(["bad", "good"])
    (('bad', 'good'), array([[0., 5.],
           [1., 0.]]))
    """

    amounts: dict[tuple[Label, Label], Amount]
    reject: Amount | None
    actions: tuple[Label, ...] | None

    def __init__(
        self,
        amounts: Mapping[tuple[Any, Any], Amount] | None = None,
        reject: Amount | None = None,
        *,
        actions: Sequence[Any] | None = None,
    ) -> None:
        if amounts is not None and not isinstance(amounts, Mapping):
            raise MinriskError(
                "Give costs as {(true class, action): cost}, or use Costs.from_matrix."
            )
        given = (amounts or {}).items()
        checked = {_pair(key): as_amount(cost, f"The cost of {quote(key)}") for key, cost in given}
        choices = None if actions is None else tuple(map(plain, actions))
        if choices is not None and (not choices or len(set(choices)) < len(choices)):
            raise MinriskError("The actions are empty or repeat one. Name each action once.")
        reject = None if reject is None else as_amount(reject, "The reject cost")
        vars(self).update(amounts=checked, actions=choices, reject=reject)  # past the freeze

    def __hash__(self) -> int:
        return hash((frozenset(self.amounts.items()), self.reject, self.actions))

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        classes: Sequence[Any],
        actions: Sequence[Any] | None = None,
        reject: Amount | None = None,
    ) -> "Costs":
        """Costs from matrix[classes, actions]. The actions are the classes unless given.

        A frame that is labelled with the classes or the actions is read by those labels.

        >>> Costs.from_matrix([[0, 5], [1, 0]], ["bad", "good"]).amounts["bad", "good"]
        5.0
        """
        actions = classes if actions is None else actions
        cells = np.asarray(matrix, object)
        if cells.shape != (len(set(classes)), len(actions)):
            raise MinriskError(
                f"The cost matrix has the shape {cells.shape}. Give a row for each of the "
                f"{len(set(classes))} classes and a column for each of the {len(actions)} actions."
            )
        cells = in_order(cells, getattr(matrix, "index", None), classes, axis=0)
        cells = in_order(cells, getattr(matrix, "columns", None), actions, axis=1)
        amounts = dict(zip(product(classes, actions), cells.ravel()))
        return cls(amounts, reject, actions=actions)

    def matrix(self, classes: Sequence[Any]) -> tuple[tuple[Label, ...], Floats]:
        """The actions, and the cost of each for each of these classes: [classes, actions]."""
        if columns := cost_columns(self):
            raise MinriskError(
                f"The costs depend on the column {quote(columns[0])}, but here all rows need the "
                "same ones. Give numbers, or decide row by row with minrisk.decide."
            )
        actions, rows = amounts_table(self, classes)
        return actions, np.array(rows, np.float64)

    def _actions_for(self, classes: tuple[Label, ...]) -> tuple[Label, ...]:
        if self.actions is not None:
            return self.actions
        named = dict.fromkeys(action for _, action in self.amounts)
        others = tuple(action for action in named if action not in classes)
        return others if len(others) == len(named) > 1 else classes + others


def row_amounts(costs: Costs | None) -> dict[str, list[str]]:
    return columns_in(*costs.amounts.values(), costs.reject) if costs else {}


def cost_columns(costs: Costs | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in row_amounts(costs).values() for name in names))


def actions_of(costs: Costs, classes: Sequence[Any]) -> tuple[Label, ...]:
    """The actions, unless the costs do not fit these classes."""
    known = tuple(map(plain, classes))
    actions = costs._actions_for(known)
    for true, action in costs.amounts:
        for label, role, choices in (true, "class", known), (action, "action", actions):
            if label not in choices:
                raise MinriskError(
                    f"The costs name {quote(label)}, which is no {role} here. "
                    + suggest(label, choices)
                )
    for action in (action for action in actions if action not in known):
        if lacking := [true for true in known if (true, action) not in costs.amounts]:
            raise MinriskError(
                f"The costs name the action {quote(action)}, which is not a class. "
                f"{suggest(action, known)} If it is an action of its own, also give its "
                f"cost for {listed(lacking)}."
            )
    return actions


def amounts_table(
    costs: Costs, classes: Sequence[Any]
) -> tuple[tuple[Label, ...], list[list[Amount]]]:
    """The actions, and the amounts as [classes, actions]."""
    actions, known = actions_of(costs, classes), map(plain, classes)
    return actions, [[costs.amounts.get((c, a), float(c != a)) for a in actions] for c in known]


def as_costs(costs: Any) -> Costs:
    """Costs, a mapping of them, or None for 0-1 loss."""
    return costs if isinstance(costs, Costs) else Costs(costs)


def _pair(key: object) -> tuple[Label, Label]:
    if isinstance(key, tuple) and len(key) == 2:
        true, action = map(plain, key)
        if isinstance(true, Label) and isinstance(action, Label):
            return true, action
    raise MinriskError(f"A cost has the key {quote(key)}. Give (true class, action) as the key.")
