"""How a set of decisions turned out, and what they cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.arrays import Array, Floats, Integers, tally
from minrisk.decisions.costs import Costs
from minrisk.decisions.decide import UNDECIDED
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.evaluation.confusion import Tally
from minrisk.tables.labels import Label, Labels, as_labels, sorted_classes
from minrisk.tables.spellings import folded


@dataclass(frozen=True, eq=False)
class Outcomes:
    """counts[classes, actions] and the cost of each cell. A rejection is the last action."""

    classes: tuple[Label, ...]
    actions: tuple[Label, ...]
    counts: Floats
    amounts: Floats

    @property
    def cost(self) -> float:
        """The mean cost of a row."""
        return float((self.counts * self.amounts).sum() / self.counts.sum())

    def best_constant(self) -> tuple[Label, float]:
        """The cheapest action to take on every row alike, and its mean cost."""
        costs = self.counts.sum(axis=1) @ self.amounts / self.counts.sum()
        if self.actions[-1] == UNDECIDED and not self.amounts[:, -1].any():
            costs = costs[:-1]  # a rejection whose cost nobody gave
        return self.actions[int(costs.argmin())], float(costs.min())

    @cached_property
    def totals(self) -> Floats:
        """Of each class."""
        return np.asarray(self.counts.sum(axis=1))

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


def count_outcomes(truth: Labels, choices: Choices, costs: Costs) -> Outcomes:
    actions, amounts = costs.matrix(truth.classes)
    if costs.reject is not None or (UNDECIDED in choices.actions and UNDECIDED not in actions):
        actions = (*actions, UNDECIDED)
        amounts = np.pad(amounts, ((0, 0), (0, 1)), constant_values=costs.reject or 0.0)
    place = {action: position for position, action in enumerate(actions)}
    for action in choices.actions:
        if action not in place:
            raise MinriskError(
                f"The predictions hold {quote(action)}, which the costs do not offer. "
                + suggest(action, actions)
            )
    shape = truth.n_classes, len(choices.actions)
    cells = truth.codes * shape[1] + choices.codes
    counts = np.zeros(amounts.shape)
    by_choice = tally(cells, truth.given_weights, shape[0] * shape[1]).reshape(shape)
    counts[:, [place[action] for action in choices.actions]] = by_choice
    return Outcomes(truth.classes, actions, counts, amounts)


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
