"""What acting on the best rows first finds, and what it saves."""

from typing import Any

import numpy as np

from minrisk.arrays import Floats, Integers, ratio, tally
from minrisk.decisions.decide import Weighing
from minrisk.evaluation.confusion import tidy
from minrisk.evaluation.estimate import Estimate
from minrisk.evaluation.inputs import as_columns
from minrisk.evaluation.metrics import Metrics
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
    totals = np.pad([rows, *_running_totals(e, unacted - acted, steps)], ((0, 0), (1, 0)))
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
    weighing = Weighing(prices, risks, e._outcomes.taken)
    return weighing.gains(action), weighing.best_other(action)


def _running_totals(e: Metrics, values: Floats, steps: Integers) -> Floats:
    """[3, steps]: the weighted sum up to each step, and its interval.

    Amounts are skewed, so this is Hall's (1992) interval, which takes out the third moment.
    """
    weights, z = e._labelled().weights, e._intervals.z
    totals, squares, cubes = (np.cumsum(tally(steps, weights * values**k, 0)) for k in (1, 2, 3))
    mean = totals / weights.sum()
    squares, cubes = squares - mean * totals, cubes - 3 * mean * squares + 2 * mean**2 * totals
    if rows := e._grouping:
        others = np.array([rows.means_without(values * (steps <= k)) for k in range(len(totals))])
        parts = weights.sum() * (others.mean(axis=1, keepdims=True) - others)
        squares, cubes, z = (
            (parts**2).sum(axis=1),
            (parts**3).sum(axis=1),
            rows.t(rows.effective_groups()),
        )
    errors = np.sqrt(np.maximum(squares, 0))
    skew = np.clip(ratio(cubes, errors**3), -1, 1)
    skew = np.where(np.abs(skew) < 1e-6, 1e-6, skew)
    low, high = (3 / skew * (np.cbrt(1 + skew * (side * z - skew / 6)) - 1) for side in (1, -1))
    return np.array([totals, totals - errors * low, totals - errors * high])


def saving(e: Metrics) -> Estimate:
    """What the decisions save on all rows, against the best action to take on all alike."""
    truth, outcomes = e._labelled(), e._outcomes
    blind = outcomes.prices.paid(truth.codes, outcomes.actions.index(outcomes.best_constant()[0]))
    steps = np.zeros(len(blind), np.int64)
    total, low, high = _running_totals(e, blind - e._paid(), steps)[:, 0].tolist()
    return Estimate(total, "hall", None, lambda: (low, high))
