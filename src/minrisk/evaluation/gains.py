"""What acting on the best rows first finds, and what it saves."""

from typing import Any

import numpy as np

from minrisk.arrays import Floats, Integers, tally
from minrisk.decisions.decide import RiskTable
from minrisk.evaluation.confusion import tidy
from minrisk.evaluation.estimate import Estimate, value_range
from minrisk.evaluation.inputs import as_columns
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.moments import Moments
from minrisk.evaluation.stakes import saving_extremes
from minrisk.evaluation.tuning import with_none_flagged

_STEPS = 50


def deciles(e: Metrics) -> list[dict[str, Any]]:
    """Tenths of the rows, from the highest scores down. Tied rows are shared out evenly.

    `gain` and `lift` are of all rows down to the tenth's end, and `rate` of its own.
    """
    curve = with_none_flagged(e.curve)
    rows, total = curve.tp + curve.fp, curve.tp[-1]
    shares = np.arange(1, 11) / 10
    found = np.interp(shares * rows[-1], rows, curve.tp)
    columns = {
        "decile": np.arange(1, 11),
        "rows": shares * rows[-1],
        "found": found,
        "gain": found / total,
        "lift": found / total / shares,
        "rate": np.diff(found, prepend=0) / (rows[-1] / 10),
    }
    return [dict(zip(columns, row)) for row in zip(*(each.tolist() for each in columns.values()))]


def savings(e: Metrics) -> dict[str, Any] | None:
    """The money saved by acting on the rows that are expected to gain most, against on none.

    A row that is not acted on gets the best other action. None where the scores cannot tell which.
    """
    if not e._focus or not e._has_costs or not (ranked := _merits(e, e._focus.action)):
        return None
    (merits, others), truth, prices = ranked, e._labelled(), e._outcomes.prices
    unacted, acted = (prices.paid(truth.codes, choice) for choice in (others, e._focus.action))
    # A step ends only where the merit changes, so the order of tied rows cannot flatter.
    distinct, places = np.unique(-merits, return_inverse=True)
    before = np.append(0, np.cumsum(tally(places, truth.weights, len(distinct))))
    starts = np.searchsorted(before, (np.arange(_STEPS) / _STEPS - 1e-12) * before[-1])
    worthwhile = np.count_nonzero(distinct < 0) * e._are_probabilities
    starts = np.setdiff1d(np.append(starts, worthwhile), len(distinct))
    steps = np.searchsorted(starts, places, "right") - 1
    rows = np.cumsum(np.bincount(steps, truth.weights))
    extremes = -saving_extremes(prices, e._focus.action)
    running = _running_totals(e, unacted - acted, steps, extremes)
    totals = np.pad([rows, *running], ((0, 0), (1, 0)))
    points = [
        {"rows": tidy(round(n, 6)), "saved": dict(zip(("value", "low", "high"), saved))}
        for n, *saved in totals.T.tolist()
    ]
    return {
        "action": prices.choices[e._focus.action],
        "points": points,
        "expected_best": int(np.searchsorted(starts, worthwhile)) if e._are_probabilities else None,
        "cost_on_none": float(truth.weights @ unacted),
        "cost_on_all": float(truth.weights @ acted),
    }


def _merits(e: Metrics, action: int) -> tuple[Floats, Integers] | None:
    """By what the rows are ranked, and each one's best other action."""
    prices, own = e._outcomes.prices, e._in_focus
    offered = len(prices.choices) - e._outcomes.rejects_freely
    if e._scores is None or offered < 2:
        return None
    if not e._are_probabilities:
        return (own._own_scores()[0], np.full(len(e._scores), 1 - action)) if offered == 2 else None
    risks = prices.risks(as_columns(e._scores, own._position))[:, :offered]
    risk_table = RiskTable(prices, risks, e._outcomes.taken)
    return risk_table.gains(action), risk_table.best_other(action)


def _running_totals(e: Metrics, values: Floats, steps: Integers, extremes: Floats) -> Floats:
    """Return the weighted sum up to each step and its interval, with shape [3, steps]."""
    weights = e._labelled().weights
    totals = np.cumsum(tally(steps, weights * values, 0))
    if rows := e._grouping:
        so_far = (np.where(steps <= step, values, 0.0) for step in range(len(totals)))
        margins = [rows.moments(each, extremes).margins(rows.t) for each in so_far]
        below, above = np.transpose(margins)
    else:
        below, above = _running_moments(values, weights, steps, extremes).margins(e._intervals.z)
    return np.array([totals, totals - below, totals + above])


def _running_moments(values: Floats, weights: Floats, steps: Integers, extremes: Floats) -> Moments:
    """Describe the sum of independent rows up to each step. Later rows count as 0."""
    totals, squares, cubes = (np.cumsum(tally(steps, weights * values**k, 0)) for k in (1, 2, 3))
    mean = totals / weights.sum()
    least, most = value_range(values, extremes)
    return Moments(
        squares=squares - mean * totals,
        cubes=cubes - 3 * mean * squares + 2 * mean**2 * totals,
        unseen_below=mean - least,
        unseen_above=most - mean,
    )


def saving(e: Metrics) -> Estimate:
    """What the decisions save on all rows, against the best action to take on all alike."""
    outcomes = e._outcomes
    action = outcomes.actions.index(outcomes.best_constant()[0])
    saved = outcomes.prices.paid(e._labelled().codes, action) - e._paid()
    steps = np.zeros(len(saved), np.int64)
    extremes = saving_extremes(outcomes.prices, action)
    total, low, high = _running_totals(e, saved, steps, extremes)[:, 0].tolist()
    return Estimate(total, "gamma", None, lambda: (low, high))
