"""How near each row is to another decision, measured in probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.data.tables.labels import Label
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.rule import Cutoff, Rule


@dataclass(frozen=True, eq=False)
class Margins:
    """Each row's nearest other decision.

    Attributes:
        alternatives: [rows], that decision's position among the rule's choices.
        distances: [rows], the probability that must pass from one class to another to reach it.
            It is infinite where no probabilities would change the decision.
    """

    alternatives: Integers
    distances: Floats


def margins_of(
    posterior: Floats, classes: Sequence[Label], rule: Rule, risks: RiskTable
) -> Margins:
    """Return the margins of the decisions that the rule has taken on posterior[rows, classes].

    A margin is not an amount of money. If it were, the rows with the least at stake would seem
    nearest to another decision, however sure the model is of them.
    """
    if isinstance(rule, Cutoff) and rule.positive is not None:
        distances = _under_threshold(posterior, list(classes).index(rule.positive), rule, risks)
    elif isinstance(rule, Cutoff):
        distances = _under_rejection(posterior, rule, risks)
    elif rule is None:
        distances = _to_overtake(posterior, risks.chosen)
    else:
        distances = _under_costs(risks)
    distances[np.arange(len(distances)), risks.chosen] = np.inf
    return Margins(alternatives=distances.argmin(axis=1), distances=distances.min(axis=1))


def _to_overtake(posterior: Floats, chosen: Integers) -> Floats:
    """Return what each class must take from the chosen one to draw level, [rows, classes]."""
    of_chosen = np.take_along_axis(posterior, chosen[:, None], axis=1)
    return np.asarray((of_chosen - posterior) / 2)


def _under_threshold(posterior: Floats, positive: int, rule: Cutoff, risks: RiskTable) -> Floats:
    """Return each row's distance from each class under a threshold, [rows, classes].

    A flagged row can only drop under the threshold, and then gets the likeliest other class.
    """
    to_threshold = np.abs(posterior[:, positive] - rule.threshold)
    distances = _to_overtake(posterior, risks.chosen)
    distances[:, positive] = to_threshold
    flagged = np.flatnonzero(risks.chosen == positive)
    distances[flagged] = np.inf
    distances[flagged, risks.best_other(positive)[flagged]] = to_threshold[flagged]
    return distances


def _under_rejection(posterior: Floats, rule: Cutoff, risks: RiskTable) -> Floats:
    """Return each row's distance from each class and then from rejection, [rows, classes + 1].

    To be decided, a class must both reach the threshold and be the likeliest.
    """
    is_decided = risks.chosen < posterior.shape[1]
    to_overtake = _to_overtake(posterior, posterior.argmax(axis=1))
    to_classes = np.maximum(rule.threshold - posterior, to_overtake)
    # The likeliest class never has less than an even share, so a lower threshold rejects no row.
    can_reject = rule.threshold > 1 / posterior.shape[1]
    to_rejection = np.where(is_decided & can_reject, posterior.max(axis=1) - rule.threshold, np.inf)
    return np.column_stack([to_classes, to_rejection])


def _under_costs(risks: RiskTable) -> Floats:
    """Return each row's distance from each choice under costs, [rows, choices].

    Another choice costs d_c more than the chosen one if the class is c. Moving the probability m
    between two classes lowers its extra risk by at most m (max d - min d), so the distance is the
    extra risk over that range. This is exact for two classes, and a lower bound for more.
    """
    distances = np.empty_like(risks.risks)
    for choice in np.unique(risks.chosen):
        rows = np.flatnonzero(risks.chosen == choice)
        prices = risks.prices[rows]
        extra_costs = prices.factors - prices.factors[:, :, [choice]]
        if prices.products is not None:
            extra_costs = np.tensordot(prices.products, extra_costs, axes=1)
        lowest = extra_costs.min(axis=1)
        extra_risks = risks.risks[rows] - risks.risks[rows, choice][:, None]
        moved = ratio(extra_risks, extra_costs.max(axis=1) - lowest)
        distances[rows] = np.where(lowest < 0, moved, np.inf)
    return distances
