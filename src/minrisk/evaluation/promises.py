"""Thresholds whose precision or recall holds on new rows, at a stated confidence."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import betainc
from scipy.stats import binom

from minrisk.arrays import Flags, Floats, Integers, ratio
from minrisk.evaluation.ranking import Curve
from minrisk.tables.labels import Labels

_MOST_RANKS = 400
_NEARBY = (1.0, 1.5)  # lengths of the flagged list, against the one that just meets the target
# Thresholds that flag under a quarter as many rows as there are positives are seldom wanted, so
# they are tested this many times more strictly and take little of the risk.
_SHORT_LIST_STRICTNESS = 20


def precision_point(curve: Curve, target: float, confidence: float) -> int | None:
    """The lowest threshold at which an exact binomial test rejects "precision is under target".

    Many are tested, at a level so strict that if precision were exactly the target everywhere,
    the chance of any rejection would be 1 - confidence.
    """
    flagged = curve.tp + curve.fp
    ranks, levels = _band(max(int(curve.tp[-1]), 1), target, confidence)
    points = np.minimum(np.searchsorted(flagged, ranks), len(flagged) - 1)
    passed = points[_p_values(curve.tp[points], curve.fp[points], target) <= levels]
    return int(passed.max()) if len(passed) else None


def best_precision(curve: Curve, target: float, confidence: float) -> float | None:
    """About the highest whole percentage under `target` that can be promised."""
    low, high = 0, math.ceil(target * 100)
    while high - low > 1:
        middle = (low + high) // 2
        possible = precision_point(curve, middle / 100, confidence) is not None
        low, high = (middle, high) if possible else (low, middle)
    return low / 100 or None


def growth_for_precision(curve: Curve, target: float, confidence: float) -> float | None:
    """How many times the rows it would take if they went on like these; None if none would do."""
    # A few top rows that are right by luck would promise too much.
    usable = (curve.precision > target) & (curve.tp >= curve.tp[-1] / 10)
    if not usable.any():
        return None
    chosen = np.flatnonzero(usable)
    chosen = chosen[:: len(chosen) // _MOST_RANKS + 1]
    tp, fp = curve.tp[chosen], curve.fp[chosen]
    level = (1 - confidence) / 8 / np.where(tp + fp < curve.tp[-1] / 4, _SHORT_LIST_STRICTNESS, 1)
    for growth in np.geomspace(1.1, 1e4, 120):
        if (_p_values(growth * tp, growth * fp, target) <= level).any():
            return float(growth)
    return None


def recall_point(curve: Curve, target: float, confidence: float) -> int | None:
    """The highest threshold that is an order statistic of the positives' scores with
    P(recall < target) <= 1 - confidence.
    """
    positives = max(int(curve.tp[-1]), 1)
    misses = int(_most_misses(np.array([positives]), target, 1 - confidence)[0])
    if misses < 0:
        return None
    return int(np.searchsorted(curve.tp, curve.tp[-1] - misses))


def best_recall(curve: Curve, target: float, confidence: float) -> float | None:
    return math.floor(100 * (1 - confidence) ** (1 / curve.tp[-1])) / 100 or None


def growth_for_recall(curve: Curve, target: float, confidence: float) -> float | None:
    return math.ceil(math.log(1 - confidence) / math.log(target)) / float(curve.tp[-1])


def as_independent(
    curve: Curve,
    labels: Labels,
    scores: Floats,
    positive: Flags,
    figure: str,
    target: float,
    survey: bool,
) -> Curve:
    """The curve of grouped rows, scaled down to as many independent rows as would vary alike.

    The design effect is the largest near where the figure meets its target, and it is raised by
    its own standard error: a sample that looks better than the truth also shows less spread.
    """
    assert labels.groups is not None
    members, weights = np.unique(labels.groups, return_inverse=True)[1], labels.weights
    reached = getattr(curve, figure)
    meets = np.flatnonzero(reached >= target)
    point = (meets[-1] if figure == "precision" else meets[0]) if len(meets) else reached.argmax()
    flagged, effects = curve.tp + curve.fp, []
    for length in _NEARBY:
        at = min(np.searchsorted(flagged, flagged[point] * length), len(flagged) - 1)
        above = scores >= curve.thresholds[at]
        counted, hits = (above, positive) if figure == "precision" else (positive, above)
        effects.append(_design_effect(members, weights * counted, hits, survey))
    scale = 1 / max(effects)
    return Curve(curve.thresholds, curve.tp * scale, curve.fp * scale)


def _design_effect(members: Integers, weights: Floats, hits: Flags, survey: bool) -> float:
    """The weight that varies as one independent row does: 1 + (group size - 1) agreement."""
    sizes, total = np.bincount(members, weights), weights.sum()
    alone = weights @ weights / total if survey else 1.0
    whole = max(sizes @ sizes / total, alone)  # if a group's rows always agree
    if not 0 < (share := weights @ hits / total) < 1 or math.isclose(whole, alone):
        return float(whole)
    # Each group's pairs of rows, against what they would give if they always agreed.
    residuals = (hits - share) / math.sqrt(share * (1 - share))
    own = weights * (weights if survey else 1.0)
    squares, plain = (
        np.bincount(members, weights * residuals) ** 2,
        np.bincount(members, own * residuals**2),
    )
    pairs = squares - plain
    # Also with groups weighted by size, not its square, so that one lucky giant cannot hide it.
    room = sizes**2 - np.bincount(members, own)
    means = ratio(pairs, room)[room > 0]
    agreement = max(pairs.sum() / room.sum(), np.average(means, weights=sizes[room > 0]))
    doubt = math.sqrt(((pairs - agreement * room) ** 2).sum()) / room.sum() + 1 / len(means)
    return float(alone + (whole - alone) * np.clip(agreement + doubt, 0, 1))


def _p_values(hits: Floats, misses: Floats, target: float) -> Floats:
    """P(at least so many hits), if each row is one with probability `target`."""
    return np.where(hits > 0, betainc(np.maximum(hits, 1e-9), misses + 1, target), 1.0)


def _most_misses(rows: Integers, target: float, level: Floats | float) -> Integers:
    """The most misses among so many rows that still pass the test, or -1."""
    misses = np.asarray(binom.ppf(level, rows, 1 - target))
    return np.asarray(misses - (binom.cdf(misses, rows, 1 - target) > level), np.int64)


@lru_cache(maxsize=4096)
def _band(positives: int, target: float, confidence: float) -> tuple[Integers, Floats]:
    """The ranks to test, and the level of each. Past positives / target, none could pass."""
    risk, last = 1 - confidence, math.ceil(positives / target)
    first = min(math.ceil(math.log(risk) / math.log(target)), last)
    bend = max(positives / 4, first)
    spaced = np.geomspace(first, bend, _MOST_RANKS // 8), np.geomspace(bend, last, _MOST_RANKS)
    ranks = np.unique(np.ceil(np.concatenate(spaced) - 1e-9)).astype(np.int64)
    scale = np.where(ranks < positives / 4, 1 / _SHORT_LIST_STRICTNESS, 1.0)
    steps = [_likely_misses(int(rows), target) for rows in np.diff(ranks, prepend=0)]
    safe, unsafe = risk / len(ranks), risk * 1.001
    for _ in range(9):
        level = math.sqrt(safe * unsafe)
        crossing = _crossing_chance(steps, _most_misses(ranks, target, level * scale))
        safe, unsafe = (level, unsafe) if crossing <= risk else (safe, level)
    return ranks, min(safe, risk) * scale


@lru_cache(maxsize=1024)
def _likely_misses(rows: int, target: float) -> tuple[int, Floats]:
    """The distribution of the misses among so many rows, from its first likely value on."""
    mean, reach = rows * (1 - target), 6 * math.sqrt(rows * target * (1 - target)) + 6
    values = np.arange(max(math.floor(mean - reach), 0), min(math.ceil(mean + reach), rows) + 1)
    return int(values[0]), np.asarray(binom.pmf(values, rows, 1 - target))


def _crossing_chance(steps: list[tuple[int, Floats]], bounds: Integers) -> float:
    """The chance that the running count of misses is at or under its bound after some step."""
    least, alive = 0, np.ones(1)
    for (start, chances), bound in zip(steps, bounds.tolist()):
        alive, least = np.convolve(alive, chances), least + start
        if bound >= least:
            alive, least = alive[bound + 1 - least :], bound + 1
        if not len(likely := np.flatnonzero(alive > 1e-12)):
            return 1.0
        alive, least = alive[likely[0] : likely[-1] + 1], least + int(likely[0])
    return float(1 - alive.sum())
