"""What acting on the best rows first finds, and what it saves."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, tally
from minrisk.data.tables.labels import Label
from minrisk.decisions.decide import RiskTable
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.inputs.score_columns import as_columns
from minrisk.evaluation.intervals.estimate import Estimate, with_known_bounds
from minrisk.evaluation.metrics.confusion import int_if_whole
from minrisk.evaluation.metrics.outcomes import saving_extremes
from minrisk.evaluation.metrics.ranking import Curve, with_none_flagged

# The curve of the money saved has about this many steps, each of 2% of the rows.
_STEPS = 50


@dataclass(frozen=True)
class Decile:
    """A tenth of the rows, where `decile` 1 has the highest scores.

    Attributes:
        rows: The rows from the top down to this tenth's end.
        found: The positives among those rows.
        gain: Their share of all positives.
        lift: How many times more that is than as many random rows would hold.
        rate: The share of positives in this tenth alone.
    """

    decile: int
    rows: float
    found: float
    gain: float
    lift: float
    rate: float


@dataclass(frozen=True)
class SavingsPoint:
    """The money that is saved by acting on a number of the best rows, against acting on none."""

    rows: float
    saved: Estimate


@dataclass(frozen=True)
class SavingsCurve:
    """The money saved by taking `action` on ever more rows, first on those that gain most.

    Attributes:
        points: The points from acting on no row to acting on all.
        expected_best: The point with just the rows that are expected to gain, if that is known.
    """

    action: Label
    points: list[SavingsPoint]
    expected_best: int | None
    cost_on_none: float
    cost_on_all: float


def deciles(curve: Curve) -> list[Decile]:
    """Return the gains table of a ranking. Tied rows are shared out evenly among the tenths."""
    curve = with_none_flagged(curve)
    n_rows = float(curve.flagged[-1])
    n_positives = float(curve.tp[-1])
    table = []
    found_before = 0.0
    for decile in range(1, 11):
        share = decile / 10
        found = float(np.interp(share * n_rows, curve.flagged, curve.tp))
        gain = found / n_positives
        rate = (found - found_before) / (n_rows / 10)
        table.append(
            Decile(
                decile, rows=share * n_rows, found=found, gain=gain, lift=gain / share, rate=rate
            )
        )
        found_before = found
    return table


def saving(evaluation: Evaluation) -> Estimate:
    """Return what the decisions save on all rows, against the best action to take on all alike."""
    outcomes = evaluation.outcomes
    codes = evaluation.truth.codes
    constant = outcomes.actions.index(outcomes.best_constant().action)
    saved = outcomes.prices.paid(codes, constant) - outcomes.prices.paid(codes, outcomes.taken)
    one_step = np.zeros(len(saved), np.int64)
    extremes = saving_extremes(outcomes.prices, constant)
    return _running_totals(evaluation, saved, one_step, extremes)[0]


def savings_curve(evaluation: Evaluation) -> SavingsCurve | None:
    """Return the money saved by acting on the rows that are expected to gain most.

    A row that is not acted on gets the best other action. The result is None without costs, and
    where the scores cannot tell which action that is.
    """
    if evaluation.focus is None or not evaluation.has_costs:
        return None
    action = evaluation.focus.action
    ranked = _priorities(evaluation, evaluation.focus.label, action)
    if ranked is None:
        return None
    priorities, other_actions = ranked
    truth = evaluation.truth
    prices = evaluation.outcomes.prices
    cost_if_not = prices.paid(truth.codes, other_actions)
    cost_if_acted = prices.paid(truth.codes, action)

    # A step ends only where the priority changes, so the order of tied rows cannot flatter.
    distinct, places = np.unique(-priorities, return_inverse=True)
    weight_before = np.append(0, np.cumsum(tally(places, truth.weights, len(distinct))))
    even_shares = np.arange(_STEPS) / _STEPS - 1e-12
    starts = np.searchsorted(weight_before, even_shares * weight_before[-1])
    first_without_gain = np.count_nonzero(distinct < 0) if evaluation.has_probabilities else 0
    starts = np.setdiff1d(np.append(starts, first_without_gain), len(distinct))
    steps = np.searchsorted(starts, places, "right") - 1

    n_rows = np.cumsum(np.bincount(steps, truth.weights)).tolist()
    extremes = -saving_extremes(prices, action)
    totals = _running_totals(evaluation, cost_if_not - cost_if_acted, steps, extremes)
    points = [SavingsPoint(0, with_known_bounds(0.0, 0.0, 0.0))]
    points += [SavingsPoint(int_if_whole(round(n, 6)), saved) for n, saved in zip(n_rows, totals)]
    expected_best = None
    if evaluation.has_probabilities:
        expected_best = int(np.searchsorted(starts, first_without_gain))
    return SavingsCurve(
        action=prices.choices[action],
        points=points,
        expected_best=expected_best,
        cost_on_none=float(truth.weights @ cost_if_not),
        cost_on_all=float(truth.weights @ cost_if_acted),
    )


def _priorities(
    evaluation: Evaluation, label: Label, action: int
) -> tuple[Floats, Integers] | None:
    """Return what the rows are ranked by, and each one's best other action.

    Probabilities rank by the expected gain from the action, and other scores by themselves.
    """
    outcomes = evaluation.outcomes
    scores = evaluation.scores
    n_actions = outcomes.n_priced_actions
    if scores is None or n_actions < 2:
        return None
    if evaluation.has_probabilities:
        probabilities = as_columns(scores, evaluation.classes.index(label))
        risks = outcomes.prices.risks(probabilities)[:, :n_actions]
        risk_table = RiskTable(outcomes.prices, risks, outcomes.taken)
        return risk_table.gains(action), risk_table.best_other(action)
    if n_actions > 2:
        return None
    return evaluation.in_focus.scored_rows.scores, np.full(len(scores), 1 - action)


def _running_totals(
    evaluation: Evaluation, values: Floats, steps: Integers, extremes: Floats
) -> list[Estimate]:
    """Return the weighted sum of values[rows] up to each step."""
    totals = np.cumsum(tally(steps, evaluation.truth.weights * values, 0))
    below, above = evaluation.design.running_margins(values, steps, extremes)
    return [
        with_known_bounds(float(total), low, high, "gamma")
        for total, low, high in zip(totals, totals - below, totals + above)
    ]
