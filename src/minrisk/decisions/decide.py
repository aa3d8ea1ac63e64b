"""The action with the least expected cost."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.decisions.amounts import Amount
from minrisk.decisions.axes import in_order
from minrisk.decisions.costs import Costs, as_costs, row_amounts
from minrisk.decisions.prices import UNDECIDED, Prices
from minrisk.errors import MinriskError, listed
from minrisk.reading.amounts import amounts_in
from minrisk.tables.labels import Label, label_array

_LEAST_PROBABILITY = 1e-300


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


@dataclass(frozen=True, eq=False)
class Weighing:
    """The expected cost of each of the prices' choices, [rows, choices], and the one taken."""

    prices: Prices
    risks: Floats
    chosen: Integers

    @classmethod
    def of(
        cls, posterior: Floats, classes: Sequence[Any], costs: Costs, amounts: Mapping[str, Floats]
    ) -> "Weighing":
        prices = Prices.of(costs, classes, amounts)
        chosen = (risks := prices.risks(posterior)).argmin(axis=1)
        if not costs.amounts and costs.actions is None:
            # Rounding in the sums must not turn the most probable class into the second.
            chosen = np.where(chosen < len(classes), posterior.argmax(axis=1), chosen)
        return cls(prices, risks, chosen)

    def __getitem__(self, rows: Integers) -> "Weighing":
        return Weighing(self.prices[rows], self.risks[rows], self.chosen[rows])

    def decision(self, can_reject: bool) -> Decision:
        choices, count = self.prices.choices, len(self.prices.choices) - can_reject
        action, risk = label_array(choices)[self.chosen], self._risks_of(self.chosen)
        return Decision(action, self.chosen == count, risk, choices[:count], self.risks[:, :count])

    def best_other(self, taken: Integers | int) -> Integers:
        is_taken = np.arange(self.risks.shape[1]) == np.reshape(taken, (-1, 1))
        return np.asarray(np.where(is_taken, np.inf, self.risks).argmin(axis=1))

    def gains(self, taken: int) -> Floats:
        """The expected cost of the best other choice, less that of this one."""
        return self._risks_of(self.best_other(taken)) - self.risks[:, taken]

    def sides(self, posterior: Floats, taken: Integers) -> tuple[Integers, Integers]:
        """The classes that speak most for each row's choice, and for the best other action."""
        actions = len(self.prices.choices) - (self.prices.choices[-1] == UNDECIDED)
        other = replace(self, risks=self.risks[:, :actions]).best_other(taken)
        classes = range(posterior.shape[1])
        saved = np.column_stack(
            [self.prices.paid(c, other) - self.prices.paid(c, taken) for c in classes]
        )
        is_open = (saved > 0).any(axis=1, keepdims=True) & (saved < 0).any(axis=1, keepdims=True)
        pull = np.where(is_open, saved * np.maximum(posterior, _LEAST_PROBABILITY), saved)
        first = pull.argmax(axis=1)
        return first, np.where(np.array(classes) == first[:, None], np.inf, pull).argmin(axis=1)

    def _risks_of(self, choices: Integers) -> Floats:
        return np.asarray(self.risks[np.arange(len(choices)), choices])


def decide(
    proba: Any,
    classes: Sequence[Any] | Array,
    costs: Costs | Mapping[tuple[Any, Any], Amount] | None = None,
    *,
    data: Any = None,
) -> Decision:
    """Choose for each row the action a with the least risk(a) = sum_c p(c) cost(c, a).

    Args:
        proba: [rows, classes] probabilities. Each row sums to 1.
        classes: The class of each column of `proba`. A frame whose columns are named for the
            classes is read by those names.
        costs: Without them every error costs 1, so the most probable class is chosen.
        data: The same rows as a frame or a mapping of columns, for costs that name columns.

    A tie goes to the earlier action, and a row is rejected only if that is strictly cheaper.

    >>> decision = decide([[0.2, 0.8], [0.1, 0.9]], ["bad", "good"], Costs({("bad", "good"): 5}))
    >>> decision.action.tolist(), decision.risk.tolist()
    (['bad', 'good'], [0.8, 0.5])
    >>> costs = Costs({("bad", "good"): "0.6*amount", ("good", "bad"): 100})
    >>> loans = {"amount": [500, 50_000]}
    >>> decide([[0.1, 0.9], [0.1, 0.9]], ["bad", "good"], costs, data=loans).action.tolist()
    ['good', 'bad']
    """
    costs, posterior = as_costs(costs), as_posterior(proba, list(classes))
    amounts = given_amounts(data, costs, len(posterior))
    return Weighing.of(posterior, list(classes), costs, amounts).decision(costs.reject is not None)


def given_amounts(data: Any, costs: Costs, n_rows: int) -> dict[str, Floats]:
    if data is not None and not row_amounts(costs):
        raise MinriskError("No cost names a column, so data would not be used. Leave it out.")
    return amounts_in(data, row_amounts(costs), n_rows)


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
