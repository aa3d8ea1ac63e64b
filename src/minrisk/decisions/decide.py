"""Choose the action with the least expected cost, which is the Bayes decision."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Array, ColumnLike, Flags, Floats, Integers, TableLike, ratio
from minrisk.base.errors import MinriskError, listed
from minrisk.data.reading.amounts import amounts_in
from minrisk.data.tables.labels import Label, label_array
from minrisk.decisions.costs import (
    UNDECIDED,
    CostMapping,
    Costs,
    as_costs,
    reorder_by_labels,
    row_amounts,
)
from minrisk.decisions.prices import Prices

# A probability that rounded to 0 counts as this much, so that its cost still has a sign.
_LEAST_PROBABILITY = 1e-300
# A row's probabilities may miss a sum of 1 by this much, as they do when a file rounds them.
_SUM_TOLERANCE = 1e-3
# The repr of a decision counts this many of its most common actions.
_SHOWN_ACTIONS = 8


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
        common = Counter(self.action.tolist()).most_common(_SHOWN_ACTIONS)
        counts = ", ".join(f"{count:,} {action}" for action, count in common)
        return f"<Decision on {len(self.action):,} rows: {counts}>"


@dataclass(frozen=True, eq=False)
class RiskTable:
    """The expected cost of every choice on every row, and the choice that is taken.

    Attributes:
        prices: The choices, and what they cost.
        risks: [rows, choices], the expected costs.
        chosen: [rows], the position of each row's choice.
    """

    prices: Prices
    risks: Floats
    chosen: Integers

    @classmethod
    def of(
        cls,
        posterior: Floats,
        classes: Sequence[Label],
        costs: Costs,
        amounts: Mapping[str, Floats],
    ) -> "RiskTable":
        """Take the cheapest choice. `amounts` has the values of the columns that the costs name."""
        prices = Prices.of(costs, classes, amounts)
        risks = prices.risks(posterior)
        chosen = risks.argmin(axis=1)
        if not costs.amounts and costs.actions is None:
            # Rounding in the sums must not turn the most probable class into the second.
            chosen = np.where(chosen < len(classes), posterior.argmax(axis=1), chosen)
        return cls(prices, risks, chosen)

    def __getitem__(self, rows: Integers) -> "RiskTable":
        return RiskTable(self.prices[rows], self.risks[rows], self.chosen[rows])

    def decision(self, can_reject: bool) -> Decision:
        """Return the result for users. With `can_reject`, the last choice is rejection."""
        choices = self.prices.choices
        actions = choices[:-1] if can_reject else choices
        return Decision(
            action=label_array(choices)[self.chosen],
            rejected=self.chosen == len(actions),
            risk=self._risks_of(self.chosen),
            actions=actions,
            risks=self.risks[:, : len(actions)],
        )

    def best_other(self, taken: Integers | int) -> Integers:
        """Return each row's cheapest choice apart from the one taken, [rows]."""
        is_taken = np.arange(self.risks.shape[1]) == np.reshape(taken, (-1, 1))
        return np.asarray(np.where(is_taken, np.inf, self.risks).argmin(axis=1))

    def gains(self, taken: int) -> Floats:
        """Return the expected saving of this choice over the best other one, [rows]."""
        return self._risks_of(self.best_other(taken)) - self.risks[:, taken]

    def sides(self, posterior: Floats, taken: Integers) -> tuple[Integers, Integers]:
        """Return the class that speaks most for each row's choice, and the one most against it.

        The choice is compared with the best other action. Both results are positions, [rows].
        """
        actions = list(self.prices.choices)
        if actions[-1] == UNDECIDED:
            actions.pop()
        rival = replace(self, risks=self.risks[:, : len(actions)]).best_other(taken)
        classes = range(posterior.shape[1])
        savings = np.column_stack(
            [self.prices.paid(label, rival) - self.prices.paid(label, taken) for label in classes]
        )
        # Where one of the two is no worse for any class, the probabilities play no part.
        can_save = (savings > 0).any(axis=1, keepdims=True)
        can_lose = (savings < 0).any(axis=1, keepdims=True)
        expected = savings * np.maximum(posterior, _LEAST_PROBABILITY)
        support = np.where(can_save & can_lose, expected, savings)
        most_for = support.argmax(axis=1)
        is_most_for = np.array(classes) == most_for[:, None]
        most_against = np.where(is_most_for, np.inf, support).argmin(axis=1)
        return most_for, most_against

    def _risks_of(self, choices: Integers) -> Floats:
        return np.asarray(self.risks[np.arange(len(choices)), choices])


def decide(
    proba: TableLike,
    classes: Sequence[Label] | Array,
    costs: Costs | CostMapping | None = None,
    *,
    data: TableLike | Mapping[str, ColumnLike] | None = None,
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
    costs = as_costs(costs)
    classes = list(classes)
    posterior = as_posterior(proba, classes)
    amounts = given_amounts(data, costs, len(posterior))
    table = RiskTable.of(posterior, classes, costs, amounts)
    return table.decision(can_reject=costs.reject is not None)


def given_amounts(data: object, costs: Costs, n_rows: int) -> dict[str, Floats]:
    """Return the values [rows] of each column that the costs name, from the user's data."""
    if data is not None and not row_amounts(costs):
        raise MinriskError("No cost names a column, so data would not be used. Leave it out.")
    return amounts_in(data, row_amounts(costs), n_rows)


def as_posterior(proba: TableLike, classes: Sequence[Label]) -> Floats:
    """Return a user's probabilities, checked and in the order of the classes: [rows, classes]."""
    try:
        given = np.asarray(proba, np.float64)
    except (TypeError, ValueError):
        raise MinriskError("The probabilities are not a table of numbers. Give one.") from None
    posterior = np.atleast_2d(given)
    if len(set(classes)) < len(classes):
        raise MinriskError(f"The classes {listed(classes)} repeat one. Name each class once.")
    if posterior.ndim != 2 or posterior.shape[1] != len(classes) or not len(classes):
        raise MinriskError(
            f"The probabilities have the shape {given.shape}, and the classes are "
            f"{listed(classes)}. Give one column for each class, as predict_proba does."
        )
    posterior = reorder_by_labels(posterior, getattr(proba, "columns", None), classes, axis=1)
    sums_to_one = np.abs(posterior @ np.ones(len(classes)) - 1) <= _SUM_TOLERANCE
    is_negative = posterior < 0
    if not sums_to_one.all() or is_negative.any():
        row = np.flatnonzero(~sums_to_one | is_negative.any(axis=1))[0]
        raise MinriskError(
            f"Row {row + 1:,}, counting from 1, holds {listed(posterior[row])}. Give "
            "probabilities, which are not negative and sum to 1."
        )
    return posterior


def shift_priors(posterior: Floats, trained: Floats, live: Floats) -> Floats:
    """Return the posterior [rows, classes] under the priors `live` in place of `trained`.

    By Bayes' rule, p'(c) is proportional to p(c) live_c / trained_c.
    """
    odds = posterior * ratio(live, trained)
    return ratio(odds, odds.sum(axis=1, keepdims=True), otherwise=live)
