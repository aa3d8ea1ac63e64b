"""How a set of decisions turned out, and what they cost."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.decisions.costs import Costs
from minrisk.decisions.decide import UNDECIDED, Decision
from minrisk.tables.labels import Label, Labels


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
        return self.actions[int(costs.argmin())], float(costs.min())

    def precision_recall_f1(self, label: Label) -> tuple[float, float, float]:
        """NaN where a figure is undefined. A rejected row of the class counts as not found."""
        if label not in self.actions:
            return np.nan, np.nan, np.nan
        row, column = self.classes.index(label), self.actions.index(label)
        chosen, actual = self.counts[:, column].sum(), self.counts[row].sum()
        bases = np.array([chosen, actual, (chosen + actual) / 2])
        precision, recall, f1 = ratio(self.counts[row, column], bases, otherwise=np.nan).tolist()
        return precision, recall, f1


def count_outcomes(truth: Labels, decision: Decision, costs: Costs) -> Outcomes:
    actions, amounts = costs.matrix(truth.classes)
    if costs.reject is not None:
        actions = (*actions, UNDECIDED)
        amounts = np.pad(amounts, ((0, 0), (0, 1)), constant_values=costs.reject)
    weights = truth.weights
    counts = [
        np.bincount(truth.codes, weights * (decision.action == action), truth.n_classes)
        for action in actions
    ]
    return Outcomes(truth.classes, actions, np.stack(counts, axis=1), amounts)
