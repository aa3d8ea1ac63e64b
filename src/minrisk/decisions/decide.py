"""The action with the least expected cost."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Array, Flags, Floats, ratio
from minrisk.decisions.axes import in_order
from minrisk.decisions.costs import Costs, as_costs
from minrisk.errors import MinriskError, listed
from minrisk.tables.labels import Label, label_array

UNDECIDED = "undecided"


@dataclass(frozen=True, eq=False)
class Decision:
    """What to do with each row.

    Attributes:
        action: [rows], the action to take, or "undecided" where the row is rejected.
        rejected: [rows], true where handing the row to a person is cheapest.
        risk: [rows], the expected cost of that choice.
        actions: The actions that there were to choose from.
        risks: [rows, actions], the expected cost of each of them.
    """

    action: Array
    rejected: Flags
    risk: Floats
    actions: tuple[Label, ...]
    risks: Floats

    def __repr__(self) -> str:
        common = Counter(self.action.tolist()).most_common(8)
        counts = ", ".join(f"{count:,} {action}" for action, count in common)
        return f"<Decision on {len(self.action):,} rows: {counts}>"


def decide(
    proba: Any,
    classes: Sequence[Any] | Array,
    costs: Costs | Mapping[tuple[Any, Any], float] | None = None,
) -> Decision:
    """Choose for each row the action a with the least risk(a) = sum_c p(c) cost(c, a).

    Args:
        proba: [rows, classes] probabilities. Each row sums to 1.
        classes: The class of each column of `proba`. A frame whose columns are named for the
            classes is read by those names.
        costs: Without them every error costs 1, so the most probable class is chosen.

    A tie goes to the earlier action, and a row is rejected only if that is strictly cheaper.

    >>> decision = decide([[0.2, 0.8], [0.1, 0.9]], ["bad", "good"], Costs({("bad", "good"): 5}))
    >>> decision.action.tolist(), decision.risk.tolist()
    (['bad', 'good'], [0.8, 0.5])
    """
    costs = as_costs(costs)
    posterior = as_posterior(proba, list(classes))
    actions, matrix = costs.matrix(list(classes))
    risks = posterior @ matrix
    # Rounding in the sums must not turn the most probable class into the second.
    plain_errors = not costs.amounts and costs.actions is None
    best = posterior.argmax(axis=1) if plain_errors else risks.argmin(axis=1)
    risk = risks[np.arange(len(best)), best]
    if costs.reject is None:
        return Decision(label_array(actions)[best], np.zeros(len(best), bool), risk, actions, risks)
    if UNDECIDED in actions:
        raise MinriskError(
            f"{UNDECIDED!r} marks rejected rows, but is also a class or an action. Rename that one."
        )
    rejected = costs.reject < risk
    action = label_array((*actions, UNDECIDED))[np.where(rejected, len(actions), best)]
    return Decision(action, rejected, np.minimum(risk, costs.reject), actions, risks)


def as_posterior(proba: Any, classes: list[Any]) -> Floats:
    try:
        posterior = np.atleast_2d(np.asarray(proba, np.float64))
    except (TypeError, ValueError):
        raise MinriskError("The probabilities are not a table of numbers. Give one.") from None
    if len(set(classes)) < len(classes):
        raise MinriskError(f"The classes {listed(classes)} repeat one. Name each class once.")
    if posterior.ndim != 2 or posterior.shape[1] != len(classes) or not len(classes):
        raise MinriskError(
            f"The probabilities have the shape {np.shape(proba)}, and the classes are "
            f"{listed(classes)}. Give one column for each class, as predict_proba does."
        )
    posterior = in_order(posterior, getattr(proba, "columns", None), classes, axis=1)
    sound = np.abs(posterior @ np.ones(posterior.shape[1]) - 1) <= 1e-3
    if not sound.all() or (posterior < 0).any():
        row = np.flatnonzero(~sound | (posterior < 0).any(axis=1))[0]
        raise MinriskError(
            f"Row {row + 1:,}, counting from 1, holds {listed(posterior[row])}. Give "
            "probabilities, which are not negative and sum to 1."
        )
    return posterior


def shift_priors(posterior: Floats, trained: Floats, live: Floats) -> Floats:
    """The posterior under another class mix: p'(c) is proportional to p(c) live_c / trained_c."""
    odds = posterior * ratio(live, trained)
    return ratio(odds, odds.sum(axis=1, keepdims=True), otherwise=live)
