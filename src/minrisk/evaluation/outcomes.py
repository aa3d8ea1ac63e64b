"""How a set of decisions turned out, and what they cost."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from minrisk.arrays import Array, Floats, Integers, tally
from minrisk.decisions.costs import Costs
from minrisk.decisions.prices import UNDECIDED, Prices
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.evaluation.confusion import Tally
from minrisk.tables.labels import Label, Labels, as_labels, sorted_classes
from minrisk.tables.spellings import folded


@dataclass(frozen=True, eq=False)
class Outcomes:
    """counts[classes, actions], and what each cell's rows cost in all. A rejection comes last.

    `taken` is each row's position among the actions, and `blind` each action's cost on all rows.
    """

    classes: tuple[Label, ...]
    prices: Prices
    taken: Integers
    counts: Floats
    spent: Floats
    blind: Floats

    @property
    def actions(self) -> tuple[Label, ...]:
        return self.prices.choices

    @property
    def amounts(self) -> Floats | None:
        """[classes, actions], if all rows cost the same."""
        return self.prices.factors[0] if self.prices.products is None else None

    @property
    def cost(self) -> float:
        """The mean cost of a row."""
        return float(self.spent.sum() / self.counts.sum())

    @property
    def rejects_freely(self) -> bool:
        """Whether the last action is a rejection whose cost nobody gave."""
        return self.actions[-1] == UNDECIDED and not self.prices.factors[..., -1].any()

    def best_constant(self) -> tuple[Label, float]:
        """The cheapest action to take on every row alike, and its mean cost."""
        costs = self.blind[: len(self.blind) - self.rejects_freely] / self.counts.sum()
        return self.actions[int(costs.argmin())], float(costs.min())

    @cached_property
    def totals(self) -> Floats:
        """Of each class."""
        return np.asarray(self.counts.sum(axis=1))

    @property
    def decided(self) -> Integers:
        """The position of the class that each row was taken for, or -1."""
        place = {label: position for position, label in enumerate(self.classes)}
        return np.asarray(np.array([place.get(action, -1) for action in self.actions])[self.taken])

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.by_classes)

    @cached_property
    def by_classes(self) -> Floats:
        """[classes, classes]: the counts of the actions that are classes."""
        place = {action: position for position, action in enumerate(self.actions)}
        padded = np.pad(self.counts, ((0, 0), (0, 1)))
        return padded[:, [place.get(label, -1) for label in self.classes]]


@dataclass(frozen=True, eq=False)
class Choices:
    """Row i got `actions[codes[i]]`. Unlike labels, these may mix numbers and text."""

    actions: tuple[Label, ...]
    codes: Integers

    @classmethod
    def of(cls, decided: Array) -> "Choices":
        if decided.dtype != object:
            labels = as_labels(decided)
            return cls(labels.classes, labels.codes)
        is_text = np.array([isinstance(action, str) for action in decided], bool)
        texts, others = as_labels(decided[is_text]), as_labels(decided[~is_text])
        codes = np.empty(len(decided), np.int32)
        codes[is_text], codes[~is_text] = texts.codes, others.codes + texts.n_classes
        return cls(texts.classes + others.classes, codes)


def count_outcomes(truth: Labels, choices: Choices, prices: Prices) -> Outcomes:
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
    shape, cells = (truth.n_classes, len(actions)), truth.codes * len(actions) + taken
    counts = tally(cells, truth.given_weights, math.prod(shape)).reshape(shape)
    if prices.products is None:
        spent = counts * prices.factors[0]
    else:
        paid = truth.weights * prices.paid(truth.codes, taken)
        spent = tally(cells, paid, counts.size).reshape(shape)
    return Outcomes(
        truth.classes, prices, taken, counts, spent, prices.on_all(truth, counts.sum(axis=1))
    )


def new_classes(labels: Labels, choices: Choices, costs: Costs) -> list[Label]:
    actions = {action for _, action in costs.amounts} - {true for true, _ in costs.amounts}
    known = {*labels.classes, *actions, UNDECIDED}
    return [action for action in choices.actions if action not in known]


def with_predicted_classes(labels: Labels, choices: Choices, costs: Costs) -> Labels:
    """A class may be predicted although the truth has none of it."""
    if not (new := new_classes(labels, choices, costs)):
        return labels
    # Single letters are codes, whose case counts.
    spelt = {folded(c.strip()) for c in labels.classes if isinstance(c, str) and len(c) > 1}
    misspelt = any(folded(str(label).strip()) in spelt for label in new)
    if misspelt or set(choices.actions).isdisjoint(labels.classes):
        raise MinriskError(
            f"The predictions hold {listed(new)}, but the truth holds {listed(labels.classes)}. "
            "Spell both alike, or give costs for these actions."
        )
    return labels.among(sorted_classes({*labels.classes, *new}))


@dataclass(frozen=True)
class Focus:
    """The class that gains and segments speak of, and the position of the action for it."""

    label: Label
    action: int


def focus_of(outcomes: Outcomes, truth: Labels, positive: Label | None) -> Focus | None:
    """The positive class, or the rarer of two. If it is no action, that is its rows' cheapest."""
    if positive is None and truth.n_classes > 2:
        return None
    label = truth.classes[int(outcomes.totals.argmin())] if positive is None else positive
    if label in outcomes.actions:
        return Focus(label, outcomes.actions.index(label))
    own = replace(truth, given_weights=truth.weights * (truth.codes == truth.classes.index(label)))
    costs = outcomes.prices.on_all(own, own.totals())
    return Focus(label, int(costs[: len(costs) - (outcomes.actions[-1] == UNDECIDED)].argmin()))
