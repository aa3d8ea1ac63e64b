"""How a set of decisions turned out, and what they cost."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio, tally
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.labels import Label, Labels, as_labels, sorted_classes
from minrisk.data.tables.levels import folded
from minrisk.decisions.costs import UNDECIDED, Costs
from minrisk.decisions.prices import Prices
from minrisk.evaluation.metrics.confusion import ClassCounts


@dataclass(frozen=True, eq=False)
class Choices:
    """Row i got the action `actions[codes[i]]`. Unlike labels, actions may mix numbers and text."""

    actions: tuple[Label, ...]
    codes: Integers

    @classmethod
    def of(cls, decided: Array) -> "Choices":
        """Return the coded form of decided[rows]."""
        if decided.dtype != object:
            labels = as_labels(decided)
            return cls(labels.classes, labels.codes)
        is_text = np.array([isinstance(action, str) for action in decided], bool)
        texts = as_labels(decided[is_text])
        others = as_labels(decided[~is_text])
        codes = np.empty(len(decided), np.int32)
        codes[is_text] = texts.codes
        codes[~is_text] = others.codes + texts.n_classes
        return cls(texts.classes + others.classes, codes)

    def class_positions(self, classes: tuple[Label, ...]) -> Integers:
        """Return where each row's action is among the classes, or -1 if it is not a class."""
        place = {label: position for position, label in enumerate(classes)}
        positions = np.array([place.get(action, -1) for action in self.actions])
        return np.asarray(positions[self.codes])


