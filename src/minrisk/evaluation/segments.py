"""The figures by which segments are compared, and those in which one clearly differs."""

import math
from typing import Any

import numpy as np

from minrisk.arrays import Array, Flags, Floats, ratio
from minrisk.evaluation.estimate import Estimate
from minrisk.evaluation.metrics import Metrics


def flagged(e: Metrics) -> Estimate | None:
    """The share of rows that get the action in focus."""
    return e._share_of(e._outcomes.taken == e._focus.action) if e._focus else None


def calibration(e: Metrics) -> dict[str, Any] | None:
    """The mean probability of the class in focus, or of each row's likeliest, and its share."""
    if not (pair := _stated(e)):
        return None
    stated = float(np.average(pair[0], weights=e._labelled().weights))
    return {"predicted": stated, "observed": e._share_of(pair[1]).to_dict()}


def _stated(e: Metrics) -> tuple[Floats, Flags] | None:
    if e._scores is None or not e._are_probabilities:
        return None
    if e._focus:
        return e._in_focus._own_scores()[:2]
    return e._scores.max(axis=1), e._scores.argmax(axis=1) == e._labelled().codes


def differences(e: Metrics) -> list[list[dict[str, Any]]]:
    """For each segment, the figures that differ from the other rows', with both values.

    Where the segments are alike, any is named in at most 1 - confidence of all tables.
    """
    assert e._segmenting is not None
    measures, codes, count = _measures(e), e._segmenting.codes, len(e._segmenting.levels)
    bar = math.log(len(measures) * count / e._intervals.tail)
    found: list[list[dict[str, Any]]] = [[] for _ in range(count)]
    for name, (values, counted) in measures.items():
        # The clearest is set aside in turn, or it would make all the others look different too.
        for _ in range(count - 1):
            contrasts = [_contrast(e, values, counted, codes == k) for k in range(count)]
            if name == "calibration":  # only one that is further off than the others is at fault
                contrasts = [c if abs(c[2]) > abs(c[3]) else (0, 0, 0, 0) for c in contrasts]
            segment = max(range(count), key=lambda k: contrasts[k][:2])
            surprise, _, value, others = contrasts[segment]
            if surprise <= bar:
                break
            found[segment].append({"figure": name, "value": value, "others": others})
            counted = counted & (codes != segment)
    return found


def _measures(e: Metrics) -> dict[str, tuple[Array, Flags]]:
    """Each figure as the mean of some values, over the rows that count."""
    truth, outcomes = e._labelled(), e._outcomes
    every, decided = np.ones(len(truth.codes), bool), outcomes.decided
    measures: dict[str, tuple[Array, Flags]] = {"accuracy": (decided == truth.codes, decided >= 0)}
    if e._focus:
        acted, own = outcomes.taken == e._focus.action, truth.codes == e._in_focus._position
        measures |= {
            "flagged": (acted, every),
            "found": (acted, own),
            "false_alarms": (acted, ~own),
            "precision": (own, acted),
        }
    if pair := _stated(e):
        measures["calibration"] = pair[1] - pair[0], every
    return measures


def _contrast(
    e: Metrics, values: Array, counted: Flags, inside: Flags
) -> tuple[float, float, float, float]:
    """-log of the chance of such a gap; minus the segment's size; its mean, and the others'.

    The chance is by Bernstein's bound, which unlike the normal one holds for rare events too.
    """
    weights = e._labelled().weights * counted
    own, rest = float(weights @ inside), float(weights @ ~inside)
    if not own or not rest:
        return 0.0, 0.0, 0.0, 0.0
    centred = values - weights @ values / (own + rest)
    side = inside - own / (own + rest)
    parts, unit = centred * side, 1.0
    # If all rows vary alike, or as these do, whichever leaves more doubt.
    alike = (weights @ centred**2) * (weights @ side**2) / (own + rest)
    variance = max(float(alike), float(weights @ parts**2))
    if (rows := e._grouping) and variance:
        sums = np.bincount(rows.members, weights * parts)
        unit = max(float(sums @ sums) / variance, 1.0)
    excess, step = abs(weights @ parts), np.abs(centred[counted]).max() * np.abs(side).max()
    surprise = float(ratio(excess**2, 2 * unit * (variance + step * excess / 3)))
    value, others = (
        float(weights * each @ values / (weights @ each)) for each in (inside, ~inside)
    )
    return round(surprise, 6), -own, value, others  # of two, the smaller is the one that differs
