"""Match a user's costs and priors to the classes, which are only known once the table is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from minrisk.base.errors import MinriskError, listed, quote, unique_mapping
from minrisk.base.messages import option, refusal
from minrisk.base.notices import Notify
from minrisk.data.reading.cost_matrix import read_cost_matrix
from minrisk.data.reading.dialect import DecimalMark
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.reading.relations import Carried
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs, actions_of, as_costs
from minrisk.decisions.formulas import Amount, as_amount, columns_in


@dataclass(frozen=True)
class GivenCosts:
    """Costs as the user gave them, before their labels are matched to a table's classes.

    Attributes:
        cells: The true class, the action and the amount of each cost.
        path: A file with a cost matrix, from which `read` takes the cells.
        reject: The cost of handing a row to a person.
        actions: The actions to choose from, if the user listed them.
    """

    cells: Sequence[tuple[Label, Label, Amount]] = ()
    path: Path | None = None
    reject: Amount | None = None
    actions: Sequence[Label] | None = None

    @classmethod
    def of(cls, costs: Any) -> "GivenCosts":
        """Return the costs given as `Costs`, a mapping, the path of a cost matrix, or None."""
        if isinstance(costs, GivenCosts):  # The commands have parsed theirs already.
            return costs
        if paths := paths_in(costs):
            return cls(path=paths[0])
        given = as_costs(costs)
        cells = [(*pair, amount) for pair, amount in given.amounts.items()]
        return cls(cells=cells, reject=given.reject, actions=given.actions)

    def __bool__(self) -> bool:
        return bool(self.cells or self.path or self.actions) or self.reject is not None

    def read(self, decimal: DecimalMark | None, notify: Notify) -> "GivenCosts":
        """Return these costs with the file's cells read, and every amount checked."""
        cells = read_cost_matrix(self.path, decimal, notify) if self.path else self.cells
        place = f" in {self.path}" if self.path else ""
        checked = []
        for true_class, action, amount in cells:
            subject = f"The cost of {quote((true_class, action))}{place}"
            checked.append((true_class, action, as_amount(amount, subject)))
        reject = None if self.reject is None else as_amount(self.reject, "The reject cost")
        return replace(self, cells=checked, reject=reject)

    def carried(self, by: str | None) -> Carried:
        """Return the columns to read beside the features: those in the formulas, and `by`."""
        amounts = [amount for _, _, amount in self.cells]
        return Carried(columns_in(*amounts, self.reject), by)

    def for_classes(self, classes: Sequence[Label]) -> Costs | None:
        """Return the costs with their labels spelt as these classes are, or None if there are none.

        Call `read` first. Costs that do not fit the classes are refused.
        """
        if not self:
            return None
        as_class = partial(typed_label, classes=classes)
        pairs = [
            ((as_class(true_class), as_class(action)), amount)
            for true_class, action, amount in self.cells
        ]
        amounts = unique_mapping(pairs, "A cost")
        actions = self.actions
        if self.path:  # A matrix has a column for each action.
            actions = list(dict.fromkeys(action for _, action in amounts))
        costs = Costs(amounts, self.reject, actions=actions and list(map(as_class, actions)))
        actions_of(costs, classes)  # This refuses an unknown class or action.
        if self.path and (lacking := set(classes) - {true for true, _ in amounts}):
            raise MinriskError(
                f"{self.path} has no row for {listed(sorted(lacking))}. Give one for each class."
            )
        return costs


def given_priors(priors: Any, classes: Sequence[Label]) -> Any:
    """Return the priors with a mapping's labels spelt as the classes are. A sequence is kept."""
    if not isinstance(priors, Mapping):
        return priors
    pairs = ((typed_label(label, classes), share) for label, share in priors.items())
    return unique_mapping(pairs, "A prior") or None


def at_most_one(**given: object) -> str | None:
    """Return the name of the option that is set, or refuse two, as each sets a decision rule."""
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        first, second = map(option, names[:2])
        raise refusal("{a} and {b} each set how rows are decided. Give one.", a=first, b=second)
    return next(iter(names), None)