class ConstantAction(NamedTuple):
    """An action that is taken on every row alike, and its mean cost."""

    action: Label
    cost: float


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The rows counted by their true class and their action. A rejection is the last action.

    Attributes:
        taken: Each row's position among the actions, [rows].
        counts: The weight of the rows in each cell, [classes, actions].
        cell_costs: What the rows of each cell cost in all, [classes, actions].
        constant_costs: What each action would cost if it were taken on all rows, [actions].
    """

    classes: tuple[Label, ...]
    prices: Prices
    taken: Integers
    counts: Floats
    cell_costs: Floats
    constant_costs: Floats

    @property
    def actions(self) -> tuple[Label, ...]:
        """The actions on offer, in the order of the columns of `counts`."""
        return self.prices.choices

    @property
    def cost_matrix(self) -> Floats | None:
        """The costs as [classes, actions], or None if they differ from row to row."""
        return self.prices.factors[0] if self.prices.products is None else None

    @property
    def cost(self) -> float:
        """The mean cost of a row."""
        return float(self.cell_costs.sum() / self.counts.sum())

    @property
    def n_priced_actions(self) -> int:
        """The number of actions, without a last one that is a rejection whose cost nobody gave."""
        if self.actions[-1] == UNDECIDED and not self.prices.factors[..., -1].any():
            return len(self.actions) - 1
        return len(self.actions)

    def best_constant(self) -> ConstantAction:
        """Return the cheapest action to take on every row alike."""
        costs = self.constant_costs[: self.n_priced_actions] / self.counts.sum()
        return ConstantAction(self.actions[int(costs.argmin())], float(costs.min()))

    @cached_property
    def class_totals(self) -> Floats:
        """The weight of each true class."""
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def predicted(self) -> Integers:
        """The position of the class that each row was taken for, or -1 if it got none."""
        return Choices(self.actions, self.taken).class_positions(self.classes)

    @cached_property
    def matrix(self) -> Floats:
        """The confusion matrix [true class, predicted class] of the rows that got a class."""
        place = {action: position for position, action in enumerate(self.actions)}
        with_empty_column = np.pad(self.counts, ((0, 0), (0, 1)))
        return with_empty_column[:, [place.get(label, -1) for label in self.classes]]

    @cached_property
    def class_counts(self) -> ClassCounts:
        """The margins and the diagonal of `matrix`."""
        return ClassCounts.of(self.matrix)


def count_outcomes(truth: Labels, choices: Choices, prices: Prices) -> Outcomes:
    """Count and price the rows by their true class and their action."""
    if UNDECIDED in choices.actions and UNDECIDED not in prices.choices:
        prices = prices.with_free_rejection()
    actions = prices.choices
    place = {action: position for position, action in enumerate(actions)}
    for action in choices.actions:
        if action not in place:
            raise MinriskError(
                f"The predictions hold {quote(action)}, which the costs do not offer. "
                + suggest(action, actions)
            )
    taken = np.array([place[action] for action in choices.actions], np.int32)[choices.codes]
    shape = (truth.n_classes, len(actions))
    cells = truth.codes * len(actions) + taken
    counts = tally(cells, truth.given_weights, math.prod(shape)).reshape(shape)
    if prices.products is None:
        cell_costs = counts * prices.factors[0]
    else:
        row_costs = truth.weights * prices.paid(truth.codes, taken)
        cell_costs = tally(cells, row_costs, counts.size).reshape(shape)
    return Outcomes(
        classes=truth.classes,
        prices=prices,
        taken=taken,
        counts=counts,
        cell_costs=cell_costs,
        constant_costs=prices.on_all(truth, counts.sum(axis=1)),
    )


def new_classes(labels: Labels, choices: Choices, costs: Costs) -> list[Label]:
    """Return the predictions that are neither a true class, an action of the costs nor a reject."""
    actions = {action for _, action in costs.amounts} - {true for true, _ in costs.amounts}
    known = {*labels.classes, *actions, UNDECIDED}
    return [action for action in choices.actions if action not in known]


def with_predicted_classes(labels: Labels, choices: Choices, costs: Costs) -> Labels:
    """Return the labels with the classes added that are only predicted. Refuse misspelt ones."""
    new = new_classes(labels, choices, costs)
    if not new:
        return labels
    # Single letters are codes, whose case counts.
    words = [label for label in labels.classes if isinstance(label, str) and len(label) > 1]
    spellings = {folded(word.strip()) for word in words}
    is_misspelt = any(folded(str(label).strip()) in spellings for label in new)
    if is_misspelt or set(choices.actions).isdisjoint(labels.classes):
        raise MinriskError(
            f"The predictions hold {listed(new)}, but the truth holds {listed(labels.classes)}. "
            "Spell both alike, or give costs for these actions."
        )
    return labels.among(sorted_classes({*labels.classes, *new}))


@dataclass(frozen=True)
class Focus:
    """The class that gains and segments speak of, and the position of the action that flags it."""

    label: Label
    action: int


def focus_of(outcomes: Outcomes, truth: Labels, positive: Label | None) -> Focus | None:
    """Return the positive class, or else the rarer of two, with its action.

    If the class is not itself an action, its action is the one that is cheapest for its rows.
    """
    if positive is None and truth.n_classes > 2:
        return None
    label = truth.classes[int(outcomes.class_totals.argmin())] if positive is None else positive
    if label in outcomes.actions:
        return Focus(label, outcomes.actions.index(label))
    is_of_class = truth.codes == truth.classes.index(label)
    of_class = replace(truth, given_weights=np.where(is_of_class, truth.weights, 0.0))
    costs = outcomes.prices.on_all(of_class, of_class.totals())
    if outcomes.actions[-1] == UNDECIDED:
        costs = costs[:-1]
    return Focus(label, int(costs.argmin()))


def cost_extremes(prices: Prices) -> Floats:
    """Return a low and a high cost for one more row of each class, with shape [2, classes]."""
    return _extremes(prices.factors, prices.products)


def saving_extremes(prices: Prices, action: int) -> Floats:
    """Return a low and a high saving of any choice against `action`, with shape [2, classes]."""
    return _extremes(prices.factors[:, :, [action]] - prices.factors, prices.products)


def _extremes(factors: Floats, products: Floats | None) -> Floats:
    """Return the least and the most that a row of each class stands to cost under any action."""
    if products is None:
        table = factors[0]
        return np.array([table.min(axis=1), table.max(axis=1)])
    # Every row shows its amounts, also where its decision cost nothing. The mean weighted by size
    # is the amount of the row in which a typical unit of money lies.
    gains = _size_weighted_mean(np.maximum(products, 0))
    losses = -_size_weighted_mean(np.maximum(-products, 0))
    tables = np.einsum("sk,kca->sca", np.array([gains, losses]), factors)
    return np.array([tables.min(axis=(0, 2)), tables.max(axis=(0, 2))])


def _size_weighted_mean(amounts: Floats) -> Floats:
    """Return the mean of each column of amounts[rows, terms], with each weighted by itself."""
    columns = np.ascontiguousarray(amounts.T)  # The sums then do not depend on the memory layout.
    return ratio((columns**2).sum(axis=1), columns.sum(axis=1))
