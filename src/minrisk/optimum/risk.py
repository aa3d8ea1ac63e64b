"""The least expected cost that any classifier can have, and the curves that it can reach."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.evaluation.estimate import LikeNumber, run_starts
from minrisk.evaluation.ranking import Curve, Ranking
from minrisk.optimum.grid import grid_for, joint_masses, least_risk
from minrisk.optimum.laws import MixtureLaw, Normal
from minrisk.optimum.two_normals import QuadraticForm
from minrisk.tables.labels import Label

_DRAWS, _MOST_DRAWS = 100_000, 200_000_000
_EXACT = 7e-7


@dataclass(frozen=True)
class Optimum(LikeNumber):
    """The Bayes error, or the Bayes risk under costs.

    `method` is "two gaussians", "enumeration" or "integration", which are exact to 1e-6; or
    "monte carlo", which has a `standard_error`.
    """

    value: float
    method: str
    standard_error: float = 0.0


def choices_of(costs: Costs, classes: tuple[Label, ...]) -> Floats:
    """[classes, choices]: the cost of each action, and then of rejecting if that is allowed."""
    matrix = costs.matrix(classes)[1]
    if costs.reject is None:
        return matrix
    return np.column_stack([matrix, [costs.reject] * len(matrix)])


def posterior_of(classes: MixtureLaw, x: Floats) -> Floats:
    """[n, classes]; the prior where no class has any density."""
    logs = classes.joint_logs(x)
    top = logs.max(axis=0)
    possible = np.isfinite(top)
    odds = np.where(possible, np.exp(logs - np.where(possible, top, 0)), classes.weights[:, None])
    return np.asarray((odds / odds.sum(axis=0)).T)


def exact_risk(classes: MixtureLaw, amounts: Floats) -> Optimum | None:
    forms = _log_ratios(classes)
    if forms and len(classes.axes) > 1:
        found = _two_normals_risk(forms, amounts * classes.weights[:, None])
        if found is not None:
            return Optimum(found, "two gaussians")
    discrete = all(axis.discrete for axis in classes.axes)
    values = []
    for fineness in (1.0,) if discrete else (0.15, 0.2, 0.27, 0.4, 0.6, 1.0):
        if (grid := grid_for(classes.axes, fineness)) is None:
            return None
        value, mass = least_risk(classes, grid, amounts)
        values.append(value)
        # An integral is called exact only if it found all the mass, and two coarser grids agree.
        settled = len(values) > 2 and np.ptp(values[-3:]) <= _EXACT * np.ptp(amounts)
        if abs(mass - 1) < _EXACT and (discrete or settled):
            return Optimum(values[-1], "enumeration" if discrete else "integration")
    return None


def sampled_risk(classes: MixtureLaw, amounts: Floats, standard_error: float, seed: int) -> Optimum:
    """The mean of the least risk given x, which varies far less than the cost of a drawn class."""
    random, means, variances = np.random.default_rng(seed), [], []
    while True:
        least = (posterior_of(classes, classes.sample(_DRAWS, random)) @ amounts).min(axis=1)
        means.append(least.mean())
        variances.append(least.var(ddof=1))
        error = math.sqrt(np.mean(variances) / (_DRAWS * len(means)))
        if error <= standard_error or _DRAWS * len(means) >= _MOST_DRAWS:
            return Optimum(float(np.mean(means)), "monte carlo", error)


def optimal_curve(classes: MixtureLaw, positive: int, seed: int) -> Curve:
    """`tp` and `fp` are shares of all rows, and the thresholds are on the true posterior."""
    priors, random = classes.weights, np.random.default_rng(seed)
    grid = grid_for(classes.axes, 0.4)
    if grid is None or _log_ratios(classes):
        draws = 4 * _DRAWS if _log_ratios(classes) else 10 * _DRAWS
        masses = posterior_of(classes, classes.sample(draws, random)).T / draws
    else:
        masses = np.hstack(list(joint_masses(classes, grid)))
        masses = masses[:, masses.sum(axis=0) > 0]
    scores = (masses[positive] / masses.sum(axis=0)).round(12)
    sides = np.repeat([True, False], len(scores))
    ranking = Ranking.of(np.tile(scores, 2), sides, masses[[positive, 1 - positive]].ravel())
    masses_by_side = ranking.positives, ranking.negatives
    kept = np.union1d(*(run_starts(side, 250, exact_ends=20) for side in masses_by_side))
    curve = Curve(ranking.scores[kept], ranking.curve.tp[kept], ranking.curve.fp[kept])
    if not (forms := _log_ratios(classes, positive)) or len(kept) == 1:
        return curve
    # For two normals the draws only chose the thresholds, and the rates there are exact.
    thresholds = curve.thresholds[(curve.thresholds > 0) & (curve.thresholds < 1)]
    ratios = np.log(thresholds / (1 - thresholds) * priors[1 - positive] / priors[positive])
    below = [form.settled_cdf(ratios, 1e-3, 1 << 15) for form in forms]
    if any(own is None for own in below):
        return curve
    rates = np.maximum.accumulate(np.column_stack([1 - np.array(below), [1.0, 1.0]]), axis=1)
    fp, tp = priors[1 - positive] * rates[0], priors[positive] * rates[1]
    reached = tp + fp > 1e-9
    return Curve(np.append(thresholds, 0.0)[reached], tp[reached], fp[reached])


def _log_ratios(classes: MixtureLaw, second: int = 1) -> list[QuadraticForm]:
    """For two normal classes, the log ratio of `second` to the other, under that and under it."""
    if len(classes.parts) != 2:
        return []
    a, b = classes.parts[1 - second], classes.parts[second]
    if not (isinstance(a, Normal) and isinstance(b, Normal)):
        return []
    return [QuadraticForm.log_ratio(a, b, under) for under in (a, b)]


def _two_normals_risk(forms: list[QuadraticForm], weighted: Floats) -> float | None:
    """The best choice changes only at ratios where two choices cost the same."""
    gaps = (first - second for first, second in combinations(weighted.T, 2))
    cuts = np.unique([math.log(-gap[0] / gap[1]) for gap in gaps if gap[0] * gap[1] < 0])
    if forms[0].deviation < 1e-9:  # the classes are the same
        return float(weighted.sum(axis=0).min())
    below = [form.settled_cdf(cuts, _EXACT / 2) for form in forms]
    if any(own is None for own in below):
        return None
    masses = np.diff(np.array(below), prepend=0.0, append=1.0)
    return float((weighted.T @ masses).min(axis=0).sum())
