"""What each action costs when each class is true, as a user states it.

A cost is a number, or a formula over the row's columns, which `formulas` parses. `prices` works
out the costs of each row.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Floats, TableLike
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.labels import Label, python_scalar
from minrisk.decisions.formulas import Amount, as_amount, columns_in

CostMapping: TypeAlias = Mapping[tuple[Any, Any], Amount]
"""The amount for each pair of a true class and an action."""

UNDECIDED = "undecided"
"""The choice of rejecting a row, which hands it to a person."""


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
        amounts: CostMapping | None = None,
        reject: Amount | None = None,
        *,
        actions: Sequence[Label] | None = None,
    ) -> None:
        if amounts is not None and not isinstance(amounts, Mapping):
            raise MinriskError(
                "Give costs as {(true class, action): cost}, or use Costs.from_matrix."
            )
        checked = {
            _class_and_action(key): as_amount(cost, f"The cost of {quote(key)}")
            for key, cost in (amounts or {}).items()
        }
        if actions is not None:
            actions = tuple(map(python_scalar, actions))
            if not actions or len(set(actions)) < len(actions):
                raise MinriskError("The actions are empty or repeat one. Name each action once.")
        if reject is not None:
            reject = as_amount(reject, "The reject cost")
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(amounts=checked, actions=actions, reject=reject)

    def __hash__(self) -> int:
        return hash((frozenset(self.amounts.items()), self.reject, self.actions))

    @classmethod
    def from_matrix(
        cls,
        matrix: TableLike,
        classes: Sequence[Label],
        actions: Sequence[Label] | None = None,
        reject: Amount | None = None,
    ) -> "Costs":
        """Return the costs in matrix[classes, actions]. The actions are the classes unless given.

        A frame that is labelled with the classes or the actions is read by those labels.

        >>> Costs.from_matrix([[0, 5], [1, 0]], ["bad", "good"]).amounts["bad", "good"]
        5.0
        """
        if actions is None:
            actions = classes
        cells = np.asarray(matrix, object)
        if cells.shape != (len(set(classes)), len(actions)):
            raise MinriskError(
                f"The cost matrix has the shape {cells.shape}. Give a row for each of the "
                f"{len(set(classes))} classes and a column for each of the {len(actions)} actions."
            )
        cells = reorder_by_labels(cells, getattr(matrix, "index", None), classes, axis=0)
        cells = reorder_by_labels(cells, getattr(matrix, "columns", None), actions, axis=1)
        amounts = dict(zip(product(classes, actions), cells.ravel()))
        return cls(amounts, reject, actions=actions)

    def matrix(self, classes: Sequence[Label]) -> tuple[tuple[Label, ...], Floats]:
        """Return the actions, and the cost of each for these classes as [classes, actions]."""
        if columns := cost_columns(self):
            raise MinriskError(
                f"The costs depend on the column {quote(columns[0])}, but here all rows need the "
                "same ones. Give numbers, or decide row by row with minrisk.decide."
            )
        actions, rows = amounts_table(self, classes)
        return actions, np.array(rows, np.float64)


def as_costs(costs: Costs | CostMapping | None) -> Costs:
    """Return the costs as `Costs`. None stands for the 0-1 loss."""
    return costs if isinstance(costs, Costs) else Costs(costs)


def actions_of(costs: Costs, classes: Sequence[Label]) -> tuple[Label, ...]:
    """Return the actions to choose from, and refuse costs that do not fit these classes."""
    known = tuple(map(python_scalar, classes))
    actions = costs.actions or _implied_actions(costs, known)
    for true_class, action in costs.amounts:
        _require_among(true_class, known, role="class")
        _require_among(action, actions, role="action")
    for action in actions:
        if action in known:
            continue
        if lacking := [label for label in known if (label, action) not in costs.amounts]:
            raise MinriskError(
                f"The costs name the action {quote(action)}, which is not a class. "
                f"{suggest(action, known)} If it is an action of its own, also give its "
                f"cost for {listed(lacking)}."
            )
    return actions


def amounts_table(
    costs: Costs, classes: Sequence[Label]
) -> tuple[tuple[Label, ...], list[list[Amount]]]:
    """Return the actions, and the amounts as [classes, actions]. The 0-1 loss fills any gaps."""
    actions = actions_of(costs, classes)
    table = [
        [costs.amounts.get((label, action), float(label != action)) for action in actions]
        for label in map(python_scalar, classes)
    ]
    return actions, table


def row_amounts(costs: Costs | None) -> dict[str, list[str]]:
    """Return the columns of each of the costs' formulas."""
    if costs is None:
        return {}
    return columns_in(*costs.amounts.values(), costs.reject)


def cost_columns(costs: Costs | None) -> tuple[str, ...]:
    """Return each column that the costs name, once."""
    names = (name for columns in row_amounts(costs).values() for name in columns)
    return tuple(dict.fromkeys(names))


def reorder_by_labels(cells: Array, labels: object, wanted: Sequence[Label], axis: int) -> Array:
    """Return the cells with one axis in the wanted order, if its labels are just the wanted ones.

    A frame's own labels outrank the order of its rows and columns. Other cells stay as they are.
    """
    # pandas numbers an axis that has no labels, and a list's `index` is a method.
    if not isinstance(labels, Iterable) or type(labels).__name__ == "RangeIndex":
        return cells
    found = list(map(str, labels))
    names = list(map(str, wanted))
    if found == names or sorted(found) != sorted(set(names)):
        return cells
    return cells.take([found.index(name) for name in names], axis)


def _implied_actions(costs: Costs, classes: tuple[Label, ...]) -> tuple[Label, ...]:
    """Return the actions of costs that do not list them, as `Costs` describes."""
    named = dict.fromkeys(action for _, action in costs.amounts)
    others = tuple(action for action in named if action not in classes)
    if len(others) == len(named) > 1:
        return others
    return classes + others


def _require_among(label: Label, allowed: tuple[Label, ...], role: str) -> None:
    """Refuse a class or an action in the costs that is none of the allowed ones."""
    if label not in allowed:
        raise MinriskError(
            f"The costs name {quote(label)}, which is no {role} here. {suggest(label, allowed)}"
        )


def _class_and_action(key: object) -> tuple[Label, Label]:
    """Return a cost's key as its true class and its action, or refuse it."""
    if isinstance(key, tuple) and len(key) == 2:
        true_class, action = map(python_scalar, key)
        if isinstance(true_class, Label) and isinstance(action, Label):
            return true_class, action
    raise MinriskError(f"A cost has the key {quote(key)}. Give (true class, action) as the key.")


def priced_choices(
    costs: Costs, classes: Sequence[Label]
) -> tuple[tuple[Label, ...], list[list[Amount]]]:
    """Return the actions with any rejection, and the amounts as [classes, choices]."""
    actions, table = amounts_table(costs, classes)
    if costs.reject is None:
        return actions, table
    if UNDECIDED in actions:
        raise MinriskError(
            f"{UNDECIDED!r} marks rejected rows, but is also a class or an action. Rename that one."
        )
    return (*actions, UNDECIDED), [[*row, costs.reject] for row in table]
