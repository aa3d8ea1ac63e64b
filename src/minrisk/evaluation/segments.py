"""The figures by which segments are compared, and those in which one clearly differs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Array, Flags, Floats, ratio
from minrisk.evaluation.estimate import Estimate
from minrisk.evaluation.metrics import Metrics


@dataclass(frozen=True)
class _Contrast:
    """A segment's mean beside the other rows'. `surprise` is -log of the chance of such a gap."""

    surprise: float
    size: float
    value: float
    others: float

    @property
    def is_higher(self) -> bool:
        return self.value > self.others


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
    """For each segment, the figures that differ from all the other rows', with both values.

    Where the segments are alike, any is named in at most 1 - confidence of all tables.
    """
    assert e._segmenting is not None
    measures, codes, count = _measures(e), e._segmenting.codes, len(e._segmenting.levels)
    bar = math.log(len(measures) * count / e._intervals.tail)
    found: list[list[dict[str, Any]]] = [[] for _ in range(count)]
    for name, (values, counted) in measures.items():
        overall = [_contrast(e, values, counted, codes == k) for k in range(count)]
        candidates = [k for k in range(count) if _is_clear(name, overall[k], bar)]
        # One odd segment makes all the others differ from their rest too. So a further one is
        # named only if it still differs, the same way, once those named are set aside.
        contrasts = dict(enumerate(overall))
        while candidates:
            segment = max(candidates, key=lambda k: (contrasts[k].surprise, -contrasts[k].size))
            own = overall[segment]
            found[segment].append({"figure": name, "value": own.value, "others": own.others})
            candidates.remove(segment)
            counted = counted & (codes != segment)
            contrasts = {k: _contrast(e, values, counted, codes == k) for k in candidates}
            candidates = [
                k
                for k in candidates
                if _is_clear(name, contrasts[k], bar)
                and contrasts[k].is_higher == overall[k].is_higher
            ]
    return found


def _is_clear(name: str, contrast: _Contrast, bar: float) -> bool:
    """In calibration, only a segment that is further off than the others is at fault."""
    if name == "calibration" and abs(contrast.value) <= abs(contrast.others):
        return False
    return contrast.surprise > bar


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


def _contrast(e: Metrics, values: Array, counted: Flags, inside: Flags) -> _Contrast:
    """The chance is by Bernstein's bound, which unlike the normal one holds for rare events too."""
    weights = e._labelled().weights
    if e._grouping and e._grouping.survey:  # the scale of a survey's weights means nothing
        weights = weights / weights.mean()
    weights = weights * counted
    own, rest = float(weights @ inside), float(weights @ ~inside)
    if not own or not rest:
        return _Contrast(0.0, 0.0, 0.0, 0.0)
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
    # Rounded, so that two segments tie, and the smaller is the one that differs.
    return _Contrast(round(surprise, 6), own, value, others)
